//! NVIDIA's libraries and PyTorch have kernels that they launch only on some GPUs. In any other
//! file, such a kernel cannot be told from one that was built for too few architectures.

use std::collections::BTreeSet;

use super::kernel::{KernelCoverage, NoCodeReason, RunMode};
use crate::inspect::FileMember;

const LIBRARIES: [&str; 14] = [
    "libcublas",
    "libcublasLt",
    "libcudnn_adv",
    "libcudnn_cnn",
    "libcudnn_engines_precompiled",
    "libcudnn_engines_runtime_compiled",
    "libcudnn_ops",
    "libcufft",
    "libcusolver",
    "libcusolverMg",
    "libcusparse",
    "libcusparseLt",
    "libnccl",
    "libtorch_cuda",
];

pub(super) fn picks_kernels_by_gpu(member: &FileMember) -> bool {
    member
        .library_name()
        .is_some_and(|name| LIBRARIES.contains(&&*name))
}

/// Marks the kernels for other GPUs as unused. Returns false, and marks none, if the library does
/// not support this GPU.
pub(super) fn mark_unused(kernels: &mut [KernelCoverage]) -> bool {
    if !runs_general_kernels(kernels) {
        return false;
    }
    for kernel in kernels {
        let is_for_other_gpus = matches!(
            kernel.reason,
            None | Some(NoCodeReason::NotInLoadedEntry(_) | NoCodeReason::LeftOut(_))
        );
        if kernel.runs == RunMode::No && is_for_other_gpus {
            kernel.runs = RunMode::Unused;
            kernel.reason = None;
        }
    }
    true
}

/// A library's general kernels are those that are built for the most generations, and those that
/// come as PTX. It supports a GPU that has code for most of them.
fn runs_general_kernels(kernels: &[KernelCoverage]) -> bool {
    let generations = |kernel: &KernelCoverage| {
        BTreeSet::from_iter(kernel.built_for.iter().map(|arch| arch.major())).len()
    };
    let most = kernels.iter().map(generations).max();
    let mut with_code = 0;
    let mut without_code = 0;
    for kernel in kernels {
        let is_widest = Some(generations(kernel)) == most;
        match kernel.runs {
            RunMode::No if is_widest => without_code += 1,
            RunMode::Sass if is_widest => with_code += 1,
            RunMode::Jit | RunMode::Unknown => with_code += 1,
            _ => {}
        }
    }
    with_code > without_code
}
