//! The right to write to a table on a cluster, which a thread renews in the journal.
//!
//! Others take a lease over when they have seen it unchanged for its term, so no two clocks are
//! compared. Its holder trusts it for half a term from when its last renewal was sent.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rowhouse_model::{Bytes, Result, Store};

use super::journal::Entry;

/// A lease is renewed this many times a term.
const BEATS: u32 = 20;
/// After so many looks at another's lease, the user is told what is awaited.
const SILENT_LOOKS: u32 = 40;

pub(crate) struct Lease {
    pub holder: Bytes,
    state: Arc<State>,
    /// The thread ends when this is dropped, and drops the other end of `given_back` last.
    stop: Option<Sender<()>>,
    given_back: Mutex<Receiver<()>>,
}

struct State {
    store: Arc<dyn Store>,
    /// By the time of day, which also runs while a machine sleeps.
    trusted_until: AtomicI64,
    /// How the last renewal ended: false if another has the lease.
    renewed: Mutex<Result<bool>>,
}

impl Lease {
    /// Waits until nobody has the lease, or its holder has gone silent.
    pub(crate) fn take(store: Arc<dyn Store>, entry: Entry, term: Duration) -> Result<Self> {
        let id = random_id();
        let text = move |beat: u64| Bytes::from(format!("{id:016x} {beat} {}", term.as_millis()));
        let trust = move |store: &dyn Store| store.now() + term.as_millis() as i64 / 2;
        let mut seen = Bytes::new();
        let mut silent = Duration::ZERO;
        let mut looks = 0;
        let trusted_until = loop {
            let lease = entry.lease(&*store)?;
            if lease != seen {
                seen = lease;
                silent = Duration::ZERO;
            }
            let its_term = term_of(&seen).unwrap_or_default();
            let until = trust(&*store);
            if silent >= its_term && entry.pass_lease(&*store, &seen, &text(0))? {
                break until.into();
            }
            let pause = (its_term / BEATS).min(Duration::from_millis(50));
            std::thread::sleep(pause);
            silent += pause;
            looks += 1;
            if looks == SILENT_LOOKS {
                tracing::warn!(
                    "waiting for another writer to finish, or to be silent for {its_term:?}"
                );
            }
        };
        let state = Arc::new(State { store, trusted_until, renewed: Ok(true).into() });
        let (stop, stopped) = mpsc::channel();
        let (giving_back, given_back) = mpsc::channel();
        let shared = state.clone();
        std::thread::spawn(move || {
            let store = &*shared.store;
            let mut beat = 0;
            while stopped.recv_timeout(term / BEATS) == Err(RecvTimeoutError::Timeout) {
                let until = trust(store);
                let renewed = entry.pass_lease(store, &text(beat), &text(beat + 1));
                beat += u64::from(renewed == Ok(true));
                match renewed {
                    Ok(true) => shared.trusted_until.store(until, Ordering::Relaxed),
                    Ok(false) => shared.trusted_until.store(0, Ordering::Relaxed),
                    Err(_) => {}
                }
                *shared.renewed.lock() = renewed;
            }
            drop(entry.pass_lease(store, &text(beat), &Bytes::new()));
            drop(giving_back);
        });
        let holder = format!("{id:016x}").into();
        Ok(Self { holder, state, stop: Some(stop), given_back: given_back.into() })
    }

    /// If the lease has not been renewed lately, waits for the next renewal to tell.
    #[inline]
    pub(crate) fn is_held(&self) -> Result<bool> {
        let State { store, trusted_until, renewed } = &*self.state;
        while store.now() >= trusted_until.load(Ordering::Relaxed) {
            if !renewed.lock().clone()? {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(true)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.stop = None;
        // A lease that cannot be given back lapses, so a cluster that is down is not waited for.
        let _ = self.given_back.get_mut().recv_timeout(Duration::from_secs(2));
    }
}

pub(super) fn random_id() -> u64 {
    RandomState::new().hash_one(())
}

pub(super) fn term_of(lease: &[u8]) -> Option<Duration> {
    str::from_utf8(lease).ok()?.rsplit(' ').next()?.parse().ok().map(Duration::from_millis)
}
