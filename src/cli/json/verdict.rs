//! The JSON of a verdict, which every checking command has as its field `verdict`.

use std::borrow::Cow;

use serde::Serialize;

use crate::model::{CheckVerdict, Diagnostic};

#[derive(Serialize)]
pub(in crate::cli) struct VerdictJson<'a> {
    outcome: &'static str,
    checked: usize,
    unchecked: Vec<UncheckedPartJson<'a>>,
}

#[derive(Serialize)]
struct UncheckedPartJson<'a> {
    code: &'static str,
    message: &'a str,
    input: Option<Cow<'a, str>>,
}

impl<'a> From<&'a CheckVerdict> for VerdictJson<'a> {
    fn from(verdict: &'a CheckVerdict) -> Self {
        let part = |diagnostic: &'a Diagnostic| UncheckedPartJson {
            code: diagnostic.code.slug(),
            message: &diagnostic.message,
            input: diagnostic.input.as_deref().map(super::path),
        };
        Self {
            outcome: verdict.outcome().slug(),
            checked: verdict.checked(),
            unchecked: verdict.unchecked().iter().map(part).collect(),
        }
    }
}
