//! `compile`, fatbins, linked LTO-IR, standard input, and what needs a GPU when there is none.

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{Project, assert_has, codes, items, text, words_of};

fn project(version: &str) -> Project {
    let project = Project::with_toolkit(version);
    project.copy("corpus/src");
    project
}

#[test]
fn what_compile_makes_links() {
    for version in ["12.1", "13.5"] {
        let project = project(version);
        for (file, kind) in [
            ("a.ltoir", "ltoir"),
            ("a.ptx", "ptx"),
            ("a.CUBIN", "cubin"),
            ("a", "ptx"),
        ] {
            assert_eq!(
                project.json(&format!("compile callee.cu --arch sm_80 -o {file}"), 0)["kind"],
                kind
            );
            assert_eq!(
                project.json(&format!("list {file}"), 0)["files"][0]["kind"],
                kind
            );
            assert_eq!(
                project.json(&format!("link caller.cu {file}"), 0)["arch"],
                "sm_80"
            );
        }
    }
}

#[test]
fn compile_writes_nothing_on_an_error_and_never_over_its_input() {
    let project = project("13.5");
    project
        .write(
            "bad.cu",
            "#include \"k.h\"\n__global__ void k(int *p) { *p = N; }",
        )
        .write("k.h", "");
    let failed = project.json("compile bad.cu -o bad.ptx", 1);
    assert_has(&words_of(&failed, "source-compile-error"), &["bad.cu:2"]);
    assert!(!project.path("bad.ptx").exists());
    assert_has(
        &project
            .run("compile bad.cu -DN=123")
            .assert_status(0)
            .stdout,
        &["123"],
    );
    for target in ["bad.cu", "k.h"] {
        assert_eq!(
            codes(&project.json(&format!("compile bad.cu -DN=1 --emit ptx -o {target}"), 2)),
            ["cannot-write"]
        );
    }
    assert_eq!(
        codes(&project.json("compile bad.cu -o bad.o", 2)),
        ["usage"]
    );
    assert_eq!(codes(&project.json("compile", 2)), ["usage"]);
}

#[test]
fn a_fatbin_has_every_architecture_or_is_not_written() {
    let project = project("13.5");
    let linked = project.json(
        "link caller.cu callee.cu --arch sm_80 --arch sm_90a --emit fatbin -o two",
        0,
    );
    assert_eq!(items(&linked, "targets").len(), 2);
    assert_has(
        &project.nvidia("cuobjdump", "-res-usage two").stdout,
        &["sm_80", "sm_90a", "apply"],
    );

    project
        .run("compile callee.cu --arch sm_90 -o callee.ltoir")
        .assert_status(0);
    let failed = project.json(
        "link caller.cu callee.ltoir --arch 90,80 -o three.fatbin",
        1,
    );
    assert_eq!(
        (&failed["linked"], &failed["targets"][0]["linked"]),
        (&json!(false), &json!(true))
    );
    assert!(!project.path("three.fatbin").exists());
    let table = project
        .run("link caller.cu callee.ltoir --arch 90,80")
        .assert_status(1)
        .stdout;
    assert_has(&table, &["sm_90  ✓ links", "sm_80  ✗ fails"]);
    assert_eq!(
        codes(&project.json("link caller.cu --arch 80,90 -o x.cubin", 2)),
        ["usage"]
    );
}

#[test]
fn nvfatbin_is_used_where_there_is_one() {
    let command = "link kernels.cu --arch 80,90 -o two.fatbin";
    project("12.4").json(command, 0);
    assert_has(
        &words_of(&project("12.1").json(command, 2), "missing-tool"),
        &["nvFatbin"],
    );
}

#[test]
fn linked_lto_ir_and_relocatable_cubins_link_again() {
    let project = project("13.5");
    for partial in ["part.ltoir", "part.cubin"] {
        project.json(&format!("link --relocatable caller.cu -o {partial}"), 0);
        let whole = project.json(&format!("link {partial} callee.cu"), 0);
        assert_eq!(whole["functions"][0]["name"], "apply");
    }
    project
        .run("compile callee.cu -o callee.ptx")
        .assert_status(0);
    let mixed = project.json("link caller.cu callee.ptx -o mixed.ltoir", 1);
    assert_has(&words_of(&mixed, "no-lto-ir"), &["callee.ptx"]);
    assert_eq!(
        codes(&project.json("link kernels.cu --no-lto -o k.ltoir", 1)),
        ["no-lto-ir"]
    );
}

