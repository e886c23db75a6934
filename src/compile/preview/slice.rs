//! Cuts a source down to one kernel and what it uses, as NVRTC takes no host code or host headers.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use crate::compile::run::with_line_directive;
use crate::project::includes::UserHeader;
use crate::source::{self, ScannedSource, SourceItem, words};

/// Stubs for what the host headers would declare.
const HOST_STUBS: &str = include_str!("../../../assets/preview/stand_ins.cuh");

/// The toolkit's headers, each with the prefixes of the names that require it.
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

/// These libraries' headers are named after them, and are included as the source spells them.
const LIBRARIES: [&str; 3] = ["cooperative_groups", "cuda", "cub"];

const STANDARD_LIBRARY: &str = "#include <cuda/std/limits>\n#include <cuda/std/type_traits>\n\
                                #include <cuda/std/utility>\n";

pub(super) struct KernelSlice {
    /// The includes of the toolkit's headers, which come first and rarely change between edits.
    pub prelude: String,
    pub text: String,
    /// The sliced user headers, under the generated names by which the texts now include them.
    pub headers: Vec<(String, String)>,
}

struct ScannedFile<'a> {
    path: &'a Path,
    text: &'a str,
    scanned: ScannedSource,
    items: Vec<SourceItem>,
}

/// Slices the source and its headers. Returns `None` if none of them defines `kernel`.
pub(super) fn slice(
    source: (&Path, &str),
    headers: &[UserHeader],
    kernel: &str,
    instance: &str,
) -> Option<KernelSlice> {
    let texts =
        std::iter::once(source).chain(headers.iter().map(|header| (&*header.path, &*header.text)));
    let mut files = Vec::new();
    for (path, text) in texts {
        let scanned = ScannedSource::new(text);
        let mut items = scanned.items();
        for item in items.iter_mut().filter(|item| item.is_made_by_macro()) {
            // The function's name is one of the macro's arguments, and its marks are in the macro.
            let head = scanned.code[item.extent.clone()].split(['{', ')']).next();
            let arguments = head
                .and_then(|head| head.split_once('('))
                .unwrap_or_default()
                .1;
            item.names.extend(words(arguments).map(str::to_owned));
        }
        files.push(ScannedFile {
            path,
            text,
            scanned,
            items,
        });
    }
    let mut items = files.iter().flat_map(|file| &file.items);
    items.find(|item| item.has_body && item.names.iter().any(|name| name == kernel))?;

    let used = reachable_names(&files, instance);
    let mut external = BTreeSet::new();
    let mut texts = Vec::new();
    for file in &files {
        let sliced = file.sliced_text(&used, headers, &mut external);
        texts.push(with_line_directive(file.path, &sliced));
    }
    let text = texts.remove(0);
    Some(KernelSlice {
        prelude: prelude(&used, &external),
        text: format!("{HOST_STUBS}{text}"),
        headers: (0..).map(header_name).zip(texts).collect(),
    })
}

fn header_name(index: usize) -> String {
    format!("fatscope-header-{index}")
}

impl SourceItem {
    fn is_made_by_macro(&self) -> bool {
        self.is_function
            && self
                .names
                .first()
                .is_some_and(|it| source::is_macro_name(it))
    }

    /// Returns whether this may be device code. A macro among its specifiers may be `__device__`.
    fn may_run_on_device(&self) -> bool {
        let marks = ["__device__", "__global__", "constexpr", "consteval"];
        let mut specifiers = words(&self.specifiers).rev().skip(1);
        !self.is_function
            || self.is_made_by_macro()
            || specifiers.any(|word| marks.contains(&word) || source::is_macro_name(word))
    }

    /// Returns true for an operator or a `using namespace`, which no code refers to by name.
    fn is_always_needed(&self) -> bool {
        (self.is_function && self.names.is_empty()) || (self.has("using") && self.has("namespace"))
    }

    fn is_kept(&self, used: &HashSet<&str>) -> bool {
        // An explicit instantiation would generate code for other instances.
        let instantiates = self.template_parameters.is_none() && self.has("template");
        let is_named =
            self.is_always_needed() || self.names.iter().any(|name| used.contains(&**name));
        is_named && self.may_run_on_device() && !instantiates
    }
}

