//! Reports where the generated code differs from what the build or the user asked for.

use std::collections::BTreeMap;

use crate::compile::CompiledSource;
use crate::link::{self, PreparedLink};
use crate::model::{Arch, Backend, CodeKind, Diagnostic, DiagnosticCode, Severity, text};
use crate::project::{GencodeTargets, LinkSet, UnappliedOption};

pub(super) fn explain_compile(set: &LinkSet, sources: &[CompiledSource]) -> Vec<Diagnostic> {
    let settings = set.options.settings();
    let for_linker = settings.filter(|setting| !setting.acts_on_compiler());
    let mut names: Vec<&str> = for_linker.map(|setting| setting.name).collect();
    if set.lto == Some(true) {
        names.push("lto");
    }
    if set.backend != Backend::default() {
        names.push("linker");
    }
    let mut unapplied = unknown_instances(set, sources);
    for name in names {
        let reason = "the build compiles this source as a whole program, with no link";
        unapplied.push(UnappliedOption::new(format!("--{name}"), reason));
    }
    not_applied(&unapplied)
}

pub(super) fn explain_link(prepared: &PreparedLink) -> Vec<Diagnostic> {
    let plan = &prepared.plan;
    let mut unapplied = unknown_instances(&plan.set, &prepared.compiled);
    if let Some(link) = &plan.set.device_link {
        unapplied.extend(link.unapplied.iter().cloned());
    }
    let mut diagnostics = not_applied(&unapplied);
    if let Some(targets) = link::build_targets(&plan.set, &plan.modules) {
        diagnostics.extend(arch_not_in_build(targets, plan.arch));
    }
    diagnostics
}

fn unknown_instances(set: &LinkSet, sources: &[CompiledSource]) -> Vec<UnappliedOption> {
    let mut unapplied = Vec::new();
    for instance in set.options.values("instantiate") {
        let mut options = sources.iter().map(|source| &source.command.options);
        if !options.any(|options| options.values("instantiate").contains(instance)) {
            let reason = "no source has a kernel of that name";
            unapplied.push(UnappliedOption::new(
                format!("--instantiate {instance}"),
                reason,
            ));
        }
    }
    unapplied
}

/// Returns one note for each reason. Options that never affect device code get none.
pub(crate) fn not_applied(all: &[UnappliedOption]) -> Vec<Diagnostic> {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for unapplied in all.iter().filter(|unapplied| unapplied.matters) {
        let options = by_reason.entry(unapplied.reason).or_default();
        options.push(&unapplied.option);
    }
    let notes = by_reason.into_iter().map(|(reason, options)| {
        let message = format!("not applied: {}", text::list(options, 12));
        Diagnostic::new(Severity::Note, DiagnosticCode::OptionNotApplied, message).note(reason)
    });
    notes.collect()
}

pub(crate) fn arch_not_in_build(targets: &GencodeTargets, arch: Arch) -> Option<Diagnostic> {
    let for_arch = targets.listed.iter().filter(|target| target.arch == arch);
    let has = |kind| for_arch.clone().any(|target| target.kind == kind);
    let message = if has(CodeKind::Sass) || has(CodeKind::LtoIr) {
        return None;
    } else if has(CodeKind::Ptx) {
        format!(
            "the build has only PTX for {arch}, so the driver's JIT may generate different SASS"
        )
    } else {
        let all = text::list(targets.architectures(), 12);
        format!("the build is for {all}, so this code for {arch} is not part of it")
    };
    let note = Diagnostic::new(Severity::Note, DiagnosticCode::ArchNotInBuild, message);
    Some(note)
}

/// `command` is the one that the user builds with.
pub(crate) fn host_link_not_checked(command: &str) -> Diagnostic {
    let message = "only the device code was checked: the host link was not looked at";
    Diagnostic::new(Severity::Note, DiagnosticCode::HostLinkNotChecked, message)
        .help(format!("`fatscope explain -- {command}` checks all of it"))
}

pub(crate) fn unsupported_architectures(archs: &[Arch], linker: &str) -> Option<Diagnostic> {
    let help = super::linker::unsupported_arch(*archs.first()?, linker).help;
    let archs = text::list(archs, 12);
    let message = format!("the build's link for {archs} was not checked: {linker} cannot make it");
    let warning = Diagnostic::warning(DiagnosticCode::ArchNotChecked, message);
    Some(Diagnostic { help, ..warning })
}

pub(crate) fn unknown_architectures(targets: &GencodeTargets, checked: Arch) -> Diagnostic {
    let message = format!("only {checked} was checked: the link's architectures are not known");
    let note = match &targets.group {
        Some(group) => format!("its command has -arch={group}, and its nvcc was not run"),
        None => "its command names none, so they are the default of its nvcc".to_owned(),
    };
    Diagnostic::new(Severity::Note, DiagnosticCode::ArchNotChecked, message)
        .note(note)
        .help("name them with --arch")
}
