//! Compiles a source whose command has `--enable-tile`, for which nvcc makes a second fatbin.

use std::path::Path;
use std::sync::Arc;

use super::run::CompileRun;
use super::with_nvcc::NvccSteps;
use crate::inspect::{self, CodeFile, ReadError};
use crate::model::{Arch, CodeKind};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::nvcc::Nvcc;
use crate::toolkit::{CompilerOutput, ToolError, tile_tools};

/// tileiras gives no reason when it fails.
const ASSEMBLER_FAILED: &str = "failed to compile Tile IR program";

/// What became of a source's Tile code.
#[derive(Default)]
pub(crate) struct CompiledTileCode {
    /// Both of nvcc's fatbins.
    pub fatbins: Option<Arc<CodeFile>>,
    /// The Tile kernels that are not in the compile's output.
    pub left_out: Vec<String>,
    pub shortfall: Option<TileShortfall>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TileShortfall {
    /// Only the ordinary code was compiled, because there is no tileiras.
    NoAssembler,
    /// tileiras failed with line information, as it does with the NVVM of another release.
    NoLines,
    /// The output is PTX or LTO-IR, which cannot hold Tile code.
    OtherForm,
    /// nvcc drops Tile code for every architecture that was asked for.
    OldTarget,
}

impl CompiledTileCode {
    /// Returns the Tile fatbin as a file of this name, if it has a kernel that the output lacks.
    pub fn as_file(&self, name: &Path) -> Result<Option<CodeFile>, ReadError> {
        let Some(file) = self.fatbins.as_ref().filter(|_| !self.left_out.is_empty()) else {
            return Ok(None);
        };
        let mut parts = Vec::new();
        let entries = file.fatbins.last().map(|last| last.entries.clone());
        for entry in file.entries_in(entries.unwrap_or_default()) {
            let bytes = entry.as_fatbin()?.map_or_else(|| entry.bytes(), Ok)?;
            parts.push(inspect::open_bytes(name, bytes.into())?);
        }
        Ok(Some(CodeFile::compiled_from(name, parts)))
    }
}

impl CompileRun<'_> {
    /// Fills `tile`, and returns the output of the goal: both fatbins, or one cubin.
    pub(super) fn with_tile_code(
        &self,
        nvcc: &Nvcc,
        tile: &mut CompiledTileCode,
    ) -> Result<CompilerOutput, ToolError> {
        let is_packed = !self.goal.fatbin_targets.is_empty();
        if !is_packed && self.goal.output != OutputKind::Cubin {
            tile.shortfall = Some(TileShortfall::OtherForm);
            return self.with_nvcc(nvcc, NvccSteps::Ordinary);
        }
        let mut result = self.with_nvcc(nvcc, NvccSteps::WithTileCode)?;
        let mut nvcc = nvcc.clone();
        if lacks_assembler(&result) {
            let Some(assembler) = tile_tools::assemblers(self.context.toolchain).next() else {
                tile.shortfall = Some(TileShortfall::NoAssembler);
                return self.without_tile_code(&nvcc);
            };
            nvcc = nvcc.borrowing(assembler);
            result = self.with_nvcc(&nvcc, NvccSteps::WithTileCode)?;
        }
        if result.output.is_none() && result.log.contains(ASSEMBLER_FAILED) {
            let plain = self.with_nvcc(&nvcc, NvccSteps::WithTileCodeAndNoLines)?;
            if plain.output.is_some() {
                tile.shortfall = Some(TileShortfall::NoLines);
                result = plain;
            }
        }
        let Some(bytes) = result.output.clone() else {
            return Ok(result);
        };
        let unreadable = |error: ReadError| {
            let message = format!("its output is unreadable: {}", error.cause);
            ToolError::failed(format!("nvcc {}", nvcc.version), message)
        };
        let file = inspect::open_bytes(&self.file.path, bytes.into()).map_err(unreadable)?;
        if file
            .entries
            .iter()
            .all(|entry| entry.arch < Arch::OLDEST_FOR_TILE_IR)
        {
            tile.shortfall = Some(TileShortfall::OldTarget);
        }
        let is_for_link = self.goal.link_options.is_some();
        if is_for_link || !is_packed {
            let fatbins = file.fatbins.iter();
            let kernels = fatbins.filter_map(|fatbin| file.tile_kernels(fatbin));
            tile.left_out = kernels.flatten().collect();
        }
        if !is_packed {
            result.output = one_cubin(&file, tile, is_for_link).map_err(unreadable)?;
        }
        tile.fatbins = Some(Arc::new(file));
        Ok(result)
    }

    /// nvcc 13.4 crashes in this mode on a source that launches a Tile kernel.
    fn without_tile_code(&self, nvcc: &Nvcc) -> Result<CompilerOutput, ToolError> {
        let result = self.with_nvcc(nvcc, NvccSteps::Ordinary)?;
        let requirement = "compiling Tile code needs NVIDIA's tileiras";
        match result.output {
            Some(_) => Ok(result),
            None => Err(tile_tools::missing(self.context.toolchain, requirement)),
        }
    }
}

/// Returns true if nvcc's shell did not find tileiras. Each shell words that differently.
fn lacks_assembler(result: &CompilerOutput) -> bool {
    let mut lines = result.log.lines().filter(|line| line.contains("tileiras"));
    result.output.is_none()
        && lines.any(|line| line.contains("not found") || line.contains("not recognized"))
}

/// Returns the ordinary cubin, or the Tile cubin if only that has kernels and no link follows.
fn one_cubin(
    file: &CodeFile,
    tile: &mut CompiledTileCode,
    is_for_link: bool,
) -> Result<Option<Vec<u8>>, ReadError> {
    let mut cubins = file.all_entries().filter(|it| it.kind == CodeKind::Sass);
    let Some(mut chosen) = cubins.next() else {
        return Ok(None);
    };
    if !is_for_link && !tile.left_out.is_empty() {
        let second = cubins.next();
        let functions = chosen.symbols()?.functions;
        if second.is_none() || functions.iter().all(|function| !function.kernel) {
            chosen = second.unwrap_or(chosen);
            tile.left_out.clear();
        }
    }
    chosen.bytes().map(Some)
}
