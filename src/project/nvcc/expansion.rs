//! Finds the words of a command line that a POSIX shell expands, and writes a script that expands
//! them without running the compiler.

use std::collections::{BTreeSet, HashSet};
use std::env;
use std::iter::Peekable;
use std::path::PathBuf;
use std::str::Chars;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::line::{ArgumentError, assignment, compiler_among, split};
use crate::platform::NAMES;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$([A-Za-z_][A-Za-z0-9_]*)|\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
        .expect("the pattern is valid")
});

/// These commands only change the shell's state, on which later expansions depend.
const STATE_COMMANDS: [&str; 6] = ["cd", "export", "unset", "set", ".", "source"];
/// After one of these, the text does not tell which commands run.
const CONTROL_WORDS: [&str; 6] = ["if", "for", "while", "until", "case", "eval"];
/// The shell maintains these variables by itself.
const SHELL_VARIABLES: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct ShellWord {
    /// The word as it is written, with its quotes.
    raw: String,
    expands: bool,
}

/// A compiler command with words that only a shell can expand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LineExpansion {
    /// The earlier commands of the line that change the shell's state.
    setup: Vec<Vec<ShellWord>>,
    compiler: Vec<ShellWord>,
    /// The commands of the line that are not run.
    pub skipped: Vec<String>,
}

/// What the script of a [`LineExpansion`] has printed.
pub(crate) struct ExpandedLine {
    pub directory: PathBuf,
    /// The assignments of the variables that the line changes, and then the command.
    pub words: Vec<String>,
    pub unset_variables: Vec<String>,
}

impl LineExpansion {
    /// Returns `None` if the compiler's command means what it says.
    pub fn of(line: &str) -> Result<Option<Self>, ArgumentError> {
        if NAMES.posix_shell.is_none() || !line.contains(['$', '`', '*', '?', '[', '~', '{']) {
            return Ok(None);
        }
        let commands = ShellLexer::commands_of(line);
        let texts: Vec<Vec<String>> = commands.iter().map(|words| estimate(words)).collect();
        let Some(place) = compiler_among(&texts) else {
            return Ok(None);
        };
        let mut expansion = Self {
            setup: Vec::new(),
            compiler: commands[place].clone(),
            skipped: Vec::new(),
        };
        for (index, command) in commands.iter().enumerate() {
            let changes_state = STATE_COMMANDS.contains(&&*command[0].raw)
                || command.iter().all(|word| assignment(&word.raw).is_some());
            if index < place && changes_state {
                expansion.setup.push(command.clone());
            } else if index != place && command[0].raw != ":" {
                expansion.skipped.push(as_written(command));
            }
        }
        let Some(first) = expansion.expanding_words().next() else {
            return Ok(None);
        };
        let mut programs = commands[..=place].iter().map(|command| &*command[0].raw);
        if programs.any(|program| CONTROL_WORDS.contains(&program)) {
            return Err(ArgumentError::Unexpanded(first.to_owned()));
        }
        Ok(Some(expansion))
    }

    pub fn expanding_words(&self) -> impl Iterator<Item = &str> {
        let words = self.compiler.iter().chain(self.setup.iter().flatten());
        words.filter(|word| word.expands).map(|word| &*word.raw)
    }

    /// Returns all parts of the script that could run something.
    pub fn unusual_parts(&self) -> Vec<String> {
        let setup = self.setup.iter().filter(|command| command[0].raw != "cd");
        let words = self.expanding_words().map(str::to_owned);
        words.chain(setup.map(|words| as_written(words))).collect()
    }

    /// Returns the line as far as it is known without a shell: enough to review its programs.
    pub fn estimated_words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for command in self.setup.iter().filter(|command| command[0].raw == "cd") {
            let change = estimate(command);
            if !change.iter().any(|word| word.contains(['$', '`', '*'])) {
                words.extend(change);
                words.push("&&".to_owned());
            }
        }
        words.extend(estimate(&self.compiler));
        words
    }

    /// Returns a script for `/bin/sh` that prints what [`ExpandedLine::parse`] reads.
    pub fn script(&self) -> String {
        let mut script = "/usr/bin/env -0; printf '\\0'\n".to_owned();
        for command in &self.setup {
            script += &format!("{{ {}\n}} >/dev/null || exit\n", as_written(command));
        }
        let is_assignment = |word: &&ShellWord| assignment(&word.raw).is_some();
        let count = self.compiler.iter().take_while(is_assignment).count();
        let (assignments, command) = self.compiler.split_at(count);
        script += &format!(
            "{} /usr/bin/env -0; printf '\\0'\n",
            as_written(assignments)
        );
        let variables = self
            .expanding_words()
            .flat_map(|word| VARIABLE.captures_iter(word));
        let names: BTreeSet<String> = variables.map(|found| name_in(&found).to_owned()).collect();
        for name in names {
            script += &format!("[ -n \"${{{name}+1}}\" ] || printf '%s\\0' '${name}'\n");
        }
        script + &format!("printf '%s\\0' '' \"$PWD\" {}\n", as_written(command))
    }
}

impl ExpandedLine {
    pub fn parse(output: &str) -> Option<Self> {
        let mut records = output.split_terminator('\0').map(str::to_owned);
        let mut section = || -> Vec<String> {
            let rest = records.by_ref();
            rest.take_while(|record| !record.is_empty()).collect()
        };
        let inherited: HashSet<String> = section().into_iter().collect();
        let mut words = section();
        words.retain(|word| {
            let name = assignment(word).map(|(name, _)| name);
            !inherited.contains(word) && name.is_some_and(|name| !SHELL_VARIABLES.contains(&&*name))
        });
        words.sort();
        let unset_variables = section();
        let directory = records.next()?.into();
        words.extend(records);
        Some(Self {
            directory,
            words,
            unset_variables,
        })
    }
}

