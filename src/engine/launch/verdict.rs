//! Launches the kernel, and explains each way in which that can fail.

use std::time::Duration;

use super::{KernelArgument, LaunchableKernel, signature};
use crate::model::{Arch, Diagnostic, DiagnosticCode, LaunchShape, name, text};
use crate::toolkit::driver::launch::{self, FinishedLaunch, LaunchFailure};
use crate::toolkit::driver::load::ModuleLoadError;
use crate::toolkit::driver::{self, GpuDriver};
use crate::toolkit::{ToolError, ToolLimits};

#[derive(Default)]
pub(crate) struct KernelRun {
    /// The run time, or `None` if the kernel did not finish.
    pub time: Option<Duration>,
    /// The buffers after the launch, each with its 1-based position among the arguments.
    pub buffers: Vec<(usize, KernelArgument)>,
    pub printed: String,
    pub diagnostics: Vec<Diagnostic>,
}

/// Launches the kernel if the arguments match its parameters.
pub(crate) fn run(
    kernel: &LaunchableKernel,
    shape: &LaunchShape,
    arguments: &[KernelArgument],
    limits: &ToolLimits,
) -> Result<KernelRun, ToolError> {
    let mut ran = KernelRun::default();
    if let Err(error) = signature::check(kernel, arguments) {
        ran.diagnostics.push(error);
        return Ok(ran);
    }
    let passed = arguments.iter().map(|argument| match argument.is_buffer {
        true => launch::LaunchArgument::Buffer(&argument.bytes),
        false => launch::LaunchArgument::Value(&argument.bytes),
    });
    let passed: Vec<_> = passed.collect();
    let launch = launch::launch(&kernel.image, &kernel.function.name, shape, &passed, limits)?;
    ran.printed = launch.printed;
    match launch.result {
        Ok(finished) => ran.collect(&finished, arguments, &launch.buffers),
        Err(failure) => {
            let error = explain(failure, kernel, shape, driver::find()?);
            ran.diagnostics.push(error);
        }
    }
    Ok(ran)
}

impl KernelRun {
    fn collect(
        &mut self,
        finished: &FinishedLaunch,
        arguments: &[KernelArgument],
        mut contents: &[u8],
    ) {
        self.time = Some(finished.time);
        let numbered = (1..).zip(arguments);
        for (position, before) in numbered.filter(|(_, argument)| argument.is_buffer) {
            let after = contents.split_off(..before.bytes.len());
            let bytes = after.unwrap_or_default().to_vec();
            self.buffers
                .push((position, KernelArgument { bytes, ..*before }));
            if finished.overrun.contains(&(position - 1)) {
                let message = format!("the kernel wrote outside argument {position}, {before}");
                let help = "make the buffer longer, or launch fewer threads";
                self.diagnostics
                    .push(Diagnostic::error(DiagnosticCode::BufferOverrun, message).help(help));
            }
        }
    }
}

fn explain(
    failure: LaunchFailure,
    kernel: &LaunchableKernel,
    shape: &LaunchShape,
    driver: &GpuDriver,
) -> Diagnostic {
    let name = name::shorten(&name::demangle(&kernel.function.name), 100);
    let mut diagnostic = match failure {
        LaunchFailure::NotLoaded(rejection) => not_loaded(&rejection, kernel.arch, driver),
        LaunchFailure::NotLaunched(reason) => {
            let threads: u128 = shape.block.into_iter().map(u128::from).product();
            let resources = &kernel.function.resources;
            let registers = text::or_dash(resources.registers);
            let max = resources.max_threads.unwrap_or(1024);
            let message = format!("the driver cannot launch {name}: {reason}");
            Diagnostic::error(DiagnosticCode::NotLaunched, message)
                .note(format!(
                    "a block has {threads} threads of {registers} registers each, and \
                     may have at most {max}"
                ))
                .help("try a smaller --block, --grid, --shared or buffer")
        }
        LaunchFailure::Faulted(reason) => {
            let help = "check that each buffer is long enough for the grid; compute-sanitizer finds the line";
            Diagnostic::error(
                DiagnosticCode::KernelFaulted,
                format!("{name} faulted: {reason}"),
            )
            .help(help)
        }
        LaunchFailure::TimedOut => {
            let limit = text::duration(shape.time_limit);
            let message = format!("{name} was stopped after {limit}");
            Diagnostic::error(DiagnosticCode::KernelTimedOut, message)
                .help("if the kernel is slow rather than hung, raise --time-limit SECONDS")
        }
    };
    diagnostic.symbols.push(kernel.function.name.clone());
    diagnostic
}

/// Explains a failed load. The driver rarely gives more than a status, so the cause is inferred.
pub(crate) fn not_loaded(
    rejection: &ModuleLoadError,
    arch: Arch,
    driver: &GpuDriver,
) -> Diagnostic {
    let GpuDriver { gpu, cuda, .. } = driver;
    let reason = &rejection.message;
    let message = format!("the {} cannot load this {arch} code: {reason}", gpu.name);
    let mut diagnostic = Diagnostic::error(DiagnosticCode::NotLoaded, message);
    diagnostic.notes = rejection.log.lines().take(8).map(str::to_owned).collect();
    diagnostic.help(if reason.contains("PTX_VERSION") {
        format!(
            "the driver reads PTX up to {}: build with CUDA {cuda} or older, or link it to a cubin",
            driver.newest_ptx()
        )
    } else if !arch.sass_runs_on(gpu.arch) {
        format!("this GPU is {}: link for that architecture", gpu.arch)
    } else if reason.contains("NOT_FOUND") {
        "link it with the functions that it calls, and without --relocatable".to_owned()
    } else {
        format!("the driver is for CUDA {cuda}: try a toolkit that is no newer")
    })
}
