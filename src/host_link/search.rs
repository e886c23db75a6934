//! Finds libraries where a linker looks for them, and where the build's CUDA toolkit has them.

use std::path::{Path, PathBuf};

use super::command::{LinkerCommand, LinkerFlavor};
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::platform::RealPath;
use crate::store;

/// The start of a function's name, and the library of NVIDIA's that has such functions.
#[rustfmt::skip]
const CUDA_PREFIXES: [(&str, &str); 19] = [
    ("__cuda", "cudart"), ("cuda", "cudart"), ("cublasLt", "cublasLt"), ("cublas", "cublas"),
    ("cufft", "cufft"), ("curand", "curand"), ("cusolver", "cusolver"), ("cusparse", "cusparse"),
    ("cudnn", "cudnn"), ("cutensor", "cutensor"), ("cupti", "cupti"), ("cuFile", "cufile"),
    ("nccl", "nccl"), ("nvrtc", "nvrtc"), ("__nvJitLink", "nvJitLink"), ("nvJitLink", "nvJitLink"),
    ("nvjpeg", "nvjpeg"), ("nvml", "nvidia-ml"), ("cu", "cuda"),
];

/// Returns the library that a name such as `cublasCreate_v2` belongs to by NVIDIA's conventions.
pub(super) fn conventional_library(name: &str) -> Option<&'static str> {
    let found = CUDA_PREFIXES.iter().find(|(prefix, _)| {
        let rest = name.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_uppercase()))
    });
    found.map(|(_, library)| *library)
}

/// Returns `cudart` for `libcudart.so.13` and for `libcudart.a`.
pub(super) fn library_stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_prefix("lib")?;
    let versioned = name.split_once(".so.").map(|(stem, _)| stem);
    versioned
        .or(name.strip_suffix(".so"))
        .or(name.strip_suffix(".a"))
}

/// Returns the names that `-lREQUEST` tries in each folder, in order.
pub(super) fn file_names(request: &str, is_static: bool) -> Vec<String> {
    match request.strip_prefix(':') {
        Some(exact) => vec![exact.to_owned()],
        None if is_static => vec![format!("lib{request}.a")],
        None => vec![format!("lib{request}.so"), format!("lib{request}.a")],
    }
}

/// Returns the libraries in a folder: first the shared ones, with the shortest name first.
pub(super) fn libraries_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| library_stem(path).is_some());
    paths.sort_by_cached_key(|path| {
        let is_archive = path.extension().is_some_and(|ending| ending == "a");
        (is_archive, path.as_os_str().len(), path.clone())
    });
    paths
}

/// Returns the libraries in a project's folder and a few levels below it.
pub(super) fn libraries_below(folder: &Path) -> Vec<PathBuf> {
    const MAX_ENTRIES: usize = 20_000;
    let entries = walkdir::WalkDir::new(folder).max_depth(4).into_iter();
    let visible = entries
        .filter_entry(|it| it.depth() == 0 || !it.file_name().to_string_lossy().starts_with('.'));
    let mut paths = Vec::from_iter(visible.take(MAX_ENTRIES).flatten().map(|it| it.into_path()));
    paths.retain(|path| library_stem(path).is_some());
    paths.sort();
    paths
}

/// Returns the folders that `-l` searches, in order.
pub(super) fn link_folders(command: &LinkerCommand, process: &CapturedProcess) -> Vec<PathBuf> {
    let given = command.library_folders.iter();
    let mut folders =
        Vec::from_iter(given.map(|it| process.directory.join(command.in_sysroot(it))));
    if !command.skips_default_folders && !command.flavor.ignores_order() {
        folders.extend(built_in_folders(command));
    }
    folders
}

fn built_in_folders(command: &LinkerCommand) -> Vec<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let prefixes: &[&str] = match command.flavor {
        LinkerFlavor::Gold => &["", "/usr"],
        _ => &["/usr/local", "", "/usr"],
    };
    let mut folders = Vec::new();
    for name in [&multiarch, "lib64", "lib"] {
        for prefix in prefixes {
            folders.push(format!("{}{prefix}/{name}", command.sysroot).into());
        }
    }
    folders
}

/// Returns the folders in which GNU ld looks for what a shared library needs. `-L` is not among
/// them. `own_path` is that library's run path.
pub(super) fn dependency_folders(
    command: &LinkerCommand,
    process: &CapturedProcess,
    library: &Path,
    own_path: Option<&str>,
) -> Vec<PathBuf> {
    let origin = library.parent().unwrap_or(library).to_string_lossy();
    let variables = ["LD_RUN_PATH", "LD_LIBRARY_PATH"].map(|name| process.variable(name));
    let given = command.dependency_folders.iter().map(String::as_str);
    let mut folders = Vec::new();
    for list in given.chain(variables.into_iter().flatten()).chain(own_path) {
        for entry in list.split(':') {
            let entry = entry
                .replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin);
            folders.push(process.directory.join(entry));
        }
    }
    add_configured_folders(
        Path::new("/etc/ld.so.conf"),
        &command.sysroot,
        0,
        &mut folders,
    );
    folders.extend(built_in_folders(command));
    folders
}

fn add_configured_folders(file: &Path, sysroot: &str, depth: usize, folders: &mut Vec<PathBuf>) {
    const MAX_DEPTH: usize = 3;
    let path = match depth {
        0 => format!("{sysroot}{}", file.display()).into(),
        _ => file.to_owned(),
    };
    for line in store::read_text(&path).unwrap_or_default().lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.starts_with('/') {
            folders.push(format!("{sysroot}{line}").into());
        } else if let Some(pattern) = line.strip_prefix("include ").filter(|_| depth < MAX_DEPTH) {
            let pattern = Path::new("/etc").join(pattern.trim());
            let files = glob::glob(&format!("{sysroot}{}", pattern.display()));
            for included in files.into_iter().flatten().flatten() {
                add_configured_folders(&included, sysroot, depth + 1, folders);
            }
        }
    }
}

/// Returns the library folders beside the build's nvcc, and then their `stubs` folders. If the
/// command ran no nvcc, the link's environment leads to it.
pub(super) fn toolkit_folders(capture: &CommandCapture, step: usize) -> Vec<PathBuf> {
    let link = &capture.processes[step];
    let programs = capture.processes.iter().map(|process| &process.program);
    let ran = programs.rev().find(|path| path.ends_with("nvcc")).cloned();
    let homes = ["CUDA_HOME", "CUDA_PATH"].map(|name| link.variable(name));
    let homes = homes
        .into_iter()
        .flatten()
        .map(|home| Path::new(home).join("bin"));
    let on_path = link.variable("PATH").unwrap_or_default().split(':');
    let tool_folders = homes
        .chain(on_path.map(PathBuf::from))
        .chain(["/usr/local/cuda/bin".into()]);
    let mut compilers = ran
        .into_iter()
        .chain(tool_folders.map(|it| it.join("nvcc")));
    let nvcc = compilers.find_map(|path| link.directory.join(path).real_path().ok());
    let Some(root) = nvcc.as_deref().and_then(|path| path.ancestors().nth(2)) else {
        return Vec::new();
    };
    let machine = std::env::consts::ARCH;
    let names = [
        "lib64",
        "lib",
        &format!("targets/{machine}-linux/lib"),
        "targets/sbsa-linux/lib",
        &format!("lib/{machine}-linux-gnu"),
        "extras/CUPTI/lib64",
    ];
    let mut folders = Vec::from(names.map(|name| root.join(name)));
    folders.extend(names.map(|name| root.join(name).join("stubs")));
    folders.retain(|folder| folder.is_dir());
    folders
}
