//! `fatscope compat`.

mod check;
mod text;

use super::inspect_args::CompatArgs;
use super::json::compat::CompatJson;
use super::json::{self, Streamed};
use super::opened_files::{self, OpenedFiles};
use super::result::CommandResult;
use crate::engine::shipped::Need;
use crate::inspect::Depth;
use crate::inspect::coverage::{Coverage, Hosts};
use crate::model::Diagnostic;
use crate::model::{Arch, Code, Severity};
use crate::toolkit::{ToolError, driver};
use check::Check;

pub(super) fn run(arguments: &CompatArgs) -> CommandResult {
    let (gpus, local) = match &arguments.arch[..] {
        [] => {
            let hint = |error: ToolError| {
                error
                    .to_diagnostic()
                    .help("name the GPU to check with --arch")
            };
            let driver = driver::find().map_err(hint)?;
            (vec![driver.gpu.arch], Some(driver))
        }
        named => (named.to_vec(), None),
    };
    let need = Need {
        architectures: &arguments.arch,
        whole_fatbin: true,
        ..Need::default()
    };
    let mut opened = OpenedFiles::open(&arguments.report, need)?;
    let indices = opened.index(opened_files::all_entries, Depth::Loading, |_| {})?;
    let (files, mut checks) = (std::mem::take(&mut opened.files), Vec::new());
    for (file, index) in files.iter().zip(&indices) {
        let hosts = Hosts::default();
        checks.extend(gpus.iter().map(|&gpu| Check {
            file,
            index,
            gpu,
            coverage: Coverage::of(file, index, &hosts, 0..file.entries.len(), gpu),
        }));
    }

    let is_held = |gpu: Arch| {
        files
            .iter()
            .flat_map(|file| &file.entries)
            .any(|entry| entry.arch.sm == gpu.sm)
    };
    for gpu in gpus
        .iter()
        .filter(|&&gpu| local.is_none() && gpu.products().is_empty() && !is_held(gpu))
    {
        let note = Diagnostic::new(
            Severity::Note,
            Code::UnknownGpu,
            format!(
                "fatscope knows of no GPU that is {gpu}, and applies the rules of the known ones"
            ),
        );
        opened
            .diagnostics
            .push(note.help("check the number; a new GPU also needs a driver that is as new"));
    }
    let first_gpu = checks.iter().step_by(gpus.len());
    for rule in [Check::gap, Check::doubt, Check::stubs] {
        opened.diagnostics.extend(checks.iter().filter_map(rule));
    }
    opened
        .diagnostics
        .extend(first_gpu.clone().filter_map(Check::unlinked));
    opened
        .diagnostics
        .extend(checks.iter().filter_map(|check| check.too_new_for(local?)));
    opened.diagnostics.dedup();
    opened.note_opaque_entries(first_gpu.map(|check| check.coverage.opaque_entries).sum());

    if arguments.report.json {
        let kernels = checks.iter().flat_map(|check| {
            check
                .coverage
                .kernels
                .iter()
                .map(|kernel| check.json(kernel))
        });
        let body = CompatJson {
            compatible: !opened.diagnostics.iter().any(Diagnostic::is_error),
            files: checks.iter().map(Check::summary).collect(),
            kernels: Streamed(kernels),
        };
        json::print(&opened.diagnostics, body)?;
    } else {
        text::print(&checks, gpus.len(), arguments.all)?;
    }
    opened.conclude()
}
