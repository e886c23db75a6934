//! Disassembles a cubin's functions into routines, once each however many views and threads ask.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use super::{CodeUsage, DeviceCode, DisassemblyError, SMALL_CUBIN};
use crate::code::{self, Routine};
use crate::format::data::Digest;
use crate::model::FunctionSymbol;
use crate::platform::parallel;
use crate::toolkit::{ToolContext, nvdisasm};

/// The bytes of machine code per run of nvdisasm. This bounds its time and memory use.
const BATCH_SIZE: usize = 1 << 20;
/// One generation of the memory cache holds the routines of this many bytes of machine code.
const GENERATION_SIZE: usize = 1 << 20;
/// Older code has its scheduling bits in separate words, which are not read.
const MIN_SCOREBOARD_SM: u32 = 70;

/// One cached function. The thread that disassembles it holds the lock until it is done.
type CacheSlot = Arc<Mutex<Option<Routine>>>;
/// A digest of the cubin and of nvdisasm's path, and the extent of the function.
type SlotKey = (Digest, (usize, usize));

static MEMORY_CACHE: LazyLock<Mutex<MemoryCache>> = LazyLock::new(Mutex::default);

/// A cache with two generations. A function that is unused for a whole generation is evicted.
#[derive(Default)]
struct MemoryCache {
    current: HashMap<SlotKey, CacheSlot>,
    previous: HashMap<SlotKey, CacheSlot>,
    current_size: usize,
}

impl MemoryCache {
    /// Returns the functions' slots in cubin order. All threads lock in that order, to avoid deadlock.
    fn slots<'f>(
        &mut self,
        cubin: Digest,
        functions: &'f [FunctionSymbol],
    ) -> BTreeMap<(usize, usize), (&'f FunctionSymbol, CacheSlot)> {
        if self.current_size > GENERATION_SIZE {
            self.previous = std::mem::take(&mut self.current);
            self.current_size = 0;
        }
        let mut slots = BTreeMap::new();
        for function in functions {
            let key = (cubin, extent_of(function));
            let slot = self.current.entry(key).or_insert_with(|| {
                self.current_size += function.extent.len();
                self.previous.remove(&key).unwrap_or_default()
            });
            slots.insert(key.1, (function, Arc::clone(slot)));
        }
        slots
    }
}

