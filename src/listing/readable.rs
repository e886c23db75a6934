//! Rewrites PTX for reading: short names, each call on one line, and floats with their decimal values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::highlight::SyntaxGrammar;
use super::rows::ListingStyle;
use super::{Listing, TextRole};
use crate::explain::KeptCall;
use crate::format::ptx;
use crate::model::{FunctionSymbol, name, text};

/// Longer lines are data tables, and are not rewritten.
const MAX_REWRITTEN_LENGTH: usize = 4000;
const LIBRARY_PREFIXES: [&str; 3] = ["__internal_", "__nv_", "__cuda_"];

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[\w$]+_(param_\d+)\b|\b_Z[\w$]+").expect("the pattern is valid")
});
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b0[fF]([0-9A-Fa-f]{8})\b|\b0[dD]([0-9A-Fa-f]{16})\b")
        .expect("the pattern is valid")
});

#[derive(Default)]
struct Rewriter {
    text: String,
    /// For each row, the line of the raw text that it starts at.
    origins: Vec<usize>,
    simplifier: PtxSimplifier,
}

/// Returns a PTX listing that marks the calls that were not inlined. `is_raw` leaves the text unchanged.
pub(crate) fn ptx(raw: &str, kept_calls: &[KeptCall], is_raw: bool) -> Listing {
    let functions = ptx::symbols(raw).functions;
    let mut rewriter = Rewriter::default();
    // `calls` has the row, the caller and the callee of each call.
    let mut calls = Vec::new();
    let code = ptx::code_only(raw);
    let mut anchors = Vec::new();
    let mut upcoming = functions.iter().peekable();
    let mut current: Option<&FunctionSymbol> = None;
    let offset_of = |line: &str| line.as_ptr().addr() - raw.as_ptr().addr();
    let mut lines = raw.lines().enumerate().peekable();
    while let Some((number, line)) = lines.next() {
        if let Some(function) =
            upcoming.next_if(|function| function.extent.start <= offset_of(line) + line.len())
        {
            current = Some(function);
            anchors.push((function.name.clone(), rewriter.origins.len()));
            if !is_raw && is_library(function) {
                let body = std::iter::from_fn(|| {
                    lines.next_if(|(_, line)| offset_of(line) < function.extent.end)
                });
                let length = text::count(body.count(), "line");
                let name = &function.name;
                let folded = format!(".func {name}  // library function, {length} folded");
                rewriter.push(number, &folded);
                continue;
            }
        }
        let is_call = code[offset_of(line)..][..line.len()]
            .split_whitespace()
            .take(2)
            .any(|word| word == "call" || word == "call.uni");
        let Some(caller) = current.filter(|_| is_call) else {
            rewriter.add(number, line, is_raw);
            continue;
        };
        let rest = &code[offset_of(line)..];
        let whole = &rest[..rest.find(';').map_or(line.len(), |end| end + 1)];
        let callee = ptx::callee_of(whole).unwrap_or_default().to_owned();
        calls.push((rewriter.origins.len(), caller.name.as_str(), callee));
        if is_raw || !whole.contains('\n') {
            rewriter.add(number, line, is_raw);
        } else {
            lines.nth(whole.matches('\n').count() - 1);
            let joined = whole.split_whitespace().collect::<Vec<_>>().join(" ");
            let joined = joined.replace("( ", "(").replace(" )", ")");
            let indent = &line[..line.len() - line.trim_start().len()];
            rewriter.add(number, &format!("{indent}{joined}"), false);
        }
    }

    let mut listing = Listing::new(
        rewriter.text.into(),
        ListingStyle::Code(SyntaxGrammar::Ptx, Vec::new()),
    );
    let reasons: HashMap<(&str, &str), &KeptCall> = kept_calls
        .iter()
        .map(|c| ((&*c.caller, c.callee.as_deref().unwrap_or_default()), c))
        .collect();
    for (row, caller, callee) in calls {
        if let Some(call) = reasons.get(&(caller, &*callee)) {
            let remark = format!("! {}", call.reason.describe());
            listing.remarks.insert(row, TextRole::Warning.span(remark));
        }
        listing.calls.insert(row, callee);
    }
    listing.anchors = anchors;
    listing.origins = rewriter.origins;
    listing
}

