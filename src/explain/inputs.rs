//! Reports inputs that cannot be linked as they are.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::LinkFacts;
use super::{host_lto, tile_code};
use crate::inspect::{CandidateEntry, CodeFile, FileMember, ReadError};
use crate::link::resolve::{SymbolDefinition, SymbolRef};
use crate::link::{EntryChoice, InputModule, LinkPlan, OptionConflict};
use crate::model::{
    Arch, Backend, CodeKind, Diagnostic, DiagnosticCode, FileKind, Linkage, Severity, Suffix,
    SuggestedFix, text,
};

/// The note of a `not-relocatable` error for which `-rdc` is not the fix.
pub(super) const LINK_RESULT_NOTE: &str =
    "a device link makes non-relocatable code, which exports nothing to another link";

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let LinkFacts { prepared, plan, .. } = facts;
    let mut diagnostics: Vec<_> = prepared
        .all_faults()
        .map(ReadError::to_diagnostic)
        .collect();
    diagnostics.extend(plan.files.iter().filter_map(|file| extension_warning(file)));

    if plan.set.enabled_inputs().next().is_none() {
        let error = Diagnostic::error(DiagnosticCode::InvalidLinkSet, "the link has no input");
        diagnostics.push(error);
    }
    // If nothing is left to link, a warning or note about one input becomes an error.
    let is_left_out = |module: &InputModule| module.pick == EntryChoice::NotRelocatable;
    let nothing_left = plan.modules.iter().all(is_left_out) && prepared.all_faults().count() == 0;
    let severity = |usual| if nothing_left { Severity::Error } else { usual };

    for file in &plan.files {
        for member in file.members.iter().filter(|m| m.has_clang_offload()) {
            let diagnostic = clang_offload(&file.label_of(member), severity(Severity::Warning));
            diagnostics.push(diagnostic.about(&file.path));
        }
    }
    diagnostics.extend(host_lto::explain(facts, nothing_left));
    for file in plan.files.iter().filter(|f| f.kind != FileKind::Source) {
        let hides_code = |member: &FileMember| {
            member.has_clang_offload() || facts.lookup.is_hidden_by_host_lto(member)
        };
        if file.members.iter().any(hides_code)
            || !file.entries.is_empty()
            || !file.read_errors.is_empty()
        {
            continue;
        }
        let message = format!("{} contains no device code", file.path.display());
        let diagnostic = Diagnostic::new(
            severity(Severity::Note),
            DiagnosticCode::HostOnlyInput,
            message,
        );
        let help = "leave it out, or compile it with nvcc -dc if it should have some";
        diagnostics.push(diagnostic.help(help).about(&file.path));
    }
    let is_driver = plan.set.backend == Backend::Driver;
    diagnostics.extend(prepared.conflict.iter().map(|c| conflicting(c, plan)));
    for (index, module) in plan.modules.iter().enumerate() {
        if let Some(kernels) = &module.tile_kernels {
            let diagnostic = tile_code::explain_input(facts, module, kernels, nothing_left);
            diagnostics.extend(diagnostic);
            continue;
        }
        let diagnostic = match module.pick {
            // A damaged file may have lost the entry that would have been compatible.
            _ if !module.file.read_errors.is_empty() => continue,
            EntryChoice::Source | EntryChoice::Entries(_) => continue,
            EntryChoice::Incompatible if module.misfit.is_some() => continue,
            // A library's member is reported only if another input needs it.
            EntryChoice::NotRelocatable if module.input.only_needed && !nothing_left => continue,
            EntryChoice::NotRelocatable => {
                match reason_to_skip(facts, index).filter(|_| !nothing_left) {
                    Some(reason) => Diagnostic::new(
                        Severity::Note,
                        DiagnosticCode::NotRelocatable,
                        format!("{} is not linked: {reason}", module.label),
                    ),
                    None => not_relocatable(module, severity(Severity::Warning)),
                }
            }
            EntryChoice::NeedsLto if is_driver => needs_nvjitlink(module, plan.arch),
            EntryChoice::NeedsLto => needs_lto(module, plan),
            EntryChoice::Incompatible => no_code_for_arch(module, plan),
        };
        diagnostics.push(diagnostic.about(&module.file.path));
    }
    diagnostics
}

