//! Chooses between a compile and a link, and compares the result with the build or recording.

use std::sync::Arc;
use std::time::SystemTime;

use super::{BuildOptions, BuildOutput, BuildRequest, compiling, linking, python};
use crate::engine::object_comparison::BuiltCode;
use crate::engine::{DeviceCode, ObjectComparison, replay};
use crate::link::{LinkedCode, OpenedInputs};
use crate::model::{Arch, OptionValues};
use crate::platform::parallel;
use crate::project::RecordedTool;
use crate::store::FileStamp;
use crate::toolkit::linker::OutputKind;
use crate::toolkit::{ToolContext, ToolError, ToolProgress, Toolchain, nvrtc};

/// Compiles or links the request. Fails only if a tool is missing or the work is cancelled. A
/// failed compile or link returns an output with errors.
pub(crate) fn build(
    request: &BuildRequest,
    options: BuildOptions,
    context: ToolContext,
) -> Result<BuildOutput, ToolError> {
    build_with_early_result(request, options, context, &|_| {})
}

/// Works like [`build`], but passes a link's result to `on_unchecked` while its checks still run.
pub(super) fn build_with_early_result(
    request: &BuildRequest,
    options: BuildOptions,
    context: ToolContext,
    on_unchecked: &(dyn Fn(BuildOutput) + Sync),
) -> Result<BuildOutput, ToolError> {
    #[cfg(feature = "cli")]
    let request = &*super::real_command::with_real_commands(request, context)?;
    let is_python = request.set.only_input().is_some_and(|it| it.is_python());
    let whole_program = if is_python {
        python::compile(request, options, context)?
    } else if request.may_be_whole_program() {
        compiling::compile_whole_program(request, options, context)
    } else {
        None
    };
    let mut output = match whole_program {
        Some(output) => output,
        None if request.is_compile() && !is_python => {
            let inputs = OpenedInputs::open(&request.set, context)?;
            compiling::compile_inputs(request, inputs, options, context)?
        }
        None => linking::link(request, options, context, on_unchecked)?,
    };
    context.limits.cancel.check()?;
    replay::add_verdict(&mut output, context);
    output.object_comparison = compare_with_build(&output, context);
    context.limits.cancel.check()?;
    Ok(output)
}

/// Builds the request for each of these architectures, in their order.
pub(crate) fn build_for_each(
    request: &BuildRequest,
    architectures: &[Arch],
    context: ToolContext,
) -> Result<Vec<BuildOutput>, ToolError> {
    let outputs = parallel::map(architectures, |&arch| {
        build(&request.for_arch(Some(arch)), Default::default(), context)
    });
    outputs.into_iter().collect()
}

/// Compares the output with the build's object file, or returns `None` if there is none. The object
/// is reported as read, so that it is watched and a rebuild is noticed.
fn compare_with_build(output: &BuildOutput, context: ToolContext) -> Option<ObjectComparison> {
    let set = &output.request.set;
    let object = match output.compiled() {
        Some(compiled) => compiled.command.object.as_ref()?,
        None => set.device_link.as_ref()?.output.as_ref()?,
    };
    context.stage("comparing with the built object");
    let started = SystemTime::now();
    let texts = output.sources().iter().flat_map(|source| source.texts());
    let opened = output.files().iter().map(|file| file.path.as_path());
    let files: Vec<_> = texts.map(|(path, _)| path).chain(opened).collect();
    let has_added_options = set.options != OptionValues::default() || set.lto.is_some();
    let code = BuiltCode {
        cubin: DeviceCode::of_result(output.product.as_ref()?),
        arch: output.arch,
        sources: output.sources(),
        is_linked: !output.is_compile(),
    };
    let built = ObjectComparison::compare(&code, object, &files, has_added_options);
    let stamp = FileStamp::as_of(&built.object, started);
    (context.observer)(ToolProgress::Read(vec![(built.object.clone(), stamp)]));
    Some(built)
}

impl BuildOutput {
    /// Starts the workers that building the same request again will need.
    pub fn prepare_next(&self, toolchain: &Toolchain) {
        for source in self.sources() {
            source.prepare_next_import();
        }
        let Some(plan) = self.plan() else {
            if self.request.may_be_whole_program() && self.tool.name == RecordedTool::Nvrtc.name() {
                nvrtc::keep_ready(&self.tool.library);
            }
            return;
        };
        if !self.sources().is_empty()
            && let Ok(compiler) = toolchain.compiler_for(Some(&plan.linker))
        {
            nvrtc::keep_ready(&compiler.library);
        }
        plan.linker.keep_ready();
    }

    /// Returns the same code with line information, or the original code if it cannot be added. This
    /// takes a second link, since the line tables would otherwise end up in the user's output.
    pub fn with_source_lines(&self, context: ToolContext) -> Option<Arc<LinkedCode>> {
        let original = self.product.clone()?;
        if self.has_source_lines() || self.sources().is_empty() || self.preview.is_some() {
            return Some(original);
        }
        let mut request = self.request_as_read();
        request.set.options.add_lineinfo();
        let again = build(&request, BuildOptions::default(), context).ok();
        again.and_then(|output| output.product).or(Some(original))
    }

    /// Returns the code as built with exactly the user's options, without those added for analysis.
    pub fn user_code(
        &self,
        output: OutputKind,
        context: ToolContext,
    ) -> Result<Vec<u8>, ToolError> {
        if self.sources().iter().any(|source| source.is_for_analysis) {
            let options = BuildOptions {
                output,
                is_for_analysis: false,
                ..BuildOptions::default()
            };
            let again = build(&self.request_as_read(), options, context)?;
            return again.user_code(output, context);
        }
        if self.is_compile()
            && output != OutputKind::Cubin
            && self.python_instances().next().is_some()
            && self.is_successful()
        {
            let options = BuildOptions {
                output,
                ..BuildOptions::default()
            };
            return build(&self.request_as_read(), options, context)?.user_code(output, context);
        }
        let code = match self.link() {
            Some(link) if link.is_ready() => return link.link_for_output(output, context),
            Some(_) => None,
            None => self.compiled().and_then(|source| source.output.clone()),
        };
        code.ok_or_else(|| {
            let error = self.diagnostics.iter().find(|problem| problem.is_error());
            let reason = error.or(self.diagnostics.first());
            let message = reason.map(|it| it.message.clone()).unwrap_or_default();
            let tool = self.tool.to_string();
            ToolError::Failed { tool, message }
        })
    }
}
