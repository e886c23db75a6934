//! Reads Ninja files directly, because running `ninja` would need the user's trust.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::{
    BuildGraph, BuildStep, StepCommand, StepOrigin, TranslationUnit, compiles_cuda,
    may_link_with_nvcc, normalize_path, target_of,
};
use crate::model::DiagnosticLocation;
use crate::platform;
use crate::project::ProjectError;

/// These limits stop include cycles, and variables that grow exponentially.
const MAX_FILES: usize = 4096;
const MAX_DEPTH: usize = 32;
const MAX_VALUE_LENGTH: usize = 16 << 20;
/// All expansions together may be this many times the size of the files.
const MAX_GROWTH: usize = 256;

const ENDLESS: &str = "has variables that expand without end";

type Variables = HashMap<String, String>;

/// The variables and rules of a file and of those that it includes. A `subninja` has its own.
#[derive(Default)]
struct Scope {
    parent: Option<usize>,
    variables: Variables,
    /// Each rule's variables, unexpanded.
    rules: HashMap<String, Rc<Variables>>,
}

fn scope_chain(scopes: &[Scope], innermost: usize) -> impl Iterator<Item = &Scope> {
    let indices = std::iter::successors(Some(innermost), |&index| scopes[index].parent);
    indices.map(|index| &scopes[index])
}

fn look_up(scopes: &[Scope], innermost: usize, name: &str) -> String {
    let value = scope_chain(scopes, innermost).find_map(|scope| scope.variables.get(name));
    value.cloned().unwrap_or_default()
}

/// A line together with the indented bindings under it.
struct Statement {
    number: usize,
    head: String,
    bindings: Vec<(String, String)>,
}

struct Reader<'a> {
    folder: PathBuf,
    steps: &'a mut BuildGraph,
    configuration: Option<&'a str>,
    /// The number of bytes that further expansions may produce.
    budget: usize,
    scopes: Vec<Scope>,
    /// Ninja expands a rule only after it has read every file, so the edges wait until then.
    edges: Vec<Edge>,
}

pub(in crate::project) fn read(
    path: &Path,
    configuration: Option<&str>,
    steps: &mut BuildGraph,
) -> Result<(), ProjectError> {
    let text = steps.read_file(path)?;
    parse(&text, path, configuration, steps)
}

pub(crate) fn parse(
    text: &str,
    path: &Path,
    configuration: Option<&str>,
    steps: &mut BuildGraph,
) -> Result<(), ProjectError> {
    let mut reader = Reader {
        folder: path.with_file_name(""),
        steps,
        configuration,
        budget: MAX_VALUE_LENGTH,
        scopes: vec![Scope::default()],
        edges: Vec::new(),
    };
    reader.parse(text, path, 0, 0)?;
    for edge in std::mem::take(&mut reader.edges) {
        let command = edge.command(&reader.scopes, &mut reader.budget);
        let command = command.ok_or_else(|| malformed_at(&edge.file, edge.line, ENDLESS))?;
        reader.add_step(&edge, &command);
    }
    Ok(())
}

fn malformed_at(path: &Path, line: usize, problem: &str) -> ProjectError {
    ProjectError::Malformed {
        location: DiagnosticLocation::line(path, line),
        problem: format!("{problem}, on line {line}"),
    }
}

fn statements(text: &str) -> Vec<Statement> {
    let mut statements: Vec<Statement> = Vec::new();
    let mut lines = text.lines().zip(1..);
    while let Some((first, number)) = lines.next() {
        if first.trim_start().starts_with('#') || first.trim().is_empty() {
            continue;
        }
        let mut line = first.to_owned();
        let mut last = first;
        // `$$` is an escaped dollar, and does not continue the line.
        while (last.len() - last.trim_end_matches('$').len()) % 2 == 1 {
            line.pop();
            last = lines.next().map_or("", |(next, _)| next.trim_start());
            line += last;
        }
        match (statements.last_mut(), binding(&line)) {
            (Some(statement), Some(binding)) if line.starts_with(' ') => {
                statement.bindings.push(binding)
            }
            _ => statements.push(Statement {
                number,
                head: line,
                bindings: Vec::new(),
            }),
        }
    }
    statements
}

fn binding(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim();
    (!name.contains(' ')).then(|| (name.to_owned(), value.trim_start().to_owned()))
}

/// Expands the variables in `text`. Returns `None` if that exceeds `budget`.
fn expand(
    text: &str,
    budget: &mut usize,
    value_of: &dyn Fn(&str, &mut usize) -> Option<String>,
) -> Option<String> {
    *budget = budget.checked_sub(text.len() + 1)?;
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let plain = after.split_at(after.len() - after.trim_start_matches(is_name).len());
        let braced = after.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (name, after_name) = braced.unwrap_or(plain);
        let mut letters = after_name.chars();
        if name.is_empty() {
            expanded.extend(letters.next());
        } else {
            let value = value_of(name, budget)?;
            *budget = budget.checked_sub(value.len())?;
            expanded += &value;
        }
        rest = letters.as_str();
    }
    (expanded.len() <= MAX_VALUE_LENGTH).then(|| expanded + rest)
}

