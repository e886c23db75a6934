//! How often nvdisasm runs, what counts as equal code, and which findings are repeats.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::builds::nvcc;
use crate::support::terminal::Terminal;
use crate::support::*;

const SIZE: (u16, u16) = (160, 40);

/// Each macro changes one thing that no instruction shows.
const VARIED: &str = "
#ifndef CLUSTER
#define CLUSTER 2
#endif
#ifndef CONSTANT
#define CONSTANT 1
#endif
#ifndef GLOBAL
#define GLOBAL 1
#endif
__constant__ float table[4] = {CONSTANT, 2, 3, 4};
__device__ int unused = GLOBAL;
__global__ void __cluster_dims__(CLUSTER, 1, 1) k(float *p) { *p = table[threadIdx.x & 3]; }";

/// Makes `cuda`, a toolkit whose nvdisasm adds a line to `runs` and then runs the real one.
/// The disk cache is made unusable, so that it hides no run.
fn log_nvdisasm(project: &Project) {
    complete_toolkit(&project.path("../cuda"));
    project.write("../home/.cache", "");
    let script = format!(
        "#!/bin/sh\necho \"$@\" >> {:?}\nexec {:?} \"$@\"\n",
        project.path("../runs"),
        nvidia_tool("nvdisasm")
    );
    let wrapper = project.path("../cuda/bin/nvdisasm");
    fs::remove_file(&wrapper).unwrap();
    fs::write(&wrapper, script).unwrap();
    fs::set_permissions(wrapper, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The arguments of each run since the last call.
fn take_runs(project: &Project) -> Vec<String> {
    let log = String::from_utf8(project.read("../runs")).unwrap();
    project.write("../runs", "");
    log.lines().map(str::to_owned).collect()
}

#[test]
fn a_save_runs_nvdisasm_at_most_twice_on_any_tab() {
    let project = Project::new();
    log_nvdisasm(&project);
    // The finding needs source lines, which are in a second cubin. Its line tells the saves apart.
    let save = |line: usize| {
        let blank = "\n".repeat(line - 2);
        let other = "__global__ void other(int *p) { *p = 1; }";
        let kernel = format!("__global__ void k(float *p) {{ *p = *p * 0.{line}1; }}");
        project.write("k.cu", format!("{other}\n{blank}{kernel}"));
    };
    save(2);
    let arguments = "k.cu --arch 90 --toolkit ../cuda";
    let mut terminal = Terminal::start(&project, arguments, SIZE);
    terminal.wait_for("k.cu:2").press("5");

    for (line, tab) in (3..).zip(["2", "3", "4", "5", "6"]) {
        terminal.press(tab).wait_until_idle();
        take_runs(&project);
        save(line);
        terminal.wait_for(&format!("k.cu:{line}"));
        for key in ["1", "2", "j", "3", "4", "5", "6", "k"] {
            terminal.press(key);
        }
        terminal.press("2").wait_for("STG");
        terminal.press("v").wait_for("st.global").press("v");
        let runs = take_runs(&project);
        assert!(matches!(runs.len(), 1 | 2), "on tab {tab}: {runs:#?}");
    }
}

#[test]
fn the_views_of_a_binarys_function_share_one_run() {
    let project = Project::new();
    log_nvdisasm(&project);
    project
        .write("k.cu", VARIED)
        .nvidia("nvcc", "-cubin -lineinfo -arch=sm_90 k.cu");
    let mut terminal = Terminal::start(&project, "k.cubin --toolkit ../cuda", SIZE);
    terminal.wait_for("1 function");
    terminal.press("\r").wait_for(" 0000 ");
    terminal.press("4").wait_for("instructions");
    assert_eq!(take_runs(&project).len(), 1);
}

#[test]
fn a_sweep_calls_variants_the_same_only_if_diff_would() {
    let project = Project::new();
    project.write("k.cu", VARIED);
    for name in ["UNREAD", "CLUSTER", "CONSTANT", "GLOBAL"] {
        let run = project.run(&format!(
            "sweep k.cu --arch 90 --vary {name}=2,4 --diff 1,2"
        ));
        let run = run.assert_status(0);
        let is_same = run.stderr.contains("the same code");
        assert_eq!(is_same, name == "UNREAD", "{name}: {run:#?}");
    }
}

#[test]
fn an_edit_of_data_or_launch_attributes_no_longer_equals_the_built_object() {
    let project = Project::new();
    project
        .write("k.cu", VARIED)
        .nvidia("nvcc", "-arch=sm_90 -c k.cu -o k.o");
    let arguments = format!(
        "compile -o k.cubin --json -- {} -arch=sm_90 -c k.cu -o k.o",
        nvcc()
    );
    for (definition, expected) in [
        ("UNREAD", "equal"),
        ("CLUSTER", "differs"),
        ("GLOBAL", "differs"),
    ] {
        project.write("k.cu", format!("#define {definition} 4\n{VARIED}"));
        let result = project.run(&arguments).assert_status(0).json();
        assert_eq!(result["build"]["comparison"], expected, "{definition}");
        let diff = project.json("diff --sass k.o k.cubin", 0);
        let is_same = diff["summary"]["changed"] == 0 && items(&diff, "variables").is_empty();
        assert_eq!(is_same, expected == "equal", "{definition}: {diff:#}");
    }
}

#[test]
fn both_front_ends_report_a_line_once_for_all_instances() {
    let project = Project::new();
    project.write(
        "k.cu",
        "template <int N> __global__ void k(float *p) { p[N] = *p * 0.1; }
        template __global__ void k<1>(float *); template __global__ void k<2>(float *);
        __global__ void other(float *p) { *p = *p * 0.3; }",
    );
    let result = project.json("analyze k.cu --arch 80 --arch 90", 0);
    assert_eq!(codes(&result), ["accidental-double"; 2]);
    assert_has(&words_of(&result, "accidental-double"), &["also in k<"]);

    let mut terminal = Terminal::start(&project, "k.cu --arch 90", SIZE);
    let screen = terminal.wait_for("accidental-double").text();
    assert_eq!(screen.matches("computes in double").count(), 2, "{screen}");
}
