//! Designs that mix every part, layout and setting.

use fastrand::Rng;
use rowhouse_design::{CopyDraft, Design, Draft, FamilyDraft, FieldDraft};

use crate::fields;
use crate::fields::{Field, pick};

/// Every one of these must turn up in some design.
pub(crate) const FUNCTIONS: &[&str] = &[
    "desc(",
    "year(",
    "month(",
    "day(",
    "hour(",
    "minute(",
    "second(",
    " bucket(",
    "salt(",
    "random(",
    "reverse(",
    "md5(",
    "md5_hex(",
    "md5_16(",
    "cycle(",
    "month_day(",
    "unique(",
    "slice(",
    "pad(",
    "java(",
    "max_minus(",
    "java_bucket(",
    "text(",
    "'k'",
    " | ",
    "layout",
    "stored",
    "column",
    "values",
];

/// Draws until a design is valid: some mixes cannot be read back, and are refused.
///
/// Its TTL and cycles are longer by `late_days`, for a clock that is so far past the records' times.
pub(crate) fn draw(rng: &mut Rng, table: &str, late_days: i64) -> (Design, Vec<Field>) {
    loop {
        let fields = fields::draw(rng);
        let mut draft = draft(rng, &fields);
        draft.table = table.to_owned();
        draft.ttl = draft.ttl.map(|_| format!("{}d", 30 + late_days));
        for key in draft.copies.iter_mut().map(|copy| &mut copy.key).chain([&mut draft.key]) {
            for (length, a_day) in [(32, 1.0), (800, 24.0), (3, 1.0 / 28.0)] {
                let longer = length + (late_days as f64 * a_day).ceil() as i64;
                *key = key.replace(&format!("cycle({length},"), &format!("cycle({longer},"));
            }
        }
        if let Ok(design) = draft.build() {
            return (design, fields);
        }
    }
}

fn draft(rng: &mut Rng, fields: &[Field]) -> Draft {
    let expires = rng.u8(..5) == 0;
    let mut draft = Draft::new("r", key(rng, fields, expires, true));
    draft.fields = fields.iter().map(|field| field_draft(rng, field)).collect();
    draft.regions = rng.bool().then(|| rng.u32(1..6));
    if rng.u8(..3) == 0 {
        draft.layout = Some("text".into());
        draft.separator = Some(pick(rng, &["-", "-", "|", "_", "::", "", " "]).into());
    }
    if expires {
        draft.ttl = Some("30d".into());
        draft.time_field = Some("t".into());
        draft.major_compaction = Some("1d".into());
    }
    if draft.key.contains("t)") && rng.u8(..3) == 0 {
        draft.table_per = Some(format!("{}(t)", pick(rng, &["year", "month", "day", "hour"])));
    }
    for index in 0..rng.usize(..5).saturating_sub(2) {
        let mut copy = CopyDraft::new(format!("c{index}"), key(rng, fields, expires, false));
        copy.fields = rng.bool().then(|| some_names(rng, fields));
        draft.copies.push(copy);
    }
    if rng.u8(..3) == 0 {
        let mut family = FamilyDraft::default();
        family.name = pick(rng, &["a", "z"]).into();
        family.fields = some_names(rng, fields);
        draft.families.push(family);
    }
    draft
}

fn some_names(rng: &mut Rng, fields: &[Field]) -> Vec<String> {
    fields.iter().filter(|_| rng.u8(..3) == 0).map(|field| field.name.to_owned()).collect()
}

fn field_draft(rng: &mut Rng, field: &Field) -> FieldDraft {
    let mut draft = FieldDraft::new(
        field.name,
        format!("{}{}", field.ty, if field.optional { "?" } else { "" }),
    );
    draft.zone = (field.ty == "datetime").then(|| field.zone.into());
    draft.values =
        field.closed.then(|| field.values.iter().map(|value| (*value).to_owned()).collect());
    draft.stored = (rng.u8(..8) == 0).then(|| pick(rng, &["text", "java"]).into());
    draft.column = (rng.u8(..10) == 0).then(|| pick(rng, &["d:q", "cf:", "cf:\\x00"]).into());
    draft
}

