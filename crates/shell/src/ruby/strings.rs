//! String literals. Each function starts at the opening quote, and returns `None` if it is never
//! closed.

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    Bytes(Vec<u8>),
    /// What is within `#{…}`.
    Code(Vec<u8>),
}

/// Only a quote and a backslash can be escaped.
pub(super) fn single_quoted(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    rest.split_off_first();
    loop {
        match *rest.split_off_first()? {
            b'\'' => return Some(bytes),
            b'\\' if matches!(rest.first(), Some(b'\'' | b'\\')) => {
                bytes.push(*rest.split_off_first()?)
            }
            byte => bytes.push(byte),
        }
    }
}

/// The error names the first escape that is wrong.
pub(super) fn double_quoted(rest: &mut &[u8]) -> Option<Result<Vec<Part>, String>> {
    let mut parts = Vec::new();
    let mut bytes = Vec::new();
    let mut wrong = None;
    rest.split_off_first();
    loop {
        match *rest.split_off_first()? {
            b'"' => break,
            b'#' if rest.first() == Some(&b'{') => {
                let code = rest.split_off(..=rest.iter().position(|&byte| byte == b'}')?)?;
                parts.push(Part::Bytes(std::mem::take(&mut bytes)));
                parts.push(Part::Code(code[1..code.len() - 1].to_vec()));
            }
            b'\\' => {
                let letter = char::from(*rest.first()?);
                if escape(rest, &mut bytes).is_none() {
                    wrong.get_or_insert(format!("the escape \\{letter} is wrong or not supported"));
                }
            }
            byte => bytes.push(byte),
        }
    }
    parts.push(Part::Bytes(bytes));
    Some(wrong.map_or(Ok(parts), Err))
}

/// Starts after the backslash. `None` if the escape is wrong.
fn escape(rest: &mut &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    if matches!(rest.first(), Some(b'0'..=b'7')) {
        return digits(rest, 8, 3).map(|code| bytes.push(code as u8));
    }
    let byte = match *rest.split_off_first()? {
        b'x' => digits(rest, 16, 2)? as u8,
        b'u' => {
            let braces = rest.split_off(..usize::from(rest.starts_with(b"{")))?.len();
            let code = digits(rest, 16, 4 + 2 * braces)?;
            *rest = rest.strip_prefix(&b"}"[..braces])?;
            bytes.extend(char::from_u32(code)?.to_string().bytes());
            return Some(());
        }
        b'\n' => return Some(()),
        b'c' | b'C' | b'M' => return None,
        letter => match b"abtnvfres".iter().position(|&known| known == letter) {
            Some(index) => b"\x07\x08\t\n\x0b\x0c\r\x1b "[index],
            None => letter,
        },
    };
    bytes.push(byte);
    Some(())
}

fn digits(rest: &mut &[u8], radix: u32, most: usize) -> Option<u32> {
    let count =
        rest.iter().take(most).take_while(|byte| char::from(**byte).is_digit(radix)).count();
    u32::from_str_radix(str::from_utf8(rest.split_off(..count)?).ok()?, radix).ok()
}
