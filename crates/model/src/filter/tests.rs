//! Comparators, the language and seek hints. The store scripts cover what each filter returns.

use super::*;

fn holds(op: CompareOp, comparator: Comparator, bytes: &[u8]) -> bool {
    Comparison(op, comparator).holds(bytes).unwrap()
}

fn found(pattern: &str, flags: u32, text: &str) -> bool {
    let pattern = Pattern::new(pattern, flags, "UTF-8").unwrap();
    holds(CompareOp::Equal, Comparator::Regex(pattern), text.as_bytes())
}

#[test]
fn bytes_compare_unsigned() {
    let above = |byte| holds(CompareOp::Greater, Comparator::Binary(vec![0x7f].into()), &[byte]);
    assert_eq!([0x05, 0x7f, 0x80, 0xf0].map(above), [false, false, true, true]);
}

#[test]
fn typed_comparators_compare_values() {
    use CompareOp::*;
    assert!(holds(Less, Comparator::Long(1), &(-5i64).to_be_bytes()));
    assert!(Comparison(Less, Comparator::Long(1)).holds(b"41").is_err());
    let decimal =
        |scale: i32, digits: i16| [&scale.to_be_bytes()[..], &digits.to_be_bytes()].concat();
    assert!(holds(Equal, Comparator::BigDecimal(decimal(1, 15).into()), &decimal(3, 1500)));
    assert!(holds(Less, Comparator::BigDecimal(decimal(0, 1).into()), &decimal(-2, -3)));
    assert!(holds(Greater, Comparator::BigDecimal(decimal(0, 1).into()), &decimal(i32::MIN, 1)));
    assert!(holds(Equal, Comparator::BinaryComponent("cd".into(), 2), b"abcde"));
    assert!(holds(Less, Comparator::BinaryComponent("cd".into(), 9), b"abcde"));
    assert!(holds(Equal, Comparator::Bit(BitOp::And, vec![0, 6].into()), &[9, 2]));
    assert!(holds(NotEqual, Comparator::Bit(BitOp::Xor, vec![6].into()), &[6]));
    assert!(holds(NotEqual, Comparator::Bit(BitOp::Or, vec![6].into()), &[6, 6]));
    assert!(holds(NotEqual, Comparator::Null, b""));
    assert!(holds(Equal, Comparator::Substring("ÖL".into()), "Köln".as_bytes()));
    assert!(!holds(Never, Comparator::Binary("a".into()), b"a"));
}

#[test]
fn patterns_follow_java() {
    for (pattern, text, is_found) in [
        (r"a\hb", "a b", true),
        (r"a\hb", "aab", false),
        ("^abc$", "abc\n", true),
        ("^a.$", "a\r\n", false),
        ("(?m)a$", "a\r\nb", true),
        ("(?md)a$", "a\r\nb", false),
        ("(?-s)a.", "a\r", false),
        ("(?i)é", "É", false),
        ("(?iu)é", "É", true),
        ("(?i:[^a])A", "AA", false),
        ("a[+--]b", "a,b", true),
        ("a[~~]b", "a~b", true),
        ("[a-z&&[^b]]", "b", false),
        (r"\p{javaLowerCase}\p{InCJKUnifiedIdeographs}\cI", "é中\t", true),
        ("(?x) a b # c", "ab", true),
    ] {
        assert_eq!(found(pattern, Pattern::DOTALL, text), is_found, "{pattern} in {text:?}");
    }
    assert!(found(r"^\Qa.b\E\d+$", 0, "a.b12"));
    assert!(!found(r"^\Qa.b\E", 0, "axb"));
    assert!(!found(r"\d", 0, "٣"));
    assert!(found(r"^[\w-]+\p{Punct}\P{Upper}$", 0, "a-b!c"));
    assert!(found(r"^(?!b)(.)\1\<\0101", 0, "aa<A"));
    assert!(found("A.B", Pattern::CASE_INSENSITIVE | Pattern::DOTALL, "a\nb"));
    assert!(!found("a.b", 0, "a\nb"));
    let latin1 = Pattern::new(r"^\xFF.$", 0, "ISO-8859-1").unwrap();
    assert!(holds(CompareOp::Equal, Comparator::Regex(latin1), b"\xff\x80"));
    assert!(Pattern::new("(", 0, "UTF-8").is_err());
}

#[test]
fn skip_and_while_bind_tighter_than_and_and_that_tighter_than_or() {
    let parsed =
        Filter::parse(b"SKIP PageFilter(1) AND PageFilter (2)OR WHILE(PrefixFilter('it''s'))");
    let left = Filter::All(vec![Filter::Skip(Filter::Page(1).into()), Filter::Page(2)]);
    let right = Filter::While(Filter::Prefix("it's".into()).into());
    assert_eq!(parsed.unwrap(), Filter::Any(vec![left, right]));
}

