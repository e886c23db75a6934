//! The prompt for the axes of a sweep.

use ratatui::text::Line;

use super::prompt::{PromptForm, SubmitResult, TextPrompt};
use super::{Dialog, DialogOutcome};
use crate::tui::draw::parts::span;
use crate::tui::theme;
use crate::workbench::Workbench;

const DEFAULT_AXES: &str = "maxrregcount=32,64,128";
const EXAMPLES: &str = "TILE=16,32   fma=0,1   lto=on,off   arch=sm_80,sm_90   toolkit=12.9,13.4";

struct SweepForm;

pub(in crate::tui) fn sweep(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    if !workbench.files().has_link() {
        workbench.show_error("A sweep needs a source or a link to build");
        return None;
    }
    let last = &workbench.viewer().sweep().text;
    let replies = workbench
        .link()
        .latest()
        .into_iter()
        .flat_map(|it| it.python_replies());
    let has = |name: &str| {
        replies
            .clone()
            .any(|(_, it)| it.constants.iter().any(|it| it == name))
    };
    let text = match last.as_str() {
        "" if has("config") => "config=all",
        "" if has("num_warps") => "num_warps=2,4,8",
        "" => DEFAULT_AXES,
        last => last,
    };
    Some(TextPrompt::open(SweepForm, text))
}

impl PromptForm for SweepForm {
    const TITLE: &str = "Build this kernel once for each value";
    const HINTS: &[(&str, &str)] = &[
        ("space", "another axis"),
        ("Ctrl-u", "clear"),
        ("Enter", "build"),
        ("Esc", "close"),
    ];
    const WIDTH: usize = 76;

    fn submit(&self, text: &str, _: &str, workbench: &mut Workbench) -> SubmitResult {
        workbench.sweep(text).map(|()| DialogOutcome::Close)
    }

    fn caption(&self) -> Option<Line<'static>> {
        Some(span(EXAMPLES, theme::FAINT).into())
    }
}
