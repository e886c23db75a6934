//! Runs the linker.

use std::sync::Arc;

use super::plan::target_flags;
use super::{LinkedCode, PreparedLink, cache, log, probe};
use crate::model::options::{LINKER_OPTIONS, ToolOption};
use crate::toolkit::linker::{LinkerInput, LinkerReply, LinkerStage, OutputKind};
use crate::toolkit::{ToolContext, ToolError};

/// `-lineinfo` makes the cubin carry the PTX that was really assembled, and `-verbose` reports
/// spills. Neither changes the machine code.
const ANALYSIS_FLAGS: [&str; 2] = ["-lineinfo", "-verbose"];

pub(crate) struct LinkOutcome {
    pub reply: Result<LinkerReply, ToolError>,
    /// The linked code, if the linker succeeded and logged no error.
    pub product: Option<Arc<LinkedCode>>,
    /// The units that the linker rejects, each with its reply.
    pub refused: Vec<(usize, LinkerReply)>,
    /// An option that the linker accepted without supporting it, and that made the link fail.
    pub unknown_option: Option<&'static ToolOption>,
}

impl PreparedLink {
    /// Links for analysis. The cubin has extra sections, so it must not be written out.
    pub fn link(&self, context: ToolContext) -> LinkOutcome {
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
        LinkOutcome {
            reply,
            product,
            refused,
            unknown_option,
        }
    }

    /// Finds an option that by itself makes the link fail. nvJitLink 12.1 accepts some unknown
    /// options.
    fn unknown_option(&self, context: ToolContext) -> Option<&'static ToolOption> {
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
        context: ToolContext,
    ) -> Result<Vec<LinkerInput>, ToolError> {
        let mut inputs = self.inputs();
        if self.plan.lto && self.plan.set.options.has("keep-functions") {
            inputs.push(probe::keep_functions_kernel(self.plan.arch, context)?);
            inputs.push(probe::ptx_module(&[]));
        }
        Ok(inputs)
    }

    /// Returns the rejected units. The linker stops at the first, so the rest are tried one by one.
    fn refused_units(
        &self,
        reply: &LinkerReply,
        context: ToolContext,
    ) -> Vec<(usize, LinkerReply)> {
        let first = match reply.failed_call.map(|refusal| refusal.stage) {
            Some(LinkerStage::Input(unit)) => Some(unit),
            Some(LinkerStage::Complete) => {
                (0..self.units.len()).find(|&unit| self.cannot_parse(reply, unit))
            }
            _ => None,
        };
        self.refusals_among(first.unwrap_or(self.units.len())..self.units.len(), context)
    }

    /// Links with the user's options and no others, for output that is written or launched.
    pub fn link_for_output(
        &self,
        output: OutputKind,
        context: ToolContext,
    ) -> Result<Vec<u8>, ToolError> {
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
        context: ToolContext,
    ) -> Result<LinkerReply, ToolError> {
        let linker = &self.plan.linker;
        cache::link(linker, flags, inputs, OutputKind::Cubin, context.limits)
    }

    pub(super) fn linker_failure(&self, message: String) -> ToolError {
        let tool = self.plan.linker.to_string();
        ToolError::Failed { tool, message }
    }
}
