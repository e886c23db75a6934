//! NVRTC's options, with each path in a spelling that it can open. Only on Windows is that another.

use std::path::Path;

use crate::platform;

const BEFORE_A_PATH: [&str; 7] = [
    "-I",
    "--include-path=",
    "--pre-include=",
    "-include=",
    "--fdevice-time-trace=",
    "--create-pch=",
    "--use-pch=",
];

#[derive(Default)]
pub(super) struct NarrowPaths {
    pub options: Vec<Vec<u8>>,
    /// Each spelling that NVRTC got, with the path that it stands for.
    respelled: Vec<(Vec<u8>, String)>,
}

impl NarrowPaths {
    pub fn of<'a>(source: &str, options: impl Iterator<Item = &'a String>) -> Self {
        let mut paths = Self::default();
        // The source keeps its name, under which NVRTC could not find what is beside it.
        let beside = Path::new(source)
            .parent()
            .and_then(Path::to_str)
            .unwrap_or_default();
        if platform::narrow(beside) != beside.as_bytes() {
            paths.add("-I", beside);
        }
        for option in options {
            let split = |flag| Some((flag, option.strip_prefix(flag)?));
            let (flag, path) = BEFORE_A_PATH
                .into_iter()
                .find_map(split)
                .unwrap_or((option, ""));
            paths.add(flag, path);
        }
        paths
    }

    fn add(&mut self, flag: &str, path: &str) {
        let narrow = platform::narrow(path);
        self.options.push([flag.as_bytes(), &narrow].concat());
        if narrow != path.as_bytes() {
            self.respelled.push((narrow, path.to_owned()));
        }
    }

    /// A log or PTX, with the paths as the user knows them.
    pub fn restored(&self, mut text: Vec<u8>) -> Vec<u8> {
        for (narrow, path) in &self.respelled {
            let places = Vec::from_iter(memchr::memmem::find_iter(&text, narrow));
            for at in places.into_iter().rev() {
                text.splice(at..at + narrow.len(), path.bytes());
            }
        }
        text
    }
}
