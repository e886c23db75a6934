//! Inspects an LTO-IR module. The format is opaque, so the only way is to have the linker optimize
//! it.

use super::unit::lto_ir_input;
use super::{cache, log, probe};
use crate::format::cubin::Cubin;
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::model::{Arch, Diagnostic, Severity, UndefinedSymbol, Version, text};
use crate::toolkit::linker::{LinkerInput, LinkerReply, OutputKind};
use crate::toolkit::{ToolContext, ToolError};

/// The first nvJitLink whose relocatable link keeps every function of a single module.
const KEEPS_FUNCTIONS_WITH_R: Version = Version::new(13, 5);

/// Returns the PTX that nvJitLink generates from this entry alone, with all its functions kept.
pub(crate) fn ptx_of_lto_ir(entry: EntryRef, context: ToolContext) -> Result<String, Diagnostic> {
    let input = lto_ir_input(&entry.file.label_of(entry.member), entry)?;
    let query = LtoQuery::new(input, entry.arch, context);
    let OptimizedModule {
        ptx,
        assembler_errors,
    } = query
        .optimize_all()
        .map_err(|error| error.to_diagnostic())?;
    if !assembler_errors.is_empty() && ptx::symbols(&ptx).functions.is_empty() {
        return Err(failure(assembler_errors).to_diagnostic());
    }
    Ok(ptx::indent(&ptx))
}

/// The result of optimizing one module by itself.
pub(super) struct OptimizedModule {
    pub ptx: String,
    /// The assembler's errors. If there are any, `ptx` lacks the functions that no kernel calls.
    pub assembler_errors: String,
}

pub(super) struct LtoQuery<'a> {
    input: LinkerInput,
    /// An architecture that the module is compatible with.
    arch: Arch,
    context: ToolContext<'a>,
    /// Whether only the names are needed, so that the machine code is neither optimized nor cached.
    is_for_names: bool,
}

impl<'a> LtoQuery<'a> {
    pub fn new(input: LinkerInput, arch: Arch, context: ToolContext<'a>) -> Self {
        Self {
            input,
            arch,
            context,
            is_for_names: false,
        }
    }

    /// Makes the query cheaper for a caller that needs only the names, and caches them itself.
    pub fn for_names(self) -> Self {
        Self {
            is_for_names: true,
            ..self
        }
    }

    /// Returns the module's PTX with every function kept. This does not scale to large libraries.
    pub fn optimize_all(&self) -> Result<OptimizedModule, ToolError> {
        let reply = if self.context.toolchain.nvjitlink()?.version >= KEEPS_FUNCTIONS_WITH_R {
            self.link(Vec::new(), &["-r", "-lineinfo"], OutputKind::Cubin)?
        } else {
            self.link_with_probes()?
        };
        let cubin = Cubin::parse(&reply.output);
        let modules = cubin.map(|cubin| cubin.embedded_ptx()).unwrap_or_default();
        if let Some(ptx) = modules.into_iter().rfind(|ptx| !probe::is_ptx_module(ptx)) {
            let assembler_errors = String::new();
            return Ok(OptimizedModule {
                ptx,
                assembler_errors,
            });
        }
        // If the assembler rejects the module, its kernels and their callees are still available as
        // PTX.
        let assembler_errors = log::whole(&reply);
        if assembler_errors.contains("ptxas")
            && let Ok(unassembled) = self.link(Vec::new(), &[], OutputKind::Ptx)
            && log::succeeded(&unassembled)
        {
            let ptx = text::decode(&unassembled.output);
            return Ok(OptimizedModule {
                ptx,
                assembler_errors,
            });
        }
        Err(failure(log::lines(&reply, Severity::Error).join("; ")))
    }

    /// Returns PTX with a body for each of these functions that the module defines.
    pub fn optimize_only(&self, names: &[String]) -> Result<String, ToolError> {
        let anchor = probe::anchor(names, self.target()?, self.context)?;
        let reply = self.link(vec![anchor], &[], OutputKind::Ptx)?;
        if log::succeeded(&reply) {
            Ok(text::decode(&reply.output))
        } else {
            Err(failure(log::lines(&reply, Severity::Error).join("; ")))
        }
    }

    /// Keeps the functions with probes. An older linker fails on unresolved calls, so those get
    /// stubs.
    fn link_with_probes(&self) -> Result<LinkerReply, ToolError> {
        let keeper = probe::keep_functions_kernel(self.target()?, self.context)?;
        let link = |needs: &[UndefinedSymbol]| {
            let probes = vec![keeper.clone(), probe::ptx_module(needs)];
            self.link(probes, &["-lineinfo"], OutputKind::Cubin)
        };
        let reply = link(&[])?;
        let undefined = log::undefined_names(&reply);
        if !reply.output.is_empty() || undefined.is_empty() {
            return Ok(reply);
        }
        let alone = self.link(Vec::new(), &[], OutputKind::Ptx)?;
        let mut needs = ptx::symbols(&text::decode(&alone.output)).undefined;
        needs.retain(|need| undefined.contains(need.name.as_str()));
        link(&needs)
    }

    /// Returns the architecture to link for: a later one, if the linker has dropped the module's
    /// own.
    fn target(&self) -> Result<Arch, ToolError> {
        let known = self.context.toolchain.nvjitlink()?.architectures();
        let later = known.iter().find(|&&arch| self.arch.ir_fits(arch));
        let oldest = later.filter(|arch| arch.sm == known[0].sm);
        Ok(oldest.copied().unwrap_or(self.arch))
    }

    fn link(
        &self,
        mut inputs: Vec<LinkerInput>,
        extra: &[&str],
        output: OutputKind,
    ) -> Result<LinkerReply, ToolError> {
        let mut flags = vec![format!("-arch={}", self.target()?), "-lto".to_owned()];
        flags.extend(extra.iter().map(ToString::to_string));
        inputs.insert(0, self.input.clone());
        let linker = self.context.toolchain.nvjitlink()?;
        if self.is_for_names {
            flags.push("-Xptxas=-O0".to_owned());
            return linker.link(&flags, &inputs, output, self.context.limits);
        }
        cache::link(&linker, &flags, &inputs, output, self.context.limits)
    }
}

fn failure(message: String) -> ToolError {
    let tool = "nvJitLink".to_owned();
    ToolError::Failed { tool, message }
}
