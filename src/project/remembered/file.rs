//! The file that holds the captured steps of one folder. Each capture is merged into it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::steps::{RememberedStep, archives_of, steps_of};
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::platform::{self, RealPath};
use crate::project::build::normalize_path;
use crate::project::nvcc::ArgumentError;
use crate::project::open::modified;
use crate::store::{self, SaveError};

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct CaptureFile {
    version: u32,
    /// The real path of the folder in which the commands were typed.
    pub folder: PathBuf,
    /// The name of the last command's program, such as `make`.
    pub program: String,
    pub steps: Vec<RememberedStep>,
    /// The CUDA objects of each static library.
    pub archives: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

#[derive(Deserialize)]
struct CaptureFileVersion {
    version: u32,
}

fn real_folder(folder: &Path) -> PathBuf {
    let folder = normalize_path(folder);
    folder.real_path().unwrap_or(folder)
}

fn was_temporary(output: &Path) -> bool {
    output.starts_with(std::env::temp_dir()) && !output.with_file_name("").exists()
}

impl CaptureFile {
    pub fn path_for(folder: &Path) -> Option<PathBuf> {
        let hash = blake3::hash(real_folder(folder).as_os_str().as_encoded_bytes());
        let all = platform::captures_folder().filter(|all| all.is_absolute())?;
        Some(all.join(format!("{}.json", &hash.to_hex()[..32])))
    }

    /// Fails with [`io::ErrorKind::Unsupported`] for the file of a later release.
    pub fn parse(text: &str) -> io::Result<Self> {
        match serde_json::from_str::<CaptureFileVersion>(text)?.version {
            VERSION => Ok(serde_json::from_str(text)?),
            _ => Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "it is from a newer fatscope",
            )),
        }
    }

    /// Adds steps in place of the older ones that had the same outputs. `written` has the outputs
    /// of all programs, since a link may no longer be a device link.
    fn merge_steps(&mut self, steps: &[RememberedStep], written: &HashSet<PathBuf>) {
        let outputs: HashSet<&PathBuf> = steps.iter().flat_map(|step| &step.outputs).collect();
        let sources: HashSet<&PathBuf> = steps.iter().flat_map(|step| &step.sources).collect();
        self.steps.retain(|old| {
            let is_replaced = old.outputs.iter().all(|output| outputs.contains(output));
            // A build in a temporary folder has other outputs each time.
            let has_moved = !old.sources.is_empty()
                && old.sources.iter().all(|source| sources.contains(source))
                && old.outputs.iter().all(|output| was_temporary(output));
            let is_relinked =
                old.sources.is_empty() && old.outputs.iter().all(|output| written.contains(output));
            !is_replaced && !has_moved && !is_relinked
        });
        let mut seen = HashSet::new();
        let kept = self.steps.len();
        // If one command compiles a source to the same output twice, the last compile counts.
        for step in steps.iter().rev() {
            if seen.insert((&step.sources, &step.outputs)) {
                self.steps.push(step.clone());
            }
        }
        self.steps[kept..].reverse();
    }

    fn merge_archives(&mut self, archives: BTreeMap<PathBuf, BTreeSet<PathBuf>>) {
        // `ar` may be given only the members that have changed.
        for (archive, members) in archives {
            self.archives.entry(archive).or_default().extend(members);
        }
        let objects: HashSet<&PathBuf> = self.steps.iter().flat_map(|it| &it.outputs).collect();
        self.archives.retain(|_, members| {
            members.retain(|member| objects.contains(member));
            !members.is_empty()
        });
    }
}

/// Merges the steps of a command into those remembered for `folder`, and trusts the compiles that
/// it ran. Returns the error of each nvcc command that could not be read.
pub(crate) fn remember_capture(
    capture: &CommandCapture,
    folder: &Path,
) -> Result<Vec<ArgumentError>, SaveError> {
    let folder = real_folder(folder);
    let (mut steps, left_out) = steps_of(capture, &folder);
    steps.retain(|step| step.sources.iter().all(|source| source.exists()));
    let archives = archives_of(capture);
    let path = CaptureFile::path_for(&folder);
    if steps.is_empty() && (archives.is_empty() || !path.as_deref().is_some_and(Path::exists)) {
        return Ok(left_out);
    }
    let no_home =
        || SaveError::at("captures".as_ref())(io::Error::other("there is no home folder"));
    let path = path.ok_or_else(no_home)?;
    let program = capture.processes.first().map_or("", CapturedProcess::name);
    store::create_parent_folder(&path)?;
    store::update(&path, |old| {
        let mut file = match CaptureFile::parse(old) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => return Err(error),
            parsed => parsed.unwrap_or_default(),
        };
        file.version = VERSION;
        file.folder = folder.clone();
        file.program = program.to_owned();
        let processes = capture.processes.iter();
        file.merge_steps(
            &steps,
            &processes.filter_map(CapturedProcess::output).collect(),
        );
        file.merge_archives(archives);
        Ok(serde_json::to_string_pretty(&file)? + "\n")
    })?;
    let typed = CaptureFile {
        folder: folder.clone(),
        steps,
        ..CaptureFile::default()
    };
    typed.into_project(&folder, &path).trust_all()?;
    Ok(left_out)
}

/// Returns the folders whose captures may have `file`: those above it, the nearest first, and then
/// those that name it, as a build outside the source tree does.
pub(crate) fn remembered_folders(file: &Path) -> impl Iterator<Item = PathBuf> {
    let file = normalize_path(file);
    let has_capture = |folder: &&Path| CaptureFile::path_for(folder).is_some_and(|it| it.exists());
    let above = file.ancestors().skip(1).filter(has_capture);
    let above: Vec<PathBuf> = above.map(Path::to_owned).collect();

    let entries = platform::captures_folder().and_then(|all| all.read_dir().ok());
    let entries = entries.into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort_by_cached_key(|path| Reverse(modified(path)));
    let name = file.file_name().unwrap_or_default().display().to_string();
    let others = paths.into_iter().filter_map(move |path| {
        let text = store::read_text(&path).ok()?;
        let parsed = text.contains(&name).then(|| CaptureFile::parse(&text))?;
        let folder = parsed.ok()?.folder;
        (folder.is_dir() && !file.starts_with(&folder)).then_some(folder)
    });
    above.into_iter().chain(others)
}
