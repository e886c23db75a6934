//! What a save changed, why a call survived, and source beside code.

use std::os::unix::fs::PermissionsExt;

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const SIZE: (u16, u16) = (124, 34);

const CALLS: &str = r#"
    extern "C" __device__ float wind(float);
    __device__ __noinline__ float apart(float x) { return x * x + sinf(x); }
    __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
    __global__ void all(float *p, int n, float (*any)(float)) {
        p[0] = wind(p[0]) + apart(p[1]) + fibonacci(n) + any(p[2]);
        printf("%d\n", n);
    }"#;

fn demo(settings: &[(&str, &str)]) -> (Project, Terminal) {
    let project = Project::new();
    project.run("demo .").assert_status(0);
    let mut terminal =
        Terminal::start_with(&project, "advance.cu drag.fatbin wind.o", SIZE, settings);
    terminal.wait_for("✓ linked");
    (project, terminal)
}

#[test]
fn each_kept_call_has_its_reason() {
    let project = Project::new();
    project.write("all.cu", CALLS).write(
        "wind.cu",
        r#"extern "C" __device__ float wind(float x) { return x + 1; }"#,
    );
    project.nvidia("nvcc", "-dc -arch=sm_90 wind.cu");
    let reasons = |inputs: &str| {
        let result = project.json(&format!("link {inputs} wind.o"), 0);
        let calls = items(&result, "kept_calls").iter();
        let mut reasons: Vec<String> = calls
            .filter(|call| text(call, "caller").contains("all"))
            .map(|call| {
                ["callee", "reason", "input"]
                    .map(|f| text(call, f))
                    .join(" ")
            })
            .collect();
        reasons.sort();
        reasons
    };
    let mut expected = [
        " indirect ",
        "_Z5apartf noinline ",
        "_Z9fibonaccii recursive ",
        "vprintf runtime ",
        "wind non-lto-input wind.o",
    ];
    assert_eq!(reasons("all.cu"), expected);

    project.nvidia("nvcc", "-dc -dlto -arch=sm_90 -include cstdio all.cu");
    expected[1] = "_Z5apartf optimizer ";
    assert_eq!(reasons("all.o"), expected);
}

#[test]
fn a_diff_ignores_renumbering_but_no_constant() {
    let project = Project::new();
    let kernel = |first: &str, factor: &str| {
        format!(
            "__global__ void same(int *p) {{ *p = 1; }}
            __global__ void k(float *p, int *q) {{ {first}
                for (int i = 0; i < q[1]; i++) p[i] = p[i + 7] * {factor}; }}"
        )
    };
    for (name, source) in [
        ("old", kernel("", "2.5f")),
        ("constant", kernel("", "3.5f")),
        ("longer", kernel("q[0] = 5;", "2.5f")),
    ] {
        project.write("k.cu", source);
        project.nvidia("nvcc", &format!("-ptx k.cu -o {name}.ptx"));
        project.nvidia("nvcc", &format!("-cubin k.cu -o {name}.cubin"));
    }
    let changes = |files: &str| {
        let result = project.json(&format!("diff {files}"), 0);
        let changed: Vec<_> = items(&result, "functions")
            .iter()
            .filter(|row| row["status"] == "changed")
            .map(|row| ["lines_added", "lines_removed"].map(|field| row[field].as_u64().unwrap()))
            .collect();
        changed
    };
    assert!(changes("old.cubin old.cubin").is_empty());
    assert_eq!(changes("old.ptx constant.ptx"), [[1, 1]]);
    assert_eq!(changes("old.cubin constant.cubin"), [[1, 1]]);
    assert_eq!(changes("old.ptx longer.ptx"), [[2, 0]]);
    let shown = project.run("diff old.ptx constant.ptx").stdout;
    assert_has(&shown, &["k(float*, int*)", "// 2.5", "// 3.5"]);
    project.run("diff old.ptx absent.ptx").assert_status(1);
}

#[test]
fn the_caches_never_give_a_stale_result() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#include \"value.h\"\n__global__ void k(int *p) { *p = VALUE + EXTRA; }",
    );
    let expect = |flags: &str, value: u32| {
        let result = project.json(&format!("link k.cu -I near -I far {flags}"), 0);
        assert_has(text(&result, "ptx"), &[&format!(" {value};")]);
    };
    project.write("far/value.h", "#define VALUE 1000");
    expect("-DEXTRA=1", 1001);
    expect("-DEXTRA=2", 1002);

    let header = std::fs::File::open(project.path("far/value.h")).unwrap();
    let time = header.metadata().unwrap().modified().unwrap();
    project.write("far/value.h", "#define VALUE 2000");
    header.set_modified(time).unwrap();
    expect("-DEXTRA=1", 2001);

    project.write("near/value.h", "#define VALUE 3000");
    expect("-DEXTRA=1", 3001);
    std::fs::remove_file(project.path("near/value.h")).unwrap();
    expect("-DEXTRA=1", 2001);
}

