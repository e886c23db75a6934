//! Loads a cubin on the local GPU, to query the driver for the metrics of its kernels.

use super::verdict::not_loaded;
use crate::engine::BuildOutput;
use crate::model::Diagnostic;
use crate::toolkit::ToolContext;
use crate::toolkit::driver::load::{self, KernelAttributes};
use crate::toolkit::driver::{self, GpuDriver};
use crate::toolkit::linker::OutputKind;

pub(crate) struct LoadedKernels {
    pub driver: &'static GpuDriver,
    /// Each kernel's symbol, with its metrics or the reason why the driver has none.
    pub kernels: Vec<(String, Result<KernelAttributes, Diagnostic>)>,
}

impl LoadedKernels {
    /// The block sizes that each kernel's `active` threads are given for.
    pub const BLOCK_SIZES: [u32; 5] = load::BLOCK_SIZES;
}

/// Loads the kernels of a build output without launching them.
pub(crate) fn load_kernels(
    output: &BuildOutput,
    context: ToolContext,
) -> Result<LoadedKernels, Diagnostic> {
    let driver = driver::find()?;
    let cubin = output.user_code(OutputKind::Cubin, context)?;
    let product = output.product.iter();
    let functions = product.flat_map(|code| &code.symbols.functions);
    let kernels = functions.filter(|function| function.kernel);
    let symbols: Vec<String> = kernels.map(|kernel| kernel.name.clone()).collect();
    let explain = |rejection| not_loaded(&rejection, output.arch, driver);
    let answers = load::load(&cubin, symbols.clone(), context.limits)?.map_err(explain)?;
    let metrics = answers.into_iter().map(|answer| answer.map_err(explain));
    let kernels = symbols.into_iter().zip(metrics).collect();
    Ok(LoadedKernels { driver, kernels })
}
