//! One call's part of the [budget](crate::MemoryBudget).

use std::sync::Arc;

use super::budget::State;
use crate::{Busy, Session};

/// A call that needs no more than this takes nothing from the budget, and so is never refused.
const FREE_BYTES: usize = 16 << 10;

/// Gives its bytes back when dropped.
pub struct Permit {
    session: Arc<Session>,
    request: usize,
    reply: usize,
    /// What it has added to the budget's sum.
    counted: usize,
    is_outside: bool,
    was_refused: bool,
}

impl Permit {
    /// An empty one, which costs nothing.
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, request: 0, reply: 0, counted: 0, is_outside: false, was_refused: false }
    }

    /// Whether it holds nothing of the budget.
    pub fn is_empty(&self) -> bool {
        self.counted == 0 && !self.is_outside
    }

    /// The size of the request, as far as it has been given.
    pub fn request_bytes(&self) -> usize {
        self.request
    }

    /// Whether it has been refused. It is then refused again without a wait.
    pub fn was_refused(&self) -> bool {
        self.was_refused
    }

    /// Waits until the budget has enough for a request of `bytes` in all, before they are read.
    #[inline]
    pub fn hold_request(&mut self, bytes: usize) -> Result<(), Busy> {
        self.request = self.request.max(bytes);
        if self.is_covered() {
            return Ok(());
        }
        self.session.note_within_call();
        let limit = self.session.budget().limit();
        if bytes > limit / 4 { self.grow(limit / 2, true) } else { self.grow(limit / 4 * 3, false) }
    }

    /// Waits for memory for a request that has been read, and will take `bytes` in all once it is
    /// unpacked. It may use the replies' part, or requests could all wait for each other.
    pub fn hold_unpacked(&mut self, bytes: usize) -> Result<(), Busy> {
        self.request = self.request.max(bytes);
        self.add_reply(0)
    }

    /// Waits for memory for more `bytes` of a reply that can still be given up.
    #[inline]
    pub fn add_reply(&mut self, bytes: usize) -> Result<(), Busy> {
        self.reply += bytes;
        if self.is_covered() { Ok(()) } else { self.grow(self.session.budget().limit(), true) }
    }

    /// For a reply that can be cut short, but not given up once it is begun. Returns how much of
    /// `wanted` it may hold, and waits only while the budget is past its limit.
    pub fn reserve_reply(&mut self, wanted: usize) -> Result<usize, Busy> {
        let budget = self.session.budget();
        let mut granted = 0;
        budget.wait_for(|state| {
            let Some(free) = budget.limit().checked_sub(state.used) else { return false };
            granted = wanted.min(free / 4);
            state.used += granted;
            true
        })?;
        self.counted += granted;
        Ok(granted.max(wanted.min(FREE_BYTES)))
    }

    /// Holds exactly the request and a finished reply of `bytes`, even beyond the budget.
    #[inline]
    pub fn resize(&mut self, bytes: usize) {
        self.reply = bytes;
        let needed = self.request + self.reply;
        if !self.is_outside && (needed > FREE_BYTES || self.counted > 0) {
            self.recount(if needed > FREE_BYTES { needed } else { 0 });
        }
    }

    /// Makes it empty, for the next call.
    #[inline]
    pub fn release(&mut self) {
        if !self.is_empty() {
            self.recount(0);
        }
        self.request = 0;
        self.reply = 0;
        self.was_refused = false;
    }

    #[inline]
    fn is_covered(&self) -> bool {
        self.request + self.reply <= self.counted.max(FREE_BYTES) || self.is_outside
    }

    #[cold]
    fn grow(&mut self, limit: usize, may_go_outside: bool) -> Result<(), Busy> {
        let Self { session, counted, is_outside, .. } = self;
        let more = (self.request + self.reply).next_multiple_of(FREE_BYTES) - *counted;
        let take = |state: &mut State| {
            if state.used + more <= limit {
                state.used += more;
                *counted += more;
            } else if may_go_outside && !state.is_overdrawn {
                state.is_overdrawn = true;
                *is_outside = true;
            } else {
                return false;
            }
            true
        };
        self.was_refused = self.was_refused || session.budget().wait_for(take).is_err();
        if self.was_refused { Err(Busy) } else { Ok(()) }
    }

    fn recount(&mut self, bytes: usize) {
        let budget = self.session.budget();
        let mut state = budget.state.lock();
        state.used = state.used - std::mem::replace(&mut self.counted, bytes) + bytes;
        state.is_overdrawn &= !std::mem::take(&mut self.is_outside);
        budget.wake_waiters(state);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryBudget;

    const MIB: usize = 1 << 20;

    #[test]
    fn requests_that_fill_the_room_can_still_be_unpacked() {
        let budget = Arc::new(MemoryBudget::new(8 * MIB));
        let mut permits = [(); 6].map(|()| Permit::new(Session::new(budget.clone(), false).into()));
        permits.iter_mut().for_each(|permit| permit.hold_request(MIB).unwrap());
        permits.into_iter().for_each(|mut permit| permit.hold_unpacked(2 * MIB).unwrap());
        assert!(!budget.was_short());
    }

    #[test]
    fn a_request_waits_for_room_and_only_one_call_goes_outside() {
        let budget = Arc::new(MemoryBudget::new(8 * MIB));
        let request = |bytes| {
            let mut permit = Permit::new(Session::new(budget.clone(), false).into());
            permit.hold_request(bytes).map(|()| permit).unwrap()
        };
        let within = request(4 * MIB);
        let _other = request(2 * MIB);
        let outside = request(100 * MIB);
        let mut small = request(FREE_BYTES);
        assert!(small.is_empty() && budget.used() == 6 * MIB);
        assert_eq!(small.reserve_reply(100 * MIB), Ok(MIB / 2));
        small.resize(0);
        assert!(budget.used() == 6 * MIB && !budget.was_short());
        for (bytes, obstacle) in [(100 * MIB, outside), (MIB, within)] {
            std::thread::scope(|scope| {
                let waiter = scope.spawn(|| request(bytes));
                while !budget.was_short() {
                    std::thread::yield_now();
                }
                assert!(!waiter.is_finished());
                drop(obstacle);
            });
            budget.was_short();
        }
        let _large = request(5 * MIB);
        assert_eq!((budget.used(), budget.refusals()), (2 * MIB, 0));
    }
}
