//! fatscope against cuobjdump on two large libraries, as ratios from one run: `cargo bench`.
//!
//! The libraries and the toolkit are installed under `target/tmp` the first time. Peak memory comes
//! from GNU time, and for SASS is that of nvdisasm where that is larger.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../suite/support/installs.rs"]
mod installs;

use std::io::{BufRead, BufReader};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use installs::{NEWEST, PROGRAM, package};

const RUNS: usize = 3;
const LONG_KERNEL_LOOPS: usize = 60;

const LIBRARIES: [(&str, &str); 2] = [
    ("torch==2.11.0", "torch/lib/libtorch_cuda.so"),
    (
        "nvidia-cublas==13.1.0.3",
        "nvidia/cu13/lib/libcublasLt.so.13",
    ),
];

fn main() {
    let toolkit = installs::toolkit(NEWEST);
    let path_of = |(requirement, file)| package(requirement).join(file);
    if std::env::args().any(|word| word == "keys") {
        workbench(&path_of(LIBRARIES[0]), &toolkit);
        return analysis(&toolkit);
    }
    let paths = LIBRARIES.map(path_of);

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
            let first = runs(PROGRAM, ours, file, &toolkit, None);
            print_row(file, job, theirs, first[0]);
            let again = |arguments: &[&str]| {
                let cache = tempfile::tempdir().unwrap();
                runs(PROGRAM, arguments, file, &toolkit, Some(cache.path()))[0]
            };
            match ours[0] {
                "list" => print_row(file, "The slowest of those runs", theirs, first[RUNS - 1]),
                "functions" => print_row(
                    file,
                    "With `--match`, a second time",
                    theirs,
                    again(&["functions", "--match", "softmax"]),
                ),
                _ => print_row(file, "A second time", theirs, again(ours)),
            }
        }
    }
    diff(paths[0].to_str().unwrap(), &toolkit);
    compat(paths[0].to_str().unwrap(), &toolkit);
    grep(&paths[0], &toolkit);
    cores(paths[0].to_str().unwrap(), &toolkit);
    workbench(&paths[0], &toolkit);
    analysis(&toolkit);
    explain(&toolkit);
}

/// Of torch with all its dependencies, and of a program that links it.
fn explain(toolkit: &Path) {
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("torch-environment");
    let packages = environment.join("site-packages");
    if !packages.exists() {
        let unfinished = environment.join("unfinished");
        let mut pip = Command::new("python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "--upgrade",
            "--no-compile",
            LIBRARIES[0].0,
        ]);
        installs::succeed(pip.arg("--target").arg(&unfinished));
        std::fs::rename(unfinished, &packages).unwrap();
    }
    let (source, program) = (environment.join("main.c"), environment.join("main"));
    std::fs::write(&source, "int main(void) {}").unwrap();
    let folder = packages.join("torch/lib").display().to_string();
    let mut compiler = Command::new("gcc");
    compiler.arg(&source).arg("-o").arg(&program);
    compiler.args(["-L", &folder, "-Xlinker", &format!("-rpath={folder}")]);
    installs::succeed(compiler.args(["-Wl,--no-as-needed,--allow-shlib-undefined", "-ltorch"]));
    println!("\n| `explain` of | fatscope | Target |\n| --- | --- | --- |");
    for (what, path, seconds) in [
        ("A program that links libtorch", &program, 1),
        ("site-packages with torch", &packages, 5),
    ] {
        let (time, kb) = best(PROGRAM, &["explain"], path.to_str().unwrap(), toolkit);
        let time = time.as_secs_f64();
        println!(
            "| {what} | {time:.2} s, {} MB | {seconds} s, 500 MB |",
            kb / 1000
        );
    }
}

/// Runs `grep` and `diff` on 2, 4 and 16 cores, as far as the machine has them.
fn cores(file: &str, toolkit: &Path) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, list) = status.split_once("Cpus_allowed_list:").unwrap();
    let mut allowed = Vec::new();
    for range in list.split_whitespace().next().unwrap().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let numbers = first.parse::<u32>().unwrap()..=last.parse().unwrap();
        allowed.extend(numbers.map(|core| core.to_string()));
    }
    let taskset = which::which("taskset").expect("taskset is installed");
    println!(
        "\n| Job | 2 cores | 4 cores | 16 cores | 16 against 4 |\n| --- | --- | --- | --- | --- |"
    );
    for job in [["grep", "HMMA"], ["diff", file]] {
        let results = [2, 4, 16].map(|count| {
            let cores = allowed.get(..count)?.join(",");
            let arguments = ["-c", &cores, PROGRAM, job[0], "--arch", "sm_90", job[1]];
            Some(best(taskset.to_str().unwrap(), &arguments, file, toolkit))
        });
        let cells = results.map(|result| match result {
            Some((time, kb)) => format!("{:.2} s, {} MB", time.as_secs_f64(), kb / 1000),
            None => "too few cores".to_owned(),
        });
        let ratio = match results {
            [_, Some((four, _)), Some((sixteen, _))] => {
                format!("{:.1}", four.div_duration_f64(sixteen))
            }
            _ => "-".to_owned(),
        };
        println!("| `{}` | {} | {ratio} |", job[0], cells.join(" | "));
    }
}

