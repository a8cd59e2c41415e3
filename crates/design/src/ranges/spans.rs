//! The bytes that one segment has for an interval of values.
//!
//! A *span* is a range of what remains of a key from the segment's first byte on.

use rowhouse_model::{Bytes, KeyRange};
use rowhouse_types::{Type, TypeExt, parse_digits};

use super::condition::Case;
use super::domain::{Domain, Point};
use crate::key::{Codec, End, Numbering, Scalar, Segment, Term, calendar, reverse_text};

/// Spans that hold every record of `case`; `None` if the segment does not keep its values in order.
pub(super) fn spans(segment: &Segment, case: &Case) -> Option<Vec<KeyRange>> {
    let domain = case.get(&segment.term.innermost().source()?.index)?;
    let mut spans = match segment.codec.limits() {
        _ if domain.intervals.is_empty() => Vec::new(),
        Some(limits) => numbers(&segment.term, domain)?
            .into_iter()
            .flat_map(|range| number_spans(segment, limits, range))
            .collect(),
        None if matches!(segment.codec, Codec::Fixed(_))
            && !matches!(segment.term, Term::Raw(_)) =>
        {
            return None;
        }
        None if matches!(segment.codec, Codec::Foreign(foreign) if !foreign.has_prefixes()) => {
            return None;
        }
        None => strings(&segment.term, domain)?
            .into_iter()
            .map(|interval| loosened(segment, interval))
            .flat_map(|(from, to)| string_spans(segment, &from, &to))
            .collect(),
    };
    if domain.missing {
        let mut bytes = Vec::new();
        segment.write(Scalar::Missing, 0, &mut bytes).ok()?;
        spans.push(span_of(segment, &bytes));
    }
    Some(merged(spans))
}

/// The span of one value, whose bytes these are.
pub(super) fn span_of(segment: &Segment, bytes: &[u8]) -> KeyRange {
    if segment.end == End::Before(0) { KeyRange::single(bytes) } else { KeyRange::prefix(bytes) }
}

/// The keys that have `prefix` and then something in `span`.
pub(super) fn behind(prefix: &[u8], span: &KeyRange) -> KeyRange {
    let joined = |rest: &[u8]| Bytes::from([prefix, rest].concat());
    let stop =
        if span.stop.is_empty() { KeyRange::prefix(prefix).stop } else { joined(&span.stop) };
    KeyRange::new(joined(&span.start), stop)
}

/// The same keys in the fewest ranges, in order.
pub(super) fn merged(mut ranges: Vec<KeyRange>) -> Vec<KeyRange> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by(|a, b| a.start.cmp(&b.start));
    ranges.dedup_by(|later, earlier| {
        let touches = earlier.stop.is_empty() || later.start <= earlier.stop;
        if touches && !earlier.stop.is_empty() && later.ends_after(&earlier.stop) {
            earlier.stop = later.stop.clone();
        }
        touches
    });
    ranges
}

/// Closed ranges that hold the term's number for every present value of `domain`.
pub(super) fn numbers(term: &Term, domain: &Domain) -> Option<Vec<(i128, i128)>> {
    let ranges = domain.number_ranges();
    Some(match term {
        Term::Ordinal(_) => ranges.collect(),
        Term::Calendar(field) => ranges
            .map(|(first, last)| (calendar(field.ty, first), calendar(field.ty, last)))
            .collect(),
        Term::Period(_, clock, numbering) => {
            let periods = ranges.map(|(first, last)| clock.numbers(first, last));
            let number = |n| i128::from(numbering.apply(clock.period(), n));
            let lap = match numbering {
                Numbering::Cycle(length) => i64::from(*length),
                Numbering::MonthDay => 365,
                _ => i64::MAX,
            };
            let wrap = |(first, last)| match (number(first), number(last)) {
                _ if last - first >= lap => vec![(0, i128::MAX)],
                (first, last) if first > last => vec![(first, i128::MAX), (0, last)],
                range => vec![range],
            };
            periods.flat_map(wrap).collect()
        }
        Term::MaxMinus(inner) => {
            let minus = |n: i128| i128::from(i64::MAX).saturating_sub(n);
            numbers(inner, domain)?
                .into_iter()
                .map(|(first, last)| (minus(last), minus(first)))
                .collect()
        }
        Term::ReversedDigits(width, _) if !domain.suffix.is_empty() => {
            let leading = parse_digits(&domain.suffix.bytes().rev().collect::<Vec<_>>());
            let unit = u32::from(*width)
                .checked_sub(domain.suffix.len() as u32)
                .map(|free| 10i128.pow(free));
            leading
                .zip(unit)
                .map(|(leading, unit)| (leading * unit, (leading + 1) * unit - 1))
                .into_iter()
                .collect()
        }
        _ => return None,
    })
}

