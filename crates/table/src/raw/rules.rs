//! What clients may do to designed tables, as far as that can be told without reading a row.

use rowhouse_design::{DecodeError, Design, DesignExpiry, DesignExt, DesignStorage};
use rowhouse_model::{
    Bytes, Cell, CellKind, Change, Error, Escaped, FamilyDescriptor, FamilyDescriptorExt, Load,
    LoadCell, LoadStream, Mutation, Op, Result, Sealed, Selection, SnapshotInfo, Store,
    TableDescriptor, TableInfo, TableName, Terms,
};

use super::salted::SaltedStream;
use super::{Designed, RawTable};
use crate::catalog::Incoming;
use crate::descriptor::{
    ADDED_FIELDS, CLIENT_REGIONS, CREATED, DESIGN, OWNER, Role, SALT, SPARSE, created, owner,
    renamed,
};
use crate::{RoleExt, scan};

impl RawTable {
    /// Refuses all writes to a copy, and on a bare cluster those that a copy would have to follow.
    #[inline]
    pub fn check_writable(&self, store: &dyn Store) -> Result<()> {
        let Some(Designed { design, order, .. }) = &self.designed else { return Ok(()) };
        let name = &self.descriptor.name;
        let table = design.table();
        if *order > 0 {
            return Err(Error::invalid(format!(
                "{name} is a copy, which follows its table: write to {table}"
            )));
        }
        if !(design.copies().is_empty() || store.is_local() || store.is_front()) {
            return Err(Error::invalid(format!(
                "on a cluster, a raw write to {name} would leave {table} and its copies out of \
                 step; write through `rowhouse serve`, or use `rowhouse load`, INSERT or DELETE"
            )));
        }
        Ok(())
    }

    /// The copies that must go before its rows are truncated or restored, and be built again afterwards.
    /// Refuses if the other tables of its design could not follow.
    pub fn copies_to_rebuild(&self, store: &dyn Store) -> Result<Vec<TableName>> {
        let Some(Designed { design, order, copies, .. }) = &self.designed else {
            return Ok(Vec::new());
        };
        if *order > 0 || self.stem().is_some() || !(copies.is_empty() || store.is_local()) {
            return Err(Error::invalid(format!(
                "to replace the rows of {} would leave {} and its copies or periods out of step; \
                 use DELETE, or `rowhouse drop` and `apply`",
                self.descriptor.name,
                design.table()
            )));
        }
        Ok(copies.iter().map(|(_, copy, _)| copy.name.clone()).collect())
    }

    /// Its design, if a copy of it has no table.
    pub fn lacking_copies(&self) -> Option<&Design> {
        let designed =
            self.designed.as_ref().filter(|it| it.order == 0 && self.stem().is_none())?;
        (designed.copies.len() < designed.design.copies().len()).then_some(&designed.design)
    }

    /// Refuses a snapshot by a name that only stands for periods, which would be empty.
    pub fn check_holds_rows(&self) -> Result<()> {
        let name = &self.descriptor.name;
        let why = || {
            format!(
                "{name} keeps its rows in a table for each period: name those, or run `rowhouse backup`"
            )
        };
        // A swap takes one of the stem for its design, and one of each period too.
        let stem = self.stem().filter(|_| !name.as_str().ends_with(crate::cluster::swap::SUFFIX));
        stem.map_or(Ok(()), |_| Err(Error::invalid(why())))
    }

    /// The descriptor that must be in place before a raw write, if it is not: the design must stop
    /// counting on marker cells, which raw rows lack. For a period table it is that of the owner.
    #[inline]
    pub fn alteration_for_writes(&self) -> Option<TableDescriptor> {
        let Designed { design, holder, .. } =
            self.designed.as_ref().filter(|it| it.design.main().has_markers())?;
        let unmarked = design.without_markers().to_stored();
        Some(holder.clone().with(DESIGN, unmarked).with(CREATED, created(holder).unwrap_or(0)))
    }

    /// Refuses a mutation of a stored row that is wrong in itself. Returns whether the record that it
    /// leaves must be looked at too.
    pub(super) fn judge(&self, mutation: &Mutation) -> Result<bool> {
        let Some(designed) = &self.designed else { return Ok(false) };
        self.check_key(&mutation.row)?;
        let mut computes_field = false;
        for Change { family, qualifier, op, .. } in
            mutation.changes.iter().filter(|_| designed.is_strict)
        {
            match op {
                Op::Put(value) => {
                    self.check_cell(&mutation.row, &LoadCell::put(family, qualifier, 0, value))?
                }
                _ => {
                    computes_field |=
                        op.is_computed() && designed.order().column_at(family, qualifier).is_some()
                }
            }
        }
        Ok(computes_field || designed.follows_records)
    }