/// Returns a warning if the file's extension does not match its content.
pub(crate) fn extension_warning(file: &CodeFile) -> Option<Diagnostic> {
    let extensions = [
        (FileKind::Cubin, "cubin"),
        (FileKind::Ptx, "ptx"),
        (FileKind::Fatbin, "fatbin"),
        (FileKind::LtoIr, "ltoir"),
        (FileKind::TileIr, "tilebc"),
        (FileKind::Source, "cu"),
        (FileKind::Object, "o"),
        (FileKind::Archive, "a"),
        (FileKind::ThinArchive, "a"),
    ];
    let extension = file.path.extension().filter(|_| !file.is_in_memory());
    let actual = extension?.to_ascii_lowercase();
    let (claimed, _) = extensions.iter().find(|(_, usual)| actual == *usual)?;
    let (_, fitting) = extensions.iter().find(|(kind, _)| *kind == file.kind)?;
    if actual == *fitting {
        return None;
    }
    let path = file.path.display();
    let kind = file.kind;
    let message = format!("{path} has the extension of {claimed}, but its content is {kind}");
    let note = format!("it was used as {kind}; tools that rely on the extension will reject it");
    let renamed = file.path.with_extension(fitting).display().to_string();
    let help = format!("rename it to {renamed}, or fix the rule that builds it");
    let diagnostic = Diagnostic::warning(DiagnosticCode::WrongFileType, message);
    Some(diagnostic.note(note).help(help).about(&file.path))
}

/// Formats a module's entries like `SASS for sm_80 and sm_90, PTX for sm_80`.
pub(super) fn describe_contents(module: &InputModule) -> String {
    let mut by_kind: BTreeMap<CodeKind, BTreeSet<Arch>> = BTreeMap::new();
    let of_source = module.command.iter().flat_map(|own| &own.targets.listed);
    let of_source = of_source.map(|target| (target.kind, target.arch));
    let of_file = module.candidates.iter().map(|own| (own.kind, own.arch));
    for (kind, arch) in of_file.chain(of_source) {
        by_kind.entry(kind).or_default().insert(arch);
    }
    let phrase = |(kind, archs)| format!("{kind} for {}", text::list(archs, 6));
    let phrases: Vec<String> = by_kind.into_iter().map(phrase).collect();
    phrases.join(", ")
}

fn conflicting(conflict: &OptionConflict, plan: &LinkPlan) -> Diagnostic {
    let diagnostic = match conflict {
        OptionConflict::LtoWithDriver => {
            let message = "LTO was requested, but the driver's linker does not support it";
            Diagnostic::error(DiagnosticCode::DriverHasNoLto, message)
                .help("link with --no-lto, or with --linker nvjitlink")
        }
        OptionConflict::RelocatableLto => {
            let message = format!("{} cannot generate relocatable code with LTO", plan.linker);
            Diagnostic::error(DiagnosticCode::UnsupportedOption, message)
                .help("use nvJitLink 13.3 or newer; 13.0 can do it with --no-lto")
        }
    };
    diagnostic.fix(SuggestedFix::Lto(false))
}

/// Returns why it is harmless to skip a non-relocatable module, if its symbols show that it is.
fn reason_to_skip(facts: &LinkFacts, index: usize) -> Option<&'static str> {
    let mut modules = facts.resolution.modules.iter();
    let module = modules.find(|module| module.index == index)?;
    let input = facts.input(module);
    let member = input
        .member()
        .filter(|member| !member.sections.is_empty())?;
    let host = facts.lookup.host_symbols(member);
    let launches = host
        .iter()
        .any(|symbol| !symbol.is_defined && symbol.name.starts_with("__cudaPushCallConfiguration"));
    if input.file.kind.is_end_product() {
        Some("it is a fully linked binary, which loads its own code")
    } else if host
        .iter()
        .any(|symbol| symbol.is_device_link_registration())
    {
        Some("it is the result of an earlier device link")
    } else if launches {
        Some("it was built without -rdc, and launches its own kernels")
    } else {
        let is_inert = |d: SymbolDefinition| {
            matches!(d.symbol, SymbolRef::Variable(_)) && d.linkage() != Linkage::Global
        };
        (module.is_known() && module.definitions().all(is_inert))
            .then_some("it has no kernel and no device variable")
    }
}

