//! Commands that change the link's settings and its baseline for comparison.

use crate::engine::compare::DiffFilter;
use crate::explain;
use crate::model::{Arch, Backend, FileKind, SuggestedFix};
use crate::toolkit::ToolkitChoice;
use crate::workbench::Workbench;
use crate::workbench::functions::DiffBaseline;
use crate::workbench::node::FileId;
use crate::workbench::subject::{ViewerTab, build_noun};

const NEVER_LINKS: &str = "The build compiles this source with no link, so there is no LTO";

impl Workbench {
    /// Sets the architecture for the link and for the GPU coverage table.
    pub fn choose_arch(&mut self, arch: Option<Arch>) {
        self.session.set_mut().arch = arch;
        if self.viewer.tab() == ViewerTab::Gpu {
            return;
        }
        self.show_edit_result();
        if !self.files.has_link() && self.project.is_none() {
            self.viewer.set_input_tab(Some(ViewerTab::Gpu));
        }
    }

    /// Toggles LTO, starting from the default if the user has not set it.
    pub fn toggle_lto(&mut self) {
        if self.session.never_links() {
            return self.show_error(NEVER_LINKS);
        }
        if !self.files.has_link() {
            return self.show_error(
                "Nothing is linked, so there is no LTO. Space links the selected file",
            );
        }
        let latest = self.link().latest();
        let by_default =
            latest.is_none_or(|output| output.plan().is_some_and(|plan| plan.wants_lto));
        self.session.set_mut().lto = Some(!self.session.set().lto.unwrap_or(by_default));
        self.show_edit_result();
    }

    /// Shows the build's output after an edit to the link set, or the selected input if nothing is
    /// built.
    pub fn show_edit_result(&mut self) {
        self.is_dirty = true;
        if self.files.has_link() || self.project.is_some() {
            self.show_output();
        } else {
            self.show_selected_input();
        }
    }

    /// Selects the nvJitLink of `toolkit`, or the driver's linker if that is `None`.
    pub fn choose_linker(&mut self, toolkit: Option<ToolkitChoice>) {
        if let Some(choice) = toolkit {
            self.session.set_mut().backend = Backend::NvJitLink;
            self.session.use_toolkit(choice);
        } else {
            self.session.set_mut().backend = Backend::Driver;
        }
        self.is_dirty = true;
    }

    /// Returns the selected problem's fix, or else the first available fix, unless a build is
    /// pending.
    pub fn available_fix(&self) -> Option<(usize, &SuggestedFix)> {
        self.problems
            .fix()
            .filter(|_| !self.session.link().is_busy())
    }

    pub fn apply_fix(&mut self) {
        let Some(fix) = self.available_fix().map(|(_, fix)| fix.clone()) else {
            return self.show_error("None of these problems has an automatic fix");
        };
        self.show_message(format!("Applied: {fix}"));
        match fix {
            SuggestedFix::Link(path) => {
                let id = self.files.open(path);
                self.files.set_enabled(id, true);
            }
            SuggestedFix::Unlink(path) => {
                let mut enabled = self.files.list().iter().filter(|file| file.is_enabled());
                if let Some(file) = enabled.rfind(|file| file.path == path) {
                    self.files.set_enabled(file.id, false);
                }
            }
            SuggestedFix::Instantiate(instance) => self.instantiate(&instance),
            SuggestedFix::Report(_) => return self.write_bug_report(),
            SuggestedFix::Lto(on) => self.session.set_mut().lto = Some(on),
            SuggestedFix::Linker(backend) => self.session.set_mut().backend = backend,
            SuggestedFix::Arch(arch) => self.session.set_mut().arch = Some(arch),
            SuggestedFix::Toolkit(root) => self.session.use_toolkit(ToolkitChoice::Folder(root)),
            SuggestedFix::Options(options) => {
                for (name, values) in options {
                    self.session.set_mut().options.set(name, values);
                }
            }
        }
        self.show_edit_result();
    }

    /// Returns a guessed instantiation of each template kernel in the sources, with its
    /// declaration.
    pub fn sample_instances(&self) -> Vec<(String, String)> {
        let latest = self.link().latest().into_iter();
        let sources = latest.flat_map(|output| output.sources());
        sources
            .flat_map(explain::sample_instances)
            .map(|(sample, location)| (sample, location.text.unwrap_or_default().trim().to_owned()))
            .collect()
    }

    /// Adds a template instantiation, and drops the last one if that failed to compile. Empty text
    /// only does the latter.
    pub fn instantiate(&mut self, instance: &str) {
        let mut all = self.session.set().options.values("instantiate").to_vec();
        all.pop_if(|_| self.session.link().is_stale());
        all.retain(|other| other != instance);
        if !instance.trim().is_empty() {
            all.push(instance.trim().to_owned());
        }
        self.session.set_mut().options.set("instantiate", all);
        self.functions.await_instance();
        self.show_edit_result();
    }

    pub fn toggle_pin(&mut self) {
        if let Some(variant) = self.chosen_variant() {
            return self.viewer.sweep_mut().pinned = variant;
        }
        if let Some(node) = self.viewer.subject().node() {
            return self.toggle_pinned_file(node.file);
        }
        let noun = build_noun(&self.session);
        match (self.functions.baseline(), self.link().last_good().cloned()) {
            (DiffBaseline::Pinned(_), _) | (_, None) => {
                self.functions.set_baseline(DiffBaseline::Previous);
                self.show_message(format!("Comparing with the previous {noun}"));
            }
            (_, Some(output)) if output.preview.is_some() => {
                self.show_error("A preview cannot be pinned")
            }
            (_, Some(output)) => {
                self.functions.set_baseline(DiffBaseline::Pinned(output));
                self.show_message(format!("Pinned: later {noun}s are compared with this one"));
            }
        }
    }

    pub fn toggle_lto_comparison(&mut self) {
        if self.session.never_links() {
            return self.show_error(NEVER_LINKS);
        }
        let is_visible = self.viewer.shows_link() && self.viewer.tab() == ViewerTab::Diff;
        let baseline = match self.functions.baseline() {
            DiffBaseline::WithoutLto if is_visible => DiffBaseline::Previous,
            _ => DiffBaseline::WithoutLto,
        };
        self.functions.set_baseline(baseline);
        self.show_output_tab(ViewerTab::Diff);
    }

    /// Pins or unpins a file. The pinned file is the old side in the Diff tab of every other file.
    fn toggle_pinned_file(&mut self, id: FileId) {
        let catalog = self.files.catalog(id);
        if catalog.is_none_or(|file| file.kind == FileKind::Source) {
            return self.show_error("Only a binary or a PTX file can be pinned");
        }
        let pins = self.files.pinned().is_none_or(|pinned| pinned.file() != id);
        self.files.pin(pins.then_some(id), DiffFilter::default());
        self.viewer.set_input_tab(pins.then_some(ViewerTab::Diff));
        self.is_dirty = true;
        self.show_message(match pins {
            true => "Pinned: other files are compared with this one",
            false => "Unpinned",
        });
    }

    pub fn swap_code(&mut self) {
        if self.viewer.tab() == ViewerTab::TritonIr {
            return self.viewer.show_next_triton_stage();
        }
        if self.viewer.swap_code_beside_source() {
            return;
        }
        match (self.viewer.subject().node(), self.files.pinned_mut()) {
            (Some(_), Some(pinned)) => pinned.toggle_sass(),
            _ => self.viewer.toggle_sass_diff(),
        }
    }
}
