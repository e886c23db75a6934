//! Reads the code of paired functions, to decide their status and to diff them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::change::{ChangeStatus, SymbolChange};
use super::items::ComparedSymbol;
use super::tile_ir_diff;
use crate::code::diff::{self, LineDiff, LineEdit};
use crate::code::{self, Routine};
use crate::engine::{CodeUsage, DeviceCode};
use crate::format::cubin::{HashedCubin, HashedFunction};
use crate::format::data::{self, DataItem, Digest, DigestScheme};
use crate::inspect::CodeFile;
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, name, text};
use crate::platform::parallel;
use crate::toolkit::ToolContext;

/// The code and the referenced data of one version of a function.
struct FunctionCode<'a> {
    routine: Routine,
    data: Vec<&'a DataItem<'a>>,
    data_digest: Digest,
    /// All data of its module, and the indices of the items that the code refers to directly.
    module_data: &'a [DataItem<'a>],
    roots: Vec<usize>,
    body: Option<&'a HashedFunction>,
}

pub(super) struct CodeComparer<'a> {
    pub files: [Arc<CodeFile>; 2],
    pub usage: CodeUsage,
    pub keeps_diffs: bool,
    pub scheme: DigestScheme,
    pub context: ToolContext<'a>,
}

impl CodeComparer<'_> {
    pub fn compare(&self, changes: Vec<&mut SymbolChange>) -> Result<(), Diagnostic> {
        let total = text::count(changes.len(), "function");
        let mut by_entries: BTreeMap<_, Vec<&mut SymbolChange>> = BTreeMap::new();
        for change in changes {
            let entries = change.map_sides(|item| item.entry);
            by_entries.entry(entries).or_default().push(change);
        }
        let batches = by_entries.into_values().flat_map(|changes| {
            DeviceCode::batches(changes, |change| match change.item().kind {
                CodeKind::Sass => change.item().size,
                _ => 0,
            })
        });
        let batches: Vec<_> = batches.map(Mutex::new).collect();
        let done = AtomicUsize::new(0);
        parallel::try_map(&batches, |batch| {
            let mut batch = batch.lock().unwrap_or_else(PoisonError::into_inner);
            let number = text::number(done.fetch_add(batch.len(), Ordering::Relaxed) + 1);
            let stage = format!("reading the code of {number} of {total}");
            self.context.stage(stage);
            self.compare_batch(&mut batch)
        })?;
        Ok(())
    }

    /// Compares a batch of functions, which all belong to one entry on each side.
    fn compare_batch(&self, batch: &mut [&mut SymbolChange]) -> Result<(), Diagnostic> {
        if batch.iter().any(|it| it.item().kind == CodeKind::TileIr) {
            return tile_ir_diff::add_to(batch, &self.files, self.keeps_diffs, self.context);
        }
        let mut routines = [HashMap::new(), HashMap::new()];
        let mut loaded = parallel::try_map(&[0, 1], |&side| self.load(side, batch))?;
        let mut modules = Vec::new();
        for (side, routines) in loaded.iter_mut().zip(&mut routines) {
            modules.push(
                side.as_mut()
                    .map(|side| side.open(routines, self.scheme))
                    .transpose()?,
            );
        }
        for change in batch {
            self.context.limits.cancel.check()?;
            let [old, new] = [0, 1].map(|side| {
                let (module, item) = modules[side].as_ref().zip(change.sides[side].as_ref())?;
                let reading = module.read(item, &mut routines[side]);
                Some(reading.ok_or_else(|| unreadable_code(item)))
            });
            let mut drawing = match (old.transpose()?, new.transpose()?) {
                (old, new) if change.has_snapshot_side() => {
                    compare_with_snapshot(change, old.or(new).as_ref(), self.scheme);
                    continue;
                }
                (Some(old), Some(new)) => compare_code(change, &old, &new),
                (Some(old), None) => diff::diff_one_side(&old.routine, LineEdit::Removed),
                (None, Some(new)) => diff::diff_one_side(&new.routine, LineEdit::Added),
                (None, None) => LineDiff::default(),
            };
            change.lines = Some((
                drawing.count(LineEdit::Added),
                drawing.count(LineEdit::Removed),
            ));
            change.opcodes = std::mem::take(&mut drawing.opcodes);
            change.diff = self.keeps_diffs.then_some(drawing);
        }
        Ok(())
    }

    /// Returns `None` if this side has no code, because it lacks the functions or is a snapshot.
    fn load(
        &self,
        side: usize,
        batch: &[&mut SymbolChange],
    ) -> Result<Option<LoadedEntry<'_>>, Diagnostic> {
        let items = batch.iter().flat_map(|change| &change.sides[side]);
        let Some(first) = items.clone().find(|item| !item.is_from_snapshot) else {
            return Ok(None);
        };
        let code = DeviceCode::of_entry(self.files[side].entry(first.entry)).used_for(self.usage);
        if first.kind != CodeKind::Sass {
            return Ok(Some(LoadedEntry::Ptx(code.text(None, self.context)?)));
        }
        let all = code.functions()?;
        let wanted = items.filter_map(|item| all.get(item.index).cloned());
        let wanted: Vec<_> = wanted.collect();
        let routines = code.routines(&wanted, self.context)?;
        Ok(Some(LoadedEntry::Sass(code, routines)))
    }
}

