//! Reads the functions and variables that a PTX module defines and declares.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::header::PtxHeader;
use super::lexer::PtxLexer;
use super::{stubs, values};
use crate::model::{
    CodeSymbols, FunctionSymbol, Linkage, MemorySpace, Prototype, UndefinedSymbol, VariableSymbol,
};

static CALL: LazyLock<Finder> = LazyLock::new(|| Finder::new("call"));
static SHARED_ARRAY: LazyLock<Finder> = LazyLock::new(|| Finder::new(".shared .align"));

/// Returns the module's symbols. Syntax errors are skipped, so invalid PTX has symbols too.
pub(crate) fn symbols(text: &str) -> CodeSymbols {
    scan(text).0
}

/// Returns the symbols and, if the text is truncated, the construct in which it ends.
pub(super) fn scan(text: &str) -> (CodeSymbols, Option<&'static str>) {
    let mut scanner = ModuleScanner::new(text);
    let unfinished = scanner.module().err();
    let mut symbols = scanner.symbols;
    let functions = symbols.functions.iter().map(|function| &function.name);
    let variables = symbols.variables.iter().map(|variable| &variable.name);
    let mut seen: HashSet<String> = functions.chain(variables).cloned().collect();
    seen.extend(scanner.aliases.into_iter().map(str::to_owned));
    let undefined = &mut symbols.undefined;
    undefined.retain(|symbol| seen.insert(symbol.name.clone()));
    symbols.origin.is_32_bit = PtxHeader::of(text).is_32_bit;
    (symbols, unfinished)
}

/// A statement outside any function that defines variables.
pub(crate) struct VariableDeclaration {
    pub extent: Range<usize>,
    pub names: Vec<String>,
    /// The total size of its variables in bytes.
    pub size: u64,
    pub is_initialized: bool,
}

/// Returns the statements that define the module's variables, and its functions.
pub(super) fn variable_declarations(text: &str) -> (Vec<VariableDeclaration>, Vec<FunctionSymbol>) {
    let mut scanner = ModuleScanner::new(text);
    let _ = scanner.module();
    let mut declarations = Vec::new();
    for (extent, indices) in scanner.variable_statements {
        let variables = &scanner.symbols.variables[indices];
        declarations.push(VariableDeclaration {
            is_initialized: text[extent.clone()].contains('='),
            extent,
            names: variables.iter().map(|it| it.name.clone()).collect(),
            size: variables
                .iter()
                .map(|it| it.size)
                .fold(0, u64::saturating_add),
        });
    }
    (declarations, scanner.symbols.functions)
}

/// Adds up the sizes of the variables that a piece of PTX declares with a directive like `.local`.
pub(super) fn declared_bytes(text: &str, directive: &str) -> u64 {
    let finder = Finder::new(directive);
    let mut scanner = ModuleScanner::new(text);
    while scanner.tokens.seek(&finder) {
        // The same word is part of instructions, such as `ld.local.u32`.
        let starts_word = !scanner.tokens.is_inside_word();
        if scanner.tokens.next() == Some(directive) && starts_word {
            let _ = scanner.variables(LinkagePrefix::default(), MemorySpace::Global);
        }
    }
    let sizes = scanner.symbols.variables.iter().map(|it| it.size);
    sizes.fold(0, u64::saturating_add)
}

fn volume(extents: [u32; 3]) -> u32 {
    extents.into_iter().fold(1, u32::saturating_mul)
}

struct ModuleScanner<'a> {
    text: &'a str,
    tokens: PtxLexer<'a>,
    symbols: CodeSymbols,
    /// The functions that an alias defines: `.alias a, b;` defines the declared function `a`.
    aliases: Vec<&'a str>,
    /// The bytes of each statement that declares variables, and their indices in `symbols`.
    variable_statements: Vec<(Range<usize>, Range<usize>)>,
}

/// The linkage directive of a declaration, and the declaration's offset.
#[derive(Clone, Copy, Default)]
struct LinkagePrefix<'a> {
    directive: &'a str,
    start: usize,
}

impl LinkagePrefix<'_> {
    fn linkage(self) -> Linkage {
        match self.directive {
            ".visible" | ".extern" => Linkage::Global,
            ".weak" | ".common" => Linkage::Weak,
            _ => Linkage::Local,
        }
    }
}

