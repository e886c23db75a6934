//! Readable forms of mangled C++ names.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use regex::Regex;

use super::text;

/// CUTLASS and PyTorch nest templates deeper than the demangler's default allows.
const RECURSION_LIMIT: u32 = 400;

/// Back-references let a short name demangle to gigabytes. Real names reach 25 KB.
const MAX_DEMANGLED_LENGTH: usize = 256 << 10;
const UNNAMED_NAMESPACE: &str = "(anonymous namespace)::";

/// An object compiled with `-rdc` calls a function of this name, which a device link defines.
pub(crate) const REGISTRATION_PREFIX: &str = "__cudaRegisterLinkedBinary_";

/// Such an object defines a variable of this name, which the device link refers to.
pub(crate) const WRAPPER_PREFIX: &str = "__fatbinwrap_";

/// Returns `cell.cu` for `947f691d_7_cell_cu__Z4cellf`: a hash, a length, the name and an ending.
pub(crate) fn source_in_id(id: &str) -> Option<String> {
    let (length, rest) = id.split_once('_')?.1.split_once('_')?;
    let (stem, extension) = rest.get(..length.parse().ok()?)?.rsplit_once('_')?;
    Some(format!("{stem}.{extension}"))
}

pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z")
}

/// Returns the full signature, or the name itself if it is not mangled.
pub(crate) fn demangle(name: &str) -> String {
    demangle_with(name, DemangleOptions::new().no_return_type())
}

/// Returns the qualified name with its template arguments but without parameters.
pub(crate) fn without_parameters(name: &str) -> String {
    demangle_with(name, DemangleOptions::new().no_return_type().no_params())
}

/// Returns the bare name, without namespace, template arguments or parameters.
pub(crate) fn identifier(name: &str) -> String {
    let family = family(&without_parameters(name));
    family.rsplit("::").next().unwrap_or_default().to_owned()
}

/// Strips template arguments and parameters from a demangled name, which leaves the part that all
/// instances of a template share.
pub(crate) fn family(readable: &str) -> String {
    let plain = without_unnamed_namespaces(&elide(readable, ('<', '>'), 0, None));
    let plain = elide(&plain, ('(', ')'), 0, None);
    plain.trim_end_matches(" const").to_owned()
}

/// Removes the parts of a symbol that change between builds: module ids, and the numbers that
/// compilers and linkers add to make names unique. The result is for comparison and cannot be
/// demangled.
pub(crate) fn stable(symbol: &str) -> Cow<'_, str> {
    let bare = without_internal_prefix(unwrap_shared_name(symbol));
    let unnumbered = bare.trim_end_matches(|last: char| last.is_ascii_digit());
    let mut rest = match unnumbered.strip_suffix('$') {
        Some(name) if unnumbered != bare => name,
        _ if is_compiler_generated(bare) => unnumbered,
        _ => bare,
    };
    let mut result = String::new();
    while let Some(id) = module_id(rest) {
        result.extend([&rest[..id.start], "<local>"]);
        rest = &rest[id.end..];
    }
    if result.is_empty() {
        rest.into()
    } else {
        (result + rest).into()
    }
}

/// Makes the result of [`stable`] a name that can be demangled again.
pub(crate) fn with_unnamed_namespace(stable: &str) -> String {
    stable.replace("<local>", "12_GLOBAL__N_1")
}

/// Renames the namespaces in which CUB and Thrust record their version and the architectures of
/// the build, like `CUB_200800_SM_800_900`, to `_V`.
pub(crate) fn unversioned(symbol: &str) -> Cow<'_, str> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:CUB|THRUST|_V)_\d{6}_").expect("the pattern is valid")
    });
    let is_part = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    let mut result = String::new();
    let mut copied = 0;
    for found in START.find_iter(symbol) {
        // The length before the namespace has three digits in a build for many architectures.
        let namespace = [3, 2].into_iter().find_map(|digits| {
            let first = found.start().checked_sub(digits)?;
            let length: usize = symbol.get(first..found.start())?.parse().ok()?;
            let text = symbol.get(found.start()..found.start() + length)?;
            let is_namespace =
                first >= copied && length >= found.len() && text.bytes().all(is_part);
            is_namespace.then_some(first..found.start() + length)
        });
        if let Some(namespace) = namespace {
            result.extend([&symbol[copied..namespace.start], "2_V"]);
            copied = namespace.end;
        }
    }
    match copied {
        0 => symbol.into(),
        _ => (result + &symbol[copied..]).into(),
    }
}

