//! Tracks the focus and the open dialog, and carries out the action of each key.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use ratatui::layout::Rect;

use super::dialog::{self, Dialog, DialogOutcome};
use super::keys::{self, UserAction};
use super::target::{ClickTarget, Pane};
use crate::model::{DiagnosticLocation, SuggestedFix, text};
use crate::workbench::{CursorMotion, TypedCommand, ViewerSubject, ViewerTab, Workbench};

const SIDEWAYS_STEP: isize = 8;

/// An action that needs the terminal itself, and so is left to the event loop.
pub(super) enum TerminalRequest {
    Suspend,
    Edit(DiagnosticLocation),
    Copy(String),
}

pub(super) struct TuiApp {
    pub workbench: Workbench,
    pub focus: Pane,
    /// Whether the viewer has the whole window while it has the focus.
    pub is_zoomed: bool,
    pub dialog: Option<Box<dyn Dialog>>,
    /// The clickable areas of the last frame. Later ones lie on top.
    pub targets: Vec<(Rect, ClickTarget)>,
    pub started: Instant,
    pub wants_quit: bool,
    /// Whether quitting goes back to a list of jobs.
    pub is_in_recording: bool,
    pub request: Option<TerminalRequest>,
    /// Whether the workbench has finished starting and the first focus has been chosen.
    has_started: bool,
    /// Whether the typed command was running when the focus was last updated.
    was_running: bool,
    /// The key of a tab that was requested before any tabs existed.
    pending_tab: Option<KeyCode>,
}

impl TuiApp {
    pub fn new(workbench: Workbench) -> Self {
        let focus = match workbench.project() {
            Some(open) if open.chosen().is_none() => Pane::Project,
            _ => Pane::Viewer,
        };
        let mut app = Self {
            workbench,
            focus,
            is_zoomed: false,
            dialog: None,
            targets: Vec::new(),
            started: Instant::now(),
            wants_quit: false,
            is_in_recording: false,
            request: None,
            has_started: false,
            was_running: false,
            pending_tab: None,
        };
        app.settle();
        app
    }

    /// Updates the workbench, and then the focus and the dialog that depend on it.
    pub fn settle(&mut self) {
        self.workbench.settle();
        if !self.has_started && !self.workbench.is_starting() {
            self.has_started = true;
            let files = self.workbench.files();
            if !files.has_link() && files.list().len() > 1 && files.pinned().is_none() {
                self.focus = Pane::Inputs;
            }
            if let Some(key) = self.pending_tab.take() {
                self.go_to_tab(key);
                self.workbench.settle();
            }
        }
        self.follow_command();
        let project = self.workbench.project();
        let awaits_trust = project.is_some_and(|open| open.pending_review().is_some())
            || self.workbench.untrusted_python().is_some();
        if awaits_trust && self.dialog.is_none() {
            self.dialog = Some(dialog::trust());
        }
        let has_no_files = self.workbench.files().list().is_empty();
        let is_viewer_empty = has_no_files && self.workbench.command().is_none();
        if project.is_some() && is_viewer_empty && self.focus != Pane::Problems && !awaits_trust {
            self.focus = Pane::Project;
        }
        if !self.panes().contains(&self.focus) {
            self.focus = Pane::Viewer;
        }
    }

    /// Moves the focus to the typed command's output when it starts, and to its result when it ends.
    fn follow_command(&mut self) {
        let workbench = &mut self.workbench;
        let is_running = workbench.command().is_some_and(TypedCommand::is_busy);
        if std::mem::replace(&mut self.was_running, is_running) == is_running {
            return;
        }
        self.focus = match workbench.project() {
            _ if is_running => Pane::Viewer,
            _ if workbench.has_command_problem() => Pane::Problems,
            Some(open) if open.chosen().is_none() => Pane::Project,
            _ => Pane::Viewer,
        };
        workbench.problems_mut().move_cursor(CursorMotion::Start);
    }

