//! `fatscope cache`.

use super::args::CacheArgs;
use super::result::{CommandResult, CommandStatus};
use super::stdout::BufferedStdout;
use super::{json, messages};
use crate::model::text;
use crate::store::{self, CacheUsage};

pub(super) fn run(arguments: &CacheArgs) -> CommandResult {
    if arguments.clear {
        let size = text::size(CacheUsage::measure().size);
        store::clear_cache()?;
        messages::status(messages::GOOD, "cleared", format!(" {size}"));
    }
    if arguments.json {
        json::print_field(&[], "cache", CacheUsage::measure())?;
    } else {
        print()?;
    }
    Ok(CommandStatus::Success)
}

pub(super) fn print() -> std::io::Result<()> {
    let cache = CacheUsage::measure();
    let size = text::size(cache.size);
    let limit = text::size(cache.limit);
    let mut out = BufferedStdout::new();
    match &cache.path {
        Some(path) => out.heading(&format!("Cache: {size} of at most {limit}, in {path}"))?,
        None => out.heading("Cache: none, because there is no home folder")?,
    }
    if cache.entries > 0 {
        out.plain("  `fatscope cache --clear` empties it; entries are recomputed as needed")?;
    }
    out.finish()
}
