//! `fatscope link`, once or on every change.

mod output_request;
mod watch;

use std::io::{self, IsTerminal};
use std::path::Path;

pub(super) use output_request::OutputRequest;

use super::link_args::LinkArgs;
use super::messages;
use super::result::{CommandResult, EarlyExit};
use super::signals::InterruptListener;
use crate::api::Toolkit;
use crate::engine::{self, BuildOutput, BuildRequest, EmitFormat, inputs};
use crate::store;

/// The extensions of file types that a link cannot produce.
const UNSUPPORTED_EXTENSIONS: [&str; 12] = [
    "o", "obj", "a", "lib", "so", "dll", "exe", "cu", "cuh", "h", "cpp", "toml",
];

pub(super) fn run(arguments: &LinkArgs) -> CommandResult {
    let mut request = request(arguments)?;
    let (resolved, build) = arguments.resolve()?;
    request.notes.clone_from(&resolved.notes);
    if let Some(file) = request.file {
        store::check_output(file)?;
    }
    let interrupt = InterruptListener::listen()?;
    let tools = &arguments.linking.tools;
    let toolkit = tools.find_toolkit(&resolved.toolkit, &interrupt)?;
    if !build.is_compile() && build.set.recorded.is_none() {
        toolkit.toolchain.linker(build.set.backend)?;
    }
    if arguments.watch {
        watch::watch((resolved, build), arguments, &toolkit, &request, &interrupt)
    } else {
        link_once(&build, &toolkit, &request)
    }
}

fn request(arguments: &LinkArgs) -> Result<OutputRequest<'_>, EarlyExit> {
    let destination = arguments.output.as_deref();
    let file = destination.filter(|path| !inputs::is_dash(path));
    let requested = arguments.emit.or_else(|| EmitFormat::for_path(file?));
    if let Some(file) = file {
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        if requested.is_none() && UNSUPPORTED_EXTENSIONS.iter().any(|kind| extension == *kind) {
            let name = file.display();
            let message =
                format!("{name} has the extension of a format that a link cannot produce");
            let help = "end the name in .ptx, .cubin, .sass, .fatbin or .ltoir, or say \
                        what to write with --emit";
            return Err(EarlyExit::usage(message, help));
        }
    }
    let architectures = arguments.linking.architectures();
    let other_archs: Vec<_> = architectures.into_iter().skip(1).collect();
    let emit = match requested {
        _ if other_archs.is_empty() => Some(requested.unwrap_or(EmitFormat::Ptx)),
        Some(EmitFormat::Fatbin) => requested,
        None if file.is_none() => None,
        _ => {
            let message = "only a fatbin holds several architectures";
            return Err(EarlyExit::usage(
                message,
                "add --emit fatbin, or give one --arch",
            ));
        }
    };
    check_destination(emit, file, arguments.json || arguments.watch)?;
    Ok(OutputRequest {
        emit,
        file,
        other_archs,
        json: arguments.json,
        deny_warnings: arguments.deny_warnings,
        bug_report: arguments.bug_report.as_deref(),
        notes: Vec::new(),
    })
}

/// Checks that binary output goes to a file, or to a pipe that carries nothing else.
pub(super) fn check_destination(
    emit: Option<EmitFormat>,
    file: Option<&Path>,
    is_stdout_taken: bool,
) -> Result<(), EarlyExit> {
    match emit.filter(|emit| !emit.is_text() && file.is_none()) {
        Some(emit) if is_stdout_taken || io::stdout().is_terminal() => Err(EarlyExit::usage(
            format!(
                "the {} is binary, and cannot be printed here",
                emit.extension()
            ),
            "name a file for it with -o",
        )),
        _ => Ok(()),
    }
}

pub(super) fn link_once(
    build: &BuildRequest,
    toolkit: &Toolkit,
    request: &OutputRequest,
) -> CommandResult {
    let output = messages::with_stages(toolkit, |context| {
        engine::build_with_verdict(build, None, context, &|_| {})
    });
    request.deliver(&output??, toolkit.context())
}

/// Runs the build while a spinner shows its current stage.
pub(super) fn build_with_spinner(
    request: &BuildRequest,
    toolkit: &Toolkit,
) -> Result<BuildOutput, EarlyExit> {
    let output = messages::with_stages(toolkit, |context| {
        engine::build(request, Default::default(), context)
    });
    Ok(output??)
}
