//! The inputs and results that nvJitLink and the driver's linker have in common.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Device code in a form that the linkers accept.
#[derive(Clone, Debug)]
pub(crate) struct LinkerInput {
    /// The input's name in the linker's log.
    pub name: String,
    pub kind: LinkerInputKind,
    pub bytes: Arc<Vec<u8>>,
}

/// The format of a linker input. The values are those of `nvJitLinkInputType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LinkerInputKind {
    Cubin = 1,
    Ptx = 2,
    LtoIr = 3,
    Fatbin = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum OutputKind {
    Cubin,
    Ptx,
    LtoIr,
}

/// A link request without the bytes of its inputs. The options use nvJitLink's syntax.
#[derive(Serialize, Deserialize)]
pub(super) struct LinkerJob {
    pub options: Vec<String>,
    pub inputs: Vec<(String, LinkerInputKind)>,
    pub output: OutputKind,
}

/// The status, logs and output of a link.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct LinkerReply {
    /// The call that returned an error, if one did.
    pub failed_call: Option<FailedLinkCall>,
    pub error_log: String,
    pub info_log: String,
    pub stderr: String,
    #[serde(skip)]
    pub output: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FailedLinkCall {
    pub stage: LinkerStage,
    pub status: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LinkerStage {
    Options,
    /// The input with this index was being added.
    Input(usize),
    Complete,
}

impl LinkerStage {
    pub(super) fn refusal(self, status: i32) -> Option<FailedLinkCall> {
        let stage = self;
        (status != 0).then_some(FailedLinkCall { stage, status })
    }
}

impl LinkerInput {
    pub fn new(name: &str, kind: LinkerInputKind, bytes: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            bytes: Arc::new(bytes),
        }
    }

    /// Appends the NUL that the linkers need. Non-ASCII bytes become `?`, because 12.9 and 13.0
    /// reject them even in comments.
    pub fn ptx(name: &str, text: &str) -> Self {
        let to_ascii = |byte: u8| if byte.is_ascii() { byte } else { b'?' };
        let bytes = text.bytes().map(to_ascii).chain([0]);
        Self::new(name, LinkerInputKind::Ptx, bytes.collect())
    }
}