#[test]
fn older_linkers_refuse_what_they_cannot_make() {
    for (version, arguments) in [
        ("13.0", "kernels.cu -o k.ltoir"),
        ("13.0", "--relocatable callee.cu"),
        ("12.9", "--relocatable --no-lto caller.cu"),
    ] {
        let refused = project(version).json(&format!("link {arguments}"), 1);
        assert_eq!(codes(&refused), ["unsupported-option"], "{arguments}");
    }
    project("13.0").json("link --relocatable --no-lto caller.cu", 0);
}

#[test]
fn a_dash_reads_standard_input() {
    let project = project("13.5");
    project.copy("corpus/13.4").write(
        "host.cu",
        "#include <cstdio>\n#include \"callee.cu\"\nint main() {}",
    );
    for file in [
        "callee.cu",
        "host.cu",
        "callee.ltoir",
        "callee.rdc.ptx",
        "callee.rdc.o",
    ] {
        let linked = project
            .pipe(file, "link caller.cu - --json")
            .assert_status(0)
            .json();
        assert_eq!(linked["functions"][0]["name"], "apply", "{file}");
    }
    let listed = project
        .pipe("librdc.a", "list - --json")
        .assert_status(0)
        .json();
    assert_eq!(text(&listed["files"][0], "path"), "<stdin>");
    assert_has(
        &project
            .pipe("callee.cu", "compile -")
            .assert_status(0)
            .stdout,
        &["_Z5scalefi"],
    );
    assert_has(
        &words_of(&project.json("link -", 1), "incomplete-file"),
        &["<stdin>"],
    );
}

#[test]
fn arguments_are_checked_against_the_kernel() {
    let project = project("13.5");
    for (arguments, words) in [
        ("pick -a i32[4]", "takes 3 arguments"),
        (
            "pick -a f32[4] -a i32[4] -a i8:1",
            "is int const*, and got f32[4]",
        ),
        ("pick -a i32[4] -a i64:7 -a i8:1", "parameter 2"),
        ("pick -a i32[4] -a i32[4] -a i32:1", "is char"),
        ("saxpy -a i32:4 -a i32:2 -a f32[4] -a f32[4]", "is a float"),
        (
            "saxpy -a i32[4] -a f32:2 -a f32[4] -a f32[4]",
            "parameter 1",
        ),
    ] {
        let refused = project.json(&format!("run kernels.cu --kernel {arguments}"), 2);
        assert_has(&words_of(&refused, "wrong-arguments"), &[words]);
    }
    assert_has(
        &words_of(&project.json("run kernels.cu", 2), "ambiguous-name"),
        &["saxpy", "pick<32>"],
    );
}

#[test]
fn with_no_gpu_each_feature_says_so() {
    let project = project("13.5");
    for command in [
        "run kernels.cu -k reverse -a f32[128]",
        "link kernels.cu --linker driver",
    ] {
        assert_eq!(codes(&project.json(command, 2)), ["no-gpu"], "{command}");
    }
    assert_has(&project.run("doctor").assert_status(0).stdout, &["No GPU"]);

    let mut terminal = Terminal::start(&project, "kernels.cu", (120, 30));
    terminal
        .wait_for("compiled in")
        .press("P")
        .wait_for("there is no usable GPU");
    terminal.press("Tdriver\r").wait_for("error[no-gpu]");
    terminal.press("\x13\r").wait_for("Saved");
    assert_has(
        &String::from_utf8_lossy(&project.read("kernels.toml")),
        &["linker = \"driver\""],
    );
    assert_eq!(codes(&project.json("link kernels.toml", 2)), ["no-gpu"]);
    project.json("link kernels.toml --linker nvjitlink", 0);
}

#[test]
fn one_table_compares_the_architectures() {
    let project = project("13.5");
    project
        .run("compile callee.cu --arch sm_86 -o callee.ltoir")
        .assert_status(0);
    let mut terminal = Terminal::start(&project, "caller.cu callee.ltoir", (120, 30));
    terminal
        .wait_for("linked in")
        .press("A")
        .wait_for("sm_120  ✓ links");
    insta::assert_snapshot!(terminal.snapshot());
}

#[test]
fn completions_and_the_man_page_know_the_commands() {
    let project = Project::without_toolkit();
    for command in [
        "completions bash",
        "completions zsh",
        "completions fish",
        "man",
    ] {
        assert_has(
            &project.run(command).assert_status(0).stdout,
            &["compat", "maxrregcount"],
        );
    }
    project.run("man -o pages").assert_status(0);
    assert_has(
        &String::from_utf8_lossy(&project.read("pages/fatscope-run.1")),
        &["Threads per block"],
    );
}
