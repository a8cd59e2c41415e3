use rowhouse_formats::spelling::{DateOrder, DecimalMark};
use rowhouse_formats::{FileColumn, Survey};
use rowhouse_types::Type;

use crate::input;

/// A file with semicolons whose second column, `name`, holds `values`.
fn survey(name: &str, values: &[&str]) -> Survey {
    let rows: String = values.iter().map(|value| format!("k;{value}\n")).collect();
    Survey::of(&input(format!("key;{name}\n{rows}")), 2, &|_| {}).unwrap()
}

fn second(survey: &Survey) -> &FileColumn {
    survey.in_file(&survey.parts()[0], 1).unwrap()
}

#[test]
fn the_narrowest_type_that_loses_nothing() {
    for (values, guess) in [
        (&["1", "-2", "NA", "17850.0", "1e3"][..], Type::Int),
        (&["1", "2.5", "51.846000000000004"], Type::Float),
        (&["1,5", "1.234,5"], Type::Float),
        (&["0.12345678901234567890123"], Type::Decimal(23)),
        (&["9007199254740993", "0.5"], Type::Decimal(1)),
        (&["007", "123"], Type::Digits(3)),
        (&["007", "12"], Type::Text),
        (&["12345678901234567890123", "1"], Type::Text),
        (&["+4930123456"], Type::Text),
        (&["192.168.100.200"], Type::Text),
        (&["12E345", "10"], Type::Text),
        (&["1E5", "2E3", "123"], Type::Text),
        (&["1E+05", "2.5E3"], Type::Int),
        (&["1.5", "2,5"], Type::Text),
        (&["TRUE", "false"], Type::Bool),
        (&["2018/6/12", "2018年6月13日"], Type::Date),
        (&["2018-06-12", "2018-06-12 15:02"], Type::DateTime),
        (&["2018-06-12 15:02:00.000001"], Type::FineDateTime(6)),
        (&["13/6/2018 3:02:00.0000001 PM", "13/6/2018"], Type::FineDateTime(9)),
        (&["18446744073709551615", "1"], Type::Decimal(0)),
        (&["1", "NaN", "-inf"], Type::Float),
        (&["t", "f"], Type::Bool),
        (&["201806121502"], Type::Int),
        (&["", "NA"], Type::Text),
    ] {
        assert_eq!(survey("v", values).columns()[1].guess().unwrap(), guess, "{values:?}");
    }
    assert_eq!(survey("time", &["201806121502"]).columns()[1].guess().unwrap(), Type::DateTime);
}

#[test]
fn a_late_word_among_numbers_is_named() {
    let mut values = vec!["1"; 300_000];
    values.push("C536379");
    let survey = survey("v", &values);
    let column = survey.column("V").unwrap();
    let refusal = column.guess().unwrap_err().to_string();
    assert!(refusal.starts_with("f line 300002, column \"v\": \"C536379\" is not a number"));
}

#[test]
fn day_and_month_are_settled_by_the_whole_column_or_refused() {
    let order = |values| second(&survey("v", values)).date_order().map_err(|e| e.to_string());
    assert_eq!(order(&["01/02/2024", "13/02/2024"]), Ok(DateOrder::DayFirst));
    assert_eq!(order(&["01/02/2024", "02/13/2024"]), Ok(DateOrder::MonthFirst));
    assert_eq!(order(&["12.06.2018"]), Ok(DateOrder::DayFirst));
    assert!(
        order(&["01/02/2024"])
            .unwrap_err()
            .starts_with("f line 2, column \"v\": \"01/02/2024\" may")
    );
    assert!(order(&["13/02/2024", "02/13/2024"]).unwrap_err().contains("has the month first"));
}

#[test]
fn the_decimal_mark_is_settled_by_the_column_then_the_file_or_refused() {
    let mark = |text: &str| {
        let survey = Survey::of(&input(text), 1, &|_| {}).unwrap();
        second(&survey).decimal_mark(false).map_err(|error| error.to_string())
    };
    assert_eq!(mark("a;b\nx;1,234\ny;2,5\n"), Ok(DecimalMark::Comma));
    assert_eq!(mark("a;b\n2,5;1.234\n"), Ok(DecimalMark::Comma));
    assert_eq!(mark("a;b\n2.5;1,234\n"), Ok(DecimalMark::Point));
    assert_eq!(mark("a,b\nx,\"1,234\"\n"), Ok(DecimalMark::Point));
    assert!(mark("a;b\nx;1,234\n").unwrap_err().contains("--decimal"));
}

#[test]
fn a_plain_number_is_never_taken_for_grouped_thousands_on_weak_evidence() {
    let mark = |text: &str| {
        let survey = Survey::of(&input(text), 1, &|_| {}).unwrap();
        second(&survey).decimal_mark(false).ok()
    };
    assert_eq!(mark("a,b\n\"1,2\",1.234\n"), Some(DecimalMark::Point));
    assert_eq!(mark("{\"a\":\"1,2\",\"b\":1.234}"), Some(DecimalMark::Point));
    assert_eq!(mark("a;b\nx;1,5\nx;2,5\nx;0.5\nx;1.234\n"), None);
    assert_eq!(mark("a,b\nx,\"1,234\"\nx,1.234\n"), None);
}
