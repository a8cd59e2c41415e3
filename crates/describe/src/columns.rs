//! The fields of a table's cells.

use std::collections::BTreeMap;

use rowhouse_design::FieldDraft;
use rowhouse_model::{Bytes, Escaped};
use rowhouse_types::{TimeFormat, Type, parse_as};

use crate::key::{Epoch, is_usual_double};
use crate::sample::Sample;

/// A family with more qualifiers has data in them. So has one with a tenth of that, none of which is a word.
const MOST_NAMES: usize = 300;

type Texts<'a> = Vec<&'a [u8]>;

pub(crate) struct Columns<'a> {
    /// By family and qualifier, the values that are not empty.
    pub named: BTreeMap<(&'a Bytes, &'a Bytes), Texts<'a>>,
    /// The families whose qualifiers are data, with all of those and the values.
    pub wide: BTreeMap<&'a Bytes, (Texts<'a>, Texts<'a>)>,
}

impl<'a> Columns<'a> {
    pub(crate) fn of(sample: &'a Sample) -> Self {
        let mut named = BTreeMap::<_, Vec<&[u8]>>::new();
        for cell in sample.rows.iter().flat_map(|row| &row.cells) {
            let values = named.entry((&cell.family, &cell.qualifier)).or_default();
            values.extend(Some(&cell.value[..]).filter(|value| !value.is_empty()));
        }
        let mut wide = BTreeMap::new();
        for family in sample.table.families().iter().map(|family| &family.name) {
            let own = || named.iter().filter(|((own, _), _)| *own == family);
            let is_word = |name: &[u8]| {
                name.first().is_some_and(u8::is_ascii_alphabetic) && str::from_utf8(name).is_ok()
            };
            let names = Vec::from_iter(own().map(|((_, name), _)| &name[..]));
            if names.len() > MOST_NAMES
                || names.len() > MOST_NAMES / 15 && !names.iter().all(|name| is_word(name))
            {
                wide.insert(
                    family,
                    (names, own().flat_map(|(_, values)| values.iter().copied()).collect()),
                );
            }
        }
        named.retain(|(family, _), values| !wide.contains_key(family) && !values.is_empty());
        Self { named, wide }
    }
}

/// One that is named after its column, and has no type yet.
pub(crate) fn field_in(family: &[u8], qualifier: &[u8]) -> FieldDraft {
    let name = match str::from_utf8(qualifier) {
        Ok("") => "value".to_owned(),
        Ok(name) if !name.contains(char::is_control) => name.to_owned(),
        _ => qualifier.iter().fold("column_".to_owned(), |name, byte| format!("{name}{byte:02x}")),
    };
    let mut field = FieldDraft::new(name, "bytes");
    field.column = Some(format!("{}:{}", Escaped(family), Escaped(qualifier)));
    field
}

/// Gives a field the type and the form that all its values have.
pub(crate) fn typed(mut field: FieldDraft, values: &[&[u8]], now: i64) -> FieldDraft {
    let is_text =
        |text: &&str| !text.contains(|it: char| it.is_control() && !it.is_ascii_whitespace());
    let texts = values
        .iter()
        .map(|value| str::from_utf8(value).ok().filter(is_text))
        .collect::<Option<Vec<_>>>();
    // Seconds are told from other large numbers only by their name.
    let name = field.name.to_lowercase();
    let is_time = ["time", "date", "epoch"].iter().any(|word| name.contains(word))
        || ["ts", "t"].contains(&&*name)
        || name.ends_with("_at");
    let (ty, format) = match &texts {
        Some(texts) => in_text(texts, is_time, now),
        None => (in_binary(values, now), None),
    };
    field.stored = (![Type::Text, Type::Bytes].contains(&ty))
        .then(|| if texts.is_some() { "text" } else { "java" }.into());
    (field.ty, field.format) = (ty.to_string(), format.map(Into::into));
    field
}

