//! The prompt for the output path. Its extension selects the output format.

use std::path::Path;

use crossterm::event::KeyCode;
use ratatui::text::Line;
use tui_input::Input;

use super::prompt::{PromptForm, REPLACE_QUESTION, SubmitResult, TextPrompt};
use super::{Dialog, DialogOutcome};
use crate::engine::EmitFormat;
use crate::tui::draw::parts::span;
use crate::tui::theme;
use crate::workbench::{ViewerTab, Workbench};

struct WriteForm {
    /// The format to use if the path has no known extension.
    emit: EmitFormat,
}

pub(in crate::tui) fn write(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let emit = match workbench.viewer().tab() {
        ViewerTab::Sass => EmitFormat::Cubin,
        _ => EmitFormat::Ptx,
    };
    let path = workbench.suggested_output(emit);
    if let Err(reason) = workbench.check_result() {
        workbench.show_error(reason);
        return None;
    }
    Some(TextPrompt::open(WriteForm { emit }, path.display()))
}

impl PromptForm for WriteForm {
    const TITLE: &str = "Write";
    const HINTS: &[(&str, &str)] = &[("Tab", "type"), ("Enter", "write"), ("Esc", "close")];

    fn submit(&self, text: &str, last_error: &str, workbench: &mut Workbench) -> SubmitResult {
        let path = super::picker::expand(text);
        workbench.check_output(&path)?;
        if path.is_file() && last_error != REPLACE_QUESTION {
            return Err(REPLACE_QUESTION.to_owned());
        }
        workbench.write_output(self.emit, path);
        Ok(DialogOutcome::Close)
    }

    fn caption(&self) -> Option<Line<'static>> {
        let formats = EmitFormat::ALL.into_iter().map(|emit| {
            let style = if emit == self.emit {
                theme::CHOSEN
            } else {
                theme::FAINT
            };
            span(format!(" {} ", emit.extension()), style)
        });
        Some(formats.collect())
    }

    fn after_key(&mut self, key: KeyCode, input: &mut Input) {
        if key == KeyCode::Tab {
            let formats = EmitFormat::ALL.into_iter().cycle();
            let next = formats.skip_while(|&emit| emit != self.emit).nth(1);
            self.emit = next.unwrap_or(self.emit);
            let renamed = Path::new(input.value()).with_extension(self.emit.extension());
            *input = Input::new(renamed.display().to_string());
        }
        self.emit = EmitFormat::for_path(Path::new(input.value())).unwrap_or(self.emit);
    }
}
