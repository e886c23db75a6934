//! Source, PTX, SASS and reports as rows of text with roles. The front ends choose the colours.

pub(crate) mod analysis;
mod architectures;
mod arrows;
pub(crate) mod build_overview;
mod code;
pub(crate) mod command_problem;
pub(crate) mod diff;
mod highlight;
pub(crate) mod link_symbols;
mod machine;
pub(crate) mod markdown;
mod page;
mod ptx_sections;
mod readable;
pub(crate) mod recording;
mod rows;
pub(crate) mod side_by_side;
pub(crate) mod table;

pub(crate) use architectures::architectures;
pub(crate) use code::{compiler_ir, interleaved, sass, source, tile_ir};
pub(crate) use machine::{RegisterUses, SassRows};
pub(crate) use page::TextPage;
pub(crate) use readable::ptx;
pub(crate) use rows::{Listing, SearchQuery, SideBySide};
pub(crate) use table::{TableBuilder, TableColumn};

/// The meaning of a piece of text, by which a front end chooses its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TextRole {
    Plain,
    Faint,
    Strong,
    Heading,
    Comment,
    Keyword,
    Directive,
    Type,
    Register,
    Number,
    Text,
    Label,
    Good,
    Warning,
    Error,
    Removed,
    /// The operand that changed in a line of a diff, or a register where it is read.
    Highlighted,
    /// A register where it is written.
    Written,
}

/// A piece of text with its role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TextSpan {
    pub text: String,
    pub role: TextRole,
}

impl TextRole {
    pub fn faint_unless(matters: bool) -> Self {
        if matters { Self::Plain } else { Self::Faint }
    }

    pub fn warning_if(is_bad: bool, otherwise: Self) -> Self {
        if is_bad { Self::Warning } else { otherwise }
    }

    pub fn span(self, text: impl Into<String>) -> TextSpan {
        TextSpan {
            text: text.into(),
            role: self,
        }
    }
}
