//! Finding a toolkit where each way of installing puts it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const SITE_PACKAGES: &str = if cfg!(windows) {
    "Lib/site-packages"
} else {
    "lib/python3.12/site-packages"
};
const PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
const PIPS_LIBRARIES: &str = if cfg!(windows) {
    "nvidia/cu13/bin/x86_64"
} else {
    "nvidia/cu13/lib"
};

/// Puts the real nvJitLink into `folder`.
pub fn linker_in(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let libraries = toolkit(NEWEST)
        .join(PIPS_LIBRARIES)
        .read_dir()
        .unwrap()
        .flatten();
    for library in libraries.filter(|file| file.file_name().to_string_lossy().contains("nvJitLink"))
    {
        copy(&library.path(), &folder.join(library.file_name()));
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::hard_link(from, to)
        .or_else(|_| fs::copy(from, to).map(drop))
        .unwrap();
}

pub fn environment_at(prefix: &Path) {
    linker_in(&prefix.join(SITE_PACKAGES).join(PIPS_LIBRARIES));
}

/// How the toolkit in the project's folders was found.
#[track_caller]
pub fn found_by(project: &Project, command: &mut Command) -> String {
    let found = Run::of(command.env_remove("FATSCOPE_TOOLKIT")).json();
    let root = project
        .path("")
        .ancestors()
        .nth(1)
        .unwrap()
        .file_name()
        .unwrap()
        .display()
        .to_string();
    let is_ours = |toolkit: &&Value| toolkit.to_string().contains(&root);
    let toolkit = items(&found, "toolkits")
        .iter()
        .find(is_ours)
        .unwrap_or_else(|| panic!("{found:#}"));
    assert_has(&toolkit.to_string(), &[NEWEST]);
    text(toolkit, "found_by").to_owned()
}

pub fn found_with(project: &Project, variable: &str, folder: &str) -> String {
    found_by(
        project,
        project
            .command("doctor --json")
            .env(variable, project.path(folder)),
    )
}

#[test]
fn an_active_python_environment() {
    let project = Project::new();
    environment_at(&project.path("my [é] venv"));
    assert_eq!(
        found_with(&project, "VIRTUAL_ENV", "my [é] venv"),
        "the Python environment"
    );
}

#[test]
fn a_conda_environment() {
    let project = Project::new();
    linker_in(&project.path(if cfg!(windows) {
        "conda/Library/bin"
    } else {
        "conda/lib"
    }));
    assert_eq!(
        found_with(&project, "CONDA_PREFIX", "conda"),
        "the conda environment"
    );
}

#[test]
fn the_installers_folder() {
    let project = Project::new();
    linker_in(&project.path(if cfg!(windows) {
        "v13.5/bin/x64"
    } else {
        "v13.5/lib64"
    }));
    assert_eq!(found_with(&project, "CUDA_PATH", "v13.5"), "CUDA_PATH");
}

#[test]
fn the_environment_that_the_program_is_installed_in() {
    let project = Project::new();
    environment_at(&project.path("tool"));
    let mut program = project
        .path("tool")
        .join(PROGRAMS)
        .join(Path::new(PROGRAM).file_name().unwrap());
    copy(PROGRAM.as_ref(), &program);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&program, project.path("link")).unwrap();
        program = project.path("link");
    }
    program = std::path::absolute(program).unwrap();
    let origin = found_by(&project, &mut project.command_of(program, "doctor --json"));
    assert_eq!(origin, "the environment of fatscope itself");
}

#[test]
fn the_wheels_extras_are_the_sets_of_setup() {
    let wheel: toml_edit::DocumentMut = include_str!("../../pyproject.toml").parse().unwrap();
    let sets = include_str!("../../src/toolkit/packages.rs");
    for (extra, major) in [("cu13", 13), ("cu12", 12)] {
        let (_, newest) = sets.split_once(&format!("Version::new({major}, ")).unwrap();
        let pins = newest
            .split(']')
            .next()
            .unwrap()
            .split('"')
            .skip(1)
            .step_by(2);
        let listed = wheel["project"]["optional-dependencies"][extra]
            .as_array()
            .unwrap();
        assert_eq!(
            Vec::from_iter(listed.iter().filter_map(|pin| pin.as_str())),
            Vec::from_iter(pins)
        );
    }
}
