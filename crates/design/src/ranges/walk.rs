//! Walks a key from left to right, and fixes each part that one case of a condition allows it to.

use std::collections::BTreeSet;
use std::sync::Arc;

use rowhouse_model::KeyRange;
use rowhouse_types::{Period, Type, Value};

use super::Handling;
use super::condition::{Case, filled};
use super::spans::{behind, merged, span_of, spans};
use crate::key::{End, Numbering, Segment, Term, salt_of};
use crate::record::Unique;

/// The most values that are tried one by one for a part that the query does not list.
const SMALL_DOMAIN: usize = 1024;
/// The most ranges that come of repeating a list behind each value of earlier parts. Most of them
/// would be empty, and a skip scan passes those for nothing.
const MAX_REPEATED: usize = 8192;

/// One case of a condition against one key.
pub(super) struct Walk<'a> {
    pub segments: &'a [Segment],
    /// The values of every field of the key: what the query allows, and the design.
    pub case: Case,
    /// What the query itself says.
    pub asked: &'a Case,
    pub fields: usize,
    /// Whether the last segment ends the bytes. In a qualifier a name may follow it.
    pub closed: bool,
    /// The most values of one part that may be encoded.
    pub max_values: usize,
}

/// The ranges of one case.
#[derive(Default)]
pub(super) struct Found {
    /// Each with the bytes of the first `depth` parts, which name its stream.
    pub ranges: Vec<(Vec<u8>, KeyRange)>,
    /// Whether some ranges leave one of those parts open.
    pub shallow: bool,
    /// Whether some ranges hold more of a part than the query allows.
    pub wants_skip_filter: bool,
    pub handling: Vec<Handling>,
}

struct Branch {
    prefix: Vec<u8>,
    /// How much of that a key has if only missing values follow.
    solid: usize,
    stream_length: usize,
    case: Case,
}

/// The bytes of a part, and the case narrowed to the records that have them.
type Choice = (Vec<u8>, Case);

