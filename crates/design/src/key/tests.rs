use rowhouse_model::Escaped;
use rowhouse_types::Value;

use crate::{Design, DesignExt, FieldExt, Presplit, RecordKey, Unique};

pub(crate) fn design(key: &str, fields: &str, settings: &str) -> Design {
    Design::parse(&format!("table = 't'\nkey = \"{key}\"\nfields = {{ {fields} }}\n{settings}"))
        .unwrap()
}

pub(crate) fn key_of(design: &Design, texts: &[&str]) -> Result<RecordKey, String> {
    let values: Vec<Value<'_>> =
        design.fields().iter().zip(texts).map(|(field, text)| field.parse(text).unwrap()).collect();
    let mut key = RecordKey::default();
    design
        .main()
        .encode_key(&values, design.unique(&values, &mut Vec::new()), &mut key)
        .map_err(|error| error.to_string())?;
    Ok(key)
}

fn splits(design: &Design) -> Vec<String> {
    design
        .main()
        .presplit()
        .points(&[b""; 0])
        .iter()
        .map(|point| Escaped(point).to_string())
        .collect()
}

#[test]
fn keys_sort_as_their_values_do_in_both_directions() {
    let rising: [(&str, &[&str]); 8] = [
        (
            "int?",
            &["", "-9223372036854775808", "-300", "-1", "0", "6", "7", "8", "70", "100", "900"],
        ),
        ("float", &["-inf", "-1e300", "-0.5", "0", "5e-324", "1", "inf"]),
        ("decimal(1)", &["-9999999999999999999999999999999999999.9", "-0.1", "0", "0.1", "25.6"]),
        ("text?", &["", "\0", "\0\0", "\u{1}", "\u{2}", "m", "m\0", "ma", "map", "n", "東"]),
        ("bytes", &["\\x00", "\\x10\\xFF", "\\x10\\xFF\\x00", "\\xFF", "\\xFF\\xFF"]),
        ("date", &["0001-01-01", "1969-12-31", "1970-01-01", "9999-12-31"]),
        (
            "datetime",
            &["1100-01-01", "1969-12-31T23:59:59.999", "1970-01-01", "9999-12-31T23:59:59.999"],
        ),
        ("digits(38)", &[&"0".repeat(38), &"9".repeat(38)]),
    ];
    for (ty, texts) in rising {
        for (key, descending) in
            [("x, n", false), ("x", false), ("desc(x), n", true), ("desc(x)", true)]
        {
            let design = design(key, &format!("x = '{ty}', n = 'int'"), "");
            let keys: Vec<Vec<u8>> = texts
                .iter()
                .map(|text| key_of(&design, &[text, "9223372036854775807"]).unwrap().row)
                .collect();
            assert!(
                keys.is_sorted_by(|a, b| if descending { a > b } else { a < b }),
                "{key} of {ty}"
            );
            for (row, text) in keys.iter().zip(texts) {
                assert_eq!(
                    design.main().decode_row_key(row).unwrap()[0],
                    design.fields()[0].parse(text).unwrap()
                );
            }
        }
    }
}

