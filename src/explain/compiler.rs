//! Turns compiler messages into diagnostics that point at a file and a line.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::RuleLookup;
use super::facts::readable;
use super::symbols::providers::{self, DEVICE_SYNCHRONIZE};
use crate::compile::{CompiledSource, needs_host_compiler};
use crate::model::{Diagnostic, DiagnosticCode, DiagnosticLocation, Severity, text};
use crate::platform::NAMES;
use crate::project;
use crate::toolkit::ToolError;

/// Matches `a.cu(3): error: …` from NVRTC and nvcc's front end, and `a.cu:3:5: fatal error: …` from
/// the host preprocessor.
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let place = r"^(?<file>\S.*?)(?:\((?<line>\d+)\)|:(?<host_line>\d+)(?::(?<column>\d+))?): ";
    let rest =
        r"(?:catastrophic |fatal )?(?<severity>(?i:error|warning))(?: #[\w-]+)?: (?<text>.*)";
    Regex::new(&format!("{place}{rest}")).expect("the pattern is valid")
});

static TOOLKIT_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"cuda[_/.]|cub/|thrust/|cooperative_groups|mma\.h|nv/|vector_|device_";
    Regex::new(&format!(r#"open source file "({names})"#)).expect("the pattern is valid")
});

static UNRESOLVED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Unresolved extern function '([^']+)'").expect("the pattern is valid")
});

const USE_RDC: &str =
    "with -rdc=true (nvcc -dc instead of -c; in CMake, set CUDA_SEPARABLE_COMPILATION)";

pub(crate) fn explain(compiled: &CompiledSource, lookup: &dyn RuleLookup) -> Vec<Diagnostic> {
    match (&compiled.python, &compiled.failure) {
        (Some(reply), _) => return super::python::explain(compiled, reply),
        (_, Some(failure)) if compiled.file.is_python() => return vec![failure.to_diagnostic()],
        _ => {}
    }
    let source = &compiled.file.path;
    let mut diagnostics = parse(compiled, lookup);
    // Warnings in the toolkit's headers stay in the log, because only NVIDIA can fix them.
    let is_system = |diagnostic: &Diagnostic| {
        diagnostic.location.as_ref().is_some_and(|location| {
            let real = lookup.real_path(&location.path);
            let mut folders = compiled.system_folders.iter();
            folders.any(|folder| location.path.starts_with(folder) || real.starts_with(folder))
        })
    };
    diagnostics.retain(|diagnostic| diagnostic.is_error() || !is_system(diagnostic));
    // A warning about the NUL that ends a header is noise.
    diagnostics.retain(|diagnostic| diagnostic.message != "null character(s) ignored");
    let has_error = diagnostics.iter().any(Diagnostic::is_error);
    for error in diagnostics.iter_mut().filter(|error| is_system(error)) {
        let help = "this is in a toolkit header: check how it is used, or try a newer toolkit";
        error.help = Some(help.to_owned());
    }
    let name = source.display();
    let is_from_build = compiled.command.is_from_build();
    match &compiled.failure {
        Some(ToolError::Missing { .. })
            if compiled.system_folders.is_empty() && TOOLKIT_HEADER.is_match(&compiled.log) =>
        {
            let message = format!("{name} includes CUDA's headers, and this toolkit has none");
            let help = "run `fatscope setup` for a complete toolkit, or pass their folder with -I";
            diagnostics = vec![Diagnostic::error(DiagnosticCode::MissingTool, message).help(help)];
        }
        // nvcc was only a fallback here, so NVRTC's errors stand.
        Some(ToolError::Missing { problem, fix })
            if has_error && !needs_host_compiler(&compiled.log) =>
        {
            let lacks_host_compiler = problem.contains("host C++ compiler");
            let fix = if lacks_host_compiler {
                fix.as_ref()
            } else {
                "install nvcc"
            };
            let note = format!("if this compiles with nvcc, {fix}: fatscope then falls back to it");
            diagnostics[0].notes.push(note);
        }
        Some(failure) => {
            let failure = failure.to_diagnostic();
            diagnostics = vec![failure.note(format!("while compiling {name}"))];
        }
        None if compiled.output.is_none() && !has_error => {
            diagnostics.push(without_location(compiled, source));
        }
        None if compiled.used_nvcc && compiled.output.is_some() && !is_from_build => {
            let nvcc = &compiled.compiler;
            let message = format!(
                "{name} has host code or other code that NVRTC rejects, so {nvcc} compiled it"
            );
            let help = "a file with only device code relinks several times as fast";
            let diagnostic =
                Diagnostic::new(Severity::Note, DiagnosticCode::CompiledWithNvcc, message);
            diagnostics.push(diagnostic.help(help));
        }
        None => {}
    }
    diagnostics.extend(super::not_applied(&compiled.command.unapplied));
    if !is_from_build && let Some(first) = diagnostics.iter_mut().find(|d| d.is_error()) {
        suggest_project(first, lookup.build_above(source));
    }
    // An error in a shared header or an option is the same for every source, so it gets no input.
    for diagnostic in &mut diagnostics {
        if let Some(location) = &diagnostic.location
            && location.path == without_dots(source)
        {
            diagnostic.input = Some(source.clone());
        }
    }
    diagnostics
}

