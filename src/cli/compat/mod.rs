//! `fatscope compat`.

mod text;

use super::inspect_args::CompatArgs;
use super::json::compat::{CompatJson, KernelJson, Summary};
use super::json::{self, Streamed};
use super::opened_files::{self, OpenedFiles};
use super::result::CommandResult;
use crate::engine::CodeRequirements;
use crate::engine::compat::{self, GpuCheck};
use crate::engine::environment;
use crate::inspect::Depth;
use crate::inspect::coverage::{Coverage, Hosts};
use crate::model::Diagnostic;
use crate::toolkit::ToolError;

pub(super) fn run(arguments: &CompatArgs) -> CommandResult {
    let (gpus, local) = match &arguments.arch[..] {
        [] => {
            let hint = |error: ToolError| {
                error
                    .to_diagnostic()
                    .help("name the GPU to check with --arch")
            };
            let driver = environment::find_driver().map_err(hint)?;
            (vec![driver.gpu.arch], Some(driver))
        }
        named => (named.to_vec(), None),
    };
    let need = CodeRequirements {
        architectures: &arguments.arch,
        whole_fatbin: true,
        ..CodeRequirements::default()
    };
    let mut opened = OpenedFiles::open(&arguments.report, need)?;
    let indices = opened.index(opened_files::all_entries, Depth::Loading, |_| {})?;
    let files = std::mem::take(&mut opened.files);
    let mut checks = Vec::new();
    for (file, index) in files.iter().zip(&indices) {
        let hosts = Hosts::default();
        checks.extend(gpus.iter().map(|&gpu| GpuCheck {
            file,
            index,
            gpu,
            coverage: Coverage::of(file, index, &hosts, 0..file.entries.len(), gpu),
        }));
    }
    opened
        .diagnostics
        .extend(compat::diagnose(&checks, gpus.len(), local));
    let first_gpu = checks.iter().step_by(gpus.len());
    opened.note_opaque_entries(first_gpu.map(|check| check.coverage.opaque_entries).sum());

    if arguments.report.json {
        let kernels = checks.iter().flat_map(|check| {
            check
                .coverage
                .kernels
                .iter()
                .map(|kernel| KernelJson::new(check, kernel))
        });
        let body = CompatJson {
            compatible: !opened.diagnostics.iter().any(Diagnostic::is_error),
            files: checks.iter().map(Summary::new).collect(),
            kernels: Streamed(kernels),
        };
        json::print(&opened.diagnostics, body)?;
    } else {
        text::print(&checks, gpus.len(), arguments.all)?;
    }
    opened.conclude()
}
