//! Writes an instance's differing arguments, in forms that take less and less room.

use super::differences::ArgumentDifference;
use crate::model::{name, text};

/// A longer value is reduced to the words that set it apart, in all but the first form.
const MAX_VALUE_WIDTH: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ArgumentStyle {
    /// `kBlockM=128, Is_causal=true, Is_local=false`
    Full,
    /// `BlockM=128, causal`
    Brief,
    /// `128,causal`, or `128,1,0` if the parameters have no names.
    Bare,
}

#[derive(Clone, Copy)]
pub(super) struct LabelForm {
    style: ArgumentStyle,
    /// Whether to leave out the arguments that are not needed to identify the instance.
    only_deciding: bool,
}

/// The forms, from the most telling to the shortest.
pub(super) const LABEL_FORMS: [LabelForm; 5] = [
    LabelForm::new(ArgumentStyle::Full, false),
    LabelForm::new(ArgumentStyle::Brief, false),
    LabelForm::new(ArgumentStyle::Brief, true),
    LabelForm::new(ArgumentStyle::Bare, false),
    LabelForm::new(ArgumentStyle::Bare, true),
];

impl LabelForm {
    const fn new(style: ArgumentStyle, only_deciding: bool) -> Self {
        Self {
            style,
            only_deciding,
        }
    }

    pub fn write(self, differences: &[ArgumentDifference]) -> String {
        let mut parts = Vec::new();
        let mut first_unset = None;
        for difference in differences {
            if self.only_deciding && difference.deciding_words.is_empty() {
                continue;
            }
            match (self.style, difference.parameter, difference.value) {
                (ArgumentStyle::Full, Some(name), value) => parts.push(format!("{name}={value}")),
                (ArgumentStyle::Full, None, value) => parts.push(value.to_owned()),
                (_, Some(name), "true") => parts.push(without_affixes(name).to_owned()),
                (_, Some(name), "false") => _ = first_unset.get_or_insert(name),
                (ArgumentStyle::Brief, Some(name), _) => {
                    let name = without_affixes(name);
                    parts.push(format!("{name}={}", brief_value(difference)));
                }
                (ArgumentStyle::Bare, None, "true") => parts.push("1".to_owned()),
                (ArgumentStyle::Bare, None, "false") => parts.push("0".to_owned()),
                _ => parts.push(brief_value(difference)),
            }
        }
        match (first_unset, self.style) {
            (Some(name), _) if parts.is_empty() => format!("{}=false", without_affixes(name)),
            (_, ArgumentStyle::Bare) => parts.join(","),
            _ => parts.join(", "),
        }
    }
}

/// Fits one of a group's labels into a row that has turned out narrower. A label that is cut may
/// read like another, so it gets its number in the group.
pub(crate) fn fit_arguments(arguments: &str, number: usize, width: usize) -> String {
    let tight = arguments.replace(", ", ",");
    let mut values = String::new();
    for piece in tight.split_inclusive('=') {
        values += match piece.strip_suffix('=') {
            Some(named) => named.trim_end_matches(name::is_word),
            None => piece,
        };
    }
    for label in [arguments, &tight, &values] {
        if text::width(label) <= width {
            return label.to_owned();
        }
    }
    let mark = format!(" #{number}");
    text::truncate(&values, width.saturating_sub(mark.len())) + &mark
}

fn brief_value(difference: &ArgumentDifference) -> String {
    if difference.value.len() <= MAX_VALUE_WIDTH || difference.deciding_words.is_empty() {
        return name::shorten(difference.value, MAX_VALUE_WIDTH);
    }
    difference.deciding_words.join("…")
}

/// Turns `kBlockM_` into `BlockM`, and `Is_causal` into `causal`.
fn without_affixes(parameter: &str) -> &str {
    let name = parameter.trim_matches('_');
    let constant = name.strip_prefix('k');
    let name = constant
        .filter(|rest| rest.starts_with(char::is_uppercase))
        .unwrap_or(name);
    let flag = name.strip_prefix("Is_").or(name.strip_prefix("is_"));
    match flag.unwrap_or(name) {
        "" => parameter,
        short => short,
    }
}
