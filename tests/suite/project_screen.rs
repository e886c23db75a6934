//! A project in the workbench.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::builds::{FLAGS, SOURCE};
use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const SIZE: (u16, u16) = (150, 36);

/// A host compiler that holds up nvcc for as long as the file `hold` exists.
const HELD_COMPILER: &str = r#"#!/bin/sh
case "$*" in *k.cu*) while [ -e hold ]; do sleep 0.05; done ;; esac
exec g++ "$@"
"#;

#[test]
fn the_tree_is_filtered_and_only_what_is_chosen_is_compiled() {
    let project = Project::sample();
    let entries = Vec::from_iter((0..150).map(|index| {
        let name = format!("src/unit{index}.cu");
        project.write(
            &name,
            format!("__global__ void kernel{index}(int *p) {{ *p = 1; }}"),
        );
        let object = format!("CMakeFiles/part{}.dir/{index}.o", index / 50);
        project.entry(&name, &format!("$NVCC -arch=sm_90 -c {name} -o {object}"))
    }));
    project.database(&entries);
    let mut terminal = Terminal::start(&project, "build --trust", (100, 24));
    terminal.wait_for("150 sources");
    insta::assert_snapshot!("tree", terminal.snapshot());
    assert!(!project.path("../home/.cache").exists() && children_of(terminal.id()).is_empty());

    terminal
        .press("/part2 17\r")
        .wait_while("unit0.cu")
        .press("\r");
    terminal
        .wait_for("✓ compiled")
        .wait_for("kernel117")
        .wait_for("STG");
    terminal
        .press(ESCAPE)
        .wait_for("150 sources")
        .point_at("unit116.cu", 0);
    assert!(!terminal.wait_for("kernel116").text().contains('Δ'));
}

#[test]
fn a_narrow_top_line_has_the_comparison_with_the_build_only_if_there_is_one() {
    let project = Project::sample();
    project.with_flags("");
    let mut terminal = Terminal::start(&project, "include/step.cuh --trust", (80, 24));
    terminal.wait_for("✓ compiled");
    project.nvidia("nvcc", &format!("{FLAGS} -c {SOURCE} -o kernels.o"));
    terminal.wait_for("equals the built object");
}

