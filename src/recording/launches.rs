//! Sums the launches that `assets/timer.rs` has reported, and finds the cubin of each.

use std::collections::{BTreeMap, HashMap};

use super::index::{RanKernel, RanShape};
use super::journal::JournalRecord;
use crate::format::cubin::Cubin;
use crate::model::occupancy::RESERVED_SHARED;
use crate::model::{FunctionSymbol, text};

pub(super) const TIMING_EVENTS: [&str; 6] = [
    "timing",
    "timing-ended",
    "profiler",
    "module",
    "ran",
    "dropped",
];

const MULTIPLE_SUBSCRIBERS: u64 = 39;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ShapeKey {
    kernel: String,
    process: u64,
    registers: u32,
    grid: [u32; 3],
    block: [u32; 3],
    static_shared: u32,
    dynamic_shared: u32,
}

struct ShapeTotals {
    count: u64,
    nanoseconds: u64,
    first_start: u64,
}

/// One kernel of a cubin that the driver has loaded. The cubin itself stays in the journal.
struct LoadedKernel {
    module: LoadedModule,
    loaded_at: u64,
    registers: Option<u32>,
    shared: u32,
    block: [u32; 3],
}

#[derive(Clone, Copy)]
pub(super) struct LoadedModule {
    pub hash: blake3::Hash,
    pub offset: u64,
}

#[derive(Default)]
struct TimedProcess {
    status: u64,
    has_ended: bool,
    has_own_profiler: bool,
}

#[derive(Default)]
pub(super) struct LaunchTracker {
    processes: BTreeMap<u64, TimedProcess>,
    shapes: BTreeMap<ShapeKey, ShapeTotals>,
    loaded: HashMap<(u64, String), Vec<LoadedKernel>>,
    dropped: u64,
}

impl LaunchTracker {
    pub fn is_timed(&self, process: u64) -> bool {
        self.processes
            .get(&process)
            .is_some_and(|it| it.status == 0)
    }

    pub fn add_record(&mut self, record: &JournalRecord) {
        match (&*record.event, self.processes.get_mut(&record.process)) {
            ("timing", _) => {
                self.processes.entry(record.process).or_default().status = record.status
            }
            ("timing-ended", Some(process)) => process.has_ended = true,
            // The timer's own calls come before its "timing".
            ("profiler", Some(process)) => process.has_own_profiler = true,
            ("module", _) => _ = self.add_module(record),
            ("ran", _) => _ = self.add_launches(record),
            ("dropped", _) => self.dropped = self.dropped.saturating_add(record.status),
            _ => {}
        }
    }

    fn add_module(&mut self, record: &JournalRecord) -> Option<()> {
        let bytes = record.fields.first()?;
        let module = LoadedModule {
            hash: blake3::hash(bytes),
            offset: record.offset,
        };
        let functions = Cubin::parse(bytes).ok()?.symbols().ok()?.functions;
        for FunctionSymbol {
            name,
            resources,
            required,
            ..
        } in functions.into_iter().filter(|it| it.kernel)
        {
            let namesakes = self.loaded.entry((record.process, name)).or_default();
            if namesakes
                .iter()
                .all(|other| other.module.hash != module.hash)
            {
                namesakes.push(LoadedKernel {
                    module,
                    loaded_at: record.handle,
                    registers: resources.registers,
                    shared: resources.shared.unwrap_or(0),
                    block: required.block,
                });
            }
        }
        Some(())
    }

    fn add_launches(&mut self, record: &JournalRecord) -> Option<()> {
        let words = record.fields.get(1)?.as_chunks().0.first_chunk::<13>()?;
        let [key @ .., count, nanoseconds, first_start] = words.map(u64::from_le_bytes);
        let [
            _,
            registers,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            static_shared,
            dynamic_shared,
        ] = key.map(|it| it as u32);
        let key = ShapeKey {
            kernel: record.text(0),
            process: record.process,
            registers,
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            static_shared,
            dynamic_shared,
        };
        let totals = self.shapes.entry(key).or_insert(ShapeTotals {
            count: 0,
            nanoseconds: 0,
            first_start,
        });
        totals.count = totals.count.saturating_add(count);
        totals.nanoseconds = totals.nanoseconds.saturating_add(nanoseconds);
        totals.first_start = totals.first_start.min(first_start);
        Some(())
    }

    /// A launch names no module. Of the kernels with its name, it is the last loaded one that fits its
    /// resources. The flag is true if another one fits too.
    fn module_of(&self, key: &ShapeKey, first_start: u64) -> Option<(LoadedModule, bool)> {
        let mut fitting = Vec::from_iter(self.loaded.get(&(key.process, key.kernel.clone()))?);
        let tests: [&dyn Fn(&LoadedKernel) -> bool; 4] = [
            &|it| it.block[0] == 0 || it.block.map(|size| size.max(1)) == key.block,
            &|it| it.registers.map(|count| count.max(16)) == Some(key.registers.max(16)),
            &|it| {
                it.shared == key.static_shared
                    || it.shared.saturating_sub(RESERVED_SHARED) == key.static_shared
            },
            &|it| it.loaded_at <= first_start,
        ];
        for test in tests {
            if fitting.iter().any(|it| test(it)) {
                fitting.retain(|it| test(it));
            }
        }
        Some((fitting.last()?.module, fitting.len() > 1))
    }

    /// Returns each kernel with its cubin, the longest total time first.
    pub fn kernels(&self) -> Vec<(RanKernel, Option<LoadedModule>)> {
        let mut kernels = BTreeMap::new();
        for (key, totals) in &self.shapes {
            let (module, is_uncertain) = self.module_of(key, totals.first_start).unzip();
            let id = (&key.kernel, module.map(|it| *it.hash.as_bytes()));
            let (kernel, _) = kernels.entry(id).or_insert_with(|| {
                let kernel = RanKernel {
                    name: key.kernel.clone(),
                    registers: key.registers,
                    ..RanKernel::default()
                };
                (kernel, module)
            });
            kernel.is_uncertain |= is_uncertain == Some(true);
            kernel.add(RanShape {
                grid: key.grid,
                block: key.block,
                dynamic_shared: key.dynamic_shared,
                launches: totals.count,
                total_ms: totals.nanoseconds as f64 / 1e6,
            });
        }
        let mut kernels: Vec<_> = kernels.into_values().collect();
        for (kernel, _) in &mut kernels {
            kernel
                .shapes
                .sort_by(|a, b| b.total_ms.total_cmp(&a.total_ms));
        }
        kernels.sort_by(|(a, _), (b, _)| b.total_ms.total_cmp(&a.total_ms));
        kernels
    }

    /// Describes the launches that are missing, and any clash with another profiler.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        for (id, process) in &self.processes {
            gaps.push(match process.status {
                0 if process.has_own_profiler => format!(
                    "--time clashed with the own profiler of process {id}: CUPTI serves only one, so both may lack kernels"
                ),
                0 if !process.has_ended => format!("process {id} ended abruptly, so its last launches may be missing"),
                0 => continue,
                MULTIPLE_SUBSCRIBERS => format!(
                    "--time clashed with the own profiler of process {id}, which had CUPTI first, so its kernels were not timed"
                ),
                u64::MAX => format!("process {id} could not load CUPTI, so its kernels were not timed"),
                status => format!("CUPTI gave process {id} error {status}, so its kernels were not timed"),
            });
        }
        if self.dropped > 0 {
            gaps.push(format!(
                "CUPTI dropped {}",
                text::count(self.dropped as usize, "record")
            ));
        }
        gaps
    }
}
