//! That the sources compile and agree with Rowhouse is checked by `interop/emitted/run`.

use super::*;

fn design(text: &str) -> Design {
    Design::parse(text).unwrap()
}

#[test]
fn the_shell_creates_every_table_with_its_splits() {
    let script = hbase_shell(
        &design(
            r#"table = "ns:t"
            key = "salt(4), id"
            regions = 2
            ttl = "1d"
            fields = { id = "int", v = "text" }
            copies = { by_v = "md5(id)" }"#,
        ),
        0,
        &Default::default(),
    );
    let lines: Vec<_> = script.lines().collect();
    assert_eq!(lines[0], "create_namespace 'ns'");
    assert!(lines[1].starts_with(r"create 'ns:t', {NAME => 'd', TTL"), "{script}");
    assert!(
        lines[1]
            .contains(r"TTL => 86400}, {SPLITS => ['\x02'], METADATA => {'rowhouse.design' => ")
    );
    assert!(
        lines[2].starts_with("create 'ns:t__by_v'")
            && lines[2].contains("'rowhouse.owner' => 'ns:t'")
    );
    assert_eq!(lines.len(), 3);
}

#[test]
fn users_text_cannot_leave_its_literal() {
    let design = design(
        r##"table = "t"
        key = "id"
        fields = { id = "int", "\"\n*/ #{x} \\u000a 東😀" = "text" }"##,
    );
    let (java, python) = (java(&design, "T").unwrap(), python(&design).unwrap());
    assert!(java.contains(r#""\"\012*/ #{x} \\u000a \u6771\ud83d\ude00""#));
    assert!(python.contains(r#""\"\012*/ #{x} \\u000a \U00006771\U0001f600""#));
    let shell = hbase_shell(&design, 0, &Default::default());
    assert!(shell.contains(r"\#{x}") && shell.lines().count() == 1);
    assert!(java.is_ascii() && python.is_ascii() && shell.is_ascii());
}

#[test]
fn class_names() {
    let design = design("table = '7-day_sales'\nkey = 'id'\nfields = { id = 'int' }");
    assert_eq!(java_class(&design), "Table7DaySalesKeys");
    assert!(java(&design, "a.b.C").unwrap().starts_with("package a.b;\n"));
    assert!(java(&design, "C; evil").is_err());
}