impl Walk<'_> {
    /// Fixes at least the first `depth` parts if it can, in about `budget` ranges.
    pub(super) fn run(&self, depth: usize, budget: usize) -> Found {
        let useful = self.useful();
        let last_useful = useful.iter().rposition(|useful| *useful).unwrap_or(0);
        let mut found = Found::default();
        let mut branches = vec![Branch {
            prefix: Vec::new(),
            solid: 0,
            stream_length: 0,
            case: self.case.clone(),
        }];
        for (index, segment) in self.segments.iter().enumerate() {
            let share = (budget / branches.len()).max(1);
            let longest_list = match branches.len() {
                count if count > 1 && index >= depth => (MAX_REPEATED / count).max(1),
                _ => usize::MAX,
            };
            let leaves = segment.term.leaves();
            let mut handling = Handling::Fixed(0);
            for branch in std::mem::take(&mut branches) {
                let limit = if listed(&leaves, &branch.case) > longest_list { 1 } else { share };
                let wanted = index < depth.max(last_useful);
                let Some((choices, how)) =
                    self.fix(index, &branch.case, wanted, useful[index], limit)
                else {
                    let how = stop(segment, &branch, useful[index], limit, &mut found);
                    handling = handling.max(how);
                    found.shallow |= index < depth;
                    found.wants_skip_filter |=
                        index < last_useful || useful[index] && how != Handling::Bounded;
                    continue;
                };
                handling = handling.max(how);
                branches.extend(choices.into_iter().map(|(bytes, case)| {
                    let prefix = [&branch.prefix[..], &bytes].concat();
                    Branch {
                        solid: segment
                            .solid_length(&bytes)
                            .map_or(branch.solid, |it| branch.prefix.len() + it),
                        stream_length: if index < depth {
                            prefix.len()
                        } else {
                            branch.stream_length
                        },
                        prefix,
                        case,
                    }
                }));
            }
            found.handling.push(handling);
            if branches.is_empty() {
                break;
            }
        }
        for Branch { prefix, solid, stream_length, .. } in branches {
            let range = if self.closed {
                KeyRange::single(&prefix[..solid])
            } else {
                KeyRange::prefix(&prefix)
            };
            found.ranges.push((prefix[..stream_length].to_vec(), range));
        }
        found.handling.resize(self.segments.len(), Handling::Open);
        if found.wants_skip_filter {
            mark_seeks(&mut found.handling[..=last_useful], &useful);
        }
        found
    }

    /// Every value of a part, if listing them pays. It is `wanted` when a later part needs it
    /// fixed, and `useful` when the query narrows it.
    fn fix(
        &self,
        index: usize,
        case: &Case,
        wanted: bool,
        useful: bool,
        budget: usize,
    ) -> Option<(Vec<Choice>, Handling)> {
        let segment = &self.segments[index];
        let listed = self.leaves(index).map_or(0, |leaves| listed(&leaves, case));
        let limit = match segment.term.buckets() {
            _ if !wanted && !useful => 1,
            _ if !wanted && has_spans(segment, case) => listed,
            Some(buckets) => listed.max(buckets as usize),
            None => listed.max(SMALL_DOMAIN),
        };
        if let Some(choices) = self.choices(index, case, limit.min(budget)) {
            let count = choices.len();
            return Some((
                choices,
                if useful || count <= 1 {
                    Handling::Fixed(count)
                } else {
                    Handling::Enumerated(count)
                },
            ));
        }
        let outputs: Vec<i128> = segment.term.outputs().filter(|_| wanted)?.collect();
        let missing =
            segment.term.innermost().source().is_some_and(|field| case[&field.index].missing);
        if outputs.len() > budget || missing {
            return None;
        }
        let each =
            outputs.iter().filter_map(|n| Some((segment.bytes_of_output(*n)?, case.clone())));
        Some((each.collect(), Handling::Enumerated(outputs.len())))
    }

    /// The terms that a part's bytes follow from; `None` if they do not follow from fields alone.
    fn leaves(&self, index: usize) -> Option<Vec<&Term>> {
        match &self.segments[index].term {
            Term::Random(_) | Term::Unique { .. } => None,
            Term::Salt(_)
                if self.segments.iter().any(|other| matches!(other.term, Term::Unique { .. })) =>
            {
                None
            }
            Term::Salt(_) => {
                Some(self.segments.iter().flat_map(|other| other.term.leaves()).collect())
            }
            term => Some(term.leaves()),
        }
    }

    /// Narrows `case` in every way that gives the part one value, if there are at most `limit`.
    fn choices(&self, index: usize, case: &Case, limit: usize) -> Option<Vec<Choice>> {
        let leaves = self.leaves(index).filter(|leaves| listed(leaves, case) <= limit)?;
        let mut cases = vec![case.clone()];
        for leaf in &leaves {
            let field = leaf.source()?.index;
            let mut narrowed = Vec::new();
            for case in &cases {
                for part in case[&field].split(leaf.clock(), limit.checked_sub(narrowed.len())?)? {
                    narrowed.push(case.clone());
                    narrowed.last_mut()?.insert(field, Arc::new(part));
                }
            }
            cases = narrowed;
        }
        // No record is stored under a value that cannot be encoded.
        Some(
            cases
                .into_iter()
                .filter_map(|case| Some((self.encode(index, &leaves, &case)?, case)))
                .collect(),
        )
    }

    fn encode(&self, index: usize, leaves: &[&Term], case: &Case) -> Option<Vec<u8>> {
        let mut record = vec![Value::Missing; self.fields];
        for field in leaves.iter().filter_map(|leaf| leaf.source()) {
            record[field.index] = case[&field.index].sample();
        }
        let mut bytes = Vec::new();
        let segment = &self.segments[index];
        let Term::Salt(count) = segment.term else {
            return segment.encode(&record, Unique::default(), &mut bytes).ok().map(|()| bytes);
        };
        let mut solid = 0;
        for other in self.segments.iter().filter(|other| !matches!(other.term, Term::Salt(_))) {
            let start = bytes.len();
            other.encode(&record, Unique::default(), &mut bytes).ok()?;
            solid = other.solid_length(&bytes[start..]).map_or(solid, |length| start + length);
        }
        segment.bytes_of_output(salt_of(self.segments, &bytes[..solid], count).into())
    }

    /// The spans of a part when nothing is known of the others; `None` if it may be anything.
    pub(super) fn allowed(&self, index: usize) -> Option<Vec<KeyRange>> {
        let segment = &self.segments[index];
        spans(segment, &self.case).or_else(|| {
            let limit = listed(&self.leaves(index)?, &self.case).max(SMALL_DOMAIN);
            let choices = self.choices(index, &self.case, limit.min(self.max_values))?;
            Some(merged(choices.iter().map(|(bytes, _)| span_of(segment, bytes)).collect()))
        })
    }

    /// Which parts the query narrows, up to the first open one that a scan cannot seek past.
    pub(super) fn useful(&self) -> Vec<bool> {
        let mut reachable = true;
        let judge = |(index, segment): (usize, &Segment)| {
            let leaves = self.leaves(index).unwrap_or_default();
            let is_asked = |leaf: &&Term| {
                let asked = leaf.source().and_then(|field| self.asked.get(&field.index));
                asked.is_some_and(|domain| !domain.is_nearly_everything())
            };
            let useful = reachable
                && leaves.iter().any(is_asked)
                && (has_spans(segment, &self.case) || self.allowed(index).is_some());
            let few = |leaf: &&Term| {
                let size =
                    leaf.source().and_then(|field| self.case[&field.index].size(leaf.clock()));
                size.is_some_and(|size| {
                    size <= listed(&leaves, &self.case).max(SMALL_DOMAIN) as u128
                })
            };
            reachable &= !blocks_seeks(segment) || !leaves.is_empty() && leaves.iter().all(few);
            useful
        };
        self.segments.iter().enumerate().map(judge).collect()
    }
}

