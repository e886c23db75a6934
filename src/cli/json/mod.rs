//! The JSON that scripts read. These types are separate from the model so that refactoring cannot
//! change it. `docs/json.md` lists every field.

pub(super) mod analyze;
pub(super) mod compat;
pub(super) mod compile;
pub(super) mod diff;
pub(super) mod doctor;
pub(super) mod extract;
pub(super) mod functions;
pub(super) mod grep;
pub(super) mod import;
pub(super) mod link;
pub(super) mod list;
pub(super) mod run;
pub(super) mod show;
pub(super) mod size;
pub(super) mod verdict;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::engine::BuildOutput;
use crate::inspect::EntryRef;
use crate::model::{
    self, Arch, CodeKind, Linkage, Metric, MetricVisibility, ResourceUsage, Version, name,
    occupancy, text,
};
use verdict::VerdictJson;

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Envelope<'a, T> {
    schema: u32,
    #[serde(flatten)]
    body: T,
    diagnostics: Vec<DiagnosticJson<'a>>,
}

#[derive(Serialize)]
pub(super) struct EmptyJson {}

/// Prints the body and the diagnostics as one JSON object on one line.
pub(super) fn print(diagnostics: &[model::Diagnostic], body: impl Serialize) -> io::Result<()> {
    let envelope = Envelope {
        schema: SCHEMA,
        body,
        diagnostics: diagnostics.iter().map(DiagnosticJson::from).collect(),
    };
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    if io::stdout().is_terminal() {
        out.write_all(escape_for_terminal(&serde_json::to_string(&envelope)?).as_bytes())?;
    } else {
        serde_json::to_writer(&mut out, &envelope)?;
    }
    out.write_all(b"\n")?;
    out.flush()
}

/// Prints an object whose body is a single field.
pub(super) fn print_field(
    diagnostics: &[model::Diagnostic],
    name: &str,
    value: impl Serialize,
) -> io::Result<()> {
    print(diagnostics, BTreeMap::from([(name, value)]))
}

/// Escapes the control characters that JSON allows in strings but a terminal would interpret.
fn escape_for_terminal(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        match text::is_control(letter) {
            true => escaped += &format!("\\u{:04x}", u32::from(letter)),
            false => escaped.push(letter),
        }
    }
    escaped
}

/// An array that is serialized straight from an iterator, without collecting it.
pub(super) struct StreamedArray<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for StreamedArray<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

pub(super) fn path(path: &Path) -> Cow<'_, str> {
    path.to_string_lossy()
}

#[derive(Serialize)]
struct DiagnosticJson<'a> {
    severity: &'static str,
    code: &'static str,
    message: String,
    notes: &'a [String],
    help: Option<&'a str>,
    input: Option<Cow<'a, str>>,
    location: Option<LocationJson<'a>>,
    symbols: &'a [String],
}

#[derive(Serialize)]
struct LocationJson<'a> {
    file: Cow<'a, str>,
    line: usize,
    column: Option<usize>,
}

impl<'a> From<&'a model::Diagnostic> for DiagnosticJson<'a> {
    fn from(diagnostic: &'a model::Diagnostic) -> Self {
        let location = diagnostic.location.as_ref();
        Self {
            severity: diagnostic.severity.slug(),
            code: diagnostic.code.slug(),
            message: diagnostic.message_with_location(),
            notes: &diagnostic.notes,
            symbols: &diagnostic.symbols,
            help: diagnostic.help.as_deref(),
            input: diagnostic.input.as_deref().map(path),
            location: location.map(|location| LocationJson {
                file: path(&location.path),
                line: location.line,
                column: location.column,
            }),
        }
    }
}

#[derive(Serialize)]
pub(super) struct EntryJson<'a> {
    index: usize,
    kind: &'static str,
    arch: Arch,
    member: Option<&'a str>,
    size: u64,
    stored_size: u64,
    compression: &'static str,
    version: Option<Version>,
    options: Option<&'a str>,
    identifier: Option<&'a str>,
    relocatable: Option<bool>,
    relocatable_copy: bool,
    in_fatbin: bool,
    debug: bool,
    section: Option<&'a str>,
    offset: u64,
}

