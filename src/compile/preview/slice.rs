//! One kernel with what it names, and nothing else: NVRTC takes no host code and no host header.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use crate::compile::run::under_name;
use crate::project::includes::Header;
use crate::source::{self, ScannedSource, SourceItem, words};

/// What host headers would have declared.
const STAND_INS: &str = include_str!("../../../assets/preview/stand_ins.cuh");

/// How the names start that call for each of the toolkit's headers.
#[rustfmt::skip]
const HEADER_BY_NAME: [(&[&str], &str); 9] = [
    (&["half", "__half", "__float2half", "__floats2half", "__float22half"], "cuda_fp16.h"),
    (&["nv_bfloat", "__nv_bfloat", "__bfloat", "__float2bfloat"], "cuda_bf16.h"),
    (&["__nv_fp8"], "cuda_fp8.h"),
    (&["wmma"], "mma.h"),
    (&["cudaGridDependency", "cudaTriggerProgrammatic"], "cuda_device_runtime_api.h"),
    (&["this_thread_block", "this_grid"], "cooperative_groups.h"),
    (&["__pipeline"], "cuda_pipeline.h"),
    (&["CUDART_INF", "CUDART_NAN", "CUDART_PI"], "math_constants.h"),
    (&["cuComplex", "cuFloatComplex", "cuDoubleComplex"], "cuComplex.h"),
];

/// Their headers are named after them, and are taken as the source names them.
const LIBRARIES: [&str; 3] = ["cooperative_groups", "cuda", "cub"];

const STANDARD_LIBRARY: &str = "#include <cuda/std/limits>\n#include <cuda/std/type_traits>\n\
                                #include <cuda/std/utility>\n";

pub(super) struct Slice {
    /// The toolkit's headers, which come first and are the same from one save to the next.
    pub prelude: String,
    pub text: String,
    /// By the names that the texts now include them under.
    pub headers: Vec<(String, String)>,
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
    scanned: ScannedSource,
    items: Vec<SourceItem>,
}

/// `None` if no file defines a kernel of this name.
pub(super) fn slice(
    source: (&Path, &str),
    headers: &[Header],
    kernel: &str,
    instance: &str,
) -> Option<Slice> {
    let texts =
        std::iter::once(source).chain(headers.iter().map(|header| (&*header.path, &*header.text)));
    let mut files = Vec::new();
    for (path, text) in texts {
        let scanned = ScannedSource::new(text);
        let items = scanned.items();
        files.push(File {
            path,
            text,
            scanned,
            items,
        });
    }
    let is_wanted =
        |item: &SourceItem| item.has_body && item.names.iter().any(|name| name == kernel);
    files
        .iter()
        .flat_map(|file| &file.items)
        .find(|item| is_wanted(item))?;

    let named = reach(&files, instance);
    let mut foreign = BTreeSet::new();
    let mut cut = Vec::new();
    for file in &files {
        cut.push(under_name(
            file.path,
            &file.keep(&named, headers, &mut foreign),
        ));
    }
    let text = cut.remove(0);
    Some(Slice {
        prelude: prelude(&named, &foreign),
        text: format!("{STAND_INS}{text}"),
        headers: cut
            .into_iter()
            .enumerate()
            .map(|(index, text)| (header_name(index), text))
            .collect(),
    })
}

fn header_name(index: usize) -> String {
    format!("fatscope-header-{index}")
}

impl SourceItem {
    /// A macro among its specifiers may stand for `__device__`.
    fn may_run_on_device(&self) -> bool {
        let marks = ["__device__", "__global__", "constexpr", "consteval"];
        let specifiers = words(&self.specifiers).rev().skip(1);
        !self.is_function || { specifiers }
            .any(|word| marks.contains(&word) || source::is_macro_name(word))
    }

    /// Nothing names an operator or a `using namespace`.
    fn is_always_needed(&self) -> bool {
        (self.is_function && self.names.is_empty()) || (self.has("using") && self.has("namespace"))
    }

    fn is_kept(&self, named: &HashSet<&str>) -> bool {
        // An explicit instantiation would make the code of other instances.
        let instantiates = self.template_parameters.is_none() && self.has("template");
        let is_named =
            self.is_always_needed() || self.names.iter().any(|name| named.contains(&**name));
        is_named && self.may_run_on_device() && !instantiates
    }
}

