//! From saving a header to the finished link, against nvcc in the same run: `cargo bench`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const FATSCOPE: &str = env!("CARGO_BIN_EXE_fatscope");
const SAVES: u32 = 15;

const KERNEL: &str = r#"#include "factor.h"
__device__ float curve(float);
__global__ void scale(float *p, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) p[i] = curve(p[i]) * FACTOR;
}"#;
const CURVE: &str = "__device__ float curve(float x) { return x * x + 1; }";

fn main() {
    let data = Path::new(env!("CARGO_TARGET_TMPDIR")).join("data");
    let mut setup = Command::new(FATSCOPE);
    setup.args(["setup", "--yes", "--cuda", "13.5"]);
    assert!(
        setup
            .env("XDG_DATA_HOME", &data)
            .status()
            .unwrap()
            .success()
    );
    let toolkit = data.join("fatscope/toolkits/cuda-13.5");
    let cuda = toolkit.join("nvidia/cu13");

    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    let save = |factor: u32| fs::write("factor.h", format!("#define FACTOR {factor}\n")).unwrap();
    fs::write("scale.cu", KERNEL).unwrap();
    fs::write("curve.cu", CURVE).unwrap();
    save(2);

    // nvlink looks for libnvvm under a name that the pip package lacks.
    fs::create_dir("lib64").unwrap();
    std::os::unix::fs::symlink(cuda.join("lib/libnvvm.so.4"), "lib64/libnvvm.so").unwrap();
    let nvcc = |arguments: &str| {
        let mut command = Command::new(cuda.join("bin/nvcc"));
        command.args(["-dlto", "-arch=sm_90"]);
        command.args(arguments.split(' '));
        assert!(command.status().unwrap().success(), "{command:?}");
    };
    nvcc("-dc curve.cu");
    let theirs = median(|factor| {
        save(factor);
        nvcc("-dc scale.cu");
        nvcc("-dlink scale.o curve.o -Xnvlink --nvvmpath=.");
    });

    save(2);
    let mut watch = Command::new(FATSCOPE)
        .args(["link", "--watch", "--json", "scale.cu", "curve.cu"])
        .env("FATSCOPE_TOOLKIT", &toolkit)
        .env("XDG_CACHE_HOME", folder.path().join("cache"))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut results = BufReader::new(watch.stdout.take().unwrap()).lines();
    results.next();
    let mut relink = |factor: u32| {
        save(factor);
        let constant = format!("0f{:08X}", (factor as f32).to_bits());
        assert!(results.next().unwrap().unwrap().contains(&constant));
    };
    let (new, known) = (median(&mut relink), median(&mut relink));
    watch.kill().unwrap();
    watch.wait().unwrap();

    println!("| After saving a header | nvcc | fatscope | Ratio |\n| --- | --- | --- | --- |");
    for (what, ours) in [("A new state", new), ("A state linked before", known)] {
        let ratio = theirs.as_secs_f64() / ours.as_secs_f64();
        println!("| {what} | {theirs:.0?} | {ours:.0?} | {ratio:.1} |");
    }
}

fn median(mut job: impl FnMut(u32)) -> Duration {
    let time = |save: u32| {
        let started = Instant::now();
        job(100 + save);
        started.elapsed()
    };
    let mut times: Vec<Duration> = (0..SAVES).map(time).collect();
    times.sort();
    times[times.len() / 2]
}
