use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::open::{Feed, Opener};
use crate::error::ErrorExt;
use crate::{Batch, Error, Input, Part, Place, Record, Result};

/// One pass over an [`Input`]. Any number of threads may take batches from it.
pub struct Reader<'a> {
    input: &'a Input,
    progress: Arc<AtomicU64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    next_file: usize,
    current: Option<(Arc<Part>, Feed)>,
    parts: Vec<Arc<Part>>,
    batches: u64,
    stopped: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(input: &'a Input) -> Self {
        Self { input, progress: Arc::default(), state: Mutex::default() }
    }

    /// The next batch. After an error there are no more.
    pub fn next_batch(&self) -> Result<Option<Batch>> {
        let state = &mut *self.state.lock();
        let batch = self.advance(state);
        state.stopped |= !matches!(batch, Ok(Some(_)));
        batch
    }

    fn advance(&self, state: &mut State) -> Result<Option<Batch>> {
        while !state.stopped {
            if let Some((part, feed)) = &mut state.current
                && let Some(body) = feed.next(part)?
            {
                state.batches += 1;
                return Ok(Some(Batch { part: part.clone(), sequence: state.batches, body }));
            }
            state.current = None;
            let Some(source) = self.input.sources.get(state.next_file) else { break };
            let progress = self.progress.clone();
            let opener = Opener { source, options: &self.input.options, progress };
            if let Some((mut part, feed)) = opener.open()? {
                part.attach(state.next_file as u32, source)?;
                let part = Arc::new(part);
                state.parts.push(part.clone());
                state.current = Some((part, feed));
            }
            state.next_file += 1;
        }
        if state.parts.is_empty() && !state.stopped {
            let others = if state.next_file > 1 { ", and so are the others" } else { "" };
            let problem = format!("the file is empty{others}");
            return Err(Error::content(&self.input.sources[0].name, problem));
        }
        Ok(None)
    }

    /// Hands the records to `visit` in order. A malformed one is an error.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Record<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(batch) = self.next_batch()? {
            batch.for_each(|record| visit(record.map_err(Error::from)?))?;
        }
        Ok(())
    }

    /// Shares the batches out among `workers`, each on a thread of its own.
    ///
    /// The error is the one that comes first in the input, whichever thread met it.
    pub fn share_out<W: Send, E: From<Error> + Send>(
        &self,
        workers: &mut [W],
        work: impl Fn(&mut W, &Batch) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let run = |worker: &mut W| -> Result<(), (u64, E)> {
            while let Some(batch) = self.next_batch().map_err(|error| (u64::MAX, error.into()))? {
                if let Err(error) = work(worker, &batch) {
                    self.state.lock().stopped = true;
                    return Err((batch.sequence, error));
                }
            }
            Ok(())
        };
        let failures: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = workers.iter_mut().map(|w| scope.spawn(|| run(w))).collect();
            let results = threads.into_iter().map(|thread| thread.join());
            results
                .filter_map(|r| r.unwrap_or_else(|p| std::panic::resume_unwind(p)).err())
                .collect()
        });
        failures.into_iter().min_by_key(|failure| failure.0).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// How many of the files' stored bytes have been read.
    pub fn bytes_read(&self) -> u64 {
        self.progress.load(Ordering::Relaxed)
    }

    /// The files opened so far, but for empty ones.
    pub fn parts(&self) -> Vec<Arc<Part>> {
        self.state.lock().parts.clone()
    }

    /// A place in words, such as `calls.csv line 7`.
    pub fn locate(&self, place: Place) -> String {
        let parts = &self.state.lock().parts;
        match parts.binary_search_by_key(&place.file, |part| part.file) {
            Ok(at) => parts[at].locate(place.number),
            Err(_) => format!("record {}", place.number),
        }
    }
}
