//! Which statements are for the catalog, and what they need of the connection.

use rowhouse_pg_catalog::Query;

use crate::fixture::{Fixture, table};

fn one(fixture: &Fixture, sql: &str) -> String {
    fixture.run(sql).unwrap()[0][0].clone().unwrap()
}

#[test]
fn other_statements_are_left_alone() {
    for sql in [
        "",
        "SELECT 1",
        "SELECT now(), lower('A'), 1 AS name",
        "SELECT version, current_user FROM calls",
        "SELECT pg_class FROM calls WHERE caller = 'pg_catalog.pg_type'",
        "SELECT * FROM pg_mine",
        "SELECT * FROM public.pg_class",
        "WITH pg_class AS (SELECT 1) SELECT * FROM pg_class",
        "SELECT pg_sleep(1)",
        "SELECT oid FROM calls WHERE",
        "INSERT INTO calls SELECT * FROM pg_class",
        "SHOW search_path",
    ] {
        assert!(Query::parse(sql).is_none(), "{sql}");
    }
}

#[test]
fn a_function_or_type_of_the_catalog_is_enough() {
    for sql in [
        "/* who */ (SELECT USER);",
        "SELECT version ()",
        "SELECT pg_catalog.lower('A')",
        "SELECT 'a' :: name",
        "SELECT CAST('a' AS\n name)",
        "SELECT * FROM pg_get_keywords()",
    ] {
        Fixture::new().run(sql).expect(sql);
    }
}

#[test]
fn what_cannot_be_answered_is_refused() {
    for (sql, code) in [
        ("SELECT * FROM pg_class JOIN calls ON caller = relname", "0A000"),
        ("SELECT * FROM calls WHERE caller IN (SELECT relname FROM pg_class)", "0A000"),
        ("SELECT * FROM pg_class FULL JOIN pg_type ON true", "0A000"),
        ("SELECT * FROM pg_class FOR UPDATE", "0A000"),
        ("SELECT * INTO copy FROM pg_class", "0A000"),
        ("SELECT c FROM pg_class c", "0A000"),
        ("SELECT relname FROM pg_class ORDER BY relname COLLATE \"de_DE\"", "0A000"),
        ("SELECT relkind FROM pg_class GROUP BY ROLLUP (relkind)", "0A000"),
        ("SELECT * FROM source.classes, pg_class", "0A000"),
        ("SELECT relname FROM pg_class WHERE", "42601"),
        ("SELECT relname FROM pg_class WHERE oid = $1", "42P02"),
    ] {
        assert_eq!(Fixture::new().run(sql).unwrap_err().code, code, "{sql}");
    }
}

#[test]
fn parameters_get_the_types_of_their_uses() {
    fn shareable<T: Send + Sync>(it: T) -> T {
        it
    }
    let sql = "SELECT $1 FROM pg_class WHERE oid = $2 AND relname IN ($3) AND relname LIKE $4
        AND relnamespace = ANY ($5) AND oid <> $7::regclass LIMIT $8";
    let query = shareable(Query::parse(sql).unwrap().unwrap());
    assert_eq!(query.parameter_types(), [25, 26, 19, 25, 1028, 25, 2205, 20]);
}

#[test]
fn tables_are_read_once_and_only_if_needed() {
    let fixture = Fixture::new();
    fixture.run("SELECT version(), current_schema(), typname FROM pg_type, pg_namespace").unwrap();
    assert_eq!(fixture.table_reads.get(), 0);
    fixture.run("SELECT 'calls'::regclass FROM pg_index, information_schema.tables").unwrap();
    assert_eq!(fixture.table_reads.get(), 1);
}

#[test]
fn oids_stay_while_other_tables_come_and_go() {
    let sql = "SELECT ARRAY[conrelid, conindid, oid, connamespace] FROM pg_constraint
        WHERE conname = 'readings_pkey'";
    let mut fixture = Fixture::new();
    let before = one(&fixture, sql);
    fixture.tables[0] = table("lab", "a", &[("id", 20, -1)], &[0]);
    fixture.tables.remove(1);
    assert_eq!(one(&fixture, sql), before);
}

#[test]
fn the_search_path_decides_what_is_visible() {
    let fixture = Fixture::new();
    let sql = "SELECT ARRAY['public.calls', 'lab.readings']::regclass[]";
    assert_eq!(one(&fixture, sql), "{calls,lab.readings}");
    assert_eq!(one(&fixture, "SELECT set_config('search_path', 'lab', false)"), "lab");
    assert_eq!(one(&fixture, sql), "{public.calls,readings}");
}

#[test]
fn a_reader_has_only_the_privilege_to_select() {
    let mut fixture = Fixture::new();
    fixture.may_write = false;
    let sql = "SELECT string_agg(privilege_type, ' ') FROM information_schema.table_privileges
        WHERE table_name = 'calls'";
    assert_eq!(one(&fixture, sql), "SELECT");
}
