//! The launch, and what to say about each way in which it can go wrong.

use std::time::Duration;

use super::{Argument, Kernel, signature};
use crate::model::LaunchShape;
use crate::model::{Arch, Code, Diagnostic, name, text};
use crate::toolkit::driver::launch::{self, Failure, Finished};
use crate::toolkit::driver::load::Rejection;
use crate::toolkit::driver::{self, Driver};
use crate::toolkit::{Limits, ToolError};

#[derive(Default)]
pub(crate) struct Ran {
    /// `None` unless the kernel ran to its end.
    pub time: Option<Duration>,
    /// Afterwards, each with its place among the arguments, from 1.
    pub buffers: Vec<(usize, Argument)>,
    pub printed: String,
    pub diagnostics: Vec<Diagnostic>,
}

/// Launches only if the arguments suit the kernel.
pub(crate) fn run(
    kernel: &Kernel,
    shape: &LaunchShape,
    arguments: &[Argument],
    limits: &Limits,
) -> Result<Ran, ToolError> {
    let mut ran = Ran::default();
    if let Err(mistake) = signature::check(kernel, arguments) {
        ran.diagnostics.push(mistake);
        return Ok(ran);
    }
    let passed = arguments.iter().map(|argument| match argument.is_buffer {
        true => launch::Argument::Buffer(&argument.bytes),
        false => launch::Argument::Value(&argument.bytes),
    });
    let passed: Vec<_> = passed.collect();
    let launch = launch::launch(&kernel.image, &kernel.function.name, shape, &passed, limits)?;
    ran.printed = launch.printed;
    match launch.result {
        Ok(finished) => ran.collect(&finished, arguments, &launch.buffers),
        Err(failure) => ran
            .diagnostics
            .push(explain(failure, kernel, shape, driver::find()?)),
    }
    Ok(ran)
}

impl Ran {
    fn collect(&mut self, finished: &Finished, arguments: &[Argument], mut contents: &[u8]) {
        self.time = Some(finished.time);
        for (place, before) in (1..)
            .zip(arguments)
            .filter(|(_, argument)| argument.is_buffer)
        {
            let bytes = contents
                .split_off(..before.bytes.len())
                .unwrap_or_default()
                .to_vec();
            self.buffers.push((place, Argument { bytes, ..*before }));
            if finished.overrun.contains(&(place - 1)) {
                let message = format!("the kernel wrote outside argument {place}, {before}");
                let help = "make the buffer longer, or launch fewer threads";
                self.diagnostics
                    .push(Diagnostic::error(Code::BufferOverrun, message).help(help));
            }
        }
    }
}

fn explain(failure: Failure, kernel: &Kernel, shape: &LaunchShape, driver: &Driver) -> Diagnostic {
    let name = name::shorten(&name::demangle(&kernel.function.name), 100);
    let mut diagnostic = match failure {
        Failure::NotLoaded(rejection) => not_loaded(&rejection, kernel.arch, driver),
        Failure::NotLaunched(words) => {
            let threads: u128 = shape.block.into_iter().map(u128::from).product();
            let resources = &kernel.function.resources;
            let (registers, most) = (
                text::figure(resources.registers),
                resources.max_threads.unwrap_or(1024),
            );
            Diagnostic::error(
                Code::NotLaunched,
                format!("the driver does not launch {name}: {words}"),
            )
            .note(format!(
                "a block has {threads} threads of {registers} registers each, and \
                 may have at most {most}"
            ))
            .help("try a smaller --block, --grid, --shared or buffer")
        }
        Failure::Faulted(words) => Diagnostic::error(
            Code::KernelFaulted,
            format!("{name} faulted: {words}"),
        )
        .help(
            "check that each buffer is long enough for the grid; compute-sanitizer finds the line",
        ),
        Failure::TimedOut => {
            let limit = text::duration(shape.time_limit);
            Diagnostic::error(
                Code::KernelTimedOut,
                format!("{name} was stopped after {limit}"),
            )
            .help("if it is only slow, allow it more time with --time-limit SECONDS")
        }
    };
    diagnostic.symbols.push(kernel.function.name.clone());
    diagnostic
}

/// The driver seldom says more than a status, so the likely cause is worked out here.
pub(crate) fn not_loaded(rejection: &Rejection, arch: Arch, driver: &Driver) -> Diagnostic {
    let (gpu, words) = (&driver.gpu, &rejection.words);
    let message = format!("the {} does not load this {arch} code: {words}", gpu.name);
    let mut diagnostic = Diagnostic::error(Code::NotLoaded, message);
    diagnostic
        .notes
        .extend(rejection.log.lines().take(8).map(str::to_owned));
    diagnostic.help(if words.contains("PTX_VERSION") {
        format!(
            "the driver reads PTX up to {}: build with CUDA {} or older, or link it to a cubin",
            driver.newest_ptx(),
            driver.cuda
        )
    } else if !arch.sass_runs_on(gpu.arch) {
        format!("this GPU is {}: link for that architecture", gpu.arch)
    } else if words.contains("NOT_FOUND") {
        "link it with what it calls, and without --relocatable".to_owned()
    } else {
        format!(
            "the driver is for CUDA {}: try a toolkit that is no newer",
            driver.cuda
        )
    })
}
