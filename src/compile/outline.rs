//! The declarations of a source at namespace scope, by its brackets and semicolons.
//!
//! This reads habits and is no parser. It may only suggest, or make what is checked afterwards.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let comment = r"//(?:\\\r?\n|.)*|(?s:/\*.*?\*/)";
    let literal = r#""(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\[^'\n]*|\\')'"#;
    Regex::new(&format!("{comment}|{literal}")).expect("the pattern is valid")
});

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*#(?:\\\r?\n|.)*").expect("the pattern is valid"));

/// Words with parentheses that stand in front of a function's name.
#[rustfmt::skip]
const ATTRIBUTES: [&str; 8] = [
    "__launch_bounds__", "__attribute__", "__align__", "__declspec", "__maxnreg__", "__cluster_dims__",
    "alignas", "decltype",
];

const TYPE_KEYWORDS: [&str; 4] = ["struct", "class", "union", "enum"];

pub(crate) struct Outline {
    /// The text without its comments, literals and directives. Offsets and lines hold.
    pub code: String,
    pub directives: Vec<Range<usize>>,
    pub items: Vec<Item>,
}

pub(crate) struct Item {
    pub extent: Range<usize>,
    /// What others call it by. An enumeration has many names, and an operator none.
    pub names: Vec<String>,
    pub is_function: bool,
    pub has_body: bool,
    /// What stands in front of its name, after its template's parameters.
    pub specifiers: String,
    pub template_parameters: Option<String>,
    /// The named namespaces around it, as `a::b::`.
    pub scope: String,
}

pub(crate) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let parts = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    parts.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
}

pub(super) fn blank(text: &str) -> String {
    let bytes = text.bytes();
    bytes
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
        .collect()
}

