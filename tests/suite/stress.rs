//! Files that cannot be read, watches that are lost, and other trouble that must not pass in silence.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::terminal::Terminal;
use crate::support::watch::Watch;
use crate::support::*;

fn ptx(arch: &str, kernels: &[&str]) -> String {
    let bodies = String::from_iter(
        kernels
            .iter()
            .map(|name| format!(".visible .entry {name}()\n{{\nret;\n}}\n")),
    );
    format!(".version 8.0\n.target {arch}\n.address_size 64\n{bodies}")
}

fn zipped(project: &Project, wheel: &str, files: &str) {
    Run::of(&mut project.command_of("python3", &format!("-m zipfile -c {wheel} {files}")))
        .assert_status(0);
}

#[test]
fn ptx_under_a_long_licence_is_found_in_a_folder_and_a_wheel() {
    let project = Project::without_toolkit();
    let licence = "// A line of a licence.\n".repeat(1000);
    project
        .write("dist/old.ptx", ptx("sm_80", &["old"]))
        .write(
            "dist/no extension",
            licence.clone() + &ptx("sm_90", &["new"]),
        )
        .write("dist/app.js", licence + "let x;");
    zipped(&project, "dist.whl", "dist");
    for input in ["dist", "dist.whl"] {
        let result = project.json(&format!("compat {input} --arch sm_80"), 1);
        assert_eq!(
            (
                items(&result, "kernels").len(),
                codes(&result).contains(&"unknown-file-type")
            ),
            (2, false)
        );
    }
}

#[test]
fn a_file_that_is_passed_over_is_named_and_fails_the_verdict() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\n".to_vec();
    for (name, content) in [
        ("k.cubin", vec![0; 4096]),
        ("libk.so", vec![0; 4096]),
        ("k.o", Vec::new()),
        ("K.FATBIN", pointer),
    ] {
        let project = Project::new();
        project
            .write("dist/sound.ptx", ptx("sm_80", &["k"]))
            .write(&format!("dist/{name}"), content);
        zipped(&project, "dist.whl", "dist");
        for input in ["dist", "dist.whl"] {
            let result = project.json(&format!("compat {input} --arch sm_80"), 1);
            assert_has(&result["diagnostics"].to_string(), &[name]);
            assert_ne!(result["compatible"], true, "{name} in {input}");
        }
    }
}

#[test]
fn a_link_that_leads_nowhere_is_named_if_it_is_called_like_code() {
    let project = Project::new();
    project.write("dist/sound.ptx", ptx("sm_80", &["k"]));
    symlink("gone", project.path("dist/latest")).unwrap();
    project.json("compat dist --arch sm_80", 0);
    symlink("gone", project.path("dist/libk.so")).unwrap();
    assert_has(
        &words_of(
            &project.json("compat dist --arch sm_80", 1),
            "unreadable-file",
        ),
        &["libk.so"],
    );
}

#[test]
fn zeros_in_ptx_are_damage() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    let sound = project.read("none.fatbin");
    let find = |words: &str| memchr::memmem::rfind(&sound, words.as_bytes()).unwrap();
    let start = memchr::memmem::find(&sound, b".entry").unwrap();
    for lost in [start..find(".entry"), find(".entry") + 80..sound.len()] {
        let mut bytes = sound.clone();
        bytes[lost].fill(0);
        project.write("holed.fatbin", bytes);
        assert_eq!(
            codes(&project.json("functions holed.fatbin", 1)),
            ["damaged-file"]
        );
    }
    project.write(
        "holed.ptx",
        ptx("sm_80", &["a", "b", "c"]).replace(".visible .entry b()", "\0\0\0\0"),
    );
    assert_eq!(
        codes(&project.json("compat holed.ptx --arch sm_80", 1)),
        ["damaged-file"]
    );
}

#[test]
fn a_missing_temporary_folder_gets_the_blame() {
    let project = Project::new();
    project.copy("corpus/13.4").write(
        "big.ptx",
        ptx("sm_90", &["k"]) + &"// padding\n".repeat(40_000),
    );
    project.write(
        "host.cu",
        "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }",
    );
    zipped(&project, "big.whl", "big.ptx");
    for arguments in ["list big.whl", "show kernels.sm_90.cubin", "link host.cu"] {
        let result = Run::of(
            project
                .command(&format!("{arguments} --json"))
                .env("TMPDIR", project.path("absent")),
        )
        .json();
        assert_has(
            &words_of(&result, "cannot-write"),
            &["temporary folder", "absent", "TMPDIR"],
        );
    }
}

fn until_kernel(watch: &Watch, name: &str) {
    watch.until(|result| {
        items(result, "functions")
            .iter()
            .any(|function| function["name"] == name)
    });
}

#[test]
fn a_folder_far_above_a_watched_file_may_be_moved() {
    let (project, file) = (Project::new(), "build/a/b/c/d/e/k.ptx");
    project.write(file, ptx("sm_90", &["before"]));
    let watch = Watch::start(&project, file);
    until_kernel(&watch, "before");
    fs::rename(project.path("build"), project.path("old")).unwrap();
    project.write(file, ptx("sm_90", &["after"]));
    until_kernel(&watch, "after");
}

#[test]
fn every_link_on_the_way_to_a_file_is_watched() {
    let project = Project::new();
    project
        .write("far/one.ptx", ptx("sm_90", &["one"]))
        .write("far/two.ptx", ptx("sm_90", &["two"]))
        .write("middle/keep", "");
    symlink("../far/one.ptx", project.path("middle/current.ptx")).unwrap();
    symlink("middle/current.ptx", project.path("k.ptx")).unwrap();
    let watch = Watch::start(&project, "k.ptx");
    until_kernel(&watch, "one");
    symlink("../far/two.ptx", project.path("middle/next")).unwrap();
    fs::rename(
        project.path("middle/next"),
        project.path("middle/current.ptx"),
    )
    .unwrap();
    until_kernel(&watch, "two");
    fs::remove_file(project.path("far/two.ptx")).unwrap();
    watch.until_code("unreadable-file");
    project.write("far/two.ptx", ptx("sm_90", &["again"]));
    until_kernel(&watch, "again");
}

#[test]
fn a_suspended_workbench_ends_when_it_is_told_to() {
    let project = Project::without_toolkit();
    project.write("k.ptx", ptx("sm_90", &["k"]));
    let mut shell = Terminal::in_a_shell(&project, (120, 24));
    shell.press("$FATSCOPE k.ptx\r").wait_for("Inputs");
    let workbench = children_of(shell.id())[0];
    shell.press("\x1a").wait_for("Stopped").press("kill %1\r");
    wait_for_the_end_of(workbench);
    shell.press("echo $((6 * 7))done\r").wait_for("42done");
    assert!(!shell.screen().alternate_screen());
}

#[test]
fn a_name_with_wide_sequences_is_cut_between_them() {
    let project = Project::without_toolkit();
    let name = format!("{}{}.ptx", "❤\u{fe0f}".repeat(12), "x".repeat(100));
    project.write(&name, ptx("sm_90", &["k"]));
    let mut terminal = Terminal::start(&project, &name, (80, 24));
    terminal.wait_for("quit").press("\t]]]]]]]]\t]]]]q");
    assert_eq!(terminal.finish(), 0);
}
