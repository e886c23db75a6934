//! What the two linkers have in common: their inputs, and the form of their answer.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Device code in a form that the linkers accept.
#[derive(Clone, Debug)]
pub(crate) struct LinkerInput {
    /// What the linker calls it in its log.
    pub name: String,
    pub kind: InputKind,
    pub bytes: Arc<Vec<u8>>,
}

/// With the values of `nvJitLinkInputType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum InputKind {
    Cubin = 1,
    Ptx = 2,
    LtoIr = 3,
    Fatbin = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Output {
    Cubin,
    Ptx,
    LtoIr,
}

/// A link, less the inputs' bytes. The options are in nvJitLink's spelling.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub options: Vec<String>,
    pub inputs: Vec<(String, InputKind)>,
    pub output: Output,
}

/// What a linker said and made.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reply {
    /// The call that returned an error, if one did.
    pub refusal: Option<Refusal>,
    pub error_log: String,
    pub info_log: String,
    pub stderr: String,
    #[serde(skip)]
    pub output: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub stage: Stage,
    pub status: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    Options,
    /// With the input's index.
    Input(usize),
    Work,
}

impl Stage {
    pub(super) fn refusal(self, status: i32) -> Option<Refusal> {
        let stage = self;
        (status != 0).then_some(Refusal { stage, status })
    }
}

impl LinkerInput {
    pub fn new(name: &str, kind: InputKind, bytes: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            bytes: Arc::new(bytes),
        }
    }

    /// The linkers want PTX to end in a NUL, and 12.9 and 13.0 refuse anything but ASCII, even in
    /// a comment.
    pub fn ptx(name: &str, text: &str) -> Self {
        let to_ascii = |byte: u8| if byte.is_ascii() { byte } else { b'?' };
        let bytes = text.bytes().map(to_ascii).chain([0]);
        Self::new(name, InputKind::Ptx, bytes.collect())
    }
}
