//! That the sources compile and agree with Rowhouse is checked by `interop/emitted/run`.

use super::*;

fn design(text: &str) -> Design {
    Design::parse(text).unwrap()
}

#[test]
fn users_text_cannot_leave_its_literal() {
    let design = design(
        r##"table = "t"
        key = "id"
        fields = { id = "int", "\"\n*/ #{x} \\u000a 東😀" = "text" }"##,
    );
    let java = java(&design, "T").unwrap();
    let python = python(&design).unwrap();
    assert!(java.contains(r#""\"\012*/ #{x} \\u000a \u6771\ud83d\ude00""#));
    assert!(python.contains(r#""\"\012*/ #{x} \\u000a \U00006771\U0001f600""#));
    assert!(java.is_ascii() && python.is_ascii());
}

#[test]
fn class_names() {
    let design = design("table = '7-day_sales'\nkey = 'id'\nfields = { id = 'int' }");
    assert_eq!(java_class(&design), "Table7DaySalesKeys");
    assert!(java(&design, "a.b.C").unwrap().starts_with("package a.b;\n"));
    assert!(java(&design, "C; evil").is_err());
}

#[test]
fn only_the_client_needs_hbase() {
    let design = design("table = 't'\nkey = 'id'\nfields = { id = 'int', '東' = 'text' }");
    let client = java_client(&design, "a.T").unwrap();
    assert!(client.starts_with("package a;\n") && client.contains("import org.apache"));
    assert!(client.is_ascii() && !client.contains("go here"));
    assert!(!java(&design, "a.T").unwrap().contains("org.apache"));
}
