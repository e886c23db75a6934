//! What changed between two versions of some code, function by function, with the churn left out.

mod align;
mod data;
mod render;

use std::collections::HashMap;

pub(crate) use render::{deltas, page};

use super::code;
use crate::format::ptx;
use crate::model::{Function, Resources, name};
use align::Edit;

/// One version: its functions with their statements.
#[derive(Default)]
pub(crate) struct Side {
    functions: Vec<(String, Vec<String>)>,
    resources: HashMap<String, Resources>,
    is_ptx: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Changed,
    Added,
    Removed,
    Same,
}

impl Status {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Same => "same",
        }
    }
}

pub(crate) struct FunctionDiff {
    pub name: String,
    pub status: Status,
    pub lines_added: usize,
    pub lines_removed: usize,
    pub old: Resources,
    pub new: Resources,
    edits: Vec<(Edit, String)>,
}

impl Side {
    pub fn add_ptx(&mut self, text: &str) {
        self.is_ptx = true;
        let initializers = data::Initializers::of(text);
        for function in ptx::symbols(text).functions {
            let code = &text[function.extent];
            let mut statements = align::ptx_statements(code);
            statements.extend(initializers.used_by(code));
            self.functions.push((function.name, statements));
        }
    }

    pub fn add_sass(&mut self, disassembly: &str) {
        let listing = code::sass(disassembly);
        let ends = listing
            .anchors
            .iter()
            .skip(1)
            .map(|&(_, start)| start)
            .chain([listing.len()]);
        for ((name, start), end) in listing.anchors.iter().zip(ends) {
            let lines = (start + 1..end).filter_map(|row| align::sass_statement(listing.line(row)));
            self.functions.push((name.clone(), lines.collect()));
        }
    }

    pub fn add_resources(&mut self, functions: &[Function]) {
        self.resources.extend(
            functions
                .iter()
                .map(|function| (function.name.clone(), function.resources)),
        );
    }

    /// Drops the functions that the link did not keep.
    pub fn retain_linked(&mut self) {
        self.functions
            .retain(|(name, _)| self.resources.contains_key(name));
    }
}

/// In the order of `new`, with the removed functions last.
pub(crate) fn compare(old: &Side, new: &Side) -> Vec<FunctionDiff> {
    // Readable names pair a static function across builds, whose mangled name has a hash in it.
    let mut earlier: HashMap<String, Vec<usize>> = HashMap::new();
    for (place, (name, _)) in old.functions.iter().enumerate().rev() {
        earlier.entry(name::demangle(name)).or_default().push(place);
    }
    let mut pairs: Vec<_> = (new.functions.iter())
        .map(|function| {
            (
                earlier
                    .get_mut(&name::demangle(&function.0))
                    .and_then(Vec::pop),
                Some(function),
            )
        })
        .collect();
    let mut removed: Vec<usize> = earlier.into_values().flatten().collect();
    removed.sort_unstable();
    pairs.extend(removed.into_iter().map(|place| (Some(place), None)));

    let diff = |(before, after): (Option<usize>, Option<&(String, Vec<String>)>)| {
        let before = before.map(|place| &old.functions[place]);
        let [old_lines, new_lines] =
            [before, after].map(|side| side.map_or(&[][..], |(_, lines)| lines));
        let edits = align::edits(old_lines, new_lines, new.is_ptx);
        let count = |wanted| edits.iter().filter(|(edit, _)| *edit == wanted).count();
        let (lines_added, lines_removed) = (count(Edit::Added), count(Edit::Removed));
        let figures = |side: &Side, function: Option<&(String, _)>| {
            function.and_then(|(name, _)| side.resources.get(name).copied())
        };
        Some(FunctionDiff {
            name: after.or(before)?.0.clone(),
            status: match (before, after) {
                (None, _) => Status::Added,
                (_, None) => Status::Removed,
                _ if lines_added + lines_removed == 0 => Status::Same,
                _ => Status::Changed,
            },
            lines_added,
            lines_removed,
            old: figures(old, before).unwrap_or_default(),
            new: figures(new, after).unwrap_or_default(),
            edits,
        })
    };
    pairs.into_iter().filter_map(diff).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines added and removed between two bodies.
    fn change(old: &str, new: &str) -> (usize, usize) {
        let [old, new] = [old, new].map(|body| {
            let mut side = Side::default();
            side.add_ptx(&format!(
                ".entry k()\n{{\n{}\n}}",
                body.replace("; ", ";\n")
            ));
            side
        });
        let diff = compare(&old, &new).remove(0);
        (diff.lines_added, diff.lines_removed)
    }

    #[test]
    fn a_change_of_data_or_of_where_a_value_comes_from_is_shown() {
        let old = "ld.u64 %rd1, [a]; ld.u64 %rd2, [b]; cvta.u64 %rd3, %rd1; cvta.u64 %rd4, %rd2;";
        let crossed = old
            .replace("3, %rd1", "3, %rd2")
            .replace("4, %rd2", "4, %rd1");
        assert_eq!(change(old, &crossed), (2, 2));

        let [old, new] = ["3", "9"].map(|value| {
            let mut side = Side::default();
            side.add_ptx(&format!(
                ".const .b8 table[4] = {{1, 2, {value}, 4}};\n\
                 .entry k()\n{{\nmov.u64 %rd1, table;\n}}\n.entry other()\n{{\nret;\n}}"
            ));
            side
        });
        let added: Vec<_> = compare(&old, &new)
            .iter()
            .map(|diff| diff.lines_added)
            .collect();
        assert_eq!(added, [1, 0]);
    }

    #[test]
    fn renumbering_is_no_change_but_constants_and_operands_are() {
        let old = ".reg .f32 %f<3>; ld.f32 %f1, [a]; ld.f32 %f2, [b]; sub.f32 %f3, %f1, \
                   %f2; bra $L__BB0_1; mov.u32 %r1, 7;";
        let renumbered = old
            .replace("%f", "%f1")
            .replace("BB0_1", "BB2_5")
            .replace("ld.f32 %f11", ".loc 1 2 3\nld.f32 %f11");
        assert_eq!(change(old, &renumbered), (0, 0));
        assert_eq!(
            change(
                old,
                &renumbered.replace("sub.f32 %f13, %f11", "neg.f32 %f9, %f11; sub.f32 %f13, %f9")
            ),
            (1, 0)
        );
        assert_eq!(change(old, &renumbered.replace(", 7", ", 8")), (1, 1));
        assert_eq!(
            change(old, &renumbered.replace("%f11, %f12", "%f12, %f11")),
            (1, 1)
        );
    }
}
