//! Gathers cells as a reply carries them.

use rowhouse_hbase_proto::{cells, convert, proto};
use rowhouse_model::{Cell, RowSink};
use rowhouse_service::{NoMemory, Permit};

use crate::rpc::no_room_for_reply;

/// A cell is held in its block, and again in the reply's frame.
pub(super) const COPIES: u64 = 2;

/// Each piece is a row, or part of one.
#[derive(Default)]
pub(super) struct Results<'a> {
    /// Where the cells go, unless they go within the pieces.
    block: Option<&'a mut Vec<u8>>,
    with_tags: bool,
    pub(super) pieces: Vec<proto::Cells>,
    inline: Vec<proto::Cell>,
    pub(super) cells_in_piece: u64,
    pub(super) weight: u64,
    pub(super) whole_rows: u64,
    permit: Option<&'a mut Permit>,
    /// The weight for which no more memory need be asked.
    covered: u64,
    refusal: Option<NoMemory>,
}

impl<'a> Results<'a> {
    pub(super) fn new(block: Option<&'a mut Vec<u8>>) -> Self {
        Self { block, covered: u64::MAX, ..Self::default() }
    }

    /// Asks for the memory of each cell past the weight `covered`, before it keeps that.
    pub(super) fn drawing_on(self, permit: &'a mut Permit, covered: u64) -> Self {
        Self { permit: Some(permit), covered, ..self }
    }

    pub(super) fn with_tags(self, with_tags: bool) -> Self {
        Self { with_tags, ..self }
    }

    /// Ends the piece, if it has any cell.
    pub(super) fn end_piece(&mut self, partial: bool) {
        if self.cells_in_piece > 0 {
            let count = std::mem::take(&mut self.cells_in_piece) as i32;
            self.pieces.push(proto::Cells {
                cells: std::mem::take(&mut self.inline),
                count_in_block: self.block.is_some().then_some(count),
                exists: None,
                partial: partial.then_some(true),
            });
        }
    }

    pub(super) fn check_size(&self) -> rowhouse_hbase_proto::Result<()> {
        self.refusal.map_or(Ok(()), |why| Err(no_room_for_reply(why)))
    }

    /// The one row that was read, which may be empty.
    pub(super) fn into_row(mut self) -> proto::Cells {
        self.end_piece(false);
        self.pieces.pop().unwrap_or_default()
    }

    #[inline]
    fn add(&mut self, cell: &Cell<'_>, encode: impl FnOnce(&mut Vec<u8>)) {
        self.weight += cell.weight();
        self.cells_in_piece += 1;
        if self.weight > self.covered
            && let (Some(permit), None) = (&mut self.permit, self.refusal)
        {
            let more = self.weight - std::mem::replace(&mut self.covered, self.weight);
            self.refusal = permit.add_reply((COPIES * more) as usize).err();
        }
        match &mut self.block {
            _ if self.refusal.is_some() => {}
            Some(block) => encode(block),
            None => self.inline.push(convert::cell(cell)),
        }
    }
}

impl RowSink for Results<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.add(cell, |block| cells::encode(cell, block));
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        match self.with_tags {
            true => self.add(cell, |block| cells::encode_with_ttl(cell, ttl_ms, block)),
            false => self.cell(cell),
        }
    }

    fn end_row(&mut self, _row: &[u8]) {
        self.whole_rows += 1;
        match self.pieces.last_mut() {
            // The row had nothing after the piece that was cut from it.
            Some(last) if self.cells_in_piece == 0 => last.partial = None,
            _ => self.end_piece(false),
        }
    }
}
