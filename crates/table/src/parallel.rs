//! Shares tasks out among threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;

/// Each worker takes the next task until none is left or one fails. A lone task needs no thread.
pub(crate) fn share_out<W: Send, T: Sync>(
    workers: &mut [W],
    tasks: &[T],
    work: impl Fn(&mut W, &T) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let run = |worker: &mut W| {
        while let Some(task) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
            work(worker, task).inspect_err(|_| next.store(tasks.len(), Ordering::Relaxed))?;
        }
        Ok(())
    };
    let busy = workers.len().min(tasks.len());
    let Some((first, others)) = workers[..busy].split_first_mut() else { return Ok(()) };
    std::thread::scope(|scope| {
        let threads: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| run(worker))).collect();
        let own = run(first);
        let joined = threads.into_iter().map(|thread| thread.join());
        joined
            .map(|r| r.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .fold(own, Result::and)
    })
}
