//! The manual, held to the program. Its keys and codes have tests beside their tables.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::Project;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = root
        .join("docs")
        .read_dir()
        .unwrap()
        .flatten()
        .map(|page| page.path());
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    docs.chain([root.join("README.md")]).map(read).collect()
}

/// With `--help` last, the program reads every word before it, and does nothing.
#[test]
fn every_command_in_a_block_of_code_is_accepted() {
    let (project, command) = (
        Project::without_toolkit(),
        Regex::new(r"(?m)^(?:\$ | +)?fatscope ([^#|>\n\\]*)").unwrap(),
    );
    let mut count = 0;
    for (path, text) in pages() {
        for found in text
            .split("```")
            .skip(1)
            .step_by(2)
            .flat_map(|block| command.captures_iter(block))
        {
            let own = found[1].split(" -- ").next().unwrap();
            if shlex::split(own).is_some() && !own.starts_with("-- ") {
                let run = project.run(&format!("{own} --help"));
                assert_eq!(
                    run.status,
                    Some(0),
                    "{}: {own}: {}",
                    path.display(),
                    run.stderr
                );
                count += 1;
            }
        }
    }
    assert!(count > 30, "{count}");
}

#[test]
fn every_command_is_in_the_manual() {
    let page = include_str!("../../docs/commands.md");
    let script = Project::without_toolkit().run("completions fish").stdout;
    let names = Regex::new(r#"needs_command" -[fa] (?:-a )?"([a-z]+)""#).unwrap();
    let names = Vec::from_iter(
        names
            .captures_iter(&script)
            .map(|found| found[1].to_owned()),
    );
    assert!(names.len() > 20, "{names:?}");
    for name in names.iter().filter(|name| *name != "help") {
        assert!(page.contains(&format!("`{name}")), "{name}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let slug = |line: &str| {
        line.trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(
                |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter),
                "",
            )
    };
    for (path, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() {
                path.clone()
            } else {
                path.with_file_name(&found[1])
            };
            assert!(target.exists(), "{}: {}", path.display(), &found[0]);
            if let Some(anchor) = found.get(2) {
                let page = fs::read_to_string(target).unwrap();
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|line| slug(line) == anchor.as_str()),
                    "{}: {}",
                    path.display(),
                    &found[0]
                );
            }
        }
    }
}
