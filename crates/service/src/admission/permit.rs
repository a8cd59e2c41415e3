//! One call's part of the [budget](crate::MemoryBudget).

use std::sync::Arc;

use crate::{NoMemory, Session, Use};

/// A call that needs no more than this takes nothing from the budget, and so is never refused.
const FREE_BYTES: usize = 16 << 10;

/// Gives its bytes back when dropped.
pub struct Permit {
    session: Arc<Session>,
    /// As it came.
    sent: usize,
    /// With all that is made of it.
    request: usize,
    reply: usize,
    /// What it has added to the budget's sum.
    counted: usize,
    was_refused: bool,
}

impl Permit {
    /// An empty one, which costs nothing.
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, sent: 0, request: 0, reply: 0, counted: 0, was_refused: false }
    }

    /// Whether it holds nothing of the budget.
    pub fn is_empty(&self) -> bool {
        self.counted == 0
    }

    /// What it holds of the budget.
    pub fn bytes(&self) -> usize {
        self.counted
    }

    /// The size of the request, as far as it has been given.
    pub fn request_bytes(&self) -> usize {
        self.sent
    }

    /// Whether it has been told to try again. It is then refused again without a wait.
    pub fn was_refused(&self) -> bool {
        self.was_refused
    }

    /// Waits until the budget has enough for a request of `bytes` in all, before they are read.
    #[inline]
    pub fn hold_request(&mut self, bytes: usize) -> Result<(), NoMemory> {
        self.sent = self.sent.max(bytes);
        self.request = self.request.max(bytes);
        if self.is_covered() {
            return Ok(());
        }
        self.session.note_within_call();
        let budget = self.session.budget();
        match budget.largest_request() {
            largest if bytes > largest => Err(NoMemory::Ever(largest)),
            _ => self.grow(budget.limit() / 4 * 3),
        }
    }

    /// Waits for memory for a request that has been read, and will take `bytes` in all once it is
    /// unpacked.
    pub fn hold_unpacked(&mut self, bytes: usize) -> Result<(), NoMemory> {
        self.request = self.request.max(bytes);
        self.add_reply(0)
    }

    /// The same for one that may write. The log and a memtable each have it once more. Its parts, such
    /// as cells and mutations, take `part_bytes`, for which that last copy leaves room: the engine
    /// counts it too.
    pub fn hold_write(&mut self, part_bytes: usize) -> Result<(), NoMemory> {
        match self.sent {
            ..=FREE_BYTES => Ok(()),
            sent => self.hold_unpacked(2 * sent + sent.max(part_bytes)),
        }
    }

    /// Waits for memory for more `bytes` of a reply that can still be given up.
    #[inline]
    pub fn add_reply(&mut self, bytes: usize) -> Result<(), NoMemory> {
        self.reply += bytes;
        if self.is_covered() {
            return Ok(());
        }
        self.grow(self.session.budget().limit()).inspect_err(|_| self.reply -= bytes)
    }

    /// For a reply that can be cut short. Returns how much of `wanted` it holds for that, and waits only
    /// while the budget is past its limit.
    pub fn reserve_reply(&mut self, wanted: usize) -> Result<usize, NoMemory> {
        let budget = self.session.budget();
        let mut granted = 0;
        budget.wait_for(|state| {
            let Some(free) = budget.limit().checked_sub(state.sum()) else { return false };
            granted = wanted.min(free / 4);
            budget.force(state, Use::Calls, granted);
            true
        })?;
        self.counted += granted;
        self.reply += granted;
        Ok(granted.max(wanted.min(FREE_BYTES)))
    }

    /// Holds exactly the request as it came and a finished reply of `bytes`, even beyond the budget.
    #[inline]
    pub fn resize(&mut self, bytes: usize) {
        self.reply = bytes;
        // Until the log is written it has a copy.
        self.request = self.request.min(2 * self.sent);
        let needed = self.request + self.reply;
        if needed > FREE_BYTES || self.counted > 0 {
            self.recount(if needed > FREE_BYTES { needed } else { 0 });
        }
    }

    /// Makes it empty, for the next call.
    #[inline]
    pub fn release(&mut self) {
        if !self.is_empty() {
            self.recount(0);
        }
        (self.sent, self.request, self.reply, self.was_refused) = (0, 0, 0, false);
    }

    #[inline]
    fn is_covered(&self) -> bool {
        self.request + self.reply <= self.counted.max(FREE_BYTES)
    }

    #[cold]
    fn grow(&mut self, ceiling: usize) -> Result<(), NoMemory> {
        if self.was_refused {
            return Err(NoMemory::Now);
        }
        let more = (self.request + self.reply).next_multiple_of(FREE_BYTES) - self.counted;
        let taken = self.session.budget().wait_to_take(self.counted, more, ceiling);
        self.was_refused = taken == Err(NoMemory::Now);
        taken.map(|()| self.counted += more)
    }

    fn recount(&mut self, bytes: usize) {
        let budget = self.session.budget();
        let mut state = budget.state.lock();
        let earlier = std::mem::replace(&mut self.counted, bytes);
        budget.force(&mut state, Use::Calls, bytes.saturating_sub(earlier));
        budget.give_back(state, Use::Calls, earlier.saturating_sub(bytes));
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;
    use crate::MemoryBudget;

    const MIB: usize = 1 << 20;

    fn request(budget: &Arc<MemoryBudget>, bytes: usize) -> Result<Permit, NoMemory> {
        let mut permit = Permit::new(Session::new(budget.clone(), false).into());
        permit.hold_request(bytes).map(|()| permit)
    }

    #[test]
    fn of_the_largest_requests_one_waits_for_room_and_the_others_make_it() {
        let budget = Arc::new(MemoryBudget::new(8 * MIB));
        let [mut first, mut second, third] = [(); 3].map(|()| request(&budget, 2 * MIB).unwrap());
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| first.hold_write(0));
            while !budget.was_short() {
                std::thread::yield_now();
            }
            assert_eq!(second.hold_write(0), Err(NoMemory::Now));
            assert!(request(&budget, FREE_BYTES).unwrap().is_empty() && !waiter.is_finished());
            drop(second);
            assert_eq!(waiter.join().unwrap(), Ok(()));
        });
        assert_eq!(budget.used(Use::Calls), 8 * MIB);
        drop((first, third));
        assert_eq!(budget.used(Use::Calls), 0);
    }

    #[test]
    fn what_could_never_fit_is_refused_at_once() {
        let budget = Arc::new(MemoryBudget::new(8 * MIB));
        assert_eq!(request(&budget, 2 * MIB + 1).err(), Some(NoMemory::Ever(2 * MIB)));
        let mut permit = request(&budget, MIB).unwrap();
        assert_eq!(permit.add_reply(8 * MIB), Err(NoMemory::Ever(8 * MIB)));
        assert_eq!(permit.add_reply(MIB), Ok(()));
        assert_eq!(permit.hold_write(7 * MIB), Err(NoMemory::Ever(8 * MIB)));
        assert!(!budget.was_short());
    }

    #[test]
    fn others_give_up_their_part_before_that_is_used() {
        let budget = Arc::new(MemoryBudget::new(8 * MIB));
        let is_pressed = Arc::new(AtomicBool::new(false));
        let told = is_pressed.clone();
        budget.on_pressure(move |is_pressed| told.store(is_pressed, Relaxed));
        let _within = request(&budget, 2 * MIB).unwrap();
        assert!(!is_pressed.load(Relaxed));
        let _beyond = request(&budget, MIB).unwrap();
        assert!(is_pressed.load(Relaxed));
    }
}
