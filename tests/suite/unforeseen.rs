//! Link trouble that takes more than one of the folders of `cases` to show.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::{Project, assert_has, codes, items, text, words_of};

fn sorted_codes(result: &Value) -> Vec<&str> {
    let mut all = codes(result);
    all.sort_unstable();
    all
}

/// Inlined into one kernel, the two labels clash. Each file is sound by itself.
fn project_with_a_clash() -> Project {
    let project = Project::new();
    for name in ["left", "right"] {
        project.write(
            &format!("{name}.cu"),
            format!("__device__ void {name}() {{ asm volatile(\"again:\"); }}"),
        );
    }
    for name in ["a", "b", "c"] {
        project.write(
            &format!("{name}.cu"),
            format!("__global__ void {name}(int *p) {{ *p = 1; }}"),
        );
    }
    project.write(
        "k.cu",
        "__device__ void left(), right(); __global__ void k() { left(); right(); }",
    );
    project
}

const WITH_A_CLASH: &str = "a.cu left.cu b.cu k.cu c.cu right.cu";

#[test]
fn a_failure_with_no_rule_is_narrowed_and_written_out() {
    let project = project_with_a_clash();
    let result = project.json(&format!("link {WITH_A_CLASH} --bug-report report"), 1);
    assert_has(
        &words_of(&result, "linker-error"),
        &["smallest set that fails like this is left.cu, k.cu and right.cu"],
    );
    assert_has(
        &String::from_utf8(project.read("report/README.txt")).unwrap(),
        &["nvJitLink", "-lto", "again"],
    );
    assert_has(
        &words_of(&project.json("link report/link.toml", 1), "linker-error"),
        &["again", "1-left.ltoir"],
    );
    assert_has(
        &words_of(
            &project.json(&format!("link {WITH_A_CLASH} --bug-report report"), 2),
            "cannot-write",
        ),
        &["exists"],
    );
}

#[test]
fn one_key_writes_the_bug_report() {
    let project = project_with_a_clash();
    let mut terminal = Terminal::start(&project, WITH_A_CLASH, (140, 36));
    terminal
        .wait_for("press f to write a bug report")
        .press("f")
        .wait_for("wrote 3 inputs");
    assert!(project.path("bug-report-1/link.toml").exists());
}

#[test]
fn an_unreadable_input_hides_no_other_fault() {
    let project = Project::new();
    project
        .copy("cases/ptx-version-too-old-to-link")
        .copy("cases/extern-c-mismatch")
        .copy("cases/shuffle-without-sync");
    project.write("empty.o", "").write(
        "lone.cu",
        "__device__ int gone(); __global__ void lone(int *p) { *p = gone(); }",
    );
    project
        .write("c.cu", "extern \"C\" __device__ int f() { return 1; }")
        .write(
            "cpp.cu",
            "__device__ int f(); __global__ void k(int *p) { *p = f(); }",
        );
    let result = project.json(
        "link empty.o absent.o legacy.ptx c.cu cpp.cu lone.cu delta.cu prefix.ltoir",
        1,
    );
    assert_eq!(
        sorted_codes(&result),
        [
            "extern-c-mismatch",
            "incomplete-file",
            "non-lto-input",
            "ptx-too-old",
            "unreadable-file",
            "unsynchronized-warp-instruction"
        ]
    );
    let doubtful = items(&result, "diagnostics")
        .iter()
        .find(|d| d["code"] == "missing-definition")
        .unwrap();
    assert_eq!(doubtful["severity"], "note");
    assert_has(text(doubtful, "message"), &["gone()"]);
}