    /// Returns the panes that currently exist, in the order of the Tab key.
    pub fn panes(&self) -> Vec<Pane> {
        let workbench = &self.workbench;
        let exists = |pane: &Pane| match pane {
            Pane::Viewer => true,
            Pane::Project => workbench.project().is_some(),
            Pane::Inputs
                if workbench.command().is_some() && workbench.files().list().is_empty() =>
            {
                false
            }
            // A project's single source is already shown in the project tree.
            Pane::Inputs => {
                workbench.project().is_none()
                    || (!workbench.session().never_links() && !workbench.files().list().is_empty())
            }
            Pane::Linked => workbench.files().has_link(),
            Pane::Problems => !workbench.problems().list().is_empty(),
        };
        Pane::ALL.into_iter().filter(exists).collect()
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) => self.handle_mouse(mouse),
            // Outside a text field, pasted text must not act as keys.
            Event::Paste(text) => {
                if let Some(dialog) = &mut self.dialog {
                    dialog.paste(&text, &mut self.workbench);
                }
            }
            _ => {}
        }
    }

    pub fn press(&mut self, key: KeyEvent) {
        self.workbench.clear_status();
        let action = keys::action_for(key);
        let works_in_dialogs = !key.modifiers.is_empty()
            && matches!(action, Some(UserAction::Quit | UserAction::Suspend));
        match (&mut self.dialog, action) {
            (Some(dialog), _) if !works_in_dialogs => {
                match dialog.press(key, &mut self.workbench) {
                    DialogOutcome::Stay => {}
                    DialogOutcome::Close => self.dialog = None,
                    DialogOutcome::Quit => self.wants_quit = true,
                    DialogOutcome::SaveAndQuit => {
                        self.dialog = Some(dialog::save(&self.workbench, DialogOutcome::Quit))
                    }
                    DialogOutcome::Perform(action) => {
                        self.dialog = None;
                        self.perform(action);
                    }
                    DialogOutcome::Reveal => {
                        self.dialog = None;
                        self.focus = Pane::Viewer;
                    }
                }
            }
            (_, Some(UserAction::Tab)) if !self.has_started => self.pending_tab = Some(key.code),
            (_, Some(UserAction::Tab)) => self.go_to_tab(key.code),
            (_, Some(action)) => self.perform(action),
            (_, None) => {}
        }
    }

    pub fn perform(&mut self, action: UserAction) {
        let has_inputs = self.panes().contains(&Pane::Inputs);
        let workbench = &mut self.workbench;
        match action {
            UserAction::Move(motion) => self.move_in(self.focus, motion),
            UserAction::Left => self.go_left(),
            UserAction::Right => self.go_right(),
            UserAction::Enter => self.enter(),
            UserAction::Back => self.go_back(),
            UserAction::Pane(by) => self.cycle_focus(by),
            UserAction::CycleTab(by) => workbench.viewer_mut().cycle_tab(by),
            UserAction::Tab => workbench.viewer_mut().cycle_tab(1),
            UserAction::Search if self.focus == Pane::Project => {
                self.dialog = Some(dialog::filter_project(workbench))
            }
            UserAction::Search => {
                self.dialog = Some(dialog::search(workbench));
                self.focus = Pane::Viewer;
            }
            UserAction::NextMatch(forward) => workbench.viewer_mut().next_match(forward),
            UserAction::ToggleInput | UserAction::CloseInput | UserAction::ShiftInput(_)
                if !has_inputs =>
            {
                workbench.show_error("The build decides what is compiled here")
            }
            // The first press only moves the focus, so that it does not change a row outside the
            // focused pane.
            UserAction::ToggleInput | UserAction::CloseInput | UserAction::ShiftInput(_)
                if self.focus != Pane::Inputs =>
            {
                self.focus_on(Pane::Inputs);
            }
            UserAction::ToggleInput => workbench.toggle_input(),
            UserAction::CloseInput => workbench.close_input(),
            UserAction::ShiftInput(by) => workbench.shift_input(by),
            UserAction::Open => self.dialog = Some(dialog::picker(workbench)),
            UserAction::Architecture => self.dialog = Some(dialog::architectures(workbench)),
            UserAction::ToggleLto => workbench.toggle_lto(),
            UserAction::Options => self.dialog = Some(dialog::options()),
            UserAction::Toolkit => self.dialog = dialog::toolkits(workbench),
            UserAction::OpenTab(tab) => {
                workbench.show_output_tab(tab);
                self.reveal_viewer();
            }
            UserAction::Fix
                if matches!(
                    workbench.available_fix(),
                    Some((_, SuggestedFix::Instantiate(_)))
                ) =>
            {
                self.perform(UserAction::Instantiate)
            }
            UserAction::Instantiate => self.dialog = dialog::instantiate(workbench),
            UserAction::Fix => workbench.apply_fix(),
            UserAction::Relink => workbench.run_again(),
            UserAction::Write => self.dialog = dialog::write(workbench),
            UserAction::Extract => self.dialog = dialog::extract(workbench),
            UserAction::Details => workbench.visit_row(true),
            UserAction::Sort | UserAction::Reverse => match workbench.viewer_mut().table_mut() {
                Some(sheet) if action == UserAction::Sort => sheet.order_by(None),
                Some(sheet) => sheet.reverse(),
                None => {}
            },
            UserAction::Next(landmark, forward) => {
                workbench.go_to_next(landmark, forward);
                self.focus = Pane::Viewer;
            }
            UserAction::HighlightRegister => workbench.highlight_register(),
            UserAction::Sweep => {
                self.dialog = dialog::sweep(workbench);
                self.focus = Pane::Viewer;
            }
            UserAction::Palette => self.dialog = Some(dialog::palette(workbench)),
            UserAction::GoTo => self.dialog = Some(dialog::go_to(workbench)),
            UserAction::Show(tab) => {
                workbench.viewer_mut().choose_tab(tab);
                self.reveal_viewer();
            }
            UserAction::Help => self.dialog = Some(dialog::help()),
            UserAction::Suspend => self.request = Some(TerminalRequest::Suspend),
            UserAction::Edit => self.edit(),
            UserAction::Save => self.dialog = Some(dialog::save(workbench, DialogOutcome::Close)),
            UserAction::CopyPtx => self.copy_ptx(),
            UserAction::CopyCommand => self.copy_command(),
            UserAction::Raw => workbench.viewer_mut().toggle_raw_ptx(),
            UserAction::Pin => workbench.toggle_pin(),
            UserAction::CompareLto => {
                workbench.toggle_lto_comparison();
                self.reveal_viewer();
            }
            UserAction::SwapCode => workbench.swap_code(),
            UserAction::Step { outwards } => workbench.step_through_inlining(outwards),
            UserAction::Sideways(by) => {
                workbench.viewer_mut().scroll_sideways(by * SIDEWAYS_STEP);
            }
            UserAction::Zoom => {
                self.is_zoomed = !self.is_zoomed || self.focus != Pane::Viewer;
                self.focus = Pane::Viewer;
            }
            // Ctrl-C in an open dialog, such as this question, quits without asking.
            UserAction::Quit if workbench.has_unsaved_edits() && self.dialog.is_none() => {
                self.dialog = Some(Box::new(dialog::QuitQuestion))
            }
            UserAction::Quit => self.wants_quit = true,
        }
    }

    fn edit(&mut self) {
        match self
            .workbench
            .location_to_edit(self.focus == Pane::Problems)
        {
            Some(location) => self.request = Some(TerminalRequest::Edit(location)),
            None => self.workbench.show_error("There is no source to edit"),
        }
    }

    fn copy_ptx(&mut self) {
        let Some(ptx) = self.workbench.ptx_to_copy() else {
            return self.workbench.show_error("There is no PTX to copy");
        };
        self.workbench
            .show_message("Sent the PTX to the terminal's clipboard");
        self.request = Some(TerminalRequest::Copy(
            text::printable_lines(&ptx).into_owned(),
        ));
    }

    fn copy_command(&mut self) {
        match self.workbench.command_to_copy() {
            Ok(command) => {
                self.workbench.show_message(format!("Copied: {command}"));
                self.request = Some(TerminalRequest::Copy(command));
            }
            Err(message) => self.workbench.show_error(message),
        }
    }

    pub fn move_in(&mut self, pane: Pane, motion: CursorMotion) {
        let workbench = &mut self.workbench;
        match pane {
            Pane::Project => {
                if let Some(open) = workbench.project_mut() {
                    open.tree_mut().move_cursor(motion);
                }
            }
            Pane::Inputs => workbench.move_in_tree(motion),
            Pane::Linked => workbench.move_in_functions(motion),
            Pane::Viewer => workbench.viewer_mut().scroll(motion),
            Pane::Problems => workbench.problems_mut().move_cursor(motion),
        }
    }

    pub fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        match pane {
            Pane::Inputs => self.workbench.show_selected_input(),
            Pane::Project | Pane::Linked => self.workbench.show_output(),
            Pane::Viewer | Pane::Problems => {}
        }
    }

    fn cycle_focus(&mut self, by: isize) {
        let panes = self.panes();
        let index = panes.iter().position(|&pane| pane == self.focus);
        let next = (index.unwrap_or(0).cast_signed() + by).rem_euclid(panes.len().cast_signed());
        self.focus_on(panes[next.cast_unsigned()]);
    }

    fn go_to_tab(&mut self, key: KeyCode) {
        let number = key.as_char().and_then(|digit| digit.to_digit(10));
        let index = number.unwrap_or(1) as usize - 1;
        // A file's text has fewer tabs than its code, so a number past them leads back to the code.
        if index >= self.workbench.viewer().tabs().len()
            && self.workbench.is_viewing_compiled_source()
        {
            self.workbench.show_output_tab(ViewerTab::Source);
            self.workbench.settle();
        }
        let viewer = self.workbench.viewer_mut();
        if let Some(&tab) = viewer.tabs().get(index) {
            viewer.choose_tab(tab);
            self.reveal_viewer();
        }
    }

    /// Focuses the viewer if it is hidden. In a narrow window the lists cover it while they have the focus.
    fn reveal_viewer(&mut self) {
        if !self.is_viewer_drawn() {
            self.focus = Pane::Viewer;
        }
    }

    pub fn is_viewer_drawn(&self) -> bool {
        let mut drawn = self.targets.iter();
        drawn.any(|(_, target)| matches!(target, ClickTarget::Pane(Pane::Viewer)))
    }

    /// Returns the list whose selection the viewer shows.
    fn source_pane(&self) -> Pane {
        match self.workbench.viewer().subject() {
            ViewerSubject::Link if self.workbench.files().has_link() => Pane::Linked,
            _ if self.panes().contains(&Pane::Inputs) => Pane::Inputs,
            _ => Pane::Project,
        }
    }

    fn go_left(&mut self) {
        match self.focus {
            Pane::Project => {
                if let Some(open) = self.workbench.project_mut() {
                    open.tree_mut().fold_or_ascend();
                }
            }
            Pane::Inputs => self.workbench.fold_or_ascend(),
            Pane::Viewer if self.workbench.viewer_mut().move_sideways(-SIDEWAYS_STEP) => {}
            Pane::Viewer if self.workbench.can_go_back() => self.go_back(),
            Pane::Viewer => self.focus = self.source_pane(),
            _ => {}
        }
    }

    fn go_right(&mut self) {
        match self.focus {
            Pane::Project => {
                let project = self.workbench.project_mut();
                if !project.is_some_and(|open| open.tree_mut().set_unfolded(true)) {
                    self.enter_viewer();
                }
            }
            Pane::Inputs if self.workbench.set_unfolded(true) => {}
            Pane::Viewer if self.workbench.viewer().table().is_some() => self.workbench.open_row(),
            Pane::Viewer => drop(self.workbench.viewer_mut().move_sideways(SIDEWAYS_STEP)),
            Pane::Inputs | Pane::Linked => self.enter_viewer(),
            Pane::Problems => {}
        }
    }

    fn enter(&mut self) {
        match self.focus {
            Pane::Project => self.choose_in_project(),
            Pane::Inputs | Pane::Linked => self.go_right(),
            Pane::Problems if self.workbench.visit_problem() => self.focus = Pane::Viewer,
            Pane::Viewer => self.workbench.open_row(),
            Pane::Problems => {}
        }
    }

    pub fn choose_in_project(&mut self) {
        if self.workbench.choose_in_project() {
            self.reveal_viewer();
        }
    }

    fn enter_viewer(&mut self) {
        self.focus_on(self.focus);
        self.focus = Pane::Viewer;
    }

    fn go_back(&mut self) {
        let workbench = &mut self.workbench;
        let was_on_problem = matches!(workbench.viewer().subject(), ViewerSubject::Problem(_));
        if self.focus == Pane::Viewer && workbench.go_back() {
            if was_on_problem && workbench.viewer().shows_link() {
                self.focus = Pane::Problems;
            }
            return;
        }
        if self.focus == Pane::Project
            && let Some(open) = workbench.project_mut()
            && !open.tree().filter.is_empty()
        {
            return open.tree_mut().set_filter("");
        }
        if workbench.stop_command() {
            return;
        }
        if self.focus == Pane::Viewer
            && workbench.session().never_links()
            && !workbench.viewer().shows_link()
        {
            return workbench.show_output();
        }
        if workbench.link().running().is_some() {
            workbench.session_mut().link_mut().cancel();
            workbench.show_message(match workbench.session().is_compile() {
                true => "The compile was stopped. Press r, or save a file, to compile again",
                false => "The link was stopped. Press r, or save a file, to link again",
            });
        } else if self.focus == Pane::Viewer {
            self.focus = self.source_pane();
        } else if workbench.files().has_link() {
            workbench.show_output();
            self.focus = Pane::Viewer;
        }
    }
}
