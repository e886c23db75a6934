//! What a recording keeps of Python kernels: their sources, their signatures, and Triton's notes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;

use super::files::{mirror_path, safe_relative_path};
use super::index::INDEX;
use crate::format::cubin::Cubin;
use crate::format::detect;
use crate::inspect::TritonMetadata;
use crate::model::name;
use crate::store;

/// This folder of a recording mirrors the paths of the sources.
const SOURCES: &str = "python";
const MAX_SOURCE_SIZE: u64 = 16 << 20;

/// Numba's names for the types that C++ mangling has its own codes for.
#[rustfmt::skip]
const NUMBA_TYPES: [(&str, &str); 12] = [
    ("float", "float32"), ("double", "float64"), ("half", "float16"), ("bool", "boolean"),
    ("signed char", "int8"), ("unsigned char", "uint8"), ("short", "int16"), ("unsigned short", "uint16"),
    ("int", "int32"), ("unsigned int", "uint32"), ("long long", "int64"), ("unsigned long long", "uint64"),
];

/// Reads the Python files that the line tables of a cubin or of PTX name. Each comes with its place
/// in a recording.
pub(super) fn sources_of(code: &[u8]) -> Vec<(PathBuf, Vec<u8>)> {
    static DIRECTIVE: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r#"\.file\s+\d+\s+"([^"]+)""#).expect("the pattern is valid")
    });
    let names: BTreeSet<String> = match Cubin::parse(code) {
        Ok(cubin) => cubin.source_files().into_iter().collect(),
        Err(_) => DIRECTIVE
            .captures_iter(code)
            .map(|it| String::from_utf8_lossy(&it[1]).into())
            .collect(),
    };
    let read = |name: &String| {
        let place = place_of(name).filter(|_| detect::is_python(name.as_ref(), String::new))?;
        Some((
            place,
            store::read_at_most(name.as_ref(), MAX_SOURCE_SIZE).ok()?,
        ))
    };
    names.iter().filter_map(read).collect()
}

fn place_of(source: &str) -> Option<PathBuf> {
    let mirrored = mirror_path("", source);
    safe_relative_path(&mirrored.to_string_lossy())?;
    Some(Path::new(SOURCES).join(mirrored))
}

/// Returns a recording's copy of `source`, if the source itself is gone or has changed. `inside` is
/// the recording or any of its files.
pub(crate) fn kept_source(inside: &Path, source: &str) -> Option<PathBuf> {
    let mut folders = inside.ancestors().take(4);
    let copy = folders
        .find(|it| it.join(INDEX).is_file())?
        .join(place_of(source)?);
    let kept = store::read_bytes(&copy).ok()?;
    (store::read_bytes(source.as_ref()).ok() != Some(kept)).then_some(copy)
}

/// Reads a Numba kernel's signature from its mangled name.
pub(super) fn numba_signature(symbol: &str) -> Option<String> {
    static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\w+)\[abi:v\d+\](?:\[abi:\w+\])*\((.*)\)$").expect("the pattern is valid")
    });
    let scalar = |name: &str| {
        let known = NUMBA_TYPES.iter().find(|(mangled, _)| *mangled == name);
        known.map_or(name, |(_, own)| own).to_owned()
    };
    let readable = cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()?;
    let [kernel, parameters] = KERNEL.captures(&readable)?.extract().1;
    let parameters = name::without_casts(parameters);
    let mut types = Vec::new();
    for parameter in crate::source::split_list(&parameters) {
        let array = parameter
            .strip_prefix("Array<")
            .map(|it| it.split(", ").collect::<Vec<_>>());
        types.push(match array.as_deref() {
            Some([element, dimensions, layout, ..]) => {
                let mut axes = vec![":"; dimensions.parse::<u8>().ok()?.into()];
                match *layout {
                    "C" => *axes.last_mut()? = "::1",
                    "F" => *axes.first_mut()? = "::1",
                    _ => {}
                }
                format!("{}[{}]", scalar(element), axes.join(", "))
            }
            _ => scalar(parameter),
        });
    }
    Some(format!("{kernel}({})", types.join(", ")))
}

/// The folders of Triton's cache, in which it keeps what a cubin does not say.
pub(super) struct TritonCache(Vec<PathBuf>);

impl TritonCache {
    pub fn open() -> Self {
        let home = env::var_os("TRITON_HOME")
            .map(PathBuf::from)
            .or_else(env::home_dir);
        let named = env::var_os("TRITON_CACHE_DIR").map(PathBuf::from);
        let cache = named.or(home.map(|home| home.join(".triton/cache")));
        let entries = cache.and_then(|cache| fs::read_dir(cache).ok());
        Self(
            entries
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.path())
                .collect(),
        )
    }

    /// Returns the metadata and the signature of the cached kernel whose cubin is this file's.
    pub fn find(&self, kernel: &str, cubin: &Path) -> Option<(TritonMetadata, Option<String>)> {
        let name = format!("{kernel}.cubin");
        safe_relative_path(&name).filter(|_| !kernel.starts_with("_Z"))?;
        let size = cubin.metadata().ok()?.len();
        let is_same = |other: &PathBuf| {
            other.metadata().is_ok_and(|it| it.len() == size)
                && fs::read(other).ok() == fs::read(cubin).ok()
        };
        let cached = self
            .0
            .iter()
            .map(|folder| folder.join(&name))
            .find(is_same)?;
        let metadata = TritonMetadata::beside(&cached)?;
        let ir = store::read_text(&cached.with_extension("ttir")).ok();
        let signature = ir.and_then(|ir| triton_signature(&ir, &metadata));
        Some((metadata, signature))
    }
}

/// Triton's IR has the types of a kernel's parameters, but not its constants.
fn triton_signature(ir: &str, metadata: &TritonMetadata) -> Option<String> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"%(?<name>\w+): (?<pointer>!tt\.ptr<)?(?<type>[!\w.]+)>?(?: \{[^}]*divisibility = (?<divisor>\d+))?";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let header = ir.lines().find(|line| line.contains("tt.func public"))?;
    let mut items = Vec::new();
    for parameter in PARAMETER.captures_iter(header) {
        let kind = match &parameter["type"] {
            "f8E4M3FN" => "fp8e4nv".to_owned(),
            "f8E5M2" => "fp8e5".to_owned(),
            other => other
                .strip_prefix('f')
                .map_or(other.to_owned(), |bits| format!("fp{bits}")),
        };
        let divisor = parameter.name("divisor").map_or("1", |it| it.as_str());
        let name = &parameter["name"];
        items.push(match (parameter.name("pointer"), divisor) {
            (Some(_), "16") => format!("{name}=*{kind}"),
            (Some(_), _) => format!("{name}=*{kind}:{divisor}"),
            (None, "1") => format!("{name}={kind}"),
            (None, _) => format!("{name}={kind}:{divisor}"),
        });
    }
    items.push(format!("num_warps={}", metadata.num_warps));
    items.extend(
        metadata
            .num_stages
            .map(|count| format!("num_stages={count}")),
    );
    Some(format!("{}({})", metadata.name, items.join(", ")))
}
