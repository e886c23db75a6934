//! Explains a failed nvlink by linking its inputs again, and a failed ptxas from its PTX.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::definitions::{DefinitionSearch, MAX_SOUGHT};
use crate::engine::{BuildOptions, BuildRequest, build};
use crate::explain::capture::{self as wording, DeviceDefinition, UnresolvedCalls};
use crate::format::ptx;
use crate::inspect::{self, LooseCodeSearch};
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, SuggestedFix, text};
use crate::project::{DeviceLink, LinkSet, built_input, shortest_path};
use crate::store;
use crate::toolkit::{ToolContext, ToolError};

/// With one of these options, ptxas accepts calls to other files.
#[rustfmt::skip]
const RELOCATABLE_OPTIONS: [&str; 4] = ["-c", "--compile-only", "-ewp", "--extensible-whole-program"];

struct NvlinkInput {
    /// Where the file can be read now.
    path: PathBuf,
    name: PathBuf,
}

/// Returns `None` unless the step is a whole-program ptxas whose PTX calls into other files.
pub(super) fn unresolved_calls(
    capture: &CommandCapture,
    step: usize,
    definitions: &DefinitionSearch,
) -> Option<UnresolvedCalls> {
    let ptxas = &capture.processes[step];
    let mut arguments = ptxas.arguments.iter();
    if ptxas.name() != "ptxas"
        || arguments
            .clone()
            .any(|it| RELOCATABLE_OPTIONS.contains(&it.as_str()))
    {
        return None;
    }
    let input = arguments.find(|argument| argument.ends_with(".ptx"))?;
    let text = store::read_text(&capture.readable_path(step, input.as_ref())).ok()?;
    let input = ptxas.absolute(input);
    let caller = shortest_path(&capture.source_of(&input).unwrap_or(input));
    let symbols = wording::outside_functions(&ptx::symbols(&text));
    let found = symbols
        .iter()
        .take(MAX_SOUGHT)
        .filter_map(|symbol| definitions.find_all(symbol).find(|it| it.source != caller));
    let definitions = found.collect();
    (!symbols.is_empty()).then_some(UnresolvedCalls {
        step,
        caller,
        symbols,
        definitions,
    })
}

/// Returns the errors of the link, which are none if it cannot be repeated or does not fail here.
pub(super) fn explain_device_link(
    capture: &CommandCapture,
    step: usize,
    definitions: &DefinitionSearch,
    context: ToolContext,
) -> Result<Vec<Diagnostic>, ToolError> {
    let Some(link) = parse(&capture.processes[step]) else {
        return Ok(Vec::new());
    };
    if let Some(file) = link.files.iter().find(|it| is_deleted(capture, step, it)) {
        let file = shortest_path(file);
        let note = format!("the command has deleted {} since", file.display());
        return Ok(vec![wording::unexplained_step(capture, step).note(note)]);
    }
    let inputs = Vec::from_iter(link.files.iter().map(|it| locate(capture, step, it)));
    let request = BuildRequest::link(link_set(&link, &inputs));
    let options = BuildOptions {
        is_for_analysis: false,
        ..BuildOptions::default()
    };
    let architectures = architectures(capture, step, &link);
    let mut errors: Vec<(Diagnostic, Vec<Arch>)> = Vec::new();
    for &arch in &architectures {
        context.stage(format!("linking the device code again for {arch}"));
        let output = build(&request.for_arch(Some(arch)), options, context)?;
        for error in output.diagnostics.into_iter().filter(Diagnostic::is_error) {
            match errors
                .iter_mut()
                .find(|(known, _)| known.message == error.message)
            {
                Some((_, archs)) => archs.push(arch),
                None => errors.push((error, vec![arch])),
            }
        }
        // If the link that failed in the build passes here, other errors are not its cause.
        if errors.is_empty() {
            break;
        }
    }

    let mut diagnostics = Vec::new();
    for (mut error, archs) in errors {
        for input in inputs.iter().filter(|input| input.path != input.name) {
            error.rename_file(&input.path, &input.name.to_string_lossy());
            if error.input.as_ref() == Some(&input.path) {
                error.input = Some(input.name.clone());
            }
        }
        if error.code == DiagnosticCode::SameInputTwice && has_distinct_inputs(&inputs) {
            error = wording::defined_in_header(error);
        }
        let definition = definition_for(capture, step, &link, &mut error, definitions);
        let mut error = wording::fit_to_build(error, capture, step, archs[0], definition);
        if archs.len() < architectures.len() && error.code != DiagnosticCode::NoCodeForArch {
            let note = format!("this happens only for {}", text::list(archs, 8));
            error.notes.push(note);
        }
        error
            .notes
            .push(format!("this is {}", wording::link_name(capture, step)));
        diagnostics.push(error);
    }
    Ok(diagnostics)
}

