//! Lining up two lists of statements, blind to the numbers of registers and labels.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, ChangeTag};

/// Past this the alignment is coarser, never wrong.
const TIME_PER_FUNCTION: Duration = Duration::from_secs(2);

const PTX_REGISTER: &str = r"%(?:r|rd|rs|rq|f|fd|h|hh|p)\d+\b";

static REGISTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?-u){PTX_REGISTER}")).expect("the pattern is valid"));

static CHURN: LazyLock<Regex> = LazyLock::new(|| {
    let ptx = r"\$L\w+|__local_depot\d+|prototype_\d+|\$str\$?\d*";
    let module_id = r"\d+_(?:INTERNAL|GLOBAL__N)_\w*?_cu_(?:[0-9a-f]{8})?";
    let sass = r"\b(?:U?[RP]\d+|B\d+)\b(?:\.reuse)?|\.L_\w+";
    Regex::new(&format!("(?-u){PTX_REGISTER}|{ptx}|{module_id}|{sass}"))
        .expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edit {
    Same,
    Added,
    Removed,
}

/// One statement to a line, without comments, register declarations and line directives.
pub(super) fn ptx_statements(function: &str) -> Vec<String> {
    let mut statements: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in function.lines() {
        let code = line
            .split("//")
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let is_noise = [".reg ", ".loc ", ".file ", "$L__tmp", "$L__func_"]
            .iter()
            .any(|start| code.starts_with(start));
        match statements.last_mut().filter(|_| is_open) {
            _ if is_noise || matches!(code.as_str(), "" | "{" | "}") => continue,
            Some(call) => *call += &format!(" {code}"),
            None => statements.push(code.clone()),
        }
        is_open = (is_open || code.split(' ').take(2).any(|word| word.starts_with("call")))
            && !code.ends_with(';');
    }
    statements
}

/// Without its address. The NOPs that pad a function are left out.
pub(super) fn sass_statement(line: &str) -> Option<String> {
    let code = line
        .split_once("*/")
        .map_or(line, |(_, code)| code)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    Some(code).filter(|code| !code.is_empty() && !code.starts_with("NOP"))
}

pub(super) fn masked(statement: &str) -> String {
    CHURN.replace_all(statement, "_").into_owned()
}

pub(super) fn edits(old: &[String], new: &[String], is_ptx: bool) -> Vec<(Edit, String)> {
    let [old_keys, new_keys] =
        [old, new].map(|side| side.iter().map(|line| masked(line)).collect::<Vec<_>>());
    let deadline = Some(Instant::now() + TIME_PER_FUNCTION);
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_keys, &new_keys, deadline);
    let mut values = Values::default();
    let mut edits = Vec::new();
    for change in operations
        .iter()
        .flat_map(|operation| operation.iter_changes(&old_keys, &new_keys))
    {
        let (before, after) = (
            change.old_index().map(|at| &old[at]),
            change.new_index().map(|at| &new[at]),
        );
        match (change.tag(), before, after) {
            (ChangeTag::Equal, Some(before), Some(after))
                if !is_ptx || values.agree(before, after) =>
            {
                edits.push((Edit::Same, after.clone()))
            }
            _ => {
                edits.extend(before.map(|line| (Edit::Removed, line.clone())));
                edits.extend(after.map(|line| (Edit::Added, line.clone())));
            }
        }
    }
    edits
}

/// Which new register holds what each old one did. It shows `a - b` turning into `b - a` or `a - c`,
/// which differ from renumbering in no other way.
#[derive(Default)]
struct Values<'a> {
    new_of: HashMap<&'a str, &'a str>,
    old_of: HashMap<&'a str, &'a str>,
}

impl<'a> Values<'a> {
    fn agree(&mut self, old: &'a str, new: &'a str) -> bool {
        let registers = |line: &'a str| REGISTER.find_iter(line).map(|found| found.as_str());
        let pairs: Vec<(&str, &str)> = registers(old).zip(registers(new)).collect();
        let (results, sources) = pairs.split_at(result_count(old).min(pairs.len()));
        // A value that only an added line makes is no change of the line that uses it.
        let is_rewired = |(from, to): &(&str, &str)| {
            self.new_of.get(from).is_some_and(|expected| expected != to)
                && self.old_of.get(to).is_some_and(|other| other != from)
        };
        let agrees = !sources.iter().any(is_rewired);
        for &(from, to) in results {
            self.new_of.insert(from, to);
            self.old_of.insert(to, from);
        }
        agrees
    }
}

/// How many of a statement's registers it writes: one, or a vector's.
fn result_count(statement: &str) -> usize {
    let only_reads = ["st.", "@", "red.", "bar.", "call"];
    if only_reads.iter().any(|start| statement.starts_with(start)) {
        return 0;
    }
    let operands = statement.split_once(' ').map_or("", |(_, rest)| rest);
    let vector = operands
        .strip_prefix('{')
        .and_then(|rest| rest.split_once('}'));
    vector.map_or(1, |(inside, _)| REGISTER.find_iter(inside).count())
}