#[test]
fn the_call_record_key_has_16_bytes() {
    let key = "bucket(500, caller, day(time)), caller, desc(minute(time)), callee";
    let design = design(
        key,
        "caller = 'digits(11)', callee = 'digits(11)', time = { type = 'datetime', zone = 'Asia/Shanghai' }",
        "",
    );
    let row = key_of(&design, &["13800000007", "13900000042", "2018-06-12T15:02"]).unwrap().row;
    let parts = design.main().row_key().cut(&row).map(|(segment, place)| {
        (place.len(), segment.explain(&row[place], design.fields()).unwrap())
    });
    let (widths, meanings): (Vec<usize>, Vec<Value<'_>>) = parts.unzip();
    assert_eq!((widths, design.main().row_key().width()), (vec![2, 5, 4, 5], Some(16)));
    assert_eq!(
        meanings[1..],
        ["13800000007".into(), "2018-06-12T15:02".into(), "13900000042".into()]
    );
}

#[test]
fn equal_pairs_spread_evenly_over_a_salt() {
    let design = design("salt(16), a, b", "a = 'int', b = 'int'", "");
    let mut buckets = [0; 16];
    for i in (0..10_000).map(|i| i.to_string()) {
        buckets[usize::from(key_of(&design, &[&i, &i]).unwrap().row[0])] += 1;
    }
    assert!(buckets.iter().all(|rows| (500..=750).contains(rows)), "{buckets:?}");
}

#[test]
fn a_salt_is_the_bucket_of_the_rest() {
    for layout in ["", "layout = 'text'"] {
        let row =
            |key| key_of(&design(key, "a = 'int', b = 'text'", layout), &["7", "x"]).unwrap().row;
        assert_eq!(row("salt(500), a, b"), row("bucket(500, a, b), a, b"));
    }
}

#[test]
fn renumbering_changes_nothing_but_the_number() {
    for layout in ["", "layout = 'text'"] {
        let design = design("salt(200), unique(), a", "a = 'text'", layout);
        let values = ["x".into()];
        let mut third = RecordKey::default();
        let unique = Unique { number: 3, ..design.unique(&values, &mut Vec::new()) };
        design.main().encode_key(&values, unique, &mut third).unwrap();
        let mut first = key_of(&design, &["x"]).unwrap();
        design.main().renumber(&mut first.row, &mut first.column, 3);
        assert_eq!(first, third);
        assert_eq!(design.main().decode_row_key(&third.row).unwrap().unique, unique);
    }
}

#[test]
fn regions_are_cut_at_bucket_borders_or_evenly_over_a_digest() {
    let of = |key, settings| splits(&design(key, "a = 'text'", settings));
    let fifties: Vec<u16> = (1..10).map(|i| i * 50).collect();
    assert_eq!(
        of("random(500), a", "regions = 10"),
        Vec::from_iter(fifties.iter().map(|n| Escaped(&n.to_be_bytes()).to_string()))
    );
    assert_eq!(
        of("bucket(500, a), a", "regions = 10\nlayout = 'text'"),
        Vec::from_iter(fifties.iter().map(|n| format!("{n:03}")))
    );
    assert_eq!(of("'u', salt(3), a", ""), ["u\\x01", "u\\x02"]);
    assert_eq!(of("md5_hex(a)", "regions = 4"), ["40000000", "80000000", "c0000000"]);
    assert_eq!(of("slice(md5(a), 0, 1), a", "regions = 2"), ["\\x80"]);
    assert_eq!(design("salt(2), a", "a = 'text'", "regions = 8").warnings().len(), 1);
    assert_eq!(design("a", "a = 'text'", "regions = 4").main().presplit(), &Presplit::Quantiles(4));
    assert_eq!(
        Presplit::Quantiles(4).points(&["a", "a", "a", "a", "b", "b", "c", "d"]),
        ["b", "c"]
    );
}

#[test]
fn a_record_without_a_key_is_told_why() {
    for (key, settings, texts, reason) in [
        ("a, t", "", ["", "2018-06-12"], "declare it as \"text?\""),
        ("a, t", "layout = 'text'", ["x-y", "2018-06-12"], "without the separator \"-\""),
        (
            "a, t",
            "layout = 'text'\nseparator = '::'",
            ["x:", "2018-06-12"],
            "without the separator",
        ),
        ("minute(t)", "", ["x", "1839-12-31"], "from the year 1840 on"),
        ("pad(3, t)", "", ["x", "2018-06-12"], "a number from 0 to 999"),
        ("a", "", [&"x".repeat(32_768), ""], "would have 32768"),
    ] {
        let error =
            key_of(&design(key, "a = 'text', t = 'datetime'", settings), &texts).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
    assert!(
        key_of(
            &design("t, a", "a = 'text', t = 'date'", "layout = 'text'"),
            &["x-y", "2018-06-12"]
        )
        .is_ok()
    );
}

#[test]
fn damaged_keys_never_panic_and_never_pass_for_others() {
    let fields =
        "a = 'text?', b = 'int32?', c = 'digits(3)', d = 'date', e = 'decimal(2)', f = 'datetime'";
    let mut rng = fastrand::Rng::with_seed(2);
    for layout in ["", "layout = 'text'"] {
        let design = design(
            "'k', desc(a), desc(b), reverse(c), desc(d), desc(e), max_minus(f)",
            fields,
            layout,
        );
        let whole = key_of(&design, &["\u{1}é", "5", "120", "2018-06-12", "1.5", "2018-06-12"])
            .unwrap()
            .row;
        for _ in 0..20_000 {
            let mut row = whole.clone();
            let at = rng.usize(..whole.len());
            row.splice(at..at + rng.usize(..2), rng.bool().then(|| rng.u8(..)));
            let mut again = RecordKey::default();
            if let Ok(record) = design.main().decode_row_key(&row) {
                design.main().encode_key(&record, record.unique, &mut again).unwrap();
                assert_eq!(Escaped(&again.row).to_string(), Escaped(&row).to_string());
            }
        }
    }
}
