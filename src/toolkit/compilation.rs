//! The configuration and the result of a compile, for every compiler.

use std::path::{Path, PathBuf};

use crate::store::files_named_in;

/// Everything that affects a compile, other than the source and its headers.
#[derive(Default)]
pub(crate) struct CompilerSetup {
    /// The commands and programs in full. `None` means that they depend on something unknown, so
    /// the result must not be cached.
    pub description: Option<String>,
    /// The header folders that the command names, in any order.
    pub folders: Vec<PathBuf>,
    /// The header folders that come with the compiler.
    pub system_folders: Vec<PathBuf>,
    /// The wrappers and options files that went into the description.
    pub watched_files: Vec<PathBuf>,
}

impl CompilerSetup {
    /// Describes NVRTC or ptxas, which run no other program and search only the folders named.
    pub fn from_options(options: &[String]) -> Self {
        let mut setup = Self::default();
        let mut arguments = options.iter();
        let mut uses_precompiled_headers = false;
        while let Some(argument) = arguments.next() {
            let folder = ["-I=", "-I", "--include-path=", "--include-path"]
                .iter()
                .find_map(|flag| argument.strip_prefix(flag));
            match folder {
                Some("") => setup.folders.extend(arguments.next().map(PathBuf::from)),
                Some(folder) => setup.folders.push(folder.into()),
                None if argument.starts_with("-D") || argument.contains("-include") => {}
                None => {
                    uses_precompiled_headers |= argument.contains("-pch");
                    let files = files_named_in(argument, Path::new(""));
                    setup.watched_files.extend(files);
                }
            }
        }
        if setup.watched_files.is_empty() && !uses_precompiled_headers {
            setup.description = Some(options.join("\n"));
        }
        setup
    }
}

/// The result of compiling one source.
#[derive(Clone, Debug, Default)]
pub(crate) struct CompilerOutput {
    /// The compiled code, or `None` if the source has errors.
    pub output: Option<Vec<u8>>,
    pub log: String,
    /// The headers that the compiler read from disk, or `None` if it did not report them.
    pub headers: Option<Vec<PathBuf>>,
    /// The mangled name of each name expression. Only NVRTC reports these.
    pub lowered_names: Vec<String>,
}
