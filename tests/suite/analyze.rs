//! `analyze` and `sweep`: figures against NVIDIA's tools, and findings against their own advice.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Project, Run, assert_has, codes, items, nvidia_tool, package, text};

const ARCHITECTURES: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];

fn samples(project: Project) -> Project {
    project.copy("code");
    project
}

pub fn function<'a>(result: &'a Value, name: &str) -> &'a Value {
    items(result, "functions")
        .iter()
        .find(|own| own["name"] == name)
        .unwrap()
}

/// By function, the opcodes of a listing, without the NOPs that fill its end.
fn listed_opcodes(listing: &str) -> BTreeMap<String, Value> {
    let opcode = Regex::new(r"/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?(\w+)").unwrap();
    let section = |text: &str| {
        let mut all = Vec::from_iter(opcode.captures_iter(text).map(|found| found[1].to_owned()));
        while all.pop_if(|last| last == "NOP").is_some() {}
        let mut counts = BTreeMap::<String, usize>::new();
        all.into_iter()
            .for_each(|name| *counts.entry(name).or_default() += 1);
        (text.split(':').next().unwrap().to_owned(), json!(counts))
    };
    listing.split("\n.text.").skip(1).map(section).collect()
}

#[test]
fn spills_equal_those_of_ptxas_and_opcodes_and_live_registers_those_of_nvdisasm() {
    let project = samples(Project::new());
    let live = Regex::new(r";\s+// \|\s+(\d+)").unwrap();
    for arch in ARCHITECTURES {
        let log = project
            .nvidia(
                "nvcc",
                &format!("-cubin -arch=sm_{arch} -lineinfo -Xptxas=-v slow.cu"),
            )
            .stderr;
        let result = project.json("analyze slow.cubin", 0);
        let listed = listed_opcodes(&project.nvidia("nvdisasm", "-c slow.cubin").stdout);
        assert_eq!(items(&result, "functions").len(), listed.len());
        for own in items(&result, "functions") {
            assert_eq!(
                own["opcodes"],
                listed[text(own, "name")],
                "sm_{arch} {}",
                own["name"]
            );
        }
        let tile = function(&result, "spill_in_loop");
        let [stores, loads] =
            ["spill_stores", "spill_loads"].map(|key| tile[key].as_u64().unwrap());
        assert_has(
            &log,
            &[&format!(
                " {stores} bytes spill stores, {loads} bytes spill loads"
            )],
        );
        let by_line: u64 = items(tile, "lines")
            .iter()
            .map(|line| line["spill_bytes"].as_u64().unwrap())
            .sum();
        assert!(stores > 0 && by_line == stores + loads, "sm_{arch}");
        assert_eq!(function(&result, "local_array")["spill_stores"], 0);

        let chart = project
            .nvidia("nvdisasm", "-c -lrm count slow.cubin")
            .stdout
            .replace("(*\"SpillRefill\"*)", "");
        for name in ["spill_in_loop", "local_array", "narrow_loads_of_shorts"] {
            let own = chart
                .split("\n.text.")
                .find(|own| own.starts_with(&format!("{name}:")))
                .unwrap();
            let peak = live
                .captures_iter(own)
                .map(|found| found[1].parse::<u64>().unwrap())
                .max();
            assert_eq!(
                function(&result, name)["peak_live"]["registers"].as_u64(),
                peak,
                "sm_{arch} {name}"
            );
        }
    }
}

/// With the threads and the kibibytes of one multiprocessor, from the CUDA Programming Guide.
const DEVICES: [(u32, u32, u32); 12] = [
    (75, 1024, 64),
    (80, 2048, 164),
    (86, 1536, 100),
    (87, 1536, 164),
    (89, 1536, 100),
    (90, 2048, 228),
    (100, 2048, 228),
    (103, 2048, 228),
    (107, 1024, 228),
    (110, 1536, 228),
    (120, 1536, 100),
    (121, 1536, 100),
];

