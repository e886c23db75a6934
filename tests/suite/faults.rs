//! What goes wrong around the program: each ends in a message or a recovery, with nothing left over.

use std::fs;
use std::process::Stdio;

use crate::support::terminal::Terminal;
use crate::support::watch::Watch;
use crate::support::*;

const SIZE: (u16, u16) = (120, 32);

fn kernel(value: u32) -> String {
    format!("__global__ void k(int *p) {{ *p = {value}; }}")
}

fn workbench() -> (Project, Terminal) {
    let project = Project::new();
    let mut terminal = Terminal::start(project.write("k.cu", kernel(1000)), "k.cu --lto", SIZE);
    terminal.wait_for(" 1000;");
    (project, terminal)
}

fn waiting_workers(parent: u32, count: usize) -> Vec<u32> {
    wait_until(&format!("{count} workers"), || {
        Some(children_of(parent)).filter(|all| all.len() == count)
    })
}

#[test]
fn every_way_of_ending_leaves_no_process_and_no_file() {
    // With host code there is nvcc, which has children and temporary files of its own.
    let source = format!("#include <cstdio>\n{ENDLESS_SOURCE}");
    for way in ["q", "\x03", "INT", "TERM", "HUP", "QUIT", "closing"] {
        let project = Project::new();
        let mut terminal = Terminal::start(project.write("slow.cu", &source), "slow.cu", SIZE);
        terminal.wait_during_work("with nvcc");
        wait_until("temporary files", || project.litter().pop());
        let nvcc = wait_until("nvcc's child", || {
            children_of(terminal.id())
                .into_iter()
                .find(|&child| !children_of(child).is_empty())
        });
        let processes = [children_of(nvcc), vec![nvcc, terminal.id()]].concat();
        match way {
            "closing" => terminal.close(),
            "q" | "\x03" => assert_eq!(terminal.press_during_work(way).finish(), 0),
            _ => {
                signal(terminal.id(), way);
                assert_eq!(terminal.finish(), 0);
            }
        }
        processes.into_iter().for_each(wait_for_the_end_of);
        assert_eq!(
            project.litter(),
            [""; 0].map(std::path::PathBuf::from),
            "{way:?}"
        );
    }
}

#[test]
fn waiting_workers_die_with_a_killed_program() {
    let (_project, terminal) = workbench();
    let workers = waiting_workers(terminal.id(), 3);
    signal(terminal.id(), "KILL");
    workers.into_iter().for_each(wait_for_the_end_of);
}

#[test]
fn a_killed_worker_is_reported_or_replaced() {
    let (project, mut terminal) = workbench();
    for worker in waiting_workers(terminal.id(), 3) {
        signal(worker, "KILL");
        wait_for_the_end_of(worker);
    }
    project.write("k.cu", kernel(1001));
    terminal.wait_for(" 1001;");

    project.write("k.cu", ENDLESS_SOURCE);
    signal(busy_child_of(terminal.id()), "KILL");
    terminal.wait_for("SIGKILL").wait_for("stale");
    project.write("k.cu", kernel(1002));
    terminal.wait_for(" 1002;");
}

#[test]
fn a_linker_that_hangs_is_given_up_on() {
    let project = Project::new();
    let ptx = |name: &str| made_up::ptx([name.to_owned()], 1);
    let watch = Watch::start(project.write("k.ptx", ptx("first")), "k.ptx --timeout 3");
    // On a busy machine even a working linker can run out of time.
    while watch.until(|_| true).0["linked"] != true {
        project.write("k.ptx", ptx("first"));
    }
    let linkers = waiting_workers(watch.child.id(), 2);
    linkers.iter().for_each(|&linker| signal(linker, "STOP"));
    project.write("k.ptx", ptx("second"));
    let (result, _) = watch.until(|result| result["linked"] == false);
    assert_has(&words_of(&result, "tool-timed-out"), &["nvJitLink"]);
}

