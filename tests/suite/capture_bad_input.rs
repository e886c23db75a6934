//! `explain -- COMMAND` leaves the command as it is, and says what it could not see.

use std::fs;
use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

#[track_caller]
fn explain(project: &Project, command: &str, status: i32) -> Value {
    let run = project.run(&format!("explain --json -- {command}"));
    run.assert_status(status).json()
}

fn gcc(project: &Project, arguments: &str) {
    Run::of(&mut project.command_of("gcc", arguments)).assert_status(0);
}

#[test]
fn a_command_that_cannot_start_has_failed() {
    let project = Project::new();
    project.write("plain.txt", "");
    for command in ["no-such-program", "./plain.txt"] {
        let result = explain(&project, command, 1);
        assert_eq!(result["succeeded"], false);
        assert_has(
            &words_of(&result, "command-not-run"),
            &[command, "nothing ran"],
        );
    }
    let result = explain(&project, "env no-such-program", 1);
    assert_has(
        &words_of(&result, "step-failed"),
        &["could not start no-such-program"],
    );
    assert!(project.litter().is_empty());
}

#[test]
fn a_killed_command_is_said_to_be_killed() {
    let result = explain(&Project::new(), "sh -c 'ls absent; kill -9 $$'", 1);
    assert_eq!(result["status"], 137);
    assert_has(
        &words_of(&result, "step-failed"),
        &["sh was killed", "SIGKILL", "not seen"],
    );
}

#[test]
fn a_cleared_environment_is_reported_whatever_the_outcome() {
    let project = Project::new();
    for status in [0, 1] {
        let result = explain(
            &project,
            &format!("env -i /bin/sh -c 'exit {status}'"),
            status,
        );
        assert_eq!(codes(&result), ["not-captured"]);
        assert_has(
            &words_of(&result, "not-captured"),
            &["cleared environment", "LD_AUDIT"],
        );
    }
    let run = project.run("explain -- env -i /bin/sh -c true");
    assert_has(&run.stderr, &["not all of it was seen"]);
}

#[test]
fn bazel_is_told_how_to_pass_the_variables() {
    let project = Project::new();
    fs::copy("/bin/false", project.path("bazel")).unwrap();
    let result = explain(&project, "./bazel build", 1);
    assert_has(
        &words_of(&result, "not-captured"),
        &["--action_env=LD_AUDIT"],
    );
}

#[test]
fn a_static_linker_is_not_seen_but_the_children_of_a_static_program_are() {
    let project = Project::new();
    let runner =
        "#include <stdlib.h>\nint main(int n, char **a) { return n != 2 || system(a[1]); }";
    project.write("runner.c", runner).write("broken.c", "int");
    gcc(&project, "-static runner.c -o ld");
    let result = explain(&project, "gcc -B. runner.c", 1);
    assert_eq!(codes(&result), ["not-captured"]);
    assert_has(
        &words_of(&result, "not-captured"),
        &["statically linked linker", "-fuse-ld=bfd"],
    );

    fs::rename(project.path("ld"), project.path("runner")).unwrap();
    assert_has(
        &words_of(&explain(&project, "./runner", 1), "not-captured"),
        &["statically linked"],
    );
    let result = explain(&project, "./runner 'gcc -c broken.c'", 1);
    assert_has(
        &words_of(&result, "step-failed"),
        &["could not compile broken.c"],
    );
}

#[test]
fn an_inner_capture_works_and_the_outer_one_says_so() {
    let project = Project::new();
    let run = project
        .run(&format!("explain -- '{PROGRAM}' explain -- false"))
        .assert_status(1);
    assert_has(
        &run.stderr,
        &["false exited with status 1", "under another fatscope"],
    );
}

#[test]
fn a_missing_or_full_temporary_folder_does_not_stop_the_command() {
    let project = Project::new();
    project.run("explain -- true").assert_status(0);
    let mut command = project.command("explain -- touch made");
    Run::of(command.env("TMPDIR", project.path("absent"))).assert_status(0);
    assert!(project.path("made").exists() && !project.path("absent").exists());

    // The limit cuts a record of the journal short, as a full disk does.
    let long = "sh -c 'ulimit -f 8; env true $(seq 3000)'";
    assert_has(
        &words_of(&explain(&project, long, 0), "not-captured"),
        &["disk was full"],
    );
}

#[test]
fn the_streams_are_the_commands_own() {
    let project = Project::new();
    project.write("input", "from standard input\n");
    let run = project.pipe(
        "input",
        "explain -- sh -c 'cat; echo aside >&2; ls /proc/self/fd'",
    );
    let alone = Run::of(&mut project.command_of("ls", "/proc/self/fd"));
    assert_eq!(run.stdout, format!("from standard input\n{}", alone.stdout));
    assert!(
        run.stderr.starts_with("aside\nfatscope: saw"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_signal_reaches_the_command_and_leaves_no_litter() {
    for (name, status) in [("INT", 130), ("TERM", 1)] {
        let project = Project::new();
        // A shell that runs the tests in the background makes them ignore SIGINT.
        let explain = "explain -- sh -c 'touch started; exec sleep 600'";
        let mut command =
            project.command_of("env", &format!("--default-signal '{PROGRAM}' {explain}"));
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        wait_until("the command", || {
            project.path("started").exists().then_some(())
        });
        signal(child.id(), name);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert!(project.litter().is_empty());
    }
}

/// A cancelled thread unwinds through the wrapper of `waitpid`, and `dlopen` needs its real caller.
#[test]
fn threads_forks_and_library_searches_behave_as_without_the_recorder() {
    let project = Project::new();
    project.copy("capture");
    project.write("lib/inner/leaf.c", "int leaf(void) { return 7; }");
    gcc(
        &project,
        "-shared -fPIC lib/inner/leaf.c -o lib/inner/libleaf.so",
    );
    gcc(
        &project,
        "-shared -fPIC opener.c -Wl,-rpath,$ORIGIN/inner -o lib/libopener.so",
    );
    gcc(
        &project,
        "-fexceptions -pthread hooks.c -Llib -lopener -Wl,-rpath,$ORIGIN/lib -o hooks",
    );
    let alone = Run::of(&mut project.command_of("./hooks", "")).assert_status(0);
    assert_eq!(
        alone.stdout,
        "leaf 7, children 80, errno kept 1, cleaned up 1\n"
    );
    let run = project.run("explain -- ./hooks").assert_status(0);
    assert_eq!(run.stdout, alone.stdout);
}