#[test]
fn occupancy_equals_that_of_the_toolkits_calculator() {
    let project = samples(Project::new());
    let include = nvidia_tool("../include");
    Run::of(&mut project.command_of(
        "c++",
        &format!("occupancy.cpp -I '{}' -o oracle", include.display()),
    ))
    .assert_status(0);
    let usage = Regex::new(r"entry function '(\w+)'(?s:.*?)Used (\d+) registers, used (\d+) barriers(?:, (\d+) bytes smem)?").unwrap();
    let (mut questions, mut answers) = (String::new(), Vec::new());
    for (arch, threads, kibibytes) in DEVICES {
        let log = project
            .nvidia(
                "nvcc",
                &format!("-cubin -arch=sm_{arch} -Xptxas=-v demands.cu"),
            )
            .stderr;
        for (block, shared) in [
            (32, 0),
            (96, 5000),
            (160, 0),
            (256, 20_000),
            (700, 0),
            (1024, 60_000),
        ] {
            let result = project.json(
                &format!("analyze demands.cubin --block {block} --shared {shared}"),
                0,
            );
            for used in usage.captures_iter(&log) {
                let own = &function(&result, &used[1])["occupancy"];
                let mut ask = |less: [u64; 2], blocks: u64| {
                    let registers = used[2].parse::<u64>().unwrap() - less[0];
                    let bytes = used
                        .get(4)
                        .map_or(0, |bytes| bytes.as_str().parse().unwrap())
                        + shared
                        - less[1];
                    let device =
                        format!("{} {} {threads} {}", arch / 10, arch % 10, kibibytes << 10);
                    let question = format!("{device} {registers} 0 {} {block} {bytes}\n", &used[3]);
                    questions += &question;
                    answers.push((question, blocks, less != [0, 0]));
                };
                let blocks = own["blocks"].as_u64().unwrap();
                ask([0, 0], blocks);
                let savings = ["registers_to_gain", "shared_to_gain"]
                    .map(|key| own[key].as_u64().unwrap_or(0));
                if savings != [0, 0] {
                    ask(savings, blocks);
                }
            }
        }
    }
    let questions =
        std::fs::File::open(project.write("questions", questions).path("questions")).unwrap();
    let oracle = Run::of(
        project
            .command_of(project.path("oracle"), "")
            .stdin(questions),
    )
    .assert_status(0)
    .stdout;
    assert!(answers.len() > 7 * 6 * DEVICES.len() && answers.len() == oracle.lines().count());
    for ((question, ours, has_saved), theirs) in answers.iter().zip(oracle.lines()) {
        let theirs: u64 = theirs.parse().unwrap();
        assert!(
            if *has_saved {
                theirs > *ours
            } else {
                theirs == *ours
            },
            "{question}{ours} against {theirs}"
        );
    }
}

#[test]
fn findings_need_no_source_and_fail_no_link() {
    let project = samples(Project::new());
    project.nvidia("nvcc", "-cubin -arch=sm_90 spills.cu");
    let bare = project.json("analyze spills.cubin", 0);
    assert_eq!(codes(&bare), ["spill-in-loop", "local-array"]);
    assert_eq!(function(&bare, "tile")["loops"][0]["line"], Value::Null);
    assert_eq!(
        items(&bare, "diagnostics").last().unwrap()["code"],
        "no-source-lines"
    );
    project.nvidia("nvcc", "-cubin -arch=sm_90 sound.cu");
    assert_eq!(
        codes(&project.json("analyze sound.cubin", 0)).len(),
        1,
        "only the source shows that `says_double` means it"
    );
    assert_eq!(
        codes(&project.json("link spills.cu --arch 90 --deny-warnings", 0)),
        [""; 0]
    );
    assert_eq!(
        codes(&project.json("analyze spills.cubin --function absent", 1)),
        ["no-match"]
    );
}

#[test]
fn spills_that_an_older_compiler_does_not_mark_are_absent_and_no_array() {
    let project = samples(Project::with_toolkit("12.4"));
    project
        .run("link spills.cu --arch 80 --lineinfo -o old.cubin")
        .assert_status(0);
    let newer = Project::new();
    let result = newer
        .write("old.cubin", project.read("old.cubin"))
        .json("analyze old.cubin -f tile", 0);
    let tile = function(&result, "tile");
    assert!(tile["opcodes"]["STL"].as_u64() > Some(0) && tile["spill_stores"].is_null());
    assert!(
        tile["loops"][0]["spill_bytes"].is_null() && codes(&result).is_empty(),
        "{result}"
    );
}

