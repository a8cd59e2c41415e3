use super::*;
use crate::{DesignChanges, DesignErrorExt, DesignStorage};

const FIELDS: &str = r#"
[fields]
id = "int"
name = "text"
t = "datetime"
"#;

fn design(settings: &str) -> Result<Design, DesignError> {
    let (settings, rest) = settings.split_once('§').unwrap_or((settings, ""));
    Design::parse(&format!("table = \"t\"\n{settings}{FIELDS}{rest}"))
}

#[test]
fn a_fault_is_underlined_and_has_a_remedy() {
    for (settings, underlined, advice) in [
        ("key = 'id, nmae'", "nmae", "did you mean `name`?"),
        ("key = 'buckte(4, id), id'", "buckte", "did you mean `bucket`?"),
        ("key = 'bucket(0, id), id'", "0", "try 16"),
        ("key = 'bucket(4), id'", "bucket(4)", "bucket(N, x, …)"),
        ("key = 'id name'", "n", "commas separate parts"),
        ("key = 'day(id)'", "id", "format = \"unix\""),
        ("key = 'id | salt(4)'", "salt(4)", "front of the key"),
        ("key = 'md5(desc(id))'", "desc(id)", "outermost"),
        ("key = 'java(name), name, id'", "'java(name), name, id'", "put it last"),
        ("key = 'slice(md5(id), 10, 8)'", "md5(id)", "FROM from 0"),
        ("key = 'id'\nregoins = 4", "regoins", "did you mean `regions`?"),
        ("key = 'id'\nlayout = 'txt'", "'txt'", "did you mean `text`?"),
        ("key = 'id'\nseparator = '-'", "'-'", "layout = \"text\""),
        ("key = 'id'\nttl = '1 year'", "'1 year'", "365d"),
        ("key = 'id'\ntable_per = 'month(t)'", "month(t)", "add `t` to the key"),
        ("key = 'id'\ntime_field = 'id'", "'id'", "datetime"),
        ("key = 'id'§x = 'strng'", "'strng'", "types are"),
        ("key = 'id'§x = 'varchar'", "'varchar'", "did you mean `text`?"),
        ("key = 'id'§regions = 4", "regions", "move it above"),
        ("key = 'id'§x = { type = 'datetime', zone = 'Shanghai' }", "'Shanghai'", "Asia/Shanghai"),
        ("key = 'id'§x = { type = 'date', format = 'yyyy-MM-dd' }", "'yyyy-MM-dd'", "%Y-%m-%d"),
        ("key = 'id'§x = { type = 'int', colum = 'a:b' }", "colum", "did you mean `column`?"),
        ("key = 'id'§x = { type = 'int', column = 'd:name' }", "'d:name'", "another `column`"),
        ("key = 'id'§[copies]\nby_name = 'nam'", "nam", "did you mean `name`?"),
        ("key = 'id'§[families.x]\nfields = ['id', 'tt']", "'tt'", "did you mean `t`?"),
    ] {
        let error = design(settings).expect_err(settings);
        assert_eq!(&error.text()[error.span().expect(settings)], underlined, "{error}");
        assert!(error.help().is_some_and(|help| help.contains(advice)), "{error}");
    }
}

#[test]
fn a_cycle_must_outlast_the_ttl_and_two_major_compactions() {
    let with = |cycle: &str| {
        design(&format!(
            "key = '{cycle}, id'\ntime_field = 't'\nttl = '10d'\nmajor_compaction = '1d'"
        ))
    };
    let error = with("cycle(11, day(t))").unwrap_err();
    assert_eq!(error.rule(), Some("cycle-too-short"));
    assert!(error.message().ends_with("needs 12 days"), "{error}");
    assert_eq!(error.help(), Some("use a cycle of 12, or a `ttl` of at most 9d"));
    assert!(with("cycle(12, day(t))").is_ok() && with("cycle(1, month(t))").is_ok());
    assert!(with("cycle(287, hour(t))").is_err() && with("cycle(288, hour(t))").is_ok());
    assert!(
        design("key = 'cycle(30, day(t)), id'").unwrap_err().message().contains("without a TTL")
    );
    assert!(design("key = 'month_day(t), id'\nttl = '351d'").is_ok());
    assert!(design("key = 'month_day(t), id'\nttl = '352d'").is_err());
}

