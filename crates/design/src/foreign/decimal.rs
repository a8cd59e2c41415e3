//! Both libraries write a decimal as 0.DIGITS × 100^EXPONENT, with digits of base 100 and no 0 at either end.
//!
//! | | Phoenix | `OrderedBytes` |
//! |---|---|---|
//! | Zero | 80 | 15 |
//! | The exponent | C0 and it | 17 and it, from 1 to 10. Below that 16 and its opposite inverted, and above 22 and it |
//! | A digit | 1 and it | Twice it, and 1 more unless it is the last |
//! | Below zero | The exponent is inverted, a digit taken from 101, and 102 follows if there are under 20 | The first byte is taken from 2A, and the others are inverted |

const PHOENIX_DIGITS: usize = 20;

/// Appends `units` / 10^`scale`.
pub(super) fn push(is_phoenix: bool, units: i128, scale: u8, out: &mut Vec<u8>) {
    if units == 0 {
        return out.push(if is_phoenix { 0x80 } else { 0x15 });
    }
    let mut text = units.unsigned_abs().to_string() + &"0".repeat(usize::from(scale % 2));
    text.insert_str(0, &"0".repeat(text.len() % 2));
    let mut digits = Vec::from_iter(
        text.as_bytes().chunks(2).map(|pair| (pair[0] - b'0') * 10 + (pair[1] - b'0')),
    );
    let exponent = digits.len() as i8 - scale.div_ceil(2) as i8;
    while digits.pop_if(|last| *last == 0).is_some() {}
    let mask = if units < 0 { 0xFF } else { 0 };
    if is_phoenix {
        out.push(0xC0u8.wrapping_add_signed(exponent) ^ mask);
        out.extend(digits.iter().map(|digit| if units < 0 { 101 - digit } else { digit + 1 }));
        return out.extend((units < 0 && digits.len() < PHOENIX_DIGITS).then_some(102));
    }
    let (header, more) = match exponent {
        ..=0 => (0x16, Some(!exponent.unsigned_abs())),
        1..=10 => (0x17 + exponent as u8, None),
        _ => (0x22, Some(exponent as u8)),
    };
    out.push(if units < 0 { 0x2A - header } else { header });
    let digits =
        (1..).zip(&digits).map(|(count, digit)| 2 * digit + u8::from(count < digits.len()));
    out.extend(more.into_iter().chain(digits).map(|byte| byte ^ mask));
}

/// The units at this scale, if they are whole and fit.
pub(super) fn read(is_phoenix: bool, bytes: &[u8], scale: u8) -> Option<i128> {
    let (&first, rest) = bytes.split_first()?;
    let zero = if is_phoenix { 0x80 } else { 0x15 };
    let (is_negative, mask) = if first < zero { (true, 0xFF) } else { (false, 0) };
    let (exponent, digits): (i32, Vec<u8>) = if first == zero {
        return rest.is_empty().then_some(0);
    } else if is_phoenix {
        let digits = rest.strip_suffix(&[102]).unwrap_or(rest).iter();
        let digit =
            |&byte: &u8| if is_negative { 101u8.wrapping_sub(byte) } else { byte.wrapping_sub(1) };
        (i32::from(first ^ mask) - 0xC0, digits.map(digit).collect())
    } else {
        let mut rest = rest.iter().map(|byte| byte ^ mask);
        let exponent = match if is_negative { 0x2A - first } else { first } {
            0x16 => -i32::from(!rest.next()?),
            0x22 => rest.next()?.into(),
            medium => i32::from(medium) - 0x17,
        };
        (exponent, rest.map(|byte| byte / 2).collect())
    };
    // The last digit is split, so that 38 decimal ones fit even if they end in the middle of it.
    let (&last, others) =
        digits.split_last().filter(|_| digits.iter().all(|digit| *digit < 100))?;
    let add = |sum: i128, digit: u8, base| sum.checked_mul(base)?.checked_add(digit.into());
    let tens = add(others.iter().try_fold(0, |sum, &digit| add(sum, digit, 100))?, last / 10, 10)?;
    let zeros = 2 * (exponent - digits.len() as i32) + i32::from(scale);
    let (units, zeros) =
        if last % 10 == 0 { (tens, zeros + 1) } else { (add(tens, last % 10, 10)?, zeros) };
    let units = units.checked_mul(10i128.checked_pow(zeros.try_into().ok()?)?)?;
    Some(if is_negative { -units } else { units })
}

/// The length of the one of `OrderedBytes` with which these ascending bytes start.
pub(super) fn measure_ordered(mut bytes: impl Iterator<Item = u8>) -> Option<usize> {
    let first = bytes.next()?;
    let has_exponent = [0x08, 0x14, 0x16, 0x22].contains(&first);
    let is_last = |byte: u8| (byte & 1 == 0) == (first > 0x15);
    match first {
        0x15 => Some(1),
        _ => {
            Some(bytes.skip(has_exponent.into()).position(is_last)? + 2 + usize::from(has_exponent))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_sort_by_their_bytes_and_come_back() {
        let most = 10i128.pow(38) - 1;
        let positive = [1, 9, 10, 99, 100, 101, 1050, 10i128.pow(21), 10i128.pow(24) + 1, most];
        let all = Vec::from_iter(positive.iter().rev().map(|n| -n).chain([0]).chain(positive));
        for (is_phoenix, scale) in
            [true, false].into_iter().flat_map(|it| [0, 1, 2, 7, 38].map(|scale| (it, scale)))
        {
            let mut last = Vec::new();
            for &units in &all {
                let mut bytes = Vec::new();
                push(is_phoenix, units, scale, &mut bytes);
                assert_eq!(read(is_phoenix, &bytes, scale), Some(units));
                assert!(
                    is_phoenix
                        || measure_ordered(bytes.iter().copied().chain([7, 8]))
                            == Some(bytes.len())
                );
                assert!(last < bytes, "{units} at {scale}");
                last = bytes;
            }
        }
    }
}
