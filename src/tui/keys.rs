//! The table of key bindings. Key handling, the hint bar, the help and the palette all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::engine::environment::known_gpu;
use crate::workbench::{CursorMotion, SassLandmark, ViewerSubject, ViewerTab, Workbench};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum UserAction {
    Move(CursorMotion),
    Left,
    Right,
    Enter,
    Back,
    Pane(isize),
    CycleTab(isize),
    /// Selects the tab whose number was pressed.
    Tab,
    Search,
    NextMatch(bool),
    ToggleInput,
    CloseInput,
    ShiftInput(isize),
    Open,
    Architecture,
    ToggleLto,
    Options,
    Toolkit,
    OpenTab(ViewerTab),
    Fix,
    Instantiate,
    Edit,
    Save,
    CopyPtx,
    CopyCommand,
    Raw,
    Pin,
    CompareLto,
    SwapCode,
    /// Steps out to the caller of an inlined line, or back in.
    Step {
        outwards: bool,
    },
    Sideways(isize),
    Zoom,
    Relink,
    Write,
    Extract,
    Details,
    Sort,
    Reverse,
    Next(SassLandmark, bool),
    HighlightRegister,
    Sweep,
    Help,
    Palette,
    GoTo,
    Show(ViewerTab),
    Suspend,
    Quit,
}

/// The situation in which the hint bar shows a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HintScope {
    Anywhere,
    Project,
    Inputs,
    Problems,
    /// At least one input is linked.
    Link,
    /// A search is active.
    Matches,
    /// The viewer shows the given table, or any table for `None`.
    Table(Option<ViewerTab>),
    /// The viewer shows a part of a file.
    File,
    /// There is a jump to return from.
    AfterJump,
    /// A diagnostic offers a fix.
    Fixable,
    Diff,
    /// The viewer shows one function of a table.
    Change,
    /// The viewer shows SASS.
    Sass,
    /// The instruction under the cursor is inlined.
    Inlined,
    Sweep,
    /// The typed command is running.
    Running,
    /// The typed command has ended.
    Ran,
    /// The viewer's cursor is on a file of a problem's page.
    Holder,
}

pub(super) struct KeyBinding {
    /// The keys, separated by spaces and spelled as by [`name_of`].
    pub keys: &'static str,
    pub action: UserAction,
    pub help: &'static str,
    /// The possible hints. The first one whose scope applies is shown.
    pub hints: [Option<KeyHint>; 5],
}

#[derive(Clone, Copy)]
pub(super) struct KeyHint {
    pub label: &'static str,
    pub scope: HintScope,
    /// A narrow window drops the hints of higher rank first.
    pub rank: u8,
}

const fn key(keys: &'static str, action: UserAction, help: &'static str) -> KeyBinding {
    KeyBinding {
        keys,
        action,
        help,
        hints: [None; 5],
    }
}

impl KeyBinding {
    const fn hint(mut self, label: &'static str, scope: HintScope, rank: u8) -> Self {
        let mut place = 0;
        while self.hints[place].is_some() {
            place += 1;
        }
        self.hints[place] = Some(KeyHint { label, scope, rank });
        self
    }
}

use HintScope::{
    AfterJump, Anywhere, Change, Diff, File, Fixable, Holder, Inlined, Inputs, Link, Matches,
    Problems, Project, Ran, Running, Sass, Sweep, Table,
};
use UserAction as A;

