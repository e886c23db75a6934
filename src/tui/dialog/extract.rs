//! The prompt for the folder to extract the selected entries into.

use ratatui::text::Line;

use super::prompt::{PromptForm, SubmitResult, TextPrompt};
use super::{Dialog, DialogOutcome};
use crate::model::text;
use crate::tui::draw::parts::span;
use crate::tui::theme;
use crate::workbench::{EntriesToExtract, Workbench};

const REPLACE_QUESTION: &str = "Some files exist. Press Enter again to replace them.";

pub(in crate::tui) fn extract(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let Some(what) = workbench.selected_entries() else {
        workbench.show_error("Select a file, a member or an entry to extract");
        return None;
    };
    Some(TextPrompt::open(what, "extracted"))
}

impl PromptForm for EntriesToExtract {
    const TITLE: &str = "Extract";
    const HINTS: &[(&str, &str)] = &[("Enter", "extract"), ("Esc", "close")];

    fn submit(&self, text: &str, last_error: &str, workbench: &mut Workbench) -> SubmitResult {
        let folder = super::picker::expand(text);
        if self.existing_file(&folder).is_some() && last_error != REPLACE_QUESTION {
            return Err(REPLACE_QUESTION.to_owned());
        }
        workbench.extract(self.clone(), folder);
        Ok(DialogOutcome::Close)
    }

    fn caption(&self) -> Option<Line<'static>> {
        let entries = self.file.entries_in(self.entries.clone());
        let size = text::size(entries.map(|entry| entry.size()).sum());
        let count = text::count(self.entries.len(), "entry");
        let caption = format!("Write {count} ({size}) into this folder:");
        Some(span(caption, theme::PLAIN).into())
    }
}
