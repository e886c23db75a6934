//! Reads the Makefiles that CMake writes. `make -n` is not used, as it would run any `$(shell …)`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::{
    BuildGraph, BuildStep, StepCommand, StepOrigin, TranslationUnit, normalize_path, target_of,
};
use crate::project::{ProjectError, nvcc};
use crate::store::FileStamp;

pub(in crate::project) const TARGET_LIST: &str = "CMakeFiles/TargetDirectories.txt";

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
    if !flags.contains("CUDA_FLAGS") && !folder.join("dlink.txt").is_file() {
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
    for (number, line) in compile_commands(&flags, &rules) {
        let origin = StepOrigin::Line(Arc::clone(&path), number);
        steps.units.extend(unit_of(step(root, line, origin)));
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

/// Returns the recipes that compile CUDA, with their line numbers.
pub(crate) fn compile_commands(flags: &str, rules: &str) -> Vec<(usize, String)> {
    let assignments = flags.lines().filter_map(|line| line.split_once(" ="));
    let variables: HashMap<&str, &str> = assignments.collect();
    let mut commands = Vec::new();
    for (line, number) in rules.lines().zip(1..) {
        let is_cuda_recipe = line.starts_with('\t') && line.contains("$(CUDA_FLAGS)");
        if is_cuda_recipe && line.contains(" -o ") && !line.contains(" -M ") {
            let mut line = line.to_owned();
            for name in ["CUDA_DEFINES", "CUDA_INCLUDES", "CUDA_FLAGS"] {
                let value = variables.get(name).unwrap_or(&"").replace("\\#", "#");
                line = line.replacen(&format!("$({name})"), &value, 1);
            }
            commands.push((number, line.replace("$$", "$")));
        }
    }
    commands
}

/// Parses a recipe that ends in `SOURCE -o OBJECT`. Options files are read once the unit is chosen.
fn unit_of(step: BuildStep) -> Option<TranslationUnit> {
    let words = step.words().ok()?;
    let place = words.iter().rposition(|word| word == "-o")?;
    let directory = match &words[..] {
        [cd, drive, folder, ..] if cd == "cd" && drive.eq_ignore_ascii_case("/d") => {
            step.directory.join(folder)
        }
        [cd, folder, ..] if cd == "cd" => step.directory.join(folder),
        _ => step.directory.clone(),
    };
    Some(TranslationUnit {
        source: normalize_path(&directory.join(words.get(place.checked_sub(1)?)?)),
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
