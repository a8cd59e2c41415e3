//! Reads stored rows, and proposes each record's place under the new design with all its cells.

use std::collections::BTreeSet;

use rowhouse_design::{Column, Decoded, Decoder, Design, DesignExpiry, DesignExt, Field, FieldExt};
use rowhouse_model::{
    Escaped, FamilyDescriptorExt, TableDescriptor, TableDescriptorExt, Timestamp,
};
use rowhouse_types::Value;

use super::RekeyOptions;
use crate::history::{History, Version, versions};
use crate::scan::fitting;
use crate::write::{Unfit, describe};
use crate::{Error, Result, TableErrorExt};

/// Where the values of the old design go in the new one.
pub(crate) struct Mapping<'a> {
    pub old: &'a Design,
    new: &'a Design,
    /// For each new field, the old one that gives its values.
    sources: Vec<Option<&'a Field>>,
    /// The old fields whose values have nowhere to go, and have not been given up.
    stranded: Vec<&'a Field>,
    /// For each old column.
    fates: Vec<Fate<'a>>,
}

enum Fate<'a> {
    /// It holds no field, or one that is given up.
    Dropped,
    /// Its field is now in the key, which has no versions.
    InKey,
    /// The new column, and how many versions that keeps.
    Moved(&'a Column, u32),
}

impl<'a> Mapping<'a> {
    pub(super) fn new(
        old: &'a Design,
        new: &'a Design,
        options: &RekeyOptions,
        table: &TableDescriptor,
    ) -> Result<Self> {
        let sources = options.sources(old, new)?;
        let stranded = options.stranded(old, &sources)?;
        let fate = |column: &Column| {
            let field = column.field().map(Field::index);
            let Some(place) = sources
                .iter()
                .position(|source| source.is_some() && source.map(Field::index) == field)
            else {
                return Ok(Fate::Dropped);
            };
            let holds_it = |column: &&Column| column.field().map(Field::index) == Some(place);
            let Some(column) = new.main().columns().iter().find(holds_it) else {
                return Ok(Fate::InKey);
            };
            let family = &table.families()[table.family_index(column.family())?];
            Ok(Fate::Moved(column, family.settings()?.max_versions))
        };
        let fates = old.main().columns().iter().map(fate).collect::<Result<_>>()?;
        Ok(Self { old, new, sources, stranded, fates })
    }

    pub(super) fn has_source(&self, field: &str) -> bool {
        self.new.field(field).is_some_and(|field| self.sources[field.index()].is_some())
    }

    fn convert<'v>(&self, new: &Field, value: Value<'v>) -> Result<Value<'v>, Unfit> {
        // Stored text is a value, even if it is now listed as a spelling of a missing one.
        if self.sources[new.index()].is_some_and(|old| old.ty() == new.ty())
            && new.values().is_none()
        {
            return Ok(value);
        }
        new.convert(value)
            .map_err(|error| Unfit { field: Some(new.index()), problem: error.to_string() })
    }

    /// A cell of an old column as its new one holds it. `None` if it can hold no such value. Another
    /// program may have spelled the value otherwise than we would, so bytes that still mean it are kept.
    fn convert_cell(&self, from: &Column, to: &Column, value: &[u8]) -> Option<Vec<u8>> {
        let field = to.field()?;
        let mut values = vec![Value::Missing; self.new.fields().len()];
        values[field.index()] = self.convert(field, from.decode(value)?).ok()?;
        let is_alike = from
            .field()
            .is_some_and(|old| (old.ty(), old.stored()) == (field.ty(), field.stored()));
        if is_alike && to.decode(value).as_ref() == Some(&values[field.index()]) {
            return Some(value.to_vec());
        }
        let mut bytes = Vec::new();
        to.encode(&values, &mut bytes).ok().map(|_| bytes)
    }

    fn misfit(&self, found: &Decoded<'_>, unfit: Unfit) -> Error {
        let fields = Vec::from_iter(unfit.field.and_then(|at| self.sources[at]).map(Field::index));
        let value = describe(self.old, &fields, found.record);
        let message = format!(
            "the record in the row {} does not fit the new design: {value}",
            Escaped(found.row)
        );
        Error::refused(message.trim_end_matches([':', ' ']), unfit.problem)
    }

    fn would_lose(&self, field: &Field, found: &Decoded<'_>) -> Error {
        let name = field.name();
        let example = describe(self.old, &[field.index()], found.record);
        let added =
            self.new.fields().iter().map(Field::name).find(|name| self.old.field(name).is_none());
        Error::refused(
            format!("the new design would lose the stored values of `{name}`, such as {example}"),
            format!(
                "keep them with --rename {name}={}, or give them up with --drop {name}",
                added.unwrap_or("NEW")
            ),
        )
    }
}

/// What a rewrite has met.
#[derive(Default)]
pub(crate) struct Tally {
    pub records: u64,
    /// Those of them that expire under the new design.
    pub expiring: u64,
    pub lost_versions: u64,
    /// Rows that `other_rows` ignores.
    pub misfits: u64,
    pub unnamed_families: BTreeSet<Vec<u8>>,
}

