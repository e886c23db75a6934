//! Explains why a Python source gave no code, or not that of all its kernels.

use crate::compile::CompiledSource;
use crate::model::{
    Diagnostic, DiagnosticCode, DiagnosticLocation, Severity, SuggestedFix, occupancy, text,
};
use crate::project;
use crate::toolkit::python::{
    PythonCode, PythonFailure, PythonFailureKind, PythonKernel, PythonReply,
};

const MAX_NOTES: usize = 8;
const MAIN_GUARD: &str = "move that code under `if __name__ == \"__main__\":`, which is not run";

pub(super) fn explain(compiled: &CompiledSource, reply: &PythonReply) -> Vec<Diagnostic> {
    let mut all = super::not_applied(&compiled.command.unapplied);
    all.extend(
        compiled
            .failure
            .as_ref()
            .map(|failure| failure.to_diagnostic()),
    );
    match &reply.failure {
        Some(failure) => all.push(explain_failure(compiled, reply, failure)),
        None => all.extend(without_signature(compiled, reply)),
    }
    for package in reply.packages.iter().filter(|it| !it.is_known) {
        let (name, version, known) = (&package.name, &package.version, &package.known);
        let message = format!("fatscope knows {name} {known}, and this is {version}");
        let warning = Diagnostic::warning(DiagnosticCode::UnknownPythonRelease, message)
            .note("a launch may compile with other defaults than these")
            .help("install a known release, or compare with `fatscope record`");
        all.push(warning);
    }
    for (signature, reason) in &reply.left_out {
        let message = format!("the recorded `{signature}` is left out");
        let code = DiagnosticCode::KernelNotInstantiated;
        let note = Diagnostic::new(Severity::Note, code, message).note(reason);
        all.push(note.help("a recording lacks Triton's constants and the fields of records; write it out with --instantiate"));
    }
    if let Some(first) = reply.apart.first() {
        let others = text::list(&reply.apart, 4);
        let message =
            format!("kernels with other options or of another framework are built apart: {others}");
        let note = Diagnostic::new(Severity::Note, DiagnosticCode::BuiltApart, message)
            .help(format!("switch to them with --instantiate '{first}'"));
        all.push(note.fix(SuggestedFix::Instantiate(first.clone())));
    }
    if let Some(module) = reply
        .module
        .as_ref()
        .filter(|it| it.kind == PythonCode::Cubin)
    {
        if compiled.output.is_none() && compiled.failure.is_none() {
            let path = compiled.file.path.display();
            let message =
                format!("{path} has Triton kernels, which are finished code that no linker takes");
            let error = Diagnostic::error(DiagnosticCode::NotRelocatable, message);
            all.push(error.help("open that file by itself"));
        }
        let limit = occupancy::max_shared_per_block(compiled.arch).unwrap_or(u32::MAX);
        for instance in module.instances.iter().filter(|it| it.shared > Some(limit)) {
            let [needed, limit] =
                [instance.shared.unwrap_or(0), limit].map(|it| text::number(it as usize));
            let message = format!(
                "`{}` cannot launch on {}: it needs {needed} bytes of shared memory, and the limit is {limit}",
                instance.signature, compiled.arch
            );
            let mut warning = Diagnostic::warning(DiagnosticCode::MemoryLimitExceeded, message);
            let kernel = reply.kernel(instance.kernel_name());
            warning.location = kernel.map(|kernel| location_of(compiled, kernel));
            all.push(warning.help("lower `num_stages` or the block sizes"));
        }
    }
    all.into_iter()
        .map(|it| it.about(&compiled.file.path))
        .collect()
}

fn line_at(compiled: &CompiledSource, path: &std::path::Path, line: usize) -> DiagnosticLocation {
    let path = project::shortest_path(path);
    let mut texts = compiled.texts();
    let text = texts.find(|(other, _)| project::shortest_path(other) == path);
    let text = text.and_then(|(_, text)| text.lines().nth(line.checked_sub(1)?));
    DiagnosticLocation {
        text: text.map(str::to_owned),
        ..DiagnosticLocation::line(&path, line)
    }
}

pub(crate) fn location_of(compiled: &CompiledSource, kernel: &PythonKernel) -> DiagnosticLocation {
    line_at(compiled, &kernel.path, kernel.line)
}

