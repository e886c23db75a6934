//! What the workbench shows between a save and nvcc's result.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::terminal::Terminal;
use crate::support::*;

const SIZE: (u16, u16) = (200, 40);

/// Matches the real compile of `k.cu`, and no step of a preview.
const REAL_COMPILE: &str = "*/k.cpp1.ii";

/// NVRTC cannot compile this: the macro pastes the kernel's name, and the host's types are used.
const HOST_TYPES: &str = "#include <array>
#include <string>
struct Table { std::array<int, 4> values; std::string name() const { return \"a\"; } };
#define KERNEL(name) template <int N> __global__ void name##_kernel(int *p, Table t)
KERNEL(fill) { *p += N + 77700 + sizeof(t.values); }
void run(int *p) { fill_kernel<1><<<1, 1>>>(p, {}); fill_kernel<2><<<1, 1>>>(p, {}); }";

/// Returns an nvcc command that seems to run for as long as the file `hold` exists, if its
/// preprocessor's arguments match `pattern`: a process in the background keeps its output open.
fn held_nvcc(project: &Project, pattern: &str) -> String {
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *nonexistent*) ;;\n\
         {pattern}) while [ -e hold ]; do sleep 0.05; done & ;;\nesac\nexec g++ \"$@\"\n"
    );
    let path = project.write("g++", script).path("g++");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    format!("$NVCC -ccbin {path:?}")
}

fn open(project: &Project, source: &str, held: &str) -> Terminal {
    let command = format!(
        "{} --extended-lambda -arch=sm_90 -c k.cu",
        held_nvcc(project, held)
    );
    project.write("k.cu", source);
    project.database(&[project.entry("k.cu", &command)]);
    let mut terminal = Terminal::start(project, "k.cu --trust", SIZE);
    terminal.wait_for("✓ compiled");
    project.write("hold", "");
    terminal
}

fn assert_confirmed(project: &Project, terminal: &mut Terminal) {
    fs::remove_file(project.path("hold")).unwrap();
    let screen = terminal.wait_for("✓ compiled").text();
    assert!(!screen.contains("preview"), "{screen}");
}

/// With one core, only NVRTC makes previews.
fn has_two_cores() -> bool {
    std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
}

#[test]
fn a_kernel_that_a_macro_declares_is_previewed_by_nvrtc() {
    let project = Project::new();
    let source =
        "#define KERNEL(name) __global__ void name(int *p)\nKERNEL(fill) { *p += 0x7771; }";
    let mut terminal = open(&project, source, REAL_COMPILE);
    project.edit("k.cu", "0x7771", "0x7770 + 2");
    terminal
        .wait_during_work("preview: by NVRTC")
        .wait_during_work("0x7772");
    assert_confirmed(&project, &mut terminal);
}

#[test]
fn an_instance_with_host_types_is_compiled_alone() {
    if !has_two_cores() {
        return;
    }
    let project = Project::new();
    let mut terminal = open(&project, HOST_TYPES, REAL_COMPILE);
    project.edit("k.cu", "77700", "0x7700");
    terminal
        .wait_during_work("preview: compiled alone")
        .wait_during_work("0x771");
    assert_confirmed(&project, &mut terminal);
}

#[test]
fn a_kernel_with_a_lambda_is_assembled_alone() {
    if !has_two_cores() {
        return;
    }
    let project = Project::new();
    let source = "template <class F> __global__ void each(F f, int *p) { *p += f() + 77700; }
        void run(int *p) {
            each<<<1, 1>>>([] __device__ { return 1; }, p);
            each<<<1, 1>>>([] __device__ { return 2; }, p);
        }";
    let mut terminal = open(&project, source, REAL_COMPILE);
    project.edit("k.cu", "77700", "0x7700 + 32");
    terminal
        .wait_during_work("preview: assembled alone")
        .wait_during_work("assembling k.cu with ptxas")
        .wait_during_work("0x772");
    assert_confirmed(&project, &mut terminal);
}

#[test]
fn the_top_line_says_why_there_is_no_preview() {
    let project = Project::new();
    let source = "template <class F> __global__ void each(F f, int *p) { *p += f() + 77700; }
        void run(int *p) { each<<<1, 1>>>([] __device__ { return 1; }, p); }";
    let mut terminal = open(&project, source, REAL_COMPILE);
    project.edit("k.cu", "77700", "77710");
    terminal.wait_during_work("no preview: it takes a lambda or local type");
    assert_confirmed(&project, &mut terminal);
}

#[test]
fn the_real_result_does_not_wait_for_a_preview() {
    let project = Project::new();
    let mut terminal = open(&project, HOST_TYPES, "*k.cu*/out");
    let added = "__global__ void second_kernel() {}\nvoid run";
    project.edit("k.cu", "void run", added);
    terminal.wait_for("second_kernel").wait_for("✓ compiled");
}

#[test]
fn a_relocatable_source_is_shown_before_the_rest_of_its_link() {
    let project = Project::new();
    let nvcc = held_nvcc(&project, "*/other.cpp1.ii");
    let kernel = "__device__ int f();\n__global__ void chosen_kernel(int *p) { *p = f() + 77701; }";
    project.write("k.cu", kernel).write("hold", "");
    project.write("other.cu", "__device__ int f() { return 1; }");
    let compile = |name| format!("{nvcc} -arch=sm_90 -dc {name}.cu -o {name}.o");
    project.database(&[
        project.entry("other.cu", &compile("other")),
        project.entry("k.cu", &compile("k")),
        project.entry(
            "k.o",
            &format!("{nvcc} -arch=sm_90 -dlink other.o k.o -o link.o"),
        ),
    ]);
    let mut terminal = Terminal::start(&project, "k.cu --trust", SIZE);
    terminal
        .wait_during_work("preview: not linked yet")
        .wait_during_work("f() + 77701")
        .wait_during_work("other.cu");
    fs::remove_file(project.path("hold")).unwrap();
    assert!(!terminal.wait_for("✓ linked").text().contains("preview"));

    project.edit("other.cu", "return 1", "return undeclared");
    assert!(
        !terminal
            .wait_for("✗ compile failed")
            .text()
            .contains("link failed")
    );
}
