//! Cuts a preprocessed translation unit down to one kernel and the declarations that it can reach.
//!
//! Host functions lose their bodies, so that they instantiate no other kernel. What is left is
//! followed by name, without regard to scope, which keeps too much rather than too little.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::cuts::{self, TextCut};
use super::declarations::{CppDeclaration, TokenList, is_identifier};
use super::lexer::words;

/// The compiler looks these up by itself.
#[rustfmt::skip]
const IMPLICIT_NAMES: [&str; 18] = [
    "dim3", "uint3", "threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize", "size_t",
    "initializer_list", "tuple_size", "tuple_element", "get", "align_val_t", "strong_ordering",
    "partial_ordering", "weak_ordering", "begin", "end",
];

/// Device code may need the body of a function that has one of these words.
const DEVICE_MARKS: [&str; 2] = ["device", "__device__"];
const KERNEL_MARKS: [&str; 2] = ["global", "__global__"];
const COMPILE_TIME_MARKS: [&str; 3] = ["constexpr", "consteval", "auto"];

pub(crate) struct KernelExcerpt {
    /// Every line keeps its file and its number.
    pub text: String,
    /// How many kernels or kernel templates of that name are defined.
    pub overloads: usize,
}

/// Keeps the kernels called `kernel`, and what they and the words of `signature` need.
pub(crate) fn kernel_excerpt(preprocessed: &str, kernel: &str, signature: &str) -> KernelExcerpt {
    let list = TokenList::new(preprocessed);
    let declarations = list.declarations();
    let mut cutter = ExcerptCutter {
        list: &list,
        kernel,
        classes: HashSet::new(),
        device_prototypes: HashSet::new(),
    };
    cutter.survey(&declarations);
    let kept = cutter.reachable(&declarations, signature);
    let mut cuts = Vec::new();
    for declaration in &declarations {
        cutter.add_cuts(declaration, &kept, &mut cuts);
    }
    let overloads = declarations.iter().filter(|it| cutter.defines_kernel(it));
    KernelExcerpt {
        text: cuts::apply(preprocessed, &cuts),
        overloads: overloads.count(),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum UsedName<'a> {
    Global(&'a str),
    Member(&'a str),
}

/// The declarations that are known to be needed, and those that wait for a name to be used.
#[derive(Default)]
struct ReachQueue<'a> {
    used: HashSet<UsedName<'a>>,
    /// Each declaration with the number of its names that are still unused.
    conditions: Vec<(&'a CppDeclaration<'a>, usize)>,
    waiting: HashMap<UsedName<'a>, Vec<usize>>,
    needed: Vec<&'a CppDeclaration<'a>>,
}

impl<'a> ReachQueue<'a> {
    /// Makes the declaration needed once all of `names` are used.
    fn need_after(&mut self, declaration: &'a CppDeclaration<'a>, mut names: Vec<UsedName<'a>>) {
        names.retain(|name| !self.used.contains(name));
        if names.is_empty() {
            return self.needed.push(declaration);
        }
        for &name in &names {
            self.waiting
                .entry(name)
                .or_default()
                .push(self.conditions.len());
        }
        self.conditions.push((declaration, names.len()));
    }

    fn mark_used(&mut self, name: UsedName<'a>) {
        if !self.used.insert(name) {
            return;
        }
        for condition in self.waiting.remove(&name).unwrap_or_default() {
            let (declaration, missing) = &mut self.conditions[condition];
            *missing -= 1;
            if *missing == 0 {
                self.needed.push(declaration);
            }
        }
        if let UsedName::Global(name) = name {
            self.mark_used(UsedName::Member(name));
        }
    }
}

struct ExcerptCutter<'a> {
    list: &'a TokenList<'a>,
    kernel: &'a str,
    /// The classes that are defined at namespace scope.
    classes: HashSet<&'a str>,
    /// The classes and names of the functions that are declared for the device. Their definitions
    /// need not repeat that.
    device_prototypes: HashSet<(Option<&'a str>, &'a str)>,
}

impl<'a> ExcerptCutter<'a> {
    fn survey(&mut self, declarations: &[CppDeclaration<'a>]) {
        for declaration in declarations {
            if declaration.is_class {
                self.classes.extend(declaration.names.first());
            }
            let class = declaration.names.first().copied();
            let members = declaration.members.iter().map(|member| (class, member));
            for (class, function) in members.chain([(None, declaration)]) {
                if function.parameters.is_some()
                    && function.body.is_none()
                    && self.has_mark(function, &DEVICE_MARKS)
                {
                    let names = function.names.iter().map(|&name| (class, name));
                    self.device_prototypes.extend(names);
                }
            }
        }
    }

    fn has_mark(&self, declaration: &CppDeclaration, marks: &[&str]) -> bool {
        let extent = &declaration.extent;
        let end = declaration.body.as_ref().map_or(extent.end, |it| it.start);
        let head = &self.list.tokens[extent.start..end];
        head.iter().any(|token| marks.contains(token))
    }

    fn defines_kernel(&self, declaration: &CppDeclaration) -> bool {
        declaration.body.is_some()
            && declaration.names.contains(&self.kernel)
            && self.has_mark(declaration, &KERNEL_MARKS)
    }

    /// Adds the cuts within a declaration, in order. `kept` has the first token of each needed one.
    fn add_cuts(
        &self,
        declaration: &CppDeclaration,
        kept: &HashSet<usize>,
        cuts: &mut Vec<TextCut>,
    ) {
        if !kept.contains(&declaration.extent.start) {
            let bytes = self.list.bytes(&declaration.extent);
            return cuts.push(TextCut {
                bytes,
                is_body: false,
            });
        }
        for member in &declaration.members {
            self.add_cuts(member, kept, cuts);
        }
        if let Some(body) = &declaration.body
            && self.has_unneeded_body(declaration)
        {
            let bytes = self.list.bytes(body);
            cuts.push(TextCut {
                bytes,
                is_body: true,
            });
        }
    }

    /// Returns true for the definition of a host function or of another kernel.
    fn has_unneeded_body(&self, function: &CppDeclaration) -> bool {
        let mut names = function.names.iter();
        function.body.is_some()
            && !self.has_mark(function, &DEVICE_MARKS)
            && !self.has_mark(function, &COMPILE_TIME_MARKS)
            && !names.any(|name| self.device_prototypes.contains(&(function.qualifier, name)))
            && !self.defines_kernel(function)
    }

    /// Tells the queue when a declaration at namespace scope is needed.
    fn enqueue_global(&self, declaration: &'a CppDeclaration<'a>, queue: &mut ReachQueue<'a>) {
        let tokens = &self.list.tokens[declaration.extent.clone()];
        let mut owner = declaration.qualifier;
        match tokens {
            ["using", "namespace", ..] => return queue.need_after(declaration, Vec::new()),
            ["using", ..] => owner = None,
            ["static_assert", ..] | ["extern", "template", ..] => return,
            // An explicit instantiation would generate other instances.
            ["template", next, ..] if *next != "<" => return,
            _ => {}
        }
        // A qualified name has been declared before, and cannot be declared again without a body.
        if owner.is_some() && self.has_unneeded_body(declaration) {
            return;
        }
        let is_variable = declaration.parameters.is_none() && !declaration.is_class;
        let mut required = self.classes_in(declaration, declaration.template_arguments.clone());
        if let Some(owner) = owner.filter(|owner| self.classes.contains(owner)) {
            required.push(UsedName::Global(owner));
            required.extend(declaration.names.first().map(|name| UsedName::Member(name)));
            queue.need_after(declaration, required);
        } else if declaration.is_operator {
            let parameters = declaration.parameters.clone().unwrap_or_default();
            queue.need_after(declaration, self.classes_in(declaration, parameters));
        } else if is_variable && tokens.windows(3).any(|it| it == ["(", "constant", ")"]) {
            // A constant's place in its bank depends on those before it.
            queue.need_after(declaration, Vec::new());
        } else {
            for name in &declaration.names {
                queue.need_after(
                    declaration,
                    [&required[..], &[UsedName::Global(name)]].concat(),
                );
            }
        }
    }

    /// Tells the queue when a member of a needed class is needed. Only a function that adds nothing
    /// to the class's layout can be left out.
    fn enqueue_member(&self, member: &'a CppDeclaration<'a>, queue: &mut ReachQueue<'a>) {
        // Some friends are valid only as definitions.
        if self.has_mark(member, &["friend"]) && self.has_unneeded_body(member) {
            return;
        }
        let is_optional = member.parameters.is_some()
            && !self.has_mark(
                member,
                &["virtual", "override", "final", "typedef", "using"],
            )
            && (member.body.is_some() || member.template_parameters.is_some());
        let name = member.names.first().filter(|_| is_optional);
        queue.need_after(member, Vec::from_iter(name.map(|it| UsedName::Member(it))));
    }

    /// Returns the classes that a specialization or an operator is for. Code that names none of
    /// them cannot select it.
    fn classes_in(&self, declaration: &CppDeclaration, range: Range<usize>) -> Vec<UsedName<'a>> {
        let own = declaration.template_parameters.clone().unwrap_or_default();
        let own: HashSet<&str> = self.list.tokens[own].iter().copied().collect();
        let mut classes = Vec::new();
        let mut depth = 0;
        for at in range {
            let token = self.list.get(at);
            depth += i32::from(matches!(token, "<" | "(")) - i32::from(matches!(token, ">" | ")"));
            if depth == 1 && self.classes.contains(token) && !own.contains(token) {
                let before = self.list.get(at - 1);
                let is_parameter_name = matches!(before, "&" | "*" | ">")
                    || (is_identifier(before) && !matches!(before, "const" | "volatile"));
                classes.extend((!is_parameter_name).then_some(UsedName::Global(token)));
            } else if depth == 1 && token == "::" && self.list.get(at - 1) == ">" {
                // A trait, as in `enable_if<..>::type`, stands for some other type.
                classes.pop();
            }
        }
        classes
    }

    /// Returns the first token of each needed declaration. No declaration is visited twice.
    fn reachable(
        &self,
        declarations: &'a [CppDeclaration<'a>],
        signature: &'a str,
    ) -> HashSet<usize> {
        let mut queue = ReachQueue::default();
        for declaration in declarations {
            self.enqueue_global(declaration, &mut queue);
        }
        for name in words(signature).chain(IMPLICIT_NAMES) {
            queue.mark_used(UsedName::Global(name));
        }
        let mut kept = HashSet::new();
        while let Some(declaration) = queue.needed.pop() {
            if !kept.insert(declaration.extent.start) {
                continue;
            }
            let Range { mut start, mut end } = declaration.extent;
            if let Some(body) = &declaration.body
                && self.has_unneeded_body(declaration)
            {
                end = body.start;
            }
            for member in &declaration.members {
                self.mark_names(start..member.extent.start, &mut queue);
                self.enqueue_member(member, &mut queue);
                start = member.extent.end;
            }
            self.mark_names(start..end, &mut queue);
        }
        kept
    }

    fn mark_names(&self, range: Range<usize>, queue: &mut ReachQueue<'a>) {
        for at in range.filter(|&at| is_identifier(self.list.get(at))) {
            let name = self.list.get(at);
            queue.mark_used(
                match [2, 1].map(|back| self.list.get(at.wrapping_sub(back))) {
                    [before, "."] if before != "." => UsedName::Member(name),
                    _ => UsedName::Global(name),
                },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str = "__attribute__((global)) void k(Used *p) { p->call(); *p + *p; }";

    fn excerpt(declarations: &str) -> String {
        kernel_excerpt(&format!("{declarations}\n{KERNEL}"), "k", "k(Used*)").text
    }

    #[test]
    fn what_the_kernel_cannot_reach_is_cut() {
        let text = excerpt(
            "namespace a { struct Other { int cut_1; }; }
            template <int N = 1 >= 0> struct Box { int kept_1; };
            template <> struct Box<Other> { int cut_2; };
            typedef int (*Callback)(int kept_2);
            enum { FIRST, kept_3 };
            struct Used : Box<1> {
                Used() : size{1} { cut_3(); }
                ~Used();
                virtual void unnamed(int kept_4) { cut_4(); }
                __attribute__((device)) void call();
                __attribute__((device)) void uncalled() { cut_5(); }
                Callback callback; int size = FIRST;
            };
            Used::~Used() { cut_6(); }
            void Used::call() { kept_5(); }
            constexpr int operator+(Used a, Used b) { return kept_6; }
            constexpr int operator+(Other a, Other b) { return cut_7; }
            __attribute__((constant)) int kept_7[2] = {1, 2};
            template struct Box<cut_8>;
            __attribute__((global)) void other() { cut_9(); }",
        );
        assert!(!text.contains("cut_") && text.contains(KERNEL), "{text}");
        assert_eq!(text.matches("kept_").count(), 7, "{text}");
    }

    #[test]
    fn lines_keep_their_places_and_pragmas_go_with_their_declarations() {
        let before = "# 1 \"a.h\" 1 3\n#pragma pack(1)\n#pragma nv_exec_check_disable\nint f() {\n\
                      #pragma unroll\n}\n# 7 \"k.cu\" 2\nint g();";
        let wanted = format!("# 1 \"a.h\" 3\n#pragma pack(1)\n# 8 \"k.cu\"\n{KERNEL}\n");
        assert_eq!(excerpt(before), wanted);
    }

    #[test]
    fn text_that_is_cut_short_anywhere_gives_an_excerpt() {
        let text = "template <class T> struct k : B<(1 > 2)> { enum E { a }; k() : b{1} {} \
                    int operator()(int) const; } x[2]; namespace n { ) ] } } extern \"C\" { é";
        for (at, _) in text.char_indices() {
            for part in [&text[..at], &text[at..]] {
                assert_eq!(kernel_excerpt(part, "k", "k()").overloads, 0);
            }
        }
    }
}