impl Tally {
    pub(super) fn add(mut self, other: Self) -> Self {
        self.records += other.records;
        self.expiring += other.expiring;
        self.lost_versions += other.lost_versions;
        self.misfits += other.misfits;
        self.unnamed_families.extend(other.unnamed_families);
        self
    }
}

impl Mapping<'_> {
    /// Hands `put` a record's values under the new design, the time of its write, and its cells unless
    /// they follow from those. It must come with every version, and the decoder must be strict.
    pub(crate) fn carry(
        &self,
        stored: History<'_>,
        decoder: &mut Decoder,
        now: Timestamp,
        tally: &mut Tally,
        put: impl FnOnce(&[Value<'_>], Timestamp, &[u8]) -> Result<Result<(), Unfit>>,
    ) -> Result<()> {
        let main = self.old.main();
        let Some(found) = &fitting(main, &stored, decoder)? else {
            tally.misfits += 1;
            let stray = versions(stored.cells).next().filter(|_| !main.ignores_misfits());
            let why = "which belongs to no record, and a rewrite would lose";
            return stray.map_or(Ok(()), |cell| Err(stray_column(stored.row, &cell, why)));
        };
        let expiry = self.old.expires_at(found.record, found.written).unwrap_or(Timestamp::MAX);
        if expiry <= now {
            return Ok(());
        }
        tally.records += 1;
        if let Some(field) = self.stranded.iter().find(|it| !found.record[it.index()].is_missing())
        {
            return Err(self.would_lose(field, found));
        }
        let convert = |(new, old): (&Field, &Option<&Field>)| {
            self.convert(new, old.map_or(Value::Missing, |old| found.record[old.index()].as_ref()))
        };
        let values: Result<Vec<_>, _> =
            self.new.fields().iter().zip(&self.sources).map(convert).collect();
        let values = values.map_err(|unfit| self.misfit(found, unfit))?;
        let limit = if expiry == Timestamp::MAX { expiry } else { expiry - 1 };
        let history = self.history(found, stored.cells, limit, tally)?;
        put(&values, found.written, &history)?.map_err(|unfit| self.misfit(found, unfit))
    }

    /// A record's cells under the new design. There are none if they follow from its values.
    fn history(
        &self,
        found: &Decoded<'_>,
        cells: &[u8],
        record_expiry: Timestamp,
        tally: &mut Tally,
    ) -> Result<Vec<u8>> {
        let columns = self.old.main().columns();
        // Both come in order, so each column is looked for only after the last.
        let mut rest = columns.iter();
        let mut ours = Vec::new();
        let is_plain = |cell: Version<'_>| {
            let is_spelled_so = |column: &Column| {
                ours.clear();
                column.encode(found.record, &mut ours).is_ok()
                    && (ours.is_empty() || ours == cell.value)
            };
            cell.timestamp == found.written
                && cell.expiry >= record_expiry
                && rest
                    .find(|column| cell.is_of(column.family(), column.qualifier()))
                    .is_some_and(is_spelled_so)
        };
        let mut history = Vec::new();
        if versions(cells).all(is_plain) {
            return Ok(history);
        }
        let cells: Vec<_> = versions(cells).collect();
        for column in cells.chunk_by(|a, b| a.is_of(b.family, b.name)) {
            let is_it = |known: &Column| column[0].is_of(known.family(), known.qualifier());
            let place = columns.iter().position(is_it);
            for (older, cell) in (0..).zip(column) {
                // The TTL that the old design gave it is the new one's to give.
                let expiry =
                    if cell.expiry >= record_expiry { Timestamp::MAX } else { cell.expiry };
                let cell = Version { expiry, ..*cell };
                let Some(place) = place else {
                    self.carry_unnamed(found, cell, &mut history, tally)?;
                    continue;
                };
                let moved = match self.fates[place] {
                    Fate::Dropped => continue,
                    Fate::Moved(to, most) if older < most => {
                        self.convert_cell(&columns[place], to, cell.value).map(|value| (to, value))
                    }
                    _ => None,
                };
                match moved {
                    Some((to, value)) => {
                        Version { family: to.family(), name: to.qualifier(), value: &value, ..cell }
                            .pack(&mut history)
                    }
                    None => {
                        tally.lost_versions += u64::from(older > 0 && cell.value != column[0].value)
                    }
                }
            }
        }
        Ok(history)
    }

    fn carry_unnamed(
        &self,
        found: &Decoded<'_>,
        cell: Version<'_>,
        history: &mut Vec<u8>,
        tally: &mut Tally,
    ) -> Result<()> {
        if cell.name.is_empty() && cell.value.is_empty() {
            return Ok(());
        }
        let mut columns = self.new.main().columns().iter();
        if columns.any(|column| cell.is_of(column.family(), column.qualifier())) {
            return Err(stray_column(
                found.row,
                &cell,
                "which the new design uses for something else",
            ));
        }
        if !tally.unnamed_families.contains(cell.family) {
            tally.unnamed_families.insert(cell.family.to_vec());
        }
        cell.pack(history);
        Ok(())
    }
}

fn stray_column(row: &[u8], cell: &Version<'_>, what: &str) -> Error {
    let [row, family, name] = [row, cell.family, cell.name].map(Escaped);
    Error::refused(
        format!("the row {row} has the column {family}:{name}, {what}"),
        "`apply` the stored design with a field for that column first, or delete its cells",
    )
}
