//! Records that want the same key, and the messages about them.

use rowhouse_design::{Design, DesignExt, quote_name};
use rowhouse_types::Value;

use crate::{Error, Reason, Result, TableErrorExt};

/// Knows where a job's records came from.
pub trait Origins: Sync {
    /// A record's origin in words, such as `calls.csv line 7`.
    fn locate(&self, origin: u64) -> String;

    /// Sets a refused record aside, so that the job can go on. Returns false if it must fail.
    fn set_aside(&self, _origin: u64, _reason: &str, _values: &[Value<'_>]) -> Result<bool> {
        Ok(false)
    }

    /// The ways to get past duplicates other than changing the key, as the end of a sentence.
    fn other_remedy(&self) -> &'static str {
        ""
    }
}

/// The origins of records that come from the table itself.
pub(crate) struct Stock;

impl Origins for Stock {
    fn locate(&self, _: u64) -> String {
        "a stored record".to_owned()
    }
}

/// Some fields of a record, such as `caller = 138, time = 2018-06-12T15:02:00Z`.
pub(crate) fn describe(design: &Design, fields: &[usize], values: &[Value<'_>]) -> String {
    let pair = |&index: &usize| {
        let field = &design.fields()[index];
        let value = &values[index];
        let text: String = field.display(value).to_string().chars().take(60).collect();
        match value {
            Value::Missing => format!("no {}", field.name()),
            Value::Text(_) => format!("{} = {text:?}", field.name()),
            _ => format!("{} = {text}", field.name()),
        }
    };
    fields.iter().map(pair).collect::<Vec<_>>().join(", ")
}

/// The conflicts that fail a job. All are counted, and the first in the input is the one reported,
/// so the message does not depend on the threads.
#[derive(Default)]
pub(super) struct Conflicts {
    collision: Option<(u64, String)>,
    /// The origins of the later and the earlier record, and their identity.
    duplicate: Option<(u64, u64, String)>,
    duplicates: u64,
    /// By field, whether it fails to tell some two duplicates apart.
    alike: Vec<bool>,
}

impl Conflicts {
    pub(super) fn is_empty(&self) -> bool {
        self.collision.is_none() && self.duplicate.is_none()
    }

    pub(super) fn collision(&mut self, origin: u64, reason: String) {
        self.collision = self.collision.take().into_iter().chain([(origin, reason)]).min();
    }

    /// `earlier` are the records of the same identity before this one, or `None` if too many.
    pub(super) fn duplicate(
        &mut self,
        design: &Design,
        (origin, first_origin): (u64, u64),
        values: &[Value<'_>],
        earlier: Option<&[rowhouse_design::Record]>,
    ) {
        self.duplicates += 1;
        self.alike.resize(values.len(), false);
        for (field, alike) in self.alike.iter_mut().enumerate() {
            *alike |=
                earlier.is_none_or(|all| all.iter().any(|other| other[field] == values[field]));
        }
        if self.duplicate.as_ref().is_none_or(|known| origin < known.0) {
            let identity = describe(design, design.main().key_fields(), values);
            self.duplicate = Some((origin, first_origin, identity));
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.collision = self.collision.take().into_iter().chain(other.collision).min();
        self.duplicate = self.duplicate.take().into_iter().chain(other.duplicate).min();
        self.duplicates += other.duplicates;
        self.alike.resize(self.alike.len().max(other.alike.len()), false);
        self.alike.iter_mut().zip(other.alike).for_each(|(mine, theirs)| *mine |= theirs);
    }

    pub(super) fn check(self, design: &Design, origins: &dyn Origins) -> Result<()> {
        let key = design.main().key_text();
        if let Some((origin, reason)) = self.collision {
            return Err(Error::refused(
                format!("{}: {reason}", origins.locate(origin)),
                format!(
                    "the key `{key}` keeps only a part of what tells them apart: add that field whole, or unique()"
                ),
            )
            .because(Reason::DuplicateKey));
        }
        let Some((later, earlier, identity)) = self.duplicate else { return Ok(()) };
        let earlier = origins.locate(earlier);
        let later = origins.locate(later);
        let others = match self.duplicates - 1 {
            0 => String::new(),
            others => format!(" ({} records in all repeat a key)", others + 1),
        };
        let distinct = self.alike.iter().position(|alike| !alike);
        let part = distinct.map_or("unique()".to_owned(), |field| {
            quote_name(design.fields()[field].name()).to_string()
        });
        Err(Error::refused(
            format!("{earlier} and {later} have the same key: {identity}{others}"),
            format!("the key `{key}, {part}` tells them apart{}", origins.other_remedy()),
        )
        .because(Reason::DuplicateKey))
    }
}
