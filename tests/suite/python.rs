//! Python sources, compiled by the real Numba and Triton. They are in `tests/fixtures/python`.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::{Project, Run, assert_has, codes, items, python_environment, text, words_of};

const SCALE: &str = "--instantiate 'scale(*fp32, i32, BLOCK=256, num_warps=8)'";
const MATMUL: &str = "--instantiate 'matmul(*fp16, *fp16, *fp16, i32:16, i32:16)'";

fn project() -> Project {
    let project = Project::new().with_variable("VIRTUAL_ENV", python_environment());
    project.copy("python");
    project
}

fn names(result: &Value) -> Vec<&str> {
    let mut names = Vec::from_iter(
        items(result, "functions")
            .iter()
            .map(|it| text(it, "demangled")),
    );
    names.sort_unstable();
    names
}

#[test]
fn a_numba_kernel_is_linked_with_its_files_for_the_signature_of_its_decorator() {
    let project = project();
    let linked = project.run("link with_numba.py --trust").assert_status(0);
    assert_has(&linked.stdout, &[".entry _Z4ease5Array", "0f40400000"]);
    assert!(!linked.stdout.contains("call"), "{}", linked.stdout);
    assert_has(
        &linked.stderr,
        &["no signature for halve", "'halve(float32[:, ::1])'"],
    );
    assert!(!project.path("__pycache__").exists());

    project.edit("smooth.cu", "extern \"C\" ", "");
    let mismatch = project.json("link with_numba.py --trust", 1);
    assert_eq!(codes(&mismatch)[0], "extern-c-mismatch");

    project
        .copy("python")
        .nvidia("nvcc", "-ptx -rdc=true -arch=sm_90 smooth.cu");
    project.edit("with_numba.py", "smooth.cu", "smooth.ptx");
    let without_lto = project.json("link with_numba.py --trust", 0);
    assert_has(
        &words_of(&without_lto, "non-lto-input"),
        &["smooth.ptx", "smooth"],
    );
}

#[test]
fn a_numba_finding_is_on_its_python_line_in_numbas_words() {
    let project = project();
    let command = "analyze with_numba.py --trust --instantiate 'halve(float32[:, ::1])' --block 32,8 --all-findings";
    let result = project.json(command, 0);
    assert_has(
        &words_of(&result, "accidental-double"),
        &["with_numba.py", "float32(0.5)"],
    );
    assert_has(&words_of(&result, "uncoalesced-access"), &["cuda.grid"]);
}

#[test]
fn numba_kernels_with_other_options_are_linked_apart() {
    let project = project();
    let decorator =
        "@cuda.jit('void(float32[:, ::1])', fastmath=True, max_registers=32)\ndef halve";
    project.edit("with_numba.py", "@cuda.jit\ndef halve", decorator);
    let linked = project.json("link with_numba.py --trust", 0);
    assert_has(
        &words_of(&linked, "built-apart"),
        &["halve(float32[:, ::1])"],
    );
    let listed = project.json("functions with_numba.py --trust", 0);
    assert_eq!(
        (names(&listed).len(), codes(&listed).len()),
        (2, 0),
        "{listed:#}"
    );
}

#[test]
fn a_triton_kernel_has_its_stages_its_warps_and_its_shared_memory() {
    let project = project();
    let lazy = project.json("compat with_triton.py --trust --arch 90", 1);
    assert_has(
        &words_of(&lazy, "kernel-not-instantiated"),
        &[
            "scale and matmul",
            "'scale(*fp32, i32, BLOCK=256, num_warps=8)'",
        ],
    );

    let both = project.json(
        &format!("analyze with_triton.py --trust {SCALE} {MATMUL}"),
        0,
    );
    let [matmul, scale] = ["matmul", "scale"].map(|name| {
        items(&both, "functions")
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
    });
    assert_eq!(scale["occupancy"]["block"], 256);
    assert_eq!(
        (&scale["dynamic_shared"], &matmul["dynamic_shared"]),
        (&0.into(), &32768.into())
    );
    assert_eq!(matmul["occupancy"]["blocks"], 6);

    let ir = project.run(&format!(
        "show with_triton.py --trust {SCALE} --stage ttgir"
    ));
    assert_has(
        &ir.stdout,
        &["tt.func public @scale", "\"ttg.num-warps\" = 8"],
    );
    let source = project.run(&format!("show with_triton.py --trust {SCALE} --source"));
    assert_has(&source.stdout, &["tl.store(x_ptr + at", "STG"]);
}

