//! Explains a failed nvlink by linking its inputs again, and a failed ptxas from its PTX.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::definitions::DefinitionSearch;
use crate::engine::{BuildOptions, BuildRequest, build};
use crate::explain::capture::{self as wording, DeviceDefinition};
use crate::format::ptx;
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, SuggestedFix, text};
use crate::project::{DeviceLink, LinkSet, SetInput, built_input, shortest_path};
use crate::toolkit::{ToolContext, ToolError};
use crate::{inspect, store};

/// With one of these options, ptxas accepts calls to other files.
#[rustfmt::skip]
const RELOCATABLE_OPTIONS: [&str; 4] = ["-c", "--compile-only", "-ewp", "--extensible-whole-program"];

pub(super) fn explain_assembler(
    capture: &CommandCapture,
    step: usize,
    definitions: &DefinitionSearch,
) -> Option<Diagnostic> {
    let ptxas = &capture.processes[step];
    let mut arguments = ptxas.arguments.iter();
    if arguments
        .clone()
        .any(|it| RELOCATABLE_OPTIONS.contains(&it.as_str()))
    {
        return None;
    }
    let input = arguments.find(|argument| argument.ends_with(".ptx"))?;
    let text = store::read_text(&capture.readable_path(step, input.as_ref())).ok()?;
    let input = ptxas.absolute(input);
    let caller = shortest_path(&capture.source_of(&input).unwrap_or(input));
    let find = |symbol: &str| definitions.find_all(symbol).find(|it| it.source != caller);
    let diagnostic =
        wording::unresolved_in_whole_program(capture, step, &caller, &ptx::symbols(&text), &find)?;
    Some(diagnostic.note(wording::step_note(capture, step)))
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
    let inputs = link
        .files
        .iter()
        .filter_map(|file| input_of(capture, step, file));
    let request = BuildRequest::link(LinkSet {
        inputs: inputs.collect(),
        lto: Some(link.lto),
        options: link.options.clone(),
        nvlink_rules: true,
        ..LinkSet::default()
    });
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

    let inputs = &request.set.inputs;
    let mut diagnostics = Vec::new();
    for (mut error, archs) in errors {
        let definition = definition_for(capture, step, &link, &mut error, definitions);
        let copy = inputs
            .iter()
            .find(|input| Some(&input.path) == error.input.as_ref());
        if let Some(name) = copy.and_then(|input| input.name.as_ref()) {
            error.input = Some(name.into());
        }
        let mut error = wording::fit_to_build(error, capture, step, archs[0], definition);
        if archs.len() < architectures.len() && error.code != DiagnosticCode::NoCodeForArch {
            let note = format!("this happens only for {}", text::list(archs, 8));
            error.notes.push(note);
        }
        diagnostics.push(error);
    }
    Ok(diagnostics)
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

/// Returns `None` for a file without device code. nvcc's temporary object is named for its source.
fn input_of(capture: &CommandCapture, step: usize, file: &Path) -> Option<SetInput> {
    let original = capture.processes[step].absolute(file);
    let readable = capture.readable_path(step, file);
    let is_temporary = original.to_string_lossy().contains("tmpxft_");
    if readable == file && !is_temporary {
        let is_same_file = original.exists() || !file.exists();
        return linker_input(&shortest_path(if is_same_file { &original } else { file }));
    }
    let source = capture.source_of(&original).filter(|_| is_temporary);
    Some(SetInput {
        name: Some(
            shortest_path(&source.unwrap_or(original))
                .display()
                .to_string(),
        ),
        ..linker_input(&readable)?
    })
}

/// Takes whole-program code too, which nvlink skips, because it may have a missing definition.
fn linker_input(path: &Path) -> Option<SetInput> {
    built_input(path).or_else(|| {
        let file = inspect::open_with(path, inspect::LooseCodeSearch::Nowhere).ok()?;
        (!file.entries.is_empty()).then(|| SetInput::new(path.to_owned()))
    })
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
        return place
            .or((all.len() == 1).then_some(0))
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
