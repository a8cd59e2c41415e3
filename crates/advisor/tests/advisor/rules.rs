//! Each rule has a design that trips it, and a near twin that does not.

use rowhouse_advisor::{Cluster, Finding, Level, Review, check, check_table};
use rowhouse_design::{CopyDraft, Design, DesignExt};
use rowhouse_formats::Input;
use rowhouse_model::{FamilyDescriptor, Mutation, TableDescriptor, splits};

use crate::{database, design, loaded, visits};

fn finding(review: &Review, rule: &str) -> Option<Finding> {
    review.findings.iter().find(|finding| finding.rule == rule).cloned()
}

/// Makes the settings that a remedy spells out. `None` if it is in words alone.
fn mended(design: &Design, finding: &Finding) -> Option<Design> {
    let mut draft = design.draft().clone();
    let quoted = finding.remedy.split('`').skip(1).step_by(2);
    let whole = finding.remedy.split(", with ").take(1).filter(|it| !it.contains('`'));
    let settings = Vec::from_iter(quoted.chain(whole).filter_map(|line| line.split_once(" = ")));
    for &(name, value) in &settings {
        let text = value.trim_matches('"').to_owned();
        match name {
            "key" => draft.key = text,
            "regions" => (draft.regions, draft.splits) = (text.parse().ok(), None),
            "table_per" => draft.table_per = Some(text),
            copy => draft.copies.push(CopyDraft::new(copy, text)),
        }
    }
    (!settings.is_empty()).then(|| draft.build().unwrap())
}

/// Each finding goes by its remedy, and no warning or error comes for it.
fn assert_remedies_mend(design: &Design, sample: Option<&Input>) {
    let findings =
        |design: &Design| check(design, sample, &Cluster::default(), None).unwrap().findings;
    let before = findings(design);
    for finding in &before {
        let Some(mended) = mended(design, finding) else {
            let is_judgement = ["many-families", "bad-records"].contains(&finding.rule);
            assert!(finding.level == Level::Note || is_judgement, "{finding:?}");
            continue;
        };
        for left in findings(&mended) {
            let is_old = before.iter().any(|old| (old.rule, old.level) == (left.rule, left.level));
            let stays = (left.rule, left.level, &left.table)
                == (finding.rule, finding.level, &finding.table);
            let is_worse = !is_old && left.level > Level::Note && left.level >= finding.level;
            assert!(!stays && !is_worse, "{} with {finding:?} gives {left:?}", design.draft().key);
        }
    }
}

fn query(filter: &str) -> String {
    format!("[[queries]]\nsql = \"SELECT * FROM visits WHERE {filter}\"\n")
}

#[test]
fn every_rule_tells_a_design_from_its_twin() {
    let by_bytes = r"splits = ['\x20', '\x40', '\x60', '\x80', '\xA0', '\xC0', '\xE0']";
    let ten = "regions = 10";
    let expiring = "regions = 10\ntime_field = 'time'\nttl = '10d'\nmajor_compaction = '1d'";
    let by_user = query("user = 'u007'");
    let monthly = query("month(time) = '2018-06' AND device = 'desk'")
        + &query("month(time) = '2018-06' AND kind = 'k1'");
    let three = "families = { a.fields = ['user'], b.fields = ['page'] }";
    let four = "families = { a.fields = ['user'], b.fields = ['page'], c.fields = ['kind'] }";
    // The rule, words of its message, whether it needs no sample, the design, and its twin.
    let cases = [
        (
            "not-unique",
            "have the key of an earlier one",
            false,
            ("user, day(time)", ""),
            ("user, time", ""),
        ),
        ("key-length", "9 bytes: not a multiple of 8", true, ("salt(20), id", ""), ("id", "")),
        ("key-length", "over 100", false, ("id, note", ""), ("id, md5(note)", "")),
        ("hot-spot", "rises with time", true, ("time, id", ten), ("salt(10), time, id", ten)),
        (
            "hot-spot",
            "rises with time",
            false,
            ("id", "regions = 1000"),
            ("reverse(id)", "regions = 1000"),
        ),
        ("hot-spot", "of the writes", false, ("salt(3), id", ""), ("salt(8), id", "")),
        (
            "skewed-buckets",
            "2 of",
            true,
            ("bucket(16, device), id", ""),
            ("bucket(16, device, id), id", ""),
        ),
        (
            "skewed-buckets",
            "lack the value",
            false,
            ("bucket(16, account), id", ""),
            ("bucket(16, user), id", ""),
        ),
        (
            "splits-mismatch",
            "6 empty regions of 8",
            true,
            ("md5_hex(id)", by_bytes),
            ("md5(id)", by_bytes),
        ),
        (
            "field-order",
            "another order",
            true,
            ("month(time), kind, device, id", &monthly),
            ("month(time), device, kind, id", &monthly),
        ),
        (
            "field-order",
            "another order",
            true,
            ("salt(10), time, user", &by_user),
            ("salt(10), user, time", &by_user),
        ),
        (
            "full-scan",
            "reads",
            true,
            ("salt(10), id", &by_user),
            ("salt(10), id", &format!("copies.by_user = 'user'\n{by_user}")),
        ),
        (
            "active-regions",
            "only 1 region",
            true,
            ("salt(10), id", ten),
            ("salt(20), id", "regions = 20"),
        ),
        (
            "active-regions",
            "holds 32 full flushes",
            true,
            ("salt(400), id", "regions = 400"),
            ("salt(400), id", "regions = 40"),
        ),
        (
            "dead-regions",
            "for good",
            true,
            ("day(time), id", expiring),
            ("cycle(12, day(time)), id", expiring),
        ),
        (
            "dead-regions",
            "8 of 10 regions",
            false,
            ("day(time), id", expiring),
            ("user, time", expiring),
        ),
        ("many-families", "4 families", true, ("id", four), ("id", three)),
        (
            "many-families",
            "times the bytes",
            false,
            ("id", "families.rare.fields = ['note']"),
            ("id", "families.rare.fields = ['page']"),
        ),
        ("wide-row", "without bound", true, ("user | time", ""), ("user, day(time) | time", "")),
        (
            "bad-records",
            "from 0 to 99",
            false,
            ("id, pad(2, account)", ""),
            ("id, pad(3, account)", ""),
        ),
    ];
    let input = visits(12_000);
    for (rule, words, without_sample, tripping, twin) in cases {
        for sample in [Some(&input), None].into_iter().take(1 + usize::from(without_sample)) {
            let found = |(key, settings)| {
                finding(
                    &check(&design(key, settings), sample, &Cluster::default(), None).unwrap(),
                    rule,
                )
            };
            let tripped = found(tripping).unwrap_or_else(|| {
                panic!("{rule} passes {tripping:?}, sample: {}", sample.is_some())
            });
            assert!(tripped.message.contains(words) && !tripped.remedy.is_empty(), "{tripped:?}");
            assert_remedies_mend(&design(tripping.0, tripping.1), sample);
            assert_eq!(
                found(twin).filter(|own| own.level >= tripped.level),
                None,
                "{twin:?}, sample: {}",
                sample.is_some()
            );
        }
    }
}

