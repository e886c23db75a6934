//! Where the code on show departs from what a build, or the user, asked for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::link::Prepared;
use crate::model::{Arch, Backend, Code, CodeKind, Diagnostic, Severity, text};
use crate::project::{Targets, Unapplied};

pub(super) fn explain(prepared: &Prepared) -> Vec<Diagnostic> {
    let (plan, set) = (&prepared.plan, &prepared.plan.set);
    let mut unapplied = Vec::from_iter(
        set.device_link
            .iter()
            .flat_map(|link| link.unapplied.clone()),
    );
    if plan.is_unlinked() {
        let settings = set
            .options
            .settings()
            .filter(|setting| !setting.acts_on_compiler());
        let mut names = Vec::from_iter(settings.map(|setting| setting.name));
        names.extend((set.lto == Some(true)).then_some("lto"));
        names.extend((set.backend != Backend::default()).then_some("linker"));
        let reason = "the build compiles this source as a whole program, with no link";
        unapplied.extend(
            names
                .iter()
                .map(|name| Unapplied::new(format!("--{name}"), reason)),
        );
    }
    for instance in set.options.values("instantiate") {
        let mut commands = prepared.compiled.iter().map(|compiled| &compiled.command);
        if !commands.any(|command| command.options.values("instantiate").contains(instance)) {
            unapplied.push(Unapplied::new(
                format!("--instantiate {instance}"),
                "no source has a kernel of that name",
            ));
        }
    }
    let mut diagnostics = not_applied(&unapplied);
    diagnostics.extend(
        plan.build_targets()
            .and_then(|targets| arch_not_in_build(targets, plan.arch)),
    );
    diagnostics
}

/// One note for each reason. Options that never touch device code are not worth one.
pub(crate) fn not_applied(all: &[Unapplied]) -> Vec<Diagnostic> {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for unapplied in all.iter().filter(|unapplied| unapplied.matters) {
        by_reason
            .entry(unapplied.reason)
            .or_default()
            .push(&unapplied.option);
    }
    let notes = by_reason.into_iter().map(|(reason, options)| {
        let message = format!("not applied: {}", text::list(options, 12));
        Diagnostic::new(Severity::Note, Code::OptionNotApplied, message).note(reason)
    });
    notes.collect()
}

pub(crate) fn arch_not_in_build(targets: &Targets, arch: Arch) -> Option<Diagnostic> {
    let has = |kind| {
        targets
            .listed
            .iter()
            .any(|target| (target.kind, target.arch) == (kind, arch))
    };
    let message = if has(CodeKind::Sass) || has(CodeKind::LtoIr) {
        return None;
    } else if has(CodeKind::Ptx) {
        format!("the build ships only PTX for {arch}: a driver may make other machine code of it")
    } else {
        let all = text::list(targets.architectures(), 12);
        format!("the build is for {all}, so this code for {arch} does not ship")
    };
    Some(Diagnostic::new(
        Severity::Note,
        Code::ArchNotInBuild,
        message,
    ))
}

/// Points from a lone source's failure to a build near it, which may have the flags that it lacks.
pub(crate) fn suggest_project(failure: &mut Diagnostic, build: Option<PathBuf>) {
    let lacks_header = ["open source file", "No such file"]
        .iter()
        .any(|words| failure.message.contains(words));
    match build {
        Some(build) => failure.notes.push(format!(
            "it was compiled without its build's flags; for those, add --project {}",
            build.display()
        )),
        None if lacks_header => failure.notes.push(
            "name the header's folder with -I, name the build with --project, or paste its command after --".to_owned(),
        ),
        None => {}
    }
}
