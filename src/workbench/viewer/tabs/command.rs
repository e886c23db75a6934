//! The pages of the typed command: its output, its problems, and the files that they lead to.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::context::{ViewContext, source_file};
use crate::inspect::visit_symbol_uses;
use crate::listing::command_problem::{self, CURSOR_WIDTH};
use crate::listing::{TextPage, TextRole};
use crate::model::{Diagnostic, DiagnosticCode};
use crate::store::FileStamp;
use crate::workbench::subject::ViewerTab;
use crate::workbench::typed_command::TypedCommand;
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{TabView, ViewContent};

fn single_tab(title: String, tab: ViewerTab, content: ViewContent) -> TabView {
    TabView {
        title,
        tabs: vec![tab],
        tab,
        banner: None,
        content,
    }
}

/// Shows only the command's output, for when nothing of its project is compiled.
pub(super) fn only_log(context: &ViewContext, command: &TypedCommand) -> TabView {
    single_tab("Output".to_owned(), ViewerTab::Log, log(context, command))
}

/// Shows the command's output, followed by that of the tools that built the visible code.
pub(super) fn log(context: &ViewContext, command: &TypedCommand) -> ViewContent {
    let line = format!("$ {}", command.line());
    let latest = context.session.link().latest();
    let latest = latest.filter(|_| !command.is_busy());
    let own_log = latest.map_or(String::new(), |output| output.log.clone());
    let size = command.output().len() + own_log.len();
    let width = context.viewer.width;
    let request = DocumentRequest::page(command.output(), width, move |page, output, _| {
        page.paragraph(TextRole::Strong, &line);
        add_lines(page, output);
        if !own_log.is_empty() {
            page.heading("From fatscope's own compile and link");
            add_lines(page, &own_log);
        }
        Ok(())
    });
    let request = request.depends_on(latest).about(DocumentKey::CommandLog);
    ViewContent::Document(request.without_tools(size as u64))
}

fn add_lines(page: &mut TextPage, text: &str) {
    for line in text.lines() {
        let line = line.replace('\t', "    ");
        match line.len() <= page.width() {
            true => page.row(vec![TextRole::Plain.span(line)]),
            false => page.paragraph(TextRole::Plain, &line),
        }
    }
}

pub(super) fn problem(context: &ViewContext, index: usize) -> TabView {
    let problems = context.command.map(TypedCommand::problems);
    let Some((problems, problem)) = problems.and_then(|it| Some((it, it.diagnostics.get(index)?)))
    else {
        let content = ViewContent::empty("This problem is gone", "Esc goes back.");
        return single_tab("Problem".to_owned(), ViewerTab::Symbols, content);
    };
    let width = context.viewer.width.saturating_sub(CURSOR_WIDTH);
    let request = DocumentRequest::page(problems, width, move |page, problems, _| {
        command_problem::fill(page, &problems.diagnostics[index], &problems.holders);
        Ok(())
    });
    let request = request.about(DocumentKey::Problem(index)).without_tools(0);
    let title = problem.code.slug().to_owned();
    single_tab(title, ViewerTab::Symbols, ViewContent::Document(request))
}

pub(super) fn source(path: &Path) -> TabView {
    let title = path.display().to_string();
    single_tab(title, ViewerTab::Source, source_file(path))
}

/// Lists the symbols of a file, scrolled to one of them.
pub(super) fn binary(context: &ViewContext, path: &Path, symbol: &Arc<str>) -> TabView {
    let file = path.to_owned();
    let chosen = Arc::clone(symbol);
    let width = context.viewer.width;
    let mut request = DocumentRequest::new(move |_| {
        let mut symbols = BTreeSet::new();
        let read = visit_symbol_uses(&file, &mut |found| {
            symbols.insert((found.role, found.name.to_owned()));
        });
        read.map_err(|error| {
            let message = format!("cannot read {}: {error}", file.display());
            Diagnostic::error(DiagnosticCode::UnreadableFile, message)
        })?;
        let mut page = TextPage::new(width);
        command_problem::fill_symbols(&mut page, &symbols, &chosen);
        Ok(page.finish())
    });
    request.inputs.stamp = Some(FileStamp::of(path));
    let topic = DocumentKey::SymbolInFile(path.to_owned(), Arc::clone(symbol));
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let request = request.about(topic).without_tools(size);
    let content = ViewContent::Document(request.scrolled_to(Some(symbol)));
    single_tab(path.display().to_string(), ViewerTab::Symbols, content)
}
