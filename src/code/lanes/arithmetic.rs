//! Evaluates the integer instructions from which addresses are made.

use super::condition::{LUT_A, LUT_B, LaneCondition};
use super::decode::{StepSource, UnaryFunction};
use super::machine::StepMachine;
use super::value::{ThreadValue, ValueSources};

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl StepMachine<'_> {
    pub fn copy(&mut self) {
        let instruction = self.step.instruction;
        let width = self.step.result.map_or(0, |(_, width)| width);
        let mut words: Vec<_> = (0..width).map(|it| self.unsigned_input(0, it)).collect();
        if let [word] = &mut words[..] {
            if instruction.mnemonic() == "R2UR" && self.varies(word) {
                *word = self.any_per_warp();
            } else if instruction.mnemonic().contains("LDC") && instruction.bytes_moved() < 4 {
                *word = self.any_function_of(&[word], ValueSources::PARAMETER);
            }
        }
        for (position, word) in words.into_iter().enumerate() {
            self.write(position, word);
        }
        self.write_predicate(0, |_| LaneCondition::TRUE.negated());
    }

    /// Returns the sum of the carries that an `.X` instruction takes in.
    fn carry_in(&self) -> ThreadValue {
        let mut sum = ThreadValue::ZERO;
        if self.step.modifiers.is_extended {
            for position in 0..self.step.conditions.len() {
                let carry = self.flags(&self.condition(position));
                sum = ThreadValue::combine([&sum, &carry], |[a, b]| a.wrapping_add(b));
            }
        }
        sum
    }

    /// Writes a count of carries, of which each predicate result holds one.
    fn write_carries(&mut self, count: impl FnOnce() -> ThreadValue) {
        if self.step.predicate_results == [None; 2] {
            return;
        }
        let count = count();
        let warps = self.sample.warps;
        self.write_predicate(0, |_| LaneCondition::from_flags(&count, warps));
        self.write_predicate(1, |_| {
            LaneCondition::from_flags(&count.map(|count| count >> 1), warps)
        });
    }

    pub fn add(&mut self) {
        let is_negated = [0, 1, 2].map(|position| self.is_negated(position));
        let [a, b, c] = [0, 1, 2].map(|position| self.unsigned_input(position, 0));
        let carry = self.carry_in();
        let inputs = [&a, &b, &c, &carry];
        // A negated input is its complement plus one, which can carry.
        let flips = is_negated.map(|is_negated| if is_negated { u32::MAX } else { 0 });
        let ones = is_negated.iter().filter(|&&is_negated| is_negated).count() as u32;
        let sum = |[a, b, c, carry]: [u32; 4], ones: u32| {
            let terms = [a ^ flips[0], b ^ flips[1], c ^ flips[2], carry, ones];
            terms.map(u64::from).iter().sum::<u64>()
        };
        let carries = || ThreadValue::combine(inputs, |terms| (sum(terms, ones) >> 32) as u32);
        if self.step.modifiers.is_64_bit {
            let [a, b, c] = [0, 1, 2].map(|position| self.unsigned_input(position, 1));
            let high = ThreadValue::combine([&a, &b, &c, &carries()], |it| sum(it, 0) as u32);
            self.write(1, high);
            self.write_carries(|| ThreadValue::Unknown);
        } else {
            self.write_carries(carries);
        }
        self.write(0, ThreadValue::combine(inputs, |it| sum(it, ones) as u32));
    }

    /// Returns what a product depends on besides its factors.
    fn product_sources(&self, a: &ThreadValue, b: &ThreadValue) -> ValueSources {
        let mut sources = ValueSources::EXACT;
        for (lanes, factor) in [(a, b), (b, a)] {
            if !factor.is_exact() && self.varies(lanes) {
                sources = sources | ValueSources::STRIDED;
                // Only a parameter is taken to be large. A loop's counter, for one, is not.
                let its_sources = factor.sources();
                if its_sources.has_any(ValueSources::LOADED)
                    || !its_sources.has_any(ValueSources::PARAMETER)
                {
                    sources = sources | ValueSources::IRREGULAR;
                }
            }
        }
        sources
    }

    pub fn multiply_add(&mut self) {
        let modifiers = self.step.modifiers;
        let [a, b] = [0, 1].map(|position| self.input(position));
        let carry = self.carry_in();
        let sources = self.product_sources(&a, &b);
        if !modifiers.is_wide && !modifiers.is_high {
            let c = self.input(2);
            let is_zero = |factor: &ThreadValue| factor.is_same_as(&ThreadValue::ZERO);
            let sum = match (is_zero(&a) || is_zero(&b)) && is_zero(&carry) {
                true => c,
                false => ThreadValue::combine([&a, &b, &c, &carry], |[a, b, c, carry]| {
                    a.wrapping_mul(b).wrapping_add(c).wrapping_add(carry)
                }),
            };
            self.write_carries(|| ThreadValue::Unknown);
            return self.write(0, sum.with_sources(sources));
        }
        let [low, high] = self.wide_input(2);
        let inputs = [&a, &b, &low, &high, &carry];
        let sum = |[a, b, low, high, carry]: [u32; 5]| {
            let product = match modifiers.is_unsigned {
                true => u64::from(a) * u64::from(b),
                false => (i64::from(a as i32) * i64::from(b as i32)) as u64,
            };
            product
                .wrapping_add(carry.into())
                .overflowing_add(join(low, high))
        };
        let mut upper = ThreadValue::combine(inputs, |it| (sum(it).0 >> 32) as u32);
        if modifiers.is_high && !a.is_exact() && !b.is_exact() {
            upper = self.quotient(&a, &b);
        }
        self.write_carries(|| ThreadValue::combine(inputs, |it| sum(it).1.into()));
        if modifiers.is_high {
            let sources = match sources {
                ValueSources::EXACT => sources,
                _ => ValueSources::IRREGULAR,
            };
            return self.write(0, upper.with_sources(sources));
        }
        let lower = ThreadValue::combine([&a, &b, &low, &carry], |[a, b, low, carry]| {
            a.wrapping_mul(b).wrapping_add(low).wrapping_add(carry)
        });
        self.write(0, lower.with_sources(sources));
        // The upper half of a product with an unknown number is the start of a division by one.
        let is_irregular = sources != ValueSources::EXACT;
        match is_irregular {
            true => self.write(1, self.quotient(&a, &b)),
            false => self.write(1, upper),
        }
    }

    /// Returns the upper half of a product of unknown numbers, as a division makes it. Its lanes are
    /// taken to agree, which is enough to follow a loop whose trip count it is.
    fn quotient(&self, a: &ThreadValue, b: &ThreadValue) -> ThreadValue {
        let sources = a.sources() | b.sources() | ValueSources::PARAMETER;
        match (a, b) {
            _ if !self.varies(a) && !self.varies(b) => self.any_function_of(&[a, b], sources),
            (ThreadValue::Known(..), ThreadValue::Known(..)) => {
                self.any_function_of(&[], sources | ValueSources::IRREGULAR)
            }
            _ => ThreadValue::Unknown,
        }
    }

    /// Runs `LEA`, which adds one half of a shifted number.
    pub fn shift_add(&mut self) {
        let count = self.step.inputs.len();
        let shift = self.input(count.saturating_sub(1));
        let [a, b] = [0, 1].map(|position| self.input(position));
        let is_high = self.step.modifiers.is_high;
        let upper = match count {
            _ if !is_high => ThreadValue::ZERO,
            4 => self.input(2),
            _ => a.map(|a| (a as i32 >> 31) as u32),
        };
        let carry = self.carry_in();
        let inputs = [&a, &upper, &shift, &b, &carry];
        let sum = |[a, upper, shift, b, carry]: [u32; 5]| {
            let shifted = join(a, upper) << (shift & 31) >> if is_high { 32 } else { 0 };
            u64::from(shifted as u32) + u64::from(b) + u64::from(carry)
        };
        self.write_carries(|| ThreadValue::combine(inputs, |it| (sum(it) >> 32) as u32));
        self.write(0, ThreadValue::combine(inputs, |it| sum(it) as u32));
    }

    /// Runs `SHF`, which takes one half of a shifted pair of registers.
    pub fn shift(&mut self) {
        let modifiers = self.step.modifiers;
        let [mut low, amount, mut high] = [0, 1, 2].map(|position| self.input(position));
        // The half that cannot reach the result may be unknown.
        match (modifiers.is_left, modifiers.is_high) {
            (true, false) => high = ThreadValue::ZERO,
            (false, true) => low = ThreadValue::ZERO,
            _ => {}
        }
        if !amount.is_exact() {
            let result = self.by_unknown_amount(&[&low, &amount, &high]);
            return self.write(0, result);
        }
        let bits = if modifiers.is_64_bit { 64 } else { 32 };
        let result = ThreadValue::combine([&low, &amount, &high], |[low, amount, high]| {
            let amount = match modifiers.wraps {
                true => amount % bits,
                false => amount.min(bits),
            };
            let pair = join(low, high);
            let shifted = match (modifiers.is_left, modifiers.is_unsigned) {
                (true, _) => pair.unbounded_shl(amount),
                (false, true) => pair.unbounded_shr(amount),
                (false, false) => (pair as i64).unbounded_shr(amount) as u64,
            };
            (shifted >> if modifiers.is_high { 32 } else { 0 }) as u32
        });
        self.write(0, result);
    }

    /// Returns the result of a shift or a selection of bits whose amount is not known.
    fn by_unknown_amount(&self, inputs: &[&ThreadValue]) -> ThreadValue {
        self.any_function_of(inputs, ValueSources::PARAMETER)
    }

    /// Runs `LOP3`, whose predicate result tells whether any bit is set.
    pub fn logic(&mut self) {
        let instruction = self.step.instruction;
        let table = match self.step.inputs.get(3).map(|input| input.source) {
            Some(StepSource::Number(table)) => table as u8,
            _ if instruction.has("AND") => LUT_A & LUT_B,
            _ if instruction.has("OR") => LUT_A | LUT_B,
            _ if instruction.has("XOR") => LUT_A ^ LUT_B,
            _ => return self.write_any(self.written_registers(), &ThreadValue::Unknown),
        };
        let rows: [u32; 8] = std::array::from_fn(|row| u32::from(table >> row & 1).wrapping_neg());
        let apply = |[a, b, c]: [u32; 3]| {
            let by_c = |row: usize| rows[row] & !c | rows[row + 1] & c;
            let by_b = |row: usize| by_c(row) & !b | by_c(row + 2) & b;
            by_b(0) & !a | by_b(4) & a
        };
        let inputs = [0, 1, 2].map(|position| self.input(position));
        let mut result = ThreadValue::combine(inputs.each_ref(), apply);
        if inputs.iter().any(|input| self.varies(input)) {
            // An unknown number may be added by `or`, but as a mask it decides how lanes differ.
            let unknown = ValueSources::PARAMETER | ValueSources::LOADED;
            let is_mask =
                |input: &ThreadValue| input.sources().has_any(unknown) && !self.varies(input);
            if inputs.iter().any(is_mask) {
                let zero = ThreadValue::ZERO;
                let rest = inputs
                    .each_ref()
                    .map(|it| if is_mask(it) { &zero } else { it });
                let added = result.minus(&ThreadValue::combine(rest, apply));
                if self.varies(&added) || !self.varies(&result) {
                    result = result.with_sources(ValueSources::IRREGULAR);
                }
            }
        }
        self.write_predicate(0, |machine| {
            let is_zero = machine.is_equal(&result, &ThreadValue::ZERO);
            is_zero.and(&machine.condition(0).negated()).negated()
        });
        self.write(0, result);
    }

    /// Runs `PRMT`, in which each digit of the selector picks a byte or its sign.
    pub fn permute(&mut self) {
        let [a, selector, b] = [0, 1, 2].map(|position| self.input(position));
        let result = match selector.is_exact() {
            false => self.by_unknown_amount(&[&a, &selector, &b]),
            true => ThreadValue::combine([&a, &selector, &b], |[a, selector, b]| {
                let bytes = join(a, b).to_le_bytes();
                u32::from_le_bytes(std::array::from_fn(|position| {
                    let digit = selector >> (4 * position);
                    let byte = bytes[digit as usize & 7];
                    if digit & 8 == 0 {
                        byte
                    } else {
                        (byte as i8 >> 7) as u8
                    }
                }))
            }),
        };
        self.write(0, result);
    }

    pub fn extend_sign(&mut self) {
        let is_unsigned = self.step.modifiers.is_unsigned;
        let [number, bits] = [0, 1].map(|position| self.input(position));
        let result = match bits.is_exact() {
            false => self.by_unknown_amount(&[&number, &bits]),
            true => ThreadValue::combine([&number, &bits], |[number, bits]| {
                let unused = 32 - bits.min(32);
                match is_unsigned {
                    true => number.unbounded_shl(unused).unbounded_shr(unused),
                    false => (number.unbounded_shl(unused) as i32).unbounded_shr(unused) as u32,
                }
            }),
        };
        self.write(0, result);
    }

    pub fn bit_mask(&mut self) {
        let [first, count] = [0, 1].map(|position| self.input(position));
        let result = match first.is_exact() && count.is_exact() {
            false => self.by_unknown_amount(&[&first, &count]),
            true => ThreadValue::combine([&first, &count], |[first, count]| {
                (!u32::MAX.unbounded_shl(count)).unbounded_shl(first)
            }),
        };
        self.write(0, result);
    }

    pub fn unary(&mut self, function: UnaryFunction) {
        let input = self.input(0);
        let is_unsigned = self.step.modifiers.is_unsigned;
        let is_evaluated = input.is_exact() || function == UnaryFunction::Absolute;
        if !is_evaluated || self.step.modifiers.is_64_bit {
            let read = self
                .step
                .instruction
                .registers(crate::code::RegisterAccess::Read);
            return self.write_any(self.written_registers(), &self.common_result(read));
        }
        let result = input.map(|number| match function {
            UnaryFunction::Absolute => (number as i32).unsigned_abs(),
            UnaryFunction::CountBits => number.count_ones(),
            UnaryFunction::HighestBit => number.checked_ilog2().unwrap_or(u32::MAX),
            UnaryFunction::ReverseBits => number.reverse_bits(),
            UnaryFunction::ToFloat if is_unsigned => (number as f32).to_bits(),
            UnaryFunction::ToFloat => (number as i32 as f32).to_bits(),
            UnaryFunction::Reciprocal => f32::from_bits(number).recip().to_bits(),
            UnaryFunction::ToInteger if is_unsigned => f32::from_bits(number) as u32,
            UnaryFunction::ToInteger => f32::from_bits(number) as i32 as u32,
        });
        self.write_carries(|| ThreadValue::Unknown);
        self.write(0, result);
    }
}
