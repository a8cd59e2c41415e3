//! Values. What one means, and how it prints, depends on the type of the expression that gave it.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Values of one type are ordered as in PostgreSQL under the collation `C`, with null last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Value {
    Bool(bool),
    /// Integers, OIDs, and times in microseconds since 1970.
    Int(i64),
    /// Floats, and `numeric`.
    Float(Float),
    Text(Arc<str>),
    /// The elements or a record's fields, and the subscript of the first.
    Array(Arc<[Value]>, i32),
    Null,
}

pub(crate) type Row = Arc<[Value]>;

/// The accessors give an empty value for null, and for other kinds, which binding rules out.
impl Value {
    pub(crate) fn array<T: Into<Value>>(elements: impl IntoIterator<Item = T>) -> Value {
        Value::Array(elements.into_iter().map(Into::into).collect(), 1)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub(crate) fn present(&self) -> Option<&Value> {
        (!self.is_null()).then_some(self)
    }

    pub(crate) fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    pub(crate) fn int(&self) -> i64 {
        if let Value::Int(int) = self { *int } else { 0 }
    }

    pub(crate) fn float(&self) -> f64 {
        if let Value::Float(float) = self { float.0 } else { self.int() as f64 }
    }

    pub(crate) fn text(&self) -> &str {
        if let Value::Text(text) = self { text } else { "" }
    }

    pub(crate) fn elements(&self) -> &[Value] {
        if let Value::Array(elements, _) = self { elements } else { &[] }
    }

    /// The subscripts of an array's elements.
    pub(crate) fn subscripts(&self) -> std::ops::Range<i64> {
        let first = if let Value::Array(_, first) = self { i64::from(*first) } else { 1 };
        first..first + self.elements().len() as i64
    }

    /// The bytes that it holds, were nothing shared.
    pub(crate) fn size(&self) -> usize {
        size_of::<Value>() + self.text().len() + size(self.elements())
    }
}

pub(crate) fn size(values: &[Value]) -> usize {
    values.iter().map(Value::size).sum()
}

macro_rules! value_from {
    ($($from:ty: $name:ident => $value:expr,)+) => {$(
        impl From<$from> for Value {
            fn from($name: $from) -> Value {
                $value
            }
        }
    )+};
}

value_from! {
    bool: bool => Value::Bool(bool),
    i32: int => Value::Int(int.into()),
    u32: int => Value::Int(int.into()),
    i64: int => Value::Int(int),
    usize: int => Value::Int(int as i64),
    // Adding zero turns -0 into 0, which it equals.
    f64: float => Value::Float(Float(if float.is_nan() { f64::NAN } else { float + 0.0 })),
    &str: text => Value::Text(text.into()),
    String: text => Value::Text(text.into()),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

/// A float that can be sorted and hashed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Float(f64);

impl Ord for Float {
    fn cmp(&self, other: &Float) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Float {
    fn partial_cmp(&self, other: &Float) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Float) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Float {}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
