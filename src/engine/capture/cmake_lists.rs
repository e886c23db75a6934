//! Fits a fix to the way in which the project's own CMake files are written.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::definitions::files_below;
use crate::model::Diagnostic;
use crate::model::capture::CommandCapture;
use crate::store;

/// This matches a call's target and the word after it.
static LINK_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)target_link_libraries\s*\(\s*([^\s)]+)\s+([^\s)]+)\s?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// CMake refuses `target_link_libraries` with `PRIVATE` for a target that has a call with no keyword.
pub(super) fn follow_link_signatures(capture: &CommandCapture, diagnostics: &mut [Diagnostic]) {
    let mut lists = None;
    for help in diagnostics.iter_mut().filter_map(|it| it.help.as_mut()) {
        let fitted = LINK_CALL.replace_all(help, |call: &Captures| {
            let lists = lists.get_or_insert_with(|| read_lists(capture));
            match &call[2] == "PRIVATE" && has_plain_calls(lists, &call[1]) {
                true => format!("target_link_libraries({} ", &call[1]),
                false => call[0].to_owned(),
            }
        });
        *help = fitted.into_owned();
    }
}

fn has_plain_calls(lists: &str, target: &str) -> bool {
    let mut calls = Vec::from_iter(LINK_CALL.captures_iter(lists));
    // A target that no call names may be behind a variable, such as `${PROJECT_NAME}`.
    match calls.iter().any(|call| &call[1] == target) {
        true => calls.retain(|call| &call[1] == target),
        false => calls.retain(|call| call[1].contains("${")),
    }
    let has_keyword = |call: &Captures| matches!(&call[2], "PRIVATE" | "PUBLIC" | "INTERFACE");
    !calls.is_empty() && !calls.iter().any(has_keyword)
}

/// Returns the text of the CMakeLists.txt files of the projects that were built, without comments.
fn read_lists(capture: &CommandCapture) -> String {
    let directories = capture.processes.iter().map(|it| &it.directory);
    let folders = BTreeSet::from_iter(directories.flat_map(|it| it.ancestors()));
    let mut projects = Vec::new();
    for folder in folders {
        let cache = store::read_text(&folder.join("CMakeCache.txt")).unwrap_or_default();
        let mut lines = cache.lines();
        let home = lines.find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="));
        projects.extend(home.map(PathBuf::from));
    }
    let mut lists = String::new();
    for path in files_below(projects, |path| path.ends_with("CMakeLists.txt")) {
        for line in store::read_text(&path).unwrap_or_default().lines() {
            lists += line.split('#').next().unwrap_or_default();
            lists.push('\n');
        }
    }
    lists
}
