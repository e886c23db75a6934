//! Calls nvJitLink, NVIDIA's device linker. cudarc has no binding for it.

use std::ffi::{OsString, c_char, c_int};
use std::path::Path;
use std::ptr;

use serde::{Deserialize, Serialize};

use super::Library;
use super::foreign::{CStrings, Destroy, Handle, Loaded};
use super::linker::{Order, Output, Reply, Stage};
use super::worker::{self, Handled, Task};
use crate::model::{Version, text};

type Create = unsafe extern "C" fn(*mut Handle, u32, *const *const c_char) -> c_int;
type AddData = unsafe extern "C" fn(Handle, c_int, *const u8, usize, *const c_char) -> c_int;
type Complete = unsafe extern "C" fn(Handle) -> c_int;

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    library: OsString,
    order: Order,
}

impl Request {
    pub fn new(linker: &Library, mut order: Order) -> Self {
        if order.output == Output::Ptx {
            order.options.push("-ptx".to_owned());
        }
        // With a driver installed, a cached result could come back without its diagnostics.
        if linker.version >= Version::new(12, 8) {
            order.options.push("-no-cache".to_owned());
        }
        let library = linker.path.clone().into();
        Self { library, order }
    }
}

impl Task for Request {
    const NAME: &'static str = "link";

    fn run_here(&self, data: &[&[u8]], _: bool) -> Handled {
        let order = &self.order;
        let api = Loaded::open(&self.library)?;
        let options = CStrings::new(&order.options);
        // The linker keeps these pointers until the link ends.
        let names = CStrings::new(order.inputs.iter().map(|(name, _)| name));
        let mut handle: Handle = ptr::null_mut();

        // SAFETY: each type is the function's signature in nvJitLink.h. Every pointer is to live
        // data of the stated length. After a failed Create, the handle is only asked for its logs.
        unsafe {
            let create = api.function::<Create>("nvJitLinkCreate")?;
            let add = api.function::<AddData>("nvJitLinkAddData")?;
            let complete = api.function::<Complete>("nvJitLinkComplete")?;
            let destroy = api.function::<Destroy>("nvJitLinkDestroy")?;

            let options = options.pointers();
            let created = create(&mut handle, options.len() as u32, options.as_ptr());
            let add_input = |index: usize| {
                let (kind, bytes) = (order.inputs[index].1 as c_int, data[index]);
                let name = names.pointers()[index];
                Stage::Input(index).refusal(add(handle, kind, bytes.as_ptr(), bytes.len(), name))
            };
            let refusal = Stage::Options
                .refusal(created)
                .or_else(|| (0..data.len()).find_map(add_input))
                .or_else(|| Stage::Work.refusal(complete(handle)));

            let fetch = |what: &str| {
                let getter = format!("nvJitLinkGet{what}");
                api.fetch(handle, &format!("{getter}Size"), &getter)
            };
            let output = match order.output {
                _ if refusal.is_some() => Vec::new(),
                Output::Cubin => fetch("LinkedCubin")?,
                Output::Ptx => fetch("LinkedPtx")?,
                Output::LtoIr => fetch("LinkedLTOIR")?,
            };
            let reply = Reply {
                refusal,
                error_log: text::decode(&fetch("ErrorLog")?),
                info_log: text::decode(&fetch("InfoLog")?),
                ..Reply::default()
            };
            // 12.1 and 12.4 crash when destroying a handle whose options they rejected.
            if created == 0 && worker::must_clean_up() {
                destroy(&mut handle);
            }
            worker::answer(reply, output)
        }
    }

    fn library(&self) -> Option<&Path> {
        Some(self.library.as_ref())
    }
}

/// Loads this library and does nothing else, to warm up a worker.
#[derive(Serialize, Deserialize)]
pub(super) struct Load(pub OsString);

impl Task for Load {
    const NAME: &'static str = "load";

    fn run_here(&self, _: &[&[u8]], _: bool) -> Handled {
        Loaded::open(&self.0).and_then(|_| worker::answer((), Vec::new()))
    }
}
