//! What survives a crash, what damage does, and who may open a folder.

use rowhouse_engine::env::Folder;
use rowhouse_engine::{OpenExt, OptionsExt, SalvageExt, SyncMode};

use super::*;

/// How many of 20 writes each of many crashes keeps, at the least.
fn fewest_kept(
    sync: SyncMode,
    durability: Durability,
    crash: impl Fn(&MemoryFolder, u64) -> MemoryFolder,
) -> usize {
    let kept = |seed| {
        let rig = Rig::new(Options::default().with_sync(sync));
        let name = create(&rig.engine, table("t", &["f"]));
        for number in 0..20 {
            rig.engine
                .mutate(
                    &name,
                    Mutation::new(key(number)).put("f", "q", "v").with_durability(durability),
                )
                .unwrap();
        }
        assert_eq!(rows(&rig.engine, &name).len(), 20);
        rows(&Rig::on(crash(&rig.folder, seed), Options::default()).unwrap().engine, &name).len()
    };
    (0..20).map(kept).min().unwrap()
}

#[test]
fn each_durability_survives_what_it_promises_and_pays_for_no_more() {
    for (sync, durability, after_kill, after_power_cut) in [
        (SyncMode::Disk, Durability::Default, 20, 20),
        (SyncMode::Os, Durability::Fsync, 20, 20),
        (SyncMode::Os, Durability::Sync, 20, 0),
        (SyncMode::Disk, Durability::Async, 0, 0),
        (SyncMode::Disk, Durability::SkipLog, 0, 0),
    ] {
        let kept = (
            fewest_kept(sync, durability, |folder, _| folder.after_kill()),
            fewest_kept(sync, durability, MemoryFolder::after_power_cut),
        );
        assert_eq!(kept, (after_kill, after_power_cut), "{sync:?} {durability:?}");
    }
}

#[test]
fn closing_keeps_even_the_writes_that_skipped_the_log() {
    let Rig { engine, folder, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    for (row, durability) in [("a", Durability::SkipLog), ("b", Durability::Async)] {
        engine
            .mutate(&name, Mutation::new(row).put("f", "q", "v").with_durability(durability))
            .unwrap();
    }
    engine.close().unwrap();
    assert_eq!(
        rows(&Rig::on(folder.after_power_cut(0), Options::default()).unwrap().engine, &name).len(),
        2
    );
}

#[test]
fn a_power_cut_under_os_sync_keeps_a_prefix_of_whole_batches() {
    for seed in 0..300 {
        let options = Options::default().tiny().with_sync(SyncMode::Os);
        let rig = Rig::new(options.clone());
        let large = create(&rig.engine, table("large", &["f"]));
        let small = create(&rig.engine, table("small", &["f"]));
        rig.folder.cut_power_after(seed * 3);
        let put = |number, length| Mutation::new(key(number)).put("f", "q", noise(number, length));
        let write = |&number: &u64| {
            rig.engine
                .write(
                    &Batch::default()
                        .mutate(&large, put(number, 500))
                        .mutate(&small, put(number, 1)),
                )
                .is_ok()
        };
        let acknowledged = (0..).take_while(write).count();

        let Rig { engine, .. } = Rig::on(rig.folder.after_power_cut(seed), options).unwrap();
        let keys = |name| rows(&engine, name).into_iter().map(|row| row.key).collect::<Vec<_>>();
        let prefix: Vec<_> = (0..keys(&large).len() as u64).map(key).collect();
        assert!(
            keys(&large) == prefix && keys(&small) == prefix && prefix.len() <= acknowledged + 1,
            "seed {seed}"
        );
    }
}

#[test]
fn after_a_failed_write_no_other_is_taken_or_shown() {
    let Rig { engine, folder, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    let put = |row| engine.mutate(&name, Mutation::new(row).put("f", "q", "v"));
    put("kept").unwrap();
    folder.cut_power_after(1);
    let error = put("lost").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert!(error.to_string().contains("cannot sync (memory)/000001.log"));
    folder.cut_power_after(u64::MAX);
    assert!(put("refused").unwrap_err().to_string().contains("No more writes are taken"));
    assert!(engine.flush(&name, None).is_err());
    assert_eq!(rows(&engine, &name).len(), 1);
}

#[test]
fn nothing_is_built_on_a_log_whose_sync_failed_even_if_the_disk_is_full_at_the_next_start() {
    for next in ["write", "flush", "close"] {
        let Rig { engine, folder, .. } = Rig::new(Options::default());
        let names = ["one", "two"].map(|name| create(&engine, table(name, &["f"])));
        let put = |engine: &Engine, row: &'static str| {
            let mutation = Mutation::new(row).put("f", "q", "v");
            let both = |batch: Batch, name| batch.mutate(name, mutation.clone());
            engine.write(&names.iter().fold(Batch::default(), both))
        };
        put(&engine, "kept").unwrap();
        folder.fail_sync_after(0);
        put(&engine, "only in the cache").unwrap_err();

        let folder = folder.after_kill();
        folder.leave_room(0);
        let Rig { engine, folder, .. } = Rig::on(folder, Options::default()).unwrap();
        assert_eq!(engine.check_health().unwrap_err().kind(), ErrorKind::Io);
        assert_eq!(put(&engine, "refused").unwrap_err().kind(), ErrorKind::Io);
        folder.leave_room(u64::MAX);
        match next {
            "write" => drop(put(&engine, "kept").unwrap()),
            "flush" => engine.flush(&names[0], None).unwrap(),
            _ => engine.close().unwrap(),
        }
        let reopened = Rig::on(folder.after_power_cut(0), Options::default()).unwrap();
        assert_eq!(names.map(|name| rows(&reopened.engine, &name).len()), [2, 2], "{next}");
    }
}

#[test]
fn a_full_disk_refuses_writes_serves_reads_and_recovers() {
    for room in (0..6000).step_by(7) {
        let Rig { engine, folder, .. } = Rig::new(Options::default().tiny());
        let name = create(&engine, table("t", &["f"]));
        let put = |number| {
            engine.mutate(&name, Mutation::new(key(number)).put("f", "q", noise(number, 300)))
        };
        folder.leave_room(room);
        let (taken, first_error) =
            (0..).find_map(|number| Some((number, put(number).err()?))).unwrap();
        let refusal = put(1000).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Io);
        assert!(refusal.to_string().contains("no storage space"), "{refusal}");
        assert_eq!(rows(&engine, &name).len() as u64, taken);

        folder.leave_room(u64::MAX);
        put(2000).unwrap();
        // Only a write whose outcome was unknown is applied after all.
        let applied = taken + u64::from(first_error.kind() == ErrorKind::OutcomeUnknown);
        let expected: Vec<_> = (0..applied).chain([2000]).map(key).collect();
        let keys = |engine| rows(engine, &name).into_iter().map(|row| row.key).collect::<Vec<_>>();
        assert_eq!(keys(&engine), expected);
        let reopened = Rig::on(folder.after_power_cut(room), Options::default()).unwrap();
        assert_eq!(keys(&reopened.engine), expected);
    }
}

