//! Explains the files that link and load, but whose kernels cannot launch.

use std::collections::BTreeSet;
use std::path::Path;

use super::wording::{LoaderWording, registered_source};
use crate::explain::host_names::readable_host_names;
use crate::loader::Interposition;
use crate::model::name::REGISTRATION_PREFIX;
use crate::model::{Diagnostic, DiagnosticCode, text};

/// The files that share some symbols. The first is the one whose definitions the loader takes.
struct SharingGroup<'a> {
    files: Vec<&'a Path>,
    symbols: BTreeSet<&'a str>,
    is_registration: bool,
}

/// Returns one error for each set of files, in however many programs and orders they are loaded.
pub(crate) fn explain_interpositions<'a>(
    found: impl IntoIterator<Item = &'a Interposition>,
    wording: &LoaderWording,
) -> Vec<Diagnostic> {
    let mut groups: Vec<SharingGroup> = Vec::new();
    for interposition in found {
        let pair = [&*interposition.winner, &*interposition.loser];
        let symbols = interposition.symbols.iter().map(String::as_str);
        let is_registration = symbols
            .clone()
            .any(|it| it.starts_with(REGISTRATION_PREFIX));
        let is_related = |group: &SharingGroup| {
            group.is_registration == is_registration
                && pair.iter().any(|it| group.files.contains(it))
        };
        let index = groups.iter().position(is_related).unwrap_or(groups.len());
        if index == groups.len() {
            groups.push(SharingGroup {
                files: Vec::new(),
                symbols: BTreeSet::new(),
                is_registration,
            });
        }
        let group = &mut groups[index];
        group.symbols.extend(symbols);
        for file in pair {
            if !group.files.contains(&file) {
                group.files.push(file);
            }
        }
    }
    groups
        .iter()
        .map(|group| describe(group, wording))
        .collect()
}

fn describe(group: &SharingGroup, wording: &LoaderWording) -> Diagnostic {
    let labels: Vec<String> = group.files.iter().map(|file| wording.label(file)).collect();
    let (all, winner, losers) = (
        text::list(&labels, 4),
        &labels[0],
        text::list(&labels[1..], 3),
    );
    let symbolic = wording.add_linker_flag(group.files[1], "-Bsymbolic");
    let mut diagnostic = if group.is_registration {
        let sources = group
            .symbols
            .iter()
            .map(|it| registered_source(it).unwrap_or((*it).to_owned()));
        let sources = text::list(sources, 3);
        let verb = if group.symbols.len() == 1 {
            "is"
        } else {
            "are"
        };
        let message = format!(
            "{sources} {verb} device-linked into {all}, so the kernels of {losers} cannot launch"
        );
        Diagnostic::error(DiagnosticCode::RegistrationInterposed, message)
            .note(format!("each exports its registration function, and the loader binds all calls to the one in {winner}"))
            .note("a device link registers its code only when all its objects have called in, so a launch fails with cudaErrorInvalidResourceHandle")
            .help(format!("make one library with one device link, or make each call its own functions, starting with {}: {symbolic}", labels[1]))
    } else {
        let kernels = readable_host_names(&group.symbols);
        let message = format!(
            "{all} each export the host stub of {kernels}, so a launch from {losers} does not run"
        );
        let flags = "-static-global-template-stub=true -device-entity-has-hidden-visibility=true";
        Diagnostic::error(DiagnosticCode::KernelStubInterposed, message)
            .note(format!("the loader binds all calls to the stub in {winner}, which has another copy of the CUDA runtime"))
            .note("that runtime knows nothing of the launch, and cudaGetLastError can still say cudaSuccess")
            .help(format!("hide the stubs with nvcc's {flags}, the default from CUDA 13, or make each library call its own, starting with {}: {symbolic}", labels[1]))
    };
    diagnostic.symbols = group
        .symbols
        .iter()
        .map(|&symbol| symbol.to_owned())
        .collect();
    diagnostic.about(group.files[1])
}
