//! Reads the Makefiles that CMake writes. `make -n` is not used, as it would run any `$(shell …)`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::{
    BuildGraph, BuildStep, StepCommand, StepOrigin, TranslationUnit, normalize_path, target_of,
};
use crate::project::{ProjectError, nvcc};
use crate::store::FileStamp;

pub(in crate::project) const TARGET_LIST: &str = "CMakeFiles/TargetDirectories.txt";

/// Matches `$$`, `$X`, `${NAME}` and `$(NAME)`, which may hold one more level of parentheses.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(\(([^()]|\([^()]*\))*\)|\{[^}]*\}|[$A-Za-z_])").expect("the pattern is valid")
});

/// Reads a Makefile build. `configured_in` is the path that `folder` had when it was configured.
pub(in crate::project) fn read(
    folder: &Path,
    configured_in: Option<&str>,
    steps: &mut BuildGraph,
) -> Result<(), ProjectError> {
    let targets = steps.read_file(&folder.join(TARGET_LIST))?;
    // CMake always writes this file last, so watching it saves watching four files per target.
    let last = folder.join("CMakeFiles/Makefile.cmake");
    steps.read.push((last.clone(), FileStamp::of(&last)));
    let watched = steps.read.len();
    for line in targets.lines() {
        let listed = Path::new(line);
        let inside = configured_in.and_then(|root| listed.strip_prefix(root).ok());
        let target_folder = folder.join(inside.unwrap_or(listed));
        // Targets that compile nothing have no flags.
        if target_folder.join("flags.make").is_file() {
            read_target(folder, &target_folder, steps)?;
        }
    }
    steps.read.truncate(watched);
    Ok(())
}

fn read_target(root: &Path, folder: &Path, steps: &mut BuildGraph) -> Result<(), ProjectError> {
    let flags = steps.read_file(&folder.join("flags.make"))?;
    let has_cuda = flags.contains("CUDA_FLAGS") || folder.join("dlink.txt").is_file();
    if !has_cuda && !flags.contains("CXX_FLAGS") {
        return Ok(());
    }
    let path: Arc<Path> = folder.join("build.make").into();
    let rules = steps.read_file(&path)?;
    let mut lines = rules.lines();
    let named = lines.find_map(|line| line.strip_prefix("# Object files for target "));
    let target = named.map(str::to_owned).or_else(|| target_of(folder));
    let step = |directory: &Path, line: String, origin| BuildStep {
        directory: directory.to_owned(),
        line: StepCommand::Shell(line),
        target: target.clone().unwrap_or_default(),
        configuration: None,
        origin,
    };
    let known_units = steps.units.len();
    let is_wrapped = |line: &str| {
        let source = line
            .rsplit(' ')
            .next()
            .unwrap_or_default()
            .trim_matches('"');
        steps.wrappers.finds_in_line(source.as_ref(), line, root)
    };
    for (number, line) in compile_commands(&flags, &rules, is_wrapped) {
        let origin = StepOrigin::Line(Arc::clone(&path), number);
        steps.units.extend(unit_of(step(root, line, origin)));
    }
    if !has_cuda && steps.units.len() == known_units {
        return Ok(());
    }

    // Both `CMakeFiles/app.dir` and the short `.o/1a2b` are two levels below the working directory.
    let directory = folder.ancestors().nth(2).unwrap_or(root);
    let device_link = folder.join("dlink.txt");
    let script = steps.read_file(&device_link).unwrap_or_default();
    let mut numbered = script.lines().zip(1..);
    if let Some((line, number)) = numbered.find(|(line, _)| line.contains("-dlink")) {
        let origin = StepOrigin::Line(device_link.into(), number);
        steps.links.push(step(directory, line.to_owned(), origin));
    }
    let host_link = steps.read_file(&folder.join("link.txt"));
    for line in host_link.unwrap_or_default().lines() {
        add_archive(&nvcc::split(line).unwrap_or_default(), directory, steps);
    }
    Ok(())
}

/// Returns the recipes that compile CUDA, with their line numbers. `is_wrapped` tells whether a
/// C++ recipe does.
pub(crate) fn compile_commands(
    flags: &str,
    rules: &str,
    mut is_wrapped: impl FnMut(&str) -> bool,
) -> Vec<(usize, String)> {
    let lines = rules.lines().chain(flags.lines());
    let assignments = lines.filter(|line| !line.starts_with('\t'));
    let variables: HashMap<&str, &str> = assignments
        .filter_map(|line| line.split_once(" ="))
        .collect();
    let mut commands = Vec::new();
    for (line, number) in rules.lines().zip(1..) {
        if !line.starts_with('\t') || !line.contains(" -o ") || line.contains(" -M ") {
            continue;
        }
        let is_cuda = line.contains("$(CUDA_FLAGS)");
        if is_cuda || (line.contains("$(CXX_FLAGS)") && line.contains(" -c ")) {
            let command = expand(line, &variables);
            if is_cuda || is_wrapped(command.trim_start()) {
                commands.push((number, command));
            }
        }
    }
    commands
}

/// Expands a recipe as make does. A variable that is not set, or a function other than `shell`,
/// becomes a shell's `${…}`, so that it is reported or refused by name.
fn expand(recipe: &str, variables: &HashMap<&str, &str>) -> String {
    let expand_other = |found: &Captures| {
        let name = &found[0][1..];
        let name = name
            .strip_prefix(['(', '{'])
            .map_or(name, |rest| &rest[..rest.len() - 1]);
        match name.strip_prefix("shell ") {
            Some(command) => format!("$({})", command.replace("$$", "$")),
            None if name == "$" => "$".to_owned(),
            None => std::env::var(name).unwrap_or_else(|_| format!("${{{name}}}")),
        }
    };
    let expanded = REFERENCE.replace_all(recipe, |found: &Captures| {
        match variables.get(found[0].trim_matches(['$', '(', ')'])) {
            Some(value) => {
                let value = value.trim_start().replace("\\#", "#");
                REFERENCE.replace_all(&value, expand_other).into_owned()
            }
            None => expand_other(found),
        }
    });
    expanded.into_owned()
}

/// Parses a recipe that ends in `SOURCE -o OBJECT` or `-o OBJECT -c SOURCE`. Options files are read
/// once the unit is chosen.
fn unit_of(step: BuildStep) -> Option<TranslationUnit> {
    let words = step.words().ok()?;
    let place = words.iter().rposition(|word| word == "-o")?;
    let source = match &words[place..] {
        [_, _, compile, source] if compile == "-c" => source,
        _ => words.get(place.checked_sub(1)?)?,
    };
    let directory = match &words[..] {
        [cd, drive, folder, ..] if cd == "cd" && drive.eq_ignore_ascii_case("/d") => {
            step.directory.join(folder)
        }
        [cd, folder, ..] if cd == "cd" => step.directory.join(folder),
        _ => step.directory.clone(),
    };
    Some(TranslationUnit {
        source: normalize_path(&directory.join(source)),
        object: Some(normalize_path(&directory.join(words.get(place + 1)?))),
        step,
    })
}

/// Records the members in `ar qc libx.a a.o b.o`. A long list is spread over several commands.
fn add_archive(words: &[String], directory: &Path, steps: &mut BuildGraph) {
    if let [_, _, archive, members @ ..] = words
        && archive.ends_with(".a")
    {
        let place = |name: &String| normalize_path(&directory.join(name));
        let known = steps.archives.entry(place(archive)).or_default();
        known.extend(members.iter().map(place));
    }
}
