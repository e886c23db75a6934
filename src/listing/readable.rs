//! PTX made easy to read: short names, whole calls on one line, floats with their values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Listing, Role, code};
use crate::explain::KeptCall;
use crate::format::ptx;
use crate::model::{Function, name, text};

/// Longer lines are tables of data.
const LONGEST_REWRITTEN: usize = 4000;
const LIBRARY_PREFIXES: [&str; 3] = ["__internal_", "__nv_", "__cuda_"];

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[\w$]+_(param_\d+)\b|\b_Z[\w$]+").expect("the pattern is valid")
});
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b0[fF]([0-9A-Fa-f]{8})\b|\b0[dD]([0-9A-Fa-f]{16})\b")
        .expect("the pattern is valid")
});

struct Rewriter<'a> {
    text: String,
    /// For each row, the line of the raw text that it starts at.
    origins: Vec<usize>,
    /// The row of each call, with its caller and callee.
    calls: Vec<(usize, &'a str, String)>,
    polish: Polish,
}

/// With `is_raw`, the text stays as it is. Either way the kept calls are marked.
pub(crate) fn ptx(raw: &str, kept: &[KeptCall], is_raw: bool) -> Listing {
    let functions = ptx::symbols(raw).functions;
    let mut rewriter = Rewriter {
        text: String::new(),
        origins: Vec::new(),
        calls: Vec::new(),
        polish: Polish::default(),
    };
    let code = ptx::code_only(raw);
    let mut anchors = Vec::new();
    let mut upcoming = functions.iter().peekable();
    let mut current: Option<&Function> = None;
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
                let folded = format!(
                    ".func {}  // library function, {} folded",
                    function.name,
                    text::count(body.count(), "line")
                );
                rewriter.push(number, &folded);
                continue;
            }
        }
        let statement = line.trim_start();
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
        rewriter.calls.push((
            rewriter.origins.len(),
            &caller.name,
            ptx::callee_of(whole).unwrap_or_default().to_owned(),
        ));
        if is_raw || !whole.contains('\n') {
            rewriter.add(number, line, is_raw);
        } else {
            lines.nth(whole.matches('\n').count() - 1);
            let joined = whole
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .replace("( ", "(")
                .replace(" )", ")");
            rewriter.add(
                number,
                &format!("{}{joined}", &line[..line.len() - statement.len()]),
                false,
            );
        }
    }

    let mut listing = code::ptx_rows(rewriter.text.into());
    let reasons: HashMap<(&str, &str), &KeptCall> = kept
        .iter()
        .map(|c| ((&*c.caller, c.callee.as_deref().unwrap_or_default()), c))
        .collect();
    for (row, caller, callee) in rewriter.calls {
        let remark = reasons
            .get(&(caller, &*callee))
            .map(|call| Role::Warning.span(format!("! {}", call.reason.in_words())));
        listing.remarks.extend(remark.map(|remark| (row, remark)));
        listing.calls.insert(row, callee);
    }
    (listing.anchors, listing.origins) = (anchors, rewriter.origins);
    listing
}

fn is_library(function: &Function) -> bool {
    let is_reserved = LIBRARY_PREFIXES
        .iter()
        .any(|prefix| function.name.starts_with(prefix));
    is_reserved && !function.kernel && !function.name.starts_with("__nv_static")
}

/// Rewrites single lines, and remembers the names that it has shortened.
#[derive(Default)]
pub(super) struct Polish(HashMap<String, String>);

impl Polish {
    fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        let shortened = self.names(line);
        match Self::floats(line) {
            Some(values) => (shortened.into_owned() + &values).into(),
            None => shortened,
        }
    }

    pub fn names<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if line.len() > LONGEST_REWRITTEN {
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

    /// A comment with the values of the floats that a line spells in hexadecimal.
    pub fn floats(line: &str) -> Option<String> {
        let values: Vec<String> = FLOAT
            .captures_iter(line)
            .take(4)
            .filter_map(|found| float_value(&found))
            .collect();
        (!values.is_empty() && line.len() <= LONGEST_REWRITTEN)
            .then(|| format!("  // {}", values.join(", ")))
    }
}

impl Rewriter<'_> {
    fn add(&mut self, number: usize, line: &str, is_raw: bool) {
        let line = if is_raw {
            line.into()
        } else {
            self.polish.line(line)
        };
        self.push(number, &line);
    }

    fn push(&mut self, number: usize, line: &str) {
        self.text.extend([line, "\n"]);
        self.origins.push(number);
    }
}

/// A function's own variable is named after the whole function, which says nothing inside it.
fn short_name(mangled: &str) -> String {
    let name = name::without_parameters(mangled);
    let local = name
        .rsplit_once(")::")
        .filter(|_| mangled.starts_with("_ZZ"));
    name::shorten(local.map_or(&name, |(_, variable)| variable), 48)
}

fn float_value(found: &Captures) -> Option<String> {
    Some(match found.get(1) {
        Some(single) => format!(
            "{:?}",
            f32::from_bits(u32::from_str_radix(single.as_str(), 16).ok()?)
        ),
        None => format!(
            "{:?}",
            f64::from_bits(u64::from_str_radix(&found[2], 16).ok()?)
        ),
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
