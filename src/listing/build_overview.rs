//! The report on a link and on one of its functions.

use std::collections::BTreeMap;

use super::{Page, Role, Table};
use crate::compile::Compiled;
use crate::engine::{BuildOutput, Verdict};
use crate::link::{Module, Pick};
use crate::model::{CodeKind, Function, METRICS, name, text};
use crate::project::Mode;

pub(crate) fn fill(page: &mut Page, output: &BuildOutput, function: Option<&Function>) {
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
    page.field("mode", output.mode().map(Mode::words).unwrap_or_default());
    if let Some(built) = &output.built {
        let role = match built.verdict {
            Verdict::Equal => Role::Good,
            _ => Role::Plain,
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
    let table = Table::new(output.modules())
        .text("input", |module| &module.label)
        .text("used as", |module| contribution(output, module));
    page.table(table);
}

fn describe_command(page: &mut Page, compiled: &Compiled) {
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
    page.field("options", command.words(str::to_owned).join(" "));
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for unapplied in &command.unapplied {
        let options = by_reason.entry(unapplied.reason).or_default();
        options.push(&unapplied.option);
    }
    for (reason, options) in by_reason {
        page.field("not applied", format!("{}: {reason}", options.join(" ")));
    }
}

fn contribution(output: &BuildOutput, module: &Module) -> String {
    match &module.pick {
        Pick::Source => {
            let compiled = output.link().and_then(|link| link.compiled_from(module));
            let form = module.picked_kind().unwrap_or(CodeKind::Ptx);
            match compiled.filter(|compiled| compiled.output.is_some()) {
                Some(compiled) => format!("{form} from {}", compiled.compiler),
                None => "nothing: it did not compile".to_owned(),
            }
        }
        Pick::Entries(entries) => {
            let entries = entries.iter().map(|&entry| &module.file.entries[entry]);
            let forms = entries.map(|entry| format!("{} for {}", entry.kind, entry.arch));
            text::list(forms, 2)
        }
        Pick::NotRelocatable => "nothing: not relocatable".to_owned(),
        Pick::NeedsLto => "nothing: it needs LTO".to_owned(),
        Pick::NoFit => "nothing: no entry fits".to_owned(),
    }
}

pub(crate) fn describe_function(page: &mut Page, function: &Function) {
    let resources = &function.resources;
    let readable = name::demangle(&function.name);

    page.heading(if function.kernel {
        "Kernel"
    } else {
        "Device function"
    });
    page.field_as(Role::Strong, "name", &readable);
    if readable != function.name {
        page.field("symbol", &function.name);
    }
    page.field("linkage", function.linkage.slug());

    if resources.code_size.is_some() && resources.stack.is_none() {
        let unknown = "unknown: it is recursive or makes indirect calls";
        page.field_as(Role::Warning, "stack", unknown);
    }
    for metric in METRICS {
        if let Some(value) = (metric.of)(resources) {
            let role = Role::warning_if(metric.is_alarming() && value > 0, Role::Plain);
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
