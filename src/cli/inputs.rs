//! From the paths on the command line to a link set: files, standard input, a set file, or a build.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::Stop;
use super::link_args::Linking;
use crate::format::MAX_ENTRY_SIZE;
use crate::inspect::{self, Cause, CodeFile, Fault};
use crate::link::import;
use crate::project::{Input, LinkSet, set_file};
use crate::store::Stamp;
use crate::toolkit::{Context, Limits, Toolchain};

const STANDARD_INPUT: &str = "<stdin>";

pub(super) struct Gathered {
    pub set: LinkSet,
    /// The set file, as it was before it was read.
    pub file: Option<(PathBuf, Stamp)>,
    /// How many of the inputs, from the first on, come from a set file or a build.
    pub stated: usize,
}

/// Flags on the command line override what a set file or a build says.
pub(super) fn gather(paths: &[PathBuf], linking: &Linking) -> Result<Gathered, Stop> {
    let (origins, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| {
        !is_dash(path) && (import::is_build_folder(path) || set_file::is_set_file(path))
    });
    let (mut set, file) = match origins[..] {
        [] => (LinkSet::default(), None),
        [folder] if folder.is_dir() => {
            let (toolchain, limits) = (Toolchain::find(&linking.tools.choice())?, Limits::none());
            (
                import::from_build(
                    folder,
                    linking.target.as_deref(),
                    Context::quiet(&toolchain, &limits),
                )?
                .set,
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
    for path in files {
        set.inputs.push(match is_dash(path) {
            true => Input::held(Arc::new(open(path)?)),
            false => Input::new(path.clone()),
        });
    }
    Ok(Gathered {
        set: linking.applied_to(set),
        file,
        stated,
    })
}

pub(super) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A file, or for `-` what comes on standard input.
pub(super) fn open(path: &Path) -> Result<CodeFile, Fault> {
    match is_dash(path) {
        true => inspect::open_bytes(STANDARD_INPUT.as_ref(), standard_input()?),
        false => inspect::open(path),
    }
}

/// Read once, however often it is asked for.
pub(super) fn standard_input() -> Result<Arc<Vec<u8>>, Fault> {
    static READ: OnceLock<Result<Arc<Vec<u8>>, String>> = OnceLock::new();
    let read = READ.get_or_init(|| {
        if io::stdin().is_terminal() {
            return Err("it is a terminal; pipe a file into it".to_owned());
        }
        let mut bytes = Vec::new();
        match io::stdin().take(MAX_ENTRY_SIZE).read_to_end(&mut bytes) {
            Ok(count) if count as u64 == MAX_ENTRY_SIZE => Err("it goes on past 4 GiB".to_owned()),
            Ok(_) => Ok(Arc::new(bytes)),
            Err(error) => Err(error.to_string()),
        }
    });
    read.clone().map_err(|why| Fault {
        path: STANDARD_INPUT.into(),
        member: None,
        offset: None,
        cause: Cause::from(io::Error::other(why)),
    })
}
