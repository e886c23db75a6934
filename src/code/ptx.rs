//! Parses a PTX module into routines, and into the data that they can refer to.

use std::collections::HashMap;
use std::ops::Range;

use super::{
    CodeLabel, CodeLanguage, Instruction, OperandTerm, Register, RegisterAccess, RegisterClass,
    Routine, TermMeaning, flow,
};
use crate::format::data::{DataContent, DataItem, Digest, DigestScheme};
use crate::format::ptx::{self, PtxLexer};
use crate::model::{FunctionSymbol, name};

/// These directives end at the line's end, without a semicolon.
const LINE_DIRECTIVES: [&str; 6] = [".loc", ".file", ".version", ".target", ".address_size", "#"];
const LOCAL_SPACES: [&str; 5] = [".param", ".local", ".shared", ".const", ".global"];
#[rustfmt::skip]
const WITHOUT_RESULT: [&str; 9] =
    ["bra", "brx", "bar", "barrier", "call", "nanosleep", "pmevent", "setmaxnreg", "stackrestore"];

pub(crate) struct PtxModule<'a> {
    text: &'a str,
    pub functions: Vec<FunctionSymbol>,
    pub data: Vec<DataItem<'a>>,
    by_name: HashMap<&'a str, usize>,
}

impl<'a> PtxModule<'a> {
    pub fn new(text: &'a str) -> Self {
        Self::with_scheme(text, DigestScheme::Current)
    }

    pub fn with_scheme(text: &'a str, scheme: DigestScheme) -> Self {
        let functions = ptx::symbols(text).functions;
        let starts = std::iter::once(0).chain(functions.iter().map(|function| function.extent.end));
        let ends = functions.iter().map(|function| function.extent.start);
        let declared: Vec<_> = starts
            .zip(ends.chain([text.len()]))
            .flat_map(|(start, end)| declarations(&text[start..end]))
            .filter_map(|whole| Some((whole, variable_names(whole)?)))
            .collect();
        let mut by_name = HashMap::new();
        for (index, (_, names)) in declared.iter().enumerate() {
            by_name.extend(names.iter().map(|&name| (name, index)));
        }
        let data = declared
            .iter()
            .map(|(whole, names)| datum(whole, names[0], &by_name, scheme))
            .collect();
        Self {
            text,
            functions,
            data,
            by_name,
        }
    }

    pub fn text_of(&self, function: &FunctionSymbol) -> &'a str {
        &self.text[function.extent.clone()]
    }

    pub fn routine(&self, function: &FunctionSymbol) -> Routine {
        let mut parser = RoutineParser::new(self.text_of(function), function);
        parser.read();
        parser.finish()
    }

    /// Returns the index of a data item for each time that the routine refers to it.
    pub fn data_of(&self, routine: &Routine) -> Vec<usize> {
        let mut named = Vec::new();
        for instruction in &routine.instructions {
            for term in &instruction.terms {
                if term.meaning == TermMeaning::Symbol {
                    named.extend(self.by_name.get(&instruction.text[term.range.clone()]));
                }
            }
        }
        named
    }
}

/// Splits the text between two functions into statements.
fn declarations(text: &str) -> Vec<&str> {
    let mut tokens = PtxLexer::new(text);
    let mut found = Vec::new();
    let mut start = None;
    while let Some(token) = tokens.next() {
        match token {
            _ if start.is_none() && LINE_DIRECTIVES.contains(&token) => tokens.skip_line(),
            "{" => {
                tokens.skip_block();
                start.take_if(|&mut start: &mut usize| text[start..].starts_with(".section"));
            }
            ";" => {
                if let Some(start) = start.take() {
                    found.push(&text[start..tokens.position() - 1]);
                }
            }
            _ => _ = start.get_or_insert(tokens.position() - token.len()),
        }
    }
    found
}

/// Returns `None` if the statement declares a function, or nothing.
fn variable_names(statement: &str) -> Option<Vec<&str>> {
    let head: Vec<_> = PtxLexer::new(statement)
        .take_while(|&it| it != "=")
        .collect();
    let is_function = head.contains(&".func") || head.contains(&".entry");
    let mut names = head.clone();
    names.retain(|token| ptx::is_identifier(token));
    // `.alias a, b` declares only `a`.
    if head.contains(&".alias") {
        names.truncate(1);
    }
    (!is_function && !names.is_empty()).then_some(names)
}

