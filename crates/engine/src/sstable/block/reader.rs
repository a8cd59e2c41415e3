//! A block's outline, parsed once and then cached with its bytes.

use std::ops::Range;
use std::slice;

use prefetch_index::prefetch_index;

use super::ints::Ints;
use super::keys::Keys;
use super::values::Values;
use super::{
    GRID, HAS_BITMAP, HAS_STAMPS, LIST, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, PADDING, RECORDS,
};
use crate::codec::{Decoded, Decoder, Malformed, Span};
use crate::entry::{Seq, Stamp};

pub(super) const LINE_BYTES: usize = 64;
const PREFETCHED_KEY_BYTES: usize = 12 * LINE_BYTES;
const PREFETCHED_COLUMNS: usize = 12;

#[derive(Debug)]
pub(crate) struct Block {
    pub(super) bytes: Vec<u8>,
    pub(super) keys: Keys,
    pub(super) layout: Layout,
}

#[derive(Debug)]
pub(super) enum Layout {
    Grid(Grid),
    List(Box<List>),
    Records(Box<Records>),
}

/// Its grid has a row for each record, and a column for each name that follows a prefix.
#[derive(Debug)]
pub(super) struct Records {
    pub(super) count: usize,
    pub(super) row_starts: Ints,
    pub(super) prefixes: Values,
    pub(super) grid: Grid,
}

#[derive(Debug)]
pub(super) struct Grid {
    pub(super) row_stamps: Stamps,
    pub(super) columns: Box<[Column]>,
}

#[derive(Debug)]
pub(super) struct Column {
    pub(super) qualifier: Span,
    /// For each 64 rows: which have a value, and how many values came before. Empty if all have.
    present: Box<[(u64, u32)]>,
    pub(super) stamps: Option<Box<Stamps>>,
    pub(super) values: Values,
}

#[derive(Debug)]
pub(super) struct List {
    pub(super) cells: usize,
    pub(super) row_starts: Ints,
    pub(super) qualifiers: Values,
    pub(super) kinds: Ints,
    pub(super) stamps: Stamps,
    pub(super) values: Values,
}

#[derive(Debug)]
pub(super) struct Stamps {
    timestamps: Ints,
    seqs: Ints,
    ttls: Ints,
    /// Added to every sequence number.
    base_seq: Seq,
}

impl Block {
    /// `base_seq` is the sequence number of a bulk load, which its blocks were written without.
    pub(crate) fn parse(bytes: Vec<u8>, base_seq: Seq) -> Decoded<Self> {
        let decoder = &mut Decoder::new(&bytes);
        let rows = count(decoder, MAX_ROWS)?;
        let keys = Keys::parse(decoder, rows)?;
        let layout = match decoder.byte()? {
            GRID => Layout::Grid(Grid::parse(decoder, rows, base_seq)?),
            LIST => Layout::List(List::parse(decoder, rows, base_seq)?.into()),
            RECORDS => Layout::Records(Records::parse(decoder, rows, base_seq)?.into()),
            _ => return Err(Malformed("a block has an unknown layout")),
        };
        if decoder.take(8)? != PADDING || !decoder.is_empty() {
            return Err(Malformed("a block does not end where it should"));
        }
        Ok(Self { bytes, keys, layout })
    }

    /// Asks the processor for the keys and the columns' outlines, which any read goes on to. A cached
    /// block is seldom in the processor's cache, and misses that overlap cost little more than one.
    #[inline]
    pub(super) fn prefetch(&self) {
        for at in (0..self.keys.end().min(PREFETCHED_KEY_BYTES)).step_by(LINE_BYTES) {
            prefetch_index(&self.bytes, at);
        }
        if let Layout::Grid(grid) = &self.layout {
            for column in grid.columns.iter().take(PREFETCHED_COLUMNS) {
                prefetch_index(slice::from_ref(&column.qualifier), 0);
                prefetch_index(slice::from_ref(&column.values), 0);
            }
        }
    }

    /// The memory that the block takes.
    pub(crate) fn weight(&self) -> usize {
        let outline = match &self.layout {
            Layout::Grid(grid) => grid.weight(),
            Layout::List(_) => size_of::<List>(),
            Layout::Records(records) => size_of::<Records>() + records.grid.weight(),
        };
        size_of::<Self>() + self.bytes.capacity() + outline
    }
}

fn count(decoder: &mut Decoder<'_>, limit: usize) -> Decoded<usize> {
    let count = usize::try_from(decoder.varint()?).ok().filter(|count| (1..=limit).contains(count));
    count.ok_or(Malformed("a block has an impossible count"))
}

impl Grid {
    fn parse(decoder: &mut Decoder<'_>, rows: usize, base_seq: Seq) -> Decoded<Self> {
        let row_stamps = Stamps::parse(decoder, rows, base_seq)?;
        let count = count(decoder, MAX_COLUMNS)?;
        let mut columns = Vec::with_capacity(count);
        for _ in 0..count {
            columns.push(Column::parse(decoder, rows, base_seq)?);
        }
        Ok(Self { row_stamps, columns: columns.into() })
    }

