//! Formats numbers and untrusted text for display.

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Decodes bytes according to their byte order mark, and drops trailing NULs.
pub(crate) fn decode(bytes: &[u8]) -> String {
    decoded(bytes).into_owned()
}

/// Works like [`decode`], but avoids the copy where possible.
pub(crate) fn decoded(bytes: &[u8]) -> Cow<'_, str> {
    let text: Cow<str> = match encoding_rs::UTF_8.decode(bytes).0 {
        Cow::Borrowed(text) => text.trim_end_matches('\0').into(),
        Cow::Owned(text) => text.trim_end_matches('\0').to_owned().into(),
    };
    if !has_bare_carriage_return(text.as_bytes()) {
        return text;
    }
    let pieces = text.split("\r\n").map(|piece| piece.replace('\r', "\n"));
    pieces.collect::<Vec<_>>().join("\r\n").into()
}

/// Returns true if a line ends in a lone carriage return, which [`decode`] turns into a line feed.
pub(crate) fn has_bare_carriage_return(bytes: &[u8]) -> bool {
    memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n'))
}

/// Replaces control characters, so that the text is one line that is safe for a terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    replace_controls(text, &[])
}

/// Works like [`printable`], but keeps newlines and tabs.
pub(crate) fn printable_lines(text: &str) -> Cow<'_, str> {
    replace_controls(text, &['\n', '\t'])
}

/// Returns true for a character that a terminal would act on, or that reorders the text around it.
pub(crate) fn is_control(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_controls<'a>(text: &'a str, allowed: &[char]) -> Cow<'a, str> {
    let is_unsafe = |letter: char| is_control(letter) && !allowed.contains(&letter);
    let is_plain_ascii = text
        .bytes()
        .fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte));
    if !is_plain_ascii && text.contains(is_unsafe) {
        text.replace("\r\n", "\n").replace(is_unsafe, "�").into()
    } else {
        text.into()
    }
}

/// Formats a path so that no program mistakes it for an option.
pub(crate) fn operand(path: &Path) -> String {
    let name = path.to_string_lossy();
    let lead = if name.starts_with('-') { "./" } else { "" };
    format!("{lead}{name}")
}

/// Returns the width of the text in terminal columns.
pub(crate) fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

/// Cuts text to `width` columns, ending in `…` if anything is lost.
pub(crate) fn truncate(text: &str, width: usize) -> String {
    let start = text.get(..=width);
    if let Some(start) = start.filter(|start| width > 0 && start.is_ascii()) {
        return format!("{}…", &start[..width - 1]);
    }
    if text.width() <= width {
        return text.to_owned();
    }
    let prefix = take_fitting(text.graphemes(true), width);
    prefix.chain((width > 0).then_some("…")).collect()
}

/// Works like [`truncate`], but keeps the end of the text.
pub(crate) fn truncate_start(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let end = take_fitting(text.graphemes(true).rev(), width);
    let start = text.len() - end.map(str::len).sum::<usize>();
    let ellipsis = if width > 0 { "…" } else { "" };
    format!("{ellipsis}{}", &text[start..])
}

/// Wraps text into at most `rows` full rows of `width` columns, and truncates the last row.
pub(crate) fn fold(mut text: &str, width: usize, rows: usize) -> Vec<String> {
    let mut folded = Vec::new();
    while folded.len() + 1 < rows && text.width() > width {
        let fitting = take_fitting(text.graphemes(true), width + 1);
        let (row, rest) = text.split_at(fitting.map(str::len).sum());
        folded.push(row.to_owned());
        text = rest;
    }
    if rows > 0 {
        folded.push(truncate(text, width));
    }
    folded
}

/// Takes as many graphemes as fit in `width` columns with one column to spare.
fn take_fitting<'a>(
    graphemes: impl Iterator<Item = &'a str>,
    width: usize,
) -> impl Iterator<Item = &'a str> {
    let mut used = 0;
    graphemes.take_while(move |grapheme| {
        used += grapheme.width();
        used < width
    })
}