#[test]
fn an_nvdisasm_that_does_not_remark_on_spills_gives_the_same_analysis() {
    let newest = samples(Project::new());
    newest.nvidia("nvcc", "-cubin -arch=sm_90 -lineinfo spills.cu");
    let older = package("nvidia-cuda-nvdisasm==13.2.51").join("nvidia/cu13");
    let listing =
        Run::of(&mut newest.command_of(older.join("bin/nvdisasm"), "spills.cubin")).stdout;
    assert!(listing.contains("STL") && !listing.contains("SpillRefill"));

    for command in [
        "analyze spills.cubin --json",
        "show spills.cubin -f tile --source",
    ] {
        let expected = newest.run(command).assert_status(0).stdout;
        assert_has(
            &expected,
            &[if command.ends_with("json") {
                "spill-in-loop"
            } else {
                "// spill"
            }],
        );
        let run = newest.run(&format!("{command} --toolkit '{}'", older.display()));
        assert_eq!(run.assert_status(0).stdout, expected);
    }
}

#[test]
fn an_unknown_opcode_is_named_as_such() {
    use std::os::unix::fs::PermissionsExt;

    let project = samples(Project::new());
    project.nvidia("nvcc", "-cubin -arch=sm_90 spills.cu");
    let known = project.json("analyze spills.cubin -f tile", 0);
    assert_eq!(known["functions"][0]["unknown_opcodes"], json!([]));

    let real = nvidia_tool("nvdisasm");
    let script = format!("#!/bin/sh\n'{}' \"$@\" | sed s/FFMA/FNEW/", real.display());
    let future = project
        .write("future/bin/nvdisasm", script)
        .path("future/bin/nvdisasm");
    std::fs::set_permissions(future, PermissionsExt::from_mode(0o755)).unwrap();
    let command = "analyze spills.cubin -f tile --toolkit future";
    let tile = &project.json(command, 0)["functions"][0];
    assert_eq!(tile["unknown_opcodes"], json!(["FNEW"]));
    assert_eq!(
        tile["classes"]["unknown"],
        known["functions"][0]["opcodes"]["FFMA"]
    );
    assert_has(
        &project.run(command).stdout,
        &["FNEW, which fatscope has no class for"],
    );
}

#[test]
fn a_performance_warning_of_ptxas_reaches_every_command_at_a_line_of_the_kernel() {
    let project = Project::new();
    let product = |name: &str| {
        format!(
            r#"__device__ inline void {name}(float *d, unsigned long long a) {{ asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%0,%1,%2,%3}}, %4, %4, 1, 1, 1, 0, 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(a)); }}"#
        )
    };
    project.write(
        "k.cu",
        r#"#include "shapes.cuh"
__global__ void product(float4 *out, unsigned long long a, int n) {
  float d[4] = {};
  for (int i = 0; i < n; i++) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    used(d, a + i); used(d, a + 2);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#ifdef TOO_EARLY
    asm volatile("mul.f32 %0, %0, 0f3F000000;" : "+f"(d[0]));
#endif
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  }
  out[threadIdx.x] = make_float4(d[0], d[1], d[2], d[3]);
}"#,
    );
    let warned_at = |command: &str, flags: &str| {
        let nvcc = nvidia_tool("nvcc");
        let nvcc = format!(
            "'{}' -gencode arch=compute_90a,code=sm_90a -c k.cu",
            nvcc.display()
        );
        let run = project.run(&format!("{command} --json -- {nvcc} {flags}"));
        let result = run.assert_status(0).json();
        let mut all = items(&result, "diagnostics").iter();
        let place = &all.find(|it| it["code"] == "performance-loss")?["location"];
        let file = text(place, "file").rsplit('/').next()?;
        Some(format!("{file}:{}", place["line"]))
    };
    project.write("shapes.cuh", product("used"));
    assert_eq!(warned_at("analyze", ""), None);
    for command in ["analyze", "compile -o k.cubin", "link"] {
        assert_eq!(warned_at(command, "-DTOO_EARLY").unwrap(), "shapes.cuh:1");
    }
    // The text does not say which of two the kernel uses.
    project.write("shapes.cuh", product("unused") + "\n" + &product("used"));
    assert_eq!(warned_at("link", "-DTOO_EARLY").unwrap(), "k.cu:2");
}

