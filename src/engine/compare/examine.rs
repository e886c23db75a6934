//! Reading the code of paired functions, for their verdicts and their drawings.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::change::{Change, Status};
use super::items::Item;
use crate::code::diff::{self, Drawing, Edit};
use crate::code::{self, Routine};
use crate::engine::disassembly::Labels;
use crate::engine::disassembly::code_of;
use crate::format::cubin::{Body, Cubin};
use crate::format::data::{self, Datum, Digest};
use crate::inspect::CodeFile;
use crate::model::{Code, CodeKind, Diagnostic, text};
use crate::platform::parallel;
use crate::toolkit::{Context, nvdisasm};

/// One side of one function.
struct Reading<'a> {
    routine: Routine,
    data: Vec<&'a Datum<'a>>,
    data_digest: Digest,
    body: Option<&'a Body>,
}

pub(super) fn examine(
    files: &[Arc<CodeFile>; 2],
    changes: Vec<&mut Change>,
    keeps_drawings: bool,
    context: Context,
) -> Result<(), Diagnostic> {
    let total = changes.len();
    let mut batches: BTreeMap<_, Vec<&mut Change>> = BTreeMap::new();
    let mut filled: HashMap<_, usize> = HashMap::new();
    for change in changes {
        let entries = change
            .sides
            .each_ref()
            .map(|side| Some(side.as_ref()?.entry));
        let (item, bytes) = (change.item(), filled.entry(entries).or_default());
        *bytes += if item.kind == CodeKind::Sass {
            item.size
        } else {
            0
        };
        batches
            .entry((entries, *bytes / nvdisasm::BATCH))
            .or_default()
            .push(change);
    }
    let (done, has_failed) = (AtomicUsize::new(0), std::sync::OnceLock::new());
    parallel::map(
        &Vec::from_iter(batches.into_values().map(Mutex::new)),
        |batch| {
            let mut batch = batch.lock().unwrap_or_else(PoisonError::into_inner);
            let done = done.fetch_add(batch.len(), Ordering::Relaxed);
            context.stage(format!(
                "reading the code of {} of {}",
                text::number(done + 1),
                text::count(total, "function")
            ));
            if has_failed.get().is_none()
                && let Err(problem) = examine_batch(files, &mut batch, keeps_drawings, context)
            {
                let _ = has_failed.set(problem);
            }
        },
    );
    has_failed.into_inner().map_or(Ok(()), Err)
}

fn examine_batch(
    files: &[Arc<CodeFile>; 2],
    batch: &mut [&mut Change],
    keeps_drawings: bool,
    context: Context,
) -> Result<(), Diagnostic> {
    let load = |side: usize| {
        let items = Vec::from_iter(
            batch
                .iter()
                .filter_map(|change| change.sides[side].as_ref())
                .filter(|item| !item.is_stored),
        );
        (!items.is_empty())
            .then(|| Loaded::new(&files[side], &items, context))
            .transpose()
    };
    let mut sides = parallel::map(&[0, 1], |&side| load(side));
    let mut loaded = [sides.remove(0)?, sides.remove(0)?];
    let mut routines = loaded.each_mut().map(|side| {
        side.as_mut()
            .map(|side| std::mem::take(&mut side.routines))
            .unwrap_or_default()
    });
    let [old, new] = loaded
        .each_ref()
        .map(|side| side.as_ref().map(Loaded::module).transpose());
    let modules = [old?, new?];
    for change in batch {
        context.limits.cancel.check()?;
        let [old, new] = [0, 1].map(|side| {
            let (module, item) = modules[side].as_ref().zip(change.sides[side].as_ref())?;
            Some(
                module
                    .read(item, &mut routines[side])
                    .ok_or_else(|| lost(item)),
            )
        });
        let (old, new) = (old.transpose()?, new.transpose()?);
        if change.is_partly_stored() {
            judge_by_data(change, old.or(new).as_ref());
            continue;
        }
        let drawing = match (old, new) {
            (Some(old), Some(new)) => judge(change, &old, &new),
            (old, new) => {
                let edit = if old.is_some() {
                    Edit::Removed
                } else {
                    Edit::Added
                };
                old.or(new)
                    .map(|only| diff::draw_whole(&only.routine, edit))
                    .unwrap_or_default()
            }
        };
        change.lines = Some((drawing.count(Edit::Added), drawing.count(Edit::Removed)));
        change.drawing = keeps_drawings.then_some(drawing);
    }
    Ok(())
}

