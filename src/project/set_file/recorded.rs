//! Reads and writes the `recorded` tables of a link set.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use toml_edit::{Array, InlineTable, Item, Table, TableLike, Value};

use super::error::{SetFileError, invalid, strings_of};
use crate::model::CodeKind;
use crate::project::{
    CompileCommand, RecordedResult, RecordedSource, RecordedStatus, RecordedTool,
};

const COMPILERS: [RecordedTool; 2] = [RecordedTool::Nvrtc, RecordedTool::Ptxas];
const KINDS: [CodeKind; 3] = [CodeKind::LtoIr, CodeKind::Ptx, CodeKind::Sass];

struct Fields<'a> {
    table: &'a dyn TableLike,
    span: Option<Range<usize>>,
}

impl<'a> Fields<'a> {
    fn of(
        table: Option<&'a dyn TableLike>,
        span: Option<Range<usize>>,
    ) -> Result<Self, SetFileError> {
        match table {
            Some(table) => Ok(Self { table, span }),
            None => invalid(span, "`recorded` takes a table"),
        }
    }

    fn wrong(&self, key: &str) -> SetFileError {
        let span = self.table.get(key).and_then(Item::span);
        let message =
            format!("`{key}` of `recorded` is missing, or is not what `fatscope record` writes");
        SetFileError(span.or(self.span.clone()), message)
    }

    fn required<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, SetFileError> {
        let text = self.table.get(key).and_then(Item::as_str);
        text.and_then(parse).ok_or_else(|| self.wrong(key))
    }

    fn optional<T: FromStr>(&self, key: &str) -> Result<Option<T>, SetFileError> {
        let item = self.table.get(key);
        item.map(|_| self.required(key, |text| text.parse().ok()))
            .transpose()
    }

    fn path(&self, key: &str, base: &Path) -> Result<Option<PathBuf>, SetFileError> {
        Ok(self.optional::<PathBuf>(key)?.map(|path| base.join(path)))
    }

    fn list(&self, key: &str) -> Result<Vec<String>, SetFileError> {
        let Some(item) = self.table.get(key) else {
            return Ok(Vec::new());
        };
        let words = item.as_array().and_then(strings_of);
        words.ok_or_else(|| self.wrong(key))
    }
}

pub(super) fn parse_job(item: &Item, base: &Path) -> Result<RecordedResult, SetFileError> {
    let fields = Fields::of(item.as_table_like(), item.span())?;
    Ok(RecordedResult {
        tool: fields.required("tool", |word| {
            RecordedTool::ALL
                .into_iter()
                .find(|tool| tool.name() == word)
        })?,
        version: fields.optional("version")?,
        ending: fields.required("status", |word| {
            RecordedStatus::ALL
                .into_iter()
                .find(|ending| ending.slug() == word)
        })?,
        output: fields.path("output", base)?,
        flags: fields.list("flags")?,
        left_out: fields.list("left-out")?,
    })
}

pub(super) fn parse_source(
    value: &Value,
    source: &Path,
    base: &Path,
) -> Result<CompileCommand, SetFileError> {
    let table = value.as_inline_table().map(|table| table as _);
    let fields = Fields::of(table, value.span())?;
    let recorded = RecordedSource {
        tool: fields.required("tool", |word| {
            COMPILERS.into_iter().find(|tool| tool.name() == word)
        })?,
        version: fields.optional("version")?,
        name: fields.required("name", |word| Some(word.to_owned()))?,
        arch: fields.required("arch", |word| word.parse().ok())?,
        kind: fields.required("kind", |word| {
            KINDS.into_iter().find(|kind| kind.slug() == word)
        })?,
        code: fields.path("code", base)?,
        sums: fields.path("sums", base)?,
    };
    let words = fields.list("flags")?;
    for word in &words {
        if !RecordedSource::allows(recorded.tool, word) {
            let message = format!("{word} could touch files, so a link set may not pass it");
            return invalid(value.span(), message);
        }
    }
    let under_base = |key| {
        let paths = fields.list(key)?.into_iter().map(|path| base.join(path));
        Ok(paths.map(|path| path.display().to_string()).collect())
    };
    let mut command = recorded.command(source, words);
    command.options.set("include", under_base("include")?);
    let instances = fields.list("instantiate")?;
    command.options.set("instantiate", instances);
    command.pre_includes = under_base("pre-include")?;
    Ok(command)
}

/// Makes a table of the fields that have a value.
fn table_of<T: FromIterator<(String, Value)>>(fields: &[(&str, Option<Value>)]) -> T {
    let present = fields
        .iter()
        .filter_map(|(key, value)| Some((key.to_string(), value.clone()?)));
    present.collect()
}

fn list(words: impl IntoIterator<Item = impl Into<Value>>) -> Option<Value> {
    let list: Array = words.into_iter().collect();
    (!list.is_empty()).then(|| list.into())
}

fn text(value: impl ToString) -> Value {
    value.to_string().into()
}

pub(super) fn job_table(job: &RecordedResult, relative: &dyn Fn(&Path) -> String) -> Table {
    table_of(&[
        ("tool", Some(job.tool.name().into())),
        ("version", job.version.map(text)),
        ("status", Some(job.ending.slug().into())),
        ("output", job.output.as_deref().map(relative).map(text)),
        ("flags", list(&job.flags)),
        ("left-out", list(&job.left_out)),
    ])
}

pub(super) fn source_table(
    command: &CompileCommand,
    source: &RecordedSource,
    relative: &dyn Fn(&Path) -> String,
) -> InlineTable {
    let paths = |all: &[String]| list(all.iter().map(|path| relative(path.as_ref())));
    table_of(&[
        ("tool", Some(source.tool.name().into())),
        ("version", source.version.map(text)),
        ("name", Some((&source.name).into())),
        ("arch", Some(source.arch.to_string().into())),
        ("kind", Some(source.kind.slug().into())),
        ("flags", list(&command.passed_on)),
        ("include", paths(command.options.values("include"))),
        ("pre-include", paths(&command.pre_includes)),
        ("instantiate", list(command.options.values("instantiate"))),
        ("code", source.code.as_deref().map(relative).map(text)),
        ("sums", source.sums.as_deref().map(relative).map(text)),
    ])
}
