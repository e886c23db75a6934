//! A PTX module to routines, and to the data that they can name.

use std::collections::HashMap;
use std::ops::Range;

use super::{
    Access, Instruction, Label, Language, Meaning, Register, RegisterClass, Routine, Term, flow,
};
use crate::format::data::{Content, Datum, Digest};
use crate::format::ptx::{self, Lexer};
use crate::model::{Function, name};

/// These have no semicolon.
const LINE_DIRECTIVES: [&str; 6] = [".loc", ".file", ".version", ".target", ".address_size", "#"];
const LOCAL_SPACES: [&str; 5] = [".param", ".local", ".shared", ".const", ".global"];
#[rustfmt::skip]
const WITHOUT_RESULT: [&str; 9] =
    ["bra", "brx", "bar", "barrier", "call", "nanosleep", "pmevent", "setmaxnreg", "stackrestore"];

pub(crate) struct Module<'a> {
    text: &'a str,
    pub functions: Vec<Function>,
    pub data: Vec<Datum<'a>>,
    by_name: HashMap<&'a str, usize>,
}

impl<'a> Module<'a> {
    pub fn new(text: &'a str) -> Self {
        let functions = ptx::symbols(text).functions;
        let starts = std::iter::once(0).chain(functions.iter().map(|function| function.extent.end));
        let ends = functions
            .iter()
            .map(|function| function.extent.start)
            .chain([text.len()]);
        let outside = starts
            .zip(ends)
            .flat_map(|(start, end)| declarations(&text[start..end]));
        let declared =
            Vec::from_iter(outside.filter_map(|whole| Some((whole, variable_names(whole)?))));
        let mut by_name = HashMap::new();
        for (index, (_, names)) in declared.iter().enumerate() {
            by_name.extend(names.iter().map(|&name| (name, index)));
        }
        let data = declared
            .iter()
            .map(|(whole, names)| datum(whole, names[0], &by_name))
            .collect();
        Self {
            text,
            functions,
            data,
            by_name,
        }
    }

    pub fn text_of(&self, function: &Function) -> &'a str {
        &self.text[function.extent.clone()]
    }

    pub fn routine(&self, function: &Function) -> Routine {
        let mut reader = Reader::new(self.text_of(function), function);
        reader.read();
        reader.finish()
    }

    /// The indices of the data that it names, once for each time.
    pub fn data_of(&self, routine: &Routine) -> Vec<usize> {
        let mut named = Vec::new();
        for instruction in &routine.instructions {
            let symbols = instruction
                .terms
                .iter()
                .filter(|term| term.meaning == Meaning::Symbol);
            named.extend(
                symbols.filter_map(|term| self.by_name.get(&instruction.text[term.range.clone()])),
            );
        }
        named
    }
}

/// The statements between two functions.
fn declarations(text: &str) -> Vec<&str> {
    let (mut tokens, mut found, mut start) = (Lexer::new(text), Vec::new(), None);
    while let Some(token) = tokens.next() {
        match token {
            _ if start.is_none() && LINE_DIRECTIVES.contains(&token) => tokens.skip_line(),
            "{" => {
                tokens.skip_block();
                start.take_if(|&mut start: &mut usize| text[start..].starts_with(".section"));
            }
            ";" => found.extend(
                start
                    .take()
                    .map(|start| &text[start..tokens.position() - 1]),
            ),
            _ => _ = start.get_or_insert(tokens.position() - token.len()),
        }
    }
    found
}

/// `None` if the statement declares a function, or nothing.
fn variable_names(statement: &str) -> Option<Vec<&str>> {
    let head = Vec::from_iter(Lexer::new(statement).take_while(|&token| token != "="));
    let is_function = head
        .iter()
        .any(|token| matches!(*token, ".func" | ".entry"));
    let mut names = Vec::from_iter(
        head.iter()
            .copied()
            .filter(|token| ptx::is_identifier(token)),
    );
    // `.alias a, b` says what `a` is.
    names.truncate(if head.contains(&".alias") {
        1
    } else {
        usize::MAX
    });
    (!is_function && !names.is_empty()).then_some(names)
}

