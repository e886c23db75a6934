//! Reading an `nvcc -dlink` or `nvlink` command line.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::model::Arch;
use crate::model::options::Setting;
use crate::project::{LinkSet, assembler};
use crate::store;

/// Response files may name each other, even in a circle.
const MOST_RESPONSE_FILES: usize = 256;

/// Options whose value is of no use here, and must not be taken for a file.
const IGNORED_WITH_VALUE: [&str; 26] = [
    "o",
    "output-file",
    "Xcompiler",
    "compiler-options",
    "Xlinker",
    "linker-options",
    "ccbin",
    "compiler-bindir",
    "I",
    "include-path",
    "isystem",
    "D",
    "U",
    "std",
    "x",
    "cudart",
    "cudadevrt",
    "m",
    "machine",
    "t",
    "threads",
    "cpu-arch",
    "register-link-binaries",
    "host-ccbin",
    "nvvmpath",
    "Xfatbin",
];

/// Nearly every device link names some of these, and needs none.
#[rustfmt::skip]
const SYSTEM_LIBRARIES: [&str; 11] = [
    "c", "cuda", "cudadevrt", "cudart", "cudart_static", "culibos", "dl", "m", "pthread", "rt",
    "stdc++",
];

/// Their spellings of our options.
const OPTIONS: [(&str, &str); 8] = [
    ("ftz", "ftz"),
    ("fmad", "fma"),
    ("prec-div", "prec-div"),
    ("prec-sqrt", "prec-sqrt"),
    ("maxrregcount", "maxrregcount"),
    ("Xptxas", "Xptxas"),
    ("kernels-used", "kernels-used"),
    ("variables-used", "variables-used"),
];

pub(crate) struct Parsed {
    /// Without inputs.
    pub set: LinkSet,
    pub files: Vec<PathBuf>,
    pub device_runtime: Option<PathBuf>,
    /// The names after `-l` that are in no `-L` folder, and not the system's.
    pub unfound: Vec<String>,
}

struct Reader<'a> {
    folder: &'a Path,
    words: VecDeque<String>,
    set: LinkSet,
    /// A path, or with `true` the name after `-l`.
    files: Vec<(bool, String)>,
    library_folders: Vec<PathBuf>,
    response_files: usize,
}

pub(crate) fn parse(words: &[String], folder: &Path) -> Result<Parsed, String> {
    let is_linker = |word: &String| {
        Path::new(word)
            .file_stem()
            .is_some_and(|stem| stem == "nvcc" || stem == "nvlink")
    };
    let start = words
        .iter()
        .position(is_linker)
        .ok_or("the command is neither nvcc nor nvlink")?;
    let own_words = words[start + 1..]
        .iter()
        .take_while(|word| !matches!(word.as_str(), "&&" | ";" | "|" | "||"));
    let changes_folder = words[..start].windows(2).rfind(|pair| pair[0] == "cd");
    let folder = changes_folder.map_or_else(|| folder.to_owned(), |pair| folder.join(&pair[1]));
    let mut reader = Reader {
        folder: &folder,
        words: own_words.cloned().collect(),
        set: LinkSet {
            lto: Some(false),
            ..LinkSet::default()
        },
        files: Vec::new(),
        library_folders: Vec::new(),
        response_files: 0,
    };
    while let Some(word) = reader.words.pop_front() {
        reader.read(&word)?;
    }
    let find = |(is_library, name): &(bool, String)| match is_library {
        true => reader
            .library_folders
            .iter()
            .map(|folder| folder.join(format!("lib{name}.a")))
            .find(|path| path.is_file()),
        false => Some(folder.join(name)),
    };
    let files: Vec<PathBuf> = reader.files.iter().filter_map(find).collect();
    let device_runtime = files
        .iter()
        .find(|path| super::is_device_runtime(path))
        .cloned();
    let unfound = reader
        .files
        .iter()
        .filter(|file| find(file).is_none() && !SYSTEM_LIBRARIES.contains(&&*file.1));
    let unfound = unfound.map(|(_, name)| name.clone()).collect();
    Ok(Parsed {
        set: reader.set,
        files,
        device_runtime,
        unfound,
    })
}

impl Reader<'_> {
    fn read(&mut self, word: &str) -> Result<(), String> {
        if let Some(file) = word.strip_prefix('@') {
            return self.splice_file(file);
        }
        let Some(option) = word
            .strip_prefix('-')
            .map(|rest| rest.trim_start_matches('-'))
        else {
            self.files.push((false, word.to_owned()));
            return Ok(());
        };
        let (name, attached) = option
            .split_once('=')
            .map_or((option, None), |(name, value)| (name, Some(value)));
        let mut value = || {
            attached
                .map(str::to_owned)
                .or_else(|| self.words.pop_front())
                .ok_or(format!("{word} lacks its value"))
        };
        match name {
            "options-file" | "optf" => value()?
                .rsplit(',')
                .try_for_each(|file| self.splice_file(file))?,
            "Xnvlink" | "nvlink-options" => value()?
                .rsplit([',', ' '])
                .filter(|w| !w.is_empty())
                .for_each(|w| self.words.push_front(w.to_owned())),
            "arch" | "gpu-architecture" | "code" | "gpu-code" | "gencode" | "generate-code" => {
                let value = value()?;
                self.read_targets(&value);
            }
            "dlto" | "lto" | "dlink-time-opt" | "link-time-opt" => self.set.lto = Some(true),
            "use_fast_math" | "use-fast-math" => {
                self.set.options.set("use-fast-math", vec![String::new()])
            }
            "lineinfo" | "generate-line-info" => {
                self.set.options.set("lineinfo", vec![String::new()])
            }
            "L" | "library-path" => {
                let folders = value()?;
                self.library_folders
                    .extend(folders.split(',').map(|folder| self.folder.join(folder)));
            }
            "l" | "library" => {
                let names = value()?;
                self.files
                    .extend(names.split(',').map(|name| (true, name.to_owned())));
            }
            _ if IGNORED_WITH_VALUE.contains(&name) => drop(value()?),
            _ => match OPTIONS.iter().find(|(theirs, _)| *theirs == name) {
                Some((_, ours)) => {
                    for part in value()?.split(',') {
                        if name == "Xptxas" {
                            assembler::check_harmless(part)?;
                        }
                        self.set.options.add(Setting::all(), ours, part)?;
                    }
                }
                None if word.starts_with("-L") => {
                    self.library_folders.push(self.folder.join(&word[2..]))
                }
                None if word.starts_with("-l") => self.files.push((true, word[2..].to_owned())),
                None => {}
            },
        }
        Ok(())
    }

    /// A link set has one target, so of several the newest is taken.
    fn read_targets(&mut self, value: &str) {
        let names = value.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        for name in names.filter(|name| name.contains('_')) {
            self.set.arch = self.set.arch.max(name.parse::<Arch>().ok());
            if name.starts_with("lto_") {
                self.set.lto = Some(true);
            }
        }
    }

    fn splice_file(&mut self, name: &str) -> Result<(), String> {
        let path = self.folder.join(name);
        self.response_files += 1;
        if self.response_files > MOST_RESPONSE_FILES || !path.is_file() {
            return Err(format!(
                "the response file {} is missing, or includes itself",
                path.display()
            ));
        }
        let text = store::read_text(&path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let words = shlex::split(&text.replace('\r', ""))
            .ok_or(format!("a quote in {} is not closed", path.display()))?;
        words
            .into_iter()
            .rev()
            .for_each(|word| self.words.push_front(word));
        Ok(())
    }
}
