//! The forms in which a link's result is handed to the user.

use std::path::Path;

use super::{Context, Prepared, Product};
use crate::toolkit::{ToolError, nvdisasm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Emit {
    Ptx,
    Sass,
    Cubin,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum EmitError {
    #[error("there is no PTX to write: the link ran without LTO, and no input holds any")]
    NoPtx,
    #[error(transparent)]
    Tool(#[from] ToolError),
}

impl Emit {
    pub const ALL: [Self; 3] = [Self::Ptx, Self::Cubin, Self::Sass];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Sass => "sass",
            Self::Cubin => "cubin",
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Ptx | Self::Sass)
    }

    /// The form that a file's extension asks for.
    pub fn for_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::ALL
            .into_iter()
            .find(|emit| extension.eq_ignore_ascii_case(emit.extension()))
    }
}

impl Prepared {
    /// Machine code comes from a second link, which has none of the flags added for analysis.
    pub fn emit(
        &self,
        emit: Emit,
        product: &Product,
        context: Context,
    ) -> Result<Vec<u8>, EmitError> {
        match emit {
            Emit::Ptx => {
                let text = product
                    .ptx
                    .as_deref()
                    .map_or_else(|| self.inputs_ptx(), str::to_owned);
                if text.is_empty() {
                    Err(EmitError::NoPtx)
                } else {
                    Ok(text.into_bytes())
                }
            }
            Emit::Cubin => Ok(self.plain_cubin(context)?),
            Emit::Sass => {
                let cubin = self.plain_cubin(context)?;
                let text = nvdisasm::disassemble(
                    context.toolchain,
                    &cubin,
                    self.plan.arch,
                    None,
                    context.limits,
                )?;
                Ok(text.into_bytes())
            }
        }
    }
}
