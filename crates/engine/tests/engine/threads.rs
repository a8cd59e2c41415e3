//! Many threads at once, with the engine's own at work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rowhouse_engine::{OpenExt, OptionsExt};

use super::*;

fn count(row: &Row, family: &str) -> i64 {
    i64::from_be_bytes(row.value(family, "n").unwrap().try_into().unwrap())
}

#[test]
fn sixteen_threads_that_increment_one_counter_lose_nothing() {
    let folder = MemoryFolder::default();
    let engine = Engine::open_in(Arc::new(folder.clone()), Options::default().tiny()).unwrap();
    let name = create(&engine, table("t", &["f"]));
    let increment = |_| {
        count(
            &engine.mutate(&name, Mutation::new("r").increment("f", "n", 1)).unwrap().unwrap(),
            "f",
        )
    };
    let mut seen: Vec<i64> = thread::scope(|scope| {
        let threads: Vec<_> =
            (0..16).map(|_| scope.spawn(|| (0..1000).map(increment).collect::<Vec<_>>())).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    seen.sort_unstable();
    assert!(seen.into_iter().eq(1..=16_000));
    let recovered = Rig::on(folder.after_power_cut(0), Options::default()).unwrap();
    assert_eq!(count(&rows(&recovered.engine, &name)[0], "f"), 16_000);
}

#[test]
fn readers_see_whole_batches_while_files_and_regions_change_under_them() {
    let engine = Engine::in_memory(Options::default().tiny()).unwrap();
    let name = create(&engine, table("t", &["f", "g"]));
    let transfer = |from: u64, to: u64| {
        let add = |row, by| Mutation::new(key(row)).increment("f", "n", by).increment("g", "n", by);
        engine
            .write(&Batch::default().mutate(&name, add(from, -1)).mutate(&name, add(to, 1)))
            .unwrap();
    };
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let until_done = |work: &dyn Fn()| {
            while !done.load(Ordering::Relaxed) {
                work()
            }
        };
        let writers: Vec<_> = (1..4)
            .map(|step| {
                scope.spawn(move || (0..2000).for_each(|n| transfer(n % 50, (n + step) % 50)))
            })
            .collect();
        for reversed in [false, true] {
            let engine = &engine;
            let name = &name;
            scope.spawn(move || {
                until_done(&|| {
                    let mut scanner =
                        engine.scan(name, Scan::default().reversed(reversed)).unwrap();
                    let mut rows = Vec::new();
                    while !scanner.next(Budget::rows(3), &mut rows).unwrap().is_finished() {}
                    assert_eq!(rows.iter().map(|row| count(row, "f")).sum::<i64>(), 0);
                    rows.extend(engine.get(name, key(7).as_bytes(), &Selection::all()).unwrap());
                    assert!(rows.iter().all(|row| count(row, "f") == count(row, "g")));
                })
            });
        }
        let engine = &engine;
        let name = &name;
        scope.spawn(move || {
            until_done(&|| {
                engine.split_at(name, key(25).as_bytes()).unwrap();
                engine.compact(name, None, Compaction::Major).unwrap();
                engine.merge_regions(name, &[b"", key(25).as_bytes()]).unwrap();
            })
        });
        let results: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        done.store(true, Ordering::Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
}
