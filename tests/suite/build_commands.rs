//! A build's command means here what it means to its shell, its scripts, Ninja and nvcc.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::builds::nvcc;
use crate::support::terminal::Terminal;
use crate::support::*;

const KERNEL: &str = "#ifndef TILE\n#define TILE 0\n#endif
template <int size> __global__ void step(int *out) { *out = size; }
template __global__ void step<TILE>(int *);\n";

/// Like Kokkos's nvcc_wrapper, this takes a host compiler's flags and chooses an architecture.
const WRAPPER: &str = r#"#!/bin/bash
touch "$(dirname "$0")/ran"
passed=()
for word in "$@"; do
  case $word in
    *.cpp | *.cxx) passed+=(-x cu "$word") ;;
    --tile=*) passed+=("-DTILE=${word#*=}") ;;
    -W*) passed+=(-Xcompiler "$word") ;;
    *) passed+=("$word") ;;
  esac
done
NVCC -arch=sm_90 "${passed[@]}"
"#;

fn write_script(project: &Project, name: &str, text: &str) {
    project.write(name, text.replace("NVCC ", &format!("{} ", nvcc())));
    fs::set_permissions(project.path(name), Permissions::from_mode(0o755)).unwrap();
}

fn with_command(source: &str, command: &str) -> Project {
    let project = Project::new();
    project.write(source, KERNEL);
    project.database(&[project.entry(source, command)]);
    project
}

#[track_caller]
fn assert_tile(project: &Project, arguments: &str, tile: &str) -> Value {
    let result = project.json(&format!("functions {arguments} --trust"), 0);
    let names = items(&result, "functions").iter();
    let names: BTreeSet<&str> = names.map(|row| text(row, "demangled")).collect();
    assert_eq!(Vec::from_iter(names), [format!("step<{tile}>(int*)")]);
    result
}

#[test]
fn every_spelling_of_an_architecture_gives_the_entries_that_nvcc_makes() {
    let project = Project::new();
    project.write("k.cu", KERNEL);
    let entries = |arguments: &str| {
        let result = project.json(&format!("list {arguments}"), 0);
        let entries = items(&items(&result, "files")[0], "entries").iter();
        BTreeSet::from_iter(entries.map(|entry| format!("{} {}", entry["kind"], entry["arch"])))
    };
    for flags in [
        "-arch=sm_90a",
        "-arch=compute_90a",
        "-arch=sm_90a -dlto",
        "-arch=lto_100f",
        "-gencode code=[sm_90,compute_80],arch=compute_80",
        "-arch=compute_100f -code=sm_103",
    ] {
        let command = format!("$NVCC {flags} -c k.cu -o k.o");
        project.database(&[project.entry("k.cu", &command)]);
        project.nvidia("nvcc", &format!("{flags} -fatbin k.cu -o k.fatbin"));
        assert_eq!(entries("k.cu --trust"), entries("k.fatbin"), "{flags}");
    }
}

#[test]
fn a_header_with_an_entry_is_seen_through_the_source_of_its_command() {
    let project = Project::new();
    project.write(
        "step.cuh",
        "template <int size> __global__ void step(int *out) {}\n",
    );
    project.write(
        "use.cu",
        "#include \"step.cuh\"\ntemplate __global__ void step<3>(int *);\n",
    );
    let entry = |file| project.entry(file, "$NVCC -arch=sm_90 -x cu -c use.cu -o use.o");
    for entries in [
        vec![entry("step.cuh"), entry("use.cu")],
        vec![entry("step.cuh")],
    ] {
        project.database(&entries);
        assert_tile(&project, "step.cuh", "3");
    }
}

#[test]
fn variables_have_the_values_that_ninja_gives_them() {
    let project = Project::new();
    let ninja = package("ninja==1.13.2").join("bin/ninja");
    let command = format!("{} -arch=sm_90 $flags -c $in -o $out", nvcc());
    let rule = format!("rule cuda\n  command = {command}\n");
    let edge = "build k.o: cuda ../k.cu\n";
    project.write("k.cu", KERNEL);
    project.write("build/sub.ninja", format!("other = -DTILE=9\n{edge}"));
    for file in [
        format!("flags = -DTILE=1\n{rule}{edge}flags = -DTILE=2\n"),
        format!("n = 1\n{rule}{edge}  n = 2\n  flags = -DTILE=$n\nn = 3\n"),
        format!("other = 1\n{rule}subninja sub.ninja\nflags = -DTILE=4$other\n"),
        format!("{rule}  flags = -DTILE=5\n{edge}flags = -DTILE=6\n")
            .replace("$flags", "$depfile")
            .replace("flags =", "depfile ="),
    ] {
        project.write("build/build.ninja", file);
        let real = Run::of(&mut project.command_of(&ninja, "-C build -t commands k.o")).stdout;
        let (_, rest) = real.split_once("-DTILE=").unwrap();
        assert_tile(&project, "k.cu", rest.split(' ').next().unwrap());
    }
}

#[test]
fn a_build_is_found_by_what_its_folder_holds() {
    let project = Project::new();
    project.write("meson.build", "").write("src/k.cu", KERNEL);
    let entry = project.entry("src/k.cu", "$NVCC -arch=sm_90 -DTILE=7 -c src/k.cu");
    for folder in ["builddir", ".trees/gpu"] {
        let database = format!("{folder}/compile_commands.json");
        project.write(&database, format!("[{entry}]"));
        assert_tile(&project, "src/k.cu", "7");
        fs::remove_file(project.path(&database)).unwrap();
    }
}

