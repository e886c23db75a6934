//! Encodes paths so that NVRTC can open them. This only changes paths on Windows.

use crate::platform;

const PATH_OPTIONS: [&str; 7] = [
    "-I",
    "--include-path=",
    "--pre-include=",
    "-include=",
    "--fdevice-time-trace=",
    "--create-pch=",
    "--use-pch=",
];

/// Each encoded path that NVRTC was given, with the original path.
#[derive(Default)]
pub(super) struct NarrowPaths(Vec<(Vec<u8>, String)>);

impl NarrowPaths {
    pub fn path(&mut self, path: &str) -> Vec<u8> {
        let narrow = platform::encode_for_nvrtc(path);
        if narrow != path.as_bytes() {
            self.0.push((narrow.clone(), path.to_owned()));
            // NVRTC builds the paths of a source's headers from the source's folder.
            if let Some((folder, _)) = path.rsplit_once(std::path::is_separator) {
                self.path(folder);
            }
        }
        narrow
    }

    pub fn option(&mut self, option: &str) -> Vec<u8> {
        let split = |flag| Some((flag, option.strip_prefix(flag)?));
        match PATH_OPTIONS.into_iter().find_map(split) {
            Some((flag, path)) => [flag.as_bytes(), &self.path(path)].concat(),
            None => option.into(),
        }
    }

    /// Encodes the paths in a source's `#line` directives.
    pub fn text(&mut self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            if let Some(rest) = line.strip_prefix("#line ")
                && let Some(path) = rest.split('"').nth(1)
                && platform::encode_for_nvrtc(path) != path.as_bytes()
                && let Some((before, after)) = line.split_once(path)
            {
                let narrow = self.path(&path.replace(r"\\", "/"));
                let parts: Vec<&[u8]> = narrow.split(|&byte| byte == b'\\').collect();
                bytes.extend([before.as_bytes(), &parts.join(&b'/'), after.as_bytes()].concat());
            } else {
                bytes.extend_from_slice(line.as_bytes());
            }
        }
        bytes
    }

    /// Replaces the encoded paths in a log with the originals.
    pub fn restore_paths(&self, mut log: Vec<u8>) -> Vec<u8> {
        let mut longest_first: Vec<_> = self.0.iter().collect();
        longest_first.sort_by_key(|(narrow, _)| std::cmp::Reverse(narrow.len()));
        for (narrow, path) in longest_first {
            let offsets: Vec<_> = memchr::memmem::find_iter(&log, narrow).collect();
            for at in offsets.into_iter().rev() {
                log.splice(at..at + narrow.len(), path.bytes());
            }
        }
        log
    }
}
