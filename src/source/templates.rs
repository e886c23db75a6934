//! Reads the names of templates' parameters. It scans only the text after each `template`, because
//! a build's headers may be megabytes.

use std::collections::HashSet;

use memchr::memmem;

use super::ScannedSource;
use super::lexer::{group, split_list, words};
use crate::model::instances::TemplateParameters;
use crate::model::name::is_word;

/// A template whose name does not come within this many bytes is passed over.
const MAX_HEAD_LENGTH: usize = 8192;
/// A parameter that ends in one of these words has no name.
#[rustfmt::skip]
const TYPE_WORDS: [&str; 10] = [
    "typename", "class", "auto", "bool", "char", "short", "int", "long", "unsigned", "type",
];

/// A function-like macro whose body declares a template.
struct TemplateMacro<'a> {
    name: &'a str,
    parameters: Vec<&'a str>,
    body: &'a str,
}

/// Finds the parameters of the `wanted` templates, also of those that a macro declares.
pub(crate) fn template_parameters(texts: &[&str], wanted: &HashSet<&str>) -> TemplateParameters {
    let mut found = TemplateParameters::default();
    if wanted.is_empty() {
        return found;
    }
    let mut macros = Vec::new();
    for text in texts {
        for at in whole_words(text, "template") {
            add_declaration(&text[at..], wanted, &mut found);
        }
        let defined = memmem::find_iter(text.as_bytes(), "#define");
        macros.extend(defined.filter_map(|at| TemplateMacro::at(&text[at + "#define".len()..])));
    }
    macros.retain(TemplateMacro::takes_the_name);
    for definition in &macros {
        for text in texts {
            for at in whole_words(text, definition.name) {
                if let Some((list, _)) = group(&text[at + definition.name.len()..], '(', ')') {
                    add_declaration(&definition.expand(list), wanted, &mut found);
                }
            }
        }
    }
    found
}

fn whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    memmem::find_iter(text.as_bytes(), word).filter(move |&at| {
        !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word)
    })
}

/// Adds the template that is declared at the start of `text`, if it is wanted.
fn add_declaration(text: &str, wanted: &HashSet<&str>, found: &mut TemplateParameters) {
    let start = &text.as_bytes()[..text.len().min(MAX_HEAD_LENGTH)];
    let Some(end) = memchr::memchr2(b';', b'{', start) else {
        return;
    };
    let head = &text[..end];
    // A name with arguments is a use or a specialization, whose parameters are not the template's.
    let declares = |name: &str| whole_words(head, name).any(|at| !has_arguments(head, at, name));
    if !words(head).any(|word| wanted.contains(word) && declares(word)) {
        return;
    }
    let is_definition = start[end] == b'{';
    let Some(item) = ScannedSource::new(&format!("{head};")).items().pop() else {
        return;
    };
    let (Some(name), Some(list)) = (item.names.last(), &item.template_parameters) else {
        return;
    };
    // The parameters before `Class<T>::member` are those of the class.
    let is_member = head.contains(&format!(">::{name}"));
    if !wanted.contains(name.as_str()) || !declares(name) || is_member {
        return;
    }
    let mut names = Vec::new();
    let mut has_pack = false;
    for parameter in split_list(list) {
        let declared = parameter.split('=').next().unwrap_or_default().trim_end();
        has_pack |= declared.contains("...");
        if !has_pack {
            names.push(parameter_name(declared).to_owned());
        }
    }
    found.add(name, names, has_pack, is_definition);
}

fn has_arguments(head: &str, at: usize, name: &str) -> bool {
    head[at + name.len()..].trim_start().starts_with('<')
}

/// Returns the `N` of `std::size_t N`, or nothing for a parameter without a name.
fn parameter_name(declared: &str) -> &str {
    let (kind, name) = declared.split_at(declared.trim_end_matches(is_word).len());
    let is_type = kind.trim().is_empty() || kind.ends_with("::") || TYPE_WORDS.contains(&name);
    if is_type { "" } else { name }
}

impl<'a> TemplateMacro<'a> {
    /// Reads the definition that follows a `#define`.
    fn at(text: &'a str) -> Option<Self> {
        let mut lines = text.split_inclusive('\n');
        let mut length = 0;
        loop {
            let line = lines.next().unwrap_or_default();
            length += line.len();
            if !line.trim_end().ends_with('\\') {
                break;
            }
        }
        let (name, rest) = text[..length].trim_start().split_once('(')?;
        let (parameters, body) = rest.split_once(')')?;
        let is_name = !name.is_empty() && name.chars().all(is_word);
        Some(Self {
            name,
            parameters: split_list(parameters).collect(),
            body: &body[body.find("template").filter(|_| is_name)?..],
        })
    }

    /// Returns whether an argument of the macro names a function, as it does in a kernel's macro.
    fn takes_the_name(&self) -> bool {
        let head = self.body.split(['{', ';']).next().unwrap_or_default();
        let is_called = |name: &&str| head.contains(&format!(" {name}("));
        self.parameters.iter().any(is_called)
    }

    fn expand(&self, list: &str) -> String {
        let arguments: Vec<_> = split_list(list).collect();
        let mut text = String::new();
        for piece in self.body.split_inclusive(|letter| !is_word(letter)) {
            let word = piece.trim_end_matches(|letter| !is_word(letter));
            let parameter = if word == "__VA_ARGS__" { "..." } else { word };
            match self.parameters.iter().position(|it| *it == parameter) {
                Some(at) if parameter == "..." => {
                    text += &arguments.get(at..).unwrap_or_default().join(", ");
                }
                Some(at) => text += arguments.get(at).unwrap_or(&""),
                None => text += word,
            }
            text += &piece[word.len()..];
        }
        text.replace('\\', " ") + ";"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str, template: &str, count: usize) -> String {
        let found = template_parameters(&[text], &HashSet::from([template]));
        let names = (0..count).map(|index| found.name_of(template, count, index).unwrap_or("-"));
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn reads_the_parameters_of_kernels_and_classes() {
        let text = "template <class, int> struct Tile;
            template <class T, // The element.
                      std::size_t Rows = 4> struct Tile : Base<T> {};
            template <class U> struct Tile<U, 1> {};
            template <int N, bool, class... Rest>
            __global__ void __launch_bounds__(N) k(Tile<int, N> tile) {}";
        assert_eq!(names(text, "Tile", 2), "T Rows");
        assert_eq!(names(text, "k", 4), "N - - -");
    }

    #[test]
    fn reads_a_kernel_that_a_macro_declares() {
        let text = "#define KERNEL(name, ...) \\\n template <typename Traits, __VA_ARGS__> \\\n \
                    __global__ void name(const Params p)\n\
                    KERNEL(forward, bool Causal, int Splits) { run(p); }";
        assert_eq!(names(text, "forward", 3), "Traits Causal Splits");
    }

    #[test]
    fn overloads_that_disagree_give_no_name() {
        let text = "template <int A, int B> void k() {} template <int A, int C> void k(int) {}";
        assert_eq!(names(text, "k", 2), "A -");
    }
}