#[test]
fn the_log_is_cut_back_even_if_an_idle_table_pins_it() {
    let rig = Rig::new(Options::default().tiny());
    let idle = create(&rig.engine, table("idle", &["f"]));
    let busy = create(&rig.engine, table("busy", &["f"]));
    rig.engine.mutate(&idle, Mutation::new("r").put("f", "q", "v")).unwrap();
    for number in 0..500 {
        rig.engine
            .mutate(&busy, Mutation::new(key(number)).put("f", "q", noise(number, 200)))
            .unwrap();
        let log_bytes: u64 = rig
            .folder
            .sizes()
            .iter()
            .filter(|(name, _)| name.ends_with(".log"))
            .map(|(_, bytes)| bytes)
            .sum();
        assert!(log_bytes < 20 << 10, "{log_bytes}");
    }
}

#[test]
fn a_load_that_is_dropped_leaves_nothing() {
    let rig = Rig::new(Options::default().tiny());
    let before = rig.folder.sizes();
    let descriptor = table("t", &["f"]);
    let load = rig.engine.load().unwrap();
    load.create_table(&descriptor, &[]).unwrap();
    let mut stream = load.stream(&descriptor.name).unwrap();
    for number in 1..100 {
        stream
            .row(key(number).as_bytes())
            .and_then(|()| stream.cell(&put_cell("f", b"q", &noise(number, 100))))
            .unwrap();
    }
    assert!(stream.row(key(0).as_bytes()).unwrap_err().to_string().contains("must ascend"));
    assert!(
        stream.cell(&put_cell("f", b"a", b"")).unwrap_err().to_string().contains("out of order")
    );
    stream.finish().unwrap();
    assert!(rig.data_files().len() > 1);
    drop(load);
    assert_eq!((rig.folder.sizes(), rig.engine.tables().unwrap()), (before, vec![]));
}

