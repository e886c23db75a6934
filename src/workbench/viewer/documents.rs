//! The viewer's documents: how each is built, and a cache of the recent ones with their scroll
//! positions.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use crate::listing::{Listing, TextPage};
use crate::live::JobSpawner;
use crate::model::Diagnostic;
use crate::store::FileStamp;
use crate::toolkit::{ToolContext, Toolchain};
use crate::workbench::background::{BackgroundValue, JobRunner, ObjectId};
use crate::workbench::node::InputNode;
use crate::workbench::scroll::ScrollState;
use crate::workbench::subject::ViewerTab;

/// This is enough to switch between tabs and functions without waiting, and it bounds memory use.
const CACHED_DOCUMENTS: usize = 12;

/// A document with a smaller input than this is built synchronously, so that no blank frame is
/// drawn.
const QUICK_INPUT: u64 = 256 << 10;

/// An empty toolchain, which is used until the search for toolkits has ended.
static NO_TOOLS: LazyLock<Arc<Toolchain>> = LazyLock::new(|| Arc::new(Toolchain::empty()));

/// The subject and tab in which the viewer shows a document.
#[derive(PartialEq)]
pub(super) struct DocumentPlace {
    /// The input that is shown. `None` means the build's output.
    pub node: Option<InputNode>,
    pub tab: ViewerTab,
    pub is_raw_ptx: bool,
}

/// The key that distinguishes the documents of one tab.
#[derive(PartialEq)]
pub(super) enum DocumentKey {
    Whole,
    File(PathBuf),
    Entry(usize),
    /// The output of the typed command.
    CommandLog,
    /// A problem of the typed command, by its index.
    Problem(usize),
    SymbolInFile(PathBuf, Arc<str>),
    Function(String),
    /// The PTX of a link's inputs, shown instead of the linked PTX.
    InputsPtx,
    /// A function of a comparison, by its index there.
    Change(usize),
    /// The diff of two variants of a sweep.
    Variants(usize, usize),
    Diff {
        against: &'static str,
        in_sass: bool,
    },
}

/// The inputs of a document. It is rebuilt when any of them changes.
#[derive(Clone, Default, PartialEq)]
pub(super) struct DocumentInputs {
    pub objects: Vec<ObjectId>,
    pub stamp: Option<FileStamp>,
    pub width: usize,
    /// A number for any other input, such as the pinned row of a sweep.
    pub setting: usize,
}

type ListingResult = Result<Listing, Diagnostic>;

pub(in crate::workbench) struct DocumentRequest {
    topic: DocumentKey,
    pub(super) inputs: DocumentInputs,
    /// The function to scroll to.
    pub(super) scroll_target: Option<String>,
    /// The number of bytes that `make` reads. `None` means that it runs a tool.
    input_size: Option<u64>,
    make: Box<dyn FnOnce(ToolContext) -> ListingResult + Send>,
}

impl DocumentRequest {
    /// Creates a request with no inputs. The caller adds them.
    pub(super) fn new(make: impl FnOnce(ToolContext) -> ListingResult + Send + 'static) -> Self {
        Self {
            topic: DocumentKey::Whole,
            inputs: DocumentInputs::default(),
            scroll_target: None,
            input_size: None,
            make: Box::new(make),
        }
    }

    /// Requests a listing that is built from `source`.
    pub(super) fn of<T: Send + Sync + 'static>(
        source: &Arc<T>,
        make: impl FnOnce(&T, ToolContext) -> ListingResult + Send + 'static,
    ) -> Self {
        let shared = Arc::clone(source);
        Self::new(move |context| make(&shared, context)).depends_on(Some(source))
    }

    /// Requests a report on `source`, wrapped to `width`.
    pub(super) fn page<T: Send + Sync + 'static>(
        source: &Arc<T>,
        width: usize,
        fill: impl FnOnce(&mut TextPage, &T, ToolContext) -> Result<(), Diagnostic> + Send + 'static,
    ) -> Self {
        let mut request = Self::of(source, move |source, context| {
            let mut page = TextPage::new(width);
            fill(&mut page, source, context)?;
            Ok(page.finish())
        });
        request.inputs.width = width;
        request
    }

    pub(super) fn depends_on<T: Send + Sync + 'static>(mut self, object: Option<&Arc<T>>) -> Self {
        self.inputs.objects.extend(object.map(ObjectId::of));
        self
    }

    /// Declares that building the document runs no tool, and reads about this many bytes.
    pub(super) fn without_tools(self, bytes: u64) -> Self {
        let input_size = Some(bytes);
        Self { input_size, ..self }
    }

    pub(super) fn about(self, topic: DocumentKey) -> Self {
        Self { topic, ..self }
    }

    pub(super) fn scrolled_to(self, function: Option<&str>) -> Self {
        let scroll_target = function.map(str::to_owned);
        Self {
            scroll_target,
            ..self
        }
    }
}