/// Formats a size like `412 B` or `2.1 KB`, in the decimal units of file managers and pip.
pub(crate) fn size(bytes: u64) -> String {
    if bytes < 1000 {
        return format!("{bytes} B");
    }
    let mut value = bytes as f64;
    let mut unit = "B";
    for next in ["KB", "MB", "GB", "TB"] {
        if value >= 999.5 {
            (value, unit) = (value / 1000.0, next);
        }
    }
    let decimals = usize::from(value < 99.95);
    format!("{value:.decimals$} {unit}")
}

/// Formats a number with thousands separators.
pub(crate) fn number(value: usize) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// Formats a count with its noun, like `1 entry` or `1,933 entries`.
pub(crate) fn count(value: usize, noun: &str) -> String {
    let noun = match (value, noun.strip_suffix('y')) {
        (1, _) => noun.to_owned(),
        (_, Some(stem)) => format!("{stem}ies"),
        (_, None) => format!("{noun}s"),
    };
    format!("{} {noun}", number(value))
}

/// Formats a mean, with one decimal unless it is whole.
pub(crate) fn decimal(value: f64) -> String {
    let text = format!("{value:.1}");
    text.trim_end_matches(".0").to_owned()
}

/// Formats a mean with its noun, like `1 sector` or `4.5 sectors`.
pub(crate) fn decimal_count(value: f64, noun: &str) -> String {
    match decimal(value) {
        number if number == "1" => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

pub(crate) fn duration(time: Duration) -> String {
    match time.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        _ => format!("{:.1} s", time.as_secs_f64()),
    }
}

/// Formats a value, or a dash if there is none.
pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Formats `a, b and c`, or `a, b and 7 more` if there are more than `limit` items.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut words: Vec<_> = items.by_ref().take(limit).map(|x| x.to_string()).collect();
    match items.count() {
        0 => {}
        rest => words.push(format!("{} more", number(rest))),
    }
    match words.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

/// Draws a bar of `width` cells, filled to the fraction `part / whole`.
pub(crate) fn bar(part: u64, whole: u64, width: usize) -> String {
    let eighths = (part as f64 / whole.max(1) as f64 * (8 * width) as f64).ceil() as usize;
    let end = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    format!("{:<width$}", "█".repeat(eighths / 8) + end)
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Quotes a word of a command or of a CMake call if it has a space.
pub(crate) fn quoted(word: &str) -> String {
    match word.contains(char::is_whitespace) {
        true => format!("\"{word}\""),
        false => word.to_owned(),
    }
}

/// Makes an untrusted path's stem safe for a file name, with room for a number and an extension.
pub(crate) fn sanitized_stem(path: &Path) -> String {
    const MAX_LENGTH: usize = 150;
    let is_safe = |letter: char| letter.is_alphanumeric() || "._-+ ".contains(letter);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.replace(|letter| !is_safe(letter), "_");
    let stem = &stem[..stem.floor_char_boundary(MAX_LENGTH)];
    stem.trim_start_matches(['.', '-']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_never_survive() {
        assert_eq!(printable("a\x1b[2Jb\n\u{9b}"), "a�[2Jb��");
        assert_eq!(printable_lines("a\tb\r\n\x07"), "a\tb\n�");
    }

    #[test]
    fn numbers_read_naturally() {
        assert_eq!(size(412), "412 B");
        assert_eq!(size(2_140), "2.1 KB");
        assert_eq!(size(999_900), "1.0 MB");
        assert_eq!(count(1933, "entry"), "1,933 entries");
        assert_eq!(list(["a", "b", "c"], 3), "a, b and c");
        assert_eq!(list(["a", "b", "c", "d"], 2), "a, b and 2 more");
    }

    proptest::proptest! {
        #[test]
        fn text_is_cut_between_graphemes_and_fits(
            text in "(a|漢|e\u{301}|❤\u{fe0f}|1\u{fe0f}|👩\u{200d}🔬|🇩🇪){0,12}",
            width in 0..20_usize,
        ) {
            let whole: Vec<_> = text.graphemes(true).collect();
            for cut in [truncate(&text, width), truncate_start(&text, width)] {
                assert!(cut.width() <= width);
                assert!(cut.graphemes(true).all(|part| part == "…" || whole.contains(&part)));
            }
        }
    }
}
