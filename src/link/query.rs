//! Looking into one LTO-IR module the only way there is: by asking the linker to optimize it.

use super::unit::lto_ir_input;
use super::{cache, log, probe};
use crate::format::cubin::Cubin;
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::model::{Arch, Diagnostic, Need, Severity, Version, text};
use crate::toolkit::linker::{LinkerInput, Output, Reply};
use crate::toolkit::{Context, ToolError};

/// The first linker whose relocatable link keeps every function of a lone module.
const KEEPS_FUNCTIONS_WITH_R: Version = Version::new(13, 5);

/// The PTX that nvJitLink makes of this entry alone, with all its functions kept.
pub(crate) fn ptx_of_lto_ir(entry: EntryRef, context: Context) -> Result<String, Diagnostic> {
    let input = lto_ir_input(&entry.file.label_of(entry.member), entry)?;
    let query = Query::new(input, entry.arch, context);
    let Contents { ptx, complaints } = query.everything().map_err(|error| error.to_diagnostic())?;
    if !complaints.is_empty() && ptx::symbols(&ptx).functions.is_empty() {
        return Err(failure(complaints).to_diagnostic());
    }
    Ok(ptx::indent(&ptx))
}

/// What the linker makes of one module by itself.
pub(super) struct Contents {
    pub ptx: String,
    /// The errors of the assembler. With any, `ptx` lacks the functions that no kernel calls.
    pub complaints: String,
}

pub(super) struct Query<'a> {
    input: LinkerInput,
    /// One that the module fits.
    arch: Arch,
    context: Context<'a>,
}

impl<'a> Query<'a> {
    pub fn new(input: LinkerInput, arch: Arch, context: Context<'a>) -> Self {
        Self {
            input,
            arch,
            context,
        }
    }

    /// The module's PTX with every function kept. This does not scale to large libraries.
    pub fn everything(&self) -> Result<Contents, ToolError> {
        let reply = if self.context.toolchain.nvjitlink()?.version >= KEEPS_FUNCTIONS_WITH_R {
            self.link(Vec::new(), &["-r", "-lineinfo"], Output::Cubin)?
        } else {
            self.link_with_probes()?
        };
        let cubin = Cubin::parse(&reply.output);
        let modules = cubin.map(|cubin| cubin.embedded_ptx()).unwrap_or_default();
        if let Some(ptx) = modules.into_iter().rfind(|ptx| !probe::is_ptx_module(ptx)) {
            let complaints = String::new();
            return Ok(Contents { ptx, complaints });
        }
        // Of a module with an instruction that this target lacks, its kernels and what they reach.
        let complaints = log::whole(&reply);
        if complaints.contains("ptxas")
            && let Ok(unassembled) = self.link(Vec::new(), &[], Output::Ptx)
            && log::succeeded(&unassembled)
        {
            let ptx = text::decode(&unassembled.output);
            return Ok(Contents { ptx, complaints });
        }
        Err(failure(log::lines(&reply, Severity::Error).join("; ")))
    }

    /// PTX with a body for each of these functions that the module defines.
    pub fn about(&self, names: &[String]) -> Result<String, ToolError> {
        let anchor = probe::anchor(names, self.target()?, self.context)?;
        let reply = self.link(vec![anchor], &[], Output::Ptx)?;
        if log::succeeded(&reply) {
            Ok(text::decode(&reply.output))
        } else {
            Err(failure(log::lines(&reply, Severity::Error).join("; ")))
        }
    }

    /// An older linker makes no cubin while a kernel has an unresolved call, so those get stubs.
    fn link_with_probes(&self) -> Result<Reply, ToolError> {
        let keeper = probe::keeper(self.target()?, self.context)?;
        let link = |needs: &[Need]| {
            let probes = vec![keeper.clone(), probe::ptx_module(needs)];
            self.link(probes, &["-lineinfo"], Output::Cubin)
        };
        let reply = link(&[])?;
        let undefined = log::undefined_names(&reply);
        if !reply.output.is_empty() || undefined.is_empty() {
            return Ok(reply);
        }
        let alone = self.link(Vec::new(), &[], Output::Ptx)?;
        let mut needs = ptx::symbols(&text::decode(&alone.output)).undefined;
        needs.retain(|need| undefined.contains(need.name.as_str()));
        link(&needs)
    }

    /// LTO-IR for an architecture that the linker has dropped still links for a later one.
    fn target(&self) -> Result<Arch, ToolError> {
        let known = self.context.toolchain.nvjitlink()?.architectures();
        let later = known.iter().find(|&&arch| self.arch.portable_fits(arch));
        let oldest = later.filter(|arch| arch.sm == known[0].sm);
        Ok(oldest.copied().unwrap_or(self.arch))
    }

    fn link(
        &self,
        mut inputs: Vec<LinkerInput>,
        extra: &[&str],
        output: Output,
    ) -> Result<Reply, ToolError> {
        let mut flags = vec![format!("-arch={}", self.target()?), "-lto".to_owned()];
        flags.extend(extra.iter().map(ToString::to_string));
        inputs.insert(0, self.input.clone());
        let linker = self.context.toolchain.nvjitlink()?;
        cache::link(&linker, &flags, &inputs, output, self.context.limits)
    }
}

fn failure(words: String) -> ToolError {
    let tool = "nvJitLink".to_owned();
    ToolError::Failed { tool, words }
}
