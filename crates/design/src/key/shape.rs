//! What can be told of a term without a record.

use rowhouse_types::{Clock, Period, Zone};

use super::{Numbering, Segment, Term};
use crate::field::Source;

impl Term {
    /// The field that this term reads directly.
    pub fn source(&self) -> Option<Source> {
        match self {
            Term::Ordinal(field)
            | Term::Calendar(field)
            | Term::Period(field, ..)
            | Term::Raw(field)
            | Term::Printed(field, _)
            | Term::Java(field) => Some(*field),
            _ => None,
        }
    }

    /// The argument of a term that has just one and is no hash.
    pub fn inner(&self) -> Option<&Term> {
        match self {
            Term::MaxMinus(inner)
            | Term::ReversedDigits(_, inner)
            | Term::ReversedText(inner)
            | Term::ReversedBytes(inner)
            | Term::Decimal(inner)
            | Term::Slice { of: inner, .. } => Some(inner),
            Term::Encoded(segment) => Some(&segment.term),
            _ => None,
        }
    }

    /// The term at the bottom of a chain of [`inner`](Term::inner) terms.
    pub fn innermost(&self) -> &Term {
        self.inner().map_or(self, Term::innermost)
    }

    pub(crate) fn clock(&self) -> Option<&Clock> {
        if let Term::Period(_, clock, _) = self { Some(clock) } else { None }
    }

    pub(super) fn segments(&self) -> &[Segment] {
        if let Term::Bucket(_, segments) = self { segments } else { &[] }
    }

    pub(super) fn hashed(&self) -> &[Term] {
        match self {
            Term::Digest(_, terms)
            | Term::JavaBucket(_, _, terms)
            | Term::Remainder(_, _, terms) => terms,
            _ => &[],
        }
    }

    /// The terms within this one that read a field directly, from left to right.
    pub fn leaves(&self) -> Vec<&Term> {
        match self {
            _ if !self.hashed().is_empty() => self.hashed().iter().flat_map(Term::leaves).collect(),
            Term::Bucket(_, segments) => segments.iter().flat_map(|s| s.term.leaves()).collect(),
            _ if self.source().is_some() => vec![self],
            _ => self.inner().map_or_else(Vec::new, Term::leaves),
        }
    }

    /// The fields that the term depends on.
    pub fn fields(&self) -> impl Iterator<Item = usize> {
        self.leaves().into_iter().filter_map(|leaf| Some(leaf.source()?.index))
    }

    /// The field whose value can be read back from this term, if there is one.
    pub fn whole_field(&self) -> Option<usize> {
        match self {
            Term::Period(_, _, Numbering::Cycle(_) | Numbering::MonthDay) | Term::Slice { .. } => {
                None
            }
            Term::Period(field, clock, _) if field.precision != Some(clock.period()) => None,
            _ => self.source().map(|field| field.index).or_else(|| self.inner()?.whole_field()),
        }
    }

    /// The field and the length of the period that can be read back from this term, if one can.
    pub(crate) fn readable_period(&self) -> Option<(usize, Period)> {
        match self {
            Term::Period(_, _, Numbering::Cycle(_) | Numbering::MonthDay) | Term::Slice { .. } => {
                None
            }
            Term::Period(field, clock, _) => Some((field.index, clock.period())),
            _ => self.inner()?.readable_period(),
        }
    }

    /// How many buckets the term spreads rows over, if it is a bucket of any kind.
    pub fn buckets(&self) -> Option<u32> {
        match self {
            Term::Bucket(count, _)
            | Term::JavaBucket(count, ..)
            | Term::Remainder(count, ..)
            | Term::Salt(count)
            | Term::Random(count) => Some(*count),
            Term::Decimal(inner) => inner.buckets(),
            _ => None,
        }
    }

    /// Every number that a bucket or a cycle can give.
    pub(crate) fn outputs(&self) -> Option<Box<dyn Iterator<Item = i128>>> {
        match self {
            Term::Period(_, _, Numbering::Cycle(length)) => Some(Box::new(0..i128::from(*length))),
            Term::Period(_, _, Numbering::MonthDay) => {
                let lengths = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
                Some(Box::new(
                    (1..)
                        .zip(lengths)
                        .flat_map(|(month, days)| (1..=days).map(move |day| month * 100 + day)),
                ))
            }
            _ => Some(Box::new(0..i128::from(self.buckets()?))),
        }
    }

    /// The zones that the term's result depends on.
    pub(crate) fn zones(&self) -> impl Iterator<Item = (usize, &Zone)> {
        self.leaves().into_iter().filter_map(|leaf| match leaf {
            Term::Period(field, clock, _) => Some((field.index, clock.zone())),
            Term::Printed(field, zone) => Some((field.index, zone)),
            _ => None,
        })
    }
}
