//! Matches the fields of a new design with those of the stored one.

use rowhouse_design::{Column, Design, DesignClients, DesignExt, Field, FieldExt, Stored};
use rowhouse_types::did_you_mean;
use serde::{Deserialize, Serialize};

use crate::{Applied, Consent, Error, Result, TableErrorExt};

/// What becomes of the old table, and of its fields that the new design does not have under their names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RekeyOptions {
    /// The old and the new name of each field that keeps its values under another name.
    pub renamed: Vec<(String, String)>,
    /// The fields whose stored values are given up.
    pub dropped: Vec<String>,
    /// Whether records, older versions or copies may be given up too.
    pub consent: Consent,
    /// Leaves the old table as the snapshot `TABLE_before_rekey`.
    pub keep_old: bool,
    /// Clients write by the table's key, so a change of that needs consent too.
    #[doc(hidden)]
    pub has_clients: bool,
    /// For a dry run, how to read a table that has no design.
    #[doc(hidden)]
    pub described: Option<Design>,
}

impl RekeyOptions {
    /// For each field of `new`, the field of `old` that gives its values.
    pub(super) fn sources<'a>(
        &self,
        old: &'a Design,
        new: &Design,
    ) -> Result<Vec<Option<&'a Field>>> {
        let keeps_name = |field: &&Field| self.renamed.iter().all(|(from, _)| from != field.name());
        let mut sources: Vec<_> =
            new.fields().iter().map(|field| old.field(field.name()).filter(keeps_name)).collect();
        for (at, (from, to)) in self.renamed.iter().enumerate() {
            if self.renamed[..at].iter().any(|(_, earlier)| earlier == to) {
                return Err(Error::refused(
                    format!("two fields are renamed to `{to}`"),
                    "keep one",
                ));
            }
            sources[find(new, to, "new")?.index()] = Some(find(old, from, "stored")?);
        }
        for field in new.fields().iter().filter(|field| field.stored() == Stored::Timestamp) {
            sources[field.index()] = None;
        }
        Ok(sources)
    }

    /// Whether a client that writes by `old` would miss a record's row or a value's column under `new`.
    pub(super) fn moves_rows_or_cells(&self, old: &Design, new: &Design) -> Result<bool> {
        let cell = |design: &Design, field: &Field| {
            let is_its = |it: &&Column| it.field().is_some_and(|own| own.index() == field.index());
            let column = design.main().columns().iter().find(is_its)?;
            Some((column.family().clone(), column.qualifier().clone(), field.ty(), field.stored()))
        };
        let mut kept = new.fields().iter().zip(self.sources(old, new)?);
        Ok(new.moves_clients_of(old)
            || kept.any(|(to, from)| from.is_some_and(|from| cell(old, from) != cell(new, to))))
    }

    /// The fields of `old` whose values have nowhere to go, and have not been given up.
    pub(super) fn stranded<'a>(
        &self,
        old: &'a Design,
        sources: &[Option<&Field>],
    ) -> Result<Vec<&'a Field>> {
        let is_kept =
            |field: &Field| sources.iter().flatten().any(|kept| kept.index() == field.index());
        for name in &self.dropped {
            if is_kept(find(old, name, "stored")?) {
                return Err(Error::refused(
                    format!("`{name}` is to be dropped, but the new design keeps its values"),
                    "remove the field from the design, or leave out --drop",
                ));
            }
        }
        let is_dropped = |field: &Field| self.dropped.iter().any(|name| name == field.name());
        let held = old.fields().iter().filter(|field| field.stored() != Stored::Timestamp);
        Ok(held.filter(|field| !is_kept(field) && !is_dropped(field)).collect())
    }

    /// A comparison of two designs takes a rename for one field removed and another added.
    pub(super) fn describe_renames(&self, applied: &mut Applied) {
        let Applied::Changed(changes) = applied else { return };
        for (from, to) in &self.renamed {
            let halves =
                [format!("the field `{from}` is removed"), format!("the field `{to}` is new")];
            changes.retain(|change| !halves.contains(change));
            changes.push(format!("the field `{from}` is now `{to}`"));
        }
    }
}

fn find<'a>(design: &'a Design, name: &str, which: &str) -> Result<&'a Field> {
    design.field(name).ok_or_else(|| {
        let help = did_you_mean(name, design.fields().iter().map(Field::name), "fields");
        Error::refused(format!("the {which} design has no field called `{name}`"), help)
    })
}
