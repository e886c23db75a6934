//! Tracks the focus and the open dialog, and carries out the action of each key.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use ratatui::layout::Rect;

use super::dialog::{self, Dialog, Reaction};
use super::keys::{self, Action};
use super::target::{Pane, Target};
use crate::model::{Fix, Location, text};
use crate::workbench::{Motion, Subject, Workbench};

const SIDEWAYS_STEP: isize = 8;

/// An action that needs the terminal itself, and so is left to the event loop.
pub(super) enum Request {
    Suspend,
    Edit(Location),
    Copy(String),
}

pub(super) struct App {
    pub workbench: Workbench,
    pub focus: Pane,
    pub dialog: Option<Box<dyn Dialog>>,
    /// The clickable areas of the last frame. Later ones lie on top.
    pub targets: Vec<(Rect, Target)>,
    pub started: Instant,
    pub wants_quit: bool,
    /// Whether quitting goes back to a list of jobs.
    pub is_in_recording: bool,
    pub request: Option<Request>,
    /// Whether the workbench has finished starting and the first focus has been chosen.
    has_landed: bool,
    /// The key of a tab that was requested before any tabs existed.
    early_tab: Option<KeyCode>,
}

impl App {
    pub fn new(workbench: Workbench) -> Self {
        let focus = match workbench.project() {
            Some(open) if open.chosen().is_none() => Pane::Project,
            _ => Pane::Viewer,
        };
        let mut app = Self {
            workbench,
            focus,
            dialog: None,
            targets: Vec::new(),
            started: Instant::now(),
            wants_quit: false,
            is_in_recording: false,
            request: None,
            has_landed: false,
            early_tab: None,
        };
        app.settle();
        app
    }

    /// Updates the workbench, and then the focus and the dialog that depend on it.
    pub fn settle(&mut self) {
        self.workbench.settle();
        if !self.has_landed && !self.workbench.is_starting() {
            self.has_landed = true;
            let files = self.workbench.files();
            if !files.has_link() && files.list().len() > 1 && files.pinned().is_none() {
                self.focus = Pane::Inputs;
            }
            if let Some(key) = self.early_tab.take() {
                self.go_to_tab(key);
                self.workbench.settle();
            }
        }
        let project = self.workbench.project();
        let is_asked = project.is_some_and(|open| open.question().is_some());
        if is_asked && self.dialog.is_none() {
            self.dialog = Some(dialog::trust());
        }
        let has_no_files = self.workbench.files().list().is_empty();
        if project.is_some() && has_no_files && self.focus != Pane::Problems && !is_asked {
            self.focus = Pane::Project;
        }
        if !self.panes().contains(&self.focus) {
            self.focus = Pane::Viewer;
        }
    }

