//! `compat` by the driver's rules. `tests/gpu` holds the rules to a real GPU.

use serde_json::{Value, json};

use crate::support::{NEWEST, Project, assert_has, codes, items, text, toolkit};

fn gencode(targets: &str) -> String {
    let flag = |target: &str| {
        let (from, code) = target.split_once(':').unwrap_or((
            target.trim_start_matches(|letter: char| !letter.is_ascii_digit()),
            target,
        ));
        format!("-gencode arch=compute_{from},code={code} ")
    };
    targets.split(' ').map(flag).collect()
}

fn compile(project: &Project, flags: &str, targets: &str) {
    project.nvidia("nvcc", &format!("-w {flags} {}", gencode(targets)));
}

fn link(project: &Project, flags: &str) {
    project.nvidia(
        "nvcc",
        &format!(
            "{flags} -L{} -o app",
            toolkit(NEWEST).join("nvidia/cu13/lib").display()
        ),
    );
}

/// The one row of this kernel. The status must go with the rows.
fn row(project: &Project, file: &str, gpu: &str, kernel: &str) -> Value {
    let result = project.json_whatever_the_status(&format!("compat {file} --arch {gpu}"));
    let all = items(&result, "kernels");
    assert_eq!(
        result["compatible"],
        all.iter().all(|row| row["status"] != "none")
    );
    let rows = Vec::from_iter(
        all.iter()
            .filter(|row| text(row, "demangled").starts_with(kernel)),
    );
    assert_eq!(rows.len(), 1, "{result:#}");
    rows[0].clone()
}

fn status(project: &Project, file: &str, gpu: &str, kernel: &str) -> String {
    text(&row(project, file, gpu, kernel), "status").to_owned()
}

const WORK: &str = "__global__ void work(int *out) { *out = 1; }";

#[test]
fn sass_runs_within_its_family_but_not_on_a_jetson() {
    let project = Project::new();
    project.write("k.cu", WORK);
    for (target, runs, fails) in [
        ("sm_80", "sm_89", "sm_87"),
        ("sm_87", "sm_87", "sm_89"),
        ("sm_100f", "sm_107", "sm_110"),
        ("sm_100a", "sm_100", "sm_107"),
    ] {
        compile(&project, "-cubin k.cu", target);
        assert_eq!(row(&project, "k.cubin", runs, "work")["arch"], target);
        assert_eq!(status(&project, "k.cubin", fails, "work"), "none");
    }
}

#[test]
fn a_kernel_has_its_driver_its_virtual_architecture_and_its_largest_block() {
    let project = Project::new();
    project.copy("code").write(
        "k.cu",
        "__global__ void __launch_bounds__(96) work(int *out) { *out = 1; }",
    );
    compile(&project, "-fatbin k.cu", "75:sm_90");
    let found = row(&project, "k.fatbin", "sm_90", "work");
    assert_eq!(
        [
            &found["needs_cuda"],
            &found["needs_driver"],
            &found["virtual_arch"],
            &found["largest_block"]
        ],
        [
            &json!("13.0"),
            &json!(580),
            &json!("compute_75"),
            &json!(96)
        ]
    );

    project.write(
        "old.ptx",
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry work() { ret; }",
    );
    compile(
        &project,
        "-fatbin old.ptx --compress-mode=size -Xfatbin -compress-all",
        "compute_80",
    );
    assert_eq!(
        row(&project, "old.ptx", "sm_90", "work")["needs_driver"],
        525
    );
    assert_eq!(
        row(&project, "old.fatbin", "sm_90", "work")["needs_driver"],
        550
    );
}

