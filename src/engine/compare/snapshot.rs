//! Stores the metrics and digests of a file's functions as text. `docs/comparing.md` describes the format.
//!
//! The digests are part of that format: a change to what goes into them needs a new version.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use super::access_basis::AccessBasis;
use super::access_metrics;
use super::items::{self, ComparedSymbol, DigestPurpose, SymbolDigests};
use super::scope::{CodeForm, DiffFilter, DiffScope, FileContents, KINDS};
use crate::format::data::{Digest, DigestScheme};
use crate::inspect::CodeFile;
use crate::model::{Diagnostic, DiagnosticCode, DiagnosticLocation, METRICS, Metric, name, text};
use crate::toolkit::ToolContext;

const SIGNATURE: &str = "fatscope snapshot";
const VERSION: u32 = 2;

pub(crate) struct CodeSnapshot {
    /// The binary. For a snapshot that was parsed from text, this has only a path.
    pub(super) file: Arc<CodeFile>,
    pub(super) contents: FileContents,
    pub(super) items: Vec<ComparedSymbol>,
    scheme: DigestScheme,
}

impl CodeSnapshot {
    /// The digests are of the same version as those of `like`, so that the two can be compared.
    pub fn of(
        file: Arc<CodeFile>,
        filter: DiffFilter,
        like: Option<&Self>,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let scheme = like.map(|other| other.scheme).unwrap_or_default();
        let mut contents = FileContents::of(&file, filter, context);
        let scope = DiffScope::between([&contents; 2], filter).map_err(|problem| Diagnostic {
            message: format!("{} has no matching code", file.path.display()),
            ..problem
        })?;
        contents.forms.clone_from(&scope.forms[0]);
        let [mut items] =
            items::of_files([&file], &scope, DigestPurpose::Snapshot(scheme), context)?;
        for ComparedSymbol {
            digests,
            nameless_code,
            ..
        } in &mut items
        {
            let whole = Digest::of_parts([digests.code, digests.fixed]).shortened();
            *nameless_code = whole;
            *digests = SymbolDigests {
                code: whole,
                fixed: whole,
                nearby_data: digests.nearby_data.shortened(),
            };
        }
        Ok(Self {
            file,
            contents,
            items,
            scheme,
        })
    }

    /// Adds the sectors and wavefronts of every function, which takes its disassembly.
    pub fn measure_accesses(
        &mut self,
        block: Option<[u32; 3]>,
        context: ToolContext,
    ) -> Result<(), Diagnostic> {
        access_metrics::measure(&self.file, &mut self.items, block, context)
    }

    /// Returns true for a snapshot of version 1, which has no code from the data beside a fatbin.
    pub fn is_of_version_1(&self) -> bool {
        self.scheme == DigestScheme::Snapshot1
    }

    pub(super) fn common_scheme([old, new]: &[Self; 2]) -> Result<DigestScheme, Diagnostic> {
        if old.scheme == new.scheme {
            return Ok(old.scheme);
        }
        let [old, new] = [old, new].map(|side| side.file.path.display());
        let message = format!("{old} and {new} are snapshots of different versions");
        let error = Diagnostic::error(DiagnosticCode::InvalidSnapshot, message);
        Err(error.help("compare either one with a binary"))
    }

    /// Returns whether a file that starts with these bytes is a snapshot, possibly a damaged one.
    pub fn has_signature(bytes: &[u8]) -> bool {
        let start = text::decode(bytes);
        let is_cut = !start.is_empty() && SIGNATURE.starts_with(&start);
        let mut first_lines = start.lines().take(3);
        is_cut || first_lines.any(|line| line.starts_with(SIGNATURE))
    }

    pub fn function_count(&self) -> usize {
        self.items.iter().filter(|item| !item.is_variable).count()
    }