/// Updates the status and the remarks of `change`, and returns its line diff.
fn compare_code(change: &mut SymbolChange, old: &FunctionCode, new: &FunctionCode) -> LineDiff {
    let is_renaming = diff::is_renaming(&old.routine, &new.routine);
    let mut drawing = if is_renaming {
        LineDiff::default()
    } else {
        diff::diff_routines(&old.routine, &new.routine)
    };
    let has_same_data = old.data_digest == new.data_digest;
    let data = diff::diff_data(&old.data, &new.data);
    let mut remarks = Vec::new();
    if is_renaming && !has_same_data && data.lines.is_empty() {
        remarks.push("the data that it references has moved");
    }
    if let Some((before, after)) = old.body.zip(new.body) {
        if before.attributes != after.attributes {
            remarks
                .push("its parameters, its memory, its launch bounds or its cluster shape differ");
        }
        if is_renaming && before.relocations != after.relocations {
            remarks.push("its relocations differ");
        }
        let has_hidden_change =
            before.code != after.code && !diff::renames_any(&old.routine, &new.routine);
        if is_renaming && (before.schedule != after.schedule || has_hidden_change) {
            remarks.push("bits that nvdisasm does not show differ, such as scheduling bits");
        }
    }
    if change.is_undecided && is_renaming && has_same_data && remarks.is_empty() {
        let [before, after] = change.map_sides(|item| item.digests.code);
        change.status = ChangeStatus::Same;
        change.is_identical = before == after;
    }
    change.is_undecided = false;
    change.remarks = remarks;
    drawing.append(data, "data that it can reference");
    drawing
}

/// Decides a function with equal bytes by whether the snapshot has all the data that it references.
fn compare_with_snapshot(
    change: &mut SymbolChange,
    reading: Option<&FunctionCode>,
    scheme: DigestScheme,
) {
    let stored = change.snapshot_side();
    let is_same = stored.zip(reading).is_some_and(|(stored, reading)| {
        let all = reading.module_data;
        let mut in_banks = reading
            .roots
            .iter()
            .filter(|&&at| all[at].in_bank.is_some());
        let is_stored = |digest| stored.data.binary_search(&digest).is_ok();
        match scheme {
            DigestScheme::Current => {
                in_banks.all(|&at| is_stored(data::digest_of_bank_item(all, at)))
            }
            // Version 1 does not record which string an address leads to.
            DigestScheme::Snapshot1 => {
                in_banks.next().is_none()
                    || reading.data.iter().all(|it| {
                        is_stored(it.digest_with_address())
                            && !name::is_compiler_generated(&it.name)
                    })
            }
        }
    });
    change.is_undecided = false;
    if is_same {
        change.status = ChangeStatus::Same;
        change.is_identical = true;
        change.lines = Some((0, 0));
    } else if reading.is_some() && scheme == DigestScheme::Current {
        change.remarks.push("the data that it references differs");
    } else {
        change.remarks.push("data that it may reference differs");
    }
}

fn unreadable_code(item: &ComparedSymbol) -> Diagnostic {
    let message = format!("the code of {} could not be read", item.name);
    Diagnostic::error(DiagnosticCode::DamagedFile, message)
        .help("if its file has changed meanwhile, try again")
}

/// The PTX text of an entry, or a cubin with the routines of the requested functions.
enum LoadedEntry<'a> {
    Sass(DeviceCode<'a>, Vec<Routine>),
    Ptx(String),
}

enum Module<'a> {
    Sass(HashedCubin<'a>),
    Ptx(code::ptx::PtxModule<'a>),
}

impl LoadedEntry<'_> {
    /// Parses the module. A cubin's routines are moved into `by_name`.
    fn open(
        &mut self,
        by_name: &mut HashMap<String, Routine>,
        scheme: DigestScheme,
    ) -> Result<Module<'_>, Diagnostic> {
        match self {
            Self::Ptx(text) => Ok(Module::Ptx(code::ptx::PtxModule::new(text))),
            Self::Sass(code, routines) => {
                for routine in routines.drain(..) {
                    by_name.insert(routine.name.clone(), routine);
                }
                Ok(Module::Sass(
                    code.read_cubin(|cubin| cubin.image_for(scheme))?,
                ))
            }
        }
    }
}

impl Module<'_> {
    fn read(
        &self,
        item: &ComparedSymbol,
        routines: &mut HashMap<String, Routine>,
    ) -> Option<FunctionCode<'_>> {
        let (routine, all, roots, body) = match self {
            Self::Ptx(module) => {
                let routine = module.routine(module.functions.get(item.index)?);
                let roots = module.data_of(&routine);
                (routine, &module.data, roots, None)
            }
            Self::Sass(image) => {
                let routine = routines.remove(&item.name)?;
                if item.size > 0 && routine.instructions.is_empty() {
                    return None;
                }
                let body = image.functions.get(item.index)?;
                let mut roots = body.roots.clone();
                roots.extend(code::read_from_banks(&routine, &image.data));
                (routine, &image.data, roots, Some(body))
            }
        };
        let (data, data_digest) = data::reachable_data(all, &roots);
        Some(FunctionCode {
            routine,
            data,
            data_digest,
            module_data: all,
            roots,
            body,
        })
    }
}
