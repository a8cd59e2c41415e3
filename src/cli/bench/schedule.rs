//! When each call may start. Under a rate all threads book their calls on one counter, and a call
//! is due once the time for all its operations has passed, so the rate is never ahead.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Its times count from the start of the workload.
pub(super) struct Schedule {
    rate: Option<u32>,
    warm_up: Duration,
    end: Option<Duration>,
    booked: AtomicU64,
}

#[derive(Clone, Copy)]
pub(super) struct Assignment {
    pub due: Duration,
    pub is_measured: bool,
}

impl Schedule {
    /// The window is the warm-up and the measured time. Without one there is no end.
    pub(super) fn new(rate: Option<u32>, window: Option<(Duration, Duration)>) -> Self {
        let warm_up = window.unwrap_or_default().0;
        let end = window.map(|(a, b)| a + b);
        Self { rate, warm_up, end, booked: AtomicU64::new(0) }
    }

    /// When a call is due, or `None` if the time is used up.
    pub(super) fn book(&self, operations: u64, now: Duration) -> Option<Assignment> {
        if self.end.is_some_and(|end| now >= end) {
            return None;
        }
        let is_warm = now >= self.warm_up;
        let Some(rate) = self.rate else {
            return Some(Assignment { due: now, is_measured: is_warm });
        };
        let allowed = |time: Duration| (time * rate).as_secs();
        // What the warm-up leaves unused is lost, so that the measured time cannot spend it.
        let of_warm_up = allowed(self.warm_up);
        let after = |booked: u64| {
            let is_measured = is_warm || booked + operations > of_warm_up;
            operations + if is_measured { booked.max(of_warm_up) } else { booked }
        };
        let booked = after(self.booked.update(Ordering::Relaxed, Ordering::Relaxed, after));
        let Some(measured) = booked.checked_sub(of_warm_up).filter(|&count| count > 0) else {
            let due = Duration::from_secs(booked) / rate;
            return Some(Assignment { due, is_measured: false });
        };
        let fits = self.end.is_none_or(|end| measured <= allowed(end - self.warm_up));
        let due = self.warm_up + Duration::from_secs(measured) / rate;
        fits.then_some(Assignment { due, is_measured: true })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which measured calls are due, at 100 a second for one second.
    fn measured(warm_up: u64, batch: u64, now: u64) -> Vec<u128> {
        let window = (Duration::from_millis(warm_up), Duration::from_secs(1));
        let schedule = Schedule::new(Some(100), Some(window));
        let turns = std::iter::from_fn(|| schedule.book(batch, Duration::from_millis(now)));
        turns.filter(|turn| turn.is_measured).map(|turn| turn.due.as_millis()).collect()
    }

    #[test]
    fn no_batch_is_free() {
        assert_eq!(measured(0, 100, 0), [1000]);
        assert_eq!(measured(0, 30, 0), [300, 600, 900]);
        assert_eq!(measured(0, 1, 0).len(), 100);
        assert!(measured(0, 101, 0).is_empty() && measured(0, 1, 1000).is_empty());
    }

    #[test]
    fn the_warm_up_lends_nothing_to_the_measured_time() {
        assert_eq!(measured(1000, 100, 0), [2000]);
        assert_eq!(measured(1000, 60, 0), [1600]);
        assert_eq!(measured(1000, 50, 1200), [1500, 2000]);
    }
}
