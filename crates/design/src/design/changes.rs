//! The differences between two designs of one table, and which of them need a rewrite.

use std::collections::HashMap;
use std::fmt;

use easy_ext::ext;
use rowhouse_model::Escaped;
use rowhouse_types::format_duration;

use super::Design;
use crate::cells::{Column, KeyOrder};
use crate::field::{Field, Stored};
use crate::{DesignClients, DesignExpiry, DesignExt, FieldExt};

/// One difference between a stored design and a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Stored bytes would change or rows would be hidden, so the table must be rewritten.
    Rewrite(String),
    /// The copy of this name is new, and must be filled from the table.
    CopyAdded(String),
    /// The copy of this name is no longer wanted.
    CopyRemoved(String),
    /// Only the descriptor changes.
    Setting(String),
}

impl Change {
    /// Whether this is [`Change::Rewrite`].
    pub fn needs_rewrite(&self) -> bool {
        matches!(self, Change::Rewrite(_))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Change::Rewrite(text) | Change::Setting(text) => f.write_str(text),
            Change::CopyAdded(name) => write!(f, "the copy `{name}` is new"),
            Change::CopyRemoved(name) => write!(f, "the copy `{name}` is removed"),
        }
    }
}

/// For Rowhouse's own crates.
#[ext(DesignChanges)]
pub impl Design {
    /// What differs from `stored`. If nothing needs a rewrite, store [`Design::succeeding`].
    fn changes_from(&self, stored: &Design) -> Vec<Change> {
        let mut diff = Diff { old: stored, new: self, changes: Vec::new() };
        diff.settings();
        diff.expiry();
        for field in stored.fields() {
            match self.field(field.name()) {
                Some(new) => diff.field(field, new),
                None => diff.rewrite(format!("the field `{}` is removed", field.name())),
            }
        }
        let added = self.fields().iter().filter(|field| stored.field(field.name()).is_none());
        for field in added {
            let change = if field.is_required() { Change::Rewrite } else { Change::Setting };
            diff.changes.push(change(format!("the field `{}` is new", field.name())));
        }
        diff.orders();
        if diff.changes.is_empty() && self.draft() != stored.draft() {
            diff.changes
                .push(Change::Setting("settings differ that leave stored bytes alone".to_owned()));
        }
        diff.changes
    }
}

struct Diff<'a> {
    old: &'a Design,
    new: &'a Design,
    changes: Vec<Change>,
}

fn from_to(what: &str, old: &str, new: &str) -> String {
    format!("{what} changes from `{old}` to `{new}`")
}

