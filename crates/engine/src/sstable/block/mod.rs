//! Data blocks: a few hundred rows of one family, readable in place.
//!
//! A row's key is stored once. If the rows have like columns, each with one value, they form a
//! *grid*, whose values are grouped by qualifier so that each group packs tightly and a read
//! decodes only the columns that it names. Wide rows whose qualifiers are a prefix and one of a few
//! names form a grid of *records*, one for each prefix. Versions, tombstones and the rest go into a *list*.
//!
//! ```text
//! block  = varint rows, keys, (0x00 grid | 0x01 list | 0x02 records), 8 zero bytes
//! grid   = stamps[rows], varint columns, column…
//! column = bytes qualifier, flags, [bitmap of rows, in u64s], [stamps[present]], values[present]
//!          flags: 1 = has the bitmap; 2 = has stamps of its own instead of the rows'
//! list   = varint cells, ints[rows + 1] first cell of each row,
//!          values[cells] qualifiers, ints[cells] kinds, stamps[cells], values[cells]
//! records = varint n, ints[rows + 1] first record of each row, values[n] prefixes, grid of n rows
//! stamps = ints timestamps, ints sequence numbers, ints TTLs
//! ```
//! [`keys`], [`ints`] and [`values`] describe their own parts. The zero bytes at the end let any
//! packed number be read with one 8-byte load.
//!
//! The file's checksum vouches for a block, so parsing checks only its outline. Bytes that are
//! wrong all the same read as nonsense, but never out of bounds.

mod builder;
mod cursor;
mod ints;
mod keys;
mod reader;
mod stretch;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use builder::BlockBuilder;
pub(crate) use cursor::BlockCursor;
pub(crate) use reader::Block;
pub(crate) use stretch::Stretch;

const GRID: u8 = 0;
const LIST: u8 = 1;
const RECORDS: u8 = 2;
const HAS_BITMAP: u8 = 1;
const HAS_STAMPS: u8 = 2;
const PADDING: [u8; 8] = [0; 8];

const MAX_ROWS: usize = 1024;
const MAX_CELLS: usize = 32_768;
/// The most columns in a grid.
pub(crate) const MAX_COLUMNS: usize = 256;
