//! The right-hand pane: its tabs, and the text or the empty state under them.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::parts::{self, words};
use crate::listing::{Listing, Query};
use crate::model::{Metric, Reach, name, text};
use crate::tui::app::App;
use crate::tui::target::{Pane, Target};
use crate::tui::theme;
use crate::workbench::Reading;
use crate::workbench::{Empty, Scroll, Tab, Workbench};

/// What the tabs leave of the top border for the title.
const TITLE_ROOM: usize = 13;

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let focused = app.focus == Pane::Viewer;
    let width = usize::from(area.width.saturating_sub(4));
    if app.workbench.viewer_mut().set_width(width) {
        app.workbench.settle();
    }
    let tabs = tab_labels(&app.workbench, width);
    let tabs_width = tabs.iter().map(|(_, label)| label.width()).sum::<usize>();
    let title = name::shorten(
        app.workbench.viewer().title(),
        width.saturating_sub(tabs_width + 2),
    );
    let block = parts::pane(&title, focused)
        .title_bottom(Line::from(words(
            summary(&app.workbench, width),
            theme::FAINT,
        )))
        .title_bottom(Line::from(position(app)).right_aligned());
    let inner = block.inner(area);
    frame.render_widget(block, area);
    app.targets.push((area, Target::Pane(Pane::Viewer)));

    let border = parts::row(area.inner(Margin::new(1, 0)), 0);
    let mut at = usize::from(border.width).saturating_sub(tabs_width + 1);
    for (tab, label) in tabs {
        let place = parts::columns(border, at, label.width());
        at += label.width();
        app.targets.push((place, Target::Tab(tab)));
        frame.render_widget(label, place);
    }

    let banners = banners(&app.workbench, width);
    let [top, body] = Layout::vertical([Length(banners.len() as u16), Fill(1)]).areas(inner);
    frame.render_widget(Paragraph::new(banners), top);
    content(frame, area, body, app);
}

/// All tabs with their keys. Where that is too wide, the less used ones have their keys alone.
fn tab_labels(workbench: &Workbench, width: usize) -> Vec<(Tab, Line<'static>)> {
    let viewer = workbench.viewer();
    let mut named = viewer.tabs().to_vec();
    let needed = |named: &[Tab]| {
        named.iter().map(|tab| tab.title().len()).sum::<usize>()
            + 3 * viewer.tabs().len()
            + TITLE_ROOM
    };
    let is_roomy = needed(&named) + named.len() <= width;
    for spare in [Tab::Log, Tab::Symbols, Tab::Variables, Tab::Overview]
        .iter()
        .chain(viewer.tabs().iter().rev())
    {
        if needed(&named) > width {
            named.retain(|tab| tab != spare || *tab == viewer.tab());
        }
    }
    let label = |(index, &tab): (usize, &Tab)| {
        let key = format!(" {} ", index + 1);
        let spans = if tab == viewer.tab() {
            vec![words(format!("{key}{} ", tab.title()), theme::SELECTED)]
        } else {
            let title = if named.contains(&tab) {
                tab.title()
            } else {
                ""
            };
            vec![
                words(key, theme::FAINT),
                words(title, theme::PLAIN),
                words(if is_roomy { " " } else { "" }, theme::PLAIN),
            ]
        };
        (tab, Line::from(spans))
    };
    viewer.tabs().iter().enumerate().map(label).collect()
}

fn banners(workbench: &Workbench, width: usize) -> Vec<Line<'static>> {
    let (viewer, link) = (workbench.viewer(), workbench.link());
    let shows_result = viewer.shows_link()
        && !matches!(viewer.tab(), Tab::Log | Tab::Symbols | Tab::Architectures);
    let has_failed = link.latest().is_none_or(|report| !report.is_successful());
    let stale = shows_result && link.is_stale() && (has_failed || !link.is_busy());
    let what = if workbench.session().is_compile() {
        "compile"
    } else {
        "link"
    };
    let stale = stale.then(|| {
        words(
            format!(" stale: this is the last good {what} "),
            theme::MATCH,
        )
    });
    let banner = viewer
        .banner()
        .map(|banner| words(text::truncate(banner, width), theme::WARNING));
    let preview = link.preview().filter(|_| shows_result);
    let preview = preview.map(|_| {
        words(
            " preview: by NVRTC, until nvcc's code replaces it ",
            theme::MATCH,
        )
    });
    stale
        .into_iter()
        .chain(preview)
        .chain(banner)
        .map(Line::from)
        .collect()
}

/// The selected function's figures, which a narrow window has no other room for.
fn summary(workbench: &Workbench, width: usize) -> String {
    let function = workbench
        .functions()
        .selected()
        .filter(|_| workbench.viewer().shows_link());
    let Some(resources) = function.map(|function| function.resources) else {
        return String::new();
    };
    let known = Metric::within(Reach::Brief).filter_map(|metric| {
        let figure = (metric.of)(&resources)?;
        Some(format!(" {figure}{} {} ", metric.label.1, metric.heading))
    });
    let whole = known.collect::<Vec<_>>().join("·");
    if whole.width() + 10 <= width {
        whole
    } else {
        String::new()
    }
}

