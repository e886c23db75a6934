//! Workers, watching, and the workbench.

use std::fs;
use std::process::Stdio;

use crate::support::watch::Watch;
use crate::support::*;

fn kernel(value: u32) -> String {
    format!("__global__ void k(int *p) {{ *p = {value}; }}\n")
}

fn sum_of(terms: usize) -> String {
    format!(
        "__global__ void k(int *p) {{ *p = p[1]{}; }}",
        "+ 1\n".repeat(terms)
    )
}

#[test]
fn the_compiler_has_a_deep_stack() {
    let project = Project::new();
    project.write("k.cu", sum_of(12_000));
    assert_has(text(&project.json("link k.cu", 0), "ptx"), &["12000"]);
}

#[test]
fn a_crashed_worker_is_told_from_a_refusal() {
    let project = Project::new();
    project
        .write("k.cu", ENDLESS_SOURCE)
        .write("wrong.cu", "__device__ int x = ;");
    let mut command = project.command("link k.cu --arch sm_90 --json");
    let program = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    crash(busy_child_of(program.id()));
    let result = serde_json::from_slice(&program.wait_with_output().unwrap().stdout).unwrap();
    let how = if cfg!(windows) {
        "access violation"
    } else {
        "SIGABRT"
    };
    assert_has(&words_of(&result, "tool-crashed"), &[how]);
    assert_eq!(
        codes(&project.json("link wrong.cu", 1)),
        ["source-compile-error"]
    );
}

#[test]
fn a_worker_that_takes_too_long_is_ended() {
    let project = Project::new();
    project.write("k.cu", ENDLESS_SOURCE);
    assert_eq!(
        codes(&project.json("link k.cu --timeout 1", 1)),
        ["tool-timed-out"]
    );
}

#[test]
fn a_busy_worker_dies_with_its_parent() {
    let project = Project::new();
    project.write("k.cu", ENDLESS_SOURCE);
    let mut program = project
        .command("link k.cu --arch sm_90")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let worker = busy_child_of(program.id());
    program.kill().unwrap();
    program.wait().unwrap();
    wait_for_the_end_of(worker);
}

#[test]
fn a_save_in_place_and_one_by_rename_are_seen() {
    let project = Project::new();
    project.write("é src/k.cu", kernel(1));
    let watch = Watch::start(&project, "'é src/k.cu'");
    watch.until_value(1);
    project.write("é src/k.cu", kernel(2));
    watch.until_value(2);
    project.write("é src/new", kernel(3));
    fs::rename(project.path("é src/new"), project.path("é src/k.cu")).unwrap();
    watch.until_value(3);
}

/// It is large enough to be read in parts.
fn library(value: u32) -> String {
    let padding = "// padding\n".repeat(20_000);
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .global .u32 value = {value};\n.visible .entry k{value}() {{ ret; }}\n{padding}"
    )
}

#[test]
fn a_watched_build_can_be_rebuilt_and_cleaned() {
    let project = Project::new();
    project.write("build/objects/k.ptx", library(1));
    let watch = Watch::start(&project, "build/objects/k.ptx");
    let until = |name: &str| {
        watch.until(|result| {
            result["kernels"].to_string().contains(name)
                || result["functions"].to_string().contains(name)
        })
    };
    until("k1");
    project.write("build/new", library(2));
    let replace = || {
        fs::rename(
            project.path("build/new"),
            project.path("build/objects/k.ptx"),
        )
        .ok()
    };
    wait_until("the file to be replaced", replace);
    until("k2");
    wait_until("the folder to go", || {
        {
            // Unlike `remove_dir_all`, this fails if something holds one of them.
            let _ = fs::remove_file(project.path("build/objects/k.ptx"));
            let _ = fs::remove_dir(project.path("build/objects"));
            fs::remove_dir(project.path("build")).ok()
        }
    });
    watch.until(|result| !codes(result).is_empty() && result["linked"] != true);
    wait_until("the folder to come back", || {
        fs::create_dir_all(project.path("build/objects")).ok()
    });
    project.write("build/objects/k.ptx", library(3));
    until("k3");
}

/// Wine has no pseudo-console that passes keys on.
#[cfg(unix)]
#[test]
fn the_workbench_links_and_takes_keys() {
    let project = crate::two_sources();
    let mut terminal = terminal::Terminal::start(&project, "a.cu b.cu", (200, 50));
    terminal.wait_for("scale").press("\x13");
    terminal.wait_for("a.toml").press("\r");
    wait_until("the saved set", || {
        project.path("a.toml").exists().then_some(())
    });
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    project.json("link a.toml", 0);
}
