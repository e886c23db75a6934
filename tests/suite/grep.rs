//! `grep`, against the listings of cuobjdump.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

use crate::support::{Project, assert_has, codes, items, text};

/// By architecture and function.
type Counts = BTreeMap<(String, String), u64>;

fn listed(listing: &str, pattern: &str) -> Counts {
    let line =
        Regex::new(r"arch = (\w+)|Function : (\S+)|/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)")
            .unwrap();
    let (mut counts, mut place) = (Counts::new(), (String::new(), String::new()));
    let wanted = Vec::from_iter(pattern.split('.'));
    for found in line.captures_iter(listing) {
        match [1, 2, 3].map(|group| found.get(group).map(|word| word.as_str())) {
            [Some(arch), ..] => place.0 = arch.to_owned(),
            [_, Some(name), _] => place.1 = name.to_owned(),
            [.., opcode] => {
                let parts = Vec::from_iter(opcode.unwrap().split('.'));
                if parts[0] == wanted[0] && wanted[1..].iter().all(|part| parts[1..].contains(part))
                {
                    *counts.entry(place.clone()).or_default() += 1;
                }
            }
        }
    }
    counts
}

fn counted(result: &Value) -> Counts {
    let row = |row: &Value| {
        (
            (text(row, "arch").to_owned(), text(row, "name").to_owned()),
            row["count"].as_u64().unwrap(),
        )
    };
    items(result, "matches").iter().map(row).collect()
}

fn library(architectures: &[&str]) -> Project {
    let project = Project::new();
    let targets = architectures
        .iter()
        .map(|arch| format!("-gencode arch=compute_{arch},code=sm_{arch} "));
    let flags = String::from_iter(targets) + "-gencode arch=compute_90,code=compute_90";
    project
        .copy("code")
        .nvidia("nvcc", &format!("{flags} -lib slow.cu sound.cu -o k.a"));
    project
}

#[test]
fn counts_equal_those_in_the_listing_of_cuobjdump() {
    let project = library(&["75", "86", "90a", "100f", "120"]);
    let listing = project.nvidia("cuobjdump", "-sass k.a").stdout;
    for pattern in [
        "HMMA",
        "STL",
        "LDG.64",
        "IMAD.WIDE.U32",
        "F2F.F32",
        "BRA",
        "CALL.REL",
        "NOP",
    ] {
        let mut ours = counted(&project.json(&format!("grep {pattern} k.a"), 0));
        ours = ours
            .into_iter()
            .map(|((arch, name), count)| ((arch.replace('f', ""), name), count))
            .collect();
        assert_eq!(
            ours,
            listed(&listing.replace("sm_100f", "sm_100"), pattern),
            "{pattern}"
        );
    }
}

#[test]
fn classes_spills_filters_and_ptx() {
    let project = library(&["80", "90"]);
    let names = |arguments: &str| {
        let found = counted(&project.json(&format!("grep {arguments} k.a --arch 90"), 0));
        Vec::from_iter(found.into_keys().map(|(_, name)| name)).join(" ")
    };
    assert_eq!(names("@spill"), "spill_in_loop");
    assert_eq!(names("stl --match local"), "local_array");
    assert_eq!(names("@tensor"), names("wmma.mma --ptx"));
    assert_has(&names("@double"), &["accidental_double", "in_double"]);
    assert_eq!(
        project.json("grep UTCHMMA k.a", 1)["matches"],
        serde_json::json!([])
    );
    assert_eq!(
        codes(&project.json("grep HMMA k.a --arch 75", 2)),
        ["no-match"]
    );
    assert_has(
        &project.run("grep 'LDG.*' k.a").assert_status(2).stderr,
        &["an opcode"],
    );
}

#[test]
fn no_match_is_not_claimed_of_code_that_was_not_searched() {
    let project = Project::new();
    project.write("k.cu", "__global__ void k(int *p) { *p = 1; }");
    project.nvidia("nvcc", "-fatbin -arch=sm_90 k.cu -o sass");
    project.nvidia("nvcc", "-fatbin -arch=compute_90 k.cu -o ptx");
    project.write("both", [project.read("sass"), project.read("ptx")].concat());
    assert_eq!(
        project.json("grep HMMA sass", 1)["verdict"]["outcome"],
        "pass"
    );
    for (pattern, status) in [("HMMA", 2), ("STG", 0)] {
        let result = project.json(&format!("grep {pattern} both"), status);
        assert_eq!(result["verdict"]["outcome"], "incomplete");
        assert_eq!(codes(&result), ["not-checked"]);
    }
}

#[test]
fn a_class_finds_the_same_work_in_sass_and_in_ptx() {
    let project = Project::new();
    project.write(
        "k.cu",
        r#"#include <cuda_fp16.h>
#define KERNEL extern "C" __global__ void
KERNEL adds(double *p) { p[0] += p[1]; }
KERNEL rounds(double *p) { p[0] = floor(p[1]); }
KERNEL narrows(double *p, float *q) { *q = *p; }
KERNEL accumulates(double *p) { atomicAdd(p, 1.0); }
KERNEL multiplies(double *p) { asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%0}, {%1}, {%0,%1};" : "+d"(p[0]), "+d"(p[1])); }
KERNEL copies(double *p) { p[0] = p[1]; }
KERNEL floats(float *p) { atomicAdd(p, floorf(p[1])); }
KERNEL halves(__half2 *p) { p[0] = __hmax2(__hmax2(p[1], p[2]), p[3]); }
KERNEL reads(unsigned from, unsigned *p) { asm("ld.shared::cta.u32 %0, [%1];" : "=r"(*p) : "r"(from)); }
KERNEL bulk_add(float *to, unsigned from) { asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 256;" ::"l"(to), "r"(from)); }
KERNEL bulk_fetch(float *from) { asm volatile("cp.async.bulk.prefetch.L2.global [%0], 256;" ::"l"(from)); }
KERNEL remote_add(unsigned to) { asm volatile("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0], 1, [%0];" ::"r"(to)); }"#,
    );
    project.nvidia("nvcc", "-fatbin -arch=sm_90 k.cu");
    let names = |arguments: &str| {
        let found = counted(&project.json(&format!("grep {arguments} k.fatbin"), 0));
        Vec::from_iter(found.into_keys().map(|(_, name)| name)).join(" ")
    };
    for (pattern, kernels) in [
        ("@double", "accumulates adds multiplies narrows rounds"),
        ("@tensor", "multiplies"),
        ("@half --match halves", "halves"),
        ("@shared", "reads remote_add"),
        ("@global --match bulk", "bulk_add bulk_fetch"),
    ] {
        assert_eq!(names(pattern), kernels);
        assert_eq!(names(&format!("{pattern} --ptx")), kernels);
    }
    assert_eq!(names("ld.shared --ptx"), "reads");
    project.json("grep ld.shared::cluster --ptx k.fatbin", 1);
    project.json("grep @unknown k.fatbin", 1);
    let refusal = project.run("grep @spill --ptx k.fatbin").assert_status(2);
    assert_has(&refusal.stderr, &["PTX has no spills"]);
}
