//! A link set from a real build's device link. Build files are only read: nothing in them is run.

pub(crate) mod cmake;
pub(crate) mod command;

use std::path::{Path, PathBuf};

use super::{Plan, is_linkable};
use crate::inspect;
use crate::model::{Code, Diagnostic, FileKind, Severity, text};
use crate::project::{Input, LinkSet};
use crate::toolkit::Context;

pub(crate) struct Import {
    pub set: LinkSet,
    /// On what was left out.
    pub note: Option<Diagnostic>,
}

pub(crate) fn is_build_folder(path: &Path) -> bool {
    path.join("CMakeCache.txt").is_file()
}

pub(crate) fn from_build(
    folder: &Path,
    target: Option<&str>,
    context: Context,
) -> Result<Import, Diagnostic> {
    let mut links = cmake::device_links(folder);
    let names = text::list(links.iter().map(|link| &link.target), 20);
    links.retain(|link| target.is_none_or(|wanted| link.target == wanted));
    match &links[..] {
        [link] => from_command(&link.words, &link.folder, context),
        [] if names.is_empty() => {
            Err(
                failure(format!("{} has no CUDA device link", folder.display())).help(
                    "configure it with CMake for Ninja or Make, and set \
                     CUDA_SEPARABLE_COMPILATION on a target",
                ),
            )
        }
        _ => {
            let message = format!(
                "the targets with a device link in {} are {names}",
                folder.display()
            );
            Err(Diagnostic::error(Code::Usage, message).help("choose one with --target NAME"))
        }
    }
}

/// `words` are an `nvcc -dlink` or `nvlink` command, to be run in `folder`.
pub(crate) fn from_command(
    words: &[String],
    folder: &Path,
    context: Context,
) -> Result<Import, Diagnostic> {
    let parsed = command::parse(words, folder).map_err(failure)?;
    let mut set = parsed.set;
    let mut seen = std::collections::HashSet::new();
    let paths = parsed
        .files
        .into_iter()
        .filter(|path| !is_device_runtime(path) && seen.insert(path.clone()));
    set.inputs = paths.filter_map(input_for).collect();
    if set.inputs.is_empty() {
        return Err(
            failure("the device link names no file with relocatable device code")
                .help("compile with -dc or -rdc=true"),
        );
    }
    add_device_runtime_if_needed(&mut set, parsed.device_runtime, context);
    let note = (!parsed.unfound.is_empty()).then(|| {
        let flags = text::list(parsed.unfound.iter().map(|name| format!("-l{name}")), 8);
        let message = format!("no -L folder has a static library for {flags}");
        Diagnostic::new(Severity::Note, Code::LibraryLeftOut, message)
            .help("if one has device code, build it or add its folder, and import again")
    });
    Ok(Import { set, note })
}

fn failure(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::ImportFailed, message)
}

pub(super) fn is_device_runtime(path: &Path) -> bool {
    path.file_stem()
        .is_some_and(|stem| stem == "libcudadevrt" || stem == "cudadevrt")
}

/// `None` for a file with only host or final code. One that is not built yet is expected.
fn input_for(path: PathBuf) -> Option<Input> {
    let only_needed = match inspect::open(&path) {
        Ok(file) => is_linkable(&file).then_some(matches!(
            file.kind,
            FileKind::Archive | FileKind::ThinArchive
        ))?,
        Err(fault) if fault.is_foreign_file() => return None,
        Err(_) => {
            let name = path.file_name()?.to_string_lossy();
            let is_host_object = [".c.o", ".cc.o", ".cpp.o", ".cxx.o"]
                .iter()
                .any(|ending| name.ends_with(ending));
            (!is_host_object && !name.contains(".so")).then_some(name.ends_with(".a"))?
        }
    };
    Some(Input {
        only_needed,
        ..Input::new(path)
    })
}

/// nvJitLink would link all of it, and grow a 7 KB cubin to 195 KB.
fn add_device_runtime_if_needed(set: &mut LinkSet, named: Option<PathBuf>, context: Context) {
    let from_toolkit = || {
        context
            .toolchain
            .toolkits()
            .find_map(|toolkit| toolkit.cudadevrt.clone())
    };
    let (Some(path), Ok(linker)) = (named.or_else(from_toolkit), context.toolchain.nvjitlink())
    else {
        return;
    };
    set.inputs.push(Input {
        only_needed: true,
        ..Input::new(path.clone())
    });
    let plan = Plan::new(set, linker, context);
    if plan.unreadable.is_empty() && !plan.modules.iter().any(|module| module.file.path == path) {
        set.inputs.pop();
    }
}