/// Adds a note to a standalone source's error about a nearby build, which may have the flags it
/// lacks.
fn suggest_project(failure: &mut Diagnostic, build: Option<PathBuf>) {
    let message = &failure.message;
    if let Some(build) = build {
        let build = build.display();
        let note = format!(
            "it was compiled without its build's flags; to use them, add --project {build}"
        );
        failure.notes.push(note);
    } else if message.contains("open source file") || message.contains("No such file") {
        let note = "pass the header's folder with -I or the build with --project, or paste the compile command after --";
        failure.notes.push(note.to_owned());
    }
}

fn without_location(compiled: &CompiledSource, source: &Path) -> Diagnostic {
    let log = compiled.log.trim();
    let compiler = &compiled.compiler;
    let name = source.display();
    if log.contains("gpu-architecture") || log.contains("gpu architecture") {
        let unsupported = super::linker::unsupported_arch(compiled.arch, compiler);
        return match compiled.command.named_compiler() {
            Some(_) => unsupported.help(
                "configure the build for another architecture, or with an nvcc that supports this one",
            ),
            None => unsupported,
        };
    }
    if let Some(found) = UNRESOLVED.captures(log) {
        return unresolved_extern(compiled, &found[1]).about(source);
    }
    let mut diagnostic = if log.contains("host compiler") {
        let message = format!("{compiler} needs a host C++ compiler for {name}");
        Diagnostic::error(DiagnosticCode::MissingTool, message).help(NAMES.host_compiler_advice)
    } else {
        let message = format!("{compiler} could not compile {name}");
        Diagnostic::error(DiagnosticCode::SourceCompileError, message)
            .help("fix the compiler's errors")
    };
    let is_statistic =
        |line: &str| line.starts_with("ptxas info") || line.contains("bytes stack frame");
    let lines = log
        .lines()
        .filter(|line| !line.is_empty() && !is_statistic(line));
    diagnostic.notes.extend(lines.take(8).map(str::to_owned));
    diagnostic.about(source)
}

/// Explains a call that the assembler cannot resolve, because the source is a whole program.
fn unresolved_extern(compiled: &CompiledSource, symbol: &str) -> Diagnostic {
    let name = compiled.file.path.display();
    let function = readable(symbol);
    let mut diagnostic = match providers::of(symbol, compiled.arch) {
        Some(provider) if !provider.is_linkable() => {
            let message = format!("{name} needs {function}, from {}", provider.what);
            Diagnostic::error(provider.code, message).help(provider.help)
        }
        _ => {
            let message = format!(
                "{name} calls {function}, which it does not define, but is compiled without -rdc"
            );
            Diagnostic::error(DiagnosticCode::NotRelocatable, message)
                .note("device code can call into another file only as relocatable code, through a device link")
                .help(format!(
                    "compile {name} and the file that defines the function {USE_RDC}, or move the definition into a header"
                ))
        }
    };
    diagnostic.symbols.push(symbol.to_owned());
    diagnostic
}