#[test]
fn a_wrong_filter_is_refused_with_its_place() {
    let deep = "(".repeat(10_000);
    for (text, message) in [
        ("PageFilter(1) AND Page(2)", "at byte 19: \"Page\" is not a filter"),
        ("PrefixFilter(abc)", "at byte 1: abc needs single quotes. Write PrefixFilter('PREFIX')"),
        ("PrefixFilter('abc)", "at byte 14: this quote is never closed"),
        ("PageFilter(-1)", "-1 is not a count"),
        ("PageFilter(1, 2)", "it does not take 2 arguments"),
        ("PageFilter(1", "at byte 13: expected an argument or ')'"),
        ("RowFilter(<, 'substring:a')", "substring goes only with = and !="),
        ("RowFilter(=, 'a')", "'a' must start with binary:"),
        ("(PageFilter(1)", "at byte 15: expected AND, OR or ')'"),
        ("PageFilter(1) and PageFilter(1)", "at byte 15: expected AND, OR or the end"),
        (&deep, "nest more than 100 deep"),
    ] {
        let error = Filter::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}

/// Every key of up to three bytes from a small alphabet, in order.
fn keys() -> Vec<Vec<u8>> {
    let mut keys = vec![vec![]];
    for _ in 0..3 {
        let longer: Vec<_> = keys
            .iter()
            .flat_map(|key| [0, 1, 0x7f, 0xff].map(|byte| [&key[..], &[byte]].concat()))
            .collect();
        keys.extend(longer);
    }
    keys.sort();
    keys.dedup();
    keys.split_off(1)
}

fn random_filter(rng: &mut fastrand::Rng, keys: &[Vec<u8>], depth: u32) -> Filter {
    let key = |rng: &mut fastrand::Rng| keys[rng.usize(..keys.len())].clone();
    let range = |rng: &mut fastrand::Rng| {
        KeyRange::new(key(rng), if rng.u8(..5) == 0 { vec![] } else { key(rng) })
    };
    let pattern = |rng: &mut fastrand::Rng| {
        key(rng).into_iter().map(|byte| rng.bool().then_some(byte)).collect()
    };
    match rng.u8(..if depth == 0 { 3 } else { 5 }) {
        0 => Filter::Prefix(key(rng).into()),
        1 => Filter::RowRanges(vec![range(rng), range(rng), range(rng)]),
        2 => Filter::FuzzyRow(vec![pattern(rng), pattern(rng)]),
        3 => Filter::All(vec![
            random_filter(rng, keys, depth - 1),
            random_filter(rng, keys, depth - 1),
        ]),
        _ => Filter::Any(vec![
            random_filter(rng, keys, depth - 1),
            random_filter(rng, keys, depth - 1),
        ]),
    }
}

fn passes(filter: &Filter, key: &[u8]) -> bool {
    let fits = |pattern: &Vec<Option<u8>>| {
        pattern.iter().zip(key).all(|(want, byte)| want.is_none_or(|want| want == *byte))
    };
    match filter {
        Filter::Prefix(prefix) => key.starts_with(prefix),
        Filter::RowRanges(ranges) => ranges.iter().any(|range| range.contains(key)),
        Filter::FuzzyRow(patterns) => patterns.iter().any(fits),
        Filter::All(filters) => filters.iter().all(|filter| passes(filter, key)),
        Filter::Any(filters) => filters.iter().any(|filter| passes(filter, key)),
        other => unreachable!("{other:?} is not drawn"),
    }
}

#[test]
fn seek_hints_make_progress_and_lose_no_row_in_either_direction() {
    let keys = keys();
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let filter = random_filter(&mut rng, &keys, 2);
        let reversed = rng.bool();
        let mut order: Vec<_> = keys.iter().collect();
        if reversed {
            order.reverse();
        }
        let mut evaluator = Evaluator::new(&filter, reversed, 0);
        let mut entered = Vec::new();
        let mut at = 0;
        while at < order.len() && !evaluator.is_done() {
            let mut next = at + 1;
            match evaluator.start_row(order[at]).unwrap() {
                RowVerdict::Enter => entered.push(order[at]),
                RowVerdict::Skip => {}
                RowVerdict::Seek(target) => {
                    next = order.partition_point(|key| (key[..] < target[..]) != reversed)
                }
            }
            assert!(next > at, "seed {seed}");
            at = next;
        }
        order.retain(|key| passes(&filter, key));
        assert_eq!(entered, order, "seed {seed}: {filter:?}");
    }
}
