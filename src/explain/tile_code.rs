//! Reports the Tile code that is not in the result of a compile or a link.

use super::facts::{LinkFacts, readable};
use crate::compile::{CompiledSource, TileShortfall};
use crate::link::{EntryChoice, InputModule};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, Severity, text};

const INSTALL_HELP: &str =
    "run `fatscope setup --tile`, or put the tileiras of nvcc's release on PATH";

pub(super) fn explain_compile(compiled: &CompiledSource) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::from_iter(shortfall(compiled));
    let kernels = &compiled.tile_code.left_out;
    if !kernels.is_empty() {
        let path = compiled.file.path.display();
        let names = names(kernels);
        let message = format!("this cubin lacks the Tile code of {path}: {names}");
        // A cubin that is only looked at loses nothing that the program needs.
        let severity = match compiled.is_for_analysis {
            true => Severity::Note,
            false => Severity::Warning,
        };
        let diagnostic = Diagnostic::new(severity, DiagnosticCode::TileCodeLeftOut, message)
            .note("nvcc puts Tile kernels into a cubin of their own")
            .help("`fatscope show` and `analyze` cover both; add --tile-only to the command for that cubin alone");
        diagnostics.push(diagnostic.about(&compiled.file.path));
    }
    diagnostics
}

pub(super) fn explain_linked_sources(facts: &LinkFacts) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for compiled in facts.sources {
        diagnostics.extend(shortfall(compiled));
        let kernels = &compiled.tile_code.left_out;
        if !kernels.is_empty() {
            let label = compiled.file.path.display().to_string();
            let diagnostic = not_linked(&label, kernels, Severity::Note)
                .help("`fatscope show` on the source or its object shows that code");
            diagnostics.push(diagnostic.about(&compiled.file.path));
        }
    }
    diagnostics
}

/// Explains an input that holds only Tile code. Returns `None` if the link loses nothing with it.
pub(super) fn explain_input(
    facts: &LinkFacts,
    module: &InputModule,
    kernels: &[String],
    is_nothing_left: bool,
) -> Option<Diagnostic> {
    let is_refused = module.pick == EntryChoice::Incompatible;
    let mut modules = facts.plan.modules.iter();
    // An object that was built without -rdc has an error of its own.
    let is_all_tile_code = is_nothing_left && modules.all(|other| other.tile_kernels.is_some());
    let severity = match is_refused || is_all_tile_code {
        true => Severity::Error,
        false if kernels.is_empty() || module.input.only_needed => return None,
        // A program loads its objects' Tile code by itself, so a build's link does not miss it.
        false if facts.plan.set.follows_nvlink() => Severity::Note,
        false => Severity::Warning,
    };
    let path = module.file.path.display();
    let mut kinds = module.candidates.iter().map(|candidate| candidate.kind);
    let help = match kinds.any(|kind| kind == CodeKind::Sass) {
        true => format!("load its cubin as it is; `fatscope extract {path} -o DIR` writes it out"),
        false => format!("make a cubin of it with `fatscope compile {path} -o X.cubin`"),
    };
    let diagnostic = not_linked(&module.label, kernels, severity);
    Some(diagnostic.help(help).about(&module.file.path))
}

fn not_linked(label: &str, kernels: &[String], severity: Severity) -> Diagnostic {
    let mut message = format!("the Tile code of {label} is not linked");
    if !kernels.is_empty() {
        message += &format!(": {}", names(kernels));
    }
    let mut diagnostic = Diagnostic::new(severity, DiagnosticCode::TileCodeLeftOut, message)
        .note("no device linker takes Tile code, whatever its flags: a program loads it by itself");
    diagnostic.symbols = kernels.to_vec();
    diagnostic
}

fn shortfall(compiled: &CompiledSource) -> Option<Diagnostic> {
    compiled.output.as_ref()?;
    let path = compiled.file.path.display();
    let diagnostic = match compiled.tile_code.shortfall? {
        TileShortfall::NoAssembler => {
            let message = format!("the Tile code of {path} is left out: there is no tileiras");
            Diagnostic::warning(DiagnosticCode::NotChecked, message).help(INSTALL_HELP)
        }
        TileShortfall::NoLines => {
            let message = format!("the Tile code of {path} has no source lines");
            Diagnostic::new(Severity::Note, DiagnosticCode::NoSourceLines, message)
                .note("tileiras fails with -lineinfo, as it does with the NVVM of another release")
                .help("install the tileiras of nvcc's release")
        }
        TileShortfall::OldTarget => {
            let oldest = Arch::OLDEST_FOR_TILE_IR;
            let message =
                format!("nvcc makes no Tile code before {oldest}, so any in {path} is left out");
            Diagnostic::new(Severity::Note, DiagnosticCode::TileCodeLeftOut, message)
                .help(format!("compile it for {oldest} or later"))
        }
        TileShortfall::OtherForm => {
            let message =
                format!("Tile kernels have no PTX or LTO-IR, so any in {path} are left out");
            Diagnostic::new(Severity::Note, DiagnosticCode::TileCodeLeftOut, message)
                .help("`fatscope show --kind tileir` prints them")
        }
    };
    Some(diagnostic.about(&compiled.file.path))
}

fn names(kernels: &[String]) -> String {
    text::list(kernels.iter().map(|name| readable(name)), 3)
}
