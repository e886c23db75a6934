//! The listings that the viewer shows: made in the background, kept with their scroll position.

use std::collections::VecDeque;
use std::sync::Arc;

use super::jobs::Job;
use super::recipe::{Recipe, Start, Version};
use super::tree::Node;
use super::{Event, Jobs, Scroll, Tab};
use crate::listing::Listing;
use crate::model::Diagnostic;
use crate::toolkit::Toolchain;

/// Enough to flip between tabs and functions without waiting, and few enough to bound memory.
const KEPT: usize = 12;

/// Names a document across changes to what it is made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    /// `None` for the link.
    pub node: Option<Node>,
    pub tab: Tab,
    /// Tells apart several documents of one tab, such as single functions.
    pub detail: String,
}

pub(crate) struct Document {
    key: Key,
    /// What `content` was made from.
    version: Option<Version>,
    /// `None` until it has been made once. An older one stays while the next is being made.
    pub content: Option<Result<Arc<Listing>, Diagnostic>>,
    pub scroll: Scroll,
    /// The function that it was last scrolled to.
    pub(super) aimed_at: Option<String>,
}

pub(crate) struct Made {
    key: Key,
    version: Version,
    content: Result<Listing, Diagnostic>,
}

#[derive(Default)]
pub(super) struct Documents {
    /// The one on show is at the front.
    recent: VecDeque<Document>,
    making: Option<(Key, Version, Job)>,
}

impl Document {
    pub fn listing(&self) -> Option<&Arc<Listing>> {
        self.content.as_ref()?.as_ref().ok()
    }

    /// Keeps the cursor at the same place in the same function, however far that has moved.
    fn replace(&mut self, version: Version, content: Result<Listing, Diagnostic>) {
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
        key: Key,
        recipe: Recipe,
        toolchain: Option<&Arc<Toolchain>>,
        jobs: &mut Jobs,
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
        let is_underway = |(k, v, _): &(Key, Version, Job)| *k == key && *v == version;
        if !self.making.as_ref().is_some_and(is_underway) {
            self.making = None;
        }
        if document.version.as_ref() != Some(&version) && self.making.is_none() {
            match recipe.start(toolchain) {
                Start::Done(content) => document.replace(version, *content),
                Start::Later => {}
                Start::Background(work) => {
                    let (made_key, made_version) = (key.clone(), version.clone());
                    let job = jobs.spawn(move |outbox| {
                        outbox.send(Event::Document(Made {
                            key: made_key,
                            version: made_version,
                            content: work(&outbox.limits),
                        }));
                    });
                    self.making = Some((key, version, job));
                }
            }
        }
        self.recent.push_front(document);
        self.recent.truncate(KEPT);
    }

    pub fn stop_making(&mut self) {
        self.making = None;
    }

    pub fn receive(&mut self, made: Made) {
        self.making = None;
        if let Some(document) = self
            .recent
            .iter_mut()
            .find(|document| document.key == made.key)
        {
            document.replace(made.version, made.content);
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
