//! Links recorded sources. While a source is unchanged, the linker gets the recorded code.

use super::InputModule;
use super::query::LtoQuery;
use crate::compile::{CompileGoal, CompiledSource, ReplayFidelity, compile};
use crate::format::CodeFingerprint;
use crate::format::cubin::Cubin;
use crate::model::{Arch, CodeKind, text};
use crate::store;
use crate::toolkit::linker::{LinkerInput, LinkerInputKind, OutputKind};
use crate::toolkit::{LinkerLibrary, ToolContext};

pub(crate) fn output_of(kind: CodeKind) -> OutputKind {
    match kind {
        CodeKind::LtoIr => OutputKind::LtoIr,
        CodeKind::Sass => OutputKind::Cubin,
        _ => OutputKind::Ptx,
    }
}

/// Compares the compiled source with the recorded code, and substitutes that if it is to be linked.
pub(super) fn check_and_substitute(
    module: &InputModule,
    linker: Option<&LinkerLibrary>,
    compiled: &mut CompiledSource,
    context: ToolContext,
) -> Option<()> {
    let original = module.input.command.as_deref()?;
    let source = original.recorded()?;
    let mut options = module.command.as_ref()?.options.clone();
    let adds_lines = options.has("lineinfo");
    options.set("lineinfo", Vec::new());
    let is_as_made = module.compile_target.is_some_and(|form| {
        form.arch == source.arch && (linker.is_none() || form.kind == source.kind)
    });
    if options != original.options || !is_as_made || !source.is_unedited() {
        compiled.fidelity = Some(ReplayFidelity::Changed);
        return None;
    }
    let recorded = store::read_bytes(source.code.as_ref()?).ok()?;
    let goal = CompileGoal {
        linker,
        ..CompileGoal::new(source.arch, output_of(source.kind))
    };
    let again = match linker.is_none() || adds_lines {
        true => compile(&module.file, original, goal, context).ok()?.output,
        false => compiled.output.clone(),
    };
    let fidelity = again.map_or(ReplayFidelity::Differs, |again| {
        compare(source.kind, source.arch, [&recorded, &again], context)
    });
    compiled.fidelity = Some(fidelity);
    if linker.is_some() && (fidelity == ReplayFidelity::Differs || !adds_lines) {
        // The program already saw the warnings, and an error in this compile did not occur in it.
        compiled.log.clear();
        compiled.output = Some(recorded);
        compiled.failure = None;
        if compiled.compiler.is_empty() {
            compiled.compiler = format!("no {}", source.tool.name());
        }
    }
    Some(())
}

/// Compares fingerprints, like `DeviceCode::has_same_code`, but also looks into LTO-IR.
pub(crate) fn compare(
    kind: CodeKind,
    arch: Arch,
    both: [&[u8]; 2],
    context: ToolContext,
) -> ReplayFidelity {
    let [one, other] = both;
    if one == other || (kind == CodeKind::Ptx && text::decode(one) == text::decode(other)) {
        return ReplayFidelity::EqualBytes;
    }
    match both.map(|bytes| fingerprint(kind, arch, bytes, context)) {
        [Some(one), Some(other)] if one == other => ReplayFidelity::SameCode,
        _ => ReplayFidelity::Differs,
    }
}

fn fingerprint(
    kind: CodeKind,
    arch: Arch,
    bytes: &[u8],
    context: ToolContext,
) -> Option<CodeFingerprint> {
    match kind {
        CodeKind::Sass => CodeFingerprint::of_cubin(&Cubin::parse(bytes).ok()?).ok(),
        CodeKind::LtoIr => {
            let input = LinkerInput::new("input", LinkerInputKind::LtoIr, bytes.to_vec());
            let query = LtoQuery::new(input, arch, context);
            Some(CodeFingerprint::of_ptx(&query.optimize_all().ok()?.ptx))
        }
        _ => Some(CodeFingerprint::of_ptx(&text::decode(bytes))),
    }
}
