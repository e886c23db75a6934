//! Determines a kernel's parameter types, and checks the arguments against them.
//!
//! The code always records the parameter sizes, and a mangled name adds the C++ types. For an
//! `extern "C"` kernel, PTX may still distinguish integers, floats and pointers.

use super::scalar::ScalarType;
use super::{KernelArgument, LaunchableKernel};
use crate::format::ptx;
use crate::model::{Diagnostic, DiagnosticCode, name, text};

struct Parameter {
    size: u64,
    kind: ParameterKind,
    /// The type as shown in messages.
    declared: String,
}

#[derive(Clone, Copy)]
enum ParameterKind {
    /// A pointer, with its pointee type if that is a supported scalar.
    Pointer(Option<ScalarType>),
    Value(ScalarType),
    Unknown,
}

pub(super) fn check(
    kernel: &LaunchableKernel,
    arguments: &[KernelArgument],
) -> Result<(), Diagnostic> {
    let parameters = parameters_of(kernel);
    let name = name::shorten(&name::without_parameters(&kernel.function.name), 80);
    let mut pairs = (1..).zip(parameters.iter().zip(arguments));
    let message = if parameters.len() != arguments.len() {
        let wanted = text::count(parameters.len(), "argument");
        format!("{name} takes {wanted}, and got {}", arguments.len())
    } else if let Some((position, (parameter, argument))) = pairs.find(|(_, (p, a))| !p.accepts(a))
    {
        let declared = &parameter.declared;
        format!("parameter {position} of {name} is {declared}, and got {argument}")
    } else {
        return Ok(());
    };
    let declared: Vec<&str> = parameters.iter().map(|p| p.declared.as_str()).collect();
    let example: Vec<String> = parameters.iter().map(Parameter::example).collect();
    let help = match example.is_empty() {
        true => "leave out --arg".to_owned(),
        false => format!("for example: {}", example.join(" ")),
    };
    let note = format!("its parameters are ({})", declared.join(", "));
    let diagnostic = Diagnostic::error(DiagnosticCode::WrongArguments, message);
    Err(diagnostic.note(note).help(help))
}

fn parameters_of(kernel: &LaunchableKernel) -> Vec<Parameter> {
    let function = &kernel.function;
    let prototype = function.prototype.as_ref();
    let sizes = prototype.map_or(&[][..], |prototype| &prototype.parameters);
    let mut types = name::parameter_types(&function.name);
    if types.len() != sizes.len() {
        types.clear();
    }
    let directives = ptx::parameter_directives(&kernel.ptx, &function.name);
    let parameter = |(index, &size): (usize, &u64)| match types.get(index) {
        Some(declared) => Parameter {
            size,
            kind: kind_in_cpp(declared),
            declared: declared.clone(),
        },
        None => in_ptx(size, directives.get(index).map_or(&[], Vec::as_slice)),
    };
    sizes.iter().enumerate().map(parameter).collect()
}

fn kind_in_cpp(declared: &str) -> ParameterKind {
    let spaced = declared.replace('*', " * ");
    let mut words: Vec<&str> = spaced.split_whitespace().collect();
    words.retain(|&word| !matches!(word, "const" | "volatile" | "restrict"));
    match words.split_last() {
        Some((&"*", pointee)) => ParameterKind::Pointer(ScalarType::named(&pointee.join(" "))),
        _ => {
            ScalarType::named(&words.join(" ")).map_or(ParameterKind::Unknown, ParameterKind::Value)
        }
    }
}

fn in_ptx(size: u64, directives: &[&str]) -> Parameter {
    use ParameterKind::{Pointer, Unknown, Value};
    let has = |directive| directives.contains(&directive);
    let (kind, declared) = match size {
        8 if has(".ptr") => (Pointer(None), "a pointer"),
        8 if has(".f64") => (Value(ScalarType::F64), "a double"),
        4 if has(".f32") => (Value(ScalarType::F32), "a float"),
        4 if has(".u32") || has(".s32") => (Value(ScalarType::Signed(4)), "a 32-bit integer"),
        _ => (Unknown, &*text::count(size as usize, "byte")),
    };
    Parameter {
        size,
        kind,
        declared: declared.to_owned(),
    }
}

impl Parameter {
    fn accepts(&self, argument: &KernelArgument) -> bool {
        let size = if argument.is_buffer {
            8
        } else {
            argument.bytes.len()
        };
        let is_null = argument.scalar == ScalarType::Unsigned(8) && argument.bytes == [0; 8];
        let is_compatible = match (self.kind, argument.is_buffer) {
            (ParameterKind::Pointer(pointee), true) => {
                pointee.is_none_or(|to| argument.scalar.is_compatible_with(to))
            }
            (ParameterKind::Pointer(_), false) => is_null,
            (ParameterKind::Value(_), true) => false,
            (ParameterKind::Value(scalar), false) => argument.scalar.is_compatible_with(scalar),
            (ParameterKind::Unknown, _) => true,
        };
        is_compatible && size as u64 == self.size
    }

    fn example(&self) -> String {
        match (self.kind, self.size) {
            (ParameterKind::Pointer(Some(scalar)), _) => format!("--arg '{scalar}[32]'"),
            (ParameterKind::Pointer(None), _) | (ParameterKind::Unknown, 8) => {
                "--arg 'f32[32]'".to_owned()
            }
            (ParameterKind::Value(scalar), _) => format!("--arg {scalar}:1"),
            (ParameterKind::Unknown, size @ (1 | 2 | 4)) => format!("--arg i{}:1", 8 * size),
            (ParameterKind::Unknown, size) => format!("--arg u8:@FILE_OF_{size}_BYTES"),
        }
    }
}