fn extent_of(function: &FunctionSymbol) -> (usize, usize) {
    (function.extent.start, function.extent.end)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl DeviceCode<'_> {
    /// Returns the routines of these functions, running nvdisasm at most once.
    pub fn routines(
        &self,
        functions: &[FunctionSymbol],
        context: ToolContext,
    ) -> Result<Vec<Routine>, DisassemblyError> {
        match self.usage {
            CodeUsage::Scan | CodeUsage::Analysis => self.read_routines(functions, context),
            CodeUsage::BuildResult if self.bytes()?.len() <= SMALL_CUBIN => {
                self.shared_routines(&self.functions()?, functions, context)
            }
            _ => self.shared_routines(functions, functions, context),
        }
    }

    /// Visits the functions in parallel batches. A routine is freed when its batch is done.
    pub fn map_routines<T: Send>(
        &self,
        functions: &[FunctionSymbol],
        context: ToolContext,
        visit: impl Fn(&FunctionSymbol, Routine) -> T + Sync,
    ) -> Result<Vec<T>, DisassemblyError> {
        let batches = Self::batches(functions.iter().cloned(), |function| function.extent.len());
        let results = parallel::try_map(&batches, |batch| {
            let by_name: HashMap<_, _> = batch.iter().map(|one| (&one.name, one)).collect();
            let routines = self.routines(batch, context)?.into_iter();
            let visited =
                routines.filter_map(|routine| Some(visit(by_name.get(&routine.name)?, routine)));
            Ok::<Vec<T>, DisassemblyError>(visited.collect())
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Splits the functions of one cubin into groups that each suit one run of nvdisasm.
    pub fn batches<T>(
        functions: impl IntoIterator<Item = T>,
        code_size: impl Fn(&T) -> usize,
    ) -> Vec<Vec<T>> {
        let mut batches: Vec<Vec<T>> = Vec::new();
        let mut filled = 0;
        for function in functions {
            let size = code_size(&function);
            match batches.last_mut().filter(|_| filled < BATCH_SIZE) {
                Some(batch) => batch.push(function),
                None => {
                    batches.push(vec![function]);
                    filled = 0;
                }
            }
            filled += size;
        }
        batches
    }

    /// Caches up to half a batch of these functions, before a view asks for them.
    pub fn prefetch(
        &self,
        names: &[impl AsRef<str>],
        context: ToolContext,
    ) -> Result<(), DisassemblyError> {
        let all = self.functions()?;
        let mut room = BATCH_SIZE / 2;
        let mut wanted = Vec::new();
        for name in names {
            if let Some(function) = all.iter().find(|function| function.name == name.as_ref())
                && function.extent.len() <= room
            {
                room -= function.extent.len();
                wanted.push(function.clone());
            }
        }
        self.shared_routines(&wanted, &[], context).map(drop)
    }

    /// Puts `functions` into the memory cache, and returns those of them that are `wanted`.
    fn shared_routines(
        &self,
        functions: &[FunctionSymbol],
        wanted: &[FunctionSymbol],
        context: ToolContext,
    ) -> Result<Vec<Routine>, DisassemblyError> {
        let tool = Digest::of(format!("{:?}", context.toolchain.disassemblers().next()));
        let cubin = Digest::of_parts([tool.as_ref(), self.bytes()?]);
        let slots = lock(&MEMORY_CACHE).slots(cubin, functions);

        // Locking waits for the slots that other threads are filling.
        let mut missing = Vec::new();
        let mut empty_slots = Vec::new();
        for &(function, ref slot) in slots.values() {
            let slot = lock(slot);
            if slot.is_none() {
                missing.push(function.clone());
                empty_slots.push(slot);
            }
        }
        // A linked cubin can have several static functions of one name.
        let mut by_name: HashMap<String, Vec<Routine>> = HashMap::new();
        for routine in self.read_routines(&missing, context)? {
            let name = routine.name.clone();
            by_name.entry(name).or_default().push(routine);
        }
        for (function, mut slot) in missing.iter().zip(empty_slots).rev() {
            *slot = by_name.get_mut(&function.name).and_then(Vec::pop);
        }

        let wanted = wanted.iter().map(extent_of).filter_map(|at| slots.get(&at));
        Ok(wanted.filter_map(|(_, slot)| lock(slot).clone()).collect())
    }

    fn read_routines(
        &self,
        functions: &[FunctionSymbol],
        context: ToolContext,
    ) -> Result<Vec<Routine>, DisassemblyError> {
        if functions.is_empty() {
            return Ok(Vec::new());
        }
        let with_lines = match self.usage {
            CodeUsage::Scan => None,
            _ => self.read_cubin(|cubin| cubin.functions_with_source_lines())?,
        };
        let flags: &[&str] = match (&with_lines, self.usage) {
            (None, _) => &[],
            (_, CodeUsage::Analysis) => &[nvdisasm::SOURCE_LINES],
            _ => &[nvdisasm::SOURCE_LINES, nvdisasm::PTX_LINES],
        };
        let mut routines = code::sass::parse(&self.disassemble(functions, flags, context)?);
        if let Some(names) = with_lines {
            let routines = routines.iter_mut();
            restore_first_lines(routines.filter(|routine| names.contains(&routine.name)));
        }
        self.add_cubin_facts(&mut routines, functions)?;
        Ok(routines)
    }

    /// Adds what the cubin records and nvdisasm's text lacks: the spills and the scoreboards.
    fn add_cubin_facts(
        &self,
        routines: &mut [Routine],
        functions: &[FunctionSymbol],
    ) -> Result<(), DisassemblyError> {
        // nvdisasm prints the whole cubin if one of the functions has no symbol.
        let mut printed = match routines.len() == functions.len() {
            true => functions.to_vec(),
            false => self.functions()?,
        };
        // Static functions can share a name, and are then matched in cubin order.
        printed.sort_by_key(|function| Reverse(function.extent.start));
        let mut by_name: HashMap<&str, Vec<&FunctionSymbol>> = HashMap::new();
        for function in &printed {
            by_name.entry(&function.name).or_default().push(function);
        }
        let has_scoreboards = self.arch()?.sm >= MIN_SCOREBOARD_SM;
        for routine in routines {
            let Some(function) = by_name.get_mut(&*routine.name).and_then(Vec::pop) else {
                continue;
            };
            code::sass::mark_spills(routine, &function.spill_marks);
            if has_scoreboards && let Some(bytes) = self.bytes()?.get(function.extent.clone()) {
                code::sass::read_scoreboards(routine, bytes);
            }
        }
        Ok(())
    }
}

/// nvdisasm does not repeat a source line, even in the next function. So a function that starts on
/// the line where the previous one ended, as instances of a template can, is printed without it.
fn restore_first_lines<'a>(routines: impl Iterator<Item = &'a mut Routine>) {
    let mut last = Arc::default();
    for instruction in routines.flat_map(|routine| &mut routine.instructions) {
        if instruction.source_lines.is_empty() {
            instruction.source_lines = last;
        }
        last = Arc::clone(&instruction.source_lines);
    }
}
