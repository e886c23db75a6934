//! The analyses of a build output or of one function, with the data needed to display them.

use std::collections::HashMap;
use std::sync::Arc;

use super::function_analysis::{Study, is_users, study};
use super::source_lines::code_with_source_lines;
use super::sources::SourceTexts;
use crate::code::Place;
use crate::engine::{BuildOutput, CodeUsage, DeviceCode};
use crate::inspect::EntryRef;
use crate::model::{Code, Diagnostic, Function, name};
use crate::toolkit::Context;

#[derive(Default)]
pub(crate) struct Insight {
    pub studies: Vec<Study>,
    /// The text of the source lines that the analyses refer to.
    lines: HashMap<Place, String>,
    /// The finding at each instruction offset, keyed by the function's stable name.
    marks: HashMap<String, HashMap<u32, Code>>,
}

impl Insight {
    fn new(studies: Vec<Study>, sources: &SourceTexts) -> Self {
        let mut new = Self::default();
        for analysis in &studies {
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
        Self { studies, ..new }
    }

    pub fn of_function(
        entry: EntryRef,
        function: &str,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let sources = SourceTexts::default();
        let code = DeviceCode::of_entry(entry).used_for(CodeUsage::Browsing);
        let is_wanted = |candidate: &Function| candidate.name == function;
        let studies = study(&code, &is_wanted, &sources, context)?;
        Ok(Self::new(studies, &sources))
    }

    /// Analyzes the user's functions, or only the named one. Line information may take a second
    /// link, so it is added only if there are findings or `needs_lines` is set.
    pub fn of_link(
        output: &BuildOutput,
        only: Option<&str>,
        needs_lines: bool,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let sources = SourceTexts::of(output);
        let only = only.map(name::stable);
        let is_wanted = |function: &Function| match &only {
            Some(only) => name::stable(&function.name) == *only,
            None => is_users(function),
        };
        let Some(result) = &output.product else {
            return Ok(Self::default());
        };
        let code = DeviceCode::of_result(result);
        let mut studies = Vec::new();
        if !needs_lines {
            studies = study(&code, &is_wanted, &sources, context)?;
        }
        if needs_lines || studies.iter().any(|analysis| !analysis.findings.is_empty()) {
            let with_lines = code_with_source_lines(output, context).filter(|other| {
                !Arc::ptr_eq(other, result) && DeviceCode::of_result(other).has_same_code(&code)
            });
            if needs_lines || with_lines.is_some() {
                let code = DeviceCode::of_result(with_lines.as_ref().unwrap_or(result));
                studies = study(&code, &is_wanted, &sources, context)?;
            }
        }
        Ok(Self::new(studies, &sources))
    }

    pub fn study(&self, function: &str) -> Option<&Study> {
        let wanted = name::stable(function);
        let mut studies = self.studies.iter();
        studies.find(|analysis| name::stable(&analysis.function.name) == wanted)
    }

    pub fn line(&self, place: &Place) -> Option<String> {
        self.lines.get(place).cloned()
    }

    /// Returns the code of the finding at this instruction offset.
    pub fn mark(&self, function: &str, offset: u32) -> Option<Code> {
        let marks = self.marks.get(&*name::stable(function))?;
        marks.get(&offset).copied()
    }
}
