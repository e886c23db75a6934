//! The tables of a set that come from a recording, read and written.

use std::path::Path;

use toml_edit::{Array, InlineTable, Item, Table, TableLike, Value};

use super::mistake::{Mistake, mistake};
use crate::model::CodeKind;
use crate::project::{CompileCommand, Ending, Recorded, RecordedSource, Tool};

const KINDS: [CodeKind; 3] = [CodeKind::LtoIr, CodeKind::Ptx, CodeKind::Sass];

struct Fields<'a> {
    table: &'a dyn TableLike,
    span: Option<std::ops::Range<usize>>,
}

impl<'a> Fields<'a> {
    fn of(
        table: Option<&'a dyn TableLike>,
        span: Option<std::ops::Range<usize>>,
    ) -> Result<Self, Mistake> {
        match table {
            Some(table) => Ok(Self { table, span }),
            None => mistake(span, "`recorded` takes a table"),
        }
    }

    fn wrong<T>(&self, key: &str) -> Result<T, Mistake> {
        let span = self
            .table
            .get(key)
            .and_then(Item::span)
            .or(self.span.clone());
        mistake(
            span,
            format!("`{key}` of `recorded` is missing, or is not what `fatscope record` writes"),
        )
    }

    fn optional<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Mistake> {
        let value = self
            .table
            .get(key)
            .map(|item| item.as_str().and_then(parse));
        value
            .map(|value| value.map_or_else(|| self.wrong(key), Ok))
            .transpose()
    }

    fn required<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Mistake> {
        self.optional(key, parse)?
            .map_or_else(|| self.wrong(key), Ok)
    }

    fn list(&self, key: &str) -> Result<Vec<String>, Mistake> {
        let Some(item) = self.table.get(key) else {
            return Ok(Vec::new());
        };
        let words = item.as_array().and_then(|list| {
            list.iter()
                .map(|word| word.as_str().map(str::to_owned))
                .collect()
        });
        words.map_or_else(|| self.wrong(key), Ok)
    }
}

pub(super) fn parse_job(item: &Item, base: &Path) -> Result<Recorded, Mistake> {
    let fields = Fields::of(item.as_table_like(), item.span())?;
    Ok(Recorded {
        tool: fields.required("tool", |word| {
            Tool::ALL.into_iter().find(|tool| tool.name() == word)
        })?,
        version: fields.optional("version", |word| word.parse().ok())?,
        ending: fields.required("status", |word| {
            Ending::ALL.into_iter().find(|ending| ending.slug() == word)
        })?,
        output: fields.optional("output", |path| Some(base.join(path)))?,
        flags: fields.list("flags")?,
        left_out: fields.list("left-out")?,
    })
}

pub(super) fn parse_source(
    value: &Value,
    source: &Path,
    base: &Path,
) -> Result<CompileCommand, Mistake> {
    let fields = Fields::of(
        value.as_inline_table().map(|table| table as _),
        value.span(),
    )?;
    let recorded = RecordedSource {
        tool: fields.required("tool", |word| {
            [Tool::Nvrtc, Tool::Ptxas]
                .into_iter()
                .find(|tool| tool.name() == word)
        })?,
        version: fields.optional("version", |word| word.parse().ok())?,
        name: fields.required("name", |word| Some(word.to_owned()))?,
        arch: fields.required("arch", |word| word.parse().ok())?,
        kind: fields.required("kind", |word| {
            KINDS.into_iter().find(|kind| kind.slug() == word)
        })?,
        code: fields.optional("code", |path| Some(base.join(path)))?,
        sums: fields.optional("sums", |path| Some(base.join(path)))?,
    };
    let words = fields.list("flags")?;
    if let Some(word) = words
        .iter()
        .find(|word| !RecordedSource::allows(recorded.tool, word))
    {
        return mistake(
            value.span(),
            format!("{word} could touch files, so a link set may not pass it"),
        );
    }
    let under_base = |key| {
        Ok(Vec::from_iter(
            fields
                .list(key)?
                .iter()
                .map(|path| base.join(path).display().to_string()),
        ))
    };
    let mut command = recorded.command(source, words);
    command.options.set("include", under_base("include")?);
    command
        .options
        .set("instantiate", fields.list("instantiate")?);
    command.pre_includes = under_base("pre-include")?;
    Ok(command)
}

fn present(
    values: impl IntoIterator<Item = (&'static str, Option<Value>)>,
) -> impl Iterator<Item = (&'static str, Value)> {
    values
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
}

fn list(words: impl IntoIterator<Item = impl Into<Value>>) -> Option<Value> {
    Some(Array::from_iter(words))
        .filter(|list| !list.is_empty())
        .map(Value::from)
}

pub(super) fn job_table(job: &Recorded, relative: &dyn Fn(&Path) -> String) -> Table {
    Table::from_iter(present([
        ("tool", Some(job.tool.name().into())),
        (
            "version",
            job.version.map(|version| version.to_string().into()),
        ),
        ("status", Some(job.ending.slug().into())),
        (
            "output",
            job.output.as_deref().map(|path| relative(path).into()),
        ),
        ("flags", list(&job.flags)),
        ("left-out", list(&job.left_out)),
    ]))
}

pub(super) fn source_table(
    command: &CompileCommand,
    source: &RecordedSource,
    relative: &dyn Fn(&Path) -> String,
) -> InlineTable {
    let paths = |all: &[String]| list(all.iter().map(|path| relative(path.as_ref())));
    InlineTable::from_iter(present([
        ("tool", Some(source.tool.name().into())),
        (
            "version",
            source.version.map(|version| version.to_string().into()),
        ),
        ("name", Some((&source.name).into())),
        ("arch", Some(source.arch.to_string().into())),
        ("kind", Some(source.kind.slug().into())),
        ("flags", list(&command.passed_on)),
        ("include", paths(command.options.values("include"))),
        ("pre-include", paths(&command.pre_includes)),
        ("instantiate", list(command.options.values("instantiate"))),
        (
            "code",
            source.code.as_deref().map(|path| relative(path).into()),
        ),
        (
            "sums",
            source.sums.as_deref().map(|path| relative(path).into()),
        ),
    ]))
}
