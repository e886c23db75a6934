//! Re-links against nvcc, and a long link against nvJitLink alone, in one run: `cargo bench`.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../suite/support/installs.rs"]
mod installs;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use installs::{NEWEST, PROGRAM, package, succeed};

const SAVES: u32 = 15;
/// People type between saves.
const BETWEEN_SAVES: Duration = Duration::from_millis(400);

const KERNEL: &str = r#"#include "factor.h"
__device__ float curve(float);
__global__ void scale(float *p, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) p[i] = curve(p[i]) * FACTOR;
}"#;
const CURVE: &str = "__device__ float curve(float x) { return x * x + 1; }";
const RING: &str = "#include <nvshmem.h>
__global__ void ring(int *p) { nvshmem_int_p(p, 1, (nvshmem_my_pe() + 1) % nvshmem_n_pes()); }";

const NUMBA: &str = "from numba import cuda, float32
def body(p):
    p[cuda.grid(1)] *= float32(FACTOR)
if __name__ == '__main__':
    cuda.compile(body, 'void(float32[::1])', device=False, abi='numba', cc=(9, 0), output='ltoir')
else:
    scale = cuda.jit('void(float32[::1])')(body)";
const TRITON: &str = "import triton, triton.language as tl
@triton.jit
def scale(p: '*fp32'):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(p + at, tl.load(p + at) * FACTOR)
if __name__ == '__main__':
    target = triton.backends.compiler.GPUTarget('cuda', 90, 32)
    triton.compile(triton.compiler.ASTSource(scale, {'p': '*fp32'}), target=target)";
/// An interpreter takes this long to get ready.
const BETWEEN_PYTHON_SAVES: Duration = Duration::from_secs(6);
const PYTHON_SAVES: u32 = 5;

fn main() {
    let toolkit = installs::toolkit(NEWEST);
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    installs::complete_toolkit(&folder.path().join("cuda"));

    println!("| Job | Peer | fatscope | Ratio |\n| --- | --- | --- | --- |");
    python_saves(&toolkit, "Numba", NUMBA);
    python_saves(&toolkit, "Triton", TRITON);
    if std::env::args().any(|word| word == "python") {
        return;
    }
    saves(&toolkit);
    long_link(&toolkit);
}

fn nvcc(arguments: &[&str]) {
    succeed(
        Command::new("cuda/bin/nvcc")
            .args(["-dlto", "-arch=sm_90"])
            .args(arguments),
    );
}

fn watch(toolkit: &Path, inputs: [&str; 2]) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child = Command::new(PROGRAM)
        .args(["link", "--watch", "--json", "--arch", "sm_90"])
        .args(inputs)
        .env("FATSCOPE_TOOLKIT", toolkit)
        .envs(python_variables())
        .env("XDG_CACHE_HOME", std::path::absolute("cache").unwrap())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines.map_while(Result::ok))
}

fn report(job: &str, theirs: Duration, ours: Duration) {
    let ratio = theirs.as_secs_f64() / ours.as_secs_f64();
    println!("| {job} | {theirs:.1?} | {ours:.1?} | {ratio:.2} |");
}

fn timed(job: impl FnOnce()) -> Duration {
    let started = Instant::now();
    job();
    started.elapsed()
}

fn median(mut job: impl FnMut(u32)) -> Duration {
    let after_a_pause = |save| {
        std::thread::sleep(BETWEEN_SAVES);
        timed(|| job(100 + save))
    };
    let mut times: Vec<_> = (0..SAVES).map(after_a_pause).collect();
    times.sort();
    times[times.len() / 2]
}

fn saves(toolkit: &Path) {
    let save = |factor: u32| fs::write("factor.h", format!("#define FACTOR {factor}\n")).unwrap();
    fs::write("scale.cu", KERNEL).unwrap();
    fs::write("curve.cu", CURVE).unwrap();
    nvcc(&["-dc", "curve.cu"]);
    let theirs = median(|factor| {
        save(factor);
        nvcc(&["-dc", "scale.cu"]);
        nvcc(&["-dlink", "scale.o", "curve.o"]);
    });

    save(3);
    let (mut child, mut results) = watch(toolkit, ["scale.cu", "curve.cu"]);
    results.next();
    let mut relink = |factor: u32| {
        save(factor);
        let constant = format!("0f{:08X}", (factor as f32).to_bits());
        assert!(results.next().unwrap().contains(&constant));
    };
    report("Saving a header", theirs, median(&mut relink));
    report("Saving a state linked before", theirs, median(&mut relink));
    child.kill().and_then(|()| child.wait()).unwrap();
}

fn python_variables() -> [(&'static str, PathBuf); 2] {
    let cache = std::path::absolute("triton-cache").unwrap();
    [
        ("VIRTUAL_ENV", installs::python_environment()),
        ("TRITON_CACHE_DIR", cache),
    ]
}

/// The peer is a script that compiles the kernel, and for Numba does not even link it.
fn python_saves(toolkit: &Path, name: &str, source: &str) {
    let save =
        |factor: u32| fs::write("k.py", source.replace("FACTOR", &format!("{factor}.0"))).unwrap();
    let middle = |mut times: Vec<Duration>| *times.select_nth_unstable(PYTHON_SAVES as usize / 2).1;
    let script = |run| {
        save(100 + run);
        let mut python = Command::new(installs::python_environment().join("bin/python"));
        timed(|| succeed(python.arg("k.py").envs(python_variables())))
    };
    let theirs = middle((0..PYTHON_SAVES).map(script).collect());
    let (mut child, mut results) = watch(toolkit, ["k.py", "--trust"]);
    results.next();
    let saved = |run| {
        std::thread::sleep(BETWEEN_PYTHON_SAVES);
        let constant = format!("0f{:08X}", ((200 + run) as f32).to_bits());
        timed(|| {
            save(200 + run);
            assert!(results.next().unwrap().contains(&constant));
        })
    };
    let ours = middle((0..PYTHON_SAVES).map(saved).collect());
    report(&format!("Saving a {name} kernel"), theirs, ours);
    child.kill().and_then(|()| child.wait()).unwrap();
}

fn long_link(toolkit: &Path) {
    let library = package("nvidia-nvshmem-cu13==3.9.1")
        .join("nvidia/nvshmem/lib/libnvshmem_device.ltoir.fatbin");
    let include = library.with_file_name("../include");
    fs::write("ring.cu", RING).unwrap();
    nvcc(&["-dc", "ring.cu", "-I", include.to_str().unwrap()]);
    let inputs = ["ring.o", library.to_str().unwrap()];
    let mut peer = Command::new("python3");
    peer.args([
        "-c",
        include_str!("nvjitlink_alone.py"),
        "cuda/lib/libnvJitLink.so.13",
    ]);
    let theirs = timed(|| succeed(peer.args(inputs)));

    let (mut child, mut results) = watch(toolkit, inputs);
    std::thread::sleep(theirs / 5);
    let tasks = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
    let mut children =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("children")).ok());
    let linker = format!(
        "/proc/{}",
        children.find(|list| !list.is_empty()).unwrap().trim()
    );
    let stopping = timed(|| {
        fs::write("ring.o", fs::read("ring.o").unwrap()).unwrap();
        while Path::new(&linker).exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    let ours = timed(|| assert!(results.next().unwrap().contains("\"linked\":true")));
    report("A kernel with NVSHMEM's LTO-IR", theirs, ours);
    println!("\nA newer save stopped that link in {stopping:.0?}");
    child.kill().and_then(|()| child.wait()).unwrap();
}
