//! Calls nvJitLink, NVIDIA's device linker. cudarc has no binding for it.

use std::ffi::{OsString, c_char, c_int};
use std::path::Path;
use std::ptr;

use serde::{Deserialize, Serialize};

use super::VersionedTool;
use super::ffi::{CStrings, DestroyFn, DynamicLibrary, RawHandle};
use super::linker::{LinkerJob, LinkerReply, LinkerStage, OutputKind};
use super::worker::{self, TaskResult, WorkerTask};
use crate::model::{Version, text};

type Create = unsafe extern "C" fn(*mut RawHandle, u32, *const *const c_char) -> c_int;
type AddData = unsafe extern "C" fn(RawHandle, c_int, *const u8, usize, *const c_char) -> c_int;
type Complete = unsafe extern "C" fn(RawHandle) -> c_int;

#[derive(Serialize, Deserialize)]
pub(super) struct NvJitLinkTask {
    library: OsString,
    job: LinkerJob,
}

impl NvJitLinkTask {
    pub fn new(linker: &VersionedTool, mut job: LinkerJob) -> Self {
        if job.output == OutputKind::Ptx {
            job.options.push("-ptx".to_owned());
        }
        // With a driver installed, a cached result could come back without its diagnostics.
        if linker.version >= Version::new(12, 8) {
            job.options.push("-no-cache".to_owned());
        }
        let library = linker.path.clone().into();
        Self { library, job }
    }
}

impl WorkerTask for NvJitLinkTask {
    const NAME: &'static str = "link";

    fn execute(&self, data: &[&[u8]], _: bool) -> TaskResult {
        let job = &self.job;
        let api = DynamicLibrary::open(&self.library)?;
        let options = CStrings::new(&job.options);
        // The linker keeps these pointers until the link ends.
        let names = CStrings::new(job.inputs.iter().map(|(name, _)| name));
        let mut handle: RawHandle = ptr::null_mut();

        // SAFETY: each type is the function's signature in nvJitLink.h. Every pointer is to live
        // data of the stated length. After a failed Create, the handle is only asked for its logs.
        unsafe {
            let create = api.function::<Create>("nvJitLinkCreate")?;
            let add = api.function::<AddData>("nvJitLinkAddData")?;
            let complete = api.function::<Complete>("nvJitLinkComplete")?;
            let destroy = api.function::<DestroyFn>("nvJitLinkDestroy")?;

            let options = options.pointers();
            let created = create(&mut handle, options.len() as u32, options.as_ptr());
            let add_input = |index: usize| {
                let (kind, bytes) = (job.inputs[index].1 as c_int, data[index]);
                let name = names.pointers()[index];
                LinkerStage::Input(index).refusal(add(
                    handle,
                    kind,
                    bytes.as_ptr(),
                    bytes.len(),
                    name,
                ))
            };
            let refusal = LinkerStage::Options
                .refusal(created)
                .or_else(|| (0..data.len()).find_map(add_input))
                .or_else(|| LinkerStage::Complete.refusal(complete(handle)));

            let fetch = |what: &str| {
                let getter = format!("nvJitLinkGet{what}");
                api.fetch(handle, &format!("{getter}Size"), &getter)
            };
            let output = match job.output {
                _ if refusal.is_some() => Vec::new(),
                OutputKind::Cubin => fetch("LinkedCubin")?,
                OutputKind::Ptx => fetch("LinkedPtx")?,
                OutputKind::LtoIr => fetch("LinkedLTOIR")?,
            };
            let reply = LinkerReply {
                failed_call: refusal,
                error_log: text::decode(&fetch("ErrorLog")?),
                info_log: text::decode(&fetch("InfoLog")?),
                ..LinkerReply::default()
            };
            // 12.1 and 12.4 crash when destroying a handle whose options they rejected.
            if created == 0 && worker::must_clean_up() {
                destroy(&mut handle);
            }
            worker::response(reply, output)
        }
    }

    fn library(&self) -> Option<&Path> {
        Some(self.library.as_ref())
    }
}

/// Loads this library and does nothing else, to warm up a worker.
#[derive(Serialize, Deserialize)]
pub(super) struct LoadLibraryTask(pub OsString);

impl WorkerTask for LoadLibraryTask {
    const NAME: &'static str = "load";

    fn execute(&self, _: &[&[u8]], _: bool) -> TaskResult {
        DynamicLibrary::open(&self.0).and_then(|_| worker::response((), Vec::new()))
    }
}
