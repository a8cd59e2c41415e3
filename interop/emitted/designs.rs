//! Designs that between them have every key part, codec and stored form.

use rowhouse::Design;

const FIELDS: &str = r#"
[fields]
t = "text"
ot = "text?"
b = "bytes"
i = "int"
oi = "int32?"
s = "int16"
f = "float"
m = "decimal(3)"
y = "bool"
d = "date"
at = { type = "datetime", zone = "America/New_York" }
oat = { type = "datetime?", zone = "Asia/Kolkata" }
us = { type = "datetime(6)", zone = "America/New_York" }
ns = { type = "datetime(9)?", zone = "+14:00" }
nt = { type = "datetime(9)", format = "unix_us", stored = "text" }
n = "digits(11)"
"naïve \"name\"\n*/" = "digits(30)"
fmt = { type = "datetime", format = "%F %H%M%S", zone = "+05:45", stored = "text" }
unix = { type = "date", format = "unix", zone = "Asia/Shanghai", stored = "text" }
"#;

const KEYS: &[&str] = &[
    "t, i, f, m",
    "desc(t), desc(oi), desc(ot), b",
    "y, d, at, oat, s",
    "desc(f), desc(m), desc(at), desc(n)",
    "bucket(500, n, day(at)), n, desc(minute(at)), t",
    "salt(7), oi, t",
    "random(5), i, ot",
    "year(at), month(d), hour(oat), second(at), month_day(at), i",
    "reverse(n), reverse(t), reverse(b), reverse(i)",
    "md5_hex(t, i, at, f), md5_16(m, y, d, b), md5(ot, hour(oat), oat)",
    "'x\\\\x00', slice(t, 1, 3), slice(n, 2, 4), pad(13, n), max_minus(at), t",
    "java(i), java(s), java(f), java(y), java(d), java(n), java(day(at)), java(m)",
    "java_bucket(9, t), java_bucket(9, i), java_bucket(9, b), java_bucket(9, y), java_bucket(9, s), java_bucket(9, f), java_bucket(9, t, oi), i",
    "text(bucket(12, t)), '/', text(f), '/', text(at), '/', text(m)",
    "bucket(3, desc(ot), oi), t | desc(at), ot, i",
    "desc(us), ns, day(us), minute(us), hour(ns), md5(us, ns)",
    "java(us), java(nt), java_bucket(9, us), text(us), '/', text(nt)",
    "salt(4), s, unique()",
    "i | unique()",
];

/// Each key in both layouts, and then the settings that are about more than a key.
pub(crate) fn all() -> Vec<Design> {
    let layouts = ["", "layout = 'text'\nseparator = '|'"];
    let keys =
        KEYS.iter().flat_map(|key| layouts.map(|layout| format!("key = \"{key}\"\n{layout}")));
    let others = [
        "key = 'cycle(40, day(at)), i'\nttl = '10d'\ntime_field = 'at'",
        "key = 'at, i'\ntable_per = 'month(at)'\ncopies.c = { key = 'reverse(n) | t', fields = ['f'] }",
        "key = 'i'\nfamilies = { x = { fields = ['ot'] }, z = { fields = ['oi', 'f'] } }",
    ];
    let design = |settings: String| {
        Design::parse(&format!("table = 't'\n{settings}\n{FIELDS}"))
            .unwrap_or_else(|error| panic!("{settings}: {error}"))
    };
    keys.chain(others.map(str::to_owned)).map(design).collect()
}
