//! The binary format.

use rowhouse_pg_catalog::{Query, from_binary, to_binary};

use crate::fixture::Fixture;

/// A type, a value, and the bytes that PostgreSQL sends for it.
const VALUES: &[(u32, &str, &str)] = &[
    (16, "t", "01"),
    (18, "r", "72"),
    (19, "é", "c3a9"),
    (21, "-2", "fffe"),
    (23, "7", "00000007"),
    (20, "-1", "ffffffffffffffff"),
    (26, "4000000000", "ee6b2800"),
    (700, "-1", "bf800000"),
    (701, "0.25", "3fd0000000000000"),
    (1700, "-12345.6", "0003000140000001000109291770"),
    (1184, "2024-02-29 12:00:00.5+00", "0002b582c47fb120"),
    (22, "1 2", "0000000100000000000000150000000200000000000000020001000000020002"),
    (1009, "{a,NULL}", "00000001000000010000001900000002000000010000000161ffffffff"),
    (1028, "{}", "00000000000000000000001a"),
    (1005, "[0:0]={5}", "0000000100000000000000150000000100000000000000020005"),
];

#[test]
fn values_have_the_bytes_that_postgresql_sends() {
    for &(oid, text, expected) in VALUES {
        let bytes = to_binary(oid, text).unwrap();
        assert_eq!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), expected);
        assert_eq!(from_binary(oid, &bytes).unwrap(), text);
    }
}

#[test]
fn damaged_bytes_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for &(oid, text, _) in VALUES.iter().cycle().take(20_000) {
        let mut bytes = to_binary(oid, text).unwrap();
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        bytes.truncate(random.usize(..bytes.len() * 4));
        let _ = from_binary(oid, &bytes);
    }
}

#[test]
fn a_regclass_is_a_name_in_text_and_an_oid_in_binary() {
    let query = Query::parse("SELECT 1259::regclass, 1259::regclass").unwrap().unwrap();
    let rows = query.run_with_formats(&Fixture::new(), &[], &|column| column == 1).unwrap();
    assert_eq!(rows, [[Some(b"pg_class".into()), Some(1259_u32.to_be_bytes().into())]]);
    assert_eq!(to_binary(2205, "pg_class").unwrap_err().code, "0A000");
}
