//! `explain -- COMMAND` explains failed device steps, with the names that the build uses.

use serde_json::Value;

use crate::support::*;

const CALLER: &str = "__device__ float mix(float);\n\
    __global__ void pour(float *p) { *p = mix(*p); }\nint main() {}\n";
const CALLEE: &str = "__device__ float mix(float x) { return x / 2; }\n";

fn project() -> Project {
    let project = Project::new();
    project
        .write("pour.cu", CALLER)
        .write("more é/mixer.cu", CALLEE);
    project
}

/// Returns the words of the only problem, which must name no temporary file.
#[track_caller]
fn only_problem(result: &Value, code: &str) -> String {
    assert_eq!(codes(result), [code], "{result:#}");
    let all = result["diagnostics"].to_string();
    assert!(
        !all.contains("tmpxft") && !all.contains("fatscope-"),
        "{all}"
    );
    words_of(result, code)
}

fn explain(project: &Project, script: &str) -> Value {
    project.write("build.sh", script);
    let run = project.run_with_build_tools("explain --json -- sh -e build.sh");
    run.assert_status(1).json()
}

#[test]
fn a_link_that_fails_for_its_second_architecture_says_so() {
    let project = project();
    project.write(
        "half.cu",
        format!("#if __CUDA_ARCH__ < 900\n{CALLEE}#endif\n"),
    );
    let targets = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
    project.write("more é/mixer.cu", "");
    let result = explain(
        &project,
        &format!("nvcc {targets} -rdc=true pour.cu half.cu"),
    );
    let all = result["diagnostics"].to_string();
    assert_eq!(codes(&result).len(), 1, "{all}");
    assert_has(&all, &["pour.cu calls mix(float)", "sm_90"]);
    assert!(!all.contains("not part of this link"), "{all}");
}

#[test]
fn a_deleted_build_is_explained_and_a_source_in_another_folder_is_found() {
    let script = "mkdir $TMPDIR/b; trap 'rm -r $TMPDIR/b' EXIT\n\
        nvcc -arch=sm_90 -dc pour.cu -o $TMPDIR/b/pour.o\n\
        nvcc -arch=sm_90 -dlink $TMPDIR/b/pour.o -o $TMPDIR/b/link.o";
    let words = only_problem(&explain(&project(), script), "missing-definition");
    assert_has(
        &words,
        &[
            "b/pour.o calls mix(float)",
            "compile more é/mixer.cu with -dc",
        ],
    );
}

#[test]
fn the_help_for_cmake_names_the_target_and_works() {
    let project = project();
    let start = "cmake_minimum_required(VERSION 3.24)\nset(CMAKE_CUDA_ARCHITECTURES 90-real)\n\
        project(p CUDA)\nadd_executable(app pour.cu)\n";
    let mut lists = start.to_owned();
    project
        .write("mixer.cu", CALLEE)
        .write("more é/mixer.cu", "");
    let script = "cmake -G Ninja -B build; cmake --build build";
    for code in ["not-relocatable", "missing-definition"] {
        project.write("CMakeLists.txt", &lists);
        let words = only_problem(&explain(&project, script), code);
        lists += words.split('`').nth(1).unwrap();
        lists += "\n";
    }
    project.write("CMakeLists.txt", &lists);
    project
        .run_with_build_tools("explain -- cmake --build build")
        .assert_status(0);
}

#[test]
fn sources_that_all_lack_rdc_are_one_problem_and_a_macro_hides_no_definition() {
    let project = project();
    let macro_made =
        "#define HALF(name) __device__ float name(float x) { return x / 2; }\nHALF(mix)";
    project
        .write("more é/mixer.cu", "")
        .write("made.cu", macro_made)
        .write("stir.cu", CALLER);
    project.write(
        "Makefile",
        "all: made.o pour.o stir.o\n%.o: %.cu\n\tnvcc -arch=sm_90 -c $< -o $@\n",
    );
    let words = only_problem(&explain(&project, "make -k"), "not-relocatable");
    assert_has(
        &words,
        &[
            "pour.cu and stir.cu call mix(float)",
            "the definition is in made.cu",
        ],
    );
}

#[test]
fn another_failure_of_ptxas_is_not_blamed_on_rdc() {
    let project = project();
    project.write(
        "k.cu",
        "#include <cstdio>\n__global__ void k() { printf(\"\"); asm(\"nonsense;\"); }",
    );
    let words = only_problem(
        &explain(&project, "nvcc -arch=sm_90 -cubin k.cu"),
        "step-failed",
    );
    assert_has(&words, &["nvcc could not compile k.cu"]);
}

