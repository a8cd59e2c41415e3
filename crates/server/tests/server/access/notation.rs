//! One way to write the messages of Protocol Buffers and of Thrift: `1:'text' 2:7 3:7L 4:true 5{…} 6[…]`.

use std::iter::Peekable;
use std::str::Chars;

pub(super) enum Value {
    Text(String),
    Int(i64),
    Long(i64),
    Flag(bool),
    Record(Vec<(u8, Value)>),
    List(Vec<Value>),
}

pub(super) fn parse(fields: &str) -> Value {
    value(&mut format!("{{{fields}}}").chars().peekable())
}

fn value(text: &mut Peekable<Chars<'_>>) -> Value {
    let word = |text: &mut Peekable<Chars<'_>>, is_in: fn(&char) -> bool| {
        String::from_iter(std::iter::from_fn(|| text.next_if(is_in)))
    };
    let goes_on = |text: &mut Peekable<Chars<'_>>, end| {
        word(text, |it| *it == ' ');
        text.next_if_eq(&end).is_none()
    };
    text.next_if_eq(&':');
    match text.next_if(|it| "'{[".contains(*it)) {
        Some('\'') => Value::Text(text.take_while(|it| *it != '\'').collect()),
        Some('{') => {
            let field = || {
                goes_on(text, '}')
                    .then(|| (word(text, char::is_ascii_digit).parse().unwrap(), value(text)))
            };
            Value::Record(std::iter::from_fn(field).collect())
        }
        Some(_) => {
            Value::List(std::iter::from_fn(|| goes_on(text, ']').then(|| value(text))).collect())
        }
        None => match &*word(text, char::is_ascii_alphanumeric) {
            "true" => Value::Flag(true),
            long if long.ends_with('L') => Value::Long(long[..long.len() - 1].parse().unwrap()),
            int => Value::Int(int.parse().unwrap()),
        },
    }
}

pub(super) fn varint(number: u64) -> Vec<u8> {
    match number {
        ..0x80 => vec![number as u8],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

impl Value {
    /// Behind its length, unless it is a number.
    pub(super) fn protobuf(&self) -> Vec<u8> {
        let field = |(tag, value): &(u8, Self)| {
            let kind = if matches!(value, Self::Int(_)) { 0 } else { 2 };
            [vec![tag << 3 | kind], value.protobuf()].concat()
        };
        let bytes = match self {
            Self::Int(number) => return varint(*number as u64),
            Self::Text(text) => text.clone().into_bytes(),
            Self::Record(fields) => fields.iter().flat_map(field).collect(),
            _ => panic!("only Thrift has that"),
        };
        [varint(bytes.len() as u64), bytes].concat()
    }

    /// Its type and its bytes, in the binary protocol.
    pub(super) fn thrift(&self) -> (u8, Vec<u8>) {
        let counted = |count: usize, bytes: &[u8]| [&(count as u32).to_be_bytes(), bytes].concat();
        match self {
            Self::Flag(flag) => (2, vec![u8::from(*flag)]),
            Self::Int(number) => (8, (*number as i32).to_be_bytes().into()),
            Self::Long(number) => (10, number.to_be_bytes().into()),
            Self::Text(text) => (11, counted(text.len(), text.as_bytes())),
            Self::Record(fields) => {
                let fields = fields.iter().map(|(id, value)| (id, value.thrift()));
                let bytes =
                    fields.flat_map(|(id, (kind, bytes))| [vec![kind, 0, *id], bytes].concat());
                (12, bytes.chain([0]).collect())
            }
            Self::List(items) => {
                let bytes = Vec::from_iter(items.iter().flat_map(|item| item.thrift().1));
                (15, [vec![items[0].thrift().0], counted(items.len(), &bytes)].concat())
            }
        }
    }
}
