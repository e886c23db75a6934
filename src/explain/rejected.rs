//! Reports inputs that the linker rejects because they are too new or malformed.

use super::assembler::{self, AssemblerError};
use super::facts::LinkFacts;
use crate::link::{InputModule, LinkerModule, log};
use crate::model::{
    Backend, CodeKind, Diagnostic, DiagnosticCode, DiagnosticLocation, FileKind, Severity,
    SuggestedFix, Version, cuda_for_ptx,
};
use crate::toolkit::linker::LinkerReply;
use crate::toolkit::packages;

/// The minor version of LTO-IR that each of these CUDA releases writes.
const LTO_IR_VERSIONS: [(u16, Version); 5] = [
    (57, Version::new(12, 1)),
    (61, Version::new(12, 4)),
    (64, Version::new(12, 9)),
    (65, Version::new(13, 0)),
    (67, Version::new(13, 4)),
];

/// Explains why the linker rejected `unit` with `reply`.
pub(super) fn explain(
    facts: &LinkFacts,
    unit: &LinkerModule,
    reply: &LinkerReply,
    causes: &[Diagnostic],
) -> Vec<Diagnostic> {
    let module = facts.prepared.module_of(unit);
    let label = &module.label;
    let log = log::whole(reply);
    let made_by = made_by(facts, unit).filter(|(_, release)| *release > facts.plan.linker.version);
    if made_by.is_some() || log.contains("newer version") {
        return vec![too_new(facts, unit, made_by).about(&module.file.path)];
    }
    let parse_errors = ["parse ", "Malformed", "container", "end of file"];
    if unit.kind == CodeKind::LtoIr && parse_errors.iter().any(|text| log.contains(text)) {
        let message =
            format!("{label} is truncated or corrupt: the linker cannot parse its LTO-IR");
        let help = "if a build is still writing it, let that finish; otherwise rebuild it";
        let diagnostic = Diagnostic::error(DiagnosticCode::IncompleteFile, message).help(help);
        return vec![diagnostic.about(&module.file.path)];
    }
    if unit.kind == CodeKind::Ptx {
        let (known, mut others): (Vec<_>, Vec<_>) = AssemblerError::all(&log)
            .partition(|error| assembler::is_explained(error.message, causes));
        // Other errors on a line that is already explained are probably consequences.
        others.retain(|other| known.iter().all(|known| known.line != other.line));
        others.truncate(10);
        let errors: Vec<_> = others
            .iter()
            .filter_map(|other| Some(ptx_error(module, unit, other.line?, other.message)))
            .collect();
        if !errors.is_empty() || !known.is_empty() {
            return errors;
        }
    }
    let message = format!("{} rejects {label}", facts.plan.linker);
    let mut diagnostic = Diagnostic::error(DiagnosticCode::LinkerError, message)
        .help("rebuild it with the linker's own toolkit");
    for line in log::lines(reply, Severity::Error) {
        diagnostic.notes.push(format!("it says: {line}"));
    }
    vec![diagnostic.about(&module.file.path)]
}

fn ptx_error(module: &InputModule, unit: &LinkerModule, line: usize, reason: &str) -> Diagnostic {
    let label = &module.label;
    let ptx = unit.ptx.first();
    let text = ptx.and_then(|ptx| ptx.lines().nth(line.checked_sub(1)?));
    if module.file.kind != FileKind::Ptx {
        let message = format!("line {line} of the PTX of {label}: {reason}");
        let mut diagnostic = Diagnostic::error(DiagnosticCode::PtxSyntaxError, message)
            .help("check its inline assembly, or rebuild it");
        if let Some(text) = text {
            diagnostic = diagnostic.note(format!("that line is: {}", text.trim()));
        }
        return diagnostic.about(&module.file.path);
    }
    let near = reason.split('\'').nth(1).filter(|token| !token.is_empty());
    let column = text.and_then(|text| Some(text[..text.rfind(near?)?].chars().count() + 1));
    let mut diagnostic = Diagnostic::error(DiagnosticCode::PtxSyntaxError, reason)
        .help(format!("fix line {line} of {label}"));
    diagnostic.location = Some(DiagnosticLocation {
        path: module.file.path.clone(),
        line,
        column,
        text: text.map(str::to_owned),
    });
    diagnostic.about(&module.file.path)
}

