//! Tracks the macros at a point of a source, to evaluate `#if` conditions where possible.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::Arch;

static CONDITION_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\w+|[=!<>]=|&&|\|\||\S").expect("the pattern is valid"));

/// The prefixes of macros that the compiler, the standard library and the toolkit define.
#[rustfmt::skip]
const SYSTEM_PREFIXES: [&str; 11] =
    ["_", "CUDA", "cuda", "CU_", "CUB_", "CCCL_", "THRUST_", "NV_", "M_", "linux", "unix"];

/// The binary operators that are evaluated, from the lowest precedence to the highest.
const OPERATORS: [&[&str]; 4] = [&["||"], &["&&"], &["==", "!="], &["<", "<=", ">", ">="]];
/// A longer condition counts as unknown, which bounds the time and the stack that it takes.
const MAX_TOKENS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BranchCertainty {
    No,
    Maybe,
    Yes,
}

/// The known macros. In the default table, every macro is unknown.
#[derive(Default)]
pub(crate) struct MacroTable {
    /// Whether each macro is defined, and its value if that is a number.
    macros: HashMap<String, (BranchCertainty, Option<i64>)>,
    /// Whether a macro that is not in the table is undefined, unless it may be the system's.
    pub is_complete: bool,
}

impl MacroTable {
    /// Returns the table for a device compilation with these `NAME[=VALUE]` definitions.
    pub fn for_device(arch: Arch, definitions: &[String]) -> Self {
        let mut table = Self::default();
        table.define(
            "__CUDA_ARCH__",
            &format!("{}0", arch.sm),
            BranchCertainty::Yes,
        );
        table.define("__CUDACC__", "1", BranchCertainty::Yes);
        table.define("__cplusplus", "", BranchCertainty::Yes);
        for definition in definitions {
            let (name, body) = definition.split_once('=').unwrap_or((definition, "1"));
            table.define(name, body, BranchCertainty::Yes);
        }
        table
    }

    pub(super) fn define(&mut self, name: &str, body: &str, is_active: BranchCertainty) {
        let value = number(body.trim().trim_matches(['(', ')']));
        let value = value.filter(|_| is_active == BranchCertainty::Yes);
        self.macros.insert(name.to_owned(), (is_active, value));
    }

    pub(super) fn undefine(&mut self, name: &str, is_active: BranchCertainty) {
        match is_active {
            BranchCertainty::Yes => _ = self.macros.remove(name),
            _ => self.define(name, "", BranchCertainty::Maybe),
        }
    }

    /// Evaluates the condition of `#if`, `#else` or one of their relatives. `None` means unknown.
    pub(super) fn condition(&self, directive: &str, rest: &str) -> Option<bool> {
        let tokens = CONDITION_TOKEN.find_iter(rest).map(|token| token.as_str());
        let tokens: Vec<&str> = tokens.take(MAX_TOKENS + 1).collect();
        match directive {
            "else" => Some(true),
            "ifdef" | "elifdef" => self.is_defined(tokens.first()?),
            "ifndef" | "elifndef" => Some(!self.is_defined(tokens.first()?)?),
            _ if tokens.len() > MAX_TOKENS || tokens.contains(&"?") => None,
            _ => Some(self.evaluate(&tokens)? != 0),
        }
    }

    fn is_defined(&self, name: &str) -> Option<bool> {
        if let Some((is_defined, _)) = self.macros.get(name) {
            return (*is_defined == BranchCertainty::Yes).then_some(true);
        }
        let may_be_system =
            SYSTEM_PREFIXES.iter().any(|start| name.starts_with(start)) || name.ends_with("_MAX");
        (self.is_complete && !may_be_system).then_some(false)
    }

    fn evaluate(&self, tokens: &[&str]) -> Option<i64> {
        for operators in OPERATORS {
            let mut depth = 0;
            let last = tokens.iter().rposition(|&token| {
                depth += i32::from(token == ")") - i32::from(token == "(");
                depth == 0 && operators.contains(&token)
            });
            if let Some(at) = last {
                let left = self.evaluate(&tokens[..at]);
                let right = self.evaluate(&tokens[at + 1..]);
                return apply(tokens[at], left, right).map(i64::from);
            }
        }
        match *tokens {
            ["!", ref rest @ ..] => Some(i64::from(self.evaluate(rest)? == 0)),
            ["defined", name] | ["defined", "(", name, ")"] => self.is_defined(name).map(i64::from),
            ["(", ref inside @ .., ")"] => self.evaluate(inside),
            [word] if number(word).is_some() || word.starts_with(char::is_numeric) => number(word),
            [name] if self.is_defined(name)? => self.macros[name].1,
            [_] => Some(0),
            _ => None,
        }
    }
}

fn apply(operator: &str, left: Option<i64>, right: Option<i64>) -> Option<bool> {
    let truths = [left, right].map(|side| side.map(|value| value != 0));
    Some(match operator {
        "||" => truths.contains(&Some(true)) || truths[0]? || truths[1]?,
        "&&" => !truths.contains(&Some(false)) && truths[0]? && truths[1]?,
        "==" => left? == right?,
        "!=" => left? != right?,
        "<" => left? < right?,
        "<=" => left? <= right?,
        ">" => left? > right?,
        _ => left? >= right?,
    })
}

fn number(word: &str) -> Option<i64> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.as_bytes() {
        b"true" | b"false" => Some(i64::from(word == "true")),
        [b'0', b'x' | b'X', ..] => i64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] => i64::from_str_radix(digits, 8).ok(),
        _ => digits.parse().ok(),
    }
}
