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
    let own = nvcc::find(context.toolchain, linker.as_ref(), context.limits).ok();
    let own = own.and_then(|own| store::read_bytes(&own.library().path).ok());
    let is_own = |path: &Path| own.is_some() && store::read_bytes(path).ok() == own;
    project.import_sources(&mut import, &is_own)?;
    Ok(import)
}