#[test]
fn the_stored_form_keeps_every_setting() {
    let text = r#"key = "salt(4), \"a \"\"b\", 'it''s\\x00' | id"
splits = [1, "\\x02z"]
auto_split = false
ttl = "30d"
missing = ["NA"]§
'a "b' = { type = "text?", from = "A\tB", values = ["x", "y"], column = "cf:q" }
[copies]
narrow = { key = "name", fields = [] }
[families.cf]
versions = 3
bloom = false
[input]
delimiter = "\t"
[[queries]]
sql = "SELECT 'a'\nFROM t"
weight = 2.5"#;
    let original = design(text).unwrap();
    let read_back = Design::from_stored(&original.without_markers().to_stored()).unwrap();
    assert_eq!(read_back.draft(), original.draft());
    assert!(read_back.main().marked.is_empty() && !read_back.copies()[0].marked.is_empty());
    let newer = original.to_stored().replace("encoding = 1", "encoding = 2");
    assert!(Design::from_stored(&newer).unwrap_err().to_string().contains("newer Rowhouse"));
}

#[test]
fn only_changes_to_stored_bytes_need_a_rewrite() {
    let base = "key = 'salt(4), id, day(u)'\ntime_field = 't'\nttl = '9d'§u = 'datetime'\nv = { type = 'int', values = [1, 2] }\n";
    let stored = design(base).unwrap();
    for (from, to, rewrite) in [
        (
            "salt(4)",
            "salt(8)",
            Some("the key changes from `salt(4), id, day(u)` to `salt(8), id, day(u)`"),
        ),
        ("salt(4), id", "SALT( 4 ),\"id\"", None),
        (
            "u = 'datetime'",
            "u = { type = 'datetime', zone = 'Asia/Tokyo' }",
            Some("the zone of `u`"),
        ),
        ("u = 'datetime'", "u = { type = 'datetime', format = 'unix', from = 'U' }", None),
        ("u = 'datetime'", "u = 'datetime?'", Some("the type of `u`")),
        (
            "u = 'datetime'",
            "u = { type = 'datetime', stored = 'text' }",
            Some("the storage of `u`"),
        ),
        ("'int',", "'int?',", None),
        ("[1, 2]", "[1, 2, 3]", None),
        ("[1, 2]", "[1]", Some("`values` of `v`")),
        ("v = ", "w = ", Some("`v` is removed")),
        ("2] }\n", "2] }\nw = 'text'\n[copies]\nc = 'name'", None),
        ("2] }\n", "2] }\n[families.x]\nfields = ['v']", Some("the storage of `v`")),
        ("'9d'", "'8d'\nregions = 2", None),
        ("'9d'", "'10d'", Some("carry their expiry")),
        ("'9d'", "'9d'\nlayout = 'text'", Some("the layout")),
        ("'9d'", "'9d'\ntable_per = 'day(u)'", Some("`table_per`")),
    ] {
        let changes = design(&base.replace(from, to)).unwrap().changes_from(&stored);
        let first = changes.iter().find(|change| change.needs_rewrite()).map(Change::to_string);
        assert_eq!(first.is_some(), rewrite.is_some(), "{to}: {changes:?}");
        assert!(
            first.unwrap_or_default().contains(rewrite.unwrap_or_default()),
            "{to}: {changes:?}"
        );
    }
    assert_eq!(design(base).unwrap().changes_from(&stored), []);
}

#[test]
fn a_copy_gets_what_its_key_lacks() {
    let copy_of = |main: &str, copy: &str| {
        design(&format!("key = '{main}'§[copies]\nc = '{copy}'")).unwrap().copies()[0]
            .key_text()
            .to_owned()
    };
    assert_eq!(
        copy_of(
            "bucket(8, id, day(t)), id, desc(minute(t)), name",
            "reverse(name), desc(minute(t))"
        ),
        "reverse(name), desc(minute(t)), bucket(8, id, day(t)), id"
    );
    assert_eq!(copy_of("salt(8), id, unique()", "name | t"), "name | t, id, unique()");
    assert_eq!(copy_of("md5(name), id", "name"), "name, id");
}

#[test]
fn mangled_designs_never_panic() {
    let text = format!(
        "table = 't'\nkey = \"salt(4), slice(md5_hex(name, 'é'), 0, 2), pad(3, id) | desc(day(t))\"\nsplits = [1]\nttl = '1d'{FIELDS}"
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut chars: Vec<char> = text.chars().collect();
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..chars.len());
            chars.splice(
                at..at + rng.usize(..2),
                rng.choice(Vec::from_iter("(),|'\"09東\\ \n".chars())).filter(|_| rng.bool()),
            );
        }
        match Design::parse(&String::from_iter(chars)) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(
                error.span().is_none_or(|span| error.text().get(span).is_some()),
                "{error}\n{}",
                error.text()
            ),
        }
    }
    assert!(accepted > 1000);
}