/// Objects that differ can still have the same device code, if all of that is from one header.
fn has_distinct_inputs(inputs: &[NvlinkInput]) -> bool {
    let mut modules = BTreeSet::new();
    for input in inputs {
        let Ok(file) = inspect::open_with(&input.path, LooseCodeSearch::Nowhere) else {
            return false;
        };
        for symbol in file.members.iter().flat_map(|it| it.host_symbols()) {
            if symbol.is_fatbin_wrapper() && !modules.insert(symbol.name) {
                return false;
            }
        }
    }
    modules.len() > 1
}

fn parse(process: &CapturedProcess) -> Option<DeviceLink> {
    DeviceLink::of_process(&process.program, &process.arguments, &process.directory)
}

/// Returns the architecture that failed, and then the others, which nvcc may not have reached.
fn architectures(capture: &CommandCapture, step: usize, link: &DeviceLink) -> Vec<Arch> {
    let mut architectures = link.targets.architectures();
    let nvcc = capture.lineage(step).find(|caller| caller.name() == "nvcc");
    for target in nvcc.and_then(parse).unwrap_or_default().targets.listed {
        if target.kind != CodeKind::Ptx && !architectures.contains(&target.arch) {
            architectures.push(target.arch);
        }
    }
    architectures
}

/// Returns whether the command made this input for the link, and neither it nor a copy is left.
fn is_deleted(capture: &CommandCapture, step: usize, file: &Path) -> bool {
    let producers = capture.producers_of(&capture.processes[step].absolute(file));
    let was_made = |&producer: &usize| producer < step && !capture.processes[producer].has_failed();
    !capture.readable_path(step, file).exists() && producers.iter().any(was_made)
}

/// nvcc's temporary object is named for its source.
fn locate(capture: &CommandCapture, step: usize, file: &Path) -> NvlinkInput {
    let original = capture.processes[step].absolute(file);
    let is_temporary = original.to_string_lossy().contains("tmpxft_");
    let source = is_temporary.then(|| capture.source_of(&original)).flatten();
    let name = shortest_path(source.as_ref().unwrap_or(&original));
    let readable = capture.readable_path(step, file);
    // Removing `..` leads elsewhere if the folder before it is a symbolic link.
    let is_same_file = readable == file && (original.exists() || !file.exists());
    let path = if is_same_file {
        shortest_path(&original)
    } else {
        readable
    };
    NvlinkInput { path, name }
}

fn link_set(link: &DeviceLink, inputs: &[NvlinkInput]) -> LinkSet {
    let mut set = LinkSet::default();
    let mut link = DeviceLink {
        output: None,
        ..link.clone()
    };
    for input in inputs {
        match built_input(&input.path) {
            Some(taken) => set.inputs.push(taken),
            None => link.skipped.push(input.path.clone()),
        }
    }
    set.device_link = Some(Arc::new(link));
    set
}

/// Finds the source that the user has to compile differently, or to add to the link.
fn definition_for(
    capture: &CommandCapture,
    step: usize,
    link: &DeviceLink,
    error: &mut Diagnostic,
    definitions: &DefinitionSearch,
) -> Option<DeviceDefinition> {
    let symbol = error.symbols.last()?.clone();
    let mut found = definitions.find_all(&symbol);
    if error.code == DiagnosticCode::NotRelocatable {
        // The message names the object, also inside an archive, and that has the source's stem.
        let mut all = Vec::from_iter(found);
        let place = all
            .iter()
            .position(|it| error.message.contains(&stem_of(&it.source)));
        let is_unique = !all.is_empty() && all.iter().all(|it| it.source == all[0].source);
        return place
            .or(is_unique.then_some(0))
            .map(|place| all.swap_remove(place));
    }
    if error.code != DiagnosticCode::MissingDefinition {
        return None;
    }
    // A source that is linked already has its definition under an `#if`, or its object is stale.
    let nvlink = &capture.processes[step];
    let mut linked_sources = BTreeSet::<PathBuf>::new();
    let mut linked_stems = BTreeSet::new();
    for file in &link.files {
        match capture.source_of(&nvlink.absolute(file)) {
            Some(source) => _ = linked_sources.insert(shortest_path(&source)),
            None => _ = linked_stems.insert(stem_of(file)),
        }
    }
    let is_linked =
        |source: &Path| linked_sources.contains(source) || linked_stems.contains(&stem_of(source));
    if let Some(SuggestedFix::Link(path)) = &error.fix
        && path.extension().is_some_and(|extension| extension == "cu")
    {
        error.fix = None;
        error.help = Some("add the source or the library that defines it to the link".to_owned());
    }
    found.find(|definition| !is_linked(&definition.source))
}

/// Returns `a.` for `a.cu`, `a.o` and `a.cu.o`.
fn stem_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split_inclusive('.')
        .next()
        .unwrap_or_default()
        .to_owned()
}
