//! `fatscope doctor`.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anstyle::Style;

use super::args::DoctorArgs;
use super::json::doctor::{
    ComponentJson, DoctorJson, DriverJson, GpuJson, PythonJson, ToolkitJson,
};
use super::result::{CommandResult, CommandStatus};
use super::stdout::BufferedStdout;
use super::{json, messages};
use crate::engine::{environment, loads};
use crate::model::{CancelToken, text};
use crate::store::CacheUsage;
use crate::toolkit::{
    ToolError, ToolLimits, Toolchain, ToolkitChoice, ToolkitFolder, VersionedTool,
};

pub(super) fn run(arguments: &DoctorArgs) -> CommandResult {
    let limits = ToolLimits::new(CancelToken::default(), arguments.tools.timeout);
    // If --toolkit is invalid, the other toolkits are still listed, so that the user can pick one.
    let (toolchain, choice_error) = match Toolchain::find(&arguments.tools.choice()) {
        Ok(toolchain) => (toolchain, None),
        Err(error) => (Toolchain::find(&ToolkitChoice::Newest)?, Some(error)),
    };
    let in_use = toolchain.primary().filter(|_| choice_error.is_none());
    let describe = |toolkit| describe(toolkit, in_use == Some(toolkit), &limits);
    let toolkits: Vec<ToolkitJson> = toolchain.toolkits().map(describe).collect();
    let mut diagnostics = match choice_error {
        Some(error) => vec![error.to_diagnostic()],
        None => environment::missing_tools(&toolchain, &limits),
    };
    let python = loads::diagnose_python(&toolchain).map(|(folders, mut verdict)| {
        diagnostics.append(&mut verdict.diagnostics);
        PythonJson {
            folders: folders.iter().map(|it| json::path(it).into()).collect(),
            checked: verdict.checked,
        }
    });

    if arguments.json {
        json::print(&diagnostics, body(toolkits, python))?;
    } else {
        print(&toolkits)?;
        print_tile_advice(&toolchain)?;
        print_gpus()?;
        python.as_ref().map_or(Ok(()), print_python)?;
        super::cache::print()?;
        let mut out = BufferedStdout::new();
        out.plain("")?;
        out.finish()?;
        messages::report(&diagnostics);
        if diagnostics.is_empty() {
            messages::status(messages::GOOD, "Nothing is missing.", "");
        }
    }
    Ok(CommandStatus::of(&diagnostics))
}

fn body<'a>(toolkits: Vec<ToolkitJson<'a>>, python: Option<PythonJson>) -> DoctorJson<'a> {
    let driver = environment::find_driver().ok();
    let gpus = driver.into_iter().flat_map(|driver| driver.gpus());
    let gpus = gpus.map(|gpu| GpuJson {
        name: &gpu.name,
        arch: gpu.arch,
        memory: gpu.memory,
        multiprocessors: gpu.multiprocessors,
    });
    DoctorJson {
        toolkits,
        driver: driver.map(|driver| DriverJson {
            version: driver.release(),
            cuda: driver.cuda,
            newest_ptx: driver.newest_ptx(),
        }),
        gpus: gpus.collect(),
        python,
        cache: CacheUsage::measure(),
    }
}

