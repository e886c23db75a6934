//! `compat` by the driver's rules. `tests/gpu` holds the rules to a real GPU.

use serde_json::{Value, json};

use crate::support::made_up::PTX_HEADER;
use crate::support::{
    NEWEST, Project, Run, assert_has, codes, complete_toolkit, items, text, toolkit, words_of,
};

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

pub fn compile(project: &Project, flags: &str, targets: &str) {
    project.nvidia("nvcc", &format!("-w {flags} {}", gencode(targets)));
}

pub fn link(project: &Project, flags: &str) {
    project.nvidia(
        "nvcc",
        &format!(
            "{flags} -L{} -o app",
            toolkit(NEWEST).join("nvidia/cu13/lib").display()
        ),
    );
}

/// The one row of this kernel. The status must go with the rows.
pub fn row(project: &Project, file: &str, gpu: &str, kernel: &str) -> Value {
    let result = project.json_whatever_the_status(&format!("compat {file} --arch {gpu}"));
    let all = items(&result, "kernels");
    assert_eq!(
        result["compatible"],
        all.iter()
            .all(|row| row["status"] != "none" && row["status"] != "unknown")
    );
    let rows = Vec::from_iter(
        all.iter()
            .filter(|row| text(row, "demangled").starts_with(kernel)),
    );
    assert_eq!(rows.len(), 1, "{result:#}");
    rows[0].clone()
}

pub fn status(project: &Project, file: &str, gpu: &str, kernel: &str) -> String {
    text(&row(project, file, gpu, kernel), "status").to_owned()
}

pub const WORK: &str = "__global__ void work(int *out) { *out = 1; }";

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
fn a_program_with_lto_is_linked_at_load_whether_or_not_it_is_stripped() {
    let project = Project::new();
    project.write(
        "main.cu",
        format!("{WORK} int main() {{ work<<<1, 1>>>(0); }}"),
    );
    complete_toolkit(&project.path("cuda"));
    let link_with_lto = |flags: &str| {
        let arguments = format!("-arch=sm_80 -dlto {flags} main.o -o app");
        Run::of(&mut project.command_of(project.path("cuda/bin/nvcc"), &arguments))
            .assert_status(0);
        ["sm_75", "sm_80", "sm_90"].map(|gpu| status(&project, "app", gpu, "work"))
    };
    compile(
        &project,
        "-dc -Xcompiler -fPIC main.cu",
        "lto_80 compute_80",
    );
    for flags in ["", "-Xlinker -s", "-shared -Xlinker -s"] {
        assert_eq!(link_with_lto(flags), ["none", "sass", "jit"], "{flags}");
    }
    compile(&project, "-dc main.cu", "lto_80");
    assert_eq!(link_with_lto(""), ["none", "sass", "none"]);
}

#[test]
fn a_linker_may_keep_any_copy_of_a_template() {
    let project = Project::new();
    let source = "template <int> __global__ void work(int *out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n*out = 1;\n#else\n__trap();\n#endif\n}
void START() { work<1><<<1, 1>>>(0); }";
    project
        .write("part.cu", source)
        .write("main.cpp", "int main() {}");
    let compile_parts = |first: &str, second: &str| {
        compile(&project, "-dc -DSTART=one part.cu -o one.o", first);
        compile(&project, "-dc -DSTART=two part.cu -o two.o", second);
    };
    compile_parts("sm_90", "sm_90a");
    link(&project, "-arch=sm_80 main.cpp one.o two.o");
    assert!(row(&project, "app", "sm_90", "work")["stub"].is_null());

    compile_parts("lto_75", "lto_90 sm_80");
    complete_toolkit(&project.path("cuda"));
    let arguments = "-arch=sm_90 -dlto main.cpp one.o two.o -o app";
    Run::of(&mut project.command_of(project.path("cuda/bin/nvcc"), arguments)).assert_status(0);
    let found = row(&project, "app", "sm_90", "work");
    assert_eq!(found["status"], "sass");
    assert!(found["virtual_arch"].is_null());
}

