//! Parses the linker's log.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Severity, SpillBytes};
use crate::toolkit::linker::LinkerReply;

/// Matches a line's first severity word: `ptxas fatal   : …`, `@E@error   : …` or
/// `x.ltoir: link error: …`.
static SEVERITY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^ERROR\b|(?i:(?:^|[\s;@])(error|fatal|warning|info)\s*:)";
    Regex::new(pattern).expect("the pattern is valid")
});

static SPILLS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"properties for (\S+)\n.* (\d+) bytes spill stores, (\d+) bytes spill loads";
    Regex::new(pattern).expect("the pattern is valid")
});

static UNDEFINED: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = "Undefined reference to|Cannot take address of function|\
                      Unresolved extern (?:function|variable)";
    Regex::new(&format!("(?:{phrases}) '([^']+)'")).expect("the pattern is valid")
});

/// Returns the symbols that the linker reports as undefined. Under LTO, a variable is only a
/// warning.
pub(crate) fn undefined_names(reply: &LinkerReply) -> BTreeSet<&str> {
    let found = channels(reply).flat_map(|text| UNDEFINED.captures_iter(text));
    found.map(|captures| captures.extract::<1>().1[0]).collect()
}

fn channels(reply: &LinkerReply) -> impl Iterator<Item = &String> {
    [&reply.error_log, &reply.stderr, &reply.info_log].into_iter()
}

/// Joins the error log, standard error and the info log.
pub(crate) fn whole(reply: &LinkerReply) -> String {
    let texts = channels(reply).map(|text| text.trim_end());
    let texts = texts.filter(|text| !text.is_empty());
    texts.flat_map(|text| [text, "\n"]).collect()
}

/// Returns the distinct lines of this severity from all the logs.
pub(crate) fn lines(reply: &LinkerReply, severity: Severity) -> Vec<&str> {
    let mut seen = HashSet::new();
    channels(reply)
        .flat_map(|text| text.lines())
        .filter(|line| severity_of(line) == Some(severity))
        // nvJitLink 12.1 and 12.4 prefix each line with a tag for its stream.
        .map(|line| {
            line.trim_start_matches("@E@")
                .trim_start_matches("@W@")
                .trim()
        })
        .filter(|line| seen.insert(*line))
        .collect()
}

/// Returns true if the link succeeded. From nvJitLink 12.9 on, some errors come with a zero status.
pub(crate) fn succeeded(reply: &LinkerReply) -> bool {
    reply.failed_call.is_none()
        && !reply.output.is_empty()
        && lines(reply, Severity::Error).is_empty()
}

fn severity_of(line: &str) -> Option<Severity> {
    let found = SEVERITY.captures(line)?;
    let word = found.get(1).map(|word| word.as_str().to_ascii_lowercase());
    Some(match word.as_deref() {
        Some("info") => Severity::Note,
        Some("warning") => Severity::Warning,
        _ => Severity::Error,
    })
}

/// Returns each function's spills from the assembler's `-verbose` report.
pub(super) fn spills(info_log: &str) -> HashMap<&str, SpillBytes> {
    let rows = SPILLS.captures_iter(info_log).filter_map(|captures| {
        let (_, [name, stores, loads]) = captures.extract();
        let (stores, loads) = (stores.parse().ok()?, loads.parse().ok()?);
        Some((name, SpillBytes { stores, loads }))
    });
    rows.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_severity_word_decides() {
        let errors = [
            "error   : Multiple definition of 'f' in 'b', first defined in 'a'",
            "@E@error   : Undefined reference to 'f' in 'a'",
            "ptxas application ptx input, line 10; fatal   : Parsing error near '7'",
            "b.ltoir: link error: error: Linking globals named 'f'",
            "ERROR 9: complete",
        ];
        for line in errors {
            assert_eq!(severity_of(line), Some(Severity::Error), "{line}");
        }
        let harmless = "ptxas info    : Function properties for error : x";
        assert_eq!(severity_of(harmless), Some(Severity::Note));
        assert_eq!(severity_of("0 bytes stack frame"), None);
    }
}
