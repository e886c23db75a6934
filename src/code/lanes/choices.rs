//! Evaluates the instructions that compare, choose, and exchange values between lanes.

use std::cmp::Ordering;

use super::condition::{LUT_A, LUT_B, LaneCondition, LaneDoubt};
use super::decode::{IntegerTest, PredicateJoin, StepSource};
use super::machine::StepMachine;
use super::mask::{ThreadMask, WARP_SIZE};
use super::value::{ThreadValue, ValueSources};

/// Every sample of a size is at least this large.
const MIN_SIZE: u32 = 64;
const EQUAL: IntegerTest = IntegerTest {
    less: false,
    equal: true,
    greater: false,
};
const LESS: IntegerTest = IntegerTest {
    less: true,
    equal: false,
    greater: false,
};

impl StepMachine<'_> {
    pub fn is_equal(&self, a: &ThreadValue, b: &ThreadValue) -> LaneCondition {
        self.test(EQUAL, a, b, true)
    }

    fn test(
        &self,
        test: IntegerTest,
        a: &ThreadValue,
        b: &ThreadValue,
        is_unsigned: bool,
    ) -> LaneCondition {
        let sources = a.sources() | b.sources();
        if sources != ValueSources::EXACT && !self.varies(&a.minus(b)) {
            return LaneCondition::open(LaneDoubt::Uniform);
        } else if sources.has_any(ValueSources::LOADED) {
            return LaneCondition::open(LaneDoubt::Data);
        }
        let sign = if is_unsigned { 0 } else { 1 << 31 };
        let flags = ThreadValue::combine([a, b], |[a, b]| match (a ^ sign).cmp(&(b ^ sign)) {
            Ordering::Less => test.less.into(),
            Ordering::Equal => test.equal.into(),
            Ordering::Greater => test.greater.into(),
        });
        // A test that splits warps in a sample, such as `i % 4 == 0`, does so everywhere.
        let is_unreliable = sources.has_any(ValueSources::STRIDED | ValueSources::IRREGULAR);
        let sampled = LaneCondition::from_flags(&flags, self.sample.warps);
        let is_split = !is_unreliable && self.varies(&flags);
        // A test that involves a size may also change once, where the sample happens to have an edge.
        let is_edge = sources.has_any(ValueSources::PARAMETER) && !self.is_periodic(&sampled);
        if flags.is_exact() || is_split && !is_edge {
            sampled
        } else if test.less == test.greater && !is_split
            || !self.is_bound(a, b) && !self.is_bound(b, a)
        {
            LaneCondition::open(LaneDoubt::Data)
        } else {
            LaneCondition::open(LaneDoubt::Bounds)
        }
    }

    /// Returns true if `size` may be the far end of the range of `index`. A remainder such as `n % 4` is
    /// too small for that, and so is the distance from `n / 4 * 4 + i` to `n`.
    fn is_bound(&self, index: &ThreadValue, size: &ThreadValue) -> bool {
        let first = |value: &ThreadValue| Some(value.first_in(&self.threads)? as i32);
        let is_far = first(index).zip(first(size)).is_some_and(|(index, size)| {
            let magnitude = size.unsigned_abs();
            magnitude >= MIN_SIZE && index.abs_diff(size) >= magnitude / MIN_SIZE
        });
        !self.varies(size) && (is_far || !size.sources().has_any(ValueSources::PARAMETER))
    }

    /// Returns true if a condition changes more than once along some warp, or picks out one lane.
    fn is_periodic(&self, condition: &LaneCondition) -> bool {
        self.threads.warps().any(|(warp, lanes)| {
            let holds = condition.may_hold.0[warp] & lanes;
            let changes = (holds ^ holds >> 1) & lanes & lanes >> 1;
            changes.count_ones() > 1 || holds.count_ones() == 1 || (lanes ^ holds).count_ones() == 1
        }) && self.threads.warps().all(|(warp, lanes)| {
            let holds = condition.may_hold.0[warp] & lanes;
            holds != 0 && holds != lanes
        })
    }

    pub fn compare(&mut self, test: IntegerTest, join: PredicateJoin) {
        let modifiers = self.step.modifiers;
        let [[a, a_high], [b, b_high]] = [0, 1].map(|position| match modifiers.is_64_bit {
            true => self.wide_input(position),
            false => [self.input(position), ThreadValue::ZERO],
        });
        let outcome = if modifiers.is_64_bit {
            let by_low = self.test(test, &a, &b, true);
            self.test_upper_halves(test, &a_high, &b_high, &by_low)
        } else if modifiers.is_extended {
            self.test_upper_halves(test, &a, &b, &self.condition(1))
        } else {
            self.test(test, &a, &b, modifiers.is_unsigned)
        };
        let table = match join {
            PredicateJoin::And => LUT_A & LUT_B,
            PredicateJoin::Or => LUT_A | LUT_B,
            PredicateJoin::Xor => LUT_A ^ LUT_B,
        };
        let other = self.condition(0);
        let joined = |outcome: &_| LaneCondition::by_table([outcome, &other, &other], table);
        self.write_predicate(1, |_| joined(&outcome.negated()));
        self.write_predicate(0, |_| joined(&outcome));
    }

    fn test_upper_halves(
        &self,
        test: IntegerTest,
        a: &ThreadValue,
        b: &ThreadValue,
        by_low: &LaneCondition,
    ) -> LaneCondition {
        if a.is_exact() && b.is_exact() {
            let by_high = self.test(test, a, b, self.step.modifiers.is_unsigned);
            return self.is_equal(a, b).select(by_low, &by_high);
        }
        let is_known = matches!((a, b), (ThreadValue::Known(..), ThreadValue::Known(..)));
        let splits_warps = by_low.may_hold.warps_shared_with(&by_low.may_fail) > 0;
        match by_low.is_open_in(&self.threads) || splits_warps {
            _ if !is_known => LaneCondition::open(LaneDoubt::Data),
            true => by_low.clone(),
            false => LaneCondition::open(LaneDoubt::Uniform),
        }
    }

    pub fn select(&mut self) {
        let condition = self.condition(0);
        let width = self.step.result.map_or(0, |(_, width)| width);
        for word in (0..width).rev() {
            let [a, b] = [0, 1].map(|position| self.unsigned_input(position, word));
            self.write(word, self.sample.choose(&condition, &self.threads, &a, &b));
        }
    }

    /// Takes the smallest of the inputs if the predicate holds, and otherwise the largest.
    pub fn min_max(&mut self, adds_first: bool) {
        let modifiers = self.step.modifiers;
        let mut inputs = (0..self.step.inputs.len()).map(|position| self.input(position));
        let mut result = inputs.next().unwrap_or_default();
        if adds_first {
            let term = inputs.next().unwrap_or_default();
            result = ThreadValue::combine([&result, &term], |[a, b]| a.wrapping_add(b));
        }
        for other in inputs {
            let is_less = self.test(LESS, &result, &other, modifiers.is_unsigned);
            let keeps = self.condition(0).select(&is_less, &is_less.negated());
            result = self.sample.choose(&keeps, &self.threads, &result, &other);
        }
        if modifiers.is_64_bit {
            let read = self
                .step
                .instruction
                .registers(crate::code::RegisterAccess::Read);
            return self.write_any(self.written_registers(), &self.common_result(read));
        }
        for position in 0..2 {
            self.write_predicate(position, |_| LaneCondition::open(LaneDoubt::Data));
        }
        self.write(0, result);
    }

    pub fn predicate_logic(&mut self) {
        let inputs = [0, 1, 2].map(|position| self.condition(position));
        for position in 0..2 {
            let table = self.step.inputs.get(position).map(|input| input.source);
            self.write_predicate(position, |_| match table {
                Some(StepSource::Number(table)) => {
                    LaneCondition::by_table(inputs.each_ref(), table as u8)
                }
                _ => LaneCondition::open(LaneDoubt::Data),
            });
        }
    }

    /// Returns the predicates that `P2R` or `R2P` moves, each with the number of its bit.
    fn packed_predicates(&self) -> Vec<(usize, u32)> {
        let text = &self.step.instruction.text;
        let first = if text.contains("UPR") { 8 } else { 0 };
        let mask = match self.step.inputs.get(1).map(|input| input.source) {
            Some(StepSource::Number(mask)) => mask,
            _ => 0x7f,
        };
        let bits = (0..7).filter(|bit| mask >> bit & 1 == 1);
        bits.map(|bit| (first + bit as usize, bit)).collect()
    }

    pub fn pack_predicates(&mut self) {
        let mut result = self.input(0);
        for (index, bit) in self.packed_predicates() {
            let flags = self.flags(&self.state.predicates[index]);
            result = ThreadValue::combine([&result, &flags], |[others, flag]| {
                others & !(1 << bit) | flag << bit
            });
        }
        self.write(0, result);
    }

    pub fn unpack_predicates(&mut self) {
        let packed = self.input(0);
        for (index, bit) in self.packed_predicates() {
            let flags = packed.map(|packed| packed >> bit & 1);
            self.set_predicate(index, self.is_equal(&flags, &ThreadValue::ZERO).negated());
        }
    }

    /// Runs `SHFL`. Its last input has the mask of the lane's segment in its second byte.
    pub fn shuffle(&mut self) {
        let [value, index, segments] = [0, 1, 2].map(|position| self.input(position));
        let mode = self.step.instruction.modifiers().next().unwrap_or_default();
        let lane = self.sample.special("SR_LANEID");
        let from = ThreadValue::combine([&lane, &index, &segments], |[lane, index, segments]| {
            let [index, segment] = [index, segments >> 8].map(|it| it % WARP_SIZE as u32);
            let from = match mode {
                "UP" => lane.wrapping_sub(index),
                "DOWN" => lane + index,
                "BFLY" => lane ^ index,
                _ => lane & segment | index & !segment,
            };
            // A lane whose source lies outside its segment keeps its own value.
            let is_inside = from < WARP_SIZE as u32
                && (from & segment == lane & segment || mode == "BFLY" && from < lane);
            if is_inside { from } else { lane }
        });
        let result = match (&value, &from) {
            (ThreadValue::Known(numbers, sources), ThreadValue::Known(from, more))
                if index.is_exact() || mode == "IDX" && !self.varies(&index) =>
            {
                ThreadValue::per_warp(self.sample.warps, *sources | *more, |warp| {
                    let numbers = numbers.warp(warp);
                    from.warp(warp).map(|lane| numbers[lane as usize])
                })
            }
            _ if !self.varies(&from) => self.any_per_warp(),
            _ => ThreadValue::Unknown,
        };
        self.write_predicate(0, |_| LaneCondition::open(LaneDoubt::Data));
        self.write(0, result);
    }

    pub fn vote(&mut self) {
        let condition = self.condition(0);
        if condition.is_open_in(&self.threads) || !self.are_threads_certain() {
            return self.write_any(self.written_registers(), &self.any_per_warp());
        }
        let votes = condition.may_hold & self.threads;
        let needs_all = self.step.instruction.has("ALL");
        let passed = ThreadMask(std::array::from_fn(|warp| match needs_all {
            true if votes.0[warp] == self.threads.0[warp] => u32::MAX,
            false if votes.0[warp] != 0 => u32::MAX,
            _ => 0,
        }));
        let ballot = |warp: usize| [votes.0[warp]; WARP_SIZE];
        self.write_predicate(0, |_| LaneCondition::holding_in(passed, condition.is_exact));
        self.write(
            0,
            ThreadValue::per_warp(self.sample.warps, condition.sources(), ballot),
        );
    }

    /// Runs `ELECT`, which picks the first lane of each warp.
    pub fn elect(&mut self) {
        let first = ThreadMask(self.threads.0.map(|lanes| lanes & lanes.wrapping_neg()));
        self.write_predicate(0, |_| LaneCondition::holding_in(first, true));
        self.write(0, self.any_per_warp());
    }
}
