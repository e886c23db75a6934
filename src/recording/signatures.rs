//! Recovers the signatures of recorded Numba and Triton kernels, as `--instantiate` takes them.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::inspect::TritonMetadata;
use crate::model::name;
use crate::source::split_list;

/// Numba's names for the types that C++ mangling has its own codes for.
#[rustfmt::skip]
const NUMBA_TYPES: [(&str, &str); 13] = [
    ("float", "float32"), ("double", "float64"), ("half", "float16"), ("bool", "boolean"), ("void", "none"),
    ("signed char", "int8"), ("unsigned char", "uint8"), ("short", "int16"), ("unsigned short", "uint16"),
    ("int", "int32"), ("unsigned int", "uint32"), ("long long", "int64"), ("unsigned long long", "uint64"),
];

/// Reads a Numba kernel's signature from its mangled name.
pub(super) fn of_numba(symbol: &str) -> Option<String> {
    static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\w+)\[abi:v\d+\](?:\[abi:\w+\])*\((.*)\)$").expect("the pattern is valid")
    });
    let readable = cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()?;
    let [kernel, parameters] = KERNEL.captures(&readable)?.extract().1;
    let types = numba_types(&name::without_casts(parameters));
    Some(format!("{kernel}({})", types.join(", ")))
}

fn numba_types(list: &str) -> Vec<String> {
    split_list(list)
        .map(|item| numba_type(item.trim()))
        .collect()
}

/// A type that its name does not describe, such as a record, stays as it was mangled.
fn numba_type(mangled: &str) -> String {
    if let Some((_, own)) = NUMBA_TYPES.iter().find(|(name, _)| *name == mangled) {
        return (*own).to_owned();
    }
    if let Some(pointee) = mangled.strip_suffix("_2a") {
        return format!("CPointer({})", numba_type(pointee));
    }
    let Some((family, list)) = mangled.strip_suffix('>').and_then(|it| it.split_once('<')) else {
        return mangled.to_owned();
    };
    let arguments = numba_types(list);
    match (family, &arguments[..]) {
        ("Array", [element, dimensions, layout, access, _]) => {
            let mut axes = vec![":"; dimensions.parse::<u8>().unwrap_or(0).into()];
            match (&mut axes[..], layout.as_str(), access == "readonly") {
                ([], _, false) => return format!("Array({element}, 0, \"{layout}\")"),
                (_, _, true) => {
                    return format!("Array({element}, {dimensions}, \"{layout}\", readonly=True)");
                }
                ([.., axis], "C", _) | ([axis, ..], "F", _) => *axis = "::1",
                _ => {}
            }
            format!("{element}[{}]", axes.join(", "))
        }
        ("UniTuple", [element, count]) => format!("UniTuple({element}, {count})"),
        ("Tuple", _) => format!("Tuple(({}))", arguments.join(", ")),
        _ => mangled.to_owned(),
    }
}

/// Triton's IR has the types of a kernel's parameters, but not its constants.
pub(super) fn of_triton(ir: &str, metadata: &TritonMetadata) -> Option<String> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"%(?<name>\w+): (?<pointer>!tt\.ptr<)?(?<type>[!\w.]+)>?(?: \{[^}]*divisibility = (?<divisor>\d+))?";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let header = ir.lines().find(|line| line.contains("tt.func public"))?;
    let mut items = Vec::new();
    for parameter in PARAMETER.captures_iter(header) {
        let name = &parameter["name"];
        let kind = match parameter["type"].split_at_checked(1)? {
            ("f", "8E4M3FN") => "fp8e4nv".to_owned(),
            ("f", "8E5M2") => "fp8e5".to_owned(),
            ("f", bits) => format!("fp{bits}"),
            ("i", bits) if bits != "1" && is_unsigned(ir, name) => format!("u{bits}"),
            _ => parameter["type"].to_owned(),
        };
        let divisor = parameter.name("divisor").map_or("1", |it| it.as_str());
        items.push(match (parameter.name("pointer"), divisor) {
            (Some(_), "16") => format!("{name}=*{kind}"),
            (Some(_), _) => format!("{name}=*{kind}:{divisor}"),
            (None, "1") => format!("{name}={kind}"),
            (None, _) => format!("{name}={kind}:{divisor}"),
        });
    }
    let options = [
        ("num_warps", Some(metadata.num_warps)),
        ("num_stages", metadata.num_stages),
        ("num_ctas", metadata.num_ctas.filter(|&count| count != 1)),
        ("maxnreg", metadata.maxnreg),
    ];
    for (option, value) in options {
        items.extend(value.map(|value| format!("{option}={value}")));
    }
    if metadata.enable_fp_fusion == Some(false) {
        items.push("enable_fp_fusion=False".to_owned());
    }
    Some(format!("{}({})", metadata.name, items.join(", ")))
}

/// Integers in Triton's IR have no sign; only operations do. A parameter counts as unsigned if
/// unsigned operations alone reach its values. Where none cares, either sign gives the same code.
fn is_unsigned(ir: &str, parameter: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"^\s*(?:(%[\w.$-]+)\S* = )?(\w+\.\w+(?: [su][lg][te],)?)(.*)",
            r"%[\w.$-]+",
            r"^(arith\.(\w+ui|uitofp)|arith\.cmpi u.*)$",
            r"^(arith\.(\w+si|sitofp)|arith\.cmpi s.*)$",
        ]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [statement, value, unsigned, signed] = &*PATTERNS;
    let parameter = format!("%{parameter}");
    let mut derived = HashSet::from([parameter.as_str()]);
    let mut made_unsigned = HashSet::new();
    let mut has_unsigned_use = false;
    for line in ir.lines().filter_map(|line| statement.captures(line)) {
        let [result, operation, rest] =
            [1, 2, 3].map(|at| line.get(at).map_or("", |it| it.as_str()));
        let operands = Vec::from_iter(value.find_iter(rest).map(|it| it.as_str()));
        if operation == "arith.fptoui" {
            made_unsigned.insert(result);
        }
        // An offset or a mask does not pass its type on.
        let typed = match operation {
            "tt.addptr" | "tt.load" | "tt.store" => operands.get(..1),
            "arith.select" => operands.get(1..),
            _ => Some(&operands[..]),
        };
        if !typed
            .unwrap_or_default()
            .iter()
            .any(|it| derived.contains(it))
        {
            continue;
        }
        if signed.is_match(operation) {
            return false;
        }
        has_unsigned_use |= unsigned.is_match(operation)
            || (operation == "tt.store" && operands.iter().any(|it| made_unsigned.contains(it)));
        let changes_type = [
            "arith.cmp",
            "arith.ext",
            "arith.trunc",
            "arith.uitofp",
            "tt.bitcast",
        ];
        if !changes_type.iter().any(|it| operation.starts_with(it)) {
            derived.insert(result);
        }
    }
    has_unsigned_use
}
