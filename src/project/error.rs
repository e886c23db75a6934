//! Errors in reading a build, or in selecting something from it.

use std::io;
use std::path::PathBuf;

use super::nvcc::ArgumentError;
use crate::model::{Diagnostic, DiagnosticCode, DiagnosticLocation, text};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProjectError {
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("cannot read the remembered build {}: {source}", path.display())]
    UnreadableCapture { path: PathBuf, source: io::Error },
    #[error("{} contains no compile_commands.json, build.ninja or CMake build", .0.display())]
    NoBuild(PathBuf),
    #[error("{} is a build for {}, whose files cannot be read", .0.display(), .1)]
    OtherGenerator(PathBuf, String),
    #[error("{} {problem}", location.path.display())]
    Malformed {
        location: DiagnosticLocation,
        problem: String,
    },
    #[error("{} has no command that compiles or links CUDA", .0.display())]
    NoCuda(PathBuf),
    #[error("the command after -- names no CUDA source, and is not a device link")]
    NothingPasted,
    #[error("{origin}: {source}")]
    Words {
        origin: String,
        source: ArgumentError,
    },
    #[error("{origin}: `{value}` is not a valid architecture")]
    Architecture { origin: String, value: String },
    #[error("{origin} is compiled by {program}, and only nvcc's commands can be replayed")]
    OtherCompiler { origin: String, program: String },
    #[error("{origin} names the {what} {}, which does not exist", path.display())]
    Missing {
        origin: String,
        what: MissingItem,
        path: PathBuf,
    },
    #[error("{} does not compile or include {}", project.display(), file.display())]
    NotInProject {
        project: PathBuf,
        file: PathBuf,
        same_name_sources: Vec<PathBuf>,
    },
    #[error("{} has {} for {}", project.display(), text::count(commands.len(), "different command"), file.display())]
    AmbiguousSource {
        project: PathBuf,
        file: PathBuf,
        commands: Vec<String>,
    },
    #[error("{} has no {what} `{wanted}`", project.display())]
    NoSuch {
        project: PathBuf,
        what: &'static str,
        wanted: String,
        known: Vec<String>,
    },
    #[error("the targets with a device link in {} are {}", project.display(), text::list(targets, 20))]
    SeveralLinks {
        project: PathBuf,
        targets: Vec<String>,
    },
    #[error("{} has no CUDA device link", .0.display())]
    NoLink(PathBuf),
    #[error("{} compiles {} as relocatable code, but has no device link", project.display(), text::list(sources.iter().map(|path| path.display()), 3))]
    NeverLinked {
        project: PathBuf,
        sources: Vec<PathBuf>,
        cmake_target: Option<String>,
        /// Whether the build's files would show a device link if there were one.
        lists_links: bool,
    },
    #[error("the command after -- has no device link: it compiles each source by itself")]
    NoLinkPasted,
    #[error("the device link names no file with relocatable device code")]
    EmptyLink,
}

/// The kind of path that a command names but that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum MissingItem {
    #[error("compiler")]
    Compiler,
    #[error("source")]
    Source,
    #[error("folder")]
    Folder,
}

const CONFIGURE_AGAIN: &str = "wait until it is fully written, or configure the build again";

impl From<ProjectError> for Diagnostic {
    fn from(error: ProjectError) -> Self {
        use ProjectError as E;
        let with = |code, help: &str| Self::error(code, error.to_string()).help(help);
        let invalid = |help: &str| with(DiagnosticCode::InvalidProject, help);
        match &error {
            E::Unreadable { path, .. } => with(
                DiagnosticCode::UnreadableFile,
                "name a build folder, a compile_commands.json or a build.ninja",
            )
            .about(path),
            E::UnreadableCapture { .. } => invalid(
                "delete that file, and capture a full rebuild, as with `fatscope -- make -B`",
            ),
            E::OtherGenerator(..) => invalid(
                "configure a second folder for Ninja, as with `cmake -G Ninja -B build-ninja`",
            ),
            E::NoBuild(_) => invalid(
                "configure it first, as with `cmake -B build`; for a Makefile, capture it \
                 with `fatscope -- make`",
            ),
            E::Malformed { location, .. } => Self {
                location: Some(location.clone()),
                ..invalid(CONFIGURE_AGAIN).about(&location.path)
            },
            E::NoCuda(_) => invalid("configure the build with CUDA enabled"),
            E::NothingPasted => with(
                DiagnosticCode::Usage,
                "paste a command such as `nvcc -O3 -c kernel.cu`",
            ),
            E::Words { .. } | E::Architecture { .. } => {
                invalid("fix that command, or configure the build again")
            }
            E::OtherCompiler { .. } => {
                invalid("build it, and open the object or the program instead")
            }
            E::Missing { what, .. } if *what == MissingItem::Compiler => with(
                DiagnosticCode::MissingTool,
                "install it there, or configure the build again on this machine",
            ),
            E::Missing { .. } => invalid(
                "if the build generates it, run the build once; if it has moved, configure again",
            ),
            E::NotInProject {
                same_name_sources, ..
            } => {
                let help = "add the file to a target and configure again, or leave out --project";
                let mut diagnostic = with(DiagnosticCode::NotInProject, help);
                for path in same_name_sources.iter().take(5) {
                    diagnostic = diagnostic.note(format!("it compiles {}", path.display()));
                }
                diagnostic
            }
            E::AmbiguousSource { commands, .. } => Self {
                notes: commands.iter().take(20).cloned().collect(),
                ..with(
                    DiagnosticCode::AmbiguousName,
                    "choose one with --target, as above",
                )
            },
            E::NoSuch { known, .. } if known.is_empty() => {
                with(DiagnosticCode::Usage, "remove that option").note("it has none")
            }
            E::NoSuch { known, .. } => with(DiagnosticCode::Usage, "choose one of those")
                .note(format!("it has {}", text::list(known, 20))),
            E::SeveralLinks { .. } => with(DiagnosticCode::Usage, "choose one with --target NAME"),
            E::NoLink(folder) => with(
                DiagnosticCode::ImportFailed,
                &format!(
                    "its sources need no device link: open it with `fatscope {0}`, or name one as in \
                     `fatscope analyze SOURCE --project {0}`",
                    folder.display()
                ),
            ),
            E::NeverLinked {
                lists_links: false, ..
            } => with(
                DiagnosticCode::ImportFailed,
                "paste the link command after --, or run the build with `fatscope explain -- make`",
            )
            .note(
                "a list of compile commands need not show links, so the build itself may have one",
            ),
            E::NeverLinked { cmake_target, .. } => {
                let help = match cmake_target {
                    Some(target) => &format!(
                        "add set_target_properties({target} PROPERTIES CUDA_SEPARABLE_COMPILATION ON): \
                         CMake adds no device link for a -rdc=true among the options"
                    ),
                    None => {
                        "link with nvcc, add an `nvcc -dlink` step, or compile without -rdc=true"
                    }
                };
                with(DiagnosticCode::ImportFailed, help).note(
                    "without one, a program that uses this code lacks `__cudaRegisterLinkedBinary_…`",
                )
            }
            E::NoLinkPasted => with(
                DiagnosticCode::ImportFailed,
                "name one source before the --",
            ),
            E::EmptyLink => with(
                DiagnosticCode::ImportFailed,
                "compile with -dc or -rdc=true",
            ),
        }
    }
}
