//! Makes Arrow's arrays, value by value or from the columns of grids.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, BinaryViewArray, BooleanArray, BooleanBufferBuilder, Date32Array,
    Decimal128Array, Int64Array, NullArray, StringViewArray, make_array, make_view,
};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use rowhouse_design::{Field, FieldExt, Stored};
use rowhouse_model::Grid;
use rowhouse_types::{DAY_MS, Type, TypeExt, Value, ValueExt};

use super::columns::{Form, packed};

/// Gathers one array after another.
pub(super) struct Builder {
    ty: DataType,
    form: Form,
    /// Of these two, the form decides which has the values.
    pub words: Vec<i64>,
    wide: Vec<i128>,
    /// What views point into.
    bytes: Vec<u8>,
    /// The places of the missing values, in no order.
    pub absent: Vec<u32>,
    /// The length of the text that was read last from a grid.
    width: usize,
    codes: Vec<u32>,
    slots: Vec<Option<i128>>,
}

impl Builder {
    /// For a [`usual`] type that is not foreign.
    pub(super) fn new(ty: &DataType) -> Builder {
        let form = Form::of(ty).unwrap_or(Form::Null);
        let (words, wide, bytes, absent, width, codes, slots) = Default::default();
        Builder { ty: ty.clone(), form, words, wide, bytes, absent, width, codes, slots }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        if self.form.is_wide() { self.wide.len() } else { self.words.len() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.words) + size_of_val(&*self.wide)
    }

    /// The value as it is stored, if the type holds it exactly. A missing one has no such form.
    #[inline]
    fn slot(&mut self, value: &Value<'_>) -> Option<i128> {
        Some(match (self.form, value) {
            (Form::Int, Value::Int(n)) | (Form::Time(3), Value::DateTime(n)) => (*n).into(),
            (Form::Text, Value::Text(text)) => self.view(text.as_bytes()),
            (Form::Float, Value::Float(x)) => (x.to_bits() as i64).into(),
            (Form::Decimal(scale), Value::Decimal(own)) if own.scale() == scale => own.units(),
            (Form::Number, Value::Int(n)) => packed(*n as f64, Some(*n)),
            _ => return self.rarer_slot(value),
        })
    }

    fn rarer_slot(&mut self, value: &Value<'_>) -> Option<i128> {
        let form = self.form;
        let mut converted = |ty: Type| ty.convert_number(value).and_then(|own| self.slot(&own));
        Some(match (form, value) {
            (Form::Bytes, Value::Bytes(bytes)) => self.view(bytes),
            (Form::Date, Value::Date(days)) => (*days).into(),
            (Form::Number, Value::Float(x)) => packed(*x, None),
            (Form::Nanos, Value::DateTime(_) | Value::FineDateTime(_)) => value.nanos()?,
            (Form::Time(digits), Value::DateTime(_) | Value::FineDateTime(_)) => {
                let (nanos, step) = (value.nanos()?, 10i128.pow(9 - u32::from(digits)));
                i64::try_from(nanos / step).ok().filter(|_| nanos % step == 0)?.into()
            }
            (Form::Bool, _) => Type::Bool.convert_number(value)?.ordinal()?,
            (Form::Int, _) => converted(Type::Int)?,
            (Form::Float, _) => converted(Type::Float)?,
            (Form::Decimal(scale), _) => converted(Type::Decimal(scale))?,
            _ => return None,
        })
    }

    #[inline]
    fn view(&mut self, bytes: &[u8]) -> i128 {
        let view = make_view(bytes, 0, self.bytes.len() as u32);
        if bytes.len() > 12 {
            self.bytes.extend_from_slice(bytes);
        }
        view as i128
    }

    /// Says whether the type holds the value.
    #[inline]
    pub(super) fn push(&mut self, value: &Value<'_>) -> bool {
        self.repeat(value, 1)
    }

    #[inline]
    pub(super) fn repeat(&mut self, value: &Value<'_>, times: usize) -> bool {
        let start = self.len();
        let slot = match value {
            Value::Missing => {
                self.absent.extend(start as u32..(start + times) as u32);
                0
            }
            _ => match self.slot(value) {
                Some(slot) => slot,
                None => return false,
            },
        };
        match (self.form.is_wide(), times) {
            (true, 1) => self.wide.push(slot),
            (false, 1) => self.words.push(slot as i64),
            (true, _) => self.wide.resize(start + times, slot),
            (false, _) => self.words.resize(start + times, slot as i64),
        }
        true
    }

    /// Appends a field's cells in the rows of a grid. Says whether they all fit.
    pub(super) fn extend(&mut self, grid: &dyn Grid, field: &Field, qualifier: &[u8]) -> bool {
        let start = self.len();
        let numbers = |width| grid.numbers(qualifier, width, &mut self.words, &mut self.absent);
        if word_bytes(field).is_some_and(numbers) {
            return self.are_values(start);
        }
        let is_text = field.ty() == Type::Text && self.form == Form::Text;
        if is_text && self.extend_short(grid, qualifier) {
            return true;
        }
        let mut codes = std::mem::take(&mut self.codes);
        self.slots.clear();
        let fits = grid.values(qualifier, &mut codes, &mut |bytes| {
            let slot = match bytes {
                [_, ..] if is_text && bytes.is_ascii() => {
                    self.width = bytes.len();
                    Some(Some(self.view(bytes)))
                }
                _ => field.read_cell(bytes).and_then(|value| match value {
                    Value::Missing => Some(None),
                    value => self.slot(&value).map(Some),
                }),
            };
            slot.map(|slot| self.slots.push(slot)).is_some()
        });
        self.gather(&codes);
        self.codes = codes;
        fits
    }