/// Whether a part keeps its values in order, which does not depend on how many are listed.
fn has_spans(segment: &Segment, case: &Case) -> bool {
    spans(segment, &filled(case, 1)).is_some()
}

/// Ends a branch at a part that is not fixed. A list of over `limit` values becomes one range.
fn stop(
    segment: &Segment,
    branch: &Branch,
    useful: bool,
    limit: usize,
    found: &mut Found,
) -> Handling {
    let spans = useful.then(|| spans(segment, &filled(&branch.case, limit))).flatten();
    let handling = match spans {
        None => Handling::Open,
        Some(_) if listed(&segment.term.leaves(), &branch.case) > limit => Handling::Sought,
        Some(_) => Handling::Bounded,
    };
    let stream = &branch.prefix[..branch.stream_length];
    let ranges = spans.unwrap_or_else(|| vec![KeyRange::all()]);
    found.ranges.extend(ranges.iter().map(|span| {
        let mut range = behind(&branch.prefix, span);
        if segment.is_phoenix() && span.start.iter().all(|&byte| byte == 0) {
            range.start.truncate(branch.solid);
        }
        (stream.to_vec(), range)
    }));
    handling
}

/// How many combinations of values the query spells out.
fn listed(leaves: &[&Term], case: &Case) -> usize {
    let fields: BTreeSet<usize> =
        leaves.iter().filter_map(|leaf| Some(leaf.source()?.index)).collect();
    fields.iter().map(|field| case[field].pieces()).fold(1, usize::saturating_mul)
}

/// Whether a part has about one value for each record, or no end that can be found from the left.
fn blocks_seeks(segment: &Segment) -> bool {
    let fine = |leaf: &&Term| match leaf {
        Term::Period(_, clock, Numbering::Count | Numbering::Label) => {
            clock.period() > Period::Hour
        }
        Term::Period(..) => false,
        _ => leaf.source().is_some_and(|field| {
            matches!(field.ty, Type::DateTime | Type::FineDateTime(_) | Type::Float)
        }),
    };
    matches!(segment.end, End::Before(_))
        || matches!(segment.term, Term::Unique { .. })
        || segment.term.buckets().is_none() && segment.term.leaves().iter().any(fine)
}

fn mark_seeks(handling: &mut [Handling], useful: &[bool]) {
    for (handling, useful) in
        handling.iter_mut().zip(useful).filter(|(handling, _)| **handling == Handling::Open)
    {
        *handling = if *useful { Handling::Sought } else { Handling::Skipped };
    }
}
