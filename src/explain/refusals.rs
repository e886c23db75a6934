//! Inputs that the linker will not even read: too new for it, or not well formed.

use super::assembler::{self, Complaint};
use super::facts::Facts;
use crate::link::{Unit, log};
use crate::model::{
    Backend, Code, CodeKind, Diagnostic, FileKind, Fix, Location, Severity, Version, cuda_for_ptx,
};
use crate::toolkit::linker::Reply;
use crate::toolkit::packages;

/// The version of LTO-IR that each of these releases writes.
const LTO_IR_VERSIONS: [(u16, Version); 5] = [
    (57, Version::new(12, 1)),
    (61, Version::new(12, 4)),
    (64, Version::new(12, 9)),
    (65, Version::new(13, 0)),
    (67, Version::new(13, 4)),
];

/// `reply` is the linker's answer to being given `unit`.
pub(super) fn explain(
    facts: &Facts,
    unit: &Unit,
    reply: &Reply,
    causes: &[Diagnostic],
) -> Vec<Diagnostic> {
    let (module, said) = (facts.prepared.module_of(unit), log::whole(reply));
    let made_by = made_by(facts, unit).filter(|(_, release)| *release > facts.plan.linker.version);
    let mut diagnostics = if made_by.is_some() || said.contains("newer version") {
        vec![too_new(facts, unit, made_by)]
    } else if unit.kind == CodeKind::LtoIr
        && ["parse ", "Malformed", "container", "end of file"]
            .iter()
            .any(|word| said.contains(word))
    {
        let message = format!(
            "{} is cut short or damaged: the linker cannot parse its LTO-IR",
            module.label
        );
        vec![
            Diagnostic::error(Code::IncompleteFile, message)
                .help("if a build is still writing it, let that finish; otherwise rebuild it"),
        ]
    } else {
        let all = Vec::from_iter(Complaint::all(&said).filter(|_| unit.kind == CodeKind::Ptx));
        let (known, others): (Vec<&Complaint>, _) = all
            .iter()
            .partition(|complaint| assembler::is_explained(complaint.words, causes));
        // A line that has a cause may bring further complaints.
        let others = others
            .into_iter()
            .filter(|other| known.iter().all(|known| known.line != other.line));
        let errors = Vec::from_iter(
            others
                .take(10)
                .filter_map(|other| Some(ptx_error(facts, unit, other.line?, other.words))),
        );
        if errors.is_empty() && !known.is_empty() {
            return errors;
        }
        errors
    };
    if diagnostics.is_empty() {
        let message = format!("{} refuses {}", facts.plan.linker, module.label);
        let mut diagnostic = Diagnostic::error(Code::LinkerError, message)
            .help("rebuild it with the linker's own toolkit");
        diagnostic.notes.extend(
            log::lines(reply, Severity::Error)
                .into_iter()
                .map(|line| format!("it says: {line}")),
        );
        diagnostics.push(diagnostic);
    }
    diagnostics
        .into_iter()
        .map(|diagnostic| diagnostic.about(&module.file.path))
        .collect()
}

fn ptx_error(facts: &Facts, unit: &Unit, line: usize, words: &str) -> Diagnostic {
    let module = facts.prepared.module_of(unit);
    let text = unit
        .ptx
        .first()
        .and_then(|text| text.lines().nth(line.checked_sub(1)?));
    if module.file.kind != FileKind::Ptx {
        let message = format!("line {line} of the PTX of {}: {words}", module.label);
        let mut diagnostic = Diagnostic::error(Code::PtxSyntaxError, message)
            .help("look at its inline assembly, or rebuild it");
        diagnostic
            .notes
            .extend(text.map(|text| format!("that line is: {}", text.trim())));
        return diagnostic;
    }
    let near = words.split('\'').nth(1).filter(|token| !token.is_empty());
    let column = text
        .zip(near)
        .and_then(|(text, token)| Some(text[..text.rfind(token)?].chars().count() + 1));
    let mut diagnostic = Diagnostic::error(Code::PtxSyntaxError, words)
        .help(format!("mend line {line} of {}", module.label));
    diagnostic.location = Some(Location {
        path: module.file.path.clone(),
        line,
        column,
        text: text.map(str::to_owned),
    });
    diagnostic
}

/// In words, and as the oldest release that is sure to read it.
fn made_by(facts: &Facts, unit: &Unit) -> Option<(String, Version)> {
    let module = facts.prepared.module_of(unit);
    let entry = module.file.entry(*module.picked().first()?);
    match entry.kind {
        CodeKind::Ptx => entry.version.map(|ptx| {
            (
                format!("PTX {ptx}, from CUDA {}", cuda_for_ptx(ptx)),
                cuda_for_ptx(ptx),
            )
        }),
        CodeKind::Sass => facts
            .lookup
            .release_of(entry)
            .map(|cuda| (format!("SASS from CUDA {cuda}"), cuda)),
        _ => {
            let version = entry.version?;
            let &(known, cuda) = LTO_IR_VERSIONS
                .iter()
                .find(|(minor, _)| version <= Version::new(1, *minor))?;
            let doubt = if known == version.minor {
                ""
            } else {
                " or a little older"
            };
            Some((format!("LTO-IR {version}, from CUDA {cuda}{doubt}"), cuda))
        }
    }
}

fn too_new(facts: &Facts, unit: &Unit, made_by: Option<(String, Version)>) -> Diagnostic {
    let (label, linker) = (&facts.prepared.module_of(unit).label, &facts.plan.linker);
    let (what, needed) = made_by.unzip();
    let what = what.unwrap_or_else(|| format!("{} from a newer CUDA", unit.kind));
    let message = format!("{label} holds {what}, which is too new for {linker}");
    if linker.backend == Backend::Driver {
        let version = linker.version;
        let help = format!(
            "rebuild {label} with CUDA {version} or older, or link with --linker nvjitlink"
        );
        return Diagnostic::error(Code::InputNewerThanLinker, message)
            .help(help)
            .fix(Fix::Linker(Backend::NvJitLink));
    }
    let toolchain = facts.lookup.toolchain();
    let origin = toolchain
        .primary()
        .map(|toolkit| format!(" (found through {})", toolkit.origin));
    let diagnostic = Diagnostic::error(Code::InputNewerThanLinker, message).note(format!(
        "the linker was loaded from {}{}",
        linker.path.display(),
        origin.unwrap_or_default()
    ));

    let will_do = |version: Version| {
        version > linker.version && needed.is_none_or(|needed| version >= needed)
    };
    let installed = toolchain
        .toolkits()
        .filter_map(|toolkit| Some((toolkit.linker.as_ref()?.version, toolkit)));
    if let Some((version, toolkit)) = installed
        .filter(|(version, _)| will_do(*version))
        .max_by_key(|(version, _)| *version)
    {
        let root = toolkit.linker_root();
        let help = format!(
            "nvJitLink {version} is installed, and reads it: link with --toolkit {}",
            root.display()
        );
        return diagnostic.help(help).fix(Fix::Toolkit(root.to_owned()));
    }
    let mut releases = packages::RELEASES
        .iter()
        .map(|release| release.version)
        .filter(|&version| will_do(version));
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
        None => format!("name a newer toolkit with --toolkit DIR, or {rebuild}"),
    })
}
