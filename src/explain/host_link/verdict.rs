//! Picks the rule for each fault of a host link.

use std::path::Path;

use super::advice::MissingNames;
use super::{definitions, device_links, layout, libraries};
use crate::host_link::LinkInputError;
use crate::host_link::facts::{
    HostLinkFacts, HostLinkFault, LibraryLocation, UndefinedCause, UndefinedGroup,
};
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};

pub(crate) fn diagnose_host_link(facts: &HostLinkFacts) -> Vec<Diagnostic> {
    let mut diagnostics = libraries_not_found(facts);
    for fault in &facts.faults {
        diagnostics.push(match fault {
            HostLinkFault::LibraryNotFound { .. } => continue,
            HostLinkFault::Undefined(group) => match undefined_names(facts, group) {
                Some(diagnostic) => diagnostic,
                None => {
                    diagnostics.extend(definitions::unknown(facts, &group.references));
                    continue;
                }
            },
            HostLinkFault::DeviceLinkedTwice {
                device_links,
                modules,
            } => device_links::doubled(facts, device_links, modules),
            HostLinkFault::AlreadyDeviceLinked {
                device_links,
                callers,
            } => device_links::already_linked(facts, device_links, callers),
            HostLinkFault::Duplicates(group) => definitions::duplicates(group),
            HostLinkFault::ListedTwice { object, overwrite } => match overwrite {
                Some(overwrite) => definitions::overwritten(facts, overwrite, None),
                None => definitions::listed_twice(facts, object),
            },
            HostLinkFault::NotPic(objects) => layout::not_pic(facts, objects),
            HostLinkFault::Overflow {
                total_size,
                largest,
            } => layout::overflow(facts, *total_size, largest),
            HostLinkFault::DeviceFunctionCall(call) => {
                definitions::device_function_call(facts, call)
            }
        });
    }
    if facts.has_failed {
        diagnostics.extend(unread_inputs(facts));
        return diagnostics;
    }
    for diagnostic in &mut diagnostics {
        if diagnostic.code != DiagnosticCode::HostCallsDeviceFunction {
            let output = &facts.output.name;
            let note =
                format!("{output} links with undefined names, and fails only when it is loaded");
            diagnostic.notes.push(note);
        }
    }
    diagnostics
}

/// Returns `None` if the cause is not known.
fn undefined_names(facts: &HostLinkFacts, group: &UndefinedGroup) -> Option<Diagnostic> {
    use UndefinedCause::*;
    let names = &MissingNames::new(&group.references);
    Some(match &group.cause {
        NoDeviceLink { others, left_out } => {
            device_links::missing(facts, names, others, left_out.as_ref())
        }
        StaleDeviceLink {
            device_link,
            changed,
        } => device_links::stale(facts, names, device_link, changed),
        NoDeviceRuntime(library) => device_links::runtime_missing(facts, names, library.as_ref()),
        NoDeviceLinkInput { source, object } => {
            device_links::input_missing(facts, names, source, object.as_ref())
        }
        Order(library) => libraries::order(facts, names, library),
        OlderLibrary { taken, newer } => libraries::older(facts, names, taken, newer),
        OlderDependency {
            taken,
            newer,
            is_on_library_path,
        } => libraries::older_dependency(facts, names, taken, newer, *is_on_library_path),
        Overwritten(overwrite) => definitions::overwritten(facts, overwrite, Some(names)),
        LocalKernel(owner) => definitions::local_kernel(facts, names, owner),
        NotExported { owner, is_static } => definitions::not_exported(names, owner, *is_static),
        CxxRuntime => libraries::cxx_runtime(facts, names),
        CudaLibrary { stem, found } => libraries::cuda_library(facts, names, stem, found.as_ref()),
        NotInCudaLibrary(library) => libraries::not_in_cuda_library(names, library),
        MissingDependency { soname, found } => {
            libraries::dependency_missing(facts, names, soname, found.as_ref())
        }
        NotLinked(provider) => definitions::not_linked(facts, names, provider),
        Unknown => return None,
    })
}

/// Libraries that one more `-L` folder would supply are one problem.
fn libraries_not_found(facts: &HostLinkFacts) -> Vec<Diagnostic> {
    let mut groups: Vec<(Vec<&str>, bool, Option<&LibraryLocation>)> = Vec::new();
    for fault in &facts.faults {
        let HostLinkFault::LibraryNotFound {
            request,
            is_static,
            found,
        } = fault
        else {
            continue;
        };
        let folder = folder_to_add(request, found.as_ref());
        let same = groups.iter_mut().find(|(requests, _, other)| {
            requests.contains(&request.as_str())
                || (folder.is_some() && folder_to_add(requests[0], *other) == folder)
        });
        match same {
            Some((requests, ..)) if requests.contains(&request.as_str()) => {}
            Some((requests, ..)) => requests.push(request),
            None => groups.push((vec![request], *is_static, found.as_ref())),
        }
    }
    let groups = groups.iter();
    groups
        .map(|(requests, is_static, found)| {
            libraries::not_found(facts, requests, *is_static, *found)
        })
        .collect()
}

fn folder_to_add<'a>(request: &str, found: Option<&'a LibraryLocation>) -> Option<&'a Path> {
    found.filter(|it| it.request == request)?.path.parent()
}

fn unread_inputs(facts: &HostLinkFacts) -> Vec<Diagnostic> {
    let output = &facts.output.name;
    let mut diagnostics = Vec::new();
    let mut lto_objects = Vec::new();
    for (name, error) in &facts.unread {
        let code = match error {
            LinkInputError::HostLto => {
                lto_objects.push(name);
                continue;
            }
            LinkInputError::Missing => DiagnosticCode::UnreadableFile,
            LinkInputError::OtherMachine => {
                let message = format!(
                    "the link of {output} was not checked, because {name} is not for 64-bit x86 or Arm"
                );
                diagnostics.push(Diagnostic::new(
                    Severity::Note,
                    DiagnosticCode::UncheckedSymbols,
                    message,
                ));
                break;
            }
            LinkInputError::UnknownType => DiagnosticCode::UnknownFileType,
            LinkInputError::Damaged(_) => DiagnosticCode::DamagedFile,
        };
        let message = format!("cannot read {name}, an input of the link of {output}: {error}");
        diagnostics
            .push(Diagnostic::error(code, message).help("check its path, or build it again"));
    }
    if !lto_objects.is_empty() {
        let message = format!(
            "the link of {output} was checked without {}: {}",
            text::list(lto_objects, 4),
            LinkInputError::HostLto
        );
        let note = Diagnostic::new(Severity::Note, DiagnosticCode::UncheckedSymbols, message);
        diagnostics.push(
            note.help("compile with -ffat-lto-objects, or without -flto, for a full explanation"),
        );
    }
    diagnostics
}
