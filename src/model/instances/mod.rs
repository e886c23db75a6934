//! Labels that tell the instances of a template apart in little room.
//!
//! A name that is merely shortened may lose the one argument in which it differs from the next. So
//! every list of functions makes an [`InstanceNames`] of its names, and asks that for each label.

mod differences;
mod parameters;
mod wording;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

pub(crate) use parameters::TemplateParameters;
pub(crate) use wording::fit_arguments;

use super::{name, text};
use differences::{ArgumentDifference, FamilyShape};
use wording::LABEL_FORMS;

/// A label keeps at least this much of the function's own name, however long its arguments are.
const MIN_IDENTIFIER_WIDTH: usize = 6;
const LARGE_FAMILY: usize = 16;

/// The demangled names of a list of functions, grouped by template.
#[derive(Clone, Default)]
pub(crate) struct InstanceNames {
    members: HashMap<Arc<str>, (Arc<TemplateFamily>, usize)>,
    parameters: Arc<TemplateParameters>,
}

/// The instances and overloads that share a qualified name.
struct TemplateFamily {
    name: String,
    members: Vec<Arc<str>>,
    /// This is worked out on first use, since a screen shows few of a library's families.
    shape: OnceLock<FamilyShape>,
}

/// One function's name, with what is needed to tell it from the others of its list.
#[derive(Clone)]
pub(crate) struct InstanceLabel {
    family: Arc<TemplateFamily>,
    member: usize,
    parameters: Arc<TemplateParameters>,
}

/// The labels of instances that are listed under one heading.
pub(crate) struct GroupLabels {
    pub heading: String,
    pub arguments: Vec<String>,
}

impl InstanceNames {
    /// Groups demangled names, which may repeat.
    pub fn new<T: Into<Arc<str>>>(names: impl IntoIterator<Item = T>) -> Self {
        let names = names.into_iter().map(T::into);
        Self::of_families(names.map(|readable| (name::family(&readable), readable)))
    }

    /// Groups demangled names, each of which comes after its [`name::family`].
    pub fn of_families(names: impl Iterator<Item = (String, Arc<str>)>) -> Self {
        let mut families: HashMap<String, Vec<Arc<str>>> = HashMap::new();
        for (family, readable) in names {
            families.entry(family).or_default().push(readable);
        }
        let mut all = Self::default();
        for (name, mut members) in families {
            members.sort_unstable();
            members.dedup();
            let family = Arc::new(TemplateFamily {
                name,
                members,
                shape: OnceLock::new(),
            });
            for (position, member) in family.members.iter().enumerate() {
                let place = (Arc::clone(&family), position);
                all.members.insert(Arc::clone(member), place);
            }
        }
        all
    }

    pub fn of_symbols<'a>(symbols: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(symbols.into_iter().map(name::demangle))
    }

    /// Works out how the instances of each large family differ, which would hold up a frame.
    pub fn prepare_large_families(&self) {
        for (family, _) in self.members.values() {
            if family.members.len() >= LARGE_FAMILY {
                family
                    .shape
                    .get_or_init(|| FamilyShape::of(&family.members));
            }
        }
    }

    pub fn with_parameters(mut self, parameters: Arc<TemplateParameters>) -> Self {
        self.parameters = parameters;
        self
    }

    pub fn parameters(&self) -> &Arc<TemplateParameters> {
        &self.parameters
    }

    /// Returns the unqualified name of every template that the names instantiate, at any depth.
    pub fn templates(&self) -> HashSet<&str> {
        let mut templates = HashSet::new();
        for readable in self.members.keys() {
            for (at, _) in readable.match_indices('<') {
                let start = readable[..at].trim_end_matches(name::is_word).len();
                templates.insert(&readable[start..at]);
            }
        }
        templates
    }

    pub fn contains(&self, readable: &str) -> bool {
        self.members.contains_key(readable)
    }

    /// Returns the label of a demangled name. One that is not in the list stands alone.
    pub fn label(&self, readable: &str) -> InstanceLabel {
        let (family, member) = self.members.get(readable).cloned().unwrap_or_else(|| {
            let family = TemplateFamily {
                name: name::family(readable),
                members: vec![readable.into()],
                shape: OnceLock::new(),
            };
            (Arc::new(family), 0)
        });
        InstanceLabel {
            family,
            member,
            parameters: Arc::clone(&self.parameters),
        }
    }

    pub fn fit(&self, readable: &str, width: usize) -> String {
        self.label(readable).fit(width)
    }
}

impl InstanceLabel {
    pub fn readable(&self) -> &str {
        &self.family.members[self.member]
    }

