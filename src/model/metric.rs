//! The figures of a function. Tables, sorting, changes and JSON are all made from this one list.

use super::{Resources, text};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Metric {
    /// Its field in JSON.
    pub key: &'static str,
    /// What `--sort` calls it.
    pub slug: &'static str,
    pub heading: &'static str,
    /// Its name and its unit in a report.
    pub label: (&'static str, &'static str),
    pub reach: Reach,
    /// How much it matters when it grows: regressions are ranked by this. 0 for one that is
    /// neither better nor worse for growing.
    pub gravity: u8,
    /// Whether a set's figure is the sum over its functions, and not the most of any.
    pub adds_up: bool,
    pub of: fn(&Resources) -> Option<u32>,
    /// For reading it back from a snapshot.
    pub set: fn(&mut Resources, u32),
}

/// How little room a table may have, and still show a figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Narrowest,
    Brief,
    Wide,
    /// Only reports and JSON have it.
    NoTable,
}

#[rustfmt::skip]
pub(crate) const METRICS: [Metric; 9] = [
    Metric {
        key: "registers", slug: "registers", heading: "regs", label: ("registers", ""),
        reach: Reach::Narrowest, gravity: 4, adds_up: false, of: |r| r.registers,
        set: |r, n| r.registers = Some(n),
    },
    Metric {
        key: "stack", slug: "stack", heading: "stack", label: ("stack", " B"),
        reach: Reach::Brief, gravity: 5, adds_up: false, of: |r| r.stack,
        set: |r, n| r.stack = Some(n),
    },
    Metric {
        key: "frame", slug: "frame", heading: "frame", label: ("own frame", " B"),
        reach: Reach::NoTable, gravity: 5, adds_up: false, of: |r| r.frame,
        set: |r, n| r.frame = Some(n),
    },
    Metric {
        key: "spill_stores", slug: "spills", heading: "spill", label: ("spill stores", " B"),
        reach: Reach::Narrowest, gravity: Metric::SPILL, adds_up: true,
        of: |r| Some(r.spills?.stores),
        set: |r, n| r.spills.get_or_insert_default().stores = n,
    },
    Metric {
        key: "spill_loads", slug: "refills", heading: "refill", label: ("spill loads", " B"),
        reach: Reach::NoTable, gravity: 6, adds_up: true, of: |r| Some(r.spills?.loads),
        set: |r, n| r.spills.get_or_insert_default().loads = n,
    },
    Metric {
        key: "shared", slug: "shared", heading: "shared", label: ("shared memory", " B"),
        reach: Reach::Narrowest, gravity: 3, adds_up: false, of: |r| r.shared,
        set: |r, n| r.shared = Some(n),
    },
    Metric {
        key: "constant", slug: "constant", heading: "const", label: ("constant bank", " B"),
        reach: Reach::Wide, gravity: 1, adds_up: false, of: |r| r.constant,
        set: |r, n| r.constant = Some(n),
    },
    Metric {
        key: "code_size", slug: "size", heading: "code", label: ("code", " B"),
        reach: Reach::Brief, gravity: 2, adds_up: true, of: |r| r.code_size,
        set: |r, n| r.code_size = Some(n),
    },
    Metric {
        key: "max_threads", slug: "threads", heading: "threads",
        label: ("launch bounds", " threads per block at most"),
        reach: Reach::Wide, gravity: 0, adds_up: false, of: |r| r.max_threads,
        set: |r, n| r.max_threads = Some(n),
    },
];

/// A figure that both of two versions record, and that differs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delta {
    pub metric: Metric,
    pub old: u32,
    pub new: u32,
}

impl Metric {
    const SPILL: u8 = 7;

    /// Those that a table with this much room shows.
    pub fn within(reach: Reach) -> impl Iterator<Item = Self> + Clone {
        METRICS
            .into_iter()
            .filter(move |metric| metric.reach <= reach)
    }

    pub fn headings(reach: Reach) -> impl Iterator<Item = &'static str> {
        Self::within(reach).map(|metric| metric.heading)
    }

    pub fn cells(reach: Reach, resources: &Resources) -> impl Iterator<Item = String> {
        Self::within(reach).map(|metric| text::figure((metric.of)(resources)))
    }

    /// Flags take it by any name that it has on screen or in JSON.
    pub fn names(&self) -> [&'static str; 3] {
        [self.slug, self.heading, self.key]
    }

    /// Whether any amount of it is bad news.
    pub fn is_alarming(&self) -> bool {
        self.gravity == Self::SPILL
    }

    pub fn total<'a>(&self, all: impl Iterator<Item = &'a Resources>) -> Option<u32> {
        all.filter_map(self.of).reduce(if self.adds_up {
            u32::saturating_add
        } else {
            u32::max
        })
    }
}

impl Delta {
    /// The gravest first.
    pub fn between(old: &Resources, new: &Resources) -> Vec<Self> {
        let mut deltas = Vec::new();
        for metric in METRICS {
            if let (Some(old), Some(new)) = ((metric.of)(old), (metric.of)(new))
                && old != new
            {
                deltas.push(Self { metric, old, new });
            }
        }
        deltas.sort_by_key(|delta| std::cmp::Reverse(delta.metric.gravity));
        deltas
    }

    pub fn growth(&self) -> i64 {
        i64::from(self.new) - i64::from(self.old)
    }

    pub fn is_regression(&self) -> bool {
        self.metric.gravity > 0 && self.new > self.old
    }
}
