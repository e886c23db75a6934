//! Finds a source's declarations at namespace scope, using only brackets and semicolons.

use std::ops::Range;

use super::ScannedSource;
use super::lexer::{group, is_macro_name, split_list, words};

/// No real program nests namespaces deeper. The limit keeps a file that does from being slow.
const MAX_SCOPE_DEPTH: usize = 32;

/// The attributes with parentheses that can precede a function's name.
#[rustfmt::skip]
const ATTRIBUTES: [&str; 8] = [
    "__launch_bounds__", "__attribute__", "__align__", "__declspec", "__maxnreg__", "__cluster_dims__",
    "alignas", "decltype",
];

const TYPE_KEYWORDS: [&str; 4] = ["struct", "class", "union", "enum"];

pub(crate) struct SourceItem {
    pub extent: Range<usize>,
    /// The names that the item declares. An enumeration has many, and an operator has none.
    pub names: Vec<String>,
    pub is_function: bool,
    pub has_body: bool,
    /// The declaration from after the template parameters through the name.
    pub specifiers: String,
    pub template_parameters: Option<String>,
    /// The named namespaces around the item, as in `a::b::`.
    pub scope: String,
}

impl ScannedSource {
    pub fn kernels(&self) -> Vec<SourceItem> {
        let mut items = self.items();
        items.retain(|item| item.has_body && item.has("__global__"));
        items
    }

    pub fn items(&self) -> Vec<SourceItem> {
        let mut items = Vec::new();
        let mut namespaces = Vec::new();
        let mut start = 0;
        let mut depth = 0_usize;
        // The text before an item's first brace determines whether a closing brace ends the item.
        let mut is_function = None;
        for (at, mark) in self.code.match_indices(['{', '}', '(', ')', ';']) {
            let head = &self.code[start..at];
            let is_first_brace = mark == "{" && depth == 0 && is_function.is_none();
            if is_first_brace && let Some(scope) = opened_scope(head) {
                namespaces.push(scope);
            } else if mark == "}" && depth == 0 {
                namespaces.pop();
            } else {
                if is_first_brace {
                    is_function = Some(SourceItem::of(head, 0..0, "").is_function);
                }
                match mark {
                    "{" | "(" => depth += 1,
                    "}" | ")" => depth = depth.saturating_sub(1),
                    _ => {}
                }
                if depth > 0 || !(mark == ";" || (mark == "}" && is_function == Some(true))) {
                    continue;
                }
                let text = head.trim_start();
                let scope = namespaces[..namespaces.len().min(MAX_SCOPE_DEPTH)].concat();
                items.push(SourceItem::of(text, at - text.len()..at + 1, &scope));
            }
            start = at + 1;
            is_function = None;
        }
        items
    }
}

/// Returns the qualifier, such as `a::`, that a namespace or a linkage block with this head adds.
fn opened_scope(head: &str) -> Option<String> {
    if matches!(head.trim(), "extern" | "extern_C") {
        return Some(String::new());
    }
    // Macros that expand to pragmas or to nothing may come first.
    words(head).find(|&word| word == "namespace")?;
    Some(match head.split_once("namespace")?.1.trim() {
        "" => String::new(),
        name => format!("{name}::"),
    })
}

impl SourceItem {
    fn of(text: &str, extent: Range<usize>, scope: &str) -> Self {
        let template = text.trim_start().strip_prefix("template");
        let template = template.and_then(|rest| group(rest, '<', '>'));
        let declaration = template.map_or(text, |(_, rest)| rest);
        let (head, body) = declaration.split_once('{').unwrap_or((declaration, ""));
        let (bare, is_function) = up_to_name(head);
        let mut names = Vec::new();
        if !bare.contains("operator") {
            if !is_function && !body.is_empty() {
                names.extend(words(&bare).skip_while(|word| !TYPE_KEYWORDS.contains(word)));
            }
            names.extend(words(&bare).next_back());
        }
        if !is_function {
            names.extend(words(body.rsplit_once('}').map_or("", |(_, after)| after)));
            if words(&bare).any(|word| word == "enum") {
                names.extend(words(body));
            }
        }
        names.retain(|name| !TYPE_KEYWORDS.contains(name));
        let names = names.into_iter().map(str::to_owned).collect();
        Self {
            extent,
            names,
            is_function,
            has_body: head.len() < declaration.len(),
            template_parameters: template.map(|(parameters, _)| parameters.to_owned()),
            scope: scope.to_owned(),
            specifiers: bare,
        }
    }

    pub fn has(&self, keyword: &str) -> bool {
        words(&self.specifiers).any(|word| word == keyword)
    }

    /// Guesses a template instance, such as `gemm<float, 32>`, for the user to correct.
    pub fn sample_instance(&self) -> Option<String> {
        let name = format!("{}{}", self.scope, self.names.first()?);
        let Some(parameters) = &self.template_parameters else {
            return Some(name);
        };
        let needed = split_list(parameters).take_while(|parameter| !parameter.contains(['=', '.']));
        let arguments = needed.map(|parameter| {
            let kind = words(parameter).find(|word| *word != "const");
            match kind.unwrap_or_default() {
                "typename" | "class" => "float".to_owned(),
                "bool" => "true".to_owned(),
                "int" | "uint" | "unsigned" | "long" | "short" | "auto" => "32".to_owned(),
                kind if kind.ends_with("_t") => "32".to_owned(),
                kind => format!("{kind}{{}}"),
            }
        });
        let arguments: Vec<String> = arguments.collect();
        Some(format!("{name}<{}>", arguments.join(", ")))
    }
}

/// Returns a declaration through its name, without attributes and template arguments, and whether a
/// parameter list follows.
fn up_to_name(head: &str) -> (String, bool) {
    let mut bare = String::new();
    let mut rest = head;
    while let Some(at) = rest.find(['(', '<', '=', '[', ':']) {
        bare += &rest[..at];
        let last = words(&rest[..at]).next_back().unwrap_or_default();
        rest = &rest[at..];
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
        let source = ScannedSource::new(text);
        let items = source.items();
        let wanted = ["gemm", "table", "Pair", "Point", "RED", "Real", "", "host"];
        assert_eq!(items.len(), wanted.len());
        for (item, name) in items.iter().zip(wanted) {
            let is_named = item.names.iter().any(|found| found == name);
            assert_eq!(is_named, !name.is_empty(), "{name}");
        }
        let kernel = &source.kernels()[0];
        assert_eq!(kernel.sample_instance().unwrap(), "a::gemm<float, 32>");
    }

    #[test]
    fn macros_before_a_namespace_do_not_hide_its_declarations() {
        let text = "WARNINGS_OFF PUSH(all) namespace a { struct B {}; __global__ void k() {} }";
        let kernels = ScannedSource::new(text).kernels();
        assert_eq!(kernels[0].sample_instance().unwrap(), "a::k");
    }

    #[test]
    fn a_bare_carriage_return_ends_a_comment_and_a_directive() {
        let text = "// a\r#if 0\r__global__ void a() {}\r#endif\r__global__ void b() {}";
        let kernels = ScannedSource::new(text).kernels();
        assert!(matches!(&kernels[..], [only] if only.names == ["b"]));
    }
}
