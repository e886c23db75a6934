//! The resource metrics of a function. Tables, sorting, diffs and JSON all derive from one list.

use super::ResourceUsage;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Metric {
    /// The name of the metric's JSON field.
    pub key: &'static str,
    /// The name that `--sort` accepts.
    pub slug: &'static str,
    pub heading: &'static str,
    /// The name and the unit that reports show.
    pub label: (&'static str, &'static str),
    pub min_width: MetricVisibility,
    /// Regressions are ranked by this weight. It is 0 if growth is neither better nor worse.
    pub weight: u8,
    /// The total over several functions is their sum if this is set, and otherwise their maximum.
    pub is_additive: bool,
    pub of: fn(&ResourceUsage) -> Option<u32>,
    /// Restores the metric when a snapshot is read.
    pub set: fn(&mut ResourceUsage, u32),
}

/// The narrowest table layout that still has a column for a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MetricVisibility {
    Narrowest,
    Brief,
    Wide,
    /// The metric appears only in reports and JSON.
    NoTable,
    /// The metric needs disassembly, so it appears only where code has been analyzed.
    Analysis,
}

#[rustfmt::skip]
pub(crate) const METRICS: [Metric; 12] = [
    Metric {
        key: "registers", slug: "registers", heading: "regs", label: ("registers", ""),
        min_width: MetricVisibility::Narrowest, weight: 4, is_additive: false, of: |r| r.registers,
        set: |r, n| r.registers = Some(n),
    },
    Metric {
        key: "stack", slug: "stack", heading: "stack", label: ("stack", " B"),
        min_width: MetricVisibility::Brief, weight: 5, is_additive: false, of: |r| r.stack,
        set: |r, n| r.stack = Some(n),
    },
    Metric {
        key: "frame", slug: "frame", heading: "frame", label: ("own frame", " B"),
        min_width: MetricVisibility::NoTable, weight: 5, is_additive: false, of: |r| r.frame,
        set: |r, n| r.frame = Some(n),
    },
    Metric {
        key: "spill_stores", slug: "spills", heading: "spill", label: ("spill stores", " B"),
        min_width: MetricVisibility::Narrowest, weight: Metric::SPILL_WEIGHT, is_additive: true,
        of: |r| Some(r.spills?.stores),
        set: |r, n| r.spills.get_or_insert_default().stores = n,
    },
    Metric {
        key: "spill_loads", slug: "refills", heading: "refill", label: ("spill loads", " B"),
        min_width: MetricVisibility::NoTable, weight: 6, is_additive: true, of: |r| Some(r.spills?.loads),
        set: |r, n| r.spills.get_or_insert_default().loads = n,
    },
    Metric {
        key: "shared", slug: "shared", heading: "shared", label: ("shared memory", " B"),
        min_width: MetricVisibility::Narrowest, weight: 3, is_additive: false, of: |r| r.shared,
        set: |r, n| r.shared = Some(n),
    },
    Metric {
        key: Metric::DYNAMIC_SHARED, slug: "dynamic-shared", heading: "dynamic", label: ("dynamic shared memory", " B"),
        min_width: MetricVisibility::NoTable, weight: 3, is_additive: false, of: |r| r.dynamic_shared,
        set: |r, n| r.dynamic_shared = Some(n),
    },
    Metric {
        key: "constant", slug: "constant", heading: "const", label: ("constant bank", " B"),
        min_width: MetricVisibility::Wide, weight: 1, is_additive: false, of: |r| r.constant,
        set: |r, n| r.constant = Some(n),
    },
    Metric {
        key: "code_size", slug: "size", heading: "code", label: ("code", " B"),
        min_width: MetricVisibility::Brief, weight: 2, is_additive: true, of: |r| r.code_size,
        set: |r, n| r.code_size = Some(n),
    },
    Metric {
        key: "max_threads", slug: "threads", heading: "threads",
        label: ("launch bounds", " threads per block at most"),
        min_width: MetricVisibility::Wide, weight: 0, is_additive: false, of: |r| r.max_threads,
        set: |r, n| r.max_threads = Some(n),
    },
    Metric {
        key: "extra_sectors", slug: "sectors", heading: "sectors", label: ("extra sectors", ""),
        min_width: MetricVisibility::Analysis, weight: 6, is_additive: true, of: |r| r.extra_sectors,
        set: |r, n| r.extra_sectors = Some(n),
    },
    Metric {
        key: "extra_wavefronts", slug: "wavefronts", heading: "wavefronts", label: ("extra wavefronts", ""),
        min_width: MetricVisibility::Analysis, weight: 6, is_additive: true, of: |r| r.extra_wavefronts,
        set: |r, n| r.extra_wavefronts = Some(n),
    },
];

/// A metric that two versions of a function both record, with different values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MetricDelta {
    pub metric: Metric,
    pub old: u32,
    pub new: u32,
}

impl Metric {
    const SPILL_WEIGHT: u8 = 7;
    const DYNAMIC_SHARED: &str = "dynamic_shared";

    /// Returns the metrics that a table of this width shows.
    pub fn within(reach: MetricVisibility) -> impl Iterator<Item = Self> + Clone {
        let all = METRICS.into_iter();
        all.filter(move |metric| metric.min_width <= reach)
    }

    /// Returns true if the launch sets this metric, so that it is no part of the code.
    pub fn is_set_by_launch(&self) -> bool {
        self.key == Self::DYNAMIC_SHARED
    }

    pub fn needs_analysis(&self) -> bool {
        self.min_width == MetricVisibility::Analysis
    }

    /// Returns every name that flags accept: the metric's own, its heading and its JSON key.
    pub fn names(&self) -> [&'static str; 3] {
        [self.slug, self.heading, self.key]
    }

    /// Returns true if any value above zero deserves a warning.
    pub fn warns_if_nonzero(&self) -> bool {
        self.weight == Self::SPILL_WEIGHT
    }

    pub fn total<'a>(&self, all: impl Iterator<Item = &'a ResourceUsage>) -> Option<u32> {
        match self.is_additive {
            true => all.filter_map(self.of).reduce(u32::saturating_add),
            false => all.filter_map(self.of).max(),
        }
    }
}

impl MetricDelta {
    /// Returns the metrics that changed, the most important first.
    pub fn between(old: &ResourceUsage, new: &ResourceUsage) -> Vec<Self> {
        let mut deltas = Vec::new();
        for metric in METRICS {
            if let (Some(old), Some(new)) = ((metric.of)(old), (metric.of)(new))
                && old != new
            {
                deltas.push(Self { metric, old, new });
            }
        }
        deltas.sort_by_key(|delta| std::cmp::Reverse(delta.metric.weight));
        deltas
    }

    pub fn growth(&self) -> i64 {
        i64::from(self.new) - i64::from(self.old)
    }

    pub fn is_regression(&self) -> bool {
        self.metric.weight > 0 && self.new > self.old
    }
}
