//! Converts a recorded compile to an input of a link set, with its source, headers and options.

use std::iter;
use std::path::Path;
use std::sync::Arc;

use super::files::{
    RecordingFiles, SaveResult, hash_of_all, mirror_path, safe_relative_path, short_hash, stem,
};
use super::job::RecordedJob;
use crate::model::{Arch, CodeKind, Version};
use crate::project::{RecordedSource, RecordedTool, SetInput};

const NVRTC_DEFAULT_ARCH: Arch = Arch::plain(75);

/// These options do not affect the code, and some of them would write files.
const IGNORED: [&str; 8] = [
    "no-cache",
    "pch",
    "create-pch",
    "use-pch",
    "instantiate-templates-in-pch",
    "fdevice-time-trace",
    "time",
    "m64",
];
/// These options may have their value in the next argument.
#[rustfmt::skip]
const WITH_VALUE: [&str; 22] = [
    "I", "include-path", "D", "define-macro", "U", "undefine-macro", "include", "pre-include", "arch", "gpu-architecture", "gpu-name",
    "std", "o", "output-file", "m", "machine", "O", "opt-level", "maxrregcount", "Xptxas", "ptxas-options", "split-compile",
];

#[derive(Default)]
pub(super) struct RecordedOptions {
    pub arch: Option<Arch>,
    kind: Option<CodeKind>,
    include_dirs: Vec<String>,
    pre_includes: Vec<String>,
    forwarded: Vec<String>,
    pub left_out: Vec<String>,
}

impl RecordedOptions {
    pub fn of(job: &RecordedJob) -> Self {
        let mut options = Self::default();
        let mut arguments = job
            .options
            .iter()
            .map(|argument| argument.trim())
            .peekable();
        let is_ptxas = job.tool == RecordedTool::Ptxas;
        while let Some(argument) = arguments.next() {
            let name = argument.trim_start_matches('-');
            // Any word of a ptxas command that is neither an option nor an input is a value.
            let is_value = |next: &&str| {
                !next.starts_with('-') && job.inputs.iter().all(|input| input.name != *next)
            };
            let has_value = WITH_VALUE.contains(&name)
                || (is_ptxas && !name.contains('=') && arguments.peek().is_some_and(is_value));
            let argument = match argument.starts_with('-') && has_value {
                true if argument.len() == 2 && job.tool == RecordedTool::Nvrtc => {
                    format!("{argument}{}", arguments.next().unwrap_or_default())
                }
                true => format!("{argument}={}", arguments.next().unwrap_or_default()),
                false => argument.to_owned(),
            };
            let bare = argument.trim_start_matches('-');
            let (name, value) = bare.split_once(['=', ' ']).unwrap_or((bare, ""));
            match name {
                _ if !argument.starts_with('-') && is_ptxas => {}
                _ if argument.starts_with("-I") => options
                    .include_dirs
                    .push(argument[2..].trim_start_matches([' ', '=']).to_owned()),
                "include-path" => options.include_dirs.push(value.to_owned()),
                "include" | "pre-include" => options.pre_includes.push(value.to_owned()),
                "arch" | "gpu-architecture" | "gpu-name" => {
                    options.arch = value.parse().ok();
                    // A cubin records the arguments of ptxas, so their order has to be preserved.
                    if is_ptxas {
                        options
                            .forwarded
                            .push(RecordedSource::ARCH_PLACEHOLDER.into());
                    }
                    if !value.starts_with("compute") {
                        options.kind.get_or_insert(CodeKind::Sass);
                    }
                }
                "dlto" | "dlink-time-opt" => options.kind = Some(CodeKind::LtoIr),
                "m64" | "m" | "machine" if is_ptxas => options.forwarded.push("-m64".to_owned()),
                "o" | "output-file" | "m" | "machine" => {}
                "c" | "compile-only" if is_ptxas => options.forwarded.push("-c".to_owned()),
                _ if IGNORED.iter().any(|ignored| name.starts_with(ignored)) => {}
                _ if RecordedSource::allows(job.tool, &argument) => {
                    options.forwarded.push(argument)
                }
                _ => options.left_out.push(argument),
            }
        }
        options
    }
}

