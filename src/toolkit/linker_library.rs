//! Links with either nvJitLink or the driver.

use std::fmt;

use super::driver::link::DriverLinkTask;
use super::linker::{LinkerInput, LinkerJob, LinkerReply, OutputKind};
use super::nvjitlink::{LoadLibraryTask, NvJitLinkTask};
use super::worker::{self, WorkerResponse};
use super::{ToolError, ToolLimits, VersionedTool};
use crate::model::Backend;

#[derive(Clone, Debug)]
pub(crate) struct LinkerLibrary {
    pub backend: Backend,
    /// For the driver, the version is the newest CUDA release that it supports.
    pub library: VersionedTool,
}

impl LinkerLibrary {
    /// Starts workers for the next link and its parallel symbol query. They only load the library,
    /// because a warm-up link could make the real link crash.
    pub fn keep_ready(&self) {
        if self.backend == Backend::NvJitLink {
            let load = LoadLibraryTask(self.path.clone().into());
            worker::keep_ready(self.to_string(), &self.path, &load, 2);
        }
    }

    pub fn link(
        &self,
        options: &[String],
        inputs: &[LinkerInput],
        output: OutputKind,
        limits: &ToolLimits,
    ) -> Result<LinkerReply, ToolError> {
        let described = inputs.iter().map(|input| (input.name.clone(), input.kind));
        let job = LinkerJob {
            options: options.to_vec(),
            inputs: described.collect(),
            output,
        };
        let tool = self.to_string();
        let bytes: Vec<&[u8]> = inputs.iter().map(|input| input.bytes.as_slice()).collect();
        let response: WorkerResponse<LinkerReply> = match self.backend {
            Backend::NvJitLink => {
                worker::call(&tool, &NvJitLinkTask::new(self, job), &bytes, limits)?
            }
            Backend::Driver => worker::call(&tool, &DriverLinkTask(job), &bytes, limits)?,
        };

        Ok(LinkerReply {
            stderr: response.stderr,
            output: response.output,
            ..response.body
        })
    }
}

impl std::ops::Deref for LinkerLibrary {
    type Target = VersionedTool;

    fn deref(&self) -> &VersionedTool {
        &self.library
    }
}

/// Formats the linker like `nvJitLink 13.5` or `driver 13.0`.
impl fmt::Display for LinkerLibrary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.backend.name(), self.version)
    }
}
