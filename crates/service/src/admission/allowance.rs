//! What one statement or job has of a server's memory and cores.
//!
//! Its operators and sorts start on a small loan. When they outgrow that they wait for a large one, which
//! is all that they will ever need, since they spill. So whoever has a large one waits for no one.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowhouse_table::{Allowance, Demand};

use crate::{Loan, MemoryBudget, NoMemory, Use};

/// Less than this is not counted, and more is counted in such steps.
const STEP_BYTES: usize = 256 << 10;

/// Gives all back when dropped.
#[derive(Debug)]
pub struct Share {
    /// That of operators and sorts. As much again is lent, for what they do not count.
    sort_bytes: usize,
    budget: Arc<MemoryBudget>,
    patience: Duration,
    has_keyed_calls: Arc<AtomicBool>,
    is_long: AtomicBool,
    loans: Mutex<Loans>,
}

#[derive(Debug)]
struct Loans {
    small: Loan,
    large: Loan,
    rows: Loan,
    changes: Loan,
    /// What the call that runs the statement holds.
    call_bytes: usize,
    /// Its other threads then need not wait in turn.
    was_refused: bool,
}

impl Share {
    pub(crate) fn new(
        budget: &Arc<MemoryBudget>,
        sort_bytes: usize,
        patience: Duration,
        has_keyed_calls: Arc<AtomicBool>,
    ) -> Self {
        let [small, large, rows, changes] =
            [Use::SmallWork, Use::LargeWork, Use::Kept, Use::Kept].map(|by| Loan::new(budget, by));
        let loans =
            Mutex::new(Loans { small, large, rows, changes, call_bytes: 0, was_refused: false });
        let budget = budget.clone();
        Self { sort_bytes, budget, patience, has_keyed_calls, is_long: false.into(), loans }
    }

    /// Whether it has one of the few large loans.
    pub fn is_large(&self) -> bool {
        self.loans.try_lock().is_some_and(|loans| loans.large.bytes() > 0)
    }

    #[inline]
    pub(crate) fn begin_statement(&self, call_bytes: usize) {
        self.loans.lock().call_bytes = call_bytes;
    }

    /// Gives back all but what a transaction holds.
    #[inline]
    pub(crate) fn end_statement(&self) {
        let Loans { small, large, rows, was_refused, .. } = &mut *self.loans.lock();
        [small, large, rows].into_iter().for_each(Loan::release);
        *was_refused = false;
        self.is_long.store(false, Relaxed);
    }

    pub(crate) fn end_transaction(&self) {
        self.loans.lock().changes.release();
    }

    fn work(
        &self,
        loans: &mut Loans,
        bytes: usize,
        is_patient: impl Fn() -> bool,
    ) -> Result<(), NoMemory> {
        self.is_long.store(true, Relaxed);
        let (room, call) = (self.room(loans), loans.call_bytes);
        let Loans { small, large, .. } = loans;
        let is_first = small.bytes() == 0;
        let is_small = bytes <= (self.sort_bytes / 8).min(small.bytes() + room);
        if large.bytes() > 0
            || is_small && small.grow_to(bytes, call, || is_first && is_patient()).is_ok()
        {
            return Ok(());
        }
        if self.sort_bytes * 2 > room {
            return Err(NoMemory::Ever(room));
        }
        large.grow_to(self.sort_bytes * 2, call, is_patient).map(|()| small.release())
    }

    /// How much more it could have if it were alone. To try again would not free what it holds itself.
    fn room(&self, loans: &Loans) -> usize {
        let Loans { small, large, rows, changes, call_bytes, .. } = loans;
        let limit = self.budget.limit();
        // A reply takes a little too.
        let all = (limit / 4 * 3).min(limit.saturating_sub(*call_bytes)).saturating_sub(limit / 32);
        all.saturating_sub([small, large, rows, changes].map(Loan::bytes).iter().sum())
    }
}

