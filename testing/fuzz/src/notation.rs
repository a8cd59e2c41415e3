//! Messages of Thrift and protobuf as text, in which whatever makes no sense is skipped.
//!
//! ```text
//! call   = NAME fields                     one to a line
//! fields = {[ID ":"] value}                without its id, a field has the next
//! value  = NUMBER [TYPE] | '"' BYTES '"' | "{" fields "}" | "[" {value} "]" | "<" {value value} ">"
//! ```
//! Bytes may be written `\xNN`. A type is a letter: `B`ool, `S`hort or `L`ong, and otherwise 32 bits.

use rowhouse_model::unescape;

pub(crate) enum Value {
    Number(i64, u8),
    Bytes(Vec<u8>),
    Record(Fields),
    List(Vec<Value>),
    Map(Vec<Value>),
}

pub(crate) type Fields = Vec<(u16, Value)>;

pub(crate) fn calls(text: &[u8]) -> impl Iterator<Item = (&[u8], Fields)> {
    text.split(|&byte| byte == b'\n')
        .map(|mut line| (take_while(&mut line, u8::is_ascii_alphanumeric), fields(&mut line)))
}

/// Up to any closing bracket.
pub(crate) fn fields(rest: &mut &[u8]) -> Fields {
    let mut found = Fields::new();
    let mut id = 1;
    let values = |rest: &mut &[u8]| fields(rest).into_iter().map(|(_, value)| value).collect();
    while let Some(&first) = rest.first() {
        let digits = take_while(rest, |byte| byte.is_ascii_digit() || *byte == b'-');
        let number = String::from_utf8_lossy(digits).parse::<i64>().unwrap_or(i64::MAX);
        let next = rest.split_off_first().copied();
        let value = match (first, next) {
            (_, Some(b':')) => {
                id = number as u16;
                continue;
            }
            (b'0'..=b'9' | b'-', _) => Value::Number(number, next.unwrap_or(0)),
            (b'"', _) => {
                let text = String::from_utf8_lossy(take_while(rest, |&byte| byte != b'"'));
                rest.split_off_first();
                Value::Bytes(unescape(&text))
            }
            (b'{', _) => Value::Record(fields(rest)),
            (b'[', _) => Value::List(values(rest)),
            (b'<', _) => Value::Map(values(rest)),
            (b'}' | b']' | b'>', _) => break,
            _ => continue,
        };
        found.push((id, value));
        id = id.wrapping_add(1);
        // A bracket may follow a number at once.
        if !digits.is_empty() && matches!(next, Some(b'}' | b']' | b'>')) {
            break;
        }
    }
    found
}

fn take_while<'a>(rest: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    rest.split_off(..rest.iter().take_while(|byte| test(byte)).count()).unwrap()
}

pub(crate) fn protobuf(fields: &Fields) -> Vec<u8> {
    let mut out = Vec::new();
    fields.iter().for_each(|(id, value)| put_field(&mut out, (*id).into(), value));
    out
}

fn put_field(out: &mut Vec<u8>, id: u64, value: &Value) {
    match value {
        Value::Number(number, _) => {
            out.extend([varint(id << 3), varint(*number as u64)].concat());
        }
        Value::Bytes(bytes) => {
            out.extend([varint(id << 3 | 2), delimited(bytes)].concat());
        }
        Value::Record(fields) => put_field(out, id, &Value::Bytes(protobuf(fields))),
        Value::List(all) | Value::Map(all) => all.iter().for_each(|one| put_field(out, id, one)),
    }
}

pub(crate) fn delimited(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len() as u64), bytes].concat()
}

pub(crate) fn varint(mut number: u64) -> Vec<u8> {
    let mut out = Vec::new();
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
    out
}
