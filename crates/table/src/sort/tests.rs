use super::{Entry, Range, Sorted, Sorter};

type Owned = (u16, Vec<u8>, Vec<u8>, u64, Vec<u8>);

/// Rows that repeat, extend one another with zeros, and differ only past the cached prefix.
fn random_entries(count: u64) -> Vec<Owned> {
    let mut random = fastrand::Rng::with_seed(count);
    let mut entry = |origin| {
        let mut row = vec![0xFF; random.usize(..2) * 20];
        row.extend((0..random.usize(1..7)).map(|_| [0, 1, 0xFF][random.usize(..3)]));
        let table = [0, 1, u16::MAX][random.usize(..3)];
        (table, row, vec![random.u8(..2); random.usize(..2)], origin, vec![7; random.usize(..200)])
    };
    (0..count).map(&mut entry).collect()
}

fn sort(entries: &[Owned], memory_bytes: usize) -> Sorted {
    let mut sorters = [(); 3].map(|()| Sorter::new(memory_bytes, &crate::Resources::default()));
    for (index, (table, row, column, origin, payload)) in entries.iter().enumerate() {
        let entry = Entry { table: *table, row, column, origin: *origin, payload };
        sorters[index % 3].push(&entry).unwrap();
    }
    Sorted::from_sorters(sorters).unwrap()
}

fn drain(sorted: &Sorted, range: &Range) -> Vec<Owned> {
    let mut merge = sorted.merge(range).unwrap();
    let mut entries = Vec::new();
    while let Some(e) = merge.next().unwrap() {
        entries.push((e.table, e.row.to_vec(), e.column.to_vec(), e.origin, e.payload.to_vec()));
    }
    entries
}

#[test]
fn ranges_give_every_entry_in_order_whatever_the_memory() {
    for (count, memory_bytes) in [(0, 1 << 20), (5, 0), (90_000, 32 << 10), (90_000, 1 << 30)] {
        let mut entries = random_entries(count);
        let sorted = sort(&entries, memory_bytes);
        let ranges = [0, 1, 2, u16::MAX].map(|table| sorted.ranges(table, 3)).concat();
        assert_eq!(ranges.len() > 4, count > 5);
        entries.sort();
        assert!(ranges.iter().flat_map(|range| drain(&sorted, range)).eq(entries));
        assert!(sorted.runs.len() < 3 * 40, "spilled runs are merged");
    }
}

#[test]
fn a_sample_is_evenly_spaced() {
    let entry = |n: u16| (0, n.to_be_bytes().to_vec(), vec![], 0, vec![]);
    let sorted = sort(&(0..1000).map(entry).collect::<Vec<_>>(), 1 << 20);
    let expected: Vec<_> = (0..1000).step_by(8).map(|n| entry(n).1).collect();
    assert_eq!(sorted.sample(0, 100).unwrap(), expected);
}

#[test]
fn a_merge_starts_at_its_table_and_only_in_the_runs_that_have_it() {
    let entries = Vec::from_iter((0..3000).map(|table| (table, vec![1], vec![], 0, vec![])));
    let sorted = sort(&entries, 1 << 20);
    for entry in entries {
        let table = entry.0;
        let places = sorted.runs.iter().filter_map(|run| Some((run, run.seek(table, &[])?)));
        let [(run, (block, offset))] = places.collect::<Vec<_>>()[..] else { panic!("{table}") };
        let mut bytes = Default::default();
        assert!(run.load(block as usize, &mut bytes).unwrap());
        assert_eq!(Entry::read(&bytes[offset as usize..]).table, table);
        assert_eq!(drain(&sorted, &Range::whole(table)), [entry]);
    }
}