#[test]
fn ptxas_finds_the_ptx_that_does_not_compile() {
    let project = Project::new();
    let elect = "{ .reg .pred e; elect.sync _|e, 1; }";
    let shared = |size: u32| format!(".shared .b8 s[{size}]; st.volatile.shared.u8 [s], 1;");
    for (target, top, body, gpu, reason) in [
        (
            "sm_80",
            "",
            elect,
            "sm_90",
            "'elect' requires .target sm_90",
        ),
        ("sm_90", "", elect, "sm_90", ""),
        ("sm_80", "", "no.such;", "sm_120", "does not compile"),
        ("sm_80", ".const .b8 c[70000];", "", "sm_80", "constant"),
        ("sm_80", "", &shared(60_000), "sm_80", "shared"),
        ("sm_80", "", &shared(60_000), "sm_90", ""),
        ("sm_80", "", &shared(200_000), "sm_120", "shared"),
    ] {
        let header = format!(".version 8.0\n.target {target}\n.address_size 64\n{top}");
        project.write(
            "k.ptx",
            format!("{header}\n.visible .entry work() {{ {body} ret; }}"),
        );
        let found = row(&project, "k.ptx", gpu, "work");
        let expected = if reason.is_empty() { "jit" } else { "none" };
        assert_eq!(found["status"], expected, "{body} on {gpu}");
        assert_has(text(&found, "reason"), &[reason]);
    }
}

#[test]
fn one_refused_copy_fails_the_link_at_load() {
    let project = Project::new();
    project.write(
        "main.cu",
        format!("{WORK} int main() {{ work<<<1, 1>>>(0); }}"),
    );
    let halves = "template <int> __noinline__ __device__ void halves(int n) {
        __shared__ volatile char a[30000], b[30000]; a[n] = b[n]; }";
    for (body, reason) in [
        ("asm(\"no.such;\");", "does not compile"),
        ("__shared__ volatile char a[60000]; a[n] = 1;", "49,152"),
        ("halves<1>(n);", "60,000 bytes"),
    ] {
        project.write(
            "other.cu",
            format!(
                "{halves} __global__ void other(int n) {{\n#if __CUDA_ARCH__ >= 860\n{body}\n#endif\n}}"
            ),
        );
        compile(&project, "-dc main.cu other.cu", "sm_80 compute_86");
        link(&project, "-arch=sm_80 main.o other.o");
        assert_eq!(status(&project, "app", "sm_80", "work"), "sass");
        let found = row(&project, "app", "sm_90", "work");
        assert_has(text(&found, "reason"), &[reason]);
    }
}

#[test]
fn a_kernel_past_a_limit_does_not_run_as_sass_or_as_ptx() {
    let project = Project::new();
    let kernel = |name: &str, attribute: &str, stack: u32| {
        format!(
            "__global__ void {attribute} {name}(int *p) {{ volatile char a[{stack}]; a[p[1]] = 1; *p = a[p[2]]; }}\n"
        )
    };
    let cases = [
        ("sound", "__cluster_dims__(8)", 523_712, ""),
        ("deep", "", 523_728, "523,728 bytes of stack"),
        ("optional", "__cluster_dims__(4, 4)", 16, ""),
        ("wide", "__cluster_dims__(3, 3, 2)", 16, "18 blocks"),
    ];
    let source = cases.map(|(name, attribute, stack, _)| kernel(name, attribute, stack));
    project.write("k.cu", source.concat());
    for target in ["sm_90", "compute_90"] {
        compile(&project, "-fatbin k.cu", target);
        for (name, _, _, reason) in cases {
            let found = row(&project, "k.fatbin", "sm_90", name);
            assert_eq!(found["status"] == "none", !reason.is_empty(), "{found}");
            assert_has(text(&found, "reason"), &[reason]);
        }
        let result = project.json("compat k.fatbin --arch sm_90", 1);
        assert_has(
            &words_of(&result, "large-cluster"),
            &["1 kernel", "optional"],
        );
    }
    for (size, reason) in [("64, 32", "2,048 threads"), ("1, 1, 128", "z dimension")] {
        let entry = format!(".visible .entry work() .reqntid {size} {{ ret; }}");
        project.write("k.ptx", format!("{PTX_HEADER}{entry}"));
        project.nvidia("ptxas", "-arch=sm_80 k.ptx -o k.cubin");
        for file in ["k.ptx", "k.cubin"] {
            let found = row(&project, file, "sm_80", "work");
            assert_has(text(&found, "reason"), &[reason]);
        }
    }
}

#[test]
fn the_driver_is_no_older_than_the_gpu() {
    let project = Project::new();
    project.write(
        "k.ptx",
        ".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry work() { ret; }",
    );
    let gpus = ["75", "86", "90", "120", "121", "130"];
    let drivers = gpus.map(|gpu| row(&project, "k.ptx", gpu, "work")["needs_driver"].clone());
    assert_eq!(json!(drivers), json!([410, 455, 520, 570, 575, null]));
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
    Run::of(&mut project.command_of("python3", "-m zipfile -c k.whl old.fatbin new.fatbin"))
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
