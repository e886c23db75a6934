//! Finds the arguments, at any depth, in which the instances of one template differ.

use std::collections::HashSet;
use std::sync::Arc;

use super::TemplateParameters;
use crate::model::name::{self, is_word};

/// An argument that is nested deeper than this is compared as a whole.
const MAX_DEPTH: usize = 24;

/// How the names of one template's instances are alike, and where they part.
pub(super) struct FamilyShape {
    /// Each name without casts, and without namespaces unless only those tell two names apart.
    plain: Vec<String>,
    pattern: NamePattern,
    /// The offsets in each plain name at which it first differs from some other name.
    forks: Vec<Vec<usize>>,
}

enum NamePattern {
    Same,
    Varies,
    /// A nested argument that always equals an earlier one, as when a class passes it to its base.
    Repeats,
    /// The same template in every name, with the arguments that all have and the text after them.
    Template(Vec<NamePattern>, Box<NamePattern>),
}

/// An argument of one instance that is not the same in all.
pub(super) struct ArgumentDifference<'a> {
    pub parameter: Option<&'a str>,
    pub value: &'a str,
    /// The words of the value that set this instance apart from one that is equal up to there. If
    /// there are none, the other differences are enough to identify the instance.
    pub deciding_words: Vec<&'a str>,
}

impl FamilyShape {
    pub fn of(members: &[Arc<str>]) -> Self {
        let tidy = |text: &Arc<str>| name::without_unnamed_namespaces(&name::without_casts(text));
        let qualified: Vec<_> = members.iter().map(tidy).collect();
        let bare = qualified.iter().map(|text| name::without_namespaces(text));
        let bare: Vec<_> = bare.collect();
        let are_distinct = bare.iter().collect::<HashSet<_>>().len() == bare.len();
        let plain = if are_distinct { bare } else { qualified };
        let texts: Vec<_> = plain.iter().map(String::as_str).collect();
        let pattern = match texts.len() {
            // A lone instance has all of its arguments to show.
            1 => NamePattern::Template(Vec::new(), Box::new(NamePattern::Same)),
            _ => NamePattern::of(&texts, 0, &mut HashSet::new()),
        };
        let forks = forks(&texts);
        Self {
            plain,
            pattern,
            forks,
        }
    }

    pub fn plain(&self, member: usize) -> &str {
        &self.plain[member]
    }

    /// Returns whether some other name differs from this one only in the function's parameters.
    pub fn is_overload(&self, member: usize) -> bool {
        let start = name::before_parameters(self.plain(member)).len();
        self.forks[member].last().is_some_and(|&fork| fork >= start)
    }

    /// Returns the common name, with a dot for each argument that differs.
    pub fn shared_text(&self) -> String {
        self.pattern.write(name::before_parameters(&self.plain[0]))
    }

    pub fn differences<'a>(
        &'a self,
        member: usize,
        parameters: &'a TemplateParameters,
    ) -> Vec<ArgumentDifference<'a>> {
        let whole = self.plain(member);
        let mut walk = DifferenceWalk {
            whole,
            forks: &self.forks[member],
            parameters,
            found: Vec::new(),
        };
        match self.pattern {
            NamePattern::Varies => {
                let (head, list) = whole.split_at(name::before_parameters(whole).len());
                if let Some(open) = head.find('<') {
                    walk.add(&head[open..], None, false);
                }
                walk.add_if_deciding(list);
            }
            _ => walk.visit(&self.pattern, whole, None),
        }
        walk.found
    }
}

impl NamePattern {
    fn of<'a>(texts: &[&'a str], depth: usize, seen: &mut HashSet<Vec<&'a str>>) -> Self {
        if texts.iter().all(|text| *text == texts[0]) {
            return Self::Same;
        }
        let mut splits: Vec<SplitTemplate> = Vec::new();
        for text in texts {
            let head = splits.first().map(|first| first.head);
            match SplitTemplate::of(text) {
                Some(split) if depth < MAX_DEPTH && head.is_none_or(|it| it == split.head) => {
                    splits.push(split);
                }
                _ => {
                    let is_repeat = !seen.insert(texts.to_vec()) && depth > 1;
                    return if is_repeat {
                        Self::Repeats
                    } else {
                        Self::Varies
                    };
                }
            }
        }
        let count = splits.iter().map(|split| split.arguments.len()).min();
        let mut arguments = Vec::new();
        for index in 0..count.unwrap_or(0) {
            let column: Vec<_> = splits.iter().map(|split| split.arguments[index]).collect();
            arguments.push(Self::of(&column, depth + 1, seen));
        }
        let tails: Vec<_> = splits.iter().map(|split| split.tail).collect();
        Self::Template(arguments, Box::new(Self::of(&tails, depth + 1, seen)))
    }

    fn write(&self, text: &str) -> String {
        match (self, SplitTemplate::of(text)) {
            (Self::Template(patterns, tail), Some(split)) => {
                let mut arguments = Vec::new();
                for (index, argument) in split.arguments.iter().enumerate() {
                    arguments.push(patterns.get(index).unwrap_or(&Self::Varies).write(argument));
                }
                let tail = tail.write(split.tail);
                format!("{}<{}>{tail}", split.head, arguments.join(", "))
            }
            (Self::Same | Self::Template(..), _) => text.to_owned(),
            _ if text.is_empty() => String::new(),
            _ => "·".to_owned(),
        }
    }
}

