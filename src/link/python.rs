//! Brings a Numba kernel into a link, with the files and the options that its decorator names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::unit::LinkerModule;
use super::{LinkPlan, OpenedInputs, compile_source};
use crate::compile::{CompileGoal, CompiledSource};
use crate::inspect::{self, CodeFile, ReadError};
use crate::model::{CodeKind, text};
use crate::platform::RealPath;
use crate::project::{self, GencodeTarget, LinkSet, SetInput};
use crate::toolkit::linker::{LinkerInput, LinkerInputKind, OutputKind};
use crate::toolkit::python::{PythonCode, PythonLink, PythonModule};
use crate::toolkit::{ToolContext, ToolProgress};

/// Compiles the Python source at `index`, and adds what it links to the plan.
pub(super) fn compile(
    plan: &mut LinkPlan,
    index: usize,
    context: ToolContext,
) -> Result<(CompiledSource, Option<LinkerModule>), ReadError> {
    let goal = CompileGoal {
        link_options: Some(&plan.options),
        has_other_sources: plan.set.only_input().is_none(),
        lto: plan.set.lto.or((!plan.wants_lto).then_some(false)),
        ..CompileGoal::new(plan.arch, OutputKind::LtoIr)
    };
    let compiled = compile_source(&plan.modules[index], goal, context)?;
    let module = compiled.python.as_ref().and_then(|it| it.module.as_ref());
    let Some(module) = module.filter(|_| compiled.output.is_some()) else {
        return Ok((compiled, None));
    };
    let label = &plan.modules[index].label;
    let unit = if module.kind == PythonCode::LtoIr {
        let input = LinkerInput::new(label, LinkerInputKind::LtoIr, module.code.clone());
        LinkerModule::lto_ir(index, input)
    } else {
        LinkerModule::from_ptx(index, label, text::decode(&module.code))
    };
    plan.modules[index].compile_target = Some(GencodeTarget::new(unit.kind, plan.arch));
    plan.wants_lto &= unit.kind == CodeKind::LtoIr || plan.set.only_input().is_none();
    if let Some(limit) = module
        .max_registers
        .filter(|_| !plan.options.has("maxrregcount"))
    {
        plan.options.set("maxrregcount", vec![limit.to_string()]);
    }
    let linked = add_links(plan, &compiled.file.path, module, context)?;
    let modules = compiled.headers.iter().map(|(path, _)| path.clone());
    let followed = modules.chain(linked).collect();
    (context.observer)(ToolProgress::Headers(compiled.file.path.clone(), followed));
    Ok((compiled, Some(unit)))
}

/// Returns the paths of the files on disk that were added.
fn add_links(
    plan: &mut LinkPlan,
    source: &Path,
    module: &PythonModule,
    context: ToolContext,
) -> Result<Vec<PathBuf>, ReadError> {
    let mut set = LinkSet {
        options: plan.set.options.clone(),
        ..LinkSet::default()
    };
    set.options.set("instantiate", Vec::new());
    for link in &module.links {
        let mut input = input_of(link, source)?;
        let real = input
            .path
            .real_path()
            .ok()
            .filter(|_| input.memory.is_none());
        let mut linked = plan.files.iter();
        if real.is_none() || linked.all(|file| file.path.real_path().ok() != real) {
            input.options.set("include", module.includes.clone());
            input.only_needed = project::is_device_runtime(&input.path);
            set.inputs.push(input);
        }
    }
    // Only a build's command can fail to open, and these inputs have none.
    let mut inputs = OpenedInputs::open(&set, context).unwrap_or_default();
    for module in &mut inputs.modules {
        module.choose_code(plan.arch, plan.wants_lto, false);
    }
    plan.files.append(&mut inputs.files);
    plan.unreadable.append(&mut inputs.unreadable);
    plan.modules.append(&mut inputs.modules);
    let on_disk = set
        .inputs
        .into_iter()
        .filter(|input| input.memory.is_none());
    Ok(on_disk.map(|input| input.path).collect())
}

fn input_of(link: &PythonLink, source: &Path) -> Result<SetInput, ReadError> {
    let file = match link.bytes.clone() {
        Some(bytes) if link.is_source => CodeFile::source(&link.path, bytes),
        Some(bytes) => inspect::open_bytes(&link.path, bytes.into())?,
        // Numba looks in the current folder, which for a real run is usually the source's.
        None if link.path.exists() => return Ok(SetInput::new(project::shortest_path(&link.path))),
        None => return Ok(SetInput::new(source.with_file_name("").join(&link.path))),
    };
    Ok(SetInput::in_memory(Arc::new(file)))
}