#[test]
fn triton_kernels_that_share_a_cubin_have_the_code_that_each_has_alone() {
    let project = project();
    for (name, instances) in [
        ("scale", SCALE),
        ("matmul", MATMUL),
        ("both", &format!("{SCALE} {MATMUL}")),
    ] {
        project
            .run(&format!(
                "compile with_triton.py --trust {instances} -o {name}.cubin"
            ))
            .assert_status(0);
    }
    for name in ["scale", "matmul"] {
        let [alone, shared] = [name, "both"].map(|file| {
            let text = project
                .run(&format!("show {file}.cubin --sass -f {name}"))
                .stdout;
            let instructions = text
                .lines()
                .filter(|line| line.contains("/*") && !line.contains(".L_"));
            Vec::from_iter(instructions.map(str::to_owned))
        });
        assert!(alone.len() > 10 && alone == shared, "{name}");
    }
}

#[test]
fn a_sweep_says_which_configurations_fit_and_which_spill() {
    let project = project();
    let sweep = format!("sweep with_triton.py --trust {MATMUL} --vary config=all --arch sm_90");
    let table = project.run(&sweep).assert_status(0).stdout;
    let row = |number: u32| {
        table
            .lines()
            .find(|it| it.contains(&format!("config={number} BM=")))
            .unwrap()
    };
    assert!(
        row(2).contains(" yes ") && row(3).contains(" no "),
        "{table}"
    );

    let large =
        "'matmul(*fp16, *fp16, *fp16, i32:16, i32:16, BM=128, BN=256, num_warps=8, num_stages=4)'";
    let compat = |arch, status| {
        project.json(
            &format!("compat with_triton.py --trust --instantiate {large} --arch {arch}"),
            status,
        )
    };
    compat("sm_90", 0);
    assert_has(&compat("sm_86", 1).to_string(), &["bytes of shared memory"]);
}

#[test]
fn an_autotuner_that_wraps_a_kernel_is_swept_without_the_other_kernels() {
    let project = project();
    project.write(
        "wrapped.py",
        "import triton, triton.language as tl
@triton.jit
def base(x: tl.pointer_type(tl.float32), B: tl.constexpr):
    tl.store(x + tl.arange(0, B), 1.0)
tuned = triton.autotune([triton.Config({'B': 128}), triton.Config({'B': 1024})], key=[])(base)
@triton.jit
def bystander(x: tl.pointer_type(tl.float32)):
    tl.store(x, 2.0)
",
    );
    let listed = project.json("functions wrapped.py --trust", 0);
    assert_eq!(names(&listed), ["base", "bystander"]);
    assert_eq!(items(&listed, "diagnostics").len(), 0);
    let swept = project
        .run("sweep wrapped.py --trust --vary config=all")
        .assert_status(0);
    assert_has(&swept.stdout, &["B=128", "B=1024"]);
    assert!(!swept.stdout.contains("bystander"), "{}", swept.stdout);
}

