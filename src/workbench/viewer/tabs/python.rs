//! The tab with the stages of Triton's compiler.

use std::sync::Arc;

use super::context::ViewContext;
use crate::engine::BuildOutput;
use crate::listing;
use crate::workbench::viewer::documents::{DocumentKey, DocumentRequest};
use crate::workbench::viewer::view::{TabView, ViewContent};

/// The file extension and the name of each stage.
const STAGES: [(&str, &str); 3] = [
    ("ttir", "Triton IR"),
    ("ttgir", "Triton GPU IR"),
    ("llir", "LLVM IR"),
];

pub(super) fn has_stages(output: &BuildOutput) -> bool {
    output.python_instances().any(|it| !it.stages.is_empty())
}

pub(super) fn stage(context: &ViewContext, output: &Arc<BuildOutput>, view: &mut TabView) {
    let position = context.viewer.triton_stage;
    let [(stage, name), (_, next)] = [0, 1].map(|step| STAGES[(position + step) % STAGES.len()]);
    let selected = context.functions.selected_name();
    let instance = output
        .python_instances()
        .find(|it| Some(&*it.symbol) == selected);
    let Some((instance, text)) = instance.and_then(|it| Some((it, it.stages.get(stage)?.clone())))
    else {
        view.content = ViewContent::empty("This function has no Triton IR", "Press 3 for its PTX.");
        return;
    };
    view.banner = Some(format!("{name}; v shows {next}"));
    let size = text.len() as u64;
    let request = DocumentRequest::of(output, move |_, _| Ok(listing::compiler_ir(&text)));
    let topic = DocumentKey::Function(format!("{}.{stage}", instance.symbol));
    view.content = ViewContent::Document(request.without_tools(size).about(topic));
}
