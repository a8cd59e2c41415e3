use super::*;
use crate::{Clock, Type};

fn format(pattern: Option<&str>, zone: &str) -> TimeFormat {
    TimeFormat {
        pattern: pattern.map(str::to_owned),
        zone: Zone::named(zone).unwrap(),
        ambiguous: None,
    }
}

fn reprinted(format: &TimeFormat, text: &str) -> Result<String, String> {
    reprinted_as(Type::DateTime, format, text)
}

fn reprinted_as(ty: Type, format: &TimeFormat, text: &str) -> Result<String, String> {
    let value = crate::parse_as(ty, format, text).map_err(|error| error.to_string())?;
    let mut cell = Vec::new();
    crate::push_java(ty, &value, &mut cell);
    assert_eq!(crate::read_java(ty, &cell).as_ref(), Some(&value));
    let in_utc = value.display(&Zone::UTC).to_string();
    assert_eq!(crate::parse_as(ty, &TimeFormat::default(), &in_utc).as_ref(), Ok(&value));
    Ok(value.display(&format.zone).to_string())
}

#[test]
fn fine_times_keep_their_digits_in_every_year_and_zone() {
    for (digits, pattern, zone, text, printed) in [
        (6, None, "UTC", "2024-05-01 09:00:00.100123+00", "2024-05-01T09:00:00.100123Z"),
        (6, None, "UTC", "2024-05-01 09:00:00.5", "2024-05-01T09:00:00.500000Z"),
        (6, None, "UTC", "2024-05-01 09:00:00", "2024-05-01T09:00:00Z"),
        (9, None, "UTC", "1969-12-31 23:59:59.999999999", "1969-12-31T23:59:59.999999999Z"),
        (
            9,
            None,
            "America/New_York",
            "9999-12-31 23:59:59.999999999",
            "9999-12-31T23:59:59.999999999-05:00",
        ),
        (6, None, "+14:00", "0001-01-01 00:00:00.000001", "0001-01-01T00:00:00.000001+14:00"),
        (6, None, "America/Sao_Paulo", "2018-11-04", "2018-11-04T01:00:00-02:00"),
        (6, None, "America/Havana", "2018-11-04", "2018-11-04T00:00:00-04:00"),
        (6, Some("%d.%m.%Y"), "America/Sao_Paulo", "04.11.2018", "2018-11-04T01:00:00-02:00"),
        (
            6,
            Some("%d.%m.%Y %T%.f"),
            "UTC",
            "04.11.2018 01:02:03.000004",
            "2018-11-04T01:02:03.000004Z",
        ),
        (6, Some("unix"), "UTC", "-0.000001", "1969-12-31T23:59:59.999999Z"),
        (6, Some("unix_us"), "UTC", "1700000000000001", "2023-11-14T22:13:20.000001Z"),
        (9, Some("unix_ns"), "UTC", "1700000000000000001", "2023-11-14T22:13:20.000000001Z"),
    ] {
        let found = reprinted_as(Type::FineDateTime(digits), &format(pattern, zone), text);
        assert_eq!(found.as_deref(), Ok(printed));
    }
    let refusal =
        reprinted_as(Type::FineDateTime(6), &format(None, "UTC"), "2024-05-01 09:00:00.0000001");
    assert!(refusal.unwrap_err().contains("datetime(9) holds this one"));
    assert_eq!(from_label(label(LAST_INSTANT)), Some(LAST_INSTANT));
}

#[test]
fn the_calendar_runs_from_the_year_1_to_the_year_9999() {
    assert_eq!(
        [FIRST_MS, -1, LAST_MS].map(label),
        [10101000000000, 19691231235959999, 99991231235959999]
    );
    assert_eq!([day_start(1, 1), day_start(10_000, 1)], [FIRST_MS, LAST_MS + 1]);
    assert_eq!([19691231235959999, 20180229000000000].map(from_label), [Some(-1), None]);
}