#[test]
fn a_recording_gives_the_signatures_and_keeps_the_sources() {
    let project = project();
    project.write("run.py", r#"
import triton, with_triton
from triton.backends.compiler import GPUTarget
types = {"x_ptr": "*fp16", "n": "i32", "BLOCK": "constexpr"}
source = triton.compiler.ASTSource(with_triton.scale, types, {"BLOCK": 256}, {(0,): [["tt.divisibility", 16]]})
triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 8})
"#);
    let python = python_environment().join("bin/python");
    project
        .run(&format!("record -o rec -- {} -B run.py", python.display()))
        .assert_status(0);
    let same = project.run("diff with_triton.py rec --trust --instantiate rec");
    assert_has(&same.assert_status(0).stdout, &["1 same (identical)"]);

    project.edit("with_triton.py", "* 2, mask", "* 3, mask");
    assert_has(
        &project.run("show rec -f scale --source").stdout,
        &["* 2, mask"],
    );
}

#[test]
fn a_recording_gives_signs_options_and_compound_types_or_names_what_it_lacks() {
    let project = project();
    project.write(
        "signs.py",
        r#"
import triton, triton.language as tl
@triton.jit
def shift(x, y, z, n, B: tl.constexpr = 128):
    at = tl.arange(0, B)
    tl.store(x + at, tl.load(x + at) >> 4, mask=at < n)
    tl.store(y + at, tl.load(y + at) >> 4)
    tl.store(z + at, tl.load(y + at) * 0.5)
if __name__ == "__main__":
    types = {"x": "*u8", "y": "*i8", "z": "*u16", "n": "u32", "B": "constexpr"}
    source = triton.compiler.ASTSource(shift, types, {"B": 128})
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    triton.compile(source, target=target, options={"maxnreg": 32})
"#,
    );
    project.write(
        "kinds.py",
        r#"
import numpy
from numba import cuda, from_dtype, types
@cuda.jit
def wait(a, b):
    cuda.syncthreads()
if __name__ == "__main__":
    for pair in [
        (types.Array(types.float32, 1, "C", readonly=True), types.UniTuple(types.int64, 2)),
        (types.CPointer(types.float32), types.Array(types.uint8, 0, "C")),
        (from_dtype(numpy.dtype([("x", "f4")]))[::1], types.int16),
    ]:
        cuda.compile(wait.py_func, pair, device=False, cc=(9, 0), abi="numba")
"#,
    );
    let python = python_environment().join("bin/python");
    for name in ["signs", "kinds"] {
        let record = format!("record -o {name} -- {} -B {name}.py", python.display());
        project.run(&record).assert_status(0);
    }
    assert_has(
        &String::from_utf8_lossy(&project.read("signs/signatures.txt")),
        &["x=*u8:1, y=*i8:1, z=*u16:1, n=u32", "maxnreg=32"],
    );
    let same = project.run("diff signs.py signs --trust --instantiate signs");
    assert_has(&same.assert_status(0).stdout, &["1 same (identical)"]);

    let result = project.json("functions kinds.py --trust --instantiate kinds", 0);
    assert_has(
        &names(&result).join("\n"),
        &["readonly", "UniTuple", "float32_2a"],
    );
    assert_has(
        &words_of(&result, "kernel-not-instantiated"),
        &["Record", "left out"],
    );
}

#[test]
fn guessed_signatures_compile_and_a_wrong_one_fails_on_its_line() {
    let project = project();
    project.write(
        "lookup.py",
        "from numba import cuda
from numba.cuda.random import xoroshiro128p_uniform_float32
@cuda.jit
def gather(out, rows, index, states):
    i = cuda.grid(1)
    for j in range(rows.shape[1]):
        out[i] += rows[index[i]][j] * xoroshiro128p_uniform_float32(states, i)
alias = gather
",
    );
    project.write(
        "act.py",
        "import triton, triton.language as tl
@triton.jit
def act(X, Idx, ACT: tl.constexpr, KIND: tl.constexpr, BLOCK: tl.constexpr):
    x = tl.load(X + tl.load(Idx) + tl.arange(0, BLOCK)).to(KIND)
    if ACT == 'relu':
        x = tl.maximum(x, 0)
    tl.store(X + tl.arange(0, BLOCK), x)
",
    );
    for (file, guess) in [
        (
            "lookup.py",
            "gather(float32[::1], float32[:, ::1], int32[::1], xoroshiro128p_type[::1])",
        ),
        (
            "act.py",
            "act(*fp32, *i32, ACT='relu', KIND=tl.float32, BLOCK=64)",
        ),
    ] {
        assert_has(
            &project.run(&format!("functions {file} --trust")).stderr,
            &[guess],
        );
        let result = project.json(
            &format!("functions {file} --trust --instantiate \"{guess}\""),
            0,
        );
        assert_eq!(names(&result).len(), 1);
        assert_eq!(items(&result, "diagnostics").len(), 0);
    }
    let wrong = "gather(float32[::1], float32[:, ::1], float32[::1], xoroshiro128p_type[::1])";
    let failed = project.run(&format!(
        "functions lookup.py --trust --instantiate '{wrong}'"
    ));
    assert_has(&failed.assert_status(1).stderr, &["lookup.py:7"]);
}

