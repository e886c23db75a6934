//! The workbench and the subcommands make the same code of the same input.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::*;

/// Division and a call that is not inlined cost more registers in relocatable code.
const KERNEL: &str = "
    __device__ __noinline__ float soften(float x) { return 1.0f / sqrtf(x * x + 1e-3f); }
    __global__ void pull(const float *p, float *a, int n) {
        float sum = 0;
        for (int j = 0; j < n; j++) sum += soften(p[j] - p[threadIdx.x]) / p[j + 1];
        a[threadIdx.x] = sum;
    }";

/// Lists each kernel's name, registers and instructions, in the order of the names.
#[track_caller]
fn kernels(project: &Project, inputs: &str) -> Vec<String> {
    let result = project.json(&format!("analyze {inputs}"), 0);
    let functions = items(&result, "functions").iter();
    let describe = |f: &Value| format!("{} {} {}", f["name"], f["registers"], f["instructions"]);
    let mut kernels: Vec<_> = functions
        .filter(|f| f["kernel"] == true)
        .map(describe)
        .collect();
    assert!(!kernels.is_empty(), "{inputs}: {result:#}");
    kernels.sort();
    kernels
}

#[track_caller]
fn assert_workbench_agrees(project: &Project, inputs: &str, verdict: &str) {
    let _ = std::fs::remove_file(project.path("shown.cubin"));
    let mut terminal = Terminal::start(project, inputs, (200, 40));
    terminal.wait_for(verdict);
    terminal.press("w\x15shown.cubin\r").wait_for("Wrote");
    assert_eq!(
        kernels(project, "shown.cubin"),
        kernels(project, inputs),
        "{inputs}"
    );
}

#[test]
fn loose_files_give_the_same_code_everywhere() {
    let project = Project::new();
    project
        .write("k.cu", KERNEL)
        .write(
            "caller.cu",
            "__device__ int f(int); __global__ void k(int *p) { *p = f(*p); }",
        )
        .write("callee.cu", "__device__ int f(int x) { return 3 * x; }")
        .write("set.toml", "version = 2\ninputs = ['k.cu']");
    project.nvidia("nvcc", "-ptx -arch=sm_86 k.cu -o k.ptx");
    assert_workbench_agrees(&project, "k.cu --arch sm_86", "✓ compiled");
    assert_workbench_agrees(&project, "k.ptx", "✓ compiled");
    assert_workbench_agrees(&project, "k.ptx --maxrregcount 24", "✓ compiled");
    assert_workbench_agrees(&project, "caller.cu callee.cu", "✓ linked");
    assert_workbench_agrees(&project, "set.toml", "✓ linked");
}

#[test]
fn a_complete_ptx_file_is_assembled_as_ptxas_would() {
    let project = Project::new();
    project.write("k.cu", KERNEL);
    project.nvidia("nvcc", "-ptx -arch=sm_86 k.cu -o k.ptx");
    project.nvidia("ptxas", "-arch=sm_86 k.ptx -o k.cubin");
    assert_eq!(kernels(&project, "k.ptx"), kernels(&project, "k.cubin"));
    let swept = project.json("sweep k.ptx --vary maxrregcount=none,24", 0);
    let real = project.json("analyze k.cubin", 0);
    let first = &swept["variants"][0]["functions"][0];
    assert_eq!(first["registers"], real["functions"][0]["registers"]);

    // A file that needs another is still linked, and the link says what is missing.
    project.write(
        "open.cu",
        "extern __device__ int n; __global__ void k(int *p) { *p = n; }",
    );
    project.nvidia("nvcc", "-ptx -rdc=true -arch=sm_86 open.cu -o open.ptx");
    assert_eq!(
        codes(&project.json("analyze open.ptx", 1)),
        ["missing-definition"]
    );
}

#[test]
fn a_source_that_does_not_compile_is_not_a_failed_link() {
    let project = Project::new();
    project
        .write("broken.cu", "__global__ void k() { nothing(); }")
        .write("other.cu", "__global__ void other() {}");
    for inputs in ["broken.cu", "broken.cu other.cu"] {
        let run = project.run(&format!("link {inputs}")).assert_status(1);
        assert_has(&run.stderr, &["compile failed"]);
        let mut terminal = Terminal::start(&project, inputs, (120, 30));
        let screen = terminal.wait_for("✗ compile failed").text();
        assert!(!screen.contains("link failed"), "{screen}");
    }
}

