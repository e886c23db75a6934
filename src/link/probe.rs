//! Small generated inputs that make the optimizer keep, or reveal, what it would otherwise drop.

use crate::model::{Arch, MemorySpace, UndefinedSymbol};
use crate::toolkit::linker::{LinkerInput, LinkerInputKind, OutputKind};
use crate::toolkit::nvrtc::{self, NvrtcProgram};
use crate::toolkit::{ToolContext, ToolError};

/// The prefix of every generated symbol.
const PREFIX: &str = "__fatscope_";

const PTX_HEADER: &str = ".version 7.0\n.target sm_50\n.address_size 64\n";

pub(crate) fn is_generated(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Returns a small PTX input. Given any non-LTO input and no kernel, the optimizer keeps every
/// external function. `needs` get empty definitions, so that a module links without its callees.
pub(super) fn ptx_module(needs: &[UndefinedSymbol]) -> LinkerInput {
    let mut text = format!("{PTX_HEADER}.visible .func {PREFIX}outside() {{ ret; }}\n");
    for need in needs.iter().filter(|need| is_identifier(&need.name)) {
        text += &stub(need);
    }
    LinkerInput::ptx("fatscope-probe.ptx", &text)
}

/// Returns true if this is the text of [`ptx_module`], as a cubin embeds it.
pub(super) fn is_ptx_module(text: &str) -> bool {
    text.contains(&format!(".visible .func {PREFIX}outside()"))
}

fn stub(need: &UndefinedSymbol) -> String {
    let name = &need.name;
    if let Some((space, size)) = need.variable {
        let space = match space {
            MemorySpace::Constant => "const",
            _ => "global",
        };
        return format!(".visible .{space} .align 8 .b8 {name}[{}];\n", size.max(1));
    }
    let parameter = |label: String, size: u64| match size {
        4 | 8 => format!(".param .b{} {label}", size * 8),
        _ => format!(".param .align 8 .b8 {label}[{size}]"),
    };
    let prototype = need.prototype.clone().unwrap_or_default();
    let result = match prototype.result {
        0 => String::new(),
        size => format!("({})", parameter("result".to_owned(), size)),
    };
    let sizes = prototype.parameters.iter().enumerate();
    let parameters = sizes.map(|(index, &size)| parameter(format!("p{index}"), size));
    let parameters = parameters.collect::<Vec<_>>().join(", ");
    format!(".visible .func {result} {name}({parameters}) {{ ret; }}\n")
}

/// Returns a kernel that calls into [`ptx_module`]. Because of that unresolved call, the optimizer
/// does not treat the LTO inputs as a whole program, and keeps their external functions.
pub(super) fn keep_functions_kernel(
    arch: Arch,
    context: ToolContext,
) -> Result<LinkerInput, ToolError> {
    let source = format!(
        "extern \"C\" __device__ void {PREFIX}outside();
         extern \"C\" __global__ void {PREFIX}keep_functions() {{ {PREFIX}outside(); }}"
    );
    compile(source, arch, context)
}

/// Returns a kernel that stores the addresses of these functions, whatever their signatures.
/// Linking it with a module makes the optimizer emit each one that the module defines.
pub(super) fn anchor(
    names: &[String],
    arch: Arch,
    context: ToolContext,
) -> Result<LinkerInput, ToolError> {
    let mut declarations = String::new();
    let mut stores = String::new();
    for (index, name) in names.iter().filter(|name| is_identifier(name)).enumerate() {
        declarations += &format!("extern \"C\" __device__ void {name}();\n");
        stores += &format!("out[{index}] = (void *){name};\n");
    }
    let source = format!(
        "{declarations}extern \"C\" __global__ void {PREFIX}anchor(void **out) {{\n{stores}}}"
    );
    compile(source, arch, context)
}

/// Names come from files, and only a plain identifier may go into generated code.
fn is_identifier(name: &str) -> bool {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    name.chars().all(is_word) && name.starts_with(|first: char| !first.is_ascii_digit())
}

fn compile(text: String, arch: Arch, context: ToolContext) -> Result<LinkerInput, ToolError> {
    let compiler = context.toolchain.compiler()?.library;
    let name = "fatscope-probe.cu";
    let options = vec!["-dlto".to_owned(), format!("-arch={}", arch.compute_name())];
    let key = compiler.key("probe").with(&text).with(options.join(" "));
    if let Some(((), bytes)) = key.load() {
        return Ok(LinkerInput::new(name, LinkerInputKind::LtoIr, bytes));
    }
    let program = NvrtcProgram {
        prelude: String::new(),
        name: name.to_owned(),
        text,
        headers: Vec::new(),
        options,
        instances: Vec::new(),
        output: OutputKind::LtoIr,
    };
    let compilation = nvrtc::compile(&compiler, program, false, context.limits)?;
    let bytes = compilation.output.ok_or(ToolError::Failed {
        tool: "NVRTC".to_owned(),
        message: compilation.log,
    })?;
    key.store(&(), &bytes);
    Ok(LinkerInput::new(name, LinkerInputKind::LtoIr, bytes))
}