fn datum<'a>(
    statement: &'a str,
    own_name: &str,
    by_name: &HashMap<&str, usize>,
    scheme: DigestScheme,
) -> DataItem<'a> {
    let mut normalized = String::with_capacity(statement.len());
    let mut pointers = Vec::new();
    for token in PtxLexer::new(statement) {
        if ptx::is_identifier(token) {
            normalized += &scheme.name(token);
            pointers.extend(by_name.get(token).filter(|_| token != own_name));
        } else {
            normalized += token;
        }
    }
    DataItem {
        name: own_name.to_owned(),
        is_variable: !name::is_compiler_generated(own_name) && !statement.starts_with(".extern"),
        content: DataContent::Declaration(statement),
        digest: Digest::of(normalized),
        pointers,
        in_bank: None,
    }
}

/// What a name refers to within one scope.
#[derive(Clone, Copy)]
enum Binding<'a> {
    /// The name is declared with this type. `%r<9>` declares all names that start with `%r`.
    Declared(&'a str),
    Label(usize),
}

#[derive(Default)]
struct Scope<'a> {
    outer: Option<usize>,
    names: HashMap<&'a str, Binding<'a>>,
    register_ranges: HashMap<&'a str, &'a str>,
}

struct RoutineParser<'a> {
    text: &'a str,
    tokens: PtxLexer<'a>,
    routine: Routine,
    scopes: Vec<Scope<'a>>,
    scope: usize,
    /// Each instruction's scope and names. They are resolved last, because a label may come later.
    uses: Vec<(usize, Vec<Range<usize>>)>,
}

impl<'a> RoutineParser<'a> {
    fn new(text: &'a str, function: &FunctionSymbol) -> Self {
        let mut routine = Routine::new(&function.name, CodeLanguage::Ptx);
        routine.is_kernel = function.kernel;
        Self {
            text,
            tokens: PtxLexer::new(text),
            routine,
            scopes: vec![Scope::default()],
            scope: 0,
            uses: Vec::new(),
        }
    }

    fn read(&mut self) {
        self.read_head();
        while let Some(token) = self.tokens.next() {
            match token {
                "{" => {
                    self.scopes.push(Scope {
                        outer: Some(self.scope),
                        ..Scope::default()
                    });
                    self.scope = self.scopes.len() - 1;
                }
                "}" => self.scope = self.scopes[self.scope].outer.unwrap_or(0),
                ";" => {}
                _ if LINE_DIRECTIVES.contains(&token) => self.tokens.skip_line(),
                _ if self.is_at_colon() => self.add_label(token),
                _ => {
                    let rest = self.tokens.by_ref().take_while(|&token| token != ";");
                    let statement: Vec<_> = std::iter::once(token).chain(rest).collect();
                    self.declare(&statement);
                    if token != ".reg" {
                        self.add(&statement);
                    }
                }
            }
        }
    }

    /// Adds the name and each parameter as separate lines, so that a diff can point at one.
    fn read_head(&mut self) {
        let head: Vec<_> = self.tokens.by_ref().take_while(|&it| it != "{").collect();
        for piece in head.split_inclusive(|&token| matches!(token, "(" | ")" | ",")) {
            self.declare(piece);
            self.add(piece);
        }
    }

    /// Checks for a label's colon, as opposed to the `::` of `ld.shared::cta`.
    fn is_at_colon(&self) -> bool {
        let mut ahead = self.tokens.clone();
        ahead.next() == Some(":") && ahead.next() != Some(":")
    }

    fn add_label(&mut self, name: &'a str) {
        self.tokens.next();
        let at = self.routine.instructions.len();
        let scope = &mut self.scopes[self.scope];
        scope.names.insert(name, Binding::Label(at));
        self.routine.labels.push(CodeLabel {
            name: name.to_owned(),
            at,
            starts_function: false,
        });
    }

