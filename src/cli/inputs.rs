//! From the paths on the command line to a link set: files, standard input, a set file, or a build.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::import;
use super::link_args::Linking;
use super::result::Stop;
use crate::explain;
use crate::format::MAX_ENTRY_SIZE;
use crate::inspect::Search;
use crate::inspect::{self, Cause, CodeFile, Fault};
use crate::model::{Diagnostic, FileKind};
use crate::project::{self, LinkSet, Project, SetInput, set_file};
use crate::store::Stamp;
use crate::toolkit::{Context, Limits, Toolchain};

const STANDARD_INPUT: &str = "<stdin>";

#[derive(Default)]
pub(super) struct Gathered {
    pub set: LinkSet,
    /// The set file, as it was before it was read.
    pub file: Option<(PathBuf, Stamp)>,
    /// The files of a project, as they were before they were read.
    pub project_files: Vec<(PathBuf, Stamp)>,
    /// How many of the inputs, from the first on, come from a set file or a build.
    pub stated: usize,
    /// On what was chosen or left out.
    pub notes: Vec<Diagnostic>,
}

/// Flags on the command line override what a set file or a build says.
pub(super) fn gather(paths: &[PathBuf], linking: &Linking) -> Result<Gathered, Stop> {
    let paths = linking.build.files(paths);
    if let Some(folder) = paths
        .iter()
        .find(|path| crate::recording::is_recording(path))
    {
        let help = "name one of the link sets in it, or replay all with `fatscope replay`";
        return Err(Stop::usage(
            format!("{} is a recording of many jobs", folder.display()),
            help,
        ));
    }
    let is_origin = |path: &PathBuf| {
        !is_dash(path) && (project::is_project(path) || set_file::is_set_file(path))
    };
    let (origins, mut files): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_origin);
    let mut gathered = match (&origins[..], linking.build.open()?) {
        ([], None) => Gathered {
            notes: linking.build.without_project(),
            ..Gathered::default()
        },
        ([], Some(project)) => from_project(&project, &mut files, linking)?,
        ([path], None) if !project::is_project(path) => Gathered {
            file: Some((path.clone(), Stamp::of(path))),
            set: set_file::load(path)?,
            ..Gathered::default()
        },
        ([path], None) if project::is_cmake_folder(path) && !linking.build.trust => {
            from_built_objects(path, linking)?
        }
        ([path], None) => from_project(&linking.build.open_at(path)?, &mut files, linking)?,
        _ => {
            return Err(Stop::usage(
                "there is more than one link set or build",
                "name one at a time",
            ));
        }
    };
    gathered.stated = gathered.set.inputs.len();
    for path in files {
        gathered.set.inputs.push(match is_dash(&path) {
            true => SetInput::held(Arc::new(open(&path)?)),
            false => SetInput::new(path),
        });
    }
    gathered.set = linking.overrides().applied_to(gathered.set);
    Ok(gathered)
}

fn from_built_objects(folder: &Path, linking: &Linking) -> Result<Gathered, Stop> {
    let project = linking.build.open_at(folder).map_err(import::failure)?;
    let (toolchain, limits) = (Toolchain::find(&linking.tools.choice())?, Limits::none());
    let context = Context::quiet(&toolchain, &limits);
    let import = import::objects(&project, linking.build.target.as_deref(), context)?;
    Ok(Gathered {
        set: import.set,
        notes: explain::not_applied(&import.unapplied),
        project_files: project.steps.read,
        ..Gathered::default()
    })
}

/// Takes the sources out of `files`. With none, it is the project's link or its only source.
fn from_project(
    project: &Project,
    files: &mut Vec<PathBuf>,
    linking: &Linking,
) -> Result<Gathered, Stop> {
    let wish = linking.build.wish(linking.overrides().arch);
    let is_source =
        |path: &mut PathBuf| inspect::open(path).is_ok_and(|file| file.kind == FileKind::Source);
    let (mut selections, mut notes) = (Vec::new(), Vec::new());
    for source in files.extract_if(.., is_source) {
        let unit = project.unit_for(&source, wish)?;
        notes.extend(project.remarks_on(unit, &source));
        selections.push(project.select(unit)?);
    }
    let mut selections = selections.into_iter();
    let mut selection = match (selections.next(), project.only_unit(wish.target)) {
        (Some(first), _) => first,
        (None, Some(unit)) => project.select(unit)?,
        (None, None) => project.select_link(project.link_of(wish.target)?)?,
    };
    selections.for_each(|other| selection.absorb(other));
    linking.build.permit(project, &selection.set)?;
    Ok(Gathered {
        set: selection.set,
        project_files: [project.steps.read.clone(), selection.read].concat(),
        notes,
        ..Gathered::default()
    })
}

pub(super) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A file, or for `-` what comes on standard input.
pub(super) fn open(path: &Path) -> Result<CodeFile, Fault> {
    open_with(path, Search::default())
}

pub(super) fn open_with(path: &Path, search: Search) -> Result<CodeFile, Fault> {
    match is_dash(path) {
        true => inspect::open_bytes_with(STANDARD_INPUT.as_ref(), standard_input()?, search),
        false => inspect::open_with(path, search),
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
