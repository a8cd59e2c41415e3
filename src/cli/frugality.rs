//! Keeps a server's resident memory near its budget.
//!
//! The allocator is quickest with huge pages, and when it holds on to freed memory for some seconds.
//! Under heavy writes that is as much again as the budget, so both stop once the budget is reached.
//! They stop at once under large calls and sorts, which could pass it between two looks.
//!
//! Each thread also keeps a megabyte or two of free pages, which only it can return. It is asked to,
//! and answers when it next frees something.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Duration;

use mimalloc::MiMalloc;
use mimalloc::sys::mi_option_purge_delay as PURGE_DELAY;

const STEP: Duration = Duration::from_millis(100);
/// A thread looks whether it has been asked when it frees this much, so most frees cost nothing more.
const NOTABLE_BYTES: usize = 256;

static IS_PRESSED: AtomicBool = AtomicBool::new(false);
static WATCHER: OnceLock<Thread> = OnceLock::new();
/// How often the threads have been asked for their free pages.
static ASKED: AtomicU32 = AtomicU32::new(0);
thread_local!(static ANSWERED: Cell<Option<u32>> = const { Cell::new(None) });

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[expect(unsafe_code, reason = "no other code runs on every thread, and it saves 70 MiB in 512")]
// SAFETY: Every call goes to mimalloc unchanged. `collect` runs outside of those, and `ANSWERED` has no
// destructor, so neither allocates nor panics.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: As the caller has promised.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: As the caller has promised.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: As the caller has promised.
        unsafe { MiMalloc.realloc(pointer, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: As the caller has promised.
        unsafe { MiMalloc.dealloc(pointer, layout) };
        if layout.size() >= NOTABLE_BYTES {
            return_free_pages_if_asked();
        }
    }
}

#[inline(never)]
fn return_free_pages_if_asked() {
    let asked = ASKED.load(Relaxed);
    if ANSWERED.replace(Some(asked)).is_some_and(|answered| answered != asked) {
        mimalloc::collect(true);
    }
}

pub(super) fn note_pressure(is_pressed: bool) {
    IS_PRESSED.store(is_pressed, Relaxed);
    WATCHER.get().into_iter().for_each(Thread::unpark);
}

/// Does nothing on a system that does not say what is resident.
pub(super) fn watch(budget_bytes: u64) -> std::io::Result<()> {
    if resident_bytes().is_none() {
        return Ok(());
    }
    let watch = move || {
        let usual_delay = mimalloc::option_get(PURGE_DELAY);
        let mut is_frugal = false;
        loop {
            // With no file descriptor to spare, it takes the worst to be so.
            let resident = resident_bytes().unwrap_or(u64::MAX);
            let is_full = resident > if is_frugal { budget_bytes / 2 } else { budget_bytes };
            if is_frugal != (is_full || IS_PRESSED.load(Relaxed)) {
                is_frugal = !is_frugal;
                #[cfg(target_os = "linux")]
                let _ = rustix::thread::disable_transparent_huge_pages(is_frugal);
                mimalloc::collect(true);
                mimalloc::option_set(PURGE_DELAY, if is_frugal { 0 } else { usual_delay });
            }
            if resident > budget_bytes
                || resident > budget_bytes / 4 * 3 && IS_PRESSED.load(Relaxed)
            {
                ASKED.fetch_add(1, Relaxed);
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
