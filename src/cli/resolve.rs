//! Resolves a subcommand's inputs, and asks the user before a build's commands run.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::messages;
use super::result::EarlyExit;
use crate::engine::inputs::{
    ChosenProject, InputOptions, ResolvedInput, ResolvedInputs, resolve_inputs,
};
use crate::model::Diagnostic;
use crate::model::text::printable;
use crate::project::{self, BUILT_OBJECTS_NOTE, TrustReview, choice_note};

/// Resolves the inputs, and fails if their build is not trusted. The notes name the build used.
pub(super) fn resolve(
    paths: &[PathBuf],
    options: &InputOptions,
) -> Result<ResolvedInputs, EarlyExit> {
    let is_slow = |path: &PathBuf| path.is_dir() || path.extension().is_some_and(|e| e == "whl");
    let needs_spinner = paths.iter().any(is_slow);
    let spinner =
        needs_spinner.then(|| messages::spinner().with_message("looking for device code"));
    let mut resolved = resolve_inputs(paths, options)?;
    drop(spinner);
    for input in resolved.groups.iter().flatten() {
        if let ResolvedInput::Build(_, request) = input {
            let sources = request.set.enabled_inputs().filter(|it| it.is_python());
            sources.for_each(|source| ask_to_import(&source.path));
        }
    }
    if let Some(chosen) = &mut resolved.project {
        if let Some(review) = resolved.untrusted.take()
            && let Err(refusal) = ask_for_trust(chosen, &review)
        {
            return resolve_untrusted(paths, options, chosen, *refusal);
        }
        if chosen.was_found {
            let message = format!("using {}", chosen.project.description());
            let note = choice_note(message).help(NO_PROJECT_HELP);
            resolved.notes.push(note);
        }
        resolved.notes.append(&mut chosen.remarks);
    }
    Ok(resolved)
}

const NO_PROJECT_HELP: &str = "--no-project compiles a source by itself, without its build's flags";

/// Takes the built objects of a build whose commands may not run, or else fails with `refusal`.
fn resolve_untrusted(
    paths: &[PathBuf],
    options: &InputOptions,
    chosen: &ChosenProject,
    mut refusal: Diagnostic,
) -> Result<ResolvedInputs, EarlyExit> {
    if !options.falls_back_to_objects {
        return Err(refusal.into());
    }
    if let Err(reason) = chosen.check_built_objects() {
        let notes = reason.map(|reason| format!("its objects were not linked instead: {reason}"));
        refusal.notes.extend(notes);
        return Err(refusal.into());
    }
    let options = InputOptions {
        uses_built_objects: true,
        falls_back_to_objects: false,
        ..options.clone()
    };
    let mut resolved = resolve(paths, &options)?;
    let path = chosen.project.path.display();
    let message = format!("{path} is not trusted yet, so its built objects were linked");
    let note = choice_note(message)
        .note("none of its commands was run, and no source or header is newer than its object")
        .help("to compile its sources instead, add --trust, or answer once in a terminal");
    resolved
        .notes
        .retain(|other| other.message != BUILT_OBJECTS_NOTE);
    resolved.notes.push(note);
    Ok(resolved)
}

/// Without a yes, the build reports that the source is not trusted.
fn ask_to_import(source: &Path) {
    if project::is_python_trusted(source) || !can_ask() {
        return;
    }
    let name = source.display().to_string();
    let warning = format!(
        "Importing {} runs it, and it can do anything.",
        printable(&name)
    );
    messages::status(messages::STRONG, "", warning);
    if messages::confirm("Import it, now and later? [y/N] ")
        && let Err(error) = project::remember_python_trust(source)
    {
        messages::note(format!("you will be asked again, because fatscope {error}"));
    }
}

fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

fn ask_for_trust(chosen: &ChosenProject, review: &TrustReview) -> Result<(), Box<Diagnostic>> {
    let project = &chosen.project;
    let mut refusal = review.refusal(project);
    if chosen.was_found {
        refusal = refusal.note(NO_PROJECT_HELP);
    } else if chosen.file.is_none() && !project.steps.links.is_empty() {
        refusal = refusal
            .note("--built-objects links the build's objects, and runs none of its commands");
    }
    if !can_ask() {
        return Err(refusal.into());
    }
    let folder = project.folder().display().to_string();
    let warning = format!("The commands of {} can run anything.", printable(&folder));
    messages::status(messages::STRONG, "", warning);
    let lines = review.programs().map(|program| ("program", program));
    for (label, word) in lines.chain(review.flags().map(|flag| ("unusual", flag))) {
        messages::status(messages::FAINT, &format!("  {label:<9}"), printable(word));
    }
    if !messages::confirm("Run them, now and later? [y/N] ") {
        return Err(refusal.into());
    }
    if let Err(error) = project.remember_trust(review) {
        messages::note(format!("you will be asked again, because fatscope {error}"));
    }
    Ok(())
}