/// Returns the part of an old readable name that the new one lacks, with `…` for the rest.
pub(crate) fn differing_part(old: &str, new: &str) -> String {
    let words = |text| Vec::from_iter(str::split_inclusive(text, |letter| !is_word(letter)));
    let (old, new) = (words(old), words(new));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = old.len() - ends.take_while(|(a, b)| a == b).count();
    // One word before it shows where the part stands.
    let start = start.saturating_sub(1);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    let part = old[start..end].concat();
    format!(
        "{}{}{}",
        mark(start > 0),
        part.trim_start(),
        mark(end < old.len())
    )
}

/// Returns true for a name that the compiler generated, such as that of a string literal.
pub(crate) fn is_compiler_generated(symbol: &str) -> bool {
    let prefixes = ["$str", "_$_str", "__unnamed_"];
    prefixes.iter().any(|start| symbol.starts_with(start))
}

/// Finds the first namespace like `31_INTERNAL_a819d0e8_4_a_cu_1f2e3d4c`, with its length prefix.
fn module_id(symbol: &str) -> Option<Range<usize>> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\d\d(_INTERNAL_|_GLOBAL__N_)(?:_?[0-9a-f]{8}_(\d+)_)?")
            .expect("the pattern is valid")
    });
    let found = ID.captures(symbol)?;
    let start = found.get(1)?.start();
    let file_name = found.get(2).map_or("0", |length| length.as_str());
    let min_end = found.get(0)?.end().checked_add(file_name.parse().ok()?)?;
    // The previous name can end in a digit, so use the file name's length to find the prefix.
    (2..=3).find_map(|digits| {
        let first = start.checked_sub(digits)?;
        let end = start + symbol.get(first..start)?.parse::<usize>().ok()?;
        (end >= min_end && symbol.is_char_boundary(end)).then_some(first..end)
    })
}

/// Fits a demangled name into `width` columns, dropping the most deeply nested parts first.
/// A name that stands among other instances of its template needs [`super::instances`] instead.
pub(crate) fn shorten(readable: &str, width: usize) -> String {
    // No character takes more than four bytes, and the width of a long name is slow to compute.
    let fits =
        |text: &str| text.len() <= width || (text.len() <= 4 * width && text::width(text) <= width);
    if fits(readable) {
        return readable.to_owned();
    }
    let readable = without_unnamed_namespaces(&without_casts(readable));
    if readable.starts_with('(') {
        return text::truncate(&readable, width);
    }
    let no_parameters = elide(&readable, ('(', ')'), 0, Some('…'));
    let attempts = [
        (&readable, 2),
        (&no_parameters, 2),
        (&no_parameters, 1),
        (&no_parameters, 0),
    ];
    let mut text = String::new();
    for (base, depth) in attempts {
        text = elide(base, ('<', '>'), depth, Some('…'));
        if fits(&text) {
            return text;
        }
        if depth == 1 {
            text = without_namespaces(&text);
            if fits(&text) {
                return text;
            }
        }
        // The first template arguments distinguish instances, so truncate the list but keep it.
        let arguments_start = text.find('<').unwrap_or(usize::MAX);
        if depth == 1 && arguments_start.saturating_add(12) < width {
            return text::truncate(&text, width);
        }
    }
    let mut text = text.as_str();
    while let Some((_, rest)) = text.split_once("::").filter(|_| !fits(text)) {
        text = rest;
    }
    text::truncate(text, width)
}

/// Turns `f<(unsigned int)8>` into `f<8>`.
pub(crate) fn without_casts(readable: &str) -> String {
    let mut result = String::with_capacity(readable.len());
    let mut from = 0;
    for close in memchr::memchr_iter(b')', readable.as_bytes()) {
        let after = readable[close + 1..].trim_start_matches('-');
        if after.starts_with(|first: char| first.is_ascii_digit()) {
            result += &readable[from..=close];
            from = close + 1;
            result.truncate(last_group_start(&result).unwrap_or(result.len()));
        }
    }
    result + &readable[from..]
}

/// Returns a demangled function's name up to its parameter list.
pub(crate) fn before_parameters(readable: &str) -> &str {
    let start = last_group_start(readable.trim_end_matches(" const"));
    &readable[..start.unwrap_or(readable.len())]
}

