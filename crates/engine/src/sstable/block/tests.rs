use std::sync::Arc;

use rowhouse_model::CellKind;

use super::*;
use crate::entry::{Entry, Place, Stamp};

type Cell = (Vec<u8>, CellKind, Stamp, Vec<u8>);
type Rows = Vec<(Vec<u8>, Vec<Cell>)>;

fn entry((qualifier, kind, stamp, value): &Cell) -> Entry<'_> {
    Entry { qualifier, kind: *kind, stamp: *stamp, value }
}

fn encode(builder: &mut BlockBuilder, rows: &Rows) -> Vec<u8> {
    for (key, cells) in rows {
        builder.start_row(key);
        assert!(cells.iter().all(|cell| builder.push(&entry(cell))));
    }
    let mut bytes = Vec::new();
    builder.finish(&mut bytes);
    bytes
}

fn decode(block: Block) -> Rows {
    let mut cursor = BlockCursor::new(Arc::new(block));
    let rows = 0..cursor.rows();
    let read_row = |index| {
        cursor.go_to_row(index);
        cursor.enter_row();
        let mut cells = Vec::new();
        while let Some(Entry { qualifier, kind, stamp, value }) = cursor.entry() {
            cells.push((qualifier.to_vec(), kind, stamp, value.to_vec()));
            cursor.next_entry();
        }
        (cursor.row().to_vec(), cells)
    };
    rows.map(read_row).collect()
}

/// Values of one of the shapes that each have a coding of their own.
fn random_value(rng: &mut fastrand::Rng, shape: u64) -> Vec<u8> {
    match shape % 9 {
        0 => b"the same".repeat(shape as usize % 3),
        1 => rng.i64(-300..300).to_be_bytes().to_vec(),
        2 => (rng.i64(0..1000) * 3_600_000).to_be_bytes().to_vec(),
        3 => rng.i64(..).to_be_bytes()[..1 + shape as usize % 8].to_vec(),
        4 => [i64::MIN, -1, i64::MAX][rng.usize(..3)].to_be_bytes().to_vec(),
        5 => ["", "\0", "\0\0", "EWR", "a rather longer name"][rng.usize(..5)].into(),
        6 => (0..12).map(|_| rng.u8(..)).collect(),
        7 => (rng.u64(..) >> (shape % 64)).to_be_bytes().to_vec(),
        _ => (0..rng.usize(..30)).map(|_| rng.u8(..)).collect(),
    }
}

fn random_rows(rng: &mut fastrand::Rng, prefix: u64) -> Rows {
    let shapes = rng.u64(..1 << 40);
    let versions = rng.u8(..3) == 0;
    let gaps = rng.u8(..4);
    let columns = [1, 5, 12, 300][rng.usize(..4)];
    let record_cells = rng.u64(..6);
    let row = |number: u32| {
        let key =
            [&prefix.to_be_bytes()[..], &(number * 7).to_be_bytes(), &b"padding"[..rng.usize(..8)]]
                .concat();
        let mut stamp = Stamp::new(rng.i64(100..2000), rng.u64(..50), rng.bool().then_some(5));
        let mut cells = Vec::new();
        for column in 0..columns {
            if column > 0 && rng.u8(..4) < gaps {
                continue;
            }
            stamp.timestamp += i64::from(column == 3);
            for version in 0..if versions { rng.i64(1..4) } else { 1 } {
                let kind = if version == 1 { CellKind::DeleteColumn } else { CellKind::Put };
                let stamp = Stamp { timestamp: stamp.timestamp - version, ..stamp };
                let qualifier = match u64::checked_div(column, record_cells) {
                    None => format!("q{column:03}"),
                    Some(record) => {
                        let name = ["", "a", "ab", "b", "\u{FF}"][(column % record_cells) as usize];
                        format!("{:05}{name}", u64::from(number) + record)
                    }
                };
                cells.push((qualifier.into(), kind, stamp, random_value(rng, shapes + column)));
            }
        }
        (key, cells)
    };
    (0..1 + (shapes % (1000 / columns)) as u32).map(row).collect()
}

