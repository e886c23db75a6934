//! The only scanner of C++ source text. It is not a parser: its results may word and locate a
//! diagnostic, or make something that is checked afterwards, but they never decide a verdict.

mod cuts;
mod declarations;
mod excerpt;
mod launches;
mod lexer;
mod macros;
mod mentions;
mod outline;
mod scan;
mod templates;

pub(crate) use excerpt::kernel_excerpt;
pub(crate) use launches::{SourceLaunch, launched_blocks, launches_in};
pub(crate) use lexer::{blank, block_comments, find, is_macro_name, split_list, words};
pub(crate) use macros::MacroTable;
pub(crate) use mentions::{
    MentionKind, SourceMention, definition_in, last_mention_in, seems_to_export,
};
pub(crate) use outline::SourceItem;
pub(crate) use scan::ScannedSource;
pub(crate) use templates::template_parameters;
