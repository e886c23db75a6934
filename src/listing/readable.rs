//! Rewrites PTX for reading: kernels first, one statement on each row, short names, and floats with
//! their decimal values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::highlight::SyntaxGrammar;
use super::ptx_sections::{self, PtxSection, SectionKind};
use super::rows::ListingStyle;
use super::{Listing, TextRole};
use crate::explain::KeptCall;
use crate::format::ptx::{self, StatementSplitter};
use crate::model::{FunctionSymbol, name, text};

/// Longer lines are data tables, and are not rewritten.
const MAX_REWRITTEN_LENGTH: usize = 4000;
/// Deeper nesting than this is not indented further.
const MAX_INDENT: usize = 16;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[\w$]+_(param_\d+)\b|\b_Z[\w$]+").expect("the pattern is valid")
});
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b0[fF]([0-9A-Fa-f]{8})\b|\b0[dD]([0-9A-Fa-f]{16})\b")
        .expect("the pattern is valid")
});

struct Rewriter<'a> {
    raw: &'a str,
    /// The raw text with its comments and strings blanked.
    code: &'a str,
    /// The byte range of each raw line.
    lines: &'a [Range<usize>],
    is_raw: bool,
    text: String,
    /// For each row, the line of the raw text that it starts at.
    origins: Vec<usize>,
    anchors: Vec<(String, usize)>,
    /// The row, the caller and the callee of each call.
    calls: Vec<(usize, &'a str, String)>,
    simplifier: PtxSimplifier,
}

/// A whole raw line, or one of several statements on it.
struct LinePiece {
    line: usize,
    range: Range<usize>,
    /// The depth to indent a statement by. A whole line keeps its own indentation.
    depth: Option<usize>,
}

