//! `fatscope compat`.

mod text;

use std::iter::zip;

use super::inspect_args::CompatArgs;
use super::json::compat::{CompatJson, FileCoverageJson, GpuSurveyJson, KernelJson};
use super::json::verdict::VerdictJson;
use super::json::{self, StreamedArray};
use super::messages;
use super::opened_files::{self, OpenedFiles};
use super::result::{CommandResult, EarlyExit};
use super::signals::InterruptListener;
use crate::api::Toolkit;
use crate::engine::compat::{self, GpuCheck};
use crate::engine::gpu_survey::GpuSurvey;
use crate::engine::{RequestedCode, environment};
use crate::inspect::SymbolDepth;
use crate::inspect::coverage::{CoverageScope, HostSymbolTables};
use crate::model::{Arch, Cancelled, CheckVerdict, Diagnostic};
use crate::toolkit::ToolContext;

pub(super) fn run(arguments: &CompatArgs) -> CommandResult {
    let required = RequestedCode {
        architectures: &arguments.arch,
        whole_fatbin: true,
        ..RequestedCode::default()
    };
    let mut opened = OpenedFiles::open_for_verdict(&arguments.common, required)?;
    let indices = opened.index(opened_files::all_entries, SymbolDepth::Loading, |_| {})?;
    let hosts = Vec::from_iter(indices.iter().map(|_| HostSymbolTables::default()));
    let mut files = Vec::new();
    for (file, (index, hosts)) in zip(&opened.files, zip(&indices, &hosts)) {
        files.push(CoverageScope {
            file,
            index,
            hosts,
            entries: 0..file.entries.len(),
        });
    }
    let tools = &arguments.common.sources.tools;
    let command = CompatCommand {
        arguments,
        files,
        toolkit: tools.find_toolkit(&opened.toolkit, &InterruptListener::listen()?)?,
    };
    let verdict = command.report(&mut opened.diagnostics)?;
    let status = opened.finish()?;
    messages::verdict(&verdict);
    Ok(status.fail_if(!verdict.is_pass()))
}

struct CompatCommand<'a> {
    arguments: &'a CompatArgs,
    files: Vec<CoverageScope<'a>>,
    toolkit: Toolkit,
}

impl CompatCommand<'_> {
    /// Checks against the named GPUs, or else the local one, or else all known ones.
    fn report(&self, diagnostics: &mut Vec<Diagnostic>) -> Result<CheckVerdict, EarlyExit> {
        let (gpus, driver) = match &self.arguments.arch[..] {
            [] => match environment::find_driver() {
                Ok(driver) => (vec![driver.gpu.arch], Some(driver)),
                Err(_) => return self.report_survey(diagnostics),
            },
            named => (named.to_vec(), None),
        };
        let checks = messages::with_stages(&self.toolkit, |context| self.check(&gpus, context))??;
        diagnostics.extend(self.files.iter().flat_map(compat::unread_members));
        diagnostics.extend(compat::diagnose(&checks, gpus.len(), driver));
        let verdict = compat::verdict(compat::total(&checks), diagnostics);
        if self.arguments.common.json {
            let kernels = checks.iter().flat_map(|check| {
                let kernels = check.coverage.kernels.iter();
                kernels.map(|kernel| KernelJson::new(check, kernel))
            });
            let body = CompatJson {
                compatible: verdict.is_pass(),
                verdict: VerdictJson::from(&verdict),
                files: checks.iter().map(FileCoverageJson::new).collect(),
                kernels: StreamedArray(kernels),
            };
            json::print(diagnostics, body)?;
        } else {
            text::print(&checks, gpus.len(), self.arguments.all)?;
        }
        Ok(verdict)
    }

    fn check(&self, gpus: &[Arch], context: ToolContext) -> Result<Vec<GpuCheck<'_>>, Cancelled> {
        let mut checks = Vec::new();
        for file in &self.files {
            for &gpu in gpus {
                checks.push(GpuCheck::of(file, gpu, context)?);
            }
        }
        Ok(checks)
    }

    fn report_survey(&self, diagnostics: &mut Vec<Diagnostic>) -> Result<CheckVerdict, EarlyExit> {
        messages::note("there is no GPU here and no --arch, so every known GPU is checked");
        let survey = messages::with_stages(&self.toolkit, |context| {
            GpuSurvey::of(&self.files, diagnostics, context)
        })??;
        match self.arguments.common.json {
            true => json::print(diagnostics, GpuSurveyJson::new(&survey))?,
            false => text::print_survey(&survey)?,
        }
        Ok(survey.verdict)
    }
}