/// Returns the offset of the `(` that matches the `)` at the end of `text`.
fn last_group_start(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.strip_suffix(')')?.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })
}

pub(crate) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Turns `a::f<b::T>` into `f<T>`.
pub(crate) fn without_namespaces(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut from = 0;
    for at in memchr::memmem::find_iter(text.as_bytes(), "::") {
        result += &text[from..at];
        from = at + 2;
        match result.ends_with(is_word) {
            true => result.truncate(result.trim_end_matches(is_word).len()),
            false => result += "::",
        }
    }
    result + &text[from..]
}

/// Removes `(anonymous namespace)::`. It is several times as fast as `str::replace`, which matters
/// when listing a large library.
pub(super) fn without_unnamed_namespaces(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut from = 0;
    for at in memchr::memmem::find_iter(text.as_bytes(), UNNAMED_NAMESPACE) {
        result.push_str(&text[from..at]);
        from = at + UNNAMED_NAMESPACE.len();
    }
    result + &text[from..]
}

/// Replaces bracketed text deeper than `keep_depth` with `mark`, or removes it with its brackets.
fn elide(text: &str, (open, close): (char, char), keep_depth: usize, mark: Option<char>) -> String {
    let mut result = String::new();
    let (mut depth, mut from) = (0, 0);
    for at in memchr::memchr2_iter(open as u8, close as u8, text.as_bytes()) {
        let is_opening = text.as_bytes()[at] == open as u8;
        let before = text[..at].strip_suffix(open).unwrap_or(&text[..at]);
        if is_opening && !before.ends_with("operator") {
            depth += 1;
            if depth == keep_depth + 1 {
                result.push_str(&text[from..at]);
                result.extend(mark.into_iter().flat_map(|mark| [open, mark, close]));
            }
        } else if !is_opening && depth > 0 && !text[..at].ends_with("operator(") {
            depth -= 1;
            if depth == keep_depth {
                from = at + 1;
            }
        }
    }
    if depth <= keep_depth {
        result.push_str(&text[from..]);
    }
    result
}

fn demangle_with(name: &str, options: DemangleOptions) -> String {
    let parse_options = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let options = options.recursion_limit(RECURSION_LIMIT);
    let mangled = without_internal_prefix(unwrap_shared_name(name));
    let mut text = BoundedString(String::new());
    // The demangler also reads bare types, and would turn a C function `f` into `float`.
    if is_mangled(mangled)
        && mangled.len() <= MAX_DEMANGLED_LENGTH
        && let Ok(symbol) = Symbol::new_with_options(mangled.as_bytes(), &parse_options)
        && symbol.structured_demangle(&mut text, &options).is_ok()
    {
        return without_numba_tags(without_internal_namespace(text.0));
    }
    mangled.to_owned()
}

struct BoundedString(String);