fn is_library(function: &FunctionSymbol) -> bool {
    let is_reserved = LIBRARY_PREFIXES
        .iter()
        .any(|prefix| function.name.starts_with(prefix));
    is_reserved && !function.kernel && !function.name.starts_with("__nv_static")
}

/// Rewrites single lines of PTX, and caches the names that it has shortened.
#[derive(Default)]
pub(super) struct PtxSimplifier(HashMap<String, String>);

impl PtxSimplifier {
    pub fn names<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if line.len() > MAX_REWRITTEN_LENGTH {
            return line.into();
        }
        let shorten = |found: &Captures| match found.get(1) {
            Some(parameter) => parameter.as_str().to_owned(),
            None => (self.0.entry(found[0].to_owned()))
                .or_insert_with(|| short_name(&found[0]))
                .clone(),
        };
        NAME.replace_all(line, shorten)
    }

    /// Returns a comment with the decimal values of a line's hexadecimal floats.
    pub fn floats(line: &str) -> Option<String> {
        let values: Vec<String> = FLOAT
            .captures_iter(line)
            .take(4)
            .filter_map(|found| float_value(&found))
            .collect();
        (!values.is_empty() && line.len() <= MAX_REWRITTEN_LENGTH)
            .then(|| format!("  // {}", values.join(", ")))
    }
}

impl Rewriter {
    fn add(&mut self, number: usize, line: &str, is_raw: bool) {
        if is_raw {
            return self.push(number, line);
        }
        let values = PtxSimplifier::floats(line).unwrap_or_default();
        let line = self.simplifier.names(line) + &*values;
        self.push(number, &line);
    }

    fn push(&mut self, number: usize, line: &str) {
        self.text.extend([line, "\n"]);
        self.origins.push(number);
    }
}

/// Shortens a mangled name. A function-local variable loses the function's name, which is redundant
/// inside it.
fn short_name(mangled: &str) -> String {
    let name = name::without_parameters(mangled);
    let local = name
        .rsplit_once(")::")
        .filter(|_| mangled.starts_with("_ZZ"));
    name::shorten(local.map_or(&name, |(_, variable)| variable), 48)
}

fn float_value(found: &Captures) -> Option<String> {
    Some(if let Some(single) = found.get(1) {
        let bits = u32::from_str_radix(single.as_str(), 16).ok()?;
        format!("{:?}", f32::from_bits(bits))
    } else {
        let bits = u64::from_str_radix(&found[2], 16).ok()?;
        format!("{:?}", f64::from_bits(bits))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_calls_floats_and_library_functions() {
        let raw = ".entry _Z1kPf(.param .u64 _Z1kPf_param_0)\n{\n\tmul.f32 %f1, %f2, 0f3F7AE148;\n\
                   \tcall.uni (r),\n\t_Z4windf,\n\t(\n\tp\n\t);\n}\n.func __internal_pow()\n{\n\tret;\n}\n";
        let listing = super::ptx(raw, &[], false);
        let lines: Vec<&str> = (0..listing.len())
            .map(|row| listing.line(row).trim())
            .collect();
        let expected = [
            ".entry k(.param .u64 param_0)",
            "{",
            "mul.f32 %f1, %f2, 0f3F7AE148;  // 0.98",
            "call.uni (r), wind, (p);",
            "}",
            ".func __internal_pow  // library function, 3 lines folded",
        ];
        assert_eq!(lines, expected);
        assert_eq!(listing.callee_at(3), Some("_Z4windf"));
        assert_eq!(super::ptx(raw, &[], true).len(), raw.lines().count());
    }
}
