//! `fatscope compat`.

mod text;

use super::inspect_args::CompatArgs;
use super::json::compat::{CompatJson, FileCoverageJson, KernelJson};
use super::json::{self, StreamedArray};
use super::opened_files::{self, OpenedFiles};
use super::result::CommandResult;
use crate::engine::compat::{self, GpuCheck};
use crate::engine::{RequestedCode, environment};
use crate::inspect::SymbolDepth;
use crate::inspect::coverage::{GpuCoverage, HostSymbolTables};

pub(super) fn run(arguments: &CompatArgs) -> CommandResult {
    let (gpus, driver) = match &arguments.arch[..] {
        [] => {
            let help = "name the GPU to check with --arch";
            let driver =
                environment::find_driver().map_err(|error| error.to_diagnostic().help(help))?;
            (vec![driver.gpu.arch], Some(driver))
        }
        named => (named.to_vec(), None),
    };
    let required = RequestedCode {
        architectures: &arguments.arch,
        whole_fatbin: true,
        ..RequestedCode::default()
    };
    let mut opened = OpenedFiles::open(&arguments.common, required)?;
    let indices = opened.index(opened_files::all_entries, SymbolDepth::Loading, |_| {})?;
    let files = std::mem::take(&mut opened.files);
    let mut checks = Vec::new();
    for (file, index) in files.iter().zip(&indices) {
        let hosts = HostSymbolTables::default();
        checks.extend(gpus.iter().map(|&gpu| GpuCheck {
            file,
            index,
            gpu,
            coverage: GpuCoverage::of(file, index, &hosts, 0..file.entries.len(), gpu),
        }));
    }
    let diagnostics = compat::diagnose(&checks, gpus.len(), driver);
    opened.diagnostics.extend(diagnostics);
    let first_gpu = checks.iter().step_by(gpus.len());
    opened.note_opaque_entries(first_gpu.map(|check| check.coverage.opaque_entries).sum());

    if arguments.common.json {
        let kernels = checks.iter().flat_map(|check| {
            let kernels = check.coverage.kernels.iter();
            kernels.map(|kernel| KernelJson::new(check, kernel))
        });
        let body = CompatJson {
            compatible: !opened.has_errors(),
            files: checks.iter().map(FileCoverageJson::new).collect(),
            kernels: StreamedArray(kernels),
        };
        json::print(&opened.diagnostics, body)?;
    } else {
        text::print(&checks, gpus.len(), arguments.all)?;
    }
    opened.finish()
}
