//! Recording real programs, and replaying them. The programs are in `tests/fixtures/programs`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::{
    NEWEST, Project, Run, assert_has, codes, data_home, items, made_up, nvidia_tool, package,
    signal, text, toolkit, wait_until, words_of,
};

/// The interpreter that the packages are installed for.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    Run::of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))
        .stdout
        .trim()
        .to_owned()
});

pub fn project() -> Project {
    let project = Project::new();
    project.copy("programs");
    project
}

fn recorder(project: &Project, program: &str) -> Command {
    let packages = [
        "cuda-core==1.3.1",
        "cuda-bindings==13.5.1",
        "cuda-pathfinder==1.10.2",
        "numpy==2.4.6",
    ]
    .map(package);
    let mut command = project.command(&format!(
        "record -o rec -- {}",
        program.replace("PYTHON", &PYTHON)
    ));
    command
        .env("PYTHONPATH", std::env::join_paths(packages).unwrap())
        .env("LD_LIBRARY_PATH", toolkit(NEWEST).join("nvidia/cu13/lib"));
    command
}

pub fn record(project: &Project, program: &str, status: i32) -> Run {
    Run::of(&mut recorder(project, program)).assert_status(status)
}

fn jobs(project: &Project, folder: &str) -> Vec<Value> {
    items(&project.json(&format!("list {folder}"), 0), "jobs").to_vec()
}

/// `compile ok`, and so on.
fn outline(project: &Project) -> Vec<String> {
    jobs(project, "rec")
        .iter()
        .map(|job| format!("{} {}", text(job, "kind"), text(job, "status")))
        .collect()
}

fn last_set(project: &Project, folder: &str) -> String {
    format!(
        "{folder}/{}",
        text(jobs(project, folder).last().unwrap(), "set")
    )
}

/// From another place, as if it had been sent.
fn assert_replays(project: &Project) {
    fs::rename(project.path("rec"), project.path("moved é")).unwrap();
    let set = format!(
        "'moved é/{}'",
        text(jobs(project, "'moved é'").last().unwrap(), "set")
    );
    let result = project.json(&format!("link {set} -o again.cubin"), 0);
    assert_eq!(result["replay"], "equal", "{result:#}");
    assert!(
        items(&result, "diagnostics")
            .iter()
            .all(|diagnostic| diagnostic["code"] != "source-not-used")
    );
    assert!(project.read("again.cubin") == project.read("out.cubin"));
    let all = project.json("replay 'moved é'", 0);
    assert!(
        items(&all, "jobs")
            .iter()
            .all(|job| job["replay"] == "equal" || job["replay"] == "same-code"),
        "{all:#}"
    );
    fs::rename(project.path("moved é"), project.path("rec")).unwrap();
}

fn file_named(project: &Project, name: &str) -> PathBuf {
    let mut files = walkdir::WalkDir::new(project.path("rec"))
        .into_iter()
        .flatten();
    files
        .find(|file| file.file_name() == name)
        .unwrap()
        .into_path()
}

fn build_link(project: &Project, version: &str, flags: &str) {
    let nvidia = toolkit(version).join("nvidia");
    let root = nvidia
        .join(if version.starts_with("12") {
            "nvjitlink"
        } else {
            "cu13"
        })
        .display()
        .to_string();
    let arguments = format!(
        "link.cpp -I{root}/include {root}/lib/libnvJitLink.so.{} -Wl,-rpath,{root}/lib {flags} -o link",
        &version[..2]
    );
    Run::of(&mut project.command_of("g++", &arguments)).assert_status(0);
}

#[test]
fn a_link_of_cuda_core_replays_and_its_sources_can_be_edited() {
    let project = project();
    record(&project, "PYTHON link_ok.py out.cubin", 0);
    assert_eq!(outline(&project), ["compile ok", "compile ok", "link ok"]);
    assert_replays(&project);
    assert_eq!(
        project.json("functions rec", 0)["functions"][0]["name"],
        "step"
    );
    assert_eq!(
        project.json("analyze rec", 0)["functions"][0]["name"],
        "step"
    );
    assert_eq!(
        project.json("grep MUFU rec", 0)["matches"][0]["name"],
        "step"
    );
    assert_eq!(
        project.json("diff rec out.cubin", 0)["summary"]["identical"],
        1
    );

    let set = last_set(&project, "rec");
    assert_has(
        project.json(&format!("analyze {set}"), 0)["functions"][0]["lines"]
            .to_string()
            .as_str(),
        &["damp.cu"],
    );
    project.edit(
        file_named(&project, "damp.cu").to_str().unwrap(),
        "0.875f",
        "0.625f",
    );
    let edited = project.json(&format!("link {set}"), 0);
    assert_eq!(edited["replay"], "changed");
    assert_has(text(&edited, "ptx"), &["0f3F200000"]);
}

