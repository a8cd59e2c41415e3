//! Designs: read from TOML, checked, and compiled.

mod build;
pub(crate) mod changes;
pub(crate) mod client_key;
pub(crate) mod expiry;
mod families;
mod orders;
mod periods;
pub(crate) mod stored;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use changes::Change;
use easy_ext::ext;
use md5::{Digest, Md5};
pub use periods::TablePer;
use rowhouse_model::TableName;
use rowhouse_types::{Value, push_java};

use crate::FieldExt;
use crate::cells::{DecodeError, Decoded, KeyOrder};
use crate::draft::{Draft, read};
use crate::error::DesignError;
use crate::field::{Field, Layout, Stored};
use crate::key::{KeySyntax, Salt};
use crate::record::Unique;

/// A checked design. It is cheap to clone.
///
/// ```
/// # use rowhouse_design::Design;
/// let design = Design::parse(r#"
///     table = "hits"
///     key = "month(time), host"
///     layout = "text"
///     fields = { time = "datetime", host = "text" }
/// "#)?;
/// assert_eq!((design.table().as_str(), design.fields()[1].name()), ("hits", "host"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Design(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    draft: Draft,
    layout: Layout,
    separator: String,
    fields: Arc<[Field]>,
    /// The fields in the order of their names' bytes.
    by_name: Vec<usize>,
    expiry: expiry::Expiry,
    table_per: Option<TablePer>,
    salt: Option<Salt>,
    /// The table itself, and then its copies.
    orders: Vec<KeyOrder>,
}

impl Design {
    /// Reads a design file.
    ///
    /// # Errors
    /// The first fault, with its place and a remedy.
    pub fn parse(text: &str) -> Result<Design, DesignError> {
        read::document(text, |top| Design::build(read::draft(top)?, None))
    }

    /// The name that queries use.
    pub fn table(&self) -> &TableName {
        self.main().table()
    }

    /// The fields, in the order declared.
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    /// The field of exactly this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        let Parts { fields, by_name, .. } = &*self.0;
        let place = by_name.binary_search_by_key(&name, |index| fields[*index].name()).ok()?;
        Some(&fields[by_name[place]])
    }

    /// Settings that are valid but cannot be met in full.
    pub fn warnings(&self) -> Vec<String> {
        let Some(asked) = self.0.draft.regions else { return Vec::new() };
        let short = |order: &KeyOrder| match order.presplit() {
            crate::Presplit::At(points) if points.len() + 1 < asked as usize => Some(format!(
                "{} gets {} regions, not {asked}: regions are cut between the values of the key's first part, which has no more",
                order.table(),
                points.len() + 1
            )),
            _ => None,
        };
        self.orders().iter().filter_map(short).collect()
    }
}

/// For Rowhouse's own crates.
#[ext(DesignExt)]
pub impl Design {
    /// The settings as they were written, to be printed or changed.
    fn draft(&self) -> &Draft {
        &self.0.draft
    }

    /// The layout.
    fn layout(&self) -> Layout {
        self.0.layout
    }

    /// What stands between the parts of a key, which is nothing in the binary layout.
    fn separator(&self) -> &str {
        &self.0.separator
    }

    /// The table under its own key.
    fn main(&self) -> &KeyOrder {
        &self.0.orders[0]
    }

    /// The copies.
    fn copies(&self) -> &[KeyOrder] {
        &self.0.orders[1..]
    }

    /// The table under its own key, and then the copies.
    fn orders(&self) -> &[KeyOrder] {
        &self.0.orders
    }

    /// The key order whose records a table of the store holds, for all time or for a period.
    fn order_in(&self, table: &TableName) -> Option<&KeyOrder> {
        self.orders().iter().find(|order| match self.table_per() {
            Some(per) => per.period_of_table(order, table).is_some(),
            None => order.table() == table,
        })
    }

    /// How records are shared out among period tables, if they are.
    fn table_per(&self) -> Option<&TablePer> {
        self.0.table_per.as_ref()
    }

