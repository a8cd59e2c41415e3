//! What the functions take, and what is said when they are given something else.

use rowhouse_types::did_you_mean;

use super::at;
use crate::error::Problem;
use crate::key::syntax::{Expr, Kind};

/// The most buckets, and the longest cycle. A scan may have to visit each one.
pub const MAX_BUCKETS: u32 = 1 << 16;

/// Every function, as it is used.
const USAGE: [&str; 35] = [
    "desc(x)",
    "year(t)",
    "month(t)",
    "day(t)",
    "hour(t)",
    "minute(t)",
    "second(t)",
    "bucket(N, x, …)",
    "salt(N)",
    "random(N)",
    "reverse(x)",
    "md5(x, …)",
    "md5_hex(x, …)",
    "md5_16(x, …)",
    "cycle(N, day(t))",
    "month_day(t)",
    "unique()",
    "slice(x, FROM, LEN)",
    "pad(N, x)",
    "java(x)",
    "max_minus(x)",
    "java_bucket(N, x)",
    "array_bucket(N, x, …)",
    "hadoop_bucket(N, x, …)",
    "floor_bucket(N, x, …)",
    "crc32_bucket(N, x, …)",
    "mod(N, x)",
    "sha1_hex(x, …)",
    "sha256_hex(x, …)",
    "uint(N, x)",
    "fixed(N, x)",
    "unix(t)",
    "calendar(t)",
    "text(x)",
    "'literal'",
];

pub(super) fn number(expr: &Expr, min: usize, max: usize) -> Result<usize, Problem> {
    match expr.kind {
        Kind::Number(n) if (min as u64..=max as u64).contains(&n) => Ok(n as usize),
        _ => Err(at(expr, format!("expected a number from {min} to {max} here"))),
    }
}

pub(super) fn count(expr: &Expr) -> Result<u32, Problem> {
    let count = number(expr, 1, MAX_BUCKETS as usize).map_err(|_| {
        let message =
            format!("a bucket count or cycle length must be from 1 to {MAX_BUCKETS}, not `{expr}`");
        at(expr, message)
            .help("the count comes first, and a few buckets for each server are enough: try 16")
    })?;
    Ok(count as u32)
}

pub(super) fn misused(expr: &Expr, name: &str, arguments: usize) -> Problem {
    let names = || USAGE.iter().filter_map(|usage| Some((usage.split_once('(')?.0, *usage)));
    match (names().find(|(known, _)| *known == name), arguments) {
        (Some(("desc" | "salt" | "random", _)), 1) | (Some(("unique", _)), 0) => {
            at(expr, format!("`{name}` cannot stand inside another part"))
                .help("make it a part of its own, or the outermost function")
        }
        (Some((_, usage)), _) => {
            at(expr, format!("`{name}` has the wrong arguments")).help(format!("write {usage}"))
        }
        (None, _) => Problem::new(format!("there is no key part called `{name}`"))
            .within(expr.span.start..expr.span.start + name.len())
            .help(did_you_mean(name, names().map(|(known, _)| known), "parts")),
    }
}
