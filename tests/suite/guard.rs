//! `snapshot`, and `diff --fail-on` and `--markdown`.

use serde_json::Value;

use crate::support::{Project, assert_has, codes, items, made_up, words_of};

const BOTH: &str =
    "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]";
const PRIVATE: &str = "namespace { __constant__ float table[2] = {3, 4};
__global__ void hidden(float *p) { *p = table[threadIdx.x]; } }
void launch() { hidden<<<1, 1>>>(nullptr); }\n";

fn guarded() -> Project {
    let project = Project::new();
    project.copy("code").write("private.cu", PRIVATE);
    build(&project, "");
    project.json("snapshot k.a -o k.snapshot", 0);
    project
}

fn build(project: &Project, flags: &str) {
    project.nvidia(
        "nvcc",
        &format!("{BOTH} {flags} -lib spills.cu private.cu -o k.a"),
    );
}

fn broken(result: &Value) -> Vec<&str> {
    let rules = items(result, "rules")
        .iter()
        .filter(|rule| rule["breaches"] != 0);
    rules.map(|rule| rule["rule"].as_str().unwrap()).collect()
}

#[test]
fn a_rebuild_with_other_comments_gives_the_same_snapshot() {
    let project = guarded();
    project.edit("spills.cu", "extern", "// Moved.\n\nextern");
    project.edit("private.cu", "namespace", "// Moved.\n\nnamespace");
    build(&project, "");
    project.json("diff k.snapshot k.a --fail-on change", 0);
    project.json("snapshot k.a -o again", 0);
    assert_eq!(project.read("again"), project.read("k.snapshot"));
    let converted = String::from_utf8(project.read("again"))
        .unwrap()
        .replace('\n', "\r\n");
    project
        .write("as saved é", format!("\u{feff}{converted}"))
        .json("diff 'as saved é' k.a --fail-on change", 0);
}

#[test]
fn each_rule_breaks_only_for_its_own_figure() {
    let project = guarded();
    project.write("old.a", project.read("k.a"));
    let rules = "--fail-on change,added,removed,registers,registers+200,spills,shared,size+900%,'registers>40'";
    let verdicts = |status| {
        let [stored, binary] = ["k.snapshot", "old.a"]
            .map(|old| project.json(&format!("diff {old} k.a {rules}"), status));
        assert_eq!(broken(&stored), broken(&binary));
        broken(&stored).join(" ")
    };
    assert_eq!(verdicts(0), "");
    project.edit("private.cu", "{3, 4}", "{3, 5}");
    build(&project, "");
    assert_eq!(verdicts(1), "change");
    project.edit("spills.cu", "(1024, 2)", "(256, 1)");
    build(&project, "");
    assert_eq!(verdicts(1), "change registers registers>40");
    let reversed = project.json("diff k.a k.snapshot --fail-on spills", 1);
    assert_has(
        &words_of(&reversed, "rule-broken"),
        &["tile for sm_90", "0 → 352"],
    );
    project.nvidia("nvcc", "-arch=sm_90 -lib spills.cu private.cu -o k.a");
    assert_has(
        &words_of(
            &project.json("diff k.snapshot k.a --fail-on removed", 1),
            "rule-broken",
        ),
        &["sm_80"],
    );
    assert_has(
        &project
            .run("diff old.a k.a --fail-on speed")
            .assert_status(2)
            .stderr,
        &["registers"],
    );
}

#[test]
fn a_damaged_or_newer_snapshot_never_passes() {
    let project = guarded();
    let whole = String::from_utf8(project.read("k.snapshot")).unwrap();
    let last_line = whole.trim_end().rfind('\n').unwrap();
    let damaged = [
        whole[..9].to_owned(),
        whole[..whole.len() / 2].to_owned(),
        whole[..=last_line].to_owned(),
        whole.replace("\t352\t", "\t999\t"),
        format!("<<<<<<< HEAD\n{whole}=======\n{whole}>>>>>>> main\n"),
        whole.replace("snapshot 2", "snapshot 3"),
    ];
    for text in damaged {
        let result = project
            .write("bad", &text)
            .json("diff bad k.a --fail-on change", 1);
        assert_eq!(codes(&result), ["invalid-snapshot"], "{text}");
        assert_eq!(
            words_of(&result, "invalid-snapshot").contains("newer"),
            text.contains("snapshot 3")
        );
    }
    project
        .write("bad", "")
        .json("diff bad k.a --fail-on change", 1);
    assert_eq!(
        codes(&project.json("snapshot k.a -o k.a", 2)),
        ["cannot-write"]
    );
}

