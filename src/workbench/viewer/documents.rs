//! The listings that the viewer shows: made in the background, kept with their scroll position.

use std::collections::VecDeque;
use std::sync::Arc;

use super::recipe::{Content, Recipe, Start};
use crate::listing::Listing;
use crate::live::{Job, Jobs};
use crate::model::Diagnostic;
use crate::toolkit::Toolchain;
use crate::workbench::derived::Basis;
use crate::workbench::node::Node;
use crate::workbench::scroll::Scroll;
use crate::workbench::subject::Tab;

/// Enough to flip between tabs and functions without waiting, and few enough to bound memory.
const KEPT: usize = 12;

/// Names a document across changes to what it is made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    /// `None` for the link.
    pub node: Option<Node>,
    pub tab: Tab,
    /// Tells apart several documents of one tab, such as single functions.
    pub detail: String,
}

pub(crate) struct Document {
    key: Slot,
    /// What `content` was made from.
    version: Option<Basis>,
    /// `None` until it has been made once. An older one stays while the next is being made.
    pub content: Option<Result<Arc<Listing>, Diagnostic>>,
    pub scroll: Scroll,
    /// The function that it was last scrolled to.
    pub(super) aimed_at: Option<String>,
}

#[derive(Default)]
pub(super) struct Documents {
    /// The one on show is at the front.
    recent: VecDeque<Document>,
    making: Option<(Slot, Basis, Job<Content>)>,
}

impl Document {
    pub fn listing(&self) -> Option<&Arc<Listing>> {
        self.content.as_ref()?.as_ref().ok()
    }

    /// Keeps the cursor at the same place in the same function, however far that has moved.
    fn replace(&mut self, version: Basis, content: Result<Listing, Diagnostic>) {
        if let (Some(old), Ok(new)) = (self.listing(), &content)
            && let Some((function, old_start)) = old.function_at(self.scroll.cursor)
            && let Some(new_start) = new.first_line_of(function)
        {
            let moved = new_start.cast_signed() - old_start.cast_signed();
            self.scroll.cursor = self.scroll.cursor.saturating_add_signed(moved);
            self.scroll.top = self.scroll.top.saturating_add_signed(moved);
        }
        self.version = Some(version);
        self.content = Some(content.map(Arc::new));
    }
}

impl Documents {
    pub fn current(&self) -> Option<&Document> {
        self.recent.front()
    }

    pub fn current_mut(&mut self) -> Option<&mut Document> {
        self.recent.front_mut()
    }

    pub fn is_making(&self) -> bool {
        self.making.is_some()
    }

    /// Makes `key` the current document, and has it made if it is not up to date.
    pub fn show(
        &mut self,
        key: Slot,
        recipe: Recipe,
        toolchain: Option<&Arc<Toolchain>>,
        jobs: &Jobs,
    ) {
        let known = self.recent.iter().position(|document| document.key == key);
        let document = known.and_then(|index| self.recent.remove(index));
        let mut document = document.unwrap_or_else(|| Document {
            key: key.clone(),
            version: None,
            content: None,
            scroll: Scroll::default(),
            aimed_at: None,
        });
        let version = recipe.version.clone();
        let is_underway = |(k, v, _): &(Slot, Basis, Job<Content>)| *k == key && *v == version;
        if !self.making.as_ref().is_some_and(is_underway) {
            self.making = None;
        }
        if document.version.as_ref() != Some(&version) && self.making.is_none() {
            match recipe.start(toolchain) {
                Start::Done(content) => document.replace(version, *content),
                Start::Later => {}
                Start::Background(work) => self.making = Some((key, version, jobs.run(work))),
            }
        }
        self.recent.push_front(document);
        self.recent.truncate(KEPT);
    }

    pub fn stop_making(&mut self) {
        self.making = None;
    }

    pub fn receive(&mut self) {
        if let Some(content) = self.making.as_ref().and_then(|(.., job)| job.take())
            && let Some((key, version, _)) = self.making.take()
            && let Some(document) = self.recent.iter_mut().find(|document| document.key == key)
        {
            document.replace(version, content);
        }
    }

    /// Has every document made afresh, as after a change of toolkit.
    pub fn invalidate(&mut self) {
        self.making = None;
        self.recent
            .iter_mut()
            .for_each(|document| document.version = None);
    }
}
