//! `GROUP BY`: a table of groups on each thread, merged at the end.

use std::cmp::Ordering;

use foldhash::HashMap;
use rowhouse_design::ranges::Sorted;
use rowhouse_design::{Decoded, Design, Record};
use rowhouse_model::TableName;
use rowhouse_model::short::same;
use rowhouse_types::Value;

use super::aggregate::State;
use super::output::Output;
use super::reader::{Consumer, Reader};
use super::{Allowance, QueryError, QueryStats, Result};
use crate::statement::{Function, Grouping};

pub(super) struct Groups<'a> {
    design: &'a Design,
    grouping: &'a Grouping,
    /// The place of each group in `groups`, by the bytes of its keys.
    places: HashMap<Box<[u8]>, usize>,
    groups: Vec<Group>,
    allowance: Allowance,
    key: Vec<u8>,
    /// The key and place of the latest group. Records that are stored together often share one.
    latest: (Vec<u8>, usize),
}

struct Group {
    keys: Vec<Value<'static>>,
    states: Vec<State>,
    witness: Option<Witness>,
}

/// Where a group's loose fields come from.
///
/// Beside a lone `min` or `max` they are those of the record that has it, as in SQLite, and of
/// several such records the lowest. Otherwise SQLite picks any record, which here would let the
/// design change the answer, so all must agree.
#[derive(Clone)]
struct Witness {
    extreme: Value<'static>,
    values: Vec<Value<'static>>,
}

impl<'a> Groups<'a> {
    pub(super) fn gather(
        reader: &Reader<'_>,
        design: &'a Design,
        grouping: &'a Grouping,
        threads: usize,
        allowance: Allowance,
    ) -> Result<(Self, QueryStats)> {
        let new = || Groups {
            design,
            grouping,
            places: HashMap::default(),
            groups: Vec::new(),
            allowance,
            key: Vec::new(),
            latest: (Vec::new(), usize::MAX),
        };
        if let Some(sorted) = &reader.route().sorted {
            let mut first = FirstRun { groups: new(), sorted, head: None, done: false };
            return reader.read(&mut first).map(|stats| (first.groups, stats));
        }
        let (mut parts, stats) = reader.read_in_parallel(threads, new)?;
        let mut all = parts.swap_remove(0);
        parts.into_iter().try_for_each(|part| all.merge(part))?;
        Ok((all, stats))
    }

    #[inline]
    fn place_of(&mut self, record: &[Value<'_>]) -> Result<usize> {
        self.key.clear();
        for key in &self.grouping.keys {
            key.peek(record, |value| push_key(value, &mut self.key))?;
        }
        if self.latest.1 == usize::MAX || !same(&self.latest.0, &self.key) {
            self.latest.1 = match self.places.get(&self.key[..]) {
                Some(place) => *place,
                None => self.open(record)?,
            };
            std::mem::swap(&mut self.latest.0, &mut self.key);
        }
        Ok(self.latest.1)
    }

    fn open(&mut self, record: &[Value<'_>]) -> Result<usize> {
        let Grouping { keys, aggregates, loose, .. } = self.grouping;
        let values = (keys.len() + loose.len()) * size_of::<Value<'_>>() + 2 * self.key.len();
        self.allowance
            .spend(size_of::<Group>() + values + aggregates.len() * 2 * size_of::<State>())?;
        let keys = self
            .grouping
            .keys
            .iter()
            .map(|key| key.eval(record).map(Value::into_owned))
            .collect::<Result<_, _>>()?;
        self.groups.push(Group {
            keys,
            states: self.grouping.aggregates.iter().map(State::new).collect(),
            witness: None,
        });
        self.places.insert(self.key[..].into(), self.groups.len() - 1);
        Ok(self.groups.len() - 1)
    }

    /// The one `min` or `max`, if there is just one, and how a better value compares.
    fn lone_extreme(&self) -> Option<(usize, Ordering)> {
        let mut extremes =
            self.grouping.aggregates.iter().enumerate().filter_map(|(index, aggregate)| {
                match aggregate.function {
                    Function::Min => Some((index, Ordering::Less)),
                    Function::Max => Some((index, Ordering::Greater)),
                    _ => None,
                }
            });
        extremes.next().filter(|_| extremes.next().is_none())
    }

    fn witness<'v>(
        &mut self,
        place: usize,
        extreme: &Value<'_>,
        values: impl Iterator<Item = &'v Value<'v>> + Clone,
    ) -> Result<()> {
        let replaces = match (&self.groups[place].witness, self.lone_extreme()) {
            (None, _) => true,
            (Some(old), Some((_, better))) => match extreme.compare(&old.extreme) {
                Ordering::Equal => compare_rows(values.clone(), &old.values).is_lt(),
                order => old.extreme.is_missing() || order == better && !extreme.is_missing(),
            },
            (Some(old), None) => {
                match values.clone().zip(&old.values).position(|(new, old)| new != old) {
                    Some(index) => return Err(self.undecided(index)),
                    None => false,
                }
            }
        };
        if replaces {
            let values = values.map(|value| value.as_ref().into_owned()).collect();
            self.groups[place].witness =
                Some(Witness { extreme: extreme.as_ref().into_owned(), values });
        }
        Ok(())
    }

    #[cold]
    fn undecided(&self, loose: usize) -> QueryError {
        let name = self.design.fields()[self.grouping.loose[loose]].name();
        QueryError::Compute(format!(
            "`{name}` has several values in one group; add it to GROUP BY, or take min({name}) or max({name})"
        ))
    }

    fn merge(&mut self, other: Groups<'_>) -> Result<()> {
        let mut groups: Vec<Option<Group>> = other.groups.into_iter().map(Some).collect();
        for (key, group) in
            other.places.into_iter().filter_map(|(key, place)| Some((key, groups[place].take()?)))
        {
            let Some(&place) = self.places.get(&key) else {
                self.places.insert(key, self.groups.len());
                self.groups.push(group);
                continue;
            };
            self.groups[place]
                .states
                .iter_mut()
                .zip(group.states)
                .try_for_each(|(own, other)| own.merge(other))?;
            if let Some(witness) = group.witness {
                self.witness(place, &witness.extreme, witness.values.iter())?;
            }
        }
        Ok(())
    }

    /// Hands the groups on in the order of their keys, which no design can change.
    pub(super) fn finish(mut self, output: &mut Output<'_>) -> Result<()> {
        let Grouping { keys, aggregates, loose, having } = self.grouping;
        if keys.is_empty() && self.groups.is_empty() {
            self.open(&[])?;
        }
        self.groups.sort_unstable_by(|a, b| compare_rows(a.keys.iter(), &b.keys));
        let mut row = Vec::new();
        for group in &self.groups {
            row.clear();
            row.extend(group.keys.iter().map(Value::as_ref));
            for (state, aggregate) in group.states.iter().zip(aggregates) {
                row.push(state.finish(aggregate.function)?);
            }
            row.extend(
                group.witness.iter().flat_map(|witness| witness.values.iter().map(Value::as_ref)),
            );
            row.resize(keys.len() + aggregates.len() + loose.len(), Value::Missing);
            if having.as_ref().map_or(Ok(Some(true)), |having| having.test(&row))? == Some(true) {
                output.push(&row)?;
            }
        }
        Ok(())
    }
}

impl Consumer for Groups<'_> {
    #[inline]
    fn take(&mut self, _: &TableName, found: Decoded<'_>) -> Result<()> {
        let record = &found.record[..];
        let grouping = self.grouping;
        let place = self.place_of(record)?;
        for (state, aggregate) in self.groups[place].states.iter_mut().zip(&grouping.aggregates) {
            match (&aggregate.argument, state) {
                (Some(argument), state) => argument
                    .peek(record, |value| state.add(value, &mut self.key, &mut self.allowance))??,
                (None, State::Count(count)) => *count += 1,
                (None, _) => unreachable!("only count has no argument"),
            }
        }
        if grouping.loose.is_empty() {
            return Ok(());
        }
        let argument =
            self.lone_extreme().and_then(|(index, _)| grouping.aggregates[index].argument.as_ref());
        let extreme = argument.map_or(Ok(Value::Missing), |argument| argument.eval(record))?;
        self.witness(place, &extreme, grouping.loose.iter().map(|field| &record[*field]))
    }