/// The code that a recorded compile produced.
pub(super) struct RecordedOutput<'a> {
    pub path: &'a Path,
    pub kind: CodeKind,
    pub arch: Arch,
}

/// Returns `None` if an in-memory header has a name that cannot be a file inside a folder.
pub(super) fn source_input(
    job: &RecordedJob,
    options: &RecordedOptions,
    output: Option<RecordedOutput>,
    version: Option<Version>,
    files: &mut RecordingFiles,
) -> SaveResult<Option<SetInput>> {
    let headers: Option<Vec<_>> = job
        .memory_headers
        .iter()
        .map(|header| Some((safe_relative_path(&header.name)?, header)))
        .collect();
    let (Some(source), Some(headers)) = (job.inputs.first(), headers) else {
        return Ok(None);
    };
    let contents = headers
        .iter()
        .flat_map(|(_, header)| [header.name.as_bytes(), &header.bytes]);
    let headers_folder = files.path("headers").join(hash_of_all(contents));
    let (disk, mut sums) = files.mirror(&job.folder, &job.disk_headers)?;
    for (path, header) in &headers {
        sums.push(files.write_once(headers_folder.join(path), &header.bytes)?);
    }

    let (file_name, name) = match job.tool {
        RecordedTool::Ptxas => ("input.ptx".to_owned(), String::new()),
        _ => (format!("{}.cu", stem(&source.name)), source.name.clone()),
    };
    let source_folder = files.path("sources").join(short_hash(&source.bytes));
    // CuPy compiles an empty source to learn the PTX version, but empty files count as incomplete.
    let text: &[u8] = if source.bytes.is_empty() {
        b"// The program's source was empty.\n"
    } else {
        &source.bytes
    };
    let (path, sum) = files.write_once(source_folder.join(file_name), text)?;
    sums.push((path.clone(), sum));
    let mut list = String::new();
    for (path, sum) in &sums {
        let relative = path.strip_prefix(&files.folder.path).unwrap_or(path);
        list += &format!("{}  ../../{}\n", sum.to_hex(), relative.display());
    }
    let list_name = format!("{}.sums", short_hash(list.as_bytes()));
    let (list_path, _) = files.write_once(source_folder.join(list_name), list.as_bytes())?;

    // NVRTC also searches the folder in the source's name.
    let source_dir = Path::new(&source.name).with_file_name("");
    let mut include_dirs: Vec<_> = iter::once(&source_dir.display().to_string())
        .chain(&options.include_dirs)
        .map(|folder| disk.join(mirror_path(&job.folder, folder)))
        .collect();
    if !headers.is_empty() {
        include_dirs.insert(0, headers_folder);
    }
    include_dirs.retain(|folder| sums.iter().any(|(path, _)| path.starts_with(folder)));
    let locate = |header: &String| {
        let candidates = include_dirs.iter().map(|folder| folder.join(header));
        candidates
            .chain([disk.join(mirror_path(&job.folder, header))])
            .find(|candidate| sums.iter().any(|(path, _)| path == candidate))
            .map(|path| path.display().to_string())
    };

    let arch = options.arch.or(output.as_ref().map(|output| output.arch));
    let kind = output.as_ref().map(|output| output.kind).or(options.kind);
    let recorded = RecordedSource {
        tool: job.tool,
        version,
        arch: arch.unwrap_or(NVRTC_DEFAULT_ARCH),
        kind: kind.unwrap_or(CodeKind::Ptx),
        name,
        code: output.map(|output| output.path.to_owned()),
        sums: Some(list_path),
    };
    let mut command = recorded.command(&path, options.forwarded.clone());
    command.pre_includes = options.pre_includes.iter().filter_map(locate).collect();
    let include_dirs = include_dirs
        .iter()
        .map(|folder| folder.display().to_string());
    command.options.set("include", include_dirs.collect());
    command
        .options
        .set("instantiate", job.name_expressions.clone());
    Ok(Some(SetInput {
        command: Some(Arc::new(command)),
        ..SetInput::new(path)
    }))
}
