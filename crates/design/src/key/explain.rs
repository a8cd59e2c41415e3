//! What the bytes of one key part stand for, for people to read.

use rowhouse_types::{Clock, HOUR_MS, Period, Value};

use super::{Numbering, Scalar, Segment, Term};
use crate::field::Field;
use crate::record::Record;

impl Segment {
    /// The meaning of a segment's `body`, which is its bytes without the trailer: a field's value,
    /// the number of a bucket or a day of a cycle, or a period as queries print it.
    ///
    /// `None` for a literal, a digest or a slice, and for bytes that no record gives.
    pub fn explain(&self, body: &[u8], fields: &[Field]) -> Option<Value<'static>> {
        let mut scratch = Vec::new();
        if let Some(field) = self.term.whole_field() {
            let mut record = Record::new(fields.len());
            self.recover(body, &mut scratch, &mut record)?;
            return Some(record[field].clone());
        }
        match (&self.term, self.read(body, &mut scratch)?) {
            (_, Scalar::Missing) => Some(Value::Missing),
            (
                Term::Period(field, clock, numbering @ (Numbering::Count | Numbering::Label)),
                Scalar::Number(n),
            ) => {
                let period = clock.period();
                let n = i64::try_from(n).ok()?;
                let number = match numbering {
                    Numbering::Label => period.number_of_label(n)?,
                    _ => local_number(clock, n, &fields[field.index])?,
                };
                scratch.clear();
                period.print(number, &mut scratch);
                String::from_utf8(scratch).ok().map(Value::from)
            }
            (_, Scalar::Number(n)) => n.try_into().ok().map(Value::Int),
            (_, Scalar::Bytes) => None,
        }
    }
}

/// Hours, minutes and seconds are counted as they pass, and the field's clocks must be asked.
fn local_number(clock: &Clock, count: i64, field: &Field) -> Option<i64> {
    let period = clock.period();
    if period <= Period::Day {
        return Some(count);
    }
    let start = period.start(count);
    let shift = if clock.ignores_whole_hours() {
        field.zone().offset_ms(start).rem_euclid(HOUR_MS)
    } else {
        0
    };
    period.number_of(&Value::DateTime(start - shift), field.zone())
}