    fn wanted(&self) -> u64 {
        u64::MAX
    }
}

/// Finds a lone `min` or `max` in the first run of sorted records that has a value for it.
struct FirstRun<'a, 's> {
    groups: Groups<'a>,
    sorted: &'s Sorted,
    head: Option<Record>,
    done: bool,
}

impl Consumer for FirstRun<'_, '_> {
    fn take(&mut self, table: &TableName, found: Decoded<'_>) -> Result<()> {
        self.groups.take(table, found)?;
        if matches!(self.groups.groups[0].states[0], State::Extreme(Value::Missing, _)) {
            return Ok(());
        }
        let head = self.head.get_or_insert_with(|| found.record.clone());
        self.done |= self.sorted.complete || self.sorted.compare(head, found.record).is_ne();
        Ok(())
    }

    fn wanted(&self) -> u64 {
        u64::from(!self.done)
    }
}

fn compare_rows<'v>(a: impl Iterator<Item = &'v Value<'v>>, b: &[Value<'_>]) -> Ordering {
    a.zip(b).map(|(a, b)| a.compare(b)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// Appends bytes that are the same for two values of one expression exactly if they are equal.
#[inline(always)]
pub(super) fn push_key(value: &Value<'_>, out: &mut Vec<u8>) {
    let (tag, bits) = match value {
        Value::Int(n) | Value::DateTime(n) => (1, *n),
        Value::Date(days) => (1, i64::from(*days)),
        Value::Bool(flag) => (1, i64::from(*flag)),
        Value::Float(x) if value.compare(&Value::Int(*x as i64)).is_eq() => (1, *x as i64),
        Value::Float(x) => (2, x.to_bits().cast_signed()),
        Value::Decimal(decimal) => {
            let reduced = decimal.reduced();
            out.extend_from_slice(&[3, reduced.scale()]);
            return out.extend_from_slice(&reduced.units().to_le_bytes());
        }
        Value::FineDateTime(time) => {
            out.push(6);
            return out.extend_from_slice(&time.nanos().to_le_bytes());
        }
        Value::Missing => return out.push(0),
        _ => match value.as_bytes().unwrap_or_default() {
            // Short text fits the eight bytes with its length, which saves a call to copy it.
            short if short.len() < 8 => (
                5,
                short.iter().fold(short.len() as i64, |bits, byte| bits << 8 | i64::from(*byte)),
            ),
            long => (4, long.len() as i64),
        },
    };
    out.push(tag);
    out.extend_from_slice(&bits.to_le_bytes());
    if tag == 4 {
        out.extend_from_slice(value.as_bytes().unwrap_or_default());
    }
}
