//! Backups, and finding and mending damage.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rowhouse_engine::env::Folder;
use rowhouse_engine::{BackupExt, EngineExt, OpenExt, OptionsExt, SalvageExt, SyncMode};

use super::*;

fn fill(engine: &Engine, table: &TableName, numbers: std::ops::Range<u64>) {
    for number in numbers {
        engine.mutate(table, Mutation::new(key(number)).put("f", "q", noise(number, 40))).unwrap();
    }
}

fn shared(folder: &MemoryFolder) -> Arc<dyn Folder> {
    Arc::new(folder.clone())
}

fn restored(backup: &MemoryFolder) -> Engine {
    let folder = MemoryFolder::default();
    Engine::restore_in(shared(backup), shared(&folder), false).unwrap();
    Rig::on(folder.after_power_cut(0), Options::default()).unwrap().engine
}

/// A closed database with 60 rows in files and a snapshot, and 5 more in the log.
fn closed() -> (MemoryFolder, TableName, Vec<Row>) {
    let Rig { engine, folder, .. } = Rig::new(Options::default());
    let family = FamilyDescriptor::new("f").with("BLOCKSIZE", 2048);
    let name = create(&engine, table("t", &[]).with_family(family));
    fill(&engine, &name, 0..60);
    engine.snapshot("s", &name, None).unwrap();
    fill(&engine, &name, 60..65);
    let all = rows(&engine, &name);
    engine.close().unwrap();
    (folder, name, all)
}

fn damage(folder: &MemoryFolder) -> Vec<String> {
    let engine = Engine::open_in(shared(folder), Options::default().despite_damage());
    engine.unwrap().verify().unwrap().damage
}

#[test]
fn a_backup_under_load_is_of_one_moment() {
    let engine = Engine::in_memory(Options::default().tiny().with_sync(SyncMode::Os)).unwrap();
    let tables = ["a", "b"].map(|name| create(&engine, table(name, &["f"])));
    let done = AtomicBool::new(false);
    let acknowledged = AtomicU64::new(0);
    let backup = MemoryFolder::default();
    // Row n goes to table n % 2, now and then by a bulk load. At any moment there is no gap.
    let write = |number: u64| {
        let table = &tables[number as usize % 2];
        if !number.is_multiple_of(11) {
            return fill(&engine, table, number..number + 1);
        }
        let load = engine.load().unwrap();
        let mut stream = load.stream(table).unwrap();
        stream.row(key(number).as_bytes()).unwrap();
        stream.cell(&put_cell("f", b"q", b"loaded")).unwrap();
        stream.finish().and_then(|()| load.commit()).unwrap();
    };
    let moments: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..200_000).take_while(|_| !done.load(Ordering::SeqCst)) {
                write(number);
                acknowledged.store(number + 1, Ordering::SeqCst);
            }
        });
        let take = |round: u64| {
            while acknowledged.load(Ordering::SeqCst) < round * 20 {
                std::thread::yield_now();
            }
            let before = acknowledged.load(Ordering::SeqCst);
            engine.back_up_in(shared(&backup)).unwrap();
            (before, restored(&backup))
        };
        let moments = (1..40).map(take).collect();
        done.store(true, Ordering::SeqCst);
        moments
    });
    for (before, copy) in moments {
        let mut keys: Vec<_> =
            tables.iter().flat_map(|name| rows(&copy, name)).map(|row| row.key).collect();
        keys.sort();
        assert!(keys.len() as u64 >= before);
        assert_eq!(keys, (0..keys.len() as u64).map(key).collect::<Vec<_>>());
    }
}

#[test]
fn a_later_backup_copies_only_what_is_new_and_a_power_cut_leaves_one_or_the_other() {
    for calls in 0.. {
        let (folder, name, earlier) = closed();
        let engine = Rig::on(folder, Options::default()).unwrap().engine;
        let backup = MemoryFolder::default();
        assert_eq!(engine.back_up_in(shared(&backup)).unwrap().files, 2);
        fill(&engine, &name, 65..70);
        engine
            .flush(&name, None)
            .and_then(|()| engine.compact(&name, None, Compaction::Major))
            .unwrap();
        backup.cut_power_after(calls);
        let result = engine.back_up_in(shared(&backup));
        for seed in 0..8 {
            let held = rows(&restored(&backup.after_power_cut(seed)), &name);
            assert!(held == rows(&engine, &name) || (result.is_err() && held == earlier));
        }
        if let Ok(copied) = result {
            // The snapshot's file stays, and the one that was compacted away has gone.
            assert_eq!((copied.files, copied.kept_files, backup.sizes().len()), (1, 1, 4));
            return;
        }
    }
}

