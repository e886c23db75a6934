//! One source's run through the cache, with all that it depends on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::goal::Goal;
use crate::inspect::CodeFile;
use crate::platform::RealPath;
use crate::project::CompileCommand;
use crate::project::includes::{self, Header, Includes};
use crate::source::words;
use crate::store::{self, Dependencies, Key, Stamp};
use crate::toolkit::nvrtc::{Compilation, ReadHeader};
use crate::toolkit::{Context, Progress, ToolError};

pub(super) struct CompileRun<'a> {
    pub file: &'a CodeFile,
    pub text: &'a str,
    pub command: &'a CompileCommand,
    pub goal: Goal<'a>,
    pub includes: Includes,
    pub context: Context<'a>,
    started: SystemTime,
}

impl<'a> CompileRun<'a> {
    pub fn new(
        file: &'a CodeFile,
        text: &'a str,
        command: &'a CompileCommand,
        goal: Goal<'a>,
        context: Context<'a>,
    ) -> Self {
        let started = SystemTime::now();
        let includes = includes::scan(&file.path, text, command, goal.held_headers);
        (context.observer)(Progress::Read(includes.stamps.clone()));
        Self {
            file,
            text,
            command,
            goal,
            includes,
            context,
            started,
        }
    }

    pub fn header_texts(&self) -> Vec<(PathBuf, String)> {
        let headers = self.includes.headers.iter();
        headers
            .map(|header| (header.path.clone(), header.text.clone()))
            .collect()
    }

    /// Those to instantiate. A link gives all of them to each of its sources.
    pub fn instances(&self) -> Vec<String> {
        let headers = self
            .includes
            .headers
            .iter()
            .map(|header| header.text.as_str());
        let texts = Vec::from_iter(headers.chain([self.text]));
        let is_own = |instance: &String| {
            let name = words(instance.split('<').next().unwrap_or_default()).next_back();
            texts
                .iter()
                .any(|text| words(text).any(|word| Some(word) == name))
        };
        let mut instances = self.command.options.values("instantiate").to_vec();
        instances.retain(|instance| {
            !self.goal.has_company || self.command.recorded().is_some() || is_own(instance)
        });
        instances
    }

    /// The first header whose text is no longer what is on disk.
    pub fn outdated_header(&self) -> Option<&Header> {
        let mut headers = self
            .includes
            .headers
            .iter()
            .filter(|header| !header.is_given);
        headers.find(|header| !store::read_text(&header.path).is_ok_and(|text| text == header.text))
    }

    /// `key` covers the compiler, its options and the source. This adds every header that our scan
    /// found, and checks the others that the compiler reported against what they were.
    pub fn cached(
        &self,
        mut key: Key,
        compile: impl FnOnce() -> Result<Compilation, ToolError>,
    ) -> Result<Compilation, ToolError> {
        key = key.with(format!("{:?}", std::env::current_dir()));
        for header in &self.includes.headers {
            key = key
                .with(header.path.as_os_str().as_encoded_bytes())
                .with(&header.text);
        }
        if let Some(((log, headers, lowered, others), output)) =
            key.load::<(_, _, _, Dependencies)>()
            && others.are_current()
        {
            let output = Some(output);
            return Ok(Compilation {
                output,
                log,
                headers,
                lowered,
            });
        }
        let compilation = compile()?;
        // A name that a macro computes may lead elsewhere tomorrow. Only the compiler's list shows it.
        let is_listed = !self.includes.has_computed_name
            || (self.command.is_from_build() && !compilation.headers.is_empty());
        let mut stamps = self.includes.stamps.iter().chain(&self.file.stamps);
        if let Some(output) = &compilation.output
            && is_listed
            && stamps.all(|(path, stamp)| Stamp::of(path) == *stamp)
            && self.outdated_header().is_none()
            && let Some(others) = Dependencies::of(
                self.unscanned(&compilation.headers)
                    .map(|header| &header.path),
                self.started,
            )
        {
            key.store(
                &(
                    &compilation.log,
                    &compilation.headers,
                    &compilation.lowered,
                    others,
                ),
                output,
            );
        }
        Ok(compilation)
    }

    fn unscanned<'b>(&self, reported: &'b [ReadHeader]) -> impl Iterator<Item = &'b ReadHeader> {
        let scanned = self.includes.headers.iter().map(|header| &header.path);
        let scanned: HashSet<&Path> = scanned.map(PathBuf::as_path).collect();
        reported
            .iter()
            .filter(move |header| !scanned.contains(&*header.path))
    }

    /// Adds, to the headers that our scan found, those of the user's that the compiler reported.
    /// Returns the added ones.
    pub fn announce_headers(
        &self,
        reported: &[ReadHeader],
        system_folders: &[PathBuf],
    ) -> Vec<PathBuf> {
        let real = |path: &Path| path.real_path().ok();
        let mut headers = Vec::from_iter(
            self.includes
                .headers
                .iter()
                .map(|header| header.path.clone()),
        );
        let mut known: HashSet<PathBuf> = headers
            .iter()
            .chain([&self.file.path])
            .filter_map(|path| real(path))
            .collect();
        let source = real(&self.file.path).unwrap_or_default();
        let (installed, own): (Vec<_>, Vec<_>) = (self.command.include_folders().iter())
            .filter_map(|folder| real(folder))
            .partition(|folder| includes::is_installed(folder, &source));
        let installed = Vec::from_iter(
            system_folders
                .iter()
                .filter_map(|folder| real(folder))
                .chain(installed),
        );
        let is_under = |path: &Path, folders: &[PathBuf]| {
            folders.iter().any(|folder| path.starts_with(folder))
        };

        let mut added = Vec::new();
        for header in self.unscanned(reported) {
            // A toolkit may be a tree of links, whose targets lie elsewhere.
            let folder = header.path.parent().and_then(real).unwrap_or_default();
            if let Some(path) = real(&header.path)
                && !is_under(&folder, &installed)
                && !is_under(&path, &installed)
                && (!header.is_system || is_under(&path, &own))
                && known.insert(path.clone())
            {
                added.push(path);
            }
        }
        let stamps = added
            .iter()
            .map(|path| (path.clone(), Stamp::as_of(path, self.started)));
        (self.context.observer)(Progress::Read(stamps.collect()));
        headers.extend(added.iter().cloned());
        (self.context.observer)(Progress::Headers(self.file.path.to_owned(), headers));
        added
    }
}

/// Text that a compiler reports under this path, wherever it reads it from.
pub(super) fn under_name(path: &Path, text: &str) -> String {
    let name = path
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('"', "\\\"");
    format!(
        "#line 1 \"{}\"\n{text}",
        crate::model::text::printable(&name)
    )
}