/// Splits a `build` line at unescaped spaces, into the parts before and after its colon.
fn split_build_line(head: &str) -> [Vec<&str>; 2] {
    let mut halves = [Vec::new(), Vec::new()];
    let mut half = 0;
    let mut start = 0;
    let mut is_escaped = false;
    for (at, letter) in head.char_indices().chain([(head.len(), ' ')]) {
        if !is_escaped && (letter == ' ' || (letter == ':' && half == 0)) {
            if start < at {
                halves[half].push(&head[start..at]);
            }
            start = at + 1;
            half = half.max(usize::from(letter == ':'));
        }
        is_escaped = !is_escaped && letter == '$';
    }
    // Paths after a `|` are in neither `$in` nor `$out`.
    for words in &mut halves {
        let bar = words.iter().position(|word| word.starts_with('|'));
        words.truncate(bar.unwrap_or(usize::MAX));
    }
    halves
}

/// One `build` statement. It has at least one output.
struct Edge {
    file: Arc<Path>,
    line: usize,
    own: Variables,
    rule_name: String,
    rule: Rc<Variables>,
    scope: usize,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

impl Edge {
    /// Looks up a variable in Ninja's order of precedence.
    fn value(
        &self,
        name: &str,
        scopes: &[Scope],
        depth: usize,
        budget: &mut usize,
    ) -> Option<String> {
        if let "in" | "in_newline" | "out" = name {
            let paths = if name == "out" {
                &self.outputs
            } else {
                &self.inputs
            };
            let quoted = platform::join_command_line(paths.iter().map(String::as_str));
            return Some(quoted.unwrap_or_default());
        }
        // An edge without bindings has those of its file as its own, and they hide the rule's.
        let own = match self.own.is_empty() {
            true => &scopes[self.scope].variables,
            false => &self.own,
        };
        match (own.get(name), self.rule.get(name)) {
            (Some(value), _) => Some(value.clone()),
            (None, Some(_)) if depth > MAX_DEPTH => None,
            (None, Some(text)) => expand(text, budget, &|name, left| {
                self.value(name, scopes, depth + 1, left)
            }),
            (None, None) => Some(look_up(scopes, self.scope, name)),
        }
    }

    fn command(&self, scopes: &[Scope], budget: &mut usize) -> Option<String> {
        let command = self.value("command", scopes, 0, budget)?;
        let file = self.value("rspfile", scopes, 0, budget)?;
        let content = self.value("rspfile_content", scopes, 0, budget)?;
        if file.is_empty() {
            return Some(command);
        }
        // Ninja deletes a response file after use, so its content replaces the reference to it.
        let command = command.replacen(&format!("--options-file {file}"), &content, 1);
        Some(command.replacen(&format!("@{file}"), &content, 1))
    }
}

impl Reader<'_> {
    fn parse(
        &mut self,
        text: &str,
        path: &Path,
        scope: usize,
        depth: usize,
    ) -> Result<(), ProjectError> {
        let growth = text.len().saturating_mul(MAX_GROWTH);
        self.budget = self.budget.saturating_add(growth);
        let file: Arc<Path> = path.into();
        for statement in statements(text) {
            let malformed = |problem: &str| malformed_at(path, statement.number, problem);
            match statement.head.split_once(' ') {
                Some(("rule", name)) => {
                    let variables = Rc::new(statement.bindings.iter().cloned().collect());
                    self.scopes[scope]
                        .rules
                        .insert(name.trim().to_owned(), variables);
                }
                Some(("build", head)) => {
                    self.add_edge(head, &statement, scope, &file)
                        .map_err(malformed)?;
                }
                Some((keyword @ ("include" | "subninja"), name)) => {
                    if depth > MAX_DEPTH || self.steps.read.len() > MAX_FILES {
                        return Err(malformed("includes files without end"));
                    }
                    let name = self.expand(name.trim(), &Variables::new(), scope);
                    let included = self.folder.join(name.ok_or_else(|| malformed(ENDLESS))?);
                    let text = self.steps.read_file(&included)?;
                    let mut inner = scope;
                    if keyword == "subninja" {
                        inner = self.scopes.len();
                        self.scopes.push(Scope {
                            parent: Some(scope),
                            ..Scope::default()
                        });
                    }
                    self.parse(&text, &included, inner, depth + 1)?;
                }
                Some(("default" | "pool", _)) => {}
                _ => {
                    let (name, text) = binding(&statement.head)
                        .ok_or_else(|| malformed("is truncated, or is not a Ninja file"))?;
                    let value = self.expand(&text, &Variables::new(), scope);
                    let value = value.ok_or_else(|| malformed(ENDLESS))?;
                    self.scopes[scope].variables.insert(name, value);
                }
            }
        }
        Ok(())
    }

    fn expand(&mut self, text: &str, own: &Variables, scope: usize) -> Option<String> {
        expand(text, &mut self.budget, &|name, _| {
            let value = own.get(name).cloned();
            Some(value.unwrap_or_else(|| look_up(&self.scopes, scope, name)))
        })
    }

