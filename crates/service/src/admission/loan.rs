//! The part of the [budget](MemoryBudget) that something holds for longer than a call.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::{MemoryBudget, NoMemory, Use, block_in_place};

/// A wait looks this often whether it is to end.
const STEP: Duration = Duration::from_millis(100);

/// Gives its bytes back when dropped.
#[derive(Debug)]
pub struct Loan {
    budget: Arc<MemoryBudget>,
    by: Use,
    bytes: usize,
}

impl Loan {
    /// An empty one.
    pub fn new(budget: &Arc<MemoryBudget>, by: Use) -> Self {
        Self { budget: budget.clone(), by, bytes: 0 }
    }

    /// So many bytes for something that is kept between calls, if they can be had at once.
    pub fn kept(budget: &Arc<MemoryBudget>, bytes: usize) -> Result<Self, NoMemory> {
        let mut loan = Self::new(budget, Use::Kept);
        loan.grow_to(bytes, 0, || false).map(|()| loan)
    }

    /// What it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Holds at least `bytes`, and waits for that while `is_patient`. The call that asks has `call_bytes`,
    /// which belong in the quarter that loans leave to calls.
    pub fn grow_to(
        &mut self,
        bytes: usize,
        call_bytes: usize,
        is_patient: impl Fn() -> bool,
    ) -> Result<(), NoMemory> {
        let Self { budget, by, .. } = &*self;
        let more = bytes.saturating_sub(self.bytes);
        if bytes > budget.limit_of(*by) {
            return Err(NoMemory::Ever(budget.limit_of(*by)));
        }
        let take =
            |state: &mut _| budget.take(state, *by, more, budget.limit() / 4 * 3 + call_bytes);
        let wait = || {
            budget.borrowers.fetch_add(1, Relaxed);
            let mut state = budget.state.lock();
            let mut is_taken = take(&mut *state);
            while !is_taken && is_patient() {
                budget.freed.wait_for(&mut state, STEP);
                is_taken = take(&mut *state);
            }
            budget.borrowers.fetch_sub(1, Relaxed);
            is_taken
        };
        let is_taken = more == 0 || take(&mut *budget.state.lock());
        if !(is_taken || is_patient() && block_in_place(wait)) {
            return Err(NoMemory::Now);
        }
        self.bytes += more;
        Ok(())
    }

    /// The same for a part of a reply, which waits as a call does.
    pub fn grow_as_reply(&mut self, bytes: usize) -> Result<(), NoMemory> {
        let more = bytes.saturating_sub(self.bytes);
        self.budget.wait_to_take(self.bytes, more, self.budget.limit())?;
        self.bytes += more;
        Ok(())
    }

    /// Makes it empty.
    #[inline]
    pub fn release(&mut self) {
        if self.bytes > 0 {
            self.budget.give_back(
                self.budget.state.lock(),
                self.by,
                std::mem::take(&mut self.bytes),
            );
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.release();
    }
}
