//! Search patterns that match instructions by opcode or by class.

use std::str::FromStr;

use super::opcodes::has_double_form;
use super::{Instruction, OpcodeClass, ptx_classes};
use crate::model::text;

/// A list of opcodes with modifiers, or of classes. An instruction must match any one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OpcodeSearch(Vec<Alternative>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Alternative {
    /// The instruction has this mnemonic and all of these modifiers.
    Opcode(String, Vec<String>),
    Class(OpcodeClass),
    Spill,
}

impl FromStr for OpcodeSearch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let alternatives = text.split([',', '|']).map(str::trim).map(parse_alternative);
        alternatives.collect::<Result<_, _>>().map(Self)
    }
}

fn parse_alternative(word: &str) -> Result<Alternative, String> {
    if let Some(name) = word.strip_prefix('@') {
        if name.eq_ignore_ascii_case("spill") {
            return Ok(Alternative::Spill);
        }
        let class = OpcodeClass::all().find(|class| class.slug().eq_ignore_ascii_case(name));
        return class.map(Alternative::Class).ok_or_else(|| {
            let names = OpcodeClass::all().map(OpcodeClass::slug).chain(["spill"]);
            let names = names.map(|name| format!("@{name}"));
            format!("the classes are {}", text::list(names, usize::MAX))
        });
    }
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || "_:".contains(letter);
    let is_name = |part: &str| !part.is_empty() && part.chars().all(is_letter);
    if !word.split('.').all(is_name) {
        return Err(
            "expected an opcode with optional modifiers, such as LDG.128, or a class like @tensor"
                .to_owned(),
        );
    }
    let mut parts = word.split('.').map(str::to_owned);
    let mnemonic = parts.next().unwrap_or_default();
    Ok(Alternative::Opcode(mnemonic, parts.collect()))
}

/// Work on doubles is in `Double` as well as in its own class, such as `Conversion` or `Tensor`.
fn is_in_class(instruction: &Instruction, class: OpcodeClass) -> bool {
    let mnemonic = instruction.mnemonic();
    let wants_doubles = class == OpcodeClass::Double;
    // Only SASS is written in capitals.
    if !mnemonic.starts_with(|first: char| first.is_ascii_uppercase()) {
        return ptx_classes::class_of(instruction) == Some(class)
            || wants_doubles && ptx_classes::works_on_doubles(instruction);
    }
    if wants_doubles && has_double_form(mnemonic) {
        let mut modifiers = instruction.modifiers();
        return mnemonic == "DMMA" || modifiers.any(|it| matches!(it, "F64" | "RCP64H" | "RSQ64H"));
    }
    OpcodeClass::of(mnemonic) == class
}

impl OpcodeSearch {
    /// Returns true if some instruction with this mnemonic could match by its text.
    pub fn may_match(&self, mnemonic: &str) -> bool {
        self.0.iter().any(|alternative| match alternative {
            Alternative::Opcode(other, _) => other.eq_ignore_ascii_case(mnemonic),
            Alternative::Class(OpcodeClass::Double) if has_double_form(mnemonic) => true,
            Alternative::Class(class) => OpcodeClass::of(mnemonic) == *class,
            Alternative::Spill => false,
        })
    }

    pub fn matches(&self, instruction: &Instruction) -> bool {
        let has = |modifier: &String| {
            let mut modifiers = instruction.modifiers();
            // PTX qualifies some modifiers, and `shared` stands for `shared::cta` too.
            modifiers.any(|other| {
                let plain = other.split_once("::").map_or(other, |(plain, _)| plain);
                other.eq_ignore_ascii_case(modifier) || plain.eq_ignore_ascii_case(modifier)
            })
        };
        self.0.iter().any(|alternative| match alternative {
            Alternative::Opcode(mnemonic, modifiers) => {
                mnemonic.eq_ignore_ascii_case(instruction.mnemonic()) && modifiers.iter().all(has)
            }
            Alternative::Class(class) => is_in_class(instruction, *class),
            Alternative::Spill => instruction.is_spill,
        })
    }

    pub fn wants_spills(&self) -> bool {
        self.0.contains(&Alternative::Spill)
    }

    /// Returns true if the search asks for anything besides spills.
    pub fn reads_text(&self) -> bool {
        self.0
            .iter()
            .any(|alternative| *alternative != Alternative::Spill)
    }

    /// Returns the mnemonics in the search that are not known SASS opcodes.
    pub fn unknown_mnemonics(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|alternative| match alternative {
            Alternative::Opcode(mnemonic, _) => {
                super::describe_opcode(&mnemonic.to_ascii_uppercase())
                    .is_none()
                    .then_some(&**mnemonic)
            }
            _ => None,
        })
    }
}
