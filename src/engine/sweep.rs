//! One source or link, built once for each value of a macro, an option, an architecture or a toolkit.

use std::path::Path;
use std::sync::Arc;

use super::DeviceCode;
use super::analysis::{self, SourceTexts, Study};
use super::shipped::{Need, Recipe};
pub(crate) use super::sweep_axis::SweepAxis;
use super::sweep_axis::{AxisValue, BuildChange};
use crate::inspect::index::Name;
use crate::inspect::{self, EntryRef, Purpose, choose, find};
use crate::model::{Arch, Code, CodeKind, Diagnostic, Function, text};
use crate::platform::parallel;
use crate::project::{Compiler, LinkSet, SetInput};
use crate::toolkit::{Choice, Context, Toolchain};

const MOST_VARIANTS: usize = 256;

/// What is built.
pub(crate) enum Base {
    Source(Box<Recipe>),
    Link(LinkSet),
}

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
    base: &Base,
    arch: Option<Arch>,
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
            arch,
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
    base: &Base,
    mut arch: Option<Arch>,
    settings: &[AxisValue],
    function: Option<&str>,
    context: Context,
) -> Result<Built, Diagnostic> {
    let mut own_tools = None;
    for value in settings {
        match value.change {
            BuildChange::Arch(named) => arch = Some(named),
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
    let cubin = match base {
        Base::Source(recipe) => compile(Recipe::clone(recipe), arch, settings, context)?,
        Base::Link(set) => link(set.clone(), arch, settings, context)?,
    };
    let file = inspect::open_bytes("the result".as_ref(), Arc::new(cubin.clone()))?;
    let functions = file.entry(0).symbols()?.functions.into_iter();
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

/// A build names its own compiler, so another toolkit would change nothing there.
fn check_toolkit(is_from_build: bool, settings: &[AxisValue]) -> Result<(), Diagnostic> {
    match is_from_build
        && settings
            .iter()
            .any(|value| matches!(value.change, BuildChange::Toolkit))
    {
        true => Err(Diagnostic::error(
            Code::Usage,
            "a build's commands name their own compiler, so the toolkit cannot vary",
        )
        .help("sweep the source without its project")),
        false => Ok(()),
    }
}

fn first_error(diagnostics: Vec<Diagnostic>) -> Diagnostic {
    let first = diagnostics
        .into_iter()
        .min_by_key(|diagnostic| diagnostic.severity);
    first.unwrap_or_else(|| Diagnostic::error(Code::NoKernel, "it makes no machine code"))
}

fn compile(
    mut recipe: Recipe,
    arch: Option<Arch>,
    settings: &[AxisValue],
    context: Context,
) -> Result<Vec<u8>, Diagnostic> {
    if let Some(set) = recipe.link.take() {
        return link(set, arch, settings, context);
    }
    if settings.iter().any(AxisValue::needs_link) {
        let mut input = SetInput::held(recipe.file);
        input.command = Some(Arc::new(recipe.command));
        let mut set = LinkSet::default();
        if let Some(command) = input
            .command
            .take_if(|command| command.compiler == Compiler::Quickest)
        {
            set.options = command.options.clone();
        }
        set.inputs.push(input);
        return link(set, arch, settings, context);
    }
    check_toolkit(recipe.command.is_from_build(), settings)?;
    for value in settings {
        value.apply_to(&mut recipe.command.options);
    }
    let need = Need {
        architectures: arch.as_slice(),
        one_is_enough: true,
        machine_code: true,
        ..Need::default()
    };
    let (file, diagnostics) = recipe.into_binary(need, context)?;
    let entry: Option<EntryRef> = file
        .as_ref()
        .and_then(|file| choose(file.all_entries(), Purpose::Show(CodeKind::Sass, arch)));
    let entry = entry.ok_or_else(|| first_error(diagnostics))?;
    Ok(entry.bytes()?)
}

fn link(
    mut set: LinkSet,
    arch: Option<Arch>,
    settings: &[AxisValue],
    context: Context,
) -> Result<Vec<u8>, Diagnostic> {
    check_toolkit(set.commands().next().is_some(), settings)?;
    set.arch = arch.or(set.arch);
    for value in settings {
        value.apply_to_set(&mut set);
    }
    if let Some(value) = settings.iter().find(|value| value.needs_link())
        && set.unlinked_source().is_some()
    {
        let message = format!(
            "`{}` cannot vary: the build does not link this source",
            value.name
        );
        return Err(
            Diagnostic::error(Code::Usage, message).help("sweep the source without its project")
        );
    }
    let report = super::link_and_explain(&set, context, &|_| {})?;
    match &report.product {
        Some(product) => Ok(product.cubin.to_vec()),
        None => Err(first_error(report.diagnostics)),
    }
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
