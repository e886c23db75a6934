//! From the paths on the command line to a link set: files, a set file, or a build folder.

use std::path::PathBuf;

use super::Stop;
use super::args::Linking;
use crate::inspect::Stamp;
use crate::link::{Context, Input, LinkSet, import, set_file};
use crate::toolkit::{Limits, Toolchain};

pub(super) struct Gathered {
    pub set: LinkSet,
    /// The set file, as it was before it was read.
    pub file: Option<(PathBuf, Stamp)>,
    /// How many of the inputs, from the first on, come from a set file or a build.
    pub stated: usize,
}

/// Flags on the command line override what a set file or a build says.
pub(super) fn gather(paths: &[PathBuf], linking: &Linking) -> Result<Gathered, Stop> {
    let (origins, files): (Vec<_>, Vec<_>) = paths
        .iter()
        .partition(|path| import::is_build_folder(path) || set_file::is_set_file(path));
    let (mut set, file) = match origins[..] {
        [] => (LinkSet::default(), None),
        [folder] if folder.is_dir() => {
            let (toolchain, limits) = (Toolchain::find(&linking.tools.choice())?, Limits::none());
            (
                import::from_build(
                    folder,
                    linking.target.as_deref(),
                    Context::quiet(&toolchain, &limits),
                )?,
                None,
            )
        }
        [path] => {
            let stamp = Stamp::of(path);
            (set_file::load(path)?, Some((path.clone(), stamp)))
        }
        _ => {
            return Err(Stop::usage(
                "there is more than one link set or build folder",
                "name one at a time",
            ));
        }
    };
    let stated = set.inputs.len();
    set.inputs
        .extend(files.into_iter().cloned().map(Input::new));
    Ok(Gathered {
        set: linking.applied_to(set),
        file,
        stated,
    })
}
