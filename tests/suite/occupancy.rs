//! What the occupancy of `analyze` assumes, and the advice that it holds back.

use serde_json::{Value, json};

use crate::analyze::function;
use crate::support::{ALL_TOOLKITS, Project, assert_has};

const HUNGRY: &str = "float held[80];
    for (int i = 0; i < 80; i++) held[i] = out[i * n + threadIdx.x];
    #pragma unroll 1
    for (int pass = 0; pass < n; pass++)
        for (int i = 0; i < 80; i++) held[i] = held[i] * held[(i + 1) % 80] + 1.f;
    for (int i = 0; i < 80; i++) out[i * n + threadIdx.x] = held[i];";

/// Builds a kernel that its registers limit, with these attributes and this start of its body.
fn hungry(attributes: &str, start: &str) -> Project {
    let project = Project::new();
    let source = format!(
        "extern \"C\" __global__ void {attributes} k(float *out, int n) {{ {start}\n{HUNGRY} }}"
    );
    project.write("k.cu", source);
    project.nvidia("nvcc", "-cubin -gencode arch=compute_90a,code=sm_90a k.cu");
    project
}

/// The occupancy in JSON, and the report on one line.
fn analyzed(project: &Project, flags: &str) -> (Value, String) {
    let command = format!("analyze k.cubin {flags}");
    let occupancy = project.json(&command, 0)["functions"][0]["occupancy"].clone();
    let report = project.run(&command).stdout;
    (
        occupancy,
        Vec::from_iter(report.split_whitespace()).join(" "),
    )
}

#[test]
fn dynamic_shared_memory_is_told_from_static_whatever_made_the_cubin() {
    let check = |result: Value, what: &str| {
        let kernels = ["only_dynamic", "both", "only_static", "neither"];
        let uses = kernels.map(|name| &function(&result, name)["uses_dynamic_shared"]);
        assert_eq!(json!(uses), json!([true, null, false, false]), "{what}");
    };
    for version in ALL_TOOLKITS {
        let project = Project::with_toolkit(version);
        project.copy("code");
        for arch in [80, 90] {
            let whole = format!("analyze shared_memory.cu --arch {arch}");
            check(project.json(&whole, 0), &format!("{version} sm_{arch}"));
            project.write("other.cu", "__device__ int unused() { return 1; }");
            let link = format!("link shared_memory.cu other.cu --arch {arch} -o k.cubin");
            project.run(&link).assert_status(0);
            check(
                project.json("analyze k.cubin", 0),
                &format!("{version} {link}"),
            );
        }
    }
}

#[test]
fn unknown_dynamic_shared_memory_gives_a_bound_and_no_advice() {
    let start =
        "extern __shared__ int sizes[]; sizes[threadIdx.x] = n; __syncthreads(); n = sizes[0];";
    let project = hungry("", start);
    let (unknown, report) = analyzed(&project, "");
    assert!(unknown["upper_bound"] == true && unknown["registers_to_gain"].is_null());
    assert_has(
        &report,
        &[
            "occupancy at most ",
            "256 threads, a guess",
            "carve-out, 228 KB",
            "--shared",
        ],
    );
    assert!(!report.contains("would gain") && !report.contains("by block size"));

    let (known, report) = analyzed(&project, "--shared 0");
    assert!(known["upper_bound"] == false && known["registers_to_gain"].is_u64());
    assert_has(
        &report,
        &[
            "0 B of dynamic shared memory",
            "would gain",
            "by block size",
        ],
    );
}

#[test]
fn a_kernel_with_setmaxnreg_is_not_told_to_save_registers() {
    let (plain, report) = analyzed(&hungry("__launch_bounds__(384)", ""), "");
    assert!(plain["registers_to_gain"].is_u64());
    assert_has(&report, &["384 threads, from the launch bounds"]);

    let start = r#"asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");"#;
    let (roles, report) = analyzed(&hungry("__launch_bounds__(384, 1)", start), "");
    assert_eq!(roles["limited_by"], json!(["registers"]));
    assert!(roles["setmaxnreg"] == true && roles["registers_to_gain"].is_null());
    assert_has(&report, &["setmaxnreg moves registers"]);
}

#[test]
fn only_the_required_block_size_has_a_figure() {
    let with_bound = |directive: &str| {
        let project = Project::new();
        let kernel = format!(".visible .entry k() {directive} {{ ret; }}");
        project.write(
            "k.ptx",
            format!(".version 8.0\n.target sm_90\n.address_size 64\n{kernel}"),
        );
        project.nvidia("ptxas", "-arch=sm_90 k.ptx -o k.cubin");
        project
    };
    assert_has(&analyzed(&with_bound(".maxntid 128"), "").1, &["64: 100"]);
    let project = with_bound(".reqntid 32, 4");
    let (required, report) = analyzed(&project, "");
    assert!(required["block"] == 128);
    assert!(!report.contains("64: "), "{report}");
    let (other, report) = analyzed(&project, "--block 64");
    assert_eq!(other["blocks"], 0);
    assert_has(&report, &["cannot launch, as the kernel requires 128"]);
}

#[test]
fn clusters_make_the_figure_a_bound() {
    let (pairs, report) = analyzed(&hungry("__cluster_dims__(2, 1, 1)", ""), "");
    assert!(pairs["cluster"] == 2 && pairs["upper_bound"] == true);
    assert_has(&report, &["at most ", "each cluster of 2 blocks"]);
    let (_, report) = analyzed(&hungry("__cluster_dims__(4, 4, 1)", ""), "");
    assert_has(&report, &["NonPortableClusterSizeAllowed"]);
    let (too_large, report) = analyzed(&hungry("__cluster_dims__(8, 4, 1)", ""), "");
    assert!(too_large["blocks"] == 0 && too_large["registers_to_gain"].is_null());
    assert_has(&report, &["a cluster of 32 blocks cannot launch"]);
}
