//! Rows with many versions, in memory and in several runs.

use super::*;

/// A limit that is never reached sends a read the long way through a row.
#[test]
fn the_short_way_through_hot_rows_gives_what_the_long_way_does() {
    for seed in 0..20 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let Rig { engine, clock, .. } = Rig::new(Options::default());
        let table = &create(&engine, table("t", &["f"]));
        let column = |random: &mut fastrand::Rng| format!("q{}", random.u64(..2 + 2 * seed));
        let mut open = Vec::new();
        for step in 0..1500 {
            let (row, name) = (Mutation::new(key(random.u64(..3))), column(random));
            let time = engine.now() - random.i64(..100).rem_euclid(100);
            let mutation = match random.u32(..600) {
                0 => row.change("f", name, Op::DeleteVersion).at(time),
                1..6 => row.put("f", name, "fleeting").with_ttl_ms(20),
                6..200 => row.put("f", name, key(step)).at(time),
                _ => row.put("f", name, key(step)).put("f", "last", key(step)),
            };
            engine.mutate(table, mutation).unwrap();
            clock.advance(random.i64(0..3));
            if random.u32(..400) == 0 {
                engine.flush(table, None).unwrap();
            }
            let short = match random.u32(..3) {
                0 => Selection::all(),
                1 => Selection::all().column("f", column(random)).column("f", "last"),
                _ => Selection::all().during(TimeRange { from: time - 50, to: time + 50 }),
            };
            let mut long = short.clone();
            long.limit = Some(u32::MAX);
            open.push(
                [short, long].map(|it| engine.scan(table, Scan::new(KeyRange::all(), it)).unwrap()),
            );
            for scanners in open.extract_if(.., |_| random.bool()) {
                let [short, long] = scanners.map(|mut scanner| {
                    let mut rows = Vec::<Row>::new();
                    scanner.next(Budget::UNLIMITED, &mut rows).map(|_| rows).unwrap()
                });
                assert_eq!(short, long, "seed {seed}, step {step}");
            }
        }
    }
}
