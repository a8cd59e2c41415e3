//! Large catalogs fit the limits, and no query gets round them.

use rowhouse_pg_catalog::Query;

use crate::answers::cases;
use crate::fixture::{Fixture, table};

#[test]
fn a_thousand_tables_are_joined_within_the_budget() {
    let names: Vec<_> = (0..20).map(|number| format!("c{number}")).collect();
    let columns: Vec<_> = names.iter().map(|name| (&**name, 25, -1)).collect();
    let mut fixture = Fixture::new();
    fixture.tables =
        (0..1000).map(|it| table("public", &format!("t{it}"), &columns, &[0])).collect();
    for from in [
        "information_schema.columns WHERE table_schema = 'public'",
        // As written, the first two relations have nothing to join them.
        "pg_attribute a, pg_attribute b, pg_class c WHERE a.attrelid = c.oid AND b.attrelid = c.oid
            AND b.attnum = a.attnum AND relnamespace = 2200 AND relkind = 'r'",
        "pg_attribute WHERE EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid)",
        "pg_attribute WHERE attrelid IN (SELECT indrelid FROM pg_index)",
    ] {
        let rows = fixture.run(&format!("SELECT count(*) FROM {from}")).unwrap();
        assert_eq!(rows, [[Some("20000".into())]], "{from}");
    }
}

#[test]
fn too_much_work_is_an_error() {
    for sql in [
        "SELECT user FROM generate_series(1, 1e12)",
        "SELECT user FROM generate_series(-9223372036854775807, 9223372036854775807)",
        "SELECT 1 FROM pg_attribute a, pg_attribute b, pg_attribute c",
        "SELECT user, repeat('ab', 2000000000)",
        "SELECT user, replace(repeat('a', 100000), 'a', repeat('b', 100000))",
        "SELECT user FROM generate_series(1, 100000) n WHERE repeat('a', 100000) < n::text",
        "WITH RECURSIVE r(s) AS (SELECT user::text UNION ALL SELECT s || s FROM r) SELECT 1 FROM r",
        "WITH RECURSIVE r(s) AS (SELECT user UNION ALL SELECT s FROM r) SELECT 1 FROM r",
    ] {
        assert_eq!(Fixture::new().run(sql).unwrap_err().code, "54000", "{sql}");
    }
}

#[test]
fn deep_queries_are_errors() {
    let shapes = [
        ("(", ")"),
        ("", " + 1"),
        ("", "::int"),
        ("", "[]"),
        ("", " UNION SELECT 1, 2"),
        ("(SELECT ", ")"),
        ("(", " BETWEEN '1' AND '1')"),
        ("CAST(", ""),
        ("CASE WHEN ", ""),
        ("ARRAY[", ""),
        ("position(", ""),
        ("NOT (", ""),
        ("abs(", ")"),
        ("interval ", ""),
        ("interval day ", ""),
        ("array<", ""),
        ("(SELECT 1 FROM ((", ""),
    ];
    for (before, after) in shapes {
        for count in [20, 45, 150, 1900, 5000] {
            let (before, after) = (before.repeat(count), after.repeat(count));
            let result = Fixture::new().run(&format!("SELECT 1, {before}1::int{after} FROM pg_am"));
            assert!(count < 150 || result.is_err(), "{before}{after}");
        }
    }
    let chain: String = (0..130).map(|n| format!(", t{} AS (SELECT * FROM t{n})", n + 1)).collect();
    let sql =
        format!("WITH t0 AS (SELECT user){chain} SELECT (SELECT (SELECT (SELECT * FROM t130)))");
    assert_eq!(Fixture::new().run(&sql).unwrap_err().code, "54001");
}

#[test]
fn mangled_queries_never_panic() {
    let words = |sql: &'static str| sql.split_inclusive([' ', '(', ')', ',', '\n']).collect();
    let queries: Vec<Vec<&str>> = cases().map(|(sql, _)| words(sql)).collect();
    let odd = ["NULL ", "-2147483648 ", "9223372036854775807 ", "'' ", "'é' ", "$1 ", "0 ", "* "];
    let rounds = std::env::var("MANGLED_QUERIES").map_or(3000, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words = random.choice(&queries).unwrap().clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..words.len());
            let other = random.choice(&queries).unwrap();
            words[at] = match random.u8(..4) {
                0 => "",
                1 => random.choice(odd).unwrap(),
                2 => random.choice(&words).unwrap(),
                _ => random.choice(other).unwrap(),
            };
        }
        let sql = words.concat();
        let run = || Query::parse(&sql).map(|it| it?.run(&Fixture::new(), &[Some("1".into())]));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}: {sql}");
    }
}

#[test]
fn no_arguments_make_a_function_panic() {
    let functions = "substr left right split_part repeat chr format format_type round \
        regexp_replace regexp_match regexp_split_to_array generate_series array_to_string \
        array_position parse_ident pg_get_indexdef pg_size_pretty json_build_object \
        has_schema_privilege to_regtype mod int2";
    let values = "NULL -2147483648 2147483647 9223372036854775807 0 -1 1e300 '' 'é%' '\"' '(' \
        ARRAY[1,NULL] '[2147483647:1]={1,2}'::int[] 'calls_pkey'::regclass 'NaN'::float8";
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<_> = values.split(' ').collect();
    for function in functions.split(' ').cycle().take(6000) {
        let args: Vec<_> =
            (0..random.u8(1..4)).map(|_| values[random.usize(..values.len())]).collect();
        let _ = Fixture::new().run(&format!("SELECT user, {function}({})", args.join(", ")));
    }
}