impl Diff<'_> {
    fn rewrite(&mut self, text: String) {
        if !self.changes.iter().any(|change| change.to_string() == text) {
            self.changes.push(Change::Rewrite(text));
        }
    }

    fn must_match(&mut self, what: &str, old: impl ToString, new: impl ToString) {
        let old = old.to_string();
        let new = new.to_string();
        if old != new {
            self.rewrite(from_to(what, &old, &new));
        }
    }

    fn settings(&mut self) {
        let old = self.old;
        let new = self.new;
        let layout = |design: &Design| format!("{:?}", design.layout()).to_lowercase();
        self.must_match("the layout", layout(old), layout(new));
        if old.layout() == new.layout() {
            self.must_match("the separator", old.separator(), new.separator());
        }
        let table_per = |design: &Design| match design.table_per() {
            Some(per) => format!(
                "{}({}) in {}",
                per.period().name(),
                design.fields()[per.field()].name(),
                per.clock.zone()
            ),
            None => "none".to_owned(),
        };
        self.must_match("`table_per`", table_per(old), table_per(new));
        if old.salt().is_some() || new.salt().is_some() {
            self.must_match("the clients' key", old.client_key_text(), new.client_key_text());
        }
    }

    /// Cells that expire by their record's time carry that expiry, which cannot be put off.
    fn expiry(&mut self) {
        let old = self.old;
        let new = self.new;
        let time_field =
            |design: &Design| design.time_field().map_or("none", Field::name).to_owned();
        if old.ttl_ms().is_some() && (old.time_field().is_some() || new.ttl_ms().is_some()) {
            self.must_match("`time_field`", time_field(old), time_field(new));
        }
        if old.ttl_ms() == new.ttl_ms() {
            return;
        }
        let ttl = |design: &Design| design.ttl_ms().map_or("none".to_owned(), format_duration);
        let text = from_to("`ttl`", &ttl(old), &ttl(new));
        let longer = new.ttl_ms().unwrap_or(i64::MAX) > old.ttl_ms().unwrap_or(i64::MAX);
        self.changes.push(match longer && old.time_field().is_some() {
            true => Change::Rewrite(text + ", and stored records carry their expiry"),
            false => Change::Setting(text),
        });
    }

    fn field(&mut self, old: &Field, new: &Field) {
        let name = old.name();
        let in_a_key =
            self.old.orders().iter().any(|order| order.key_fields().contains(&old.index()));
        let ty = |field: &Field| {
            format!("{}{}", field.ty(), if in_a_key && field.is_optional() { "?" } else { "" })
        };
        self.must_match(&format!("the type of `{name}`"), ty(old), ty(new));
        if new.is_required() && !old.is_required() {
            self.rewrite(format!("`{name}` is now required"));
        }
        let keeps_all =
            |new: &[_]| old.values().is_some_and(|old| old.iter().all(|value| new.contains(value)));
        if new.values().is_some_and(|values| !keeps_all(values)) {
            self.rewrite(format!(
                "the `values` of `{name}` no longer list everything that may be stored"
            ));
        }
    }

    fn orders(&mut self) {
        let twin = |of: &KeyOrder, among: &Design| {
            among.orders().iter().position(|order| order.name() == of.name())
        };
        let name = |order: &KeyOrder| order.name().unwrap_or_default().to_owned();
        let old = self.old;
        let new = self.new;
        for order in old.orders() {
            match twin(order, new) {
                Some(index) => self.order(order, &new.orders()[index]),
                None => self.changes.push(Change::CopyRemoved(name(order))),
            }
        }
        let added = new.copies().iter().filter(|order| twin(order, old).is_none());
        self.changes.extend(added.map(|order| Change::CopyAdded(name(order))));
    }

    fn order(&mut self, old: &KeyOrder, new: &KeyOrder) {
        let of = old.name().map_or(String::new(), |name| format!(" of the copy `{name}`"));
        self.must_match(&format!("the key{of}"), old.key_text(), new.key_text());
        if old.key_text() != new.key_text() || self.old.layout() != self.new.layout() {
            return self.columns(old, new, &of);
        }
        let zones = |order: &KeyOrder| -> Vec<_> {
            order
                .segments()
                .flat_map(|s| s.term.zones())
                .map(|(field, zone)| (field, zone.to_string()))
                .collect()
        };
        for ((field, old_zone), (_, new_zone)) in zones(old).into_iter().zip(zones(new)) {
            self.must_match(
                &format!("the zone of `{}`", self.old.fields()[field].name()),
                old_zone,
                new_zone,
            );
        }
        let ending = |order: &KeyOrder| {
            order.column_key().segments().last().map(|s| (s.codec, s.trailer.clone()))
        };
        if ending(old) != ending(new) && self.old.separator() == self.new.separator() {
            self.rewrite(format!("the qualifiers{of} change between naming their field and not"));
        }
        let [before, after] = [old, new].map(columns_by_field);
        for field in self.old.fields() {
            let Some(renewed) = self.new.field(field.name()) else { continue };
            let what = format!("the storage of `{}`{of}", field.name());
            self.must_match(&what, storage(&before, field), storage(&after, renewed));
        }
    }

    /// Under another key, the fields that move to another column.
    fn columns(&mut self, old: &KeyOrder, new: &KeyOrder, of: &str) {
        let place = |column: &Column| {
            format!("{}:{}", Escaped(column.family()), Escaped(column.qualifier()))
        };
        let after = columns_by_field(new);
        for (from, field) in old.columns().iter().filter_map(|it| Some((it, it.field()?.name()))) {
            if let Some(to) = after.get(field) {
                self.must_match(&format!("the column of `{field}`{of}"), place(from), place(to));
            }
        }
    }
}

fn columns_by_field(order: &KeyOrder) -> HashMap<&str, &Column> {
    order.columns().iter().filter_map(|column| Some((column.field()?.name(), column))).collect()
}

/// Everything that decides the bytes of a field's cells.
fn storage(columns: &HashMap<&str, &Column>, field: &Field) -> String {
    let Some(column) = columns.get(field.name()) else { return "no cell".to_owned() };
    let form = match field.stored() {
        Stored::Formatted => {
            format!(
                "text in the format {} in {}",
                field.time_format().pattern.as_deref().unwrap_or(""),
                field.zone()
            )
        }
        Stored::Text => "text".to_owned(),
        Stored::Foreign(foreign) => format!("{foreign:?}"),
        _ => "binary".to_owned(),
    };
    format!("{}:{} as {form}", Escaped(column.family()), Escaped(column.qualifier()))
}
