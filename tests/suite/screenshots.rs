//! Regenerates `screenshots/` from the real program:
//! `cargo test --release screenshots -- --ignored`.

use std::path::Path;

use crate::support::picture::{self, DARK, LIGHT, Palette};
use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::{Project, Run};

const SIZE: (u16, u16) = (124, 34);

fn take(project: &Project, terminal: &mut Terminal, name: &str, palette: Palette) {
    terminal.snapshot();
    project.write(".picture.svg", picture::svg(terminal.screen(), palette));
    let target = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("screenshots/{name}.png"));
    let mut convert = project.command_of("rsvg-convert", "--zoom 1.5 .picture.svg --output");
    Run::of(convert.arg(target)).assert_status(0);
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate() {
    let project = Project::new();
    project.run("demo .").assert_status(0);
    let mut terminal = Terminal::start(&project, "advance.cu drag.fatbin wind.o", SIZE);
    terminal.wait_for("✓ linked");
    take(&project, &mut terminal, "workbench", DARK);

    terminal.press("4").wait_for("/*0010*/");
    take(&project, &mut terminal, "sass-light", LIGHT);

    terminal.press("3?").wait_for("Keys");
    take(&project, &mut terminal, "keys", DARK);

    terminal.press(ESCAPE).wait_while("Keys");
    project.edit(
        "physics.cuh",
        "kBounce = 0.75f",
        "kBounce = 0.75f * rebound",
    );
    terminal.wait_for("link failed");
    take(&project, &mut terminal, "stale", DARK);
}