    /// Whether regions split by themselves as they grow.
    fn auto_split(&self) -> bool {
        self.0.draft.auto_split.unwrap_or(true)
    }

    /// Whether the key has a `unique()` part.
    fn has_unique(&self) -> bool {
        self.main().has_unique()
    }

    /// The `unique()` part of the first record with these values; all zero if the key has none.
    ///
    /// The digest is the first 8 bytes of the MD5 of each present value in the order of the fields'
    /// names: the name, then the value's Java form, each after its length in 4 big-endian bytes.
    fn unique(&self, values: &[Value<'_>], scratch: &mut Vec<u8>) -> Unique {
        if !self.has_unique() {
            return Unique::default();
        }
        scratch.clear();
        for field in self.0.by_name.iter().map(|index| &self.fields()[*index]) {
            let value = &values[field.index()];
            if value.is_missing() || field.stored() == Stored::Timestamp {
                continue;
            }
            scratch.extend_from_slice(&(field.name().len() as u32).to_be_bytes());
            scratch.extend_from_slice(field.name().as_bytes());
            scratch.extend_from_slice(&[0; 4]);
            let start = scratch.len();
            push_java(field.ty(), value, scratch);
            let length = (scratch.len() - start) as u32;
            scratch[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        let digest: [u8; 16] = Md5::digest(&scratch).into();
        Unique { digest: (u128::from_be_bytes(digest) >> 64) as u64, number: 0 }
    }

    /// Refuses a record that does not belong in `period`.
    fn check_period(&self, found: &Decoded<'_>, period: Option<i64>) -> Result<(), DecodeError> {
        let is_its = self.table_per().and_then(|per| per.period_of(found.record)) == period;
        let why = || "it belongs to the table of another period".to_owned();
        is_its.then_some(()).ok_or_else(|| DecodeError::new(found.row, why()))
    }

    /// Refuses a record of the table itself that is not where its values say, or not in `period`.
    fn check_record(&self, found: &Decoded<'_>, period: Option<i64>) -> Result<(), DecodeError> {
        self.main().check_record(found)?;
        let refuse = |reason: &str| Err(DecodeError::new(found.row, reason.to_owned()));
        self.check_period(found, period)?;
        if self.unique(found.record, &mut Vec::new()).digest != found.record.unique.digest {
            return refuse(
                "`unique()` in its key is a digest of all its values, and these give another; to \
                 change a record, delete its row and put the whole new record under its own key",
            );
        }
        Ok(())
    }

    /// The fields that a copy's key names and the table's does not. Their cells can expire.
    fn expirable_key_fields(&self, copy: &KeyOrder) -> impl Iterator<Item = usize> {
        copy.key_fields().iter().copied().filter(|field| !self.main().key_fields().contains(field))
    }

    /// The fields that a key names as it was declared, each with whether it descends. Those that it holds
    /// whole come first, in its order.
    fn declared_fields(&self, order: &KeyOrder) -> Vec<(usize, bool)> {
        let copy = self.draft().copies.iter().find(|copy| Some(&*copy.name) == order.name());
        let declared = copy.and_then(|copy| KeySyntax::parse(&copy.key).ok());
        let parts =
            || order.segments().take(declared.as_ref().map_or(usize::MAX, |it| it.parts().count()));
        let whole = parts().filter_map(|part| Some((part.term.whole_field()?, part.descending)));
        let others = parts().flat_map(|part| part.term.fields().map(|field| (field, false)));
        let mut fields = Vec::<(usize, bool)>::new();
        for part in whole.chain(others) {
            if fields.iter().all(|known| known.0 != part.0) {
                fields.push(part);
            }
        }
        fields
    }

    /// Whether an `INSERT` fails where it would replace a record.
    fn refuses_replacing(&self) -> bool {
        self.draft().on_conflict.as_deref() == Some("error")
    }

    /// Whether two records agree in every field that the key names.
    fn same_identity(&self, a: &[Value<'_>], b: &[Value<'_>]) -> bool {
        self.main().key_fields().iter().all(|field| a[*field] == b[*field])
    }
}
