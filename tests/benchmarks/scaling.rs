//! Time and memory at a usual size and at ten times that, in one run: `cargo bench`. Needs GNU time.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../suite/support/installs.rs"]
mod installs;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../suite/support/made_up.rs"]
mod made_up;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use installs::{NEWEST, PROGRAM};

const RUNS: usize = 3;

/// Writes that many of something into the current folder, and gives the files' names.
type Make = fn(usize) -> Vec<String>;

const JOBS: [(&str, &str, usize, Make); 10] = [
    ("list", "entries", 20_000, entries),
    ("size", "entries", 20_000, entries),
    ("functions", "kernels", 100_000, kernels),
    (
        "compat --arch 90 --toolkit none",
        "kernels",
        100_000,
        kernels,
    ),
    ("functions", "PTX lines", 1_000_000, lines),
    ("diff a.ptx", "PTX lines", 100_000, lines),
    ("diff", "renamed kernels", 20_000, renamed_kernels),
    ("link", "PTX inputs", 200, inputs),
    ("link", "sources", 20, sources),
    ("link", "calls between two sources", 200, calls),
];

fn main() {
    let toolkit = installs::toolkit(NEWEST);
    println!("| Command | Usual size | There | At ten times | Time | Memory |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for (command, what, usual, make) in JOBS {
        let [small, large] = [usual, 10 * usual].map(|count| {
            let folder = tempfile::tempdir().unwrap();
            std::env::set_current_dir(&folder).unwrap();
            let files = make(count);
            let runs = (0..RUNS).map(|_| measure(command, &files, &toolkit));
            runs.min_by(|one, other| one.0.total_cmp(&other.0)).unwrap()
        });
        let (time, memory) = (large.0 / small.0, large.1 / small.1);
        let [small, large] = [small, large].map(|(s, mb)| format!("{s:.2} s, {mb:.0} MB"));
        let name = command.split(' ').next().unwrap();
        println!("| `{name}` | {usual} {what} | {small} | {large} | {time:.1}x | {memory:.1}x |");
    }
}

/// Seconds, and the peak megabytes of the largest process, with an empty cache.
fn measure(arguments: &str, files: &[String], toolkit: &Path) -> (f64, f64) {
    let cache = tempfile::tempdir().unwrap();
    let mut command = Command::new("/usr/bin/time");
    command
        .args(["-f", "%M", PROGRAM])
        .args(arguments.split(' '))
        .args(files);
    command
        .env("FATSCOPE_TOOLKIT", toolkit)
        .env("XDG_CACHE_HOME", cache.path());
    let started = Instant::now();
    let output = command.stdout(Stdio::null()).output().unwrap();
    let (time, report) = (started.elapsed(), String::from_utf8_lossy(&output.stderr));
    // Without ptxas, whose own growth is not measured here, the verdict on PTX is incomplete.
    let has_ended = output.status.success() || report.contains("\nincomplete: ");
    assert!(has_ended, "{arguments}: {report}");
    let kilobytes: f64 = report.lines().last().unwrap().parse().unwrap();
    (time.as_secs_f64(), kilobytes / 1000.0)
}

fn write(name: &str, content: impl AsRef<[u8]>) -> String {
    fs::write(name, content).unwrap();
    name.to_owned()
}

fn module(first: usize, kernels: usize, additions: usize) -> String {
    let names = (first..first + kernels).map(|n| format!("_Z6kernelILi{n}EEvv"));
    made_up::ptx(names, additions)
}

fn fatbin_of(modules: impl Iterator<Item = String>) -> Vec<String> {
    let fatbin = |text: String| made_up::fatbin(&made_up::entry(text.as_bytes(), None));
    vec![write("a.fatbin", Vec::from_iter(modules.flat_map(fatbin)))]
}

fn entries(count: usize) -> Vec<String> {
    fatbin_of((0..count).map(|n| module(n, 1, 1)))
}

fn kernels(count: usize) -> Vec<String> {
    fatbin_of((0..count).step_by(100).map(|n| module(n, 100, 1)))
}

fn lines(count: usize) -> Vec<String> {
    vec![write("a.ptx", module(0, count / 1000, 1000))]
}

/// Every instance of one template gets another type, one more argument and other code.
fn renamed_kernels(count: usize) -> Vec<String> {
    let side = |(file, policy, extra, additions): (&str, &str, &str, usize)| {
        let name = |n: usize| format!("_Z6kernelI{policy}Li{}ELi{}E{extra}Evv", n / 100, n % 100);
        let module = |first| made_up::ptx((first..first + 100).map(name), additions);
        let fatbin = |text: String| made_up::fatbin(&made_up::entry(text.as_bytes(), None));
        let modules = (0..count).step_by(100).map(module);
        write(file, Vec::from_iter(modules.flat_map(fatbin)))
    };
    Vec::from([("old", "3Old", "", 1), ("new", "3New", "Li0E", 2)].map(side))
}

fn inputs(count: usize) -> Vec<String> {
    (0..count)
        .map(|n| write(&format!("{n}.ptx"), module(n, 1, 1)))
        .collect()
}

fn sources(count: usize) -> Vec<String> {
    let source = |n| format!("__global__ void k{n}(int *p) {{ *p = {n}; }}");
    (0..count)
        .map(|n| write(&format!("{n}.cu"), source(n)))
        .collect()
}

fn calls(count: usize) -> Vec<String> {
    let caller = |n| {
        format!("__device__ int f{n}(int);\n__global__ void k{n}(int *p) {{ *p = f{n}(*p); }}\n")
    };
    let callee = |n| format!("__device__ __noinline__ int f{n}(int x) {{ return x * {n}; }}\n");
    vec![
        write("callers.cu", String::from_iter((0..count).map(caller))),
        write("callees.cu", String::from_iter((0..count).map(callee))),
    ]
}
