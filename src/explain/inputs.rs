//! Inputs that cannot take part in the link as they are.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::Facts;
use crate::inspect::Member;
use crate::inspect::{CodeFile, Fault};
use crate::link::resolve::Symbol;
use crate::link::{Conflict, Module, Pick, Plan};
use crate::model::Linkage;
use crate::model::{
    Arch, Backend, Code, CodeKind, Diagnostic, FileKind, Fix, Severity, Suffix, text,
};

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let (prepared, plan) = (facts.prepared, facts.plan);
    let mut diagnostics: Vec<_> = prepared.all_faults().map(Fault::to_diagnostic).collect();
    diagnostics.extend(plan.files.iter().filter_map(|file| misleading_name(file)));

    if plan.set.enabled_inputs().next().is_none() {
        diagnostics.push(Diagnostic::error(
            Code::InvalidLinkSet,
            "the link has no input",
        ));
    }
    // With nothing left to link, what would be a remark on one input is why the link fails.
    let is_left_out = |module: &Module| module.pick == Pick::NotRelocatable;
    let nothing_left = plan.modules.iter().all(is_left_out) && prepared.all_faults().count() == 0;
    let severity = |usual| if nothing_left { Severity::Error } else { usual };

    let host_only = |file: &&CodeFile| {
        file.kind != FileKind::Source
            && file.entries.is_empty()
            && file.faults.is_empty()
            && !file.members.iter().any(Member::has_clang_offload)
    };
    for file in &plan.files {
        let members = file
            .members
            .iter()
            .filter(|member| member.has_clang_offload());
        diagnostics.extend(members.map(|member| {
            clang_offload(&file.label_of(member), severity(Severity::Warning)).about(&file.path)
        }));
    }
    for file in plan.files.iter().map(|file| &**file).filter(host_only) {
        let message = format!("{} holds no device code", file.path.display());
        let diagnostic = Diagnostic::new(severity(Severity::Note), Code::HostOnlyInput, message);
        let help = "leave it out, or compile it with nvcc -dc if it should have some";
        diagnostics.push(diagnostic.help(help).about(&file.path));
    }
    let is_driver = plan.set.backend == Backend::Driver;
    diagnostics.extend(
        prepared
            .conflict
            .iter()
            .map(|conflict| conflicting(conflict, plan)),
    );
    for (index, module) in plan.modules.iter().enumerate() {
        let diagnostic = match module.pick {
            // A damaged file may lack the very entry that would have fitted.
            _ if !module.file.faults.is_empty() => continue,
            Pick::Source | Pick::Entries(_) => continue,
            Pick::NotRelocatable => match needs_no_link(facts, index).filter(|_| !nothing_left) {
                Some(reason) => Diagnostic::new(
                    Severity::Note,
                    Code::NotRelocatable,
                    format!("{} takes no part in the link: {reason}", module.label),
                ),
                None => not_relocatable(module, severity(Severity::Warning)),
            },
            Pick::NeedsLto if is_driver => needs_nvjitlink(module, plan.arch),
            Pick::NeedsLto => needs_lto(module, plan.arch),
            Pick::NoFit => no_fit(module, plan),
        };
        diagnostics.push(diagnostic.about(&module.file.path));
    }
    diagnostics
}

/// A warning if the file's extension claims another kind than its content shows.
pub(crate) fn misleading_name(file: &CodeFile) -> Option<Diagnostic> {
    let extensions = [
        (FileKind::Cubin, "cubin"),
        (FileKind::Ptx, "ptx"),
        (FileKind::Fatbin, "fatbin"),
        (FileKind::LtoIr, "ltoir"),
        (FileKind::Source, "cu"),
        (FileKind::Object, "o"),
        (FileKind::Archive, "a"),
        (FileKind::ThinArchive, "a"),
    ];
    let extension = file.path.extension().filter(|_| !file.is_in_memory());
    let actual = extension?.to_ascii_lowercase();
    let (claimed, _) = extensions
        .iter()
        .find(|(_, extension)| actual == *extension)?;
    let (_, fitting) = extensions.iter().find(|(kind, _)| *kind == file.kind)?;
    if actual == *fitting {
        return None;
    }
    let (path, kind) = (file.path.display(), file.kind);
    let message = format!("{path} is named as {claimed}, but its content is {kind}");
    let renamed = file.path.with_extension(fitting);
    let diagnostic = Diagnostic::warning(Code::WrongFileType, message)
        .note(format!(
            "it was used as {kind}; tools that go by the name will refuse it"
        ))
        .help(format!(
            "rename it to {}, or fix the rule that builds it",
            renamed.display()
        ));
    Some(diagnostic.about(&file.path))
}

/// `SASS for sm_80 and sm_90, PTX for sm_80`.
pub(super) fn holdings(module: &Module) -> String {
    let mut by_kind: BTreeMap<CodeKind, BTreeSet<Arch>> = BTreeMap::new();
    for offer in &module.offers {
        by_kind.entry(offer.kind).or_default().insert(offer.arch);
    }
    let phrase = |(kind, archs)| format!("{kind} for {}", text::list(archs, 6));
    by_kind
        .into_iter()
        .map(phrase)
        .collect::<Vec<_>>()
        .join(", ")
}

