//! Looks into a message without unpacking it.

use prost::encoding::{WireType, decode_key, decode_varint};

/// How many texts, bytes and messages a message has, down to so many levels within it. Bytes that look like
/// a message count as one.
pub fn count_parts(mut message: &[u8], depth: usize) -> usize {
    let mut count = 0;
    while let Some(part) = next_field(&mut message) {
        count += part
            .map_or(0, |part| 1 + depth.checked_sub(1).map_or(0, |depth| count_parts(part, depth)));
    }
    count
}

/// The first text, bytes or message that these field numbers lead to, each within the one before.
pub fn part_at<'a>(message: &'a [u8], path: &[u8]) -> Option<&'a [u8]> {
    path.iter().try_fold(message, |mut rest, &number| {
        loop {
            let is_wanted = rest.first()? >> 3 == number;
            if let Some(part) = next_field(&mut rest)?.filter(|_| is_wanted) {
                return Some(part);
            }
        }
    })
}

/// With its content, if it has a length.
fn next_field<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let skipped = match decode_key(rest).ok()?.1 {
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
            return rest.split_off(..length).map(Some);
        }
        WireType::Varint => decode_varint(rest).map(|_| 0).ok()?,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::StartGroup | WireType::EndGroup => 0,
    };
    rest.split_off(..skipped).map(|_| None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_counted_down_to_a_depth_and_up_to_a_fault() {
        let inner = b"\x08\x01\x12\x02\x1a\x00\x1d\0\0\0\0\x12\x00";
        let message = [&[0x0a, inner.len() as u8][..], inner, b"\x0a\x7f"].concat();
        assert_eq!([0, 1, 2, 9].map(|depth| count_parts(&message, depth)), [1, 3, 4, 4]);
        assert_eq!(
            [2, 4].map(|number| part_at(&message, &[1, number])),
            [Some(&b"\x1a\x00"[..]), None]
        );
    }
}
