//! Opens the inputs of a compile or a link, compiles sources, and keeps inputs in memory.

use std::sync::Arc;

use super::module::{InputModule, modules_of};
use super::recorded;
use crate::compile::{self, CompileGoal, CompiledSource};
use crate::inspect::{self, CodeFile, LooseCodeSearch, ReadError};
use crate::model::FileKind;
use crate::project::{InMemoryHeaders, LinkSet, MemoryInput};
use crate::store::FileStamp;
use crate::toolkit::{ToolContext, ToolError, ToolProgress};

/// The enabled inputs of a set, in order.
#[derive(Default)]
pub(crate) struct OpenedInputs {
    pub files: Vec<Arc<CodeFile>>,
    pub unreadable: Vec<ReadError>,
    pub modules: Vec<InputModule>,
}

impl OpenedInputs {
    /// Opens the inputs. Fails if a build's compiler is needed to list its architectures, and is
    /// missing.
    pub fn open(set: &LinkSet, context: ToolContext) -> Result<Self, ToolError> {
        let mut inputs = Self::default();
        let mut stamps = Vec::new();
        for input in set.enabled_inputs() {
            let stamp = FileStamp::of(&input.path);
            let opened = match &input.memory {
                Some(held) => Ok(Arc::clone(&held.file)),
                None => inspect::open_with(&input.path, LooseCodeSearch::Nowhere).map(Arc::new),
            };
            match opened {
                Ok(file) => {
                    stamps.extend(file.stamps.iter().cloned());
                    let input = Arc::new(input.clone());
                    inputs.modules.extend(modules_of(&input, &file, set));
                    inputs.files.push(file);
                }
                Err(fault) => {
                    stamps.push((input.path.clone(), stamp));
                    inputs.unreadable.push(fault);
                }
            }
        }
        (context.observer)(ToolProgress::Read(stamps));
        for module in &mut inputs.modules {
            if let Some(command) = &mut module.command {
                compile::resolve_targets(command, context)?;
            }
        }
        Ok(inputs)
    }
}

/// Compiles a module with its command, and with the headers that its input holds in memory.
pub(crate) fn compile_source<'a>(
    module: &'a InputModule,
    mut goal: CompileGoal<'a>,
    context: ToolContext,
) -> Result<CompiledSource, ReadError> {
    let mut command = module.command.clone().unwrap_or_default();
    if let Some(held) = &module.input.memory {
        command.given_headers.extend(held.given_headers.clone());
        goal.header_overrides = &held.headers;
    }
    let mut compiled = compile::compile(&module.file, &command, goal, context)?;
    recorded::check_and_substitute(module, goal.linker, &mut compiled, context);
    Ok(compiled)
}

/// Pins each input of `set` to the content that was read, whatever is on disk now.
pub(crate) fn pin_inputs(set: &mut LinkSet, sources: &[CompiledSource], files: &[Arc<CodeFile>]) {
    for input in &mut set.inputs {
        let source = sources.iter().find(|source| source.file.path == input.path);
        let opened = files.iter().find(|file| file.path == input.path);
        input.memory = match source {
            Some(source) if source.file.kind == FileKind::Source => Some(MemoryInput {
                file: Arc::new(CodeFile::source(&input.path, source.text.clone().into())),
                headers: source.headers.clone().into(),
                given_headers: source.command.given_headers.clone(),
            }),
            _ => opened.map(|file| MemoryInput {
                file: Arc::clone(file),
                headers: Arc::default(),
                given_headers: InMemoryHeaders::new(),
            }),
        };
    }
}
