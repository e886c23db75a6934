//! What recording adds to a program, and how soon a long recording opens, in one run: `cargo bench`.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../suite/support/installs.rs"]
mod installs;

use std::process::Command;
use std::time::{Duration, Instant};

use installs::{NEWEST, PROGRAM, succeed};

const RUNS: usize = 21;

fn timed(command: &mut Command) -> Duration {
    let started = Instant::now();
    succeed(command);
    started.elapsed()
}

fn main() {
    let linker = installs::toolkit(NEWEST).join("nvidia/cu13/lib/libnvJitLink.so.13");
    let folder = tempfile::tempdir().unwrap();
    // A version manager's shim would add its own time to both.
    let python = Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output()
        .unwrap();
    let python = String::from_utf8(python.stdout).unwrap();
    let run = |links: usize, recording: Option<String>| {
        let mut command = Command::new(if recording.is_some() {
            PROGRAM
        } else {
            python.trim()
        });
        if let Some(name) = recording {
            command.args(["record", "-o", &name, "--", python.trim()]);
        }
        command
            .args(["-c", include_str!("many_links.py")])
            .arg(&linker)
            .arg(links.to_string());
        // Otherwise only the unrecorded program gives its heap back after each link, and is the slower.
        command.env("MALLOC_TRIM_THRESHOLD_", "1000000000");
        command.env("MALLOC_MMAP_THRESHOLD_", "33554432");
        timed(command.current_dir(&folder))
    };
    let pairs =
        Vec::from_iter((0..RUNS).map(|round| [run(100, None), run(100, Some(round.to_string()))]));
    let [alone, recorded] = [0, 1].map(|side| {
        let mut times = Vec::from_iter(pairs.iter().map(|pair| pair[side]));
        times.sort();
        times[RUNS / 2]
    });
    let added = 100.0 * (recorded.as_secs_f64() / alone.as_secs_f64() - 1.0);
    println!("100 links: {alone:.1?} alone, {recorded:.1?} recorded, {added:+.1}%");

    let recording = run(10_000, Some("long".to_owned()));
    let listing = timed(
        Command::new(PROGRAM)
            .args(["list", "long"])
            .current_dir(&folder),
    );
    println!("10,000 links, recorded in {recording:.0?}, are listed in {listing:.0?}");
}
