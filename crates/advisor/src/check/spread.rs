//! The rules on where records go: `hot-spot`, `skewed-buckets`, `splits-mismatch`, `active-regions`.

use std::collections::HashMap;

use rowhouse_design::parts::{Digest, Numbering, Segment, Term};
use rowhouse_design::{DesignExt, FieldExt, Presplit};
use rowhouse_types::{Type, clipped};

use super::{Finding, Level, Subject};
use crate::cluster::{Cluster, Writes, beyond_chance};
use crate::forecast::region_sizes;
use crate::keyed::Keyed;
use crate::words::{counted, percent};

pub(super) fn findings(subject: &Subject<'_>) -> Vec<Finding> {
    let segments = subject.order.row_key().segments().iter().enumerate();
    let hashes = segments.filter_map(|(index, segment)| skewed(subject, index, segment));
    let writes = subject.tried.map(|(_, table)| &table.writes);
    let others = [hot(subject, writes), splits(subject), active(subject)];
    others.into_iter().flatten().chain(hashes).collect()
}

fn lead<'a>(subject: &Subject<'a>) -> Option<&'a Segment> {
    subject.order.row_key().lead().map(|(_, segment)| segment)
}

fn regions(presplit: &Presplit) -> usize {
    match presplit {
        Presplit::At(points) => points.len() + 1,
        Presplit::Quantiles(regions) => *regions as usize,
    }
}

/// The key with a salt in front, in the place of any bucket that leads it.
fn salted(subject: &Subject<'_>) -> String {
    let key = subject.order.key_text();
    let buckets = subject.cluster.enough_regions();
    let hashed = lead(subject)
        .filter(|lead| lead.term.buckets().is_some())
        .and_then(|lead| key.strip_prefix(&format!("{}, ", lead.label)));
    subject.key_line(&format!("salt({buckets}), {}", hashed.unwrap_or(key)))
}

/// Without `writes`, it goes by the shape of the key.
pub(super) fn hot(subject: &Subject<'_>, writes: Option<&Writes>) -> Option<Finding> {
    let lead = lead(subject)?;
    let servers = subject.cluster.servers;
    let has = regions(subject.presplit);
    let rises = subject.aging().moves(lead);
    let spreads = match lead.term.buckets() {
        Some(buckets) => buckets as usize >= servers,
        None => matches!(lead.term.innermost(), Term::Digest(..) | Term::Unique { .. }),
    };
    let regions_line = format!("regions = {}", subject.cluster.enough_regions());
    let remedy = match subject.design.draft().splits {
        Some(_) if spreads => format!("set `{regions_line}` in the place of `splits`"),
        _ if !rises && 2 * has < servers && (spreads || lead.term.buckets().is_none()) => {
            regions_line
        }
        _ => format!(
            "set `{}` and `{regions_line}`, or let `rowhouse advise` weigh other keys",
            salted(subject)
        ),
    };
    if let Some(writes) = writes {
        let cause = rises.then(|| format!(", since {} in front rises with time", lead.label));
        return hot_spot(writes, &cause.unwrap_or_default(), remedy);
    }
    let message = match has {
        _ if rises && servers > 2 => {
            format!(
                "{} in front rises with time, so one of {servers} servers would take all the writes",
                lead.label
            )
        }
        // One region is a note of `splits-mismatch`.
        2.. if 2 * has < servers => format!(
            "{} would take all the writes, which leaves the rest of {servers} servers idle",
            counted(has as f64, "region")
        ),
        _ => return None,
    };
    Some(Finding::new("hot-spot", Level::Warning, message, remedy))
}

pub(super) fn hot_spot(writes: &Writes, cause: &str, remedy: String) -> Option<Finding> {
    let spot = writes.hot_spot?;
    let message = format!(
        "one of {} servers takes up to {} of the writes, {:.1} times its share, and some server is hot {} of the time{cause}",
        writes.busiest.len(),
        percent(spot.share),
        writes.peak(),
        percent(spot.how_often)
    );
    Some(Finding { salt_cures: true, ..Finding::new("hot-spot", Level::Warning, message, remedy) })
}

