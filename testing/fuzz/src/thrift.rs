//! Thrift's transports and protocols, and both services.
//!
//! An input is the service, `1` or `2`, and then calls in the [notation].

use crate::notation::{Fields, Value};
use crate::{Target, connection, notation};

pub(crate) const TARGET: Target = Target { name: "thrift", seeds, run };

fn seeds() -> Vec<Vec<u8>> {
    let files = [
        (b"1", include_str!("../seeds/thrift1.txt")),
        (b"2", include_str!("../seeds/thrift2.txt")),
    ];
    let of_service = |(service, file): (&'static [u8; 1], _)| {
        connection::seeds(file, spell).into_iter().map(move |seed| [service, &seed[..]].concat())
    };
    files.into_iter().flat_map(of_service).collect()
}

fn run(input: &[u8]) {
    let Some((service, calls)) = input.split_first() else { return };
    let protocol = if *service == b'1' { "thrift" } else { "thrift2" };
    connection::send(protocol, &connection::bytes(calls, spell));
}

/// In the binary protocol, and every other call in a frame.
fn spell(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for (number, (method, arguments)) in notation::calls(text).enumerate() {
        let mut call = [b"\x80\x01\0\x01", &sized(method)[..], b"\0\0\0\x07"].concat();
        put_fields(&mut call, &arguments);
        out.extend(if number % 2 == 0 { call } else { sized(&call) });
    }
    out
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn put_fields(out: &mut Vec<u8>, fields: &Fields) {
    for (id, value) in fields {
        out.push(kind(Some(value)));
        out.extend(id.to_be_bytes());
        put_value(out, value);
    }
    out.push(0);
}

fn kind(value: Option<&Value>) -> u8 {
    match value {
        Some(Value::Number(_, b'B')) => 2,
        Some(Value::Number(_, b'S')) => 6,
        Some(Value::Number(_, b'L')) => 10,
        Some(Value::Number(..)) => 8,
        Some(Value::Bytes(_)) | None => 11,
        Some(Value::Record(_)) => 12,
        Some(Value::Map(_)) => 13,
        Some(Value::List(_)) => 15,
    }
}

fn put_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Number(number, b'B') => out.push(*number as u8),
        Value::Number(number, b'S') => out.extend((*number as i16).to_be_bytes()),
        Value::Number(number, b'L') => out.extend(number.to_be_bytes()),
        Value::Number(number, _) => out.extend((*number as i32).to_be_bytes()),
        Value::Bytes(bytes) => out.extend(sized(bytes)),
        Value::Record(fields) => put_fields(out, fields),
        Value::List(items) | Value::Map(items) => {
            let width = if matches!(value, Value::Map(_)) { 2 } else { 1 };
            out.extend((0..width).map(|index| kind(items.get(index))));
            out.extend(((items.len() / width) as u32).to_be_bytes());
            items.iter().for_each(|item| put_value(out, item));
        }
    }
}
