//! `OrderedBytes` spells bytes in groups of seven bits. Every group but the last has its eighth bit set.

/// Replaces `out[start..]` with its groups.
pub(super) fn expand(start: usize, out: &mut Vec<u8>) {
    let (mut bits, mut count) = (0u32, 0);
    for byte in out.split_off(start) {
        (bits, count) = (bits << 8 | u32::from(byte), count + 8);
        while count > 7 {
            count -= 7;
            out.push(0x80 | (bits >> count) as u8);
        }
    }
    out.push((bits << (7 - count)) as u8 & 0x7F);
}

pub(super) fn collapse(bytes: &mut Vec<u8>) {
    let (mut bits, mut count) = (0u32, 0);
    for group in std::mem::take(bytes) {
        (bits, count) = (bits << 7 | u32::from(group & 0x7F), count + 7);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
}