pub(super) fn clang_offload(label: &str, severity: Severity) -> Diagnostic {
    let message = format!(
        "{label} has its device code in clang's offloading section, which CUDA's linkers skip"
    );
    let help = "compile it to PTX with clang --cuda-device-only -S, and link that; or let clang do the whole link";
    Diagnostic::new(severity, DiagnosticCode::LlvmOffloadInput, message).help(help)
}

fn not_relocatable(module: &InputModule, severity: Severity) -> Diagnostic {
    let label = &module.label;
    let message = format!("{label} contains non-relocatable code, so it is left out of the link");
    Diagnostic::new(severity, DiagnosticCode::NotRelocatable, message)
        .note("the linker silently skips such an input")
        .help(format!(
            "rebuild {label} with -rdc=true (nvcc -dc instead of -c)"
        ))
}

fn needs_lto(module: &InputModule, plan: &LinkPlan) -> Diagnostic {
    let label = &module.label;
    let target = plan.arch;
    let turn_on = match plan.set.device_link.is_some() && plan.set.lto.is_none() {
        true => "add -dlto to the build's link",
        false => "turn LTO on with --lto",
    };
    let message = format!("{label} contains only LTO-IR for {target}, and LTO is off");
    Diagnostic::error(DiagnosticCode::LtoNotEnabled, message)
        .note(format!("it contains {}", describe_contents(module)))
        .help(format!(
            "{turn_on}, or rebuild {label} with nvcc -dc -arch={target}"
        ))
        .fix(SuggestedFix::Lto(true))
}

fn needs_nvjitlink(module: &InputModule, target: Arch) -> Diagnostic {
    let label = &module.label;
    let message =
        format!("{label} contains only LTO-IR for {target}, which the driver cannot link");
    Diagnostic::error(DiagnosticCode::DriverHasNoLto, message)
        .note("the driver would report success, and leave its code out")
        .help(format!(
            "link with --linker nvjitlink, or rebuild {label} without -dlto"
        ))
        .fix(SuggestedFix::Linker(Backend::NvJitLink))
}

fn no_code_for_arch(module: &InputModule, plan: &LinkPlan) -> Diagnostic {
    let label = &module.label;
    let target = plan.arch;
    let contents = describe_contents(module);
    let message = format!("{label} has no code for {target}: it contains {contents}");
    let mut diagnostic = Diagnostic::error(DiagnosticCode::NoCodeForArch, message);

    let distance = |arch: &Arch| arch.sm.abs_diff(target.sm);
    if let Some(candidate) = module.candidates.iter().min_by_key(|c| distance(&c.arch)) {
        let CandidateEntry { kind, arch, .. } = candidate;
        diagnostic.notes.push(match (kind, arch.suffix) {
            (CodeKind::TileIr | CodeKind::Unknown(_), _) => format!("{kind} cannot be linked"),
            (_, Suffix::Specific) => format!("{arch} code links only for exactly {arch}"),
            (_, Suffix::Family) => format!("{arch} code links only within its own family"),
            _ if arch.sm > target.sm => "code never links for an older architecture".to_owned(),
            _ => "SASS links only within its generation; PTX and LTO-IR are forward compatible"
                .to_owned(),
        });
    }

    let archs = module.candidates.iter().map(|candidate| candidate.arch);
    let fitting_all = archs.filter(|&arch| plan.incompatible_modules(arch).next().is_none());
    let rebuild = format!("rebuild {label} with -arch={target}");
    match fitting_all.min_by_key(distance) {
        Some(arch) => {
            let help = format!("link with --arch {arch}, which every input supports, or {rebuild}");
            diagnostic.help(help).fix(SuggestedFix::Arch(arch))
        }
        None => diagnostic.help(rebuild),
    }
}