fn position(app: &App) -> Vec<Span<'static>> {
    let (workbench, viewer) = (&app.workbench, app.workbench.viewer());
    if viewer.shows_link() && workbench.link().is_checking() {
        return vec![words(
            format!(" {} checking ", parts::spinner(app.started)),
            theme::WARNING,
        )];
    }
    let is_outdated =
        viewer.shows_link() && workbench.link().is_stale() && workbench.link().is_busy();
    let awaits_analysis =
        matches!(viewer.tab(), Tab::Analysis | Tab::Sweep) && workbench.is_analyzing();
    if is_outdated || awaits_analysis || viewer.is_loading() {
        let word = if viewer.listing().is_some() {
            "stale"
        } else {
            "working"
        };
        return vec![words(
            format!(" {} {word} ", parts::spinner(app.started)),
            theme::WARNING,
        )];
    }
    if let Some((sheet, row)) = viewer
        .sheet()
        .and_then(|sheet| Some((sheet, sheet.cursor_row()?)))
    {
        return vec![words(
            format!(" {}/{} ", row + 1, sheet.len()),
            theme::FAINT,
        )];
    }
    let (Some(document), Some(listing)) = (viewer.document(), viewer.listing()) else {
        return Vec::new();
    };
    let cursor = document.scroll.cursor;
    vec![match viewer.search() {
        Some(search) if search.lines.is_empty() => words(" no match ", theme::ERROR),
        Some(search) => {
            let reached = search.lines.partition_point(|&line| line <= cursor);
            words(
                format!(" match {reached} of {} ", text::number(search.lines.len())),
                theme::WARNING,
            )
        }
        None if listing.is_code() => {
            words(format!(" {}/{} ", cursor + 1, listing.len()), theme::FAINT)
        }
        None => Span::default(),
    }]
}

fn content(frame: &mut Frame, pane: Rect, area: Rect, app: &mut App) {
    let focused = app.focus == Pane::Viewer;
    let viewer = app.workbench.viewer_mut();
    let query = viewer.search().map(|search| search.query.clone());
    let busy = match viewer.tab() {
        Tab::Sass => "Disassembling…",
        Tab::Architectures => "Linking for each architecture…",
        Tab::Loaded => "Loading…",
        Tab::Diff | Tab::Sweep => "Comparing…",
        _ => "Reading…",
    };
    if let Some(empty) = viewer.empty() {
        return parts::empty_state(frame, area, empty);
    }
    if let Some(sheet) = viewer.sheet_mut() {
        return super::table::draw(frame, (pane, area), sheet, focused, &mut app.targets);
    }
    let (document, columns, reading) = viewer.for_drawing();
    if let Some(columns) = columns {
        return super::columns::draw(frame, area, columns, reading, &mut app.targets);
    }
    let Some(document) = document else {
        return;
    };
    let (what, next) = match document.content().cloned() {
        Some(Ok(listing)) => {
            let visible = document.scroll.window(listing.len(), area.height.into());
            parts::scrollbar(frame, pane, &visible, listing.len());
            app.targets
                .push((area, Target::Rows(Pane::Viewer, visible.clone())));
            let text = Text {
                listing: &listing,
                reading,
                scroll: document.scroll,
                query: query.as_ref(),
                focused,
            };
            return visible
                .enumerate()
                .for_each(|(line, index)| text.draw_row(frame, parts::row(area, line), index));
        }
        Some(Err(problem)) => (
            problem.message,
            [&problem.notes[..], problem.help.as_slice()]
                .concat()
                .join("\n"),
        ),
        None => (busy.to_owned(), String::new()),
    };
    parts::empty_state(frame, area, &Empty { what, next });
}

struct Text<'a> {
    listing: &'a Listing,
    reading: &'a Reading,
    scroll: Scroll,
    query: Option<&'a Query>,
    focused: bool,
}

impl Text<'_> {
    fn draw_row(&self, frame: &mut Frame, mut area: Rect, index: usize) {
        if self.listing.is_code() {
            let digits = self.listing.len().to_string().len().max(3);
            let style = match (index == self.scroll.cursor, self.focused) {
                (true, true) => theme::SELECTED,
                (true, false) => theme::ACCENT,
                (false, _) => theme::FAINT,
            };
            frame.render_widget(words(format!("{:>digits$} ", index + 1), style), area);
            area = parts::columns(area, digits + 2, area.width.into());
        } else if self.listing.has_cursor() {
            let mark = if index == self.scroll.cursor {
                "▶"
            } else {
                ""
            };
            frame.render_widget(words(mark, theme::ACCENT), area);
            area = parts::columns(area, 2, area.width.into());
        }
        let gutter = theme::line(self.listing.gutter(index));
        frame.render_widget(&gutter, area);
        area = parts::columns(area, gutter.width(), area.width.into());
        let (left, width) = (self.scroll.left, usize::from(area.width));
        let mut spans = self.listing.spans(index, left + width);
        self.reading.light(index, &mut spans);
        let line = theme::line(spans);
        let plain = line.to_string();
        let scrolled = (
            0,
            u16::try_from(left)
                .unwrap_or(u16::MAX)
                .min(u16::MAX - area.width),
        );
        frame.render_widget(Paragraph::new(line).scroll(scrolled), area);

        for found in self.query.iter().flat_map(|query| query.find_in(&plain)) {
            let [start, end] =
                [found.start, found.end].map(|at| plain[..at].width().saturating_sub(left));
            frame
                .buffer_mut()
                .set_style(parts::columns(area, start, end - start), theme::MATCH);
        }
        let finding = self.reading.finding_at(index);
        let remarks = self.listing.remark_at(index).into_iter().chain(&finding);
        if !parts::remarks(frame, area, plain.width().saturating_sub(left), remarks)
            && plain.width() > left + width
            && width > 0
        {
            frame.render_widget(words("…", theme::FAINT), parts::columns(area, width - 1, 1));
        }
    }
}