#[test]
fn an_option_reaches_a_numba_kernel_or_is_named() {
    let project = project();
    project.write(
        "ratio.py",
        "from numba import cuda
@cuda.jit('void(float32[::1])')
def ratio(x):
    x[0] = x[1] / x[2]
",
    );
    let ptx =
        |options: &str| project.run(&format!("link ratio.py --trust --emit ptx -o - {options}"));
    assert_has(&ptx("").stdout, &["div.rn"]);
    for option in ["--use-fast-math", "-D fastmath=True"] {
        let fast = ptx(option);
        assert!(fast.stdout.contains("div.") && !fast.stdout.contains("div.rn"));
        assert!(
            !fast.stderr.contains("option-not-applied"),
            "{}",
            fast.stderr
        );
    }
    assert_has(&ptx("-D TILE=3").stderr, &["option-not-applied", "TILE"]);
}

#[test]
fn nothing_is_imported_without_a_yes() {
    let project = project();
    project.write(
        "k.py",
        "open('ran', 'w')\nif __name__ == '__main__':\n    open('main', 'w')\n",
    );
    project.write("json.py", "open('shadow', 'w')\n");
    project.write("set.toml", "version = 2\ninputs = [\"k.py\"]\n");
    for command in [
        "functions k.py",
        "link k.py smooth.cu",
        "link set.toml",
        "compile k.py",
    ] {
        assert_eq!(
            codes(&project.json(command, 2))[0],
            "untrusted-project",
            "{command}"
        );
    }
    assert!(!project.path("ran").exists());
    let trusted = project.json("functions k.py --trust", 0);
    assert_has(&words_of(&trusted, "no-kernel"), &["k.py"]);
    assert_eq!(
        ["ran", "main", "shadow"].map(|it| project.path(it).exists()),
        [true, false, false]
    );

    let signature = "halve(open('opened', 'w'))";
    let refused = project.json(
        &format!("link with_numba.py --trust --instantiate \"{signature}\""),
        2,
    );
    assert_has(&words_of(&refused, "usage"), &["not one of Numba's types"]);
    assert!(!project.path("opened").exists());
}

