//! Finds the kernel stubs and registration functions that the loader binds to another file's copy.

use std::collections::{BTreeMap, HashSet};
use std::env::consts::ARCH;

use goblin::elf::sym::{STT_FUNC, STV_DEFAULT};

use super::facts::Interposition;
use super::file::LoadableFile;
use super::process::ProcessModel;
use crate::format::dynamic_relocations::BindingKind;
use crate::format::host::HostElf;
use crate::format::{FormatError, PayloadUnpacker};
use crate::inspect::{self, SymbolDepth};
use crate::model::name::{REGISTRATION_PREFIX, is_mangled};

/// Checks the loaded files from `first` on.
pub(super) fn interpositions(model: &ProcessModel, first: usize) -> Vec<Interposition> {
    let has_device_code = |index: usize| model.loaded[index].file.has_device_code;
    let with_code: Vec<_> = (0..model.loaded.len())
        .filter(|&it| has_device_code(it))
        .collect();
    let mut found = Vec::new();
    for &loser in with_code
        .iter()
        .filter(|&&it| it >= first && with_code.len() > 1)
    {
        let file = &model.loaded[loser].file;
        let mut lost: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
        for &(index, kind) in &file.references {
            let symbol = file.symbols.get(index as usize);
            let is_shared = |&other: &usize| {
                other != loser
                    && model.loaded[other]
                        .file
                        .definition(symbol.name, None)
                        .is_some()
            };
            if symbol.is_exported()
                && symbol.kind == STT_FUNC
                && symbol.visibility == STV_DEFAULT
                && with_code.iter().any(is_shared)
                && let Some(winner) = model.provider(loser, &symbol, kind)
                && winner != loser
                && has_device_code(winner)
            {
                lost.entry(winner).or_default().push(index);
            }
        }
        for (winner, indices) in lost {
            let names = indices.iter().map(|&it| file.symbols.get(it as usize).name);
            let registrations = names.filter(|name| name.starts_with(REGISTRATION_PREFIX));
            let mut symbols: Vec<String> = registrations.map(str::to_owned).collect();
            // With one runtime, it does not matter whose stub takes the launch from it.
            if symbols.is_empty() && runtime_of(model, winner) != runtime_of(model, loser) {
                symbols = launched_kernels(file, &indices).unwrap_or_default();
            }
            if !symbols.is_empty() {
                found.push(Interposition {
                    winner: model.loaded[winner].path.clone(),
                    loser: model.loaded[loser].path.clone(),
                    symbols,
                });
            }
        }
    }
    found
}

/// Returns the file whose CUDA runtime a file uses, or `None` if its host supplies that.
fn runtime_of(model: &ProcessModel, index: usize) -> Option<usize> {
    let file = &model.loaded[index].file;
    for &(symbol, kind) in &file.references {
        let symbol = file.symbols.get(symbol as usize);
        if symbol.name == "__cudaRegisterFatBinary" {
            return model.provider(index, &symbol, kind);
        }
    }
    Some(index)
}

/// Returns the kernels among the `lost` symbols whose stubs the file's own code calls. A launch is
/// safe if its stub is inlined, or if the function around it is also taken from the other file.
fn launched_kernels(file: &LoadableFile, lost: &[u32]) -> Result<Vec<String>, FormatError> {
    let symbol_at = |index: u32| file.symbols.get(index as usize);
    let region = file.region()?;
    let elf = HostElf::parse(&region)?;
    let mut stubs = lost.to_vec();
    // This spares most files the unpacking of their code.
    stubs.retain(|&index| file.may_register(symbol_at(index).name));
    if stubs.is_empty() {
        return Ok(Vec::new());
    }
    let mut relocations = elf.dynamic_relocations()?;
    relocations.retain(|relocation| stubs.contains(&relocation.symbol));
    if ARCH == "x86_64" {
        let mut calls = elf.calls_through(&relocations.iter().map(|it| it.slot).collect())?;
        calls.retain(|&(_, address)| {
            let mut functions = lost.iter().map(|&index| symbol_at(index));
            !functions.any(|it| address.checked_sub(it.value).is_some_and(|at| at < it.size))
        });
        relocations.retain(|relocation| calls.iter().any(|&(slot, _)| slot == relocation.slot));
    } else {
        relocations.retain(|relocation| relocation.kind == BindingKind::Lazy);
    }
    let called = relocations.iter().map(|it| symbol_at(it.symbol).name);
    Ok(kernels_among(file, called.collect()))
}

/// A mangled name in the file's constants is proof enough. A plain one can be any string.
fn kernels_among(file: &LoadableFile, names: HashSet<&str>) -> Vec<String> {
    let (mut kernels, mut plain): (Vec<&str>, Vec<&str>) =
        names.into_iter().partition(|name| is_mangled(name));
    if !plain.is_empty()
        && let Ok(code) = inspect::open(&file.path)
    {
        let mut unpacker = PayloadUnpacker::default();
        for entry in code.entries_in(0..code.entries.len()) {
            let symbols = entry.symbols_with(&mut unpacker, SymbolDepth::Resources);
            let functions = symbols.unwrap_or_default().functions;
            let is_kernel = |name: &mut &str| functions.iter().any(|f| f.kernel && f.name == *name);
            kernels.extend(plain.extract_if(.., is_kernel));
        }
    }
    kernels.sort_unstable();
    kernels.into_iter().map(str::to_owned).collect()
}
