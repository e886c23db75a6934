//! The right-hand pane: its tabs, and the text or the empty state under them.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::parts::{self, span};
use crate::listing::{Listing, SearchQuery};
use crate::model::{Metric, MetricVisibility, name, text};
use crate::tui::app::TuiApp;
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;
use crate::workbench::{Placeholder, SassNavigator, ScrollState, ViewerTab, Workbench};

/// The width of the top border that the tabs leave for the title.
const MIN_TITLE_WIDTH: usize = 13;

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut TuiApp) {
    let focused = app.focus == Pane::Viewer;
    let width = usize::from(area.width.saturating_sub(4));
    if app.workbench.viewer_mut().set_width(width) {
        app.workbench.settle();
    }
    let tabs = tab_labels(&app.workbench, width);
    let tabs_width = tabs.iter().map(|(_, label)| label.width()).sum::<usize>();
    let title_width = width.saturating_sub(tabs_width + 2);
    let title = name::shorten(app.workbench.viewer().title(), title_width);
    let block = parts::pane(&title, focused)
        .title_bottom(span(summary(&app.workbench, width), theme::FAINT))
        .title_bottom(Line::from(position(app)).right_aligned());
    let inner = block.inner(area);
    frame.render_widget(block, area);
    app.targets.push((area, ClickTarget::Pane(Pane::Viewer)));

    let border = parts::row(area.inner(Margin::new(1, 0)), 0);
    let mut at = usize::from(border.width).saturating_sub(tabs_width + 1);
    for (tab, label) in tabs {
        let place = parts::columns(border, at, label.width());
        at += label.width();
        app.targets.push((place, ClickTarget::Tab(tab)));
        frame.render_widget(label, place);
    }

    let banners = banners(&app.workbench, width);
    let [top, body] = Layout::vertical([Length(banners.len() as u16), Fill(1)]).areas(inner);
    frame.render_widget(Paragraph::new(banners), top);
    content(frame, area, body, app);
}

/// Returns the label of each tab. If they do not fit, the less used tabs show only their number.
fn tab_labels(workbench: &Workbench, width: usize) -> Vec<(ViewerTab, Line<'static>)> {
    let viewer = workbench.viewer();
    let mut named = viewer.tabs().to_vec();
    let needed = |named: &[ViewerTab]| {
        let titles: usize = named.iter().map(|tab| tab.title().len()).sum();
        titles + 3 * viewer.tabs().len() + MIN_TITLE_WIDTH
    };
    let is_roomy = needed(&named) + named.len() <= width;
    let least_used = [
        ViewerTab::Log,
        ViewerTab::Symbols,
        ViewerTab::Variables,
        ViewerTab::Overview,
    ];
    for spare in least_used.iter().chain(viewer.tabs().iter().rev()) {
        if needed(&named) > width {
            named.retain(|tab| tab != spare || *tab == viewer.tab());
        }
    }
    let mut labels = Vec::new();
    for (number, &tab) in (1..).zip(viewer.tabs()) {
        let mut label = Line::default();
        if tab == viewer.tab() {
            label += span(format!(" {number} {} ", tab.title()), theme::SELECTED);
        } else {
            label += span(format!(" {number} "), theme::FAINT);
            if named.contains(&tab) {
                label += span(tab.title(), theme::PLAIN);
            }
            label += span(if is_roomy { " " } else { "" }, theme::PLAIN);
        }
        labels.push((tab, label));
    }
    labels
}

fn banners(workbench: &Workbench, width: usize) -> Vec<Line<'static>> {
    let viewer = workbench.viewer();
    let link = workbench.link();
    let shows_result = viewer.shows_link()
        && !matches!(
            viewer.tab(),
            ViewerTab::Log | ViewerTab::Symbols | ViewerTab::Architectures
        );
    let has_failed = link.latest().is_none_or(|output| !output.is_successful());
    let mut banners = Vec::new();
    if shows_result && link.is_stale() && (has_failed || !link.is_busy()) {
        let banner = match workbench.session().is_compile() {
            true => " stale: this is the last good compile ",
            false => " stale: this is the last good link ",
        };
        banners.push(span(banner, theme::MATCH).into());
    }
    if shows_result && link.preview().is_some() {
        let banner = " preview: by NVRTC, until nvcc's code replaces it ";
        banners.push(span(banner, theme::MATCH).into());
    }
    if let Some(banner) = viewer.banner() {
        banners.push(span(text::truncate(banner, width), theme::WARNING).into());
    }
    banners
}

/// Formats the selected function's metrics, which a narrow window shows nowhere else.
fn summary(workbench: &Workbench, width: usize) -> String {
    let selected = workbench.functions().selected();
    let Some(function) = selected.filter(|_| workbench.viewer().shows_link()) else {
        return String::new();
    };
    let known = Metric::within(MetricVisibility::Brief).filter_map(|metric| {
        let value = (metric.of)(&function.resources)?;
        Some(format!(" {value}{} {} ", metric.label.1, metric.heading))
    });
    let whole = known.collect::<Vec<_>>().join("·");
    if whole.width() + 10 <= width {
        whole
    } else {
        String::new()
    }
}

