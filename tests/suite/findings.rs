//! Findings against a GPU's clock and against their own advice, and where they are placed.

use serde_json::Value;

use crate::support::{Project, assert_has, codes, items, text, words_of};

const ARCHITECTURES: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];

/// The code that names each fault of `kernels/timed`. The others gained a tenth or less when fixed.
const TIMED_FAULTS: [(&str, &str); 17] = [
    ("aliasing", "repeated-store"),
    ("atomic", "contended-atomic"),
    ("bank_conflict", "bank-conflict"),
    ("call", "call-in-loop"),
    ("divergence", "divergent-branch"),
    ("double_gelu", "accidental-double"),
    ("double_loop", "accidental-double"),
    ("load_chain", "load-chain"),
    ("local_array", "local-array"),
    ("narrow_half", "narrow-loads"),
    ("occupancy", "shared-limits-occupancy"),
    ("precise_root", "slow-path-in-loop"),
    ("spill", "spill-in-loop"),
    ("strided_store", "uncoalesced-access"),
    ("struct_field", "uncoalesced-access"),
    ("swapped_axes", "uncoalesced-access"),
    ("wgmma", "serialized-wgmma"),
];

fn about<'a>(result: &'a Value, kernel: &str) -> Vec<&'a Value> {
    let all = items(result, "diagnostics").iter();
    all.filter(|it| items(it, "symbols").iter().any(|name| name == kernel))
        .collect()
}

/// Builds the slow kernel of a pair and its fixed twin, and returns the names of the cubins.
fn build_pair(project: &Project, name: &str) -> String {
    if name != "call" {
        project.nvidia("nvcc", &format!("-cubin -arch=sm_90a -lineinfo {name}.cu"));
        return format!("{name}.cubin");
    }
    for (side, lto) in [("slow", "--no-lto"), ("fixed", "--lto")] {
        let options = format!("--arch 90 --lineinfo -D NAME=call_{side} {lto}");
        project.json(
            &format!("link call.cu call_slope.cu {options} -o {side}.cubin"),
            0,
        );
    }
    "slow.cubin fixed.cubin".to_owned()
}

#[test]
fn each_timed_fault_is_named_on_its_line_and_no_fixed_twin_has_a_finding() {
    let project = Project::new();
    project.copy("kernels/timed");
    let results: Value = serde_json::from_slice(&project.read("results.json")).unwrap();
    for pair in items(&results, "pairs") {
        let name = text(pair, "name");
        let files = build_pair(&project, name);
        let expected = TIMED_FAULTS.iter().find(|(fault, _)| *fault == name);
        assert_eq!(
            expected.is_some(),
            pair["speed_up"].as_f64().unwrap() > 1.2,
            "{name}"
        );
        for block in [format!("--block {}", text(pair, "block")), String::new()] {
            let result = project.json(&format!("analyze {files} {block}"), 0);
            assert_eq!(
                about(&result, &format!("{name}_fixed")),
                [&Value::Null; 0],
                "{block}"
            );
            if let Some((_, code)) = expected {
                let found = about(&result, &format!("{name}_slow"));
                let finding = found.iter().find(|it| it["code"] == *code);
                let finding = finding.unwrap_or_else(|| panic!("{name} {block}: {found:?}"));
                assert!(
                    items(pair, "lines").contains(&finding["location"]["line"]),
                    "{finding}"
                );
            }
        }
    }
    let tuned = build_pair(&project, "tuned");
    assert_eq!(
        items(&project.json(&format!("analyze {tuned}"), 0), "diagnostics"),
        [Value::Null; 0]
    );
}

#[test]
fn each_finding_is_found_and_its_advice_removes_it() {
    let project = Project::new();
    project.copy("code");
    let source = String::from_utf8(project.read("slow.cu")).unwrap();
    for arch in ARCHITECTURES {
        let result = project.json(&format!("analyze slow.cu --arch {arch}"), 0);
        for function in items(&result, "functions") {
            let kernel = text(function, "name");
            let [finding] = about(&result, kernel)[..] else {
                panic!("{kernel} on sm_{arch}: {:?}", about(&result, kernel));
            };
            assert!(
                kernel.starts_with(&text(finding, "code").replace('-', "_")),
                "{finding}"
            );
            let above = source
                .lines()
                .take(finding["location"]["line"].as_u64().unwrap() as usize);
            assert_has(
                above
                    .filter(|line| line.starts_with("KERNEL"))
                    .last()
                    .unwrap(),
                &[kernel],
            );
        }
        for sound in ["slow.cu -D FIXED", "sound.cu"] {
            let result = project.json(&format!("analyze {sound} --arch {arch}"), 0);
            let mut said = items(&result, "diagnostics").to_vec();
            said.retain(|own| !items(own, "symbols").is_empty());
            assert_eq!(said, [Value::Null; 0], "{sound} on sm_{arch}");
        }
    }
}

