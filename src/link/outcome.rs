//! Running the linker.

use std::sync::Arc;

use super::{Context, Prepared, Product, log};
use crate::toolkit::worker::Reply;
use crate::toolkit::{ToolError, nvjitlink};

/// `-lineinfo` makes the cubin carry the PTX that was really assembled, and `-verbose` reports
/// spills. Neither changes the machine code.
const ANALYSIS_FLAGS: [&str; 2] = ["-lineinfo", "-verbose"];

pub(crate) struct Outcome {
    pub reply: Result<Reply, ToolError>,
    /// Present if the linker succeeded and logged no error.
    pub product: Option<Arc<Product>>,
}

impl Prepared {
    /// The link to look at. Its cubin has extra sections, and is not for writing.
    pub fn link(&self, context: Context) -> Outcome {
        context.stage("linking");
        let mut reply = self.call_linker(&self.analysis_flags(), &self.inputs(), context);
        let sound = reply.as_mut().ok().filter(|reply| log::succeeded(reply));
        let product = sound
            .map(|reply| Product::new(self, reply, context))
            .transpose();
        match product {
            Ok(product) => Outcome {
                reply,
                product: product.map(Arc::new),
            },
            Err(error) => Outcome {
                reply: Err(error),
                product: None,
            },
        }
    }

    /// The cubin to hand to the user: linked with their options and no others.
    pub(super) fn plain_cubin(&self, context: Context) -> Result<Vec<u8>, ToolError> {
        let reply = self.call_linker(&self.plan.flags(), &self.inputs(), context)?;
        if !log::succeeded(&reply) {
            return Err(self.linker_failure(log::whole(&reply)));
        }
        Ok(reply.output)
    }

    pub(super) fn analysis_flags(&self) -> Vec<String> {
        let mut flags = self.plan.flags();
        for flag in ANALYSIS_FLAGS.map(String::from) {
            let implied_by_debug = flag == "-lineinfo" && self.plan.set.options.has("debug");
            if !flags.contains(&flag) && !implied_by_debug {
                flags.push(flag);
            }
        }
        flags
    }

    pub(super) fn call_linker(
        &self,
        flags: &[String],
        inputs: &[nvjitlink::Input],
        context: Context,
    ) -> Result<Reply, ToolError> {
        nvjitlink::link(&self.plan.linker, flags, inputs, context.limits)
    }

    pub(super) fn linker_failure(&self, words: String) -> ToolError {
        let tool = format!("nvJitLink {}", self.plan.linker.version);
        ToolError::Failed { tool, words }
    }
}