#[test]
fn stubs_are_marked_and_fail_nothing() {
    let project = Project::new();
    let guarded = |name: &str, otherwise: &str| {
        format!(
            "__global__ void {name}(int *out) {{\n#if __CUDA_ARCH__ >= 900\n*out = 1;\n#else\n{otherwise}\n#endif\n}}\n"
        )
    };
    let stubs = [
        guarded("empty", ""),
        guarded("traps", "printf(\"no\"); __trap();"),
        guarded("tells", "printf(\"no\");"),
        guarded("asserts", "assert(0);"),
    ];
    let real = "__global__ void checks(int *out) { if (*out) __trap(); *out = 1; }
__global__ void greets() { printf(\"hello\"); }";
    project.write(
        "k.cu",
        format!(
            "#include <cstdio>\n#include <cassert>\n{}{real}",
            stubs.concat()
        ),
    );
    compile(&project, "-c k.cu", "compute_75 sm_80 sm_90");
    for gpu in ["sm_75", "sm_80", "sm_90"] {
        let result = project.json(&format!("compat k.o --arch {gpu}"), 0);
        let marked = items(&result, "kernels").iter().filter_map(|row| {
            Some((
                text(row, "demangled").split('(').next()?,
                row["stub"].as_str()?,
            ))
        });
        let mut marked = Vec::from_iter(marked);
        marked.sort_unstable();
        let expected = [
            ("asserts", "trap"),
            ("empty", "empty"),
            ("tells", "message"),
            ("traps", "trap"),
        ];
        assert_eq!(
            marked,
            if gpu == "sm_90" { &[] } else { &expected[..] },
            "{gpu}"
        );
    }
}

#[test]
fn only_the_first_entry_that_fits_is_loaded() {
    let project = Project::new();
    project
        .write("a.cu", WORK)
        .write("b.cu", WORK.replace("work", "other"));
    compile(&project, "-fatbin a.cu b.cu", "sm_90");
    let (a, b) = (project.read("a.fatbin"), project.read("b.fatbin"));
    let size = (a.len() + b.len() - 32) as u64;
    project.write(
        "both",
        [&a[..8], &size.to_le_bytes(), &a[16..], &b[16..]].concat(),
    );
    assert_eq!(status(&project, "both", "sm_90", "work"), "sass");
    assert_has(
        text(&row(&project, "both", "sm_90", "other"), "reason"),
        &["#1"],
    );
}

#[test]
fn ptx_that_the_driver_refuses_does_not_run() {
    let project = Project::new();
    for (header, body, reason) in [
        (
            "8.0 .target sm_80 .address_size 64 .extern .func gone();",
            "call gone, ();",
            "gone",
        ),
        ("6.0 .target sm_50 .address_size 32", "", "32-bit"),
        ("7.0 .target sm_90 .address_size 64", "", ".version"),
    ] {
        project.write(
            "k.ptx",
            format!(".version {header}\n.visible .entry work() {{ {body} ret; }}"),
        );
        assert_has(
            text(&row(&project, "k.ptx", "sm_90", "work"), "reason"),
            &[reason],
        );
    }
}

#[test]
fn one_name_in_two_fatbins_is_judged_by_its_host_stubs() {
    let project = Project::new();
    let source = "static __global__ void own(int *p) { *p = 0; } template <int> __global__ void shared(int *p) { *p = 0; }
void START() { own<<<1, 1>>>(0); shared<1><<<1, 1>>>(0); }";
    project
        .write("part.cu", source)
        .write("main.cpp", "int main() {}");
    for (flag, expected) in [("", "none"), ("-static-global-template-stub=false", "sass")] {
        compile(
            &project,
            &format!("{flag} -c -DSTART=one part.cu -o one.o"),
            "sm_80 sm_90",
        );
        compile(
            &project,
            &format!("{flag} -c -DSTART=two part.cu -o two.o"),
            "sm_80",
        );
        link(&project, "--no-device-link main.cpp one.o two.o");
        assert_eq!(status(&project, "app", "sm_90", "own"), "none");
        assert_eq!(status(&project, "app", "sm_90", "shared"), expected);
        assert_eq!(status(&project, "app", "sm_80", "shared"), "sass");
    }
    link(
        &project,
        "--no-device-link -Xlinker -s main.cpp one.o two.o",
    );
    assert_eq!(status(&project, "app", "sm_90", "shared"), "unknown");
}

#[test]
fn relocatable_copies_are_linked_at_load() {
    let project = Project::new();
    let main = "__device__ int answer(); __global__ void ask(int *out) { *out = answer(); }
__global__ void unused(int *out) { *out = 3; }
int main() { ask<<<1, 1>>>(0); }";
    project
        .write("main.cu", main)
        .write("answer.cu", "__device__ int answer() { return 42; }")
        .write("extra.cu", WORK);
    compile(&project, "-dc main.cu answer.cu", "sm_80 compute_80");
    link(&project, "-arch=sm_80 main.o answer.o");
    assert_eq!(
        items(&project.json("compat app --arch sm_86", 0), "kernels").len(),
        1
    );
    let relinked = row(&project, "app", "sm_90", "ask");
    assert_eq!(
        (text(&relinked, "status"), &relinked["linked_at_load"]),
        ("jit", &json!(true))
    );
    assert_eq!(status(&project, "app", "sm_75", "ask"), "none");

    compile(&project, "-dc answer.cu", "sm_80");
    compile(&project, "-dc extra.cu", "sm_75");
    link(&project, "-arch=sm_80 main.o answer.o extra.o");
    assert_has(
        text(&row(&project, "app", "sm_90", "ask"), "reason"),
        &["answer()"],
    );
    assert_has(
        text(&row(&project, "app", "sm_80", "work"), "reason"),
        &["left it out"],
    );
}

#[test]
fn an_instance_that_only_the_host_has_does_not_run() {
    let project = Project::new();
    let source = "template <int N> __global__ void tile(int *out) { *out = N; }
#ifdef __CUDA_ARCH__\nconstexpr int width = 32;\n#else\nconstexpr int width = HOST;\n#endif
int main() { tile<width><<<1, 1>>>(0); }";
    project.write("main.cu", source);
    link(&project, "-arch=sm_90 -DHOST=16 main.cu");
    assert_eq!(status(&project, "app", "sm_90", "tile<16>"), "none");
    link(&project, "-arch=sm_90 -DHOST=32 main.cu");
    assert!(codes(&project.json("compat app --arch sm_90", 0)).is_empty());
}

#[test]
fn a_wheel_has_a_line_for_each_library_and_a_column_for_each_gpu() {
    let project = Project::new();
    project.write("k.cu", WORK);
    compile(&project, "-fatbin k.cu -o old.fatbin", "sm_80");
    compile(&project, "-fatbin k.cu -o new.fatbin", "sm_80 compute_80");
    crate::support::Run::of(
        &mut project.command_of("python3", "-m zipfile -c k.whl old.fatbin new.fatbin"),
    )
    .assert_status(0);
    let shown = project
        .run("compat k.whl --arch sm_80 --arch sm_90")
        .assert_status(1)
        .stdout;
    let lines = Vec::from_iter(
        shown
            .lines()
            .take(4)
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    assert_eq!(
        lines,
        [
            "sm_80 sm_90",
            "k.whl SASS 1 no code",
            "new.fatbin SASS JIT",
            "old.fatbin SASS no code"
        ]
    );
    assert_eq!(
        project.json("compat k.whl --arch sm_90", 1)["files"][0]["libraries"][1]["none"],
        1
    );
}
