//! Group commit: one waiter writes and syncs the WAL for all, and raises the watermark that readers see.
//!
//! - The watermark passes a write only when it, and every write before it, is as durable as it
//!   asked to be. It never stops inside a batch.
//! - There is no log thread. The first waiter that finds the log free leads: it writes whatever
//!   has gathered, for everyone. Commits go on meanwhile and form the next group.
//! - Writes are accepted only into a segment that the manifest lists, so a lost log is missed.
//! - A group that finds the disk full is kept, and each later write first tries it again. Until that
//!   works, the watermark stays and nothing more is accepted. Its writers are told that the outcome
//!   is unknown.
//! - After any other failure that holds for good. A sync is never retried, since the kernel may have
//!   dropped the pages and would report success.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rowhouse_model::{Durability, Error, ErrorKind, Result, Ticket};

use super::{Group, WalWriter};
use crate::counter::Counter;
use crate::entry::Seq;

/// Writes that do not wait for the log still make their caller write it once this much is buffered.
const MAX_BUFFERED_BYTES: usize = 1 << 20;

/// Enough for the writes whose replies were on their way when the process ended.
const KEPT_RECEIPTS: usize = 4096;

/// What the writer lock guards.
#[derive(Default)]
pub(crate) struct Writer {
    pub(crate) last_seq: Seq,
    pub(crate) group: Group,
    group_needs_sync: bool,
    /// Some write since the database was opened is in no log.
    pub(crate) skipped_log: bool,
    /// Those of the latest writes that had any, oldest first.
    pub(crate) receipts: VecDeque<u128>,
    pub(crate) scratch: Vec<u8>,
}

impl Writer {
    pub(crate) fn keep_receipt(&mut self, receipt: u128) {
        if self.receipts.len() >= KEPT_RECEIPTS {
            self.receipts.pop_front();
        }
        self.receipts.push_back(receipt);
    }

    pub(crate) fn ticket(&self) -> Ticket {
        Ticket(self.last_seq)
    }
}

pub(crate) struct Pipeline {
    writer: Mutex<Writer>,
    visible: AtomicU64,
    /// Empty while a leader has the log. The group is empty unless the disk was full.
    log: Mutex<Option<(WalWriter, Group)>>,
    log_returned: Condvar,
    log_bytes: AtomicU64,
    lacks_room: AtomicBool,
    has_segment: AtomicBool,
    pub(crate) logged_bytes: Counter,
    pub(crate) syncs: Counter,
    failure: OnceLock<Error>,
}

/// The use of the log, until this is dropped.
struct Lead<'a> {
    pipeline: &'a Pipeline,
    log: Option<(WalWriter, Group)>,
}

impl Pipeline {
    pub(crate) fn new(log: WalWriter, writer: Writer) -> Self {
        Self {
            visible: AtomicU64::new(writer.last_seq),
            writer: Mutex::new(writer),
            log_bytes: AtomicU64::new(log.bytes()),
            log: Mutex::new(Some((log, Group::default()))),
            log_returned: Condvar::new(),
            lacks_room: AtomicBool::new(false),
            has_segment: AtomicBool::new(false),
            logged_bytes: Counter::default(),
            syncs: Counter::default(),
            failure: OnceLock::new(),
        }
    }

