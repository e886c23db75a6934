//! Splits and quotes Windows command lines, where a backslash is special only before a quote.

use std::iter;

/// Returns `None` if a quote is not closed.
pub(crate) fn split_command_line(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut chars = line.chars().peekable();
    let mut is_quoted = false;
    while let Some(character) = chars.next() {
        if character.is_ascii_whitespace() && !is_quoted {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match character {
            '\\' => {
                let count = 1 + iter::from_fn(|| chars.next_if_eq(&'\\')).count();
                let is_before_quote = chars.peek() == Some(&'"');
                let backslashes = if is_before_quote { count / 2 } else { count };
                word.extend(iter::repeat_n('\\', backslashes));
                word.extend(chars.next_if(|_| is_before_quote && count % 2 == 1));
            }
            '"' if is_quoted && chars.next_if_eq(&'"').is_some() => word.push('"'),
            '"' => is_quoted = !is_quoted,
            _ => word.push(character),
        }
    }
    words.extend(word);
    (!is_quoted).then_some(words)
}

/// Quotes and joins arguments, so that [`split_command_line`] gives them back.
pub(crate) fn join_command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    Some(words.into_iter().map(quoted).collect::<Vec<_>>().join(" "))
}

fn quoted(word: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || r"\/:._-+=".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let with_backslashes_doubled = |part: &str| {
        let last_run = &part[part.trim_end_matches('\\').len()..];
        format!("{part}{last_run}")
    };
    let parts: Vec<_> = word.split('"').map(with_backslashes_doubled).collect();
    format!("\"{}\"", parts.join("\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backslash_is_kept_unless_it_is_before_a_quote() {
        let line = r#"nvcc sub\a.obj -I"C:\My Code\\" -DN=\"x\" \\host\b "" it's"#;
        let words = [
            "nvcc",
            r"sub\a.obj",
            r"-IC:\My Code\",
            "-DN=\"x\"",
            r"\\host\b",
            "",
            "it's",
        ];
        assert_eq!(split_command_line(line).unwrap(), words);
        assert_eq!(split_command_line("a \"b"), None);
    }

    proptest::proptest! {
        #[test]
        fn joined_words_split_again(words in proptest::collection::vec(r#"[a \\"&é]{0,6}"#, 0..4)) {
            let line = join_command_line(words.iter().map(String::as_str)).unwrap();
            assert_eq!(split_command_line(&line).unwrap(), words);
        }
    }
}