impl Allowance for Share {
    fn hold(&self, demand: Demand, stop: &AtomicBool) -> rowhouse_model::Result<()> {
        let (Demand::Work(bytes) | Demand::Rows(bytes) | Demand::Changes(bytes)) = demand;
        if bytes < STEP_BYTES {
            return Ok(());
        }
        let bytes = bytes.checked_next_multiple_of(STEP_BYTES).unwrap_or(usize::MAX);
        let loans = &mut *self.loans.lock();
        let (asked, was_refused) = (std::cell::OnceCell::new(), loans.was_refused);
        let is_patient = || {
            !was_refused
                && !stop.load(Relaxed)
                && asked.get_or_init(Instant::now).elapsed() < self.patience
        };
        // Two that hold some of these and waited for more could wait for each other.
        let keep = |loans: &mut Loans, pick: fn(&mut Loans) -> &mut Loan| {
            let kept = loans.rows.bytes() + loans.changes.bytes();
            let room = self.room(loans).min(self.budget.limit_of(Use::Kept) - kept);
            let call = loans.call_bytes;
            match pick(loans) {
                loan if bytes > loan.bytes() + room => Err(NoMemory::Ever(loan.bytes() + room)),
                loan => loan.grow_to(bytes, call, || false),
            }
        };
        let held = match demand {
            Demand::Work(_) => self.work(loans, bytes, is_patient),
            Demand::Rows(_) => keep(loans, |it| &mut it.rows),
            Demand::Changes(_) => keep(loans, |it| &mut it.changes),
        };
        loans.was_refused |= held.is_err();
        Ok(held?)
    }

    #[inline]
    fn give_way(&self) {
        if self.is_long.load(Relaxed) && self.has_keyed_calls.load(Relaxed) {
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use rowhouse_model::ErrorKind;

    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn two_sort_at_once_while_small_queries_go_on_and_a_third_gets_its_turn() {
        let budget = Arc::new(MemoryBudget::new(256 * MIB));
        let share = |patience| Share::new(&budget, 40 * MIB, patience, Arc::default());
        let hold =
            |share: &Share, demand| share.hold(demand, &false.into()).map_err(|it| it.kind());
        let sorts = [(); 2].map(|()| share(Duration::ZERO));
        sorts.iter().for_each(|sort| hold(sort, Demand::Work(6 * MIB)).unwrap());
        assert_eq!(budget.used(Use::LargeWork), 160 * MIB);

        let other = share(Duration::ZERO);
        assert_eq!(hold(&other, Demand::Work(MIB)), Ok(()));
        assert_eq!(hold(&other, Demand::Work(6 * MIB)), Err(ErrorKind::NoMemory));
        assert_eq!(hold(&other, Demand::Changes(100 * MIB)), Err(ErrorKind::NoMemory));
        assert_eq!(hold(&other, Demand::Rows(200 * MIB)), Err(ErrorKind::TooLarge));

        let third = share(Duration::MAX);
        assert!(third.hold(Demand::Work(6 * MIB), &true.into()).is_err());
        third.end_statement();
        std::thread::scope(|scope| {
            scope.spawn(|| hold(&third, Demand::Work(6 * MIB)).unwrap());
            sorts[0].end_statement();
        });
        drop((sorts, other, third));
        assert_eq!(budget.state.lock().sum(), 0);

        let alone = share(Duration::ZERO);
        hold(&alone, Demand::Work(6 * MIB)).unwrap();
        assert_eq!(hold(&alone, Demand::Rows(150 * MIB)), Err(ErrorKind::TooLarge));
        assert_eq!(hold(&alone, Demand::Changes(120 * MIB)), Err(ErrorKind::TooLarge));
        alone.end_statement();
        hold(&alone, Demand::Changes(120 * MIB)).unwrap();
        assert_eq!(hold(&alone, Demand::Work(6 * MIB)), Err(ErrorKind::TooLarge));
        alone.end_statement();
        assert_eq!(hold(&alone, Demand::Rows(50 * MIB)), Err(ErrorKind::TooLarge));
    }
}
