//! What must happen to a store's tables for them to follow a design.

use std::collections::BTreeMap;

use rowhouse_design::{
    Change, Decoded, Decoder, Design, DesignChanges, DesignExpiry, DesignExt, DesignStorage,
    KeyOrder, Presplit,
};
use rowhouse_model::{
    Bytes, EXPIRED_BEFORE_ATTRIBUTE, FamilyDescriptorExt, TableDescriptor, TableName, Timestamp,
};
use serde::{Deserialize, Serialize};

use super::{Catalog, Physical, Table, adopt};
use crate::descriptor::{
    AddedFields, CREATED, SALT, SPARSE, added_fields, created, defaults, family_changes,
    new_descriptor, set_added_fields, updated,
};
use crate::history::History;
use crate::{Error, Result, Role, RoleExt, TableErrorExt, TableExt, scan};

/// What became of a design.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Applied {
    /// Its table is new.
    Created,
    /// The table had no design, and this one gave the keys of this many sampled records.
    Adopted(u64),
    /// It replaced one that differed in these ways.
    Changed(Vec<String>),
    /// The table had it already.
    Unchanged,
}

/// The changes to existing tables. New tables are made by the write that carries the plan out,
/// which alone knows their periods and quantiles.
pub struct Plan {
    /// The design as it will be stored.
    pub design: Design,
    /// What becomes of it.
    pub applied: Applied,
    /// The table as it is, if its design changes.
    pub(crate) stored: Option<Table>,
    /// The tables that stay, as they will be.
    pub(crate) kept: BTreeMap<TableName, TableDescriptor>,
    pub(crate) altered: Vec<TableName>,
    /// The families whose TTL grows, and what it was.
    longer_ttls: Vec<(TableName, Bytes, i64)>,
    pub(crate) dropped: Vec<TableName>,
    /// Where tables that stay are to be split.
    pub(crate) splits: Vec<(TableName, Bytes)>,
    /// A table that a copy should have is not there: it was dropped, or a write was interrupted.
    pub(crate) lacks_copy: bool,
    /// The places of the new copies, which must be filled with the stored records.
    pub(crate) new_copies: Vec<usize>,
    pub(crate) added_fields: AddedFields,
    /// In a rewrite, what the new tables under the design's own key are to be like.
    pub(crate) template: Option<TableDescriptor>,
    /// Those of the table that it replaces, whose grants stay.
    earlier_attributes: rowhouse_model::Attributes,
    /// The table was built by hand, and stays open to any row.
    is_hand_built: bool,
    /// The names of the copies that are sparse.
    sparse: Vec<String>,
    /// Stored records are to expire sooner than their cells say.
    pub(crate) hastens_expiry: bool,
    /// A new field names a column that clients were free to fill, so every record must be checked.
    pub(crate) checks_records: bool,
}

impl Plan {
    pub(crate) fn new(design: Design, applied: Applied) -> Self {
        Self {
            design,
            applied,
            stored: None,
            kept: BTreeMap::new(),
            altered: Vec::new(),
            longer_ttls: Vec::new(),
            dropped: Vec::new(),
            splits: Vec::new(),
            lacks_copy: false,
            new_copies: Vec::new(),
            added_fields: AddedFields::new(),
            template: None,
            earlier_attributes: Default::default(),
            is_hand_built: false,
            sparse: Vec::new(),
            hastens_expiry: false,
            checks_records: false,
        }
    }

    /// The descriptor for a new table of the key order at this place.
    pub(crate) fn new_descriptor(
        &self,
        db: &Catalog,
        order: usize,
        name: &TableName,
    ) -> TableDescriptor {
        let codec = db.store().preferred_compression();
        let mut descriptor =
            new_descriptor(&self.design, &self.design.orders()[order], name, codec);
        if let Some(template) = self.template.as_ref().filter(|_| order == 0) {
            let is_ours = |name: &[u8]| name.starts_with(b"rowhouse.");
            for (name, value) in template.attributes.iter().filter(|(name, _)| !is_ours(name)) {
                descriptor.attributes.set(name, value);
            }
            descriptor =
                template.families().iter().cloned().fold(descriptor, TableDescriptor::with_family);
        }
        if name == self.design.table() {
            if !self.is_hand_built {
                descriptor.attributes.set(CREATED, db.store().now().to_string());
            }
            set_added_fields(&mut descriptor, &self.added_fields);
            crate::grants::carry_grants(&self.earlier_attributes, &mut descriptor.attributes);
        }
        if self.is_sparse(order) { descriptor.with(SPARSE, true) } else { descriptor }
    }

