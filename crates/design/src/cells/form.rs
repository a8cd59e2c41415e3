//! The bytes of a value in a cell. A missing value has no cell, and an empty cell is missing.

use rowhouse_types::{DAY_MS, Type, Value, ValueError, ValueExt, parse_as, push_java, read_java};

use crate::FieldExt;
use crate::field::{Field, Stored};

impl Field {
    /// Appends the cell of a present value.
    #[inline(always)]
    pub(super) fn write_cell(
        &self,
        value: &Value<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), ValueError> {
        match (self.stored(), self.ty(), value) {
            (Stored::Java, Type::Int, Value::Int(n)) => out.extend(n.to_be_bytes()),
            _ => return self.write_rarer_cell(value, out),
        }
        Ok(())
    }

    fn write_rarer_cell(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<(), ValueError> {
        match self.stored() {
            Stored::Java | Stored::Timestamp => push_java(self.ty(), value, out),
            Stored::Text => value.print(self.zone(), out),
            Stored::Foreign(foreign) => foreign
                .write_cell(value, out)
                .ok_or_else(|| ValueError::new("a value that the field's `stored` holds"))?,
            Stored::Formatted => out.extend_from_slice(self.formatted(value)?.as_bytes()),
        }
        Ok(())
    }

    fn formatted(&self, value: &Value<'_>) -> Result<String, ValueError> {
        let format = self.time_format();
        let text = match *value {
            Value::Date(days) if format.unix_digits().is_some() => {
                let start = format.zone.first_showing(i64::from(days) * DAY_MS);
                Value::DateTime(start).nanos().and_then(|nanos| format.write(nanos, 0))
            }
            Value::Date(_) => value.nanos().and_then(|nanos| format.write(nanos, 0)),
            _ => {
                let time = value.nanos().zip(value.instant());
                time.and_then(|(nanos, instant)| {
                    format.write(nanos, self.zone().offset_ms(instant))
                })
            }
        };
        let survives = |text: &String| self.read_cell(text.as_bytes()).as_ref() == Some(value);
        text.filter(survives).ok_or_else(|| {
            ValueError::new("a time that the field's `format` can store without loss")
        })
    }

    /// Reads a cell; `None` if it holds no value of this field.
    #[inline]
    #[doc(hidden)]
    pub fn read_cell<'a>(&self, bytes: &'a [u8]) -> Option<Value<'a>> {
        match self.stored() {
            _ if bytes.is_empty() => Some(Value::Missing),
            Stored::Java | Stored::Timestamp => read_java(self.ty(), bytes),
            Stored::Foreign(foreign) => foreign.read_cell(self.ty(), bytes),
            Stored::Formatted => {
                parse_as(self.ty(), self.time_format(), str::from_utf8(bytes).ok()?).ok()
            }
            Stored::Text => {
                parse_as(self.ty(), &self.time_format().iso(), str::from_utf8(bytes).ok()?).ok()
            }
        }
    }
}
