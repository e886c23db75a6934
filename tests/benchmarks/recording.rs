//! What recording adds to a program and capturing to a build, and how both scale: `cargo bench`.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../suite/support/installs.rs"]
mod installs;

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use installs::{NEWEST, PROGRAM, succeed};

const RUNS: usize = 21;
const BUILD_RUNS: usize = 9;
const BUILD_SOURCES: usize = 6;

fn timed(command: &mut Command) -> Duration {
    let started = Instant::now();
    succeed(command);
    started.elapsed()
}

fn main() {
    capture_a_build();
    capture_many_processes();
    record_links();
}

/// Prints the median of each side of the pairs, and what the second adds.
fn print_overhead(what: &str, how: &str, pairs: &[[Duration; 2]]) {
    let [alone, watched] = [0, 1].map(|side| {
        let mut times = Vec::from_iter(pairs.iter().map(|pair| pair[side]));
        times.sort();
        times[pairs.len() / 2]
    });
    let added = 100.0 * (watched.as_secs_f64() / alone.as_secs_f64() - 1.0);
    println!("{what}: {alone:.1?} alone, {watched:.1?} {how}, {added:+.1}%");
}

/// Times the whole of `explain`, with its checks of the result. The target is at most 3% more.
fn capture_a_build() {
    let folder = tempfile::tempdir().unwrap();
    let cuda = folder.path().join("cuda");
    installs::complete_toolkit(&cuda);
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    for part in 0..BUILD_SOURCES {
        let source = include_str!("captured_part.cu").replace("PART", &part.to_string());
        write(&format!("part{part}.cu"), &source);
    }
    write(
        "scale.cu",
        "__device__ float scale(float x) { return 2 * x; }",
    );
    write(
        "main.cpp",
        "#include <iostream>\nint main() { std::cout << 1; }",
    );
    write(
        "Makefile",
        "app: main.o $(patsubst %.cu,%.o,$(wildcard *.cu))\n\tnvcc -arch=sm_90 $^ -o $@\n\
         %.o: %.cu\n\tnvcc -arch=sm_90 -O2 -dc $< -o $@\n",
    );
    let mut search_path = vec![cuda.join("bin")];
    search_path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
    let search_path = env::join_paths(search_path).unwrap();
    let make = |before: &[&str]| {
        let words = [before, &["make", "-B", "-j2"]].concat();
        let mut command = Command::new(words[0]);
        timed(
            command
                .args(&words[1..])
                .env("PATH", &search_path)
                .current_dir(&folder),
        )
    };
    make(&[]);
    let pairs = (0..BUILD_RUNS).map(|_| [make(&[]), make(&[PROGRAM, "explain", "--"])]);
    let what = format!("make -j2 of {} sources", BUILD_SOURCES + 2);
    print_overhead(&what, "explained", &Vec::from_iter(pairs));
}

/// Ten times as many processes must take about ten times as long.
fn capture_many_processes() {
    for count in [10_000, 100_000] {
        let script =
            format!("i=0; while [ $i -lt {count} ]; do /bin/true -o $i.o; i=$((i + 1)); done");
        let alone = timed(Command::new("sh").args(["-c", &script]));
        let explained = timed(Command::new(PROGRAM).args(["explain", "--", "sh", "-c", &script]));
        let each = explained.saturating_sub(alone) / count;
        println!(
            "{count} processes: {alone:.1?} alone, {explained:.1?} explained, {each:.0?} more for each"
        );
    }
}

fn record_links() {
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
    print_overhead("100 links", "recorded", &pairs);

    let recording = run(10_000, Some("long".to_owned()));
    let listing = timed(
        Command::new(PROGRAM)
            .args(["list", "long"])
            .current_dir(&folder),
    );
    println!("10,000 links, recorded in {recording:.0?}, are listed in {listing:.0?}");
}
