//! Back-off, within a deadline.

use std::time::{Duration, Instant};

use rowhouse_model::{Error, Result};

use crate::fault::{Cause, Fault, Try};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const SILENT_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Retry {
    began: Instant,
    patience: Duration,
    pause: Duration,
    has_warned: bool,
}

impl Retry {
    pub(crate) fn new(patience: Duration) -> Self {
        Self { began: Instant::now(), patience, pause: FIRST_PAUSE, has_warned: false }
    }

    /// Tries `work` until it is done, or another try is of no use.
    pub(crate) fn run<T>(mut self, mut work: impl FnMut() -> Try<T>) -> Result<T> {
        loop {
            match work() {
                Ok(done) => return Ok(done),
                Err(fault) => self.wait(fault)?,
            }
        }
    }

    /// Pauses before another try, or returns the error if there is to be none.
    pub(crate) fn wait(&mut self, Fault { error, cause }: Fault) -> Result<()> {
        if cause == Cause::Final {
            return Err(error);
        }
        let Some(left) = self.patience.checked_sub(self.began.elapsed()) else {
            let seconds = self.began.elapsed().as_secs_f32();
            return Err(Error::new(error.kind(), format!("{error} (tried for {seconds:.0} s)")));
        };
        if !self.has_warned && self.began.elapsed() > SILENT_PATIENCE {
            self.has_warned = true;
            tracing::warn!("{error}; trying again for up to {} s", left.as_secs());
        }
        // Callers that failed together should not all come back together.
        std::thread::sleep(self.pause.mul_f32(0.75 + fastrand::f32() / 2.0).min(left));
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
        Ok(())
    }
}
