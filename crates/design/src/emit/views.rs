//! Spells what the clients must know beyond the bytes: what each part of a key does for a scan, and
//! which settings of the stored design must be as they were.

use std::collections::BTreeSet;

use rowhouse_types::{DAY_MS, push_java};

use super::calls::{Calls, atom};
use super::syntax::Expression::{self, Call};
use crate::key::KeySyntax;
use crate::parts::{Codec, End, Numbering, Segment, Term};
use crate::{DesignExt, DesignStorage, Field, FieldExt, KeyOrder, Stored, toml_string};

/// MMDD is below this.
const MONTH_DAYS: u32 = 1232;

fn list(items: impl Iterator<Item = Expression>) -> Expression {
    Call("listed", items.collect())
}

impl Calls<'_> {
    /// The lines of the design as a table stores it.
    pub(super) fn source(&self) -> Expression {
        let mut draft = self.design.draft().clone();
        draft.queries.clear();
        draft.splits = None;
        let design = draft.build().unwrap_or_else(|_| self.design.clone());
        let stored = design.succeeding(self.design).to_stored();
        list(stored.lines().filter(|line| !line.is_empty()).map(|line| self.text(line)))
    }

    pub(super) fn closed_lists(&self) -> Expression {
        list(self.design.fields().iter().filter_map(|field| {
            let values = field.values()?.iter().map(|value| {
                let mut cell = Vec::new();
                push_java(field.ty(), value, &mut cell);
                self.syntax.bytes(&cell)
            });
            Some(Call("closed", vec![self.syntax.field(field.index()), list(values)]))
        }))
    }

    pub(super) fn views(&self) -> Expression {
        list(self.design.orders().iter().map(|order| self.view(order)))
    }

    fn view(&self, order: &KeyOrder) -> Expression {
        let fields = |wanted: &dyn Fn(&Field) -> bool| {
            let fields = self.design.fields().iter().filter(|field| wanted(field));
            list(fields.map(|field| self.syntax.field(field.index())))
        };
        let held =
            fields(&|field| order.holds(field.index()) && field.stored() != Stored::Timestamp);
        let required = fields(&|field| order.required.contains(&field.index()));
        let parts = self.row_parts(order).iter().chain(order.column_key().segments());
        let guides = list(parts.enumerate().map(|(at, part)| self.guide(order, at, part)));
        let settings = list(self.settings(order).iter().map(|name| self.text(name)));
        Call("view", vec![self.syntax.order(order.name()), held, required, guides, settings])
    }

    fn guide(&self, order: &KeyOrder, at: usize, part: &Segment) -> Expression {
        let spread = match part.term {
            _ if self.is_appended(order, part) => 0,
            Term::Period(_, _, Numbering::Cycle(length)) => length,
            Term::Period(_, _, Numbering::MonthDay) => MONTH_DAYS,
            _ => part.term.buckets().unwrap_or(0),
        };
        let periodic = periodic(&part.term).filter(|_| spread > 0);
        let field = periodic.map_or(self.syntax.nothing(), |(field, _)| self.syntax.field(field));
        let step_ms = atom(periodic.map_or(0, |(_, step_ms)| step_ms));
        let order = self.syntax.order(order.name());
        Call("guide", vec![order, atom(at), atom(direction(part)), atom(spread), field, step_ms])
    }

    /// Whether a copy has the part only to keep records apart. Such a bucket is not worth a merge.
    fn is_appended(&self, order: &KeyOrder, part: &Segment) -> bool {
        let copy = self.design.draft().copies.iter().find(|it| Some(&*it.name) == order.name());
        let written = copy.and_then(|copy| KeySyntax::parse(&copy.key).ok());
        written.is_some_and(|key| key.parts().all(|own| own.to_string() != part.label))
    }

    /// What the order's bytes depend on, beside the type and place of each field. The runtimes
    /// define the names.
    fn settings(&self, order: &KeyOrder) -> BTreeSet<String> {
        let design = self.design;
        let of_field = |field: usize, what: &str| {
            let quoted = toml_string(design.fields()[field].name());
            format!("fields.{}.{what}", &quoted[1..quoted.len() - 1])
        };
        let mut names =
            BTreeSet::from(["row", "layout", "separator", "stored.encoding"].map(String::from));
        names.extend(order.key_fields().iter().map(|field| of_field(*field, "optional")));
        let zoned = order.segments().flat_map(|part| part.term.zones()).map(|(field, _)| field);
        let times = zoned.filter(|field| design.fields()[*field].ty().is_time());
        names.extend(times.map(|field| of_field(field, "zone")));
        for (field, draft) in design.fields().iter().zip(&design.draft().fields) {
            if field.ty().is_time() && draft.stored.as_deref() == Some("text") {
                names.extend(["format", "zone"].map(|what| of_field(field.index(), what)));
            }
        }
        let Some(copy) = order.name() else { return names };
        names.extend(["key", "fields"].map(|what| format!("copies.{copy}.{what}")));
        if design.fields().iter().any(|field| !order.holds(field.index())) {
            names.insert("time_field".to_owned());
        }
        // A copy's key then takes on the table's buckets, even one that clients do not see.
        let main = design.main();
        let is_whole = |field| main.segments().any(|part| part.term.whole_field() == Some(field));
        if !main.key_fields().iter().copied().all(is_whole) {
            names.insert("key".to_owned());
        }
        names
    }
}

/// 1 if the part's bytes rise with its field, -1 if they fall, and otherwise 0. The runtimes allow
/// for negative numbers in Java's form, and for clocks that go back.
fn direction(part: &Segment) -> i8 {
    let (term, flipped) = match &part.term {
        Term::MaxMinus(inner) => (&**inner, true),
        term => (term, false),
    };
    let rises = matches!(
        term,
        Term::Ordinal(_)
            | Term::Calendar(_)
            | Term::Raw(_)
            | Term::Period(_, _, Numbering::Count | Numbering::Label)
    );
    let ends_low = part.codec != Codec::Bare || part.end == End::Before(0) || part.trailer == [0];
    match (rises && ends_low, part.descending == flipped) {
        (false, _) => 0,
        (true, true) => 1,
        (true, false) => -1,
    }
}

/// A field of which the term reads only periods, and a step in milliseconds that misses none of them.
fn periodic(term: &Term) -> Option<(usize, i64)> {
    let leaves = term.leaves();
    term.fields().find_map(|field| {
        let own = leaves.iter().filter(|leaf| leaf.source().is_some_and(|it| it.index == field));
        let lengths = own.map(|leaf| Some(leaf.clock()?.period().shortest_ms()));
        // A change of the clocks can shorten a period. `None` is the least of options.
        Some((field, (lengths.min()?? / 4).min(7 * DAY_MS)))
    })
}
