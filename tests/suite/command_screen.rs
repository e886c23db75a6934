//! `fatscope -- COMMAND`: the workbench on a build that it runs.

use std::fs;

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const SIZE: (u16, u16) = (120, 32);

impl Terminal {
    /// Starts the workbench with nvcc, CMake and Ninja on its `PATH`.
    pub fn with_build_tools(project: &Project, arguments: &str, size: (u16, u16)) -> Self {
        let path = project.path_with_build_tools();
        let variables = [("PATH", path.to_str().unwrap())];
        Self::start_with(project, arguments, size, &variables)
    }
}

#[test]
fn a_sound_build_opens_with_the_save_loop_and_is_remembered() {
    let project = Project::new();
    project.write("k.cu", "__global__ void NAME(int *p) { *p ^= 0x1111; }");
    let makefile = "k.cubin: k.cu\n\tnvcc -arch=sm_90 -DNAME=from_make -cubin k.cu\n";
    project.write("Makefile", makefile);
    let mut terminal = Terminal::with_build_tools(&project, "-- make", SIZE);
    terminal.wait_for("equals the built object");
    terminal.wait_for("from_make").press("4").wait_for("0x1111");
    terminal.press("r").wait_for("0x1111");
    terminal.press("c").wait_for("is up to date").press("4");
    project.edit("k.cu", "0x1111", "0x2222");
    terminal.wait_for("0x2222").press("q").finish();

    for arguments in ["", "k.cu"] {
        let mut terminal = Terminal::start(&project, arguments, SIZE);
        terminal.wait_for("captured make").wait_for("from_make");
    }
}

#[test]
fn a_problem_leads_to_the_files_of_its_symbols_and_goes_once_it_is_fixed() {
    let project = Project::new();
    project.copy("builds/cmake-library-order");
    let makefile = "\
heat: heat.cpp plot.cpp libreductions.a libsolver.a
\tnvcc --version
\tg++ $^ -L../cuda/lib -lcudart -o $@
libreductions.a: norm.o
\tar rcs $@ $^
libsolver.a: solver.o
\tar rcs $@ $^
%.o: %.cu
\tnvcc -arch=sm_90 -c $<
";
    project.write("Makefile", makefile);
    let mut terminal = Terminal::with_build_tools(&project, "-- make", SIZE);
    terminal.wait_for("✗ make failed").wait_for("library-order");
    assert_has(&terminal.text(), &["undefined reference", "2 sources"]);

    terminal
        .press("\r")
        .wait_for("needed by    libsolver.a(solver.o)  from solver.cu");
    terminal.wait_for("defined in   libreductions.a(norm.o)  from norm.cu");
    terminal.press("j\r").wait_for("sum_squares<<<1, 32>>>");
    terminal.press(ESCAPE).wait_for("needed by");
    terminal.press(ESCAPE).wait_for("undefined reference");

    project.edit(
        "Makefile",
        "libreductions.a libsolver.a",
        "libsolver.a libreductions.a",
    );
    terminal.press("r").wait_for("✓ make succeeded");
    assert!(!terminal.text().contains("library-order"));
    terminal
        .press("j\r")
        .wait_for("✓ compiled")
        .wait_for("sum_squares");
}

#[test]
fn output_shows_as_it_comes_and_escape_stops_every_child() {
    let project = Project::new();
    // With `set -m` the job has a process group of its own, as under ninja.
    let script = r#"
        set -m
        (trap '' TERM; echo $BASHPID > child; echo child started; sleep 1000) &
        echo scribble > /dev/tty
        read line || printf '\033[2Jno input\n'
        wait"#;
    project.write("build.sh", script);
    let mut terminal = Terminal::start(&project, "-- bash build.sh", (80, 24));
    terminal
        .wait_during_work("child started")
        .wait_during_work("no input");
    assert_has(&terminal.text(), &["running", "Esc stop"]);
    let child = || {
        let id = fs::read_to_string(project.path("child")).ok()?;
        id.trim().parse::<u32>().ok()
    };
    let first = child().unwrap();
    terminal.press_during_work(ESCAPE).wait_for("bash stopped");
    wait_for_the_end_of(first);
    assert!(!terminal.sent().contains("scribble"));

    terminal.press("r");
    let second = wait_until("another run", || child().filter(|&id| id != first));
    terminal.press_during_work("q").finish();
    wait_for_the_end_of(second);
    assert_eq!(project.litter(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_command_that_cannot_run_or_compiles_nothing_says_so() {
    let project = Project::new();
    let mut terminal = Terminal::start(&project, "-- no-such-tool", (80, 24));
    terminal.wait_for("✗ cannot run no-such-tool");

    // A folder of the program's name does not make it a file.
    project
        .write("make/notes", "")
        .write("Makefile", "all:\n\t@:\n");
    let mut terminal = Terminal::start(&project, "-- make -j2", (80, 24));
    terminal.wait_for("✓ make succeeded").wait_for("make -B");

    let refused = project.run("-- make").assert_status(2);
    assert_has(&refused.stderr, &["fatscope explain -- make"]);
}

#[test]
fn files_and_nvcc_commands_are_not_run() {
    let project = Project::new();
    project.write("k.cu", "__global__ void lone(int *p) { *p = 1; }");
    Terminal::start(&project, "-- k.cu", SIZE).wait_for("✓ compiled");
    let arguments = "-- nvcc -arch=sm_90 -c k.cu";
    let mut terminal = Terminal::with_build_tools(&project, arguments, SIZE);
    terminal.wait_for("pasted command").wait_for("✓ compiled");
    assert!(!project.path("k.o").exists());
}
