//! Builds a source or link once for each value of a macro, option, architecture or toolkit.

use std::path::Path;

use super::analysis::{self, AssumedLaunch, FunctionAnalysis, SourceTexts};
use super::compare::CodeComparison;
pub(crate) use super::sweep_axis::SweepAxis;
use super::sweep_axis::{AxisValue, BuildChange};
use super::{BuildOptions, BuildRequest};
use crate::inspect::find;
use crate::inspect::index::SymbolName;
use crate::model::{Diagnostic, DiagnosticCode, FunctionSymbol, Severity, text};
use crate::platform::parallel;
use crate::toolkit::{ToolContext, Toolchain, ToolkitChoice};

const MAX_VARIANTS: usize = 256;

pub(crate) struct SweepVariant {
    /// The value of each axis.
    pub settings: Vec<AxisValue>,
    pub outcome: Result<BuiltVariant, Diagnostic>,
}

pub(crate) struct BuiltVariant {
    pub cubin: Vec<u8>,
    pub analyses: Vec<FunctionAnalysis>,
    /// The warnings of its build, and the notes on options that had no effect.
    pub warnings: Vec<Diagnostic>,
}

impl SweepVariant {
    pub fn label(&self) -> String {
        let values = self.settings.iter();
        let labels = values.map(|value| format!("{}={}", value.name, value.text));
        labels.collect::<Vec<_>>().join(" ")
    }
}

/// Builds every combination of the axes' values, with the last axis changing fastest. Analyzes
/// `function` in each variant, or every kernel if it is `None`.
pub(crate) fn sweep(
    base: &BuildRequest,
    axes: &[SweepAxis],
    function: Option<&str>,
    launch: AssumedLaunch,
    context: ToolContext,
) -> Result<Vec<SweepVariant>, Diagnostic> {
    let mut axes = axes.to_vec();
    let mut function = function.map(str::to_owned);
    for axis in axes.iter_mut().filter(|it| it.is_every_configuration()) {
        // The configurations say nothing about the other kernels of the file.
        let (tuned, configurations) = configurations(base, function.as_deref(), context)?;
        *axis = configurations;
        function.get_or_insert(tuned);
    }
    let function = function.as_deref();
    let mut all: Vec<Vec<AxisValue>> = vec![Vec::new()];
    for (index, axis) in axes.iter().enumerate() {
        if let Some(name) = axis.name()
            && axes[..index].iter().any(|other| other.name() == Some(name))
        {
            let error =
                Diagnostic::error(DiagnosticCode::Usage, format!("`{name}` is varied twice"));
            return Err(error.help("list all its values after one --vary"));
        }
        if all.len() * axis.0.len() > MAX_VARIANTS {
            let message = format!("a sweep can have {MAX_VARIANTS} variants at most");
            return Err(Diagnostic::error(DiagnosticCode::LimitExceeded, message));
        }
        for earlier in std::mem::take(&mut all) {
            for value in &axis.0 {
                all.push([&earlier[..], std::slice::from_ref(value)].concat());
            }
        }
    }
    context.stage(format!("building {}", text::count(all.len(), "variant")));
    let quiet = ToolContext::quiet(context.toolchain, context.limits);
    let variants = parallel::map(&all, |settings| SweepVariant {
        settings: settings.clone(),
        outcome: build(base, settings, function, launch, quiet),
    });
    context.limits.cancel.check()?;
    Ok(variants)
}

/// Returns the name of the kernel that has an autotuner, and an axis with its configurations.
fn configurations(
    base: &BuildRequest,
    function: Option<&str>,
    context: ToolContext,
) -> Result<(String, SweepAxis), Diagnostic> {
    let output = super::build(base, BuildOptions::default(), context)?;
    let kernels = output
        .python_replies()
        .flat_map(|(_, reply)| &reply.kernels);
    let mut tuned: Vec<_> = kernels.filter(|it| !it.configurations.is_empty()).collect();
    let is_named =
        |name: &str| function.is_none_or(|it| it.split("__").next() == Some(name) || it == name);
    tuned.retain(|kernel| kernel.has_signature && is_named(&kernel.function));
    let help = match &tuned[..] {
        [only] => {
            let axis = SweepAxis::of_configurations(&only.name, &only.configurations);
            return Ok((only.function.clone(), axis));
        }
        [] => "give one a signature with --instantiate",
        _ => "choose one with --function",
    };
    let message = "`config=all` needs exactly one Triton kernel with an autotuner";
    let error = output.diagnostics.iter().find(|it| it.is_error()).cloned();
    Err(error.unwrap_or_else(|| Diagnostic::error(DiagnosticCode::Usage, message).help(help)))
}

