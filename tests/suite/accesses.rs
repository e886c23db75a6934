//! The sectors and wavefronts of each access, against what a GPU has counted.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, items, text};

fn function<'a>(result: &'a Value, name: &str) -> &'a Value {
    let mut functions = items(result, "functions").iter();
    functions.find(|own| own["name"] == name).unwrap()
}

/// Returns the distinct costs of the accesses on a line.
fn costs_at(result: &Value, line: &Value, is_wanted: impl Fn(&Value) -> bool) -> Vec<Option<f64>> {
    let functions = items(result, "functions").iter();
    let accesses = functions.flat_map(|function| items(function, "accesses"));
    let on_line = accesses.filter(|access| access["line"] == *line && is_wanted(access));
    let mut costs: Vec<_> = on_line
        .map(|access| access["per_request"].as_f64())
        .collect();
    costs.dedup();
    costs
}

#[test]
fn the_patterns_cost_what_an_h100_counted() {
    let project = Project::new();
    project.copy("kernels");
    let patterns: Value = serde_json::from_slice(&project.read("patterns.json")).unwrap();
    for arch in [75, 86, 90, 100, 120] {
        project.nvidia(
            "nvcc",
            &format!("-cubin -lineinfo -arch=sm_{arch} patterns.cu"),
        );
        for (kernel, pattern) in patterns.as_object().unwrap() {
            let block = text(pattern, "block");
            let result = project.json(&format!("analyze patterns.cubin --block {block}"), 0);
            let is_load = |it: &Value| it["store"] == false && it["space"] == pattern["space"];
            let costs = costs_at(&result, &pattern["line"], is_load);
            assert_eq!(
                costs,
                [pattern["per_request"].as_f64()],
                "{kernel} on sm_{arch}"
            );
        }
    }
}

#[test]
fn addresses_are_followed_through_loops_and_arithmetic_or_else_are_null() {
    let project = Project::new();
    project.copy("kernels");
    let source = String::from_utf8(project.read("lanes.cu")).unwrap();
    for arch in [75, 86, 90, 120] {
        project.nvidia(
            "nvcc",
            &format!("-cubin -lineinfo -arch=sm_{arch} lanes.cu"),
        );
        let result = project.json("analyze lanes.cubin --block 128", 0);
        for (number, line) in (1..).zip(source.lines()) {
            if let Some((_, expected)) = line.split_once("// takes ") {
                let costs = costs_at(&result, &json!(number), |_| true);
                assert_eq!(costs, [expected.parse().ok()], "sm_{arch}: {line}");
            }
        }
    }
}

#[test]
fn an_asynchronous_copy_has_a_row_for_each_side() {
    let project = Project::new();
    project.write(
        "copy.cu",
        r#"extern "C" __global__ void copy(const float4 *in) {
  __shared__ float4 tile[256];
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x * 2);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(to), "l"(in + threadIdx.x));
}"#,
    );
    let result = project.json("analyze copy.cu --arch 80 --block 128", 0);
    let rows = items(function(&result, "copy"), "accesses").iter();
    let rows = rows.map(|it| json!([it["space"], it["store"], it["per_request"], it["ideal"]]));
    assert_eq!(
        json!(Vec::from_iter(rows)),
        json!([["shared", true, 8, 4], ["global", false, 16, 16]])
    );
}

#[test]
fn the_block_comes_from_the_flag_the_source_the_bounds_or_the_indices() {
    let project = Project::new();
    let body = "(float *p) { p[threadIdx.y * 1024 + threadIdx.x] = 1; }";
    project.write(
        "shapes.cu",
        format!(
            "extern \"C\" {{
__global__ void launched{body}
__global__ void __launch_bounds__(128) bounded{body}
__global__ void plain{body}
}}
void run(float *p) {{ const dim3 block(2, 64); launched<<<1, block>>>(p); }}"
        ),
    );
    project.nvidia("nvcc", "-cubin -lineinfo -arch=sm_90 shapes.cu");
    let result = project.json("analyze shapes.cubin", 0);
    let given = project.json("analyze shapes.cubin --block 4,8,2", 0);
    for (result, kernel, origin, first, sectors) in [
        (&result, "launched", "source", [2, 64, 1], 16),
        (&result, "bounded", "launch-bounds", [32, 4, 1], 4),
        (&result, "plain", "thread-indices", [32, 8, 1], 4),
        (&given, "launched", "given", [4, 8, 2], 8),
    ] {
        let function = function(result, kernel);
        assert_eq!(function["block"]["from"], origin);
        assert_eq!(function["block"]["shapes"][0], json!(first));
        assert_eq!(function["accesses"][0]["per_request"], sectors, "{kernel}");
    }
    let report = project.run("analyze shapes.cubin -f launched").stdout;
    assert_has(
        &report,
        &["2×64 threads (from the launch in the source)", "16 sectors"],
    );
    for wrong in ["0", "32,33", "1,2,3,4", "32x8", "1,1,65"] {
        let run = project.run(&format!("analyze shapes.cubin --block {wrong}"));
        assert_has(&run.assert_status(2).stderr, &["--block"]);
    }
}

#[test]
fn a_cost_that_depends_on_the_shape_is_null_until_the_shape_is_known() {
    let project = Project::new();
    project.copy("kernels/timed");
    let costs = |flags: &str| {
        let command = format!("analyze bank_conflict.cu --arch 90 {flags}");
        costs_at(&project.json(&command, 0), &json!(10), |it| {
            it["space"] == "shared"
        })
    };
    assert_eq!(costs(""), [None]);
    assert_eq!(costs("--block 32,8"), [Some(32.0)]);
}