    /// Formats the snapshot. Modules are sorted, so the order of a build's objects has no effect.
    /// Those that have the same names keep their order, which is all that tells them apart.
    pub fn to_text(&self) -> String {
        let mut fatbins: BTreeMap<usize, Vec<&ComparedSymbol>> = BTreeMap::new();
        for item in &self.items {
            fatbins.entry(item.fatbin).or_default().push(item);
        }
        let mut modules = Vec::from_iter(fatbins.into_values());
        modules.sort_by_cached_key(|items| {
            let names = BTreeSet::from_iter(items.iter().map(|item| name::stable(&item.name)));
            (items[0].member.clone(), names)
        });
        let has_accesses = self.items.iter().any(|item| item.access_basis.is_some());
        let mut keys = Vec::from_iter(stored_metrics(has_accesses).map(|metric| metric.key));
        if has_accesses {
            keys.extend(AccessBasis::COLUMNS);
        }
        let keys = keys.join("\t");
        let mut text = format!("{SIGNATURE} {VERSION}\nfigures\t{keys}\n");
        for (kind, arch) in &self.contents.forms {
            _ = writeln!(text, "has\t{}\t{arch}", kind.slug());
        }
        for digest in &self.contents.opaque {
            _ = writeln!(text, "opaque\t{digest}");
        }
        for digest in &self.contents.tile_ir {
            _ = writeln!(text, "tileir\t{digest}");
        }
        for items in modules {
            text += &module_text(items, has_accesses);
        }
        format!("{text}end\t{}\n", checksum(text.lines()))
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Diagnostic> {
        let invalid = |line: usize, reason: String| Diagnostic {
            location: Some(DiagnosticLocation::line(path, line)),
            ..Diagnostic::error(DiagnosticCode::InvalidSnapshot, reason).about(path)
        };
        let damaged = |line, reason: &str| {
            let help = "restore it, or write it again with `fatscope snapshot`; it cannot be edited or merged";
            invalid(line, format!("the snapshot is damaged: {reason}")).help(help)
        };
        let lines: Vec<_> = text.trim_end().lines().collect();
        let version = lines.first().and_then(|line| line.strip_prefix(SIGNATURE));
        let scheme = match version.and_then(|version| version.trim().parse::<u32>().ok()) {
            Some(1) => DigestScheme::Snapshot1,
            Some(VERSION) => DigestScheme::Current,
            Some(newer) if newer > VERSION => {
                let reason =
                    format!("the snapshot has version {newer}, and this release reads {VERSION}");
                return Err(invalid(1, reason).help("use a newer fatscope"));
            }
            _ => return Err(damaged(1, "it does not start with its version")),
        };
        let body = &lines[..lines.len() - 1];
        let Some(stated) = lines[body.len()].strip_prefix("end\t") else {
            return Err(damaged(lines.len(), "it does not end with its checksum"));
        };
        if stated != checksum(body.iter().copied()).to_string() {
            return Err(damaged(lines.len(), "its checksum is wrong"));
        }
        let mut reader = Reader::default();
        reader.contents.path = path.to_owned();
        for (index, line) in body.iter().enumerate().skip(1) {
            if reader.read(&line.split('\t').collect::<Vec<_>>()).is_none() {
                return Err(damaged(index + 1, "this line is not valid"));
            }
        }
        for entry in reader.items.chunk_by_mut(|a, b| a.entry == b.entry) {
            items::set_entry_names(entry);
        }
        Ok(Self {
            file: Arc::new(CodeFile::source(path, Vec::new())),
            contents: reader.contents,
            items: reader.items,
            scheme,
        })
    }
}

/// Hashes the lines without their line endings, which git may convert.
fn checksum<'a>(lines: impl Iterator<Item = &'a str>) -> Digest {
    Digest::of_parts(lines.flat_map(|line| [line, "\n"]))
}

/// Escapes a name for use as one tab-separated field.
fn field(name: &str) -> String {
    let quoted = serde_json::Value::from(name).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn unescaped(field: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{field}\"")).ok()
}

fn stored_metrics(has_accesses: bool) -> impl Iterator<Item = Metric> {
    let all = METRICS.into_iter().filter(|it| !it.is_set_by_launch());
    all.filter(move |metric| has_accesses || !metric.needs_analysis())
}