#[test]
fn each_failure_of_an_import_has_its_line_and_a_way_out() {
    let project = project();
    let launch = "from numba import cuda\nx = cuda.device_array(4)\n";
    let typing =
        "from numba import cuda\n@cuda.jit('void(float32[::1])')\ndef k(x):\n    x[0] = nowhere\n";
    let triton = "import triton\n@triton.jit\ndef k(x: '*fp32'):\n    y = 1\n    nowhere(x)\n";
    project.write("helper.py", "a = 1\nb = 2\nc = 1 / 0\n");
    for (source, code, place, words) in [
        (
            "\nimport helper\n",
            "import-error",
            "helper.py:3",
            "ZeroDivisionError",
        ),
        ("x = 1\ndef (\n", "import-error", "k.py:2", "SyntaxError"),
        (
            "import sys\nsys.exit(3)\n",
            "import-error",
            "k.py:2",
            "__main__",
        ),
        (
            "import no_such_package\n",
            "missing-package",
            "k.py:1",
            "no_such_package",
        ),
        (
            "import time\ntime.sleep(999)\n",
            "tool-timed-out",
            "k.py:2",
            "--timeout",
        ),
        ("import os\nos.abort()\n", "tool-crashed", "k.py:2", "Abort"),
        (launch, "import-needs-gpu", "k.py:2", "__main__"),
        (typing, "source-compile-error", "k.py:4", "nowhere"),
        (triton, "source-compile-error", "k.py:5", "nowhere"),
    ] {
        project.write("k.py", source);
        let limit = if code == "tool-timed-out" { 20 } else { 900 };
        let failed = project
            .run(&format!("functions k.py --trust --timeout {limit}"))
            .assert_status(1);
        assert_has(&failed.stderr, &[code, place, words, "help"]);
    }
    assert_eq!(project.litter(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_source_opens_as_people_save_it() {
    let project = project();
    let source = String::from_utf8(project.read("with_triton.py")).unwrap();
    for (name, text) in [
        (
            "mon noyau é.PY",
            format!("\u{FEFF}{}", source.replace('\n', "\r\n")),
        ),
        ("kernels", source.clone()),
        (
            "package/inner/k.py",
            format!("from ..sizes import N\n{source}"),
        ),
    ] {
        project
            .write("package/__init__.py", "")
            .write("package/inner/__init__.py", "");
        project
            .write("package/sizes.py", "N = 1\n")
            .write(name, text);
        let listed = project.json(&format!("functions '{name}' --trust {SCALE}"), 0);
        assert_eq!(names(&listed), ["scale"], "{name}");
    }
}

#[test]
fn the_workbench_asks_offers_a_signature_and_follows_an_imported_module() {
    let project = project();
    project.write(
        "factors.py",
        "import triton.language as tl\nFACTOR = tl.constexpr(2.5)\n",
    );
    project.edit(
        "with_triton.py",
        "import triton\n",
        "import triton\nfrom factors import FACTOR\n",
    );
    project.edit("with_triton.py", "* 2, mask", "* FACTOR, mask");
    let mut terminal = Terminal::start(&project, "with_triton.py", (200, 60));
    terminal
        .wait_for("Trust this file?")
        .press("y")
        .wait_for("press I");
    terminal
        .press("I")
        .wait_for("scale(*fp32, i32, BLOCK=256")
        .press("\r");
    terminal
        .wait_for(".reqntid 256")
        .press("7")
        .wait_for("tt.func public @scale");
    terminal
        .press("v")
        .wait_for("#blocked")
        .press("2")
        .wait_for("FMUL");

    project.edit("factors.py", "2.5", "1 / 0");
    terminal.wait_for("ZeroDivisionError").wait_for("FMUL");
    project.edit("factors.py", "1 / 0", "3.5");
    terminal.wait_for("Δ").wait_for(", 3.5");
    drop(terminal);
    Run::of(&mut project.command("functions with_triton.py")).assert_status(0);
}

#[test]
fn a_triton_file_has_a_table_of_architectures() {
    let project = project();
    let arguments = format!("with_triton.py --trust {SCALE}");
    let mut terminal = Terminal::start(&project, &arguments, (160, 40));
    terminal.wait_for(".reqntid 256").press("A");
    terminal.wait_for("sm_80   ✓").wait_for("sm_120  ✓");
}

#[test]
fn a_save_of_a_linked_source_reaches_a_numba_kernel() {
    let project = project();
    let mut terminal = Terminal::start(&project, "with_numba.py --trust", (140, 60));
    terminal.wait_for("✓ linked").wait_for("0f40400000");
    project.edit("smooth.cu", "3 - 2", "5 - 2");
    terminal.wait_for("Δ").wait_for("0f40A00000");
    terminal.press("2").wait_for("values[i] = smooth(");
}
