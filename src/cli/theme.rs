//! The option `--theme`, which every command that opens the screen shares.

use std::sync::OnceLock;

use clap::Args;

use crate::tui::ThemeChoice;

static CHOSEN: OnceLock<ThemeChoice> = OnceLock::new();

#[derive(Args)]
pub(super) struct ThemeArgs {
    /// The terminal's background, for the colours of the screen
    #[arg(long, global = true, env = "FATSCOPE_THEME", default_value = "auto")]
    #[arg(ignore_case = true, help_heading = "Screen")]
    theme: ThemeChoice,
}

impl ThemeArgs {
    pub fn choose(&self) {
        CHOSEN.get_or_init(|| self.theme);
    }
}

pub(super) fn chosen() -> ThemeChoice {
    CHOSEN.get().copied().unwrap_or_default()
}
