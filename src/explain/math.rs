//! Options that LTO inputs were compiled with, and that only count if the link repeats them.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::Facts;
use crate::link::Module;
use crate::model::{Code, CodeKind, Diagnostic, Fix, text};

struct Mode {
    /// Our option, its spelling in an entry's header, and the linker's default.
    option: &'static str,
    recorded: &'static str,
    default: &'static str,
}

const MODES: [Mode; 5] = [
    Mode {
        option: "ftz",
        recorded: "-ftz=",
        default: "0",
    },
    Mode {
        option: "prec-div",
        recorded: "-prec_div=",
        default: "1",
    },
    Mode {
        option: "prec-sqrt",
        recorded: "-prec_sqrt=",
        default: "1",
    },
    Mode {
        option: "fma",
        recorded: "-fmad=",
        default: "1",
    },
    Mode {
        option: "maxrregcount",
        recorded: "-maxreg ",
        default: "none",
    },
];

/// Only a fatbin's header records these, so bare LTO-IR has no say.
fn recorded<'a>(module: &'a Module, mode: &Mode) -> Option<&'a str> {
    let entry = &module.file.entries[*module.picked().first()?];
    let options = Some(&*entry.options)
        .filter(|options| entry.kind == CodeKind::LtoIr && !options.is_empty())?;
    Some(
        options
            .split_once(mode.recorded)
            .and_then(|(_, rest)| rest.split(' ').next())
            .unwrap_or(mode.default),
    )
}

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let in_force = facts.plan.options.with_implied();
    let (mut conflicts, mut lost, mut culprits) = (Vec::new(), Vec::new(), Vec::new());
    // An option given to the link settles the matter.
    for mode in MODES.iter().filter(|mode| !in_force.has(mode.option)) {
        let mut by_value: BTreeMap<&str, Vec<&Module>> = BTreeMap::new();
        for module in &facts.plan.modules {
            if let Some(value) = recorded(module, mode) {
                by_value.entry(value).or_default().push(module);
            }
        }
        let unusual = by_value.iter().filter(|(value, _)| **value != mode.default);
        culprits.extend(
            unusual
                .clone()
                .flat_map(|(_, modules)| modules.iter().copied()),
        );
        match (by_value.len(), unusual.into_iter().next()) {
            (1, Some((value, _))) => lost.push((mode.option, vec![(*value).to_owned()])),
            (2.., _) => {
                let side = |(value, modules): (&&str, &Vec<&Module>)| {
                    format!("{value} in {}", labels(modules))
                };
                conflicts.push((
                    mode.option,
                    by_value.iter().map(side).collect::<Vec<_>>().join(", but "),
                ));
            }
            _ => {}
        }
    }
    let Some(first) = culprits.first() else {
        return Vec::new();
    };
    let who = labels(&culprits);
    let conflict = conflicts.first().map(|(option, sides)| {
        let mut diagnostic = Diagnostic::warning(
            Code::MathFlagsConflict,
            format!("the LTO inputs disagree on {option}: {sides}"),
        );
        diagnostic.notes.extend(
            conflicts[1..]
                .iter()
                .map(|(option, sides)| format!("and on {option}: {sides}")),
        );
        diagnostic
            .note("nvJitLink mixes them in one kernel without a word, where nvlink would refuse")
            .help(format!(
                "compile all inputs alike: rebuild {who} without --use_fast_math and \
                 these options, or the others with them"
            ))
    });
    // Some of them act at compile time, or on nothing that this code has.
    let matters = !lost.is_empty()
        && facts
            .product
            .is_some_and(|product| facts.lookup.depends_on(facts.prepared, &lost, product));
    let loss = matters.then(|| {
        let flags = lost
            .iter()
            .map(|(option, values)| format!("--{option} {}", values[0]))
            .collect::<Vec<_>>()
            .join(" ");
        Diagnostic::warning(
            Code::MathFlagsLost,
            format!("the link drops options that {who} had at compile time: {flags}"),
        )
        .note("under LTO the code is generated at link time, and only the link's options count")
        .help(format!("link with {flags}"))
        .fix(Fix::Options(lost))
    });
    conflict
        .into_iter()
        .chain(loss)
        .map(|diagnostic| diagnostic.about(&first.file.path))
        .collect()
}

fn labels(modules: &[&Module]) -> String {
    let labels: BTreeSet<&str> = modules.iter().map(|module| module.label.as_str()).collect();
    text::list(labels, 3)
}