    /// Refuses a stored key that no record has, in a table that Rowhouse made. That goes for deletes
    /// too: one under an earlier design's key would leave its record where it is.
    fn check_key(&self, row: &[u8]) -> Result<()> {
        let Some(designed) = self.designed.as_ref().filter(|it| it.is_strict) else {
            return Ok(());
        };
        let order = designed.order();
        let mut decoder = designed.decoder.clone();
        let checked = decoder.row_key(row).and_then(|found| match designed.period {
            // Only the fields that a key holds whole can be checked against its hashes.
            _ if order.is_wide()
                || !order.key_fields().iter().all(|&field| order.holds_in_key(field)) =>
            {
                Ok(())
            }
            Some(_) if !order.has_unique() => order
                .check_key(&found)
                .and_then(|()| designed.design.check_period(&found, designed.period)),
            _ => order.check_key(&found),
        });
        checked.map_err(|error| {
            let key = rowhouse_design::DesignClients::client_key_text(&designed.design);
            let help =
                format!("its rows have the key `{key}`, which `rowhouse emit` writes code for");
            Error::invalid(format!("{}; {help}", self.misfit(&error)))
        })
    }

    fn check_cell(&self, row: &[u8], cell: &LoadCell<'_>) -> Result<()> {
        let LoadCell { family, qualifier, timestamp, kind, value, .. } = *cell;
        let designed = self.designed.as_ref().filter(|it| it.is_strict && kind == CellKind::Put);
        let cell = Cell { row, family, qualifier, timestamp, kind, value };
        designed
            .map_or(Ok(()), |it| it.order().check_cell(&cell))
            .map_err(|error| self.misfit(&error))
    }

    /// The refusal of a stored row, under the key that its client gave.
    #[cold]
    pub(super) fn misfit(&self, error: &DecodeError) -> Error {
        let row = Escaped(&error.row()[self.salt.as_ref().map_or(0, |salt| salt.width())..]);
        Error::invalid(format!(
            "the row {row} does not fit the design of {}: {}",
            self.group(),
            error.reason()
        ))
    }

    /// Whether its rows can be written with no look at the records that they make.
    pub fn takes_streams(&self) -> bool {
        self.designed.as_ref().is_none_or(|it| !it.follows_records) && self.stem().is_none()
    }

    /// A stream of `load` that takes its clients' rows.
    pub fn stream<'a>(
        self: std::sync::Arc<Self>,
        load: &'a dyn Load,
    ) -> Result<Box<dyn LoadStream + 'a>> {
        let name = &self.descriptor.name;
        if !self.takes_streams() {
            return Err(Error::invalid(format!(
                "the design of {name} must see each record whole, and a load of cells goes around \
                 that; write them in batches, or load records through the `Database`"
            )));
        }
        let stream = match &self.salt {
            Some(salt) => Box::new(SaltedStream::new(load, name, salt)),
            None => load.stream(name)?,
        };
        Ok(Box::new(CheckedStream { stream, raw: self, row: Vec::new() }))
    }

    /// What a program's new descriptor becomes. The design stays, and so must all that it needs.
    pub fn altered(&self, sent: &TableDescriptor) -> Result<TableDescriptor> {
        let stored = &self.descriptor;
        let name = &stored.name;
        let refuse = |what: String| {
            Err(Error::invalid(format!("{what}: change the design file, and run `rowhouse apply`")))
        };
        let mut next = sent.clone();
        crate::grants::carry_grants(&stored.attributes, &mut next.attributes);
        // `copy` gives a table its design last.
        let is_incoming = Incoming::of(stored).is_some();
        for attribute in
            [DESIGN, OWNER, CREATED, ADDED_FIELDS, SALT, SPARSE].iter().filter(|_| !is_incoming)
        {
            match (stored.attributes.get(attribute), sent.attributes.get(attribute)) {
                (Some(kept), None) => next.attributes.set(attribute, kept),
                (kept, new) if kept != new => {
                    return refuse(format!("{attribute} of {name} cannot be set by hand"));
                }
                _ => {}
            }
        }
        if let (Some(regions), None) =
            (stored.attributes.get(CLIENT_REGIONS), sent.attributes.get(CLIENT_REGIONS))
        {
            next.attributes.set(CLIENT_REGIONS, regions);
        }
        let Some(designed @ Designed { design, .. }) = &self.designed else { return Ok(next) };
        if self.stem().is_some() && next.families() != stored.families() {
            return refuse(format!("the families of {name} are those of all its periods"));
        }
        // A row lives as long as any cell of it, and its copies with it.
        let is_ruled = |family: &&FamilyDescriptor| {
            designed.order().families().iter().any(|it| it.name == family.name)
                || !(design.copies().is_empty() || designed.order().is_wide())
        };
        for family in stored.families().iter().filter(is_ruled) {
            let shown = Escaped(&family.name);
            let Some(mut new) = next.family(&family.name).cloned() else {
                return refuse(format!("the design of {name} keeps records in the family {shown}"));
            };
            let has_own_ttl = design.ttl_ms().is_some() || !design.copies().is_empty();
            let life = |it: &FamilyDescriptor| it.settings().map(|it| (it.ttl_ms, it.min_versions));
            if has_own_ttl && life(&new)? != life(family)? {
                return refuse(format!(
                    "the design of {name} decides the TTL and MIN_VERSIONS of the family {shown}"
                ));
            }
            if let Some(expired) = family.attributes.get(rowhouse_model::EXPIRED_BEFORE_ATTRIBUTE) {
                new.attributes.set(rowhouse_model::EXPIRED_BEFORE_ATTRIBUTE, expired);
                next = next.with_family(new);
            }
        }
        Ok(next)
    }

    /// The tables that go when this one is dropped, itself last.
    pub fn dropped_with_it(&self, store: &dyn Store) -> Result<Vec<TableName>> {
        let name = &self.descriptor.name;
        let mut names = match self.designed.as_ref().map(|it| &it.design) {
            Some(design) if design.table() == name => parts(store, name)?,
            Some(design) if !design.copies().is_empty() => {
                return Err(Error::invalid(format!(
                    "{name} is a part of {0}: drop {0}, or take the copy out of its design",
                    design.table()
                )));
            }
            _ => Vec::new(),
        };
        names.push(name.clone());
        Ok(names)
    }
}