/// The error names the construct in which the text ends.
type ScanResult<T> = Result<T, &'static str>;

impl<'a> ModuleScanner<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            tokens: PtxLexer::new(text),
            symbols: CodeSymbols::default(),
            aliases: Vec::new(),
            variable_statements: Vec::new(),
        }
    }

    fn module(&mut self) -> ScanResult<()> {
        let mut pending = None;
        while let Some(token) = self.tokens.next() {
            let current = LinkagePrefix {
                directive: token,
                start: self.tokens.position() - token.len(),
            };
            let prefix = pending.take().unwrap_or(current);
            match token {
                ".visible" | ".extern" | ".weak" | ".common" => pending = Some(current),
                ".entry" | ".func" => self.function(prefix, token == ".entry")?,
                ".global" => self.module_variables(prefix, MemorySpace::Global)?,
                ".const" => self.module_variables(prefix, MemorySpace::Constant)?,
                ".shared" => self.module_variables(prefix, MemorySpace::Shared)?,
                ".alias" => self.aliases.extend(self.tokens.next()),
                ".file" | "#" => self.tokens.skip_line(),
                "{" if !self.tokens.skip_block() => return Err("a section"),
                _ => {}
            }
        }
        pending.map_or(Ok(()), |_| Err("a declaration"))
    }

    fn module_variables(&mut self, prefix: LinkagePrefix, space: MemorySpace) -> ScanResult<()> {
        let first = self.symbols.variables.len();
        self.variables(prefix, space)?;
        let extent = prefix.start..self.tokens.position();
        let indices = first..self.symbols.variables.len();
        self.variable_statements.push((extent, indices));
        Ok(())
    }

    fn next(&mut self) -> ScanResult<&'a str> {
        self.tokens.next().ok_or("a declaration")
    }

    fn function(&mut self, prefix: LinkagePrefix, kernel: bool) -> ScanResult<()> {
        if self.tokens.eat(".attribute") {
            self.attribute()?;
        }
        let results = self.parameter_list()?;
        let result = results.into_iter().fold(0, u64::saturating_add);
        let name = self.next()?.to_owned();
        let parameters = self.parameter_list()?;
        let mut function = FunctionSymbol {
            name,
            kernel,
            linkage: prefix.linkage(),
            prototype: Some(Prototype { parameters, result }),
            ..FunctionSymbol::default()
        };
        loop {
            match self.next()? {
                "{" => break,
                ";" => {
                    self.symbols.undefined.push(UndefinedSymbol {
                        name: function.name,
                        variable: None,
                        prototype: function.prototype,
                        weak: function.linkage == Linkage::Weak,
                        kernel,
                    });
                    return Ok(());
                }
                ".pragma" => while self.next()? != ";" {},
                ".maxntid" => function.resources.max_threads = Some(volume(self.extents()?)),
                ".reqntid" => {
                    function.required.block = self.extents()?;
                    function.resources.max_threads = Some(volume(function.required.block));
                }
                ".reqnctapercluster" => function.required.cluster = volume(self.extents()?),
                _ => {}
            }
        }
        let body_start = self.tokens.position();
        let closed = self.tokens.skip_block();
        function.extent = prefix.start..self.tokens.position();
        let body = &self.text[body_start..function.extent.end];
        function.callees = callees(body);
        self.shared_variables(body);
        if kernel {
            function.stub = stubs::of(body, &function.callees);
        }
        self.symbols.functions.push(function);
        if closed { Ok(()) } else { Err("a function") }
    }

    /// The compiler declares a function's own `__shared__` arrays inside its body.
    fn shared_variables(&mut self, body: &'a str) {
        let after = std::mem::replace(&mut self.tokens, PtxLexer::new(body));
        while self.tokens.seek(&SHARED_ARRAY) {
            self.tokens.next();
            let _ = self.variables(LinkagePrefix::default(), MemorySpace::Shared);
        }
        self.tokens = after;
    }

    fn integer(&mut self) -> ScanResult<u64> {
        Ok(values::integer(self.next()?).unwrap_or(0))
    }

    /// Reads `x`, `x, y` or `x, y, z`.
    fn extents(&mut self) -> ScanResult<[u32; 3]> {
        let mut extents = [1; 3];
        for extent in &mut extents {
            *extent = self.integer()?.try_into().unwrap_or(u32::MAX);
            if !self.tokens.eat(",") {
                break;
            }
        }
        Ok(extents)
    }

    /// Returns the size of each parameter, if a parameter list follows.
    fn parameter_list(&mut self) -> ScanResult<Vec<u64>> {
        let mut sizes = Vec::new();
        if !self.tokens.eat("(") {
            return Ok(sizes);
        }
        let mut size = TypeShape::UNKNOWN;
        loop {
            match self.next()? {
                token @ ("," | ")") => {
                    if let Some(bytes) = size.bytes() {
                        sizes.push(if size.is_unsized { 0 } else { bytes });
                    }
                    size = TypeShape::UNKNOWN;
                    if token == ")" {
                        return Ok(sizes);
                    }
                }
                token => self.update_shape(&mut size, token)?,
            }
        }
    }

    /// Reads a statement that declares one or more variables, like `.global .u32 a, b[4];`.
    fn variables(&mut self, prefix: LinkagePrefix, mut space: MemorySpace) -> ScanResult<()> {
        let mut size = TypeShape::UNKNOWN;
        let (mut name, mut values) = (None, None);
        loop {
            match self.next()? {
                "=" => values = Some(self.initializer()?),
                ".attribute" if self.attribute()?.contains(&".managed") => {
                    space = MemorySpace::Managed
                }
                "{" if !self.tokens.skip_block() => return Err("a variable"),
                token @ ("," | ";") => {
                    if let Some(name) = name.take() {
                        self.variable(prefix, name, space, &size, values.take());
                    }
                    (size.count, size.is_unsized) = (1, false);
                    if token == ";" {
                        return Ok(());
                    }
                }
                token if name.is_none() && is_identifier(token) => name = Some(token),
                token => self.update_shape(&mut size, token)?,
            }
        }
    }

    /// Returns the text after an `=`.
    fn initializer(&mut self) -> ScanResult<&'a str> {
        let start = self.tokens.position();
        while !matches!(self.tokens.peek(), Some("," | ";")) {
            if self.next()? == "{" && !self.tokens.skip_block() {
                return Err("a variable");
            }
        }
        Ok(&self.text[start..self.tokens.position()])
    }

    fn variable(
        &mut self,
        prefix: LinkagePrefix,
        name: &str,
        space: MemorySpace,
        shape: &TypeShape,
        values: Option<&str>,
    ) {
        let name = name.to_owned();
        let mut size = shape.bytes().unwrap_or(0);
        if shape.is_unsized {
            size = size.saturating_mul(values.map_or(0, values::count_outermost));
        }
        if prefix.directive == ".extern" {
            self.symbols.undefined.push(UndefinedSymbol {
                name,
                variable: Some((space, size)),
                prototype: None,
                weak: false,
                kernel: false,
            });
        } else {
            let linkage = prefix.linkage();
            let width = shape.element.filter(|_| linkage == Linkage::Weak);
            self.symbols.variables.push(VariableSymbol {
                name,
                linkage,
                space,
                size,
                initial: width.and_then(|width| values::bytes(values.unwrap_or_default(), width)),
            });
        }
    }

    /// Returns the tokens of `.attribute(...)`, after its name.
    fn attribute(&mut self) -> ScanResult<Vec<&'a str>> {
        let mut tokens = Vec::new();
        let mut depth = 0;
        loop {
            let token = self.next()?;
            depth += i64::from(token == "(") - i64::from(token == ")");
            tokens.push(token);
            if depth <= 0 {
                return Ok(tokens);
            }
        }
    }

    fn update_shape(&mut self, size: &mut TypeShape, token: &str) -> ScanResult<()> {
        match token {
            "[" if self.tokens.eat("]") => size.is_unsized = true,
            "[" => size.count = size.count.saturating_mul(self.integer()?),
            ".v2" => size.lanes = 2,
            ".v4" => size.lanes = 4,
            ".v8" => size.lanes = 8,
            _ => size.element = type_size(token).or(size.element),
        }
        Ok(())
    }
}

