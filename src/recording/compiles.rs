//! A recorded compile as an input of a link set: its source, its headers, and the compiler's words.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{Files, Saved, mirrored, plain_path, short, stem};
use super::job::Job;
use crate::model::{Arch, CodeKind, Version};
use crate::project::{RecordedSource, SetInput, Tool};

const DEFAULT_OF_NVRTC: Arch = Arch::plain(75);

/// These change no code, and some would write files.
const IDLE: [&str; 8] = [
    "no-cache",
    "pch",
    "create-pch",
    "use-pch",
    "instantiate-templates-in-pch",
    "fdevice-time-trace",
    "time",
    "m64",
];
/// Their value may be the next word.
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
        let (mut words, mut all) = (Self::default(), job.options.iter().map(|word| word.trim()));
        while let Some(word) = all.next() {
            let word =
                match WITH_VALUE.contains(&word.trim_start_matches('-')) && word.starts_with('-') {
                    true if word.len() == 2 && job.tool == Tool::Nvrtc => {
                        format!("{word}{}", all.next().unwrap_or_default())
                    }
                    true => format!("{word}={}", all.next().unwrap_or_default()),
                    false => word.to_owned(),
                };
            let (name, value) = word
                .trim_start_matches('-')
                .split_once(['=', ' '])
                .unwrap_or((word.trim_start_matches('-'), ""));
            match name {
                _ if !word.starts_with('-') && job.tool == Tool::Ptxas => {}
                _ if word.starts_with("-I") => words
                    .folders
                    .push(word[2..].trim_start_matches([' ', '=']).to_owned()),
                "include-path" => words.folders.push(value.to_owned()),
                "include" | "pre-include" => words.pre_includes.push(value.to_owned()),
                "arch" | "gpu-architecture" | "gpu-name" => {
                    words.arch = value.parse().ok();
                    // A cubin quotes the words of ptxas, in their order.
                    words.passed_on.extend(
                        (job.tool == Tool::Ptxas).then(|| RecordedSource::ARCH_PLACE.to_owned()),
                    );
                    words.kind = words
                        .kind
                        .or((!value.starts_with("compute")).then_some(CodeKind::Sass));
                }
                "dlto" | "dlink-time-opt" => words.kind = Some(CodeKind::LtoIr),
                "m64" | "m" | "machine" if job.tool == Tool::Ptxas => {
                    words.passed_on.push("-m64".to_owned())
                }
                "o" | "output-file" | "m" | "machine" => {}
                "c" | "compile-only" if job.tool == Tool::Ptxas => {
                    words.passed_on.push("-c".to_owned())
                }
                _ if IDLE.iter().any(|idle| name.starts_with(idle)) => {}
                _ if RecordedSource::allows(job.tool, &word) => words.passed_on.push(word),
                _ => words.left_out.push(word),
            }
        }
        words
    }
}

/// What came of a compile.
pub(super) struct Made<'a> {
    pub path: &'a Path,
    pub kind: CodeKind,
    pub arch: Arch,
}

/// `None` if a header in memory has a name that no file in a folder can have.
pub(super) fn input_of(
    job: &Job,
    words: &Words,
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
    given.iter().for_each(|(_, header)| {
        _ = hasher
            .update(blake3::hash(header.name.as_bytes()).as_bytes())
            .update(blake3::hash(&header.bytes).as_bytes())
    });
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
    let home = files
        .folder
        .path
        .join("sources")
        .join(short(&blake3::hash(&source.bytes)));
    // CuPy compiles nothing at all to learn the PTX version. An empty file would count as unfinished.
    let text: &[u8] = if source.bytes.is_empty() {
        b"// The program's source was empty.\n"
    } else {
        &source.bytes
    };
    let (path, sum) = files.place(home.join(format!("{name}.{extension}")), text)?;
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
    let list = String::from_iter(sums.iter().map(line));
    let (list_path, _) = files.place(
        home.join(format!("{}.sums", short(&blake3::hash(list.as_bytes())))),
        list.as_bytes(),
    )?;

    // NVRTC looks beside the source's name too.
    let beside = Path::new(&source.name)
        .with_file_name("")
        .display()
        .to_string();
    let on_disk = [&beside]
        .into_iter()
        .chain(&words.folders)
        .map(|folder| disk.join(mirrored(&job.folder, folder)));
    let mut folders = Vec::from_iter(
        (!given.is_empty())
            .then_some(given_folder)
            .into_iter()
            .chain(on_disk),
    );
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

    let arch = words
        .arch
        .or(made.as_ref().map(|made| made.arch))
        .unwrap_or(DEFAULT_OF_NVRTC);
    let kind = made
        .as_ref()
        .map(|made| made.kind)
        .or(words.kind)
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
    let mut command = recorded.command(&path, words.passed_on.clone());
    command.pre_includes = words.pre_includes.iter().filter_map(locate).collect();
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