    /// A grid packs short texts of one length as numbers, from which a shift makes their views.
    fn extend_short(&mut self, grid: &dyn Grid, qualifier: &[u8]) -> bool {
        let (width, start, absent) = (self.width, self.wide.len() as u32, self.absent.len());
        if !(1..=8).contains(&width)
            || !grid.numbers(qualifier, width, &mut self.words, &mut self.absent)
        {
            return false;
        }
        let text = |word: i64| ((word as u64) << (64 - 8 * width)).swap_bytes();
        let is_ascii =
            text(self.words.iter().fold(0, |all, word| all | word)).to_le_bytes().is_ascii();
        if is_ascii {
            self.wide.extend(
                self.words.iter().map(|&word| i128::from(text(word)) << 32 | width as i128),
            );
            self.absent[absent..].iter_mut().for_each(|place| *place += start);
        } else {
            self.absent.truncate(absent);
        }
        self.words.clear();
        is_ascii
    }

    /// Appends for each code that one of the slots, or a missing value if there is none.
    fn gather(&mut self, codes: &[u32]) {
        let (start, slots, absent) = (self.len() as u32, &self.slots, &mut self.absent);
        let picked = codes.iter().zip(start..).map(|(&code, place)| {
            slots.get(code as usize).copied().flatten().unwrap_or_else(|| {
                absent.push(place);
                0
            })
        });
        match self.form.is_wide() {
            true => self.wide.extend(picked),
            false => self.words.extend(picked.map(|slot| slot as i64)),
        }
    }

    /// Whether the words from `start` on, which came as they were stored, all stand for values.
    fn are_values(&self, start: usize) -> bool {
        let words = &self.words[start..];
        match self.form {
            Form::Int => true,
            Form::Float => words.iter().all(|&bits| is_usual(f64::from_bits(bits as u64))),
            form => form.holds(words.iter().fold([0, 0], |[a, b], &n| [a.min(n), b.max(n)])),
        }
    }

    /// No time from `start` on is before this instant. A missing one counts as 1970.
    pub(super) fn earliest(&self, start: usize) -> Option<i64> {
        let least = *self.words.get(start..)?.iter().min()?;
        match self.form {
            Form::Date => Some(least * DAY_MS),
            Form::Time(digits) => Some(least.div_euclid(10i64.pow(u32::from(digits) - 3))),
            _ => None,
        }
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.words.truncate(len);
        self.wide.truncate(len);
        self.absent.retain(|&place| (place as usize) < len);
    }

    pub(super) fn finish(&mut self) -> Result<ArrayRef> {
        let len = self.len();
        let nulls = (!self.absent.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(len);
            present.append_n(len, true);
            self.absent.drain(..).for_each(|place| present.set_bit(place as usize, false));
            NullBuffer::new(present.finish())
        });
        let (words, wide) = (renewed(&mut self.words), Buffer::from_vec(renewed(&mut self.wide)));
        if u32::try_from(self.bytes.len()).is_err() {
            return exec_err!("the texts of one batch of rows take over 4 GiB");
        }
        let bytes = vec![Buffer::from_vec(renewed(&mut self.bytes))];
        Ok(match self.form {
            Form::Null => Arc::new(NullArray::new(len)),
            Form::Bool => {
                Arc::new(BooleanArray::new(words.iter().map(|&n| n != 0).collect(), nulls))
            }
            Form::Date => {
                Arc::new(Date32Array::new(words.iter().map(|&n| n as i32).collect(), nulls))
            }
            #[expect(unsafe_code, reason = "checking each text again takes a third of a scan")]
            Form::Text => {
                // SAFETY: `wide` and `bytes` are private to this file. Each view is 0, or was made here
                // of a `str` or of ASCII that lies within it or in `bytes`, whose offsets have not wrapped.
                Arc::new(unsafe { StringViewArray::new_unchecked(wide.into(), bytes, nulls) })
            }
            Form::Bytes => Arc::new(BinaryViewArray::try_new(wide.into(), bytes, nulls)?),
            form if form.is_wide() => {
                Arc::new(Decimal128Array::new(wide.into(), nulls).with_data_type(self.ty.clone()))
            }
            _ => {
                let data = Int64Array::new(words.into(), nulls).into_data().into_builder();
                make_array(data.data_type(self.ty.clone()).build()?)
            }
        })
    }
}

/// The width of a field's cells, if they are Arrow's values with their bytes the other way round.
fn word_bytes(field: &Field) -> Option<usize> {
    match field.ty() {
        _ if field.stored() != Stored::Java => None,
        Type::Int | Type::Float | Type::DateTime | Type::FineDateTime(6) => Some(8),
        Type::Int32 | Type::Date => Some(4),
        Type::Int16 => Some(2),
        _ => None,
    }
}

/// Whether a float is one that a field can have.
pub(super) fn is_usual(x: f64) -> bool {
    !(x.is_nan() || x == 0.0 && x.is_sign_negative())
}

/// Leaves room for as many again.
fn renewed<T>(items: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(items, Vec::with_capacity(items.len() + items.len() / 32))
}