/// Returns a description of the unit's format, and the oldest CUDA release that is sure to read it.
fn made_by(facts: &LinkFacts, unit: &LinkerModule) -> Option<(String, Version)> {
    let entry = facts.prepared.module_of(unit).picked_entry()?;
    match entry.kind {
        CodeKind::Ptx => {
            let version = entry.version?;
            let cuda = cuda_for_ptx(version);
            Some((format!("PTX {version}, from CUDA {cuda}"), cuda))
        }
        CodeKind::Sass => {
            let cuda = facts.lookup.release_of(entry)?;
            Some((format!("SASS from CUDA {cuda}"), cuda))
        }
        _ => {
            let version = entry.version?;
            let &(known, cuda) = LTO_IR_VERSIONS
                .iter()
                .find(|(minor, _)| version <= Version::new(1, *minor))?;
            let is_exact = known == version.minor;
            let doubt = if is_exact { "" } else { " or slightly older" };
            Some((format!("LTO-IR {version}, from CUDA {cuda}{doubt}"), cuda))
        }
    }
}

fn too_new(
    facts: &LinkFacts,
    unit: &LinkerModule,
    made_by: Option<(String, Version)>,
) -> Diagnostic {
    let label = &facts.prepared.module_of(unit).label;
    let linker = &facts.plan.linker;
    let (what, needed) = made_by.unzip();
    let what = what.unwrap_or_else(|| format!("{} from a newer CUDA", unit.kind));
    let message = format!("{label} contains {what}, which is too new for {linker}");
    let diagnostic = Diagnostic::error(DiagnosticCode::InputNewerThanLinker, message);
    if linker.backend == Backend::Driver {
        let version = linker.version;
        let help = format!(
            "rebuild {label} with CUDA {version} or older, or link with --linker nvjitlink"
        );
        return diagnostic
            .help(help)
            .fix(SuggestedFix::Linker(Backend::NvJitLink));
    }
    let toolchain = facts.lookup.toolchain();
    let mut origin = format!("the linker was loaded from {}", linker.path.display());
    if let Some(toolkit) = toolchain.primary() {
        origin += &format!(" (found through {})", toolkit.origin);
    }
    let diagnostic = diagnostic.note(origin);

    let will_do = |version: Version| {
        version > linker.version && needed.is_none_or(|needed| version >= needed)
    };
    let installed = toolchain
        .toolkits()
        .filter_map(|toolkit| Some((toolkit.linker.as_ref()?.version, toolkit)))
        .filter(|(version, _)| will_do(*version));
    if let Some((version, toolkit)) = installed.max_by_key(|(version, _)| *version) {
        let root = toolkit.linker_root();
        let help = format!(
            "nvJitLink {version} is installed and can read it: link with --toolkit {}",
            root.display()
        );
        return diagnostic
            .help(help)
            .fix(SuggestedFix::Toolkit(root.to_owned()));
    }
    let versions = packages::RELEASES.iter().map(|release| release.version);
    let mut releases = versions.filter(|&version| will_do(version));
    let rebuild = format!("rebuild {label} with CUDA {}", linker.version);
    let release = match needed {
        Some(_) => releases.next_back(),
        None => releases.next(),
    };
    diagnostic.help(match release {
        Some(version) => format!(
            "run `fatscope setup --cuda {version}` and link with --toolkit \
             {version}, or {rebuild}"
        ),
        None => format!("select a newer toolkit with --toolkit DIR, or {rebuild}"),
    })
}
