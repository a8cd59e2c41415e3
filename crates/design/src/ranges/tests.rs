use rowhouse_model::Escaped;
use rowhouse_types::{Period, Value};

use super::*;
use crate::key::tests::design;
use crate::{Design, DesignExt, DesignRouting, FieldExt};

fn route(design: &Design, conditions: Vec<Condition>) -> Route {
    let condition = conditions.into_iter().fold(Condition::always(), Condition::and);
    design.route(design.main(), Request { condition: &condition, sort: &[], periods: &[], now: 0 })
}

fn ranges(route: &Route) -> Vec<String> {
    let all = route.streams().flat_map(|stream| &stream.ranges);
    all.map(|range| format!("{}..{}", Escaped(&range.start), Escaped(&range.stop))).collect()
}

fn is(design: &Design, name: &str, comparison: Comparison, text: &str) -> Condition {
    let field = design.field(name).unwrap();
    Condition::compare(field, comparison, &field.parse(text).unwrap())
}

fn during(design: &Design, period: Period, text: &str) -> Condition {
    let field = design.field("t").unwrap();
    let number = period.number_of(&field.parse(text).unwrap(), field.zone()).unwrap();
    Condition::period(field, period, Comparison::Equal, &Value::Int(number))
}

#[test]
fn listed_values_are_enumerated_only_before_a_part_that_is_asked_for() {
    let fields = "t = 'date', url = 'text', protocol = { type = 'text', values = ['http', 'rtsp'] }, \
        cp = { type = 'text', values = ['cp1', 'cp2', 'cp3', 'cp4', 'cp5'] }";
    let counts = |key| {
        let design = design(key, fields, "layout = 'text'");
        let month = during(&design, Period::Month, "2010-10-05");
        [("protocol", "http"), ("cp", "cp1")].map(|(name, value)| {
            ranges(&route(
                &design,
                vec![month.clone(), is(&design, name, Comparison::Equal, value)],
            ))
        })
    };
    let [http, provider] = counts("month(t), protocol, cp, url");
    assert_eq!(http, ["201010-http-..201010-http."]);
    assert_eq!(
        provider,
        ["201010-http-cp1-..201010-http-cp1.", "201010-rtsp-cp1-..201010-rtsp-cp1."]
    );
    assert_eq!(counts("month(t), cp, protocol, url").map(|ranges| ranges.len()), [5, 1]);
}

#[test]
fn a_bucket_is_computed_from_an_equality_or_a_short_range() {
    let fields = "caller = 'digits(11)', callee = 'digits(11)', t = { type = 'datetime', zone = 'Asia/Shanghai' }";
    let design = design("bucket(500, caller, day(t)), caller, desc(minute(t)), callee", fields, "");
    let caller = || is(&design, "caller", Comparison::Equal, "13800000007");
    assert_eq!(
        route(&design, vec![caller(), during(&design, Period::Day, "2018-06-12")]).range_count(),
        1
    );
    assert!((28..=30).contains(
        &route(&design, vec![caller(), during(&design, Period::Month, "2018-06-12")]).range_count()
    ));
    assert_eq!(route(&design, vec![caller()]).range_count(), 500);
    assert_eq!(route(&design, Vec::new()).access, Access::Full);
}

#[test]
fn a_whole_key_is_a_get_unless_its_bucket_is_random() {
    let gets = |key| {
        let design = design(key, "id = 'int'", "");
        let route = route(&design, vec![is(&design, "id", Comparison::Equal, "7")]);
        (route.access, route.range_count())
    };
    assert_eq!(
        [gets("salt(8), id"), gets("md5(id)"), gets("random(8), id")],
        [(Access::Get, 1), (Access::Get, 1), (Access::Get, 8)]
    );
}

#[test]
fn a_stop_row_carries_over_and_may_be_absent() {
    let design = design("b, n", "b = 'int16', n = 'int'", "");
    let of = |text| ranges(&route(&design, vec![is(&design, "b", Comparison::Equal, text)]));
    assert_eq!(of("-28417"), [r"\x10\xFF..\x11"]);
    assert_eq!(of("32767"), [r"\xFF\xFF.."]);
}

#[test]
fn a_suffix_is_a_prefix_of_the_reversed_field() {
    let design = design("reverse(host)", "host = 'text'", "");
    assert_eq!(
        ranges(&route(&design, vec![Condition::text_between(&design.fields()[0], "", ".org")])),
        ["gro...gro/"]
    );
}

#[test]
fn a_range_wraps_round_a_cycle() {
    let design = design(
        "cycle(12, day(t)), id",
        "t = 'datetime', id = 'int'",
        "ttl = '10d'\nmajor_compaction = '1d'",
    );
    let days = vec![
        is(&design, "t", Comparison::GreaterOrEqual, "1970-01-11"),
        is(&design, "t", Comparison::Less, "1970-01-15"),
    ];
    assert_eq!(ranges(&route(&design, days)), [r"\x00..\x02", r"\x0A..\x0C"]);
}

#[test]
fn overlapping_cases_merge_and_impossible_ones_vanish() {
    let design = design("n", "n = 'int16'", "");
    let between = |low, high| {
        is(&design, "n", Comparison::Greater, low).and(is(&design, "n", Comparison::Less, high))
    };
    assert_eq!(
        ranges(&route(&design, vec![Condition::any([between("0", "6"), between("3", "9")])])),
        [r"\x80\x01..\x80\x09"]
    );
    assert_eq!(route(&design, vec![between("5", "6")]).range_count(), 0);
}
