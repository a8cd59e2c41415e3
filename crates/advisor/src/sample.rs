//! An even sample of any number of records, and the order in which they were written.

use rowhouse_types::ValueExt;
use std::collections::HashSet;
use std::ops::Range;

use fastrand::Rng;
use rowhouse_design::{Design, DesignExpiry, Field};
use rowhouse_table::{Error, Result, TableErrorExt};
use rowhouse_types::{Type, Value, did_you_mean};

use crate::profile::{FieldProfile, Tally};
use crate::words::{utc, wall_clock, whole};

/// The most records, and the most values, that a sample holds.
const MAX_RECORDS: usize = 1 << 16;
const MAX_VALUES: usize = 1 << 21;
/// A field with fewer values than this cannot order the writes.
const FEWEST_TIMES: u64 = 8;

/// Those since 1970 that a time may have.
const SECONDS: Range<i64> = 300_000_000..4_000_000_000;

pub(crate) type Row = Vec<Value<'static>>;

/// Keeps an even choice of what it is offered.
pub(crate) struct Reservoir<T> {
    kept: Vec<T>,
    capacity: usize,
    pub seen: u64,
    rng: Rng,
}

impl<T> Reservoir<T> {
    pub(crate) fn new(values_each: usize) -> Self {
        let capacity = MAX_RECORDS.min(MAX_VALUES / values_each.max(1));
        Reservoir { kept: Vec::new(), capacity, seen: 0, rng: Rng::with_seed(1) }
    }

    #[inline]
    pub(crate) fn offer(&mut self, make: impl FnOnce() -> T) {
        self.seen += 1;
        if self.kept.len() < self.capacity {
            self.kept.push(make());
        } else if let Some(slot) = self.kept.get_mut(self.rng.u64(..self.seen) as usize) {
            *slot = make();
        }
    }

    /// In random order, so that any start of the list is an even sample too.
    pub(crate) fn finish(mut self) -> Vec<T> {
        self.rng.shuffle(&mut self.kept);
        self.kept
    }
}

pub(crate) struct Sampler {
    design: Design,
    reservoir: Reservoir<(i64, Row)>,
    tallies: Vec<Tally>,
}

impl Sampler {
    pub(crate) fn new(design: &Design) -> Sampler {
        let fields = design.fields().len();
        Sampler {
            design: design.clone(),
            reservoir: Reservoir::new(fields),
            tallies: vec![Tally::default(); fields],
        }
    }

    /// `written` orders the records if no field does. By default it is their order here.
    pub(crate) fn add(&mut self, record: &[Value<'_>], written: Option<i64>) {
        self.tallies.iter_mut().zip(record).for_each(|(tally, value)| tally.add(value));
        let written = written.unwrap_or(self.reservoir.seen as i64);
        self.reservoir
            .offer(|| (written, record.iter().map(|value| value.as_ref().into_owned()).collect()));
    }

    /// Orders the records by the field called `time_field`, or by the likeliest one.
    pub(crate) fn finish(self, time_field: Option<&str>) -> Result<Sample> {
        let fields = self.design.fields();
        let total = self.reservoir.seen;
        let (written, records): (Vec<i64>, Vec<Row>) = self.reservoir.finish().into_iter().unzip();
        let profile = |times: &[i64]| -> Vec<FieldProfile> {
            let order = in_time_order(times);
            let column = |field: &Field| {
                order
                    .iter()
                    .map(|record| &records[*record as usize][field.index()])
                    .collect::<Vec<_>>()
            };
            fields
                .iter()
                .zip(&self.tallies)
                .map(|(field, tally)| tally.clone().finish(field, total, &column(field)))
                .collect()
        };
        let time_field = match time_field {
            Some(name) => Some(named_time(&self.design, name)?),
            None => self.design.time_field().or_else(|| likeliest_time(fields, &profile(&written))),
        };
        let times = time_field.map_or(written, |field| times_of(&records, field));
        Ok(Sample {
            profile: profile(&times),
            time_field: time_field.map(Field::index),
            design: self.design.clone(),
            records,
            times,
            total,
        })
    }
}

fn named_time<'a>(design: &'a Design, name: &str) -> Result<&'a Field> {
    let usable = |field: &&Field| field.ty().is_time() || field.ty().is_integer();
    design.field(name).filter(usable).ok_or_else(|| {
        let help = did_you_mean(
            name,
            design.fields().iter().filter(usable).map(Field::name),
            "fields of times or integers",
        );
        Error::refused(format!("no date, time or integer field is called `{name}`"), help)
    })
}

fn is_named_like_a_time(field: &Field) -> bool {
    let name = field.name().to_lowercase();
    ["timestamp", "time", "ts", "epoch"].contains(&name.as_str())
        || name.ends_with("_at")
        || name.ends_with("_ts")
}

/// A time that rises through the file is best, then any time, then an integer named like one.
fn likeliest_time<'a>(fields: &'a [Field], profile: &[FieldProfile]) -> Option<&'a Field> {
    let usable = |(field, own): &(&Field, &FieldProfile)| {
        (field.ty().is_time() || field.ty() == Type::Int && is_named_like_a_time(field))
            && own.distinct >= FEWEST_TIMES
            && own.missing < 0.5
    };
    let candidates = fields.iter().zip(profile).filter(usable).rev();
    candidates
        .max_by_key(|(field, own)| (own.rises, field.ty().is_time(), own.distinct))
        .map(|(field, _)| field)
}

