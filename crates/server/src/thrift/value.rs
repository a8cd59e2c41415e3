//! Rust types as Thrift's values.

use rowhouse_hbase_proto::proto::Pair;
use rowhouse_model::{Attributes, Bytes};

use super::{Decoder, Kind, Writer};
use crate::gateway::fault::{Fault, Result};

pub(crate) trait Value: Sized {
    const KIND: Kind;

    fn decode(input: &mut Decoder<'_>) -> Result<Self>;

    fn encode(&self, out: &mut Writer<'_>);

    /// Reads a value that was sent as `kind`.
    #[inline]
    fn decode_sent(input: &mut Decoder<'_>, kind: Kind) -> Result<Self> {
        if kind == Self::KIND || (kind, Self::KIND) == (Kind::Set, Kind::List) {
            return Self::decode(input);
        }
        Err(Fault::illegal(format!("a value is of type {kind:?}, and must be {:?}", Self::KIND)))
    }
}

/// A struct's field or a call's argument: a value that must be there, or an `Option` of one.
pub(crate) trait Field: Sized {
    type Value: Value;

    /// `None` if it had to be there and is not.
    fn from_sent(value: Option<Self::Value>) -> Option<Self>;

    fn to_send(&self) -> Option<&Self::Value>;
}

impl<T: Value> Field for T {
    type Value = T;

    fn from_sent(value: Option<T>) -> Option<Self> {
        value
    }

    fn to_send(&self) -> Option<&T> {
        Some(self)
    }
}

impl<T: Value> Field for Option<T> {
    type Value = T;

    fn from_sent(value: Option<T>) -> Option<Self> {
        Some(value)
    }

    fn to_send(&self) -> Option<&T> {
        self.as_ref()
    }
}

/// Declares structs as `Name { id field: Type, … }`. Fields with other ids are skipped.
macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($id:literal $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        pub(crate) struct $name { $(pub(crate) $field: $type,)* }

        impl $crate::thrift::Value for $name {
            const KIND: $crate::thrift::Kind = $crate::thrift::Kind::Struct;

            fn decode(input: &mut $crate::thrift::Decoder<'_>) -> $crate::gateway::fault::Result<Self> {
                let mut last_id = 0;
                $(let mut $field = None::<<$type as $crate::thrift::Field>::Value>;)*
                while let Some(sent) = input.field(&mut last_id)? {
                    match last_id {
                        $($id => $field = Some($crate::thrift::Value::decode_sent(input, sent)?),)*
                        _ => input.skip(sent)?,
                    }
                }
                Ok(Self { $($field: $crate::thrift::Field::from_sent($field).ok_or_else(|| {
                    $crate::gateway::fault::Fault::illegal(concat!(
                        stringify!($name), " lacks its field ", $id, ", the ", stringify!($field)
                    ))
                })?,)* })
            }

            fn encode(&self, out: &mut $crate::thrift::Writer<'_>) {
                out.record(|out| {
                    $(if let Some(value) = $crate::thrift::Field::to_send(&self.$field) {
                        out.field($id, value);
                    })*
                });
            }
        }
    )*};
}
pub(crate) use structs;

macro_rules! scalars {
    ($($type:ty, $kind:ident, |$input:ident| $decode:expr, |$out:ident, $value:ident| $encode:expr;)*) => {$(
        impl Value for $type {
            const KIND: Kind = Kind::$kind;

            #[inline]
            fn decode($input: &mut Decoder<'_>) -> Result<Self> {
                Ok($decode)
            }

            #[inline]
            fn encode(&self, $out: &mut Writer<'_>) {
                let $value = self;
                $encode
            }
        }
    )*};
}

scalars! {
    bool, Bool, |input| input.bool()?, |out, truth| out.bool(*truth);
    u8, Byte, |input| input.byte()?, |out, byte| out.bytes.push(*byte);
    i16, I16, |input| input.int(2)? as i16, |out, number| out.int((*number).into(), 2);
    i32, I32, |input| input.int(4)? as i32, |out, number| out.int((*number).into(), 4);
    i64, I64, |input| input.int(8)?, |out, number| out.int(*number, 8);
    Bytes, Binary, |input| input.binary()?, |out, bytes| out.binary(bytes);
    String, Binary, |input| String::from_utf8_lossy(&input.binary()?).into(),
        |out, text| out.binary(text.as_bytes());
}

impl<T: Value> Value for Vec<T> {
    const KIND: Kind = Kind::List;

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let (kind, size) = input.list()?;
        let mut elements = Self::with_capacity(size.min(1024));
        for _ in 0..size {
            elements.push(T::decode_sent(input, kind)?);
        }
        Ok(elements)
    }

    fn encode(&self, out: &mut Writer<'_>) {
        out.begin_list(T::KIND, self.len());
        self.iter().for_each(|element| element.encode(out));
    }
}

/// A map whose keys are bytes or text, as all of HBase's are.
#[derive(Default)]
pub(crate) struct Map<V = Bytes>(pub(crate) Vec<(Bytes, V)>);

impl<V: Value> Value for Map<V> {
    const KIND: Kind = Kind::Map;

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let ([key, value], size) = input.map()?;
        let entry = |_| Ok((Bytes::decode_sent(input, key)?, V::decode_sent(input, value)?));
        (0..size).map(entry).collect::<Result<_>>().map(Self)
    }

    fn encode(&self, out: &mut Writer<'_>) {
        out.begin_map(Kind::Binary, V::KIND, self.0.len());
        for (key, value) in &self.0 {
            out.binary(key);
            value.encode(out);
        }
    }
}

impl Map {
    /// `None` for no attribute, as HBase sends it.
    pub(crate) fn of(attributes: &Attributes) -> Option<Self> {
        let entries = attributes.iter().map(|(name, value)| (name.clone(), value.clone()));
        Some(Self(entries.collect())).filter(|map| !map.0.is_empty())
    }

    pub(crate) fn attributes(map: Option<Self>) -> Attributes {
        map.unwrap_or_default().0.into_iter().collect()
    }

    pub(crate) fn pairs(map: Option<Self>) -> Vec<Pair> {
        map.unwrap_or_default().0.into_iter().map(|(name, value)| Pair { name, value }).collect()
    }
}