fn in_text(texts: &[&str], is_time: bool, now: i64) -> (Type, Option<&'static str>) {
    let zone = TimeFormat::default().zone;
    let prints_back = |ty: Type| {
        texts.iter().all(|text| {
            parse_as(ty, &TimeFormat::default(), text)
                .is_ok_and(|it| it.display(&zone).to_string() == *text)
        })
    };
    let scale = texts
        .first()
        .and_then(|first| first.split_once('.'))
        .map_or(0, |(_, fraction)| fraction.len().min(38) as u8);
    // As Java or JavaScript prints one. `1.10` may be a version, and 19 digits are more than a float holds.
    let is_float = |text: &&str| {
        text.parse::<f64>().is_ok_and(|it| {
            it.is_finite() && [format!("{it}"), format!("{it:?}")].iter().any(|own| own == text)
        })
    };
    let has_shape = |shape: &str| {
        let fits = |(own, due): (u8, u8)| own == due || due == b'0' && own.is_ascii_digit();
        texts.iter().all(|text| {
            text.len() == shape.len()
                && text.bytes().zip(shape.bytes()).all(fits)
                && parse_as(Type::DateTime, &TimeFormat::default(), text).is_ok()
        })
    };
    if texts.is_empty() {
        (Type::Text, None)
    } else if prints_back(Type::Int) {
        match Epoch::of(texts.iter().map(|text| text.parse().unwrap_or(0)), now) {
            Some(Epoch::Milliseconds) => (Type::DateTime, Some("unix_ms")),
            Some(Epoch::Seconds) if is_time => (Type::DateTime, Some("unix")),
            _ => (Type::Int, None),
        }
    } else if let Some(ty) = [Type::Bool, Type::Date, Type::DateTime, Type::Decimal(scale)]
        .into_iter()
        .find(|&ty| prints_back(ty) && ty != Type::Decimal(0))
    {
        (ty, None)
    } else if has_shape("0000-00-00 00:00:00") {
        (Type::DateTime, Some("%Y-%m-%d %H:%M:%S"))
    } else if texts.iter().all(is_float) && texts.iter().any(|text| text.contains('.')) {
        (Type::Float, None)
    } else {
        (Type::Text, None)
    }
}

fn in_binary(values: &[&[u8]], now: i64) -> Type {
    let width = Some(values[0].len())
        .filter(|&width| width <= 8 && values.iter().all(|it| it.len() == width));
    let bits = || {
        values.iter().map(|value| value.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    };
    let is_small = values.iter().all(|value| !(0x20..0xE0).contains(&value[0]));
    let is_float =
        |bits: u64| bits == 0 || (1e-6..1e9).contains(&f32::from_bits(bits as u32).abs());
    // A `BigDecimal` has its scale, and then no more bytes than its digits need. Text has its length there.
    let scale = |value: &&[u8]| match **value {
        [0, 0, 0, _, 0, 0..0x80, ..] | [0, 0, 0, _, 0xFF, 0x80..=0xFF, ..] => None,
        [0, 0, 0, scale, ref units @ ..] if (1..=8).contains(&units.len()) => Some(scale),
        _ => None,
    };
    let are_lengths =
        values.iter().all(|it| it.get(3).is_some_and(|&n| usize::from(n) + 4 == it.len()));
    match width {
        Some(8) if Epoch::of(bits().map(Into::into), now) == Some(Epoch::Milliseconds) => {
            Type::DateTime
        }
        Some(8) if bits().any(|it| it != 0) && bits().all(is_usual_double) => Type::Float,
        // Ints around a thousand million are the bits of floats under 0.01.
        Some(4) if bits().any(|it| it > 0x3D00_0000) && bits().all(is_float) => Type::Float,
        Some(4) if bits().all(|it| it < 0x3D00_0000) && !values.iter().all(|it| it.is_ascii()) => {
            Type::Int32
        }
        Some(8) if is_small => Type::Int,
        Some(4) if is_small || Epoch::of(bits().map(Into::into), now).is_some() => Type::Int32,
        Some(2) => Type::Int16,
        Some(1) if bits().all(|it| it == 0 || it == 0xFF) => Type::Bool,
        _ => match values
            .iter()
            .map(scale)
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().max())
        {
            Some(scale @ 1..=18) if !are_lengths => Type::Decimal(scale),
            _ => Type::Bytes,
        },
    }
}