/// cuobjdump would take an hour, so its rate is that of the first half minute after its first line.
fn grep(file: &Path, toolkit: &Path) {
    let mut command = Command::new(toolkit.join("nvidia/cu13/bin/cuobjdump"));
    command
        .args(["-sass", "-arch", "sm_90"])
        .arg(file)
        .env("PATH", toolkit.join("nvidia/cu13/bin"));
    let mut peer = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(peer.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .filter(|line| line.contains(" ; ") && line.contains("/* 0x"));
    lines.next();
    let started = Instant::now();
    let count = lines
        .take_while(|_| started.elapsed().as_secs() < 30)
        .count();
    let rate = count as f64 / started.elapsed().as_secs_f64();
    peer.kill().and_then(|()| peer.wait()).unwrap();
    let whole = functions(file)
        .iter()
        .filter_map(|row| row["code_size"].as_u64())
        .sum::<u64>()
        / 16;
    let file = file.to_str().unwrap();
    let (time, memory) = best(PROGRAM, &["grep", "HMMA", "--arch", "sm_90"], file, toolkit);
    let theirs = whole as f64 / rate;
    println!(
        "\n`grep HMMA`, {whole} instructions: {time:.1?}, {} MB; cuobjdump at {rate:.0} a second: {theirs:.0} s, {:.0}x",
        memory / 1000,
        theirs / time.as_secs_f64()
    );
}

/// Of one kernel with as many lines as the longest in real libraries.
fn analysis(toolkit: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let (source, cubin) = (
        folder.path().join("long.cu"),
        folder.path().join("long.cubin"),
    );
    let step = |n| format!("x = x * {n}.5f + p[{n}]; y = fmaxf(y * x, {n}); p[{n}] = x - y;\n");
    let cycle = |_| {
        format!(
            "#pragma unroll 1\nfor (int i = 0; i < n; i++, p += n) {{\n{}}}\n",
            String::from_iter((1..=660).map(step))
        )
    };
    let body = String::from_iter((0..LONG_KERNEL_LOOPS).map(cycle));
    std::fs::write(
        &source,
        format!(
            "__global__ void k(volatile float *p, int n) {{ float x = 0, y = 1;\n{body}*p = x; }}"
        ),
    )
    .unwrap();
    let mut nvcc = Command::new(toolkit.join("nvidia/cu13/bin/nvcc"));
    assert!(
        nvcc.args(["-cubin", "-lineinfo", "-arch=sm_90", "-o"])
            .args([&cubin, &source])
            .status()
            .unwrap()
            .success()
    );
    let file = cubin.to_str().unwrap();
    let theirs = best("nvdisasm", &["-c", "-gi"], file, toolkit);
    println!(
        "\n{} instructions:",
        functions(&cubin)[0]["code_size"].as_u64().unwrap() / 16
    );
    print_row(
        file,
        "`analyze`, against nvdisasm",
        theirs,
        best(PROGRAM, &["analyze"], file, toolkit),
    );
    let mut screen = Screen::open(&cubin, toolkit);
    screen.until_quiet(1000);
    screen.keyboard.write_all(b"\r").unwrap();
    screen.until_quiet(1000);
    let keys = [["j"; 20], ["\x1b[6~"; 20], ["}"; 20]].concat();
    screen.time("scrolling its SASS", &keys);
}

/// Against the time in which cuobjdump reads one copy.
fn diff(file: &str, toolkit: &Path) {
    let theirs = best("cuobjdump", &["-res-usage"], file, toolkit);
    let ours = best(PROGRAM, &["diff", "--arch", "sm_90", file], file, toolkit);
    print_row(file, "`diff` with itself, sm_90", theirs, ours);
}

/// It reads every entry whole, and should take no longer than cuobjdump, in less than 500 MB.
fn compat(file: &str, toolkit: &Path) {
    let theirs = best("cuobjdump", &["-res-usage"], file, toolkit);
    let ours = best(PROGRAM, &["compat", "--arch", "sm_90"], file, toolkit);
    print_row(file, "`compat`, sm_90", theirs, ours);
}

fn print_row(file: &str, job: &str, theirs: (Duration, u64), ours: (Duration, u64)) {
    let ratio = theirs.0.as_secs_f64() / ours.0.as_secs_f64();
    let [theirs, ours] =
        [theirs, ours].map(|(time, kb)| format!("{:.3} s, {} MB", time.as_secs_f64(), kb / 1000));
    let name = Path::new(file).file_name().unwrap().display();
    println!("| {name} | {job} | {theirs} | {ours} | {ratio:.1} |");
}

fn functions(file: &Path) -> Vec<serde_json::Value> {
    let output = Command::new(PROGRAM)
        .args(["functions", "--json", "--arch", "90", "--kind", "sass"])
        .arg(file)
        .output();
    let listing: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    listing["functions"].as_array().unwrap().clone()
}

/// The median sm_90 kernel in file order, so that neither tool gets an early exit.
fn middle_kernel(file: &Path) -> String {
    let rows = functions(file).into_iter();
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
    runs(program, arguments, file, toolkit, None)[0]
}

/// The quickest first. With no `cache`, each has an empty one.
fn runs(
    program: &str,
    arguments: &[&str],
    file: &str,
    toolkit: &Path,
    cache: Option<&Path>,
) -> Vec<(Duration, u64)> {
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
        let empty = tempfile::tempdir().unwrap();
        command.env("XDG_CACHE_HOME", cache.unwrap_or(empty.path()));
        let started = Instant::now();
        let output = command.output().expect("GNU time is installed");
        let (time, report) = (started.elapsed(), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{command:?}: {report}");
        (time, report.lines().last().unwrap().parse().unwrap())
    };
    let mut all = Vec::from_iter((0..RUNS).map(run));
    all.sort();
    all
}

fn workbench(file: &Path, toolkit: &Path) {
    let mut screen = Screen::open(file, toolkit);
    let frames = screen.until_quiet(1500);
    let first = frames
        .iter()
        .find(|(_, text)| text.contains("Inputs"))
        .unwrap()
        .0
        - screen.started;
    println!(
        "\nWorkbench: first frame {first:.0?}, all functions {:.1?}",
        frames.last().unwrap().0 - screen.started
    );
    screen.time("scrolling", &[["j"; 20], ["\x1b[6~"; 20]].concat());
    screen.time(
        "filtering",
        &Vec::from_iter("/vectorized half\x7f\x7f\x7f\x7f".split_inclusive(|_| true)),
    );
}

/// The workbench in a terminal of 200 by 60, with the time of all that it writes.
struct Screen {
    _cache: tempfile::TempDir,
    started: Instant,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<(Instant, String)>,
    child: Box<dyn portable_pty::Child + Send + Sync>,
}

impl Screen {
    fn open(file: &Path, toolkit: &Path) -> Self {
        let size = portable_pty::PtySize {
            rows: 60,
            cols: 200,
            ..Default::default()
        };
        let pair = portable_pty::native_pty_system().openpty(size).unwrap();
        let (mut reader, (sender, output)) = (
            pair.master.try_clone_reader().unwrap(),
            std::sync::mpsc::channel(),
        );
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send((
                    Instant::now(),
                    String::from_utf8_lossy(&buffer[..count]).into_owned(),
                ));
            }
        });
        let mut command = portable_pty::CommandBuilder::new(PROGRAM);
        command.arg(file);
        let cache = tempfile::tempdir().unwrap();
        command.env("XDG_CACHE_HOME", cache.path());
        command.env("FATSCOPE_TOOLKIT", toolkit);
        Self {
            _cache: cache,
            started: Instant::now(),
            keyboard: pair.master.take_writer().unwrap(),
            output,
            child: pair.slave.spawn_command(command).unwrap(),
        }
    }

    fn until_quiet(&self, milliseconds: u64) -> Vec<(Instant, String)> {
        let pause = Duration::from_millis(milliseconds);
        std::iter::from_fn(|| self.output.recv_timeout(pause).ok()).collect()
    }

    /// From each key to the first byte of the frame that answers it.
    fn time(&mut self, what: &str, keys: &[&str]) {
        let press = |key: &&str| {
            let pressed = Instant::now();
            self.keyboard.write_all(key.as_bytes()).unwrap();
            self.until_quiet(150)[0].0 - pressed
        };
        let mut times: Vec<Duration> = keys.iter().map(press).collect();
        times.sort();
        println!(
            "Per key while {what}: median {:.1?}, worst {:.1?}",
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.child.kill().unwrap();
    }
}
