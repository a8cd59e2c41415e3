//! The same seeded operations go to Rowhouse and to Apache HBase, and every reply must be the same.
//!
//! `ROWHOUSE_SEEDS=5..6` replays one seed, and `0..100` tries more.

use std::fmt::Debug;
use std::time::Duration;

use rowhouse_conformance::Draw;
use rowhouse_hbase_client::Cluster;
use rowhouse_model::*;

use crate::Served;

const STEPS: usize = 1000;
/// Timestamps from here on come from a server's clock.
const CLOCK_TIMES: Timestamp = 1_000_000_000_000;

struct Pair {
    /// Rowhouse, and HBase.
    stores: [Cluster; 2],
    table: TableName,
    draw: Draw,
    /// Which tombstones a compaction keeps for such a family depends on what else is in its files.
    keeps_deleted: bool,
    cells_compared: usize,
}

#[test]
#[ignore = "needs HBase"]
fn rowhouse_replies_as_hbase_does() {
    let served = Served::new();
    for seed in rowhouse_simulator::seeds(0..6) {
        let stores = [served.connect(), crate::hbase()];
        let table: TableName = format!("differential_{seed}_{}", stores[1].now()).parse().unwrap();
        let mut draw = Draw(fastrand::Rng::with_seed(seed));
        let descriptor = draw.descriptor(table.clone());
        let split = [draw.row()];
        let keeps =
            |family: &FamilyDescriptor| family.settings().unwrap().keep_deleted != KeepDeleted::No;
        let keeps_deleted = descriptor.families().iter().any(keeps);
        let mut pair = Pair { stores, table, draw, keeps_deleted, cells_compared: 0 };
        pair.stores.iter().for_each(|store| store.create_table(&descriptor, &split).unwrap());
        (0..STEPS).for_each(|_| pair.step());
        assert!(pair.cells_compared > STEPS, "the reads found next to nothing");
    }
}

impl Pair {
    fn step(&mut self) {
        let table = self.table.clone();
        match self.draw.0.u16(..500) {
            // What is hidden or surplus shows again until it is dropped, so both drop it at once.
            0 if !self.keeps_deleted => self.compare(&"flush and compact", |store| {
                store.flush(&table, None)?;
                store.compact(&table, None, Compaction::Major).map(|()| (true, Vec::new()))
            }),
            1..200 => {
                // A tombstone hides the puts of its own millisecond.
                std::thread::sleep(Duration::from_millis(1));
                let batch = self.draw.batch(&table);
                self.compare(&batch, |store| {
                    store.write(&batch).map(|done| (done.applied, done.rows))
                });
            }
            200..330 => {
                let keys = [(); 3].map(|()| self.draw.row());
                let selection = self.draw.selection();
                self.compare(&(&keys, &selection), |store| {
                    let mut rows = Vec::new();
                    store.read_rows(
                        &table,
                        &keys.each_ref().map(|key| &key[..]),
                        &selection,
                        &mut rows,
                    )?;
                    Ok((true, rows))
                });
            }
            _ => {
                let scan = Scan::new(self.draw.range(), self.draw.selection())
                    .reversed(self.draw.0.bool());
                let budget = Budget::rows(self.draw.pick(&[1, 3, u64::MAX]));
                self.compare(&(&scan, budget), |store| {
                    let mut scanner = store.scan(&table, scan.clone())?;
                    let mut rows = Vec::new();
                    while !scanner.next(budget, &mut rows)?.is_finished() {}
                    Ok((true, rows))
                });
            }
        }
    }

    fn compare(&mut self, what: &dyn Debug, call: impl Fn(&Cluster) -> Result<(bool, Vec<Row>)>) {
        let [ours, theirs] = self
            .stores
            .each_ref()
            .map(|store| call(store).map(|(done, rows)| (done, lines(&rows))));
        if ours.as_ref().map_err(Error::kind) != theirs.as_ref().map_err(Error::kind) {
            let all = Scan::new(KeyRange::all(), Selection::all().raw().versions(u32::MAX));
            for (name, store) in ["Rowhouse", "HBase"].iter().zip(&self.stores) {
                let stored = lines(&store.scan_all(&self.table, all.clone()).unwrap());
                stored.iter().for_each(|cell| println!("{name} holds {cell}"));
            }
            panic!("{what:?}\nRowhouse: {ours:?}\nHBase:    {theirs:?}");
        }
        self.cells_compared += ours.map_or(0, |(_, cells)| cells.len());
    }
}

fn lines(rows: &[Row]) -> Vec<String> {
    let line = |Cell { row, family, qualifier, timestamp, kind, value }| {
        let [row, family, qualifier, value] = [row, family, qualifier, value].map(Escaped);
        let time = if timestamp < CLOCK_TIMES { timestamp.to_string() } else { "now".to_owned() };
        format!("{row}/{family}:{qualifier}@{time} {kind:?} {value}")
    };
    rows.iter()
        .flat_map(|row| row.cells.iter().map(|cell| cell.in_row(&row.key)))
        .map(line)
        .collect()
}
