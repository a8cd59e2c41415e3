//! Makes the tables of a copy in the target, or brings those of an earlier run into line.

use rowhouse_model::{ErrorKind, Escaped, TableDescriptor, TableName};

use crate::catalog::{Incoming, arrived};
use crate::descriptor::{belongs_to, drop_tables, ensure_namespace};
use crate::raw::split_points;
use crate::{Catalog, Error, Result, TableErrorExt};

impl Catalog {
    /// The table that was named comes first. New tables are cut where they are cut in `source`.
    pub(super) fn receive(
        &self,
        source: &Catalog,
        tables: &[&TableDescriptor],
        mark: &Incoming,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let store = &**self.store();
        let main = &tables[0].name;
        let earlier = self.descriptor(main)?.as_ref().and_then(Incoming::of);
        if let Some(earlier) = &earlier {
            if earlier.source != mark.source {
                return Err(Error::refused(
                    format!("`{main}` is being copied to the target from {}", earlier.source),
                    "finish that copy, or remove its table with `rowhouse drop`",
                ));
            }
            // Under another design the cells that are there may have the wrong TTLs.
            let is_wanted =
                |name: &TableName| earlier == mark && tables.iter().any(|t| t.name == *name);
            let mut stale = self.parts_of(main)?;
            stale.push(main.clone());
            stale.retain(|name| !is_wanted(name));
            drop_tables(store, &stale, &Default::default())?;
        }
        let found =
            tables.iter().map(|table| self.descriptor(&table.name)).collect::<Result<Vec<_>>>()?;
        let is_ours = |there: &TableDescriptor| {
            earlier.is_some() && (there.name == *main || belongs_to(there, main))
        };
        if let Some(other) = found.iter().flatten().find(|there| !is_ours(there)) {
            return Err(taken(&other.name));
        }
        ensure_namespace(store, main)?;
        for (&table, there) in tables.iter().zip(found) {
            let wanted = mark.on(table.clone(), table.name == *main);
            if let Some(there) = there {
                if there != wanted {
                    with_any_codec(&wanted, notes, |new| store.alter_table(new))?;
                }
                continue;
            }
            let splits = split_points(&**source.store(), &table.name)?;
            with_any_codec(&wanted, notes, |new| store.create_table(new, &splits))?;
        }
        Ok(())
    }

    /// Gives the tables what was withheld from them, the one that was named last.
    pub(super) fn release(&self, tables: &[&TableDescriptor]) -> Result<()> {
        for table in tables.iter().rev() {
            let there = self.store().table(&table.name)?.descriptor;
            let finished = arrived(there.clone(), table);
            if finished != there {
                self.store().alter_table(&finished)?;
            }
        }
        Ok(())
    }

    /// A table that is there whole is left alone, and passes only if it is the same.
    pub(super) fn expect_same(&self, tables: &[&TableDescriptor]) -> Result<()> {
        let families = |table: &TableDescriptor| {
            Vec::from_iter(table.families().iter().map(|f| f.name.clone()))
        };
        let is_known = |name: &TableName| tables.iter().any(|table| table.name == *name);
        let mut is_same = self.parts_of(&tables[0].name)?.iter().all(is_known);
        for table in tables {
            is_same &= self.descriptor(&table.name)?.is_some_and(|there| {
                families(&there) == families(table) && arrived(there.clone(), table) == there
            });
        }
        if is_same { Ok(()) } else { Err(taken(&tables[0].name)) }
    }
}

/// Stores differ in their codecs, and a table is the same without one.
fn with_any_codec(
    descriptor: &TableDescriptor,
    notes: &mut Vec<String>,
    put: impl Fn(&TableDescriptor) -> rowhouse_model::Result<()>,
) -> Result<()> {
    let Err(refusal) = put(descriptor) else { return Ok(()) };
    let mut plain = descriptor.clone();
    let mut codec = None;
    for mut family in descriptor.families().iter().cloned() {
        codec =
            family.attributes.get("COMPRESSION").map(|name| Escaped(name).to_string()).or(codec);
        family.attributes.remove("COMPRESSION");
        plain = plain.with_family(family);
    }
    let is_refused = matches!(refusal.kind(), ErrorKind::Unsupported | ErrorKind::Invalid);
    let codec = codec.filter(|_| is_refused && put(&plain).is_ok()).ok_or(refusal)?;
    notes.push(format!("{} is not compressed there, since the target lacks {codec}", plain.name));
    Ok(())
}

pub(super) fn taken(table: &TableName) -> Error {
    Error::refused(
        format!("the target has a table `{table}` already, which differs from this one"),
        "a copy overwrites nothing: drop that table first, with `rowhouse drop`",
    )
}
