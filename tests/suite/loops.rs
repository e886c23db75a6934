//! The loops of `analyze`, its heaviest lines, and what each instruction waits for.

use regex::Regex;
use serde_json::{Value, json};

use crate::analyze::function;
use crate::support::{Project, assert_has, items};

fn pipelines(arch: &str) -> Project {
    let project = Project::new();
    let target = format!("-gencode arch=compute_{arch},code=sm_{arch}");
    let arguments = format!("-cubin -lineinfo {target} pipelines.cu -o k.cubin");
    project.copy("code").nvidia("nvcc", &arguments);
    project
}

/// The rows of a function's loops, each on one line.
fn loop_rows(project: &Project, kernel: &str) -> Vec<String> {
    let run = project.run(&format!("analyze k.cubin -f {kernel}"));
    let report = run.assert_status(0).stdout;
    let report = Regex::new(r"\n {15,}").unwrap().replace_all(&report, " ");
    let row = Regex::new(r"(?m)^ *(loop \d+|\d+ spin-waits?|\d+ issue loops?) .*").unwrap();
    let squeeze = |row: &str| Vec::from_iter(row.split_whitespace()).join(" ");
    Vec::from_iter(row.find_iter(&report).map(|row| squeeze(row.as_str())))
}

fn main_loop(function: &Value) -> &Value {
    let mut main = items(function, "loops")
        .iter()
        .filter(|it| it["main"] == true);
    let first = main.next().unwrap();
    assert!(main.next().is_none());
    assert_eq!(function["hottest_loop"], first["instructions"]);
    first
}

#[test]
fn the_main_loop_is_first_and_spin_waits_are_folded() {
    for arch in ["80", "90a", "120"] {
        let project = pipelines(arch);
        let result = project.json("analyze k.cubin", 0);
        let spin_waits = |kernel| {
            let loops = items(function(&result, kernel), "loops").iter();
            loops.filter(|it| it["spin_wait"] == true).count()
        };
        assert_eq!(spin_waits("after_flags"), 32, "sm_{arch}");
        assert_eq!(spin_waits("small_loops"), 0, "sm_{arch}");
        let rows = loop_rows(&project, "after_flags");
        assert_has(&rows[0], &["loop 33 pipelines.cu:", " main loop: 100 FFMA"]);
        assert_eq!(rows[1..], ["32 spin-waits at pipelines.cu:16"]);

        let products = main_loop(function(&result, "products"));
        assert_eq!(
            json!([products["depth"], products["mmas"], products["barriers"]]),
            json!([1, 4, 1])
        );
        assert_eq!(
            products["memory"],
            json!([{"kind": "global-load", "bits": 128, "count": 1}])
        );
        let rows = loop_rows(&project, "products");
        assert_eq!(rows.len(), 3);
        assert_has(
            &rows[0],
            &["main loop: 4 HMMA · 1 global load (128-bit) · 1 barrier · 8 FMUL"],
        );
        assert_has(
            &loop_rows(&project, "generic_rows")[0],
            &["2 generic loads (32-bit)"],
        );
        assert_has(
            &loop_rows(&project, "copy_ahead")[0],
            &["1 cp.async load (128-bit) · 1 shared load (32-bit) · 1 barrier"],
        );
    }
}

#[test]
fn a_warpgroup_loop_gives_its_mmas_for_each_wait() {
    let project = pipelines("90a");
    let rows = loop_rows(&project, "warpgroup");
    assert_eq!(rows.len(), 3, "{rows:?}");
    assert_has(&rows[2], &["1 issue loop "]);
    assert_has(
        &rows[0],
        &["main loop: 4 HGMMA for 1 wait · 1 TMA load · 1 mbarrier wait"],
    );
}

