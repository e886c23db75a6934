//! `fatscope link --watch`, and its results as they come.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::Value;

use super::{PATIENCE, Project, codes, text};

pub struct Watch {
    pub child: Child,
    pub results: Receiver<Value>,
}

impl Watch {
    pub fn start(project: &Project, arguments: &str) -> Self {
        Self::of(project.command(&format!("link --watch --json {arguments}")))
    }

    pub fn of(mut command: Command) -> Self {
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, results) = mpsc::channel();
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { child, results }
    }

    /// The first result that satisfies `is_it`, and how many came before it.
    #[track_caller]
    pub fn until(&self, is_it: impl Fn(&Value) -> bool) -> (Value, usize) {
        let results = std::iter::from_fn(|| self.results.recv_timeout(PATIENCE).ok());
        let (skipped, result) = results
            .enumerate()
            .find(|(_, result)| is_it(result))
            .expect("no such result");
        (result, skipped)
    }

    #[track_caller]
    pub fn until_value(&self, value: u32) -> usize {
        self.until(|result| text(result, "ptx").contains(&format!(" {value};")))
            .1
    }

    #[track_caller]
    pub fn until_code(&self, code: &str) {
        self.until(|result| codes(result).contains(&code));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
