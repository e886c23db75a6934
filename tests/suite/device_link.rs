//! A build's device link is checked as the build runs it, and held to the real nvlink.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::builds::nvcc;
use crate::support::terminal::Terminal;
use crate::support::*;

const EDGE: &str = "__device__ float edge(float x) { return x + 77701; }";
const USER: &str = "__device__ float edge(float); __global__ void use(float *p) { *p = edge(*p); }";
const SOLO: &str = "__global__ void solo(float *p) { *p = 1; }";
const BOTH_ARCHS: &str = "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90";

fn with_sources() -> Project {
    let project = Project::new();
    complete_toolkit(&project.path("cuda"));
    project.write("edge.cu", EDGE).write("use.cu", USER);
    project.write("solo.cu", SOLO);
    project
}

fn archive(project: &Project, arguments: &str) {
    Run::of(&mut project.command_of("ar", &format!("rcs {arguments}"))).assert_status(0);
}

fn link_pasted(project: &Project, arguments: &str, status: i32) -> Value {
    let run = project.run(&format!("link --json -- cuda/bin/nvcc {arguments}"));
    run.assert_status(status).json()
}

fn has_code(result: &Value, code: &str) -> bool {
    let diagnostics = items(result, "diagnostics");
    diagnostics.iter().any(|one| one["code"] == code)
}

/// Writes a Ninja build as Meson does: nvcc links the program, and a library has `edge.cu`.
fn write_build(project: &Project, library_flags: &str, program_flags: &str) {
    let text = format!(
        "rule compile\n  command = {nvcc} $flags -o $out -c $in\n\
         rule archive\n  command = ar rcs $out $in\n\
         rule link\n  command = {nvcc} $flags -o $out $in\n\
         build edge.o: compile ../edge.cu\n  flags = {library_flags}\n\
         build solo.o: compile ../solo.cu\n  flags = -arch=sm_90\n\
         build libedge.a: archive edge.o solo.o\n\
         build use.o: compile ../use.cu\n  flags = -rdc=true {program_flags}\n\
         build app: link use.o libedge.a\n  flags = {program_flags}\n",
        nvcc = nvcc()
    );
    project.write("build/build.ninja", text);
}

fn build_objects(project: &Project) {
    let ninja = package("ninja==1.13.2").join("bin/ninja");
    Run::of(&mut project.command_of(ninja, "-C build use.o libedge.a")).assert_status(0);
}

#[test]
fn archives_are_taken_as_nvlink_takes_them() {
    let project = with_sources();
    project.write("twin.cu", EDGE.replace("77701", "2"));
    project.write(
        "dead.cu",
        "__device__ float nowhere(float); __device__ float dead(float x) { return nowhere(x); }",
    );
    project.write(
        "table.cu",
        "__device__ float nowhere(float); __device__ float (*table)(float) = nowhere;",
    );
    project.nvidia(
        "nvcc",
        "-arch=sm_90 -dc edge.cu use.cu solo.cu twin.cu dead.cu table.cu",
    );
    project.nvidia("nvcc", "-arch=sm_100 -dc edge.cu -o newer.o");
    project.nvidia("nvcc", "-arch=sm_100 -dc solo.cu -o kernel.o");
    project.nvidia(
        "nvcc",
        "-gencode=arch=compute_90,code=lto_90 -dc edge.cu -o lto.o",
    );
    project.nvidia("nvcc", "-arch=sm_90 -c edge.cu -o whole.o");
    for name in [
        "edge", "twin", "dead", "table", "newer", "kernel", "lto", "whole",
    ] {
        archive(&project, &format!("lib{name}.a {name}.o"));
    }
    let cases: [(&str, &[&str]); 14] = [
        ("use.o libedge.a libtwin.a", &["duplicate-definition"]),
        ("solo.o edge.o -L. -ltwin", &["duplicate-definition"]),
        ("libedge.a use.o ./libedge.a -L. -ledge", &[]),
        ("use.o edge.o edge.o", &["same-input-twice"]),
        ("solo.o libdead.a", &[]),
        ("solo.o libtable.a", &["missing-definition"]),
        ("solo.o libnewer.a", &[]),
        ("use.o libnewer.a", &["no-code-for-arch"]),
        ("use.o libnewer.a libtwin.a", &[]),
        ("use.o libnewer.a libedge.a", &["same-input-twice"]),
        ("use.o edge.o libkernel.a", &["no-code-for-arch"]),
        ("solo.o liblto.a", &["lto-not-enabled"]),
        ("solo.o libwhole.a", &[]),
        ("use.o libwhole.a", &["not-relocatable"]),
    ];
    for (inputs, expected) in cases {
        let arguments = format!("-arch=sm_90 -dlink {inputs} -o linked.o");
        let real = Run::of(&mut project.command_of(project.path("cuda/bin/nvcc"), &arguments));
        let result = link_pasted(&project, &arguments, i32::from(real.status != Some(0)));
        assert_eq!(codes(&result), expected, "{inputs}");
        assert!(!has_code(&result, "host-link-not-checked"));
    }

    // An imported set has the same verdict, and an older one keeps its meaning.
    let import = "import -o set.toml -- nvcc -arch=sm_90 -dlink use.o libedge.a libtwin.a";
    project.run(import).assert_status(0);
    assert_eq!(
        codes(&project.json("link set.toml", 1)),
        ["duplicate-definition"]
    );
    project.edit("set.toml", "nvlink-rules = true", "");
    project.json("link set.toml", 0);
    project.edit("set.toml", "libedge.a", "libwhole.a");
    project.edit("set.toml", "libtwin.a", "libdead.a");
    assert_eq!(
        codes(&project.json("link set.toml", 1)),
        ["not-relocatable"]
    );

    let unnamed = link_pasted(&project, "use.o edge.o -o app", 1);
    assert_has(
        &words_of(&unnamed, "no-code-for-arch"),
        &["sm_75", "add -arch=sm_90"],
    );
    let program = link_pasted(&project, "-arch=sm_90 use.o edge.o -o app", 0);
    assert_has(
        &words_of(&program, "host-link-not-checked"),
        &["fatscope explain -- cuda/bin/nvcc -arch=sm_90 use.o edge.o -o app"],
    );
}

