//! Tables as programs that know nothing of designs see them.
//!
//! Such a client names a table and a row. A [`RawTable`] knows where that is stored: behind a salt,
//! or in the table of a period. It knows what may be written there, and what must follow from it.
//! Each rule notes the versions of the tables that it was judged by, for the read or commit to check.

pub(crate) mod buffer;
pub(crate) mod filter;
mod merge;
pub(crate) mod periods;
mod read;
pub(crate) mod records;
pub(crate) mod regions;
mod rules;
pub(crate) mod salted;
mod trigger;
mod write;

pub(crate) use read::client_scan;
pub use regions::{ClientTables, shown, with_salt};
use rowhouse_design::{Decoder, Design, DesignClients, DesignExpiry, DesignExt, KeyOrder, Salt};
use rowhouse_model::{
    Error, ErrorKind, Result, Store, TableDescriptor, TableInfo, TableLock, TableName,
    TableVersion, Terms,
};
pub use rules::{check_creatable, check_restorable, forget_copies, split_points};
pub use write::{Need, RawWrite};

use crate::RoleExt;
use crate::descriptor::{Role, SALT, created, owner};
use crate::life::Families;

/// A table, and the design that it is under, as they were at one moment.
pub struct RawTable {
    /// The versions that all its rules rest on.
    pub expected: Vec<(TableName, Option<TableVersion>)>,
    /// Its descriptor.
    pub descriptor: TableDescriptor,
    /// Whether it can be read and written.
    pub enabled: bool,
    salt: Option<Salt>,
    designed: Option<Designed>,
}

/// A table's place in a design.
struct Designed {
    design: Design,
    /// The descriptor that holds the design.
    holder: TableDescriptor,
    /// Which key order it holds.
    order: usize,
    /// `None` under `table_per` too, for the name that stands for all periods.
    period: Option<i64>,
    families: Families,
    /// The tables of its copies, each with its place among the orders. One that is missing is left
    /// out, as queries leave it out.
    copies: Vec<(usize, TableDescriptor, Families)>,
    decoder: Decoder,
    /// It takes only rows that fit. A table that was built by hand takes any.
    is_strict: bool,
    /// A write must look at the record that it leaves, whatever it changes.
    follows_records: bool,
}

impl Designed {
    fn order(&self) -> &KeyOrder {
        &self.design.orders()[self.order]
    }
}

impl RawTable {
    /// Looks a table up.
    pub fn read(store: &dyn Store, table: &TableName) -> Result<Self> {
        let version = store.version(table);
        let info = match store.table(table) {
            Err(error) if error.kind() == ErrorKind::TableNotFound => {
                regions::stem_of_copy(store, table)?.ok_or(error)?
            }
            found => found?,
        };
        let mut raw = Self::about(store, info)?;
        raw.expected.push((table.clone(), version));
        Ok(raw)
    }

    /// Makes the tables of a period, if `table` names one. Returns whether it does.
    pub fn create_period(
        store: &dyn Store,
        table: &TableName,
        lock: impl FnOnce(&TableName) -> Result<TableLock>,
    ) -> Result<bool> {
        let Some((design, 0, Some(_))) = periods::claimant(store, table)? else { return Ok(false) };
        let lock = lock(design.table())?;
        // The design may have changed while this waited.
        let Some((design, 0, Some(period))) = periods::claimant(store, table)? else {
            return Ok(false);
        };
        periods::create(
            store,
            &design,
            period,
            &Terms { locks: std::slice::from_ref(&lock), ..Terms::default() },
        )
        .map(|()| true)
    }

    fn about(store: &dyn Store, TableInfo { descriptor, enabled, .. }: TableInfo) -> Result<Self> {
        let mut expected = Vec::new();
        let mut look_up = |table: &TableName| {
            expected.push((table.clone(), store.version(table)));
            find(store, table)
        };
        let holder = owner(&descriptor).map(|owner| look_up(&owner)).transpose()?.flatten();
        let holder = holder.map_or_else(|| descriptor.clone(), |info| info.descriptor);
        let name = &descriptor.name;
        let mut designed = None;
        // A clone of a copy still names the owner, whose design knows nothing of it.
        if let Some(design) = design_of(&holder)?
            && let Some((order, period)) = periods::place_in(&design, name)
        {
            let mut copies = Vec::new();
            for at in (1..design.orders().len()).filter(|_| order == 0) {
                if let Some(TableInfo { descriptor: copy, .. }) =
                    look_up(&periods::table_name(&design, at, period))?
                    && owner(&copy).as_ref() == Some(design.table())
                {
                    let families = Families::of(&copy)?;
                    copies.push((at, copy, families));
                }
            }
            let decoder = design.orders()[order].strict_decoder();
            let families = Families::of(&descriptor)?;
            let is_strict = created(&holder).is_some() || design.main().has_markers();
            let follows_records = !design.copies().is_empty()
                || (design.ttl_ms().is_some() && design.time_field().is_some())
                || (is_strict && !design.main().is_self_evident());
            designed = Some(Designed {
                design,
                holder,
                order,
                period,
                families,
                copies,
                decoder,
                is_strict,
                follows_records,
            });
        }
        let salt = match &designed {
            Some(designed) => designed.design.salt().filter(|_| designed.order == 0).cloned(),
            None => plain_salt(&descriptor)?,
        };
        Ok(Self { expected, descriptor, enabled, salt, designed })
    }

    /// The table whose lock covers this one.
    pub fn group(&self) -> &TableName {
        self.designed.as_ref().map_or(&self.descriptor.name, |it| it.design.table())
    }

    /// What stands in front of its clients' row keys.
    pub fn salt(&self) -> Option<&Salt> {
        self.salt.as_ref()
    }

    /// Its place in a design with periods, if its name stands for all of them.
    #[inline]
    fn stem(&self) -> Option<&Designed> {
        self.designed.as_ref().filter(|it| it.period.is_none() && it.design.table_per().is_some())
    }

    /// Whether its rows are stored in it under the keys that its clients give.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.salt.is_none() && self.stem().is_none()
    }

    fn check_enabled(&self) -> Result<()> {
        if self.enabled {
            return Ok(());
        }
        let message = format!("table {} is disabled: enable it first", self.descriptor.name);
        Err(Error::new(ErrorKind::TableNotEnabled, message))
    }
}

fn find(store: &dyn Store, table: &TableName) -> Result<Option<TableInfo>> {
    match store.table(table) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => Ok(None),
        found => found.map(Some),
    }
}

fn design_of(descriptor: &TableDescriptor) -> Result<Option<Design>> {
    Ok(match Role::of(descriptor).map_err(|error| Error::invalid(error.to_string()))? {
        Role::Designed(design) => Some(design),
        _ => None,
    })
}

/// The salt of a table that has no design.
pub(crate) fn plain_salt(descriptor: &TableDescriptor) -> Result<Option<Salt>> {
    if descriptor.attributes.get(SALT).is_none() {
        return Ok(None);
    }
    let salt = descriptor.attributes.parsed(SALT).and_then(Salt::plain);
    let why = || format!("{SALT} of {} must be a number of buckets", descriptor.name);
    salt.map(Some).ok_or_else(|| Error::invalid(why()))
}