/// Returns the text at the bottom right: the pending work, or else the position of the cursor.
fn position(app: &TuiApp) -> Span<'static> {
    let workbench = &app.workbench;
    let viewer = workbench.viewer();
    let link = workbench.link();
    let spinner = parts::spinner(app.started);
    if viewer.shows_link() && link.is_checking() {
        return span(format!(" {spinner} checking "), theme::WARNING);
    }
    let is_outdated = viewer.shows_link() && link.is_stale() && link.is_busy();
    let awaits_analysis =
        matches!(viewer.tab(), ViewerTab::Analysis | ViewerTab::Sweep) && workbench.is_analyzing();
    if is_outdated || awaits_analysis || viewer.is_loading() {
        let word = viewer.listing().map_or("working", |_| "stale");
        return span(format!(" {spinner} {word} "), theme::WARNING);
    }
    if let Some(sheet) = viewer.table()
        && let Some(row) = sheet.cursor_row()
    {
        return span(format!(" {}/{} ", row + 1, sheet.len()), theme::FAINT);
    }
    let (Some(document), Some(listing)) = (viewer.document(), viewer.listing()) else {
        return Span::default();
    };
    let cursor = document.scroll.cursor;
    match viewer.search() {
        Some(search) if search.lines.is_empty() => span(" no match ", theme::ERROR),
        Some(search) => {
            let reached = search.lines.partition_point(|&line| line <= cursor);
            let total = text::number(search.lines.len());
            span(format!(" match {reached} of {total} "), theme::WARNING)
        }
        None if listing.is_code() => {
            span(format!(" {}/{} ", cursor + 1, listing.len()), theme::FAINT)
        }
        None => Span::default(),
    }
}

fn content(frame: &mut Frame, pane: Rect, area: Rect, app: &mut TuiApp) {
    let focused = app.focus == Pane::Viewer;
    let viewer = app.workbench.viewer_mut();
    let query = viewer.search().map(|search| search.query.clone());
    let busy = match viewer.tab() {
        ViewerTab::Sass => "Disassembling…",
        ViewerTab::Architectures => "Building for each architecture…",
        ViewerTab::Loaded => "Loading…",
        ViewerTab::Diff | ViewerTab::Sweep => "Comparing…",
        _ => "Reading…",
    };
    if let Some(empty) = viewer.placeholder() {
        return parts::empty_state(frame, area, empty);
    }
    if let Some(sheet) = viewer.table_mut() {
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
                .push((area, ClickTarget::Rows(Pane::Viewer, visible.clone())));
            let text = ListingView {
                listing: &listing,
                reading,
                scroll: document.scroll,
                query: query.as_ref(),
                focused,
            };
            for (line, index) in visible.enumerate() {
                text.draw_row(frame, parts::row(area, line), index);
            }
            return;
        }
        Some(Err(problem)) => {
            let advice = [&problem.notes[..], problem.help.as_slice()].concat();
            (problem.message, advice.join("\n"))
        }
        None => (busy.to_owned(), String::new()),
    };
    parts::empty_state(
        frame,
        area,
        &Placeholder {
            title: what,
            hint: next,
        },
    );
}

struct ListingView<'a> {
    listing: &'a Listing,
    reading: &'a SassNavigator,
    scroll: ScrollState,
    query: Option<&'a SearchQuery>,
    focused: bool,
}

impl ListingView<'_> {
    fn draw_row(&self, frame: &mut Frame, mut area: Rect, index: usize) {
        if self.listing.is_code() {
            let digits = self.listing.len().to_string().len().max(3);
            let style = match (index == self.scroll.cursor, self.focused) {
                (true, true) => theme::SELECTED,
                (true, false) => theme::ACCENT,
                (false, _) => theme::FAINT,
            };
            frame.render_widget(span(format!("{:>digits$} ", index + 1), style), area);
            area = parts::columns(area, digits + 2, area.width.into());
        } else if self.listing.has_cursor() {
            if index == self.scroll.cursor {
                frame.render_widget(span("▶", theme::ACCENT), area);
            }
            area = parts::columns(area, 2, area.width.into());
        }
        let gutter = theme::line(self.listing.gutter(index));
        frame.render_widget(&gutter, area);
        area = parts::columns(area, gutter.width(), area.width.into());
        let left = self.scroll.left;
        let width = usize::from(area.width);
        let mut spans = self.listing.spans(index, left + width);
        self.reading.apply_highlight(index, &mut spans);
        let line = theme::line(spans);
        let plain = line.to_string();
        let scrolled = (0, parts::cells(left).min(u16::MAX - area.width));
        frame.render_widget(Paragraph::new(line).scroll(scrolled), area);

        for found in self.query.iter().flat_map(|query| query.find_in(&plain)) {
            let [start, end] =
                [found.start, found.end].map(|at| plain[..at].width().saturating_sub(left));
            let place = parts::columns(area, start, end - start);
            frame.buffer_mut().set_style(place, theme::MATCH);
        }
        let notes = self.reading.notes_at(index);
        let mut text_width = plain.width().saturating_sub(left);
        if text_width > width && width > 0 {
            frame.render_widget(span("…", theme::FAINT), parts::columns(area, width - 1, 1));
        }
        // A call in PTX can be as long as its mangled name, whose end gives way to the note.
        if let Some(note) = notes.first().filter(|_| self.listing.sass_rows.is_none()) {
            let needed = note.text.width() + parts::NOTE_GAP;
            text_width = text_width.min(width.saturating_sub(needed).max(width / 4));
            frame.render_widget(Clear, parts::columns(area, text_width, width));
        }
        parts::notes(frame, area, text_width, &notes);
    }
}