impl fmt::Write for BoundedString {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_LENGTH {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

/// Extracts the name from `$__<name>__<number>`, a cubin's symbol for a `__shared__` local.
fn unwrap_shared_name(name: &str) -> &str {
    let inner = name.strip_prefix("$__");
    let inner = inner.and_then(|rest| rest.rsplit_once("__"));
    inner.map_or(name, |(inner, _)| inner)
}

/// Strips the `__nv_static_<n>__<module id>_` that `-rdc` puts before a static kernel or variable.
fn without_internal_prefix(name: &str) -> &str {
    let original = name.strip_prefix("__nv_static_").and_then(|rest| {
        let (length, rest) = rest.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?.checked_add(1)?..)
    });
    original.filter(|rest| !rest.is_empty()).unwrap_or(name)
}

/// Strips Numba's ABI tags: a version, and 100 characters that encode the function's options.
fn without_numba_tags(readable: String) -> String {
    let tagged = readable.split_once('[');
    let Some((name, mut rest)) = tagged.filter(|(_, rest)| rest.starts_with("abi:v")) else {
        return readable;
    };
    while let Some((_, after)) = rest.split_once(']') {
        match after.strip_prefix("[abi:") {
            Some(next) => rest = next,
            None => return format!("{name}{after}"),
        }
    }
    readable
}

/// Strips the namespace `_INTERNAL_<module id>` that holds static device functions. It also
/// appears in template arguments that name such a function.
fn without_internal_namespace(readable: String) -> String {
    let Some(first) = memchr::memmem::find(readable.as_bytes(), b"_INTERNAL_") else {
        return readable;
    };
    let mut result = readable[..first].to_owned();
    for part in readable[first..].split("_INTERNAL_").skip(1) {
        let starts_name = !result.ends_with(is_word);
        match part.trim_start_matches(is_word).strip_prefix("::") {
            Some(rest) if starts_name => result += rest,
            _ => result.extend(["_INTERNAL_", part]),
        }
    }
    result
}

/// Returns a function's parameter types, or nothing if the name is not mangled.
pub(crate) fn parameter_types(name: &str) -> Vec<String> {
    let (whole, head) = (demangle(name), without_parameters(name));
    let list = whole
        .strip_prefix(&head)
        .and_then(|rest| rest.strip_prefix('(')?.strip_suffix(')'));
    split_types(list.unwrap_or_default())
}

/// Splits a list of types at the commas that are outside all brackets.
pub(crate) fn split_types(list: &str) -> Vec<String> {
    let mut depth = 0;
    let ends_one = |letter: char| {
        depth += i32::from("<([".contains(letter)) - i32::from(">)]".contains(letter));
        letter == ',' && depth == 0
    };
    let types = list.split(ends_one).map(|text| text.trim().to_owned());
    types.filter(|text| !text.is_empty()).collect()
}

/// The driver defines these symbols when it loads the code.
const RUNTIME_NAMES: [&str; 6] = [
    "vprintf",
    "malloc",
    "free",
    "__assertfail",
    "__profile",
    "vfprintf",
];
const RUNTIME_PREFIXES: [&str; 4] = ["__cuda_syscall", "cnp", "__cuda_sm", "__nv_reservedSMEM"];

/// Returns true for a symbol that the driver defines, so that no input has to.
pub(crate) fn is_runtime_name(name: &str) -> bool {
    RUNTIME_NAMES.contains(&name) || RUNTIME_PREFIXES.iter().any(|it| name.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_mangled_and_plain_names() {
        assert_eq!(demangle("_Z1kPf"), "k(float*)");
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_ZN3app4easeB2v1B6cw51cXEf"), "app::ease(float)");
        assert_eq!(demangle("_Zbroken"), "_Zbroken");
        assert_eq!(
            demangle("_ZN31_INTERNAL_00000000_4_a_cu__Z1df2stEf"),
            "st(float)"
        );
        assert_eq!(
            without_parameters("_Z1kIXadL_ZN22_INTERNAL_0_4_a_cu_1_22opEfEEEvv"),
            "k<&op(float)>"
        );
        assert_eq!(without_parameters("_Z4pickILi32EEvPKiPic"), "pick<32>");
        assert_eq!(identifier("_ZN2ns4pickILi32EEEvPi"), "pick");
        assert_eq!(family("k<4>(f()::operator()() const::{lambda()#1})"), "k");
    }

    #[test]
    fn drops_the_versions_of_cub_and_thrust() {
        let symbol = "_ZN3cub21CUB_200800_SM_800_9001kIN6thrust23THRUST_200800_SM_900_NS1TEEEvv";
        assert_eq!(
            demangle(&unversioned(symbol)),
            "cub::_V::k<thrust::_V::T>()"
        );
        assert_eq!(unversioned("CUB_200800_x"), "CUB_200800_x");
        assert_eq!(
            differing_part("f<T<48, 64>, 1>", "f<T<32, 64>, 1>"),
            "…T<48,…"
        );
    }

    #[test]
    fn shortens_from_the_inside_out() {
        let name = "at::native::reduce<Sum<float, Pair<int, int>>, 4>(float*, int)";
        assert_eq!(shorten(name, 80), name);
        assert_eq!(shorten(name, 40), "at::native::reduce<Sum<…>, 4>(…)");
        assert_eq!(
            shorten("a::f<c10::Half, c10::Half, 11>(int)", 24),
            "f<Half, Half, 11>(…)"
        );
        assert_eq!(shorten("(host code and data)", 11), "(host code…");
        assert_eq!(shorten(name, 14), "reduce<…>(…)");
        assert_eq!(shorten(name, 5), "redu…");
        let casts = "f<(unsigned long)128, ((anonymous namespace)::E<int>::M)-1>(int)";
        assert_eq!(shorten(casts, 20), "f<128, -1>(int)");
    }
}
