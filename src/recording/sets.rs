//! Converts a recorded job to a link set, in which a recorded source replaces its compiled code.

use std::collections::HashMap;
use std::sync::Arc;

use blake3::Hash;

use super::compiles::{self, RecordedOptions, RecordedOutput};
use super::files::{RecordingFiles, SaveResult, short_hash};
use super::job::{NamedBytes, RecordedJob};
use super::links;
use crate::inspect::{self, CodeFile, LooseCodeSearch, SymbolDepth};
use crate::model::options::LINKER_OPTIONS;
use crate::model::{Arch, Backend, CodeKind};
use crate::project::{LinkSet, RecordedResult, RecordedTool, SetInput, is_device_runtime};

/// The facts that are read from the code of a job.
#[derive(Default)]
pub(super) struct CodeSummary {
    pub kind: Option<CodeKind>,
    pub arch: Option<Arch>,
    pub kernels: Vec<String>,
}

#[derive(Default)]
pub(super) struct LinkSetBuilder {
    /// Maps the hash of compiled code to the source that produced it.
    sources: HashMap<Hash, SetInput>,
}

impl LinkSetBuilder {
    pub fn source_name(&self, input: &NamedBytes) -> Option<&str> {
        let source = self.sources.get(&blake3::hash(&input.bytes))?;
        Some(&source.command.as_ref()?.recorded()?.name)
    }

    pub fn link_set(
        &self,
        job: &RecordedJob,
        mut recorded: RecordedResult,
        output_arch: Option<Arch>,
        files: &mut RecordingFiles,
    ) -> SaveResult<LinkSet> {
        let mut set = LinkSet {
            backend: match job.tool {
                RecordedTool::Driver => Backend::Driver,
                _ => Backend::NvJitLink,
            },
            ..LinkSet::default()
        };
        recorded.left_out = links::apply(job.tool, &job.options, &mut set);
        set.arch = set.arch.or(output_arch);
        for (index, input) in job.inputs.iter().enumerate() {
            let is_code = |file: CodeFile| !file.entries.is_empty() || !file.read_errors.is_empty();
            let text = input.bytes.strip_suffix(&[0]).unwrap_or(&input.bytes);
            let source = [&input.bytes[..], text]
                .into_iter()
                .find_map(|bytes| self.sources.get(&blake3::hash(bytes)));
            if let Some(source) = source {
                set.inputs.push(source.clone());
            } else if job.tool != RecordedTool::Nvlink || open(&input.bytes).is_some_and(is_code) {
                let is_runtime = is_device_runtime(input.name.as_ref());
                // The device runtime is recognized by its file name, so the name is kept.
                let path = if is_runtime {
                    let folder = files.path("files").join(short_hash(&input.bytes));
                    files
                        .write_once(folder.join("libcudadevrt.a"), &input.bytes)?
                        .0
                } else {
                    files.store(&input.name, &input.bytes)?
                };
                set.inputs.push(SetInput {
                    name: name_in_messages(job, &input.name),
                    only_needed: job.libraries.contains(&index)
                        || (is_runtime && job.tool == RecordedTool::Nvlink),
                    ..SetInput::new(path)
                });
            }
        }
        if let Some(arch) = set.arch {
            recorded.flags.push(format!("-arch={arch}"));
        }
        if set.lto == Some(true) {
            recorded.flags.push("-lto".to_owned());
        }
        recorded.flags.extend(set.options.flags(&LINKER_OPTIONS));
        set.recorded = Some(Arc::new(recorded));
        Ok(set)
    }

    pub fn compile_set(
        &mut self,
        job: &RecordedJob,
        mut recorded: RecordedResult,
        summary: &CodeSummary,
        files: &mut RecordingFiles,
    ) -> SaveResult<Option<LinkSet>> {
        let options = RecordedOptions::of(job);
        let code = recorded.output.clone();
        let output = code
            .as_deref()
            .zip(summary.kind.zip(summary.arch))
            .map(|(path, (kind, arch))| RecordedOutput { path, kind, arch });
        let Some(input) = compiles::source_input(job, &options, output, recorded.version, files)?
        else {
            return Ok(None);
        };
        if let (RecordedTool::Nvrtc, Some(kind), Some(output)) =
            (job.tool, summary.kind, &job.output)
        {
            let text = output.strip_suffix(&[0]).filter(|_| kind == CodeKind::Ptx);
            let hash = blake3::hash(text.unwrap_or(output));
            self.sources.insert(hash, input.clone());
        }
        recorded.left_out = options.left_out;
        let command = input.command.as_ref();
        let arch = command.and_then(|command| Some(command.recorded()?.arch));
        Ok(Some(LinkSet {
            arch,
            inputs: vec![input],
            recorded: Some(Arc::new(recorded)),
            ..LinkSet::default()
        }))
    }
}

/// Returns the program's own name for an input, if that tells it from the other inputs.
fn name_in_messages(job: &RecordedJob, name: &str) -> Option<String> {
    let namesakes = job.inputs.iter().filter(|input| input.name == name);
    if name.is_empty() || namesakes.count() > 1 {
        return None;
    }
    // nvcc calls the object that it makes of `a.cu` `tmpxft_ID-NUMBER_a.o`.
    let temporary = name.rsplit_once("tmpxft_");
    let own = temporary.and_then(|(_, rest)| rest.split_once('-')?.1.split_once('_'));
    let name = own.map_or(name, |(_, own)| own);
    Some(name.strip_prefix("./").unwrap_or(name).to_owned())
}

pub(super) fn open(bytes: &Arc<Vec<u8>>) -> Option<CodeFile> {
    inspect::open_bytes_with("code".as_ref(), Arc::clone(bytes), LooseCodeSearch::Nowhere).ok()
}

pub(super) fn summarize(bytes: &Arc<Vec<u8>>) -> CodeSummary {
    let Some(file) = open(bytes).filter(|file| !file.entries.is_empty()) else {
        return CodeSummary::default();
    };
    let entry = file.entry(0);
    let symbols = entry.symbols_with(&mut Default::default(), SymbolDepth::Functions);
    let functions = symbols.unwrap_or_default().functions.into_iter();
    let kernels = functions.filter(|function| function.kernel);
    CodeSummary {
        kind: Some(entry.kind),
        arch: Some(entry.arch),
        kernels: kernels.map(|kernel| kernel.name).collect(),
    }
}
