//! `explain -- COMMAND` blames the step that made the command fail, and no probe.

use crate::support::*;

/// A link that fails, and that the builds below allow to.
const PROBE: &str = "gcc probe.c -o probe";
const BROKEN: &str = "gcc -c broken.c";

fn project() -> Project {
    let project = Project::new();
    let probe = "int tomorrow(void); int main(void) { return tomorrow(); }";
    project
        .write("probe.c", probe)
        .write("broken.c", "int broken(void) { return }")
        .write("other.c", "int other(void) { return }")
        .write("good.c", "int main(void) { return 0; }");
    project
}

/// Returns the words of the only problem, which must be a `step-failed`.
#[track_caller]
fn failed_step(project: &Project, command: &str) -> String {
    let run = project.run_with_build_tools(&format!("explain --json -- {command}"));
    let result = run.assert_status(1).json();
    assert_eq!(result["succeeded"], false);
    assert_eq!(codes(&result), ["step-failed"], "{command}: {result:#}");
    words_of(&result, "step-failed")
}

#[track_caller]
fn assert_blames_broken(project: &Project, command: &str) {
    let words = failed_step(project, command);
    assert_has(&words, &["gcc could not compile", "broken.c"]);
    assert!(
        !words.contains("cc1") && !words.contains("probe"),
        "{words}"
    );
}

#[test]
fn make_is_allowed_its_probes_and_ignored_recipes() {
    let project = project();
    let rules = format!(
        "FOUND := $(shell {PROBE})\nall: first good.o second\nfirst:\n\t-{PROBE}\n\ttrue\n\
         second: first\n\t{BROKEN}\n"
    );
    project.write("inner.mk", rules);
    project.write("Makefile", "all:\n\t$(MAKE) -f inner.mk\n");
    for command in ["make -f inner.mk", "make -B -j3"] {
        assert_blames_broken(&project, command);
    }
}

#[test]
fn parallel_make_finishes_other_recipes_after_the_failure() {
    let project = project();
    let wait = "while ! test -e failed; do sleep 0.02; done";
    let rules = format!(
        "all: slow bad\nslow:\n\t{wait}\n\tgcc -c good.c\nbad:\n\t{BROKEN} || {{ touch failed; exit 1; }}\n"
    );
    project.write("Makefile", rules);
    assert_blames_broken(&project, "make -j2");
}

#[test]
fn the_failures_of_make_that_keeps_going_are_one_problem() {
    let project = project();
    project.write("Makefile", "CC = gcc\nall: broken.o other.o good.o\n");
    assert_has(&failed_step(&project, "make -k"), &["broken.c", "other.c"]);
}

#[test]
fn a_missing_rule_is_the_failure_of_make_itself() {
    let project = project();
    project.write(
        "Makefile",
        format!("FOUND := $(shell {PROBE})\nall: absent.o\n"),
    );
    assert_has(
        &failed_step(&project, "make"),
        &["make exited with status 2"],
    );
}

#[test]
fn cmake_is_allowed_its_probes_and_ninja_is_not() {
    let project = project();
    let probe = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n\
        try_compile(FOUND ${CMAKE_BINARY_DIR}/try ${CMAKE_SOURCE_DIR}/probe.c)\n";
    project.write(
        "CMakeLists.txt",
        format!("{probe}message(FATAL_ERROR no)\n"),
    );
    let words = failed_step(&project, "cmake -G Ninja -B build");
    assert_has(&words, &["cmake exited with status 1"]);
    project.write(
        "CMakeLists.txt",
        format!("{probe}add_executable(app good.c broken.c)\n"),
    );
    let both = "sh -c 'cmake -G Ninja -B build && cmake --build build'";
    assert_has(
        &failed_step(&project, both),
        &["could not compile", "broken.c", "in build"],
    );
}

#[test]
fn a_script_is_followed_past_its_probes_and_its_cleanup() {
    let project = project();
    for script in [
        format!("set -e; trap 'rm -f x' EXIT; if {PROBE}; then :; fi; {BROKEN}; ls"),
        format!("set -o pipefail; {BROKEN} 2>&1 | cat"),
        format!("{BROKEN}; gcc -c good.c; gcc broken.o good.o -o app; ./app"),
        format!("(cd . && timeout 100 {BROKEN}) || exit 3"),
    ] {
        project.write("build.sh", script);
        assert_blames_broken(&project, "bash build.sh");
    }
    project.write("build.sh", format!("{PROBE} 2>/dev/null; exit 3"));
    assert_has(
        &failed_step(&project, "sh build.sh"),
        &["sh exited with status 3"],
    );
}