#[test]
fn a_snapshot_of_version_1_still_matches_its_binary() {
    let project = Project::without_toolkit();
    project.copy("stored");
    let result = project.json(
        "diff snapshot-v1.snapshot snapshot-v1.fatbin --fail-on change",
        0,
    );
    assert_eq!(result["summary"]["same"], items(&result, "functions").len());
    assert!(
        items(&result, "functions")
            .iter()
            .any(|row| row["old"]["spill_stores"] == 352)
    );
}

#[test]
fn names_stay_text_in_a_comment() {
    let project = Project::without_toolkit();
    let member = "x` | <img src=x> @all [a](b)\n# y.ptx";
    for (name, additions) in [("old.a", 1), ("new.a", 2)] {
        let ptx = made_up::ptx(["k".to_owned()], additions);
        let fatbin = made_up::fatbin(&made_up::entry(ptx.as_bytes(), None));
        project.write(name, made_up::archive(&[(member, &fatbin)]));
    }
    let comment = project
        .run("diff old.a new.a --markdown --fail-on change")
        .assert_status(1)
        .stdout;
    assert_has(&comment, &["**is broken**", "```diff", "+ add.u32"]);
    let mentions = Vec::from_iter(comment.lines().filter(|line| line.contains("<img")));
    assert!(
        !mentions.is_empty() && !comment.contains("\n# y"),
        "{comment}"
    );
    for line in mentions {
        assert!(
            line.split("``").nth(1).unwrap().contains("[a](b)"),
            "{line}"
        );
    }
}

/// Builds `old` and `new` from one source, and takes a snapshot of `old`.
fn build_both(project: &Project, source: &str, [old, new]: [&str; 2]) {
    project.write("k.cu", source);
    project.nvidia("nvcc", &format!("-w k.cu {old} -o old"));
    project.nvidia("nvcc", &format!("-w k.cu {new} -o new"));
    project.json("snapshot old -o stored", 0);
}

#[test]
fn strings_managed_variables_alignments_and_clusters_are_changes() {
    let source = r#"#include <cstdio>
        PLACE int total;
        __device__ __align__(GLOBAL) int table[3];
        __global__ void good(int i) { if (i) printf(SWAP ? "failed" : "passed"); }
        __global__ void bad(int i) { if (i) printf(SWAP ? "passed" : "failed"); }
        __global__ void CLUSTER k(int *p) {
          __shared__ __align__(SHARED) int s[33];
          s[*p] = total + table[1]; __syncthreads(); *p = s[1];
        }"#;
    let flags = "-cubin -arch=sm_90 -DSWAP=0 -DPLACE=__device__ -DGLOBAL=4 -DSHARED=4 -DCLUSTER=__launch_bounds__(64)";
    let project = Project::new();
    build_both(&project, source, [flags, flags]);
    project.json("diff stored new --fail-on change", 0);
    for (before, after, named) in [
        ("SWAP=0", "SWAP=1", "good"),
        ("__device__", "__managed__", "total"),
        ("GLOBAL=4", "GLOBAL=64", "layout"),
        ("SHARED=4", "SHARED=128", "k(int*)"),
        ("(64)", "(64)__cluster_dims__(2)", "k(int*)"),
        ("(64)", "(64)__cluster_dims__()", "k(int*)"),
    ] {
        project.nvidia(
            "nvcc",
            &format!("-w k.cu {} -o new", flags.replace(before, after)),
        );
        for old in ["old", "stored"] {
            let result = project.json(&format!("diff {old} new --fail-on change"), 1);
            assert_has(&words_of(&result, "rule-broken"), &[named]);
        }
    }
}

#[test]
fn recursion_and_alloca_have_no_bound() {
    let source = "__device__ int odd(int *p, int n);
        __device__ __noinline__ int even(int *p, int n) { return n ? odd(p, n - 1) * p[n] : 1; }
        __device__ __noinline__ int odd(int *p, int n) { return (ENDLESS ? even(p, n - 1) : n) * p[n]; }
        __global__ void calls(int *p) { *p = even(p, *p); }
        __global__ void grows(int *p) { int fixed[64]; volatile int *a = ENDLESS ? (int *)alloca(*p) : fixed; a[p[1]] = 2; *p = a[p[2]]; }";
    let project = Project::new();
    for target in ["-arch=sm_80", "-arch=sm_120", "-arch=sm_90 -rdc=true"] {
        let old = format!("-cubin {target} -DENDLESS=0");
        let new = format!("-cubin {target} -DENDLESS=1");
        build_both(&project, source, [&old, &new]);
        for (file, is_unbounded) in [("old", false), ("new", true)] {
            let result = project.json(&format!("functions {file}"), 0);
            for row in items(&result, "functions")
                .iter()
                .filter(|it| it["kernel"] == true)
            {
                assert_eq!(row["stack"].is_null(), is_unbounded, "{target}: {row}");
            }
        }
        for rule in ["stack", "'stack>4096'"] {
            let result = project.json(&format!("diff stored new --fail-on {rule}"), 1);
            assert_has(
                &words_of(&result, "rule-broken"),
                &["calls", "grows", "unbounded"],
            );
        }
        project.json("diff new new --fail-on stack", 0);
    }
}