#[rustfmt::skip]
pub(super) static GROUPS: [(&str, &[KeyBinding]); 8] = [
    ("Inputs", &[
        key("space", A::ToggleInput, "Link or unlink the selected file")
            .hint("link/unlink", Inputs, 1),
        key("o", A::Open, "Open another file").hint("open file", Anywhere, 3),
        key("d Del", A::CloseInput, "Close the selected file").hint("close", Inputs, 5),
        key("K", A::ShiftInput(-1), "Move the file up in the link order"),
        key("J", A::ShiftInput(1), "Move the file down in the link order"),
    ]),
    ("Link", &[
        key("a", A::Architecture, "Choose the architecture, or the GPU")
            .hint("GPU", Table(Some(ViewerTab::Gpu)), 1)
            .hint("arch", Link, 3),
        key("L", A::ToggleLto, "Turn LTO on or off").hint("LTO", Link, 3),
        key("O", A::Options, "Compiler and linker options").hint("options", Link, 6),
        key("T", A::Toolkit, "Choose the toolkit, or the driver"),
        key("A", A::OpenTab(ViewerTab::Architectures), "Compare several architectures")
            .hint("all archs", Link, 8),
        key("P", A::OpenTab(ViewerTab::Loaded), "Load on the GPU, and show occupancy")
            .hint("on GPU", Link, 8),
        key("u", A::OpenTab(ViewerTab::Symbols), "Symbols: who defines and uses each"),
        key("c", A::OpenTab(ViewerTab::Log), "Log of the compiler and the linker"),
        key("V", A::Sweep, "Sweep a macro, a limit or the target").hint("sweep", Sweep, 1).hint("sweep", Link, 8),
        key("f", A::Fix, "Apply the fix that a problem offers").hint("fix", Fixable, 0),
        key("I", A::Instantiate, "Instantiate a template or Python kernel"),
        key("r", A::Relink, "Run the command, or link, again").hint("run again", Ran, 1),
        key("w", A::Write, "Write the result to a file").hint("write", Link, 4),
        key("Ctrl-s", A::Save, "Save the link set"),
        key("Y", A::CopyCommand, "Copy the equivalent command line"),
    ]),
    ("Code", &[
        key("e", A::Edit, "Open this line in $EDITOR").hint("edit", Link, 3).hint("edit", AfterJump, 2),
        key("R", A::Raw, "Show PTX raw, or readable"),
        key("y", A::CopyPtx, "Copy the function's raw PTX"),
        key("b", A::Pin, "Pin or unpin the diff's baseline")
            .hint("pin", Diff, 1).hint("pin", Sweep, 1)
            .hint("pin to compare", File, 7),
        key("D", A::CompareLto, "Compare LTO on with LTO off").hint("LTO on/off", Diff, 1),
        key("v", A::SwapCode, "PTX or SASS, or the next IR stage").hint("PTX/SASS", Diff, 1),
        key("<", A::Step { outwards: true }, "Out to the caller of an inlined line").hint("caller", Inlined, 2),
        key(">", A::Step { outwards: false }, "Back into the inlined callee").hint("callee", Inlined, 3),
    ]),
    ("SASS", &[
        key("}", A::Next(SassLandmark::Loop, true), "Next loop").hint("loop", Sass, 2),
        key("{", A::Next(SassLandmark::Loop, false), "Previous loop"),
        key("m", A::Next(SassLandmark::Spill, true), "Next spill").hint("spill", Sass, 4),
        key("M", A::Next(SassLandmark::Spill, false), "Previous spill"),
        key("!", A::Next(SassLandmark::Finding, true), "Next finding").hint("finding", Sass, 2),
        key("*", A::HighlightRegister, "Mark a register's writes and reads").hint("register", Sass, 2),
    ]),
    ("Tables", &[
        key("s", A::Sort, "Sort, or group, by the next column")
            .hint("sort", Table(Some(ViewerTab::Functions)), 2)
            .hint("group", Table(Some(ViewerTab::Size)), 1),
        key("S", A::Reverse, "Reverse the order"),
        key("i", A::Details, "Details of the selected function").hint("details", Table(None), 3),
        key("x", A::Extract, "Extract the selected entries").hint("extract", File, 5),
    ]),
    ("Look", &[
        key("Tab", A::Pane(1), "Next pane").hint("pane", Anywhere, 1),
        key("Shift-Tab", A::Pane(-1), "Previous pane"),
        key("z", A::Zoom, "Give the viewer the whole window").hint("zoom", Anywhere, 2),
        key("1-9", A::Tab, "Go to that tab").hint("tab", Anywhere, 7),
        key("]", A::CycleTab(1), "Next tab"),
        key("[", A::CycleTab(-1), "Previous tab"),
        key("Ctrl-p", A::GoTo, "Go to any kernel, source or symbol").hint("go to", Anywhere, 3),
        key("/", A::Search, "Search the text, or filter a list")
            .hint("filter", Project, 1)
            .hint("search", Anywhere, 2),
        key("n", A::NextMatch(true), "Next match, or next function")
            .hint("next", Matches, 1)
            .hint("next function", Change, 1),
        key("N", A::NextMatch(false), "Previous match, or function"),
        key("Enter", A::Enter, "Open, or follow a call or a branch")
            .hint("go there", Problems, 1)
            .hint("open", Table(None), 1).hint("open", Holder, 0)
            .hint("compile", Project, 0).hint("diff", Sweep, 0),
        key("Esc", A::Back, "End the search, stop a link, go back").hint("back", AfterJump, 1).hint("stop", Running, 0),
    ]),
    ("Move", &[
        key("j ↓", A::Move(CursorMotion::Rows(1)), "Down"),
        key("k ↑", A::Move(CursorMotion::Rows(-1)), "Up"),
        key("h ←", A::Left, "Left, or fold"),
        key("l →", A::Right, "Right, or unfold"),
        key(", Shift-←", A::Sideways(-1), "Scroll cut text back"),
        key(". Shift-→", A::Sideways(1), "Scroll to cut text"),
        key("PgDn Ctrl-f", A::Move(CursorMotion::HalfPages(2)), "A page down"),
        key("PgUp Ctrl-b", A::Move(CursorMotion::HalfPages(-2)), "A page up"),
        key("Ctrl-d", A::Move(CursorMotion::HalfPages(1)), "Half a page down"),
        key("Ctrl-u", A::Move(CursorMotion::HalfPages(-1)), "Half a page up"),
        key("g Home", A::Move(CursorMotion::Start), "To the start"),
        key("G End", A::Move(CursorMotion::End), "To the end"),
    ]),
    ("Program", &[
        key(":", A::Palette, "Find an action by its name").hint("actions", Anywhere, 0),
        key("?", A::Help, "This help").hint("help", Anywhere, 0),
        key("Ctrl-z", A::Suspend, "Suspend"),
        key("q Ctrl-c", A::Quit, "Quit").hint("quit", Anywhere, 0),
    ]),
];