#[test]
fn a_cycle_that_is_too_short_is_a_finding() {
    let error =
        Design::parse("table = 't'\nkey = 'cycle(11, day(t))'\nttl = '10d'\nfields.t = 'date'")
            .unwrap_err();
    let review = Review::of_refusal(&error).unwrap();
    let found = finding(&review, "cycle-too-short").unwrap();
    assert_eq!((found.level, &found.table[..]), (Level::Error, "t"));
}

#[test]
fn a_remedy_can_be_pasted_and_mends_its_finding() {
    let input = visits(12_000);
    for (rule, key, settings) in [
        ("not-unique", "user", ""),
        ("wide-row", "user | time", ""),
        ("field-order", "time, user", &query("user = 'u007'")),
    ] {
        let found = |key: &str| {
            finding(
                &check(&design(key, settings), Some(&input), &Cluster::default(), None).unwrap(),
                rule,
            )
        };
        let remedy = found(key).unwrap().remedy;
        assert_eq!(
            found(remedy.strip_prefix("key = ").unwrap().trim_matches('"')),
            None,
            "{remedy}"
        );
    }
}

#[test]
fn a_rising_key_is_hot_however_finely_it_is_cut() {
    for (key, settings) in [
        ("time, user", "regions = 40"),
        ("time, user", "regions = 1000"),
        ("device, time, id", "regions = 200"),
        ("time, user", "regions = 10\ntable_per = 'day(time)'"),
        ("cycle(12, day(time)), id", "regions = 12\nttl = '10d'\nmajor_compaction = '1d'"),
    ] {
        let review = check(&design(key, settings), Some(&visits(2000)), &Cluster::default(), None);
        assert!(finding(&review.unwrap(), "hot-spot").is_some(), "{key}, {settings}");
    }
    let monthly = design("month(time), user, time", "regions = 10\ntable_per = 'month(time)'");
    let review = check(&monthly, Some(&visits(2000)), &Cluster::default(), None).unwrap();
    assert_eq!(finding(&review, "hot-spot"), None);
}

#[test]
fn more_buckets_than_values_are_no_fault_if_the_servers_are_even() {
    let design = design("bucket(5000, user), user, time", "regions = 10");
    let review = check(&design, Some(&visits(12_000)), &Cluster::default(), None).unwrap();
    assert!(review.findings.iter().all(|finding| finding.level == Level::Note), "{review:?}");
}