    fn declare(&mut self, statement: &[&'a str]) {
        let first_name = statement.iter().position(|token| ptx::is_identifier(token));
        let directives = &statement[..first_name.unwrap_or(statement.len())];
        let is_register = directives.contains(&".reg");
        if !is_register && !directives.iter().any(|token| LOCAL_SPACES.contains(token)) {
            return;
        }
        // Only registers need their type here. Other declarations are compared as statements.
        let kind = directives.last().filter(|_| is_register).unwrap_or(&"");
        let scope = &mut self.scopes[self.scope];
        let head = statement.split(|&it| it == "=").next().unwrap_or_default();
        let tokens = head.iter().enumerate();
        for (index, &name) in tokens.filter(|(_, token)| ptx::is_identifier(token)) {
            if head.get(index + 1) == Some(&"<") {
                scope.register_ranges.insert(name, kind);
            } else {
                scope.names.insert(name, Binding::Declared(kind));
            }
        }
    }

    fn add(&mut self, statement: &[&'a str]) {
        let start_of = |token: &str| token.as_ptr().addr() - self.text.as_ptr().addr();
        let mut text = String::new();
        let mut names = Vec::new();
        let mut previous_end = usize::MAX;
        for &token in statement {
            let has_gap = start_of(token) > previous_end && !matches!(token, "," | ")");
            if has_gap && !text.ends_with(['(', '@', '!']) {
                text.push(' ');
            }
            if ptx::is_identifier(token) {
                // `%v.x` is a component of the register `%v`.
                names.push(text.len()..text.len() + token.find('.').unwrap_or(token.len()));
            }
            text += token;
            previous_end = start_of(token) + token.len();
        }
        let instruction = Instruction::split(text);
        if !instruction.text.ends_with('(') {
            names.retain(|name| !instruction.opcode.contains(&name.start));
        }
        self.uses.push((self.scope, names));
        self.routine.instructions.push(instruction);
    }

    fn finish(mut self) -> Routine {
        let mut numbers: HashMap<(usize, String), u32> = HashMap::new();
        let instructions = &mut self.routine.instructions;
        let declared = &mut self.routine.declared;
        for (instruction, (scope, names)) in instructions.iter_mut().zip(self.uses) {
            let has_result = !WITHOUT_RESULT.contains(&instruction.mnemonic())
                && !instruction.operand(0).starts_with('[');
            let result = instruction.operands.first().filter(|_| has_result);
            for range in names {
                let name = &instruction.text[range.clone()];
                let meaning = match look_up(&self.scopes, scope, name) {
                    Some((_, Binding::Label(at))) => TermMeaning::Target(at),
                    Some((declaring_scope, Binding::Declared(kind))) => {
                        let number = *numbers
                            .entry((declaring_scope, name.to_owned()))
                            .or_insert_with(|| {
                                declared.push(kind.to_owned());
                                declared.len() as u32 - 1
                            });
                        let access = match result {
                            Some(result) if result.contains(&range.start) => RegisterAccess::Write,
                            _ => RegisterAccess::Read,
                        };
                        let class = RegisterClass::Declared;
                        TermMeaning::Register {
                            register: Register { class, number },
                            width: 1,
                            access,
                        }
                    }
                    None if name == self.routine.name => TermMeaning::Target(0),
                    None => TermMeaning::Symbol,
                };
                instruction.terms.push(OperandTerm { range, meaning });
            }
        }
        flow::build(&mut self.routine);
        self.routine
    }
}

/// Resolves a name, and returns its binding with the index of the scope that declares it.
fn look_up<'a>(scopes: &[Scope<'a>], innermost: usize, name: &str) -> Option<(usize, Binding<'a>)> {
    // No compiler nests scopes deeper than this, and a file that does must not slow every lookup.
    const MAX_SCOPE_DEPTH: usize = 64;
    let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
    let chain = std::iter::successors(Some(innermost), |&scope| scopes[scope].outer);
    chain.take(MAX_SCOPE_DEPTH).chain([0]).find_map(|index| {
        let scope = &scopes[index];
        if let Some(&binding) = scope.names.get(name) {
            return Some((index, binding));
        }
        let mut prefixes = (stem.len()..name.len()).take(20).map(|end| &name[..end]);
        let kind = prefixes.find_map(|prefix| scope.register_ranges.get(prefix))?;
        Some((index, Binding::Declared(kind)))
    })
}
