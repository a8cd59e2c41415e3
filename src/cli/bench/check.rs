//! Judges a read. Every row must have its ten values, and a scan must come in order and skip no row
//! that it started with. Once an update of a field is acknowledged, a get must show a value of this
//! run there. Any will do, since clients race, so only the loss of a field's first update is caught.

use rowhouse::store::{Bytes, Cell, Escaped, RowSink};

use super::data::{FAMILY, FIELDS, Seed, user_hash, user_key};
use crate::cli::failure::{Failure, Result};

pub(super) struct Check<'a> {
    wanted: Wanted<'a>,
    rows_left: u32,
    seed: Seed,
    field: usize,
    fault: Option<String>,
}

enum Wanted<'a> {
    Row {
        key: Bytes,
        updated: u16,
        first_stamp: u64,
    },
    /// The hashes that are to come, among which newer rows may lie, and the lowest that may be next.
    Scan {
        known: &'a [u64],
        lowest: u64,
    },
}

impl<'a> Check<'a> {
    /// The fields with a bit in `updated` must have stamps above `first_stamp`.
    pub(super) fn row(key: Bytes, updated: u16, first_stamp: u64) -> Self {
        Self::new(Wanted::Row { key, updated, first_stamp }, 1)
    }

    pub(super) fn scan(known: &'a [u64], rows: u32) -> Self {
        Self::new(Wanted::Scan { known, lowest: known.first().copied().unwrap_or(0) }, rows)
    }

    fn new(wanted: Wanted<'a>, rows_left: u32) -> Self {
        Self { wanted, rows_left, seed: Seed::default(), field: 0, fault: None }
    }

    #[cold]
    fn fail(&mut self, row: &[u8], problem: impl std::fmt::Display) {
        self.fault.get_or_insert_with(|| format!("the row {} {problem}", Escaped(row)));
    }

    pub(super) fn verdict(mut self) -> Result {
        match self.wanted {
            _ if self.rows_left == 0 => {}
            Wanted::Row { ref key, .. } => self.fail(&key.clone(), "is missing"),
            Wanted::Scan { known: &[next, ..], .. } => self.fail(&user_key(next), "is missing"),
            Wanted::Scan { .. } => {}
        }
        self.fault.map_or(Ok(()), |fault| {
            Err(Failure::new(format!("wrong answer: {fault}"))
                .help("unless something else wrote to the table, the store is at fault"))
        })
    }
}

impl RowSink for Check<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        let field = self.field;
        self.field += 1;
        if field == 0 {
            self.seed = Seed::of(cell.row);
        }
        let is_next =
            |name: &&&str| (cell.family, cell.qualifier) == (FAMILY.as_bytes(), name.as_bytes());
        let Some(name) = FIELDS.get(field).filter(is_next) else {
            return self.fail(cell.row, "has other columns than were written");
        };
        let stamp = cell.value.first_chunk().map_or(0, |stamp| u64::from_be_bytes(*stamp));
        if *cell.value != self.seed.value(field, stamp) {
            self.fail(cell.row, format_args!("has a value in {name} that was never written"));
        } else if let Wanted::Row { updated, first_stamp, .. } = self.wanted
            && updated & (1 << field) != 0
            && stamp <= first_stamp
        {
            self.fail(cell.row, format_args!("has lost an update of {name}"));
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        if std::mem::take(&mut self.field) < FIELDS.len() {
            self.fail(row, "lacks a column");
        }
        let is_wanted = match &mut self.wanted {
            Wanted::Row { key, .. } => key == row,
            Wanted::Scan { known, lowest } => match (user_hash(row), known.first()) {
                (Some(hash), Some(&next)) if hash > next => {
                    return self.fail(&user_key(next), "is missing");
                }
                (Some(hash), next) => {
                    *known = &known[usize::from(next == Some(&hash))..];
                    std::mem::replace(lowest, hash.saturating_add(1)) <= hash
                }
                (None, _) => false,
            },
        };
        match self.rows_left.checked_sub(1).filter(|_| is_wanted) {
            Some(left) => self.rows_left = left,
            None => self.fail(row, "was not asked for, or is out of order"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rowhouse::store::CellKind;

    use super::*;

    /// Feeds it whole rows as they were loaded.
    fn verdict(mut check: Check<'_>, hashes: &[u64]) -> String {
        for row in hashes.iter().map(|&hash| user_key(hash)) {
            for (field, name) in FIELDS.iter().enumerate() {
                let family = FAMILY.as_bytes();
                let qualifier = name.as_bytes();
                let value = &Seed::of(&row).value(field, 0);
                let kind = CellKind::Put;
                check.cell(&Cell { row: &row, family, qualifier, timestamp: 1, kind, value });
            }
            check.end_row(&row);
        }
        check.verdict().map_or_else(Failure::text, |()| "right".to_owned())
    }

    #[test]
    fn a_get_has_its_row_and_its_updates() {
        let get = |updated, hashes| verdict(Check::row(user_key(2), updated, 7), hashes);
        assert_eq!(get(0, &[2]), "right");
        assert!(get(0, &[]).contains("02 is missing"));
        assert!(get(0, &[3]).contains("03 was not asked for"));
        assert!(get(0b1000, &[2]).contains("lost an update of field3"));
    }

    #[test]
    fn a_scan_has_the_known_rows_in_order() {
        let scan = |rows, hashes| verdict(Check::scan(&[2, 4, 6], rows), hashes);
        assert_eq!([scan(3, &[2, 3, 4]), scan(9, &[2, 4, 6, 7])], ["right"; 2]);
        assert!(scan(2, &[2, 6]).contains("04 is missing"));
        assert!(scan(3, &[2, 4]).contains("06 is missing"));
        for wrong in [&[1, 2][..], &[2, 2], &[2, 4, 6]] {
            assert!(scan(2, wrong).contains("not asked for"), "{wrong:?}");
        }
    }
}
