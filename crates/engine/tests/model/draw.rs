//! Random descriptors, writes and reads, from so few keys that they keep meeting.
//!
//! The clock is always even, and drawn timestamps are odd and in the past. So a cell with a TTL of
//! its own never shares its timestamp, which in HBase would make answers depend on flushes.

use std::ops::Bound;

use fastrand::Rng;
use rowhouse_model::filter::*;
use rowhouse_model::*;

use crate::oracle::Table;

pub(crate) struct Draw {
    pub(crate) rng: Rng,
    pub(crate) now: Timestamp,
    /// Mostly puts, which end up in grids; or else a mix.
    pub(crate) tidy: bool,
}

impl Draw {
    pub(crate) fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub(crate) fn family(&mut self, name: &str) -> FamilyDescriptor {
        let family = FamilyDescriptor::new(name)
            .with("VERSIONS", self.pick(&[1, 1, 2, 3, 100]))
            .with("COMPRESSION", self.pick(&["NONE", "LZ4", "SNAPPY", "GZ", "ZSTD"]))
            .with("BLOOMFILTER", self.pick(&["NONE", "ROW", "ROWCOL"]))
            .with("BLOCKSIZE", self.pick(&[1 << 10, 1 << 16, 1 << 19]))
            .with("TTL", self.pick(&[1, 3, i32::MAX, i32::MAX]));
        if self.one_in(4) {
            return family.with("NEW_VERSION_BEHAVIOR", true);
        }
        family
            .with("MIN_VERSIONS", self.pick(&[0, 0, 1]))
            .with("KEEP_DELETED_CELLS", self.pick(&["FALSE", "FALSE", "TRUE", "TTL"]))
    }

    pub(crate) fn row(&mut self) -> Bytes {
        let start = self.pick(&[&b""[..], b"", b"a key that is longer than 24 bytes"]);
        let rest: Vec<_> = (0..self.rng.usize(1..3)).map(|_| self.pick(&[0, b'k', 0xff])).collect();
        [start, &rest].concat().into()
    }

    fn qualifier(&mut self) -> Bytes {
        match self.one_in(8) {
            true => format!("w{}", self.rng.u8(..60)).into(),
            false => self.pick(&["", "a", "ab", "b"]).into(),
        }
    }

    fn value(&mut self) -> Bytes {
        match self.rng.u8(..8) {
            0 => "long".repeat(self.pick(&[0, 20, 600])).into(),
            _ => self.rng.i64(-2..3).to_be_bytes().to_vec().into(),
        }
    }

    fn timestamp(&mut self) -> Timestamp {
        let step = self.pick(&[16, 512]);
        (self.now / step - self.rng.i64(1..6)) * step + 1
    }

    fn family_of(&mut self, table: &Table) -> Bytes {
        self.pick(table.descriptor.families()).name
    }

    pub(crate) fn mutation(&mut self, table: &Table) -> Mutation {
        let mutation = Mutation::new(self.row());
        let family = self.family_of(table);
        let op = match self.rng.u8(..if self.tidy { 200 } else { 24 }) {
            0 | 1 => Op::Increment(self.pick(&[1, 0, i64::MAX])),
            2 => Op::Append(self.value()),
            3 | 4 => Op::DeleteVersion,
            5 => Op::DeleteColumn,
            6 => Op::DeleteFamily,
            7 => Op::DeleteFamilyVersion,
            8 => Op::DeleteRow,
            _ => return self.puts(table, mutation),
        };
        let qualifier = if op.kind().covers_family() { Bytes::new() } else { self.qualifier() };
        let timed = op.kind() != CellKind::Put && self.rng.bool();
        let mutation = mutation.change(family, qualifier, op);
        if timed { mutation.at(self.timestamp()) } else { mutation }
    }

    fn puts(&mut self, table: &Table, mut mutation: Mutation) -> Mutation {
        let timed = self.rng.bool();
        let count = if self.one_in(30) { 150 } else { self.rng.u8(1..6) };
        for _ in 0..count {
            mutation = mutation.put(self.family_of(table), self.qualifier(), self.value());
            if timed {
                mutation = mutation.at(self.timestamp());
            }
        }
        let is_ordered = |change: &Change| table.settings(&change.family).new_version_behavior;
        if !timed && self.one_in(3) && !mutation.changes.iter().any(is_ordered) {
            mutation.ttl_ms = Some(self.rng.u64(..1500));
        }
        mutation
    }