fn module_text(mut items: Vec<&ComparedSymbol>, has_accesses: bool) -> String {
    items.sort_by_cached_key(|item| {
        let entry = (item.kind, item.arch, item.entry);
        let name = name::stable(&item.name);
        (entry, item.is_variable, name, item.digests.code)
    });
    let mut text = match &items[0].member {
        Some(member) => format!("module\t{}\n", field(member)),
        None => "module\n".to_owned(),
    };
    for entry in items.chunk_by(|one, next| one.entry == next.entry) {
        let first = entry[0];
        _ = write!(text, "entry\t{}\t{}", first.kind.slug(), first.arch);
        for digest in [first.digests.nearby_data].iter().chain(&*first.data) {
            _ = write!(text, "\t{digest}");
        }
        text.push('\n');
        for item in entry {
            let name = field(&name::stable(&item.name));
            if item.is_variable {
                _ = writeln!(text, "variable\t{name}\t{}", item.digests.code);
                continue;
            }
            let mut values = Vec::new();
            for metric in stored_metrics(has_accesses) {
                values.push(text::or_dash((metric.of)(&item.resources)));
            }
            if let Some(basis) = &item.access_basis {
                values.extend(basis.to_fields());
            } else if has_accesses {
                values.extend(AccessBasis::COLUMNS.map(|_| "-".to_owned()));
            }
            let values = values.join("\t");
            _ = writeln!(text, "function\t{name}\t{}\t{values}", item.digests.code);
        }
    }
    text
}

#[derive(Default)]
struct Reader {
    contents: FileContents,
    items: Vec<ComparedSymbol>,
    /// The metric of each column, or `None` for any other, such as one that a later release added.
    columns: Vec<Option<Metric>>,
    /// The position of each of [`AccessBasis::COLUMNS`].
    basis_columns: [Option<usize>; 3],
    member: Option<Arc<str>>,
    modules: usize,
    /// A template with the fields that all items of the current entry share.
    entry: Option<ComparedSymbol>,
}

fn form(kind: &str, arch: &str) -> Option<CodeForm> {
    let kind = KINDS.into_iter().find(|known| known.slug() == kind)?;
    Some((kind, arch.parse().ok()?))
}

impl Reader {
    fn read(&mut self, fields: &[&str]) -> Option<()> {
        match *fields {
            ["figures", ref keys @ ..] => {
                let metric_of = |key: &&str| METRICS.into_iter().find(|metric| metric.key == *key);
                self.columns = keys.iter().map(metric_of).collect();
                self.basis_columns =
                    AccessBasis::COLUMNS.map(|name| keys.iter().position(|key| *key == name));
            }
            ["has", kind, arch] => _ = self.contents.forms.insert(form(kind, arch)?),
            ["opaque", digest] => _ = self.contents.opaque.insert(Digest::parse(digest)?),
            ["tileir", digest] => _ = self.contents.tile_ir.insert(Digest::parse(digest)?),
            ["module"] => (self.modules, self.member) = (self.modules + 1, None),
            ["module", member] => {
                (self.modules, self.member) = (self.modules + 1, Some(unescaped(member)?.into()));
                self.contents.has_members = true;
            }
            ["entry", kind, arch, nearby_data, ref data @ ..] => {
                let mut item = ComparedSymbol::new("", form(kind, arch)?, SymbolDigests::default());
                item.digests.nearby_data = Digest::parse(nearby_data)?;
                let data = data.iter().map(|digest| Digest::parse(digest));
                self.entry = Some(ComparedSymbol {
                    member: self.member.clone(),
                    entry: self.entry.as_ref().map_or(0, |last| last.entry + 1),
                    fatbin: self.modules,
                    is_from_snapshot: true,
                    data: data.collect::<Option<_>>()?,
                    ..item
                });
            }
            ["function", name, digest, ref values @ ..] => self.add(false, name, digest, values)?,
            ["variable", name, digest, ref values @ ..] => self.add(true, name, digest, values)?,
            _ => return None,
        }
        Some(())
    }

    fn add(&mut self, is_variable: bool, name: &str, digest: &str, values: &[&str]) -> Option<()> {
        let name = unescaped(name)?;
        let digest = Digest::parse(digest)?;
        let mut item = ComparedSymbol {
            key: Digest::of(&name),
            name,
            is_variable,
            nameless_code: digest,
            ..self.entry.clone()?
        };
        (item.digests.code, item.digests.fixed) = (digest, digest);
        if is_variable {
            item.digests.nearby_data = Digest::default();
        }
        let pairs = self.columns.iter().zip(values);
        for (metric, value) in pairs.filter(|(_, value)| **value != "-") {
            if let Some(metric) = metric {
                (metric.set)(&mut item.resources, value.parse().ok()?);
            }
        }
        let basis = self.basis_columns.map(|at| values.get(at?).copied());
        item.access_basis = AccessBasis::from_fields(basis).map(Arc::new);
        item.size = item.resources.code_size.unwrap_or(0) as usize;
        self.items.push(item);
        Some(())
    }
}
