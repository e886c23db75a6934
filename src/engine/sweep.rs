//! One source or link, built once for each value of a macro, an option, an architecture or a toolkit.

use std::path::Path;

use super::DeviceCode;
use super::analysis::{self, SourceTexts, Study};
pub(crate) use super::sweep_axis::SweepAxis;
use super::sweep_axis::{AxisValue, BuildChange};
use super::{BuildOptions, BuildRequest};
use crate::inspect::find;
use crate::inspect::index::Name;
use crate::model::{Code, Diagnostic, Function, text};
use crate::platform::parallel;
use crate::toolkit::{Choice, Context, Toolchain};

const MOST_VARIANTS: usize = 256;

pub(crate) struct Variant {
    /// The value of each axis.
    pub settings: Vec<AxisValue>,
    pub outcome: Result<Built, Diagnostic>,
}

pub(crate) struct Built {
    pub cubin: Vec<u8>,
    pub studies: Vec<Study>,
}

impl Variant {
    pub fn label(&self) -> String {
        let values = self.settings.iter();
        let labels = values.map(|value| format!("{}={}", value.name, value.text));
        labels.collect::<Vec<_>>().join(" ")
    }
}

/// Every combination of the axes' values, the last axis changing fastest. With no `function`, every kernel.
pub(crate) fn sweep(
    base: &BuildRequest,
    axes: &[SweepAxis],
    function: Option<&str>,
    context: Context,
) -> Result<Vec<Variant>, Diagnostic> {
    let mut all = vec![Vec::new()];
    for axis in axes {
        if all.len() * axis.0.len() > MOST_VARIANTS {
            return Err(Diagnostic::error(
                Code::LimitExceeded,
                format!("a sweep can have {MOST_VARIANTS} variants at most"),
            ));
        }
        let extended = all.iter().flat_map(|earlier: &Vec<_>| {
            axis.0
                .iter()
                .map(move |value| [&earlier[..], std::slice::from_ref(value)].concat())
        });
        all = extended.collect();
    }
    context.stage(format!("building {}", text::count(all.len(), "variant")));
    let outcomes = parallel::map(&all, |settings| {
        build(
            base,
            settings,
            function,
            Context::quiet(context.toolchain, context.limits),
        )
    });
    context.limits.cancel.check()?;
    Ok(all
        .into_iter()
        .zip(outcomes)
        .map(|(settings, outcome)| Variant { settings, outcome })
        .collect())
}

fn build(
    base: &BuildRequest,
    settings: &[AxisValue],
    function: Option<&str>,
    context: Context,
) -> Result<Built, Diagnostic> {
    let mut request = base.clone();
    let is_from_build = base.set.commands().next().is_some();
    let mut own_tools = None;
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
            BuildChange::Toolkit if is_from_build => {
                return Err(cannot_vary(
                    value,
                    "a build's commands name their own compiler",
                ));
            }
            BuildChange::Toolkit => {
                own_tools = Some(Toolchain::find(&Choice::from(Path::new(&value.text)))?);
            }
            _ => {}
        }
    }
    let context = Context {
        toolchain: own_tools.as_ref().unwrap_or(context.toolchain),
        ..context
    };
    let output = super::build(&request, BuildOptions::default(), context)?;
    let Some(product) = &output.product else {
        return Err(first_error(output.diagnostics));
    };
    let cubin = product.cubin.to_vec();
    let functions = product.symbols.functions.iter();
    let named =
        Vec::from_iter(functions.map(|own| (Name::new(own.name.as_str().into()), own.kernel)));
    let wanted = match function {
        Some(wanted) => find::closest(named, wanted),
        None => named
            .into_iter()
            .filter(|(_, is_kernel)| *is_kernel)
            .collect(),
    };
    if wanted.is_empty() {
        let message = function.map_or("it has no kernel".to_owned(), |name| {
            format!("it has no function `{name}`")
        });
        return Err(Diagnostic::error(Code::NoMatch, message));
    }
    let is_wanted = |function: &Function| {
        wanted
            .iter()
            .any(|(name, _)| *name.mangled == function.name)
    };
    let studies = analysis::study(
        &DeviceCode::of_cubin(&cubin),
        &is_wanted,
        &SourceTexts::default(),
        context,
    )?;
    Ok(Built { cubin, studies })
}

fn cannot_vary(value: &AxisValue, reason: &str) -> Diagnostic {
    let message = format!("`{}` cannot vary: {reason}", value.name);
    Diagnostic::error(Code::Usage, message).help("sweep the source by itself, with --no-project")
}

fn first_error(diagnostics: Vec<Diagnostic>) -> Diagnostic {
    let first = diagnostics
        .into_iter()
        .min_by_key(|diagnostic| diagnostic.severity);
    first.unwrap_or_else(|| Diagnostic::error(Code::NoKernel, "it makes no machine code"))
}

/// What differs between two variants, in the functions that were swept.
pub(crate) fn compare(
    pair: [&Built; 2],
    context: Context,
) -> Result<(super::compare::Comparison, Vec<usize>), Diagnostic> {
    let functions =
        pair.map(|built| Vec::from_iter(built.studies.iter().map(|study| study.function.clone())));
    let mut comparison = super::compare::Comparison::of_results(
        pair.map(|built| built.cubin.clone()),
        [&functions[0], &functions[1]],
        context,
    )?;
    let shown = comparison.worst_first();
    comparison.draw(&shown, context)?;
    Ok((comparison, shown))
}