#[test]
fn times_are_read_in_their_format_or_as_iso() {
    for (pattern, zone, text, printed) in [
        (None, "UTC", "2010-12-01 08:26", "2010-12-01T08:26:00Z"),
        (None, "UTC", "2010-12-01 08:26:01,5 UTC", "2010-12-01T08:26:01.500Z"),
        (None, "UTC", "2010-12-01 08:26 +0100", "2010-12-01T07:26:00Z"),
        (None, "UTC", "2018-06-12T15:02:00.250000+08:00", "2018-06-12T07:02:00.250Z"),
        (None, "Asia/Shanghai", "1899-12-31", "1899-12-31T00:00:00+08:05:43"),
        (None, "Asia/Shanghai", "9999-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999Z"),
        (None, "-03:30", "2018-06-12T00:00:00Z", "2018-06-11T20:30:00-03:30"),
        (Some("%Y%m%d%H%M"), "Asia/Shanghai", "201806121502", "2018-06-12T15:02:00+08:00"),
        (Some("%Y%m%d%H%M"), "Asia/Shanghai", "2018-06-12T07:02:00Z", "2018-06-12T15:02:00+08:00"),
        (Some("%Y年%m月%d日"), "UTC", "2020年1月11日", "2020-01-11T00:00:00Z"),
        (Some("%d/%b/%Y:%H:%M:%S %z"), "UTC", "01/Aug/1995:00:00:01 -0400", "1995-08-01T04:00:01Z"),
        (Some("%Y%m"), "UTC", "201010", "2010-10-01T00:00:00Z"),
        (Some("unix"), "UTC", "-0.001", "1969-12-31T23:59:59.999Z"),
        (Some("unix_ms"), "UTC", "1700000000", "1970-01-20T16:13:20Z"),
    ] {
        assert_eq!(reprinted(&format(pattern, zone), text).as_deref(), Ok(printed));
    }
}

#[test]
fn times_that_name_no_single_millisecond_are_refused() {
    let new_york = format(None, "America/New_York");
    for (text, reason) in [
        ("2018-02-29", "such as"),
        ("2018-06", "such as"),
        ("20180612", "such as"),
        ("2016-12-31T23:59:60Z", "such as"),
        ("2018-06-12T24:00:00", "such as"),
        ("2018-06-12T15:02:00.0001", "whole milliseconds"),
        ("2018-03-11T02:30:00", "skip"),
        ("2018-11-04T01:30:00", "ambiguous"),
    ] {
        assert!(reprinted(&new_york, text).unwrap_err().contains(reason), "{text}");
    }
    assert!(
        reprinted(&format(Some("unix"), "UTC"), "1e30").unwrap_err().contains("years 1 to 9999")
    );
    let later = TimeFormat { ambiguous: Some(Ambiguous::Later), ..new_york };
    assert_eq!(reprinted(&later, "2018-11-04T01:30:00").unwrap(), "2018-11-04T01:30:00-05:00");
}

#[test]
fn clocks_bound_their_periods_across_clock_changes() {
    let changes = [
        ("America/New_York", "2018-11-04T06:00Z"),
        ("America/Sao_Paulo", "2018-11-04T03:00Z"),
        ("America/St_Johns", "2006-10-29T02:31Z"),
        ("Australia/Lord_Howe", "2018-03-31T15:00Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),
    ];
    for ((zone, change), period) in
        changes.into_iter().flat_map(|change| Period::ALL.map(|period| (change, period)))
    {
        let zone = Zone::named(zone).unwrap();
        let change = i128::from(TimeFormat::default().parse_datetime(change).unwrap().0);
        let instants: Vec<i128> = (-100..100).map(|minutes| change + minutes * 60_000).collect();
        for clock in [
            Clock::local(period, Type::DateTime, &zone),
            Clock::elapsed(period, Type::DateTime, &zone),
        ] {
            let numbers: Vec<i64> = instants.iter().map(|instant| clock.number(*instant)).collect();
            let (lowest, highest) = clock.numbers(instants[95], instants[105]);
            assert!(numbers[95..=105].iter().all(|number| (lowest..=highest).contains(number)));
            assert!(numbers.is_sorted() || !clock.never_steps_back(instants[0], instants[199]));
            for (instant, number) in instants.iter().zip(numbers) {
                let end = clock.run_end(*instant);
                assert!(
                    end >= *instant
                        && clock.number(end) == number
                        && clock.number(end + 1) != number
                );
            }
        }
        let clock = Clock::local(period, Type::DateTime, &zone);
        for instant in instants {
            let (first, last) = clock.ordinals(clock.number(instant), clock.number(instant));
            assert!((first..=last).contains(&instant), "{zone} {period:?} {instant}");
        }
    }
}

#[test]
fn durations_read_back() {
    assert_eq!(parse_duration("1d12h").map(format_duration).as_deref(), Some("36h"));
    assert_eq!(parse_duration("2w"), Some(14 * DAY_MS));
    for text in ["", "10", "0d", "d", "-1d", "1y", "1.5d", "99999999999999999999d"] {
        assert_eq!(parse_duration(text), None, "{text}");
    }
}