fn parse(compiled: &CompiledSource, lookup: &dyn RuleLookup) -> Vec<Diagnostic> {
    let command = &compiled.command;
    let lines: Vec<&str> = compiled.log.lines().collect();
    let mut diagnostics = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let Some(message) = MESSAGE.captures(line) else {
            continue;
        };
        if let Some(diagnostic) = instantiation_error(compiled, &message) {
            diagnostics.push(diagnostic);
            continue;
        }
        let number = |name| message.name(name)?.as_str().parse::<usize>().ok();
        let file = Path::new(&message["file"]);
        let path = match command.is_from_build() {
            true => project::shortest_path(&project::build::normalize_path(
                &command.directory.join(file),
            )),
            false => without_dots(file),
        };
        let line = number("line").or(number("host_line")).unwrap_or(1);
        let following = lines[index + 1..].iter().copied();
        let details: Vec<&str> = following.take_while(|line| line.starts_with(' ')).collect();

        let file_text = match path == without_dots(&compiled.file.path) {
            true => &compiled.text,
            false => &lookup.text_of(&path),
        };
        let text = file_text.lines().nth(line.saturating_sub(1));
        let column = number("column").or_else(|| caret_column(&details, text?));

        let mut diagnostic = if message["severity"].eq_ignore_ascii_case("error") {
            let help = if message["text"].contains("\"cudaDeviceSynchronize") {
                DEVICE_SYNCHRONIZE.help.to_owned()
            } else if message["text"].contains("requires separate compilation") {
                format!("compile {} {USE_RDC}", compiled.file.path.display())
            } else {
                format!("fix line {line} of {}", path.display())
            };
            Diagnostic::error(DiagnosticCode::SourceCompileError, &message["text"]).help(help)
        } else if message["text"].contains("is treated as a static definition") {
            let help = format!("to share the variable with another file, compile both {USE_RDC}");
            Diagnostic::warning(DiagnosticCode::SourceCompileWarning, &message["text"]).help(help)
        } else {
            Diagnostic::warning(DiagnosticCode::SourceCompileWarning, &message["text"])
        };
        // The quoted line is indented by two; template backtraces are indented further.
        let caret_row = details.iter().position(|line| line.trim() == "^");
        for (row, line) in details.iter().enumerate() {
            let is_remark = line.starts_with("      ") && !line.contains(['^', '|']);
            if is_remark && caret_row != Some(row + 1) && diagnostic.notes.len() < 6 {
                diagnostic.notes.push(line.trim().to_owned());
            }
        }
        diagnostic.location = Some(DiagnosticLocation {
            path,
            line,
            column,
            text: text.map(str::to_owned),
        });
        diagnostics.push(diagnostic);
    }
    diagnostics
}

/// Explains an error in an `--instantiate` argument, which NVRTC and nvcc report in a virtual file.
fn instantiation_error(compiled: &CompiledSource, message: &Captures) -> Option<Diagnostic> {
    let is_made_up = ["__nv_name_map", "--instantiate"].contains(&&message["file"]);
    (is_made_up && message["severity"].eq_ignore_ascii_case("error")).then(|| {
        let instances = text::list(compiled.command.options.values("instantiate"), 4);
        Diagnostic::error(DiagnosticCode::SourceCompileError, &message["text"])
            .note(format!("while instantiating {instances}"))
            .help("give the kernel's name and its template arguments as you would to launch it")
    })
}

/// Returns the column of the caret under the quoted line. nvcc quotes the line with macros
/// expanded, so the column is valid only if the text from the caret on also occurs in the real
/// line.
fn caret_column(details: &[&str], real_line: &str) -> Option<usize> {
    let caret_row = details.iter().position(|line| line.trim() == "^")?;
    let quoted = details.get(caret_row.checked_sub(1)?)?;
    let tail: String = quoted.chars().skip(details[caret_row].find('^')?).collect();
    let tail = Some(tail.trim_end()).filter(|tail| !tail.is_empty())?;
    let at = real_line.rfind(tail)?;
    Some(real_line[..at].chars().count() + 1)
}

/// Removes the `./` that the path may have been given for the compiler.
fn without_dots(path: &Path) -> PathBuf {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.collect()
}
