//! What the shell does beyond HBase's. `interop/gateways` compares the rest with HBase's own.

use crate::examples::file;
use crate::{Outcome, PEOPLE, Place};

fn shell(place: &Place, commands: &str) -> Outcome {
    let mut outcome = place.pipe(commands, &["shell"]);
    let lines = outcome.out.lines().filter(|line| !line.starts_with("Took ") && !line.is_empty());
    outcome.out = lines.map(|line| format!("{line}\n")).collect();
    outcome
}

#[test]
fn a_script_stops_at_its_first_error_and_a_pipe_goes_on() {
    let place = Place::new();
    let commands = "list\n\nscan 'a'\ncreate 'b', 'f'\ndrop 'b'\nexit\nlist";
    place.write("script", commands);
    let script = place.run(&["shell", "script"]);
    assert_eq!(
        (script.status, &*script.err),
        (
            Some(1),
            "note: starting a new database in rowhouse-data\nerror: script, line 3: Unknown table a!\n"
        )
    );
    assert!(script.out.ends_with("ERROR: Unknown table a!\n\n"), "{script:?}");

    let piped = shell(&place, commands);
    assert!(piped.status == Some(1) && piped.err.contains("2 commands failed"), "{piped:?}");
    assert!(piped.out.ends_with("ERROR: Table b is enabled. Disable it first.\n"), "{piped:?}");
    assert_eq!(shell(&place, "exists 'b'").status, Some(0));
    assert_eq!(shell(&place, "exit 7").status, Some(7));
    place.fails(1, &["shell", "no-script"], &["cannot read no-script"]);
}

#[test]
fn other_ruby_is_named_and_none_of_it_runs() {
    let place = Place::new();
    for (ruby, named) in [
        ("for i in 1..3 do\n  create 't', 'f'\nend", "A loop (`for`)"),
        ("(1..3).each do |i|\n  if i\n    create 't', 'f'\n  end\nend", "A loop (`each`)"),
        ("3.times { |i|\n  create 't', 'f'\n}", "A loop (`times`)"),
        ("if false\n  create 't', 'f'\nend", "A condition (`if`)"),
        ("create 't', 'f' unless true", "A condition (`unless`)"),
        ("x = <<~TEXT\n  create 't', 'f'\n  it's\n  TEXT", "A here document"),
        ("def make\n  create 't', 'f'\nend", "`def`"),
        ("import org.apache.hadoop.hbase.filter.PrefixFilter", "Importing a Java class"),
        ("create 't' + Time.now, 'f'", "`Time.now`"),
    ] {
        let out = shell(&place, &format!("{ruby}\nexists 't'\n")).out;
        let expected = format!(
            "ERROR: {named} is Ruby that this shell does not run. HBase's own shell does, and works \
             against `rowhouse serve`\nTable t does not exist\n=> false\n"
        );
        assert_eq!(out, expected);
    }
}

#[test]
fn nothing_runs_after_the_end_or_after_a_guard_that_could_not() {
    let place = Place::new();
    for (first, status) in [("__END__", 0), ("exit if true", 1), ("abort 'no'", 1)] {
        let outcome = shell(&place, &format!("=begin\nlist\n=end\n{first}\nlist\n"));
        assert!(outcome.status == Some(status) && !outcome.out.contains("TABLE"), "{outcome:?}");
    }
}

#[test]
fn nil_removes_a_setting_and_a_qualifier_may_hold_a_colon() {
    let commands = "create 't', {NAME => 'f', CONFIGURATION => {'a' => 1, 'b' => 2}}\n\
        alter 't', {NAME => 'f', CONFIGURATION => {'a' => nil}}\ndescribe 't'\n\
        put 't', 'r', 'f:x:toDo', 'v'\nget 't', 'r', 'f:x:toDo', 'f:x:toDo:toHex'";
    let out = shell(&Place::new(), commands).out;
    assert!(out.contains("CONFIGURATION => {'b' => '2'}") && out.contains("value=76\n"), "{out}");
}

