//! Random writes and reads, from so few keys that they keep meeting.
//!
//! They keep clear of HBase's own faults, which the manual lists: so no qualifier is empty.

#![expect(missing_docs, reason = "each method draws what it is named for")]

use std::ops::Bound;

use fastrand::Rng;
use rowhouse_model::filter::*;
use rowhouse_model::*;

const FAMILIES: [&str; 2] = ["f", "g"];

pub struct Draw(pub Rng);

impl Draw {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.0.u32(..n) == 0
    }

    pub fn descriptor(&mut self, name: TableName) -> TableDescriptor {
        FAMILIES.iter().fold(TableDescriptor::new(name), |table, name| {
            let family = FamilyDescriptor::new(name)
                .with("VERSIONS", self.pick(&[1, 2, 3, 100]))
                .with("BLOOMFILTER", self.pick(&["NONE", "ROW"]))
                .with("KEEP_DELETED_CELLS", self.pick(&["FALSE", "FALSE", "TRUE"]));
            table.with_family(family)
        })
    }

    pub fn row(&mut self) -> Bytes {
        (0..self.0.usize(1..3)).map(|_| self.pick(&[0, b',', 0x7f, 0xff])).collect()
    }

    fn family(&mut self) -> Bytes {
        self.pick(&FAMILIES).into()
    }

    fn qualifier(&mut self) -> Bytes {
        self.pick(&[&b"a"[..], b"ab", b"b", b"\xff"]).into()
    }

    fn value(&mut self) -> Bytes {
        match self.0.u8(..6) {
            0 => self.pick(&["", "x", "Text"]).into(),
            _ => self.0.i64(-2..3).to_be_bytes().to_vec().into(),
        }
    }

    fn timestamp(&mut self) -> Timestamp {
        self.0.i64(1..12)
    }

    pub fn batch(&mut self, table: &TableName) -> Batch {
        let row = self.row();
        let mut batch = Batch::default();
        if self.one_in(5) {
            let test = match self.one_in(3) {
                true => Test::Filter(self.cell_filter(1)),
                false => Test::Value {
                    family: self.family(),
                    qualifier: self.qualifier(),
                    op: self.op(),
                    expected: self.value(),
                },
            };
            batch = batch.check(table, Condition::new(row.clone(), test));
        }
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            batch = batch.mutate(table, self.stamped(row.clone()));
        }
        if self.one_in(6) {
            batch.mutations.retain(|_| self.0.bool());
            batch = batch.mutate(table, self.by_the_clock(row));
        } else if batch.conditions.is_empty() && self.one_in(50) {
            // Under a condition that fails, only Rowhouse would notice.
            batch = batch.mutate(table, Mutation::new(row).put("absent", "q", "1"));
        }
        batch
    }

    fn stamped(&mut self, row: Bytes) -> Mutation {
        let mutation = Mutation::new(row);
        let op = match self.0.u8(..30) {
            0 | 1 => Op::DeleteVersion,
            2 => Op::DeleteColumn,
            3 => Op::DeleteFamily,
            4 => Op::DeleteFamilyVersion,
            5 => return mutation.delete_row().at(self.timestamp()),
            _ => {
                return (0..self.0.u8(1..5)).fold(mutation, |put, _| {
                    put.put(self.family(), self.qualifier(), self.value()).at(self.timestamp())
                });
            }
        };
        let qualifier = if op.kind().covers_family() { Bytes::new() } else { self.qualifier() };
        mutation.change(self.family(), qualifier, op).at(self.timestamp())
    }

    fn by_the_clock(&mut self, row: Bytes) -> Mutation {
        let mutation = Mutation::new(row);
        let family = self.family();
        let qualifier = self.qualifier();
        match self.0.u8(..12) {
            0..4 => mutation.increment(family, qualifier, self.pick(&[0, 1, i64::MAX])),
            4 | 5 => mutation.append(family, qualifier, self.value()),
            6 | 7 => mutation.change(family, qualifier, Op::DeleteVersion),
            8 => mutation.delete_column(family, qualifier),
            _ => mutation.put(family, qualifier, self.value()),
        }
    }

    pub fn range(&mut self) -> KeyRange {
        let mut end = || if self.0.bool() { Bytes::new() } else { self.row() };
        KeyRange::new(end(), end())
    }

    fn time_range(&mut self) -> TimeRange {
        let a = self.timestamp();
        let b = self.timestamp();
        TimeRange { from: a.min(b), to: self.pick(&[a.max(b), i64::MAX]) }
    }

    pub fn selection(&mut self) -> Selection {
        let mut selection = Selection::all().versions(self.pick(&[1, 1, 2, u32::MAX]));
        for _ in 0..self.pick(&[0, 0, 1, 3]) {
            selection = match self.one_in(4) {
                true => selection.family(self.family()),
                false => selection.column(self.family(), self.qualifier()),
            };
        }
        match self.0.u8(..8) {
            0 | 1 => selection.time_range = self.time_range(),
            2 => selection.family_time_ranges.extend([(self.family(), self.time_range())]),
            _ => {}
        }
        match self.0.u8(..8) {
            0 => {
                (selection.offset, selection.limit) =
                    (self.0.u32(..3), self.pick(&[None, Some(1), Some(3)]))
            }
            1..5 => selection.filter = Some(self.filter()),
            _ => {}
        }
        selection
    }

    fn op(&mut self) -> CompareOp {
        use CompareOp::*;
        self.pick(&[Less, LessOrEqual, Equal, NotEqual, NotEqual, GreaterOrEqual, Greater])
    }

    fn comparison(&mut self, operand: Bytes) -> Comparison {
        let equality = self.pick(&[CompareOp::Equal, CompareOp::NotEqual]);
        let pattern = || Pattern::new("^[aT\\x00]", Pattern::DOTALL, "ISO-8859-1").unwrap();
        match self.0.u8(..10) {
            0 => Comparison(self.op(), Comparator::BinaryPrefix(operand)),
            1 => Comparison(equality, Comparator::Substring(self.pick(&["b", "ex"]).into())),
            2 => Comparison(equality, Comparator::Regex(pattern())),
            3 => Comparison(
                equality,
                Comparator::Bit(self.pick(&[BitOp::And, BitOp::Or, BitOp::Xor]), operand),
            ),
            _ => Comparison(self.op(), Comparator::Binary(operand)),
        }
    }

    fn filter(&mut self) -> Filter {
        let column = Column { family: self.family(), qualifier: self.qualifier() };
        let value = self.value();
        let start = [PageStart::Offset(self.0.u32(..3)), PageStart::Qualifier(self.qualifier())];
        match self.0.u8(..24) {
            0 => Filter::FirstKeyOnly,
            1 => Filter::KeyOnly { length_as_value: self.0.bool() },
            2 => Filter::ColumnPage { limit: self.0.u32(..4), start: self.pick(&start) },
            3 | 4 => Filter::SingleColumnValue {
                column,
                comparison: self.comparison(value),
                filter_if_missing: self.0.bool(),
                latest_version_only: self.0.bool(),
                exclude: self.0.bool(),
            },
            5 => Filter::DependentColumn {
                column,
                comparison: self.0.bool().then(|| self.comparison(value)),
                exclude: self.0.bool(),
            },
            6 => Filter::ColumnValue(column, self.comparison(value)),
            7 => Filter::Page(self.0.u64(1..4)),
            8 => Filter::InclusiveStop(self.row()),
            9 => Filter::Skip(Filter::Value(self.comparison(value)).into()),
            10 => Filter::While(Filter::Value(self.comparison(value)).into()),
            11 => Filter::RowRanges(vec![self.range(), self.range()]),
            12 => Filter::Prefix(self.row()),
            13 => Filter::FuzzyRow(vec![vec![None, Some(self.row()[0])]]),
            _ => self.cell_filter(2),
        }
    }

    fn cell_filter(&mut self, depth: u8) -> Filter {
        let row = self.row();
        let family = self.family();
        let qualifier = self.qualifier();
        let value = self.value();
        match self.0.u8(..if depth == 0 { 7 } else { 12 }) {
            0 => Filter::Row(self.comparison(row)),
            1 => Filter::Family(self.comparison(family)),
            2 => Filter::Qualifier(self.comparison(qualifier)),
            3 => Filter::Value(self.comparison(value)),
            4 => Filter::ColumnPrefixes([qualifier, self.qualifier()].into()),
            5 => Filter::ColumnRange(Bound::Excluded(qualifier), Bound::Included(self.qualifier())),
            6 => Filter::Timestamps((0..4).map(|_| self.timestamp()).collect()),
            7 | 8 => Filter::All(vec![self.cell_filter(depth - 1), self.cell_filter(depth - 1)]),
            _ => Filter::Any(vec![self.cell_filter(depth - 1), self.cell_filter(depth - 1)]),
        }
    }
}
