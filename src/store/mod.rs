//! Files as we read, write and remember them: stamps, whole reads, atomic writes and the cache.

mod cache;
#[cfg(feature = "cli")]
mod cache_use;
mod dependencies;
mod read;
mod save;
mod stamp;

pub(crate) use cache::{Key, enable_cache};
#[cfg(feature = "cli")]
pub(crate) use cache_use::{CacheUse, clear_cache};
pub(crate) use dependencies::Dependencies;
pub(crate) use read::{read_at_most, read_bytes, read_start, read_text};
pub(crate) use save::{SaveError, check_not_input, save, save_folder};
pub(crate) use stamp::Stamp;
