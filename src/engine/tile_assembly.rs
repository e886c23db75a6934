//! Compiles the Tile IR of a file to cubins, as the driver would when it loads the file.

use super::{DeviceCode, EmitFormat};
use crate::explain;
use crate::inspect::{self, CodeFile, EntryPurpose, EntryRef, ReadError, choose};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, OptionValues, text};
use crate::project::UnappliedOption;
use crate::toolkit::{ToolContext, ToolError, driver, tile_tools};

/// The target of bare bytecode on a machine with no GPU for it.
const DEFAULT_ARCH: Arch = Arch::plain(90);

pub(crate) struct AssembledTileIr {
    pub code: Vec<u8>,
    pub arch: Arch,
    /// The name and the release of tileiras.
    pub compiler: String,
    pub diagnostics: Vec<Diagnostic>,
}

/// Compiles the file's one module of Tile IR to a cubin, or to the PTX that is assembled into it.
pub(crate) fn compile(
    file: &CodeFile,
    arch: Option<Arch>,
    options: &OptionValues,
    emit: EmitFormat,
    context: ToolContext,
) -> Result<AssembledTileIr, Diagnostic> {
    let path = file.path.display();
    let all = modules(file, arch);
    let [entry] = all[..] else {
        let message = format!("{path} has {} of Tile IR", text::count(all.len(), "module"));
        let help = format!("write them out with `fatscope extract {path} --kind tileir -o DIR`");
        let error = Diagnostic::error(DiagnosticCode::WrongFileType, message);
        return Err(error.help(help).about(&file.path));
    };
    if emit == EmitFormat::LtoIr {
        let error = Diagnostic::error(
            DiagnosticCode::NoLtoIr,
            "Tile IR does not compile to LTO-IR",
        );
        return Err(error.help("ask for a .cubin or .ptx"));
    }
    // tileiras keeps its PTX only beside line information.
    let has_lines = emit == EmitFormat::Ptx || options.has("lineinfo");
    let mut assembled = assemble(entry, arch, has_lines, context)?;
    if emit == EmitFormat::Ptx {
        let Some(ptx) = DeviceCode::of_cubin(&assembled.code).embedded_ptx(None)? else {
            let message = format!("{path} has no source locations, so tileiras keeps no PTX");
            return Err(Diagnostic::error(DiagnosticCode::NoPtx, message).help("ask for a .cubin"));
        };
        assembled.code = ptx.into_bytes();
    }
    let mut unapplied = Vec::new();
    for setting in options.settings().filter(|it| it.name != "lineinfo") {
        let reason = "the input is Tile IR, which tileiras compiles as it is";
        unapplied.push(UnappliedOption::new(format!("--{}", setting.name), reason));
    }
    assembled.diagnostics = explain::not_applied(&unapplied);
    let read_errors = file.read_errors.iter().map(ReadError::to_diagnostic);
    assembled.diagnostics.extend(read_errors);
    Ok(assembled)
}

/// Compiles one entry. Without `arch`, it is compiled for the target in its fatbin's header.
fn assemble(
    entry: EntryRef,
    arch: Option<Arch>,
    has_lines: bool,
    context: ToolContext,
) -> Result<AssembledTileIr, Diagnostic> {
    let arch = arch.unwrap_or_else(|| default_arch(entry));
    let path = &entry.file.path;
    context.stage(format!("compiling {} with tileiras", path.display()));
    match tile_tools::assemble(&entry.bytes()?, arch, has_lines, context) {
        Ok((code, compiler)) => Ok(AssembledTileIr {
            code,
            arch,
            compiler,
            diagnostics: Vec::new(),
        }),
        Err(ToolError::Failed { tool, message }) if message.contains("--gpu-name") => {
            let message = format!("{tool} cannot compile for {arch}");
            let oldest = Arch::OLDEST_FOR_TILE_IR;
            let help = format!("Tile IR needs {oldest} or later; `tileiras --help` lists the GPUs");
            Err(Diagnostic::error(DiagnosticCode::UnsupportedArch, message).help(help))
        }
        Err(error @ ToolError::Failed { .. }) => {
            let help = "tileiras needs the NVVM and ptxas of its own release, \
                        which `fatscope setup --tile` installs";
            let note = format!("while compiling {} of {}", entry.label(), path.display());
            Err(error.to_diagnostic().note(note).help(help).about(path))
        }
        Err(error) => Err(error.into()),
    }
}

/// Returns a cubin with source lines, or without them if tileiras cannot add any.
pub(crate) fn assemble_for_reading(
    entry: EntryRef,
    arch: Option<Arch>,
    context: ToolContext,
) -> Result<Vec<u8>, Diagnostic> {
    let assembled = match assemble(entry, arch, true, context) {
        Err(error) if error.code == DiagnosticCode::ToolFailed => {
            assemble(entry, arch, false, context)
        }
        result => result,
    };
    Ok(assembled?.code)
}

/// Returns a file with a cubin for each fatbin of Tile IR and each of the architectures.
pub(crate) fn assemble_file(
    file: &CodeFile,
    architectures: &[Arch],
    context: ToolContext,
) -> Result<CodeFile, Diagnostic> {
    let mut cubins = Vec::new();
    for index in 0..architectures.len().max(1) {
        let arch = architectures.get(index).copied();
        for entry in modules(file, arch) {
            let cubin = assemble_for_reading(entry, arch, context)?;
            cubins.push(inspect::open_bytes(&file.path, cubin.into())?);
        }
    }
    Ok(CodeFile::compiled_from(&file.path, cubins))
}

/// Returns the Tile IR of each fatbin that is nearest to the architecture.
fn modules(file: &CodeFile, arch: Option<Arch>) -> Vec<EntryRef<'_>> {
    let mut found = Vec::new();
    for fatbin in &file.fatbins {
        let entries = file.entries_in(fatbin.entries.clone());
        found.extend(choose(entries, EntryPurpose::Show(CodeKind::TileIr, arch)));
    }
    found
}

fn default_arch(entry: EntryRef) -> Arch {
    if entry.has_header() {
        return entry.arch;
    }
    let gpu = driver::find().ok().map(|driver| driver.gpu.arch);
    gpu.filter(|&gpu| gpu >= entry.arch).unwrap_or(DEFAULT_ARCH)
}