fn judge(change: &mut Change, old: &Reading, new: &Reading) -> Drawing {
    let is_renaming = diff::is_renaming(&old.routine, &new.routine);
    let mut drawing = if is_renaming {
        Drawing::default()
    } else {
        diff::draw(&old.routine, &new.routine)
    };
    let has_same_data = old.data_digest == new.data_digest;
    let data = diff::draw_data(&old.data, &new.data);
    change.remarks.clear();
    if is_renaming && !has_same_data && data.lines.is_empty() {
        change
            .remarks
            .push("the data that it reaches lies elsewhere");
    }
    if let Some((before, after)) = old.body.zip(new.body) {
        let is_unseen = before.code != after.code && !diff::renames_any(&old.routine, &new.routine);
        let checks = [
            (
                before.attributes != after.attributes,
                "its parameters, its memory or its launch bounds differ",
            ),
            (
                is_renaming && before.relocations != after.relocations,
                "its relocations differ",
            ),
            (
                is_renaming && (before.schedule != after.schedule || is_unseen),
                "bits that nvdisasm does not show differ, such as those that time the instructions",
            ),
        ];
        change.remarks.extend(
            checks
                .into_iter()
                .filter(|(differs, _)| *differs)
                .map(|(_, remark)| remark),
        );
    }
    if std::mem::take(&mut change.is_open)
        && is_renaming
        && has_same_data
        && change.remarks.is_empty()
    {
        let [before, after] = change
            .sides
            .each_ref()
            .map(|side| side.as_ref().map(|item| item.digests.code));
        (change.status, change.is_identical) = (Status::Same, before == after);
    }
    drawing.append(data, "data that it can reach");
    drawing
}

/// For equal bytes, of which a snapshot has one side: whether the snapshot had all the data that they reach.
fn judge_by_data(change: &mut Change, reading: Option<&Reading>) {
    let stored = change.sides.iter().flatten().find(|item| item.is_stored);
    let is_same = stored.zip(reading).is_some_and(|(stored, reading)| {
        let from_banks = reading.data.iter().any(|datum| datum.in_bank.is_some());
        !from_banks
            || reading
                .data
                .iter()
                .all(|datum| stored.data.contains(&datum.placed_digest()))
    });
    change.is_open = false;
    match is_same {
        true => {
            (change.status, change.is_identical, change.lines) = (Status::Same, true, Some((0, 0)))
        }
        false if reading.is_some() => change.remarks.push("the data that it reaches differs"),
        false => change.remarks.push("data that it may reach differs"),
    }
}

fn lost(item: &Item) -> Diagnostic {
    let message = format!("the code of {} could not be read", item.name);
    Diagnostic::error(Code::DamagedFile, message)
        .help("if its file has changed meanwhile, try again")
}

/// An entry's bytes or text, with the routines of the wanted functions if it is a cubin.
struct Loaded {
    bytes: Vec<u8>,
    text: Option<String>,
    routines: HashMap<String, Routine>,
}

enum Module<'a> {
    Sass(crate::format::cubin::Image<'a>),
    Ptx(code::ptx::Module<'a>),
}

impl Loaded {
    fn new(file: &CodeFile, items: &[&Item], context: Context) -> Result<Self, Diagnostic> {
        let entry = file.entry(items[0].entry);
        if entry.kind != CodeKind::Sass {
            let text = Some(code_of(
                entry,
                None,
                Labels::Exact,
                context.toolchain,
                context.limits,
            )?);
            return Ok(Self {
                bytes: Vec::new(),
                text,
                routines: HashMap::new(),
            });
        }
        let bytes = entry.bytes()?;
        let functions = Cubin::parse(&bytes)
            .and_then(|cubin| cubin.functions())
            .map_err(|error| entry.fault(error))?;
        let indices: Option<Vec<u32>> = items
            .iter()
            .map(|item| functions.get(item.place)?.symbol_index)
            .collect();
        let sass = nvdisasm::disassemble(
            context.toolchain,
            &bytes,
            entry.arch,
            &indices.unwrap_or_default(),
            &[],
            context.limits,
        )?;
        let routines = code::sass::parse(&sass)
            .into_iter()
            .map(|routine| (routine.name.clone(), routine));
        Ok(Self {
            routines: routines.collect(),
            bytes,
            text: None,
        })
    }

    fn module(&self) -> Result<Module<'_>, Diagnostic> {
        if let Some(text) = &self.text {
            return Ok(Module::Ptx(code::ptx::Module::new(text)));
        }
        let image = Cubin::parse(&self.bytes).and_then(|cubin| cubin.image());
        image
            .map(Module::Sass)
            .map_err(|error| Diagnostic::error(Code::DamagedFile, error.to_string()))
    }
}

impl Module<'_> {
    fn read(&self, item: &Item, routines: &mut HashMap<String, Routine>) -> Option<Reading<'_>> {
        let (routine, all, roots, body) = match self {
            Self::Ptx(module) => {
                let routine = module.routine(module.functions.get(item.place)?);
                let roots = module.data_of(&routine);
                (routine, &module.data, roots, None)
            }
            Self::Sass(image) => {
                let (routine, body) = (
                    routines
                        .remove(&item.name)
                        .filter(|routine| item.size == 0 || !routine.instructions.is_empty())?,
                    image.functions.get(item.place)?,
                );
                let roots = [
                    body.roots.clone(),
                    code::read_from_banks(&routine, &image.data),
                ]
                .concat();
                (routine, &image.data, roots, Some(body))
            }
        };
        let (data, data_digest) = data::reach(all, &roots);
        Some(Reading {
            routine,
            data,
            data_digest,
            body,
        })
    }
}
