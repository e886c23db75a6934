//! The registers and predicates of the threads that have reached one point of the code.

use std::rc::Rc;

use super::condition::{LaneCondition, LaneDoubt};
use super::mask::ThreadMask;
use super::sample::SampleLaunch;
use super::value::{ThreadValue, ValueSources};

/// There are eight predicates for each thread, and eight uniform ones.
pub(super) const PREDICATE_COUNT: usize = 16;
/// Two paths share the registers that neither has written, in pages of this many.
const PAGE_SIZE: usize = 16;
/// The sample that is not round skips to this pass of a loop, to meet its worst alignment.
const LATE_PASS: u32 = 7;

/// One value of a predicate, as a guard uses it.
#[derive(Clone)]
pub(super) struct GuardKey {
    pub condition: Rc<LaneCondition>,
    pub is_negated: bool,
}

#[derive(Clone, Default)]
pub(super) struct RegisterSlot {
    pub value: ThreadValue,
    /// What a guarded instruction wrote. Instructions with the same guard read this, which is known
    /// even if the value that the other threads keep is not.
    pub guarded: Option<(GuardKey, ThreadValue)>,
}

#[derive(Clone)]
pub(super) struct PathState {
    pub threads: ThreadMask,
    /// After a branch on data, any of the threads may be missing until the block with this rank.
    pub uncertain_until: Option<usize>,
    pub predicates: [Rc<LaneCondition>; PREDICATE_COUNT],
    has_guarded_values: bool,
    pages: Vec<Rc<[RegisterSlot; PAGE_SIZE]>>,
}

impl RegisterSlot {
    pub fn under(&self, guard: Option<&GuardKey>) -> &ThreadValue {
        match (&self.guarded, guard) {
            (Some((key, value)), Some(guard)) if key.is_same_as(guard) => value,
            _ => &self.value,
        }
    }
}

impl From<ThreadValue> for RegisterSlot {
    fn from(value: ThreadValue) -> Self {
        let guarded = None;
        Self { value, guarded }
    }
}

impl GuardKey {
    fn is_same_as(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.condition, &other.condition) && self.is_negated == other.is_negated
    }

    pub fn negated(&self) -> Self {
        Self {
            condition: Rc::clone(&self.condition),
            is_negated: !self.is_negated,
        }
    }
}

impl PathState {
    pub fn new(threads: ThreadMask, slots: usize) -> Self {
        let unknown = Rc::new(LaneCondition::open(LaneDoubt::Data));
        let page = Rc::default();
        Self {
            threads,
            uncertain_until: None,
            predicates: std::array::from_fn(|_| Rc::clone(&unknown)),
            has_guarded_values: false,
            pages: vec![page; slots.div_ceil(PAGE_SIZE)],
        }
    }

    pub fn slot(&self, index: usize) -> &RegisterSlot {
        &self.pages[index / PAGE_SIZE][index % PAGE_SIZE]
    }

    pub fn set(&mut self, index: usize, slot: RegisterSlot) {
        self.has_guarded_values |= slot.guarded.is_some();
        let old = self.slot(index);
        let is_plain = old.guarded.is_none() && slot.guarded.is_none();
        if !is_plain || !old.value.is_same_as(&slot.value) {
            Rc::make_mut(&mut self.pages[index / PAGE_SIZE])[index % PAGE_SIZE] = slot;
        }
    }

    /// Returns the indices of the slots that may differ from those of another state.
    fn differing_slots(&self, other: &Self) -> Vec<usize> {
        let mut indices = Vec::new();
        for (page, (one, two)) in self.pages.iter().zip(&other.pages).enumerate() {
            if !Rc::ptr_eq(one, two) {
                indices.extend(page * PAGE_SIZE..(page + 1) * PAGE_SIZE);
            }
        }
        indices
    }

    /// Takes the values that were written under a guard, on a path where that guard holds.
    pub fn assume(&mut self, guard: &GuardKey) {
        if !self.has_guarded_values {
            return;
        }
        for index in 0..self.pages.len() * PAGE_SIZE {
            if let Some((key, value)) = &self.slot(index).guarded
                && key.is_same_as(guard)
            {
                self.set(index, value.clone().into());
            }
        }
    }

    /// Joins the threads that have reached the same point on another path.
    pub fn merge(&mut self, other: &Self, sample: &SampleLaunch) {
        self.uncertain_until = self.uncertain_until.max(other.uncertain_until);
        let came_here = LaneCondition {
            may_hold: self.threads,
            may_fail: other.threads,
            doubt: match self.uncertain_until {
                Some(_) => LaneDoubt::Data,
                None => LaneDoubt::Uniform,
            },
            is_exact: (self.threads & other.threads).is_empty(),
        };
        self.threads = self.threads | other.threads;
        for index in self.differing_slots(other) {
            let [one, two] = [self.slot(index), other.slot(index)];
            let value = sample.choose(&came_here, &self.threads, &one.value, &two.value);
            let guarded = one.guarded.clone().filter(|(key, value)| {
                two.guarded.is_some() && two.under(Some(key)).is_same_as(value)
            });
            self.set(index, RegisterSlot { value, guarded });
        }
        for (one, two) in self.predicates.iter_mut().zip(&other.predicates) {
            if !Rc::ptr_eq(one, two) {
                *one = Rc::new(came_here.select(one, two));
            }
        }
    }

    /// Turns the state after one pass of a loop into a sample of any later pass. What has changed
    /// since `before` is no longer exact. Returns true if a register has become unknown.
    pub fn generalize(&mut self, before: &Self, sample: &SampleLaunch) -> bool {
        let mut has_lost_value = false;
        for index in self.differing_slots(before) {
            let [old, new] = [&before.slot(index).value, &self.slot(index).value];
            if old.is_same_as(new) {
                continue;
            }
            let is_known = matches!(old, ThreadValue::Known(..));
            has_lost_value |= is_known && matches!(new, ThreadValue::Unknown);
            let step = new.minus(old);
            let value = match sample.is_round || step.varies_in(&self.threads) {
                true => new.clone(),
                false => ThreadValue::combine([old, &step], |[old, step]| {
                    old.wrapping_add(step.wrapping_mul(LATE_PASS))
                }),
            };
            // Lanes that drift apart have no one pattern. Those that toggle between buffers do.
            let toggled = ThreadValue::combine([old, new], |[old, new]| old ^ new);
            let is_known = is_known && matches!(new, ThreadValue::Known(..));
            let sources =
                match is_known && step.varies_in(&self.threads) && toggled.varies_in(&self.threads)
                {
                    true => ValueSources::POSITION | ValueSources::IRREGULAR,
                    false => ValueSources::POSITION,
                };
            self.set(index, value.with_sources(sources).into());
        }
        let either = LaneCondition::open(LaneDoubt::Uniform);
        for (new, old) in self.predicates.iter_mut().zip(&before.predicates) {
            if new != old {
                *new = Rc::new(either.select(new, old));
            }
        }
        has_lost_value
    }
}
