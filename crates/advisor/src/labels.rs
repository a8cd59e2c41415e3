//! What the bytes of a key mean, in words.

use std::ops::Range;

use rowhouse_design::parts::{Numbering, Segment, Term};
use rowhouse_design::{Design, DesignExt, KeyOrder};
use rowhouse_model::{Cell, Escaped, TableName};
use rowhouse_table::{Catalog, Result, Role, RoleExt};
use rowhouse_types::Value;

use crate::words::{readable_key, wall_clock};

/// Reads the keys of one table of a store: as field values if a design describes them, and else as
/// bytes.
#[derive(Clone, Debug, Default)]
pub struct KeyLabels(Option<(Design, usize)>);

impl KeyLabels {
    /// For a table, a copy or a period.
    ///
    /// # Errors
    /// If there is no such table, or its design cannot be read.
    pub fn of(db: &Catalog, table: &TableName) -> Result<KeyLabels> {
        let role = |name: &TableName| Role::of(&db.store().table(name)?.descriptor);
        let role = match role(table)? {
            // A part whose owner is gone is a table like any other.
            Role::PartOf(owner) => role(&owner).unwrap_or(Role::Plain),
            own => own,
        };
        let Role::Designed(design) = role else { return Ok(KeyLabels(None)) };
        let holds = |order: &KeyOrder| {
            order.table() == table
                || design.table_per().is_some_and(|per| per.period_of_table(order, table).is_some())
        };
        Ok(KeyLabels(design.orders().iter().position(holds).map(|order| (design, order))))
    }

    pub(crate) fn under(design: &Design, order: usize) -> KeyLabels {
        KeyLabels(Some((design.clone(), order)))
    }

    /// The design, and the one of its key orders that the table holds.
    pub fn order(&self) -> Option<(&Design, &KeyOrder)> {
        self.0.as_ref().map(|(design, order)| (design, &design.orders()[*order]))
    }

    /// The meaning of as many parts as `row` has whole.
    pub fn label(&self, row: &[u8]) -> String {
        self.parts(row).join(", ")
    }

    /// Labels for ascending keys, each with just the parts that tell it from its neighbours.
    pub fn places(&self, rows: &[&[u8]]) -> Vec<String> {
        let parts: Vec<Vec<String>> = rows.iter().map(|row| self.parts(row)).collect();
        let shared = |index: usize| match parts.get(index..index + 2) {
            Some([a, b]) => a.iter().zip(b).take_while(|(a, b)| a == b).count(),
            _ => 0,
        };
        let place = |(index, own): (usize, &Vec<String>)| {
            let needed = 1 + shared(index).max(index.checked_sub(1).map_or(0, shared));
            own[..needed.min(own.len())].join(", ")
        };
        parts.iter().enumerate().map(place).collect()
    }

    /// A cell's column and value, if the design has a field for it. In a wide row the column is
    /// followed by the rest of its record's key.
    pub fn cell(&self, cell: &Cell<'_>) -> Option<(String, String)> {
        let (design, order) = self.order()?;
        let (key, name) = order.split_qualifier(cell.qualifier)?;
        let mut columns = order.columns().iter();
        let column = columns.find(|own| own.family() == cell.family && own.qualifier() == name)?;
        let value = column.field()?.display(&column.decode(cell.value)?).to_string();
        let parts =
            order.column_key().cut(key).map(|(segment, place)| part(design, segment, key, place));
        let name = format!("{}:{}", Escaped(cell.family), Escaped(name));
        Some((std::iter::once(name).chain(parts).collect::<Vec<_>>().join(", "), value))
    }

    /// Whether a cell only says that its record is there.
    pub fn is_marker(&self, cell: &Cell<'_>) -> bool {
        let name = self.order().and_then(|(_, order)| order.split_qualifier(cell.qualifier));
        cell.value.is_empty() && name.is_some_and(|(_, name)| name.is_empty())
    }

    fn parts(&self, row: &[u8]) -> Vec<String> {
        let parts = self.order().into_iter().flat_map(|(design, order)| {
            order.row_key().cut(row).map(move |(segment, place)| part(design, segment, row, place))
        });
        match parts.collect::<Vec<_>>() {
            _ if row.is_empty() => vec!["(the start)".to_owned()],
            parts if parts.is_empty() => vec![readable_key(row)],
            parts => parts,
        }
    }
}

fn part(design: &Design, segment: &Segment, row: &[u8], place: Range<usize>) -> String {
    let fields = design.fields();
    let body = &row[place.start..place.end - segment.trailer.len()];
    let zone = segment.term.fields().next().map(|field| fields[field].zone().clone());
    match segment.explain(body, fields) {
        Some(value) if value.is_missing() => "(missing)".to_owned(),
        Some(Value::DateTime(time)) => wall_clock(time, &zone.unwrap_or_default()),
        Some(Value::FineDateTime(time)) => wall_clock(time.millis(), &zone.unwrap_or_default()),
        Some(value) => {
            let kind = if segment.term.buckets().is_some() { "bucket " } else { "" };
            format!("{kind}{}", value.display(&zone.unwrap_or_default()))
        }
        None if body.iter().all(u8::is_ascii_graphic) => {
            Escaped(&body[..body.len().min(8)]).to_string()
        }
        None => hex::encode(&body[..body.len().min(3)]),
    }
}

/// What a part of a key is there for.
pub(crate) fn purpose(segment: &Segment) -> &'static str {
    match &segment.term {
        Term::Salt(_) => {
            "a number computed from the rest of the key, which deals records evenly over the servers"
        }
        Term::Bucket(..) => {
            "a number computed from these fields, which spreads their values over the servers and keeps each together"
        }
        Term::Unique { .. } => {
            "a digest and a count, which keep records apart that are otherwise alike"
        }
        Term::Digest(..) => "a digest, which gives every value the same length and an even spread",
        Term::Period(_, _, Numbering::Cycle(_)) => {
            "the day on a cycle, which reuses the keys of expired days"
        }
        Term::Period(..) => "keeps the records of one period together",
        Term::ReversedText(_) | Term::ReversedDigits(..) => {
            "the value backwards, which puts the end that varies in front"
        }
        _ if segment.descending => {
            "sorts from the highest down, so the newest or largest come first"
        }
        _ => "sorts by this field, so records with the same value lie together",
    }
}