#[test]
fn mistakes_are_explained_and_change_nothing() {
    let place = Place::new();
    shell(&place, "create 'users', 'f'\nput 'users', 'r', 'f:q', 'v', 1");
    for (command, message) in [
        ("scna 'users'", "Did you mean `scan`?"),
        ("scan 'user'", "Unknown table user! Did you mean 'users'?"),
        ("scan 'users', {LIMT => 1}", "did you mean `LIMIT`?"),
        ("scan 'users', {LIMIT => 'one'}", "LIMIT must be a whole number, and is \"one\""),
        ("scan 'users' {LIMIT => 1}", "found `{`, and expected a comma"),
        ("scan ‘users’", "use straight quotes"),
        (
            "scan 'users', COLUMNS => 'f:q:toLong'",
            "f:q of row r: toLong cannot read a value of 1 bytes",
        ),
        ("scan 'users', COLUMNS => 'f:q:toLng'", "did you mean `toLong`?"),
        ("scan 'users', DECODE => true", "users has no design"),
        ("put 'users', 'r', 'f:q'", "wrong number of arguments"),
        ("put 'users', 'r', 'f:q', \"\\xZZ\"", "the escape \\x is wrong"),
        ("put 'users', 'r', 'f:q', 99999999999999999999", "over 64 bits"),
        ("put 'users', 'r', 'f:q', 'w', -1", "not negative"),
        ("deleteall 'users', nil", "the row must be"),
        ("deleteall 'users', 'r', {VISIBILITY => 'x'}", "does not support visibility"),
        ("alter 'users', 'g', {NAME => 'f', COMPRESSION => SNAPPY}", "write 'SNAPPY'"),
        ("alter 'users', 'g', {NAME => 'f', SPLITS => ['a']}", "a hash of their own"),
        ("alter 'users', {NAME => 'f', TTL => '1 WEEK'}", "TTL is '1 WEEK'"),
        ("disable_all '.*'", "no answer came"),
        ("list /u.*/", "a pattern goes in quotes"),
        ("balance_switch false", "This shell lacks `balance_switch`"),
        ("include Java; list_peers", "Rowhouse has no replication"),
        ("grant 'ann', 'R'", "given in the users' file"),
        ("major_compact 'users', 'f', 'MOB'", "no MOB files"),
        ("get 'users', 'r', CONSISTENCY => 'weak'", "one of STRONG, TIMELINE"),
        ("exit 256", "from 0 to 255"),
        ("puts 1 / 0", "no 64-bit number"),
        ("get 'users', 'r", "the input ends within this command"),
        (&format!("puts {}1{}", "[".repeat(9000), "]".repeat(9000)), "too deep"),
        (&format!("puts 1{}", " + 1".repeat(9000)), "too deep"),
        (&format!("x = 1{}", "; x = [x]".repeat(30_000)), "100 levels"),
        (&format!("x = 'a' * 1000000{}", "; x = [x, x]".repeat(40)), "64 MiB"),
    ] {
        let outcome = shell(&place, command);
        assert!(
            outcome.status == Some(1) && outcome.out.contains(message),
            "{command}: {outcome:?}"
        );
    }
    let after = shell(&place, "scan 'users', {VERSIONS => 9}\ndescribe 'users'").out;
    assert!(
        after.contains("value=v\n1 row(s)\nTable users is ENABLED") && !after.contains("'g'"),
        "{after}"
    );
}

#[test]
fn sql_ends_where_it_must_and_keys_are_decoded() {
    let place = Place::with_people();
    let outcome = shell(
        &place,
        "insert into people values (3, 'a;\n\nlist')\nDELETE FROM people\n\n# Ann\nWHERE id = 1\n\
         SELECT\n  count(*) AS n\nFROM people\ncount 'people'\nSELECT nme FROM people;\n\
         scan 'people', {DECODE => true, FILTER => \"ValueFilter(=, 'binary:Bob')\", MAXLENGTH => 0}",
    );
    let lines: Vec<_> = outcome.out.lines().map(str::trim).collect();
    assert!(lines.contains(&"2") && lines.contains(&"=> 2"), "{outcome:?}");
    assert!(
        outcome.out.contains("did you mean `name`?") && outcome.err.contains("line 12"),
        "{outcome:?}"
    );
    assert!(outcome.out.contains(", id=2) column=d:name,"), "{outcome:?}");
}

#[test]
fn copies_follow_a_truncation_and_a_restore_and_take_no_change_of_their_own() {
    let place = Place::with_people();
    place.write("copied.toml", format!("{PEOPLE}\n[copies]\nby_name = 'name'"));
    place.ok(&["apply", "copied.toml"]);
    let commands = "snapshot 'people', 's'\ntruncate 'people'\ncount 'people__by_name'\n\
                    disable 'people'\nrestore_snapshot 's'\nenable 'people'\ncount 'people__by_name'\n\
                    put 'people__by_name', 'r', 'd:name', 'x'\ntruncate 'people__by_name'";
    let out = shell(&place, commands).out;
    assert_eq!(Vec::from_iter(out.lines().filter(|it| it.starts_with("=>"))), ["=> 0", "=> 2"]);
    assert_eq!(out.matches("and its copies or periods out of step").count(), 1, "{out}");
    assert!(out.contains("people__by_name is a copy, which follows its table"), "{out}");
}

