//! Sectors and wavefronts as metrics: in `analyze`, in sweeps, in snapshots and in the guard.

use serde_json::Value;

use crate::support::{Project, assert_has, items, words_of};

/// With rows of 32, each of its two shared accesses takes 32 wavefronts. With 33, each takes one.
pub const TILE: &str = "#ifndef ROW
#define ROW 32
#endif
#ifndef INDEX
#define INDEX (threadIdx.x ^ 1)
#endif
#ifndef BOUNDS
#define BOUNDS
#endif
__global__ void BOUNDS tile(int *p) {
    __shared__ int rows[256][ROW];
    int value = p[threadIdx.x];
    rows[threadIdx.x][0] = value;
    __syncthreads();
    p[threadIdx.x] = rows[INDEX][0];
}";

/// Builds `NAME.fatbin`, with PTX and SASS, for each name and its flags.
fn built(variants: &[(&str, &str)]) -> Project {
    let project = Project::new();
    project.write("k.cu", TILE);
    for (name, flags) in variants {
        project.nvidia(
            "nvcc",
            &format!("-fatbin -arch=sm_90 {flags} k.cu -o {name}.fatbin"),
        );
    }
    project
}

fn outcome(result: &Value) -> &str {
    result["rules"][0]["outcome"].as_str().unwrap()
}

fn assert_unchecked(result: &Value, words: &[&str]) {
    assert_eq!(outcome(result), "incomplete");
    assert_has(&words_of(result, "not-compared"), words);
}

#[test]
fn analyze_and_sweep_have_the_figures_and_other_commands_do_not() {
    let project = built(&[("slow", "")]);
    let function = &project.json("analyze slow.fatbin", 0)["functions"][0];
    assert_eq!(function["extra_wavefronts"], 62);
    assert_eq!(function["extra_sectors"], 0);
    project.write("callee.cu", "__device__ int load(int *p) { return *p; }");
    project.nvidia("nvcc", "-cubin -rdc=true -arch=sm_90 callee.cu");
    let callee = &project.json("analyze callee.cubin", 0)["functions"][0];
    assert_eq!(callee.get("extra_sectors"), Some(&Value::Null));
    let sweep = project.json("sweep k.cu --arch 90 --vary ROW=32,33,34", 0);
    let variants = items(&sweep, "variants").iter();
    let figures = Vec::from_iter(variants.map(|it| &it["functions"][0]["extra_wavefronts"]));
    assert_eq!(figures, [62, 0, 2]);
    let table = project.run("sweep k.cu --arch 90 --vary ROW=32,33 --diff 1,2");
    assert_has(&table.stdout, &["sectors  wavefronts", "wavefronts 62 → 0"]);
    let shown = project.run("show slow.fatbin --source").stdout;
    assert_has(
        &shown,
        &["// 32 wavefronts, 1 would do", "// blocks of 256"],
    );
    for command in [
        "functions slow.fatbin --json",
        "diff slow.fatbin k.cu --arch 90 --fail-on registers --json",
        "snapshot slow.fatbin -o -",
    ] {
        let output = project.run(command).assert_status(0).stdout;
        assert!(!output.contains("extra_"), "{command}: {output}");
    }
}

#[test]
fn a_new_bank_conflict_breaks_the_rule_against_a_binary_and_a_snapshot() {
    let project = built(&[("good", "-DROW=33"), ("slow", "")]);
    project.json("snapshot good.fatbin --accesses -o good.snapshot", 0);
    project.json("snapshot slow.fatbin --accesses -o slow.snapshot", 0);
    for pair in [
        "good.fatbin slow.fatbin",
        "good.snapshot slow.fatbin",
        "good.snapshot slow.snapshot",
    ] {
        let result = project.json(&format!("diff {pair} --fail-on wavefronts+61"), 1);
        assert_has(&words_of(&result, "rule-broken"), &["wavefronts 0 → 62"]);
        project.json(&format!("diff {pair} --fail-on sectors,wavefronts+62"), 0);
    }
    project.json("diff slow.snapshot good.fatbin --fail-on 'wavefronts>0'", 0);
    project.json(
        "diff slow.snapshot slow.fatbin --fail-on change,wavefronts",
        0,
    );
    let same = project.json("diff slow.fatbin slow.fatbin --fail-on 'wavefronts>0'", 1);
    assert_eq!(outcome(&same), "fail");
}

#[test]
fn what_was_not_measured_never_passes() {
    let project = built(&[
        ("slow", ""),
        ("better", "-DROW=34"),
        ("gather", "-DINDEX=value"),
        ("bounded", "-DROW=34 '-DBOUNDS=__launch_bounds__(64)'"),
    ]);
    let guard = |arguments: &str, status| {
        project.json(&format!("diff {arguments} --fail-on wavefronts"), status)
    };
    project.json("snapshot slow.fatbin -o plain", 0);
    assert_unchecked(&guard("plain better.fatbin", 1), &["snapshot --accesses"]);
    guard("plain slow.fatbin", 0);

    let gather = guard("slow.fatbin gather.fatbin", 1);
    assert_unchecked(&gather, &["1 access is unknown, against 0 before"]);
    let ceiling = project.json(
        "diff gather.fatbin gather.fatbin --fail-on 'wavefronts>99'",
        1,
    );
    assert_unchecked(&ceiling, &["1 access is unknown"]);

    assert_unchecked(
        &guard("slow.fatbin bounded.fatbin", 1),
        &["of 64", "--block"],
    );
    guard("slow.fatbin bounded.fatbin --block 64", 0);

    project.json("snapshot slow.fatbin --accesses -o measured", 0);
    let bare = Project::without_toolkit();
    for file in ["measured", "better.fatbin"] {
        bare.write(file, project.read(file));
    }
    let result = bare.json("diff measured better.fatbin --fail-on wavefronts", 1);
    assert_unchecked(&result, &["nvdisasm"]);
    assert_ne!(
        bare.run("snapshot better.fatbin --accesses -o x").status,
        Some(0)
    );
}

#[test]
fn code_before_sm_70_is_not_checked() {
    let project = Project::with_toolkit("12.4");
    project.write("k.cu", TILE);
    project.json("compile k.cu --arch 60 -o old.cubin", 0);
    let result = project.json("diff old.cubin old.cubin --fail-on 'wavefronts>99'", 1);
    assert_unchecked(&result, &["sm_70"]);
}