    pub(crate) fn condition(&mut self, table: &Table) -> Condition {
        let test = match self.one_in(3) {
            true => Test::Filter(self.filter(table)),
            false => Test::Value {
                family: self.family_of(table),
                qualifier: self.qualifier(),
                op: self.op(),
                expected: self.value(),
            },
        };
        Condition::new(self.row(), test)
    }

    fn op(&mut self) -> CompareOp {
        use CompareOp::*;
        self.pick(&[Less, LessOrEqual, Equal, NotEqual, NotEqual, GreaterOrEqual, Greater])
    }

    fn range(&mut self) -> KeyRange {
        let mut end = || if self.rng.bool() { Bytes::new() } else { self.row() };
        KeyRange::new(end(), end())
    }

    fn time_range(&mut self) -> TimeRange {
        let a = self.timestamp();
        let b = self.timestamp();
        self.pick(&[
            TimeRange { from: a.min(b), to: a.max(b) },
            TimeRange { from: 0, to: a },
            TimeRange { from: a, to: i64::MAX },
            TimeRange::at(a),
        ])
    }

    pub(crate) fn scan(&mut self, table: &Table) -> Scan {
        let mut selection = Selection::all().versions(self.pick(&[1, 1, 2, u32::MAX]));
        for _ in 0..self.pick(&[0, 0, 1, 3]) {
            let family = self.family_of(table);
            selection = if self.one_in(4) {
                selection.family(family)
            } else {
                selection.column(family, self.qualifier())
            };
        }
        match self.rng.u8(..8) {
            0 | 1 => selection.time_range = self.time_range(),
            2 => selection.family_time_ranges.extend([(self.family_of(table), self.time_range())]),
            _ => {}
        }
        match self.rng.u8(..8) {
            0 => {
                (selection.offset, selection.limit) =
                    (self.rng.u32(..3), self.pick(&[None, Some(1), Some(3)]))
            }
            1..=3 => selection.filter = Some(self.filter(table)),
            _ => {}
        }
        Scan::new(self.range(), selection).reversed(self.rng.bool())
    }

    fn comparison(&mut self, operand: Bytes) -> Comparison {
        Comparison(self.op(), Comparator::Binary(operand))
    }

    fn filter(&mut self, table: &Table) -> Filter {
        let value = self.value();
        match self.rng.u8(..12) {
            0 => Filter::FirstKeyOnly,
            1 => Filter::KeyOnly { length_as_value: true },
            2 => Filter::ColumnPage {
                limit: self.rng.u32(..4),
                start: PageStart::Offset(self.rng.u32(..3)),
            },
            3 => Filter::SingleColumnValue {
                column: Column { family: self.family_of(table), qualifier: self.qualifier() },
                comparison: self.comparison(value),
                filter_if_missing: self.rng.bool(),
                latest_version_only: true,
                exclude: false,
            },
            _ => self.cell_filter(table, 2),
        }
    }

    fn cell_filter(&mut self, table: &Table, depth: u8) -> Filter {
        let row = self.row();
        let family = self.family_of(table);
        let qualifier = self.qualifier();
        let value = self.value();
        match self.rng.u8(..if depth == 0 { 9 } else { 17 }) {
            0 => Filter::Prefix(row),
            1 => Filter::RowRanges(vec![self.range(), self.range()]),
            2 => Filter::Row(self.comparison(row)),
            3 => Filter::Family(self.comparison(family)),
            4 => Filter::Qualifier(self.comparison(qualifier)),
            5 => Filter::Value(self.comparison(value)),
            6 => Filter::ColumnPrefixes([qualifier, self.qualifier()].into()),
            7 => Filter::ColumnRange(Bound::Excluded(qualifier), Bound::Included(self.qualifier())),
            8 => Filter::Timestamps((0..6).map(|_| self.timestamp()).collect()),
            9..=12 => Filter::All(vec![
                self.cell_filter(table, depth - 1),
                self.cell_filter(table, depth - 1),
            ]),
            _ => Filter::Any(vec![
                self.cell_filter(table, depth - 1),
                self.cell_filter(table, depth - 1),
            ]),
        }
    }

    pub(crate) fn budget(&mut self) -> Budget {
        let mut budget = Budget::rows(self.pick(&[1, 3, u64::MAX]));
        budget.cells = self.pick(&[1, 7, u64::MAX, u64::MAX]);
        budget.bytes = self.pick(&[100, u64::MAX, u64::MAX]);
        budget.steps = self.pick(&[2, u64::MAX, u64::MAX]);
        budget.split_rows = self.rng.bool();
        budget
    }
}