fn build(
    base: &BuildRequest,
    settings: &[AxisValue],
    function: Option<&str>,
    launch: AssumedLaunch,
    context: ToolContext,
) -> Result<BuiltVariant, Diagnostic> {
    let mut request = base.clone();
    let is_from_build = base.set.commands().next().is_some();
    let mut varied_toolchain = None;
    for value in settings {
        value.apply_to_set(&mut request.set);
        if value.needs_link(is_from_build) {
            request = BuildRequest::link(request.set);
            if request.is_compile() {
                return Err(cannot_vary(value, "the build does not link this source"));
            }
        }
        match value.change {
            BuildChange::Arch(named) => request.set.arch = Some(named),
            BuildChange::NvccOption(..) if !is_from_build => {
                let message = format!(
                    "only nvcc takes `{}`, and no build compiles this source",
                    value.name
                );
                let error = Diagnostic::error(DiagnosticCode::Usage, message);
                return Err(error.help("put its command at the end, as in `-- nvcc -c kernel.cu`"));
            }
            BuildChange::Toolkit if is_from_build => {
                let reason = "the build's commands specify the compiler";
                return Err(cannot_vary(value, reason));
            }
            BuildChange::Toolkit => {
                varied_toolchain = Some(Toolchain::find(&ToolkitChoice::from(Path::new(
                    &value.text,
                )))?);
            }
            _ => {}
        }
    }
    let context = ToolContext {
        toolchain: varied_toolchain.as_ref().unwrap_or(context.toolchain),
        ..context
    };
    let output = super::build(&request, BuildOptions::default(), context)?;
    let Some(product) = &output.product else {
        let errors = output.diagnostics.into_iter();
        let first = errors.min_by_key(|diagnostic| diagnostic.severity);
        return Err(first.unwrap_or_else(|| {
            Diagnostic::error(DiagnosticCode::NoKernel, "it produces no machine code")
        }));
    };
    let cubin = product.cubin.to_vec();
    let functions = product.symbols.functions.iter();
    let named = functions.map(|one| (SymbolName::new(one.name.as_str().into()), one.kernel));
    let wanted = match function {
        Some(wanted) => find::closest(named.collect(), wanted),
        None => named.filter(|(_, is_kernel)| *is_kernel).collect(),
    };
    if wanted.is_empty() {
        let message = function.map_or("it has no kernel".to_owned(), |name| {
            format!("it has no function `{name}`")
        });
        return Err(Diagnostic::error(DiagnosticCode::NoMatch, message));
    }
    let is_wanted = |function: &FunctionSymbol| {
        let mut names = wanted.iter();
        names.any(|(name, _)| *name.mangled == function.name)
    };
    let sources = SourceTexts::of(&output);
    let analyses = analysis::analyze_output(&output, &is_wanted, launch, false, &sources, context)?;
    let mut warnings = output.diagnostics;
    warnings.retain(|one| {
        one.severity == Severity::Warning || one.code == DiagnosticCode::OptionNotApplied
    });
    Ok(BuiltVariant {
        cubin,
        analyses,
        warnings,
    })
}

fn cannot_vary(value: &AxisValue, reason: &str) -> Diagnostic {
    let message = format!("`{}` cannot vary: {reason}", value.name);
    Diagnostic::error(DiagnosticCode::Usage, message)
        .help("sweep the source by itself, with --no-project")
}

/// Compares the analyzed functions of two variants. Also returns the indices of those that differ.
pub(crate) fn compare(
    pair: [&BuiltVariant; 2],
    context: ToolContext,
) -> Result<(CodeComparison, Vec<usize>), Diagnostic> {
    let [old, new] = pair.map(|built| {
        let functions = built
            .analyses
            .iter()
            .map(|analysis| analysis.function.clone());
        functions.collect::<Vec<_>>()
    });
    let cubins = pair.map(|built| built.cubin.clone());
    let mut comparison = CodeComparison::of_results(cubins, [&old, &new], context)?;
    if let Some(first) = pair[1].analyses.first() {
        comparison.label_functions(first.label.parameters().clone());
    }
    let shown = comparison.worst_first();
    comparison.compute_diffs(&shown, context)?;
    Ok((comparison, shown))
}