fn as_written(words: &[ShellWord]) -> String {
    Vec::from_iter(words.iter().map(|word| &*word.raw)).join(" ")
}

fn name_in<'a>(variable: &Captures<'a>) -> &'a str {
    let name = variable.get(1).or(variable.get(2));
    name.map_or("", |name| name.as_str())
}

/// Removes quotes, and fills in `~` and the variables of the environment. The rest stays as it is.
fn estimate(command: &[ShellWord]) -> Vec<String> {
    let mut words = Vec::new();
    for word in command {
        let mut text = split(&word.raw).map_or(word.raw.clone(), |parts| parts.join(" "));
        if word.expands {
            if word.raw.starts_with("~/") {
                text.replace_range(..1, "$HOME");
            }
            let value_of = |found: &Captures| match name_in(found) {
                "PWD" => ".".to_owned(),
                name => env::var(name).unwrap_or(found[0].into()),
            };
            text = VARIABLE.replace_all(&text, value_of).into_owned();
        }
        match VARIABLE.find(&word.raw) {
            Some(found) if found.len() == word.raw.len() => {
                words.extend(text.split_whitespace().map(str::to_owned))
            }
            _ => words.push(text),
        }
    }
    words
}

/// Splits a line into simple commands without their redirections. No command is empty.
#[derive(Default)]
struct ShellLexer {
    commands: Vec<Vec<ShellWord>>,
    command: Vec<ShellWord>,
    word: ShellWord,
    /// The characters that end the open quotes and substitutions, the innermost last.
    closers: Vec<char>,
    is_redirection: bool,
}

impl ShellLexer {
    fn commands_of(line: &str) -> Vec<Vec<ShellWord>> {
        let mut lexer = Self::default();
        let mut letters = line.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                _ if !lexer.closers.is_empty() => lexer.add(letter, &mut letters),
                '#' if lexer.word.raw.is_empty() => break,
                '\\' if letters.next_if_eq(&'\n').is_some() => {}
                ' ' | '\t' | '\r' => lexer.end_word(),
                ';' | '&' | '|' | '(' | ')' | '\n' => lexer.end_command(),
                '<' | '>' => {
                    if lexer.word.raw.bytes().all(|byte| byte.is_ascii_digit()) {
                        lexer.word.raw.clear();
                    }
                    lexer.end_word();
                    letters.next_if(|next| ">&|".contains(*next));
                    lexer.is_redirection = true;
                }
                _ => lexer.add(letter, &mut letters),
            }
        }
        lexer.end_command();
        lexer.commands
    }

    fn add(&mut self, letter: char, rest: &mut Peekable<Chars>) {
        let closer = self.closers.last().copied();
        let word = &mut self.word;
        // A pattern that starts like an option, or holds an `=`, matches no file of a build.
        let may_be_path = !word.raw.starts_with('-') && !word.raw.contains('=');
        let starts_path =
            word.raw.is_empty() || (word.raw.ends_with('=') && !word.raw.starts_with('-'));
        word.raw.push(letter);
        match (closer, letter) {
            _ if closer == Some(letter) => _ = self.closers.pop(),
            (Some('\''), _) => {}
            (_, '\\') => word.raw.extend(rest.next()),
            (Some('`'), _) => {}
            (_, '`') => {
                word.expands = true;
                self.closers.push('`');
            }
            (_, '$') => {
                let is_special =
                    |next: &char| next.is_alphanumeric() || "_({@*#?!$-".contains(*next);
                word.expands |= rest.peek().is_some_and(is_special);
                if let Some(opener) = rest.next_if(|next| "({".contains(*next)) {
                    word.raw.push(opener);
                    self.closers.push(if opener == '(' { ')' } else { '}' });
                }
            }
            (Some('"'), _) => {}
            (_, '"' | '\'') => self.closers.push(letter),
            (Some(')'), '(') => self.closers.push(')'),
            (None, '*' | '?' | '[') => word.expands |= may_be_path,
            (None, '~') => word.expands |= starts_path,
            // Where `/bin/sh` is bash, it expands `{a,b}`.
            (None, '{') => word.expands |= rest.peek().is_some_and(|next| !next.is_whitespace()),
            _ => {}
        }
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        let is_exec = self.command.is_empty() && word.raw == "exec";
        if !word.raw.is_empty() && !std::mem::take(&mut self.is_redirection) && !is_exec {
            self.command.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.command.is_empty() {
            self.commands.push(std::mem::take(&mut self.command));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_a_shell_changes_are_found() {
        if NAMES.posix_shell.is_none() {
            return assert!(LineExpansion::of("nvcc $A").unwrap().is_none());
        }
        let line = concat!(
            r#"cd ~/b && nvcc '$A' \$B "-DC=$C" -D`echo "a b"` $(f ")" (x)) ${D:-1 2} *.cu"#,
            " -code=[sm_90] a~ '*' -DE=$ > $LOG 2>&1 && rm $F"
        );
        let expansion = LineExpansion::of(line).unwrap().unwrap();
        assert_eq!(
            Vec::from_iter(expansion.expanding_words()).join("|"),
            r#""-DC=$C"|-D`echo "a b"`|$(f ")" (x))|${D:-1 2}|*.cu|~/b"#
        );
        assert_eq!(expansion.skipped, ["rm $F"]);
        assert!(
            LineExpansion::of("nvcc '$A' -c a.cu; rm $B")
                .unwrap()
                .is_none()
        );
        assert!(LineExpansion::of("for a in 1; do nvcc $a -c a.cu; done").is_err());
    }
}
