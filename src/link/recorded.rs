//! A recorded source in a link. While it is unchanged, the linker gets the program's own bytes.

use super::query::Query;
use super::{Module, Plan};
use crate::compile::{Compiled, Fidelity, Goal, compile};
use crate::format::cubin::Cubin;
use crate::format::ptx::Lexer;
use crate::model::{Arch, CodeKind, name, text};
use crate::project::{CompileCommand, RecordedSource};
use crate::store;
use crate::toolkit::Context;
use crate::toolkit::linker::{InputKind, LinkerInput, Output};

pub(crate) fn output_of(kind: CodeKind) -> Output {
    match kind {
        CodeKind::LtoIr => Output::LtoIr,
        CodeKind::Sass => Output::Cubin,
        _ => Output::Ptx,
    }
}

/// Holds the source against the recorded code, and puts that in its place if it is to be linked.
pub(super) fn settle(
    plan: &Plan,
    module: &Module,
    compiled: &mut Compiled,
    context: Context,
) -> Option<()> {
    let original: &CompileCommand = module.input.command.as_deref()?;
    let (source, mut options) = (
        original.recorded()?,
        module.command.as_ref()?.options.clone(),
    );
    let adds_lines = options.has("lineinfo");
    options.set("lineinfo", Vec::new());
    let is_as_made = module.form.is_some_and(|form| {
        form.arch == source.arch && (plan.is_unlinked() || form.kind == source.kind)
    });
    if options != original.options || !is_as_made || !source.is_unedited() {
        compiled.fidelity = Some(Fidelity::Changed);
        return None;
    }
    let recorded = store::read_bytes(source.code.as_ref()?).ok()?;
    let goal = Goal {
        linker: Some(&plan.linker).filter(|_| !plan.is_unlinked()),
        ..Goal::new(source.arch, output_of(source.kind))
    };
    let again = match plan.is_unlinked() || adds_lines {
        true => compile(&module.file, original, goal, context).ok()?.output,
        false => compiled.output.clone(),
    };
    let fidelity = again.map_or(Fidelity::Differs, |again| {
        compare(source.kind, source.arch, [&recorded, &again], context)
    });
    compiled.fidelity = Some(fidelity);
    if !plan.is_unlinked() && (fidelity == Fidelity::Differs || !adds_lines) {
        use_recorded(compiled, source, recorded);
    }
    Some(())
}

fn use_recorded(compiled: &mut Compiled, source: &RecordedSource, code: Vec<u8>) {
    // The program has heard the warnings, and an error here is not its own.
    compiled.log.clear();
    (compiled.output, compiled.failure) = (Some(code), None);
    if compiled.compiler.is_empty() {
        compiled.compiler = format!("no {}", source.tool.name());
    }
}

pub(crate) fn compare(kind: CodeKind, arch: Arch, both: [&[u8]; 2], context: Context) -> Fidelity {
    let is_same = match kind {
        _ if both[0] == both[1]
            || (kind == CodeKind::Ptx && text::decode(both[0]) == text::decode(both[1])) =>
        {
            return Fidelity::EqualBytes;
        }
        CodeKind::Sass => are_equal(both.map(|bytes| {
            Cubin::parse(bytes)
                .and_then(|cubin| cubin.fingerprint())
                .ok()
        })),
        CodeKind::LtoIr => are_equal(both.map(|bytes| {
            let input = LinkerInput::new("input", InputKind::LtoIr, bytes.to_vec());
            let query = Query {
                input,
                arch,
                toolchain: context.toolchain,
                limits: context.limits,
            };
            Some(statements(&query.everything().ok()?.ptx))
        })),
        _ => are_equal(both.map(|bytes| Some(statements(&text::decode(bytes))))),
    };
    if is_same {
        Fidelity::SameCode
    } else {
        Fidelity::Differs
    }
}

fn are_equal<T: PartialEq>([one, other]: [Option<T>; 2]) -> bool {
    one.is_some() && one == other
}

/// Without what names a file, a line or the compiler's release.
fn statements(ptx: &str) -> Vec<String> {
    let (mut lexer, mut tokens) = (Lexer::new(ptx), Vec::new());
    while let Some(token) = lexer.next() {
        match token {
            ".loc" | ".file" | ".version" => lexer.skip_line(),
            ".section" => break,
            _ => tokens.push(name::stable(token).into_owned()),
        }
    }
    tokens
}
