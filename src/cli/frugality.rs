//! Keeps a server's resident memory near its budget.
//!
//! The allocator is quickest with huge pages, and when it holds on to freed memory for some seconds.
//! Under heavy writes that is as much again as the budget, so both stop once the budget is reached.

use std::thread;
use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay as PURGE_DELAY;

const STEP: Duration = Duration::from_millis(100);

/// Does nothing on a system that does not say what is resident.
pub(super) fn watch(budget_bytes: u64) -> std::io::Result<()> {
    let watch = move || {
        let usual_delay = mimalloc::option_get(PURGE_DELAY);
        let mut is_frugal = false;
        while let Some(resident) = resident_bytes() {
            if is_frugal != (resident > if is_frugal { budget_bytes / 2 } else { budget_bytes }) {
                is_frugal = !is_frugal;
                #[cfg(target_os = "linux")]
                let _ = rustix::thread::disable_transparent_huge_pages(is_frugal);
                mimalloc::collect(true);
                mimalloc::option_set(PURGE_DELAY, if is_frugal { 0 } else { usual_delay });
            }
            thread::sleep(STEP);
        }
    };
    thread::Builder::new().name("memory".into()).spawn(watch).map(drop)
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))?;
    kib.trim().parse::<u64>().ok().map(|kib| kib << 10)
}