#[test]
fn the_assembler_is_asked_which_target_has_an_instruction() {
    let project = Project::new();
    project.write("k.cu", "__global__ void k(int *p) { asm volatile(\"tcgen05.fence::before_thread_sync;\"); *p = 1; }");
    project.nvidia(
        "nvcc",
        "-dc -ltoir -gencode arch=compute_100f,code=lto_100f k.cu -o k.ltoir",
    );
    assert_has(
        &words_of(
            &project.json("link k.ltoir", 1),
            "instruction-not-on-target",
        ),
        &["--arch sm_100f"],
    );
    assert_has(
        &project.run("show k.ltoir").assert_status(0).stdout,
        &["tcgen05"],
    );
    project.write(
        "w.cu",
        "__global__ void w() { asm volatile(\"wgmma.fence.sync.aligned;\"); }",
    );
    for lto in ["--lto", "--no-lto"] {
        assert_has(
            &words_of(
                &project.json(&format!("link w.cu --arch sm_90 {lto}"), 1),
                "instruction-not-on-target",
            ),
            &["w.cu:1", "--arch sm_90a"],
        );
    }
}

#[test]
fn old_ptx_is_told_what_it_needs() {
    let project = Project::new();
    let ptx = |header: &str, body: &str| {
        format!(
            ".version {header}\n.address_size 64\n.visible .entry k() {{ .reg .b32 %r<2>; {body} ret; }}"
        )
    };
    project
        .write("new.ptx", ptx("7.0\n.target sm_90", ""))
        .write(
            "old.ptx",
            ptx("6.0\n.target sm_50", "shfl.up.b32 %r1, %r0, 1, 0;"),
        );
    assert_has(
        &words_of(&project.json("link new.ptx", 1), "ptx-too-old"),
        &["7.0", "7.8"],
    );
    let result = project.json("link old.ptx --arch sm_80", 0);
    assert_eq!(codes(&result), ["unsynchronized-warp-instruction"]);
    project.copy("cases/ptx-32-bit");
    assert_eq!(
        codes(&project.json("link shade.cu sum3.ptx --arch sm_80 --no-lto", 1)),
        ["ptx-32-bit"]
    );
}

#[test]
fn copies_of_an_inline_variable_are_compared_across_kinds() {
    let project = Project::new();
    let source = |kernel: &str, value: &str| {
        format!(
            "inline __device__ float gains[2] = {{1, {value}}};
__global__ void {kernel}(float *p) {{ *p = gains[threadIdx.x]++; }}"
        )
    };
    project
        .write("a.cu", source("a", "2"))
        .write("b.cu", source("b", "2"))
        .write("c.cu", source("c", "3"));
    project.nvidia("nvcc", "-dc -cubin -arch=sm_90 a.cu");
    assert!(codes(&project.json("link a.cubin b.cu --no-lto", 0)).is_empty());
    assert_has(
        &words_of(
            &project.json("link a.cubin c.cu --no-lto", 0),
            "weak-definitions-differ",
        ),
        &["gains", "different initial values"],
    );
    assert_eq!(
        codes(&project.json("link b.cu c.cu --lto", 0)),
        ["weak-definitions-differ"]
    );
}

#[test]
fn a_copy_that_has_inlined_its_callee_is_no_other_copy() {
    let project = Project::new();
    project.write("h.cuh", "__device__ float inner(float); __noinline__ inline __device__ float outer(float x) { return inner(x) + 1; }");
    project.write("a.cu", "#include \"h.cuh\"\n__device__ float inner(float x) { return x * x; } __global__ void a(float *p) { *p = outer(*p); }");
    project.write(
        "b.cu",
        "#include \"h.cuh\"\n__global__ void b(float *p) { *p = outer(*p); }",
    );
    for lto in ["--lto", "--no-lto"] {
        assert!(codes(&project.json(&format!("link a.cu b.cu {lto}"), 0)).is_empty());
    }
}

#[test]
fn the_neighbour_that_defines_all_that_is_missing_is_offered_for_all() {
    let project = Project::new();
    project.write("a.cu", "extern \"C\" __device__ float wind(float);\nextern __device__ float gravity;\n__global__ void k(float *p) { *p = wind(gravity); }");
    project.write(
        "b.cu",
        "__device__ double gravity;\n__device__ float wind(float x) { return x; }",
    );
    project.write(
        "g.cu",
        "__device__ float gravity;\nextern \"C\" __device__ float wind(float x) { return x; }",
    );
    let advice = words_of(&project.json("link a.cu", 1), "missing-definition");
    assert!(
        advice.contains("g.cu") && !advice.contains("b.cu"),
        "{advice}"
    );
}
