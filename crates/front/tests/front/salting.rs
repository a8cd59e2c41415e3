//! `rekey --salt` beside fronts, and beside programs that go around them.

use std::collections::BTreeMap;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rowhouse_model::{
    Admin, Batch, FamilyDescriptor, Mutation, Row, Scan, Selection, Store, TableDescriptor,
    TableName,
};
use rowhouse_table::{Progress, RekeyOptions, Stage};

use crate::Lab;

const ROWS: usize = 3000;

fn events(lab: &Lab, name: &str) -> TableName {
    let table = TableDescriptor::new(name.parse().unwrap()).with("team", "ops");
    let table = table.with_family(FamilyDescriptor::new("d").with("VERSIONS", 2));
    lab.cluster.create_table(&table, &["e1".into()]).unwrap();
    let put = |n| {
        Mutation::new(format!("e{n:04}")).put("d", "q", "first").at(5).put("d", "q", "second").at(6)
    };
    lab.cluster
        .write(&(0..ROWS).fold(Batch::default(), |all, n| all.mutate(&table.name, put(n))))
        .unwrap();
    table.name
}

fn rows(store: &dyn Store, table: &TableName) -> Vec<Row> {
    store.scan_all(table, Scan::new(Default::default(), Selection::all().versions(9))).unwrap()
}

pub(crate) fn assert_nothing_is_left(lab: &Lab, table: &TableName) {
    let names = lab.cluster.tables().unwrap().into_iter().map(|it| it.descriptor.name.to_string());
    let names = names.chain(lab.cluster.snapshots().unwrap().into_iter().map(|it| it.name));
    assert_eq!(
        Vec::from_iter(
            names.filter(|name| name.contains(table.as_str()) && name.contains(".rekey"))
        ),
        [""; 0]
    );
}

#[test]
fn calls_and_an_open_scan_go_on_through_two_fronts() {
    let lab = Lab::new();
    let table = &events(&lab, "busy");
    let fronts = [lab.front(), lab.front()];
    let mut open_scan = fronts[0].store().rows(table, Scan::default()).unwrap();
    let first = open_scan.next().unwrap().unwrap();
    let is_done = &AtomicBool::new(false);
    let write = |writer: usize| {
        let mut random = fastrand::Rng::with_seed(writer as u64);
        let mut expected = BTreeMap::new();
        let mut count = 0i64;
        while !is_done.load(Relaxed) {
            let [store, other] = [count, count + 1].map(|turn| fronts[turn as usize % 2].store());
            let row = format!("w{writer}-{}", random.u16(..200));
            // A column of its own each time, since HBase lets a tombstone hide a put of the same millisecond.
            let cells: &mut Vec<String> = expected.entry(row.clone()).or_default();
            let mutation = match cells.pop_if(|_| random.u8(..3) == 0) {
                Some(column) => Mutation::new(row.clone()).delete_column("d", column),
                None => Mutation::new(row.clone())
                    .put("d", cells.push_mut(format!("{count:08}")).clone(), "")
                    .at(count),
            };
            store.mutate(table, mutation).unwrap();
            let found =
                other.get(table, row.as_bytes(), &Selection::all()).unwrap().unwrap_or_default();
            assert_eq!(Vec::from_iter(found.cells.into_iter().map(|it| it.qualifier)), *cells);
            count += 1;
            let counter =
                store.mutate(table, Mutation::new(format!("n{writer}")).increment("d", "n", 1));
            assert_eq!(counter.unwrap().unwrap().cells[0].value, &count.to_be_bytes()[..]);
            std::thread::sleep(Duration::from_millis(2));
        }
        expected
    };
    let (salted, expected) = std::thread::scope(|scope| {
        let writers = [0, 1, 2].map(|writer| scope.spawn(move || write(writer)));
        let salted = [16, 4]
            .map(|buckets| lab.bare().salt("busy", buckets, &RekeyOptions::default(), &|_| {}));
        is_done.store(true, Relaxed);
        (salted, writers.map(|writer| writer.join().unwrap()))
    });
    salted.into_iter().for_each(|outcome| drop(outcome.unwrap()));

    let all = rows(&**fronts[1].store(), table);
    let columns = |row: &Row| {
        Vec::from_iter(
            row.cells.iter().map(|it| String::from_utf8_lossy(&it.qualifier).into_owned()),
        )
    };
    let written = all
        .iter()
        .filter(|row| row.key.starts_with(b"w"))
        .map(|row| (String::from_utf8_lossy(&row.key).into_owned(), columns(row)));
    assert_eq!(
        Vec::from_iter(written),
        Vec::from_iter(expected.into_iter().flatten().filter(|it| !it.1.is_empty()))
    );
    assert!(all[..ROWS].iter().all(|row| row.cells.len() == 2));
    let scanned = [first].into_iter().chain(open_scan.map(Result::unwrap)).map(|row| row.key);
    assert!(scanned.take(ROWS).eq(all[..ROWS].iter().map(|row| row.key.clone())));

    assert_eq!(lab.cluster.regions(table).unwrap().len(), 4);
    assert_eq!(fronts[0].store().regions(table).unwrap().len(), 2);
    assert_eq!(
        lab.cluster.table(table).unwrap().descriptor.attributes.get("team"),
        Some(&b"ops"[..])
    );
    assert_nothing_is_left(&lab, table);
}

