//! The analyses of a build output or of one function, with the data needed to display them.

use std::collections::HashMap;
use std::sync::Arc;

use super::function_analysis::{FunctionAnalysis, analyze_functions, is_user_function};
use super::launch::AssumedLaunch;
use super::source_lines::code_with_source_lines;
use super::sources::SourceTexts;
use crate::code::CodeSourceLine;
use crate::engine::{BuildOutput, CodeUsage, DeviceCode};
use crate::inspect::EntryRef;
use crate::model::{Diagnostic, DiagnosticCode, FunctionSymbol, name};
use crate::toolkit::ToolContext;

#[derive(Default)]
pub(crate) struct CodeAnalysis {
    pub functions: Vec<FunctionAnalysis>,
    /// The text of the source lines that the analyses refer to.
    lines: HashMap<CodeSourceLine, String>,
    /// The finding at each instruction offset, keyed by the function's stable name.
    marks: HashMap<String, HashMap<u32, DiagnosticCode>>,
}

impl CodeAnalysis {
    fn new(analyses: Vec<FunctionAnalysis>, sources: &SourceTexts) -> Self {
        let mut new = Self::default();
        for analysis in &analyses {
            let places = analysis.profile.lines.keys();
            let lines = places.filter_map(|place| Some((place.clone(), sources.line(place)?)));
            new.lines.extend(lines);
            let mut marks = HashMap::new();
            for found in analysis.findings.iter().rev() {
                marks.extend(found.offsets.iter().map(|&at| (at, found.diagnostic.code)));
            }
            let function = name::stable(&analysis.function.name).to_string();
            new.marks.insert(function, marks);
        }
        Self {
            functions: analyses,
            ..new
        }
    }

    pub fn of_function(
        entry: EntryRef,
        function: &str,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let sources = SourceTexts::default().near(&[entry]);
        let code = DeviceCode::of_entry(entry).used_for(CodeUsage::Browsing);
        let is_wanted = |candidate: &FunctionSymbol| candidate.name == function;
        let analyses = analyze_functions(
            &code,
            &is_wanted,
            AssumedLaunch::default(),
            &sources,
            context,
        )?;
        Ok(Self::new(analyses, &sources))
    }

    /// Analyzes the user's functions, or only the named one.
    pub fn of_link(
        output: &BuildOutput,
        only: Option<&str>,
        needs_lines: bool,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let sources = SourceTexts::of(output);
        let only = only.map(name::stable);
        let is_wanted = |function: &FunctionSymbol| match &only {
            Some(only) => name::stable(&function.name) == *only,
            None => is_user_function(function),
        };
        let launch = AssumedLaunch::default();
        let analyses = analyze_output(output, &is_wanted, launch, needs_lines, &sources, context)?;
        Ok(Self::new(analyses, &sources))
    }

    pub fn function(&self, function: &str) -> Option<&FunctionAnalysis> {
        let wanted = name::stable(function);
        let mut analyses = self.functions.iter();
        analyses.find(|analysis| name::stable(&analysis.function.name) == wanted)
    }

    pub fn line(&self, place: &CodeSourceLine) -> Option<String> {
        self.lines.get(place).cloned()
    }

    /// Returns the code of the finding at this instruction offset.
    pub fn finding_at(&self, function: &str, offset: u32) -> Option<DiagnosticCode> {
        let marks = self.marks.get(&*name::stable(function))?;
        marks.get(&offset).copied()
    }
}

/// Analyzes the wanted functions of a build's output. Line information may take a second link, so it is
/// added only if `needs_lines` is set, if there are findings, or if it may lead to a kernel's launch.
pub(crate) fn analyze_output(
    output: &BuildOutput,
    is_wanted: &(dyn Fn(&FunctionSymbol) -> bool + Sync),
    launch: AssumedLaunch,
    needs_lines: bool,
    sources: &SourceTexts,
    context: ToolContext,
) -> Result<Vec<FunctionAnalysis>, Diagnostic> {
    let Some(result) = output.product.as_ref().filter(|it| !it.cubin.is_empty()) else {
        return Ok(Vec::new());
    };
    let code = DeviceCode::of_result(result);
    let analyze = |code: &DeviceCode| analyze_functions(code, is_wanted, launch, sources, context);
    let mut without_lines = None;
    if !needs_lines && !sources.may_have_launches() {
        let analyses = analyze(&code)?;
        if analyses.iter().all(|analysis| analysis.findings.is_empty()) {
            return Ok(analyses);
        }
        without_lines = Some(analyses);
    }
    let with_lines = code_with_source_lines(output, context).filter(|other| {
        !Arc::ptr_eq(other, result) && DeviceCode::of_result(other).has_same_code(&code)
    });
    match (with_lines, without_lines) {
        (Some(other), _) => analyze(&DeviceCode::of_result(&other)),
        (None, Some(analyses)) => Ok(analyses),
        (None, None) => analyze(&code),
    }
}
