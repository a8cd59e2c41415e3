//! Regions that look after themselves, and files that snapshots share.

use rowhouse_engine::{OpenExt, OptionsExt};

use super::*;

const DAY_MS: i64 = 86_400_000;

fn fill(engine: &Engine, name: &TableName, numbers: std::ops::Range<u64>) {
    for number in numbers {
        engine.mutate(name, Mutation::new(key(number)).put("f", "q", noise(number, 1000))).unwrap();
    }
    engine.flush(name, None).unwrap();
}

#[test]
fn splits_and_merges_rewrite_no_file() {
    let rig = Rig::new(Options::default());
    let name = create(&rig.engine, table("t", &["f"]));
    fill(&rig.engine, &name, 0..2000);
    let files = rig.data_files();
    assert!(rig.engine.split_region(&name, b"").unwrap());
    let [left, right] = &rig.engine.regions(&name).unwrap()[..] else { panic!("not two regions") };
    assert!(left.file_bytes.abs_diff(right.file_bytes) < 50_000, "{left:?} {right:?}");
    assert_eq!(left.file_bytes + right.file_bytes, files[0].1);
    rig.engine.merge_regions(&name, &[b"", &right.range.start]).unwrap();
    assert_eq!((rig.engine.regions(&name).unwrap().len(), rig.data_files()), (1, files));
}

#[test]
fn regions_split_by_size_unless_told_not_to() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let small_regions = |name| table(name, &["f"]).with("MAX_FILESIZE", 2 << 20);
    let auto = create(&engine, small_regions("auto"));
    let manual = create(&engine, small_regions("manual").with("SPLIT_ENABLED", false));
    [&auto, &manual].iter().for_each(|name| fill(&engine, name, 0..7000));
    engine.run_maintenance().unwrap();
    let regions = engine.regions(&auto).unwrap();
    assert!(
        regions.len() == 4 && regions.iter().all(|region| region.file_bytes <= 2 << 20),
        "{regions:?}"
    );
    assert_eq!(engine.regions(&manual).unwrap().len(), 1);
}

#[test]
fn a_split_keeps_the_rows_of_one_prefix_together_if_asked() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let policy = |name| format!("org.apache.hadoop.hbase.regionserver.{name}RegionSplitPolicy");
    let by_length = table("a", &["f"])
        .with("hbase.regionserver.region.split_restriction.type", "KeyPrefix")
        .with("hbase.regionserver.region.split_restriction.prefix_length", 2);
    let by_delimiter = table("b", &["f"])
        .with("SPLIT_POLICY", policy("DelimitedKeyPrefix"))
        .with("DelimitedKeyPrefixRegionSplitPolicy.delimiter", "w");
    for name in [by_length, by_delimiter].map(|descriptor| create(&engine, descriptor)) {
        fill(&engine, &name, 0..10);
        engine.split_at(&name, b"row5").unwrap();
        assert_eq!(engine.regions(&name).unwrap()[1].range.start, "ro");
        assert!(!engine.split_region(&name, b"ro").unwrap());
    }
    let custom = table("c", &["f"]).with("SPLIT_POLICY", "com.example.Mine");
    assert_eq!(engine.create_table(&custom, &[]).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn an_idle_scanner_holds_back_no_clean_up_and_keeps_its_moment() {
    let rig = Rig::new(Options::default());
    let family = FamilyDescriptor::new("f").with("TTL", 10);
    let name = create(&rig.engine, table("t", &[]).with_family(family));
    let put =
        |row, seed| rig.engine.mutate(&name, Mutation::new(row).put("f", "q", noise(seed, 1000)));
    put("expires", 0).unwrap();
    let mut scanner = rig.engine.scan(&name, Scan::default()).unwrap();
    rig.clock.advance(20_000);
    for seed in 0..100 {
        rig.clock.advance(1);
        put("replaced", seed).unwrap();
    }
    rig.engine.flush(&name, None).unwrap();
    rig.engine.compact(&name, None, Compaction::Major).unwrap();
    let all = Scan::new(KeyRange::all(), Selection::all().raw().versions(u32::MAX));
    let stored = rig.engine.scan_all(&name, all).unwrap();
    assert_eq!((stored.len(), stored[0].cells.len()), (1, 1));

    let mut seen = Vec::new();
    scanner.next(Budget::UNLIMITED, &mut seen).unwrap();
    assert_eq!(Vec::from_iter(seen.iter().map(|row| &row.key)), ["expires"]);
    drop(scanner);
    assert_eq!(rig.data_files().len(), 1);
}

#[test]
fn each_region_counts_its_reads_and_writes() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let descriptor = table("t", &["f"]);
    engine.create_table(&descriptor, &[key(3).into()]).unwrap();
    fill(&engine, &descriptor.name, 0..10);
    rows(&engine, &descriptor.name);
    engine.get(&descriptor.name, b"a", &Selection::all()).unwrap();
    let counts: Vec<_> = engine
        .regions(&descriptor.name)
        .unwrap()
        .iter()
        .map(|region| (region.reads, region.writes))
        .collect();
    assert_eq!(counts, [(4, 3), (7, 7)]);
}