#[test]
fn suspending_gives_the_terminal_back() {
    let project = Project::new();
    project.write("k.cu", kernel(1000));
    let mut terminal = Terminal::in_a_shell(&project, SIZE);
    terminal.press("\"$FATSCOPE\" k.cu\r").wait_for(" 1000;");
    terminal.press("\x1a").wait_for("Stopped");
    assert!(!terminal.screen().alternate_screen() && !terminal.screen().hide_cursor());
    project.write("k.cu", kernel(1001));
    terminal.press("fg\r").wait_for(" 1001;");

    // Stopped from outside, it has to take the terminal again all the same.
    signal(children_of(terminal.id())[0], "STOP");
    terminal
        .wait_for("Stopped")
        .press("clear; fg\r")
        .wait_while("Stopped")
        .wait_for("Inputs");
    terminal.press("q").wait_while("Inputs").press("exit\r");
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn no_window_is_too_small() {
    let (_project, mut terminal) = workbench();
    terminal.resize((20, 5)).wait_for("needs 30x8");
    for size in [(1, 1), (20, 5), (30, 8), (31, 9), (100, 8), (30, 60)] {
        terminal.resize(size);
        for keys in [
            "1", "2", "4", "7", "\t", "\t", "\t", "?", "j?", "O", "O", "o", "\x1b[27u", "a",
            "\x1b[27u", "w", "\x1b[27u",
        ] {
            terminal.press(keys);
        }
    }
    terminal.resize(SIZE).press("3").wait_for(" 1000;");
    assert_eq!(terminal.press("q").finish(), 0);
}

#[test]
fn a_file_that_is_cut_while_it_is_open_is_a_message() {
    let project = Project::without_toolkit();
    let module = made_up::ptx(["whole".to_owned()], 10_000);
    let bytes = made_up::fatbin(&made_up::entry(module.as_bytes(), None).repeat(100));
    project.write("large.fatbin", &bytes);
    // It cannot go on to the next entry until we have read this one.
    let mut command = project.command("show large.fatbin");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let file = fs::File::options()
        .write(true)
        .open(project.path("large.fatbin"));
    file.unwrap().set_len(bytes.len() as u64 - 300_000).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["large.fatbin is incomplete"],
    );
}

#[test]
fn output_that_cannot_be_written_whole_is_not_written() {
    let project = Project::new();
    project
        .write("k.cu", kernel(1000))
        .write("out/k.cubin", "the old one");
    fs::copy(
        fixture("corpus/13.4/multi.fatbin"),
        project.path("multi.fatbin"),
    )
    .unwrap();
    for arguments in [
        "link k.cu -o out/k.cubin",
        "extract multi.fatbin -o out",
        "list multi.fatbin > /dev/full",
    ] {
        let run = Run::of(&mut project.command_after("trap '' XFSZ && ulimit -f 1", arguments));
        assert_has(&run.assert_status(2).stderr, &["cannot-write"]);
    }
    assert_eq!(project.read("out/k.cubin"), b"the old one");
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 1);
}

/// In namespaces of its own, so that what it changes concerns no other process.
fn apart(project: &Project, first: &str, arguments: &str) -> std::process::Command {
    let mut command = project.command_of("unshare", "--map-root-user --mount sh -c");
    command.args([&format!("{first} && exec \"$0\" {arguments}"), PROGRAM]);
    command
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_fails_only_what_needs_it() {
    let project = Project::new();
    project.write("k.cu", kernel(1000));
    let fill = "for d in $HOME $TMPDIR; do mount -t tmpfs -o size=4k none $d && head \
                -c 4096 /dev/zero > $d/x; done";
    let run = |arguments| Run::of(&mut apart(&project, fill, arguments));
    assert_has(&run("link k.cu").assert_status(0).stdout, &[" 1000;"]);
    for arguments in ["link k.cu -o $HOME/k.cubin", "link k.cu --emit sass"] {
        assert_has(&run(arguments).assert_status(2).stderr, &["No space left"]);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn with_no_watches_left_files_are_polled() {
    for limit in ["watches", "instances"] {
        let project = Project::new();
        project.write("k.cu", kernel(1000));
        let first = format!("echo 0 > /proc/sys/user/max_inotify_{limit}");
        let watch = Watch::of(apart(&project, &first, "link --watch --json k.cu 2> said"));
        watch.until_value(1000);
        project.write("k.cu", kernel(1001));
        watch.until_value(1001);
        assert_has(
            &String::from_utf8_lossy(&project.read("said")),
            &["cannot-watch"],
        );
    }
}

#[test]
fn two_programs_share_a_cache() {
    let project = Project::new();
    project.write("k.cu", kernel(1000));
    let watches = [(); 2].map(|()| Watch::start(&project, "k.cu"));
    for value in 1000..1008 {
        watches
            .iter()
            .for_each(|watch| _ = watch.until_value(value));
        project.write("k.cu", kernel(value + 1));
        if value == 1004 {
            let _ = fs::remove_dir_all(project.path("../home/.cache"));
        }
    }
}

#[test]
fn rapid_saves_end_on_the_last_in_flat_memory_and_then_nothing_runs() {
    let (project, mut terminal) = workbench();
    let id = terminal.id();
    let mut memory_after = |values: std::ops::Range<u32>| -> u64 {
        for value in values.clone() {
            project.write("k.cu", kernel(value));
            // Some saves start a link, and a few let it finish.
            if value % 50 == 0 {
                terminal.wait_for(&format!(" {value};"));
            } else if value % 5 == 0 {
                terminal.press_during_work("3").wait_during_work("PTX");
            }
        }
        terminal.wait_for(&format!(" {};", values.end - 1));
        process_status(id, "RssAnon").unwrap().parse().unwrap()
    };
    let (before, after) = (memory_after(2000..2500), memory_after(3000..3500));
    assert!(after < before + 16_000, "from {before} kB to {after} kB");
    assert!(children_of(id).len() <= 4);
    // The workbench sets a timer only while it shows a spinner, and the last wait saw none.
    wait_until_asleep(id);
}