#[test]
fn a_header_finds_its_project_and_a_save_shows_its_change() {
    let project = Project::sample();
    project
        .with_flags("")
        .nvidia("nvcc", &format!("{FLAGS} -c {SOURCE} -o kernels.o"));
    let mut terminal = Terminal::start(&project, "include/step.cuh --trust", SIZE);
    terminal
        .wait_for("Using the build in build")
        .wait_for("equals the built object");
    terminal.wait_for("┏ step<N=3>").wait_for("STG");
    assert_has(
        &terminal.text(),
        &["sm_90 · whole program · nvcc 13.4", "+= N +", "0xd8cf"],
    );

    project.edit("include/step.cuh", "55500", "55600");
    terminal
        .wait_for("edited since the build")
        .wait_for("Δ +1 -1 lines");
    terminal
        .press("5")
        .wait_for("55603")
        .wait_for("┏ step<N=3>");
    project.nvidia("nvcc", &format!("{FLAGS} -c {SOURCE} -o kernels.o"));
    terminal
        .wait_for("equals the built object")
        .wait_for("Δ +1 -1 lines");

    project.with_flags("-DBASE=88800");
    terminal.wait_for("88802");

    project.edit("include/step.cuh", "N + ", "M + ");
    terminal
        .wait_for("compile failed")
        .wait_for("include/step.cuh:3:")
        .wait_for("last good compile");
    terminal
        .point_at("source-compile-error", 0)
        .press("\r")
        .wait_for("M + 55600")
        .wait_for(" 3/3 ");
    assert_eq!(terminal.press("q").finish(), 0);
    assert_eq!(project.litter(), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_preview_is_marked_and_replaced_and_not_repeated_once_it_differed() {
    let project = Project::new();
    let kernel = "#ifdef __CUDACC_RTC__\n#define OFFSET 0\n#else\n#define OFFSET 0 // real\n#endif
        __global__ void k(int *p) { *p = 77710 + OFFSET; }";
    project.write("k.cu", kernel).write("g++", HELD_COMPILER);
    fs::set_permissions(project.path("g++"), fs::Permissions::from_mode(0o755)).unwrap();
    let command = format!("$NVCC -ccbin {:?} -arch=sm_90 -c k.cu", project.path("g++"));
    project.database(&[project.entry("k.cu", &command)]);
    let save_and_hold = |old, new| project.write("hold", "").edit("k.cu", old, new);
    let release = || fs::remove_file(project.path("hold")).unwrap();
    let mut terminal = Terminal::start(&project, "k.cu --trust", SIZE);
    terminal
        .wait_for("✓ compiled")
        .press("3")
        .wait_for("77710;");

    save_and_hold("77710", "77720");
    terminal
        .wait_during_work("preview: by NVRTC")
        .press_during_work("w")
        .wait_during_work("so it is not written")
        .wait_during_work("77720;");
    release();
    terminal.wait_for("✓ compiled");
    assert!(!terminal.text().contains("preview-differed"));

    save_and_hold("0 // real", "1");
    terminal.wait_during_work("preview: by NVRTC");
    release();
    terminal
        .wait_for("preview-differed")
        .wait_for("77721;")
        .press("q")
        .finish();

    let mut terminal = Terminal::start(&project, "k.cu --trust", SIZE);
    terminal.wait_for("✓ compiled").press("3");
    save_and_hold("77720", "77730");
    terminal.wait_during_work("with nvcc");
    release();
    terminal.wait_for("77731;");
    assert!(!terminal.sent().contains("NVRTC"));
}

#[test]
fn a_preview_with_other_data_than_nvccs_is_reported() {
    let project = Project::new();
    let kernel = "#ifdef __CUDACC_RTC__\n#define FIRST 0\n#else\n#define FIRST 0 // real\n#endif
        __constant__ int table[2] = {FIRST, 2};
        __global__ void k(int *p) { *p = table[*p]; }";
    project.write("k.cu", kernel).write("g++", HELD_COMPILER);
    fs::set_permissions(project.path("g++"), fs::Permissions::from_mode(0o755)).unwrap();
    let command = format!("$NVCC -ccbin {:?} -arch=sm_90 -c k.cu", project.path("g++"));
    project.database(&[project.entry("k.cu", &command)]);
    let mut terminal = Terminal::start(&project, "k.cu --trust", SIZE);
    terminal.wait_for("✓ compiled");

    for (old, new, differs) in [("2}", "3}", false), ("0 // real", "1", true)] {
        project.write("hold", "").edit("k.cu", old, new);
        terminal.wait_during_work("preview: by NVRTC");
        fs::remove_file(project.path("hold")).unwrap();
        let screen = terminal.wait_for("✓ compiled").text();
        assert_eq!(screen.contains("preview-differed"), differs, "{screen}");
    }
}

#[test]
fn a_newer_save_stops_a_long_compile() {
    let project = Project::new();
    let sound = |value: u32| format!("__global__ void k(int *p) {{ *p = {value}; }}");
    project.write("k.cu", sound(77701));
    project.database(&[project.entry("k.cu", "$NVCC -arch=sm_90 -c k.cu")]);
    let mut terminal = Terminal::start(&project, "k.cu --trust", SIZE);
    terminal
        .wait_for("✓ compiled")
        .press("3")
        .wait_for("77701;");
    project.write("k.cu", ENDLESS_SOURCE);
    assert_has(
        &terminal
            .wait_during_work("s · compiling k.cu with nvcc")
            .text(),
        &["77701;", "stale"],
    );
    project.write("k.cu", sound(77702));
    terminal.wait_for("✓ compiled").wait_for("77702;");
}

#[test]
fn a_device_link_opens_as_a_link_set_with_its_sources() {
    let project = Project::sample();
    project.cmake()("-G Ninja -B build -DLTO=ON");
    let mut terminal = Terminal::start(&project, "build --trust", SIZE);
    terminal.wait_for("✓ linked").wait_for("// 3.0");
    assert_has(
        &terminal.text(),
        &[
            "device link",
            "[x]   caller.cu",
            "[x]   callee.cu",
            "host link was not looked at",
            "watching 3 files",
        ],
    );
    project.edit("callee.cu", "3.0f", "5.0f");
    terminal.wait_for("// 5.0");

    terminal
        .press("\x13")
        .wait_for("Save the link set")
        .press("\r")
        .wait_for("Saved caller.toml");
    assert_has(
        text(&project.json("link caller.toml", 0), "ptx"),
        &["0f40A00000"],
    );
}

#[test]
fn the_demos_project_has_template_kernels() {
    let project = Project::new();
    let mut terminal = Terminal::start(&project, "demo --sample", SIZE);
    terminal
        .wait_for("✓ compiled")
        .point_at("dense.cu", 0)
        .press("\r");
    terminal
        .wait_for("✓ compiled")
        .wait_for("tiled_gemm<·, ·, ·>");
    assert_has(
        &terminal.text(),
        &[
            "T=float, Tile=128",
            "T=double",
            "rms_norm<256>",
            "whole program",
        ],
    );
    project.edit(
        "fatscope-demo/project/src/gemm.cuh",
        "kPerThread = 4",
        "kPerThread = 8",
    );
    terminal.wait_for("Δ regs +");
}

#[test]
fn a_source_with_an_accent_in_its_path_has_its_lines() {
    let project = Project::new();
    project.write("café/k.cu", "__global__ void k(int *p) { *p = 4711; }");
    project.database(&[project.entry("café/k.cu", "$NVCC -arch=sm_90 -c café/k.cu -o k.o")]);
    let mut terminal = Terminal::start(&project, "café/k.cu --trust", SIZE);
    terminal.wait_for("✓ compiled").wait_for("*p = 4711;");
}

#[test]
fn a_new_instance_is_selected() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void plain(int *p) { *p = 1; }\n\
         template <int N> __global__ void asked(int *p) { *p = N; }",
    );
    let mut terminal = Terminal::start(&project, "k.cu", SIZE);
    terminal.wait_for("plain(int*)").press("I");
    terminal.wait_for("Instantiate a kernel").press("\r");
    terminal.wait_for("┏ asked<");
}
