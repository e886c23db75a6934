//! The names of templates' parameters, which only the source has.

use std::collections::HashMap;

/// The parameter lists that the sources declare, by the template's unqualified name.
#[derive(Debug, Default)]
pub(crate) struct TemplateParameters(HashMap<String, Vec<DeclaredParameters>>);

#[derive(Debug)]
struct DeclaredParameters {
    /// The names before any pack. An unnamed parameter has an empty one.
    names: Vec<String>,
    has_pack: bool,
    is_definition: bool,
}

impl TemplateParameters {
    pub fn add(&mut self, template: &str, names: Vec<String>, has_pack: bool, is_definition: bool) {
        let declared = DeclaredParameters {
            names,
            has_pack,
            is_definition,
        };
        let known = self.0.entry(template.to_owned()).or_default();
        known.push(declared);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Names one of an instance's `count` arguments, unless templates of that name disagree on it.
    pub fn name_of(&self, template: &str, count: usize, index: usize) -> Option<&str> {
        let mut fitting: Vec<_> = self.0.get(template)?.iter().collect();
        fitting.retain(|it| it.names.len() == count || (it.has_pack && it.names.len() < count));
        if fitting.iter().any(|it| it.is_definition) {
            fitting.retain(|it| it.is_definition);
        }
        let name = fitting.first()?.names.get(index)?;
        let is_agreed = fitting.iter().all(|it| it.names.get(index) == Some(name));
        (is_agreed && !name.is_empty()).then_some(name)
    }
}