#[test]
fn nothing_is_overwritten_unasked() {
    let refusal =
        |result: Result<_>| result.map(|_: rowhouse_engine::Copied| ()).unwrap_err().to_string();
    let (folder, name, all) = closed();
    let (other, ..) = closed();
    let backup = MemoryFolder::default();
    let engine = Rig::on(folder, Options::default()).unwrap().engine;
    let untouched = other.sizes();
    assert!(refusal(engine.back_up_in(shared(&other))).contains("is not a backup, and not empty"));
    engine.back_up_in(shared(&backup)).unwrap();
    let stranger = Rig::new(Options::default()).engine;
    assert!(refusal(stranger.back_up_in(shared(&backup))).contains("backup of another database"));
    assert!(
        Rig::on(backup.clone(), Options::default())
            .is_err_and(|it| it.to_string().contains("is a backup"))
    );

    let restore = |replace| Engine::restore_in(shared(&backup), shared(&other), replace);
    assert!(refusal(restore(false)).contains("holds a database already"));
    backup.flip_bit("000001.data", 99);
    assert!(refusal(restore(true)).contains("000001.data is damaged"));
    assert_eq!(other.sizes(), untouched);
    backup.flip_bit("000001.data", 99);
    restore(true).unwrap();
    let replaced = Rig::on(other, Options::default()).unwrap().engine;
    assert_eq!((rows(&replaced, &name), replaced.id()), (all, engine.id()));
}

#[test]
fn a_restore_that_is_cut_off_never_passes_for_a_database_and_can_be_run_again() {
    let (folder, name, all) = closed();
    let backup = MemoryFolder::default();
    Rig::on(folder, Options::default()).unwrap().engine.back_up_in(shared(&backup)).unwrap();
    for calls in 0..24 {
        let (target, _, old) = closed();
        target.cut_power_after(calls);
        drop(Engine::restore_in(shared(&backup), shared(&target), true));
        let target = target.after_power_cut(calls);
        if let Ok(rig) = Rig::on(target.clone(), Options::default()) {
            assert!([&all, &old].contains(&&rows(&rig.engine, &name)));
        }
        Engine::restore_in(shared(&backup), shared(&target), true).unwrap();
        assert_eq!(rows(&Rig::on(target, Options::default()).unwrap().engine, &name), all);
    }
}

#[test]
fn verify_names_the_file_of_any_flipped_bit() {
    let (folder, ..) = closed();
    assert_eq!((damage(&folder), folder.sizes().len()), (vec![], 3));
    for (file, bytes) in folder.sizes() {
        for bit in (0..bytes).map(|byte| byte * 8 + byte % 8) {
            folder.flip_bit(&file, bit);
            let found = damage(&folder);
            assert!(found.len() == 1 && found[0].contains(&file), "{file} bit {bit}: {found:?}");
            folder.flip_bit(&file, bit);
        }
    }
}

#[test]
fn salvage_loses_one_block_or_one_write_at_most_and_says_which() {
    for (file, bytes) in closed().0.sizes() {
        for byte in (0..bytes).step_by(13) {
            let (folder, name, all) = closed();
            folder.flip_bit(&file, byte * 8);
            let report = Engine::salvage_in(shared(&folder)).unwrap();
            assert!(report.len() == 1 && report[0].contains(&file), "{report:?}");
            assert!(
                damage(&folder).is_empty() && folder.sizes()[&format!("{file}.damaged")] == bytes
            );

            let left = rows(&Rig::on(folder, Options::default()).unwrap().engine, &name);
            assert!(left.iter().all(|row| all.contains(row)));
            let lost = all.len() - left.len();
            match report[0].ends_with("Nothing was lost") {
                true => assert_eq!(lost, 0),
                false if file.ends_with(".log") => assert!(lost <= 1),
                false => assert!((1..15).contains(&lost), "{lost} {report:?}"),
            }
        }
    }
}

fn cut(folder: &MemoryFolder, file: &str, length: u64) {
    let mut bytes = vec![0; length as usize];
    folder.open(file).unwrap().read_at(0, &mut bytes).unwrap();
    folder.create(file).unwrap().append(&bytes).unwrap();
}