#[test]
fn a_save_is_compared_with_the_last_link_or_a_pinned_one() {
    let (project, mut terminal) = demo(&[]);
    project.edit("physics.cuh", "9.81f", "1.62f");
    terminal.wait_for("Δ +1 -1").press("5").wait_for("// 9.81");
    insta::assert_snapshot!("diff", terminal.snapshot());

    terminal.press("b").wait_while("// 9.81");
    project.edit("physics.cuh", "1.62f", "3.71f");
    terminal.wait_for("// 3.71");
    project.edit("physics.cuh", "3.71f", "8.87f");
    terminal.wait_for("// 8.87").wait_for("// 1.62");

    terminal.press("D").wait_for("What LTO changes, in PTX");
    terminal.wait_for("- call.uni (retval0), drag");
    terminal.press("v").wait_for("- CALL");
}

#[test]
fn ptx_reads_well_and_a_call_can_be_followed() {
    let (_project, mut terminal) = demo(&[]);
    terminal.wait_for("calls wind: no LTO-IR in wind.o");
    terminal
        .press("R")
        .wait_for("_Z7advanceP8Particleif_param_0");
    terminal.press("R").wait_while("_Z7advance");
    terminal.press("/call.uni\r").wait_for("call.uni");
    terminal.press("\r").wait_for("┏ wind(float)");
    terminal.press(ESCAPE).wait_for("┏ advance(");
}

#[test]
fn a_tab_key_uncovers_the_viewer_in_a_narrow_window() {
    let (_project, mut terminal) = demo(&[]);
    terminal.resize((80, 24)).wait_while("Inputs");
    terminal.press("\t").wait_for("Inputs");
    terminal.press("1").wait_while("Inputs");
}

#[test]
fn a_save_that_makes_a_kernel_spill_is_marked() {
    let project = Project::new();
    let kernel = r#"#include "tile.h"
        __global__ void __launch_bounds__(1024) turn(volatile float *p) {
            float held[TILE];
            _Pragma("unroll") for (int i = 0; i < TILE; i++) held[i] = p[i];
            _Pragma("unroll") for (int i = 0; i < TILE; i++) p[i] = held[TILE - 1 - i];
        }"#;
    project
        .write("k.cu", kernel)
        .write("tile.h", "#define TILE 8");
    let mut terminal = Terminal::start(&project, "k.cu", SIZE);
    terminal.wait_for("· 0 B spill ");
    project.write("tile.h", "#define TILE 100");
    terminal.wait_for("Δ NEW SPILL +");
}

#[test]
fn a_change_of_registers_comes_before_one_of_the_stack() {
    let project = Project::new();
    let kernel = r#"#define TILE 32
        __global__ void pick(volatile float *p, int at) {
            float held[TILE];
            _Pragma("unroll") for (int i = 0; i < TILE; i++) held[i] = p[i];
            _Pragma("unroll") for (int i = 0; i < TILE; i++) p[i] = held[TILE - 1 - i];
            *p = held[at];
        }"#;
    project.write("k.cu", kernel);
    let mut terminal = Terminal::start(&project, "k.cu", SIZE);
    terminal.wait_for("· 0 B stack ");
    project.edit("k.cu", "TILE 32", "TILE 64");
    terminal.wait_for("· 256 B stack ").wait_for("Δ regs +");
}

#[test]
fn the_editor_opens_at_the_line_and_its_save_links_again() {
    let folder = tempfile::tempdir().unwrap();
    let editor = folder.path().join("vim");
    let script = "#!/bin/sh\necho \"$@\" > opened\nsed -i s/9.81f/1.62f/ physics.cuh\n";
    std::fs::write(&editor, script).unwrap();
    std::fs::set_permissions(&editor, PermissionsExt::from_mode(0o755)).unwrap();
    let (project, mut terminal) = demo(&[("EDITOR", editor.to_str().unwrap())]);
    terminal.press("2").wait_for("live SASS");
    insta::assert_snapshot!("side_by_side", terminal.snapshot());

    terminal.press("je").wait_for("Δ +1 -1");
    let opened = String::from_utf8(project.read("opened")).unwrap();
    assert_has(&opened, &["+13 ", "advance.cu"]);
    assert_eq!(terminal.press("q").finish(), 0);
}