    pub(crate) fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock()
    }

    #[inline]
    pub(crate) fn visible(&self) -> Seq {
        self.visible.load(Ordering::Acquire)
    }

    pub(crate) fn log_bytes(&self) -> u64 {
        self.log_bytes.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Fails as long as the disk is full.
    #[inline]
    pub(crate) fn check_room(&self) -> Result<()> {
        if !self.lacks_room.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.with_log(|_| Ok(()))
            .map_err(|error| error.at("no write is taken until there is room, or this is mended"))
    }

    pub(crate) fn fail(&self, error: &Error) {
        let message =
            format!("{error}. No more writes are taken: mend that and open the database again");
        self.failure.get_or_init(|| Error::new(error.kind(), message));
    }

    /// Ends the batch that began at `first_seq`.
    pub(crate) fn admit(
        &self,
        writer: &mut Writer,
        first_seq: Seq,
        durability: Durability,
    ) -> Ticket {
        writer.group_needs_sync |= durability == Durability::Fsync;
        if durability < Durability::Sync
            && self.visible() + 1 == first_seq
            && writer.group.bytes() < MAX_BUFFERED_BYTES
        {
            self.visible.fetch_max(writer.last_seq, Ordering::Release);
        }
        writer.ticket()
    }

    pub(crate) fn is_done(&self, Ticket(seq): Ticket) -> bool {
        self.visible() >= seq
    }

    pub(crate) fn wait(&self, ticket: Ticket) -> Result<()> {
        if self.is_done(ticket) {
            return Ok(());
        }
        match self.lead_unless(|| self.is_done(ticket)) {
            Some(mut lead) => lead.write_group().map_err(|error| outcome_unknown(&error)),
            None => Ok(()),
        }
    }

    /// Whether the log has a segment to write to.
    #[inline]
    pub(crate) fn has_segment(&self) -> bool {
        self.has_segment.load(Ordering::Acquire)
    }

    /// Goes on in a new segment, once `record` has put its number and length in the manifest. If
    /// that fails, the log stays as it was.
    pub(crate) fn roll(&self, record: impl FnOnce((u64, u64)) -> Result<()>) -> Result<()> {
        let mut lead = self.lead();
        lead.write_group()?;
        let next = lead.attempt(|log, _| log.sync().map(|()| log.prepare_segment()))??;
        record(next.end())?;
        lead.attempt(|log, _| log.go_on_in(next))
    }

    /// Makes a sequence number visible that no log holds.
    pub(crate) fn reveal(&self, seq: Seq) {
        self.visible.fetch_max(seq, Ordering::Release);
    }

    /// Writes all that has been committed so far, and then lets `action` have the log.
    pub(crate) fn with_log<T>(
        &self,
        action: impl FnOnce(&mut WalWriter) -> Result<T>,
    ) -> Result<T> {
        let mut lead = self.lead();
        lead.write_group()?;
        lead.attempt(|log, _| action(log))
    }

    /// Runs `action` with every commit so far on the disk and visible, and with none let in.
    pub(crate) fn at_standstill<T>(
        &self,
        action: impl FnOnce(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        let mut lead = self.lead();
        lead.write_group()?;
        let mut writer = self.writer();
        let last_seq = writer.last_seq;
        lead.attempt(|log, _| log.write(&mut writer.group, last_seq).and_then(|()| log.sync()))?;
        self.reveal(last_seq);
        action(&mut writer)
    }

    fn lead(&self) -> Lead<'_> {
        self.lead_unless(|| false).expect("nothing lets the wait end without the log")
    }

    fn lead_unless(&self, satisfied: impl Fn() -> bool) -> Option<Lead<'_>> {
        let mut slot = self.log.lock();
        self.log_returned.wait_while(&mut slot, |slot| slot.is_none() && !satisfied());
        (!satisfied()).then(|| Lead { pipeline: self, log: slot.take() })
    }
}

impl Lead<'_> {
    fn write_group(&mut self) -> Result<()> {
        let pipeline = self.pipeline;
        self.attempt(|log, group| {
            let is_retry = log.lacks_room();
            let mut writer = pipeline.writer();
            group.take_from(&mut writer.group);
            let last_seq = writer.last_seq;
            let needs_sync = std::mem::take(&mut writer.group_needs_sync) || is_retry;
            drop(writer);
            let bytes = group.bytes() as u64;
            log.write(group, last_seq)?;
            pipeline.logged_bytes.add(bytes);
            if needs_sync {
                log.sync()?;
                pipeline.syncs.add(1);
            }
            pipeline.visible.fetch_max(last_seq, Ordering::Release);
            Ok(())
        })
    }

    fn attempt<T>(
        &mut self,
        action: impl FnOnce(&mut WalWriter, &mut Group) -> Result<T>,
    ) -> Result<T> {
        self.pipeline.check()?;
        let (log, spare) = self.log.as_mut().expect("a lead has the log until it is dropped");
        let result = action(log, spare);
        if let Err(error) = &result
            && !log.lacks_room()
        {
            self.pipeline.fail(error);
        }
        self.pipeline.lacks_room.store(log.lacks_room(), Ordering::Relaxed);
        self.pipeline.has_segment.store(log.is_open(), Ordering::Release);
        self.pipeline.log_bytes.store(log.bytes(), Ordering::Relaxed);
        result
    }
}

pub(crate) fn outcome_unknown(error: &Error) -> Error {
    let message =
        format!("the outcome of this write is unknown, and it may yet take effect: {error}");
    Error::new(ErrorKind::OutcomeUnknown, message)
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        *self.pipeline.log.lock() = self.log.take();
        self.pipeline.log_returned.notify_all();
    }
}
