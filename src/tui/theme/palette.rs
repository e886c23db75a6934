//! Chooses the real colours, for the terminal's background and for as many colours as it has.

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

use super::ink::{Ink, Tint};
use crate::platform::NAMES;

/// The colours of each [`Ink`], as indices into the 256 colours.
const ON_DARK: [u8; 9] = [75, 80, 114, 179, 209, 204, 176, 246, 240];
const ON_LIGHT: [u8; 9] = [25, 23, 28, 94, 130, 160, 90, 242, 249];
/// These mid-tones read on either background.
const ON_ANY: [u8; 9] = [32, 30, 64, 136, 166, 167, 133, 244, 244];
/// The colours of each [`Tint`].
const DARK_TINTS: [u8; 5] = [238, 237, 236, 58, 22];
const LIGHT_TINTS: [u8; 5] = [189, 253, 255, 222, 157];
/// The colour that each [`Tint`] leans towards from the real background, and by how many hundredths.
const BLENDS: [([u8; 3], u16); 5] = [
    ([90, 150, 255], 24),
    ([128, 136, 150], 22),
    ([110, 150, 220], 11),
    ([255, 190, 0], 30),
    ([40, 200, 90], 30),
];
const TEXT_ON_DARK: Color = Color::Indexed(253);

/// The background that the user has named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ThemeChoice {
    /// Ask the terminal
    #[default]
    Auto,
    Dark,
    Light,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ColourDepth {
    None,
    Sixteen,
    Indexed,
    Full,
}

pub(in crate::tui) struct TerminalPalette {
    choice: ThemeChoice,
    depth: ColourDepth,
    /// This is `None` while the background is not known.
    is_dark: Option<bool>,
    background: Option<[u8; 3]>,
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

impl ColourDepth {
    fn of_terminal() -> Self {
        let name = variable("TERM");
        let has_only_ansi = [
            "linux", "ansi", "vt", "xterm", "screen", "tmux", "rxvt", "dumb",
        ];
        let is_basic = has_only_ansi.contains(&name.trim_end_matches(char::is_numeric))
            || ["-color", "-16color", "-8color"]
                .iter()
                .any(|it| name.ends_with(it));
        if !variable("NO_COLOR").is_empty() {
            Self::None
        } else if matches!(&*variable("COLORTERM"), "truecolor" | "24bit") {
            Self::Full
        } else if is_basic {
            Self::Sixteen
        } else {
            Self::Indexed
        }
    }
}

impl TerminalPalette {
    pub fn new(choice: ThemeChoice) -> Self {
        // Some terminals export the indices of their two colours, as in `15;0`.
        let exported = variable("COLORFGBG");
        let index = exported
            .rsplit(';')
            .next()
            .and_then(|it| it.parse::<u8>().ok());
        Self {
            choice,
            depth: ColourDepth::of_terminal(),
            is_dark: match choice {
                ThemeChoice::Auto => index.map(|index| !matches!(index, 7 | 9..)),
                _ => Some(choice == ThemeChoice::Dark),
            },
            background: None,
        }
    }

    /// Returns true if the terminal should be asked for its background. The Linux console would print
    /// the question, and Windows' console gives no answer.
    pub fn wants_background(&self) -> bool {
        self.choice == ThemeChoice::Auto
            && self.depth != ColourDepth::None
            && !matches!(&*variable("TERM"), "linux" | "dumb")
            && !NAMES.has_console_records
    }

    pub fn set_background(&mut self, colour: [u8; 3]) {
        let [red, green, blue] = colour.map(u32::from);
        self.is_dark = Some(3 * red + 6 * green + blue < 10 * 128);
        self.background = Some(colour);
    }

    /// Replaces the placeholders in a finished frame.
    pub fn apply(&self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            let ink = Ink::of(cell.fg);
            let tint = Tint::of(cell.bg);
            match self.depth {
                ColourDepth::None => without_colour(cell, tint),
                ColourDepth::Sixteen => self.in_sixteen_colours(cell, ink, tint),
                _ => self.in_many_colours(cell, ink, tint),
            }
        }
    }

    fn in_many_colours(&self, cell: &mut Cell, ink: Option<Ink>, tint: Option<Tint>) {
        // On a background that is not known, a tinted row brings all of its own colours.
        let inks = match self.is_dark.or(tint.map(|_| true)) {
            Some(true) => ON_DARK,
            Some(false) => ON_LIGHT,
            None => ON_ANY,
        };
        cell.fg = match ink {
            Some(ink) => Color::Indexed(inks[ink as usize]),
            None if tint.is_some() && self.is_dark.is_none() => TEXT_ON_DARK,
            None => Color::Reset,
        };
        let Some(tint) = tint else { return };
        cell.bg = match self.background.filter(|_| self.depth == ColourDepth::Full) {
            Some(background) => blend(background, BLENDS[tint as usize]),
            None if self.is_dark == Some(false) => Color::Indexed(LIGHT_TINTS[tint as usize]),
            None => Color::Indexed(DARK_TINTS[tint as usize]),
        };
    }

    fn in_sixteen_colours(&self, cell: &mut Cell, ink: Option<Ink>, tint: Option<Tint>) {
        let is_dark = self.is_dark != Some(false);
        let is_on_bar = matches!(tint, Some(Tint::Cursor | Tint::Selected));
        let pick = |on_dark, on_light| if is_dark { on_dark } else { on_light };
        cell.fg = match ink {
            Some(Ink::Blue) => pick(Color::LightBlue, Color::Blue),
            Some(Ink::Teal) => Color::Cyan,
            Some(Ink::Green) => Color::Green,
            Some(Ink::Amber) => pick(Color::Yellow, Color::Magenta),
            Some(Ink::Orange) => pick(Color::LightYellow, Color::Red),
            Some(Ink::Red) => pick(Color::LightRed, Color::Red),
            Some(Ink::Purple) => Color::Magenta,
            _ if is_on_bar => pick(Color::White, Color::Black),
            Some(Ink::Grey | Ink::Border) => Color::DarkGray,
            None => Color::Reset,
        };
        cell.bg = match is_on_bar {
            true => pick(Color::DarkGray, Color::Gray),
            false => Color::Reset,
        };
        if matches!(tint, Some(Tint::Match | Tint::Written)) {
            cell.modifier |= Modifier::REVERSED;
        }
    }
}

fn without_colour(cell: &mut Cell, tint: Option<Tint>) {
    cell.set_fg(Color::Reset).set_bg(Color::Reset);
    cell.modifier |= match tint {
        Some(Tint::Cursor) => Modifier::REVERSED,
        Some(Tint::Selected) => Modifier::UNDERLINED,
        Some(Tint::Match | Tint::Written) => Modifier::REVERSED | Modifier::UNDERLINED,
        Some(Tint::Related) | None => Modifier::empty(),
    };
}

fn blend(background: [u8; 3], (towards, share): ([u8; 3], u16)) -> Color {
    let [red, green, blue] = std::array::from_fn(|channel| {
        let [from, to] = [background, towards].map(|colour| u16::from(colour[channel]));
        ((from * (100 - share) + to * share) / 100) as u8
    });
    Color::Rgb(red, green, blue)
}