fn skewed(subject: &Subject<'_>, index: usize, segment: &Segment) -> Option<Finding> {
    let is_digest = index == 0 && matches!(segment.term.innermost(), Term::Digest(..));
    let servers = subject.cluster.servers;
    let buckets =
        segment.term.buckets().map(|buckets| buckets as usize).or(is_digest.then_some(servers))?;
    let is_salt = segment.term.leaves().is_empty();
    let enough = buckets.min(2 * servers);
    let message = match subject.tried {
        Some((keyed, _)) => skew_in_sample(subject, keyed, index, buckets)?,
        None => {
            let size = |field: usize| {
                let field = &subject.design.fields()[field];
                field.values().map(<[_]>::len).or((field.ty() == Type::Bool).then_some(2))
            };
            let mut fields = segment.term.fields();
            let values = fields.try_fold(1usize, |values, field| values.checked_mul(size(field)?));
            let values = values.filter(|values| !is_salt && *values < enough)?;
            format!(
                "at most {values} of its {buckets} buckets can be in use, since its fields have no more values"
            )
        }
    };
    let remedy = format!("hash a field with more values as well, or set `{}`", salted(subject));
    let message = format!("{}: {message}", segment.label);
    Some(Finding::new("skewed-buckets", Level::Warning, message, remedy))
}

fn skew_in_sample(
    subject: &Subject<'_>,
    keyed: &Keyed,
    index: usize,
    buckets: usize,
) -> Option<String> {
    let key = subject.order.row_key();
    let mut counts: HashMap<&[u8], usize> = HashMap::new();
    for row in (0..keyed.len()).map(|rank| keyed.row(rank)) {
        *counts.entry(&row[key.cut(row).nth(index)?.1]).or_default() += 1;
    }
    let used = counts.len();
    let heaviest = counts.values().copied().max()?;
    let servers = subject.cluster.servers;
    // So many records would have filled far more buckets, if their values differed.
    if keyed.len() >= 10 * used && 4 * used < 3 * buckets.min(2 * servers) {
        return Some(format!(
            "only {used} of {buckets} buckets are in use, since its fields have too few values"
        ));
    }
    let limit = 1.5 / buckets.min(servers) as f64;
    let heavy_value = |field: usize| {
        Some(&subject.sample?.profile[field].heaviest).filter(|(_, share)| *share > limit / 2.0)
    };
    let fields: Vec<usize> = key.segments()[index].term.fields().collect();
    let cause = match (&fields[..], fields.first().and_then(|field| heavy_value(*field))) {
        ([_], Some((value, _))) if value.is_empty() => {
            ", mostly those that lack the value".to_owned()
        }
        ([_], Some((value, _))) => format!(", mostly those with `{}`", clipped(value, 40)),
        _ => String::new(),
    };
    let share = percent(heaviest as f64 / keyed.len() as f64);
    beyond_chance(heaviest, keyed.len(), limit)
        .then(|| format!("one of {buckets} buckets takes {share} of the records{cause}"))
}

