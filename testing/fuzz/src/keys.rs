//! Design files, key expressions, and the codecs that they compile to.
//!
//! An input is a design, a line of `---`, and values with `|` between them. A design that starts
//! with `:` is only a key over [`FIELDS`], and from its second line on any further settings.

use rowhouse_design::{
    Decoded, Design, DesignChanges, DesignExt, DesignStorage, FieldExt, KeyOrder, RecordKey, Stored,
};
use rowhouse_model::{Cell, CellKind, unescape};
use rowhouse_types::Value;

use crate::{Target, paragraphs};

pub(crate) const TARGET: Target =
    Target { name: "keys", seeds: || paragraphs(include_str!("../seeds/keys.txt")), run };

const FIELDS: &str = "a = 'text', b = 'bytes', c = 'digits(4)', d = 'date', f = 'float', \
    i = 'int', m = 'decimal(2)', n = 'int16?', o = 'text?', t = 'datetime', y = 'bool'";
/// For the fields that take none of an input's values.
const SPARE_VALUES: [&str; 4] = ["1234", "2018-06-12", "true", "x"];

fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (source, values) = text.split_once("\n---\n").unwrap_or((&text, ""));
    let design = match Design::parse(&whole_design(source)) {
        Ok(design) => design,
        Err(error) => {
            assert!(error.span().is_none_or(|span| error.text().get(span).is_some()));
            return drop((error.to_string(), error.line()));
        }
    };
    let stored = Design::from_stored(&design.to_stored()).unwrap();
    assert_eq!(stored.to_stored(), design.to_stored());
    assert!(design.changes_from(&stored).is_empty());
    drop(design.warnings());

    let values: Vec<_> = values.split('|').take(8).collect();
    for first in 0..values.len() {
        let spellings = || values[first..].iter().chain(&SPARE_VALUES);
        let record = design.fields().iter().map(|field| {
            spellings().find_map(|text| field.parse(text).ok()).unwrap_or(Value::Missing)
        });
        let record = Vec::from_iter(record);
        let foreign = unescape(values[first]);
        for order in design.orders() {
            round_trip(&design, order, &record);
            drop(order.decode_row_key(&foreign).map_err(|error| error.to_string()));
            order.columns().iter().for_each(|column| drop(column.decode(&foreign)));
            order.split_qualifier(&foreign);
        }
    }
}

fn whole_design(source: &str) -> String {
    let Some(short) = source.strip_prefix(':') else { return source.to_owned() };
    let (key, settings) = short.split_once('\n').unwrap_or((short, ""));
    let key = rowhouse_design::toml_string(key);
    format!("table = 't'\nkey = {key}\nfields = {{ {FIELDS} }}\n{settings}")
}

/// A record that can be written is read back as it was.
fn round_trip(design: &Design, order: &KeyOrder, record: &[Value<'_>]) {
    let mut key = RecordKey::default();
    let mut cells = Vec::new();
    if let Err(error) = order.encode_key(record, design.unique(record, &mut Vec::new()), &mut key) {
        return drop(error.to_string());
    }
    for column in order.columns() {
        let qualifier = [&key.column[..], column.qualifier()].concat();
        let mut value = Vec::new();
        match column.encode(record, &mut value) {
            Ok(true) => cells.push((column.family(), qualifier, value)),
            Ok(false) => {}
            Err(error) => return drop(error.to_string()),
        }
    }
    let mut decoder = order.decoder();
    let mut found = Vec::new();
    let mut keep = |decoded: Decoded<'_>| found.push(decoded.record.clone());
    for (family, qualifier, value) in &cells {
        let cell =
            Cell { row: &key.row, family, qualifier, timestamp: 1, kind: CellKind::Put, value };
        decoder.cell(&cell, &mut keep).unwrap();
    }
    decoder.end_row(&key.row, &mut keep).unwrap();
    assert_eq!(found.len(), 1);
    for (field, value) in design.fields().iter().zip(record) {
        drop(field.display(value).to_string());
        if order.holds(field.index()) && field.stored() != Stored::Timestamp {
            assert_eq!(found[0][field.index()], *value, "{}", field.name());
        }
    }
}