fn number_spans(
    segment: &Segment,
    (min, max): (i128, i128),
    (first, last): (i128, i128),
) -> Vec<KeyRange> {
    let first = first.max(min);
    let last = last.min(max);
    // Two's complement puts the negative numbers after the others.
    let halves = match segment.codec {
        Codec::Signed(_) => vec![(first, last.min(-1)), (first.max(0), last)],
        _ => vec![(first, last)],
    };
    let span = |(first, last): (i128, i128)| {
        let (low, high) = if segment.descending { (last, first) } else { (first, last) };
        let mut low = segment.bytes_of_output(low)?;
        low.truncate(segment.solid_length(&low)?);
        let high = segment.bytes_of_output(high)?;
        Some(KeyRange::new(low, KeyRange::prefix(&high).stop))
    };
    halves.into_iter().filter(|(first, last)| first <= last).filter_map(span).collect()
}

/// Intervals that hold the term's bytes for every present value of `domain`.
fn strings(term: &Term, domain: &Domain) -> Option<Vec<(Point, Point)>> {
    let is_text = |inner: &Term| match inner {
        Term::Printed(field, _) => field.ty.is_integer(),
        inner => matches!(inner, Term::Raw(field) if field.ty == Type::Text),
    };
    match term {
        Term::Raw(_) => Some(domain.intervals.clone()),
        Term::Printed(field, zone) if field.ty == Type::Date => {
            let print = |day| Some(field.ty.value_at(day)?.display(zone).to_string().into_bytes());
            let interval = |(first, last)| {
                Some((Point::Bytes(print(first)?), Point::after_prefix(&print(last)?)))
            };
            domain.number_ranges().map(interval).collect()
        }
        Term::ReversedText(inner) if is_text(inner) && !domain.suffix.is_empty() => {
            let mut prefix = domain.suffix.clone().into_bytes();
            reverse_text(&mut prefix);
            Some(vec![(Point::Bytes(prefix.clone()), Point::after_prefix(&prefix))])
        }
        _ => None,
    }
}

/// Where all values have one width, a bound counts only up to that, and up to what could be padding.
fn loosened(segment: &Segment, (from, to): (Point, Point)) -> (Point, Point) {
    let (width, padding) = match segment.codec {
        Codec::Fixed(width) => (width, None),
        Codec::Foreign(foreign) if let Some(width) = foreign.padded_width() => (width, Some(b' ')),
        _ => return (from, to),
    };
    let cut = |bytes: &[u8]| {
        Vec::from_iter(bytes.iter().copied().take(width).take_while(|&it| Some(it) > padding))
    };
    let from = if let Point::Bytes(from) = &from { Point::Bytes(cut(from)) } else { from };
    match &to {
        Point::Bytes(bytes) if cut(bytes) != *bytes => (from, Point::after_prefix(&cut(bytes))),
        _ => (from, to),
    }
}

fn string_spans(segment: &Segment, from: &Point, to: &Point) -> Vec<KeyRange> {
    let Point::Bytes(from) = from else { return Vec::new() };
    let to = if let Point::Bytes(to) = to { Some(&to[..]) } else { None };
    if segment.descending {
        let past = |bytes| KeyRange::prefix(segment.body_prefix(bytes)).stop;
        return vec![KeyRange::new(to.map_or_else(Bytes::new, past), past(from))];
    }
    let mut spans = vec![KeyRange::new(
        segment.body_prefix(from),
        to.map_or_else(Vec::new, |to| segment.body_prefix(to)),
    )];
    if let Some(to) = to.filter(|_| {
        segment.codec == Codec::Bare
            && segment.end != End::Before(0)
            && !matches!(segment.term, Term::Printed(..))
    }) {
        // A value that starts the upper bound sorts by what follows it in the key, and may pass it.
        let starts = (1..to.len()).map(|length| &to[..length]).filter(|start| *start >= &from[..]);
        spans.extend(starts.map(|start| KeyRange::prefix([start, &segment.trailer].concat())));
    }
    spans
}
