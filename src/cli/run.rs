//! `fatscope run`: the only place from which a kernel is launched.

use std::io;

use anstyle::Style;

use super::json::run::body;
use super::link_args::RunArgs;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::stdout::{self, Out};
use super::{json, link, messages};
use crate::engine::environment;
use crate::engine::inputs;
use crate::engine::launch::{self, Kernel, Ran};
use crate::inspect::CodeFile;
use crate::model::{Diagnostic, LaunchShape, name, text};
use crate::project::LinkSet;

/// Values shown of each buffer, without `--all`.
const SAMPLE: usize = 256;

pub(super) fn run(arguments: &RunArgs) -> CommandResult {
    arguments.linking.check_one_architecture()?;
    let (mut kernel, mut diagnostics) = (None, Vec::new());
    let ran = match attempt(arguments, &mut kernel, &mut diagnostics) {
        Ok(ran) => ran,
        Err(Stop::Problem(problem)) => {
            diagnostics.push(*problem);
            Ran::default()
        }
        Err(stop) => return Err(stop),
    };
    diagnostics.extend(ran.diagnostics.iter().cloned());
    // Whatever else is wrong, someone with no GPU should not mend it in vain.
    let driver = environment::find_driver().map_err(|error| error.to_diagnostic());
    diagnostics.extend(
        driver
            .clone()
            .err()
            .filter(|no_gpu| !diagnostics.contains(no_gpu)),
    );
    let gpu = driver.ok().map(|driver| driver.gpu.name.as_str());

    if arguments.json {
        json::print(&diagnostics, body(&ran, kernel.as_ref(), gpu))?;
        return Ok(Status::of(&diagnostics));
    }
    messages::code(ran.printed.as_bytes())?;
    print_buffers(&ran, if arguments.all { usize::MAX } else { SAMPLE })?;
    messages::report(&diagnostics);
    if let (Some(time), Some(kernel), Some(gpu)) = (ran.time, kernel, gpu) {
        let name = name::shorten(&name::without_parameters(&kernel.function.name), 60);
        let millis = time.as_secs_f64() * 1000.0;
        messages::status(
            messages::GOOD,
            "ran",
            format!(" {name} · {} · {gpu} · {millis:.3} ms", kernel.arch),
        );
    }
    Ok(Status::of(&diagnostics))
}

fn attempt(
    arguments: &RunArgs,
    found: &mut Option<Kernel>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Ran, Stop> {
    let (resolved, request) = arguments.linking.resolve(&arguments.inputs)?;
    diagnostics.extend(resolved.notes);
    let tools = &arguments.linking.tools;
    let toolkit = tools.toolkit_of(&resolved.toolkit, &Interrupt::listen()?)?;
    let (wanted, context) = (arguments.kernel.as_deref(), toolkit.context());
    let kernel = if let Some(file) = finished_binary(&request.set) {
        if let Some(fault) = file.faults.first() {
            return Err(fault.to_diagnostic().into());
        }
        let gpu = request
            .set
            .arch
            .unwrap_or(environment::find_driver()?.gpu.arch);
        Kernel::in_file(&file, wanted, gpu, context)
    } else {
        let report = link::with_progress(&request, &toolkit)?;
        diagnostics.extend(report.diagnostics.iter().cloned());
        let Some(product) = &report.product else {
            return Ok(Ran::default());
        };
        Kernel::in_link(&report, product, wanted, context)
    };
    toolkit.limits.cancel.check()?;
    let shape = LaunchShape {
        grid: arguments.grid,
        block: arguments.block,
        shared: arguments.shared,
        time_limit: arguments.time_limit.min(toolkit.limits.timeout),
    };
    let _spinner = messages::spinner().with_message("running");
    Ok(launch::run(
        found.insert(kernel?),
        &shape,
        &arguments.arguments,
        &toolkit.limits,
    )?)
}

/// The only input, if it has been linked already.
fn finished_binary(set: &LinkSet) -> Option<CodeFile> {
    let input = set.only_input()?;
    let path = if input.held.is_some() {
        "-".as_ref()
    } else {
        input.path.as_path()
    };
    let file = inputs::open(path).ok()?;
    (!file.entries.is_empty() && !file.is_linkable()).then_some(file)
}

fn print_buffers(ran: &Ran, most: usize) -> io::Result<()> {
    let mut out = Out::new();
    for (place, buffer) in &ran.buffers {
        out.line(messages::STRONG, &format!("argument {place}: {buffer}"))?;
        let mut values = buffer.values().take(most);
        let width = values.clone().map(|value| value.len()).max().unwrap_or(0) + 2;
        let digits = buffer.len().to_string().len();
        let room = stdout::name_width(digits + 4).min(100);
        let per_row = 1 << (room / width).clamp(1, 16).ilog2();
        for first in (0..buffer.len().min(most)).step_by(per_row) {
            let cells = values.by_ref().take(per_row);
            let row: String = cells.map(|value| format!("{value:>width$}")).collect();
            out.line(Style::new(), &format!("  {first:>digits$}:{row}"))?;
        }
        if let rest @ 1.. = buffer.len().saturating_sub(most) {
            out.line(
                messages::FAINT,
                &format!("  and {} more; --all prints them", text::number(rest)),
            )?;
        }
    }
    out.finish()
}
