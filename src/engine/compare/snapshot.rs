//! A file's functions as their figures and digests, in a text to commit. `docs/ci.md` has the format.
//!
//! The digests are part of that format: a change to what goes into them needs a new version.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use super::items::{self, Digests, Item, Use};
use super::scope::{Contents, Form, Scope, Wish};
use crate::format::data::Digest;
use crate::inspect::CodeFile;
use crate::model::{Code, CodeKind, Diagnostic, Location, METRICS, Metric, name, text};
use crate::toolkit::Context;

const SIGNATURE: &str = "fatscope snapshot";
const VERSION: u32 = 1;

pub(crate) struct Snapshot {
    /// Empty but for its path, if the snapshot was read from a text.
    pub(super) file: Arc<CodeFile>,
    pub(super) contents: Contents,
    pub(super) items: Vec<Item>,
}

impl Snapshot {
    pub fn of(file: Arc<CodeFile>, wish: Wish, context: Context) -> Result<Self, Diagnostic> {
        let mut contents = Contents::of(&file, wish);
        let scope = Scope::between([&contents; 2], wish).map_err(|problem| Diagnostic {
            message: format!("{} has no such code", file.path.display()),
            ..problem
        })?;
        contents.forms.clone_from(&scope.forms[0]);
        let [mut items] = items::of_files([&file], &scope, Use::Snapshot, context)?;
        for Item { digests, .. } in &mut items {
            let whole = Digest::of_parts([digests.code, digests.fixed]).shortened();
            *digests = Digests {
                code: whole,
                fixed: whole,
                surroundings: digests.surroundings.shortened(),
            };
        }
        Ok(Self {
            file,
            contents,
            items,
        })
    }

    /// Whether a file that starts with these bytes is one, if perhaps a damaged one.
    pub fn is_start(bytes: &[u8]) -> bool {
        let start = text::decode(bytes);
        let is_cut = !start.is_empty() && SIGNATURE.starts_with(&start);
        is_cut
            || start
                .lines()
                .take(3)
                .any(|line| line.starts_with(SIGNATURE))
    }

    pub fn function_count(&self) -> usize {
        self.items.iter().filter(|item| !item.is_variable).count()
    }

    /// Sorted, so that the order of a build's objects does not show.
    pub fn to_text(&self) -> String {
        let mut fatbins: BTreeMap<usize, Vec<&Item>> = BTreeMap::new();
        self.items
            .iter()
            .for_each(|item| fatbins.entry(item.fatbin).or_default().push(item));
        let mut modules = Vec::from_iter(fatbins.into_values().map(module_text));
        modules.sort_unstable();
        let mut text = format!(
            "{SIGNATURE} {VERSION}\nfigures\t{}\n",
            METRICS.map(|metric| metric.key).join("\t")
        );
        self.contents
            .forms
            .iter()
            .for_each(|(kind, arch)| _ = writeln!(text, "has\t{}\t{arch}", kind.slug()));
        self.contents
            .opaque
            .iter()
            .for_each(|digest| _ = writeln!(text, "opaque\t{digest}"));
        text.extend(modules);
        format!("{text}end\t{}\n", checksum(text.lines()))
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Diagnostic> {
        let refusal = |line: usize, why: String| Diagnostic {
            location: Some(Location::line(path, line)),
            ..Diagnostic::error(Code::InvalidSnapshot, why).about(path)
        };
        let damage = |line, why: &str| {
            refusal(line, format!("the snapshot is damaged: {why}")).help("restore it, or write it again with `fatscope snapshot`; it cannot be edited or merged")
        };
        let lines = Vec::from_iter(text.trim_end().lines());
        match lines
            .first()
            .and_then(|line| line.strip_prefix(SIGNATURE)?.trim().parse::<u32>().ok())
        {
            Some(VERSION) => {}
            Some(newer) if newer > VERSION => {
                let why =
                    format!("the snapshot has version {newer}, and this release reads {VERSION}");
                return Err(refusal(1, why).help("use a newer fatscope"));
            }
            _ => return Err(damage(1, "it does not start with its version")),
        }
        let (body, last) = (&lines[..lines.len() - 1], lines[lines.len() - 1]);
        match last.strip_prefix("end\t") {
            None => return Err(damage(lines.len(), "it does not end with its checksum")),
            Some(stated) if stated != checksum(body.iter().copied()).to_string() => {
                return Err(damage(lines.len(), "its checksum is wrong"));
            }
            Some(_) => {}
        }
        let mut reader = Reader::default();
        for (index, line) in body.iter().enumerate().skip(1) {
            reader
                .read(&Vec::from_iter(line.split('\t')))
                .ok_or_else(|| damage(index + 1, "this line makes no sense"))?;
        }
        reader
            .items
            .chunk_by_mut(|one, next| one.entry == next.entry)
            .for_each(items::note_company);
        let contents = Contents {
            path: path.to_owned(),
            ..reader.contents
        };
        Ok(Self {
            file: Arc::new(CodeFile::source(path, Vec::new())),
            contents,
            items: reader.items,
        })
    }
}

/// Of the lines without their ends, which git may convert.
fn checksum<'a>(lines: impl Iterator<Item = &'a str>) -> Digest {
    Digest::of_parts(lines.flat_map(|line| [line, "\n"]))
}

