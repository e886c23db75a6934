//! What the two linkers have in common: their inputs, and the form of their answer.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::worker::{self, Answer};
use super::{Library, Limits, ToolError, driver, nvjitlink};
use crate::model::Backend;

#[derive(Clone, Debug)]
pub(crate) struct Linker {
    /// `None` stands for the nvcc that finishes a whole program, with no link.
    pub backend: Option<Backend>,
    /// The driver's version is the CUDA release that it supports.
    pub library: Library,
}

/// Device code in a form that the linkers accept.
#[derive(Clone, Debug)]
pub(crate) struct Input {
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

impl Input {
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
        let ascii = text
            .bytes()
            .map(|byte| if byte.is_ascii() { byte } else { b'?' });
        Self::new(name, InputKind::Ptx, ascii.chain([0]).collect())
    }
}

impl Linker {
    pub fn name(&self) -> &'static str {
        self.backend.map_or("nvcc", Backend::name)
    }

    /// Has workers wait for the next link, and for the listing of symbols beside it. They only load
    /// the library: a first link could make a second one crash.
    pub fn keep_ready(&self) {
        if self.backend == Some(Backend::NvJitLink) {
            let load = worker::Request::Load(self.path.clone().into());
            worker::keep_ready(self.to_string(), &self.path, &load, 2);
        }
    }

    pub fn link(
        &self,
        options: &[String],
        inputs: &[Input],
        output: Output,
        limits: &Limits,
    ) -> Result<Reply, ToolError> {
        let described = inputs.iter().map(|input| (input.name.clone(), input.kind));
        let order = Order {
            options: options.to_vec(),
            inputs: described.collect(),
            output,
        };
        let request = match self.backend {
            Some(Backend::NvJitLink) => worker::Request::Link(nvjitlink::Request::new(self, order)),
            Some(Backend::Driver) => worker::Request::Driver(driver::Request::Link(order)),
            None => {
                let (tool, words) = (
                    self.to_string(),
                    "this source is compiled with no link".to_owned(),
                );
                return Err(ToolError::Failed { tool, words });
            }
        };
        let bytes: Vec<&[u8]> = inputs.iter().map(|input| input.bytes.as_slice()).collect();
        let answer: Answer<Reply> = worker::call(&self.to_string(), &request, &bytes, limits)?;
        Ok(Reply {
            stderr: answer.stderr,
            output: answer.output,
            ..answer.body
        })
    }
}

impl std::ops::Deref for Linker {
    type Target = Library;

    fn deref(&self) -> &Library {
        &self.library
    }
}

/// `nvJitLink 13.5`, `driver 13.0`.
impl fmt::Display for Linker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name(), self.version)
    }
}
