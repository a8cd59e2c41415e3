//! What is advised, and how it is told.

use rowhouse_advisor::{
    Advice, Cluster, Level, Ranked, Requirements, advise, advise_table, check, read_queries,
    workload_of,
};
use rowhouse_design::{Design, DesignExt};
use rowhouse_formats::Input;
use rowhouse_model::{KeyRange, Scan};
use rowhouse_sql::Statement;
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
    let notes = advise(&input, &Requirements::new(read_queries(sql).unwrap())).unwrap().to_string();
    for note in ["add missing = [\"NA\"]", "(id) alone would do", "asks for the first 10"] {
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

/// Every design of the ranking passes `check --strict`, and the planner reads what was forecast for the first.
fn shippable(script: &str, change: impl Fn(&mut Requirements)) -> Advice {
    let advice = advised(script, &change);
    let mut requirements = Requirements::new(Vec::new());
    change(&mut requirements);
    for Ranked { design, .. } in &advice.ranking {
        let review = check(design, Some(&visits(8000)), &requirements.cluster, None).unwrap();
        assert!(
            review.findings.iter().all(|it| it.level == Level::Note),
            "{advice}\n{:?}",
            review.findings
        );
    }
    let Ranked { design, forecast, .. } = advice.winner();
    // Records of 2018 have expired.
    if design.draft().ttl.is_none() {
        let db = loaded(design, &visits(8000));
        for (drawn, cost) in
            forecast.drawn.iter().zip(&forecast.queries).filter(|it| it.0[0].starts_with("SELECT"))
        {
            let read = |sql: &String| {
                let query = db.query(&Statement::parse(sql).unwrap()).unwrap();
                query.run(|_| std::ops::ControlFlow::Continue(())).unwrap().rows_read
            };
            let mean = drawn.iter().map(read).sum::<u64>() as f64 / drawn.len() as f64;
            assert!(
                mean <= 1.5 * cost.rows_read,
                "{mean} for {cost:?} under {}",
                design.draft().key
            );
        }
    }
    advice
}

#[test]
fn no_row_grows_too_wide_at_the_given_rate() {
    let by_day = "SELECT * FROM visits WHERE page = '/' AND day(time) = '2018-06-12' ORDER BY time";
    let advice = shippable(by_day, |it| it.cluster.rows_per_day = Some(5e8));
    assert!(advice.ranking.iter().all(|it| !it.design.main().is_wide()), "{advice}");
    let mut cluster = Cluster::default();
    let is_too_wide = |cluster: &Cluster| {
        let review =
            check(&crate::design("page, day(time) | time", ""), Some(&visits(8000)), cluster, None);
        review.unwrap().findings.iter().any(|it| it.rule == "wide-row")
    };
    assert!(!is_too_wide(&cluster));
    cluster.rows_per_day = Some(5e8);
    assert!(is_too_wide(&cluster));
}

#[test]
fn a_range_that_takes_all_that_lives_still_gets_a_key() {
    let advice = shippable("SELECT count(*) FROM visits WHERE time >= '2018-06-02'", |it| {
        it.ttl_ms = Some(30 * DAY_MS)
    });
    assert!(advice.winner().design.main().key_text().contains("time"), "{advice}");
}

#[test]
fn the_tables_key_has_no_field_that_changes_and_none_beyond_a_given_identity() {
    let by_kind =
        "SELECT * FROM visits WHERE kind = 'k1' AND user = 'u1' ORDER BY time DESC LIMIT 5;";
    let in_key = |advice: &Advice| {
        let design = &advice.winner().design;
        Vec::from_iter(
            design.main().key_fields().iter().map(|&at| design.fields()[at].name().to_owned()),
        )
    };
    let update = format!("{by_kind} UPDATE visits SET kind = 'k2' WHERE id = 5");
    for advice in
        [shippable(&update, |_| {}), shippable(by_kind, |it| it.changes = vec!["kind".into()])]
    {
        assert!(!in_key(&advice).contains(&"kind".into()) && served(&advice)[0], "{advice}");
    }
    let advice = shippable(by_kind, |it| it.identity = vec!["id".into()]);
    assert_eq!((in_key(&advice), served(&advice)), (vec!["id".to_owned()], vec![true]));
    assert_eq!(advice.identity, "A record is identified by (id): one with the same replaces it.");

    let mut requirements = Requirements::new(read_queries(by_kind).unwrap());
    requirements.identity = vec!["user".into()];
    assert!(advise(&visits(8000), &requirements).unwrap_err().to_string().contains("share (user)"));
}

#[test]
fn a_light_load_gets_no_salt_and_short_text_no_digest() {
    let recent =
        "SELECT * FROM visits WHERE time BETWEEN '2018-06-01 10:00' AND '2018-06-01 14:00';";
    let advice =
        shippable(&format!("{recent} {BY_USER}"), |it| it.cluster.rows_per_day = Some(1440.0));
    let keys = String::from_iter(advice.winner().design.orders().iter().map(|it| it.key_text()));
    assert!(["salt", "bucket", "md5"].iter().all(|part| !keys.contains(part)), "{advice}");
    assert!(
        advice
            .to_string()
            .contains("This load needs no salt. It would from 8,640,000 records a day")
    );
}

#[test]
fn seconds_since_1970_are_a_time_where_a_query_needs_one() {
    let lines = (0..3000).map(|n| format!("{},h{}\n", 1_700_000_000 + 100 * n, n % 37));
    let input = Input::from_bytes(
        "log.csv",
        format!("time,host\n{}", String::from_iter(lines)),
        Default::default(),
    );
    let queries =
        read_queries("SELECT * FROM log WHERE host = 'h1' AND day(time) = '2023-11-15'").unwrap();
    let advice = advise(&input, &Requirements::new(queries)).unwrap();
    assert!(
        advice.to_toml().contains(r#"type = "datetime", format = "unix""#) && served(&advice)[0]
    );
}

#[test]
fn a_table_is_advised_on_from_the_gets_scans_and_statements_that_it_has_had() {
    let design = crate::design("kind, time, id", "");
    let db = loaded(&design, &visits(8000));
    let table = design.table();
    let some = db.store().scan_all(table, Default::default()).unwrap().swap_remove(100).key;
    db.store().get(table, &some, &Default::default()).unwrap();
    db.store().scan_all(table, Scan::new(KeyRange::prefix("k3\0"), Default::default())).unwrap();
    for user in ["u001", "u002", "u003"] {
        db.query(&Statement::parse(&BY_USER.replace("someone", user)).unwrap())
            .unwrap()
            .rows()
            .unwrap();
    }
    let queries = workload_of(db.as_ref(), &design, &db.as_ref().seen().of(table)).unwrap();
    let has = |words: &str| queries.iter().any(|it| it.sql.contains(words));
    assert!(
        has("kind = 'k0' AND \"time\" = '2018") && has("WHERE kind = 'k3' ORDER BY"),
        "{queries:?}"
    );
    assert_eq!(
        (&*queries[0].sql, queries[0].weight),
        (r#"SELECT * FROM visits WHERE "user" = 'u001' ORDER BY "time" DESC LIMIT 10"#, 3.0)
    );

    let requirements = Requirements::new(queries[..1].to_vec());
    let advice = advise_table(db.as_ref(), &design, &requirements).unwrap();
    assert!(!advice.keeps_design && served(&advice)[0], "{advice}");
    db.rekey(&advice.winner().design, &Default::default(), &|_| {}).unwrap();
    assert!(
        advise_table(db.as_ref(), &advice.winner().design, &requirements).unwrap().keeps_design
    );
}
