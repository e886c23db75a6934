//! Produces the output formats of `--emit` from a compile or link.

use std::path::Path;

use super::{BuildOutput, DeviceCode};
use crate::model::{CodeKind, Diagnostic, DiagnosticCode, text};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::{ToolContext, ToolError, nvfatbin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EmitFormat {
    Ptx,
    Sass,
    Cubin,
    Fatbin,
    LtoIr,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum EmitError {
    #[error("there is no PTX to write: the link ran without LTO, and no input contains PTX")]
    NoPtx,
    #[error("there is no LTO-IR to write: LTO is {0}")]
    LtoIsOff(&'static str),
    #[error("the linked LTO-IR would lack the code of {0}, which has no LTO-IR")]
    NotAllLtoIr(String),
    #[error("{0} cannot write linked LTO-IR: that requires nvJitLink 13.4 or newer")]
    NoLtoIrOutput(String),
    #[error("{}", .0.message)]
    NoSass(Box<Diagnostic>),
    #[error(transparent)]
    Tool(#[from] ToolError),
}

impl EmitError {
    pub fn to_diagnostic(&self) -> Diagnostic {
        let help = match self {
            Self::NoPtx => "ask for machine code with --emit cubin or --emit sass",
            Self::LtoIsOff(_) => "link sources, or inputs built with -dlto, with LTO on",
            Self::NotAllLtoIr(_) => "rebuild it with -dlto, or leave it out and add --relocatable",
            Self::NoLtoIrOutput(_) => "run `fatscope setup` for the newest linker",
            Self::NoSass(problem) => return Diagnostic::clone(problem),
            Self::Tool(error) => return error.to_diagnostic(),
        };
        let code = match self {
            Self::NoPtx => DiagnosticCode::NoPtx,
            Self::NoLtoIrOutput(_) => DiagnosticCode::UnsupportedOption,
            _ => DiagnosticCode::NoLtoIr,
        };
        Diagnostic::error(code, self.to_string()).help(help)
    }
}

impl EmitFormat {
    pub const ALL: [Self; 5] = [
        Self::Ptx,
        Self::Cubin,
        Self::Sass,
        Self::Fatbin,
        Self::LtoIr,
    ];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Sass => "sass",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::LtoIr => "ltoir",
        }
    }

    /// Returns `None` for a format that the compiler cannot write directly.
    pub fn compiler_output(self) -> Option<OutputKind> {
        match self {
            Self::Ptx => Some(OutputKind::Ptx),
            Self::Cubin => Some(OutputKind::Cubin),
            Self::LtoIr => Some(OutputKind::LtoIr),
            Self::Sass | Self::Fatbin => None,
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Ptx | Self::Sass)
    }

    /// Returns the format that the file's extension implies.
    pub fn for_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let mut formats = Self::ALL.into_iter();
        formats.find(|emit| extension.eq_ignore_ascii_case(emit.extension()))
    }
}

/// Packs the cubins of these links into one fatbin.
pub(crate) fn fatbin(links: &[&BuildOutput], context: ToolContext) -> Result<Vec<u8>, ToolError> {
    let mut cubins = Vec::new();
    for link in links {
        cubins.push((link.arch, link.user_code(OutputKind::Cubin, context)?));
    }
    let entries: Vec<_> = cubins.iter().map(|(arch, code)| (*arch, &**code)).collect();
    nvfatbin::pack(context.toolchain, &entries, context.limits)
}

impl BuildOutput {
    /// Returns the code in this format. Every format but PTX comes from a second link, without the
    /// flags that were added for analysis.
    pub fn emit(&self, emit: EmitFormat, context: ToolContext) -> Result<Vec<u8>, EmitError> {
        match emit {
            EmitFormat::Ptx => match self.ptx() {
                text if text.is_empty() => Err(EmitError::NoPtx),
                text => Ok(text.into_bytes()),
            },
            EmitFormat::Cubin => Ok(self.user_code(OutputKind::Cubin, context)?),
            EmitFormat::Fatbin => Ok(fatbin(&[self], context)?),
            EmitFormat::LtoIr => self.lto_ir(context),
            EmitFormat::Sass => {
                let cubin = self.user_code(OutputKind::Cubin, context)?;
                let sass = DeviceCode::of_cubin(&cubin).text(None, context);
                let sass = sass.map_err(|problem| EmitError::NoSass(problem.into()))?;
                Ok(sass.into_bytes())
            }
        }
    }

    fn lto_ir(&self, context: ToolContext) -> Result<Vec<u8>, EmitError> {
        let Some(link) = self.link() else {
            return Err(EmitError::LtoIsOff("off, because there is no link"));
        };
        if !link.plan.lto {
            return Err(EmitError::LtoIsOff(link.plan.lto_state()));
        }
        let units = link.units.iter();
        let others = units.filter(|unit| unit.kind != CodeKind::LtoIr);
        let labels = text::list(others.map(|unit| &link.module_of(unit).label), 3);
        if !labels.is_empty() {
            return Err(EmitError::NotAllLtoIr(labels));
        }
        match self.user_code(OutputKind::LtoIr, context) {
            // An older nvJitLink lacks the function that returns linked LTO-IR.
            Err(ToolError::Load { .. }) => Err(EmitError::NoLtoIrOutput(self.tool.to_string())),
            result => Ok(result?),
        }
    }
}
