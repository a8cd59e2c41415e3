//! Changes to one row.

use bytes::Bytes;
use easy_ext::ext;

use crate::{CellKind, IntoBytes, TimeRange, Timestamp, split_column};

/// How far a write has got when it is acknowledged. Later variants are safer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Durability {
    /// The table's setting, and failing that [`Sync`](Self::Sync). HBase's `USE_DEFAULT`.
    #[default]
    Default,
    /// Memory only, until the next flush. HBase's `SKIP_WAL`.
    SkipLog,
    /// The log's buffer, which is written within a second. HBase's `ASYNC_WAL`.
    Async,
    /// The disk, or the operating system if the store was opened so. HBase's `SYNC_WAL`.
    Sync,
    /// The disk, always. HBase's `FSYNC_WAL`.
    Fsync,
}

/// What a [`Change`] does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Op {
    /// Writes a value.
    Put(Bytes),
    /// Adds to a big-endian 64-bit counter, which wraps. A missing one counts as 0.
    Increment(i64),
    /// Adds bytes to the end of the value.
    Append(Bytes),
    /// Hides one version of the column: the newest, if the change has no timestamp.
    DeleteVersion,
    /// Hides the column's versions up to the timestamp.
    DeleteColumn,
    /// Hides one version of every column of the family.
    DeleteFamilyVersion,
    /// Hides the family's versions up to the timestamp.
    DeleteFamily,
    /// [`DeleteFamily`](Self::DeleteFamily) in every family.
    DeleteRow,
}

impl Op {
    /// Whether the new value is computed from the stored one.
    #[inline]
    pub fn is_computed(&self) -> bool {
        matches!(self, Self::Increment(_) | Self::Append(_))
    }

    /// What writes a cell of this kind. A tombstone takes no value.
    pub fn of(kind: CellKind, value: Bytes) -> Self {
        match kind {
            CellKind::Put => Self::Put(value),
            CellKind::DeleteVersion => Self::DeleteVersion,
            CellKind::DeleteFamilyVersion => Self::DeleteFamilyVersion,
            CellKind::DeleteColumn => Self::DeleteColumn,
            CellKind::DeleteFamily => Self::DeleteFamily,
        }
    }

    /// The kind of the cells that this writes.
    pub fn kind(&self) -> CellKind {
        match self {
            Self::Put(_) | Self::Increment(_) | Self::Append(_) => CellKind::Put,
            Self::DeleteVersion => CellKind::DeleteVersion,
            Self::DeleteColumn => CellKind::DeleteColumn,
            Self::DeleteFamilyVersion => CellKind::DeleteFamilyVersion,
            Self::DeleteFamily | Self::DeleteRow => CellKind::DeleteFamily,
        }
    }
}

/// One step of a [`Mutation`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Change {
    /// The family, which [`Op::DeleteRow`] leaves empty.
    pub family: Bytes,
    /// The column, which deletes of whole families leave empty.
    pub qualifier: Bytes,
    /// The version, or `None` for the store's clock.
    pub timestamp: Option<Timestamp>,
    /// What to do.
    pub op: Op,
}

/// Changes to one row, applied all or not at all.
///
/// In a folder, a change with no timestamp takes effect after all earlier ones to its row. As in
/// HBase, a put with a timestamp of its own is hidden by any delete that covers that timestamp.
///
/// ```
/// # use rowhouse_model::Mutation;
/// let moved = Mutation::new("ann").put("d", "city", "Oslo").put("d", "zip", 150u16.to_be_bytes());
/// let changes = moved.at(1000).increment("d", "moves", 1).changes;
/// let times = Vec::from_iter(changes.iter().map(|change| change.timestamp));
/// assert_eq!(times, [Some(1000), Some(1000), None]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Mutation {
    /// The row key.
    pub row: Bytes,
    /// The changes.
    pub changes: Vec<Change>,
    /// The values written expire this long after their timestamps, or with their family's TTL if
    /// that is sooner.
    pub ttl_ms: Option<u64>,
    /// How far the write must get before it is acknowledged.
    pub durability: Durability,
    /// The versions that increments and appends may start from.
    pub time_range: TimeRange,
}

impl Mutation {
    /// A mutation with no changes yet.
    pub fn new(row: impl IntoBytes) -> Self {
        Self { row: row.into_shared(), ..Self::default() }
    }

    /// Adds any change.
    #[must_use]
    pub fn change(mut self, family: impl IntoBytes, qualifier: impl IntoBytes, op: Op) -> Self {
        let family = family.into_shared();
        let qualifier = qualifier.into_shared();
        self.changes.push(Change { family, qualifier, timestamp: None, op });
        self
    }

    /// Gives a timestamp to the changes that were added since the last one that has any. As in
    /// HBase, the highest stands for the store's clock.
    #[must_use]
    pub fn at(mut self, timestamp: Timestamp) -> Self {
        for change in self.changes.iter_mut().rev().take_while(|it| it.timestamp.is_none()) {
            change.timestamp = (timestamp != Timestamp::MAX).then_some(timestamp);
        }
        self
    }

    /// Writes a value.
    #[must_use]
    pub fn put(
        self,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        value: impl IntoBytes,
    ) -> Self {
        self.change(family, qualifier, Op::Put(value.into_shared()))
    }

    /// Adds to a counter.
    #[must_use]
    pub fn increment(self, family: impl IntoBytes, qualifier: impl IntoBytes, by: i64) -> Self {
        self.change(family, qualifier, Op::Increment(by))
    }

    /// Adds bytes to the end of a value.
    #[must_use]
    pub fn append(
        self,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        suffix: impl IntoBytes,
    ) -> Self {
        self.change(family, qualifier, Op::Append(suffix.into_shared()))
    }

    /// Deletes every version of a column.
    #[must_use]
    pub fn delete_column(self, family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
        self.change(family, qualifier, Op::DeleteColumn)
    }

    /// Deletes every column of a family.
    #[must_use]
    pub fn delete_family(self, family: impl IntoBytes) -> Self {
        self.change(family, Bytes::new(), Op::DeleteFamily)
    }

    /// Deletes the whole row.
    #[must_use]
    pub fn delete_row(self) -> Self {
        self.change(Bytes::new(), Bytes::new(), Op::DeleteRow)
    }

    /// Sets [`ttl_ms`](Self::ttl_ms).
    #[must_use]
    pub fn with_ttl_ms(mut self, ttl_ms: u64) -> Self {
        self.ttl_ms = Some(ttl_ms);
        self
    }

    /// Sets [`durability`](Self::durability).
    #[must_use]
    pub fn with_durability(mut self, durability: Durability) -> Self {
        self.durability = durability;
        self
    }
}

/// For Rowhouse's own crates.
#[ext(MutationExt)]
pub impl Mutation {
    /// As [`at`](Self::at), for the last change alone.
    fn last_at(mut self, timestamp: Timestamp) -> Self {
        if let Some(change) = self.changes.last_mut() {
            change.timestamp = (timestamp != Timestamp::MAX).then_some(timestamp);
        }
        self
    }

    /// Deletes `family`, or every version of `family:qualifier`.
    fn delete_named(self, column: Bytes) -> Self {
        match split_column(column) {
            (family, Some(qualifier)) => self.delete_column(family, qualifier),
            (family, None) => self.delete_family(family),
        }
    }
}
