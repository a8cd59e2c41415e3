//! Notices when a server's files of users and certificates have changed.

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

const STEP: Duration = Duration::from_millis(500);

/// Calls `reload` whenever it is `asked`, and whenever the files have changed and then stayed the same for a
/// step, so that none is read half written. Returns once no one can ask any more.
pub(super) fn watch(files: &[&Path], asked: &Receiver<()>, reload: impl Fn()) {
    // A pipe can be read only once.
    let read = || {
        Vec::from_iter(files.iter().map(|file| file.is_file().then(|| std::fs::read(file).ok())))
    };
    let mut loaded = read();
    let mut last = loaded.clone();
    loop {
        let is_asked = match asked.recv_timeout(STEP) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.is_ok(),
        };
        let before = std::mem::replace(&mut last, read());
        if is_asked || last == before && last != loaded {
            loaded.clone_from(&last);
            reload();
        }
    }
}
