//! `fatscope run`: the only place from which a kernel is launched.

use std::io;

use super::json::run::body;
use super::link_args::RunArgs;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use super::{json, link, messages};
use crate::engine::launch::{self, KernelRun, LaunchableKernel};
use crate::engine::{environment, inputs};
use crate::inspect::CodeFile;
use crate::model::{Diagnostic, LaunchShape, name, text};
use crate::project::LinkSet;

/// The maximum number of values that are shown of each buffer without `--all`.
const MAX_VALUES: usize = 256;

pub(super) fn run(arguments: &RunArgs) -> CommandResult {
    if arguments.linking.architectures().len() > 1 {
        let message = "a kernel runs on one architecture";
        return Err(EarlyExit::usage(message, "give one --arch, or none"));
    }
    let mut kernel = None;
    let mut diagnostics = Vec::new();
    let ran = match link_and_launch(arguments, &mut kernel, &mut diagnostics) {
        Ok(ran) => ran,
        Err(EarlyExit::Problem(problem)) => {
            diagnostics.push(*problem);
            KernelRun::default()
        }
        Err(stop) => return Err(stop),
    };
    diagnostics.extend(ran.diagnostics.iter().cloned());
    // A missing GPU is always reported, so that the user does not fix the other errors in vain.
    let driver = environment::find_driver().map_err(|error| error.to_diagnostic());
    if let Err(no_gpu) = &driver
        && !diagnostics.contains(no_gpu)
    {
        diagnostics.push(no_gpu.clone());
    }
    let gpu = driver.ok().map(|driver| driver.gpu.name.as_str());

    if arguments.json {
        json::print(&diagnostics, body(&ran, kernel.as_ref(), gpu))?;
        return Ok(CommandStatus::of(&diagnostics));
    }
    messages::print_code(ran.printed.as_bytes())?;
    print_buffers(
        &ran,
        if arguments.all {
            usize::MAX
        } else {
            MAX_VALUES
        },
    )?;
    messages::report(&diagnostics);
    if let (Some(time), Some(kernel), Some(gpu)) = (ran.time, kernel, gpu) {
        let name = name::shorten(&name::without_parameters(&kernel.function.name), 60);
        let millis = time.as_secs_f64() * 1000.0;
        let details = format!(" {name} · {} · {gpu} · {millis:.3} ms", kernel.arch);
        messages::status(messages::GOOD, "ran", details);
    }
    Ok(CommandStatus::of(&diagnostics))
}

fn link_and_launch(
    arguments: &RunArgs,
    found: &mut Option<LaunchableKernel>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<KernelRun, EarlyExit> {
    let (resolved, request) = arguments.linking.resolve(&arguments.inputs)?;
    diagnostics.extend(resolved.notes);
    let tools = &arguments.linking.tools;
    let toolkit = tools.find_toolkit(&resolved.toolkit, &InterruptListener::listen()?)?;
    let wanted = arguments.kernel.as_deref();
    let context = toolkit.context();
    let kernel = if let Some(file) = linked_binary(&request.set) {
        if let Some(error) = file.damage().next() {
            return Err(error.to_diagnostic().into());
        }
        let gpu = environment::find_driver()?.gpu.arch;
        LaunchableKernel::in_file(&file, wanted, request.set.arch.unwrap_or(gpu), context)
    } else {
        let output = link::build_with_spinner(&request, &toolkit)?;
        diagnostics.extend(output.diagnostics.iter().cloned());
        let Some(product) = &output.product else {
            return Ok(KernelRun::default());
        };
        LaunchableKernel::in_link(&output, product, wanted, context)
    };
    toolkit.limits.cancel.check()?;
    let shape = LaunchShape {
        grid: arguments.grid,
        block: arguments.block,
        shared: arguments.shared,
        time_limit: arguments.time_limit.min(toolkit.limits.timeout),
    };
    let _spinner = messages::spinner().with_message("running");
    let kernel = found.insert(kernel?);
    let ran = launch::run(kernel, &shape, &arguments.arguments, &toolkit.limits)?;
    Ok(ran)
}

/// Returns the set's only input, if it is non-relocatable code that needs no link.
fn linked_binary(set: &LinkSet) -> Option<CodeFile> {
    let input = set.only_input()?;
    let path = match input.memory {
        Some(_) => "-".as_ref(),
        None => input.path.as_path(),
    };
    let file = inputs::open(path).ok()?;
    (!file.entries.is_empty() && !file.is_linkable()).then_some(file)
}

fn print_buffers(ran: &KernelRun, max_values: usize) -> io::Result<()> {
    let mut out = BufferedStdout::new();
    for (index, buffer) in &ran.buffers {
        out.heading(&format!("argument {index}: {buffer}"))?;
        let mut values = buffer.values().take(max_values);
        let width = values.clone().map(|value| value.len()).max().unwrap_or(0) + 2;
        let digits = buffer.len().to_string().len();
        let room = stdout::name_width(digits + 4).min(100);
        let per_row = 1 << (room / width).clamp(1, 16).ilog2();
        for first in (0..buffer.len().min(max_values)).step_by(per_row) {
            let cells = values.by_ref().take(per_row);
            let row: String = cells.map(|value| format!("{value:>width$}")).collect();
            out.plain(&format!("  {first:>digits$}:{row}"))?;
        }
        if let rest @ 1.. = buffer.len().saturating_sub(max_values) {
            let hint = format!("  and {} more; --all prints them", text::number(rest));
            out.line(messages::FAINT, &hint)?;
        }
    }
    out.finish()
}
