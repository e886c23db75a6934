//! Reads the terminal's answer to a question about its background.
//!
//! The answer arrives among the keys. Waiting for it instead would delay the first frame where none
//! comes, and would lose the keys that are typed meanwhile.

use crossterm::event::{Event, KeyCode, KeyModifiers};

pub(in crate::tui) const BACKGROUND_QUERY: &str = "\x1b]11;?\x1b\\";

/// No answer is longer than `11;rgba:ffff/ffff/ffff/ffff`.
const MAX_ANSWER_LENGTH: usize = 32;

#[derive(Default)]
pub(in crate::tui) struct BackgroundReader {
    /// The text of an answer that has begun.
    answer: Option<String>,
}

impl BackgroundReader {
    /// Removes the events that belong to an answer, and returns its colour once it has ended.
    pub fn take_from(&mut self, events: &mut Vec<Event>) -> Option<[u8; 3]> {
        let mut colour = None;
        events.retain(|event| {
            let Event::Key(key) = event else { return true };
            let KeyCode::Char(letter) = key.code else {
                self.answer = None;
                return true;
            };
            let modifiers = key.modifiers - KeyModifiers::SHIFT;
            match (self.answer.take(), letter, modifiers) {
                (_, ']', KeyModifiers::ALT) => self.answer = Some(String::new()),
                (Some(answer), '\\', KeyModifiers::ALT)
                | (Some(answer), 'g', KeyModifiers::CONTROL) => {
                    colour = parse(&answer);
                }
                (Some(mut answer), _, KeyModifiers::NONE) if continues(&answer, letter) => {
                    answer.push(letter);
                    self.answer = Some(answer);
                }
                _ => return true,
            }
            false
        });
        colour
    }
}

fn continues(answer: &str, letter: char) -> bool {
    match "11;rgb".chars().nth(answer.len()) {
        Some(expected) => letter == expected,
        None => {
            answer.len() < MAX_ANSWER_LENGTH
                && (letter.is_ascii_hexdigit() || ":/".contains(letter))
        }
    }
}

/// Parses an answer like `11;rgb:1e1e/1e1e/2e2e`, whose numbers have one to four digits.
fn parse(answer: &str) -> Option<[u8; 3]> {
    let mut channels = answer.split_once(':')?.1.split('/');
    let mut next = || u8::from_str_radix(channels.next()?.repeat(2).get(..2)?, 16).ok();
    Some([next()?, next()?, next()?])
}
