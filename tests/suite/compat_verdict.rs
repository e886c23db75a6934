//! The verdict of `compat`: what it covers, and which GPUs it names.

use serde_json::{Value, json};

use crate::compat::{WORK, compile, status};
use crate::support::terminal::Terminal;
use crate::support::{Project, Run, assert_has, codes, items, made_up, text, words_of};

/// Checks that the status, `compatible` and the last line all follow the verdict.
#[track_caller]
fn expect(project: &Project, arguments: &str, outcome: &str) -> Value {
    let run = project.run(&format!("compat {arguments} --json"));
    let run = run.assert_status(i32::from(outcome != "pass"));
    let result = run.json();
    assert_eq!(result["verdict"]["outcome"], outcome, "{result:#}");
    assert_eq!(result["compatible"], outcome == "pass");
    let last = run.stderr.lines().last().unwrap();
    assert!(last.starts_with(&format!("{outcome}: ")), "{last}");
    result
}

fn host_tool(project: &Project, program: &str, arguments: &str) {
    Run::of(&mut project.command_of(program, arguments)).assert_status(0);
}

/// Builds `fits.o` for sm_90 and `old.o` for sm_80, each with a kernel of its own.
fn two_objects() -> Project {
    let project = Project::new();
    project
        .write("fits.cu", WORK)
        .write("old.cu", WORK.replace("work", "old"));
    compile(&project, "-c -Xcompiler -fPIC fits.cu", "sm_80 sm_90");
    compile(&project, "-c -Xcompiler -fPIC old.cu", "sm_80");
    project
}

#[test]
fn ptx_is_unknown_without_a_ptxas_that_knows_it_and_the_gpu() {
    let module = made_up::ptx(["k".to_owned()], 1);
    let project = Project::without_toolkit();
    project.write("k.ptx", &module);
    let result = expect(&project, "k.ptx --arch sm_90", "incomplete");
    assert_has(
        &words_of(&result, "unknown-on-gpu"),
        &["ptxas", "--toolkit"],
    );
    assert_eq!(result["files"][0]["needs_driver"], 525);

    let project = Project::new();
    project
        .write("k.ptx", &module)
        .write("new.ptx", module.replace("8.0", "19.0"))
        .write("old.ptx", module.replace("sm_80", "sm_60"));
    expect(&project, "k.ptx --arch sm_90", "pass");
    expect(&project, "k.ptx --arch sm_130", "incomplete");
    expect(&project, "new.ptx --arch sm_90", "incomplete");
    let result = expect(&project, "old.ptx --arch sm_70", "incomplete");
    assert_has(&words_of(&result, "unknown-on-gpu"), &["setup --cuda 12.9"]);
}

#[test]
fn damage_at_the_end_of_a_cubin_is_found() {
    let project = Project::new();
    let steps = (1..=40).map(|n| {
        format!(
            "__global__ void step{n}(volatile float *p) {{\n#pragma unroll
            for (int i = 0; i < 150; i++) p[i * {n}] = p[i + {n}] * {n}.5f; }}\n"
        )
    });
    project.write("k.cu", String::from_iter(steps));
    compile(&project, "-cubin k.cu", "sm_90");
    assert!(project.read("k.cubin").len() > 256 << 10);
    for compression in ["--compress-all", "--compress=false"] {
        let image = "--image3=kind=elf,sm=90,file=k.cubin";
        project.nvidia(
            "fatbinary",
            &format!("--create=k.fatbin {compression} {image}"),
        );
        expect(&project, "k.fatbin --arch sm_90", "pass");
        let sound = project.read("k.fatbin");
        let tenth = sound.len() / 10;
        for lost in [6 * tenth..8 * tenth, 9 * tenth..sound.len()] {
            let mut bytes = sound.clone();
            bytes[lost].fill(0);
            project.write("hurt.fatbin", bytes);
            let result = expect(&project, "hurt.fatbin --arch sm_90", "incomplete");
            assert_eq!(result["verdict"]["unchecked"][0]["code"], "damaged-file");
        }
    }
}

#[test]
fn code_in_host_data_counts_on_the_command_line_and_on_the_screen() {
    let project = two_objects();
    compile(&project, "-cubin old.cu", "sm_80");
    host_tool(
        &project,
        "ld",
        "-r -z noexecstack -b binary old.cubin -o data.o",
    );
    host_tool(&project, "g++", "-shared fits.o data.o -o mixed.so");
    expect(&project, "mixed.so --arch sm_80", "pass");
    expect(&project, "mixed.so --arch sm_90", "fail");

    let mut terminal = Terminal::start(&project, "mixed.so", (130, 30));
    terminal.wait_for("work(").press("6a90\r");
    terminal.wait_for("On sm_90, 2 kernels: 1 as SASS, 0 by JIT from PTX, 1 with no code");
}

