//! The rules of `docs/architecture.md` that the compiler does not check.

mod imports;

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use imports::Sources;

/// Each layer with those that it may import, from the table in the docs.
fn table() -> BTreeMap<&'static str, BTreeSet<&'static str>> {
    let page = include_str!("../../../docs/architecture.md");
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Layer |"));
    let names = |cell: &'static str| cell.split('`').skip(1).step_by(2);
    let mut table = BTreeMap::new();
    for row in rows.skip(2).take_while(|line| line.starts_with('|')) {
        let cells = Vec::from_iter(row.split('|'));
        let layer = names(cells[1]).next().unwrap();
        let is_allowed = |earlier: &&str| {
            let is_named = names(cells[3]).any(|name| name == *earlier);
            let is_common = matches!(*earlier, "platform" | "model" | "source");
            is_common || is_named != cells[3].contains("All above")
        };
        let allowed = table.keys().copied().filter(is_allowed).collect();
        table.insert(layer, allowed);
    }
    table
}

fn layer_of(module: &str) -> &str {
    module.split("::").next().unwrap()
}

#[test]
fn a_layer_imports_only_what_its_row_names() {
    let (table, sources) = (table(), Sources::read());
    let mut wrong = BTreeSet::new();
    for (module, imported) in sources.imports() {
        let (own, other) = (layer_of(module), layer_of(imported));
        if own != other && !table[own].contains(other) {
            wrong.insert(format!("{module} imports {other}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_device_code_and_the_word_lookup_of_grep_run_nvdisasm() {
    let sources = Sources::read();
    let imports = sources.imports();
    let callers = imports.iter().filter(|(_, to)| *to == "toolkit::nvdisasm");
    let callers: Vec<&str> = callers.map(|(from, _)| *from).collect();
    let allowed = [
        "engine::device_code",
        "engine::device_code::routines",
        "engine::grep::words",
    ];
    assert_eq!(callers, allowed);
}

#[test]
fn the_front_ends_reach_nvidias_tools_only_through_the_engine() {
    let bindings = [
        "driver",
        "linker",
        "nvcc",
        "nvdisasm",
        "nvfatbin",
        "nvjitlink",
        "nvrtc",
        "ptxas",
        "tile_tools",
        "worker",
    ];
    let sources = Sources::read();
    let mut wrong = sources.imports();
    wrong.retain(|(module, imported)| {
        let tool = imported.strip_prefix("toolkit::").map(layer_of);
        matches!(layer_of(module), "workbench" | "tui" | "cli")
            && tool.is_some_and(|tool| bindings.contains(&tool))
    });
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The library's public names are fixed, and `platform` defines its types once for each system.
#[test]
fn a_type_that_leaves_its_file_has_a_unique_name() {
    let definition = regex::Regex::new(r"(?m)^(pub.* )?(?:struct|enum|trait) (\w+)").unwrap();
    let sources = Sources::read();
    let mut definitions: BTreeMap<&str, Vec<bool>> = BTreeMap::new();
    for (module, code) in sources.code() {
        if !matches!(layer_of(module), "api" | "platform") {
            for found in definition.captures_iter(code) {
                let name = found.get(2).unwrap().as_str();
                definitions
                    .entry(name)
                    .or_default()
                    .push(found.get(1).is_some());
            }
        }
    }
    assert!(definitions.contains_key("BuildOutput"));
    definitions.retain(|_, are_shared| are_shared.len() > 1 && are_shared.contains(&true));
    assert!(definitions.is_empty(), "{:?}", definitions.keys());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = Sources::read();
    let graph = DiGraphMap::<&str, ()>::from_edges(sources.imports());
    assert!(graph.contains_edge("cli::diff", "engine::compare::scope"));
    let mut circles = kosaraju_scc(&graph);
    circles.retain(|circle| circle.len() > 1);
    let edges = |circle: &Vec<&str>| {
        let inside = graph
            .all_edges()
            .filter(|(from, to, _)| circle.contains(from) && circle.contains(to));
        Vec::from_iter(inside.map(|(from, to, _)| format!("{from} -> {to}")))
    };
    assert!(
        circles.is_empty(),
        "{:#?}",
        Vec::from_iter(circles.iter().map(edges))
    );
}

#[test]
fn no_layer_does_what_it_must_never_do() {
    let reading_or_running = r"\b(fs|process|env)::|\bFile::|\bContext\b|\.(real_path|exists|is_file|is_dir|metadata|read_dir)\(\)";
    let writing = r"fs::(\{[^}]*\b)?(write|copy|rename|hard_link|create_dir|remove_|set_permissions)|File::(create|options)|OpenOptions|DirBuilder|persist\w*\(|generate_to|replace_file|temporary_file_in|link_to\(";
    type Applies = fn(&str) -> bool;
    let rules: [(&str, Applies); 6] = [
        // These follow the relative entries of `PATH`.
        (r"which::which(_all|_global)?\b", |_| true),
        // `toolkit` writes only scratch folders and the toolkits that it installs.
        (writing, |module| {
            !matches!(layer_of(module), "platform" | "store" | "toolkit")
        }),
        ("ratatui|crossterm", |module| layer_of(module) != "tui"),
        (
            r"std::os::|rustix::|libc::|signal_hook|windows_sys|shlex::|canonicalize|cfg!?\((unix|windows|target_)",
            |module| layer_of(module) != "platform",
        ),
        (reading_or_running, |module| {
            matches!(layer_of(module), "source" | "code" | "explain" | "listing")
        }),
        ("Command::new", |module| {
            !matches!(layer_of(module), "platform" | "toolkit" | "tui")
        }),
    ];
    let (sources, mut wrong) = (Sources::read(), Vec::new());
    for (pattern, applies) in rules {
        let pattern = regex::Regex::new(&format!(r"\b({pattern})|\)({pattern})")).unwrap();
        for (module, code) in sources.code().filter(|(module, _)| applies(module)) {
            wrong.extend(
                pattern
                    .find(code)
                    .map(|found| format!("{module}: {}", found.as_str())),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