#[test]
fn a_flipped_bit_is_harmless_or_an_error_that_names_the_file() {
    let Rig { engine, folder, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    engine.mutate(&name, Mutation::new("r").put("f", "in a file", "v")).unwrap();
    engine.flush(&name, None).unwrap();
    engine.mutate(&name, Mutation::new("r").put("f", "in the log", "v")).unwrap();
    engine.close().unwrap();
    let read = || {
        Rig::on(folder.clone(), Options::default().read_only())?.engine.get(
            &name,
            b"r",
            &Selection::all(),
        )
    };
    assert_eq!((read().unwrap().unwrap().cells.len(), folder.sizes().len()), (2, 3));
    for (file, bytes) in folder.sizes() {
        for bit in 0..8 * bytes {
            folder.flip_bit(&file, bit);
            // The manifest has a second copy, and the seal at the end of the log holds no data.
            if file == "MANIFEST" || (file.ends_with(".log") && bit / 8 >= bytes - 28) {
                assert_eq!(read().unwrap().unwrap().cells.len(), 2);
            } else {
                let error = read().unwrap_err();
                assert!(
                    error.kind() == ErrorKind::Corrupt && error.to_string().contains(&file),
                    "{file} bit {bit}: {error}"
                );
            }
            folder.flip_bit(&file, bit);
        }
    }
}

#[test]
fn a_folder_has_one_writer_or_many_readers() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new/db");
    let open = |options| Engine::open(&path, options).map_err(|error| error.kind());
    let writer = open(Options::default()).unwrap();
    let name = create(&writer, table("t", &["f"]));
    writer.mutate(&name, Mutation::new("r").put("f", "q", "v")).unwrap();
    assert_eq!(open(Options::default()).err(), Some(ErrorKind::Locked));
    assert_eq!(open(Options::default().read_only()).err(), Some(ErrorKind::Locked));
    drop(writer);

    let readers = [(); 2].map(|()| open(Options::default().read_only()).unwrap());
    assert_eq!(rows(&readers[1], &name).len(), 1);
    assert!(
        readers[0]
            .mutate(&name, Mutation::new("r").delete_row())
            .unwrap_err()
            .to_string()
            .contains("reading only")
    );
    assert_eq!(open(Options::default()).err(), Some(ErrorKind::Locked));
}

#[test]
fn a_log_that_is_lost_emptied_or_zeroed_after_a_kill_is_missed() {
    let damages: [fn(&MemoryFolder, &str); 3] = [
        |folder, name| folder.remove(name).unwrap(),
        |folder, name| drop(folder.create(name).unwrap()),
        |folder, name| folder.create(name).unwrap().append(&[0; 4000]).unwrap(),
    ];
    for (damage, flushes) in damages.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let Rig { engine, folder, .. } = Rig::new(Options::default());
        let name = create(&engine, table("t", &["f"]));
        for number in 0..60 {
            engine.mutate(&name, Mutation::new(key(number)).put("f", "q", "v")).unwrap();
            if flushes && number == 30 {
                engine.flush(&name, None).unwrap();
            }
        }
        let left = folder.after_power_cut(0);
        let log =
            left.list().unwrap().into_iter().filter(|name| name.ends_with(".log")).max().unwrap();
        damage(&left, &log);
        for options in [Options::default(), Options::default().read_only()] {
            let error = Rig::on(left.clone(), options).err().unwrap();
            assert!(
                error.kind() == ErrorKind::Corrupt && error.to_string().contains(&log),
                "{error}"
            );
        }
        Engine::salvage_in(Arc::new(left.clone())).unwrap();
        let engine = Rig::on(left, Options::default()).unwrap().engine;
        assert_eq!(rows(&engine, &name).len(), if flushes { 31 } else { 0 });
    }
}

#[test]
fn the_damaged_end_of_a_log_is_reported_and_kept() {
    let Rig { engine, folder, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    engine.mutate(&name, Mutation::new("r").put("f", "q", noise(1, 200))).unwrap();
    let left = folder.after_power_cut(0);
    left.flip_bit("000001.log", 150 * 8);
    let engine = Rig::on(left.clone(), Options::default()).unwrap().engine;
    assert!(engine.recovery_warning().unwrap().contains("000001.log.damaged"));
    assert!(left.list().unwrap().contains(&"000001.log.damaged".to_owned()));
}

#[test]
fn a_padded_log_is_whole_after_a_kill_and_loses_its_zeros_on_closing() {
    let [path, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let log_bytes = || {
        let files = path.path().read_dir().unwrap().map(Result::unwrap);
        let logs = files.filter(|file| file.path().extension().is_some_and(|it| it == "log"));
        logs.map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    let engine = Engine::open(path.path(), Options::default()).unwrap();
    let name = create(&engine, table("t", &["f"]));
    for number in 0..40 {
        engine.mutate(&name, Mutation::new(key(number)).put("f", "q", "v")).unwrap();
    }
    assert_eq!(log_bytes(), 256 << 10);
    for file in path.path().read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let killed = Engine::open(copy.path(), Options::default().read_only()).unwrap();
    assert_eq!((rows(&killed, &name).len(), killed.verify().unwrap().damage), (40, Vec::new()));
    drop(engine);
    assert!(log_bytes() < 8 << 10);
}