/// A record without a time takes that of another, which spreads such records evenly.
fn times_of(records: &[Row], field: &Field) -> Vec<i64> {
    let time = |record: &Row| match record[field.index()] {
        Value::Int(n) => Some(n),
        ref time => time.instant(),
    };
    let mut latest = records.iter().find_map(time).unwrap_or(0);
    let own_or_latest = |record| {
        latest = time(record).unwrap_or(latest);
        latest
    };
    records.iter().map(own_or_latest).collect()
}

/// Whether there are enough different times to order the writes by.
pub(crate) fn are_many(times: &[i64]) -> bool {
    times.iter().collect::<HashSet<_>>().len() as u64 >= FEWEST_TIMES
}

/// The sort is stable and the records are shuffled, so equal times come in random order.
pub(crate) fn in_time_order(times: &[i64]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..times.len() as u32).collect();
    order.sort_by_key(|record| times[*record as usize]);
    order
}

pub(crate) struct Sample {
    /// A design with the records' fields.
    pub design: Design,
    /// In random order.
    pub records: Vec<Row>,
    pub times: Vec<i64>,
    pub time_field: Option<usize>,
    /// How many records there were in all.
    pub total: u64,
    pub profile: Vec<FieldProfile>,
}

impl Sample {
    /// The time field, if it is a date or time and not just a number.
    pub(crate) fn clock(&self) -> Option<&Field> {
        self.time_field
            .map(|field| &self.design.fields()[field])
            .filter(|field| field.ty().is_time())
    }

    /// The timeline of the first `records`.
    pub(crate) fn timeline(&self, records: usize) -> Timeline {
        Timeline::new(
            self.times[..records.min(self.times.len())].to_vec(),
            self.clock().is_some(),
            self.total,
        )
    }

    /// Says how the writes were ordered.
    pub(crate) fn time_note(&self, otherwise: &str) -> String {
        match self.time_field.map(|field| self.design.fields()[field].name()) {
            Some(name) => format!(
                "Writes are replayed in the order of `{name}`; --time-field names another field."
            ),
            None => format!(
                "No field looks like a time, so writes are replayed {otherwise}; --time-field names one."
            ),
        }
    }

    /// The `--type` that makes a time of the time field, if that is an integer which looks like Unix time.
    pub(crate) fn unix_type(&self) -> Option<String> {
        let field =
            Some(&self.design.fields()[self.time_field?]).filter(|it| it.ty().is_integer())?;
        let fits = |unit: i64| self.times.iter().all(|time| SECONDS.contains(&(time / unit)));
        let (format, _) =
            [("unix", 1), ("unix_ms", 1000)].into_iter().find(|(_, unit)| fits(*unit))?;
        Some(format!("{}={format}", field.name()))
    }

    /// A time as it is shown on an axis. A number that looks like Unix time is shown as that.
    pub(crate) fn time_label(&self, time: i64) -> String {
        match self.time_field.map(|field| &self.design.fields()[field]) {
            Some(field) if field.ty().is_time() => wall_clock(time, field.zone()),
            Some(field) if is_named_like_a_time(field) && SECONDS.contains(&time) => {
                utc(time * 1000)
            }
            field if field.is_none_or(is_named_like_a_time) && SECONDS.contains(&(time / 1000)) => {
                utc(time)
            }
            Some(field) => format!("{} {time}", field.name()),
            None => format!("record {}", whole(time as f64 + 1.0)),
        }
    }
}

/// When each record of a sample was written.
pub(crate) struct Timeline {
    /// By record.
    pub times: Vec<i64>,
    /// The records, oldest first.
    pub order: Vec<u32>,
    /// Whether the times are milliseconds.
    pub is_clock: bool,
    /// How many records of the input each one stands for.
    pub weight: f64,
}

impl Timeline {
    pub(crate) fn new(times: Vec<i64>, is_clock: bool, total: u64) -> Timeline {
        Timeline {
            order: in_time_order(&times),
            is_clock,
            weight: total as f64 / times.len().max(1) as f64,
            times,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.times.len()
    }

    /// The time of the write at this place in the order.
    pub(crate) fn at(&self, place: usize) -> i64 {
        self.order.get(place).map_or(0, |record| self.times[*record as usize])
    }

    pub(crate) fn last(&self) -> i64 {
        self.at(self.len().saturating_sub(1))
    }

    /// How long it lasts, if its times are those of a clock.
    pub(crate) fn days(&self) -> Option<f64> {
        self.is_clock
            .then(|| (self.last() as f64 - self.at(0) as f64) / rowhouse_types::DAY_MS as f64)
    }

    /// The latest time that has expired by the end, if any does.
    pub(crate) fn expired_up_to(&self, ttl_ms: Option<i64>) -> i64 {
        ttl_ms
            .filter(|_| self.is_clock)
            .map_or(i64::MIN, |ttl_ms| self.last().saturating_sub(ttl_ms))
    }
}