#[test]
fn a_call_to_another_file_is_not_put_down_to_the_optimizer() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__device__ float elsewhere(float);\n__global__ void k(float *p) { *p = elsewhere(*p); }",
    );
    let nvcc = nvidia_tool("nvcc");
    let command = format!(
        "link --json -- '{}' -arch=sm_90 -rdc=true -c k.cu",
        nvcc.display()
    );
    let result = project.run(&command).assert_status(0).json();
    assert_has(text(&result, "ptx"), &["call.uni", "elsewhere"]);
    assert_eq!(result["kept_calls"], json!([]));
}

#[test]
fn a_link_is_analyzed_through_its_inlined_calls() {
    let project = Project::new();
    project.write("a.cu", "__device__ float f(float);\nextern \"C\" __global__ void k(float *p, int n) {\n#pragma unroll 1\nfor (int i = 0; i < n; i++)\n#pragma unroll 1\nfor (int j = 0; j < i; j++)\np[j] = f(p[j]);\n}");
    project.write(
        "é b.cu",
        "\u{feff}__device__ float f(float x) {\r\nreturn x * 0.3;\r\n}",
    );
    let result = project.json("analyze a.cu 'é b.cu' --arch 90", 0);
    assert_eq!(codes(&result), ["accidental-double"]);
    assert_eq!(
        result["diagnostics"][0]["location"],
        json!({"file": "é b.cu", "line": 2, "column": 12})
    );
    let loops = items(function(&result, "k"), "loops")
        .iter()
        .map(|own| json!([own["depth"], own["line"]]));
    assert_eq!(Vec::from_iter(loops), [json!([1, 4]), json!([2, 6])]);
    let call = items(function(&result, "k"), "lines")
        .iter()
        .find(|own| own["line"] == 7)
        .unwrap();
    assert!(call["instructions_with_inlined"].as_u64() > call["instructions"].as_u64());
}

#[test]
fn show_puts_each_source_line_before_its_instructions() {
    let shown = samples(Project::new())
        .run("show spills.cu -f histogram --source")
        .assert_status(0)
        .stdout;
    let (_, rest) = shown
        .split_once("// spills.cu:19  bins[in[i] & 31] += 1.0f;\n")
        .unwrap();
    assert!(
        rest.trim_start().starts_with("/*") && rest.contains("LDL"),
        "{shown}"
    );
}

#[test]
fn a_sweep_equals_single_builds_and_diffs_two_rows() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#ifndef N\n#define N 2\n#endif\nstatic_assert(N < 100, \"too many\");
extern \"C\" __global__ void k(float *p) { float v[N];
#pragma unroll
for (int i = 0; i < N; i++) v[i] = p[i * 99 + threadIdx.x];
__syncthreads();
#pragma unroll
for (int i = 0; i < N; i++) p[i * 99 + threadIdx.x] = v[N - 1 - i]; }",
    );
    let result = project.json(
        "sweep k.cu --arch 90 --vary N=4,60,200 --vary maxrregcount=32,none",
        0,
    );
    let rows = items(&result, "variants");
    assert_eq!(
        rows[2]["settings"],
        json!({"N": "60", "maxrregcount": "32"})
    );
    let single = project.json("analyze k.cu --arch 90 -D N=60", 0);
    for key in ["registers", "spill_stores", "opcodes", "occupancy"] {
        assert_eq!(rows[3]["functions"][0][key], single["functions"][0][key]);
    }
    assert!(rows[2]["functions"][0]["spill_stores"].as_u64() > Some(0));
    assert_has(text(&rows[5], "error"), &["too many"]);
    let table = project
        .run("sweep k.cu --vary arch=80,90 --vary N=2,3 --diff 3,4")
        .assert_status(0)
        .stdout;
    assert_has(
        &table,
        &["arch=80 N=3", "arch=90 N=2 against arch=90 N=3", "LDG"],
    );
    let toolkits =
        ["12.9", "13.0"].map(|version| crate::support::toolkit(version).display().to_string());
    let result = project.json(
        &format!(
            "sweep k.cu --arch 90 --vary 'toolkit={}'",
            toolkits.join(",")
        ),
        0,
    );
    assert!(
        items(&result, "variants")
            .iter()
            .all(|row| row["functions"][0]["registers"].is_u64()),
        "{result}"
    );
    project.run("sweep k.cu --vary 'N=$(id)'").assert_status(2);
}
