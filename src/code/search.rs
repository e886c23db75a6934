//! Which instructions a search asks for.

use std::str::FromStr;

use super::{Class, Instruction};
use crate::model::text;

/// Any of several opcodes with modifiers, or of classes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Search(Vec<Wanted>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Wanted {
    Opcode {
        mnemonic: String,
        modifiers: Vec<String>,
    },
    Class(Class),
    Spill,
}

impl FromStr for Search {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split([',', '|'])
            .map(|one| wanted(one.trim()))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn wanted(word: &str) -> Result<Wanted, String> {
    if let Some(name) = word.strip_prefix('@') {
        let class = Class::all().find(|class| class.slug().eq_ignore_ascii_case(name));
        let spill = name.eq_ignore_ascii_case("spill").then_some(Wanted::Spill);
        return class.map(Wanted::Class).or(spill).ok_or_else(|| {
            let names = Class::all()
                .map(Class::slug)
                .chain(["spill"])
                .map(|name| format!("@{name}"));
            format!("the classes are {}", text::list(names, usize::MAX))
        });
    }
    let is_name = |part: &&str| {
        !part.is_empty()
            && part
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_:".contains(letter))
    };
    match Vec::from_iter(word.split('.')).split_first() {
        Some((mnemonic, modifiers)) if is_name(mnemonic) && modifiers.iter().all(is_name) => {
            Ok(Wanted::Opcode {
                mnemonic: (*mnemonic).to_owned(),
                modifiers: modifiers
                    .iter()
                    .map(|&modifier| modifier.to_owned())
                    .collect(),
            })
        }
        _ => Err(
            "it takes an opcode with any modifiers, such as LDG.128, or a class, such as @tensor"
                .to_owned(),
        ),
    }
}

impl Search {
    /// Whether some instruction with this mnemonic could match by its text.
    pub fn may_match(&self, mnemonic: &str) -> bool {
        self.0.iter().any(|wanted| match wanted {
            Wanted::Opcode { mnemonic: own, .. } => own.eq_ignore_ascii_case(mnemonic),
            Wanted::Class(class) => Class::of(mnemonic) == *class,
            Wanted::Spill => false,
        })
    }

    pub fn matches(&self, instruction: &Instruction) -> bool {
        let has = |wanted: &String| {
            instruction
                .modifiers()
                .any(|own| own.eq_ignore_ascii_case(wanted))
        };
        self.0.iter().any(|wanted| match wanted {
            Wanted::Opcode {
                mnemonic,
                modifiers,
            } => mnemonic.eq_ignore_ascii_case(instruction.mnemonic()) && modifiers.iter().all(has),
            Wanted::Class(class) => Class::of(instruction.mnemonic()) == *class,
            Wanted::Spill => instruction.is_spill,
        })
    }

    pub fn wants_spills(&self) -> bool {
        self.0.contains(&Wanted::Spill)
    }

    /// Whether it asks for more than spills.
    pub fn reads_text(&self) -> bool {
        self.0.iter().any(|wanted| *wanted != Wanted::Spill)
    }

    /// The mnemonics that are not SASS's as far as we know.
    pub fn unknown_mnemonics(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|wanted| match wanted {
            Wanted::Opcode { mnemonic, .. } => super::describe(&mnemonic.to_ascii_uppercase())
                .is_none()
                .then_some(&**mnemonic),
            _ => None,
        })
    }
}