pub(super) fn bindings() -> impl Iterator<Item = &'static KeyBinding> {
    GROUPS.iter().flat_map(|(_, bindings)| *bindings)
}

/// Returns true if the action could only fail or do nothing in the current state.
pub(super) fn is_unavailable(action: UserAction, workbench: &Workbench) -> bool {
    let viewer = workbench.viewer();
    let files = workbench.files();
    let output = workbench.link().latest();
    let is_linked = output.is_some_and(|output| output.is_successful());
    match action {
        A::ToggleLto | A::CompareLto => workbench.session().never_links() || !files.has_link(),
        A::Tab | A::CycleTab(_) => viewer.tabs().len() < 2,
        A::GoTo => files.list().is_empty() && workbench.project().is_none(),
        A::ToggleInput | A::CloseInput | A::ShiftInput(_) => {
            files.list().is_empty() || workbench.session().never_links()
        }
        A::Write | A::Sweep | A::OpenTab(ViewerTab::Architectures) => !is_linked,
        A::OpenTab(ViewerTab::Loaded) => !is_linked || known_gpu().is_none(),
        A::OpenTab(ViewerTab::Symbols | ViewerTab::Log) => {
            output.is_none() && workbench.command().is_none()
        }
        A::Step { .. } => viewer.navigator().code().is_none() || !viewer.shows_link(),
        A::Options | A::Save => !files.has_link(),
        A::Edit if matches!(viewer.subject(), ViewerSubject::SourceLine(_)) => false,
        A::Edit | A::Instantiate => output.is_none_or(|output| output.sources().is_empty()),
        A::Fix => workbench.available_fix().is_none(),
        A::Next(landmark, _) => viewer.navigator().rows_of(landmark).is_empty(),
        A::HighlightRegister => viewer.navigator().code().is_none(),
        A::Sort | A::Reverse | A::Details => viewer.table().is_none_or(|sheet| sheet.len() == 0),
        A::Extract => viewer.subject().node().is_none(),
        _ => false,
    }
}

pub(super) fn action_for(key: KeyEvent) -> Option<UserAction> {
    let name = name_of(key)?;
    let binding = bindings().find(|binding| binding.keys.split(' ').any(|key| key == name));
    binding.map(|binding| binding.action)
}

fn name_of(key: KeyEvent) -> Option<String> {
    let name = match key.code {
        _ if key.modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            return Some(format!("Ctrl-{letter}"));
        }
        KeyCode::Char(' ') => "space",
        KeyCode::Char('1'..='9') => "1-9",
        KeyCode::Char(letter) => return Some(letter.into()),
        KeyCode::Left if key.modifiers.contains(KeyModifiers::SHIFT) => "Shift-←",
        KeyCode::Right if key.modifiers.contains(KeyModifiers::SHIFT) => "Shift-→",
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "PgUp",
        KeyCode::PageDown => "PgDn",
        KeyCode::Home => "Home",
        KeyCode::End => "End",
        KeyCode::Tab => "Tab",
        KeyCode::BackTab => "Shift-Tab",
        KeyCode::Enter => "Enter",
        KeyCode::Esc => "Esc",
        KeyCode::Delete => "Del",
        _ => return None,
    };
    Some(name.to_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn no_key_is_bound_twice() {
        let mut seen = HashSet::new();
        for key in super::bindings().flat_map(|binding| binding.keys.split(' ')) {
            assert!(seen.insert(key), "{key}");
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        let page = include_str!("../../docs/workbench.md");
        let row = |binding: &super::KeyBinding| {
            let keys = binding.keys.replace(' ', "` `");
            format!("| `{keys}` | {} |", binding.help)
        };
        let missing: Vec<_> = super::bindings()
            .map(row)
            .filter(|row| !page.contains(row))
            .collect();
        assert!(missing.is_empty(), "\n{}", missing.join("\n"));
    }
}
