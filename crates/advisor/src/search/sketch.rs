//! The keys that the search can reach, and the steps between them.

use rowhouse_design::{Draft, Field, quote_name};
use rowhouse_sql::Use;
use rowhouse_types::{DAY_MS, Type};

use crate::aging::{cycle, table_period};
use crate::cluster::Cluster;
use crate::sample::Sample;
use crate::workload::Demand;

/// The most fields that are put in order. Those that only keep records apart follow them.
pub(super) const MAX_PARTS: usize = 5;
const DIGEST_BYTES: f64 = 16.0;
/// Bucket counts, as multiples of the servers.
pub(super) const BUCKET_FACTORS: [u32; 2] = [1, 4];

/// One key, apart from what makes it unique.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sketch {
    pub parts: Vec<(usize, Form)>,
    pub spread: Spread,
    /// Whether the time goes into the qualifier, with a row for each day.
    pub wide: bool,
    pub reuse: Reuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    Plain,
    Descending,
    Reversed,
    Digest,
    /// The day of a time, which lets later parts narrow a day's records.
    Day,
}

/// What stands in front to spread the writes. Each has its bucket factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spread {
    #[default]
    None,
    Salt(u32),
    /// Of so many leading parts.
    Bucket(u32, usize),
    /// The same and the day, which moves a heavy value from server to server.
    BucketByDay(u32, usize),
}

/// What becomes of the key space that a TTL frees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reuse {
    #[default]
    None,
    Cycle,
    PeriodTables,
}

/// What sketches are made of.
pub(crate) struct Space<'a> {
    pub sample: &'a Sample,
    pub demands: &'a [Demand],
    /// The table with its fields and TTL.
    pub base: Draft,
    /// The fields that tell records apart; `None` if none do.
    pub identity: Option<Vec<usize>>,
    /// Those that the table's own key may name.
    pub keyable: Vec<usize>,
    pub cluster: &'a Cluster,
    pub ttl_ms: Option<i64>,
}

/// The fields that a query fixes, and then those that it bounds or orders by.
pub(crate) fn asked_fields(demand: &Demand) -> (Vec<usize>, Vec<(usize, Form)>) {
    let mut fixed: Vec<usize> = Vec::new();
    let mut rest: Vec<(usize, Form)> = Vec::new();
    for (field, _) in demand.pattern.uses().filter(|(_, how)| *how == Use::Equal) {
        fixed.extend((!fixed.contains(&field)).then_some(field));
    }
    let direction = |field| match demand
        .example
        .sort()
        .iter()
        .any(|key| key.field == field && key.descending)
    {
        true => Form::Descending,
        false => Form::Plain,
    };
    let bounded = demand.pattern.uses().map(|(field, how)| {
        (field, if matches!(how, Use::Suffix(_)) { Form::Reversed } else { direction(field) })
    });
    for (field, form) in
        bounded.chain(demand.example.sort().iter().map(|key| (key.field, direction(key.field))))
    {
        rest.extend(
            (!fixed.contains(&field) && rest.iter().all(|(other, _)| *other != field))
                .then_some((field, form)),
        );
    }
    (fixed, rest)
}

pub(crate) fn spell(field: &Field, form: Form) -> String {
    let name = quote_name(field.name());
    match form {
        Form::Plain => name.into_owned(),
        Form::Descending => format!("desc({name})"),
        Form::Reversed => format!("reverse({name})"),
        Form::Digest => format!("md5({name})"),
        Form::Day => format!("day({name})"),
    }
}