#[test]
fn without_a_toolkit_a_device_link_is_reported_as_unexplained() {
    let project = project();
    let command = "explain --json --toolkit none -- nvcc -arch=sm_90 -rdc=true pour.cu";
    let result = project
        .run_with_build_tools(command)
        .assert_status(1)
        .json();
    assert_has(
        &only_problem(&result, "unexplained-failure"),
        &["device link", "lacks the tools"],
    );
}

#[test]
fn a_failed_link_at_run_time_is_an_error_only_if_the_program_fails() {
    let project = Project::new();
    project.copy("capture");
    let linker = toolkit(NEWEST).join("nvidia/cu13/lib/libnvJitLink.so.13");
    let command = format!("explain --json -- python3 jit.py '{}'", linker.display());
    let result = project.run(&format!("{command} 1")).assert_status(1).json();
    assert_has(
        &only_problem(&result, "missing-definition"),
        &["brew.ptx calls steep"],
    );
    let result = project.run(&format!("{command} 0")).assert_status(0).json();
    assert!(codes(&result).is_empty(), "{result:#}");
    assert_has(&words_of(&result, "missing-definition"), &["went on"]);
}

#[test]
fn a_recording_calls_the_inputs_of_nvlink_what_the_build_does() {
    let project = project();
    let script = "nvcc -arch=sm_90 -dc pour.cu; nvcc -arch=sm_100 -dc m*/mixer.cu\n\
        ar rcs libmixer.a mixer.o; nvcc -arch=sm_90 -dlink pour.o libmixer.a -o d.o 2>/dev/null";
    project.write("build.sh", script);
    let run = project.run_with_build_tools("record -o rec -- sh build.sh");
    assert_has(&run.stderr, &["libmixer.a(mixer.o)"]);
    assert!(!run.stderr.contains("files/"), "{}", run.stderr);
}

#[test]
fn two_objects_with_the_device_code_of_one_header_are_both_kept() {
    let project = project();
    project
        .write("tag.cuh", "__global__ void tag(int *p) { *p = 1; }")
        .write("a.cu", "#include \"tag.cuh\"\nint main() {}")
        .write("b.cu", "#include \"tag.cuh\"\nvoid other() {}");
    let result = explain(
        &project,
        "nvcc -arch=sm_90 -dc a.cu b.cu; nvcc -arch=sm_90 a.o b.o",
    );
    assert_has(
        &only_problem(&result, "duplicate-definition"),
        &["tag(int*)", "static"],
    );
    let result = explain(&project, "cp a.o c.o; nvcc -arch=sm_90 a.o c.o");
    only_problem(&result, "same-input-twice");
}

#[test]
fn a_call_into_an_earlier_device_link_is_explained() {
    let project = project();
    let script = "nvcc -arch=sm_90 -dc pour.cu more*/mixer.cu
        nvcc -arch=sm_90 -dlink mixer.o -o early.o
        nvcc -arch=sm_90 pour.o mixer.o early.o";
    let words = only_problem(&explain(&project, script), "device-linked-twice");
    assert_has(&words, &["pour.o", "early.o", "-dlink once"]);

    project.write("pour.cu", format!("void first() {{}}\n{CALLER}"));
    let script = "nvcc -arch=sm_90 -dlink pour.o mixer.o -o early.o; nvcc -arch=sm_90 -dc pour.cu
        nvcc -arch=sm_90 pour.o mixer.o early.o";
    let words = only_problem(&explain(&project, script), "stale-device-link");
    assert_has(&words, &["early.o", "depend on pour.o"]);
}

#[test]
fn a_cmake_library_with_its_own_device_link_is_told_to_drop_it() {
    let project = project();
    project.write("mixer.cu", CALLEE).write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nset(CMAKE_CUDA_ARCHITECTURES 90-real)\nproject(p CUDA)\n\
        set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)\nadd_library(mix STATIC mixer.cu)\n\
        set_target_properties(mix PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS ON)\n\
        add_executable(app pour.cu)\ntarget_link_libraries(app mix)\n",
    );
    let result = explain(&project, "cmake -G Ninja -B build; cmake --build build");
    let words = only_problem(&result, "missing-definition");
    assert_has(
        &words,
        &["make mix a static library with CUDA_RESOLVE_DEVICE_SYMBOLS OFF"],
    );
}
