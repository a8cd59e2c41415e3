use super::{Expression, Nesting, mentions_exit, parse};
use crate::error::Stop;

/// An expression with its structure spelled out.
fn shape(expression: &Expression) -> String {
    let all = |items: &[Expression]| Vec::from_iter(items.iter().map(shape)).join(" ");
    match expression {
        Expression::Literal(value) => value.to_string(),
        Expression::Joined(parts) => format!("<{}>", all(parts)),
        Expression::List(items) => format!("[{}]", all(items)),
        Expression::Hash(pairs) => {
            let pairs = pairs.iter().map(|(key, value)| format!("{}:{}", shape(key), shape(value)));
            format!("{{{}}}", Vec::from_iter(pairs).join(" "))
        }
        Expression::Name(name) => name.clone(),
        Expression::Assign(name, value) => format!("{name}={}", shape(value)),
        Expression::Call(None, name, arguments) => format!("{name}({})", all(arguments)),
        Expression::Call(Some(receiver), name, arguments) => {
            format!("{}.{name}({})", shape(receiver), all(arguments))
        }
    }
}

fn parsed(text: &str) -> String {
    Vec::from_iter(parse(text.as_bytes()).unwrap().iter().map(shape)).join("; ")
}

fn refusal(text: &str) -> String {
    match parse(text.as_bytes()) {
        Err(Stop::Failed(why)) => why,
        other => panic!("{text} gave {other:?}"),
    }
}

#[test]
fn numbers_are_read_in_every_base() {
    assert_eq!(parsed("[1_000, 0x1F, 0b101, 017, 2.5, 1e-2]"), "[1000 31 5 15 2.5 0.01]");
    assert!(refusal("9223372036854775808").contains("over 64 bits"));
}

#[test]
fn only_double_quotes_take_escapes_and_code() {
    assert_eq!(parsed(r"'a\xFF\'#{b}'"), r##""a\\xFF'#{b}""##);
    assert_eq!(parsed(r#""\xFF\101\u00E9\t""#), r#"<"\xFFAé\t">"#);
    assert_eq!(parsed(r#""row#{n + 1}!""#), r#"<"row" <n.+(1)> "!">"#);
    assert!(refusal(r#""\xZZ""#).contains(r"the escape \x is wrong"));
}

#[test]
fn pairs_among_arguments_become_hashes() {
    assert_eq!(parsed("scan 't', LIMIT => 5, RAW: true"), r#"scan("t" {LIMIT:5 "RAW":true})"#);
    assert_eq!(parsed("alter :t, A => 1, 'f', {}"), r#"alter("t" {A:1} "f" {})"#);
}

#[test]
fn precedence_and_spaces_decide_as_in_ruby() {
    assert_eq!(parsed("x = 1 + 2 * 3 - 4; x"), "x=1.+(2.*(3)).-(4); x");
    assert_eq!(parsed("a -1; a - 1"), "a(1.-@()); a.-(1)");
    assert_eq!(parsed("a [0]; a[0]"), "a([0]); a.[](0)");
    assert_eq!(parsed("org.apache.hadoop.hbase.util.Bytes.toBytes(7)"), "Bytes.toBytes(7)");
}

#[test]
fn what_is_not_run_is_refused_by_name() {
    assert!(refusal("3.times { put 't' }").starts_with("A loop (`times`)"));
    assert!(refusal("a == b").starts_with("The operator `==`"));
    assert!(refusal("list /a/").contains("a pattern goes in quotes"));
    assert!(refusal("get ‘t’").contains("use straight quotes"));
    assert!(refusal(&"(".repeat(10_000)).contains("too deep"));
}

#[test]
fn a_statement_ends_only_with_its_last_line() {
    for statement in [
        "put 't',\n  'r' # end\n",
        "scan 't', {\nLIMIT => 1\n}\n",
        "puts 'a\nb'\n",
        "get \\\n't'\n",
        "for i in 1..3 do\nif i\nend\nend\n",
        "=begin\nexit\n=end\n",
        "exit if x\n",
    ] {
        let mut nesting = Nesting::default();
        for end in statement.match_indices('\n').map(|(at, _)| at + 1) {
            let is_complete = nesting.is_complete(&statement.as_bytes()[..end]);
            assert_eq!(is_complete, end == statement.len(), "{:?}", &statement[..end]);
        }
    }
}

#[test]
fn exit_counts_only_as_a_word() {
    assert!(mentions_exit(b"exit 1 unless ok"));
    assert!(!mentions_exit(b"puts 'exit' # quit"));
}