#[test]
fn a_rule_that_cannot_be_checked_fails_in_every_output() {
    let project = Project::new();
    let ptx =
        "-fatbin -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=compute_90";
    let source = "__global__ void k(int *p) { *p = VALUE; }";
    build_both(
        &project,
        source,
        [&format!("{ptx} -DVALUE=1"), &format!("{ptx} -DVALUE=2")],
    );
    let result = project.json("diff stored new --fail-on spills", 1);
    assert_eq!(result["rules"][0]["outcome"], "incomplete");
    assert_eq!(result["verdict"]["unchecked"][0]["code"], "not-compared");
    assert_has(
        &words_of(&result, "not-compared"),
        &["k(int*) for sm_90", "--sass"],
    );
    let run = project.run("diff stored new --fail-on spills --markdown");
    assert_has(
        &run.stdout,
        &["Verdict: incomplete", "could not be checked"],
    );
    assert_has(
        &run.assert_status(1).stderr,
        &["incomplete: 2 functions checked"],
    );
    let narrowed = project.json("diff stored new --fail-on spills --sass", 0);
    assert_eq!(narrowed["verdict"]["outcome"], "pass");
    project.json("diff stored old --fail-on spills", 0);
    project.json("diff stored old --fail-on 'registers>64'", 1);
}

/// A kernel whose registers grow with `count`.
fn reversing(head: &str, count: usize) -> String {
    format!(
        "{head}(volatile float *p) {{ float held[{count}];
        _Pragma(\"unroll\") for (int i = 0; i < {count}; i++) held[i] = p[i];
        _Pragma(\"unroll\") for (int i = 0; i < {count}; i++) p[i] = held[{count} - 1 - i]; }}\n"
    )
}

#[test]
fn kernels_of_one_bare_name_are_not_crossed() {
    let project = Project::new();
    let fatbin = |source: String| {
        project.write("k.cu", source);
        project.nvidia("nvcc", "-w -fatbin -arch=sm_90 k.cu -o out");
        project.read("out")
    };
    let outcome = |new: Vec<u8>| {
        project.write("new", new);
        let result = project.json_whatever_the_status("diff stored new --fail-on registers+4");
        result["verdict"]["outcome"].as_str().unwrap().to_owned()
    };
    let nested = |outer: &str, kernels: [(&str, usize); 2]| {
        let inner = kernels.map(|(name, count)| {
            format!(
                "namespace {name} {{ {} }}",
                reversing("__global__ void k", count)
            )
        });
        fatbin(format!("namespace {outer} {{ {} }}", inner.concat()))
    };
    project.write("old", nested("foo", [("fwd", 4), ("bwd", 60)]));
    project.json("snapshot old -o stored", 0);
    assert_eq!(outcome(nested("bar", [("bwd", 60), ("fwd", 4)])), "pass");
    assert_eq!(outcome(nested("bar", [("fwd", 60), ("bwd", 4)])), "fail");

    let modules = |counts: &[usize]| {
        let source = |&count| fatbin(reversing("__global__ void k", count));
        counts.iter().flat_map(source).collect::<Vec<u8>>()
    };
    for [first, second] in [[4, 60], [60, 4]] {
        project.write("old", modules(&[first, second]));
        project.json("snapshot old -o stored", 0);
        assert_eq!(outcome(modules(&[first - 1, second - 1])), "pass");
        assert_eq!(outcome(modules(&[second - 1, first - 1])), "fail");
        assert_ne!(outcome(modules(&[40])), "pass");
    }
}

#[test]
fn code_that_only_a_new_architecture_has_is_checked() {
    let project = Project::new();
    let source = format!(
        "__global__ void tiled(int *p) {{ __shared__ int s[64]; s[*p] = 1; __syncthreads(); *p = s[2]; }}
        #if __CUDA_ARCH__ == REPLACED\n{}#else\n{}#endif",
        reversing("__global__ void fast", 60),
        reversing("__global__ void small", 4)
    );
    let old = "-fatbin -gencode arch=compute_80,code=sm_80";
    for (replaced, rules, status) in [(0, "shared,registers+8", 0), (900, "registers+8", 1)] {
        let new = format!("{old} -gencode arch=compute_90,code=sm_90 -DREPLACED={replaced}");
        build_both(&project, &source, [old, &new]);
        project.json(&format!("diff stored new --fail-on {rules}"), status);
    }
}
