use super::*;

fn number(text: &str, mark: DecimalMark) -> Option<String> {
    let mut out = String::new();
    read_number(text, mark, &mut out).then_some(out)
}

#[test]
fn numbers_under_each_mark() {
    for (text, with_point, with_comma) in [
        (" 12 ", Some("12"), Some("12")),
        ("+5", Some("5"), Some("5")),
        ("−1.5", Some("-1.5"), None),
        ("12,5", None, Some("12.5")),
        ("1,234", Some("1234"), Some("1.234")),
        ("0,234", None, Some("0.234")),
        ("1,234.5", Some("1234.5"), None),
        ("1.234.567,5", None, Some("1234567.5")),
        ("1\u{A0}234,5", None, Some("1234.5")),
        ("1'234.50", Some("1234.50"), None),
        ("12,34,567", Some("1234567"), None),
        ("１２３．５", Some("123.5"), None),
        (".5", Some("0.5"), None),
        ("5.", Some("5"), None),
        ("1,5E+3", None, Some("1.5e+3")),
    ] {
        assert_eq!(number(text, DecimalMark::Point).as_deref(), with_point, "{text}");
        assert_eq!(number(text, DecimalMark::Comma).as_deref(), with_comma, "{text}");
    }
}

#[test]
fn near_misses_are_not_numbers() {
    for text in ["", "-", ".", "e5", "1e", "1,2,3", "12 34", "1.2.3", "5 kg", "$5", "NaN", "1,,234"]
    {
        assert_eq!(number(text, DecimalMark::Point), None, "{text}");
        assert_eq!(number(text, DecimalMark::Comma), None, "{text}");
    }
}

#[test]
fn usual_spellings_of_times() {
    for (text, iso) in [
        ("2018/6/12", "2018-06-12"),
        ("2018年6月12日", "2018-06-12"),
        ("2018年6月12日 下午3时2分", "2018-06-12T15:02:00"),
        ("12.06.2018 15:02", "2018-06-12T15:02:00"),
        ("12-JUN-2018", "2018-06-12"),
        ("June 12th, 2018 12:02 AM", "2018-06-12T00:02:00"),
        ("17/May/2015:10:05:03 +0000", "2015-05-17T10:05:03Z"),
        ("Tue, 12 Jun 2018 15:02:00 GMT", "2018-06-12T15:02:00Z"),
        ("2018-06-12 15:02:00,25-03:30", "2018-06-12T15:02:00.25-03:30"),
        ("2018-06-12 15:02:00+08", "2018-06-12T15:02:00+08:00"),
    ] {
        let moment = read_time(text, DateOrder::DayFirst).map(|moment| moment.to_string());
        assert_eq!(moment.as_deref(), Some(iso), "{text}");
    }
    assert_eq!(read_compact_time("201806121502").unwrap().to_string(), "2018-06-12T15:02:00");
    assert_eq!(read_time("6/12/2018", DateOrder::MonthFirst).unwrap().to_string(), "2018-06-12");
}

#[test]
fn near_misses_are_not_times() {
    for text in
        ["2020年", "2018-02-30", "6/12/18", "2018-06-12 25:00", "2018-06-12 15:02 CST", "1.2.3"]
    {
        assert_eq!(read_time(text, DateOrder::DayFirst), None, "{text}");
    }
    assert_eq!(read_compact_time("1700000000"), None);
}