#[test]
fn random_rows_come_back_and_every_row_and_entry_is_found() {
    let mut builder = BlockBuilder::default();
    for seed in 0..300 {
        let rows = random_rows(&mut fastrand::Rng::with_seed(seed), seed);
        let bytes = encode(&mut builder, &rows);
        assert_eq!(decode(Block::parse(bytes.clone(), 0).unwrap()), rows, "seed {seed}");

        let mut cursor = BlockCursor::new(Block::parse(bytes, 0).unwrap().into());
        for (key, cells) in &rows {
            assert!(cursor.seek_row(|row| row < &key[..]));
            assert_eq!(cursor.row(), key);
            cursor.enter_row();
            for (at, cell) in cells.iter().enumerate().skip(seed as usize % 3).step_by(4) {
                cursor.seek_entry(entry(cell).place());
                assert_eq!(cursor.entry(), Some(entry(cell)), "seed {seed}");
                cursor.seek_entry(Place::after_column(&cell.0));
                let next = cells[at..].iter().find(|it| it.0 != cell.0);
                assert_eq!(cursor.entry(), next.map(entry), "seed {seed}");
            }
        }
        assert!(!cursor.seek_row(|_| true));
    }
}

#[test]
fn entries_out_of_order_are_refused_even_across_blocks() {
    let put = |qualifier: &str, timestamp| {
        (qualifier.into(), CellKind::Put, Stamp::new(timestamp, 0, None), vec![])
    };
    let mut builder = BlockBuilder::default();
    builder.start_row(b"r");
    assert!(builder.push(&entry(&put("b", 5))));
    for wrong in [put("a", 5), put("b", 5), put("b", 6)] {
        assert!(!builder.push(&entry(&wrong)));
    }
    builder.finish(&mut Vec::new());
    builder.start_row(b"r");
    assert!(!builder.push(&entry(&put("a", 5))));
    assert!(builder.push(&entry(&put("b", 4))));
}

#[test]
fn damaged_blocks_never_panic() {
    for seed in 0..3000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut rows = random_rows(rng, 0);
        rows.truncate(20);
        let mut bytes = encode(&mut BlockBuilder::default(), &rows);
        let at = rng.usize(..bytes.len().min(200));
        bytes[at] = rng.u8(..);
        if let Ok(block) = Block::parse(bytes, 0) {
            assert!(!decode(block).is_empty());
        }
    }
}

#[test]
fn the_layout_of_a_grid_is_pinned() {
    let put = |qualifier: &str, value: &[u8]| {
        (qualifier.into(), CellKind::Put, Stamp::new(9, 3, None), value.to_vec())
    };
    let rows = vec![
        (b"ka".to_vec(), vec![put("n", &[0, 5]), put("t", b"x")]),
        (b"kb".to_vec(), vec![put("n", &[0, 7])]),
        (b"kc".to_vec(), vec![put("n", &[0, 6]), put("t", b"x")]),
    ];
    let expected: &[&[u8]] = &[
        &[3],                           // rows
        &[0, 1, 1, 0b110],              // shared lengths: from 0, 1 bit, step 1
        &[2, 1, 1, 0b001],              // suffix lengths: from 1
        &[0, 0],                        // restart offsets
        b"\x04kabc",                    // suffixes
        &[GRID, 18, 0, 6, 0, 1, 0],     // timestamps 9, sequence numbers 3, no TTL
        &[2],                           // columns
        b"\x01n\0",                     // the first, in every row
        &[1, 2, 10, 2, 1, 0b01_10_00],  // numbers of 2 bytes: from 5, 2 bits
        b"\x01t\x01\x05\0\0\0\0\0\0\0", // the second, in rows 0 and 2
        b"\0\x01x",                     // always the same
        &PADDING,
    ];
    assert_eq!(encode(&mut BlockBuilder::default(), &rows), expected.concat());
}

#[test]
fn the_layout_of_records_is_pinned() {
    let put = |qualifier: &str, value: &[u8]| {
        (qualifier.into(), CellKind::Put, Stamp::new(9, 3, None), value.to_vec())
    };
    let record = |prefix: &str, n| [put(prefix, b""), put(&format!("{prefix}n"), &[n])];
    let rows = vec![(b"k".to_vec(), [record("a", 5), record("c", 6)].concat())];
    let expected: &[&[u8]] = &[
        b"\x01\0\0\x02\0\0\0\x01k",         // one row
        &[RECORDS, 2],                      // two records
        &[0, 2, 1, 0b10_00],                // the row's first, and its end
        &[1, 1, 194, 1, 2, 1, 0b10_00],     // prefixes: numbers of 1 byte, from `a`
        &[18, 0, 6, 0, 1, 0, 2],            // stamps, and two columns
        b"\0\0\0\0",                        // the one with no name, always empty
        b"\x01n\0\x01\x01\x0A\x01\x01\x02", // `n`: from 5
        &PADDING,
    ];
    assert_eq!(encode(&mut BlockBuilder::default(), &rows), expected.concat());
}