    /// Whether the copy at this place may lack the records that have no value for its key.
    pub(crate) fn is_sparse(&self, order: usize) -> bool {
        self.design.orders()[order]
            .name()
            .is_some_and(|name| self.sparse.iter().any(|it| it == name))
    }

    /// Whether it reads every stored record.
    pub(crate) fn reads_records(&self) -> bool {
        self.checks_records || !self.new_copies.is_empty()
    }

    /// The record in a row that the plan keeps. It fails on one that would not fit.
    pub(crate) fn record_in<'a>(
        &self,
        history: &History<'a>,
        decoder: &'a mut Decoder,
    ) -> Result<Option<Decoded<'a>>> {
        let main = self.design.main();
        if !self.checks_records || !history.is_in_sight(main) {
            return scan::fitting(main, history, decoder);
        }
        let found = history.decode(decoder).and_then(|it| main.check_record(&it).map(|()| it));
        found.map(Some).map_err(|error| {
            Error::refused(
                format!("with the new fields, {error}"),
                "mend or delete what clients have put there, or give the field another `column`",
            )
        })
    }

    fn note_sparse(&mut self, table: &Table) {
        let copies =
            table.design.orders().iter().enumerate().filter(|(at, _)| table.is_sparse(*at));
        self.sparse = copies.filter_map(|(_, copy)| copy.name().map(str::to_owned)).collect();
    }

    /// The new descriptor of a table that is altered at `now`. What a shorter TTL has expired by
    /// then stays expired.
    pub(crate) fn altered_descriptor(&self, name: &TableName, now: Timestamp) -> TableDescriptor {
        let mut descriptor = self.kept[name].clone();
        for (_, family, ttl_ms) in self.longer_ttls.iter().filter(|(table, ..)| table == name) {
            let Some(family) = descriptor.family(family).cloned() else { continue };
            let earlier = family.attributes.parsed(EXPIRED_BEFORE_ATTRIBUTE).unwrap_or(0);
            descriptor = descriptor
                .with_family(family.with(EXPIRED_BEFORE_ATTRIBUTE, earlier.max(now - ttl_ms + 1)));
        }
        descriptor
    }

    /// The tables in which a TTL grows.
    pub(crate) fn living_longer(&self) -> impl Iterator<Item = &TableName> {
        self.longer_ttls.chunk_by(|a, b| a.0 == b.0).map(|families| &families[0].0)
    }

    /// Brings the design's table into being, or into line with it.
    pub fn applying(db: &Catalog, design: &Design) -> Result<Self> {
        let descriptor = db.whole(design.table())?;
        match descriptor.as_deref().map(Role::of).transpose()? {
            Some(Role::Designed(stored)) => Self::changing(db, design, stored),
            Some(Role::PartOf(owner)) => Err(Error::refused(
                format!("`{}` is a part of the table `{owner}`", design.table()),
                "choose another name",
            )),
            Some(Role::Plain) if design.table_per().is_some() => Err(Error::refused(
                format!("the table `{}` exists, and has no periods", design.table()),
                "apply the design without `table_per` first, and then `rekey` to this one",
            )),
            None if design.table_per().is_none() => Ok(Self::new(design.clone(), Applied::Created)),
            _ => Self::adopting(db, design),
        }
    }

    /// As [`applying`](Self::applying), but a copy that is declared otherwise is dropped and made anew.
    pub(crate) fn redefining(db: &Catalog, design: &Design) -> Result<Self> {
        let table = db.table(design.table().as_str())?;
        let stored = with_copies_of(&table.design, design)?.succeeding(&table.design);
        let is_gone = |(_, order): &(usize, &KeyOrder)| {
            stored.orders().iter().all(|it| it.name() != order.name())
        };
        let gone = table
            .design
            .orders()
            .iter()
            .enumerate()
            .filter(is_gone)
            .flat_map(|(at, _)| table.physical(at));
        let gone = Vec::from_iter(gone.map(|physical| physical.name.clone()));
        let mut plan = Self::changed(db, design, stored)?;
        plan.dropped.extend(gone);
        Ok(plan)
    }

    /// Leaves a designed table as it is.
    pub fn keeping(db: &Catalog, table: &Table) -> Result<Self> {
        let mut plan = Self::new(table.design.clone(), Applied::Unchanged);
        plan.lacks_copy = !(0..table.physical.len()).all(|order| table.is_whole(order));
        plan.note_sparse(table);
        for name in table.names() {
            plan.kept.extend(db.descriptor(&name)?.map(|descriptor| (name, descriptor)));
        }
        plan.added_fields =
            plan.kept.get(table.design.table()).map(added_fields).unwrap_or_default();
        Ok(plan)
    }

    /// Drops a designed table, for `design` to make it anew.
    pub(crate) fn replacing(
        db: &Catalog,
        table: &Table,
        design: &Design,
        keeps_clients: bool,
    ) -> Result<Self> {
        let changes = design.changes_from(&table.design).iter().map(Change::to_string).collect();
        let mut plan = Self::new(design.clone(), Applied::Changed(changes));
        plan.dropped = table.names();
        plan.is_hand_built = keeps_clients && !db.has_made(table)?;
        plan.note_sparse(table);
        let holder = db.store().table(design.table())?.descriptor;
        plan.added_fields = added_fields(&holder);
        plan.earlier_attributes = holder.attributes;

        // What was set by hand is carried over, and so is a family that only holds unnamed columns.
        let name = table.mains().last().unwrap_or(design.table());
        let actual = db.store().table(name)?.descriptor;
        let codec = db.store().preferred_compression();
        let before = new_descriptor(&table.design, table.design.main(), name, codec);
        let after = new_descriptor(design, design.main(), name, codec);
        let unused = before.families().iter().filter(|family| after.family(&family.name).is_none());
        let carried = updated(&actual, &before, &after);
        plan.template = Some(unused.fold(carried, |all, family| all.without_family(&family.name)));
        Ok(plan)
    }

    pub(crate) fn note_changes(&mut self, more: impl IntoIterator<Item = String>) {
        if let Applied::Changed(changes) = &mut self.applied {
            changes.extend(more);
        }
    }

    /// Notes the fields that `stored` lacks, if the key's digest depends on them.
    pub(crate) fn note_added_fields(&mut self, is_stored: impl Fn(&str) -> bool, now: Timestamp) {
        let fields = self.design.fields().iter().map(|field| field.name());
        self.added_fields
            .extend(fields.filter(|name| !is_stored(name)).map(|name| (name.to_owned(), now)));
        self.added_fields
            .retain(|name, _| self.design.has_unique() && self.design.field(name).is_some());
    }

    fn changing(db: &Catalog, design: &Design, stored: Design) -> Result<Self> {
        match design.changes_from(&stored).is_empty() {
            true => Self::keeping(db, &db.resolve(stored, true)?),
            false => Self::changed(db, design, stored),
        }
    }

    /// Stores the design, even if it does not differ.
    fn changed(db: &Catalog, design: &Design, stored: Design) -> Result<Self> {
        let changes = design.changes_from(&stored);
        refuse_rewrites(design, &changes)?;
        let table = db.resolve(stored.clone(), true)?;
        let applied = Applied::Changed(changes.iter().map(Change::to_string).collect());
        let mut plan = Self::new(design.succeeding(&stored), applied);
        let design = plan.design.clone();
        let codec = db.store().preferred_compression();
        plan.note_sparse(&table);
        let by_own_time = design.time_field().is_some();
        plan.hastens_expiry = by_own_time && design.ttl_ms() != stored.ttl_ms();
        // What a raw write puts in a copy has a TTL of its own, which does not follow the family's.
        let outdates_ttls =
            !by_own_time && design.ttl_ms() != stored.ttl_ms() && db.store().is_local();
        let names_columns =
            !stored.main().has_markers() && design.fields().len() > stored.fields().len();
        let is_strict = created(&db.existing(stored.table().as_str())?).is_some();
        plan.checks_records = names_columns && is_strict && !design.main().ignores_misfits();
        let renews_copies = !stored.main().has_markers()
            && (outdates_ttls
                || names_columns
                || design.main().ignores_misfits() != stored.main().ignores_misfits());
        for (index, old) in stored.orders().iter().enumerate() {
            let stem = (index == 0 && stored.table_per().is_some()).then(|| stored.table());
            for name in table.physical(index).iter().map(|table| &table.name).chain(stem) {
                let new = design.orders().iter().find(|new| new.name() == old.name());
                match new.filter(|_| index == 0 || !renews_copies) {
                    Some(new) => {
                        let before = new_descriptor(&stored, old, name, codec);
                        plan.keep(db, &before, &new_descriptor(&design, new, name, codec))?;
                    }
                    None => plan.dropped.extend(db.descriptor(name)?.map(|found| found.name)),
                }
            }
        }
        plan.follow_presplit(db, &table)?;
        plan.lacks_copy = !(0..table.physical.len()).all(|order| table.is_whole(order));
        let actual = db.existing(stored.table().as_str())?;
        plan.added_fields = added_fields(&actual);
        plan.note_added_fields(|name| stored.field(name).is_some(), db.store().now());
        if let Some(descriptor) = plan.kept.get_mut(stored.table()) {
            set_added_fields(descriptor, &plan.added_fields);
            let changes = family_changes(&actual, descriptor);
            plan.note_changes(changes);
        }
        plan.fill_copies(table);
        if renews_copies {
            plan.new_copies = (1..design.orders().len()).collect();
        }
        Ok(plan)
    }

    /// Splits at the points that a changed pre-split adds, and says what it leaves undone.
    fn follow_presplit(&mut self, db: &Catalog, table: &Table) -> Result<()> {
        for (index, old) in table.design.orders().iter().enumerate() {
            let new = self.design.orders().iter().find(|new| new.name() == old.name());
            let Some(new) = new.filter(|new| new.presplit() != old.presplit()) else { continue };
            let mut done = "keeps its regions";
            if let Presplit::At(points) = new.presplit() {
                done = "is split at the new points, but no regions merge";
                for Physical { name, .. } in table.physical(index) {
                    let regions = db.store().regions(name)?;
                    let is_new = |point: &&Bytes| {
                        regions.binary_search_by(|r| r.range.start.cmp(point)).is_err()
                    };
                    let added = points.iter().filter(is_new);
                    self.splits.extend(added.map(|point| (name.clone(), point.clone())));
                }
            }
            let note = format!("{} {done} until a `rekey`", new.table());
            self.note_changes([note]);
        }
        Ok(())
    }

    fn adopting(db: &Catalog, design: &Design) -> Result<Self> {
        let mut bare = design.draft().clone();
        bare.copies.clear();
        let table = db.resolve(bare.build()?.without_markers(), false)?;
        if table.physical(0).is_empty() {
            return Ok(Self::new(design.clone(), Applied::Created));
        }
        let mut plan = Self::new(design.without_markers(), Applied::Unchanged);
        let design = plan.design.clone();
        let mut sampled = 0;
        plan.hastens_expiry = design.time_field().and(design.ttl_ms()).is_some();
        for physical in table.physical(0) {
            adopt::check_salt(&design, &db.existing(physical.name.as_str())?)?;
            sampled += adopt::prove(&**db.store(), &design, physical)?;
            let codec = db.store().preferred_compression();
            let wanted = new_descriptor(&design, design.main(), &physical.name, codec);
            // The design takes the place of a plain salt.
            plan.keep(db, &defaults(&design, &wanted).with(SALT, 0), &wanted)?;
        }
        plan.applied = Applied::Adopted(sampled);
        plan.fill_copies(table);
        Ok(plan)
    }

    fn keep(
        &mut self,
        db: &Catalog,
        before: &TableDescriptor,
        after: &TableDescriptor,
    ) -> Result<()> {
        let actual = db.existing(after.name.as_str())?;
        let descriptor = updated(&actual, before, after);
        for family in actual.families() {
            let new_ttl = descriptor.family(&family.name).unwrap_or(family).settings()?.ttl_ms;
            if let Some(old) =
                family.settings()?.ttl_ms.filter(|&old| new_ttl.is_none_or(|new| new > old))
            {
                self.longer_ttls.push((actual.name.clone(), family.name.clone(), old));
            }
        }
        if descriptor != actual {
            self.altered.push(actual.name.clone());
        }
        self.kept.insert(actual.name, descriptor);
        Ok(())
    }

    /// Has the copies that `table` lacks filled from it.
    fn fill_copies(&mut self, table: Table) {
        let orders = self.design.orders();
        let is_new =
            |&at: &usize| table.design.orders().iter().all(|old| old.name() != orders[at].name());
        self.new_copies = (1..orders.len()).filter(is_new).collect();
        self.stored = Some(table);
    }
}

/// `design` with only the copies that `other` declares alike.
pub(crate) fn with_copies_of(design: &Design, other: &Design) -> Result<Design> {
    let mut draft = design.draft().clone();
    draft.copies.retain(|copy| other.draft().copies.contains(copy));
    Ok(draft.build()?)
}

pub(super) fn refuse_rewrites(design: &Design, changes: &[Change]) -> Result<()> {
    let rewrites = changes.iter().filter(|change| change.needs_rewrite());
    let rewrites: Vec<_> = rewrites.map(Change::to_string).collect();
    if rewrites.is_empty() {
        return Ok(());
    }
    let table = design.table();
    Err(Error::refused(
        format!("the table `{table}` is stored under another design: {}", rewrites.join("; ")),
        "to rewrite the table under this one, run `rowhouse rekey` with it",
    ))
}
