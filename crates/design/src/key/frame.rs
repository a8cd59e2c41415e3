//! Joins segments into a key: the separators between them, and how a reader finds each one's end.

use super::{Absence, Codec, End, Segment, Term};
use crate::error::Problem;

/// What follows the last segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Then {
    /// Nothing: it ends a row key, or a qualifier that names no field.
    Nothing,
    /// The name of a field, in the qualifier of a wide row.
    Name,
}

/// A last segment needs no terminator to sort well, so a key of one text field is just that text.
fn open_up(last: &mut Segment) {
    if last.codec == Codec::Terminated && !last.descending {
        last.codec = Codec::Bare;
    }
}

fn separate(segments: &mut [Segment], separator: &[u8]) {
    for segment in segments.iter_mut().rev().skip(1) {
        segment.trailer = separator.to_vec();
    }
}

/// Joins the arguments of a bucket as a key of their own, which nobody has to read back.
pub(super) fn for_hash(mut segments: Vec<Segment>, separator: &[u8]) -> Vec<Segment> {
    separate(&mut segments, separator);
    segments.last_mut().into_iter().for_each(open_up);
    segments
}

/// Joins the segments of a row key or qualifier.
pub(crate) fn for_key(
    mut segments: Vec<Segment>,
    separator: &[u8],
    then: Then,
) -> Result<Vec<Segment>, Problem> {
    separate(&mut segments, separator);
    match (&mut segments[..], then) {
        ([], _) => {}
        // A row key may not be empty, so a lone optional part keeps its terminator.
        ([only], Then::Nothing) if only.absence != Absence::Never => {}
        ([.., last], Then::Nothing) => open_up(last),
        ([.., last], Then::Name) if last.delimits_itself() => last.trailer = separator.to_vec(),
        ([.., last], Then::Name) => last.trailer = vec![0],
    }
    let mut index = 0;
    while index < segments.len() {
        segments[index].end = settle_end(&mut segments, index, then)?;
        index += 1;
    }
    Ok(segments)
}

fn settle_end(segments: &mut Vec<Segment>, index: usize, then: Then) -> Result<End, Problem> {
    let segment = &segments[index];
    let rest = &segments[index + 1..];
    if segment.delimits_itself() {
        return Ok(End::Own);
    }
    if !segment.trailer.is_empty() {
        return Ok(End::Trailer);
    }
    if let (Some(tail), Then::Nothing) = (rest.iter().map(Segment::width).sum(), then) {
        return Ok(End::Before(tail));
    }
    if let Some(Segment { term: Term::Literal(bytes), descending: false, .. }) = rest.first() {
        segments[index].trailer = bytes.clone();
        segments.remove(index + 1);
        return Ok(End::Trailer);
    }
    let label = &segment.label;
    Err(Problem::new(format!("nothing in the key tells where `{label}` ends")).help(
        "its length varies: put it last, or follow it with a 'literal' or with parts of fixed length",
    ))
}
