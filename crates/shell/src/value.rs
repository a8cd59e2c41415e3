//! Ruby's values, as far as commands take and return them.

use std::fmt::{self, Display, Write};

use rowhouse_model::{Bytes, TableName};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Nil,
    Bool(bool),
    Integer(i64),
    Float(f64),
    /// A string or a symbol.
    Text(Bytes),
    List(Vec<Value>),
    /// In the order written.
    Hash(Vec<(String, Value)>),
    /// What `get_table` returns.
    Table(TableName),
}

impl Value {
    pub(crate) fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string().into())
    }

    pub(crate) fn texts(texts: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::List(texts.into_iter().map(Self::text).collect())
    }

    /// Ruby's `to_s`.
    pub(crate) fn to_bytes(&self) -> Bytes {
        match self {
            Self::Nil => Bytes::new(),
            Self::Text(bytes) => bytes.clone(),
            other => other.to_string().into(),
        }
    }

    /// Whether it nests no deeper than `levels`, and has no more than `bytes`, which it takes from those.
    pub(crate) fn fits(&self, levels: usize, bytes: &mut usize) -> bool {
        let own = size_of::<Self>() + if let Self::Text(text) = self { text.len() } else { 0 };
        let Some(left) = bytes.checked_sub(own) else { return false };
        *bytes = left;
        let fits = |inner: &Self| levels > 0 && inner.fits(levels - 1, bytes);
        match self {
            Self::List(items) => items.iter().all(fits),
            Self::Hash(pairs) => pairs.iter().map(|(_, value)| value).all(fits),
            _ => true,
        }
    }

    /// Lists within lists as one, without their `nil`s.
    pub(crate) fn flatten(self) -> Vec<Self> {
        match self {
            Self::Nil => Vec::new(),
            Self::List(values) => values.into_iter().flat_map(Self::flatten).collect(),
            value => vec![value],
        }
    }
}

/// Ruby's `inspect`.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: Vec<String>| parts.join(", ");
        match self {
            Self::Nil => f.write_str("nil"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) => f.write_str(&float(*number)),
            Self::Text(bytes) => quote(bytes, f),
            Self::List(values) => {
                write!(f, "[{}]", joined(values.iter().map(Self::to_string).collect()))
            }
            Self::Hash(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| format!("{key:?}=>{value}"));
                write!(f, "{{{}}}", joined(pairs.collect()))
            }
            Self::Table(name) => write!(f, "Hbase::Table - {name}"),
        }
    }
}

fn quote(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_char('"')?;
    for chunk in bytes.utf8_chunks() {
        chunk.valid().chars().try_for_each(|c| match c {
            '"' | '\\' | '\n' | '\t' | '\r' => c.escape_default().fmt(f),
            _ if c.is_control() => write!(f, "\\u{:04X}", u32::from(c)),
            _ => f.write_char(c),
        })?;
        chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02X}"))?;
    }
    f.write_char('"')
}

fn float(number: f64) -> String {
    if number.is_infinite() {
        return if number < 0.0 { "-Infinity" } else { "Infinity" }.to_owned();
    }
    let text = format!("{number:?}");
    let Some((digits, power)) = text.split_once('e') else { return text };
    let Ok(power) = power.parse::<i32>() else { return text };
    format!("{digits}{}e{power:+03}", if digits.contains('.') { "" } else { ".0" })
}
