//! What is sorted, and its bytes in a run. They never outlive the process.
//!
//! ```text
//! table: u16 | row length: u16 | column length: u32 | payload length: u32 | origin: u64
//! row | column | payload
//! ```

use std::cmp::Ordering;

const HEADER_BYTES: usize = 20;

/// Entries sort by table, row, column and origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The table's number among those that are sorted.
    pub table: u16,
    /// At most 65,535 bytes.
    pub row: &'a [u8],
    /// Which record of a wide row it is.
    pub column: &'a [u8],
    /// Where it stood in the input.
    pub origin: u64,
    /// What is carried along, and not compared.
    pub payload: &'a [u8],
}

/// An entry's table and the first 22 bytes of its row. Where two differ, they sort as the entries
/// do, which spares most comparisons a look at the entries themselves.
pub(super) type Prefix = (u64, u64, u64);

impl<'a> Entry<'a> {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        let row_length = u16::try_from(self.row.len()).expect("row keys are checked for length");
        let mut header = [0; HEADER_BYTES];
        header[..2].copy_from_slice(&self.table.to_le_bytes());
        header[2..4].copy_from_slice(&row_length.to_le_bytes());
        header[4..8].copy_from_slice(&(self.column.len() as u32).to_le_bytes());
        header[8..12].copy_from_slice(&(self.payload.len() as u32).to_le_bytes());
        header[12..].copy_from_slice(&self.origin.to_le_bytes());
        out.extend_from_slice(&header);
        out.extend_from_slice(self.row);
        out.extend_from_slice(self.column);
        out.extend_from_slice(self.payload);
    }

    /// The entry at the start of `bytes`.
    #[inline]
    pub(crate) fn read(bytes: &'a [u8]) -> Self {
        let (header, rest) = bytes.split_first_chunk().expect("entries are written whole");
        let [t0, t1, r0, r1, c0, c1, c2, c3, p0, p1, p2, p3, origin @ ..]: [u8; HEADER_BYTES] =
            *header;
        let (row, rest) = rest.split_at(u16::from_le_bytes([r0, r1]).into());
        let (column, rest) = rest.split_at(u32::from_le_bytes([c0, c1, c2, c3]) as usize);
        let payload = &rest[..u32::from_le_bytes([p0, p1, p2, p3]) as usize];
        let table = u16::from_le_bytes([t0, t1]);
        let origin = u64::from_le_bytes(origin);
        Self { table, row, column, origin, payload }
    }

    /// How many bytes it takes in a run.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        HEADER_BYTES + self.row.len() + self.column.len() + self.payload.len()
    }

    #[inline]
    pub(super) fn prefix(&self) -> Prefix {
        let mut bytes = [0; 24];
        let length = self.row.len().min(22);
        bytes[..2].copy_from_slice(&self.table.to_be_bytes());
        bytes[2..2 + length].copy_from_slice(&self.row[..length]);
        let words = bytes.as_chunks().0;
        [0, 1, 2].map(|word| u64::from_be_bytes(words[word])).into()
    }

    pub(super) fn order(&self, other: &Self) -> Ordering {
        let key = |entry: &Self| (entry.table, entry.row, entry.column, entry.origin);
        key(self).cmp(&key(other))
    }
}
