//! A few threads for many jobs. They are started when needed and end when idle.
//!
//! A job that waits for a client steps aside with [`block_in_place`], and another thread takes its place. So the limit
//! is on threads that work, and no number of slow clients can use it up.

use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

const IDLE: Duration = Duration::from_secs(10);
/// With more threads than this waiting for clients, the slowest of those should go.
const CALM_BLOCKED: usize = 128;

thread_local! {
    static OWN_POOL: OnceCell<Arc<Shared>> = const { OnceCell::new() };
    static HAS_STEPPED_ASIDE: Cell<bool> = const { Cell::new(false) };
}

type Job = Box<dyn FnOnce() + Send>;

/// Its threads end once it is dropped and they have no job.
pub struct Pool(Arc<Shared>);

struct Shared {
    name: &'static str,
    max_working: usize,
    max_waiting: usize,
    state: Mutex<State>,
    job_came: Condvar,
    job_ended: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    idle: usize,
    working: usize,
    blocked: usize,
    /// An idle thread has been woken, and has not run yet.
    is_rousing: bool,
    is_dropped: bool,
}

impl Pool {
    /// For `max_working` jobs at once, behind which `max_waiting` more may wait.
    pub fn new(name: &'static str, max_working: usize, max_waiting: usize) -> Self {
        let (state, job_came, job_ended) = Default::default();
        Self(Arc::new(Shared { name, max_working, max_waiting, state, job_came, job_ended }))
    }

    /// Says whether the job was taken. It is not when too many are waiting.
    #[must_use]
    pub fn run(&self, job: impl FnOnce() + Send + 'static) -> bool {
        let job: Job = Box::new(job);
        let mut state = self.0.state.lock();
        let wanted = state.waiting.len() + 1;
        if wanted > self.0.max_waiting || !self.0.staff(&mut state, wanted) {
            drop(state);
            return false;
        }
        state.waiting.push_back(job);
        self.0.rouse(&mut state);
        true
    }

    /// Whether very many of its threads wait for clients.
    pub fn is_strained(&self) -> bool {
        self.0.state.lock().blocked > CALM_BLOCKED
    }

    /// Returns when it has no job.
    pub fn wait_until_idle(&self) {
        let has_jobs = |state: &mut State| state.working + state.blocked + state.waiting.len() > 0;
        self.0.job_ended.wait_while(&mut self.0.state.lock(), has_jobs);
    }
}

/// Runs `wait`, which may block for as long as a client likes, without counting against the limit of
/// this thread's pool.
pub fn block_in_place<T>(wait: impl FnOnce() -> T) -> T {
    let pool = OWN_POOL.with(|own| own.get().cloned());
    let Some(pool) = pool.filter(|_| !HAS_STEPPED_ASIDE.replace(true)) else { return wait() };
    let mut state = pool.state.lock();
    state.working -= 1;
    state.blocked += 1;
    let wanted = state.waiting.len();
    pool.staff(&mut state, wanted);
    let outcome = MutexGuard::unlocked(&mut state, || catch_unwind(AssertUnwindSafe(wait)));
    state.working += 1;
    state.blocked -= 1;
    HAS_STEPPED_ASIDE.set(false);
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.state.lock().is_dropped = true;
        self.0.job_came.notify_all();
    }
}

impl Shared {
    /// Starts a thread if that many jobs call for one, and says whether there is any.
    fn staff(self: &Arc<Self>, state: &mut State, jobs: usize) -> bool {
        if jobs > state.idle && state.idle + state.working < self.max_working {
            let own = self.clone();
            let started = thread::Builder::new().name(self.name.into()).spawn(move || own.work());
            state.idle += usize::from(started.is_ok());
        }
        state.idle + state.working + state.blocked > 0
    }

    /// Wakes one thread at a time, which wakes the next if jobs are left by then. Threads that are
    /// running take short jobs sooner than others could start.
    fn rouse(&self, state: &mut State) {
        if !state.is_rousing && !state.waiting.is_empty() {
            state.is_rousing = self.job_came.notify_one();
        }
    }

    fn work(self: Arc<Self>) {
        OWN_POOL.with(|own| drop(own.set(self.clone())));
        let mut state = self.state.lock();
        // There are too many after some have come back from aside.
        while state.idle + state.working <= self.max_working {
            let Some(job) = state.waiting.pop_front() else {
                if state.is_dropped
                    || self.job_came.wait_for(&mut state, IDLE).timed_out()
                        && state.waiting.is_empty()
                {
                    break;
                }
                state.is_rousing = false;
                continue;
            };
            self.rouse(&mut state);
            state.idle -= 1;
            state.working += 1;
            // The panic has been printed, and the counts must stay right.
            MutexGuard::unlocked(&mut state, || drop(catch_unwind(AssertUnwindSafe(job))));
            state.idle += 1;
            state.working -= 1;
            self.job_ended.notify_all();
        }
        state.idle -= 1;
        // The job for which this thread was counted on is now another's.
        self.rouse(&mut state);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    #[test]
    fn jobs_that_step_aside_make_way_and_a_full_queue_refuses() {
        let pool = Pool::new("test", 1, 1);
        let (started, starts) = mpsc::channel();
        let end = Arc::new(Barrier::new(5));
        for steps_aside in [true, true, true, false] {
            let started = started.clone();
            let end = end.clone();
            let wait = move || {
                started.send(()).unwrap();
                end.wait();
            };
            assert!(pool.run(move || if steps_aside { block_in_place(wait) } else { wait() }));
            starts.recv().unwrap();
        }
        assert!(pool.run(move || started.send(()).unwrap()));
        assert!(!pool.run(|| ()) && starts.try_recv().is_err());
        end.wait();
        pool.wait_until_idle();
        starts.try_recv().unwrap();
    }
}
