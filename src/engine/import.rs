//! Converts a build's device link into a link set.

use std::path::Path;

use crate::link;
use crate::project::{ImportedLink, Project, ProjectError};
use crate::store;
use crate::toolkit::{ToolContext, nvcc};

/// Imports the link without running any command of the build. A source replaces its object file if
/// the toolkit has the same nvcc as the build.
pub(crate) fn import(
    project: &Project,
    target: Option<&str>,
    context: ToolContext,
) -> Result<ImportedLink, ProjectError> {
    let mut import = ImportedLink::default();
    if !project.is_pasted() || !project.steps.links.is_empty() {
        let link = project.link_of(target);
        let link = link.map_err(|error| project.with_unlinked_sources(error))?;
        import = project.import_objects(link)?;
        link::add_device_runtime_if_needed(&mut import.set, context);
    }
    let linker = context.toolchain.nvjitlink().ok();
    let toolkit_nvcc = nvcc::find(context.toolchain, linker.as_ref(), context.limits).ok();
    let toolkit_nvcc =
        toolkit_nvcc.and_then(|toolkit_nvcc| store::read_bytes(&toolkit_nvcc.library().path).ok());
    let is_same_nvcc =
        |path: &Path| toolkit_nvcc.is_some() && store::read_bytes(path).ok() == toolkit_nvcc;
    project.import_sources(&mut import, &is_same_nvcc)?;
    Ok(import)
}
