//! Running the linker.

use std::sync::Arc;

use super::plan::target_flags;
use super::{LinkedCode, Prepared, cache, log, probe};
use crate::model::options::{LINKER_OPTIONS, Setting};
use crate::toolkit::linker::{LinkerInput, Output, Reply, Stage};
use crate::toolkit::{Context, ToolError};

/// `-lineinfo` makes the cubin carry the PTX that was really assembled, and `-verbose` reports
/// spills. Neither changes the machine code.
const ANALYSIS_FLAGS: [&str; 2] = ["-lineinfo", "-verbose"];

pub(crate) struct Outcome {
    pub reply: Result<Reply, ToolError>,
    /// Present if the linker succeeded and logged no error.
    pub product: Option<Arc<LinkedCode>>,
    /// The units that the linker will not read, each with its answer.
    pub refused: Vec<(usize, Reply)>,
    /// An option that the linker took without knowing it, and then failed over.
    pub unknown_option: Option<&'static Setting>,
}

impl Prepared {
    /// The link to look at. Its cubin has extra sections, and is not for writing.
    pub fn link(&self, context: Context) -> Outcome {
        context.stage("linking");
        let inputs = self.inputs_with_probes(context);
        let mut reply =
            inputs.and_then(|inputs| self.call_linker(&self.analysis_flags(), &inputs, context));
        let mut refused = Vec::new();
        let mut unknown_option = None;
        let mut product = None;
        if let Ok(answer) = &mut reply {
            refused = self.refused_units(answer, context);
            if log::succeeded(answer) {
                match LinkedCode::new(self, answer, context) {
                    Ok(code) => product = Some(Arc::new(code)),
                    Err(error) => reply = Err(error),
                }
            } else {
                unknown_option = self.unknown_option(context);
            }
        }
        Outcome {
            reply,
            product,
            refused,
            unknown_option,
        }
    }

    /// 12.1 takes some options that it does not know. One is to blame if it alone spoils a link.
    fn unknown_option(&self, context: Context) -> Option<&'static Setting> {
        let plan = &self.plan;
        let bare = target_flags(plan.arch, plan.lto);
        let succeeds = |flags: &[String]| {
            let reply = self.call_linker(flags, &self.inputs(), context);
            reply.is_ok_and(|reply| log::succeeded(&reply))
        };
        let mut suspects = LINKER_OPTIONS
            .iter()
            .filter(|option| option.since > plan.linker.version && plan.options.has(option.name));
        suspects.find(|&option| {
            let own = plan.options.flags(std::slice::from_ref(option));
            !succeeds(&[&bare[..], &own].concat()) && succeeds(&bare)
        })
    }

    pub(super) fn inputs_with_probes(
        &self,
        context: Context,
    ) -> Result<Vec<LinkerInput>, ToolError> {
        let mut inputs = self.inputs();
        if self.plan.lto && self.plan.set.options.has("keep-functions") {
            inputs.push(probe::keeper(self.plan.arch, context)?);
            inputs.push(probe::ptx_module(&[]));
        }
        Ok(inputs)
    }

    /// The linker stops at the first input that it will not read, so the rest are offered singly.
    fn refused_units(&self, reply: &Reply, context: Context) -> Vec<(usize, Reply)> {
        let first = match reply.refusal.map(|refusal| refusal.stage) {
            Some(Stage::Input(unit)) => Some(unit),
            Some(Stage::Work) => (0..self.units.len()).find(|&unit| self.cannot_parse(reply, unit)),
            _ => None,
        };
        self.refusals_among(first.unwrap_or(self.units.len())..self.units.len(), context)
    }

    /// What to hand to the user: linked with their options and no others.
    pub fn plain(&self, output: Output, context: Context) -> Result<Vec<u8>, ToolError> {
        let flags = self.plan.flags();
        let inputs = self.inputs_with_probes(context)?;
        let reply = cache::link(&self.plan.linker, &flags, &inputs, output, context.limits)?;
        if !log::succeeded(&reply) {
            return Err(self.linker_failure(log::whole(&reply)));
        }
        Ok(reply.output)
    }

    pub(super) fn analysis_flags(&self) -> Vec<String> {
        let mut flags = self.plan.flags();
        for flag in ANALYSIS_FLAGS.map(String::from) {
            let implied_by_debug = flag == "-lineinfo" && self.plan.options.has("debug");
            if !flags.contains(&flag) && !implied_by_debug {
                flags.push(flag);
            }
        }
        flags
    }

    pub(super) fn call_linker(
        &self,
        flags: &[String],
        inputs: &[LinkerInput],
        context: Context,
    ) -> Result<Reply, ToolError> {
        let linker = &self.plan.linker;
        cache::link(linker, flags, inputs, Output::Cubin, context.limits)
    }

    pub(super) fn linker_failure(&self, words: String) -> ToolError {
        let tool = self.plan.linker.to_string();
        ToolError::Failed { tool, words }
    }
}