fn explain_failure(
    compiled: &CompiledSource,
    reply: &PythonReply,
    failure: &PythonFailure,
) -> Diagnostic {
    use DiagnosticCode::{ImportError, SourceCompileError};
    let path = compiled.file.path.display();
    let mut lines = failure
        .message
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let mut error = match failure.kind {
        PythonFailureKind::Import => {
            Diagnostic::error(ImportError, format!("importing {path} raised {first}")).help(
                format!("fix that line; if only a real run needs it, {MAIN_GUARD}"),
            )
        }
        PythonFailureKind::Compile => {
            Diagnostic::error(SourceCompileError, first).help(match failure.line {
                Some(_) => "fix that line, or correct the kernel's signature with --instantiate",
                None => "correct the kernel's signature or its options with --instantiate",
            })
        }
        PythonFailureKind::Signature => {
            let error = Diagnostic::error(DiagnosticCode::Usage, first);
            match failure.kernel.as_ref().and_then(|name| reply.kernel(name)) {
                Some(kernel) => Diagnostic {
                    location: Some(location_of(compiled, kernel)),
                    ..error.help(format!("write it like --instantiate '{}'", kernel.sample))
                },
                None if reply.kernels.is_empty() => error,
                None => {
                    let names = text::list(reply.kernels.iter().map(|it| &it.name), 8);
                    error.note(format!("{path} defines {names}"))
                }
            }
        }
        PythonFailureKind::Package => {
            let package = match first.split('.').next().unwrap_or_default() {
                "numba" | "numba_cuda" => "'numba-cuda[cu13]'",
                other => other,
            };
            let message = format!("{path} needs the module `{first}`, which is not installed");
            Diagnostic::error(DiagnosticCode::MissingPackage, message)
                .note(format!("the interpreter is {}", reply.python))
                .help(format!("activate the environment that has it, or install the package that provides it, such as {package}"))
        }
        PythonFailureKind::Release => {
            let message =
                format!("the installed Numba or Triton does not work as fatscope expects: {first}");
            let packages = reply
                .packages
                .iter()
                .map(|it| format!("{} {}", it.name, it.version));
            Diagnostic::error(DiagnosticCode::UnknownPythonRelease, message)
                .note(format!("the environment has {}", text::list(packages, 4))).help(
                "install a known release, or see the kernels of a real run with `fatscope record`",
            )
        }
        PythonFailureKind::Gpu => Diagnostic::error(
            DiagnosticCode::ImportNeedsGpu,
            format!("importing {path} needs a GPU"),
        )
        .note(first)
        .help(MAIN_GUARD),
        PythonFailureKind::Exit => Diagnostic::error(
            ImportError,
            format!("importing {path} ends the program, with {first}"),
        )
        .help(MAIN_GUARD),
        PythonFailureKind::Hang => {
            let message = format!("importing {path} did not finish within {first}");
            Diagnostic::error(DiagnosticCode::ToolTimedOut, message).help(format!(
                "{MAIN_GUARD}; or raise --timeout, of which an import gets a fifth"
            ))
        }
        PythonFailureKind::Crash => {
            let message = format!("Python ended while it was compiling {path}");
            Diagnostic::error(DiagnosticCode::ToolCrashed, message)
                .note(first)
                .help("check that this Python can import the file; it must be 3.10 or newer")
        }
    };
    if failure.kind != PythonFailureKind::Gpu {
        error.notes.extend(lines.take(MAX_NOTES).map(str::to_owned));
    }
    if let Some((path, line)) = failure.path.as_ref().zip(failure.line) {
        error.location = Some(line_at(compiled, path, line));
    }
    error
}

fn without_signature(compiled: &CompiledSource, reply: &PythonReply) -> Option<Diagnostic> {
    let path = compiled.file.path.display();
    if reply.kernels.is_empty() {
        let message = format!("{path} defines no Numba or Triton kernel at its top level");
        let note = Diagnostic::new(Severity::Note, DiagnosticCode::NoKernel, message);
        return Some(
            note.help("`fatscope record -- python FILE` shows whatever a real run compiles"),
        );
    }
    let lacking: Vec<_> = reply
        .kernels
        .iter()
        .filter(|it| !it.has_signature)
        .collect();
    let first = lacking.first()?;
    let names = text::list(lacking.iter().map(|kernel| &kernel.name), 8);
    let message =
        format!("{path} has no signature for {names}, and a kernel has no code without one");
    let mut note = Diagnostic::new(
        Severity::Note,
        DiagnosticCode::KernelNotInstantiated,
        message,
    )
    .help(format!(
        "correct this guess: --instantiate '{}'",
        first.sample
    ))
    .fix(SuggestedFix::Instantiate(first.sample.clone()));
    for other in lacking.iter().skip(1).take(MAX_NOTES) {
        note = note.note(format!("another guess is '{}'", other.sample));
    }
    note.location = Some(location_of(compiled, first));
    Some(note)
}