#[test]
fn every_architecture_of_a_build_is_linked() {
    let project = with_sources();
    write_build(&project, "-rdc=true -arch=sm_90", BOTH_ARCHS);
    build_objects(&project);
    for flags in ["--trust", "--built-objects"] {
        let result = project.json(&format!("link build {flags}"), 1);
        assert_eq!(codes(&result), ["no-code-for-arch"]);
        assert_has(
            &words_of(&result, "no-code-for-arch"),
            &["edge(float)", "sm_80"],
        );
        assert_eq!(
            result["checked"],
            json!([{"arch": "sm_80", "linked": false}, {"arch": "sm_90", "linked": true}])
        );
        project.json(&format!("link build {flags} --arch sm_90"), 0);
    }

    let mut terminal = Terminal::start(&project, "build --trust", (140, 40));
    terminal.wait_for("✗ link failed");
    assert_has(&terminal.text(), &["no-code-for-arch", "use(float*)"]);
    write_build(&project, &format!("-rdc=true {BOTH_ARCHS}"), BOTH_ARCHS);
    terminal.wait_for("✓ linked");
    let run = project.run("link build --trust").assert_status(0);
    assert_has(
        &run.stderr,
        &[
            "linked sm_80 and sm_90",
            "fatscope explain -- ninja -C build",
        ],
    );
}

#[test]
fn a_library_that_the_link_skips_is_named() {
    let project = with_sources();
    let check = |arguments: &str, code: &str, words: &[&str]| {
        let result = project.json(arguments, 1);
        assert_eq!(codes(&result), [code]);
        let said = words_of(&result, code);
        assert_has(&said, words);
        assert!(!said.contains("solo"), "{said}");
    };
    write_build(&project, "-arch=sm_90", "-arch=sm_90");
    let help = ["edge(float)", "compile edge.cu with -rdc=true"];
    check("link build --trust", "not-relocatable", &help);
    build_objects(&project);
    check("link build --trust", "not-relocatable", &help);
    check("link build --built-objects", "not-relocatable", &help);

    write_build(
        &project,
        "-arch=sm_90 -rdc=true -Xcompiler -flto",
        "-arch=sm_90",
    );
    build_objects(&project);
    let words = ["edge(float)", "-flto"];
    check("link build --trust", "host-lto-object", &words);
    check("link build --built-objects", "host-lto-object", &words);
}

#[test]
fn an_untrusted_build_stands_for_its_objects_while_they_are_current() {
    let project = with_sources();
    project.write("edge.cu", format!("#include \"edge.cuh\"\n{EDGE}"));
    project.write("edge.cuh", "");
    write_build(&project, "-rdc=true -arch=sm_90", "-arch=sm_90");
    let refusal = || words_of(&project.json("link build", 2), "untrusted-project");
    assert_has(&refusal(), &["use.cu is not compiled yet"]);

    build_objects(&project);
    let result = project.json("link build", 0);
    assert_has(
        &words_of(&result, "project-choice"),
        &["built objects", "--trust"],
    );
    assert!(result["build"].is_null());
    project.json("analyze build", 2);

    let header = File::options().write(true).open(project.path("edge.cuh"));
    let later = SystemTime::now() + Duration::from_secs(60);
    header.unwrap().set_modified(later).unwrap();
    assert_has(&refusal(), &["edge.cuh is newer than build/edge.o"]);
}

#[test]
fn a_database_gets_its_links_from_the_ninja_file_beside_it() {
    let project = with_sources();
    write_build(&project, "-rdc=true -arch=sm_90", "-arch=sm_90");
    let entries = ["edge", "use"].map(|name| {
        let command = format!("$NVCC -arch=sm_90 -rdc=true -c {name}.cu -o build/{name}.o");
        project.entry(&format!("{name}.cu"), &command)
    });
    let result = project
        .database(&entries)
        .json("link build --trust --target app", 0);
    assert_eq!(result["functions"][0]["demangled"], "use(float*)");
}

#[test]
fn relocatable_code_with_no_device_link_is_named() {
    let project = with_sources();
    write_build(&project, "-rdc=true -arch=sm_90", "-arch=sm_90");
    project.edit("build/build.ninja", "app: link", "app: archive");
    let said = words_of(&project.json("link build", 1), "import-failed");
    assert_has(&said, &["edge.cu and use.cu as relocatable code"]);
    assert!(!said.contains("solo"), "{said}");
}

#[test]
fn a_call_out_of_a_whole_program_points_to_relocatable_code() {
    let project = with_sources();
    let result = link_pasted(&project, "-arch=sm_90 -c use.cu", 1);
    assert_has(
        &words_of(&result, "not-relocatable"),
        &["use.cu calls edge(float)", "-rdc=true"],
    );
}

#[test]
fn the_device_runtime_is_not_sought_in_an_earlier_link() {
    let project = with_sources();
    project.write(
        "nest.cu",
        "__global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); }",
    );
    project.nvidia("nvcc", "-arch=sm_90 -dc nest.cu");
    let arguments = "-arch=sm_90 -dlink nest.o -o linked.o";
    Run::of(&mut project.command_of(project.path("cuda/bin/nvcc"), arguments)).assert_status(0);
    let result = project.json("link nest.o linked.o", 1);
    assert_eq!(codes(&result), ["missing-cudadevrt"]);
}
