//! Forecasts against what the engine does.

use std::ops::ControlFlow;

use rowhouse_advisor::{Cluster, forecast};
use rowhouse_design::DesignExt;
use rowhouse_sql::Statement;

use crate::{design, loaded, visits};

fn assert_near(foretold: f64, real: f64, what: &str) {
    assert!(
        (foretold - real).abs() <= 0.1 * real,
        "{what}: {foretold:.1} foretold, and {real:.1} in fact"
    );
}

#[test]
fn regions_and_reads_are_within_a_tenth_of_the_real_ones() {
    let filters = [
        "user = 'u007'",
        "user = 'u007' ORDER BY time DESC LIMIT 10",
        "user IN ('u001', 'u002') AND day(time) = '2018-06-12'",
        "time BETWEEN '2018-06-12 10:00' AND '2018-06-12 16:00'",
        "page LIKE '/page/12%'",
        "day(time) = '2018-06-12'",
        // The matches lie together, far from where the scan begins.
        "id BETWEEN 1000 AND 2000 ORDER BY time DESC LIMIT 10",
        "kind = 'k1' AND device = 'desk' ORDER BY time DESC LIMIT 10",
    ];
    let queries: String = filters
        .iter()
        .map(|filter| format!("[[queries]]\nsql = \"SELECT * FROM visits WHERE {filter}\"\n"))
        .collect();
    // Half as many again as a sample holds.
    let input = visits(100_000);
    for (key, copy) in
        [("bucket(40, user), user, desc(time)", "salt(10), time"), ("salt(10), user, time", "page")]
    {
        let design = design(key, &format!("regions = 10\ncopies.other = '{copy}'\n{queries}"));
        let foretold = forecast(&design, &input, &Cluster::default()).unwrap();
        let db = loaded(&design, &input);
        for (table, order) in foretold.tables.iter().zip(design.orders()) {
            let regions = db.regions(order.table().as_str()).unwrap();
            assert_eq!(regions.len(), table.region_rows.len());
            regions
                .iter()
                .zip(&table.region_rows)
                .for_each(|(real, rows)| assert_near(*rows, real.rows as f64, key));
        }
        for (cost, drawn) in foretold.queries.iter().zip(&foretold.drawn) {
            // All full scans are alike, and slow.
            let drawn = &drawn[..if cost.rows_read > 90_000.0 { 1 } else { drawn.len() }];
            let read = |sql: &String| {
                db.query(&Statement::parse(sql).unwrap())
                    .unwrap()
                    .run(|_| ControlFlow::Continue(()))
                    .unwrap()
                    .rows_read
            };
            assert_near(
                cost.rows_read,
                drawn.iter().map(read).sum::<u64>() as f64 / drawn.len() as f64,
                &format!("{key}: {}", drawn[0]),
            );
        }
    }
}
