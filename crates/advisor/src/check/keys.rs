//! The rules on keys themselves: `not-unique`, `key-length` and `bad-records`.

use rowhouse_design::parts::{Numbering, Term};
use rowhouse_design::{
    Design, DesignExpiry, DesignExt, RecordError, RecordKey, Unique, quote_name,
};
use rowhouse_ingest::Skipped;
use rowhouse_table::Result;
use rowhouse_types::{Type, Value};
use twox_hash::XxHash3_64;

use super::{Finding, Level, Subject};
use crate::keyed::Keyed;
use crate::profile::hash_fields;
use crate::repeats::Repeats;
use crate::sample::Sample;
use crate::words::{counted, percent, whole};

const SHORT_BYTES: usize = 16;
const LONG_BYTES: usize = 100;

/// Builds the keys of every record of the input, not just of its sample.
pub(super) struct Census<'a> {
    design: &'a Design,
    key: RecordKey,
    records: u64,
    repeats: Repeats,
    /// How many records have no key, and why the first has none.
    refused: (u64, Option<RecordError>),
    too_long: (u64, usize),
}

impl<'a> Census<'a> {
    pub(super) fn new(design: &'a Design) -> Self {
        Census {
            design,
            key: RecordKey::default(),
            records: 0,
            repeats: Repeats::default(),
            refused: (0, None),
            too_long: (0, 0),
        }
    }

