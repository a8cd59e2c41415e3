//! How a front changes a few rows of a designed table, and their copies, all or nothing.
//!
//! Each writer has a *slot* in the table's row of the [journal](super::journal).
//!
//! 1. It puts a claim on the rows there, and then reads the other slots and the lease. It goes on if
//!    nobody else holds one of the rows. Of two that want a row, the older ticket goes first.
//! 2. It reads the rows, and works out every cell to write, each with its timestamp.
//! 3. It puts those cells in its slot, on the condition that its claim is still there. That is the commit.
//! 4. It writes them to the tables, and empties the slot.
//!
//! Anyone may [settle](Entry::settle) a slot at any time, so no clock decides who may write. A writer
//! whose claim has gone cannot commit, and committed cells do no harm when they are written twice.
//!
//! | Column | Value |
//! |---|---|
//! | `claim.WRITER` | A byte for the [`Phase`] and one for the patience, then the ticket and the FNV-1a hash of each row, in 8 bytes each, big-endian |
//! | `redo.WRITER` | The committed mutations, in postcard's format |
//! | `clock`, `ahead` | Empty. Their timestamps are the latest of a commit, and of a cell in one |
//!
//! A slot's timestamps count its changes, so that a tombstone covers just what its maker has seen.

use rowhouse_model::{
    Batch, Bytes, Condition, Error, ErrorKind, Mutation, OwnedCell, Result, Selection, Store,
    TableDescriptorExt, TableName, Timestamp,
};

use super::Undo;
use super::journal::{Entry, FAMILY, UNDO, UNDO_FAMILY};

pub(super) const CLAIM: &[u8] = b"claim.";
const REDO: &[u8] = b"redo.";
pub(super) const AHEAD: &[u8] = b"ahead";
pub(super) const CLOCK: &[u8] = b"clock";

/// HBase takes no cell of over 10 MiB by default.
const LARGEST_REDO_BYTES: usize = 8 << 20;
/// How many a writer is sure to get through.
const ROWS_A_SECOND: usize = 2000;

/// How far a claim has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It lets an older one go first.
    Waiting = 0,
    /// Its writer may be reading the rows.
    Holding = 1,
    /// Its cells will be written, by its writer or another.
    Committed = 2,
}

/// The rows that a writer is about to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// How far it has got.
    pub phase: Phase,
    /// For how many seconds its writer asks to be left alone.
    pub patience: u8,
    /// When it was made. Its commit is stamped no earlier.
    pub ticket: Timestamp,
    /// Their hashes, in order.
    rows: Vec<u64>,
}

/// A writer's place in the journal, as it was read or last written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    writer: Bytes,
    stamp: Timestamp,
    /// What is in it.
    pub claim: Claim,
}

impl Claim {
    /// On these rows of a table or of its periods.
    pub fn new<'a>(ticket: Timestamp, rows: impl Iterator<Item = &'a Bytes>) -> Self {
        let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
        let mut rows = Vec::from_iter(rows.map(|row| row.iter().fold(0xCBF2_9CE4_8422_2325, step)));
        rows.sort_unstable();
        let patience = (1 + rows.len() / ROWS_A_SECOND).min(u8::MAX.into()) as u8;
        Self { phase: Phase::Holding, patience, ticket, rows }
    }

    fn encode(&self) -> Bytes {
        let numbers = [self.ticket as u64].into_iter().chain(self.rows.iter().copied());
        [self.phase as u8, self.patience]
            .into_iter()
            .chain(numbers.flat_map(u64::to_be_bytes))
            .collect()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[phase, patience], numbers) = bytes.split_first_chunk()?;
        let phase = *[Phase::Waiting, Phase::Holding, Phase::Committed].get(usize::from(phase))?;
        let mut numbers = numbers.as_chunks().0.iter().copied().map(u64::from_be_bytes);
        Some(Self {
            phase,
            patience,
            ticket: numbers.next()? as Timestamp,
            rows: numbers.collect(),
        })
    }
}

impl Slot {
    /// One that no writer has had.
    pub fn fresh() -> Self {
        let writer = format!("{:016x}", super::lease::random_id()).into();
        Self { writer, stamp: 0, claim: Claim::new(0, [].iter()) }
    }

    pub(super) fn of(cell: &OwnedCell) -> Option<Self> {
        let writer = cell.qualifier.slice_ref(cell.qualifier.strip_prefix(CLAIM)?);
        Some(Self { writer, stamp: cell.timestamp, claim: Claim::decode(&cell.value)? })
    }

    /// Whether both are one writer's.
    pub fn is_same_writer(&self, other: &Self) -> bool {
        self.writer == other.writer
    }

    /// Whether another writer's slot has one of this one's rows.
    pub fn is_rival(&self, other: &Self) -> bool {
        !self.is_same_writer(other)
            && other.claim.rows.iter().any(|row| self.claim.rows.binary_search(row).is_ok())
    }

    /// Whether it goes first.
    pub fn is_older(&self, other: &Self) -> bool {
        (self.claim.ticket, &self.writer) < (other.claim.ticket, &other.writer)
    }

    fn column(&self, prefix: &[u8]) -> Vec<u8> {
        [prefix, &self.writer].concat()
    }
}

impl Entry {
    /// Puts a slot's claim in the journal, in the place of its last.
    pub fn claim(&self, store: &dyn Store, slot: &mut Slot) -> Result<()> {
        slot.stamp += 1;
        let put = self.mutation().put(FAMILY, slot.column(CLAIM), slot.claim.encode());
        store.mutate(self.journal(), put.at(slot.stamp)).map(drop)
    }

