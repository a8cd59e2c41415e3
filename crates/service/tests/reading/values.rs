//! Values given beside a statement.

use rowhouse_sql::Statement;
use rowhouse_types::{Decimal, Value};

use crate::Fixture;

#[test]
fn a_value_finds_itself_and_nothing_else() {
    for (ty, value, other) in [
        ("text", Value::from("a' OR 1 = 1 -- ?\\"), Value::from("a")),
        ("int", Value::Int(i64::MIN), Value::Int(i64::MIN + 1)),
        ("float", Value::Float(1e-300), Value::Float(0.0)),
        ("float", Value::Float(f64::MIN), Value::Float(f64::MAX)),
        ("decimal(2)", Value::Decimal(Decimal::new(-110, 2).unwrap()), Value::Int(-1)),
        ("bool", Value::Bool(true), Value::Bool(false)),
        ("bytes", Value::Bytes(b"\0'\xff".into()), Value::Bytes(b"\0".into())),
        ("date", Value::Date(-1), Value::Date(0)),
        ("datetime", Value::DateTime(1), Value::DateTime(0)),
    ] {
        let zone = if ty == "datetime" { ", zone = 'Asia/Shanghai'" } else { "" };
        let f = Fixture::new("v", &format!("v = {{ type = '{ty}'{zone} }}"), "", [""; 0]);
        let insert =
            Statement::with_values("INSERT INTO t VALUES (?), (?)", &[value.clone(), other]);
        assert_eq!(f.0.execute(&insert.unwrap()).unwrap().added, 2, "{ty}");
        let select = Statement::with_values("SELECT v FROM t WHERE v=?", &[value.as_ref()]);
        assert_eq!(f.0.query(&select.unwrap()).unwrap().rows().unwrap(), [[value]]);
    }
}

#[test]
fn marks_count_only_outside_quotes_and_comments() {
    let f = Fixture::new("id", "id = 'int'", "", [1]);
    let sql = "SELECT '?', id-?, ? FROM t -- ?";
    let statement = Statement::with_values(sql, &[Value::Int(-2), Value::Missing]).unwrap();
    let row = [Value::from("?"), Value::Int(3), Value::Missing];
    assert_eq!(f.0.query(&statement).unwrap().rows().unwrap(), [row]);

    let message = |values| Statement::with_values(sql, values).unwrap_err().message().to_owned();
    assert_eq!(message(&[]), "the statement has 2 of `?`, not 0");
    assert_eq!(message(&[Value::Missing, Value::Float(f64::NAN)]), "NaN is no value here");
}
