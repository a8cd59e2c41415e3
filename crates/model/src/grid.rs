//! Rows that a scan hands over column by column.

use crate::Timestamp;

/// Rows of one family that follow each other in a scan. Each has a cell, and none has two in a column.
pub trait Grid {
    /// How many there are.
    fn rows(&self) -> usize;

    /// No cell that the scan selects is older than this.
    fn oldest(&self) -> Timestamp;

    /// The keys of the first and the last row.
    fn ends(&self) -> [&[u8]; 2];

    /// Visits each row's key, until `visit` returns false. Says whether it never did.
    fn keys(&self, visit: &mut dyn FnMut(&[u8]) -> bool) -> bool;

    /// Appends each row's value in a column as a big-endian signed number, or 0 if it has none. The
    /// places in `numbers` of those with none go to `absent`. Returns false, and appends nothing, unless
    /// all the values have `width` bytes.
    fn numbers(
        &self,
        qualifier: &[u8],
        width: usize,
        numbers: &mut Vec<i64>,
        absent: &mut Vec<u32>,
    ) -> bool;

    /// Visits a column's values, equal ones often only once, until `visit` returns false. Says whether
    /// it never did. `codes` becomes, for each row, the number of the visit that gave its value, or
    /// `u32::MAX` if it has none.
    fn values(
        &self,
        qualifier: &[u8],
        codes: &mut Vec<u32>,
        visit: &mut dyn FnMut(&[u8]) -> bool,
    ) -> bool;
}
