//! `fatscope doctor`.

use std::path::Path;

use anstyle::Style;

use super::args::DoctorArgs;
use super::json::doctor::{DoctorJson, DriverJson, Found, GpuJson, Part};
use super::result::{CommandResult, Status};
use super::stdout::Out;
use super::{json, messages};
use crate::engine::environment;
use crate::model::{Cancel, text};
use crate::store::CacheUse;
use crate::toolkit::{Choice, Library, Limits, Toolchain, ToolkitFolder};

pub(super) fn run(arguments: &DoctorArgs) -> CommandResult {
    let limits = Limits::new(Cancel::default(), arguments.tools.timeout);
    // Someone whose --toolkit is wrong needs to see the others most of all.
    let (toolchain, refusal) = match Toolchain::find(&arguments.tools.choice()) {
        Ok(toolchain) => (toolchain, None),
        Err(error) => (
            Toolchain::find(&Choice::Newest)?,
            Some(error.to_diagnostic()),
        ),
    };
    let in_use = toolchain.primary().filter(|_| refusal.is_none());
    let describe = |toolkit| describe(toolkit, in_use == Some(toolkit), &limits);
    let toolkits: Vec<Found> = toolchain.toolkits().map(describe).collect();
    let diagnostics = refusal.map_or_else(
        || environment::missing_tools(&toolchain, &limits),
        |refusal| vec![refusal],
    );

    if arguments.json {
        json::print(&diagnostics, body(toolkits))?;
    } else {
        print(&toolkits)?;
        print_gpus()?;
        super::cache::print()?;
        messages::report(&diagnostics);
        if diagnostics.is_empty() {
            messages::status(messages::GOOD, "Nothing is missing.", "");
        }
    }
    Ok(Status::of(&diagnostics))
}

fn body<'a>(toolkits: Vec<Found<'a>>) -> DoctorJson<'a> {
    let driver = environment::find_driver().ok();
    let gpus = driver
        .into_iter()
        .flat_map(|driver| driver.gpus())
        .map(|gpu| GpuJson {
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
        cache: CacheUse::measure(),
    }
}

fn describe<'a>(toolkit: &'a ToolkitFolder, in_use: bool, limits: &Limits) -> Found<'a> {
    let part = |name, path: Option<&'a Path>, version| Part {
        name,
        version,
        path: path.map(json::path),
    };
    let library = |name, library: &'a Option<Library>| {
        let library = library.as_ref();
        part(
            name,
            library.map(|library| &*library.path),
            library.map(|library| library.version),
        )
    };
    let program = |name, path: Option<&'a Path>| {
        part(
            name,
            path,
            path.and_then(|p| environment::program_release(p, limits)),
        )
    };
    Found {
        root: json::path(&toolkit.root),
        found_by: toolkit.origin.to_string(),
        in_use,
        parts: vec![
            library("nvJitLink", &toolkit.linker),
            library("NVRTC", &toolkit.nvrtc),
            part("nvFatbin", toolkit.nvfatbin.as_deref(), None),
            program("nvcc", toolkit.nvcc.as_deref()),
            program("nvdisasm", toolkit.nvdisasm.as_deref()),
            part(
                "headers",
                toolkit
                    .includes
                    .iter()
                    .find(|f| f.join("cuda_fp16.h").exists())
                    .map(|f| &**f),
                None,
            ),
            part("cudadevrt", toolkit.cudadevrt.as_deref(), None),
        ],
    }
}

fn print(toolkits: &[Found]) -> std::io::Result<()> {
    let mut out = Out::new();
    if toolkits.is_empty() {
        out.line(messages::STRONG, "No CUDA toolkit was found.")?;
        out.line(
            Style::new(),
            "Looked in CUDA_HOME, CUDA_PATH, the conda and Python environments, PATH,",
        )?;
        out.line(
            Style::new(),
            "the library path, the system's folders and fatscope's own.",
        )?;
        out.line(Style::new(), "")?;
    }
    for toolkit in toolkits {
        let (style, mark) = if toolkit.in_use {
            (messages::GOOD, ", in use")
        } else {
            (messages::STRONG, "")
        };
        out.line(
            style,
            &format!("{} (from {}{mark})", toolkit.root, toolkit.found_by),
        )?;
        for part in &toolkit.parts {
            let version = part.version.map(String::from).unwrap_or_default();
            let (style, place) = match &part.path {
                Some(path) => (
                    Style::new(),
                    path.strip_prefix(&format!("{}{}", toolkit.root, std::path::MAIN_SEPARATOR))
                        .unwrap_or(path),
                ),
                None => (messages::FAINT, "missing"),
            };
            out.line(style, &format!("  {:<10} {version:<5} {place}", part.name))?;
        }
        out.line(Style::new(), "")?;
    }
    out.finish()
}

fn print_gpus() -> std::io::Result<()> {
    let mut out = Out::new();
    match environment::find_driver() {
        Ok(driver) => {
            out.line(messages::GOOD, &driver.summary())?;
            for (index, gpu) in driver.gpus().enumerate() {
                let (name, arch, memory) = (&gpu.name, gpu.arch, text::size(gpu.memory));
                let (count, mark) = (
                    gpu.multiprocessors,
                    if index == 0 { ", in use" } else { "" },
                );
                out.line(
                    Style::new(),
                    &format!("  {name}: {arch}, {count} multiprocessors, {memory}{mark}"),
                )?;
            }
        }
        Err(error) => {
            let why = error.to_string().replacen("there is no usable", "No", 1);
            out.line(messages::STRONG, &why)?;
            out.line(
                Style::new(),
                "  only `run`, loading, and --linker driver need one",
            )?;
        }
    }
    out.line(Style::new(), "")?;
    out.finish()
}
