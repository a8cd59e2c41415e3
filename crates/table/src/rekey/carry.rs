//! Reads stored rows, and proposes each record's place under the new design with all its cells.

use std::collections::{BTreeMap, BTreeSet};

use rowhouse_design::{Column, Decoded, Decoder, Design, DesignExpiry, DesignExt, Field, FieldExt};
use rowhouse_model::{
    Cell, Escaped, FamilyDescriptorExt, RowSink, TableDescriptor, TableDescriptorExt, Timestamp,
};
use rowhouse_types::Value;

use super::RekeyOptions;
use crate::write::history::{Version, versions};
use crate::write::{Intake, Unfit, describe};
use crate::{Error, Result, TableErrorExt};

/// Where the values of the old design go in the new one.
pub(super) struct Mapping<'a> {
    old: &'a Design,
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

    /// A cell of an old column as its new one holds it. `None` if it can hold no such value.
    fn convert_cell(&self, from: &Column, to: &Column, value: &[u8]) -> Option<Vec<u8>> {
        let field = to.field()?;
        let mut values = vec![Value::Missing; self.new.fields().len()];
        values[field.index()] = self.convert(field, from.decode(value)?).ok()?;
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

/// One thread's share of a rewrite. It takes every version of every cell.
pub(super) struct Carrier<'a> {
    mapping: &'a Mapping<'a>,
    intake: &'a mut Intake,
    now: Timestamp,
    /// Is lent out while it decodes.
    decoder: Option<Decoder>,
    /// The family and qualifier of the row's last cell.
    last: Option<(Vec<u8>, Vec<u8>)>,
    /// The cells of the row's records that are not yet whole, by their keys within the row.
    cells: BTreeMap<Vec<u8>, Vec<u8>>,
    outcome: Result<()>,
    pub(super) records: u64,
    pub(super) lost_versions: u64,
    pub(super) unnamed_families: BTreeSet<Vec<u8>>,
}

impl<'a> Carrier<'a> {
    pub(super) fn new(mapping: &'a Mapping<'a>, intake: &'a mut Intake, now: Timestamp) -> Self {
        Self {
            mapping,
            intake,
            now,
            decoder: Some(mapping.old.main().decoder()),
            last: None,
            cells: BTreeMap::new(),
            outcome: Ok(()),
            records: 0,
            lost_versions: 0,
            unnamed_families: BTreeSet::new(),
        }
    }