struct TypeShape {
    element: Option<u64>,
    lanes: u64,
    count: u64,
    /// This is true for an array of unspecified length. `count` is then the size of one row.
    is_unsized: bool,
}

impl TypeShape {
    const UNKNOWN: Self = Self {
        element: None,
        lanes: 1,
        count: 1,
        is_unsized: false,
    };

    fn bytes(&self) -> Option<u64> {
        Some((self.element? * self.lanes).saturating_mul(self.count))
    }
}

fn type_size(token: &str) -> Option<u64> {
    match token.strip_prefix('.')? {
        "b8" | "s8" | "u8" | "pred" => Some(1),
        "b16" | "s16" | "u16" | "f16" | "bf16" => Some(2),
        "b32" | "s32" | "u32" | "f32" | "f16x2" | "bf16x2" => Some(4),
        "b64" | "s64" | "u64" | "f64" => Some(8),
        "b128" => Some(16),
        _ => None,
    }
}

pub(crate) fn is_identifier(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || matches!(first, '_' | '$' | '%'))
}

/// Returns each direct callee in a function's body once, in the order of the first calls.
fn callees(body: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let first_calls = calls(body).filter(|name| seen.insert(*name));
    first_calls.map(str::to_owned).collect()
}

/// Returns the target of a `call` statement, unless the call is indirect.
pub(crate) fn callee_of(statement: &str) -> Option<&str> {
    calls(statement).next()
}