#[test]
fn a_table_that_comes_back_from_a_snapshot_does_not_trust_its_old_copies() {
    let place = Place::with_people();
    place.write("copied.toml", format!("{PEOPLE}\n[copies]\nby_name = 'name'"));
    place.ok(&["apply", "copied.toml"]);
    let commands = "snapshot 'people', 's'\nDELETE FROM people WHERE name = 'Ann';\n\
                    disable 'people'\ndrop 'people'\nrestore_snapshot 's'";
    assert_eq!(shell(&place, commands).status, Some(0));
    let find = ["query", "--format", "csv", "SELECT id FROM people WHERE name = 'Ann'"];
    assert_eq!(place.ok(&find).out, "id\n1\n");
    place.ok(&["apply", "copied.toml"]);
    assert_eq!(place.ok(&find).out, "id\n1\n");
    place.ok(&["verify"]);
}

#[test]
fn what_would_be_ignored_is_refused() {
    let commands = "create_namespace 'n', {'hbase.namespace.quota.maxtables' => '1'}\n\
                    get 'people', 'r', {VERSIONS => 0}";
    let out = shell(&Place::with_people(), commands).out;
    assert!(out.contains("support namespace quotas") && out.contains("1 or more"), "{out}");
}

#[test]
fn emit_takes_split_points_from_a_sample() {
    let place = Place::new();
    place.write("d.toml", "table = 't'\nkey = 'id'\nregions = 4\nfields.id = 'int'");
    place.write("ids.csv", (0..1000).fold("id\n".to_owned(), |csv, id| format!("{csv}{id}\n")));
    let emit = ["emit", "d.toml", "--as", "hbase-shell", "--sample", "ids.csv"];
    assert!(place.ok(&emit[..4]).err.contains("give --sample"));
    place.write("script", place.ok(&emit).out).ok(&["shell", "script"]);
    assert_eq!(place.ok(&["regions", "t", "--format", "csv"]).out.lines().count(), 1 + 4);
}

#[test]
fn what_emit_writes_makes_a_table_that_takes_a_load() {
    let place = Place::new();
    let script = place.ok(&["emit", &file("calls", "design.toml"), "--as", "hbase-shell"]).out;
    place.write("script", script).ok(&["shell", "script"]);
    let loaded =
        place.pipe(place.ok(&["demo", "--data", "calls"]).out, &["load", "-", "--table", "calls"]);
    assert_eq!(loaded.status, Some(0), "{loaded:?}");
}

#[test]
fn regions_go_by_their_names_and_questions_take_the_next_line() {
    let place = Place::new();
    let listed =
        shell(&place, "create 't', 'f', SPLITS => %w[b c]\nlist_regions 't', {}, ['REGION_NAME']")
            .out;
    let names: Vec<_> = listed.split_whitespace().filter(|word| word.starts_with("t,")).collect();
    let digest = names[1].rsplit('.').nth(1).unwrap();
    let commands = format!(
        "merge_region '{digest}', '{}'\nsplit '{}', 'x'\nget_splits 't'\n\
         disable_all 't'\ny\ndrop_all 't'\nn\nis_disabled 't'",
        names[0], names[2]
    );
    let Outcome { status, out, .. } = shell(&place, &commands);
    assert!(
        status == Some(0) && out.contains("=> [\"c\", \"x\"]") && out.ends_with("=> true\n"),
        "{out}"
    );
}

#[test]
fn every_command_has_help_and_its_examples_are_understood() {
    let place = Place::new();
    let groups = ["general", "ddl", "dml", "namespace", "snapshots", "tools"];
    let help = shell(&place, &groups.map(|group| format!("help '{group}'\n")).concat());
    assert_eq!(help.status, Some(0), "{help:?}");
    let examples: Vec<_> = help.out.lines().filter(|line| line.starts_with("  ")).collect();
    let out = shell(&place, &examples.join("\n")).out;
    assert!(examples.len() > 25 && !out.contains("For usage") && !out.contains("syntax"), "{out}");
}

#[test]
fn a_put_resets_a_counter_however_quick_the_increments_before_it() {
    let reset = r#"put 't', 'r', 'f:n', "\x00\x00\x00\x00\x00\x00\x00\x07""#;
    let increments = "incr 't', 'r', 'f:n'\n".repeat(50);
    let commands = format!("create 't', 'f'\n{increments}{reset}\nget_counter 't', 'r', 'f:n'");
    let outcome = shell(&Place::new(), &commands);
    assert!(outcome.out.ends_with("COUNTER VALUE = 7\n"), "{outcome:?}");
}
