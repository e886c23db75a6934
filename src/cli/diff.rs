//! `fatscope diff`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::inspect_args::DiffArgs;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::sources::Sources;
use super::stdout::{self, Out};
use super::{inputs, json, messages};
use crate::engine::code_of;
use crate::engine::shipped::Need;
use crate::inspect::{CodeFile, Fault};
use crate::listing::diff::{self, Side};
use crate::model::{Arch, Code, CodeKind, Diagnostic, Resources, name};
use crate::toolkit::{Limits, Toolchain};

#[derive(Serialize)]
struct Body<'a> {
    kind: &'static str,
    arch: [Arch; 2],
    functions: Vec<Function<'a>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    demangled: String,
    status: &'static str,
    lines_added: usize,
    lines_removed: usize,
    old: Figures,
    new: Figures,
}

#[derive(Serialize)]
struct Figures {
    registers: Option<u32>,
    stack: Option<u32>,
    shared: Option<u32>,
    code_size: Option<u32>,
}

impl From<Resources> for Figures {
    fn from(
        Resources {
            registers,
            stack,
            shared,
            code_size,
            ..
        }: Resources,
    ) -> Self {
        Self {
            registers,
            stack,
            shared,
            code_size,
        }
    }
}

pub(super) fn run(arguments: &DiffArgs) -> CommandResult {
    let (mut sources, mut diagnostics) = (Sources::new(&arguments.sources)?, Vec::new());
    let need = Need {
        architectures: arguments.arch.as_slice(),
        ptx: !arguments.sass,
        machine_code: !arguments.ptx,
        ..Need::default()
    };
    let paths = sources.files(arguments.old.iter().chain(&arguments.new));
    if paths.len() != 2 {
        return Err(Stop::usage(
            "diff takes two files",
            "name the old one, and the new one or its command",
        ));
    }
    let mut opened = Vec::new();
    for path in &paths {
        let file = inputs::open(path)?;
        diagnostics.extend(file.faults.iter().map(Fault::to_diagnostic));
        opened.extend(sources.binary_of(file, need, &mut diagnostics)?);
    }
    let Ok(files) = <[CodeFile; 2]>::try_from(opened) else {
        if arguments.json {
            json::print(&diagnostics, json::Nothing {})?;
        }
        messages::report(&diagnostics);
        return Ok(Status::of(&diagnostics));
    };
    let (kind, arch) = common_ground(&files, arguments)?;
    let toolchain = if kind == CodeKind::Ptx {
        Toolchain::empty()
    } else {
        Toolchain::find(&sources.toolkit)?
    };
    let limits = Interrupt::listen()?.limits(arguments.sources.tools.timeout);

    let spinner = messages::spinner().with_message(format!("reading the {kind}"));
    let read = |which: usize| side(&files[which], kind, arch[which], &toolchain, &limits);
    let (old, new) = rayon::join(|| read(0), || read(1));
    limits.cancel.check()?;
    let diffs = diff::compare(&old?, &new?);
    spinner.finish_and_clear();

    if arguments.json {
        let functions = diffs.iter().map(|diff| Function {
            name: &diff.name,
            demangled: name::demangle(&diff.name),
            status: diff.status.slug(),
            lines_added: diff.lines_added,
            lines_removed: diff.lines_removed,
            old: diff.old.into(),
            new: diff.new.into(),
        });
        json::print(
            &diagnostics,
            Body {
                kind: kind.slug(),
                arch,
                functions: functions.collect(),
            },
        )?;
    } else {
        let mut out = Out::new();
        let [old, new] =
            [0, 1].map(|which| format!("{} ({})", files[which].path.display(), arch[which]));
        out.line(messages::STRONG, &format!("{kind} of {old} against {new}"))?;
        out.finish()?;
        Out::page(diff::page(&diffs, stdout::name_width(0)))?;
    }
    messages::report(&diagnostics);
    Ok(Status::of(&diagnostics))
}

/// PTX if both have some, else SASS, else LTO-IR; for the newest architecture that both have, or
/// else the newest of each.
fn common_ground(
    files: &[CodeFile; 2],
    arguments: &DiffArgs,
) -> Result<(CodeKind, [Arch; 2]), Stop> {
    let kinds = [
        (CodeKind::Ptx, !arguments.sass),
        (CodeKind::Sass, !arguments.ptx),
        (CodeKind::LtoIr, !arguments.sass),
    ];
    for (kind, _) in kinds.into_iter().filter(|(_, is_allowed)| *is_allowed) {
        let [old, new] = files.each_ref().map(|file| {
            let archs = file
                .entries
                .iter()
                .filter(|entry| entry.kind == kind)
                .map(|entry| entry.arch);
            archs
                .filter(|&arch| arguments.arch.is_none_or(|wanted| wanted.selects(arch)))
                .collect::<BTreeSet<_>>()
        });
        let shared = old.intersection(&new).last();
        if let Some((&old, &new)) = shared.or(old.last()).zip(shared.or(new.last())) {
            return Ok((kind, [old, new]));
        }
    }
    let message = format!(
        "{} and {} have no such code in common",
        files[0].path.display(),
        files[1].path.display()
    );
    Err(Diagnostic::error(Code::NoMatch, message)
        .help("`fatscope list` shows what each holds")
        .into())
}

fn side(
    file: &CodeFile,
    kind: CodeKind,
    arch: Arch,
    toolchain: &Toolchain,
    limits: &Limits,
) -> Result<Side, Diagnostic> {
    let mut side = Side::default();
    for entry in file
        .all_entries()
        .filter(|entry| entry.arch == arch && !entry.is_spare_copy())
    {
        if entry.kind == CodeKind::Sass {
            side.add_resources(&entry.symbols()?.functions);
        }
        match kind {
            _ if entry.kind != kind => {}
            CodeKind::Sass => side.add_sass(&code_of(entry, None, toolchain, limits)?),
            _ => side.add_ptx(&code_of(entry, None, toolchain, limits)?),
        }
    }
    Ok(side)
}
