//! Runs the queries in `answers.txt`.

use rowhouse_pg_catalog::{Error, Query};

use crate::fixture::Fixture;

/// Each query, and what it must answer.
pub(crate) fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    let paragraphs = include_str!("answers.txt").split("\n\n").skip(1);
    paragraphs.map(|paragraph| paragraph.split_once("\n----\n").expect(paragraph))
}

fn answer(sql: &str) -> Result<String, Error> {
    let parameters = sql.lines().filter_map(|line| line.strip_prefix("-- $ "));
    let parameters: Vec<_> = parameters.map(|text| Some(text.into())).collect();
    let query = Query::parse(sql).expect(sql)?;
    let columns = query.columns()?.into_iter().map(|(name, oid)| format!("{name}:{oid}"));
    let mut lines = vec![columns.collect::<Vec<_>>().join(" ")];
    for row in query.run(&Fixture::new(), &parameters)? {
        let values = row.iter().map(|value| value.as_deref().unwrap_or("NULL"));
        lines.push(values.collect::<Vec<_>>().join("|"));
    }
    Ok(lines.join("\n"))
}

#[test]
fn answers_are_those_of_postgresql() {
    for (sql, expected) in cases() {
        let answer = answer(sql).unwrap_or_else(|why| format!("error {}", why.code));
        assert_eq!(answer, expected.trim_end(), "{sql}");
    }
}

#[test]
fn every_relation_can_be_read_and_has_the_columns_that_it_lists() {
    let fixture = Fixture::new();
    let relations =
        "SELECT attrelid::regclass, string_agg(attname || ':' || atttypid, ' ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid < 16384 GROUP BY 1";
    for row in fixture.run(relations).unwrap() {
        let [Some(name), Some(columns)] = &row[..] else { panic!("{row:?}") };
        let sql = format!("SELECT * FROM {name}");
        assert_eq!(answer(&sql).expect(name).lines().next(), Some(&**columns));
        let query = Query::parse(&sql).unwrap().unwrap();
        query.run_with_formats(&fixture, &[], &|_| true).expect(name);
    }
}