    fn weight(&self) -> usize {
        let extras = |column: &Column| {
            size_of_val(&*column.present) + column.stamps.as_deref().map_or(0, size_of_val)
        };
        size_of_val(&*self.columns) + self.columns.iter().map(extras).sum::<usize>()
    }
}

impl Records {
    fn parse(decoder: &mut Decoder<'_>, rows: usize, base_seq: Seq) -> Decoded<Self> {
        let count = count(decoder, MAX_CELLS)?;
        Ok(Self {
            count,
            row_starts: Ints::parse(decoder, rows + 1)?,
            prefixes: Values::parse(decoder, count)?,
            grid: Grid::parse(decoder, count, base_seq)?,
        })
    }
}

impl Column {
    fn parse(decoder: &mut Decoder<'_>, rows: usize, base_seq: Seq) -> Decoded<Self> {
        let qualifier = decoder.bytes_span()?;
        let flags = decoder.byte()?;
        let mut present = Vec::new();
        let mut count = rows;
        if flags & HAS_BITMAP != 0 {
            count = 0;
            present.reserve_exact(rows.div_ceil(64));
            for _ in 0..rows.div_ceil(64) {
                let bits = decoder.u64()?;
                present.push((bits, count as u32));
                count += bits.count_ones() as usize;
            }
        }
        let stamps = (flags & HAS_STAMPS != 0)
            .then(|| Stamps::parse(decoder, count, base_seq))
            .transpose()?;
        let values = Values::parse(decoder, count)?;
        Ok(Self { qualifier, present: present.into(), stamps: stamps.map(Box::new), values })
    }

    /// The index of a row's value, if it has one.
    #[inline(always)]
    pub(super) fn slot(&self, row: usize) -> Option<usize> {
        let Some(&(bits, before)) = self.present.get(row / 64) else { return Some(row) };
        let bit = 1 << (row % 64);
        (bits & bit != 0).then(|| (before + (bits & (bit - 1)).count_ones()) as usize)
    }

    /// The indexes of the values of some rows, of which there is at least one.
    #[inline]
    pub(super) fn slots(&self, rows: &Range<usize>) -> Range<usize> {
        let before = |row: usize| match self.present.get(row / 64) {
            Some(&(bits, before)) => {
                (before + (bits & ((1 << (row % 64)) - 1)).count_ones()) as usize
            }
            None => row,
        };
        let last = rows.end - 1;
        before(rows.start)..before(last) + usize::from(self.slot(last).is_some())
    }

    /// Those of some rows that have no value, from the last down, and then those below them.
    pub(super) fn gaps(&self, rows: &Range<usize>) -> impl Iterator<Item = usize> {
        let end = rows.end;
        let of_word = |(word, (bits, _)): (usize, &(u64, u32))| {
            let mut gaps = !bits;
            std::iter::from_fn(move || {
                let bit = gaps.checked_ilog2()?;
                gaps ^= 1 << bit;
                Some(64 * word + bit as usize)
            })
        };
        self.present.iter().enumerate().rev().flat_map(of_word).filter(move |&row| row < end)
    }
}

impl List {
    fn parse(decoder: &mut Decoder<'_>, rows: usize, base_seq: Seq) -> Decoded<Self> {
        let cells = count(decoder, MAX_CELLS)?;
        Ok(Self {
            cells,
            row_starts: Ints::parse(decoder, rows + 1)?,
            qualifiers: Values::parse(decoder, cells)?,
            kinds: Ints::parse(decoder, cells)?,
            stamps: Stamps::parse(decoder, cells, base_seq)?,
            values: Values::parse(decoder, cells)?,
        })
    }
}

impl Stamps {
    fn parse(decoder: &mut Decoder<'_>, count: usize, base_seq: Seq) -> Decoded<Self> {
        let mut ints = || Ints::parse(decoder, count);
        Ok(Self { timestamps: ints()?, seqs: ints()?, ttls: ints()?, base_seq })
    }

    /// The stamps at some places, or just one if all are the same.
    #[inline]
    pub(super) fn distinct(
        &self,
        block: &[u8],
        places: Range<usize>,
    ) -> impl Iterator<Item = Stamp> {
        let are_equal = [self.timestamps, self.seqs, self.ttls].iter().all(Ints::are_equal);
        places.take(if are_equal { 1 } else { usize::MAX }).map(|place| self.get(block, place))
    }

    #[inline(always)]
    pub(super) fn get(&self, block: &[u8], index: usize) -> Stamp {
        Stamp {
            timestamp: self.timestamps.get(block, index),
            seq: self.base_seq.wrapping_add(self.seqs.get(block, index) as Seq),
            ttl_ms: self.ttls.get(block, index),
        }
    }
}
