//! A terminal's cells as an SVG picture.

use std::fmt::Write;

const CELL: (u32, u32) = (9, 17);
const MARGIN: u32 = 12;

#[derive(Clone, Copy)]
pub struct Palette {
    background: &'static str,
    foreground: &'static str,
}

pub const DARK: Palette = Palette {
    background: "#16181d",
    foreground: "#d7dae0",
};
pub const LIGHT: Palette = Palette {
    background: "#ffffff",
    foreground: "#24292f",
};

pub fn svg(screen: &vt100::Screen, palette: Palette) -> String {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let width = u32::from(columns) * CELL.0 + 2 * MARGIN;
    let height = u32::from(rows) * CELL.1 + 2 * MARGIN;
    let (mut fills, mut glyphs) = (String::new(), String::new());
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let cell = screen.cell(row, column).unwrap();
        let (x, y) = (
            MARGIN + u32::from(column) * CELL.0,
            MARGIN + u32::from(row) * CELL.1,
        );
        let mut ink = colour(cell.fgcolor()).unwrap_or_else(|| palette.foreground.to_owned());
        let mut fill = colour(cell.bgcolor());
        if cell.inverse() {
            fill = Some(std::mem::replace(&mut ink, palette.background.to_owned()));
        }
        if let Some(fill) = fill {
            let (w, h) = CELL;
            writeln!(
                fills,
                r#"<rect x="{x}" y="{y}" width="{w}" height="{h}" fill="{fill}"/>"#
            )
            .unwrap();
        }
        // Each glyph is placed by its cell, so that the font's own advance does not matter.
        if !cell.contents().trim().is_empty() {
            let glyph = cell.contents().replace('&', "&amp;").replace('<', "&lt;");
            let (weight, y) = (if cell.bold() { "bold" } else { "normal" }, y + 13);
            writeln!(
                glyphs,
                r#"<text x="{x}" y="{y}" fill="{ink}" font-weight="{weight}">{glyph}</text>"#
            )
            .unwrap();
        }
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">
        <rect width="100%" height="100%" rx="8" fill="{}"/>
        <g shape-rendering="crispEdges">{fills}</g>
        <g font-family="DejaVu Sans Mono" font-size="15">{glyphs}</g></svg>"#,
        palette.background
    )
}

/// xterm's colour cube and grey ramp, and the tints that are blended with the real background.
fn colour(colour: vt100::Color) -> Option<String> {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [red, green, blue] = match colour {
        vt100::Color::Idx(index @ 232..) => [8 + 10 * (index - 232); 3],
        vt100::Color::Idx(index @ 16..) => [36, 6, 1].map(|place| level((index - 16) / place % 6)),
        vt100::Color::Rgb(red, green, blue) => [red, green, blue],
        _ => return None,
    };
    Some(format!("#{red:02x}{green:02x}{blue:02x}"))
}
