//! The driver's linker, `cuLink`. It has no LTO, and only a few of nvJitLink's options.

use std::{ptr, slice};

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{self, CUjit_option, CUjitInputType, CUresult};
use serde::{Deserialize, Serialize};

use super::context::{self, JitOptions};
use crate::model::{Arch, Suffix};
use crate::toolkit::ffi::CStrings;
use crate::toolkit::linker::{LinkerInputKind, LinkerJob, LinkerReply, LinkerStage};
use crate::toolkit::worker::{self, TaskResult, WorkerTask};

/// Without LTO these flags only affect compilation, so every linker ignores them.
const MATH_MODES: [&str; 4] = ["-ftz", "-fma", "-prec-div", "-prec-sqrt"];

fn link_and_report(job: &LinkerJob, data: &[&[u8]]) -> TaskResult {
    let mut options = JitOptions::new();
    let mut reply = LinkerReply::default();
    for flag in &job.options {
        if apply(flag, &mut options).is_none() {
            reply.failed_call =
                LinkerStage::Options.refusal(CUresult::CUDA_ERROR_INVALID_VALUE as i32);
            reply.error_log = format!("unrecognized option: {flag}");
            return worker::response(reply, Vec::new());
        }
    }

    let linked = link(job, data, &mut options);
    reply.error_log = options.error_log();
    reply.info_log = options.info_log();
    if let Err((stage, error)) = linked {
        reply.failed_call = stage.refusal(error.0 as i32);
        // The log is often empty, which leaves the status as the only explanation.
        reply.error_log += &format!("\nERROR: {}", context::error_message(error));
    }
    worker::response(reply, linked.unwrap_or_default())
}

/// Translates an nvJitLink flag to a JIT option. Returns `None` if the driver has no equivalent.
fn apply(flag: &str, options: &mut JitOptions) -> Option<()> {
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    let (option, number) = match name {
        "-arch" => (CUjit_option::CU_JIT_TARGET, target(value.parse().ok()?)),
        "-maxrregcount" => (CUjit_option::CU_JIT_MAX_REGISTERS, value.parse().ok()?),
        "-O0" => (CUjit_option::CU_JIT_OPTIMIZATION_LEVEL, 0),
        "-O3" => (CUjit_option::CU_JIT_OPTIMIZATION_LEVEL, 3),
        "-g" => (CUjit_option::CU_JIT_GENERATE_DEBUG_INFO, 1),
        "-lineinfo" => (CUjit_option::CU_JIT_GENERATE_LINE_INFO, 1),
        "-verbose" => (CUjit_option::CU_JIT_LOG_VERBOSE, 1),
        _ => return MATH_MODES.contains(&name).then_some(()),
    };
    options.set(option, number);
    Some(())
}

/// Returns the `CUjit_target` value of an architecture.
fn target(arch: Arch) -> usize {
    let base = match arch.suffix {
        Suffix::None => 0,
        Suffix::Specific => 0x1_0000,
        Suffix::Family => 0x2_0000,
    };
    base + arch.sm as usize
}

fn link(
    job: &LinkerJob,
    data: &[&[u8]],
    options: &mut JitOptions,
) -> Result<Vec<u8>, (LinkerStage, DriverError)> {
    let check = |stage, status: CUresult| status.result().map_err(|error| (stage, error));
    let names = CStrings::new(job.inputs.iter().map(|(name, _)| name));
    let mut images: Vec<Vec<u64>> = data.iter().map(|bytes| context::aligned(bytes)).collect();
    let mut state = ptr::null_mut();

    // SAFETY: a context is current. The options, names and images outlive the state, which is used
    // only between a Create that succeeded and Destroy. The cubin is copied before that frees it.
    unsafe {
        let (count, keys, values) = options.raw_parts();
        let created = sys::cuLinkCreate_v2(count, keys, values, &mut state);
        check(LinkerStage::Options, created)?;

        // `cuLinkComplete` can succeed after an input was rejected, so each call is checked.
        let added = (0..data.len()).try_for_each(|index| {
            let kind = match job.inputs[index].1 {
                LinkerInputKind::Cubin => CUjitInputType::CU_JIT_INPUT_CUBIN,
                LinkerInputKind::Ptx => CUjitInputType::CU_JIT_INPUT_PTX,
                LinkerInputKind::Fatbin => CUjitInputType::CU_JIT_INPUT_FATBINARY,
                LinkerInputKind::LtoIr => CUjitInputType::CU_JIT_INPUT_NVVM,
            };
            let status = sys::cuLinkAddData_v2(
                state,
                kind,
                images[index].as_mut_ptr().cast(),
                data[index].len(),
                names.pointers()[index],
                0,
                ptr::null_mut(),
                ptr::null_mut(),
            );
            check(LinkerStage::Input(index), status)
        });
        let cubin = added.and_then(|()| {
            let (mut cubin, mut size) = (ptr::null_mut(), 0);
            let completed = sys::cuLinkComplete(state, &mut cubin, &mut size);
            check(LinkerStage::Complete, completed)?;
            Ok(match cubin.is_null() {
                true => Vec::new(),
                false => slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec(),
            })
        });
        let _ = sys::cuLinkDestroy(state);
        cubin
    }
}

#[derive(Serialize, Deserialize)]
pub(in crate::toolkit) struct DriverLinkTask(pub LinkerJob);

impl WorkerTask for DriverLinkTask {
    const NAME: &'static str = "driver-link";

    fn execute(&self, attachments: &[&[u8]], _: bool) -> TaskResult {
        context::with_context(|| link_and_report(&self.0, attachments))
    }
}
