//! Comparing byte strings that are mostly short, such as keys, names and values.
//!
//! These do without the call to `memcmp` in `==` and `cmp`, which in a scan costs more than the
//! comparison.

use std::cmp::Ordering;

/// Whether `a == b`.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            1 => a[0] == b[0],
            2..4 => same_ends::<2>(a, b),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            _ => a == b,
        }
}

/// `a.cmp(b)`.
#[inline(always)]
pub fn compare(mut a: &[u8], mut b: &[u8]) -> Ordering {
    for _ in 0..4 {
        let (Some((x, rest_a)), Some((y, rest_b))) = (a.split_first_chunk(), b.split_first_chunk())
        else {
            let difference = a.iter().zip(b).find(|(x, y)| x != y);
            return difference.map_or(a.len().cmp(&b.len()), |(x, y)| x.cmp(y));
        };
        if x != y {
            return u64::from_be_bytes(*x).cmp(&u64::from_be_bytes(*y));
        }
        a = rest_a;
        b = rest_b;
    }
    a.cmp(b)
}

/// How many bytes both start with.
#[inline]
pub fn shared_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_operators_wherever_two_strings_differ() {
        let mut strings = Vec::new();
        for length in 0..40 {
            strings.push(vec![7; length]);
            for (at, byte) in (0..length).flat_map(|at| [(at, 0), (at, 255)]) {
                strings.push((0..length).map(|index| if index == at { byte } else { 7 }).collect());
            }
        }
        for (a, b) in strings.iter().flat_map(|a| strings.iter().map(move |b| (a, b))) {
            assert_eq!((same(a, b), compare(a, b)), (a == b, a.cmp(b)), "{a:?} {b:?}");
        }
    }
}
