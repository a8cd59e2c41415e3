use rowhouse_design::Design;

use super::{SqlError, Statement};

fn bind(sql: &str) -> Result<super::Select, SqlError> {
    let fields = "id = 'int', name = 'text', time = 'datetime', user = 'text', interval = 'int', 'a.b' = 'int', '省份' = 'text'";
    let design =
        Design::parse(&format!("table = 't'\nkey = 'id'\nfields = {{ {fields} }}")).unwrap();
    let statement = Statement::parse(sql)?;
    statement.bind(&design).map_err(|fault| statement.error(fault))
}

#[test]
fn a_fault_is_underlined_and_named() {
    for (sql, underlined, words) in [
        ("SELECT 省份,\n nmae FROM t", "nmae", "did you mean `name`?"),
        ("SELECT * FROM t WHERE name = \"Oslo\"", "\"Oslo\"", "write 'Oslo'"),
        ("SELECT * FROM t WHER id = 1", "WHER", "did you mean `WHERE`?"),
        ("SELECT id FORM t", "FORM", "did you mean `FROM`?"),
        ("SELCT id FROM t", "SELCT", "did you mean `SELECT`?"),
        ("SELECT round(id) FROM t", "round", "not supported in a forecast"),
        ("SELECT * FROM 2024", "2024", "write \"2024\""),
        ("SELECT id FROM t WHERE id = ", "", "the statement ends"),
        ("SELECT id FROM t WHERE name = 'x", "'x", "unterminated"),
        ("SELECT id FROM t WHERE time > 'yesterday'", "'yesterday'", "ISO 8601"),
        ("SELECT day(id) FROM t", "id", "has no day"),
        ("SELECT day(time) + 1 FROM t", "day(time)", "not supported on day()"),
        ("SELECT id FROM t WHERE count(*) > 1", "count(*) > 1", "cannot stand in WHERE"),
        ("SELECT id FROM t ORDER BY 2", "2", "from 1 to 1"),
        ("SELECT id FROM t LIMIT id", "id", "whole number"),
        ("SELECT u.id FROM t", "u", "no table called `u`"),
    ] {
        let error = bind(sql).expect_err(sql);
        assert_eq!(&sql[error.span().unwrap()], underlined, "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn anything_else_is_refused_by_name() {
    for (sql, name) in [
        ("SELECT * FROM t LEFT JOIN u ON 1", "JOIN"),
        ("SELECT * FROM t TABLESAMPLE BERNOULLI (5)", "TABLESAMPLE"),
        ("SELECT * INTO u FROM t", "INTO"),
        ("SELECT DISTINCT name FROM t ORDER BY id", "DISTINCT"),
        ("SELECT 1 FROM t; SELECT 2 FROM t", "second statement"),
        ("COPY t TO 'file'", "COPY"),
        ("SET x = 1", "SET"),
    ] {
        let message = bind(sql).expect_err(sql).message().to_owned();
        assert!(message.contains(name) && message.contains("not supported"), "{sql}: {message}");
    }
}

#[test]
fn any_word_that_is_not_reserved_is_a_name() {
    let is_free = |word: &&&str| {
        !super::is_reserved(word) && !word.contains('-') && !["CASE", "EXISTS"].contains(word)
    };
    let mut refused = Vec::new();
    for word in sqlparser::keywords::ALL_KEYWORDS.iter().filter(is_free) {
        let design =
            format!("table = '{word}'\nkey = 'id0'\nfields = {{ id0 = 'int', {word} = 'int' }}");
        let design = Design::parse(&design).unwrap();
        for (form, names) in [
            (
                "SELECT @, @ + 1 AS x, id0 AS @ FROM @ WHERE @ - 1 > 0 AND @ IN (1) GROUP BY @ ORDER BY @ DESC LIMIT 1",
                "@,x,@",
            ),
            ("SELECT id0 @, max(@) FROM @ ORDER BY @", "@,max(@)"),
            ("SELECT @.@ FROM @ @ WHERE @ IS NULL", "@"),
            ("SELECT @ FROM @", "@"),
        ] {
            let sql = form.replace('@', word);
            let select = Statement::parse(&sql).ok().and_then(|it| it.bind(&design).ok());
            let found =
                select.map(|it| Vec::from_iter(it.columns.into_iter().map(|it| it.name)).join(","));
            refused.extend((found != Some(names.replace('@', word))).then_some(sql));
        }
    }
    assert_eq!(refused, [""; 0]);
}

#[test]
fn columns_are_named_as_sqlite_names_them() {
    let select = bind("select ID, t.user, interval, a.b, Count( * ), max(id)+1 top, min(id) AS \"a b\" from t group by 1;").unwrap();
    let names: Vec<&str> = select.columns.iter().map(|column| column.name.as_str()).collect();
    assert_eq!(names, ["id", "user", "interval", "a.b", "Count( * )", "top", "a b"]);
}

#[test]
fn a_table_name_may_be_any_of_hbase() {
    for name in ["ns:web-logs.v2", "order_lines", "用户"] {
        assert_eq!(
            Statement::parse(&format!("SELECT * FROM {name} WHERE 1")).unwrap().table(),
            name
        );
    }
}

#[test]
fn a_script_is_cut_at_its_own_semicolons() {
    let script = "-- one; two\nSELECT ';' FROM t;;\n/* ; */ ; DELETE FROM t; SELECT 'open;";
    assert_eq!(
        Statement::split(script),
        ["-- one; two\nSELECT ';' FROM t", "DELETE FROM t", "SELECT 'open;"]
    );
}

#[test]
fn huge_statements_are_answered_or_refused_without_exhausting_the_stack() {
    let filter = |condition: String| bind(&format!("SELECT * FROM t WHERE {condition}"));
    assert!(filter(vec!["id = 1"; 1500].join(" OR ")).is_ok());
    assert!(filter(format!("id IN ({})", vec!["-1"; 50_000].join(", "))).is_ok());
    for condition in [
        vec!["id = 1"; 100_000].join(" OR "),
        vec!["id"; 3000].join(" + "),
        format!("id{} IS TRUE", " + 1".repeat(3000)),
        format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000)),
        format!("{}id", "NOT ".repeat(5000)),
        format!("{}id{}", "(".repeat(40), " BETWEEN 1 AND 2)".repeat(40)),
    ] {
        assert!(filter(condition).is_err());
    }
}

#[test]
fn mangled_statements_never_panic() {
    let sql = "SELECT DISTINCT day(time) d, -id % 0x1F, count(*) FROM t x WHERE name LIKE 'é%' ESCAPE '!' \
        AND x.id NOT IN (1.5e3, x'00') GROUP BY 1, id HAVING max(time) > '2018-06' ORDER BY d DESC NULLS LAST LIMIT 1, 2";
    assert!(bind(sql).is_ok());
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let mut chars: Vec<char> = sql.chars().collect();
        let at = rng.usize(..chars.len() - 8);
        chars
            .splice(at..at + rng.usize(..8), rng.choice(Vec::from_iter("(),.*'\"9東;\n-".chars())));
        if let Err(error) = bind(&String::from_iter(chars)) {
            assert!(error.span().is_some(), "{error}: {}", error.text());
        }
    }
}