/// A name as one harmless field.
fn field(name: &str) -> String {
    let quoted = serde_json::Value::from(name).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn unescaped(field: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{field}\"")).ok()
}

fn module_text(mut items: Vec<&Item>) -> String {
    items.sort_by_cached_key(|item| {
        (
            item.kind,
            item.arch,
            item.entry,
            item.is_variable,
            name::stable(&item.name),
            item.digests.code,
        )
    });
    let member = items[0]
        .member
        .as_deref()
        .map(|member| format!("\t{}", field(member)));
    let mut text = format!("module{}\n", member.unwrap_or_default());
    for entry in items.chunk_by(|one, next| one.entry == next.entry) {
        let first = entry[0];
        let data = String::from_iter(first.data.iter().map(|digest| format!("\t{digest}")));
        _ = writeln!(
            text,
            "entry\t{}\t{}\t{}{data}",
            first.kind.slug(),
            first.arch,
            first.digests.surroundings
        );
        for item in entry {
            let figures = METRICS
                .iter()
                .filter(|_| !item.is_variable)
                .map(|metric| format!("\t{}", text::figure((metric.of)(&item.resources))));
            let what = if item.is_variable {
                "variable"
            } else {
                "function"
            };
            _ = writeln!(
                text,
                "{what}\t{}\t{}{}",
                field(&name::stable(&item.name)),
                item.digests.code,
                String::from_iter(figures)
            );
        }
    }
    text
}

#[derive(Default)]
struct Reader {
    contents: Contents,
    items: Vec<Item>,
    /// `None` for a figure that a later release has added.
    figures: Vec<Option<Metric>>,
    member: Option<Arc<str>>,
    modules: usize,
    /// What the items of the current entry share.
    entry: Option<Item>,
}

fn form(kind: &str, arch: &str) -> Option<Form> {
    let kind = [CodeKind::Sass, CodeKind::Ptx, CodeKind::LtoIr]
        .into_iter()
        .find(|own| own.slug() == kind)?;
    Some((kind, arch.parse().ok()?))
}

impl Reader {
    fn read(&mut self, fields: &[&str]) -> Option<()> {
        match *fields {
            ["figures", ref keys @ ..] => {
                self.figures = keys
                    .iter()
                    .map(|key| METRICS.into_iter().find(|metric| metric.key == *key))
                    .collect()
            }
            ["has", kind, arch] => _ = self.contents.forms.insert(form(kind, arch)?),
            ["opaque", digest] => _ = self.contents.opaque.insert(Digest::parse(digest)?),
            ["module"] => (self.modules, self.member) = (self.modules + 1, None),
            ["module", member] => {
                (self.modules, self.member) = (self.modules + 1, Some(unescaped(member)?.into()));
                self.contents.has_members = true;
            }
            ["entry", kind, arch, surroundings, ref data @ ..] => {
                let digests = Digests {
                    surroundings: Digest::parse(surroundings)?,
                    ..Digests::default()
                };
                self.entry = Some(Item {
                    member: self.member.clone(),
                    entry: self.entry.as_ref().map_or(0, |last| last.entry + 1),
                    fatbin: self.modules,
                    is_stored: true,
                    data: data
                        .iter()
                        .map(|digest| Digest::parse(digest))
                        .collect::<Option<_>>()?,
                    ..Item::new("", form(kind, arch)?, digests)
                });
            }
            [
                what @ ("function" | "variable"),
                name,
                digest,
                ref figures @ ..,
            ] => self.add(
                what == "variable",
                unescaped(name)?,
                Digest::parse(digest)?,
                figures,
            )?,
            _ => return None,
        }
        Some(())
    }

    fn add(
        &mut self,
        is_variable: bool,
        name: String,
        digest: Digest,
        figures: &[&str],
    ) -> Option<()> {
        let mut item = Item {
            key: Digest::of(&name),
            name,
            is_variable,
            ..self.entry.clone()?
        };
        (item.digests.code, item.digests.fixed) = (digest, digest);
        if is_variable {
            item.digests.surroundings = Digest::default();
        }
        for (metric, &figure) in self
            .figures
            .iter()
            .zip(figures)
            .filter(|(_, figure)| **figure != "-")
        {
            let figure = figure.parse().ok()?;
            metric
                .iter()
                .for_each(|metric| (metric.set)(&mut item.resources, figure));
        }
        item.size = item.resources.code_size.unwrap_or(0) as usize;
        self.items.push(item);
        Some(())
    }
}
