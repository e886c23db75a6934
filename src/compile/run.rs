//! Runs one compilation through the cache, and tracks the files that it depends on.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::goal::CompileGoal;
use super::lookups::HeaderLookups;
use crate::inspect::CodeFile;
use crate::model::text::printable;
use crate::project::CompileCommand;
use crate::project::includes::{self, IncludeScan, UserHeader};
use crate::source::words;
use crate::store::{self, CacheKey, FileDependencies, FileStamp};
use crate::toolkit::{CompilerOutput, CompilerSetup, ToolContext, ToolError, ToolProgress};

/// The data that the cache stores beside a compiler's output.
#[derive(Serialize, Deserialize)]
struct CachedCompile {
    log: String,
    own_headers: Option<Vec<PathBuf>>,
    lowered: Vec<String>,
    dependencies: FileDependencies,
    watched: Vec<PathBuf>,
}

pub(super) struct CompileRun<'a> {
    pub file: &'a CodeFile,
    pub text: &'a str,
    pub command: &'a CompileCommand,
    pub goal: CompileGoal<'a>,
    pub includes: IncludeScan,
    pub context: ToolContext<'a>,
}

impl<'a> CompileRun<'a> {
    pub fn new(
        file: &'a CodeFile,
        text: &'a str,
        command: &'a CompileCommand,
        goal: CompileGoal<'a>,
        context: ToolContext<'a>,
    ) -> Self {
        let includes = includes::scan(&file.path, text, command, goal.header_overrides);
        (context.observer)(ToolProgress::Read(includes.stamps.clone()));
        Self {
            file,
            text,
            command,
            goal,
            includes,
            context,
        }
    }

    pub fn header_texts(&self) -> Vec<(PathBuf, String)> {
        let headers = self.includes.headers.iter();
        headers
            .map(|header| (header.path.clone(), header.text.clone()))
            .collect()
    }

