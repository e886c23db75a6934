//! File names and locations on each operating system. NVIDIA's files are given as glob patterns.

pub(crate) struct PlatformNames {
    /// System packages and NVIDIA's installers put a toolkit in these folders.
    pub system_roots: &'static [&'static str],
    /// The environment variable that holds the dynamic loader's search path.
    pub library_path: &'static str,
    /// The locations of pip's `nvidia` folder, relative to a Python environment.
    pub site_packages: &'static [&'static str],
    /// The library folders, relative to a toolkit's prefix.
    pub library_folders: &'static [&'static str],
    pub nvjitlink: &'static str,
    pub nvrtc: &'static str,
    pub nvrtc_builtins: &'static str,
    pub nvfatbin: &'static str,
    pub cudadevrt: &'static str,
    pub nvcc: &'static str,
    pub nvdisasm: &'static str,
    pub ptxas: &'static str,
    pub tileiras: &'static str,
    pub tileirdisasm: &'static str,
    pub driver: &'static str,
    /// The system's name, if NVIDIA makes no tools for it.
    pub unsupported_system: Option<&'static str>,
    /// The tags of NVIDIA's wheels for pip, and the platform's name for uv.
    pub wheel_tags: &'static [&'static str],
    pub uv_platform: &'static str,
    pub pythons: &'static [&'static str],
    /// The default host compiler of nvcc.
    pub host_compiler: &'static str,
    pub host_compiler_advice: &'static str,
    /// The environment variables that name the temporary folder.
    pub temporary: &'static [&'static str],
    /// The shell that nvcc uses interprets these characters even between double quotes.
    pub special_in_quotes: &'static [char],
    pub special_outside_quotes: &'static [char],
    /// The shell that runs a build's command lines, if it is a POSIX shell.
    pub posix_shell: Option<&'static str>,
    pub editor: &'static str,
    /// This is true if the terminal reports the mouse as console records, not as escape sequences.
    pub has_console_records: bool,
}

pub(crate) static NAMES: &PlatformNames = if cfg!(windows) {
    &PlatformNames::WINDOWS
} else if cfg!(target_os = "macos") {
    &PlatformNames::MACOS
} else {
    &PlatformNames::LINUX
};

impl PlatformNames {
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
        site_packages: &["lib*/python3*/*-packages/nvidia"],
        library_folders: &["lib64", "lib", "lib/*-linux-gnu", ""],
        nvjitlink: "libnvJitLink.so.1[0-9]",
        nvrtc: "libnvrtc.so.1[2-9]",
        nvrtc_builtins: "libnvrtc-builtins.so.1[2-9].*",
        nvfatbin: "libnvfatbin.so.1[2-9]",
        cudadevrt: "libcudadevrt.a",
        nvcc: "bin/nvcc",
        nvdisasm: "bin/nvdisasm",
        ptxas: "bin/ptxas",
        tileiras: "bin/tileiras",
        tileirdisasm: "bin/tileirdisasm",
        driver: "libcuda.so",
        unsupported_system: None,
        wheel_tags: match cfg!(target_arch = "aarch64") {
            true => &[
                "manylinux2014_aarch64",
                "manylinux_2_17_aarch64",
                "manylinux_2_27_aarch64",
            ],
            false => &[
                "manylinux2014_x86_64",
                "manylinux_2_17_x86_64",
                "manylinux_2_27_x86_64",
            ],
        },
        uv_platform: match cfg!(target_arch = "aarch64") {
            true => "aarch64-manylinux_2_28",
            false => "x86_64-manylinux_2_28",
        },
        pythons: &["python3", "python"],
        host_compiler: "g++",
        host_compiler_advice: "install g++, and put it on PATH",
        temporary: &["TMPDIR"],
        special_in_quotes: &['$', '`', '"', '\\'],
        special_outside_quotes: &[';', '&', '|', '<', '>', '*', '?', '['],
        posix_shell: Some("/bin/sh"),
        editor: "vi",
        has_console_records: false,
    };

    const MACOS: Self = Self {
        unsupported_system: Some("macOS"),
        ..Self::LINUX
    };

    pub const WINDOWS: Self = Self {
        system_roots: &["C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*"],
        library_path: "PATH",
        site_packages: &[
            "Lib/site-packages/nvidia",
            "site-packages/nvidia",
            "Python3*/site-packages/nvidia",
        ],
        library_folders: &["bin/x86_64", "bin/x64", "bin", "lib/x64", "lib"],
        nvjitlink: "nvJitLink_1[2-9]0_0.dll",
        nvrtc: "nvrtc64_1[2-9]0_0.dll",
        nvrtc_builtins: "nvrtc-builtins64_1[2-9][0-9].dll",
        nvfatbin: "nvfatbin_1[2-9]0_0.dll",
        cudadevrt: "cudadevrt.lib",
        nvcc: "bin/nvcc.exe",
        nvdisasm: "bin/nvdisasm.exe",
        ptxas: "bin/ptxas.exe",
        tileiras: "bin/tileiras.exe",
        tileirdisasm: "bin/tileirdisasm.exe",
        driver: "nvcuda.dll",
        unsupported_system: None,
        wheel_tags: &["win_amd64"],
        uv_platform: "x86_64-pc-windows-msvc",
        // `python3` is often only a shortcut to the Microsoft Store.
        pythons: &["python", "py"],
        host_compiler: "cl",
        host_compiler_advice: "install Visual Studio's C++ tools, and start fatscope from their x64 Native Tools Command Prompt",
        temporary: &["TMP", "TEMP"],
        special_in_quotes: &['%', '!', '"'],
        special_outside_quotes: &[';', '&', '|', '<', '>', '*', '?', '^'],
        posix_shell: None,
        editor: "notepad",
        has_console_records: true,
    };
}

pub(crate) fn advice_on_temporary_folder() -> String {
    format!(
        "create that folder, free some space in it, or set {} to another folder",
        NAMES.temporary[0]
    )
}