    /// Returns the panes that currently exist, in the order of the Tab key.
    pub fn panes(&self) -> Vec<Pane> {
        let workbench = &self.workbench;
        let exists = |pane: &Pane| match pane {
            Pane::Viewer => true,
            Pane::Project => workbench.project().is_some(),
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
            Event::Mouse(mouse) => self.point(mouse),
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
        let works_in_dialogs =
            !key.modifiers.is_empty() && matches!(action, Some(Action::Quit | Action::Suspend));
        match (&mut self.dialog, action) {
            (Some(dialog), _) if !works_in_dialogs => {
                match dialog.press(key, &mut self.workbench) {
                    Reaction::Stay => {}
                    Reaction::Close => self.dialog = None,
                    Reaction::Quit => self.wants_quit = true,
                    Reaction::SaveAndQuit => {
                        self.dialog = Some(dialog::save(&self.workbench, Reaction::Quit))
                    }
                    Reaction::Perform(action) => {
                        self.dialog = None;
                        self.perform(action);
                    }
                    Reaction::Reveal => {
                        self.dialog = None;
                        self.focus = Pane::Viewer;
                    }
                }
            }
            (_, Some(Action::Tab)) if !self.has_landed => self.early_tab = Some(key.code),
            (_, Some(Action::Tab)) => self.go_to_tab(key.code),
            (_, Some(action)) => self.perform(action),
            (_, None) => {}
        }
    }

    pub fn perform(&mut self, action: Action) {
        let has_inputs = self.panes().contains(&Pane::Inputs);
        let workbench = &mut self.workbench;
        match action {
            Action::Move(motion) => self.move_in(self.focus, motion),
            Action::Left => self.go_left(),
            Action::Right => self.go_right(),
            Action::Enter => self.enter(),
            Action::Back => self.go_back(),
            Action::Pane(by) => self.cycle_focus(by),
            Action::CycleTab(by) => workbench.viewer_mut().cycle_tab(by),
            Action::Tab => workbench.viewer_mut().cycle_tab(1),
            Action::Search if self.focus == Pane::Project => {
                self.dialog = Some(dialog::filter_project(workbench))
            }
            Action::Search => {
                self.dialog = Some(dialog::search(workbench));
                self.focus = Pane::Viewer;
            }
            Action::NextMatch(forward) => workbench.viewer_mut().next_match(forward),
            Action::ToggleInput | Action::CloseInput | Action::ShiftInput(_) if !has_inputs => {
                workbench.complain("The build decides what is compiled here")
            }
            // The first press only moves the focus, so that it does not change a row outside the
            // focused pane.
            Action::ToggleInput | Action::CloseInput | Action::ShiftInput(_)
                if self.focus != Pane::Inputs =>
            {
                self.focus_on(Pane::Inputs);
            }
            Action::ToggleInput => workbench.toggle_input(),
            Action::CloseInput => workbench.close_input(),
            Action::ShiftInput(by) => workbench.shift_input(by),
            Action::Open => self.dialog = Some(dialog::picker(workbench)),
            Action::Architecture => self.dialog = Some(dialog::architectures(workbench)),
            Action::ToggleLto => workbench.toggle_lto(),
            Action::Options => self.dialog = Some(dialog::options()),
            Action::Toolkit => self.dialog = dialog::toolkits(workbench),
            Action::CallUp(tab) => {
                workbench.call_up(tab);
                self.reveal_viewer();
            }
            Action::Fix if matches!(workbench.offered_fix(), Some((_, Fix::Instantiate(_)))) => {
                self.perform(Action::Instantiate)
            }
            Action::Instantiate => self.dialog = dialog::instantiate(workbench),
            Action::Fix => workbench.apply_fix(),
            Action::Relink => workbench.session_mut().find_toolkit(),
            Action::Write => self.dialog = dialog::write(workbench),
            Action::Extract => self.dialog = dialog::extract(workbench),
            Action::Details => workbench.visit_row(true),
            Action::Sort | Action::Reverse => match workbench.viewer_mut().sheet_mut() {
                Some(sheet) if action == Action::Sort => sheet.order_by(None),
                Some(sheet) => sheet.reverse(),
                None => {}
            },
            Action::Next(landmark, forward) => {
                workbench.go_to_next(landmark, forward);
                self.focus = Pane::Viewer;
            }
            Action::LightRegister => workbench.light_register(),
            Action::Sweep => {
                self.dialog = dialog::sweep(workbench);
                self.focus = Pane::Viewer;
            }
            Action::Palette => self.dialog = Some(dialog::palette(workbench)),
            Action::GoTo => self.dialog = Some(dialog::go_to(workbench)),
            Action::Show(tab) => {
                workbench.viewer_mut().choose_tab(tab);
                self.reveal_viewer();
            }
            Action::Help => self.dialog = Some(dialog::help()),
            Action::Suspend => self.request = Some(Request::Suspend),
            Action::Edit => self.edit(),
            Action::Save => self.dialog = Some(dialog::save(workbench, Reaction::Close)),
            Action::CopyPtx => self.copy_ptx(),
            Action::CopyCommand => self.copy_command(),
            Action::Raw => workbench.viewer_mut().toggle_raw_ptx(),
            Action::Pin => workbench.toggle_pin(),
            Action::CompareLto => {
                workbench.toggle_lto_comparison();
                self.reveal_viewer();
            }
            Action::DiffSass => workbench.toggle_sass_diff(),
            // Ctrl-C in an open dialog, such as this question, quits without asking.
            Action::Quit if workbench.has_unsaved_edits() && self.dialog.is_none() => {
                self.dialog = Some(Box::new(dialog::QuitQuestion))
            }
            Action::Quit => self.wants_quit = true,
        }
    }

    fn edit(&mut self) {
        match self.workbench.place_to_edit(self.focus == Pane::Problems) {
            Some(location) => self.request = Some(Request::Edit(location)),
            None => self.workbench.complain("There is no source to edit"),
        }
    }

    fn copy_ptx(&mut self) {
        let Some(ptx) = self.workbench.ptx_to_copy() else {
            return self.workbench.complain("There is no PTX to copy");
        };
        self.workbench
            .inform("Sent the PTX to the terminal's clipboard");
        self.request = Some(Request::Copy(text::printable_lines(&ptx).into_owned()));
    }

    fn copy_command(&mut self) {
        match self.workbench.command_to_copy() {
            Ok(command) => {
                self.workbench.inform(format!("Copied: {command}"));
                self.request = Some(Request::Copy(command));
            }
            Err(why) => self.workbench.complain(why),
        }
    }

    pub fn move_in(&mut self, pane: Pane, motion: Motion) {
        let workbench = &mut self.workbench;
        match pane {
            Pane::Project => {
                if let Some(open) = workbench.project_mut() {
                    open.tree_mut().move_cursor(motion);
                }
            }
            Pane::Inputs => workbench.move_in_tree(motion),
            Pane::Linked => workbench.move_in_linked(motion),
            Pane::Viewer => workbench.viewer_mut().scroll(motion),
            Pane::Problems => workbench.problems_mut().move_cursor(motion),
        }
    }

    pub fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        match pane {
            Pane::Inputs => self.workbench.look_at_tree(),
            Pane::Project | Pane::Linked => self.workbench.look_at_link(),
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
        let viewer = self.workbench.viewer_mut();
        if let Some(&tab) = viewer.tabs().get(number.unwrap_or(1) as usize - 1) {
            viewer.choose_tab(tab);
            self.reveal_viewer();
        }
    }

    /// Focuses the viewer if it is hidden. In a narrow window the lists cover it while they have the focus.
    fn reveal_viewer(&mut self) {
        let mut drawn = self.targets.iter();
        if !drawn.any(|(_, target)| matches!(target, Target::Pane(Pane::Viewer))) {
            self.focus = Pane::Viewer;
        }
    }

    /// Returns the list whose selection the viewer shows.
    fn source_pane(&self) -> Pane {
        match self.workbench.viewer().subject() {
            Subject::Link if self.workbench.files().has_link() => Pane::Linked,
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
            Pane::Viewer if self.workbench.viewer_mut().scroll_sideways(-SIDEWAYS_STEP) => {}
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
            Pane::Viewer if self.workbench.viewer().sheet().is_some() => self.workbench.open_row(),
            Pane::Viewer => drop(self.workbench.viewer_mut().scroll_sideways(SIDEWAYS_STEP)),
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
        if self.focus == Pane::Viewer && workbench.go_back() {
            return;
        }
        if self.focus == Pane::Project
            && let Some(open) = workbench.project_mut()
            && !open.tree().filter.is_empty()
        {
            return open.tree_mut().set_filter("");
        }
        if self.focus == Pane::Viewer
            && workbench.session().never_links()
            && !workbench.viewer().shows_link()
        {
            return workbench.look_at_link();
        }
        if workbench.link().running().is_some() {
            workbench.session_mut().link_mut().cancel();
            workbench.inform(match workbench.session().is_compile() {
                true => "The compile was stopped. Press r, or save a file, to compile again",
                false => "The link was stopped. Press r, or save a file, to link again",
            });
        } else if self.focus == Pane::Viewer {
            self.focus = self.source_pane();
        } else if workbench.files().has_link() {
            workbench.look_at_link();
            self.focus = Pane::Viewer;
        }
    }
}
