//! Copies of tables to another database.

use rowhouse_model::*;
use rowhouse_table::{Copied, CopyOptions, Progress, Result, Stage};
use rowhouse_types::DAY_MS;

use crate::{Fixture, assert_refused, design};

fn copy(from: &Fixture, to: &Fixture) -> Result<Copied> {
    from.db.copy_to("t", &to.db, &Default::default(), &|_| {})
}

fn plain(f: &Fixture) -> TableName {
    let table = TableDescriptor::new("t".parse().unwrap()).with("owner", "ann").with_family(
        FamilyDescriptor::new("f").with("VERSIONS", 3).with("KEEP_DELETED_CELLS", true),
    );
    f.db.store().create_table(&table, &["m".into(), "x".into()]).unwrap();
    for (row, time) in ["a", "n", "z"].into_iter().flat_map(|row| [(row, 1), (row, 2), (row, 7)]) {
        let put = Mutation::new(row)
            .put("f", "", "e")
            .at(time)
            .put("f", "q", format!("v{time}"))
            .at(time);
        f.db.store().mutate(&table.name, put).unwrap();
    }
    f.db.store().mutate(&table.name, Mutation::new("n").delete_family("f").at(5)).unwrap();
    table.name
}

#[test]
fn a_cell_keeps_a_ttl_of_its_own() {
    let from = Fixture::new();
    let to = Fixture::new();
    let t = plain(&from);
    let brief = Mutation::new("b").put("f", "brief", "1").with_ttl_ms(DAY_MS as u64);
    from.db.store().mutate(&t, brief).unwrap();
    from.db.store().mutate(&t, Mutation::new("b").put("f", "lasting", "2")).unwrap();
    copy(&from, &to).unwrap();
    let cells = || to.db.store().get(&t, b"b", &Selection::all()).unwrap().unwrap().cells.len();
    to.clock.advance(DAY_MS - 1);
    assert_eq!(cells(), 2);
    to.clock.advance(2);
    assert_eq!(cells(), 1);
}

#[test]
fn versions_markers_regions_and_attributes_arrive() {
    let from = Fixture::new();
    let to = Fixture::new();
    let t = plain(&from);
    let frozen = from.db.store().table(&t).unwrap().descriptor.with("READONLY", true);
    from.db.store().alter_table(&frozen).unwrap();
    let copied = copy(&from, &to).unwrap();
    assert_eq!((copied.rows, copied.cells, copied.written), (3, 14, 19));
    assert_eq!(to.raw("t"), from.raw("t"));
    assert_eq!(to.db.store().table(&t).unwrap().descriptor, frozen);
    let starts = to.db.store().regions(&t).unwrap().into_iter().map(|region| region.range.start);
    assert_eq!(Vec::from_iter(starts), ["", "m", "x"]);
    assert_eq!(copy(&from, &to).unwrap().written, 0);
}

#[test]
fn a_table_that_is_there_is_not_overwritten() {
    let from = Fixture::new();
    let to = Fixture::new();
    let _ = plain(&from);
    let t = plain(&to);
    to.db.store().mutate(&t, Mutation::new("a").put("f", "q", "mine").at(7)).unwrap();
    let before = to.raw("t");
    assert_refused(copy(&from, &to), &["has a table `t` already"]);
    assert_eq!(to.raw("t"), before);
}

#[test]
fn a_source_that_changes_fails_the_check_and_a_second_run_catches_up() {
    let from = Fixture::new();
    let to = Fixture::new();
    let design = design("id", "id = 'int', v = 'text'", "");
    from.load(&design, "id,v\n1,a\n2,b\n").unwrap();
    let change = |progress: Progress| {
        if progress.stage == Stage::Transferring && Some(progress.done) == progress.total {
            from.load(&design, "id,v\n1,\n3,c\n").unwrap();
        }
    };
    assert_refused(
        from.db.copy_to("t", &to.db, &Default::default(), &change),
        &["still differ", "stop its writers"],
    );
    assert_refused(to.db.table("t"), &["still being copied"]);
    assert_refused(to.db.apply(&design), &["still being copied"]);
    copy(&from, &to).unwrap();
    assert_eq!(to.records(), ["1,", "2,b", "3,c"]);
}

#[test]
fn records_expire_when_they_would_have() {
    for key in ["id, at", "id | at"] {
        let from = Fixture::new();
        let to = Fixture::new();
        let settings = "ttl = '10d'\ntime_field = 'at'\ncopies.c = 'v'";
        let design = design(key, "id = 'int', at = 'date', v = 'text'", settings);
        from.load(&design, "id,at,v\n1,2018-06-05,a\n1,2018-06-11,b\n").unwrap();
        copy(&from, &to).unwrap();
        assert_eq!(to.table_names(), ["t", "t__c"]);
        for days in [0, 2, 2, 4, 2] {
            [&from, &to].iter().for_each(|f| f.clock.advance(days * DAY_MS));
            assert_eq!([to.raw("t"), to.raw("t__c")], [from.raw("t"), from.raw("t__c")]);
        }
        assert_eq!(to.raw("t"), []);
    }
}

#[test]
fn a_copy_that_was_kept_open_follows_whatever_became_of_its_own_source() {
    let from = Fixture::new();
    let to = Fixture::new();
    let periods = |ttl| {
        design(
            "at, id",
            "id = 'int', at = 'date'",
            &format!("table_per = 'month(at)'\nttl = '{ttl}'"),
        )
    };
    let run = |source: &str, keep_open| {
        let mut options = CopyOptions::default();
        options.source = source.to_owned();
        options.keep_open = keep_open;
        from.db.copy_to("t", &to.db, &options, &|_| {})
    };
    from.load(&periods("1d"), "id,at\n1,2018-05-05\n2,2018-06-11\n").unwrap();
    run("here", true).unwrap();
    assert_refused(run("elsewhere", false), &["from here"]);
    from.db.apply(&periods("9d")).unwrap();
    run("here", true).unwrap();
    let may = "t__201805".parse().unwrap();
    from.db.store().disable_table(&may).and_then(|()| from.db.store().drop_table(&may)).unwrap();
    from.load(&periods("9d"), "id,at\n3,2018-06-12\n").unwrap();
    assert_eq!(run("here", false).unwrap().written, 1);
    assert_eq!(to.db.store().tables().unwrap(), from.db.store().tables().unwrap());
    to.clock.advance(5 * DAY_MS);
    assert_eq!(to.records(), ["2,2018-06-11", "3,2018-06-12"]);
}