fn splits(subject: &Subject<'_>) -> Option<Finding> {
    let (prefix, lead) = subject.order.row_key().lead()?;
    let servers = subject.cluster.servers;
    if regions(subject.presplit) == 1 && servers > 1 {
        return Some(one_region(
            subject.cluster,
            format!("regions = {}", subject.cluster.enough_regions()),
        ));
    }
    let sizes: Vec<usize> = match (subject.presplit, subject.tried, &lead.term) {
        // A cycle leaves regions empty for a while by design.
        (.., Term::Period(_, _, Numbering::Cycle(_) | Numbering::MonthDay)) => return None,
        (Presplit::At(points), Some((keyed, _)), _) => {
            let mut sizes = vec![0; points.len() + 1];
            region_sizes(&keyed.cuts(subject.presplit), keyed)
                .zip((0..sizes.len()).cycle())
                .for_each(|(rows, region)| sizes[region] += rows);
            sizes
        }
        (Presplit::At(points), None, Term::Digest(form, _)) if !lead.descending => {
            let mut sizes = vec![0; points.len() + 1];
            for start in 0..=u16::MAX {
                let digest = if *form == Digest::Md5 {
                    [&start.to_be_bytes()[..], b"\x80"].concat()
                } else {
                    format!("{start:04x}8").into()
                };
                sizes[points.partition_point(|point| *point <= [&prefix[..], &digest].concat())] +=
                    1;
            }
            sizes
        }
        _ => return None,
    };
    let remedy = match subject.design.draft().splits {
        Some(_) => {
            format!("set `regions = {}` in the place of `splits`", subject.cluster.enough_regions())
        }
        None => salted(subject),
    };
    lopsided(&sizes, remedy)
}

pub(super) fn one_region(Cluster { servers, .. }: &Cluster, remedy: String) -> Finding {
    let message = format!(
        "the table has one region, so one of {servers} servers takes every write until it splits"
    );
    Finding::new("splits-mismatch", Level::Note, message, remedy)
}

/// `sizes` are the sampled records in each region.
pub(super) fn lopsided(sizes: &[usize], remedy: String) -> Option<Finding> {
    let total = sizes.iter().sum::<usize>();
    let largest = sizes.iter().copied().max()?;
    let regions = sizes.len();
    // With fewer records than this in each, a region may be empty by chance.
    let empty = sizes.iter().filter(|rows| **rows == 0 && total >= 10 * regions).count();
    let share = percent(largest as f64 / total.max(1) as f64);
    let message = match empty {
        0 if !beyond_chance(largest, total, (2.0 / regions as f64).min(0.85)) || regions == 1 => {
            return None;
        }
        0 => format!("the largest of {regions} regions holds {share} of the records"),
        _ => format!(
            "{} of {regions}, and the largest holds {share} of the records",
            counted(empty as f64, "empty region")
        ),
    };
    Some(Finding::new("splits-mismatch", Level::Warning, message, remedy))
}

fn active(subject: &Subject<'_>) -> Option<Finding> {
    let spreads = lead(subject).is_some_and(|lead| {
        lead.term.buckets().is_some() || matches!(lead.term.innermost(), Term::Digest(..))
    });
    let regions = match subject.tried {
        _ if regions(subject.presplit) == 1 => return None,
        Some((_, table)) => table.writes.active_regions,
        None => spreads.then(|| regions(subject.presplit).div_ceil(subject.cluster.servers))?,
    };
    let enough = subject.cluster.enough_regions();
    let buckets = lead(subject)?.term.buckets();
    let widen = match spreads && buckets.is_none_or(|buckets| buckets as usize >= enough) {
        true => format!("regions = {enough}"),
        false => format!("set `{}` and `regions = {enough}`", salted(subject)),
    };
    active_regions(regions, subject.order.families().len(), subject.cluster, widen)
}

/// Each family of a region that is written to has a buffer of its own. `widen` is the remedy for too few.
pub(super) fn active_regions(
    regions: usize,
    families: usize,
    cluster: &Cluster,
    widen: String,
) -> Option<Finding> {
    let room = (cluster.write_memory / cluster.flush_bytes.max(1)) as usize;
    if regions * families >= room {
        let message = format!(
            "a server writes to {} at a time, and its write memory holds {room} full flushes, so it would flush small files early",
            counted(regions as f64, "region")
        );
        let remedy = format!(
            "regions = {}, with no more buckets than that",
            (room / 2 / families).max(1) * cluster.servers
        );
        return Some(Finding::new("active-regions", Level::Warning, message, remedy));
    }
    let message = format!(
        "a server writes to only 1 region at a time, and so uses 1 of the {room} flushes that its write memory holds"
    );
    (regions == 1).then(|| Finding::new("active-regions", Level::Note, message, widen))
}
