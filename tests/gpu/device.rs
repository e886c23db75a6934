//! The driver and nvcc, asked directly, so that fatscope is not its own witness.

use std::sync::{Arc, LazyLock};

use cudarc::driver::{CudaContext, CudaModule, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use crate::support::{Project, Run, items, text};

static CONTEXT: LazyLock<Arc<CudaContext>> = LazyLock::new(|| CudaContext::new(0).unwrap());

/// Such as `sm_90`.
pub fn arch() -> String {
    let (major, minor) = CONTEXT.compute_capability().unwrap();
    format!("sm_{major}{minor}")
}

pub fn name() -> String {
    CONTEXT.name().unwrap()
}

pub fn load(image: &[u8]) -> Result<Arc<CudaModule>, DriverError> {
    CONTEXT.load_module(Ptx::from_binary([image, &[0]].concat()))
}

/// Runs a kernel that takes one `int *`, with a thread for each value.
pub fn launch(image: &[u8], kernel: &str, values: &[i32]) -> Vec<i32> {
    let function = load(image).unwrap().load_function(kernel).unwrap();
    let stream = CONTEXT.default_stream();
    let mut buffer = stream.clone_htod(values).unwrap();
    let shape = LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (values.len() as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: the kernels of these tests take this one buffer, and stay inside it.
    unsafe {
        stream
            .launch_builder(&function)
            .arg(&mut buffer)
            .launch(shape)
    }
    .unwrap();
    stream.clone_dtoh(&buffer).unwrap()
}

/// That of the toolkit in use, or of another that was found.
pub fn nvcc(project: &Project) -> std::path::PathBuf {
    let doctor = project.json("doctor", 0);
    let mut parts = items(&doctor, "toolkits")
        .iter()
        .flat_map(|toolkit| items(toolkit, "parts"));
    let nvcc = parts.find(|part| part["name"] == "nvcc" && part["path"].is_string());
    text(nvcc.expect("these tests need nvcc"), "path").into()
}

/// One of the programs beside that.
pub fn tool(project: &Project, name: &str, arguments: &str) -> Run {
    Run::of(&mut project.command_of(nvcc(project).with_file_name(name), arguments)).assert_status(0)
}
