//! The timestamps that writes get.

use rowhouse_engine::OptionsExt;

use super::*;

#[test]
fn every_write_with_no_timestamp_takes_effect_whatever_the_clock_does() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new(Options::default().tiny());
        let family = FamilyDescriptor::new("f").with_versions(rng.u32(1..4));
        let name = create(&rig.engine, table("t", &[]).with_family(family));
        let mut model = std::collections::BTreeMap::<&str, i64>::new();
        for step in 0..150 {
            let column = ["a", "b"][rng.usize(..2)];
            let row = Mutation::new("r");
            let put = row.clone().put("f", column, i64::to_be_bytes(step));
            let batch = Batch::default();
            let batch = match rng.u8(..10) {
                0 => batch.mutate(&name, row.delete_row()),
                1 => batch.mutate(&name, row.delete_column("f", column)),
                2 => batch.mutate(&name, row.delete_row()).mutate(&name, put),
                3 => batch.mutate(&name, put).mutate(&name, row.delete_row()),
                4 => batch.mutate(&name, put),
                5 => match model.get("a") {
                    Some(a) => {
                        batch.check(&name, Condition::equals("r", "f", "a", a.to_be_bytes()))
                    }
                    None => batch.check(&name, Condition::absent("r", "f", "a")),
                }
                .mutate(&name, put),
                _ => batch.mutate(&name, row.increment("f", column, 1)),
            };
            assert!(rig.engine.write(&batch).unwrap().applied);
            for (_, mutation) in &batch.mutations {
                match mutation.changes[0].op {
                    Op::DeleteRow => model.clear(),
                    Op::DeleteColumn => drop(model.remove(column)),
                    Op::Put(_) => drop(model.insert(column, step)),
                    _ => *model.entry(column).or_default() += 1,
                }
            }
            match rng.u8(..30) {
                0 => rig.clock.advance(rng.i64(-50..50)),
                1 => rig.engine.compact(&name, None, Compaction::Major).unwrap(),
                // The clock is then back where it began.
                2 => {
                    rig = Rig::on(rig.folder.after_power_cut(seed), Options::default().tiny())
                        .unwrap()
                }
                _ => {}
            }
            let stored =
                rig.engine.get(&name, b"r", &Selection::all()).unwrap().unwrap_or_default();
            for column in ["a", "b"] {
                let expected = model.get(column).map(|value| value.to_be_bytes());
                assert_eq!(
                    stored.value("f", column),
                    expected.as_ref().map(|it| &it[..]),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn quick_puts_each_make_a_version_and_a_busy_counter_stays_near_the_clock() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let name =
        create(&engine, table("t", &[]).with_family(FamilyDescriptor::new("f").with_versions(3)));
    for value in ["1", "2", "3"] {
        engine.mutate(&name, Mutation::new("r").put("f", "q", value)).unwrap();
    }
    assert_eq!(
        engine.get(&name, b"r", &Selection::all().versions(9)).unwrap().unwrap().cells.len(),
        3
    );
    let count = |_| engine.mutate(&name, Mutation::new("r").increment("f", "n", 1)).unwrap();
    let counted: Vec<_> = (0..5000).map(count).collect();
    let last = &counted[4999].as_ref().unwrap().cells[0];
    assert_eq!(
        (&last.value[..], last.timestamp),
        (&5000_i64.to_be_bytes()[..], engine.now() + 100)
    );
}

#[test]
fn a_write_after_quick_increments_takes_effect() {
    let Rig { engine, clock, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    let row = || Mutation::new("r");
    let value_after = |mutation| {
        engine.mutate(&name, mutation).unwrap();
        let row = engine.get(&name, b"r", &Selection::all()).unwrap();
        row.map(|row| row.cells[0].value[7])
    };
    (1..=100).for_each(|n| assert_eq!(value_after(row().increment("f", "n", 1)), Some(n)));
    assert_eq!(value_after(row().put("f", "n", [0; 8])), Some(0));
    assert_eq!(value_after(row().delete_row()), None);
    clock.advance(1);
    assert_eq!(value_after(row().increment("f", "n", 1)), Some(1));
    clock.advance(200);
    assert_eq!(value_after(row().put("f", "n", [9; 8])), Some(9));
    assert_eq!(rows(&engine, &name)[0].cells[0].timestamp, engine.now());
}

#[test]
fn a_counter_that_is_ahead_takes_no_other_column_with_it() {
    let Rig { engine, folder, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    let row = || Mutation::new("r");
    for _ in 0..100 {
        let both = [row().increment("f", "n", 1), row().put("f", "name", "old")];
        engine
            .write(&both.into_iter().fold(Batch::default(), |all, it| all.mutate(&name, it)))
            .unwrap();
    }
    engine.mutate(&name, row().delete_row()).unwrap();
    assert_eq!(rows(&engine, &name), []);
    engine.close().unwrap();

    let engine = Rig::on(folder, Options::default()).unwrap().engine;
    engine.mutate(&name, row().put("f", "name", "new").at(engine.now() + 1)).unwrap();
    assert_eq!(rows(&engine, &name)[0].value("f", "name"), Some(&b"new"[..]));
}