#[test]
fn a_failed_link_is_explained_when_the_program_ends() {
    let project = project();
    assert_has(
        &record(&project, "PYTHON link_missing.py out.cubin", 1).stderr,
        &["Traceback", "error[extern-c-mismatch]", "damp.cu:1"],
    );
    let result = project.json(&format!("link {}", last_set(&project, "rec")), 1);
    assert_eq!(
        (codes(&result), text(&result, "replay")),
        (vec!["extern-c-mismatch"], "fails-alike")
    );
}

#[test]
fn headers_and_name_expressions_come_along() {
    let project = project();
    record(&project, "PYTHON nvrtc_headers.py out.cubin", 0);
    assert_replays(&project);
    project.edit(
        file_named(&project, "weight.h").to_str().unwrap(),
        "3",
        "12345",
    );
    let edited = project.json(&format!("link {}", last_set(&project, "rec")), 0);
    assert_eq!(items(&edited, "functions").len(), 2);
    assert_has(text(&edited, "ptx"), &["12345"]);
}

#[test]
fn a_program_that_dies_leaves_its_unfinished_link() {
    let project = project();
    record(&project, "PYTHON abort_after_add.py", 134);
    assert_eq!(
        outline(&project),
        ["compile ok", "compile ok", "link unfinished"]
    );
    let result = project.json(&format!("link {}", last_set(&project, "rec")), 0);
    assert_has(&words_of(&result, "replayed"), &["never finished"]);
}

#[test]
fn a_linked_program_is_seen_however_it_binds() {
    for flags in ["", "-Wl,-z,now", "-fno-plt"] {
        let project = project();
        build_link(&project, NEWEST, flags);
        record(&project, "./link out.cubin", 0);
        assert_eq!(outline(&project), ["link ok"], "{flags}");
        assert_replays(&project);
    }
}

#[test]
fn the_recorded_linker_is_preferred_and_another_is_named() {
    let project = project();
    build_link(&project, "12.4", "");
    record(&project, "./link out.cubin", 0);
    let arguments = format!("link {} --json", last_set(&project, "rec"));
    assert_has(
        &project.run(&arguments).stdout,
        &["nvJitLink 12.4", "fatscope setup --cuda 12.4"],
    );
    let found = Run::of(
        project
            .command(&arguments)
            .env_remove("FATSCOPE_TOOLKIT")
            .env("XDG_DATA_HOME", data_home()),
    )
    .json();
    assert_eq!(
        (text(&found, "replay"), text(&found["linker"], "version")),
        ("equal", "12.4")
    );
}

const CALLS: &str = r#"
import ctypes, os, sys, threading
api = ctypes.CDLL("libnvJitLink.so.13")
def start(value):
    link = ctypes.c_void_p()
    api.nvJitLinkCreate(ctypes.byref(link), 1, (ctypes.c_char_p * 1)(b"-arch=sm_90"))
    ptx = b".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k%d() { ret; }\0" % value
    api.nvJitLinkAddData(link, 2, ptx, ctypes.c_size_t(len(ptx)), b"../../<a/b>")
    return link
def finish(link):
    api.nvJitLinkComplete(link)
    api.nvJitLinkGetLinkedCubin(link, ctypes.create_string_buffer(1 << 16))
    api.nvJitLinkDestroy(ctypes.byref(link))
"#;

fn with_calls(rest: &str) -> Project {
    let project = Project::new();
    project.write("calls.py", format!("{CALLS}{rest}"));
    project
}

