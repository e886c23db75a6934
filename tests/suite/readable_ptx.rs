//! Optimized PTX with inline PTX and unused tables in it, and functions that exist only as LTO-IR.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::*;

const GO_TO: &str = "\x10";
const TO_LTO_IR: &str = "-fatbin -rdc=true -gencode arch=compute_80,code=lto_80";

/// Builds `lib.a`: a kernel as SASS, and as LTO-IR two instances and `copies` entries of `piece`.
fn library(copies: usize) -> Project {
    let project = Project::new();
    project.write(
        "drive.cu",
        "namespace vendor::chol {
         template <class T> __global__ void drive(T *x) { *x = *x * *x + 1; }
         template __global__ void drive<float>(float *);
         template __global__ void drive<double>(double *); }",
    );
    project.write("piece.cu", "__global__ void piece(int *x) { *x = 12343; }");
    project.write("plain.cu", "__global__ void piecewise(int *x) { *x = 7; }");
    project.nvidia("nvcc", &format!("{TO_LTO_IR} drive.cu"));
    project.nvidia("nvcc", &format!("{TO_LTO_IR} piece.cu"));
    project.nvidia("nvcc", "-fatbin -arch=sm_80 plain.cu");
    let pieces = " piece.fatbin".repeat(copies);
    let arguments = format!("qc lib.a plain.fatbin drive.fatbin{pieces}");
    Run::of(&mut project.command_of("ar", &arguments)).assert_status(0);
    project
}

fn names(result: &Value) -> Vec<&str> {
    let rows = items(result, "functions").iter();
    rows.map(|row| text(row, "demangled")).collect()
}

#[test]
fn a_kernel_in_lto_ir_is_found_by_any_form_of_its_name() {
    let project = library(1);
    let listed = project.json("functions lib.a --match drive", 0);
    assert_eq!(names(&listed).len(), 2, "{listed}");
    assert_eq!(listed["functions"][0]["kind"], "ltoir");

    for name in [
        "drive<double>",
        "chol double",
        "_ZN6vendor4chol5driveIdEEvPT_",
    ] {
        let shown = project.run(&format!("show lib.a -f '{name}'"));
        assert_has(&shown.assert_status(0).stdout, &["fma.rn.f64"]);
    }
    let several = project.run("show lib.a -f drive");
    assert_has(
        &several.stderr,
        &["ambiguous-name", "drive<float>", "drive<double>"],
    );
    // The whole name in LTO-IR is a better match than a part of a name in SASS.
    assert_has(&project.run("show lib.a -f piece").stdout, &["12343"]);
}

#[test]
fn many_entries_are_listed_only_if_no_other_code_answers() {
    let project = library(40);
    let quick = project.json("functions lib.a", 0);
    assert!(
        names(&quick)
            .iter()
            .all(|name| name.starts_with("piecewise"))
    );
    assert_has(
        &words_of(&quick, "opaque-entries"),
        &["41 LTO-IR entries", "--kind ltoir"],
    );
    assert_eq!(
        names(&project.json("functions lib.a --match chol", 0)).len(),
        2
    );
    assert_eq!(
        names(&project.json("functions lib.a --kind ltoir", 0)).len(),
        42
    );

    let shown = project
        .run("show lib.a -f piece --kind ltoir")
        .assert_status(0);
    assert_has(&shown.stderr, &["40 entries define it", "--entry"]);
}

#[test]
fn without_a_linker_the_other_code_is_listed_and_the_gap_is_named() {
    let project = library(1);
    let result = project.json("functions lib.a --toolkit none", 0);
    assert_eq!(names(&result)[0], "piecewise(int*)");
    assert_has(
        &words_of(&result, "opaque-entries"),
        &["2 LTO-IR entries", "fatscope setup"],
    );
    let missing = project.run("show lib.a -f drive --toolkit none");
    assert_has(&missing.stderr, &["no-match", "2 LTO-IR entries"]);
}

#[test]
fn the_finder_opens_a_kernel_that_is_only_in_lto_ir() {
    let project = library(40);
    let mut terminal = Terminal::start(&project, "lib.a", (140, 36));
    terminal.wait_for("lib.a").wait_until_idle();
    terminal.press(GO_TO).press("chol double");
    terminal.wait_for("drive<double>").press("\r");
    terminal.wait_for("fma.rn.f64");
}

#[test]
fn unused_tables_are_reported_and_folded_but_piped_ptx_is_exact() {
    let project = Project::new();
    project.write(
        "tables.cu",
        r#"__device__ float idle[4096] = {1, 2}, gains[4096] = {3, 4};
           __device__ float look_up(int i) {
               float v = gains[i];
               asm("{.reg .f32 t;add.f32 t,%0,%0;ex2.approx.f32 %0,t;}" : "+f"(v));
               return v;
           }"#,
    );
    project.write(
        "k.cu",
        "__device__ float look_up(int);\n__global__ void k(float *x) { *x = look_up(threadIdx.x); }",
    );
    let note = words_of(&project.json("link k.cu tables.cu", 0), "unused-tables");
    assert_has(
        &note,
        &["1 variable", "idle", "--optimize-unused-variables"],
    );
    assert!(!note.contains("gains"), "{note}");
    assert_has(
        &project.run("link k.cu tables.cu").stdout,
        &["idle[", ".reg .f32 t;add.f32"],
    );
    let dropped = project.run("link k.cu tables.cu --optimize-unused-variables");
    assert!(!dropped.stdout.contains("idle[") && !dropped.stderr.contains("unused-tables"));

    let mut terminal = Terminal::start(&project, "k.cu tables.cu", (160, 60));
    let screen = terminal.wait_for("1 unused variable").text();
    let statement = screen
        .lines()
        .find(|row| row.contains("ex2.approx"))
        .unwrap();
    assert!(!statement.contains("add.f32"), "{screen}");
    assert!(screen.find(".entry").unwrap() < screen.find("gains[16384]").unwrap());
    terminal.press("R").wait_for(".reg .f32 t;add.f32");
}
