//! File access: stamps, whole-file reads, atomic writes and the cache.

mod cache;
#[cfg(feature = "cli")]
mod cache_use;
mod dependencies;
mod inputs;
#[cfg(feature = "cli")]
mod output_folder;
mod read;
mod save;
mod stamp;

pub(crate) use cache::{CacheKey, enable_cache};
#[cfg(feature = "cli")]
pub(crate) use cache_use::{CacheUsage, clear_cache};
pub(crate) use dependencies::{FileDependencies, files_named_in, option_words};
#[cfg(feature = "cli")]
pub(crate) use inputs::protect_inputs;
pub(crate) use inputs::{register_input, search_without_inputs};
#[cfg(feature = "cli")]
pub(crate) use output_folder::OutputFolder;
pub(crate) use read::{read_at_most, read_bytes, read_start, read_text};
pub(crate) use save::{
    SaveError, check_output, create_parent_folder, save, save_folder, save_in_folder, update,
};
pub(crate) use stamp::FileStamp;
