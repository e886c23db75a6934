//! fatscope against cuobjdump on two large libraries, as ratios from one run: `cargo bench`.
//!
//! The libraries and the toolkit are installed under `target/tmp` the first time. Peak memory comes
//! from GNU time, and for SASS is that of nvdisasm where that is larger.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../suite/support/installs.rs"]
mod installs;

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use installs::{NEWEST, PROGRAM, package};

const RUNS: usize = 3;

const LIBRARIES: [(&str, &str); 2] = [
    ("torch==2.11.0", "torch/lib/libtorch_cuda.so"),
    (
        "nvidia-cublas==13.1.0.3",
        "nvidia/cu13/lib/libcublasLt.so.13",
    ),
];

fn main() {
    let toolkit = installs::toolkit(NEWEST);
    let paths = LIBRARIES.map(|(requirement, file)| package(requirement).join(file));

    println!("| Library | Job | cuobjdump | fatscope | Ratio |\n| --- | --- | --- | --- | --- |");
    for path in &paths {
        let (file, kernel) = (path.to_str().unwrap(), middle_kernel(path));
        let jobs: [(&str, &[&str], &[&str]); 3] = [
            ("`list`", &["-lelf"], &["list"]),
            ("`functions`", &["-res-usage"], &["functions"]),
            (
                "One kernel's SASS",
                &["-sass", "-arch", "sm_90", "-fun", &kernel],
                &["show", "--sass", "--arch", "sm_90", "--function", &kernel],
            ),
        ];
        for (job, theirs, ours) in jobs {
            let theirs = best("cuobjdump", theirs, file, &toolkit);
            print_row(file, job, theirs, best(PROGRAM, ours, file, &toolkit));
        }
    }
    diff(paths[0].to_str().unwrap(), &toolkit);
    workbench(&paths[0]);
}

/// Against the time in which cuobjdump reads one copy.
fn diff(file: &str, toolkit: &Path) {
    let theirs = best("cuobjdump", &["-res-usage"], file, toolkit);
    let ours = best(PROGRAM, &["diff", "--arch", "sm_90", file], file, toolkit);
    print_row(file, "`diff` with itself, sm_90", theirs, ours);
}

fn print_row(file: &str, job: &str, theirs: (Duration, u64), ours: (Duration, u64)) {
    let ratio = theirs.0.as_secs_f64() / ours.0.as_secs_f64();
    let [theirs, ours] =
        [theirs, ours].map(|(time, kb)| format!("{:.3} s, {} MB", time.as_secs_f64(), kb / 1000));
    let name = Path::new(file).file_name().unwrap().display();
    println!("| {name} | {job} | {theirs} | {ours} | {ratio:.1} |");
}

/// The median sm_90 kernel in file order, so that neither tool gets an early exit.
fn middle_kernel(file: &Path) -> String {
    let output = Command::new(PROGRAM)
        .args(["functions", "--json", "--arch", "90", "--kind", "sass"])
        .arg(file)
        .output();
    let listing: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let rows = listing["functions"].as_array().unwrap().iter();
    let kernels: Vec<_> = rows
        .filter(|row| row["kernel"] == true && row["arch"] == "sm_90")
        .collect();
    kernels[kernels.len() / 2]["name"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// The shortest wall time, with that run's peak memory in kB.
fn best(program: &str, arguments: &[&str], file: &str, toolkit: &Path) -> (Duration, u64) {
    let run = |_| {
        let mut command = Command::new("/usr/bin/time");
        command
            .args(["-f", "%M", program])
            .args(arguments)
            .arg(file)
            .stdout(Stdio::null());
        command
            .env("FATSCOPE_TOOLKIT", toolkit)
            .env("PATH", toolkit.join("nvidia/cu13/bin"));
        let started = Instant::now();
        let output = command.output().expect("GNU time is installed");
        let (time, report) = (started.elapsed(), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{command:?}: {report}");
        (time, report.lines().last().unwrap().parse().unwrap())
    };
    (0..RUNS).map(run).min().unwrap()
}

/// The time from a key to the first byte of the frame that answers it.
fn workbench(file: &Path) {
    let size = portable_pty::PtySize {
        rows: 60,
        cols: 200,
        ..Default::default()
    };
    let pair = portable_pty::native_pty_system().openpty(size).unwrap();
    let (mut reader, mut keyboard) = (
        pair.master.try_clone_reader().unwrap(),
        pair.master.take_writer().unwrap(),
    );
    let (sender, output) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            let _ = sender.send((
                Instant::now(),
                String::from_utf8_lossy(&buffer[..count]).into_owned(),
            ));
        }
    });
    let until_quiet = |pause| {
        std::iter::from_fn(|| output.recv_timeout(Duration::from_millis(pause)).ok())
            .collect::<Vec<_>>()
    };

    let mut command = portable_pty::CommandBuilder::new(PROGRAM);
    command.arg(file);
    let started = Instant::now();
    let mut child = pair.slave.spawn_command(command).unwrap();
    let frames = until_quiet(1500);
    let first = frames
        .iter()
        .find(|(_, text)| text.contains("Inputs"))
        .unwrap()
        .0
        - started;
    println!(
        "\nWorkbench: first frame {first:.0?}, all functions {:.1?}",
        frames.last().unwrap().0 - started
    );

    let scrolling = [["j"; 20], ["\x1b[6~"; 20]].concat();
    let typing = "/vectorized half\x7f\x7f\x7f\x7f".split_inclusive(|_| true);
    for (what, keys) in [("scrolling", scrolling), ("filtering", typing.collect())] {
        let press = |key: &&str| {
            let pressed = Instant::now();
            keyboard.write_all(key.as_bytes()).unwrap();
            until_quiet(150)[0].0 - pressed
        };
        let mut times: Vec<Duration> = keys.iter().map(press).collect();
        times.sort();
        println!(
            "Per key while {what}: median {:.1?}, worst {:.1?}",
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
    child.kill().unwrap();
}
