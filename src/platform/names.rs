//! What NVIDIA's files are called on each system, and where they are kept. All are glob patterns.

pub(crate) struct Names {
    /// Where system packages and NVIDIA's installers put a toolkit.
    pub system_roots: &'static [&'static str],
    /// The variable that lists where the loader looks for libraries.
    pub library_path: &'static str,
    /// Where pip's `nvidia` folder is in a Python environment.
    pub site_packages: &'static str,
    /// Under a toolkit's prefix.
    pub library_folders: &'static [&'static str],
    pub nvjitlink: &'static str,
    pub nvrtc: &'static str,
    pub nvrtc_builtins: &'static str,
    pub nvfatbin: &'static str,
    pub cudadevrt: &'static str,
    pub nvcc: &'static str,
    pub nvdisasm: &'static str,
    pub ptxas: &'static str,
    pub driver: &'static str,
}

pub(crate) static NAMES: &Names = if cfg!(windows) {
    &Names::WINDOWS
} else {
    &Names::LINUX
};

impl Names {
    pub const LINUX: Self = Self {
        system_roots: &[
            "/usr/local/cuda",
            "/usr/local/cuda-*",
            "/opt/cuda",
            "/opt/cuda-*",
            "/opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*",
            "/usr",
        ],
        library_path: "LD_LIBRARY_PATH",
        site_packages: "lib*/python3*/*-packages/nvidia",
        library_folders: &["lib64", "lib", "lib/*-linux-gnu", ""],
        nvjitlink: "libnvJitLink.so.1[0-9]",
        nvrtc: "libnvrtc.so.1[2-9]",
        nvrtc_builtins: "libnvrtc-builtins.so.1[2-9].*",
        nvfatbin: "libnvfatbin.so.1[2-9]",
        cudadevrt: "libcudadevrt.a",
        nvcc: "bin/nvcc",
        nvdisasm: "bin/nvdisasm",
        ptxas: "bin/ptxas",
        driver: "libcuda.so",
    };

    pub const WINDOWS: Self = Self {
        system_roots: &["C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*"],
        library_path: "PATH",
        site_packages: "Lib/site-packages/nvidia",
        library_folders: &["bin/x86_64", "bin/x64", "bin", "lib/x64", "lib"],
        nvjitlink: "nvJitLink_1[2-9]0_0.dll",
        nvrtc: "nvrtc64_1[2-9]0_0.dll",
        nvrtc_builtins: "nvrtc-builtins64_1[2-9][0-9].dll",
        nvfatbin: "nvfatbin_1[2-9]0_0.dll",
        cudadevrt: "cudadevrt.lib",
        nvcc: "bin/nvcc.exe",
        nvdisasm: "bin/nvdisasm.exe",
        ptxas: "bin/ptxas.exe",
        driver: "nvcuda.dll",
    };
}
