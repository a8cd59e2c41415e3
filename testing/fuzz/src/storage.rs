//! What the targets for stored formats share: folders as plain bytes, and what is done with one.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowhouse_engine::env::{Folder, MemoryFolder};
use rowhouse_engine::{Engine, OpenExt, SalvageExt};
use rowhouse_model::{
    Admin, Budget, Compaction, Filter, KeyRange, Mutation, Result, Scan, Selection, Store,
    TableName, TimeRange,
};
use twox_hash::XxHash3_64;

use crate::sample;

/// By name.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

pub(crate) const MANIFEST: &str = "MANIFEST";

/// What `fill` leaves in a new database, once that is closed.
pub(crate) fn written(fill: impl FnOnce(&Engine)) -> Files {
    let folder = MemoryFolder::default();
    fill(&Engine::open_in(Arc::new(folder.clone()), sample::options()).unwrap());
    let read = |(name, size): (String, u64)| {
        let mut bytes = vec![0; size as usize];
        folder.open(&name).and_then(|file| file.read_at(0, &mut bytes)).unwrap();
        (name, bytes)
    };
    folder.sizes().into_iter().map(read).collect()
}

/// The first copy of the manifest, without its checksum.
pub(crate) fn manifest_body(files: &Files) -> &[u8] {
    &files[MANIFEST][..files[MANIFEST].len() / 2 - 8]
}

pub(crate) fn set_manifest(files: &mut Files, body: &[u8]) {
    files.insert(
        MANIFEST.to_owned(),
        [body, &XxHash3_64::oneshot(body).to_le_bytes()].concat().repeat(2),
    );
}

fn folder(files: &Files) -> Arc<MemoryFolder> {
    let folder = MemoryFolder::default();
    for (name, bytes) in files {
        folder.create(name).and_then(|mut file| file.append(bytes)).unwrap();
    }
    Arc::new(folder)
}

pub(crate) fn is_sound(files: &Files) -> bool {
    let verified = Engine::open_in(folder(files), sample::options()).and_then(|it| it.verify());
    verified.is_ok_and(|verified| verified.damage.is_empty())
}

/// Reads, writes, compacts and salvages. Each may fail, but must come to an end.
pub(crate) fn exercise(files: &Files) {
    let mut is_sound = false;
    if let Ok(engine) = Engine::open_in(folder(files), sample::options()) {
        is_sound = engine.verify().is_ok_and(|verified| verified.damage.is_empty());
        for snapshot in engine.snapshots().unwrap().iter().take(1) {
            drop(engine.clone_snapshot(&snapshot.name, &"clone".parse().unwrap()));
        }
        for table in engine.tables().unwrap().iter().take(2) {
            let name = &table.descriptor.name;
            let families = table.descriptor.families();
            let put = Mutation::new("r1").put(families[0].name.clone(), "q", "new");
            drop((read(&engine, name), engine.mutate(name, put), engine.split_region(name, b"")));
            drop(engine.compact(name, None, Compaction::Major));
        }
        drop(engine.run_maintenance());
    }
    if !is_sound {
        drop(Engine::salvage_in(folder(files)));
    }
}

fn read(engine: &Engine, table: &TableName) -> Result<()> {
    let selections = [
        Selection::all().raw().versions(u32::MAX),
        Selection::all().column("f", "n").during(TimeRange::new(1, 5)?),
        Selection::all().filtered(Filter::FuzzyRow(vec![vec![None, Some(b'4')]])),
    ];
    for selection in selections {
        for reversed in [false, true] {
            let scan = Scan::new(KeyRange::all(), selection.clone()).reversed(reversed);
            let mut scanner = engine.scan(table, scan)?;
            let budget = if reversed { Budget::UNLIMITED } else { Budget::rows(5) };
            while !scanner.next(budget, &mut Vec::new())?.is_finished() {}
        }
        engine.read_rows(table, &[b"r1", b"r4"], &selection, &mut Vec::new())?;
    }
    engine.estimate_rows(table, &[KeyRange::prefix(b"r")])?;
    engine.cut_points(table, &KeyRange::all(), 3)?;
    engine.regions(table).map(drop)
}