    fn add_edge(
        &mut self,
        head: &str,
        statement: &Statement,
        scope: usize,
        file: &Arc<Path>,
    ) -> Result<(), &'static str> {
        let [outputs, inputs] = split_build_line(head);
        let (rule_name, inputs) = inputs
            .split_first()
            .ok_or("has a build statement with no rule")?;
        if *rule_name == "phony" {
            return Ok(());
        }
        let rule = scope_chain(&self.scopes, scope).find_map(|scope| scope.rules.get(*rule_name));
        let rule = Rc::clone(rule.ok_or("uses a rule that it does not define")?);
        let mut own = Variables::new();
        for (name, text) in &statement.bindings {
            // A binding sees the file's variables, and not the bindings before it.
            let value = self.expand(text, &Variables::new(), scope).ok_or(ENDLESS)?;
            own.insert(name.clone(), value);
        }
        let mut paths = |words: &[&str]| -> Option<Vec<String>> {
            let expanded = words.iter().map(|word| self.expand(word, &own, scope));
            expanded.collect()
        };
        let (outputs, inputs) = paths(&outputs).zip(paths(inputs)).ok_or(ENDLESS)?;
        if outputs.is_empty() {
            return Err("has a build statement with no output");
        }
        self.edges.push(Edge {
            file: Arc::clone(file),
            line: statement.number,
            own,
            rule_name: (*rule_name).to_owned(),
            rule,
            scope,
            inputs,
            outputs,
        });
        Ok(())
    }

    fn add_step(&mut self, edge: &Edge, command: &str) {
        let Edge {
            inputs, rule_name, ..
        } = edge;
        let output = Path::new(&edge.outputs[0]);
        let place = |name: &Path| normalize_path(&self.folder.join(name));
        let mut words = command.split(' ');
        let source = inputs.first().map(Path::new).filter(|source| {
            compiles_cuda(source, words.clone())
                || self
                    .steps
                    .wrappers
                    .finds_in_line(source, command, &self.folder)
        });
        let step = || BuildStep {
            directory: self.folder.clone(),
            line: StepCommand::Shell(command.to_owned()),
            target: target_of(output)
                .or_else(|| target_of_rule(rule_name))
                .unwrap_or_default(),
            configuration: self.configuration.map(str::to_owned),
            origin: StepOrigin::Line(Arc::clone(&edge.file), edge.line),
        };
        if words.any(|word| matches!(word, "-dlink" | "--device-link")) {
            self.steps.links.push(step());
        } else if may_link_with_nvcc(command.split(' '))
            && let Ok(invocation) = step().invocation()
            && invocation.links()
        {
            self.steps.add(&step(), &invocation);
        } else if let Some(source) = source {
            self.steps.units.push(TranslationUnit {
                source: place(source),
                object: Some(place(output)),
                step: step(),
            });
        } else if let Some("a" | "lib") = output.extension().and_then(OsStr::to_str) {
            let members = inputs.iter().map(|name| place(name.as_ref())).collect();
            self.steps.archives.insert(place(output), members);
        } else if rule_name == "CUSTOM_COMMAND" && command.contains("nvcc") {
            let step = step();
            if let Ok(invocation) = step.estimated_invocation() {
                self.steps.add(&step, &invocation);
            }
        }
    }
}

/// Returns the target in a CMake rule name such as `CUDA_COMPILER__app_unscanned_Release`.
fn target_of_rule(rule: &str) -> Option<String> {
    let (target, _configuration) = rule.split_once("__")?.1.rsplit_once('_')?;
    let target = target.trim_end_matches("_unscanned");
    let target = target.trim_end_matches("_scanned");
    Some(target.replace(".2e", ".").replace(".2b", "+"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<BuildGraph, ProjectError> {
        let mut steps = BuildGraph::default();
        parse(text, Path::new("/b/build.ninja"), None, &mut steps).map(|()| steps)
    }

    #[test]
    fn variables_escapes_and_continued_lines_are_expanded() {
        let text = "cc = nvcc\r\nflags = -DA=$$x $\r\n    -O3\r\nrule c\r\n  command = ${cc} $flags -c $in -o $out\r\n\
                    build a$:.o | a.d: c my$ dir/a.cu | a.h || first\r\n  flags = $flags -G\r\n";
        let unit = parsed(text).unwrap().units.remove(0);
        assert_eq!(unit.source, Path::new("/b/my dir/a.cu"));
        assert_eq!(
            unit.step.words().unwrap().join("|"),
            "nvcc|-DA=$x|-O3|-G|-c|my dir/a.cu|-o|a:.o"
        );
    }

    #[test]
    fn endless_expansions_are_refused() {
        let doubling = format!("a = 12345678\n{}", "a = $a$a\n".repeat(100));
        let circle = "rule c\n  command = $x$x\n  x = $command\nbuild a.o: c a.cu\n";
        for text in [&doubling, circle] {
            let message = parsed(text).unwrap_err().to_string();
            assert!(message.contains("without end"));
        }
    }
}
