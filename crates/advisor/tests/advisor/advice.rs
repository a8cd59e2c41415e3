//! What is advised, and how it is told.

use rowhouse_advisor::{Advice, Cluster, Level, Requirements, advise, check, read_queries};
use rowhouse_design::{Design, DesignExt};
use rowhouse_formats::Input;
use rowhouse_types::DAY_MS;

use crate::{loaded, visits};

const BY_USER: &str = "SELECT * FROM visits WHERE user = 'someone' ORDER BY time DESC LIMIT 10;";
const BY_PAGE: &str = "SELECT count(*) FROM visits WHERE page = '/';";

fn advised(script: &str, change: impl FnOnce(&mut Requirements)) -> Advice {
    let mut requirements = Requirements::new(read_queries(script).unwrap());
    change(&mut requirements);
    advise(&visits(8000), &requirements).unwrap()
}

fn served(advice: &Advice) -> Vec<bool> {
    advice.winner().forecast.queries.iter().map(|cost| cost.is_served()).collect()
}

#[test]
fn the_advised_file_loads_every_record_evenly_and_passes_the_check() {
    let advice = advised(&format!("{BY_USER} {BY_PAGE}"), |_| {});
    assert_eq!((served(&advice), advice.winner().design.copies().len()), (vec![true, true], 1));
    let design = Design::parse(&advice.to_toml()).unwrap();
    let rows: Vec<u64> = loaded(&design, &visits(8000))
        .regions("visits")
        .unwrap()
        .iter()
        .map(|region| region.rows)
        .collect();
    assert!(
        rows.len() >= 10
            && rows.iter().sum::<u64>() == 8000
            && rows.iter().all(|rows| *rows <= 1200),
        "{rows:?}"
    );
    let review = check(&design, Some(&visits(8000)), &Cluster::default(), None).unwrap();
    assert!(review.findings.iter().all(|finding| finding.level == Level::Note), "{review:?}");
    assert!(
        advice.baselines[0].forecast.has_hot_spot()
            && !advice.baselines[1].forecast.queries[0].is_served()
    );
}

#[test]
fn a_copy_has_the_key_that_was_tried_even_where_it_ends_in_the_identity() {
    let script = "SELECT * FROM visits WHERE user = 'u1' ORDER BY page LIMIT 3;
        SELECT * FROM visits WHERE account = 5 AND kind = 'k1' AND day(time) = '2018-06-12'";
    let advice = advised(script, |_| {});
    assert_eq!(served(&advice), [true, true], "{advice}");
    assert!(advice.winner().design.copies()[0].key_text().contains("time"), "{advice}");
}

#[test]
fn without_a_copy_the_lighter_query_is_given_up_and_priced() {
    for (weights, expected) in [([50, 1], [true, false]), ([1, 50], [false, true])] {
        let script =
            format!("-- weight: {}\n{BY_USER}\n-- weight: {}\n{BY_PAGE}", weights[0], weights[1]);
        let advice = advised(&script, |requirements| requirements.max_copies = 0);
        assert_eq!(served(&advice), expected);
        assert!(
            advice.trade_offs[0].contains("gives up")
                && advice.trade_offs[0].contains("A copy under"),
            "{:?}",
            advice.trade_offs
        );
    }
}

#[test]
fn a_heavy_value_is_spread_and_an_even_one_is_kept_together() {
    let ranges = |field| {
        advised(&format!("SELECT * FROM visits WHERE {field}"), |_| {}).winner().forecast.clone()
    };
    let even = ranges("user = 'x'");
    let heavy = ranges("account = 1");
    assert!(!even.has_hot_spot() && even.queries[0].ranges == 1.0, "{:?}", even.queries);
    assert!(
        !heavy.has_hot_spot()
            && heavy.tables[0].largest_region() < 0.15
            && heavy.queries[0].is_served()
    );
}

