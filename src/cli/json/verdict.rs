//! The JSON of a verdict, which every checking command has as its field `verdict`.

use serde::Serialize;

use crate::model::{CheckVerdict, Diagnostic};

#[derive(Serialize)]
pub(in crate::cli) struct VerdictJson {
    outcome: &'static str,
    checked: usize,
    unchecked: Vec<UncheckedPartJson>,
}

#[derive(Serialize)]
struct UncheckedPartJson {
    code: &'static str,
    message: String,
    input: Option<String>,
}

impl From<&CheckVerdict> for VerdictJson {
    fn from(verdict: &CheckVerdict) -> Self {
        let part = |diagnostic: &Diagnostic| UncheckedPartJson {
            code: diagnostic.code.slug(),
            message: diagnostic.message.clone(),
            input: diagnostic
                .input
                .as_ref()
                .map(|path| path.display().to_string()),
        };
        Self {
            outcome: verdict.outcome().slug(),
            checked: verdict.checked(),
            unchecked: verdict.unchecked().iter().map(part).collect(),
        }
    }
}
