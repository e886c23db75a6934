//! `fatscope cache`.

use super::args::CacheArgs;
use super::json::{self, doctor::CacheJson};
use super::messages;
use super::result::{CommandResult, Status};
use super::stdout::Out;
use crate::model::text;
use crate::store::{self, CacheUse};

pub(super) fn run(arguments: &CacheArgs) -> CommandResult {
    if arguments.clear {
        let before = CacheUse::measure();
        store::clear_cache()?;
        messages::status(
            messages::GOOD,
            "cleared",
            format!(" {}", text::size(before.size)),
        );
    }
    match arguments.json {
        true => json::print(
            &[],
            CacheJson {
                cache: CacheUse::measure(),
            },
        )?,
        false => print()?,
    }
    Ok(Status::Done)
}

pub(super) fn print() -> std::io::Result<()> {
    let (cache, mut out) = (CacheUse::measure(), Out::new());
    let line = match &cache.path {
        Some(path) => format!(
            "Cache: {} of at most {}, in {path}",
            text::size(cache.size),
            text::size(cache.limit)
        ),
        None => "Cache: none, as there is no home folder".to_owned(),
    };
    out.line(messages::STRONG, &line)?;
    if cache.entries > 0 {
        out.line(
            anstyle::Style::new(),
            "  `fatscope cache --clear` empties it, which costs only time",
        )?;
    }
    out.finish()
}