    /// The first failure.
    pub(super) fn check(&mut self) -> Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))
    }

    fn take(&mut self, cell: &Cell<'_>, expiry: Timestamp) {
        let is_newest =
            self.last.as_ref().is_none_or(|last| last.1 != cell.qualifier || last.0 != cell.family);
        if is_newest {
            let last = self.last.get_or_insert_default();
            cell.family.clone_into(&mut last.0);
            cell.qualifier.clone_into(&mut last.1);
            self.decode(Some(cell), cell.row);
        }
        let split = self.mapping.old.main().split_qualifier(cell.qualifier);
        let (key, name) = split.unwrap_or((cell.qualifier, &[]));
        let version = Version {
            family: cell.family,
            name,
            timestamp: cell.timestamp,
            expiry,
            value: cell.value,
        };
        match self.cells.get_mut(key) {
            Some(cells) => version.pack(cells),
            None => {
                version.pack(self.cells.entry(key.to_vec()).or_insert(Vec::with_capacity(1024)))
            }
        }
    }

    fn decode(&mut self, cell: Option<&Cell<'_>>, row: &[u8]) {
        let Some(mut decoder) = self.decoder.take().filter(|_| self.outcome.is_ok()) else {
            return;
        };
        let found = |found: Decoded<'_>| {
            if self.outcome.is_ok() {
                self.outcome = self.carry(&found);
            }
        };
        let decoded = match cell {
            Some(cell) => decoder.cell(cell, found),
            None => decoder.end_row(row, found),
        };
        self.decoder = Some(decoder);
        if let Err(error) = decoded {
            self.outcome = Err(error.into());
        }
    }

    fn carry(&mut self, found: &Decoded<'_>) -> Result<()> {
        let mapping = self.mapping;
        let cells = self.cells.remove(found.column).unwrap_or_default();
        let expiry = mapping.old.expires_at(found.record, found.written).unwrap_or(Timestamp::MAX);
        if expiry <= self.now {
            return Ok(());
        }
        self.records += 1;
        if let Some(field) =
            mapping.stranded.iter().find(|it| !found.record[it.index()].is_missing())
        {
            return Err(mapping.would_lose(field, found));
        }
        let convert = |(new, old): (&Field, &Option<&Field>)| {
            mapping
                .convert(new, old.map_or(Value::Missing, |old| found.record[old.index()].as_ref()))
        };
        let values: Result<Vec<_>, _> =
            mapping.new.fields().iter().zip(&mapping.sources).map(convert).collect();
        let values = values.map_err(|unfit| mapping.misfit(found, unfit))?;
        let history = self.history(found, &cells, expiry)?;
        self.intake
            .put_stored(&values, found.written, &history)?
            .map_err(|unfit| mapping.misfit(found, unfit))
    }

    /// A record's cells under the new design. There are none if they follow from its values.
    fn history(
        &mut self,
        found: &Decoded<'_>,
        cells: &[u8],
        record_expiry: Timestamp,
    ) -> Result<Vec<u8>> {
        let mapping = self.mapping;
        let columns = mapping.old.main().columns();
        // Both come in order, so each column is looked for only after the last.
        let mut rest = columns.iter();
        let is_plain = |cell: Version<'_>| {
            cell.timestamp == found.written
                && cell.expiry >= record_expiry
                && rest.any(|column| cell.is_of(column.family(), column.qualifier()))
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
                    self.carry_unnamed(found, cell, &mut history)?;
                    continue;
                };
                let moved = match mapping.fates[place] {
                    Fate::Dropped => continue,
                    Fate::Moved(to, most) if older < most => mapping
                        .convert_cell(&columns[place], to, cell.value)
                        .map(|value| (to, value)),
                    _ => None,
                };
                match moved {
                    Some((to, value)) => {
                        Version { family: to.family(), name: to.qualifier(), value: &value, ..cell }
                            .pack(&mut history)
                    }
                    None => {
                        self.lost_versions += u64::from(older > 0 && cell.value != column[0].value)
                    }
                }
            }
        }
        Ok(history)
    }

    fn carry_unnamed(
        &mut self,
        found: &Decoded<'_>,
        cell: Version<'_>,
        history: &mut Vec<u8>,
    ) -> Result<()> {
        if cell.name.is_empty() && cell.value.is_empty() {
            return Ok(());
        }
        let mut columns = self.mapping.new.main().columns().iter();
        if columns.any(|column| cell.is_of(column.family(), column.qualifier())) {
            return Err(stray_column(
                found.row,
                &cell,
                "which the new design uses for something else",
            ));
        }
        if !self.unnamed_families.contains(cell.family) {
            self.unnamed_families.insert(cell.family.to_vec());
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

impl RowSink for Carrier<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.take(cell, Timestamp::MAX);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.take(cell, cell.timestamp.saturating_add_unsigned(ttl_ms));
    }

    fn end_row(&mut self, row: &[u8]) {
        self.decode(None, row);
        self.last.iter_mut().for_each(|last| last.0.clear());
        let left = std::mem::take(&mut self.cells);
        if let Some(cell) =
            left.values().flat_map(|cells| versions(cells)).next().filter(|_| self.outcome.is_ok())
        {
            self.outcome = Err(stray_column(
                row,
                &cell,
                "which belongs to no record, and a rewrite would lose",
            ));
        }
    }
}