fn conflicting(conflict: &Conflict, plan: &Plan) -> Diagnostic {
    let diagnostic = match conflict {
        Conflict::LtoWithDriver => {
            let message = "LTO is asked for, and the driver's linker has none";
            Diagnostic::error(Code::DriverHasNoLto, message)
                .help("link with --no-lto, or with --linker nvjitlink")
        }
        Conflict::RelocatableLto => {
            let message = format!("{} cannot make relocatable code with LTO", plan.linker);
            Diagnostic::error(Code::UnsupportedOption, message)
                .help("use nvJitLink 13.3 or newer; 13.0 can do it with --no-lto")
        }
    };
    diagnostic.fix(Fix::Lto(false))
}

/// Why nothing is lost with a final input, if its symbols show that.
fn needs_no_link(facts: &Facts, module: usize) -> Option<&'static str> {
    let holder = facts
        .resolution
        .holders
        .iter()
        .find(|holder| holder.module == module)?;
    let own = facts.module(holder);
    let host = facts
        .lookup
        .host_symbols(own.member().filter(|member| !member.sections.is_empty())?);
    let has = |start: &str, is_defined| {
        host.iter()
            .any(|symbol| symbol.is_defined == is_defined && symbol.name.starts_with(start))
    };
    if own.file.kind.is_finished() {
        Some("it is a finished binary, which loads its own code")
    } else if has("__cudaRegisterLinkedBinary", true) {
        Some("it is the result of an earlier device link")
    } else if has("__cudaPushCallConfiguration", false) {
        Some("it was built without -rdc, and launches its own kernels")
    } else {
        (holder.is_known()
            && holder.definitions().all(|own| {
                matches!(own.symbol, Symbol::Variable(_)) && own.linkage() != Linkage::Global
            }))
        .then_some("it has no kernel and no device variable")
    }
}

pub(super) fn clang_offload(label: &str, severity: Severity) -> Diagnostic {
    let message = format!(
        "{label} keeps its device code in clang's offloading section, which CUDA's linkers skip"
    );
    Diagnostic::new(severity, Code::LlvmOffloadInput, message)
.help("have clang write PTX, with --cuda-device-only -S, and link that; or leave the whole link to clang")
}

fn not_relocatable(module: &Module, severity: Severity) -> Diagnostic {
    let label = &module.label;
    let message =
        format!("{label} holds final code, not relocatable code, so it is left out of the link");
    Diagnostic::new(severity, Code::NotRelocatable, message)
        .note("the linker skips such an input without a word")
        .help(format!(
            "rebuild {label} with -rdc=true (nvcc -dc in place of -c)"
        ))
}

fn needs_lto(module: &Module, target: Arch) -> Diagnostic {
    let label = &module.label;
    let message = format!("{label} holds only LTO-IR for {target}, and LTO is off");
    Diagnostic::error(Code::LtoNotEnabled, message)
        .note(format!("it holds {}", holdings(module)))
        .help(format!(
            "turn LTO on with --lto, or rebuild {label} with nvcc -dc -arch={target}"
        ))
        .fix(Fix::Lto(true))
}

fn needs_nvjitlink(module: &Module, target: Arch) -> Diagnostic {
    let label = &module.label;
    let message = format!("{label} holds only LTO-IR for {target}, which the driver cannot link");
    Diagnostic::error(Code::DriverHasNoLto, message)
        .note("the driver would report success, and leave its code out")
        .help(format!(
            "link with --linker nvjitlink, or rebuild {label} without -dlto"
        ))
        .fix(Fix::Linker(Backend::NvJitLink))
}

fn no_fit(module: &Module, plan: &Plan) -> Diagnostic {
    let (label, target) = (&module.label, plan.arch);
    let message = format!(
        "{label} has no code for {target}: it holds {}",
        holdings(module)
    );
    let mut diagnostic = Diagnostic::error(Code::NoCodeForArch, message);

    let nearest = module
        .offers
        .iter()
        .min_by_key(|offer| offer.arch.sm.abs_diff(target.sm));
    diagnostic
        .notes
        .extend(nearest.map(|offer| match (offer.kind, offer.arch.suffix) {
            (CodeKind::TileIr | CodeKind::Unknown(_), _) => {
                format!("{} cannot be linked", offer.kind)
            }
            (_, Suffix::Specific) => format!("{0} code links only for exactly {0}", offer.arch),
            (_, Suffix::Family) => format!("{} code links only within its own family", offer.arch),
            _ if offer.arch.sm > target.sm => {
                "code never links for an older architecture".to_owned()
            }
            _ => "SASS links only within its generation; PTX and LTO-IR carry forward".to_owned(),
        }));

    let fits_all = |&arch: &Arch| plan.misfits(arch).next().is_none();
    let own = module.offers.iter().map(|offer| offer.arch);
    let rebuild = format!("rebuild {label} with -arch={target}");
    match own
        .filter(fits_all)
        .min_by_key(|arch| arch.sm.abs_diff(target.sm))
    {
        Some(arch) => diagnostic
            .help(format!(
                "link with --arch {arch}, which every input fits, or {rebuild}"
            ))
            .fix(Fix::Arch(arch)),
        None => diagnostic.help(rebuild),
    }
}
