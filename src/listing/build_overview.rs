//! The report on a link and on one of its functions.

use std::collections::BTreeMap;

use super::{TableBuilder, TextPage, TextRole};
use crate::compile::CompiledSource;
use crate::engine::{BuildOutput, ObjectVerdict};
use crate::link::{EntryChoice, InputModule};
use crate::model::{CodeKind, FunctionSymbol, METRICS, name, text};
use crate::project::CompileMode;

pub(crate) fn fill(page: &mut TextPage, output: &BuildOutput, function: Option<&FunctionSymbol>) {
    if let Some(function) = function {
        describe_function(page, function);
    }
    let is_compile = output.is_compile();
    page.heading(if is_compile { "Compile" } else { "Link" });
    let mut arch = output.arch.to_string();
    if let Some(reason) = &output.arch_reason {
        arch += &format!(", chosen because {reason}");
    }
    page.field("architecture", arch);
    if output.arch_verdicts.len() > 1 {
        page.field(output.verdict(), output.verdict_archs());
    }
    page.field(
        "mode",
        output.mode().map(CompileMode::label).unwrap_or_default(),
    );
    if let Some(built) = &output.object_comparison {
        let role = match built.verdict {
            ObjectVerdict::Equal => TextRole::Good,
            _ => TextRole::Plain,
        };
        page.field_as(role, "the build", &built.to_string());
    }
    if let Some(plan) = output.plan() {
        page.field("LTO", plan.lto_state());
        page.field("linker", &plan.linker);
        page.field("loaded from", plan.linker.path.display());
        page.field("options", plan.flags().join(" "));
    } else if output.request.set.commands().next().is_none() {
        page.field("compiler", &output.tool);
    }
    page.field("time", text::duration(output.elapsed));
    for compiled in output.sources() {
        if compiled.command.is_from_build() {
            describe_command(page, compiled);
        }
    }
    if is_compile {
        return;
    }

    page.heading("Inputs");
    let table = TableBuilder::new(output.modules())
        .text("input", |module| &module.label)
        .text("used as", |module| contribution(output, module));
    page.table(table);
}

fn describe_command(page: &mut TextPage, compiled: &CompiledSource) {
    let command = &compiled.command;
    page.heading(&compiled.file.path.display().to_string());
    page.field("listed in", &command.origin);
    let mut compiler = compiled.compiler.to_string();
    if let Some(path) = command.named_compiler() {
        compiler += &format!(", {}", path.display());
    }
    page.field("compiler", compiler);
    let host_compiler = command.host_compiler.as_deref().unwrap_or_default();
    page.field("host compiler", host_compiler);
    page.field("runs in", command.directory.display());
    page.field("options", command.nvcc_arguments(str::to_owned).join(" "));
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for unapplied in &command.unapplied {
        let options = by_reason.entry(unapplied.reason).or_default();
        options.push(&unapplied.option);
    }
    for (reason, options) in by_reason {
        page.field("not applied", format!("{}: {reason}", options.join(" ")));
    }
}

fn contribution(output: &BuildOutput, module: &InputModule) -> String {
    match &module.pick {
        _ if module.tile_kernels.is_some() => "nothing: Tile code is not linked".to_owned(),
        EntryChoice::Source => {
            let compiled = output.link().and_then(|link| link.compiled_from(module));
            let form = module.picked_kind().unwrap_or(CodeKind::Ptx);
            match compiled.filter(|compiled| compiled.output.is_some()) {
                Some(compiled) => format!("{form} from {}", compiled.compiler),
                None => "nothing: it did not compile".to_owned(),
            }
        }
        EntryChoice::Entries(entries) => {
            let entries = entries.iter().map(|&entry| &module.file.entries[entry]);
            let forms = entries.map(|entry| format!("{} for {}", entry.kind, entry.arch));
            text::list(forms, 2)
        }
        EntryChoice::NotRelocatable => "nothing: not relocatable".to_owned(),
        EntryChoice::NeedsLto => "nothing: it needs LTO".to_owned(),
        EntryChoice::Incompatible => "nothing: no entry fits".to_owned(),
    }
}

pub(crate) fn describe_function(page: &mut TextPage, function: &FunctionSymbol) {
    let resources = &function.resources;
    let readable = name::demangle(&function.name);

    page.heading(if function.kernel {
        "Kernel"
    } else {
        "Device function"
    });
    page.field_as(TextRole::Strong, "name", &readable);
    if readable != function.name {
        page.field("symbol", &function.name);
    }
    page.field("linkage", function.linkage.slug());

    if resources.code_size.is_some() && resources.stack.is_none() {
        let unknown = "unknown: it has recursion, alloca or indirect calls";
        page.field_as(TextRole::Warning, "stack", unknown);
    }
    for metric in METRICS {
        if let Some(value) = (metric.of)(resources) {
            let role =
                TextRole::warning_if(metric.warns_if_nonzero() && value > 0, TextRole::Plain);
            page.field_as(role, metric.label.0, &format!("{value}{}", metric.label.1));
        }
    }
    if let Some(prototype) = &function.prototype {
        let sizes = prototype.parameters.iter().map(|size| format!("{size} B"));
        page.field("parameters", sizes.collect::<Vec<_>>().join(", "));
    }
    for (index, callee) in function.callees.iter().enumerate() {
        let label = if index == 0 { "calls" } else { "" };
        page.field(label, name::demangle(callee));
    }
}