fn describe<'a>(toolkit: &'a ToolkitFolder, in_use: bool, limits: &ToolLimits) -> ToolkitJson<'a> {
    let part = |name, path: Option<&'a Path>, version| ComponentJson {
        name,
        version,
        path: path.map(json::path),
    };
    let library = |name, library: &'a Option<VersionedTool>| {
        let path = library.as_ref().map(|library| &*library.path);
        part(name, path, library.as_ref().map(|library| library.version))
    };
    let program = |name, path: Option<&'a Path>| {
        let version = path.and_then(|path| environment::program_release(path, limits));
        part(name, path, version)
    };
    let mut includes = toolkit.includes.iter().map(PathBuf::as_path);
    let headers = includes.find(|folder| folder.join("cuda_fp16.h").exists());
    ToolkitJson {
        root: json::path(&toolkit.root),
        found_by: toolkit.origin.to_string(),
        in_use,
        parts: vec![
            library("nvJitLink", &toolkit.linker),
            library("NVRTC", &toolkit.nvrtc),
            part("nvFatbin", toolkit.nvfatbin.as_deref(), None),
            program("nvcc", toolkit.nvcc.as_deref()),
            program("nvdisasm", toolkit.nvdisasm.as_deref()),
            part("headers", headers, None),
            part("cudadevrt", toolkit.cudadevrt.as_deref(), None),
            program("tileiras", toolkit.tileiras.as_deref()),
            program("tileirdisasm", toolkit.tileirdisasm.as_deref()),
        ],
    }
}

fn print(toolkits: &[ToolkitJson]) -> std::io::Result<()> {
    let mut out = BufferedStdout::new();
    if toolkits.is_empty() {
        out.heading("No CUDA toolkit was found.")?;
        out.plain("Looked in CUDA_HOME, CUDA_PATH, the conda and Python environments, PATH,")?;
        out.plain("the library path, the system's folders and fatscope's own.")?;
        out.plain("")?;
    }
    for toolkit in toolkits {
        let ToolkitJson { root, found_by, .. } = toolkit;
        if toolkit.in_use {
            out.line(messages::GOOD, &format!("{root} (from {found_by}, in use)"))?;
        } else {
            out.heading(&format!("{root} (from {found_by})"))?;
        }
        let prefix = format!("{root}{MAIN_SEPARATOR}");
        for part in &toolkit.parts {
            let version = part.version.map(String::from).unwrap_or_default();
            let (style, place) = match &part.path {
                Some(path) => (Style::new(), path.strip_prefix(&prefix).unwrap_or(path)),
                None => (messages::FAINT, "missing"),
            };
            out.line(style, &format!("  {:<12} {version:<5} {place}", part.name))?;
        }
        out.plain("")?;
    }
    out.finish()
}

/// Few people have Tile code, so a lack of its tools is no diagnostic.
fn print_tile_advice(toolchain: &Toolchain) -> std::io::Result<()> {
    let mut out = BufferedStdout::new();
    let has_assembler = toolchain.toolkits().any(|it| it.tileiras.is_some());
    if !has_assembler || toolchain.toolkits().all(|it| it.tileirdisasm.is_none()) {
        out.heading("No tools for Tile IR")?;
        out.plain("  only Tile code needs them; `fatscope setup --tile` installs them")?;
        out.plain("")?;
    }
    out.finish()
}

fn print_python(python: &PythonJson) -> std::io::Result<()> {
    let mut out = BufferedStdout::new();
    out.heading(&format!(
        "Python packages in {}",
        text::list(&python.folders, 3)
    ))?;
    let checked = text::count(python.checked, "file");
    out.plain(&format!(
        "  {checked} checked; `fatscope explain` on the folder says what cannot be"
    ))?;
    out.plain("")?;
    out.finish()
}

fn print_gpus() -> std::io::Result<()> {
    let mut out = BufferedStdout::new();
    match environment::find_driver() {
        Ok(driver) => {
            out.line(messages::GOOD, &driver.summary())?;
            for (index, gpu) in driver.gpus().enumerate() {
                let memory = text::size(gpu.memory);
                let mark = if index == 0 { ", in use" } else { "" };
                out.plain(&format!(
                    "  {}: {}, {} multiprocessors, {memory}{mark}",
                    gpu.name, gpu.arch, gpu.multiprocessors
                ))?;
            }
        }
        Err(error) => {
            out.heading(&match error {
                ToolError::NoGpu(reason) => format!("No GPU: {reason}"),
                other => other.to_string(),
            })?;
            out.plain("  only `run`, loading, and --linker driver need one")?;
        }
    }
    out.plain("")?;
    out.finish()
}