/// Every word of the instance, of what those words name, and so on.
fn reach<'a>(files: &'a [File], instance: &'a str) -> HashSet<&'a str> {
    let (mut definitions, mut pending) = (
        HashMap::<&str, Vec<&str>>::new(),
        Vec::from_iter(words(instance)),
    );
    for file in files {
        for item in file.items.iter().filter(|item| item.may_run_on_device()) {
            let code = &file.scanned.code[item.extent.clone()];
            // `using namespace` asks for no header by itself.
            let is_root = item.is_always_needed() && item.is_function;
            pending.extend(words(code).filter(|_| is_root));
            for name in &item.names {
                definitions.entry(name).or_default().push(code);
            }
        }
        for directive in file
            .scanned
            .directives
            .iter()
            .map(|range| &file.text[range.clone()])
        {
            if let [Some("define"), Some(name)] = [0, 1].map(|place| words(directive).nth(place)) {
                definitions.entry(name).or_default().push(directive);
            }
        }
    }
    let mut named = HashSet::new();
    while let Some(word) = pending.pop() {
        if named.insert(word) {
            pending.extend(
                definitions
                    .get(word)
                    .into_iter()
                    .flatten()
                    .flat_map(|code| words(code)),
            );
        }
    }
    named
}

impl File<'_> {
    /// The text with all else blanked. The headers that are not the user's go to `foreign`.
    fn keep(
        &self,
        named: &HashSet<&str>,
        headers: &[Header],
        foreign: &mut BTreeSet<String>,
    ) -> String {
        let mut kept = self.text.to_owned();
        for item in self.items.iter().filter(|item| !item.is_kept(named)) {
            source::blank(&mut kept, item.extent.clone());
        }
        // Directives stay, also inside what was blanked. The last goes first, as lengths change.
        for range in self.scanned.directives.iter().rev() {
            let directive = &self.text[range.clone()];
            let included = directive.split(['"', '<', '>']).nth(1);
            let replacement = match included.filter(|_| words(directive).next() == Some("include"))
            {
                None => directive.to_owned(),
                Some(name) => match self.own_header(name, headers) {
                    Some(index) => format!("#include \"{}\"", header_name(index)),
                    None => {
                        foreign.insert(name.to_owned());
                        String::new()
                    }
                },
            };
            kept.replace_range(range.clone(), &replacement);
        }
        kept
    }

    fn own_header(&self, name: &str, headers: &[Header]) -> Option<usize> {
        let beside = self.path.with_file_name(name);
        let spelled = || {
            headers
                .iter()
                .position(|header| header.spellings.iter().any(|own| own == name))
        };
        headers
            .iter()
            .position(|header| header.path == beside)
            .or_else(spelled)
    }
}

fn prelude(named: &HashSet<&str>, foreign: &BTreeSet<String>) -> String {
    let mut headers = BTreeSet::new();
    for (starts, header) in HEADER_BY_NAME {
        let is_needed = named
            .iter()
            .any(|word| starts.iter().any(|start| word.starts_with(start)));
        headers.extend(is_needed.then(|| header.to_owned()));
    }
    for library in LIBRARIES
        .into_iter()
        .filter(|library| named.contains(library))
    {
        let is_its = |name: &&String| {
            name.starts_with(&format!("{library}/")) || **name == format!("{library}.h")
        };
        let is_for_host = |name: &&String| {
            *name == "cuda.h" || *name == "cub/cub.cuh" || name.starts_with("cub/device/")
        };
        headers.extend(
            foreign
                .iter()
                .filter(|name| is_its(name) && !is_for_host(name))
                .cloned(),
        );
    }
    if foreign.iter().any(|name| name.starts_with("cub/")) {
        headers.extend(named.iter().filter_map(|word| cub_header(word)));
    }
    let mut prelude: String = headers
        .iter()
        .map(|name| format!("#include <{name}>\n"))
        .collect();
    if named.contains("std") {
        prelude += STANDARD_LIBRARY;
    }
    prelude
}

/// `BlockRadixSort` is in `cub/block/block_radix_sort.cuh`.
fn cub_header(class: &str) -> Option<String> {
    const CLASSES: [&str; 11] = [
        "Reduce",
        "Scan",
        "Load",
        "Store",
        "Exchange",
        "RadixSort",
        "MergeSort",
        "Histogram",
        "Shuffle",
        "Discontinuity",
        "AdjacentDifference",
    ];
    let level = ["Block", "Warp"]
        .into_iter()
        .find(|level| class.starts_with(level))?;
    CLASSES.contains(&&class[level.len()..]).then_some(())?;
    let snake: String = class
        .chars()
        .flat_map(|letter| {
            [
                letter.is_uppercase().then_some('_'),
                Some(letter.to_ascii_lowercase()),
            ]
        })
        .flatten()
        .collect();
    Some(format!("cub/{}/{}.cuh", level.to_lowercase(), &snake[1..]))
}
