//! Tables that another program built.

use rowhouse_model::{FamilyDescriptor, Mutation, TableDescriptor, TableName};
use rowhouse_sql::Statement;
use rowhouse_table::Result;

use crate::{Fixture, design, run};

fn put(table: &Fixture, row: Vec<u8>, qualifier: &'static str, value: Vec<u8>) {
    table
        .0
        .store()
        .mutate(&TableName::new("t").unwrap(), Mutation::new(row).put("cf", qualifier, value))
        .unwrap();
}

/// Rows as Java makes them: a salt from `hashCode`, the user, and `Long.MAX_VALUE` minus the time.
fn events() -> Fixture {
    let table = Fixture::empty();
    let descriptor =
        TableDescriptor::new(TableName::new("t").unwrap()).with_family(FamilyDescriptor::new("cf"));
    table.0.store().create_table(&descriptor, &[]).unwrap();
    for (salt, user, ms, qualifier) in [
        (0, "u1", 1000, "n"),
        (0, "u1", 2000, "n"),
        (0, "u10", 1500, "n"),
        (1, "u2", 3000, "other"),
    ] {
        put(
            &table,
            [&[salt], user.as_bytes(), &(i64::MAX - ms).to_be_bytes()].concat(),
            qualifier,
            (ms as i32).to_be_bytes().to_vec(),
        );
    }
    table
}

fn rows(table: &Fixture, sql: &str) -> Result<Vec<String>> {
    let fields = "user = 'text', time = 'datetime', n = { type = 'int32', column = 'cf:n' }";
    let design = design("java_bucket(4, user), java(user), max_minus(time)", fields, "");
    Ok(run(&table.0.query_as(&design, &Statement::parse(sql)?)?)?.0)
}

#[test]
fn a_design_reads_a_java_table_in_which_one_name_starts_another() {
    let table = events();
    assert_eq!(
        rows(&table, "SELECT n FROM t WHERE user = 'u1' ORDER BY time DESC").unwrap(),
        ["2000", "1000"]
    );
    assert_eq!(
        rows(&table, "SELECT n FROM t WHERE user IN ('u1', 'u10') ORDER BY time").unwrap(),
        ["1000", "1500", "2000"]
    );
    assert_eq!(rows(&table, "SELECT count(*), count(n) FROM t").unwrap(), ["4,3"]);
    assert!(
        rows(&table, "SELECT * FROM other").unwrap_err().to_string().contains("did you mean `t`?")
    );
}

#[test]
fn a_row_that_does_not_decode_fails_the_query_by_its_key() {
    let table = events();
    put(&table, b"stray".to_vec(), "n", vec![0; 4]);
    assert!(
        rows(&table, "SELECT count(*) FROM t")
            .unwrap_err()
            .to_string()
            .starts_with("the row stray does not fit")
    );
}