/// Writes daily keys for a year, and returns each day's regions and bytes on disk.
fn a_year(family: FamilyDescriptor, ttl_ms: Option<u64>) -> Vec<(Vec<Region>, u64)> {
    let rig = Rig::new(Options::default().with_region_bytes(40_000));
    let descriptor = table("t", &[]).with_family(family.with("BLOCKSIZE", 4096));
    rig.engine.create_table(&descriptor, &["x".into(), "y".into()]).unwrap();
    let day = |day: u64| {
        for id in 0..100 {
            let mut put = Mutation::new(format!("day{day:03}-{id:02}")).put(
                "f",
                "q",
                noise(day * 100 + id, 200),
            );
            put.ttl_ms = ttl_ms;
            rig.engine.mutate(&descriptor.name, put).unwrap();
        }
        rig.clock.advance(DAY_MS);
        rig.engine.run_maintenance().unwrap();
        assert_eq!(rows(&rig.engine, &descriptor.name).len() as u64, 100 * (day + 1).min(10));
        (rig.engine.regions(&descriptor.name).unwrap(), rig.folder.sizes().values().sum())
    };
    (0..365).map(day).collect()
}

#[test]
fn a_year_of_daily_keys_under_a_ten_day_ttl_stays_flat() {
    let family = FamilyDescriptor::new("f");
    for days in [
        a_year(family.clone().with("TTL", 10 * 86_400), None),
        a_year(family, Some(10 * DAY_MS as u64)),
    ] {
        let peak = |days: &[(Vec<Region>, u64)]| {
            days.iter()
                .fold((0, 0), |(n, b), (regions, bytes)| (n.max(regions.len()), b.max(*bytes)))
        };
        let early = peak(&days[..90]);
        let late = peak(&days[275..]);
        println!("most regions and bytes: {early:?} in the first quarter, {late:?} in the last");
        assert!(
            early.0 > 5 && late.0 <= early.0 + 2 && late.1 <= early.1 + early.1 / 8,
            "{early:?} {late:?}"
        );
        assert!(late.1 < 25 * 100 * 220, "more than 25 days of data");
        let starts: Vec<_> = days[364].0.iter().map(|region| region.range.start.clone()).collect();
        assert!(
            starts.ends_with(&["x".into(), "y".into()]),
            "the unused pre-split was merged: {starts:?}"
        );
    }
}

#[test]
fn major_compactions_come_within_half_a_period_of_their_time_unless_off() {
    let Rig { engine, clock, .. } = Rig::new(Options::default());
    let with_period = |name, period_ms| {
        create(&engine, table(name, &["f"]).with("hbase.hregion.majorcompaction", period_ms))
    };
    let names: Vec<_> = ["a", "b", "c", "d"]
        .map(|name| with_period(name, DAY_MS))
        .into_iter()
        .chain([with_period("off", 0)])
        .collect();
    for name in &names {
        engine.mutate(name, Mutation::new("r").delete_row()).unwrap();
        engine.flush(name, None).unwrap();
    }
    let has_tombstone =
        |name: &&TableName| engine.exists(name, b"r", &Selection::all().raw()).unwrap();
    let hourly = |_| {
        clock.advance(DAY_MS / 24);
        engine.run_maintenance().unwrap();
        names.iter().filter(has_tombstone).count()
    };
    let left: Vec<_> = (1..=36).map(hourly).collect();
    assert_eq!((left[10], left[35]), (5, 1));
    assert!(left.iter().any(|count| (2..5).contains(count)), "no jitter: {left:?}");
}

#[test]
fn snapshots_and_clones_share_files_until_the_last_is_gone() {
    let rig = Rig::new(Options::default());
    let engine = &rig.engine;
    let clone = "clone".parse().unwrap();
    let name = create(engine, table("t", &["f"]));
    fill(engine, &name, 0..100);
    let files = rig.data_files();
    engine.snapshot("s", &name, Some(1000)).unwrap();
    engine.clone_snapshot("s", &clone).unwrap();
    for name in [&name, &clone] {
        assert_eq!(rows(engine, name).len(), 100);
        engine.disable_table(name).and_then(|()| engine.drop_table(name)).unwrap();
        assert_eq!(rig.data_files(), files);
    }
    rig.clock.advance(1001);
    assert_eq!(engine.clone_snapshot("s", &clone).unwrap_err().kind(), ErrorKind::SnapshotExpired);
    rig.clock.advance(DAY_MS);
    engine.run_maintenance().unwrap();
    assert_eq!(rig.data_files(), []);
}
