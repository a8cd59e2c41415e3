//! How long a record and each of its values can be read, which its copies must follow.
//!
//! A value of a copy expires with the table's. When one that the copy's key names does, the record
//! leaves the copy, which is from then on *sparse*: it answers only conditions that need those values.

use rowhouse_design::{Column, Decoded, Design, DesignExpiry, DesignExt, KeyOrder};
use rowhouse_model::{
    Bytes, Escaped, FamilyDescriptorExt, FamilySettings, Mutation, MutationExt, TableDescriptor,
    Timestamp,
};
use rowhouse_types::Value;

use crate::history::{Version, newest, versions};

/// The settings of a table's families.
#[derive(Clone, Default)]
pub(crate) struct Families(Vec<(Bytes, FamilySettings)>);

impl Families {
    pub(crate) fn of(table: &TableDescriptor) -> rowhouse_model::Result<Self> {
        let settings = table.families().iter().map(|it| Ok((it.name.clone(), it.settings()?)));
        settings.collect::<Result<_, _>>().map(Self)
    }

    fn settings(&self, family: &[u8]) -> Option<&FamilySettings> {
        self.0.iter().find(|(name, _)| name == family).map(|(_, settings)| settings)
    }

    /// The TTL that a family's newest versions have.
    #[inline]
    pub(crate) fn ttl_ms(&self, family: &[u8]) -> Option<i64> {
        self.settings(family).filter(|settings| settings.min_versions == 0)?.ttl_ms
    }

    pub(crate) fn keep_versions(&self) -> bool {
        self.0.iter().any(|(_, settings)| settings.max_versions > 1)
    }

    /// The last moment at which a column's newest version can be read.
    #[inline]
    pub(crate) fn lives_until(&self, cell: &Version<'_>) -> Timestamp {
        let by_family = self.ttl_ms(cell.family).map(|ttl| cell.timestamp.saturating_add(ttl));
        by_family.unwrap_or(Timestamp::MAX).min(cell.expiry)
    }

    /// For a record with copies. When a value expires an older one would show, which no copy can
    /// follow. This hides the versions that the family no longer keeps, as a compaction would, and
    /// refuses if it does keep one.
    pub(crate) fn hide_outliving(
        &self,
        design: &Design,
        found: &Decoded<'_>,
        cells: &[u8],
        is_new: impl Fn(&Version<'_>) -> bool,
    ) -> Result<Mutation, String> {
        let limit = record_limit(design, found);
        let mut hiding = Mutation::default();
        let is_field =
            |cell: &Version<'_>| design.main().column_at(cell.family, cell.name).is_some();
        for top in newest(cells).filter(|cell| cell.expiry < limit).filter(is_field) {
            let column: Vec<_> =
                versions(cells).filter(|it| it.is_of(top.family, top.name)).collect();
            if column.iter().any(|older| self.lives_until(older) > top.expiry) {
                let [family, name] = [top.family, top.name].map(Escaped);
                return Err(format!(
                    "{family}:{name} expires before an older version of it, which the table's \
                     copies cannot follow; delete the column first"
                ));
            }
            let oldest = column[column.len() - 1].timestamp;
            let kept = self.settings(top.family).map_or(1, |settings| settings.max_versions);
            if column.len() >= kept as usize && oldest > 0 && column.iter().any(&is_new) {
                let qualifier = [found.column, top.name].concat();
                hiding.row = Bytes::copy_from_slice(found.row);
                hiding = hiding.delete_column(top.family.to_vec(), qualifier).last_at(oldest - 1);
            }
        }
        Ok(hiding)
    }
}

/// The last moment at which the design's `ttl` lets a record be read.
#[inline]
pub(crate) fn record_limit(design: &Design, found: &Decoded<'_>) -> Timestamp {
    let by_own_time = design.time_field().and(design.expires_at(found.record, found.written));
    by_own_time.map_or(Timestamp::MAX, |expiry| expiry.saturating_sub(1))
}

/// For each field the last moment at which its value can be read, and then that of the record.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Life(pub(crate) Vec<Timestamp>);

impl Life {
    /// From a record's packed cells in the table itself.
    pub(crate) fn of(
        design: &Design,
        families: &Families,
        found: &Decoded<'_>,
        cells: &[u8],
    ) -> Self {
        let main = design.main();
        let lives = || newest(cells).map(|cell| (families.lives_until(&cell), cell));
        let last = lives().map(|(until, _)| until).max().unwrap_or(Timestamp::MAX);
        let record = last.min(record_limit(design, found));
        let mut life = vec![record; design.fields().len() + 1];
        for (until, cell) in
            lives().filter(|(until, cell)| *until < record && !cell.value.is_empty())
        {
            let field =
                main.column_at(cell.family, cell.name).and_then(|at| main.columns()[at].field());
            if let Some(field) = field.filter(|field| !main.holds_in_key(field.index())) {
                life[field.index()] = until;
            }
        }
        Self(life)
    }

    /// The same, unless the record lives as one that Rowhouse wrote at its time does.
    #[inline]
    pub(crate) fn if_unusual(
        design: &Design,
        families: &Families,
        found: &Decoded<'_>,
        cells: &[u8],
    ) -> Self {
        let limit = record_limit(design, found);
        let is_usual = |cell: Version<'_>| {
            cell.expiry >= limit
                && (cell.timestamp == found.written || families.ttl_ms(cell.family).is_none())
        };
        match newest(cells).all(is_usual) {
            true => Self::default(),
            false => Self::of(design, families, found, cells),
        }
    }

    #[inline]
    pub(crate) fn record(&self) -> Timestamp {
        self.0.last().copied().unwrap_or(Timestamp::MAX)
    }

    #[inline]
    pub(crate) fn field(&self, field: usize) -> Timestamp {
        self.0.get(field).copied().unwrap_or(Timestamp::MAX)
    }

    /// Until when the record is in a copy.
    #[inline]
    pub(crate) fn in_copy(&self, copy: &KeyOrder) -> Timestamp {
        copy.key_fields().iter().map(|&field| self.field(field)).fold(self.record(), Timestamp::min)
    }

    /// Until when a column of a copy has its cell.
    #[inline]
    pub(crate) fn in_column(&self, copy: &KeyOrder, column: &Column) -> Timestamp {
        let own = column.field().map_or(Timestamp::MAX, |field| self.field(field.index()));
        own.min(self.in_copy(copy))
    }
}

/// Whether a sparse copy may lack the record.
pub(crate) fn lacks_key_value(design: &Design, copy: &KeyOrder, values: &[Value<'_>]) -> bool {
    design.expirable_key_fields(copy).any(|field| values[field].is_missing())
}