#[test]
fn a_sweep_measures_the_main_loop() {
    let project = pipelines("80");
    let alone = project.json("analyze k.cubin", 0);
    let size = main_loop(function(&alone, "products"))["instructions"].to_string();
    let sweep = project.run("sweep pipelines.cu -f products --vary arch=80,90");
    let table = sweep.assert_status(0).stdout;
    let row = table.lines().find(|row| row.contains("arch=80")).unwrap();
    let headings = table.lines().find(|row| row.contains("variant")).unwrap();
    let column = headings.split_whitespace().position(|it| it == "loop");
    let cell = row.split_whitespace().nth(column.unwrap());
    assert_eq!(cell, Some(&*size), "{table}");
}

/// The offset of each instruction with this opcode, and what it waits for.
fn listed(listing: &str, opcode: &str) -> Vec<(String, String)> {
    let pattern = format!(r"/\*(\w+)\*/ +{opcode}\b.*;(?:  // waits for (.*))?");
    let pattern = Regex::new(&pattern).unwrap();
    let rows = pattern.captures_iter(listing).map(|found| {
        let awaited = found.get(2).map_or("", |note| note.as_str());
        (found[1].to_owned(), awaited.to_owned())
    });
    rows.collect()
}

#[test]
fn an_instruction_names_the_load_the_copy_or_the_mma_that_it_waits_for() {
    for arch in ["80", "90a", "120"] {
        let project = pipelines(arch);
        let show = |kernel: &str| {
            let run = project.run(&format!("show k.cubin -f {kernel} --source"));
            run.assert_status(0).stdout
        };
        let listing = show("two_loads");
        let loads = listed(&listing, "LDG");
        assert_has(&listing, &[&format!("waits for LDG at {}", loads[0].0)]);
        assert_eq!(
            listed(&listing, "FMUL")[0].1,
            format!("LDG at {}", loads[1].0)
        );

        // `wait_group 1` leaves the second copy in flight, and `wait_group 0` waits only for that.
        let listing = show("two_groups");
        let copies = listed(&listing, "LDGSTS").into_iter();
        let copies = Vec::from_iter(copies.map(|(offset, _)| format!("LDGSTS at {offset}")));
        let waits = listed(&listing, "DEPBAR").into_iter();
        assert_eq!(copies.len(), 2);
        assert_eq!(
            Vec::from_iter(waits.map(|(_, note)| note)),
            copies,
            "sm_{arch}"
        );

        // The first pass waits for the copy before the loop, and each later one for the pass before.
        let listing = show("copy_ahead");
        assert_has(
            &listed(&listing, "DEPBAR")[0].1,
            &["LDGSTS at ", " and 1 more"],
        );

        if arch == "90a" {
            let listing = show("warpgroup");
            let last = &listed(&listing, "HGMMA")[3].0;
            assert_eq!(
                listed(&listing, "WARPGROUP.DEPBAR")[0].1,
                format!("HGMMA at {last}")
            );
        }
    }
}

#[test]
fn a_chain_of_wrappers_is_one_of_the_heaviest_lines() {
    let project = Project::new();
    let mut layers =
        "__device__ float layer0(float a, float b) { return fmaf(a, b, a); }\n".to_owned();
    for layer in 1..14 {
        let inner = layer - 1;
        layers += &format!(
            "__device__ float layer{layer}(float a, float b) {{ return layer{inner}(a, b); }}\n"
        );
    }
    project.write("layers.cuh", layers).write(
        "k.cu",
        "#include \"layers.cuh\"
__global__ void stages(float *out) { float a = out[0], b = out[1];
#pragma unroll
for (int i = 0; i < 200; i++) a = layer13(a, b);
#pragma unroll
for (int i = 0; i < 150; i++) b = b * a + 2.f;
out[threadIdx.x] = a + b; }",
    );
    let report = project
        .run("analyze k.cu --arch 90")
        .assert_status(0)
        .stdout;
    let row = |place: &str| {
        report
            .lines()
            .find(|row| row.contains(&format!("0  {place}")))
    };
    assert_has(row("k.cu:4").unwrap(), &[" 200 ", "→ layers.cuh:1"]);
    assert_has(row("k.cu:6").unwrap(), &[" 150 "]);
    assert_eq!(row("layers.cuh"), None);
}
