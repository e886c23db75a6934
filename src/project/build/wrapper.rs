//! Recognizes the C++ sources that a script around nvcc may compile as CUDA, from the script's text.

use std::collections::HashMap;
use std::path::Path;

use crate::platform;
use crate::project::nvcc;
use crate::store;

const CXX_EXTENSIONS: [&str; 6] = ["cpp", "cc", "cxx", "c++", "C", "cu"];
/// No host compiler takes options that start like these.
const NVCC_OPTIONS: [&str; 4] = ["-arch=sm_", "-arch=compute_", "-gencode", "--generate-code"];
const MAX_SCRIPT_SIZE: u64 = 1 << 20;
/// A script may run another, which runs a third.
const MAX_DEPTH: usize = 2;

/// Remembers for each word of a build's commands whether it names a wrapper.
#[derive(Debug, Default)]
pub(crate) struct WrapperSearch(HashMap<String, bool>);

impl WrapperSearch {
    pub fn finds_in_line(&mut self, source: &Path, line: &str, directory: &Path) -> bool {
        if !is_cxx(source) {
            return false;
        }
        // Splitting a line properly is slow, and only the programs at its start need that.
        let start = line.split(" -").next().unwrap_or_default();
        let start = nvcc::split(start).unwrap_or_default();
        let words = start.iter().map(String::as_str).chain(line.split(' '));
        self.finds_in_words(source, words, directory)
    }

    pub fn finds_in_words<'a>(
        &mut self,
        source: &Path,
        mut words: impl Iterator<Item = &'a str>,
        directory: &Path,
    ) -> bool {
        if !is_cxx(source) {
            return false;
        }
        let mut directory = directory.to_owned();
        let mut compiles = false;
        let mut has_wrapper = false;
        let mut has_nvcc_option = false;
        let mut has_known_compiler = false;
        let mut has_changed_folder = false;
        while let Some(word) = words.next() {
            match word {
                "cd" if !std::mem::replace(&mut has_changed_folder, true) => {
                    directory.extend(words.next())
                }
                "-c" | "-dc" | "--compile" => compiles = true,
                "-o" | "-MF" | "-MT" | "-MQ" | "-I" | "-isystem" | "-include" => _ = words.next(),
                _ if word.starts_with('-') => {
                    has_nvcc_option |= NVCC_OPTIONS.iter().any(|name| word.starts_with(name))
                }
                _ if word.is_empty() || nvcc::is_input(word) => {}
                _ => {
                    has_known_compiler |= nvcc::is_driver(word) || nvcc::is_other_compiler(word);
                    has_wrapper = has_wrapper || self.names_wrapper(word, &directory);
                }
            }
        }
        compiles && (has_wrapper || (has_nvcc_option && !has_known_compiler))
    }

    fn names_wrapper(&mut self, word: &str, directory: &Path) -> bool {
        // MPI's compilers take the real one from a variable, as in `OMPI_CXX=nvcc_wrapper mpicxx`.
        let value = nvcc::assignment(word).map(|(_, value)| value);
        let name = value.as_deref().unwrap_or(word);
        let path = directory.join(name);
        let is_bare = Path::new(name).components().count() == 1;
        let key = path.display().to_string();
        *self.0.entry(key).or_insert_with(|| {
            let on_path = is_bare.then(|| platform::find_program(name)).flatten();
            let mut paths = on_path.iter().chain([&path]);
            // A build of another machine still says why its source cannot be compiled here.
            let is_named_so = nvcc::stem_of(name).contains("nvcc") && !nvcc::is_driver(name);
            (is_named_so && !path.is_dir()) || paths.any(|path| runs_nvcc(path, 0))
        })
    }
}

fn is_cxx(source: &Path) -> bool {
    let extension = source.extension().unwrap_or_default();
    CXX_EXTENSIONS.iter().any(|known| extension == *known)
}

pub(crate) fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_named_so = ["sh", "bash", "py", "pl"]
        .iter()
        .any(|known| extension == *known);
    path.is_file() && (is_named_so || store::read_start(path, 2).is_ok_and(|start| start == b"#!"))
}

fn runs_nvcc(script: &Path, depth: usize) -> bool {
    // libtool names every compiler that it knows, and runs the one that it is given.
    if !is_script(script) || script.ends_with("libtool") {
        return false;
    }
    let bytes = store::read_start(script, MAX_SCRIPT_SIZE).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let code = Vec::from_iter(lines).join("\n");
    // Distributions install nvcc as a script, which leaves a C++ source to the host compiler.
    if nvcc::is_driver(&script.to_string_lossy()) {
        return code.contains("-x");
    }
    let lowercase = code.to_lowercase();
    if ["nvcc", "cudacxx", "-x cu"]
        .iter()
        .any(|name| lowercase.contains(name))
    {
        return true;
    }
    let words = code.split(|letter: char| !letter.is_alphanumeric() && !"/._-+".contains(letter));
    let mut paths: Vec<&str> = words.filter(|word| word.contains('/')).collect();
    paths.sort_unstable();
    paths.dedup();
    paths.into_iter().filter(|_| depth < MAX_DEPTH).any(|path| {
        // What precedes the first slash may be a variable that holds the script's folder.
        let rest = path.split_once('/').map_or(path, |(_, rest)| rest);
        let mut candidates = [path, rest]
            .into_iter()
            .map(|name| script.with_file_name("").join(name));
        candidates.any(|other| runs_nvcc(&other, depth + 1))
    })
}
