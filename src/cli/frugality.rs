//! Keeps a server's resident memory near its budget.
//!
//! The allocator is quickest with huge pages, and when it holds on to freed memory for some seconds.
//! Under heavy writes that is as much again as the budget, so both stop once the budget is reached.
//! They stop at once under large calls and sorts, which could pass it between two looks.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay as PURGE_DELAY;

const STEP: Duration = Duration::from_millis(100);

static IS_PRESSED: AtomicBool = AtomicBool::new(false);
static WATCHER: OnceLock<Thread> = OnceLock::new();

pub(super) fn note_pressure(is_pressed: bool) {
    IS_PRESSED.store(is_pressed, Relaxed);
    WATCHER.get().into_iter().for_each(Thread::unpark);
}

/// Does nothing on a system that does not say what is resident.
pub(super) fn watch(budget_bytes: u64) -> std::io::Result<()> {
    let watch = move || {
        let usual_delay = mimalloc::option_get(PURGE_DELAY);
        let mut is_frugal = false;
        while let Some(resident) = resident_bytes() {
            let is_full = resident > if is_frugal { budget_bytes / 2 } else { budget_bytes };
            if is_frugal != (is_full || IS_PRESSED.load(Relaxed)) {
                is_frugal = !is_frugal;
                #[cfg(target_os = "linux")]
                let _ = rustix::thread::disable_transparent_huge_pages(is_frugal);
                mimalloc::collect(true);
                mimalloc::option_set(PURGE_DELAY, if is_frugal { 0 } else { usual_delay });
            }
            thread::park_timeout(STEP);
        }
    };
    let watcher = thread::Builder::new().name("memory".into()).spawn(watch)?;
    WATCHER.get_or_init(|| watcher.thread().clone());
    Ok(())
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))?;
    kib.trim().parse::<u64>().ok().map(|kib| kib << 10)
}