impl Space<'_> {
    fn field(&self, index: usize) -> &Field {
        &self.sample.design.fields()[index]
    }

    fn servers(&self) -> u32 {
        self.cluster.servers as u32
    }

    /// Whether it can be the table's own key, and not just a copy's.
    pub(super) fn may_lead(&self, sketch: &Sketch) -> bool {
        let has_day =
            sketch.reuse != Reuse::None || matches!(sketch.spread, Spread::BucketByDay(..));
        let mut fields = sketch
            .parts
            .iter()
            .map(|(field, _)| *field)
            .chain(self.sample.time_field.filter(|_| has_day));
        fields.all(|field| self.keyable.contains(&field))
    }

    /// The fields that are worth putting in order.
    pub(super) fn fields(&self) -> Vec<usize> {
        let asked = self.demands.iter().flat_map(|demand| {
            let (fixed, rest) = asked_fields(demand);
            fixed.into_iter().chain(rest.into_iter().map(|(field, _)| field))
        });
        let mut fields: Vec<usize> = asked.chain(self.identity.iter().flatten().copied()).collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    pub(super) fn forms(&self, field: usize) -> Vec<Form> {
        let sorted = self
            .demands
            .iter()
            .any(|demand| demand.example.sort().iter().any(|key| key.field == field));
        let mut forms = vec![Form::Plain];
        forms.extend(sorted.then_some(Form::Descending));
        match self.field(field).ty() {
            Type::Text if self.sample.profile[field].mean_bytes > DIGEST_BYTES => {
                forms.extend([Form::Reversed, Form::Digest])
            }
            Type::Text | Type::Digits(_) | Type::Int => forms.push(Form::Reversed),
            Type::DateTime | Type::FineDateTime(_) => forms.push(Form::Day),
            _ => {}
        }
        forms
    }

    pub(super) fn spreads(&self, parts: usize) -> Vec<Spread> {
        let mut spreads = vec![Spread::None, Spread::Salt(1), Spread::Salt(2)];
        for (factor, length) in BUCKET_FACTORS
            .into_iter()
            .flat_map(|factor| (1..=parts.min(3)).map(move |length| (factor, length)))
        {
            spreads.push(Spread::Bucket(factor, length));
            spreads.extend(self.sample.clock().map(|_| Spread::BucketByDay(factor, length)));
        }
        spreads
    }

    pub(super) fn reuses(&self) -> Vec<Reuse> {
        let expires = self.ttl_ms.is_some()
            && !self.cluster.is_calm()
            && self.sample.clock().is_some()
            && self.base.time_field.is_some();
        [Reuse::None, Reuse::Cycle, Reuse::PeriodTables][..if expires { 3 } else { 1 }].to_vec()
    }

    /// For each query the key that is made for it, with each of its fixed fields first in turn.
    pub(super) fn seeds(&self) -> Vec<Sketch> {
        let mut orders = vec![
            self.identity.iter().flatten().map(|field| (*field, Form::Plain)).collect::<Vec<_>>(),
        ];
        for (mut fixed, rest) in self.demands.iter().map(asked_fields) {
            fixed.sort_by_key(|field| self.sample.profile[*field].distinct);
            for _ in 0..fixed.len().max(1) {
                orders.push(
                    fixed
                        .iter()
                        .map(|field| (*field, Form::Plain))
                        .chain(rest.iter().copied())
                        .take(MAX_PARTS)
                        .collect(),
                );
                let turn = fixed.len().min(1);
                fixed.rotate_left(turn);
            }
        }
        let spread = |parts: Vec<(usize, Form)>| {
            let spreads =
                [Spread::None, Spread::Salt(1), Spread::Bucket(4, 1), Spread::Bucket(4, 2)];
            spreads.map(|spread| Sketch { parts: parts.clone(), spread, ..Sketch::default() })
        };
        orders.into_iter().flat_map(spread).collect()
    }

    /// The sketches that differ from one in a single choice.
    pub(super) fn neighbours(&self, sketch: &Sketch) -> Vec<Sketch> {
        let mut orders = Vec::new();
        for (place, (field, _)) in sketch.parts.iter().enumerate() {
            let mut without = sketch.parts.clone();
            let part = without.remove(place);
            let with = |at: usize, part| [&without[..at], &[part], &without[at..]].concat();
            orders.extend((0..sketch.parts.len()).map(|at| with(at, part)));
            orders.extend(self.forms(*field).into_iter().map(|form| with(place, (*field, form))));
            orders.push(without);
        }
        for field in self.fields().into_iter().filter(|field| {
            sketch.parts.len() < MAX_PARTS && sketch.parts.iter().all(|(other, _)| other != field)
        }) {
            orders.extend((0..=sketch.parts.len()).map(|at| {
                [&sketch.parts[..at], &[(field, Form::Plain)], &sketch.parts[at..]].concat()
            }));
        }
        let mut all: Vec<Sketch> =
            orders.into_iter().map(|parts| Sketch { parts, ..sketch.clone() }).collect();
        all.extend(
            self.spreads(sketch.parts.len())
                .into_iter()
                .map(|spread| Sketch { spread, ..sketch.clone() }),
        );
        all.extend(self.reuses().into_iter().map(|reuse| Sketch { reuse, ..sketch.clone() }));
        all.push(Sketch { wide: !sketch.wide, ..sketch.clone() });
        all
    }

    /// Whether some part can do no good: one behind the whole identity, or a reversal that neither spreads
    /// the writes nor serves a query.
    fn has_idle_part(&self, Sketch { parts, spread, reuse, .. }: &Sketch) -> bool {
        let before_last = &parts[..parts.len().saturating_sub(1)];
        let is_there =
            |field: &usize| before_last.iter().any(|it| it.0 == *field && it.1 != Form::Day);
        let leads = usize::from(*spread == Spread::None && *reuse == Reuse::None);
        let is_asked = |part| self.demands.iter().any(|it| asked_fields(it).1.contains(part));
        self.identity.as_ref().is_some_and(|identity| identity.iter().all(is_there))
            || parts.iter().skip(leads).any(|part| part.1 == Form::Reversed && !is_asked(part))
    }

    /// A sketch's parts as a key spells them, with the fields of the identity that it lacks. A copy
    /// spells those out too, so that its key is the one that was tried. `None` if its choices do not go together.
    pub(crate) fn parts(&self, sketch: &Sketch) -> Option<Vec<String>> {
        if self.has_idle_part(sketch) {
            return None;
        }
        let mut parts: Vec<String> =
            sketch.parts.iter().map(|(field, form)| spell(self.field(*field), *form)).collect();
        let day = self.sample.clock().map(|time| spell(time, Form::Day));
        let hashed = |length: usize| {
            let argument = |(field, form): &(usize, Form)| {
                spell(self.field(*field), if *form == Form::Day { Form::Day } else { Form::Plain })
            };
            Some(sketch.parts.get(..length)?.iter().map(argument).collect::<Vec<_>>().join(", "))
        };
        if sketch.wide {
            let (field, form) = sketch.parts.last().filter(|(field, form)| {
                self.field(*field).ty().second_digits().is_some() && *form != Form::Day
            })?;
            let row_day = spell(self.field(*field), Form::Day);
            let time = parts.pop()?;
            parts.push(if *form == Form::Descending {
                format!("desc({row_day}) | {time}")
            } else {
                format!("{row_day} | {time}")
            });
        }
        if sketch.reuse == Reuse::Cycle {
            parts.insert(0, cycle(self.sample.clock()?, self.ttl_ms?, DAY_MS));
        }
        let spread = match sketch.spread {
            Spread::None => None,
            Spread::Salt(factor) => Some(format!("salt({})", factor * self.servers())),
            Spread::Bucket(factor, length) => {
                Some(format!("bucket({}, {})", factor * self.servers(), hashed(length)?))
            }
            Spread::BucketByDay(factor, length) => {
                let is_time = |(field, _): &(usize, Form)| Some(*field) == self.sample.time_field;
                if sketch.parts.iter().take(length).any(is_time) {
                    return None;
                }
                Some(format!("bucket({}, {}, {})", factor * self.servers(), hashed(length)?, day?))
            }
        };
        // A digest keeps values apart as well as they do themselves.
        let tells_apart = |field: &usize| {
            sketch.parts.iter().any(|(own, form)| own == field && *form != Form::Day)
        };
        let lacking = self.identity.iter().flatten().filter(|field| !tells_apart(field));
        parts.extend(lacking.map(|field| spell(self.field(*field), Form::Plain)));
        Some(spread.into_iter().chain(parts).collect())
    }

    /// The design of a table with the first sketch as its key and the others as copies.
    pub(crate) fn draft(&self, sketches: &[&Sketch]) -> Option<Draft> {
        let (main, copies) = sketches.split_first()?;
        let mut parts = self.parts(main)?;
        parts.extend(self.identity.is_none().then(|| "unique()".to_owned()));
        let mut draft = self.base.clone();
        draft.key = parts.join(", ");
        draft.regions = Some(self.servers());
        if sketches.iter().any(|sketch| sketch.reuse == Reuse::Cycle) {
            draft.major_compaction = Some("1d".to_owned());
        }
        if main.reuse == Reuse::PeriodTables {
            draft.table_per = Some(table_period(self.sample.clock()?, self.ttl_ms?));
        }
        for (number, copy) in (1..).zip(copies) {
            let lead =
                copy.parts.first().map(|(field, _)| self.field(*field).name().to_lowercase());
            let name = copy_name(&lead.unwrap_or_default());
            let name = if draft.copies.iter().any(|other| other.name == name) {
                format!("{name}_{number}")
            } else {
                name
            };
            draft.copies.push(rowhouse_design::CopyDraft::new(name, self.parts(copy)?.join(", ")));
        }
        Some(draft)
    }
}

/// A name for a copy that leads with this field.
pub(crate) fn copy_name(field: &str) -> String {
    let words = field.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    match std::iter::once("by").chain(words).collect::<Vec<_>>().join("_") {
        name if name == "by" => "other".to_owned(),
        name => name,
    }
}
