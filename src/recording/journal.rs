//! Reads the records that `assets/recorder.rs` appends. A full disk or a killed process can leave a
//! partial record, with complete ones after it.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use crate::format::MAX_ENTRY_SIZE;

/// The last two bytes of the magic number are the format version.
const MAGIC: u64 = 0x0001_6C6E_726A_F5FA;
const HEAD_WORDS: usize = 9;
const MAX_FIELDS: u64 = 65;

pub(super) struct JournalRecord {
    pub process: u64,
    pub parent: u64,
    pub thread: u64,
    pub nanoseconds: u64,
    pub handle: u64,
    /// The status of a call, or whether a file could be read.
    pub status: u64,
    pub event: String,
    /// The record's position in the journal, from which it can be read again.
    pub offset: u64,
    pub fields: Vec<Vec<u8>>,
}

impl JournalRecord {
    /// Returns the process id and the handle, which together identify a job.
    pub fn handle_id(&self) -> (u64, u64) {
        (self.process, self.handle)
    }

    pub fn take(&mut self, field: usize) -> Vec<u8> {
        let field = self.fields.get_mut(field);
        field.map(std::mem::take).unwrap_or_default()
    }

    pub fn text(&self, field: usize) -> String {
        String::from_utf8_lossy(self.fields.get(field).map_or(&[], Vec::as_slice)).into_owned()
    }
}

pub(super) struct JournalReader<R> {
    file: BufReader<R>,
    at: u64,
    /// The number of byte ranges that were not a complete record.
    pub torn_records: usize,
}

impl<R: Read + Seek> JournalReader<R> {
    pub fn new(file: R) -> Self {
        Self {
            file: BufReader::with_capacity(64 << 10, file),
            at: 0,
            torn_records: 0,
        }
    }

    /// Reads the next record within the first `length` bytes. Until the journal `is_finished`, a
    /// record that runs past them may still be in the middle of being written.
    pub fn next(&mut self, length: u64, is_finished: bool) -> io::Result<Option<JournalRecord>> {
        while self.at < length {
            let left = length - self.at;
            let mut bytes = Vec::new();
            let mut head = self.file.by_ref().take(left.min(16));
            head.read_to_end(&mut bytes)?;
            let has_magic = word(&bytes, 0) == Some(MAGIC);
            let claimed =
                word(&bytes, 1).filter(|size| has_magic && (80..=MAX_ENTRY_SIZE).contains(size));
            if !is_finished && (left < 16 || claimed.is_some_and(|size| size > left)) {
                self.file.seek(SeekFrom::Start(self.at))?;
                return Ok(None);
            }
            // The trailer is checked first, so that a false match costs no reading.
            if let Some(size) = claimed.filter(|&size| size <= left)
                && self.has_valid_trailer(size)?
            {
                self.file.by_ref().take(size - 16).read_to_end(&mut bytes)?;
                self.at += size;
                match parse(&bytes) {
                    Some(record) => {
                        let offset = self.at - size;
                        return Ok(Some(JournalRecord { offset, ..record }));
                    }
                    None => self.torn_records += 1,
                }
            } else {
                self.torn_records += 1;
                self.skip_to_magic(length)?;
            }
        }
        Ok(None)
    }

    /// Reads a record again. The journal cannot be read on afterwards.
    pub fn reread(&mut self, offset: u64) -> io::Result<Option<JournalRecord>> {
        self.at = offset;
        let length = self.file.seek(SeekFrom::End(0))?;
        self.rewind()?;
        self.next(length, true)
    }

    fn has_valid_trailer(&mut self, size: u64) -> io::Result<bool> {
        let rest = (size - 16).cast_signed();
        let mut tail = [0; 8];
        self.file.seek_relative(rest - 8)?;
        self.file.read_exact(&mut tail)?;
        self.file.seek_relative(-rest)?;
        Ok(u64::from_le_bytes(tail) == size ^ MAGIC)
    }

    fn skip_to_magic(&mut self, length: u64) -> io::Result<()> {
        self.at += 1;
        while self.at < length {
            self.rewind()?;
            let window = self.file.fill_buf()?;
            let found = memchr::memmem::find(window, &MAGIC.to_le_bytes());
            self.at += found.unwrap_or(window.len().saturating_sub(7).max(1)) as u64;
            if found.is_some() {
                break;
            }
        }
        self.rewind()
    }

    /// Seeks to `at`. Unlike a plain seek, this keeps the read buffer.
    fn rewind(&mut self) -> io::Result<()> {
        let position = self.file.stream_position()?.cast_signed();
        self.file.seek_relative(self.at.cast_signed() - position)
    }
}

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(8 * index..)?.first_chunk()?))
}

fn parse(bytes: &[u8]) -> Option<JournalRecord> {
    let count = word(bytes, 8).filter(|count| (1..=MAX_FIELDS).contains(count))? as usize;
    let mut rest = bytes.get(8 * (HEAD_WORDS + count)..)?;
    let mut fields = Vec::new();
    for field in 0..count {
        let length = word(bytes, HEAD_WORDS + field)?.try_into().ok()?;
        let (content, after) = rest.split_at_checked(length)?;
        fields.push(content.to_vec());
        rest = after;
    }
    Some(JournalRecord {
        process: word(bytes, 2)?,
        parent: word(bytes, 3)?,
        thread: word(bytes, 4)?,
        nanoseconds: word(bytes, 5)?,
        handle: word(bytes, 6)?,
        status: word(bytes, 7)?,
        event: String::from_utf8(fields.remove(0)).ok()?,
        offset: 0,
        fields,
    })
}