#[test]
fn a_ttl_on_a_rising_key_gets_a_cycle_or_period_tables() {
    let advice = advised(
        "SELECT * FROM visits WHERE time BETWEEN '2018-06-01 10:00' AND '2018-06-01 14:00'",
        |requirements| requirements.ttl_ms = Some(10 * DAY_MS),
    );
    let draft = advice.winner().design.draft();
    assert!(
        draft.key.contains("cycle(12, day(time))") || draft.table_per.is_some(),
        "{}",
        draft.key
    );
    assert!(served(&advice)[0] && !advice.winner().forecast.has_hot_spot());
}

#[test]
fn a_time_that_happens_to_be_unique_is_no_identity_and_never_leads() {
    let line = |n: u32| {
        format!("2018-06-{:02} {:02}:{:02},u{}\n", 1 + n / 48, n / 2 % 24, n % 2 * 30, n * 7 % 50)
    };
    let csv: String =
        std::iter::once("time,user\n".to_owned()).chain((0..1400).map(line)).collect();
    for filter in ["day(time) = '2018-06-03'", "user = 'u1' ORDER BY time DESC LIMIT 3"] {
        let mut requirements =
            Requirements::new(read_queries(&format!("SELECT * FROM t WHERE {filter}")).unwrap());
        requirements.ttl_ms = Some(10 * DAY_MS);
        let advice =
            advise(&Input::from_bytes("t.csv", &*csv, Default::default()), &requirements).unwrap();
        let drafts = Vec::from_iter(advice.ranking.iter().map(|ranked| ranked.design.draft()));
        assert!(
            drafts[0].key.ends_with("unique()") && !drafts[0].key.starts_with("time"),
            "{advice}"
        );
        assert!(drafts[1..].iter().all(|other| *other != drafts[0]), "{advice}");
    }
}

#[test]
fn growth_and_the_merit_of_a_salt_are_told() {
    let advice = advised("SELECT * FROM visits WHERE day(time) = '2018-06-03'", |requirements| {
        requirements.cluster.rows_per_day = Some(1e8)
    });
    let text = advice.to_string();
    assert!(text.contains("At 100,000,000 records a day") && text.contains("GiB"), "{text}");
    assert!(advice.merits[0].contains("would take 10.0 times its share"), "{text}");
}

#[test]
fn what_a_sample_may_hide_is_noted() {
    let line =
        |n| format!("{n},{}\n", if n == 7 { "NA".to_owned() } else { format!("p{}", n / 3) });
    let csv = (0..6000).map(line).fold("id,plane\n".to_owned(), |csv, line| csv + &line);
    let sql = "SELECT * FROM t WHERE plane = 'p1' ORDER BY id DESC LIMIT 10";
    let input = Input::from_bytes("t.csv", csv, Default::default());
    let notes =
        advise(&input, &Requirements::new(read_queries(sql).unwrap())).unwrap().notes.join("\n");
    for note in ["add missing = [\"NA\"]", "also names (plane)", "asks for the first 10"] {
        assert!(notes.contains(note), "{notes}");
    }
}

#[test]
fn what_cannot_be_judged_is_refused() {
    let refusal = |records, sql: &str| {
        advise(&visits(records), &Requirements::new(read_queries(sql).unwrap()))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(10, BY_USER).contains("too small"));
    assert!(refusal(1000, "SELECT * FROM visits WHERE usr = 1").contains("did you mean `user`?"));
    assert!(refusal(1000, &format!("{BY_USER} SELECT * FROM other")).contains("not `other`"));
}

#[test]
fn text_from_the_sample_stays_text_in_the_report_and_the_design() {
    let lines = (0..400).map(|n| format!("\"<script>{}\nkey = 1\",{n}\n", n % 50));
    let csv: String = std::iter::once("<b>name,n\n".to_owned()).chain(lines).collect();
    let requirements = Requirements::new(
        read_queries("SELECT * FROM t WHERE \"<b>name\" = '</pre><img>'").unwrap(),
    );
    let advice =
        advise(&Input::from_bytes("t.csv", csv, Default::default()), &requirements).unwrap();
    let page = advice.to_html();
    assert!(
        page.contains("&lt;script&gt;")
            && ["<script", "<b>", "<img"].iter().all(|tag| !page.contains(tag))
    );
    assert_eq!(Design::parse(&advice.to_toml()).unwrap().draft(), advice.winner().design.draft());
}