fn calls(text: &str) -> impl Iterator<Item = &str> {
    let mut tokens = PtxLexer::new(text);
    std::iter::from_fn(move || tokens.seek(&CALL).then(|| callee(&mut tokens))).flatten()
}

/// Reads the target of a direct call. The current word is consumed even if it is not `call`.
fn callee<'a>(tokens: &mut PtxLexer<'a>) -> Option<&'a str> {
    let starts_word = !tokens.is_inside_word();
    if !matches!(tokens.next()?, "call" | "call.uni") || !starts_word {
        return None;
    }
    let mut target = tokens.next()?;
    if target == "(" {
        tokens.find(|&token| token == ")")?;
        target = tokens.nth(1)?;
    }
    // A call through a register is indirect.
    Some(target).filter(|name| is_identifier(name) && !name.starts_with('%'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "
        .version 8.0
        .target sm_80 // .visible .entry in_a_comment() {
        .extern .func (.param .b32 result) far (.param .b64 a, .param .align 8 .b8 b[24]);
        .func near();
        .extern .const .align 4 .f32 gains[16];
        .visible .global .attribute(.managed) .v2 .u32 pair, table[3] = {{1, 2}, {3, 4}};
        .visible .entry run(.param.u64 .ptr .global .align 8 p) .maxntid 64, 2, 1
        {
            { /* } */ call.uni (r), far, (a, b); }
            // call hidden;
            call near, ();
            call (r), %rd1, (a), prototype_0;
        }
        .func near() { ret; }";

    #[test]
    fn reads_definitions_and_undefined_symbols() {
        let (symbols, unfinished) = scan(MODULE);
        assert_eq!(unfinished, None);
        let [run, near] = &symbols.functions[..] else {
            panic!("{:?}", symbols.functions);
        };
        assert!(run.kernel && !near.kernel);
        assert_eq!(run.callees, ["far", "near"]);
        assert_eq!(run.resources.max_threads, Some(128));
        assert_eq!(near.linkage, Linkage::Local);
        assert_eq!(&MODULE[near.extent.clone()], ".func near() { ret; }");

        let [far, gains] = &symbols.undefined[..] else {
            panic!("{:?}", symbols.undefined);
        };
        let prototype = far.prototype.as_ref().unwrap();
        assert_eq!(prototype.parameters, [8, 24]);
        assert_eq!(prototype.result, 4);
        assert_eq!(gains.variable, Some((MemorySpace::Constant, 64)));
        let variables = symbols.variables.iter();
        let variables = variables.map(|v| (&*v.name, v.space, v.size));
        let expected = [
            ("pair", MemorySpace::Managed, 8),
            ("table", MemorySpace::Managed, 24),
        ];
        assert_eq!(variables.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn detects_truncation() {
        let cut = |after: &str| scan(&MODULE[..MODULE.find(after).unwrap()]).1;
        assert_eq!(cut("call near"), Some("a function"));
        assert_eq!(cut("b[24]"), Some("a declaration"));
    }
}