/// Returns the identifiers that `instance` uses, directly or through their definitions.
fn reachable_names<'a>(files: &'a [ScannedFile], instance: &'a str) -> HashSet<&'a str> {
    let mut definitions: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut pending: Vec<&str> = words(instance).collect();
    for file in files {
        for item in file.items.iter().filter(|item| item.may_run_on_device()) {
            let code = &file.scanned.code[item.extent.clone()];
            // A `using namespace` alone does not require a header.
            if item.is_always_needed() && item.is_function {
                pending.extend(words(code));
            }
            for name in &item.names {
                definitions.entry(name).or_default().push(code);
            }
        }
        for range in &file.scanned.directives {
            let directive = &file.text[range.clone()];
            if let [Some("define"), Some(name)] = [0, 1].map(|place| words(directive).nth(place)) {
                definitions.entry(name).or_default().push(directive);
            }
        }
    }
    let mut used = HashSet::new();
    // An enumeration has many names, and is still read only once.
    let mut visited = HashSet::new();
    while let Some(word) = pending.pop() {
        used.insert(word);
        for code in definitions.remove(word).unwrap_or_default() {
            if visited.insert(code.as_ptr()) {
                pending.extend(words(code));
            }
        }
    }
    used
}

impl ScannedFile<'_> {
    /// Returns the text with all unused items blanked. Adds non-user includes to `external`.
    fn sliced_text(
        &self,
        used: &HashSet<&str>,
        headers: &[UserHeader],
        external: &mut BTreeSet<String>,
    ) -> String {
        let mut sliced = self.text.to_owned();
        for item in self.items.iter().filter(|item| !item.is_kept(used)) {
            source::blank(&mut sliced, item.extent.clone());
        }
        // Directives are kept even inside blanked items.
        let mut result = String::new();
        let mut copied = 0;
        for range in &self.scanned.directives {
            let directive = &self.text[range.clone()];
            let mut replacement = directive.to_owned();
            if words(directive).next() == Some("include")
                && let Some(name) = directive.split(['"', '<', '>']).nth(1)
            {
                if let Some(index) = self.user_header_index(name, headers) {
                    replacement = format!("#include \"{}\"", header_name(index));
                } else {
                    external.insert(name.to_owned());
                    replacement.clear();
                }
            }
            result += &sliced[copied..range.start];
            result += &replacement;
            copied = range.end;
        }
        result + &sliced[copied..]
    }

    fn user_header_index(&self, name: &str, headers: &[UserHeader]) -> Option<usize> {
        let beside = self.path.with_file_name(name);
        let is_spelled =
            |header: &UserHeader| header.spellings.iter().any(|spelling| spelling == name);
        let by_path = headers.iter().position(|header| header.path == beside);
        by_path.or_else(|| headers.iter().position(is_spelled))
    }
}

fn prelude(used: &HashSet<&str>, external: &BTreeSet<String>) -> String {
    let mut headers = BTreeSet::new();
    for (starts, header) in HEADER_BY_NAME {
        if used
            .iter()
            .any(|word| starts.iter().any(|start| word.starts_with(start)))
        {
            headers.insert(header.to_owned());
        }
    }
    for name in external {
        let library = name.split_once('/').map(|(folder, _)| folder);
        let is_for_host =
            name == "cuda.h" || name == "cub/cub.cuh" || name.starts_with("cub/device/");
        if let Some(library) = library.or(name.strip_suffix(".h"))
            && LIBRARIES.contains(&library)
            && used.contains(library)
            && !is_for_host
        {
            headers.insert(name.clone());
        }
    }
    if external.iter().any(|name| name.starts_with("cub/")) {
        headers.extend(used.iter().filter_map(|word| cub_header(word)));
    }
    let includes = headers.iter().map(|name| format!("#include <{name}>\n"));
    let mut prelude: String = includes.collect();
    if used.contains("std") {
        prelude += STANDARD_LIBRARY;
    }
    prelude
}

/// Returns the header of a CUB class: `BlockRadixSort` is in `cub/block/block_radix_sort.cuh`.
fn cub_header(class: &str) -> Option<String> {
    let (level, algorithm) = match class.strip_prefix("Block") {
        Some(algorithm) => ("block", algorithm),
        None => ("warp", class.strip_prefix("Warp")?),
    };
    let name = match algorithm {
        "Reduce" | "Scan" | "Load" | "Store" | "Exchange" | "Histogram" | "Shuffle"
        | "Discontinuity" => &algorithm.to_lowercase(),
        "RadixSort" => "radix_sort",
        "MergeSort" => "merge_sort",
        "AdjacentDifference" => "adjacent_difference",
        _ => return None,
    };
    Some(format!("cub/{level}/{level}_{name}.cuh"))
}
