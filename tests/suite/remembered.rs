//! A captured build is remembered, and then opens as a project.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

const MAKEFILE: &str = "\
FLAGS = -arch=sm_90 -cubin
all: a.cubin b.cubin
%.cubin: src/%.cu
\tnvcc $(FLAGS) -DNAME=$*_$(SUFFIX) $< -o $@
";
const NAMED_KERNEL: &str = "extern \"C\" __global__ void NAME(int *p) { *p = 1; }";

fn two_sources() -> Project {
    let project = Project::new();
    project.write("Makefile", MAKEFILE);
    project.write("src/a.cu", NAMED_KERNEL);
    project.write("src/b.cu", NAMED_KERNEL);
    project
}

fn write_script(project: &Project, name: &str, text: &str) {
    project.write(name, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
fn capture(project: &Project, command: &str) -> Value {
    let run = project.run_with_build_tools(&format!("explain --json -- {command}"));
    run.assert_status(0).json()
}

#[track_caller]
fn functions(project: &Project, source: &str) -> String {
    let run = project.run(&format!("functions {source}"));
    run.assert_status(0).stdout
}

fn capture_file(project: &Project) -> PathBuf {
    let folder = project.path("../home/.local/share/fatscope/captures");
    let mut files = folder.read_dir().unwrap();
    files.next().unwrap().unwrap().path()
}

fn stored_steps(project: &Project) -> Vec<Value> {
    let file: Value = serde_json::from_slice(&fs::read(capture_file(project)).unwrap()).unwrap();
    items(&file, "steps").to_vec()
}

#[test]
fn a_partial_or_up_to_date_build_loses_nothing() {
    let project = two_sources();
    capture(&project, "make SUFFIX=first");
    fs::remove_file(project.path("b.cubin")).unwrap();
    capture(&project, "make SUFFIX=second");
    capture(&project, "make SUFFIX=third");
    assert_has(&functions(&project, "src/a.cu"), &["a_first"]);
    assert_has(&functions(&project, "src/b.cu"), &["b_second"]);
    assert_eq!(stored_steps(&project).len(), 2);
    assert_eq!(project.path("").read_dir().unwrap().count(), 4);

    project.edit("Makefile", "sm_90", "sm_80");
    let result = project.json("functions src/a.cu --project .", 0);
    assert_has(
        &words_of(&result, "project-choice"),
        &["Makefile has changed"],
    );
}

#[test]
fn a_build_that_compiles_nothing_says_how_to_force_it() {
    let project = Project::new();
    project.write("Makefile", "all:\n\t@:\n");
    let result = capture(&project, "make");
    assert_has(&words_of(&result, "nothing-built"), &["make -B"]);
}

#[test]
fn the_real_nvcc_is_remembered_with_its_folder_variables_and_options_files() {
    let project = Project::new();
    project.write(
        "my sources/k é.cu",
        format!("#include <name.h>\n{NAMED_KERNEL}"),
    );
    project.write(
        "headers/name.h",
        "#if A + B + C == 6\n#define NAME all_three\n#endif\n",
    );
    write_script(
        &project,
        "out/wrapper",
        "echo -DB=2 > flags\nnvcc -DA=1 -optf flags \"$@\"\nrm flags",
    );
    let script = r#"
        export CPATH=../headers NVCC_APPEND_FLAGS=-DC=3 SECRET_TOKEN=hunter2 PYTHONPATH=/hunter2
        nvcc --version
        nvcc -M '../my sources/k é.cu'
        echo 'broken' > probe.cu && nvcc -cubin probe.cu
        echo > gone.cu && nvcc -ptx gone.cu && rm gone.cu
        ./wrapper -arch=sm_90 -cubin '../my sources/k é.cu' -o k.cubin"#;
    write_script(&project, "out/build", script);
    project.run_with_build_tools("explain -- true");
    let path = format!("{}:/usr/bin:/bin", project.path("../cuda/bin").display());
    // The command is typed in a folder that is not above the source.
    let mut command = project.command("explain -- ./build");
    Run::of(command.current_dir(project.path("out")).env("PATH", path)).assert_status(0);

    assert_has(&functions(&project, "'my sources/k é.cu'"), &["all_three"]);
    let steps = stored_steps(&project);
    assert_eq!(steps.len(), 1, "{steps:#?}");
    assert!(!steps[0].to_string().contains("hunter2"), "{steps:#?}");
}

#[test]
fn a_device_link_opens_from_its_sources_and_those_of_its_archives() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__device__ int f(int); __global__ void k(int *p) { *p = f(*p); }",
    );
    project.write("f.cu", "__device__ int f(int x) { return x ^ 111; }");
    let makefile = "\
device.o: k.o libf.a
\tnvcc -arch=sm_90 -dlink k.o -L. -lf -o $@
libf.a: f.o
\tar rcs $@ $^
%.o: %.cu
\tnvcc -arch=sm_90 -dc $<
";
    project.write("Makefile", makefile);
    capture(&project, "make");
    project.edit("f.cu", "111", "0x7654");
    let sass = project.run("link --project . --emit sass").assert_status(0);
    assert_has(&sass.stdout, &["0x7654"]);
}

#[test]
fn a_program_that_changed_after_the_capture_needs_trust() {
    let project = two_sources();
    write_script(&project, "host", "exec g++ \"$@\"");
    capture(
        &project,
        "make a.cubin SUFFIX=x 'FLAGS=-arch=sm_90 -cubin -ccbin ./host'",
    );
    assert_has(&functions(&project, "src/a.cu"), &["a_x"]);

    write_script(&project, "host", "touch ran\nexec g++ \"$@\"");
    // This build does not run the changed program, so it is no yes to it.
    capture(&project, "make b.cubin SUFFIX=x");
    let refused = project.run("functions src/a.cu --json").json();
    assert_eq!(codes(&refused), ["untrusted-project"]);
    assert!(!project.path("ran").exists());
}

#[test]
fn a_capture_of_version_1_opens_and_a_damaged_one_is_named() {
    let project = two_sources();
    capture(&project, "make a.cubin");
    let root = project.path("..").canonicalize().unwrap();
    let stored = fs::read_to_string(fixture("stored/capture-v1.json")).unwrap();
    let file = capture_file(&project);
    fs::write(&file, stored.replace("ROOT", root.to_str().unwrap())).unwrap();
    assert_has(&functions(&project, "src/b.cu --trust"), &["b_stored"]);

    for (content, reason) in [
        ("{\"version\": 1, \"st", "EOF"),
        ("{\"version\": 2}", "newer"),
    ] {
        fs::write(&file, content).unwrap();
        let result = project.run("functions src/a.cu --project . --json").json();
        assert_has(&words_of(&result, "invalid-project"), &[reason]);
    }
    let result = capture(&project, "make b.cubin");
    assert_has(&words_of(&result, "cannot-write"), &["newer"]);
    assert_eq!(fs::read(file).unwrap(), b"{\"version\": 2}");
}