    /// Commits `redo`, unless the slot's claim has gone. `clock` is the commit's latest timestamp.
    pub fn commit(
        &self,
        store: &dyn Store,
        slot: &mut Slot,
        redo: &Batch,
        undo: Option<&Undo>,
        clock: Timestamp,
    ) -> Result<bool> {
        let cells = postcard::to_stdvec(&redo.mutations).expect("memory takes anything");
        let undo = undo.map(Undo::encode);
        if cells.len() > LARGEST_REDO_BYTES {
            let message = format!(
                "on a cluster, one write can change {} MiB at most, with its copies, so nothing was \
                 written: write less at a time, or use `rowhouse load`",
                LARGEST_REDO_BYTES >> 20
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let held = Condition::equals(self.row(), FAMILY, slot.column(CLAIM), slot.claim.encode());
        slot.stamp += 1;
        slot.claim.phase = Phase::Committed;
        let put = self.mutation().put(FAMILY, slot.column(CLAIM), slot.claim.encode());
        let put = put.put(FAMILY, slot.column(REDO), cells).at(slot.stamp);
        let put =
            undo.into_iter().fold(put, |put, undo| put.put(UNDO_FAMILY, slot.column(UNDO), undo));
        let put = put.put(FAMILY, CLOCK, "").at(clock);
        let stamps =
            redo.mutations.iter().flat_map(|(_, it)| &it.changes).filter_map(|it| it.timestamp);
        let ahead = stamps.max().filter(|&latest| latest > clock);
        let put = ahead.into_iter().fold(put, |put, latest| put.put(FAMILY, AHEAD, "").at(latest));
        let batch = Batch::default().check(self.journal(), held).mutate(self.journal(), put);
        store.write(&batch).map(|outcome| outcome.applied).or_else(|error| {
            // The reply was lost. If the slot is empty by now, nothing tells whether it was committed.
            let is_committed = store.write(&batch).is_ok_and(|outcome| outcome.applied)
                || self.state(store).is_ok_and(|state| state.slots.contains(slot));
            is_committed
                .then_some(true)
                .ok_or(Error::new(ErrorKind::OutcomeUnknown, error.to_string()))
        })
    }

    /// Empties a slot, unless it has changed since.
    pub fn release(&self, store: &dyn Store, slot: &Slot) -> Result<()> {
        let delete = self.mutation().delete_column(FAMILY, slot.column(CLAIM));
        let delete = delete.delete_column(FAMILY, slot.column(REDO));
        store.mutate(self.journal(), delete.at(slot.stamp)).map(drop)
    }

    /// Finishes another writer's commit, or takes its claim away.
    pub fn settle(&self, store: &dyn Store, slot: &Slot) -> Result<()> {
        if slot.claim.phase == Phase::Committed {
            let selection = Selection::all().column(FAMILY, slot.column(REDO));
            let cell = store
                .get(self.journal(), &self.row(), &selection)?
                .and_then(|mut row| row.cells.pop());
            for cell in cell.iter().filter(|cell| cell.timestamp == slot.stamp) {
                let redo: Vec<(TableName, Mutation)> =
                    postcard::from_bytes(&cell.value).map_err(|_| self.unreadable())?;
                for same in redo.chunk_by(|a, b| a.0 == b.0) {
                    let table = match store.table(&same[0].0) {
                        Err(error) if error.kind() == ErrorKind::TableNotFound => continue,
                        found => found?.descriptor,
                    };
                    let mut batch = Batch::default();
                    batch.mutations = same.to_vec();
                    // A family may have been dropped since.
                    batch.mutations.retain_mut(|(_, mutation)| {
                        mutation.changes.retain(|it| {
                            it.family.is_empty()
                                || table.is_hidden()
                                || table.family(&it.family).is_some()
                        });
                        !mutation.changes.is_empty()
                    });
                    store.write(&batch)?;
                }
            }
        }
        self.release(store, slot)
    }

    /// Logs a job's entry, while it has the lease.
    pub(crate) fn log(&self, store: &dyn Store, undo: &Undo) -> Result<()> {
        let clock = store.now().max(self.state(store)?.clock + 1);
        let put = self.mutation().put(UNDO_FAMILY, UNDO, undo.encode()).put(FAMILY, CLOCK, "");
        store.mutate(self.journal(), put.at(clock)).map(drop)
    }

    /// Has the fronts stamp what they write later than this.
    pub(crate) fn advance_clock(&self, store: &dyn Store, clock: Timestamp) -> Result<()> {
        store.mutate(self.journal(), self.mutation().put(FAMILY, CLOCK, "").at(clock)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_and_its_cells_keep_their_bytes() {
        let claim = Claim::new(7, [Bytes::from("a")].iter());
        assert_eq!(
            claim.encode(),
            &b"\x01\x01\0\0\0\0\0\0\0\x07\xAF\x63\xDC\x4C\x86\x01\xEC\x8C"[..]
        );
        assert_eq!(Claim::decode(&claim.encode()), Some(claim));

        let mutation =
            Mutation::new("r").put("f", "q", "v").delete_family("g").at(3).with_ttl_ms(9);
        let redo = Batch::default().mutate(&"t".parse().unwrap(), mutation).mutations;
        let bytes = postcard::to_stdvec(&redo).unwrap();
        let changes = b"\x02\x01f\x01q\x01\x06\0\x01v\x01g\0\x01\x06\x06";
        let rest = b"\x01\x09\0\0\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01";
        assert_eq!(bytes, [&b"\x01\x01t\x01r"[..], changes, rest].concat());
    }
}
