//! Opens a named file, where `-` means standard input.

use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::format::MAX_ENTRY_SIZE;
use crate::inspect::{self, CodeFile, LooseCodeSearch, ReadError, ReadErrorCause};

const STANDARD_INPUT: &str = "<stdin>";

pub(crate) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(crate) fn open(path: &Path) -> Result<CodeFile, ReadError> {
    open_with(path, LooseCodeSearch::default())
}

pub(super) fn open_with(path: &Path, search: LooseCodeSearch) -> Result<CodeFile, ReadError> {
    match is_dash(path) {
        true => inspect::open_bytes_with(STANDARD_INPUT.as_ref(), standard_input()?, search),
        false => inspect::open_with(path, search),
    }
}

/// Returns the contents of standard input, which is read only on the first call.
pub(crate) fn standard_input() -> Result<Arc<Vec<u8>>, ReadError> {
    static READ: OnceLock<Result<Arc<Vec<u8>>, String>> = OnceLock::new();
    let read = READ.get_or_init(|| {
        if io::stdin().is_terminal() {
            return Err("it is a terminal; pipe a file into it".to_owned());
        }
        let mut bytes = Vec::new();
        match io::stdin().take(MAX_ENTRY_SIZE).read_to_end(&mut bytes) {
            Ok(count) if count as u64 == MAX_ENTRY_SIZE => {
                Err("it is larger than 4 GiB".to_owned())
            }
            Ok(_) => Ok(Arc::new(bytes)),
            Err(error) => Err(error.to_string()),
        }
    });
    read.clone().map_err(|why| ReadError {
        path: STANDARD_INPUT.into(),
        member: None,
        offset: None,
        cause: ReadErrorCause::from(io::Error::other(why)),
    })
}
