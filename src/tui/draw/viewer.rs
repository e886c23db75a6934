//! The right-hand pane: its tabs, and the text or the empty state under them.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::code_row::{CodeRow, RowState};
use super::inline_stack;
use super::parts::{self, span};
use crate::listing::{Listing, SearchQuery, TextRole};
use crate::model::{Metric, MetricVisibility, text};
use crate::tui::app::TuiApp;
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;
use crate::workbench::{Placeholder, SassNavigator, ScrollState, ViewerTab, Workbench};

/// With less room than this beside the tabs, the title moves to the bottom border.
const MIN_TITLE_WIDTH: usize = 12;

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut TuiApp) {
    let focused = app.focus == Pane::Viewer;
    let width = usize::from(area.width.saturating_sub(4));
    if app.workbench.viewer_mut().set_width(width) {
        app.workbench.settle();
    }
    let tabs = tab_labels(&app.workbench, width);
    let tabs_width = tabs.iter().map(|(_, label)| label.width()).sum::<usize>();
    let title_width = width.saturating_sub(tabs_width + 2);
    let title = app.workbench.viewer().title();
    let (top_title, bottom_title) = match title_width < MIN_TITLE_WIDTH.min(title.width()) {
        true => (
            String::new(),
            span(
                format!(" {} ", app.workbench.fit_name(title, width * 2 / 3)),
                theme::STRONG,
            ),
        ),
        false => (
            app.workbench.fit_name(title, title_width),
            span(summary(&app.workbench, width), theme::FAINT),
        ),
    };
    let block = parts::pane(&top_title, focused)
        .title_bottom(bottom_title)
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

    let mut banners = banners(&app.workbench, width);
    if let Some(stack) = app.workbench.viewer().inline_stack() {
        banners.push(inline_stack::spans(&stack, width).into());
    }
    let [top, body] = Layout::vertical([Length(banners.len() as u16), Fill(1)]).areas(inner);
    frame.render_widget(Paragraph::new(banners), top);
    content(frame, area, body, app);
}

/// Returns the label of each tab. Only in a window of under 80 columns do some lose their names.
fn tab_labels(workbench: &Workbench, width: usize) -> Vec<(ViewerTab, Line<'static>)> {
    let viewer = workbench.viewer();
    let names = viewer.tabs().iter().map(|tab| tab.title().len());
    let needed = names.sum::<usize>() + 3 * viewer.tabs().len() + 1;
    let is_roomy = needed + viewer.tabs().len() + 2 * MIN_TITLE_WIDTH <= width;
    let mut labels = Vec::new();
    for (number, &tab) in (1..).zip(viewer.tabs()) {
        let mut label = Line::default();
        if tab == viewer.tab() {
            label += span(format!(" {number} {} ", tab.title()), theme::CHOSEN);
        } else {
            label += span(format!(" {number} "), theme::FAINT);
            if needed <= width {
                label += span(tab.title(), theme::PLAIN);
            }
            let is_last = number == viewer.tabs().len();
            label += span(if is_roomy || is_last { " " } else { "" }, theme::PLAIN);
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
        banners.push(span(banner, theme::STRONG.patch(theme::MATCH)).into());
    }
    if shows_result && let Some(banner) = link.preview_banner() {
        banners.push(span(banner, theme::STRONG.patch(theme::MATCH)).into());
    }
    if let Some(banner) = viewer.banner() {
        banners.push(span(text::truncate(banner, width), theme::WARNING).into());
    }
    banners
}

/// Formats the selected function's metrics, as many as fit. A narrow window shows them nowhere else.
fn summary(workbench: &Workbench, width: usize) -> String {
    let selected = workbench.functions().selected();
    let Some(function) = selected.filter(|_| workbench.viewer().shows_link()) else {
        return String::new();
    };
    let shown = Metric::within(MetricVisibility::NoTable)
        .filter(|metric| metric.min_width <= MetricVisibility::Brief || metric.is_set_by_launch());
    let known = shown.filter_map(|metric| {
        let value = (metric.of)(&function.resources)?;
        Some(format!(" {value}{} {} ", metric.label.1, metric.heading))
    });
    let mut parts = Vec::from_iter(known);
    while parts.join("·").width() + 10 > width && parts.pop().is_some() {}
    parts.join("·")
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
            let cursor = viewer.search_cursor();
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
        return super::columns::draw(
            frame,
            with_marks(area),
            columns,
            reading,
            query.as_ref(),
            focused,
            &mut app.targets,
        );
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
    fn draw_row(&self, frame: &mut Frame, area: Rect, index: usize) {
        let listing = self.listing;
        let mut gutter = listing.gutter(index);
        // SASS has its offsets in place of line numbers.
        if listing.is_code() && listing.sass_rows.is_none() {
            let digits = listing.len().to_string().len().max(3);
            gutter.insert(0, TextRole::Faint.span(format!("{:>digits$}  ", index + 1)));
        }
        let mut text = listing.spans(index, self.scroll.left + usize::from(area.width) + 1);
        self.reading.apply_highlight(index, &mut text);
        let is_focused = self.focused;
        let row = CodeRow {
            gutter,
            text,
            notes: self.reading.notes_at(index),
            has_finding: self.reading.finding_code_at(index).is_some(),
            state: match listing.has_cursor() && index == self.scroll.cursor {
                true => RowState::Cursor { is_focused },
                false => RowState::Plain,
            },
            left: self.scroll.left,
            query: self.query,
        };
        row.draw(frame, with_marks(area));
    }
}

/// Widens an area into the pane's left padding, where rows of code have their marks.
fn with_marks(area: Rect) -> Rect {
    match area.is_empty() {
        true => area,
        false => Rect::new(
            area.x.saturating_sub(1),
            area.y,
            area.width + 1,
            area.height,
        ),
    }
}
