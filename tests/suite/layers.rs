//! The rules of `docs/architecture.md` that the compiler does not check.

use std::path::Path;

use regex::Regex;

const LAYERS: [&str; 16] = [
    "platform",
    "model",
    "store",
    "format",
    "inspect",
    "toolkit",
    "project",
    "compile",
    "link",
    "explain",
    "api",
    "launch",
    "listing",
    "workbench",
    "tui",
    "cli",
];

#[test]
fn imports_go_one_way() {
    let import = Regex::new(r"crate::(?:\{([^}]*)\}|(\w+))").unwrap();
    for (rank, layer) in LAYERS.iter().enumerate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("src")
            .join(layer);
        let files = walkdir::WalkDir::new(folder)
            .into_iter()
            .map(Result::unwrap);
        for file in files.filter(|file| file.file_type().is_file()) {
            let (path, text) = (
                file.path().display(),
                std::fs::read_to_string(file.path()).unwrap(),
            );
            let lists = import
                .captures_iter(&text)
                .filter_map(|found| found.get(1).or(found.get(2)));
            for name in lists.flat_map(|list| list.as_str().split([',', ' ', ':', '\n'])) {
                assert!(!LAYERS[rank + 1..].contains(&name), "{path} imports {name}");
            }
            let draws = text.contains("ratatui") || text.contains("crossterm");
            let is_native = text.contains("std::os::") || text.contains("rustix::");
            let may_be_native = *layer == "platform" || file.path().ends_with("toolkit/child.rs");
            assert!(!is_native || may_be_native, "{path} depends on the system");
            assert!(!draws || *layer == "tui", "{path} uses the terminal");
        }
    }
}
