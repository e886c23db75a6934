//! Evaluates what loads and spills leave in registers.

use super::decode::StepSource;
use super::machine::StepMachine;
use super::traffic::{AccessAction, AccessKind};
use super::value::{ThreadValue, ValueSources};

impl StepMachine<'_> {
    /// Lanes that load from one address get one number. Any other loaded value is unknown.
    pub fn load(&mut self, kind: AccessKind) {
        let is_plain = kind.action == AccessAction::Load && kind.matrices.is_none();
        let common = match self.step.addresses.first() {
            Some(Some(address)) if is_plain => {
                self.any_function_of(&[&self.address(address)], ValueSources::LOADED)
            }
            _ => ThreadValue::Unknown,
        };
        self.write_any(self.written_registers(), &common);
    }

    pub fn spill(&mut self) {
        let is_store = self.step.instruction.mnemonic() == "STL";
        for (word, input) in self.step.inputs.iter().enumerate() {
            let StepSource::Slot(place) = input.source else {
                continue;
            };
            if is_store {
                let value = self.step.result.map(|(first, _)| self.slot(first + word));
                self.write_slot(place, value.cloned().unwrap_or(ThreadValue::ZERO));
            } else {
                self.write(word, self.unsigned_input(word, 0));
            }
        }
    }
}