#[test]
fn a_remedy_fits_the_fault() {
    let remedy = |rule, key, settings: &str| {
        let review = check(&design(key, settings), Some(&visits(4000)), &Cluster::default(), None);
        finding(&review.unwrap(), rule).unwrap().remedy
    };
    assert!(
        remedy("full-scan", "user, time", &query("id BETWEEN 5 AND 9")).contains("salt(20), id")
    );
    let either = query("user = 'u007' OR page = '/page/1'");
    assert!(remedy("full-scan", "salt(10), id", &either).starts_with("no one key"));
    let by_bytes = r"splits = ['\x20', '\x40', '\x60', '\x80', '\xA0']";
    assert_eq!(
        remedy("hot-spot", "md5_hex(id)", by_bytes),
        "set `regions = 20` in the place of `splits`"
    );
    let counted = Design::parse("table = 't'\nkey = 'id'\nttl = '1d'\nfields.id = 'int'").unwrap();
    let review = check(&counted, Some(&visits(4000)), &Cluster::default(), None).unwrap();
    assert!(finding(&review, "dead-regions").unwrap().remedy.contains("need a date or time"));
}

#[test]
fn one_bulk_load_does_not_show_the_order_of_writes() {
    let design = Design::parse("table = 't'\nkey = 'id'\nregions = 10\nfields.id = 'int'").unwrap();
    let db = loaded(&design, &visits(4000));
    let review =
        |time_field| check_table(db.as_ref(), "t", &Cluster::default(), time_field).unwrap();
    assert!(finding(&review(None), "unknown-order").is_some() && review(None).is_shuffled());
    assert!(finding(&review(Some("id")), "hot-spot").is_some());
}

#[test]
fn ten_rows_are_too_few_to_judge() {
    let review =
        check(&design("bucket(16, user), id", ""), Some(&visits(10)), &Cluster::default(), None)
            .unwrap();
    assert!(finding(&review, "small-sample").is_some());
    assert!(review.findings.iter().all(|finding| finding.level == Level::Note), "{review:?}");
}

#[test]
fn growth_splits_regions_and_leaves_a_rising_key_hot() {
    let mut cluster = Cluster::default();
    cluster.rows_per_day = Some(1e8);
    let writes = |key| {
        rowhouse_advisor::forecast(&design(key, "regions = 10"), &visits(12_000), &cluster)
            .unwrap()
            .tables[0]
            .writes
            .clone()
    };
    let rising = writes("time, id");
    let salted = writes("salt(10), time, id");
    assert!(rising.regions > 20 && salted.regions > 20, "{rising:?}");
    assert!(rising.hot_spot.is_some() && salted.hot_spot.is_none(), "{salted:?}");
}

#[test]
fn a_live_designed_table_is_judged_by_its_own_regions() {
    let hot = |key| {
        let db = loaded(&design(key, "regions = 10"), &visits(6000));
        finding(&check_table(db.as_ref(), "visits", &Cluster::default(), None).unwrap(), "hot-spot")
            .is_some()
    };
    assert!(hot("time, id") && !hot("user, time"));
}

#[test]
fn a_table_without_a_design_is_judged_by_its_keys_and_timestamps() {
    let review = |cuts: Vec<_>, key: fn(u32) -> String| {
        let db = database();
        let table =
            TableDescriptor::new("raw".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
        db.store().create_table(&table, &cuts).unwrap();
        for n in 0..4000 {
            db.store()
                .mutate(&table.name, Mutation::new(key(n)).put("d", "q", "v").at(n.into()))
                .unwrap();
        }
        let review = check_table(db.as_ref(), "raw", &Cluster::default(), None).unwrap();
        ["hot-spot", "splits-mismatch"].map(|rule| finding(&review, rule).is_some())
    };
    let scattered = |n: u32| format!("{:08x}", n.wrapping_mul(2_654_435_761));
    assert_eq!(review(splits::hex(10), scattered), [false, false]);
    assert_eq!(review(splits::hex(10), |n| format!("{:08x}", n * 1_073_741)), [true, false]);
    assert_eq!(review(splits::hex(200), |n| format!("{:08x}", n * 1_073_741)), [true, false]);
    assert_eq!(review(splits::uniform(8), scattered), [true, true]);
}

#[test]
fn a_table_behind_a_digest_needs_a_pre_split_and_no_salt() {
    let db = database();
    let table = TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
    db.store().create_table(&table, &[]).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for time in 0..3000 {
        let put = Mutation::new(format!("{:04x}-{time}", random.u16(..))).put("d", "q", "v");
        db.store().mutate(&table.name, put.at(1000 * time)).unwrap();
    }
    let review = || check_table(db.as_ref(), "t", &Cluster::default(), None).unwrap();
    let remedy = finding(&review(), "splits-mismatch").unwrap().remedy;
    assert!(remedy.contains("needs no salt"), "{remedy}");
    for point in remedy.split('"').skip(1).step_by(2) {
        db.store().split_at(&table.name, &rowhouse_model::unescape(point)).unwrap();
    }
    assert!(
        review().findings.iter().all(|it| it.level == Level::Note && it.rule != "splits-mismatch")
    );
}
