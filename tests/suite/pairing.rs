//! How `diff` and the save loop pair functions whose names, files or architectures have changed.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::{Project, assert_has, items, made_up, text};

/// Each function's name without parameters, its status, and how it was paired.
fn pairs(result: &Value) -> Vec<String> {
    let mut rows = Vec::new();
    for row in items(result, "functions") {
        let name = text(row, "demangled").split('(').next().unwrap();
        let how = row["paired_by"].as_str().unwrap_or("-");
        rows.push(format!("{name} {} {how}", text(row, "status")));
    }
    rows.sort();
    rows
}

fn cubins(sources: [&str; 2]) -> Project {
    let project = Project::new();
    for (side, source) in ["old", "new"].into_iter().zip(sources) {
        project.write("k.cu", source);
        project.nvidia("nvcc", &format!("-arch=sm_90 -cubin k.cu -o {side}.cubin"));
    }
    project
}

#[test]
fn each_kind_of_rename_is_paired_and_named() {
    let source = |[version, parameter, name, size, ending, last]: [&str; 6]| {
        format!(
            "inline namespace {version} {{ __global__ void fill(int *p) {{ *p = 1; }} }}
            __global__ void scale(float *p{parameter}) {{ *p *= 3; }}
            __global__ void {name}(int *p) {{ __shared__ int s[32]; s[*p] = 2; __syncthreads(); *p = s[1]; }}
            template <int M, int N> __global__ void gemm(int *p) {{ *p = M * p[N]; }}
            template __global__ void gemm<128, {size}>(int *);
            template __global__ void gemm<256, {size}>(int *);
            template __global__ void gemm<16, 16>(int *);
            __global__ void step_v{ending}(int *p) {{ *p ^= {ending}; }}
            __global__ void {last}"
        )
    };
    let old = ["v1", "", "before", "64", "1", "gone(int *p) { p[7] = 7; }"];
    let new = [
        "v2",
        ", int",
        "after",
        "32",
        "2",
        "fresh(float *p) { *p /= p[1]; }",
    ];
    let project = cubins([&source(old), &source(new)]);
    let result = project.json("diff old.cubin new.cubin", 0);
    let expected = [
        "after same code",
        "fresh added -",
        "gemm<128, 32> changed template",
        "gemm<16, 16> same name",
        "gemm<256, 32> changed template",
        "gone removed -",
        "scale changed parameters",
        "step_v2 changed suffix",
        "v2::fill same namespace",
    ];
    assert_eq!(pairs(&result), expected);
    let page = project.run("diff old.cubin new.cubin").stdout;
    let words = ["was gemm<256, 64>; paired by template", "2 by template"];
    assert_has(&page, &words);

    project.json("snapshot old.cubin -o old.snapshot", 0);
    let stored = project.json("diff old.snapshot new.cubin --fail-on removed", 1);
    assert_eq!(pairs(&stored), expected);
    assert_eq!(stored["rules"][0]["breaches"], 7);
}

#[test]
fn cub_kernels_are_the_same_after_an_architecture_is_added() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#include <cub/util_namespace.cuh>
        CUB_NAMESPACE_BEGIN
        __device__ int seed = 3;
        __device__ __noinline__ int twice(int x) { return 2 * x + seed; }
        template <class T> __global__ void Swap(T *x) {
          __shared__ T held[32]; held[*x] = twice(*x); __syncthreads(); *x = held[1];
        }
        template __global__ void Swap<int>(int *);
        CUB_NAMESPACE_END",
    );
    let more = "-gencode arch=compute_80,code=sm_80";
    for mode in ["-fatbin", "-dc"] {
        let to = "-gencode arch=compute_90,code=[sm_90,compute_90] k.cu";
        project.nvidia("nvcc", &format!("{mode} {to} -o old"));
        project.nvidia("nvcc", &format!("{mode} {more} {to} -o new"));
        project.json("snapshot old -o stored", 0);
        for old in ["old", "stored"] {
            let result = project.json(&format!("diff {old} new --arch sm_90 --fail-on change"), 0);
            assert_eq!(result["functions"][0]["paired_by"], "namespace");
        }
    }
}

#[test]
fn many_instances_pair_with_their_own_after_a_type_is_renamed() {
    let project = Project::without_toolkit();
    for (side, policy, extra, additions) in [("old", "3Old", "", 1), ("new", "3New", "Li0E", 2)] {
        let name = |n: usize| format!("_Z1kI{policy}Li{}ELi{}E{extra}Evv", n / 50, n % 50);
        project.write(side, made_up::ptx((0..2000).map(name), additions));
    }
    let result = project.json("diff old new", 0);
    assert_eq!(result["summary"]["changed"], 2000);
    for row in items(&result, "functions") {
        let expected = text(row, "old_name").replace("3Old", "3New");
        assert_eq!(expected.replace("EEvv", "ELi0EEvv"), text(row, "name"));
    }
}

#[test]
fn a_diff_opens_with_its_opcodes_loop_by_loop() {
    let source = |work: &str| {
        format!(
            "__global__ void k(float *p, int n) {{ float sum = 0;
            #pragma unroll 1
            for (int i = 0; i < n; i++) sum += {work};
            *p = sum; }}"
        )
    };
    let project = cubins([&source("p[i]"), &source("__sinf(p[i])")]);
    let result = project.json("diff old.cubin new.cubin", 0);
    let first = &result["functions"][0]["opcodes"][0];
    assert_eq!(
        (&first["new_loop"], &first["growth"]["MUFU"]),
        (&1.into(), &1.into())
    );
    let page = project.run("diff old.cubin new.cubin").stdout;
    let row = page.lines().find(|line| line.contains("loop 1")).unwrap();
    assert_has(row, &["+1 MUFU"]);
}

#[test]
fn two_ptx_files_are_compared_as_sass() {
    let project = Project::new();
    for (side, factor) in [("old", "p[1]"), ("new", "p[1] * p[2]")] {
        project.write(
            "k.cu",
            format!("__global__ void k(float *p) {{ *p *= {factor}; }}"),
        );
        project.nvidia("nvcc", &format!("-arch=sm_90 -ptx k.cu -o {side}.ptx"));
    }
    let result = project.json("diff old.ptx new.ptx --sass --fail-on registers+8", 0);
    let row = &result["functions"][0];
    assert_eq!((text(row, "kind"), text(row, "arch")), ("sass", "sm_90"));
    assert_eq!(row["opcodes"][0]["growth"]["FMUL"], 1);
}

#[test]
fn a_retuned_instance_keeps_its_row_and_the_selection() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void first(int *p) { *p = 0x1111; }
        template <int M, int N> __global__ void gemm(volatile int *p) {
          for (int i = 0; i < N; i++) p[i] = M;
        }
        template __global__ void gemm<128, 8>(volatile int *);",
    );
    let mut terminal = Terminal::start(&project, "k.cu --arch sm_90", (160, 40));
    terminal.wait_for("gemm<128, 8>").press("\x10gemm<128\r");
    terminal.wait_for(".entry gemm<128, 8>");
    project.edit("k.cu", "<128, 8>", "<128, 24>");
    terminal.wait_for(".entry gemm<128, 24>").wait_for("Δ");
    terminal
        .press("5")
        .wait_for("was gemm<128, 8>; paired by template");
    assert!(!terminal.text().contains("removed"));
}