struct CheckedStream<'a> {
    stream: Box<dyn LoadStream + 'a>,
    raw: std::sync::Arc<RawTable>,
    /// As it is stored, if the table has a design.
    row: Vec<u8>,
}

impl Sealed for CheckedStream<'_> {}

impl LoadStream for CheckedStream<'_> {
    fn row(&mut self, key: &[u8]) -> Result<()> {
        if self.raw.designed.is_some() {
            self.row = [self.raw.prefix_of(key), key].concat();
            self.raw.check_key(&self.row)?;
        }
        self.stream.row(key)
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()> {
        self.raw.check_cell(&self.row, cell)?;
        self.stream.cell(cell)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.stream.finish()
    }
}

fn parts(store: &dyn Store, table: &TableName) -> Result<Vec<TableName>> {
    let all = store.tables()?.into_iter().map(|info| info.descriptor);
    let parts =
        all.filter(|part| part.name.is_within(table) && owner(part).as_ref() == Some(table));
    Ok(parts.map(|part| part.name).collect())
}

/// Refuses a new, empty table that would be out of step with the others of its design.
pub fn check_creatable(store: &dyn Store, descriptor: &TableDescriptor) -> Result<RawTable> {
    let raw = RawTable::about(store, TableInfo::new(descriptor.clone(), true))?;
    let name = &descriptor.name;
    let Some(Designed { design, .. }) = &raw.designed else { return Ok(raw) };
    let period =
        |table: &TableName| design.table_per()?.period_of_table(design.order_in(table)?, table);
    let mut others = parts(store, design.table())?;
    if design.table() != name {
        others.push(design.table().clone());
        others.retain(|other| design.order_in(other).is_some() && period(other) == period(name));
    }
    for other in others.iter().filter(|_| store.table(name).is_err()) {
        if !scan::is_empty(store, other, Selection::all())? {
            return Err(Error::invalid(format!(
                "{other} holds records that a new, empty {name} would be out of step with: drop \
                 {other} first, or run `rowhouse verify --repair`"
            )));
        }
    }
    Ok(raw)
}

/// Refuses a snapshot as the table of a period if its design was made or rewritten since, for the
/// snapshot does not say under which design it was taken.
pub fn check_restorable(
    store: &dyn Store,
    snapshot: &SnapshotInfo,
    table: &TableName,
) -> Result<()> {
    let Some((design, ..)) = super::periods::claimant(store, table)? else { return Ok(()) };
    let holder = design.table();
    if created(&store.table(holder)?.descriptor) < Some(snapshot.created) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the snapshot {} is older than the design that {holder} has now; to go back, drop {holder}, \
         clone its own snapshot, and then those of its periods",
        snapshot.name
    )))
}

/// For a table that was just cloned. A snapshot holds one table, so whatever copies its
/// design names are missing or out of step.
pub fn forget_copies(store: &dyn Store, table: &TableName, terms: &Terms<'_>) -> Result<()> {
    let descriptor = store.table(table)?.descriptor;
    match Role::of(&descriptor) {
        Ok(Role::Designed(design)) if !design.copies().is_empty() => {
            let alone =
                renamed(&design, table).map_err(|error| Error::invalid(error.to_string()))?;
            let load = store.load()?;
            load.alter_table(&descriptor.with(DESIGN, alone.to_stored()))?;
            load.commit_on(terms)
        }
        _ => Ok(()),
    }
}

/// Where a table's regions start, but for the first.
pub fn split_points(store: &dyn Store, table: &TableName) -> Result<Vec<Bytes>> {
    Ok(store.regions(table)?.into_iter().skip(1).map(|region| region.range.start).collect())
}
