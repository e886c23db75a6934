//! Tests that hold on every system that NVIDIA's libraries run on. `.ci/cross` runs them under Wine and qemu.

#![cfg(not(target_os = "macos"))]

mod discovery;
mod essential;
mod files;
mod running;
#[allow(dead_code, unused_imports, reason = "shared with the other tests")]
#[path = "../suite/support/mod.rs"]
mod support;
#[cfg(windows)]
mod windows;

const CALLER: &str = "__device__ float twice(float);
extern \"C\" __global__ void scale(float *p) { p[threadIdx.x] = twice(p[threadIdx.x]); }\n";
const CALLEE: &str = "__device__ float twice(float x) { return 2 * x; }\n";

/// With `a.cu`, which calls into `b.cu`.
fn two_sources() -> support::Project {
    let project = support::Project::new();
    project.write("a.cu", CALLER).write("b.cu", CALLEE);
    project
}