#[test]
fn salvage_owns_up_to_a_cut_within_the_last_row() {
    for sixteenths in 1..16 {
        let Rig { engine, folder, .. } = Rig::new(Options::default());
        let family = FamilyDescriptor::new("f").with("BLOCKSIZE", 2048);
        let name = create(&engine, table("t", &[]).with_family(family));
        let wide = (0..500).fold(Mutation::new("r"), |row, n| row.put("f", key(n), noise(n, 40)));
        engine.mutate(&name, wide).unwrap();
        engine.flush(&name, None).unwrap();
        engine.close().unwrap();
        cut(&folder, "000001.data", folder.sizes()["000001.data"] * sixteenths / 16);
        let report = Engine::salvage_in(shared(&folder)).unwrap();
        assert!(report[0].ends_with(r#"rows from "r" to "r" is lost"#), "{report:?}");
    }
}

#[test]
fn a_manifest_that_is_cut_in_its_second_copy_still_opens() {
    let (folder, name, all) = closed();
    let bytes = folder.sizes()["MANIFEST"];
    for length in (bytes / 2..bytes).rev() {
        cut(&folder, "MANIFEST", length);
        assert_eq!(
            rows(&Rig::on(folder.clone(), Options::default().read_only()).unwrap().engine, &name),
            all
        );
    }
}

#[test]
fn whole_writes_behind_a_damaged_one_are_never_dropped_in_silence() {
    let Rig { engine, folder, .. } = Rig::new(Options::default().with_sync(SyncMode::Os));
    let name = create(&engine, table("t", &["f"]));
    fill(&engine, &name, 0..100);
    let folder = folder.after_kill();
    let (log, bytes) =
        folder.sizes().into_iter().rfind(|(file, _)| file.ends_with(".log")).unwrap();
    folder.flip_bit(&log, bytes * 8 / 10);
    for options in [Options::default().read_only(), Options::default()] {
        assert!(
            Rig::on(folder.clone(), options)
                .unwrap()
                .engine
                .recovery_warning()
                .unwrap()
                .contains(&log)
        );
    }
    assert_eq!(folder.sizes()[&format!("{log}.damaged")], bytes);
}

#[test]
fn compactions_go_round_a_damaged_file() {
    let (folder, name, _) = closed();
    folder.flip_bit("000001.data", 80);
    let Rig { engine, .. } = Rig::on(folder, Options::default()).unwrap();
    for round in 10..50 {
        fill(&engine, &name, round * 60..round * 60 + 60);
        engine.flush(&name, None).unwrap();
        engine.run_maintenance().unwrap();
    }
    assert!(engine.outline()[0].runs < 10);
    assert_eq!(
        engine.compact(&name, None, Compaction::Major).unwrap_err().kind(),
        ErrorKind::Corrupt
    );
}

#[test]
fn salvage_saves_what_lies_beside_a_bad_sector() {
    let (folder, name, all) = closed();
    folder.spoil_byte("000001.data", 0);
    assert!(damage(&folder)[0].contains("the disk cannot read"));
    assert!(Engine::salvage_in(shared(&folder)).unwrap()[0].contains("rows from"));
    let left = rows(&Rig::on(folder, Options::default()).unwrap().engine, &name);
    assert!(left.len() >= 5 && all.ends_with(&left));
}

#[test]
fn salvage_does_without_a_missing_file() {
    let (folder, name, all) = closed();
    folder.remove("000001.data").unwrap();
    assert!(Rig::on(folder.clone(), Options::default()).is_err());
    assert!(damage(&folder)[0].starts_with("family f of table t, family f of snapshot s: "));
    let report = Engine::salvage_in(shared(&folder)).unwrap();
    assert!(
        report[0].ends_with(r#"rows from "row00000000" to "row00000059" is lost"#),
        "{report:?}"
    );
    assert_eq!(rows(&Rig::on(folder, Options::default()).unwrap().engine, &name), all[60..]);
}

#[test]
fn a_log_that_was_cut_or_removed_after_a_clean_stop_is_missed() {
    for kept_bytes in [Some(100), None] {
        let (folder, ..) = closed();
        let name = folder.sizes().into_keys().find(|name| name.ends_with(".log")).unwrap();
        let mut start = vec![0; kept_bytes.unwrap_or(0)];
        folder.open(&name).unwrap().read_at(0, &mut start).unwrap();
        folder.remove(&name).unwrap();
        if kept_bytes.is_some() {
            folder.create(&name).unwrap().append(&start).unwrap();
        }
        assert!(
            Rig::on(folder.clone(), Options::default())
                .is_err_and(|it| it.to_string().contains(&name))
        );
        assert!(damage(&folder)[0].contains(&name));
        Engine::salvage_in(shared(&folder)).unwrap();
        assert!(damage(&folder).is_empty());
    }
}