fn datum<'a>(statement: &'a str, own_name: &str, by_name: &HashMap<&str, usize>) -> Datum<'a> {
    let (mut spelled, mut pointers) = (String::with_capacity(statement.len()), Vec::new());
    for token in Lexer::new(statement) {
        if ptx::is_identifier(token) {
            spelled += &name::stable(token);
            pointers.extend(by_name.get(token).filter(|_| token != own_name));
        } else {
            spelled += token;
        }
    }
    Datum {
        name: own_name.to_owned(),
        is_variable: !name::is_made_up(own_name) && !statement.starts_with(".extern"),
        content: Content::Declaration(statement),
        digest: Digest::of(spelled),
        pointers,
        in_bank: None,
    }
}

/// What a name stands for between a pair of braces.
#[derive(Clone, Copy)]
enum Binding<'a> {
    /// With how it was declared. `%r<9>` stands for all that start with `%r`.
    Declared(&'a str),
    Label(usize),
}

#[derive(Default)]
struct Scope<'a> {
    outer: Option<usize>,
    names: HashMap<&'a str, Binding<'a>>,
    families: HashMap<&'a str, &'a str>,
}

struct Reader<'a> {
    text: &'a str,
    tokens: Lexer<'a>,
    routine: Routine,
    scopes: Vec<Scope<'a>>,
    scope: usize,
    /// For each instruction its scope and its names, which may be of labels that come later.
    uses: Vec<(usize, Vec<Range<usize>>)>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, function: &Function) -> Self {
        let routine = Routine {
            is_kernel: function.kernel,
            ..Routine::new(&function.name, Language::Ptx)
        };
        let scopes = vec![Scope::default()];
        Self {
            text,
            tokens: Lexer::new(text),
            routine,
            scopes,
            scope: 0,
            uses: Vec::new(),
        }
    }

    fn read(&mut self) {
        self.read_head();
        while let Some(token) = self.tokens.next() {
            match token {
                "{" => {
                    let outer = Some(std::mem::replace(&mut self.scope, self.scopes.len()));
                    self.scopes.push(Scope {
                        outer,
                        ..Scope::default()
                    });
                }
                "}" => self.scope = self.scopes[self.scope].outer.unwrap_or(0),
                ";" => {}
                _ if LINE_DIRECTIVES.contains(&token) => self.tokens.skip_line(),
                _ if self.is_at_colon() => self.add_label(token),
                _ => {
                    let rest = self.tokens.by_ref().take_while(|&token| token != ";");
                    let statement = Vec::from_iter(std::iter::once(token).chain(rest));
                    self.declare(&statement);
                    if token != ".reg" {
                        self.add(&statement);
                    }
                }
            }
        }
    }

    /// A line for the name and for each parameter, so that a diff can point at one.
    fn read_head(&mut self) {
        let head = Vec::from_iter(self.tokens.by_ref().take_while(|&token| token != "{"));
        for piece in head.split_inclusive(|&token| matches!(token, "(" | ")" | ",")) {
            self.declare(piece);
            self.add(piece);
        }
    }

    /// Not at the `::` of `ld.shared::cta`.
    fn is_at_colon(&self) -> bool {
        let mut ahead = self.tokens.clone();
        ahead.next() == Some(":") && ahead.next() != Some(":")
    }

    fn add_label(&mut self, name: &'a str) {
        self.tokens.next();
        let at = self.routine.instructions.len();
        self.scopes[self.scope]
            .names
            .insert(name, Binding::Label(at));
        self.routine.labels.push(Label {
            name: name.to_owned(),
            at,
            starts_function: false,
        });
    }

    fn declare(&mut self, statement: &[&'a str]) {
        let directives = Vec::from_iter(
            statement
                .iter()
                .copied()
                .take_while(|token| !ptx::is_identifier(token)),
        );
        let is_register = directives.contains(&".reg");
        if !is_register && !directives.iter().any(|token| LOCAL_SPACES.contains(token)) {
            return;
        }
        // The declarations of all but registers are statements, and compared as such.
        let kind = directives
            .last()
            .copied()
            .filter(|_| is_register)
            .unwrap_or_default();
        let scope = &mut self.scopes[self.scope];
        let head = Vec::from_iter(statement.iter().copied().take_while(|&token| token != "="));
        for (place, &name) in head
            .iter()
            .enumerate()
            .filter(|(_, token)| ptx::is_identifier(token))
        {
            if head.get(place + 1) == Some(&"<") {
                scope.families.insert(name, kind);
            } else {
                scope.names.insert(name, Binding::Declared(kind));
            }
        }
    }

    fn add(&mut self, statement: &[&'a str]) {
        let start_of = |token: &str| token.as_ptr().addr() - self.text.as_ptr().addr();
        let (mut text, mut names, mut previous_end) = (String::new(), Vec::new(), usize::MAX);
        for &token in statement {
            let is_apart = start_of(token) > previous_end && !matches!(token, "," | ")");
            if is_apart && !text.ends_with(['(', '@', '!']) {
                text.push(' ');
            }
            if ptx::is_identifier(token) {
                // `%v.x` is a part of the register `%v`.
                names.push(text.len()..text.len() + token.find('.').unwrap_or(token.len()));
            }
            text += token;
            previous_end = start_of(token) + token.len();
        }
        let instruction = Instruction::split(text);
        let is_opcode = |name: &Range<usize>| {
            instruction.opcode.contains(&name.start) && !instruction.text.ends_with('(')
        };
        names.retain(|name| !is_opcode(name));
        self.uses.push((self.scope, names));
        self.routine.instructions.push(instruction);
    }

    fn finish(mut self) -> Routine {
        let mut numbers: HashMap<(usize, String), u32> = HashMap::new();
        let Routine {
            instructions,
            declared,
            name: own_name,
            ..
        } = &mut self.routine;
        for (instruction, (scope, names)) in instructions.iter_mut().zip(self.uses) {
            let has_result = !WITHOUT_RESULT.contains(&instruction.mnemonic())
                && !instruction.operand(0).starts_with('[');
            let result = instruction
                .operands
                .first()
                .filter(|_| has_result)
                .cloned()
                .unwrap_or_default();
            for range in names {
                let name = &instruction.text[range.clone()];
                let meaning = match look_up(&self.scopes, scope, name) {
                    Some((_, Binding::Label(at))) => Meaning::Target(at),
                    Some((home, Binding::Declared(kind))) => {
                        let number = *numbers.entry((home, name.to_owned())).or_insert_with(|| {
                            declared.push(kind.to_owned());
                            declared.len() as u32 - 1
                        });
                        let access = if result.contains(&range.start) {
                            Access::Write
                        } else {
                            Access::Read
                        };
                        Meaning::Register {
                            register: Register {
                                class: RegisterClass::Declared,
                                number,
                            },
                            width: 1,
                            access,
                        }
                    }
                    None if name == own_name => Meaning::Target(0),
                    None => Meaning::Symbol,
                };
                instruction.terms.push(Term { range, meaning });
            }
        }
        flow::connect(&mut self.routine);
        self.routine
    }
}

/// With the scope that binds it.
fn look_up<'a>(scopes: &[Scope<'a>], innermost: usize, name: &str) -> Option<(usize, Binding<'a>)> {
    // No compiler nests deeper, and a file that does must not make each name slow.
    const DEEPEST: usize = 64;
    let stem = name
        .trim_end_matches(|last: char| last.is_ascii_digit())
        .len();
    let chain = std::iter::successors(Some(innermost), |&scope| scopes[scope].outer);
    chain.take(DEEPEST).chain([0]).find_map(|index| {
        let scope = &scopes[index];
        let in_family = || {
            (stem..name.len())
                .take(20)
                .find_map(|end| scope.families.get(&name[..end]))
        };
        let binding = scope
            .names
            .get(name)
            .copied()
            .or_else(|| in_family().map(|kind| Binding::Declared(kind)));
        Some((index, binding?))
    })
}
