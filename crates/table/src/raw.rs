//! What programs that know nothing of designs may do to designed tables.
//!
//! Each rule notes the versions of the tables that it was judged by, for the commit to check.

use rowhouse_design::{Design, DesignExpiry, DesignExt, DesignStorage, KeyOrder, RecordKey};
use rowhouse_model::{
    Bytes, Error, ErrorKind, Escaped, FamilyDescriptorExt, Result, Selection, Store,
    TableDescriptor, TableName, TableVersion, Terms,
};

use crate::catalog::Incoming;
use crate::descriptor::{ADDED_FIELDS, CREATED, DESIGN, OWNER, Role, created, owner, renamed};
use crate::{RoleExt, scan};

/// A table, and the design that it is under, as they were at one moment.
pub struct RawTable {
    /// The versions that all its rules rest on.
    pub expected: Vec<(TableName, Option<TableVersion>)>,
    /// Its descriptor.
    pub descriptor: TableDescriptor,
    /// With the descriptor that holds it.
    design: Option<(Design, TableDescriptor)>,
}

impl RawTable {
    /// Looks a table up.
    pub fn read(store: &dyn Store, table: &TableName) -> Result<Self> {
        let version = store.version(table);
        let mut raw = Self::about(store, store.table(table)?.descriptor)?;
        raw.expected.push((table.clone(), version));
        Ok(raw)
    }

    fn about(store: &dyn Store, descriptor: TableDescriptor) -> Result<Self> {
        let mut expected = Vec::new();
        let mut holder = descriptor.clone();
        if let Some(owner) = owner(&descriptor) {
            expected.push((owner.clone(), store.version(&owner)));
            match store.table(&owner) {
                Err(error) if error.kind() == ErrorKind::TableNotFound => {}
                found => holder = found?.descriptor,
            }
        }
        // A clone of a copy still names the owner, whose design knows nothing of it.
        let is_its = |design: &Design| {
            *design.table() == descriptor.name || design.order_in(&descriptor.name).is_some()
        };
        let design = match Role::of(&holder).map_err(|error| Error::invalid(error.to_string()))? {
            Role::Designed(design) if is_its(&design) => Some((design, holder)),
            _ => None,
        };
        Ok(Self { expected, descriptor, design })
    }

    /// The table whose lock covers this one.
    pub fn group(&self) -> &TableName {
        self.design.as_ref().map_or(&self.descriptor.name, |(design, _)| design.table())
    }

    /// Refuses all raw writes, or a truncation or a restore, if the design cannot hold through them.
    pub fn check_writable(&self) -> Result<()> {
        let Some((design, _)) = &self.design else { return Ok(()) };
        let name = &self.descriptor.name;
        let table = design.table();
        if design.order_in(name).is_none() {
            return Err(Error::invalid(format!(
                "{table} keeps its records in a table for each period, and no query would see a \
                 row here; write to those tables, or use `rowhouse load` or INSERT"
            )));
        }
        if !design.copies().is_empty() {
            return Err(Error::invalid(format!(
                "a raw write to {name} would leave {table} and its copies out of step; use \
                 `rowhouse load`, INSERT or DELETE, or remove the copies from the design"
            )));
        }
        Ok(())
    }

    /// The descriptor that must be in place before a raw write, if it is not: the design must stop
    /// counting on marker cells, which raw rows lack. For a period table it is that of the owner.
    pub fn alteration_for_writes(&self) -> Option<TableDescriptor> {
        let (design, holder) = self.design.as_ref()?;
        let unmarked = design.without_markers().to_stored();
        let created = created(holder).unwrap_or(0);
        (unmarked != design.to_stored())
            .then(|| holder.clone().with(DESIGN, unmarked).with(CREATED, created))
    }

    /// Refuses a row whose key no record has, in a table that Rowhouse made. That goes for deletes
    /// too: one under an earlier design's key would leave its record where it is.
    #[inline]
    pub fn check_row(&self, row: &[u8]) -> Result<()> {
        let made_here = self.design.as_ref().filter(|(_, holder)| created(holder).is_some());
        let Some((design, _)) = made_here else { return Ok(()) };
        check_key(design.main(), row).map_err(|why| {
            Error::invalid(format!(
                "{why}; the rows of {} have the key `{}`, which `rowhouse emit` writes code for",
                design.table(),
                design.main().key_text()
            ))
        })
    }

    /// What a program's new descriptor becomes. The design stays, and so must all that it needs.
    pub fn altered(&self, sent: &TableDescriptor) -> Result<TableDescriptor> {
        let stored = &self.descriptor;
        let name = &stored.name;
        let refuse = |what: String| {
            Err(Error::invalid(format!("{what}: change the design file, and run `rowhouse apply`")))
        };
        let mut next = sent.clone();
        // `copy` gives a table its design last.
        let is_incoming = Incoming::of(stored).is_some();
        for attribute in [DESIGN, OWNER, CREATED, ADDED_FIELDS].iter().filter(|_| !is_incoming) {
            match (stored.attributes.get(attribute), sent.attributes.get(attribute)) {
                (Some(kept), None) => next.attributes.set(attribute, kept),
                (kept, new) if kept != new => {
                    return refuse(format!("{attribute} of {name} cannot be set by hand"));
                }
                _ => {}
            }
        }
        let Some((design, _)) = &self.design else { return Ok(next) };
        let order = design.order_in(name).unwrap_or(design.main());
        for family in order.families().iter().filter_map(|family| stored.family(&family.name)) {
            let shown = Escaped(&family.name);
            let Some(mut new) = next.family(&family.name).cloned() else {
                return refuse(format!("the design of {name} keeps records in the family {shown}"));
            };
            let has_own_ttl = design.ttl_ms().is_some() || !design.copies().is_empty();
            if has_own_ttl && new.settings()?.ttl_ms != family.settings()?.ttl_ms {
                return refuse(format!(
                    "the design of {name} decides the TTL of the family {shown}"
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
        let mut names = match &self.design {
            Some((design, _)) if design.table() == name => parts(store, name)?,
            Some((design, _)) if !design.copies().is_empty() => {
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

/// Only the fields that a key holds whole can be checked against its hashes.
fn check_key(order: &KeyOrder, row: &[u8]) -> Result<(), String> {
    let record = order.decode_row_key(row).map_err(|error| error.to_string())?;
    let is_whole = |field: &usize| order.row_key().holds_whole(*field);
    let mut key = RecordKey::default();
    if order.key_fields().iter().all(is_whole)
        && order.encode_key(&record, record.unique, &mut key).is_ok()
        && key.row != row
        && !order.row_key().placements(&key.row).iter().any(|placed| placed == row)
    {
        let built = Escaped(&key.row);
        return Err(format!("the values in the row key {} give the key {built}", Escaped(row)));
    }
    Ok(())
}

fn parts(store: &dyn Store, table: &TableName) -> Result<Vec<TableName>> {
    let all = store.tables()?.into_iter().map(|info| info.descriptor);
    let parts =
        all.filter(|part| part.name.is_within(table) && owner(part).as_ref() == Some(table));
    Ok(parts.map(|part| part.name).collect())
}

/// Refuses a new, empty table that would be out of step with the others of its design.
pub fn check_creatable(store: &dyn Store, descriptor: &TableDescriptor) -> Result<RawTable> {
    let raw = RawTable::about(store, descriptor.clone())?;
    let name = &descriptor.name;
    let Some((design, _)) = &raw.design else { return Ok(raw) };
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

/// For a table that was just restored or cloned. A snapshot holds one table, so whatever copies its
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