    /// Returns the text of the source and of each of the user's headers.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let headers = self.includes.headers.iter();
        headers.map(|header| &*header.text).chain([self.text])
    }

    /// Returns the template instances that this source should instantiate. A link passes its whole
    /// list to each of its sources.
    pub fn instances(&self) -> Vec<String> {
        let mut instances = self.command.options.values("instantiate").to_vec();
        if self.goal.has_other_sources && self.command.recorded().is_none() {
            instances.retain(|instance| {
                let head = instance.split('<').next().unwrap_or_default();
                // Parentheses mark the signature of a Python kernel.
                let name = words(head).next_back().filter(|_| !head.contains('('));
                self.texts().flat_map(words).any(|word| Some(word) == name)
            });
        }
        instances
    }

    /// Returns the first header whose text differs from the file on disk.
    pub fn outdated_header(&self) -> Option<&UserHeader> {
        self.includes.headers.iter().find(|header| {
            !header.is_given && !store::read_text(&header.path).is_ok_and(|now| now == header.text)
        })
    }

    /// Runs `compile`, unless the cache has its result and no dependency has changed. `key` must
    /// cover the compiler and the source. The result lists only the user's headers.
    pub fn cached(
        &self,
        mut key: CacheKey,
        setup: impl Fn() -> CompilerSetup,
        compile: impl FnOnce() -> Result<CompilerOutput, ToolError>,
    ) -> Result<CompilerOutput, ToolError> {
        let source_bytes = store::read_bytes(&self.file.path).ok();
        let first_setup = setup();
        self.watch(&first_setup.watched_files);
        let directory = std::env::current_dir();
        key = key.with(format!("{directory:?} {:?}", first_setup.description));
        // Each version of the user's headers gets its own cache entry.
        for header in &self.includes.headers {
            let path = header.path.as_os_str().as_encoded_bytes();
            key = key.with(path).with(&header.text);
        }
        if let Some(compilation) = self.load(&key) {
            return Ok(compilation);
        }

        // In a large project the lookups take most of a second, so the compiler does not wait.
        let started = SystemTime::now();
        let (compilation, (mut lookups, before)) = thread::scope(|scope| {
            let looking = scope.spawn(|| {
                let lookups = self.user_lookups(&first_setup, started);
                (self.context.observer)(ToolProgress::Read(lookups.watched()));
                let before = lookups.dependencies();
                (lookups, before)
            });
            let compilation = compile();
            let looked = looking.join();
            (
                compilation,
                looked.unwrap_or_else(|panic| resume_unwind(panic)),
            )
        });
        let mut compilation = compilation?;
        let may_be_cached = compilation.output.is_some() && CacheKey::has_cache();
        if !may_be_cached && compilation.headers.is_none() {
            return Ok(compilation);
        }
        let reported = compilation.headers.as_deref();
        lookups.add_report(reported, &self.command.directory);
        let watched = lookups.watched();
        (self.context.observer)(ToolProgress::Read(watched.clone()));
        if let Some(headers) = &mut compilation.headers {
            headers.retain(|header| !lookups.is_installed(header));
        }

        let mut stamps = self.includes.stamps.iter().chain(&self.file.stamps);
        if let Some(output) = compilation.output.as_ref().filter(|_| may_be_cached)
            && let Some(dependencies) = lookups.dependencies()
            // Comparing contents catches an edit that comes too soon to change a file's times.
            && before.is_some_and(|before| before.are_current())
            && self.outdated_header().is_none_or(|_| !self.goal.header_overrides.is_empty())
            && stamps.all(|(path, stamp)| FileStamp::of(path) == *stamp)
            && store::read_bytes(&self.file.path).ok() == source_bytes
            && setup().description == first_setup.description
        {
            let entry = CachedCompile {
                log: compilation.log.clone(),
                own_headers: compilation.headers.clone(),
                lowered: compilation.lowered_names.clone(),
                dependencies,
                watched: watched.into_iter().map(|(path, _)| path).collect(),
            };
            key.store(&entry, output);
        }
        Ok(compilation)
    }

    fn load(&self, key: &CacheKey) -> Option<CompilerOutput> {
        let (entry, output) = key.load::<CachedCompile>()?;
        self.watch(&entry.watched);
        entry.dependencies.are_current().then_some(CompilerOutput {
            output: Some(output),
            log: entry.log,
            headers: entry.own_headers,
            lowered_names: entry.lowered,
        })
    }

    fn watch(&self, paths: &[PathBuf]) {
        let stamps = paths.iter().map(|path| (path.clone(), FileStamp::of(path)));
        (self.context.observer)(ToolProgress::Read(stamps.collect()));
    }

    /// Returns the header lookups that the user's own files cause.
    fn user_lookups(&self, setup: &CompilerSetup, started: SystemTime) -> HeaderLookups {
        let command = self.command;
        let stamps = self.includes.stamps.iter().chain(&self.file.stamps);
        let early_stamps = stamps.map(|&(_, stamp)| stamp).collect();
        let mut lookups = HeaderLookups::new(setup, &self.file.path, early_stamps, started);
        for name in &command.pre_includes {
            lookups.add_text(&command.directory, &format!("#include \"{name}\""));
        }
        let mut folders = vec![self.file.path.with_file_name("")];
        folders.push(command.directory.join(&command.operand).with_file_name(""));
        folders.dedup();
        for folder in &folders {
            lookups.add_text(folder, self.text);
        }
        // The compiler may treat an in-memory header as if it were beside the source.
        for header in self
            .includes
            .headers
            .iter()
            .filter(|header| header.needs_copy)
        {
            lookups.add_text(&header.path.with_file_name(""), &header.text);
            lookups.add_text(&folders[0], &header.text);
        }
        lookups
    }
}

/// Prepends a `#line` directive, so that the compiler reports `text` under `path`.
pub(super) fn with_line_directive(path: &Path, text: &str) -> String {
    let name = path.to_string_lossy().replace('\\', "\\\\");
    let name = name.replace('"', "\\\"");
    format!("#line 1 \"{}\"\n{text}", printable(&name))
}
