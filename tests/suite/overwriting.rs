//! No output replaces a file that the run has read, or one that the user was not asked about.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::terminal::Terminal;
use crate::support::watch::Watch;
use crate::support::{Project, assert_has, made_up};

const SOURCE: &str = "#include \"k.cuh\"\n__global__ void k(int *p) { *p = V; }\n";

fn project() -> Project {
    let project = Project::new();
    project.write("k.cu", SOURCE);
    project.write("k.cuh", "#define V 77701\n");
    project.write("k.ptx", made_up::ptx(["k".to_owned()], 1));
    project
}

#[track_caller]
fn assert_refused(project: &Project, file: &str, arguments: &str) {
    let before = project.read(file);
    let run = project.run(arguments).assert_status(2);
    assert_has(&run.stderr, &["cannot-write"]);
    assert_eq!(project.read(file), before, "{arguments}");
}

#[test]
fn a_header_is_kept_under_any_name_and_on_a_cache_hit() {
    let project = project();
    symlink("k.cuh", project.path("soft")).unwrap();
    fs::hard_link(project.path("k.cuh"), project.path("hard")).unwrap();
    for command in ["compile --emit ptx", "link --emit ptx", "snapshot"] {
        let command = format!("{command} k.cu --arch sm_90 -o");
        for name in ["k.cuh", "soft", "hard", "../work/./k.cuh"] {
            assert_refused(&project, "k.cuh", &format!("{command} {name}"));
        }
        for _ in 0..2 {
            project.run(&format!("{command} output")).assert_status(0);
        }
    }
}

#[test]
fn the_files_of_a_build_are_kept() {
    let project = project();
    project.write("flags.rsp", "-arch=sm_90").write("empty", "");
    let command = "$NVCC -optf flags.rsp -optf empty -c k.cu -o k.o";
    project.database(&[project.entry("k.cu", command)]);
    for file in ["build/compile_commands.json", "flags.rsp"] {
        let arguments = format!("compile k.cu --project build --trust --emit ptx -o {file}");
        assert_refused(&project, file, &arguments);
    }
    for file in ["empty", "flags.rsp"] {
        let arguments = format!("import -o {file} -- nvcc -optf {file} -c k.cu");
        assert_refused(&project, file, &arguments);
    }
}

#[test]
fn a_set_its_disabled_inputs_and_a_recording_are_kept() {
    let project = project();
    project.write("off.ptx", project.read("k.ptx")).write(
        "set.toml",
        "version = 1\ninputs = [\"k.ptx\", { path = \"off.ptx\", enabled = false }]\n",
    );
    for file in ["set.toml", "off.ptx"] {
        let arguments = format!("link set.toml --emit ptx -o {file}");
        assert_refused(&project, file, &arguments);
    }
    let ptxas = crate::support::nvidia_tool("ptxas");
    let record = format!("record -o rec -- '{}' -arch=sm_90 k.ptx", ptxas.display());
    project.run(&record).assert_status(0);
    let index = "rec/recording.jsonl";
    assert_refused(&project, index, &format!("snapshot rec -o {index}"));
}

#[test]
fn an_earlier_output_in_a_searched_folder_is_written_again() {
    let project = project();
    for _ in 0..2 {
        project.run("snapshot . -o all.snapshot").assert_status(0);
    }
}

#[test]
fn watching_rewrites_its_output_until_that_becomes_an_input() {
    let project = project();
    let watch = Watch::start(&project, "k.cu --emit ptx -o out");
    watch.until_value(77701);
    project.write("k.cuh", "#define V 77702\n");
    watch.until_value(77702);
    assert_has(&String::from_utf8_lossy(&project.read("out")), &["77702"]);
    project.write("out", "#define V 77703\n");
    project.write("k.cuh", "#include \"out\"\n");
    watch.until_code("cannot-write");
    assert_eq!(project.read("out"), b"#define V 77703\n");
}

#[test]
fn an_earlier_output_is_no_input_although_the_search_for_a_symbol_has_read_it() {
    let project = Project::new();
    let source = |value| format!("__global__ void k(int *p) {{ *p = {value}; }}");
    project.write("k.cu", source("77701"));
    for _ in 0..2 {
        project.run("link k.cu -o out.cubin").assert_status(0);
    }
    project.write("k.cu", format!("__device__ int f();{}", source("f()")));
    project.write("out.ptx", made_up::ptx(["k".to_owned()], 1));
    let watch = Watch::start(&project, "k.cu -o out.ptx");
    watch.until_code("missing-definition");
    project.write("k.cu", source("77702"));
    watch.until_value(77702);
    assert_has(
        &String::from_utf8_lossy(&project.read("out.ptx")),
        &["77702"],
    );
}

#[test]
fn the_workbench_asks_before_it_replaces_a_set_that_is_not_open() {
    let project = project();
    let other = "version = 1\ninputs = [\"other.cu\"]\n";
    project.write("k.toml", other);
    let mut terminal = Terminal::start(&project, "k.ptx", (120, 30));
    terminal.wait_for("k.ptx").press("\x13\r");
    terminal.wait_for("Enter again");
    assert_eq!(project.read("k.toml"), other.as_bytes());
    terminal.press("\r").wait_for("Saved k.toml");
    assert_has(
        &String::from_utf8_lossy(&project.read("k.toml")),
        &["k.ptx"],
    );
    terminal.press("\x13\x15./k.toml\r");
    terminal.wait_for("Saved ./k.toml");
}
