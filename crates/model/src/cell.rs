//! Cells, borrowed and owned, and rows of them.

use bytes::Bytes;

use crate::{Error, Result};

/// Milliseconds since 1970 by convention. Never negative.
pub type Timestamp = i64;

/// The length of the longest row key.
pub const MAX_ROW_BYTES: usize = 32_767;

/// Refuses a row key that is empty or too long.
#[inline]
pub fn check_row(row: &[u8]) -> Result<()> {
    match row.len() {
        1..=MAX_ROW_BYTES => Ok(()),
        length => Err(Error::invalid(format!(
            "a row key must have 1 to {MAX_ROW_BYTES} bytes, and this one has {length}"
        ))),
    }
}

/// Whether a cell holds a value or hides others. The numbers are HBase's type codes, and among
/// cells of one column and timestamp the higher code sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(u8)]
pub enum CellKind {
    /// A value.
    Put = 4,
    /// Hides the column's version with this timestamp.
    DeleteVersion = 8,
    /// Hides the version with this timestamp in every column of the family.
    DeleteFamilyVersion = 10,
    /// Hides the column's versions up to this timestamp.
    DeleteColumn = 12,
    /// Hides the versions up to this timestamp in every column of the family.
    DeleteFamily = 14,
}

impl CellKind {
    /// The kind with one of HBase's type codes.
    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        match code {
            4 => Some(Self::Put),
            8 => Some(Self::DeleteVersion),
            10 => Some(Self::DeleteFamilyVersion),
            12 => Some(Self::DeleteColumn),
            14 => Some(Self::DeleteFamily),
            _ => None,
        }
    }

    /// Whether this is a tombstone that covers every column of its family.
    #[inline]
    pub fn covers_family(self) -> bool {
        matches!(self, Self::DeleteFamily | Self::DeleteFamilyVersion)
    }
}

/// One version of one column of one row, borrowed from wherever it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// The column family.
    pub family: &'a [u8],
    /// The column's name within its family.
    pub qualifier: &'a [u8],
    /// The version.
    pub timestamp: Timestamp,
    /// Always [`CellKind::Put`], except in a raw read.
    pub kind: CellKind,
    /// The value, which is empty for a tombstone.
    pub value: &'a [u8],
}

impl Cell<'_> {
    /// What the cell counts for against a limit on a result's size. As in HBase, that is the memory
    /// that it will take in a Java client.
    #[inline]
    pub fn weight(&self) -> u64 {
        (52 + self.row.len() + self.family.len() + self.qualifier.len() + self.value.len()) as u64
    }
}

/// A cell of a [`Row`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct OwnedCell {
    /// The column family.
    pub family: Bytes,
    /// The column's name within its family.
    pub qualifier: Bytes,
    /// The version.
    pub timestamp: Timestamp,
    /// Always [`CellKind::Put`], except in a raw read.
    pub kind: CellKind,
    /// The value, which is empty for a tombstone.
    pub value: Bytes,
}

impl OwnedCell {
    /// This cell as part of the row with the given key.
    pub fn in_row<'a>(&'a self, row: &'a [u8]) -> Cell<'a> {
        let Self { family, qualifier, timestamp, kind, value } = self;
        Cell { row, family, qualifier, timestamp: *timestamp, kind: *kind, value }
    }
}

impl From<Cell<'_>> for OwnedCell {
    fn from(cell: Cell<'_>) -> Self {
        let mut bytes = Bytes::from([cell.family, cell.qualifier, cell.value].concat());
        Self {
            family: bytes.split_to(cell.family.len()),
            qualifier: bytes.split_to(cell.qualifier.len()),
            timestamp: cell.timestamp,
            kind: cell.kind,
            value: bytes,
        }
    }
}

/// A row that owns its cells. `Vec<Row>` is the [`RowSink`] for reads that need not be fast.
/// Cells with the key of its last row join that row, so clear it before reading that row again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Row {
    /// The row key.
    pub key: Bytes,
    /// By family, then qualifier, then newest first.
    pub cells: Vec<OwnedCell>,
}

impl Row {
    /// The newest version of a column.
    pub fn cell(
        &self,
        family: impl AsRef<[u8]>,
        qualifier: impl AsRef<[u8]>,
    ) -> Option<&OwnedCell> {
        let family = family.as_ref();
        let qualifier = qualifier.as_ref();
        self.cells.iter().find(|cell| cell.family == family && cell.qualifier == qualifier)
    }

    /// The newest value of a column.
    pub fn value(&self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.cell(family, qualifier).map(|cell| &cell.value[..])
    }
}
