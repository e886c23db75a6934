//! Chooses an architecture when the user names none.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::InputModule;
use crate::compile;
use crate::inspect::{self, CandidateEntry, EntryPurpose};
use crate::model::{Arch, CodeKind, Suffix, text};
use crate::project::{CompileMode, GencodeTargets, LinkSet};
use crate::toolkit::driver::{self, Gpu};
use crate::toolkit::{ToolContext, VersionedTool};

/// The default architecture, which every supported toolkit has.
const DEFAULT: Arch = Arch::plain(90);

/// Returns the targets of the build's device link, or else of its first source.
pub(crate) fn build_targets<'a>(
    set: &'a LinkSet,
    modules: &'a [InputModule],
) -> Option<&'a GencodeTargets> {
    let of_link = set.device_link.iter().map(|link| &link.targets);
    let commands = modules.iter().filter_map(|module| module.command.as_ref());
    let of_sources = commands.map(|command| &command.targets);
    of_link.chain(of_sources).find(|targets| !targets.is_open())
}

/// Asks nvcc for the targets of a device link that has `-arch=all` or no architecture. They stay
/// open if no nvcc may run.
pub(super) fn resolve_link_targets(set: &mut LinkSet, context: ToolContext) {
    let Some(link) = set
        .device_link
        .clone()
        .filter(|link| link.targets.is_open())
    else {
        return;
    };
    let Some(mut command) = link.driver.as_ref().or(set.commands().next()).cloned() else {
        return;
    };
    command.targets = link.targets.clone();
    command.mode = match link.lto {
        true => CompileMode::Lto,
        false => CompileMode::Relocatable,
    };
    if compile::resolve_targets(&mut command, context).is_ok()
        && let Some(link) = &mut set.device_link
    {
        Arc::make_mut(link).targets = command.targets;
    }
}

/// Returns the architecture, with the reason for it if the user named none.
pub(crate) fn choose_arch(
    set: &LinkSet,
    modules: &[InputModule],
    lto: bool,
    tool: &VersionedTool,
) -> (Arch, Option<String>) {
    let built = build_targets(set, modules);
    if let Some(named) = set.arch {
        let spelled = built.and_then(|targets| targets.spelling_of(named));
        return (spelled.unwrap_or(named), None);
    }
    let (arch, reason) = built
        .and_then(compile::default_build_arch)
        .unwrap_or_else(|| {
            let gpu = driver::find().ok().map(|driver| &driver.gpu);
            best_arch(modules, lto, &tool.architectures(), gpu)
        });
    (arch, Some(reason))
}

/// Returns the best architecture, and a reason that completes the phrase "chosen because".
fn best_arch(
    modules: &[InputModule],
    lto: bool,
    known: &[Arch],
    gpu: Option<&Gpu>,
) -> (Arch, String) {
    let binaries: Vec<&InputModule> = modules
        .iter()
        .filter(|m| !m.candidates.is_empty())
        .collect();
    let offered = binaries.iter().flat_map(|module| &module.candidates);
    let mut candidates: BTreeSet<Arch> = offered.map(|candidate| candidate.arch).collect();
    candidates.insert(DEFAULT);

    let picks = |target| {
        binaries.iter().filter_map(move |&module| {
            let candidates = module.candidates.iter().copied();
            let candidate = inspect::choose(candidates, EntryPurpose::Link { target, lto })?;
            Some((module, candidate))
        })
    };
    if let Some(gpu) = gpu {
        let fits_all = |arch: &Arch| known.contains(arch) && picks(*arch).count() == binaries.len();
        if let Some(arch) = [gpu.arch, gpu.arch.gpu()].into_iter().find(fits_all) {
            let reason = format!("it is this machine's {}, and every input fits it", gpu.name);
            return (arch, reason);
        }
    }
    let count =
        |arch, test: &dyn Fn(&CandidateEntry) -> bool| picks(arch).filter(|(_, o)| test(o)).count();
    let score = |&arch: &Arch| {
        (
            count(arch, &|_| true),
            known.contains(&arch),
            count(arch, &|candidate| candidate.kind == CodeKind::LtoIr),
            count(arch, &|candidate| candidate.arch.sm == arch.sm),
            arch.suffix == Suffix::None,
            arch == DEFAULT,
            arch,
        )
    };
    let arch = candidates.into_iter().max_by_key(score).unwrap_or(DEFAULT);

    let exact = picks(arch).filter(|(_, candidate)| candidate.arch == arch);
    let exact: Vec<&str> = exact.map(|(module, _)| module.label.as_str()).collect();
    let reason = if binaries.is_empty() {
        "it is the default, and sources fit any".to_owned()
    } else if picks(arch).count() < binaries.len() {
        "none fits every input, and this one fits the most".to_owned()
    } else if exact.len() == binaries.len() {
        "every compiled input was built for it".to_owned()
    } else if exact.is_empty() {
        "it is the default, and every input fits it".to_owned()
    } else {
        let verb = if exact.len() == 1 { "was" } else { "were" };
        let labels = text::list(exact, 2);
        format!("{labels} {verb} built for it, and the rest fit it")
    };
    (arch, reason)
}
