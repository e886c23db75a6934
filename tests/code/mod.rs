//! The model of code against nvdisasm's own answers, and the laws of the diff. It is a module of the
//! crate, because the model is private.

mod graph;
mod life_ranges;
mod renaming;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use crate::inspect::{self, CodeFile};
use crate::model::{Arch, CodeKind};
use crate::toolkit::{ToolContext, nvdisasm};
use crate::{Linker, ObjectCode, Program};

/// Names a file or a folder of binaries to check in place of the corpus.
const OTHER_CORPUS: &str = "FATSCOPE_TEST_CORPUS";

static TOOLKIT: LazyLock<crate::Toolkit> =
    LazyLock::new(|| crate::Toolkit::install("13.5", "target/tmp/data/fatscope/toolkits").unwrap());

struct Sample {
    label: String,
    arch: Arch,
    bytes: Vec<u8>,
}

impl Sample {
    fn disassembled(&self) -> String {
        self.analyzed(&[]).unwrap()
    }

    /// `None` for the sm_90 cubins of CUDA 12, whose flow CUDA 13's nvdisasm declines to analyze.
    fn analyzed(&self, flags: &[&str]) -> Option<String> {
        let context = ToolContext::quiet(&TOOLKIT.toolchain, &TOOLKIT.limits);
        match nvdisasm::disassemble(&self.bytes, self.arch, &[], flags, context) {
            Err(error) if error.to_string().contains("flow analysis is disabled") => None,
            result => Some(result.unwrap()),
        }
    }
}

/// Each distinct entry of this kind. CUDA 13's nvdisasm reads nothing older than sm_75.
fn corpus(kind: CodeKind) -> Vec<Sample> {
    let other = std::env::var_os(OTHER_CORPUS).map(PathBuf::from);
    let folder = other
        .clone()
        .unwrap_or_else(|| "tests/fixtures/corpus".into());
    let opened = inspect::open_all(&folder, &inspect::open)
        .into_iter()
        .flatten()
        .map(Arc::new);
    let mut samples: Vec<Sample> = Vec::new();
    for file in opened.chain(other.map_or_else(|| compiled(kind), |_| Vec::new())) {
        for entry in file
            .all_entries()
            .filter(|entry| entry.kind == kind && entry.arch.sm >= 75)
        {
            let bytes = entry.bytes().unwrap();
            if !entry.symbols().unwrap().functions.is_empty()
                && samples.iter().all(|known| known.bytes != bytes)
            {
                let label = format!("{} {}", file.path.display(), entry.label());
                samples.push(Sample {
                    label,
                    arch: entry.arch,
                    bytes,
                });
            }
        }
    }
    assert!(!samples.is_empty());
    samples
}

/// The corpus itself has few loops. These are compiled both whole and for a link.
fn compiled(kind: CodeKind) -> Vec<Arc<CodeFile>> {
    let mut files = Vec::new();
    for source in ["flow.cu", "spills.cu"] {
        let program = Program::open(Path::new("tests/fixtures/code").join(source)).unwrap();
        for arch in [75, 86, 90, 100, 120].map(Arch::plain) {
            if kind == CodeKind::Ptx {
                files.push(program.to_ptx(&TOOLKIT, arch).unwrap().file);
                continue;
            }
            let linked = Linker::new(&TOOLKIT)
                .program(program.clone())
                .link(arch)
                .unwrap();
            files.push(
                ObjectCode::from_cubin(("linked.cubin", linked.cubin().unwrap()))
                    .unwrap()
                    .file,
            );
            files.push(program.to_cubin(&TOOLKIT, arch).unwrap().file);
        }
    }
    files
}