/// A text around its first list of template arguments.
struct SplitTemplate<'a> {
    head: &'a str,
    arguments: Vec<&'a str>,
    tail: &'a str,
}

impl<'a> SplitTemplate<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let open = text.find('<')?;
        let mut arguments = Vec::new();
        let mut start = open + 1;
        let mut depth = 0;
        for (at, byte) in text.bytes().enumerate().skip(start) {
            match byte {
                b'<' | b'(' | b'[' | b'{' => depth += 1,
                b'>' | b')' | b']' | b'}' if depth > 0 => depth -= 1,
                b',' | b'>' if depth == 0 => {
                    arguments.push(text[start..at].trim());
                    start = at + 1;
                    if byte == b'>' {
                        return Some(Self {
                            head: &text[..open],
                            arguments,
                            tail: &text[start..],
                        });
                    }
                }
                _ => {}
            }
        }
        None
    }
}

/// Collects the differences of one name, by following the family's pattern through it.
struct DifferenceWalk<'a> {
    whole: &'a str,
    forks: &'a [usize],
    parameters: &'a TemplateParameters,
    found: Vec<ArgumentDifference<'a>>,
}

impl<'a> DifferenceWalk<'a> {
    fn visit(&mut self, pattern: &NamePattern, text: &'a str, parameter: Option<&'a str>) {
        let (patterns, tail) = match pattern {
            NamePattern::Same | NamePattern::Repeats => return,
            NamePattern::Varies => return self.add(text, parameter, false),
            NamePattern::Template(patterns, tail) => (patterns, tail),
        };
        let Some(split) = SplitTemplate::of(text) else {
            return;
        };
        let template = &split.head[split.head.trim_end_matches(is_word).len()..];
        let count = split.arguments.len();
        for (index, argument) in split.arguments.into_iter().enumerate() {
            // The argument of a wrapper such as `Int<128>` is better known by the outer name.
            let outer = parameter.filter(|_| count == 1);
            let own = outer.or_else(|| self.parameters.name_of(template, count, index));
            match patterns.get(index) {
                Some(pattern) => self.visit(pattern, argument, own),
                None => self.add(argument, own, true),
            }
        }
        match **tail {
            NamePattern::Varies => self.add_if_deciding(split.tail),
            _ if split.tail.starts_with('(') => self.add_if_deciding(split.tail),
            _ => self.visit(tail, split.tail, None),
        }
    }

    /// Adds text such as the function's parameters, which mostly follows from the arguments.
    fn add_if_deciding(&mut self, text: &'a str) {
        if !text.is_empty() {
            self.add(text, None, false);
            self.found.pop_if(|last| last.deciding_words.is_empty());
        }
    }

    /// Adds a value, which must be a slice of the name. `is_extra` means that some names lack it.
    fn add(&mut self, value: &'a str, parameter: Option<&'a str>, is_extra: bool) {
        let start = value.as_ptr().addr() - self.whole.as_ptr().addr();
        let mut deciding_words = Vec::new();
        for &fork in self.forks {
            // A name with fewer arguments parts from this one at the comma before the value.
            let is_at_comma = is_extra && fork + 2 == start;
            if is_at_comma || (start..=start + value.len()).contains(&fork) {
                deciding_words.push(word_at(value, fork.saturating_sub(start)));
            }
        }
        deciding_words.dedup_by_key(|word| word.as_ptr());
        if !value.is_empty() {
            self.found.push(ArgumentDifference {
                parameter,
                value,
                deciding_words,
            });
        }
    }
}

/// Returns the word around an offset, or else the punctuation there with the word after it.
fn word_at(text: &str, offset: usize) -> &str {
    let is_part = |letter: char| is_word(letter) || "#-*&".contains(letter);
    let mut offset = offset.min(text.len());
    while !text.is_char_boundary(offset) {
        offset -= 1;
    }
    let start = text[..offset].trim_end_matches(is_part).len();
    let mut rest = &text[offset..];
    if start == offset || rest.starts_with([',', ' ', '<']) {
        rest = rest.trim_start_matches(|letter| !is_part(letter));
    }
    text[start..text.len() - rest.trim_start_matches(is_part).len()].trim_start()
}

/// Returns, for each text, the distinct lengths of the prefixes that it shares with the others.
///
/// In sorted order, the prefix that two texts share is the shortest that the neighbours between them
/// share. So one pass in each direction, with a stack of the minima so far, finds them all.
fn forks(texts: &[&str]) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..texts.len()).collect();
    order.sort_by_key(|&index| texts[index]);
    let mut forks = vec![Vec::new(); texts.len()];
    for _ in 0..2 {
        let mut minima: Vec<usize> = Vec::new();
        for pair in order.windows(2) {
            let bytes = texts[pair[0]].bytes().zip(texts[pair[1]].bytes());
            let shared = bytes.take_while(|(one, other)| one == other).count();
            minima.truncate(minima.partition_point(|&length| length < shared));
            minima.push(shared);
            forks[pair[1]].extend(&minima);
        }
        order.reverse();
    }
    for offsets in &mut forks {
        offsets.sort_unstable();
        offsets.dedup();
    }
    forks
}