#[test]
fn every_way_for_python_to_run_a_compiler_is_followed() {
    let project = project();
    for call in [
        format!("subprocess.run('{BROKEN}'.split(), check=True)"),
        format!("sys.exit(os.system('{BROKEN}') != 0)"),
        format!(
            "c = ctypes.CDLL(None); c.popen.restype = ctypes.c_void_p\n\
             sys.exit(c.pclose(ctypes.c_void_p(c.popen(b'{BROKEN}', b'r'))) != 0)"
        ),
        format!(
            "child = subprocess.Popen('{BROKEN}'.split())\n\
             sys.exit(os.waitid(os.P_PID, child.pid, os.WEXITED).si_status)"
        ),
    ] {
        project.write(
            "run.py",
            format!("import ctypes, os, subprocess, sys\n{call}\n"),
        );
        assert_blames_broken(&project, "python3 run.py");
    }
}

#[test]
fn a_failure_of_python_itself_outranks_an_earlier_probe() {
    let project = project();
    let start = format!("import ctypes, subprocess\nsubprocess.run('{PROBE}'.split()");
    project.write("run.py", format!("{start}, capture_output=True)\n1 / 0\n"));
    assert_has(
        &failed_step(&project, "python3 run.py"),
        &["python3 exited", "probe"],
    );

    project.write("run.py", format!("{start})\nctypes.CDLL('libabsent.so')\n"));
    let result = project.run("explain --json -- python3 run.py").json();
    assert_eq!(codes(&result), ["step-failed"]);
    assert_has(
        &words_of(&result, "step-failed"),
        &["failed to load libabsent.so"],
    );
}

#[test]
fn a_link_that_no_rule_explains_is_said_to_be_one() {
    let project = project();
    let command = "explain --json -- gcc good.c -Wl,--no-such-option -o app";
    let result = project.run(command).assert_status(1).json();
    let words = words_of(&result, "unexplained-failure");
    assert_has(
        &words,
        &["the host link of app failed", "the step was: gcc good.c"],
    );
}

#[test]
fn a_clean_result_says_what_it_covered() {
    let project = project();
    project.write("Makefile", "app: good.c\n\tgcc good.c -o app\n");
    let run = project.run("explain -- make").assert_status(0);
    assert_eq!(run.stdout, "gcc good.c -o app\n");
    let covered = "saw 1 compile, 0 device links, 1 host link and 0 loads";
    assert_has(&run.stderr, &[covered, "no problem was found"]);

    let result = project
        .run("explain --json -- make")
        .assert_status(0)
        .json();
    assert_eq!(result["steps"]["host_links"], 0);
    assert_has(&words_of(&result, "nothing-built"), &["make -B"]);
}

#[test]
fn a_hidden_build_of_several_files_and_a_hidden_failed_load_are_no_probes() {
    let project = project();
    let link = "gcc probe.c empty.c -o app";
    let run = |command: &str| {
        format!(
            "import subprocess\nsubprocess.run('{command}'.split(), check=True, capture_output=True)"
        )
    };
    project
        .write("empty.c", "")
        .write("link.py", run(link))
        .write(
            "link.sh",
            format!("{link} >log 2>&1; status=$?; cat log; exit $status"),
        )
        .write("start.py", run("./app"))
        .write(
            "start.sh",
            "gcc -shared empty.c -o libgone.so; gcc good.c -Wl,--no-as-needed -L. -lgone -o app
            rm libgone.so; python3 start.py",
        );
    for (command, code) in [
        ("python3 link.py", "missing-definition"),
        ("sh link.sh", "missing-definition"),
        ("sh start.sh", "library-not-found"),
    ] {
        let result = project.run_with_build_tools(&format!("explain --json -- {command}"));
        assert_eq!(codes(&result.json()), [code], "{command}");
    }
}
