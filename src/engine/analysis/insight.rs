//! The studies of a result or of one function, with all that a screen needs to show them.

use std::collections::HashMap;
use std::sync::Arc;

use super::sources::SourceTexts;
use super::study::{Study, is_users, study, study_entry};
use crate::code::Place;
use crate::engine::Report;
use crate::inspect::EntryRef;
use crate::link::LinkedCode;
use crate::model::{Code, Diagnostic, Function, name};
use crate::toolkit::Context;

#[derive(Default)]
pub(crate) struct Insight {
    pub studies: Vec<Study>,
    /// The source lines that the studies name.
    lines: HashMap<Place, String>,
    /// By the stable name of a function, the findings at each offset.
    marks: HashMap<String, HashMap<u32, Code>>,
}

impl Insight {
    fn new(studies: Vec<Study>, sources: &SourceTexts) -> Self {
        let places = studies.iter().flat_map(|study| study.profile.lines.keys());
        let lines = places
            .filter_map(|place| Some((place.clone(), sources.line(place)?)))
            .collect();
        let marks_of = |study: &Study| {
            let findings = study.findings.iter().rev();
            let marks = findings.flat_map(|found| {
                found
                    .offsets
                    .iter()
                    .map(|&offset| (offset, found.diagnostic.code))
            });
            (
                name::stable(&study.function.name).to_string(),
                marks.collect(),
            )
        };
        Self {
            marks: studies.iter().map(marks_of).collect(),
            studies,
            lines,
        }
    }

    pub fn of_function(
        entry: EntryRef,
        function: &str,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let sources = SourceTexts::default();
        let studies = study_entry(entry, &|own| own.name == function, &sources, context)?;
        Ok(Self::new(studies, &sources))
    }

    /// Source lines may take a second link, so they are got only for findings, or with `needs_lines`.
    pub fn of_link(
        report: &Report,
        only: Option<&str>,
        needs_lines: bool,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let (sources, only) = (SourceTexts::of(report), only.map(name::stable));
        let is_wanted = |function: &Function| match &only {
            Some(only) => name::stable(&function.name) == *only,
            None => is_users(function),
        };
        let read = |code: &LinkedCode| {
            study(
                &code.cubin,
                report.plan().arch,
                &is_wanted,
                &sources,
                context,
            )
        };
        let Some(shipped) = &report.product else {
            return Ok(Self::default());
        };
        let mut studies = (!needs_lines).then(|| read(shipped)).transpose()?;
        if studies
            .as_ref()
            .is_none_or(|all| all.iter().any(|study| !study.findings.is_empty()))
        {
            let lined = report
                .with_source_lines(context)
                .filter(|lined| lined.has_same_machine_code(shipped));
            if let Some(lined) = lined.filter(|lined| !Arc::ptr_eq(lined, shipped)) {
                studies = Some(read(&lined)?);
            }
        }
        Ok(Self::new(
            studies.map_or_else(|| read(shipped), Ok)?,
            &sources,
        ))
    }

    pub fn study(&self, function: &str) -> Option<&Study> {
        let wanted = name::stable(function);
        self.studies
            .iter()
            .find(|study| name::stable(&study.function.name) == wanted)
    }

    pub fn line(&self, place: &Place) -> Option<String> {
        self.lines.get(place).cloned()
    }

    /// The finding that the instruction at this offset shows.
    pub fn mark(&self, function: &str, offset: u32) -> Option<Code> {
        self.marks
            .get(&*name::stable(function))?
            .get(&offset)
            .copied()
    }
}
