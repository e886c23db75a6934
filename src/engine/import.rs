//! Converts a build's device link into a link set.

use std::path::Path;

use crate::link;
use crate::project::{Import, Project, ProjectError};
use crate::store;
use crate::toolkit::{Context, nvcc};

/// Imports the link without running any command of the build. A source replaces its object file if
/// the toolkit has the same nvcc as the build.
pub(crate) fn import(
    project: &Project,
    target: Option<&str>,
    context: Context,
) -> Result<Import, ProjectError> {
    let mut import = Import::default();
    if !project.is_pasted() || !project.steps.links.is_empty() {
        import = project.import_objects(project.link_of(target)?)?;
        link::settle_device_runtime(&mut import.set, context);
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