/// Salts a table. After it has been compared, a program writes to it directly, with an old timestamp.
/// The table counts as large if that comparison takes a quarter of the `lease`.
fn salt_beside_a_program(lab: &Lab, table: &TableName, lease: Duration) -> String {
    let front = lab.front();
    let (slow, late) = (Once::new(), Once::new());
    let watch = |progress: Progress| match progress.stage {
        Stage::Comparing => slow.call_once(|| {
            front.store().mutate(table, Mutation::new("e0001").delete_row()).unwrap();
            std::thread::sleep(Duration::from_secs(2));
        }),
        Stage::CatchingUp => late.call_once(|| {
            drop(
                lab.cluster
                    .mutate(table, Mutation::new("e0000").put("d", "late", "x").at(1))
                    .unwrap(),
            )
        }),
        _ => {}
    };
    let mut resources = front.resources().clone();
    resources.lease = lease;
    lab.bare()
        .with_resources(resources)
        .salt(table.as_str(), 8, &RekeyOptions::default(), &watch)
        .unwrap_err()
        .to_string()
}

#[test]
fn a_write_around_the_fronts_ends_it_whatever_its_timestamp() {
    let lab = Lab::new();
    let table = events(&lab, "bypassed");
    let before = lab.cluster.table(&table).unwrap();
    let refusal = salt_beside_a_program(&lab, &table, Duration::from_secs(600));
    assert!(refusal.contains("e0000") && refusal.contains("stays as it is"), "{refusal}");
    let stored = rows(&lab.cluster, &table);
    assert_eq!((stored.len(), stored[0].value("d", "late")), (ROWS - 1, Some(&b"x"[..])));
    assert_eq!(lab.cluster.table(&table).unwrap(), before);
    assert_nothing_is_left(&lab, &table);
}

#[test]
fn the_last_such_write_to_a_large_table_is_carried_over_and_reported() {
    let lab = Lab::new();
    let table = events(&lab, "large");
    let front = lab.front();
    let report = salt_beside_a_program(&lab, &table, Duration::from_secs(8));
    assert!(
        report.contains("wrote 1 of its rows") && report.contains("large_before_rekey_"),
        "{report}"
    );
    let found = rows(&**front.store(), &table);
    assert_eq!((found.len(), found[0].value("d", "late")), (ROWS - 1, Some(&b"x"[..])));
    assert_nothing_is_left(&lab, &table);
}

#[test]
fn a_front_undoes_one_that_dies_with_the_table_frozen() {
    let lab = Lab::new();
    let table = events(&lab, "abandoned");
    let front = lab.front();
    let die = |progress: Progress| match progress.stage {
        // A write that never ends is followed in every round, and so in the last.
        Stage::Comparing => {
            let log = rowhouse_table::cluster::RowLog::of(&table);
            log.note(
                &lab.cluster,
                1,
                [&"e0000".into()].into_iter(),
                rowhouse_table::cluster::Mark::Begun,
            )
            .unwrap();
        }
        _ if rowhouse_table::cluster::is_frozen(&lab.cluster.table(&table).unwrap().descriptor) => {
            panic!("killed")
        }
        _ => {}
    };
    let salt = || lab.bare().salt("abandoned", 8, &RekeyOptions::default(), &die);
    assert!(std::thread::scope(|scope| scope.spawn(salt).join().is_err()));
    front.store().mutate(&table, Mutation::new("next").put("d", "q", "v")).unwrap();
    assert_eq!(rows(&lab.cluster, &table).len(), ROWS + 1);
    lab.bare().salt("abandoned", 8, &RekeyOptions::default(), &|_| {}).unwrap();
    assert_eq!(rows(&**front.store(), &table).len(), ROWS + 1);
    assert_nothing_is_left(&lab, &table);
}
