//! The JSON of `fatscope list`.

use std::borrow::Cow;

use serde::Serialize;

#[derive(Serialize)]
pub(in crate::cli) struct ListedFileJson<'a, T> {
    pub path: Cow<'a, str>,
    pub kind: &'static str,
    pub size: u64,
    pub entries: T,
}