#[test]
fn a_replay_with_other_launch_bounds_differs() {
    let project = with_calls("finish(start(1))");
    project.edit("calls.py", "k%d() {", "k%d() .reqntid 32, 2, 1 {");
    record(&project, "python3 calls.py", 0);
    let link = format!("link {}", last_set(&project, "rec"));
    assert_eq!(project.json(&link, 0)["replay"], "equal");

    let files = fs::read_dir(project.path("rec/files")).unwrap();
    let mut paths = files.map(|file| file.unwrap().path());
    let ptx = paths.find(|path| path.extension().is_some_and(|own| own == "ptx"));
    project.edit(ptx.unwrap().to_str().unwrap(), "32, 2, 1", "2, 32, 1");
    assert_eq!(project.json(&link, 0)["replay"], "differs");
}

#[test]
fn threads_forks_and_children_are_kept_apart_and_repeats_are_grouped() {
    let project = with_calls(
        "
inherited = start(9)
if os.fork() == 0:
    finish(inherited)
    os._exit(0)
os.wait()
finish(inherited)
threads = [threading.Thread(target=lambda n=n: finish(start(n % 2))) for n in range(6)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
",
    );
    record(&project, "sh -c 'PYTHON calls.py; PYTHON calls.py'", 0);
    assert_eq!(outline(&project), vec!["link ok"; 16]);
    assert_eq!(fs::read_dir(project.path("rec/files")).unwrap().count(), 6);
    assert_has(
        &project.run("rec").stdout,
        &["16 links", "13 repeats", "6×", "4×"],
    );
    assert!(
        items(&project.json("replay rec", 0), "jobs")
            .iter()
            .all(|job| job["replay"] == "equal")
    );
}

#[test]
fn a_process_that_ends_inside_the_linker_leaves_the_fatal_link() {
    let project = with_calls("
link = start(1)
big = b'.version 8.0\\n.target sm_90\\n.address_size 64\\n' + b''.join(b'.visible .entry b%d() { ret; }' % n for n in range(9000)) + b'\\0'
threading.Timer(0.3, lambda: os.kill(os.getpid(), 9)).start()
api.nvJitLinkAddData(link, 2, big, ctypes.c_size_t(len(big)), b'fatal')
api.nvJitLinkComplete(link)
");
    Run::of(recorder(&project, "PYTHON calls.py").env("FATSCOPE_TOOLKIT", "none"))
        .assert_status(137);
    assert_eq!(outline(&project), ["link crashed"]);
    assert_has(
        &String::from_utf8(project.read(&last_set(&project, "rec"))).unwrap(),
        &["fatal-", "crashed"],
    );
}

#[test]
fn ptxas_and_nvlink_children_are_recorded() {
    let project = Project::new();
    project
        .write(
            "k.cu",
            "__device__ int f(); __global__ void k(int *p) { *p = f(); }",
        )
        .write("f.cu", "__device__ int f() { return 7; }");
    let nvcc = nvidia_tool("nvcc").display().to_string();
    let libraries = toolkit(NEWEST)
        .join("nvidia/cu13/lib")
        .display()
        .to_string();
    record(
        &project,
        &format!(
            "sh -c '{nvcc} -arch=sm_90 -dc k.cu f.cu && {nvcc} -arch=sm_90 -dlink -L{libraries} k.o f.o'"
        ),
        0,
    );
    assert_eq!(outline(&project), ["compile ok", "compile ok", "link ok"]);
    let all = project.json("replay rec", 0);
    assert_eq!(
        Vec::from_iter(items(&all, "jobs").iter().map(|job| text(job, "replay"))),
        ["equal", "equal", "same-code"]
    );
}

#[test]
fn streams_status_and_signals_pass_through() {
    let project = Project::new();
    project.write("in", "hello");
    let run = project
        .pipe("in", "record -o a -- sh -c 'cat; echo said >&2; exit 7'")
        .assert_status(7);
    assert!(run.stdout == "hello" && run.stderr.starts_with("said\n"));
    assert_has(&run.stderr, &["nothing-recorded", "cleared environment"]);
    assert_has(
        &project.run("record -o a -- true").assert_status(2).stderr,
        &["not empty"],
    );
    project.run("record -o b -- ./absent").assert_status(127);
    assert!(!project.path("b").exists());
    let nested = format!(
        "record -o c -- {} record -o d -- true",
        crate::support::PROGRAM
    );
    assert_has(
        &project.run(&nested).assert_status(2).stderr,
        &["being recorded already"],
    );

    let script = "trap \"exit 42\" TERM; touch ready; while :; do sleep 0.05; done";
    let mut child = project
        .command(&format!("record -o e -- sh -c '{script}'"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the program starts", || {
        project.path("ready").exists().then_some(())
    });
    signal(child.id(), "TERM");
    assert_eq!(child.wait().unwrap().code(), Some(42));
}

const WAITS: &str = "
import time
finish(start(1))
while not os.path.exists('go'): time.sleep(0.02)
finish(start(2))
open('done', 'w')
";

#[test]
fn a_killed_recorder_harms_nothing_and_loses_nothing() {
    let project = with_calls(WAITS);
    let mut child = recorder(&project, "PYTHON calls.py").spawn().unwrap();
    wait_until("the first link is written", || {
        project.path("rec/0001-link-k1.toml").exists().then_some(())
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    project.write("go", "");
    wait_until("the program ends", || {
        project.path("done").exists().then_some(())
    });
    assert_has(
        &words_of(&project.json("list rec", 0), "incomplete-recording"),
        &["--from rec"],
    );

    // A torn record in front, and another at the end.
    let journal = project.read("rec/journal");
    project.write(
        "rec/journal",
        [&journal[..50], &journal, &journal[..90]].concat(),
    );
    assert_has(
        &project
            .run("record --from rec -o whole")
            .assert_status(0)
            .stderr,
        &["2 records", "2 links"],
    );
}

#[test]
fn a_journal_that_cannot_grow_does_not_stop_the_program() {
    let project = with_calls("[finish(start(n)) for n in range(9)]; print('done')");
    let run = record(&project, "sh -c 'ulimit -f 16; exec PYTHON calls.py'", 0);
    assert_eq!(run.stdout, "done\n");
    assert_has(&run.stderr, &["incomplete-recording"]);
}

#[test]
fn the_list_fills_while_the_program_runs_and_enter_opens_a_job() {
    let project = with_calls(WAITS);
    let mut child = recorder(&project, "PYTHON calls.py")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("it starts", || {
        project.path("rec/journal").exists().then_some(())
    });
    let mut terminal = Terminal::start(&project, "rec", (120, 30));
    terminal.wait_for("k1").wait_for("● recording");
    project.write("go", "");
    assert!(child.wait().unwrap().success());
    terminal.wait_for("2 links").wait_while("● recording");
    terminal
        .press("j\r")
        .wait_for("✓ linked")
        .wait_for("the same bytes")
        .wait_for("k2");
    terminal.press("q").wait_for("Jobs, in order");
    assert_eq!(terminal.press("q").finish(), 0);
}

#[test]
fn a_strangers_recording_names_nothing_outside_and_writes_nothing() {
    let project = project();
    record(&project, "PYTHON link_ok.py out.cubin", 0);
    let set = last_set(&project, "rec");
    project.edit(
        &set,
        "tool = \"NVRTC\",",
        "tool = \"NVRTC\", flags = [\"--create-pch=x\"],",
    );
    assert_eq!(
        codes(&project.json(&format!("link {set}"), 1)),
        ["invalid-link-set"]
    );
    project.edit(
        "rec/recording.jsonl",
        "\"output\":\"files/",
        "\"output\":\"../",
    );
    assert_has(
        &words_of(&project.json("list rec", 0), "incomplete-recording"),
        &["3 lines"],
    );
    project.edit("rec/recording.jsonl", "recording\":2", "recording\":3");
    assert_has(
        &words_of(&project.json("list rec", 1), "invalid-recording"),
        &["version 3"],
    );
}

#[test]
fn a_replay_that_has_lost_a_result_is_no_pass() {
    let project = Project::new();
    project.write("k.ptx", made_up::ptx(["k".to_owned()], 1));
    let ptxas = nvidia_tool("ptxas");
    let command = format!(
        "record -o rec -- {} -arch=sm_90 k.ptx -o k.cubin",
        ptxas.display()
    );
    project.run(&command).assert_status(0);
    assert_eq!(project.json("replay rec", 0)["verdict"]["outcome"], "pass");
    for file in project.path("rec/files").read_dir().unwrap().flatten() {
        if file.path().extension().is_some_and(|it| it == "cubin") {
            std::fs::remove_file(file.path()).unwrap();
        }
    }
    let result = project.json("replay rec", 1);
    assert_eq!(result["verdict"]["outcome"], "incomplete");
    assert_has(&words_of(&result, "not-checked"), &[".cubin"]);
}
