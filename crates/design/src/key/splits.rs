//! Where a new table is cut into regions.

use rowhouse_model::Bytes;

use super::{Digest, Key, Numbering, Scalar, Segment, Term};

/// How a new table is cut into regions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presplit {
    /// At these keys, which are in order. None means one region.
    At(Vec<Bytes>),
    /// Into this many regions of equal rows, which takes a look at the first load.
    Quantiles(u32),
}

impl Presplit {
    /// The regions of a key that starts with a bucket. None has twice as many buckets as another.
    pub(super) fn default_regions(buckets: u32) -> u32 {
        if buckets < 32 { buckets } else { 16 }
    }

    /// The split points, given the row keys of a load or of an even sample of it, in order.
    pub fn points(&self, sorted_keys: &[impl AsRef<[u8]>]) -> Vec<Bytes> {
        let regions = match self {
            Presplit::At(points) => return points.clone(),
            Presplit::Quantiles(regions) => *regions as usize,
        };
        let places =
            (1..regions).map(|i| i * sorted_keys.len() / regions).filter(|place| *place > 0);
        let mut points: Vec<&[u8]> = places.map(|place| sorted_keys[place].as_ref()).collect();
        points.dedup();
        points.retain(|point| *point != sorted_keys[0].as_ref());
        points.into_iter().map(Bytes::copy_from_slice).collect()
    }
}

impl Key {
    /// The first part that is no literal, and the bytes of the literals before it.
    pub fn lead(&self) -> Option<(Vec<u8>, &Segment)> {
        let mut prefix = Vec::new();
        for segment in &self.segments {
            if !matches!(segment.term, Term::Literal(_)) {
                return Some((prefix, segment));
            }
            segment.encode(&[], Default::default(), &mut prefix).ok()?;
        }
        None
    }

    pub(crate) fn presplit(&self, regions: Option<u32>) -> Presplit {
        let Some((prefix, lead)) = self.lead() else { return Presplit::At(Vec::new()) };
        let borders = match (&lead.term, regions) {
            (term, _) if let Some(buckets) = term.buckets() => {
                borders(lead, regions.unwrap_or(Presplit::default_regions(buckets)))
            }
            (_, None) => Vec::new(),
            (Term::Period(_, _, Numbering::Cycle(_) | Numbering::MonthDay), Some(regions)) => {
                borders(lead, regions)
            }
            (term, Some(regions)) => match digest_alphabet(term).filter(|_| !lead.descending) {
                Some(hex) => digest_borders(hex, lead.codec.width().unwrap_or(1), regions),
                None => return Presplit::Quantiles(regions),
            },
        };
        Presplit::At(
            borders.into_iter().map(|border| [&prefix[..], &border].concat().into()).collect(),
        )
    }

    /// The lowest key whose leading part, a number, is `n`.
    pub(crate) fn split_at_number(&self, n: i64) -> Option<Bytes> {
        let (prefix, lead) = self.lead()?;
        let is_int = matches!(&lead.term, Term::Printed(field, _) if field.ty.is_integer());
        let border = if is_int { n.to_string().into_bytes() } else { border(lead, n.into())? };
        Some([prefix, border].concat().into())
    }
}

fn border(lead: &Segment, n: i128) -> Option<Vec<u8>> {
    let mut bytes = lead.bytes_of_output(n)?;
    bytes.truncate(bytes.len() - lead.trailer.len());
    Some(bytes)
}

impl Segment {
    /// The segment's bytes when the number that it spells is `n`.
    pub(crate) fn bytes_of_output(&self, n: i128) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let scalar = match self.term {
            Term::Decimal(_) => self.term.apply(Scalar::Number(n), 0, &mut bytes).ok()?,
            _ => Scalar::Number(n),
        };
        self.write(scalar, 0, &mut bytes).ok().map(|()| bytes)
    }
}

/// Cuts between whole buckets, so there are never more regions than buckets.
fn borders(lead: &Segment, regions: u32) -> Vec<Vec<u8>> {
    let mut starts: Vec<_> =
        lead.term.outputs().into_iter().flatten().filter_map(|n| border(lead, n)).collect();
    starts.sort();
    let regions = starts.len().min(regions as usize);
    (1..regions).map(|i| starts[i * starts.len() / regions].clone()).collect()
}

/// Whether a digest is in hex; `None` if the term is no digest.
fn digest_alphabet(term: &Term) -> Option<bool> {
    match term {
        Term::Digest(form, _) => Some(*form != Digest::Md5),
        Term::Unique { hex } => Some(*hex),
        Term::Slice { of: inner, .. } | Term::ReversedBytes(inner) => digest_alphabet(inner),
        _ => None,
    }
}

fn digest_borders(hex: bool, width: usize, regions: u32) -> Vec<Vec<u8>> {
    let length = width.min(if hex { 8 } else { 4 });
    let keys = 1u64 << (length * if hex { 4 } else { 8 });
    let regions = keys.min(regions.into());
    let spell = |n: u64| match hex {
        true => format!("{n:0length$x}").into_bytes(),
        false => n.to_be_bytes()[8 - length..].to_vec(),
    };
    (1..regions).map(|i| spell(i * keys / regions)).collect()
}