    pub(super) fn add(&mut self, record: &[Value<'_>]) {
        self.records += 1;
        // The table comes last, so that its key is the one left in the buffer.
        let mut orders = self.design.orders().iter().rev();
        match orders
            .try_for_each(|order| order.encode_key(record, Unique::default(), &mut self.key))
        {
            Ok(()) if self.design.has_unique() => {}
            Ok(()) => self.repeats.add(XxHash3_64::oneshot_with_seed(
                XxHash3_64::oneshot_with_seed(self.lap(record), &self.key.row),
                &self.key.column,
            )),
            Err(error) if let Some(length) = error.excess_length() => {
                self.too_long = (self.too_long.0 + 1, self.too_long.1.max(length))
            }
            Err(error) => {
                self.refused = (self.refused.0 + 1, self.refused.1.take().or(Some(error)))
            }
        }
    }

    /// What keeps equal keys apart: their period table, and the lap of a cycle under a TTL.
    fn lap(&self, record: &[Value<'_>]) -> u64 {
        let cycle =
            self.design.main().segments().find_map(|segment| match segment.term.innermost() {
                Term::Period(field, clock, Numbering::Cycle(_) | Numbering::MonthDay)
                    if self.design.ttl_ms().is_some() =>
                {
                    clock.period().number_of(&record[field.index], clock.zone())
                }
                _ => None,
            });
        let table = self.design.table_per().and_then(|per| per.period_of(record));
        (cycle.unwrap_or(0) << 32 ^ table.unwrap_or(0)).cast_unsigned()
    }

    pub(super) fn findings(self, sample: &Sample, skipped: Skipped) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let repeats = self.repeats.finish()?;
        if repeats > 0 {
            let message = format!(
                "{} of {} records have the key of an earlier one",
                whole(repeats as f64),
                whole(self.records as f64)
            );
            findings.push(Finding::new(
                "not-unique",
                Level::Error,
                message,
                telling_apart(self.design, sample),
            ));
        }
        if let (records @ 1.., longest) = self.too_long {
            let message = format!(
                "the keys of {} are over 32,767 bytes long, up to {}",
                counted(records as f64, "record"),
                whole(longest as f64)
            );
            findings.push(Finding::new(
                "key-length",
                Level::Error,
                message,
                "put md5(…) in the place of the long part",
            ));
        }
        let first = skipped.first.or(self.refused.1.map(|error| error.to_string()));
        findings.extend(first.map(|first| {
            let message = format!(
                "a load would refuse {}; the first: {first}",
                counted((skipped.count + self.refused.0) as f64, "record")
            );
            Finding::new(
                "bad-records",
                Level::Warning,
                message,
                "mend the design or the records, or load with --rejects FILE",
            )
        }));
        Ok(findings)
    }
}

/// The key with one more field, if the sample is the whole input and shows that to be enough.
fn telling_apart(design: &Design, sample: &Sample) -> String {
    let keyed = Keyed::new(design, design.main(), &sample.records);
    let parts_all = |field: &&rowhouse_design::Field| {
        let mut seen = std::collections::HashSet::new();
        let told = |entry: &crate::keyed::Entry| {
            (
                entry.period,
                entry.key.clone(),
                hash_fields(&sample.records[entry.record as usize], &[field.index()]),
            )
        };
        sample.profile[field.index()].missing == 0.0
            && keyed.entries.iter().all(|entry| seen.insert(told(entry)))
    };
    let field = design
        .fields()
        .iter()
        .filter(|_| sample.total == sample.records.len() as u64)
        .find(parts_all);
    let part = field.map_or("unique()".into(), |field| quote_name(field.name()));
    format!(
        "key = {}",
        rowhouse_design::toml_string(&format!("{}, {part}", design.main().key_text()))
    )
}

pub(super) fn length_of(subject: &Subject<'_>, keyed: Option<&Keyed>) -> Option<Finding> {
    let key = subject.order.row_key();
    let fields = subject.design.fields();
    let least: usize = key.segments().iter().map(|segment| segment.width().unwrap_or(1)).sum();
    let lengths = keyed.map_or((least, least), extremes);
    let longest_of = |at: usize| {
        let rows = keyed.into_iter().flat_map(|keyed| (0..keyed.len()).map(|rank| keyed.row(rank)));
        rows.filter_map(|row| Some(key.cut(row).nth(at)?.1.len())).max().unwrap_or(0)
    };
    let (at, widest) =
        key.segments().iter().enumerate().max_by_key(|(at, segment)| match segment.width() {
            // If keys are short, what is wrong with them is that they vary.
            None if lengths.1 <= SHORT_BYTES => usize::MAX,
            width => width.unwrap_or_else(|| longest_of(*at)),
        })?;
    let remedy = match widest.width() {
        None if longest_of(at) > 2 * SHORT_BYTES => {
            let mut labels = Vec::from_iter(key.segments().iter().map(|it| it.label.clone()));
            let rest =
                subject.order.key_text().strip_prefix(&labels.join(", ")).unwrap_or_default();
            labels[at] = format!("md5({})", widest.label);
            let line = subject.key_line(&(labels.join(", ") + rest));
            format!("if queries ask for {} only by equality, set `{line}`", widest.label)
        }
        None if widest.term.whole_field().is_some_and(|at| fields[at].ty() != Type::Text) => {
            format!("none is needed: {} takes fewer bytes for some values", widest.label)
        }
        None => format!(
            "if {} is a number or has a fixed form, declare it as an int or as digits(N)",
            widest.label
        ),
        Some(_) if lengths.1 <= SHORT_BYTES && key.width().is_some() => {
            "none is needed at this length, where only the alignment of memory is at stake"
                .to_owned()
        }
        Some(width) => format!(
            "its longest part is {}, with {width} bytes; a narrower type or a coarser period is shorter",
            widest.label
        ),
    };
    let varies = key.width().is_none() && (keyed.is_none() || lengths.0 != lengths.1);
    length(lengths, varies, subject.tried.map(|(_, table)| table.key_share), remedy)
}

pub(super) fn extremes(keyed: &Keyed) -> (usize, usize) {
    keyed
        .entries
        .iter()
        .map(|entry| entry.key.row.len())
        .fold((usize::MAX, 0), |(least, most), length| (least.min(length), most.max(length)))
}

/// `share` is that of the stored bytes which the keys take.
pub(super) fn length(
    (shortest, longest): (usize, usize),
    varies: bool,
    share: Option<f64>,
    remedy: String,
) -> Option<Finding> {
    let size = match (varies, shortest == longest) {
        (true, true) => format!("at least {shortest}"),
        (true, false) => format!("{shortest} to {longest}"),
        (false, _) => longest.to_string(),
    };
    let limit = [LONG_BYTES, SHORT_BYTES].into_iter().find(|limit| longest > *limit);
    let mut faults: Vec<String> = limit.map(|limit| format!("over {limit}")).into_iter().collect();
    faults.extend(varies.then(|| "of varying length".to_owned()));
    faults.extend((!varies && longest % 8 != 0).then(|| "not a multiple of 8".to_owned()));
    let share = share.map(|share| {
        format!(
            ". HBase repeats them in every cell, where they take {} of the storage and memory",
            percent(share)
        )
    });
    let message =
        format!("keys have {size} bytes: {}{}", faults.join(", and "), share.unwrap_or_default());
    let level = if longest > LONG_BYTES { Level::Warning } else { Level::Note };
    (!faults.is_empty()).then(|| Finding::new("key-length", level, message, remedy))
}