impl<'a> EntryJson<'a> {
    pub fn new(entry: EntryRef<'a>, relocatable: Option<bool>) -> Self {
        let unless_empty = |text: &'a str| Some(text).filter(|text| !text.is_empty());
        Self {
            index: entry.index + 1,
            kind: entry.kind.slug(),
            arch: entry.arch,
            member: entry.member.name.as_deref(),
            size: entry.size(),
            stored_size: entry.packed_size(),
            compression: entry.payload.compression.slug(),
            version: entry.version,
            options: unless_empty(&entry.entry.options),
            identifier: unless_empty(&entry.entry.identifier),
            relocatable,
            relocatable_copy: entry.is_relocatable_copy(),
            in_fatbin: entry.has_header(),
            debug: entry.debug,
            section: entry.section().and_then(unless_empty),
            offset: entry.offset(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct FunctionJson<'a> {
    name: &'a str,
    demangled: Cow<'a, str>,
    kernel: bool,
    linkage: &'static str,
    kind: &'static str,
    arch: Arch,
    #[serde(flatten)]
    metrics: MetricsJson,
    largest_block: Option<u32>,
}

impl<'a> FunctionJson<'a> {
    pub fn linked(function: &'a model::FunctionSymbol, arch: Arch) -> Self {
        let name = &function.name;
        let demangled = name::demangle(name).into();
        let binding = (function.kernel, function.linkage);
        Self::new(name, demangled, binding, &function.resources, arch)
    }

    pub fn new(
        name: &'a str,
        demangled: Cow<'a, str>,
        (kernel, linkage): (bool, Linkage),
        resources: &ResourceUsage,
        arch: Arch,
    ) -> Self {
        let kind = match resources.code_size {
            Some(_) => CodeKind::Sass,
            None => CodeKind::Ptx,
        };
        Self {
            name,
            demangled,
            kernel,
            linkage: linkage.slug(),
            kind: kind.slug(),
            arch,
            metrics: MetricsJson::new(*resources, false),
            largest_block: occupancy::largest_block(resources).filter(|_| kernel),
        }
    }

    /// Adds the metrics that only an analysis fills in.
    pub fn with_analysis(mut self) -> Self {
        self.metrics.reach = MetricVisibility::Analysis;
        self
    }

    /// Sets the kind, which otherwise follows from whether the function has machine code.
    pub fn of_kind(mut self, kind: CodeKind) -> Self {
        self.kind = kind.slug();
        self
    }
}

pub(super) struct MetricsJson {
    resources: ResourceUsage,
    reach: MetricVisibility,
}

impl MetricsJson {
    pub fn new(resources: ResourceUsage, is_analyzed: bool) -> Self {
        let reach = match is_analyzed {
            true => MetricVisibility::Analysis,
            false => MetricVisibility::NoTable,
        };
        Self { resources, reach }
    }
}

impl Serialize for MetricsJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let metrics = Metric::within(self.reach);
        serializer.collect_map(metrics.map(|m| (m.key, (m.of)(&self.resources))))
    }
}

/// An item, together with the file, archive member and entry that contain it.
#[derive(Serialize)]
pub(super) struct InEntryJson<'a, T> {
    #[serde(flatten)]
    item: T,
    file: Cow<'a, str>,
    member: Option<&'a str>,
    entry: usize,
}

impl<'a, T> InEntryJson<'a, T> {
    pub fn new(item: T, entry: EntryRef<'a>) -> Self {
        Self {
            item,
            file: path(&entry.file.path),
            member: entry.member.name.as_deref(),
            entry: entry.index + 1,
        }
    }
}

/// How a result compares with the object that the project's own build made.
#[derive(Serialize)]
pub(super) struct BuildJson {
    mode: &'static str,
    object: Option<String>,
    comparison: Option<&'static str>,
    verdict: Option<VerdictJson>,
    message: Option<String>,
    not_applied: Vec<NotApplied>,
}

#[derive(Serialize)]
struct NotApplied {
    option: String,
    reason: &'static str,
}

impl BuildJson {
    /// Returns `None` if the code is not from a build.
    pub fn of(output: &BuildOutput) -> Option<Self> {
        output.request.set.commands().next()?;
        let built = output.object_comparison.as_ref();
        let not_applied = output.unapplied().into_iter().map(|unapplied| NotApplied {
            option: unapplied.option,
            reason: unapplied.reason,
        });
        Some(Self {
            mode: output.mode()?.slug(),
            object: built.map(|built| built.object.display().to_string()),
            comparison: built.map(|built| built.slug()),
            verdict: built.map(|built| VerdictJson::from(&built.to_check_verdict())),
            message: built.map(ToString::to_string),
            not_applied: not_applied.collect(),
        })
    }
}
