//! The advisor's forecast beside what HBase itself counts.

use std::sync::Arc;

use rowhouse_design::{Design, DesignExt};
use rowhouse_formats::Input;
use rowhouse_ingest::Target;
use rowhouse_service::Database;

/// More than the advisor's sample holds.
const RECORDS: usize = 100_000;

#[test]
#[ignore = "needs HBase"]
fn the_writes_of_each_region_are_forecast_within_a_tenth() {
    let db = Database::new(Arc::new(crate::hbase()));
    // Buckets that a few heavy users make uneven, and a copy that is cut at quantiles.
    let design = Design::parse(&format!(
        "table = 'forecast_{}'\nkey = 'bucket(32, user), user, id'\nregions = 8\ncopies.by_page = 'page'\n\
         fields = {{ id = 'int', user = 'text', page = 'text' }}",
        db.store().now()
    ))
    .unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let line =
        |id| format!("{id},u{},/p{}\n", (5000.0 * rng.f64().powi(5)) as u32, rng.u32(..3000));
    let csv = format!("id,user,page\n{}", String::from_iter((0..RECORDS).map(line)));
    let input = Input::from_bytes("visits.csv", csv, Default::default());

    let forecast = rowhouse_advisor::forecast(&design, &input, &Default::default()).unwrap();
    db.load(Target::Design(&design), &input, &Default::default()).unwrap();
    let mut worst = 0.0f64;
    let mut counts = Vec::new();
    for (order, foretold) in design.orders().iter().zip(&forecast.tables) {
        let regions = db.store().regions(order.table()).unwrap();
        assert_eq!((regions.len(), foretold.region_rows.len()), (8, 8));
        for (region, rows) in regions.iter().zip(&foretold.region_rows) {
            println!("{}: {rows:.0} foretold, {} counted", order.table(), region.writes);
            worst = worst.max((rows / region.writes as f64 - 1.0).abs());
            counts.push(region.writes);
        }
    }
    println!("the worst is off by {:.1}%", 100.0 * worst);
    assert!(worst < 0.1);
    // An even spread would need no forecast.
    assert!(counts.iter().max().unwrap() > &(2 * counts.iter().min().unwrap()));
}
