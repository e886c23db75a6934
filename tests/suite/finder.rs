//! The command palette, the one search, and stepping through functions.

use crate::support::terminal::Terminal;
use crate::support::*;

const GO_TO: &str = "\x10";

fn linked() -> (Project, Terminal) {
    let project = Project::new();
    project.write("a.cu", "#include \"shared.cuh\"\n__global__ void first(int *p) { *p = table[0]; }\n__global__ void second(int *p) { *p = 77; }");
    project
        .write(
            "shared.cuh",
            "// the header\nextern __device__ int table[4];",
        )
        .write("b.cu", "__device__ int table[4];");
    let mut terminal = Terminal::start(&project, "a.cu b.cu", (130, 30));
    terminal.wait_for("✓ linked");
    (project, terminal)
}

#[test]
fn an_action_is_found_by_name_shows_its_key_and_acts() {
    let (_project, mut terminal) = linked();
    let screen = terminal
        .press(":lto turn")
        .wait_while("Open another file")
        .text();
    let row = screen
        .lines()
        .find(|line| line.contains("Turn LTO on or off"))
        .unwrap();
    assert!(row.contains(" L ┃"), "{row}");
    terminal.press("\r").wait_for("LTO off");
    terminal.press(":sass tab\r").wait_for("EXIT");
    terminal.press(":zzz").wait_for("Nothing matches");
}

#[test]
fn the_search_goes_to_a_kernel_a_header_and_a_symbol() {
    let (_project, mut terminal) = linked();
    terminal
        .press(GO_TO)
        .press("sec\r")
        .wait_for("┏ second(int*)");
    terminal
        .press(GO_TO)
        .press("shared\r")
        .wait_for("// the header");
    terminal
        .press(GO_TO)
        .press("table\r")
        .wait_for("b.cu: __device__, 16 B");
}

#[test]
fn the_search_reaches_into_a_library_whose_neighbours_are_then_disassembled_ahead() {
    let project = Project::new();
    project.copy("corpus/13.4");
    let mut terminal = Terminal::start(&project, "libboth.so", (130, 30));
    terminal
        .wait_for("saxpy")
        .press(GO_TO)
        .press("saxpy")
        .wait_for("kernel, sm_90");
    terminal
        .press("\r")
        .wait_for("FFMA")
        .press(terminal::ESCAPE)
        .wait_while("FFMA");

    terminal.press("g\r").wait_for("n next function");
    let kept = || {
        walkdir::WalkDir::new(project.path("../home/.cache"))
            .into_iter()
            .flatten()
    };
    let is_ahead = |file: walkdir::DirEntry| {
        let cached = std::fs::read(file.path()).unwrap_or_default();
        String::from_utf8_lossy(&cached).contains("--------- .text._Z7reverse")
    };
    wait_until("a neighbour", || kept().any(is_ahead).then_some(()));
    terminal
        .wait_for("pick<32>")
        .press("n")
        .wait_for("reverse(float*)")
        .press("n")
        .wait_for("FFMA");
}

#[test]
fn choosing_a_gpu_for_a_library_shows_what_runs_on_it() {
    let project = Project::new();
    project.copy("corpus/13.4");
    let mut terminal = Terminal::start(&project, "libboth.so", (130, 30));
    terminal
        .wait_for("saxpy")
        .press(":arch compat\r")
        .wait_for("Architecture")
        .press("120\r")
        .wait_for("On sm_120");
}

#[test]
fn a_mistyped_command_is_named() {
    let refusal = Project::without_toolkit()
        .run("anlyze a.cu")
        .assert_status(2);
    assert_has(&refusal.stderr, &["did you mean `fatscope analyze`"]);
}

#[test]
fn a_figure_goes_by_its_heading_and_its_json_name_too() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    let sorted = |name: &str| project.json(&format!("functions libboth.so --sort {name}"), 0);
    assert_eq!(sorted("regs"), sorted("registers"));
    assert_eq!(sorted("code_size"), sorted("size"));
    project
        .run("diff libboth.so libboth.so --fail-on regs+4,spill")
        .assert_status(0);
}
