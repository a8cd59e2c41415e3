//! The forms that chance hardly gives: times, dates, doubles and UUIDs.

use rowhouse_types::{DAY_MS, from_label, parse_digits};

use super::{Piece, Reading};

const YEAR_2000: i128 = 946_684_800_000;
/// Fewer seconds than these are more likely an id, or the bits of a float.
const YEAR_2010: i128 = 1_262_304_000_000;
const YEAR_2015: i128 = 1_420_070_400_000;
const MAX: i128 = i64::MAX as i128;

/// A unit in which programs count from 1970.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Epoch {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl Epoch {
    /// That in which all the numbers are times of these years.
    pub(crate) fn of(numbers: impl Iterator<Item = i128> + Clone, now: i64) -> Option<Self> {
        let last = i128::from(now + 3 * 365 * DAY_MS);
        let units = [
            (Self::Seconds, YEAR_2010 / 1000..last / 1000),
            (Self::Milliseconds, YEAR_2000..last),
            (Self::Microseconds, YEAR_2010 * 1000..last * 1000),
            (Self::Nanoseconds, YEAR_2010 * 1_000_000..last * 1_000_000),
        ];
        units
            .into_iter()
            .find(|(_, range)| numbers.clone().all(|n| range.contains(&n)))
            .map(|it| it.0)
    }

    fn cost(self) -> f64 {
        match self {
            Self::Seconds => 0.0,
            Self::Milliseconds => -2.5,
            Self::Microseconds => -1.0,
            Self::Nanoseconds => 1.0,
        }
    }
}

/// `has_dips` if some places hardly vary between others that do, as where two numbers meet.
pub(super) fn in_digits<'a>(
    tokens: impl Iterator<Item = &'a [u8]> + Clone,
    has_dips: bool,
    now: i64,
) -> Option<Reading> {
    let width = Some(tokens.clone().next()?.len()).filter(|width| (6..=19).contains(width))?;
    let numbers = tokens.clone().map(|token| parse_digits(token).unwrap_or(0));
    let is_label = |n: i128| {
        let digits =
            n as i64 * 10i64.pow(17 - width as u32) + if width == 6 { 1_000_000_000 } else { 0 };
        (1990..2100).contains(&(digits / 10i64.pow(13))) && from_label(digits).is_some()
    };
    if [6, 8, 10, 12, 14, 17].contains(&width) && numbers.clone().all(is_label) {
        return Some(Reading::of(
            if width == 6 { 1.5 } else { 3.0 - 0.4 * width as f64 },
            Piece::calendar(width),
        ));
    }
    let padded = format!("pad({width}, {{}})");
    let backwards = tokens
        .map(|token| token.iter().rev().fold(0, |n, digit| 10 * n + i128::from(digit - b'0')));
    let nines = 10i128.pow(width as u32) - 1;
    let (epoch, form, says) =
        if let Some(epoch) = Epoch::of(numbers.clone(), now).filter(|_| !has_dips) {
            (epoch, padded, "")
        } else if let Some(epoch) = Epoch::of(numbers.clone().map(|n| MAX - n), now) {
            (epoch, "pad(19, max_minus({}))".into(), "Long.MAX_VALUE minus ")
        } else if let Some(epoch) =
            Epoch::of(numbers.clone().map(|n| nines - n), now).filter(|_| [10, 13].contains(&width))
        {
            (epoch, format!("desc({padded})"), "all nines minus ")
        } else if let Some(epoch) = Epoch::of(backwards, now).filter(|_| width == 13) {
            (epoch, format!("reverse({padded})"), "backwards, ")
        } else {
            let is_complement = numbers.clone().all(|n| (0..1 << 40).contains(&(MAX - n)));
            return is_complement.then(|| Reading::of(-1.0, Piece::complement(true)));
        };
    // With zeros in front, it is any number that happens to be so large.
    let is_full = width == [10, 13, 16, 19][epoch as usize]
        || width >= 19 && epoch == Epoch::Milliseconds
        || form.contains("max_minus");
    // Few tables have no time of the last years, and many a number looks like an older one.
    let is_old = says.is_empty() && numbers.max()? * 1000 / 1000i128.pow(epoch as u32) < YEAR_2015;
    let cost = if is_old {
        epoch.cost().max(-0.5) + 2.4
    } else {
        epoch.cost() - 0.1 * f64::from(width == 19)
    };
    is_full.then(|| Reading::of(cost, Piece::epoch(epoch, &form, says, true)))
}

pub(super) fn in_text<'a>(mut tokens: impl Iterator<Item = &'a [u8]> + Clone) -> Option<Reading> {
    let width = tokens.clone().next()?.len();
    let has_shape = |token: &[u8], dashes: &[usize]| {
        token.iter().enumerate().all(|(at, byte)| {
            if dashes.contains(&at) { *byte == b'-' } else { byte.is_ascii_hexdigit() }
        })
    };
    let is_date = |token: &[u8]| {
        let digits = has_shape(token, &[4, 7])
            .then(|| parse_digits(&[&token[..4], &token[5..7], &token[8..]].concat()));
        digits.flatten().is_some_and(|n| {
            (19_000_000..21_000_000).contains(&n) && from_label(n as i64 * 1_000_000_000).is_some()
        })
    };
    match width {
        10 => tokens.all(is_date).then(|| Reading::of(-2.0, Piece::iso_date())),
        20 => tokens
            .all(|it| is_date(&it[..10]) && [it[10], it[13], it[16], it[19]] == *b"T::Z")
            .then(|| Reading::of(-6.0, Piece::iso_time())),
        36 => tokens
            .all(|token| has_shape(token, &[8, 13, 18, 23]))
            .then(|| Reading::of(-6.0, Piece::uuid())),
        _ => None,
    }
}

pub(super) fn in_binary<'a>(
    tokens: impl Iterator<Item = &'a [u8]> + Clone,
    now: i64,
) -> Option<Reading> {
    let width = Some(tokens.clone().next()?.len()).filter(|width| [4, 8].contains(width))?;
    let numbers = tokens.map(|token| token.iter().fold(0, |n, &byte| n << 8 | i128::from(byte)));
    let form = if width == 4 { "uint(4, {})" } else { "java({})" };
    if let Some(epoch) = Epoch::of(numbers.clone(), now).filter(|&it| it != Epoch::Nanoseconds) {
        // Four zeros in front are likelier a part of it than a number of their own.
        Some(Reading::of(epoch.cost(), Piece::epoch(epoch, form, "", false)))
    } else if let Some(epoch) =
        Epoch::of(numbers.clone().map(|n| MAX - n), now).filter(|&it| it != Epoch::Nanoseconds)
    {
        Some(Reading::of(
            epoch.cost() - 1.0,
            Piece::epoch(epoch, "java(max_minus({}))", "Long.MAX_VALUE minus ", false),
        ))
    } else if numbers.clone().all(|n| (0..1 << 36).contains(&(MAX - n))) {
        Some(Reading::of(0.0, Piece::complement(false)))
    } else {
        let is_double = width == 8
            && numbers.clone().any(|n| n != 0)
            && numbers.clone().all(|n| is_usual_double(n as u64));
        is_double.then(|| Reading::of(1.0, Piece::double()))
    }
}

/// Whether these are the bits of a double of a size that people count or measure.
pub(crate) fn is_usual_double(bits: u64) -> bool {
    bits == 0 || (1e-9..1e15).contains(&f64::from_bits(bits).abs())
}
