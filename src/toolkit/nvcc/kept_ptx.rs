//! Notices when a running nvcc goes from cicc to ptxas, by the PTX file that `--keep` leaves.

use std::fs;
use std::path::Path;
use std::thread;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use crate::model::text;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) type PtxObserver<'a> = &'a (dyn Fn(String) + Sync);

/// Runs `compile`, and meanwhile passes the PTX to `observer` as soon as it is written.
pub(super) fn observe<T>(keep_dir: &Path, observer: PtxObserver, compile: impl FnOnce() -> T) -> T {
    let (running, ended) = crossbeam_channel::bounded::<()>(0);
    thread::scope(|scope| {
        scope.spawn(move || {
            // cicc writes the file in one go at its end, so it is whole once it stops growing.
            let mut earlier = None;
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let ptx = read_ptx(keep_dir).filter(|ptx| !ptx.is_empty());
                if let Some(ptx) = &ptx
                    && earlier == Some(ptx.len())
                {
                    return observer(text::decode(ptx));
                }
                earlier = ptx.map(|ptx| ptx.len());
            }
        });
        let result = compile();
        drop(running);
        result
    })
}

fn read_ptx(keep_dir: &Path) -> Option<Vec<u8>> {
    let mut paths = keep_dir.read_dir().ok()?.flatten().map(|file| file.path());
    fs::read(paths.find(|path| path.extension().is_some_and(|end| end == "ptx"))?).ok()
}
