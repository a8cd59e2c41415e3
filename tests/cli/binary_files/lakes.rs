//! Folders whose own log says which of their rows count.

use std::fs;

use crate::Place;

fn table_with(marker: &str) -> Place {
    let place = Place::new();
    fs::create_dir_all(place.path("lake/t/day=1")).unwrap();
    fs::create_dir_all(place.path("lake/t").join(marker).parent().unwrap()).unwrap();
    place.write("lake/t/day=1/part.csv", "id\n1\n").write(&format!("lake/t/{marker}"), "");
    place
}

#[test]
fn a_lake_table_is_refused_from_above_and_from_within() {
    for (marker, kind, export) in [
        ("_delta_log/00000000000000000000.json", "a Delta Lake table", "delta_scan("),
        (".hoodie/hoodie.properties", "a Hudi table", "format('hudi')"),
        ("metadata/v1.metadata.json", "an Iceberg table", "spark.table("),
        ("metadata/00001-6c1f.gz.metadata.json", "an Iceberg table", "spark.table("),
    ] {
        let place = table_with(marker);
        place.write("lake/t/day=1/part.parquet", "");
        for folder in ["lake", "lake/t", "lake/t/day=1", "lake/t/day=1/part.parquet"] {
            place.fails(1, &["load", folder, "--table", "t", "--key", "id"], &[kind, export]);
        }
    }
}

#[test]
fn other_metadata_makes_no_lake_table() {
    let place = table_with("metadata/photos.metadata.json");
    place.ok(&["load", "lake/t", "--key", "id"]);
    assert_eq!(place.csv("SELECT * FROM t"), "id,day\n1,1\n");
}
