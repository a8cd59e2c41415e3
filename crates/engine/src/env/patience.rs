//! Lets a thread that others wait for try a read without waiting for the disk.

use std::cell::Cell;
use std::io;

use super::ReadFile;

#[derive(Clone, Copy, PartialEq)]
enum Patience {
    Full,
    None,
    Exceeded,
}

thread_local! {
    static PATIENCE: Cell<Patience> = const { Cell::new(Patience::Full) };
}

/// Runs `read`, in which a data file fails if its bytes are neither in the engine's cache nor in the
/// system's. Returns `None` if that happened. So `read` must change nothing, and can then be run again.
pub fn unless_cold<T>(read: impl FnOnce() -> T) -> Option<T> {
    struct Restore;
    impl Drop for Restore {
        fn drop(&mut self) {
            PATIENCE.set(Patience::Full);
        }
    }
    PATIENCE.set(Patience::None);
    let _restore = Restore;
    Some(read()).filter(|_| PATIENCE.get() == Patience::None)
}

impl dyn ReadFile {
    /// [`read_at`](ReadFile::read_at), but for [`unless_cold`].
    pub(crate) fn read_if_patient(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if PATIENCE.get() == Patience::Full {
            return self.read_at(offset, buffer);
        }
        self.read_cached(offset, buffer).inspect_err(|error| {
            if error.kind() == io::ErrorKind::WouldBlock {
                PATIENCE.set(Patience::Exceeded);
            }
        })
    }
}