#[test]
fn shell_words_are_expanded_once_the_build_is_trusted() {
    let line = "export N=1 && cd \"${PWD}\" && $NVCC -arch=sm_$((89 + N)) `touch ran; cat t*.flags` \
                $NOT_SET -c k.c? -o k.o > log && touch done";
    let project = with_command("k.cu", line);
    project.write("tile.flags", "-DTILE=16");
    let refused = project.json("functions k.cu", 2);
    assert_has(
        &words_of(&refused, "untrusted-project"),
        &["`touch ran; cat t*.flags`"],
    );
    assert!(!project.path("ran").exists());

    let result = assert_tile(&project, "k.cu", "16");
    assert_has(
        &result["diagnostics"].to_string(),
        &["$NOT_SET", "touch done"],
    );
    project.write("tile.flags", "-DTILE=17");
    assert_tile(&project, "k.cu", "17");
    assert!(
        ["k.o", "log", "done"]
            .iter()
            .all(|name| !project.path(name).exists())
    );
}

#[test]
fn a_word_that_is_not_expanded_is_refused_by_name() {
    for (line, arguments) in [
        ("$NVCC ${FLAGS?} -c k.cu", "functions k.cu"),
        (
            "for a in 1; do $NVCC ${FLAGS?} -c k.cu; done",
            "functions k.cu --project build",
        ),
        (
            "$NVCC ${FLAGS?} -dlink k.o -o link.o",
            "link --project build",
        ),
    ] {
        let project = with_command(if line.contains("k.o") { "k.o" } else { "k.cu" }, line);
        let run = project.run(&format!("{arguments} --trust"));
        assert_has(&run.stderr, &["error", "${FLAGS?}"]);
    }
}

#[test]
fn a_script_around_nvcc_runs_only_when_trusted_and_is_never_stale() {
    let project = with_command(
        "k.cpp",
        "tools/cxx --tile=5 -Wall -MD -MF k.d -o k.o -c k.cpp",
    );
    write_script(
        &project,
        "tools/cxx",
        "#!/bin/sh\nexec \"$(dirname \"$0\")/inner\" \"$@\"\n",
    );
    write_script(&project, "tools/inner", WRAPPER);
    let refused = project.json("functions k.cpp", 2);
    assert_has(&words_of(&refused, "untrusted-project"), &["tools/cxx"]);
    assert!(!project.path("tools/ran").exists());

    assert_tile(&project, "k.cpp", "5");
    assert!(!project.path("k.o").exists() && !project.path("k.d").exists());
    project.edit("tools/inner", "-DTILE=", "-DTILE=1");
    assert_tile(&project, "k.cpp", "15");
}

#[test]
fn the_workbench_follows_a_file_that_the_script_reads() {
    let project = with_command("k.cpp", "./cxx -o k.o -c k.cpp");
    let script = "#!/bin/sh\nexec NVCC -arch=sm_90 $(cat tile.flags) -x cu \"$@\"\n";
    write_script(&project, "cxx", script);
    project.write("tile.flags", "-DTILE=21");
    let mut terminal = Terminal::start(&project, "k.cpp --trust", (150, 36));
    terminal.wait_for("step<21>");
    project.write("tile.flags", "-DTILE=22");
    terminal.wait_for("step<22>");
    project.edit("cxx", "-x cu", "-UTILE -DTILE=23 -x cu");
    terminal.wait_for("step<23>");
}

#[test]
fn a_script_that_tests_nvcc_first_gets_true_answers() {
    let project = with_command("k.cpp", "./cxx -o k.o -c k.cpp");
    project.write("probe.cu", "#error no\n");
    let script = "#!/bin/sh\nNVCC -E probe.cu >/dev/null 2>&1 && n=1 || n=2\n\
                  NVCC -arch=sm_90 -DTILE=$n -ptx -x cu \"$1\" \"$2\" \"$4\"\n";
    write_script(&project, "cxx", script);
    assert_tile(&project, "k.cpp", "2");
    assert!(!project.path("k.o").exists());
}

#[test]
fn a_source_that_a_script_gives_to_another_compiler_is_not_shown_as_cuda() {
    let project = with_command("k.cpp", "./cxx -o k.o -c k.cpp");
    write_script(
        &project,
        "cxx",
        "#!/bin/sh\ntest -n \"$ON_GPU\" && exec NVCC \"$@\"\ntrue\n",
    );
    let run = project.run("functions k.cpp --trust");
    assert_has(&run.stderr, &["./cxx was not seen to run nvcc", "k.cpp"]);
}

#[test]
fn cmake_builds_with_a_wrapper_give_the_code_that_ships() {
    let project = Project::new();
    let cmake = project.cmake();
    let lists = "cmake_minimum_required(VERSION 3.20)\nset(CMAKE_CXX_COMPILER_FORCED ON)\n\
                 set(CMAKE_CXX_COMPILER_ID_RUN ON)\nproject(p CXX)\n\
                 add_library(k OBJECT k.cpp)\ntarget_compile_options(k PRIVATE --tile=8 -Wall)\n";
    project
        .write("CMakeLists.txt", lists)
        .write("k.cpp", KERNEL);
    write_script(&project, "my tools/cxx", WRAPPER);
    let compiler = project.path("my tools/cxx").display().to_string();
    for (generator, folder) in [("Ninja", "n"), ("Unix Makefiles", "m")] {
        cmake(&format!(
            "-G '{generator}' -B {folder} '-DCMAKE_CXX_COMPILER={compiler}'"
        ));
        cmake(&format!("--build {folder}"));
        let before = project.listing(folder);
        let arguments = format!("compile k.cpp --project {folder} --trust -o k.cubin");
        assert_eq!(project.json(&arguments, 0)["build"]["comparison"], "equal");
        assert_eq!(project.listing(folder), before);
    }
}