pub(crate) struct ViewerDocument {
    /// The document's cache key, which stays the same when its inputs change.
    id: (DocumentPlace, DocumentKey),
    content: BackgroundValue<DocumentInputs, Listing>,
    pub scroll: ScrollState,
    /// The function that the document was last scrolled to.
    pub(super) scrolled_to: Option<String>,
}

impl ViewerDocument {
    /// Returns the last built content, if any. The old content stays while the new one is built.
    pub fn content(&self) -> Option<&Result<Arc<Listing>, Diagnostic>> {
        Some(self.content.last()?.1)
    }

    pub fn listing(&self) -> Option<&Arc<Listing>> {
        self.content()?.as_ref().ok()
    }

    /// Applies `change`, and keeps the cursor on the same line of the same function.
    fn update(&mut self, change: impl FnOnce(&mut BackgroundValue<DocumentInputs, Listing>)) {
        let old = self.listing().cloned();
        change(&mut self.content);
        // The command's output is followed, unless the user has scrolled away from its end.
        if self.id.1 == DocumentKey::CommandLog
            && let Some(length) = self.listing().map(|new| new.len())
            && old
                .as_ref()
                .is_none_or(|old| self.scroll.cursor + 1 >= old.len())
        {
            self.scroll.cursor = length.saturating_sub(1);
        }
        if let (Some(old), Some(new)) = (old, self.listing())
            && !Arc::ptr_eq(&old, new)
            && let Some((function, old_start)) = old.function_at(self.scroll.cursor)
            && let Some(new_start) = new.first_line_of(function)
        {
            let moved = new_start.cast_signed() - old_start.cast_signed();
            self.scroll.cursor = self.scroll.cursor.saturating_add_signed(moved);
            self.scroll.top = self.scroll.top.saturating_add_signed(moved);
        }
    }
}

/// The recent documents. The current one is at the front, and only that one may be loading.
#[derive(Default)]
pub(super) struct DocumentCache(VecDeque<ViewerDocument>);

impl DocumentCache {
    pub fn current(&self) -> Option<&ViewerDocument> {
        self.0.front()
    }

    pub fn current_mut(&mut self) -> Option<&mut ViewerDocument> {
        self.0.front_mut()
    }

    pub fn is_loading(&self) -> bool {
        self.current()
            .is_some_and(|document| document.content.is_running())
    }

    /// Makes the requested document the current one, and rebuilds it if it is outdated.
    pub fn show(
        &mut self,
        place: DocumentPlace,
        request: DocumentRequest,
        toolchain: Option<&Arc<Toolchain>>,
        jobs: &JobSpawner,
    ) {
        let id = (place, request.topic);
        let index = self.0.iter().position(|document| document.id == id);
        if index != Some(0) {
            self.stop_loading();
        }
        let cached = index.and_then(|index| self.0.remove(index));
        let mut document = cached.unwrap_or_else(|| ViewerDocument {
            id,
            content: BackgroundValue::default(),
            scroll: ScrollState::default(),
            scrolled_to: None,
        });
        let runner = JobRunner {
            toolchain: toolchain.unwrap_or(&NO_TOOLS),
            jobs,
        };
        document.update(|content| match request.input_size {
            Some(..QUICK_INPUT) => content.compute_now(request.inputs, runner, request.make),
            None if toolchain.is_none() => content.stop(),
            _ => content.request(request.inputs, runner, request.make),
        });
        self.0.push_front(document);
        self.0.truncate(CACHED_DOCUMENTS);
    }

    pub fn stop_loading(&mut self) {
        if let Some(document) = self.current_mut() {
            document.content.stop();
        }
    }

    pub fn receive(&mut self) {
        if let Some(document) = self.current_mut() {
            document.update(BackgroundValue::receive);
        }
    }
}