/// Returns a PTX listing that marks the calls that were not inlined. `is_raw` leaves the text unchanged.
pub(crate) fn ptx(raw: &str, kept_calls: &[KeptCall], is_raw: bool) -> Listing {
    let functions = ptx::symbols(raw).functions;
    let code = ptx::code_only(raw);
    let mut lines = Vec::new();
    for line in raw.lines() {
        let start = line.as_ptr().addr() - raw.as_ptr().addr();
        lines.push(start..start + line.len());
    }
    let mut rewriter = Rewriter {
        raw,
        code: &code,
        lines: &lines,
        is_raw,
        text: String::new(),
        origins: Vec::new(),
        anchors: Vec::new(),
        calls: Vec::new(),
        simplifier: PtxSimplifier::default(),
    };
    if is_raw {
        rewriter.add_lines(0..lines.len(), &functions);
    } else {
        rewriter.add_sections(ptx_sections::sections(&code, &lines, &functions));
    }

    let mut listing = Listing::new(
        rewriter.text.into(),
        ListingStyle::Code(SyntaxGrammar::Ptx, Vec::new()),
    );
    let reasons: HashMap<(&str, &str), &KeptCall> = kept_calls
        .iter()
        .map(|c| ((&*c.caller, c.callee.as_deref().unwrap_or_default()), c))
        .collect();
    for (row, caller, callee) in rewriter.calls {
        if let Some(call) = reasons.get(&(caller, &*callee)) {
            let remark = format!("! {}", call.reason.describe());
            listing.remarks.insert(row, TextRole::Warning.span(remark));
        }
        listing.calls.insert(row, callee);
    }
    listing.anchors = rewriter.anchors;
    listing.origins = rewriter.origins;
    listing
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

impl<'a> Rewriter<'a> {
    fn add_sections(&mut self, mut sections: Vec<PtxSection<'a>>) {
        sections.sort_by_key(|section| (section.module, section.kind));
        let mut next_line = 0;
        for group in sections.chunk_by(|a, b| (a.module, a.kind) == (b.module, b.kind)) {
            let first_line = group[0].lines.start;
            let is_unused = group[0].kind == SectionKind::UnusedVariable;
            let starts_blank = self.raw[self.lines[first_line].clone()].trim().is_empty();
            let needs_gap = is_unused || (first_line != next_line && !starts_blank);
            if needs_gap && let Some(&previous) = self.origins.last() {
                self.push(previous, "");
            }
            if is_unused {
                self.fold_variables(group);
                continue;
            }
            for section in group {
                match section.kind {
                    SectionKind::LibraryFunction => self.fold_function(section),
                    _ => self.add_lines(section.lines.clone(), section.functions),
                }
                next_line = section.lines.end;
            }
        }
    }

    fn fold_variables(&mut self, variables: &[PtxSection]) {
        let count = text::count(variables.len(), "unused variable");
        let sizes = variables.iter().map(|variable| variable.unused_size);
        let size = text::size(sizes.fold(0, u64::saturating_add));
        let line = variables[0].lines.start;
        self.push(line, &format!("// {count} ({size}) folded; R unfolds"));
        self.push(
            line,
            "// --optimize-unused-variables drops them from a link",
        );
    }

    fn fold_function(&mut self, section: &PtxSection) {
        let function = &section.functions[0];
        let first = self
            .lines
            .partition_point(|line| line.end <= function.extent.start);
        self.add_lines(section.lines.start..first, &[]);
        let length = text::count(section.lines.end - first - 1, "line");
        let name = &function.name;
        self.anchors.push((name.clone(), self.origins.len()));
        self.push(
            first,
            &format!(".func {name}  // library function, {length} folded"),
        );
    }

    /// Adds these lines, in which `functions` start.
    fn add_lines(&mut self, lines: Range<usize>, functions: &'a [FunctionSymbol]) {
        let pieces = self.pieces(lines, !self.is_raw && !functions.is_empty());
        let mut pieces = pieces.into_iter().peekable();
        let mut upcoming = functions.iter().peekable();
        let mut current = None;
        while let Some(piece) = pieces.next() {
            while let Some(function) = upcoming.next_if(|it| it.extent.start < piece.range.end) {
                current = Some(function.name.as_str());
                self.anchors
                    .push((function.name.clone(), self.origins.len()));
            }
            let own = &self.raw[piece.range.clone()];
            let mut row = match piece.depth {
                Some(depth) => Cow::Owned("\t".repeat(depth.min(MAX_INDENT)) + own.trim()),
                None => Cow::Borrowed(own),
            };
            if let Some(caller) = current
                && let Some(call) = self.call_at(piece.range.clone())
            {
                let callee = ptx::callee_of(call).unwrap_or_default().to_owned();
                self.calls.push((self.origins.len(), caller, callee));
                if !self.is_raw && call.contains('\n') {
                    let end = piece.range.start + call.len();
                    while pieces.next_if(|piece| piece.range.start < end).is_some() {}
                    let joined = call.split_whitespace().collect::<Vec<_>>().join(" ");
                    let joined = joined.replace("( ", "(").replace(" )", ")");
                    let indent = &row[..row.len() - row.trim_start().len()];
                    row = Cow::Owned(format!("{indent}{joined}"));
                }
            }
            self.add(piece.line, &row);
        }
    }

    fn pieces(&self, lines: Range<usize>, splits_statements: bool) -> Vec<LinePiece> {
        let mut splitter = StatementSplitter::default();
        let mut pieces = Vec::new();
        for line in lines {
            let range = self.lines[line].clone();
            let statements = match splits_statements {
                true => splitter.split(&self.code[range.clone()]),
                false => Vec::new(),
            };
            if statements.len() < 2 {
                pieces.push(LinePiece {
                    line,
                    range,
                    depth: None,
                });
                continue;
            }
            for statement in statements {
                pieces.push(LinePiece {
                    line,
                    range: range.start + statement.range.start..range.start + statement.range.end,
                    depth: Some(statement.depth),
                });
            }
        }
        pieces
    }

    /// Returns the whole statement if a call starts in this piece.
    fn call_at(&self, piece: Range<usize>) -> Option<&'a str> {
        let mut words = self.code[piece.clone()].split_whitespace().take(2);
        words.find(|&word| word == "call" || word == "call.uni")?;
        let rest = &self.code[piece.start..];
        Some(&rest[..rest.find(';').map_or(piece.len(), |end| end + 1)])
    }

    fn add(&mut self, number: usize, line: &str) {
        if self.is_raw {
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
    fn rows(listing: &super::Listing) -> Vec<&str> {
        (0..listing.len()).map(|row| listing.line(row)).collect()
    }

    #[test]
    fn inline_ptx_has_a_row_for_each_statement_and_keeps_its_line() {
        let raw = ".entry k()\n{\n\t.loc 1 2 3\n\
            \t{.reg .b32 a;W: ld.shared::cta.v2.b32 {a,b},[p];call f,(a); /* ; */ @p bra W;}; // end\n\
            \tmma.sync\n\t{a, b},\n\t{c};\n}\n";
        let listing = super::ptx(raw, &[], false);
        let expected = [
            "\t{",
            "\t\t.reg .b32 a;",
            "W:",
            "\t\tld.shared::cta.v2.b32 {a,b},[p];",
            "\t\tcall f,(a); /* ; */",
            "\t\t@p bra W;",
            "\t}; // end",
            "\tmma.sync",
            "\t{a, b},",
            "\t{c};",
            "}",
        ];
        assert_eq!(rows(&listing)[3..], expected);
        assert_eq!(listing.callee_at(7), Some("f"));
        assert_eq!(listing.rows_of_same_line(8), 3..10);
        assert_eq!(
            rows(&super::ptx(raw, &[], true)),
            Vec::from_iter(raw.lines())
        );
    }

    #[test]
    fn kernels_come_first_and_unused_tables_are_folded() {
        let raw = ".version 8.0\n.global .b8 idle[100] = {1,\n2};\n.global .b8 used[100] = {3};\n\
                   .func f()\n{\n}\n.entry k()\n{\nld.u8 a, [used];\n}\n";
        let listing = super::ptx(raw, &[], false);
        let mut shown = rows(&listing);
        shown.retain(|row| row.len() > 1);
        let expected = [
            ".version 8.0",
            ".entry k()",
            "ld.u8 a, [used];",
            ".func f()",
            ".global .b8 used[100] = {3};",
            "// 1 unused variable (100 B) folded; R unfolds",
            "// --optimize-unused-variables drops them from a link",
        ];
        assert_eq!(shown, expected);
        let row = listing.first_line_of("f").unwrap();
        assert_eq!((listing.line(row), listing.origins[row]), (".func f()", 4));
    }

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
