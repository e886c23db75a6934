//! Source, PTX, SASS and reports as rows of text with roles. The front ends choose the colours.

mod code;
mod entry;
mod highlight;
mod page;
mod rows;

pub(crate) use code::{ptx, sass, source};
pub(crate) use entry::code_of;
pub(crate) use page::Page;
pub(crate) use rows::{Listing, Query};

/// What a piece of text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub text: String,
    pub role: Role,
}

impl Role {
    pub fn span(self, text: impl Into<String>) -> Span {
        Span {
            text: text.into(),
            role: self,
        }
    }
}
