//! Appends records to the journal, which `src/recording/journal.rs` reads.

use super::system::*;

const MAGIC: usize = 0x0001_6C6E_726A_F5FA;
const HEAD_WORDS: usize = 9;
pub const MAX_FIELDS: usize = 64;

/// The journal's path is copied here, because programs may overwrite their environment.
static mut JOURNAL: [u8; PATH_MAX] = [0; PATH_MAX];

/// Appends a record with one write to a file in append mode, so that records never interleave.
pub fn append(event: &str, handle: usize, number: usize, fields: &[Field]) {
    let mut head = [0; HEAD_WORDS + MAX_FIELDS + 1];
    let mut parts = [Field::NONE; MAX_FIELDS + 3];
    let (mut count, mut total) = (0, 0);
    let fields = [Field::of(event.as_bytes())]
        .into_iter()
        .chain(fields.iter().copied());
    for ((field, length), part) in fields.zip(&mut head[HEAD_WORDS..]).zip(&mut parts[1..]) {
        (*length, *part) = (field.length, field);
        (count, total) = (count + 1, field.length.wrapping_add(total));
    }
    let mut time = [0_usize; 2];
    syscall(CLOCK_GETTIME, [1, time.as_mut_ptr() as usize]);
    let total = total.wrapping_add(8 * (HEAD_WORDS + count + 1));
    let ids = [GETPID, GETPPID, GETTID].map(|call| syscall(call, []));
    let nanoseconds = time[0] * 1_000_000_000 + time[1];
    let words = [
        MAGIC,
        total,
        ids[0],
        ids[1],
        ids[2],
        nanoseconds,
        handle,
        number,
        count,
    ];
    for (place, word) in head.iter_mut().zip(words) {
        *place = word;
    }
    let tail = [total ^ MAGIC];
    parts[0] = Field::at(head.as_ptr() as usize, 8 * (HEAD_WORDS + count));
    if let Some(part) = parts.get_mut(count + 1) {
        *part = Field::of(&tail);
    }

    // A write beyond `ulimit -f` raises SIGXFSZ, which would end the program.
    let (sigxfsz, mut mask, no_wait) = (1_usize << 24, 0_usize, [0_usize; 2]);
    let sigxfsz = &raw const sigxfsz as usize;
    with_file(&raw const JOURNAL as usize, APPEND_FLAGS, |file| {
        syscall(SIGPROCMASK, [0, sigxfsz, &raw mut mask as usize, 8]);
        if syscall(WRITEV, [file, parts.as_ptr() as usize, count + 2]).cast_signed() == EFBIG {
            syscall(SIGTIMEDWAIT, [sigxfsz, 0, no_wait.as_ptr() as usize, 8]);
        }
        syscall(SIGPROCMASK, [2, &raw const mask as usize, 0, 8]);
    });
}

/// Appends a list of any length, which the reader attaches to this thread's next call.
pub fn append_list(event: &str, mut items: impl Iterator<Item = Field>) {
    loop {
        let mut fields = [Field::NONE; MAX_FIELDS];
        let count = fields
            .iter_mut()
            .zip(&mut items)
            .map(|(place, item)| *place = item)
            .count();
        match fields.get(..count) {
            Some(fields @ [_, ..]) => append(event, 0, 0, fields),
            _ => return,
        }
    }
}

/// Appends the path and the content of a regular file, or only the path if it cannot be read.
pub fn append_file(event: &str, handle: usize, path: usize) {
    let is_read = with_file(path, READ_FLAGS, |file| {
        let size = syscall(LSEEK, [file, 0, 2]);
        with_memory(size, file, |content| {
            append(event, handle, 1, &[Field::string(path), content])
        });
    });
    if !is_read {
        append(event, handle, 0, &[Field::string(path)]);
    }
}

pub fn append_folder() {
    let mut path = [0_u8; PATH_MAX];
    syscall(GETCWD, [path.as_mut_ptr() as usize, PATH_MAX - 1]);
    append("folder", 0, 0, &[Field::string(path.as_ptr() as usize)]);
}

/// Notes the path of the journal. This must be called before anything is appended.
pub fn find_journal(environment: usize) {
    let journal = variable(environment, b"FATSCOPE_JOURNAL=");
    for (index, &letter) in journal
        .unwrap_or_default()
        .iter()
        .enumerate()
        .take(PATH_MAX - 1)
    {
        // SAFETY: no thread reads it yet, and the last byte stays a NUL.
        unsafe {
            (&raw mut JOURNAL)
                .cast::<u8>()
                .add(index)
                .write_volatile(letter)
        };
    }
}