#[test]
fn a_subcommand_finds_the_build_above_a_source() {
    let project = Project::new();
    let source = "#ifndef NAME\n#define NAME alone\n#endif\nextern \"C\" __global__ void NAME() {}";
    let command = "$NVCC -arch=sm_90 -DNAME=built -c src/k.cu -o k.o";
    project
        .write("src/k.cu", source)
        .database(&[project.entry("src/k.cu", command)]);
    let refused = project.json("functions src/k.cu", 2);
    assert_has(&words_of(&refused, "untrusted-project"), &["--no-project"]);
    for (flag, name) in [("--trust", "built"), ("--no-project", "alone")] {
        for command in ["functions", "link"] {
            let result = project.json(&format!("{command} src/k.cu {flag}"), 0);
            assert_eq!(result["functions"][0]["name"], name, "{command} {flag}");
        }
        assert_workbench_agrees(&project, &format!("src/k.cu {flag}"), "✓ compiled");
    }
}

#[test]
fn a_build_stands_for_its_sources_unless_its_objects_are_asked_for() {
    let project = Project::sample();
    let cmake = project.cmake();
    cmake("-G Ninja -B build -DLTO=OFF");
    cmake("--build build --target linked");
    let before = kernels(&project, "build --built-objects");
    let fresh = project.json("analyze build --built-objects", 0);
    assert_eq!(codes(&fresh), [""; 0]);

    let mut source = project.read("caller.cu");
    source.extend(b"\n__global__ void added(int *p) { *p = 1; }\n");
    project.write("caller.cu", source);
    assert_eq!(
        codes(&project.json("analyze build", 2)),
        ["untrusted-project"]
    );
    let after = kernels(&project, "build --trust");
    assert_eq!(after.len(), before.len() + 1);
    assert_eq!(kernels(&project, "caller.cu --trust"), after);
    assert_workbench_agrees(&project, "build --trust", "✓ linked");

    // Trust grants permission, and never selects other code.
    assert_eq!(kernels(&project, "build --built-objects --trust"), before);
    let stale = project.json("analyze build --built-objects", 0);
    assert_has(
        &words_of(&stale, "project-choice"),
        &["older than caller.cu"],
    );
}

#[test]
fn an_output_with_no_extension_is_ptx() {
    let project = Project::new();
    let run = project.write("k.cu", KERNEL).run("compile k.cu -o out");
    assert_has(&run.assert_status(0).stderr, &["relocatable"]);
    assert_has(
        &String::from_utf8(project.read("out")).unwrap(),
        &[".entry"],
    );
}

#[test]
fn an_option_for_sources_does_not_turn_a_ptx_file_into_a_link() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void k(float *p) { p[0] = p[1] / p[2]; }",
    );
    project.json("compile k.cu --arch 90 -o k.ptx", 0);
    let plain = project.json("analyze k.ptx", 0);
    let with_options = project.json("analyze k.ptx -D UNUSED --use-fast-math", 0);
    assert_eq!(with_options["functions"], plain["functions"]);
    assert_has(
        &words_of(&with_options, "option-not-applied"),
        &["--define"],
    );
}

#[test]
fn analyze_gives_the_reason_that_link_gives() {
    let project = Project::new();
    project.copy("cases/extern-c-mismatch");
    let result = project.json("analyze clip.cubin filter.ptx", 1);
    assert_eq!(codes(&result), ["extern-c-mismatch"]);
}

#[test]
fn a_sweep_passes_any_tuning_option_to_a_builds_nvcc() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void k(int *a, int *b) { *a += *b; *a += *b; }",
    );
    let command = format!(
        "-- {} -arch=sm_90 -restrict -c k.cu",
        crate::support::builds::nvcc()
    );
    let run = project.run(&format!("sweep --json --vary restrict {command}"));
    let result = run.assert_status(0).json();
    let loads = |row: usize| &result["variants"][row]["functions"][0]["opcodes"]["LDG"];
    assert_eq!([loads(0), loads(1)], [3, 2]);
    project.json("sweep k.cu --vary restrict", 2);
    project.json("sweep k.cu --vary fma=0,1 --vary fma=1,0", 2);
}
