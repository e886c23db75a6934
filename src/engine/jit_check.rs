//! Asks ptxas whether the driver's compiler would accept PTX for a GPU.
//!
//! ptxas finds wrong instructions without generating code, in a small part of the time. Only the
//! limits on memory need a whole compile, so only a module that could reach one gets that.

use std::collections::HashMap;

use crate::explain::AssemblerError;
use crate::format::cubin::Cubin;
use crate::format::ptx::DeclaredMemory;
use crate::inspect::coverage::{JitOutcome, JitOutcomes, MAX_STACK};
use crate::inspect::{CodeFile, EntryRef};
use crate::model::{Arch, Cancelled, Diagnostic, Version, ptx_for_cuda, text};
use crate::platform::parallel;
use crate::toolkit::{
    ToolContext, ToolError, Toolchain, VersionedTool, architectures_of, packages, ptxas,
};

/// Every GPU allows this much static shared memory, and this much constant memory.
const SAFE_SHARED: u64 = 48 << 10;
const SAFE_CONSTANT: u64 = 64 << 10;
/// Padding adds to the declared sizes.
const ALIGNMENT_MARGIN: u64 = 1 << 10;
const EMPTY_MODULE: &str = ".version 6.0\n.target sm_50\n.address_size 64\n";

/// Returns an outcome for each of these PTX entries.
pub(super) fn outcomes(
    file: &CodeFile,
    entries: &[usize],
    gpu: Arch,
    context: ToolContext,
) -> Result<JitOutcomes, Cancelled> {
    let modules = text::count(entries.len(), "PTX module");
    context.stage(format!("Checking {modules} for {gpu}"));
    // The driver compiles for the GPU's own features, even from PTX with no suffix.
    let target = match gpu.sm {
        90.. => gpu.gpu(),
        sm => Arch::plain(sm),
    };
    let versions = entries.iter().map(|&entry| file.entries[entry].version);
    let assemblers = assemblers_for(target, versions.max().flatten(), context);
    let outcomes = parallel::try_map(entries, |&index| {
        let entry = file.entry(index);
        let ptxas = assemblers
            .iter()
            .find(|it| reads(it.version, entry.version));
        let outcome = match ptxas {
            Some(ptxas) => JitCheck {
                ptxas,
                target,
                context,
            }
            .of_entry(entry),
            None => Ok(without_assembler(gpu, entry.version, context)),
        };
        context.limits.cancel.check()?;
        Ok((index, outcome.unwrap_or_else(unknown)))
    });
    Ok(outcomes?.into_iter().collect())
}

/// Returns the assemblers that know `target`, up to the first that reads this PTX version.
fn assemblers_for(
    target: Arch,
    newest: Option<Version>,
    context: ToolContext,
) -> Vec<VersionedTool> {
    let mut assemblers = Vec::new();
    for ptxas in ptxas::all(context.toolchain, context.limits) {
        let check = JitCheck {
            ptxas: &ptxas,
            target,
            context,
        };
        if let Ok(JitOutcome::Accepted(_)) = check.of_text(EMPTY_MODULE, false) {
            let is_enough = reads(ptxas.version, newest);
            assemblers.push(ptxas);
            if is_enough {
                break;
            }
        }
    }
    assemblers
}

fn reads(release: Version, ptx: Option<Version>) -> bool {
    ptx <= Some(ptx_for_cuda(release))
}

fn without_assembler(gpu: Arch, ptx: Option<Version>, context: ToolContext) -> JitOutcome {
    let toolchain = context.toolchain;
    if ptxas::all(toolchain, context.limits).next().is_none() {
        let missing = toolchain.missing("checking its PTX needs NVIDIA's ptxas");
        return unknown(missing.into());
    }
    let version = text::or_dash(ptx);
    JitOutcome::Unknown {
        problem: format!("no ptxas was found that knows both {gpu} and PTX {version}").into(),
        fix: match release_to_install(gpu, ptx, toolchain) {
            Some(release) => format!("run `fatscope setup --cuda {release}`"),
            None => "name a toolkit that knows both with --toolkit DIR".to_owned(),
        }
        .into(),
    }
}

fn release_to_install(gpu: Arch, ptx: Option<Version>, toolchain: &Toolchain) -> Option<Version> {
    let mut releases = packages::RELEASES.iter().map(|release| release.version);
    releases.find(|&release| {
        reads(release, ptx)
            && architectures_of(release).contains(&Arch::plain(gpu.sm))
            && toolchain.toolkits().all(|it| it.version() != Some(release))
    })
}

fn unknown(problem: Diagnostic) -> JitOutcome {
    let fix = "`fatscope doctor` checks the toolkits";
    JitOutcome::Unknown {
        problem: problem.message.into(),
        fix: problem.help.unwrap_or_else(|| fix.to_owned()).into(),
    }
}

struct JitCheck<'a> {
    ptxas: &'a VersionedTool,
    target: Arch,
    context: ToolContext<'a>,
}

impl JitCheck<'_> {
    fn of_entry(&self, entry: EntryRef) -> Result<JitOutcome, Diagnostic> {
        let is_relocatable = entry.is_relocatable() == Some(true);
        let is_loose = !entry.has_header() && entry.section().is_some();
        Ok(match self.of_text(&entry.text()?, is_relocatable)? {
            JitOutcome::Refused(error) if is_loose => JitOutcome::Unknown {
                problem: format!("its PTX does not compile as it is stored in the data: {error}")
                    .into(),
                fix: "if the program completes this PTX before loading it, check that result"
                    .into(),
            },
            outcome => outcome,
        })
    }

    fn of_text(&self, ptx: &str, is_relocatable: bool) -> Result<JitOutcome, ToolError> {
        let settings = format!("{} {is_relocatable}", self.target);
        let key = self.ptxas.key("jit check").with(settings).with(ptx);
        if let Some((outcome, _)) = key.load() {
            return Ok(outcome);
        }
        let outcome = self.run(ptx, is_relocatable)?;
        key.store(&outcome, &[]);
        Ok(outcome)
    }

    fn run(&self, ptx: &str, is_relocatable: bool) -> Result<JitOutcome, ToolError> {
        let needs_code = can_reach_a_limit(ptx);
        let mut flags = match needs_code {
            true => vec![format!("-arch={}", self.target)],
            false => vec![format!("-arch={}", self.target.compute_name())],
        };
        if is_relocatable {
            flags.push("--compile-only".to_owned());
        }
        let tool = format!("ptxas {}", self.ptxas.version);
        let made = ptxas::assemble(self.ptxas, "the PTX", ptx, &flags, self.context.limits)?;
        let Some(cubin) = made.output else {
            let error = AssemblerError::all(&made.log).next();
            let error = error.ok_or_else(|| ToolError::failed(&tool, made.log.trim()))?;
            return Ok(JitOutcome::Refused(error.message.to_owned()));
        };
        let mut resources = HashMap::new();
        if needs_code {
            let functions = Cubin::parse(&cubin).and_then(|cubin| cubin.functions());
            let functions =
                functions.map_err(|error| ToolError::failed(&tool, error.to_string()))?;
            resources.extend(functions.into_iter().map(|it| (it.name, it.resources)));
        }
        Ok(JitOutcome::Accepted(resources))
    }
}

fn can_reach_a_limit(ptx: &str) -> bool {
    let declared = DeclaredMemory::of(ptx);
    // Spills and copied arguments add to the stack.
    declared.local > u64::from(MAX_STACK / 2)
        || declared.shared > SAFE_SHARED - ALIGNMENT_MARGIN
        || declared.constant > SAFE_CONSTANT - ALIGNMENT_MARGIN
}
