//! HBase's `\xNN` notation for bytes.

use std::fmt::{self, Write};

/// Displays bytes as HBase does: printable ASCII as it is; the rest, and `\`, as `\xNN`.
///
/// ```
/// # use rowhouse_model::Escaped;
/// assert_eq!(Escaped(b"a\xff\\").to_string(), r"a\xFF\x5C");
/// ```
#[derive(Clone, Copy)]
pub struct Escaped<'a>(pub &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'\\' => f.write_char(char::from(byte)),
            _ => write!(f, "\\x{byte:02X}"),
        })
    }
}

impl fmt::Debug for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// Reads what [`Escaped`] prints. Anything that is not a whole `\xNN` stands for its UTF-8 bytes.
///
/// ```
/// # use rowhouse_model::unescape;
/// assert_eq!(unescape(r"a\xfF\x5"), b"a\xff\\x5");
/// ```
pub fn unescape(text: &str) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, after_first @ ..] = rest {
        if let [b'\\', b'x', high, low, after_escape @ ..] = rest
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            bytes.push(high << 4 | low);
            rest = after_escape;
        } else {
            bytes.push(*first);
            rest = after_first;
        }
    }
    bytes
}
