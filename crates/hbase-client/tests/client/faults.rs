//! Connections that break, and regions that change, under calls.

use rowhouse_model::*;

use crate::Served;
use crate::proxy::Fate;

fn table(served: &Served, splits: &[Bytes]) -> TableName {
    let descriptor =
        TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("f"));
    served.engine.create_table(&descriptor, splits).unwrap();
    descriptor.name
}

fn key(number: usize) -> String {
    format!("{number:05}")
}

#[test]
fn a_scan_returns_each_row_once_through_lost_replies_splits_and_merges() {
    for reversed in [false, true] {
        let served = Served::new();
        let t = table(&served, &[key(100).into()]);
        for row in 0..600 {
            served
                .engine
                .mutate(&t, Mutation::new(key(row)).put("f", "a", "1").put("f", "b", "2"))
                .unwrap();
        }
        let scan = Scan::new(KeyRange::new(key(7), key(590)), Selection::all()).reversed(reversed);
        let mut scanner = served.connect().scan(&t, scan.clone()).unwrap();
        served.proxy.fail_every(5, "Scan", Fate::Unanswered);
        let mut rows = Vec::new();
        let mut round = 0;
        while !scanner.next(Budget::rows(11), &mut rows).unwrap().is_finished() {
            // At the very row that the scan has reached, and then back again.
            let regions = served.engine.regions(&t).unwrap();
            match round % 3 {
                0 => drop(served.engine.split_at(&t, &rows.last().unwrap().key)),
                1 => served
                    .engine
                    .merge_regions(&t, &[&regions[0].range.start, &regions[1].range.start])
                    .unwrap(),
                _ => {}
            }
            round += 1;
        }
        assert_eq!(rows, served.engine.scan_all(&t, scan).unwrap());
    }
}

#[test]
fn a_scan_goes_on_in_the_middle_of_a_row() {
    for reversed in [false, true] {
        let served = Served::new();
        let t = table(&served, &[]);
        for (row, column) in (0..3).flat_map(|row| (0..50).map(move |column| (row, column))) {
            let put = Mutation::new(key(row)).put("f", key(column), vec![column as u8; 100_000]);
            served.engine.mutate(&t, put).unwrap();
        }
        let cluster = served.connect();
        let scan = Scan::default().reversed(reversed);
        let mut scanner = cluster.scan(&t, scan.clone()).unwrap();
        let mut budget = Budget::rows(10);
        let mut rows = Vec::new();
        let mut pauses = 0;
        budget.cells = 7;
        budget.split_rows = true;
        while scanner.next(budget, &mut rows).unwrap() != Progress::Finished {
            pauses += 1;
            // Each time, the next reply is lost.
            if pauses % 6 == 1 {
                let mut fates = [Fate::Unanswered].into_iter();
                served.proxy.judge(move |_| fates.next().unwrap_or(Fate::Answered));
            }
        }
        assert!(pauses > 20);
        assert!(rows == served.engine.scan_all(&t, scan).unwrap());
    }
}

#[test]
fn an_increment_whose_reply_is_lost_counts_once() {
    let served = Served::new();
    let t = table(&served, &[]);
    let cluster = served.connect();
    served.proxy.fail_every(2, "Multi", Fate::Unanswered);
    for expected in 1..=10i64 {
        let row = cluster.mutate(&t, Mutation::new("r").increment("f", "n", 1)).unwrap().unwrap();
        assert_eq!(row.value("f", "n").unwrap(), expected.to_be_bytes());
    }
}

#[test]
fn a_conditional_write_whose_reply_is_lost_is_not_called_declined() {
    let served = Served::new();
    let t = table(&served, &[]);
    let cluster = served.connect();
    served.proxy.fail_every(1, "Multi", Fate::Unanswered);
    let claim = Batch::default().check(&t, Condition::equals("r", "f", "q", ""));
    let error =
        cluster.write(&claim.mutate(&t, Mutation::new("r").put("f", "q", "mine"))).unwrap_err();
    assert!(error.to_string().contains("may or may not have been applied"), "{error}");
    assert!(served.engine.exists(&t, b"r", &Selection::all()).unwrap());
}

#[test]
fn a_load_and_gets_outlast_broken_connections_and_splits() {
    let served = Served::new();
    let t = table(&served, &[]);
    let cluster = served.connect();
    served.proxy.fail_every(7, "Multi", Fate::Dropped);
    let load = cluster.load().unwrap();
    let mut stream = load.stream(&t).unwrap();
    let keys: Vec<_> = (0..40_000).map(key).collect();
    for (number, key) in keys.iter().enumerate() {
        if number % 9000 == 5000 {
            served.engine.split_at(&t, key.as_bytes()).unwrap();
        }
        let family = b"f";
        let qualifier = b"q";
        let value = key.as_bytes();
        stream.row(value).unwrap();
        stream
            .cell(&LoadCell {
                family,
                qualifier,
                timestamp: 1,
                kind: CellKind::Put,
                ttl_ms: None,
                value,
            })
            .unwrap();
    }
    stream.finish().unwrap();
    load.commit().unwrap();
    let backwards = Vec::from_iter(keys.iter().rev().map(String::as_bytes));
    let mut rows = Vec::new();
    cluster.read_rows(&t, &backwards, &Selection::all(), &mut rows).unwrap();
    assert!(rows.iter().map(|row| row.value("f", "q").unwrap()).eq(backwards));
}

#[test]
fn a_batch_that_cannot_be_atomic_with_its_condition_is_refused() {
    let served = Served::new();
    let t = table(&served, &[]);
    let cluster = served.connect();
    let check = Batch::default().check(&t, Condition::equals("a", "f", "q", ""));
    let error =
        cluster.write(&check.mutate(&t, Mutation::new("b").put("f", "q", "1"))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}