fn key(rng: &mut Rng, fields: &[Field], expires: bool, is_main: bool) -> String {
    let mut named = fields.to_vec();
    rng.shuffle(&mut named);
    named.truncate(rng.usize(1..=if is_main { 4 } else { 2 }));
    let mut parts: Vec<String> = Vec::new();
    for field in &named {
        if rng.u8(..4) == 0 {
            parts.push(lossy(rng, field, expires));
        }
        let part = if rng.u8(..6) == 0 { lossy(rng, field, expires) } else { whole(rng, field) };
        parts.push(if rng.u8(..4) == 0 { format!("desc({part})") } else { part });
    }
    let count = pick(rng, &[1, 2, 3, 16, 300]);
    let first = &named[0];
    let last = &named[named.len() - 1];
    let spread = match rng.u8(..10) {
        0 | 1 => Some(format!("salt({count})")),
        2 => Some(format!("random({})", count.min(16))),
        3 => Some(format!("bucket({count}, {}, {})", first.name, lossy(rng, last, false))),
        4 => Some(format!("bucket({count}, {})", first.name)),
        _ => None,
    };
    for extra in spread.into_iter().chain((rng.u8(..8) == 0).then(|| "'k'".to_owned())) {
        parts.insert(if rng.u8(..4) == 0 { rng.usize(..=parts.len()) } else { 0 }, extra);
    }
    if is_main && rng.u8(..4) == 0 {
        parts.insert(
            if rng.u8(..4) == 0 { rng.usize(..=parts.len()) } else { parts.len() },
            "unique()".into(),
        );
    }
    match rng.usize(1..=4 * parts.len()) {
        bar if bar < parts.len() => {
            format!("{} | {}", parts[..bar].join(", "), parts[bar..].join(", "))
        }
        _ => parts.join(", "),
    }
}

/// A part from which the field can be read back.
fn whole(rng: &mut Rng, field: &Field) -> String {
    let mut forms = vec!["@"; 6];
    forms.extend(["java(@)", "text(@)"]);
    if field.is_integer() || field.is_digits() || field.is_time() {
        forms.extend(["pad(21, @)", "max_minus(@)", "java(max_minus(@))", "reverse(pad(21, @))"]);
    }
    if field.is_integer() || field.is_digits() || field.ty == "text" || field.ty == "bytes" {
        forms.extend(["reverse(@)"; 2]);
    }
    pick(rng, &forms).replace('@', field.name)
}

fn lossy(rng: &mut Rng, field: &Field, expires: bool) -> String {
    let form = if field.is_time() && rng.u8(..6) > 0 {
        let period = pick(rng, field.periods());
        match rng.u8(..8) {
            0..4 if expires && field.name == "t" => {
                pick(rng, &["cycle(32, day(@))", "cycle(800, hour(@))", "cycle(3, month(@))"])
                    .into()
            }
            4 => "month_day(@)".to_owned(),
            5 => format!(
                "{}{period}(@))",
                pick(rng, &["java(", "pad(14, ", "max_minus(", "md5_16(", "text("])
            ),
            _ => format!("{period}(@)"),
        }
    } else {
        let forms = [
            "md5(@)",
            "md5_hex(@)",
            "md5_16(@, 'x')",
            "slice(md5_hex(@), 0, 2)",
            "slice(@, 0, 1)",
            "slice(@, 1, 2)",
            "bucket(4, @)",
            "java_bucket(10, @)",
            "text(java_bucket(12, @))",
            "java(java_bucket(3, @))",
            "pad(2, bucket(5, @))",
        ];
        pick(rng, &forms).to_owned()
    };
    form.replace('@', field.name)
}