    pub fn parameters(&self) -> &Arc<TemplateParameters> {
        &self.parameters
    }

    /// Fits the name into `width` columns, so that it differs from the other instances' labels. A
    /// width of `usize::MAX` gives the exact name.
    pub fn fit(&self, width: usize) -> String {
        self.fit_text(self.readable(), width)
    }

    /// Is like [`Self::fit`], but leaves out the function's parameters unless it is an overload.
    pub fn fit_without_parameters(&self, width: usize) -> String {
        let readable = self.readable();
        match self.shape().is_overload(self.member) {
            true => self.fit_text(readable, width),
            false => self.fit_text(name::before_parameters(readable), width),
        }
    }

    fn fit_text(&self, readable: &str, width: usize) -> String {
        let is_alone = self.family.members.len() == 1;
        if width == usize::MAX {
            return readable.to_owned();
        }
        let shortened = || name::shorten(&name::without_casts(readable), width);
        if is_alone && self.parameters.is_empty() {
            return shortened();
        }
        let differences = self.differences();
        let has_names = differences.iter().any(|it| it.parameter.is_some());
        let plain = self.shape().plain(self.member);
        let identifier = self.identifier();
        if is_alone {
            let named = format!("{identifier}<{}>", LABEL_FORMS[0].write(&differences));
            return match has_names && text::width(&named) <= width {
                true => named,
                false => shortened(),
            };
        }
        if !has_names {
            let mut complete = vec![name::without_casts(readable)];
            if !self.shape().is_overload(self.member) {
                complete.push(name::before_parameters(&complete[0]).to_owned());
                complete.push(name::before_parameters(plain).to_owned());
            }
            complete.retain(|text| text.len() <= width);
            if let Some(text) = complete.into_iter().next() {
                return text;
            }
        }

        // Bare values are marked as a selection, since they would read as the whole list.
        let (open, close) = if has_names {
            ("<", ">")
        } else {
            ("<…", "…>")
        };
        let room = width.saturating_sub(text::width(open) + text::width(close));
        let mut arguments = String::new();
        for form in LABEL_FORMS {
            arguments = form.write(&differences);
            for head in [self.family.name.as_str(), identifier] {
                if !arguments.is_empty() && text::width(head) + text::width(&arguments) <= room {
                    return format!("{head}{open}{arguments}{close}");
                }
            }
        }
        let left = room.saturating_sub(text::width(&arguments));
        if left >= MIN_IDENTIFIER_WIDTH && !arguments.is_empty() {
            let head = text::truncate(identifier, left);
            return format!("{head}{open}{arguments}{close}");
        }
        let number = self.number();
        let room = width.saturating_sub(number.len());
        let head = text::truncate(identifier, (room / 2).max(MIN_IDENTIFIER_WIDTH));
        text::truncate(&format!("{head}{open}{arguments}{close}"), room) + &number
    }

    /// Labels instances of one template for a list under a heading. All get the same form: the most
    /// telling one that fits `width`, or else the shortest.
    pub fn group(labels: &[Self], width: usize) -> GroupLabels {
        let differences: Vec<_> = labels.iter().map(Self::differences).collect();
        let mut arguments = Vec::new();
        for form in LABEL_FORMS {
            arguments = differences.iter().map(|list| form.write(list)).collect();
            if arguments.iter().all(|text| text::width(text) <= width) {
                break;
            }
        }
        for (text, label) in arguments.iter_mut().zip(labels) {
            if text.is_empty() {
                *text = label.number().trim_start().to_owned();
            }
        }
        let heading = labels.first().map(|first| first.heading(width));
        GroupLabels {
            heading: heading.unwrap_or_default(),
            arguments,
        }
    }

    /// Returns what the instances share, like `gemm<float, ·, 8>`, or else only the function's name.
    fn heading(&self, width: usize) -> String {
        let shared = self.shape().shared_text();
        match shared.contains('<') && text::width(&shared) <= width {
            true => shared,
            false => self.identifier().to_owned(),
        }
    }

    fn identifier(&self) -> &str {
        self.family.name.rsplit("::").next().unwrap_or_default()
    }

    /// Returns the mark for a label that may read like another, because it had to be cut.
    fn number(&self) -> String {
        format!(" #{}", self.member + 1)
    }

    fn shape(&self) -> &FamilyShape {
        let family = &*self.family;
        family
            .shape
            .get_or_init(|| FamilyShape::of(&family.members))
    }

    fn differences(&self) -> Vec<ArgumentDifference<'_>> {
        self.shape().differences(self.member, &self.parameters)
    }
}

#[cfg(test)]
mod tests;
