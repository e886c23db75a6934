//! One source or link, built once for each value of a macro, a register limit, an architecture or a toolkit.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::DeviceCode;
use super::analysis::{self, SourceTexts, Study};
use super::shipped::{Need, Recipe};
use crate::inspect::index::Name;
use crate::inspect::{self, EntryRef, Purpose, choose, find};
use crate::model::options::Setting;
use crate::model::{Arch, Code, CodeKind, Diagnostic, Function, Options, shell, text};
use crate::platform::parallel;
use crate::project::LinkSet;
use crate::toolkit::{Choice, Context, Toolchain};

const MOST_VARIANTS: usize = 256;

/// `TILE=16,32`: a name and its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub name: String,
    values: Vec<String>,
}

/// What is built.
pub(crate) enum Base {
    Source(Box<Recipe>),
    Link(LinkSet),
}

pub(crate) struct Variant {
    /// The name and the value of each axis.
    pub settings: Vec<(String, String)>,
    pub outcome: Result<Built, Diagnostic>,
}

pub(crate) struct Built {
    pub cubin: Vec<u8>,
    pub studies: Vec<Study>,
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usage = "it takes NAME=A,B,C, where NAME is a macro, maxrregcount, arch or toolkit";
        let (name, values) = text.trim().split_once('=').ok_or(usage)?;
        let name = name
            .strip_prefix("-D")
            .unwrap_or(name.trim_start_matches('-'));
        let values = Vec::from_iter(values.split(',').map(|value| value.trim().to_owned()));
        for value in &values {
            match name {
                _ if value.is_empty() => return Err(format!("{name} has an empty value")),
                "arch" => _ = value.parse::<Arch>().map_err(|error| error.to_string())?,
                "maxrregcount" if value != "none" => {
                    Options::default().add(Setting::all(), name, value)?
                }
                "toolkit" | "maxrregcount" => {}
                _ if crate::format::ptx::is_identifier(name)
                    && shell::is_plain_definition(&format!("{name}={value}")) => {}
                _ => return Err(usage.to_owned()),
            }
        }
        Ok(Self {
            name: name.to_owned(),
            values,
        })
    }
}

impl Variant {
    pub fn label(&self) -> String {
        Vec::from_iter(
            self.settings
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        )
        .join(" ")
    }
}

/// Every combination of the axes' values, the last axis changing fastest. With no `function`, every kernel.
pub(crate) fn sweep(
    base: &Base,
    arch: Option<Arch>,
    axes: &[Axis],
    function: Option<&str>,
    context: Context,
) -> Result<Vec<Variant>, Diagnostic> {
    let mut all = vec![Vec::new()];
    for axis in axes {
        if all.len() * axis.values.len() > MOST_VARIANTS {
            return Err(Diagnostic::error(
                Code::LimitExceeded,
                format!("a sweep can have {MOST_VARIANTS} variants at most"),
            ));
        }
        let extended = all.iter().flat_map(|earlier: &Vec<_>| {
            axis.values
                .iter()
                .map(move |value| [&earlier[..], &[(axis.name.clone(), value.clone())]].concat())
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
    arch: Option<Arch>,
    settings: &[(String, String)],
    function: Option<&str>,
    context: Context,
) -> Result<Built, Diagnostic> {
    let value = |wanted| {
        settings
            .iter()
            .rfind(|(name, _)| name == wanted)
            .map(|(_, value)| value)
    };
    let own_tools = value("toolkit")
        .map(|name| Toolchain::find(&Choice::from(Path::new(name))))
        .transpose()?;
    let context = Context {
        toolchain: own_tools.as_ref().unwrap_or(context.toolchain),
        ..context
    };
    let arch = value("arch").and_then(|name| name.parse().ok()).or(arch);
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

/// A value takes the place of what these options say of its name. With `is_top`, it is also stated.
fn vary(options: &mut Options, settings: &[(String, String)], is_top: bool) {
    for (name, value) in settings {
        match name.as_str() {
            "arch" | "toolkit" => {}
            "maxrregcount" => options.set(
                "maxrregcount",
                Vec::from_iter((is_top && value != "none").then(|| value.clone())),
            ),
            _ => {
                let mut definitions = options.values("define").to_vec();
                definitions.retain(|definition| definition.split('=').next() != Some(name));
                definitions.extend(is_top.then(|| format!("{name}={value}")));
                options.set("define", definitions);
            }
        }
    }
}

/// A build names its own compiler, so another toolkit would change nothing there.
fn check_toolkit(is_from_build: bool, settings: &[(String, String)]) -> Result<(), Diagnostic> {
    match is_from_build && settings.iter().any(|(name, _)| name == "toolkit") {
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
    settings: &[(String, String)],
    context: Context,
) -> Result<Vec<u8>, Diagnostic> {
    if let Some(set) = recipe.link.take() {
        return link(set, arch, settings, context);
    }
    check_toolkit(recipe.command.is_from_build(), settings)?;
    vary(&mut recipe.command.options, settings, true);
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
    settings: &[(String, String)],
    context: Context,
) -> Result<Vec<u8>, Diagnostic> {
    check_toolkit(set.commands().next().is_some(), settings)?;
    set.arch = arch.or(set.arch);
    vary(&mut set.options, settings, true);
    for input in &mut set.inputs {
        vary(&mut input.options, settings, false);
        input
            .command
            .iter_mut()
            .for_each(|command| vary(&mut Arc::make_mut(command).options, settings, false));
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