#[test]
fn the_same_findings_come_without_line_tables() {
    let project = Project::new();
    project.copy("code");
    let found = |flags: &str| {
        project.nvidia("nvcc", &format!("-cubin -arch=sm_90 {flags} slow.cu"));
        let result = project.json("analyze slow.cubin", 0);
        let findings = items(&result, "diagnostics").iter();
        let mut found: Vec<_> = findings
            .map(|it| format!("{} {}", it["code"], it["symbols"]))
            .collect();
        found.retain(|finding| !finding.contains("no-source-lines"));
        found.sort();
        found
    };
    assert_eq!(found(""), found("-lineinfo"));
}

#[test]
fn a_bank_conflict_comes_with_the_padding_that_cures_it() {
    let project = Project::new();
    project.copy("code");
    let help = |kernel: &str| {
        let result = project.json(&format!("analyze slow.cu --arch 90 -f {kernel}"), 0);
        words_of(&result, "bank-conflict")
    };
    let floats = [
        "takes 32 wavefronts, where 1 would do",
        "`[33]` in place of `[32]`",
        "then takes 1 wavefront",
    ];
    assert_has(&help("bank_conflict_of_floats"), &floats);
    let matrices = [
        "where 4 would do",
        "16 bytes of padding after every 128",
        "then takes 4 wavefronts",
    ];
    assert_has(&help("bank_conflict_of_matrices"), &matrices);
}

#[test]
fn a_finding_in_a_library_is_placed_on_the_users_line_with_its_calls() {
    let project = Project::new();
    project.write(
        "third_party/tiles/load.cuh",
        "__device__ inline float load(const float *p, int i) { return p[i]; }\n",
    );
    project.write(
        "column.cuh",
        "#include \"third_party/tiles/load.cuh\"\n\
         __device__ inline float column(const float *p) { return load(p, threadIdx.x * 1024); }\n",
    );
    project.write(
        "k.cu",
        "#include \"column.cuh\"\n__global__ void k(const float *in, float *out) {\n\
         out[threadIdx.x] = column(in);\n}\n",
    );
    project.nvidia("nvcc", "-cubin -lineinfo -arch=sm_90 k.cu");
    let result = project.json("analyze k.cubin", 0);
    let location = &result["diagnostics"][0]["location"];
    assert!(
        location.to_string().contains("column.cuh") && location["line"] == 2,
        "{location}"
    );
    let words = words_of(&result, "uncoalesced-access");
    assert_has(&words, &["load.cuh:1", "this line is called from k.cu:3"]);
}

#[test]
fn a_minor_finding_is_counted_and_one_flag_away() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void k(float *p, int n) {
  float x = p[threadIdx.x] * 0.1;
  for (int i = 0; i < n; ++i) x += p[i * 256 + threadIdx.x];
  p[threadIdx.x] = x;
}",
    );
    let result = project.json("analyze k.cu --arch 90", 0);
    assert_eq!(codes(&result), [""; 0]);
    assert_has(
        &words_of(&result, "not-analyzed"),
        &["1 minor finding", "--all-findings"],
    );
    let all = project.json("analyze k.cu --arch 90 --all-findings", 0);
    assert_eq!(codes(&all), ["accidental-double"]);
}

#[test]
fn a_loop_of_many_spills_is_named_even_beside_a_far_heavier_loop() {
    let project = Project::new();
    project.write(
        "k.cu",
        r#"#define LOOP(i) _Pragma("unroll 1") for (int i = 0; i < n; ++i)
__global__ void __launch_bounds__(1024, 1) k(const float *a, float *c, int n) {
  float sum[81] = {};
  LOOP(k) {
#pragma unroll
    for (int i = 0; i < 81; ++i) sum[i] += a[(k + i / 9) * n + threadIdx.x] * a[k + i % 9 * n];
  }
#pragma unroll
  for (int i = 0; i < 81; ++i) c[i * n + threadIdx.x] = sum[i];
  float x = a[0];
  LOOP(p) LOOP(q) LOOP(r) LOOP(s) LOOP(t) LOOP(u) x = x * x + 1;
  c[threadIdx.x] = x;
}"#,
    );
    let result = project.json("analyze k.cu --arch 90", 0);
    assert_eq!(codes(&result), ["spill-in-loop"]);
}

#[test]
fn the_toolkits_own_code_and_paths_that_never_run_get_no_finding() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#include <cub/block/block_load.cuh>
#include <cuda/atomic>
__global__ void loads(const float *in, float *out) {
  float items[32], sum = 0;
  cub::LoadDirectBlocked(threadIdx.x, in, items);
  for (float item : items) sum += item;
  out[threadIdx.x] = sum;
}
__global__ void waits(unsigned **flags, float *out) {
  cuda::atomic_ref<unsigned, cuda::thread_scope_system> flag(**flags);
  while (flag.load(cuda::memory_order_acquire) != 1) {}
  out[threadIdx.x] = 1;
}
__global__ void __launch_bounds__(64) dead(float *p) {
  if (threadIdx.x * 3 % 200 == 199) p[threadIdx.x] *= 0.1;
}",
    );
    project.nvidia("nvcc", "-cubin -lineinfo -arch=sm_90 k.cu");
    let result = project.json("analyze k.cubin --all-findings", 0);
    assert_eq!(items(&result, "diagnostics"), [Value::Null; 0]);
}