/// What the brackets at the start of `text` enclose, and what follows them.
fn group(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let inside = text.trim_start().strip_prefix(open)?;
    let (mut depth, mut parentheses) = (1, 0);
    let end = inside.find(|letter: char| {
        // `>` in parentheses compares.
        parentheses +=
            i32::from(open == '<' && letter == '(') - i32::from(open == '<' && letter == ')');
        if parentheses == 0 {
            depth += i32::from(letter == open) - i32::from(letter == close);
        }
        depth == 0
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

/// The parts of a list, split at the commas outside all brackets.
pub(crate) fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = list.split(move |letter: char| {
        depth += i32::from("<([{".contains(letter)) - i32::from(">)]}".contains(letter));
        letter == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

pub(super) fn is_macro_name(word: &str) -> bool {
    word.len() > 1 && !word.contains(char::is_lowercase)
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let bare = NOT_CODE.replace_all(text, |found: &Captures| blank(&found[0]));
        let directives = DIRECTIVE
            .find_iter(&bare)
            .map(|found| found.range())
            .collect();
        let code = DIRECTIVE
            .replace_all(&bare, |found: &Captures| blank(&found[0]))
            .into_owned();
        let items = items_of(&code);
        Self {
            code,
            directives,
            items,
        }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Item> {
        self.items
            .iter()
            .filter(|item| item.has_body && item.has("__global__"))
    }
}

fn items_of(code: &str) -> Vec<Item> {
    let (mut items, mut namespaces) = (Vec::new(), Vec::<String>::new());
    let (mut start, mut depth) = (0, 0usize);
    for (at, mark) in code.match_indices(['{', '}', '(', ')', ';']) {
        let head = code[start..at].trim_start();
        let opens_scope =
            || head.trim_end() == "extern" || words(head).take(2).any(|word| word == "namespace");
        let ends_item = match (mark, depth) {
            ("{", 0) if opens_scope() => {
                let name = head
                    .split_once("namespace")
                    .map_or("", |(_, name)| name.trim());
                namespaces.push(if name.is_empty() {
                    String::new()
                } else {
                    format!("{name}::")
                });
                start = at + 1;
                false
            }
            ("}", 0) => {
                namespaces.pop();
                start = at + 1;
                false
            }
            ("{" | "(", _) => {
                depth += 1;
                false
            }
            (";", _) => depth == 0,
            _ => {
                depth = depth.saturating_sub(1);
                mark == "}" && depth == 0 && Item::of(head, 0..0, "").is_function
            }
        };
        if ends_item {
            items.push(Item::of(
                head,
                at - head.len()..at + 1,
                &namespaces.concat(),
            ));
            start = at + 1;
        }
    }
    items
}

impl Item {
    fn of(text: &str, extent: Range<usize>, scope: &str) -> Self {
        let template = text
            .strip_prefix("template")
            .and_then(|rest| group(rest, '<', '>'));
        let declaration = template.map_or(text, |(_, rest)| rest);
        let (head, body) = declaration.split_once('{').unwrap_or((declaration, ""));
        let (bare, is_function) = up_to_name(head);
        let type_name = words(&bare).skip_while(|word| !TYPE_KEYWORDS.contains(word));
        let mut names: Vec<&str> = match words(&bare).next() {
            _ if bare.contains("operator") => Vec::new(),
            _ if is_function || body.is_empty() => words(&bare).next_back().into_iter().collect(),
            _ => type_name.chain(words(&bare).next_back()).collect(),
        };
        if !is_function {
            names.extend(words(body.rsplit_once('}').map_or("", |(_, after)| after)));
            names.extend(words(body).filter(|_| words(&bare).any(|word| word == "enum")));
        }
        names.retain(|name| !TYPE_KEYWORDS.contains(name));
        let names = names.into_iter().map(str::to_owned).collect();
        Self {
            extent,
            names,
            is_function,
            has_body: !body.is_empty(),
            template_parameters: template.map(|(parameters, _)| parameters.to_owned()),
            scope: scope.to_owned(),
            specifiers: bare.clone(),
        }
    }

    pub fn has(&self, keyword: &str) -> bool {
        words(&self.specifiers).any(|word| word == keyword)
    }

    /// A first guess at an instance, such as `gemm<float, 32>`, for the user to correct.
    pub fn sample_instance(&self) -> Option<String> {
        let name = format!("{}{}", self.scope, self.names.first()?);
        let Some(parameters) = &self.template_parameters else {
            return Some(name);
        };
        let needed = split_list(parameters).take_while(|parameter| !parameter.contains(['=', '.']));
        let arguments =
            needed.map(
                |parameter| match words(parameter).find(|word| *word != "const") {
                    Some("typename" | "class") => "float".to_owned(),
                    Some("bool") => "true".to_owned(),
                    Some(kind)
                        if ["int", "unsigned", "long", "short", "auto"].contains(&kind)
                            || kind.ends_with("_t")
                            || kind == "uint" =>
                    {
                        "32".to_owned()
                    }
                    kind => format!("{}{{}}", kind.unwrap_or_default()),
                },
            );
        Some(format!("{name}<{}>", Vec::from_iter(arguments).join(", ")))
    }
}

/// A declaration as far as its name, without attributes and template arguments, and whether a
/// function's parameters come next.
fn up_to_name(head: &str) -> (String, bool) {
    let (mut bare, mut rest) = (String::new(), head);
    while let Some(at) = rest.find(['(', '<', '=', '[', ':']) {
        bare += &rest[..at];
        rest = &rest[at..];
        let last = words(&bare).next_back().unwrap_or_default();
        let skipped = if last == "operator" {
            return (bare, true);
        } else if let Some(after) = rest.strip_prefix("::") {
            Some(after)
        } else if rest.starts_with("[[") {
            group(rest, '[', ']').map(|(_, after)| after)
        } else if rest.starts_with('<') {
            group(rest, '<', '>').map(|(_, after)| after)
        } else {
            // A macro is an attribute only if the real parameters follow it.
            let after = group(rest, '(', ')').map(|(_, after)| after);
            after.filter(|after| {
                ATTRIBUTES.contains(&last) || (is_macro_name(last) && after.contains('('))
            })
        };
        match skipped {
            Some(after) => rest = after,
            None => return (bare, rest.starts_with('(')),
        }
        bare.push(' ');
    }
    (bare + rest, false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_declaration_is_found_with_its_names() {
        let text = r#"
            #define OPEN { \
                ;
            namespace a { namespace {
            template <class T, int N, bool B = (1 > 0)>
            __global__ void __launch_bounds__(N) gemm(T *p) { if (B) { *p = '}'; } } // }
            } }
            extern "C" { __device__ int table[2] = {1, 2}; }
            struct __align__(8) Pair : Base<int> { int f() { return 1; } };
            typedef struct { int x; } Point;
            enum Color { RED };
            using Real = float;
            __device__ Pair operator+(Pair a, Pair b) { return a; }
            std::vector<int> host(int);"#;
        let outline = Outline::of(text);
        let wanted = ["gemm", "table", "Pair", "Point", "RED", "Real", "", "host"];
        assert_eq!(outline.items.len(), wanted.len());
        for (item, name) in outline.items.iter().zip(wanted) {
            assert_eq!(
                item.names.iter().any(|own| own == name),
                !name.is_empty(),
                "{name}"
            );
        }
        let kernel = outline.kernels().next().unwrap();
        assert_eq!(kernel.sample_instance().unwrap(), "a::gemm<float, 32>");
    }
}
