//! Fields of every type, each with a few values that sit on awkward borders.

use fastrand::Rng;

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: &'static str,
    pub ty: &'static str,
    pub optional: bool,
    pub zone: &'static str,
    /// Whether the design lists `values`.
    pub closed: bool,
    /// What records hold, as input text.
    pub values: Vec<&'static str>,
    /// What queries compare with.
    pub literals: &'static [&'static str],
}

const WORDS: &[&str] = &[
    "a",
    "ab",
    "ab!",
    "ab-",
    "ab c",
    "abc",
    "b",
    "ba",
    "B",
    "a_b",
    "a%",
    "é",
    "東",
    "東京",
    "z\u{1}",
    "z\u{1}\u{2}",
    "it's",
    "7",
    "70",
    "8",
    "a|b",
    "a:",
    "~",
    "NA",
    "polygenelubricants",
];
const TIMES: &[&str] = &[
    "2018-11-04T04:59:59.999Z",
    "2018-11-04T05:00:00Z",
    "2018-11-04T05:30:00Z",
    "2018-11-04T05:30:20Z",
    "2018-11-04T05:59:00Z",
    "2018-11-04T06:00:00Z",
    "2018-11-04T06:30:00Z",
    "2018-11-04T06:30:00.001Z",
    "2018-11-04T07:00:00Z",
    "2018-11-03T15:59:59Z",
    "2018-11-03T16:00:00Z",
    "2018-10-31T23:59:59Z",
    "2018-11-01T00:00:00Z",
    "2018-11-01T04:00:00Z",
    "2018-10-06T15:29:00Z",
    "2018-10-06T15:31:00Z",
    "2018-11-09T12:00:00Z",
    "2018-11-20T18:30:00Z",
    "2018-12-31T20:00:00Z",
    "2019-01-01T03:00:00Z",
    "2019-11-04T05:30:00Z",
    "2006-10-29T02:30:30Z",
    "2006-10-29T02:45:00Z",
    "1969-12-31T23:59:59.999Z",
    "1970-01-01T00:00:00Z",
    "1950-02-28T10:00:00Z",
];
const DATES: &[&str] = &[
    "2018-11-03",
    "2018-11-04",
    "2018-11-05",
    "2018-10-31",
    "2018-11-01",
    "2018-12-31",
    "2019-01-01",
    "2016-02-29",
    "2016-03-01",
    "1969-12-31",
    "1970-01-01",
    "0001-01-01",
    "9999-12-31",
];
/// New York repeats an hour, Lord Howe shifts by half of one, and St. John's once repeated a midnight.
const ZONES: &[&str] = &[
    "UTC",
    "America/New_York",
    "Asia/Shanghai",
    "Asia/Kolkata",
    "Australia/Lord_Howe",
    "America/St_Johns",
];

const KINDS: &[(&str, &str, &[&str])] = &[
    ("t", "datetime", TIMES),
    ("name", "text", WORDS),
    ("tag", "text", &["http", "https", "rtsp", "h", "x y"]),
    (
        "id",
        "int",
        &[
            "0",
            "1",
            "2",
            "7",
            "8",
            "70",
            "100",
            "255",
            "256",
            "-1",
            "-300",
            "9223372036854775807",
            "-9223372036854775808",
        ],
    ),
    (
        "n",
        "int32",
        &["0", "1", "2", "3", "10", "12", "21", "100", "-1", "-12", "2147483647", "-2147483648"],
    ),
    ("small", "int16", &["0", "1", "2", "3", "4", "255", "256", "-1", "32767", "-32768"]),
    ("x", "float", &["0.0", "0.5", "-0.5", "1.0", "2.0", "2.25", "-3.0", "1024.125"]),
    (
        "far",
        "float",
        &[
            "0.0",
            "0.1",
            "-1e-300",
            "5e-324",
            "1e300",
            "-1e300",
            "9007199254740992.0",
            "9223372036854775808.0",
        ],
    ),
    (
        "price",
        "decimal(2)",
        &["0", "0.25", "0.5", "1", "1.25", "2.5", "-0.25", "-1.5", "100", "327.75"],
    ),
    ("flag", "bool", &["true", "false"]),
    ("d", "date", DATES),
    ("code", "digits(3)", &["000", "001", "007", "010", "070", "100", "107", "255", "256", "999"]),
    (
        "phone",
        "digits(21)",
        &[
            "000000000000000000007",
            "138000000000000000107",
            "138000000000000000170",
            "999999999999999999999",
        ],
    ),
    (
        "raw",
        "bytes",
        &[
            "\\x00",
            "\\x00\\x00",
            "\\x01",
            "\\x10\\xFF",
            "\\x10\\xFF\\x00",
            "\\x11",
            "\\xFF",
            "\\xFF\\xFF",
            "a",
            "a\\x00b",
        ],
    ),
];

pub(crate) fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// The time field `t`, and then some of the others.
pub(crate) fn draw(rng: &mut Rng) -> Vec<Field> {
    let mut kinds = KINDS.to_vec();
    rng.shuffle(&mut kinds[1..]);
    kinds.truncate(rng.usize(3..8));
    let field = |(name, ty, literals): (&'static str, &'static str, &'static [&'static str])| {
        let mut values = literals.to_vec();
        rng.shuffle(&mut values);
        values.truncate(rng.usize(2..=literals.len()));
        Field {
            name,
            ty,
            optional: rng.u8(..4) == 0,
            zone: pick(rng, ZONES),
            closed: rng.u8(..6) == 0,
            values,
            literals,
        }
    };
    kinds.into_iter().map(field).collect()
}

impl Field {
    pub(crate) fn is_time(&self) -> bool {
        self.ty.starts_with("date")
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.ty.starts_with("int")
    }

    pub(crate) fn is_digits(&self) -> bool {
        self.ty.starts_with("digits")
    }

    /// Whether its sums are exact in any order.
    pub(crate) fn is_tame(&self) -> bool {
        ["n", "small", "x", "price", "flag", "code"].contains(&self.name)
    }

    pub(crate) fn periods(&self) -> &'static [&'static str] {
        &["year", "month", "day", "hour", "minute", "second"]
            [..if self.ty == "date" { 3 } else { 6 }]
    }

    /// A value as a literal of Rowhouse's SQL.
    pub(crate) fn ours(&self, value: &str) -> String {
        match self.ty {
            "bool" | "float" | "decimal(2)" | "int" | "int32" | "int16" => value.to_owned(),
            _ => format!("'{}'", value.replace('\'', "''")),
        }
    }

    /// The same for SQLite, which keeps times as milliseconds.
    pub(crate) fn theirs(&self, value: &str) -> String {
        match self.ty {
            "datetime" => millis(value).to_string(),
            "bytes" => format!(
                "x'{}'",
                rowhouse_model::unescape(value)
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect::<String>()
            ),
            _ => self.ours(value),
        }
    }

    pub(crate) fn sqlite_type(&self) -> &'static str {
        match self.ty {
            "bytes" => "BLOB",
            "float" | "decimal(2)" => "REAL",
            "int" | "int32" | "int16" | "bool" | "datetime" => "INTEGER",
            _ => "TEXT",
        }
    }
}

pub(crate) fn millis(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}
