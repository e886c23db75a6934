//! Converts a recorded compile to an input of a link set, with its source, headers and options.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{Files, Saved, mirrored, plain_path, short, stem};
use super::job::Job;
use crate::model::{Arch, CodeKind, Version};
use crate::project::{RecordedSource, SetInput, Tool};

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
pub(super) struct Words {
    pub arch: Option<Arch>,
    kind: Option<CodeKind>,
    folders: Vec<String>,
    pre_includes: Vec<String>,
    passed_on: Vec<String>,
    pub left_out: Vec<String>,
}

impl Words {
    pub fn of(job: &Job) -> Self {
        let mut options = Self::default();
        let mut all = job.options.iter().map(|argument| argument.trim());
        while let Some(argument) = all.next() {
            let argument = match WITH_VALUE.contains(&argument.trim_start_matches('-'))
                && argument.starts_with('-')
            {
                true if argument.len() == 2 && job.tool == Tool::Nvrtc => {
                    format!("{argument}{}", all.next().unwrap_or_default())
                }
                true => format!("{argument}={}", all.next().unwrap_or_default()),
                false => argument.to_owned(),
            };
            let (name, value) = argument
                .trim_start_matches('-')
                .split_once(['=', ' '])
                .unwrap_or((argument.trim_start_matches('-'), ""));
            match name {
                _ if !argument.starts_with('-') && job.tool == Tool::Ptxas => {}
                _ if argument.starts_with("-I") => options
                    .folders
                    .push(argument[2..].trim_start_matches([' ', '=']).to_owned()),
                "include-path" => options.folders.push(value.to_owned()),
                "include" | "pre-include" => options.pre_includes.push(value.to_owned()),
                "arch" | "gpu-architecture" | "gpu-name" => {
                    options.arch = value.parse().ok();
                    // A cubin records the arguments of ptxas, so their order has to be preserved.
                    if job.tool == Tool::Ptxas {
                        options
                            .passed_on
                            .push(RecordedSource::ARCH_PLACE.to_owned());
                    }
                    options.kind = options
                        .kind
                        .or((!value.starts_with("compute")).then_some(CodeKind::Sass));
                }
                "dlto" | "dlink-time-opt" => options.kind = Some(CodeKind::LtoIr),
                "m64" | "m" | "machine" if job.tool == Tool::Ptxas => {
                    options.passed_on.push("-m64".to_owned())
                }
                "o" | "output-file" | "m" | "machine" => {}
                "c" | "compile-only" if job.tool == Tool::Ptxas => {
                    options.passed_on.push("-c".to_owned())
                }
                _ if IGNORED.iter().any(|ignored| name.starts_with(ignored)) => {}
                _ if RecordedSource::allows(job.tool, &argument) => {
                    options.passed_on.push(argument)
                }
                _ => options.left_out.push(argument),
            }
        }
        options
    }
}

/// The code that a recorded compile produced.
pub(super) struct Made<'a> {
    pub path: &'a Path,
    pub kind: CodeKind,
    pub arch: Arch,
}

/// Returns `None` if an in-memory header has a name that cannot be a file inside a folder.
pub(super) fn input_of(
    job: &Job,
    options: &Words,
    made: Option<Made>,
    version: Option<Version>,
    files: &mut Files,
) -> Saved<Option<SetInput>> {
    let given = job
        .given_headers
        .iter()
        .map(|header| Some((plain_path(&header.name)?, header)));
    let (Some(source), Some(given)) = (job.inputs.first(), given.collect::<Option<Vec<_>>>())
    else {
        return Ok(None);
    };
    let mut hasher = blake3::Hasher::new();
    for (_, header) in &given {
        hasher.update(blake3::hash(header.name.as_bytes()).as_bytes());
        hasher.update(blake3::hash(&header.bytes).as_bytes());
    }
    let given_folder = files
        .folder
        .path
        .join("headers")
        .join(short(&hasher.finalize()));
    let (disk, mut sums) = files.mirror(&job.folder, &job.read_headers)?;
    for (path, header) in &given {
        sums.push(files.place(given_folder.join(path), &header.bytes)?);
    }

    let extension = if job.tool == Tool::Ptxas { "ptx" } else { "cu" };
    let name = if job.tool == Tool::Ptxas {
        "input".to_owned()
    } else {
        stem(&source.name)
    };
    let source_folder = files
        .folder
        .path
        .join("sources")
        .join(short(&blake3::hash(&source.bytes)));
    // CuPy compiles an empty source to learn the PTX version, but empty files count as incomplete.
    let text: &[u8] = if source.bytes.is_empty() {
        b"// The program's source was empty.\n"
    } else {
        &source.bytes
    };
    let (path, sum) = files.place(source_folder.join(format!("{name}.{extension}")), text)?;
    sums.push((path.clone(), sum));
    let line = |(path, sum): &(PathBuf, blake3::Hash)| {
        format!(
            "{}  ../../{}\n",
            sum.to_hex(),
            path.strip_prefix(&files.folder.path)
                .unwrap_or(path)
                .display()
        )
    };
    let list: String = sums.iter().map(line).collect();
    let (list_path, _) = files.place(
        source_folder.join(format!("{}.sums", short(&blake3::hash(list.as_bytes())))),
        list.as_bytes(),
    )?;

    // NVRTC also searches the folder in the source's name.
    let beside = Path::new(&source.name)
        .with_file_name("")
        .display()
        .to_string();
    let on_disk = [&beside]
        .into_iter()
        .chain(&options.folders)
        .map(|folder| disk.join(mirrored(&job.folder, folder)));
    let mut folders: Vec<_> = on_disk.collect();
    if !given.is_empty() {
        folders.insert(0, given_folder);
    }
    folders.retain(|folder| sums.iter().any(|(path, _)| path.starts_with(folder)));
    let locate = |header: &String| {
        let all = folders
            .iter()
            .map(|folder| folder.join(header))
            .chain([disk.join(mirrored(&job.folder, header))]);
        { all }
            .find(|path| sums.iter().any(|(own, _)| own == path))
            .map(|path| path.display().to_string())
    };

    let arch = options
        .arch
        .or(made.as_ref().map(|made| made.arch))
        .unwrap_or(NVRTC_DEFAULT_ARCH);
    let kind = made
        .as_ref()
        .map(|made| made.kind)
        .or(options.kind)
        .unwrap_or(CodeKind::Ptx);
    let recorded = RecordedSource {
        tool: job.tool,
        version,
        arch,
        kind,
        name: if job.tool == Tool::Ptxas {
            String::new()
        } else {
            source.name.clone()
        },
        code: made.map(|made| made.path.to_owned()),
        sums: Some(list_path),
    };
    let mut command = recorded.command(&path, options.passed_on.clone());
    command.pre_includes = options.pre_includes.iter().filter_map(locate).collect();
    command.options.set(
        "include",
        folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect(),
    );
    command.options.set("instantiate", job.instances.clone());
    Ok(Some(SetInput {
        command: Some(Arc::new(command)),
        ..SetInput::new(path)
    }))
}
