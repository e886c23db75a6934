//! A result's own inputs: to link them again as they were read.

use std::sync::Arc;

use super::{Plan, Prepared};
use crate::inspect::CodeFile;
use crate::model::CodeKind;
use crate::model::FileKind;
use crate::project::GivenHeaders;
use crate::project::{Held, LinkSet};
use crate::toolkit::{Context, ToolError};

impl Prepared {
    /// The set for the same target, with each input as it was read, whatever is on disk by now.
    pub fn set_as_read(&self) -> LinkSet {
        let mut set = LinkSet {
            arch: Some(self.plan.arch),
            ..self.plan.set.clone()
        };
        for input in &mut set.inputs {
            let source = self
                .compiled
                .iter()
                .find(|compiled| compiled.file.path == input.path);
            let opened = self.plan.files.iter().find(|file| file.path == input.path);
            input.held = match source {
                Some(compiled) if compiled.file.kind == FileKind::Source => Some(Held {
                    file: Arc::new(CodeFile::source(
                        &input.path,
                        compiled.text.clone().into_bytes(),
                    )),
                    headers: compiled.headers.clone().into(),
                    given_headers: compiled.command.given_headers.clone(),
                }),
                _ => opened.map(|file| Held {
                    file: Arc::clone(file),
                    headers: Arc::default(),
                    given_headers: GivenHeaders::new(),
                }),
            };
        }
        set
    }

    /// Without the lines that were added for reading.
    pub(super) fn recompiled_plainly(&self, context: Context) -> Result<Self, ToolError> {
        let plain = Self::compiled_for(Plan::new(&self.set_as_read(), context)?, false, context);
        if plain.is_ready() {
            return Ok(plain);
        }
        let failure = plain
            .compiled
            .into_iter()
            .find_map(|compiled| compiled.failure);
        Err(failure.unwrap_or_else(|| self.linker_failure("its inputs have changed".to_owned())))
    }

    /// Whether every source has its lines in the result already.
    pub fn has_source_lines(&self) -> bool {
        let kinds = self.plan.modules.iter().filter_map(|module| module.form);
        !self.compiled.is_empty() && { kinds }.all(|form| form.kind == CodeKind::Sass)
    }
}