#[test]
fn ptx_in_host_data_ends_where_its_code_does_and_may_be_a_template() {
    let project = Project::new();
    let module = made_up::ptx(["k".to_owned()], 1);
    for (text, outcome) in [
        (module.clone() + "`'", "pass"),
        (module.replace("add.u32", "OPERATION"), "incomplete"),
    ] {
        project.write("data.c", format!("const char code[] = {text:?};"));
        host_tool(&project, "gcc", "-shared data.c -o lib.so");
        expect(&project, "lib.so --arch sm_90", outcome);
    }
}

#[test]
fn the_gpu_tab_asks_ptxas_too() {
    let project = Project::new();
    project.write("k.cu", WORK.replace("{", "{ asm(\"no.such;\");"));
    compile(&project, "-c -Xcompiler -fPIC k.cu", "compute_80");
    host_tool(&project, "g++", "-shared k.o -o k.so");
    let mut terminal = Terminal::start(&project, "k.so", (130, 30));
    terminal.wait_for("k.so").wait_for("6 GPU").press("6a90\r");
    terminal.wait_for("its PTX does not compile");
}

#[test]
fn opaque_code_is_a_gap_only_if_nothing_else_is_usable() {
    let project = Project::new();
    project.write("k.cu", WORK);
    compile(&project, "-dc k.cu", "lto_80 sm_80");
    let result = expect(&project, "k.o --arch sm_80", "pass");
    assert!(codes(&result).is_empty());
    expect(&project, "k.o --arch sm_75", "fail");
    assert_eq!(status(&project, "k.o", "sm_90", "work"), "unknown");

    compile(&project, "-dc k.cu", "lto_80");
    let result = expect(&project, "k.o --arch sm_80", "incomplete");
    assert_eq!(result["verdict"]["unchecked"][0]["code"], "opaque-entries");
    expect(&project, "k.o", "incomplete");
}

#[test]
fn a_source_that_cannot_be_compiled_is_no_pass() {
    let project = Project::without_toolkit();
    project.write("k.cu", WORK);
    expect(&project, "k.cu --arch sm_90", "incomplete");
}

#[test]
fn a_folder_has_one_verdict_and_names_its_gpus() {
    let project = two_objects();
    for name in ["fits.o", "old.o"] {
        project.write(&format!("dist/{name}"), project.read(name));
    }
    assert_eq!(
        expect(&project, "dist --arch sm_80", "pass")["verdict"]["checked"],
        2
    );
    let shown = project.run("compat dist --arch sm_90").assert_status(1);
    assert_has(&shown.stdout, &["2 files on sm_90: 2 kernels: 1 as SASS"]);

    let result = expect(&project, "dist", "pass");
    assert_eq!(result["supported"], json!(["sm_80", "sm_86", "sm_89"]));
    let shown = project.run("compat fits.o").assert_status(0).stdout;
    assert_has(&shown, &["H100", "supports sm_80, sm_86, sm_89 and sm_90"]);

    compile(&project, "-cubin fits.cu -o dist/new.cubin", "sm_90");
    assert_eq!(expect(&project, "dist", "fail")["supported"], json!([]));
}

#[test]
fn a_gpu_that_needs_ptx_is_supported_only_if_ptxas_says_so() {
    let project = Project::new();
    project.write("k.cu", WORK);
    compile(&project, "-fatbin k.cu", "sm_100 compute_100");
    let supported = json!(["sm_100", "sm_103", "sm_110", "sm_120", "sm_121"]);
    assert_eq!(expect(&project, "k.fatbin", "pass")["supported"], supported);
    let result = expect(&project, "k.fatbin --toolkit none", "incomplete");
    assert_eq!(result["supported"], json!(["sm_100", "sm_103"]));
    assert_has(
        &words_of(&result, "unknown-on-gpu"),
        &["sm_110, sm_120 and sm_121"],
    );
}

#[test]
fn only_known_libraries_may_have_kernels_for_other_gpus() {
    let project = two_objects();
    for (soname, on_hopper) in [("libcublas.so.13", "pass"), ("libcublas_mine.so", "fail")] {
        let arguments = format!("-shared fits.o old.o -Wl,-soname,{soname} -o lib.so");
        host_tool(&project, "g++", &arguments);
        let result = expect(&project, "lib.so --arch sm_90", on_hopper);
        let unused = items(&result, "kernels").iter();
        let unused = unused.filter(|row| text(row, "status") == "unused");
        assert_eq!(unused.count(), usize::from(on_hopper == "pass"));
        expect(&project, "lib.so --arch sm_100", "fail");
    }
}
