//! Explains a library that is not found, and a stub that is loaded in place of the real library.

use super::wording::LoaderWording;
use crate::loader::{LoadFacts, MissingLibrary, SearchReason, is_driver_library};
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};

pub(super) fn missing_libraries(facts: &LoadFacts, wording: &LoaderWording) -> Vec<Diagnostic> {
    // The libraries that one folder would supply are one problem.
    let mut groups: Vec<(Option<String>, Vec<&MissingLibrary>)> = Vec::new();
    let mut diagnostics = Vec::new();
    for missing in &facts.missing {
        if let Some((path, why)) = missing.rejected.last().filter(|_| missing.is_damaged) {
            let (need, label) = (
                describe_need(facts, &[missing], wording),
                wording.label(path),
            );
            let message = format!("{need}, and the loader cannot use {label}: {why}");
            let diagnostic = Diagnostic::error(DiagnosticCode::DamagedFile, message);
            diagnostics.push(diagnostic.help("replace or remove that file").about(path));
            continue;
        }
        let mut copies = facts.neighbours.iter().filter(|it| !it.is_stub);
        let copy = copies.find(|file| file.is_called(&missing.name));
        let folder = copy.map(|file| wording.folder(&file.path));
        let is_same_problem = |(own, others): &&mut (_, Vec<&MissingLibrary>)| {
            *own == folder && is_driver_library(&others[0].name) == is_driver_library(&missing.name)
        };
        match groups.iter_mut().find(is_same_problem) {
            Some((_, group)) => group.push(missing),
            None => groups.push((folder, vec![missing])),
        }
    }
    for (folder, group) in groups {
        diagnostics.push(not_found(facts, &group, folder, wording));
    }
    diagnostics
}

fn describe_need(facts: &LoadFacts, group: &[&MissingLibrary], wording: &LoaderWording) -> String {
    let first = group[0].needed_by;
    let names = text::list(group.iter().map(|missing| &missing.name), 4);
    match first.filter(|_| group.iter().all(|missing| missing.needed_by == first)) {
        Some(user) => format!("{} needs {names}", wording.label(&facts.loaded[user].path)),
        None if first.is_some() => format!("{} needs {names}", wording.label(&facts.root)),
        None => format!("dlopen was asked for {names}"),
    }
}

fn not_found(
    facts: &LoadFacts,
    group: &[&MissingLibrary],
    folder: Option<String>,
    wording: &LoaderWording,
) -> Diagnostic {
    let missing = group[0];
    let name = &missing.name;
    let user = facts.loaded.get(missing.needed_by.unwrap_or(0));
    let user = user.map_or(&facts.root, |user| &user.path);
    let message = format!(
        "{}, which the loader does not find",
        describe_need(facts, group, wording)
    );
    let mut diagnostic = Diagnostic::error(DiagnosticCode::LibraryNotFound, message).about(user);
    if !name.contains('/') {
        let mut steps =
            Vec::from_iter(missing.searched.iter().map(|it| wording.search_step(&it.1)));
        steps.dedup();
        diagnostic
            .notes
            .push(format!("it searched {}", text::list(steps, 6)));
    }
    for (path, why) in missing.rejected.iter().take(2) {
        diagnostic
            .notes
            .push(format!("it skipped {}: {why}", wording.label(path)));
    }
    if let Some(folder) = folder {
        let mut copies = facts.neighbours.iter().filter(|it| !it.is_stub);
        let copy = copies.find(|file| file.is_called(name));
        let copy = copy.map(|file| file.path_called(name));
        let copy = copy.as_ref();
        if let Some(copy) = copy.filter(|copy| !copy.ends_with(name) && !name.contains('/')) {
            let note = format!(
                "{} has that soname, but another file name",
                wording.label(copy)
            );
            let help = format!(
                "add the link with `ln -s {} {folder}/{name}`",
                copy.display()
            );
            return diagnostic
                .note(note)
                .help(format!("{help}, and put that folder on LD_LIBRARY_PATH"));
        }
        diagnostic
            .notes
            .extend(copy.map(|copy| format!("a copy is at {}", wording.label(copy))));
        if name.contains('/') {
            return diagnostic
                .help("correct the path, which is taken from the process's current folder");
        }
        let has_runpath = |index: usize| facts.loaded[index].file.dynamic.runpath.is_some();
        let parent = missing.needed_by.and_then(|it| facts.loaded[it].needed_by);
        if let Some(parent) = parent.filter(|&it| has_runpath(it)) {
            let parent = wording.label(&facts.loaded[parent].path);
            diagnostic.notes.push(format!(
                "the RUNPATH of {parent} serves only its direct dependencies"
            ));
        }
        let (label, rpath) = (wording.label(user), wording.add_rpath(user, &folder));
        return diagnostic.help(format!(
            "put {folder} on LD_LIBRARY_PATH, or give {label} an rpath: {rpath}"
        ));
    }
    if is_driver_library(name) {
        diagnostic.code = DiagnosticCode::DriverLibraryMissing;
        return diagnostic
            .note("it comes with NVIDIA's driver, and with no toolkit or package")
            .help("install the driver, or start the container with --gpus all");
    }
    let prefix = format!("{}.so", name.split(".so").next().unwrap_or(name));
    let mut others = facts.neighbours.iter().filter(|it| !it.is_stub);
    match others.find(|file| file.library_name().starts_with(&prefix)) {
        Some(other) => diagnostic
            .note(format!(
                "{} is another release, which cannot stand in for it",
                wording.label(&other.path)
            ))
            .help(format!(
                "install the release that has {name}, or rebuild {} against this one",
                wording.label(user)
            )),
        None => diagnostic.help(format!(
            "install {name}, and put its folder on LD_LIBRARY_PATH"
        )),
    }
}

/// A stub is an error if the process failed, or if it hides the real library. A machine with no
/// driver may load one on purpose.
pub(crate) fn loaded_stubs(
    facts: &LoadFacts,
    has_failed: bool,
    wording: &LoaderWording,
) -> Option<Diagnostic> {
    let &first = facts.stubs.first()?;
    let stub = &facts.loaded[first];
    let name = stub.file.library_name();
    let real = facts
        .shadowed
        .iter()
        .find(|(_, file, _)| file.library_name() == name);
    let severity = match has_failed || real.is_some() {
        true => Severity::Error,
        false => Severity::Note,
    };
    let (label, step) = (wording.label(&stub.path), wording.search_step(&stub.reason));
    let original = if is_driver_library(&name) {
        "the driver"
    } else {
        "the real library"
    };
    let message = format!("the stub {label} is loaded in place of {original}, through {step}");
    let mut help = wording.displace(facts, first, None);
    if matches!(stub.reason, SearchReason::Cache) {
        help = format!(
            "take {} out of /etc/ld.so.conf.d, and run ldconfig",
            wording.folder(&stub.path)
        );
    }
    let mut diagnostic = Diagnostic::new(severity, DiagnosticCode::DriverStubLoaded, message)
        .note("a stub is only for linking, and each of its functions returns an error")
        .help(help)
        .about(&stub.path);
    diagnostic.notes.push(match real {
        Some((path, ..)) => format!("{} comes later in the search", wording.label(path)),
        None => format!("the search has no other {name}"),
    });
    Some(diagnostic)
}
