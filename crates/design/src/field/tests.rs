use std::cmp::Ordering;

use rowhouse_types::{Decimal, Value};

use crate::{Draft, Field, FieldDraft, FieldExt, Record};

fn field(ty: &str) -> Field {
    let mut draft = Draft::new("t", "unique()");
    draft.fields.push(FieldDraft::new("f", ty));
    draft.missing.push("none".into());
    draft.build().unwrap().fields()[0].clone()
}

fn reprinted(ty: &str, text: &str) -> Option<String> {
    let field = field(ty);
    field.parse(text).ok().map(|value| field.display(&value).to_string())
}

#[test]
fn text_is_read_when_nothing_is_lost() {
    for (ty, text, printed) in [
        ("int", "17850.0", "17850"),
        ("int", " +1e3 ", "1000"),
        ("int", "-9223372036854775808", "-9223372036854775808"),
        ("int16", "-32768", "-32768"),
        ("float", "51.846000000000004", "51.846000000000004"),
        ("float", "-0", "0.0"),
        ("float", "-inf", "-Inf"),
        ("decimal(2)", "-.5", "-0.50"),
        ("decimal(0)", &"9".repeat(38), &"9".repeat(38)),
        ("bool", "Yes", "true"),
        ("digits(3)", "007.0", "007"),
        ("text", " NA ", " NA "),
        ("text", "NA", "NA"),
        ("bytes", "a\\xff", "a\\xFF"),
        ("float", "NaN", ""),
    ] {
        assert_eq!(reprinted(ty, text).as_deref(), Some(printed), "{text} as {ty}");
    }
}

#[test]
fn text_is_refused_when_something_would_be() {
    for (ty, text) in [
        ("int", "1.5"),
        ("int", "9223372036854775808"),
        ("int", "1e99999999999"),
        ("int", "--1"),
        ("int", "."),
        ("int32", "2147483648"),
        ("float", "1e999"),
        ("decimal(2)", "0.001"),
        ("decimal(1)", &"9".repeat(38)),
        ("digits(3)", "1000"),
        ("digits(3)", "12"),
        ("digits(3)", "1東"),
        ("bool", "2"),
    ] {
        assert_eq!(reprinted(ty, text), None, "{text} as {ty}");
    }
}

#[test]
fn missing_has_several_spellings_except_in_text() {
    for text in ["", "NA", "N/A", "NULL", "null", "n/a", "\\N", "-", " ", "none"] {
        assert_eq!(field("int").parse(text), Ok(Value::Missing), "{text:?}");
        assert_eq!(field("text").parse(text).unwrap().is_missing(), ["", "none"].contains(&text));
    }
}

#[test]
fn values_convert_only_without_loss() {
    assert_eq!(field("int").convert(17850.0.into()), Ok(Value::Int(17850)));
    assert_eq!(field("digits(3)").convert(7.into()), Ok("007".into()));
    assert_eq!(
        field("decimal(2)").convert(0.1.into()),
        Ok(Value::Decimal(Decimal::new(10, 2).unwrap()))
    );
    assert_eq!(field("date").convert(Value::DateTime(86_400_000)), Ok(Value::Date(1)));
    assert!(field("date").convert(Value::DateTime(1)).is_err());
    assert!(field("float").convert(((1 << 53) + 1).into()).is_err());
    assert!(field("text").convert(f64::NAN.into()).is_err());
    assert!(field("int").convert(1e19.into()).is_err());
}

#[test]
fn numbers_of_different_types_compare_exactly() {
    let decimal = |text| Value::Decimal(Decimal::parse(text).unwrap());
    let huge = "9".repeat(38);
    let rising = [
        Value::Missing,
        f64::NEG_INFINITY.into(),
        i64::MIN.into(),
        decimal("-0.00000000000000000000000000000000000001"),
        false.into(),
        0.5.into(),
        9_007_199_254_740_992.0.into(),
        9_007_199_254_740_993.into(),
        i64::MAX.into(),
        9_223_372_036_854_775_808.0.into(),
        decimal(&huge),
        "0".into(),
    ];
    for (i, a) in rising.iter().enumerate() {
        for (j, b) in rising.iter().enumerate() {
            assert_eq!(a.compare(b), i.cmp(&j), "{a:?} and {b:?}");
        }
    }
    assert_eq!(decimal("2").compare(&2.0.into()), Ordering::Equal);
}

#[test]
fn a_record_keeps_its_buffer_across_a_missing_value() {
    let mut record = Record::new(1);
    record.set(0, "a long enough text".into());
    let buffer = record[0].as_bytes().unwrap().as_ptr();
    record.set(0, Value::Missing);
    record.set(0, "short".into());
    assert_eq!(record[0].as_bytes().unwrap().as_ptr(), buffer);
}
