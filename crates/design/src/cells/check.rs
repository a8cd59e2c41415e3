//! Whether rows and cells that others wrote fit the design.

use rowhouse_model::{Cell, Escaped};

use super::{DecodeError, Decoded, KeyOrder, RecordKey};
use crate::FieldExt;
use crate::field::Field;

impl KeyOrder {
    /// Whether rows that do not fit are passed over, where they would fail a read.
    pub fn ignores_misfits(&self) -> bool {
        self.ignores_misfits
    }

    /// Whether a row's key alone gives every field that the key names, so that no cell can contradict it.
    pub fn has_plain_key(&self) -> bool {
        let has_cell = |field: usize| {
            self.columns.iter().any(|column| column.field().is_some_and(|it| it.index() == field))
        };
        !self.is_wide()
            && !self.has_unique()
            && self.key_fields.iter().all(|&field| self.row.holds_whole(field) && !has_cell(field))
    }

    /// Whether every row is a record whose key and cells each fit by themselves.
    pub fn is_self_evident(&self) -> bool {
        self.has_plain_key() && !self.fields.iter().any(Field::is_required)
    }

    /// Refuses a value that is not of its column's field.
    ///
    /// # Errors
    /// With the column and the field.
    pub fn check_cell(&self, cell: &Cell<'_>) -> Result<(), DecodeError> {
        let Some((_, name)) = self.split_qualifier(cell.qualifier) else { return Ok(()) };
        let Some(field) = self.column_at(cell.family, name).and_then(|at| self.columns[at].field())
        else {
            return Ok(());
        };
        let value = field.read_cell(cell.value).ok_or_else(|| misread(cell, field))?;
        check_listed(cell.row, field, &value)
    }

    /// The place of a column among [`columns`](Self::columns).
    #[inline]
    pub fn column_at(&self, family: &[u8], name: &[u8]) -> Option<usize> {
        let place = |column: &super::Column| {
            (&column.family[..], &column.qualifier[..]).cmp(&(family, name))
        };
        self.columns.binary_search_by(place).ok()
    }

    /// Refuses a key that the values which it holds do not give.
    ///
    /// # Errors
    /// As [`check_record`](Self::check_record).
    pub fn check_key(&self, found: &Decoded<'_>) -> Result<(), DecodeError> {
        self.check(found, false)
    }

    /// Refuses a record that lacks a required value, or is not under the key that its values give.
    ///
    /// # Errors
    /// With the part or the field that is at fault.
    pub fn check_record(&self, found: &Decoded<'_>) -> Result<(), DecodeError> {
        self.check(found, self.name.is_none())
    }

    fn check(&self, found: &Decoded<'_>, is_whole: bool) -> Result<(), DecodeError> {
        let Decoded { row, column, record, .. } = *found;
        let mut values = self.fields.iter().zip(record.iter());
        values.try_for_each(|(field, value)| check_listed(row, field, value))?;
        let lacking =
            self.fields.iter().find(|it| it.is_required() && record[it.index()].is_missing());
        if let Some(field) = lacking.filter(|_| is_whole) {
            return Err(DecodeError::new(row, format!("`{}` is required", field.name())));
        }
        let mut key = RecordKey::default();
        self.encode_key(record, record.unique, &mut key)
            .map_err(|error| DecodeError::new(row, error.to_string()))?;
        let is_placed = key.row == row || self.row.placements(&key.row).iter().any(|it| it == row);
        let (parts, found, built) = match is_placed {
            true if key.column == column => return Ok(()),
            true => (&self.column, column, &key.column),
            false => (&self.row, row, &key.row),
        };
        let mut pairs = parts.cut(found).zip(parts.cut(built));
        let wrong = pairs.find(|((_, own), (_, due))| found[own.clone()] != built[due.clone()]);
        let reason = match wrong {
            Some(((part, own), (_, due))) => format!(
                "its `{}` is {}, and its values give {}",
                part.label,
                Escaped(&found[own]),
                Escaped(&built[due])
            ),
            None => format!("its values give the key {}", Escaped(built)),
        };
        Err(DecodeError::new(row, reason))
    }
}

fn check_listed(
    row: &[u8],
    field: &Field,
    value: &rowhouse_types::Value<'_>,
) -> Result<(), DecodeError> {
    if field.values().is_none() || value.is_missing() {
        return Ok(());
    }
    field.convert(value.as_ref()).map(drop).map_err(|error| {
        DecodeError::new(row, format!("`{}` is {}: {error}", field.name(), field.display(value)))
    })
}

#[cold]
pub(super) fn misread(cell: &Cell<'_>, field: &Field) -> DecodeError {
    let family = Escaped(cell.family);
    let qualifier = Escaped(cell.qualifier);
    let value = Escaped(&cell.value[..cell.value.len().min(40)]);
    let reason = format!(
        "{family}:{qualifier} holds \"{value}\", which is no {} for `{}`; check the field's type and `stored`",
        field.ty(),
        field.name()
    );
    DecodeError::new(cell.row, reason)
}
