//! Compiles the table and each copy into a key order.

use std::collections::BTreeSet;
use std::sync::Arc;

use rowhouse_model::{Bytes, MAX_ROW_BYTES, TableName};

use super::build::presplit;
use super::families::Families;
use crate::FieldExt;
use crate::cells::{CellTime, Column, KeyOrder, Presence};
use crate::draft::{CopyDraft, Draft, Markers};
use crate::error::Problem;
use crate::field::{Field, Stored};
use crate::key::{Compiler, Expr, Key, KeySyntax, Segment, Term, Then, for_key};

pub(super) struct OrderBuilder<'a> {
    pub draft: &'a Draft,
    pub table: TableName,
    pub compiler: Compiler<'a>,
    pub fields: &'a Arc<[Field]>,
    pub families: Families,
    pub markers: Option<&'a Markers>,
}

impl OrderBuilder<'_> {
    pub(super) fn build(&self) -> Result<Vec<KeyOrder>, Problem> {
        let under_key = |problem: Problem| problem.under("key");
        let syntax = KeySyntax::parse(&self.draft.key).map_err(under_key)?;
        let everything: Vec<usize> = (0..self.fields.len()).collect();
        let mut main =
            self.order(None, self.table.clone(), &syntax, &everything).map_err(under_key)?;
        if main.key_fields.is_empty() && !main.has_unique() {
            let help = "add the fields that identify a record, or unique()";
            return Err(under_key(
                Problem::new("the key names no field, so it is the same for every record")
                    .help(help),
            ));
        }
        main.presplit = presplit(self.draft, &main.row, true)?;
        let mut orders = vec![main];
        for copy in &self.draft.copies {
            let mut order = self
                .copy(copy, &syntax, &orders[0])
                .map_err(|problem| problem.under(&copy.name).under("copies"))?;
            order.presplit = presplit(self.draft, &order.row, false)?;
            orders.push(order);
        }
        Ok(orders)
    }

    fn copy(
        &self,
        copy: &CopyDraft,
        main_syntax: &KeySyntax,
        main: &KeyOrder,
    ) -> Result<KeyOrder, Problem> {
        let plain = copy.name.starts_with(char::is_alphabetic) && !copy.name.contains("__");
        let table = TableName::new(&format!("{}__{}", self.table, copy.name))
            .ok()
            .filter(|_| plain)
            .ok_or_else(|| {
                Problem::new("this cannot be part of a table's name")
                .help("start with a letter, and go on with letters, digits and single underscores")
                .on_name()
            })?;
        let mut held: Vec<usize> = match &copy.fields {
            None => (0..self.fields.len()).collect(),
            Some(names) => {
                let find = |(i, name): (usize, &String)| {
                    Field::find(self.fields, name)
                        .map(Field::index)
                        .map_err(|problem| problem.under(i).under("fields"))
                };
                names.iter().enumerate().map(find).collect::<Result<_, _>>()?
            }
        };
        // The time that expires a record, so that a copy never shows what the table hides.
        held.extend(
            self.fields
                .iter()
                .filter(|f| Some(f.name()) == self.draft.time_field.as_deref())
                .map(Field::index),
        );
        held.extend(&main.key_fields);
        held.retain(|index| self.fields[*index].stored() != Stored::Timestamp);
        let order = KeySyntax::parse(&copy.key)
            .and_then(|syntax| self.completed(syntax, main_syntax, main))
            .and_then(|syntax| self.order(Some(&copy.name), table, &syntax, &held));
        order.map_err(|problem| problem.under("key"))
    }

    /// Appends the parts of the main key that a copy's key needs to keep all records apart.
    fn completed(
        &self,
        mut syntax: KeySyntax,
        main_syntax: &KeySyntax,
        main: &KeyOrder,
    ) -> Result<KeySyntax, Problem> {
        let own = self.compile(syntax.parts())?;
        if let Some((expr, _)) = syntax
            .parts()
            .zip(&own)
            .find(|(_, s)| matches!(s.term, Term::Unique { .. }) && !main.has_unique())
        {
            let help = "remove it: what a copy's key lacks to be unique is appended";
            return Err(Problem::new("the table's key has no unique() for the copy to share")
                .help(help)
                .within(expr.span.clone()));
        }
        let main_parts = self.compile(main_syntax.parts())?;
        let whole_in = |segments: &[Segment], field| {
            segments.iter().any(|s| s.term.whole_field() == Some(field))
        };
        let mut appended: Vec<Expr> = Vec::new();
        for (expr, segment) in main_syntax.parts().zip(&main_parts) {
            let lossy = segment.term.whole_field().is_none();
            let implied = |field| whole_in(&own, field) || lossy && whole_in(&main_parts, field);
            let adds_nothing =
                !matches!(segment.term, Term::Unique { .. }) && segment.term.fields().all(implied);
            if !adds_nothing && !own.iter().any(|part| part.term == segment.term) {
                appended.push(Expr { span: 0..0, ..expr.clone() });
            }
        }
        if syntax.column.is_empty() { &mut syntax.row } else { &mut syntax.column }
            .extend(appended);
        Ok(syntax)
    }

    fn compile<'e>(
        &self,
        parts: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Segment>, Problem> {
        parts.into_iter().map(|expr| self.compiler.part(expr)).collect()
    }

    fn order(
        &self,
        name: Option<&str>,
        table: TableName,
        syntax: &KeySyntax,
        held: &[usize],
    ) -> Result<KeyOrder, Problem> {
        let parts = self.compile(syntax.parts())?;
        self.check_parts(syntax, &parts)?;
        let key_fields: BTreeSet<usize> =
            parts.iter().flat_map(|segment| segment.term.fields()).collect();
        let held: BTreeSet<usize> = held.iter().chain(&key_fields).copied().collect();
        let in_key =
            |field: usize| parts.iter().any(|segment| segment.term.whole_field() == Some(field));
        let needs_cell = |field: &usize| {
            !in_key(*field) || name.is_none() && self.families.places[*field].explicit
        };
        let (timed, valued): (Vec<usize>, Vec<usize>) = held
            .iter()
            .copied()
            .filter(needs_cell)
            .partition(|field| self.fields[*field].stored() == Stored::Timestamp);

        let unnamed = |field: &usize| self.families.places[*field].qualifier.is_empty();
        let then = if !valued.is_empty() && valued.iter().all(unnamed) {
            Then::Nothing
        } else {
            Then::Name
        };
        let (row, column) = parts.split_at(syntax.row.len());
        let row = Key::new(for_key(row.to_vec(), self.compiler.separator, Then::Nothing)?);
        let column = Key::new(for_key(column.to_vec(), self.compiler.separator, then)?);
        check_length(&row)?;

        let (marked, families) = self.families_of(name, &valued, &timed);
        Ok(KeyOrder {
            name: name.map(str::to_owned),
            table,
            key_text: syntax.to_string(),
            fields: Arc::clone(self.fields),
            required: key_fields
                .iter()
                .copied()
                .filter(|field| !self.fields[*field].is_optional())
                .collect(),
            key_fields: key_fields.into_iter().collect(),
            held: (0..self.fields.len()).map(|field| held.contains(&field)).collect(),
            row,
            column,
            columns: self.columns(&valued, &marked, &families),
            cell_times: timed.into_iter().map(|field| self.cell_time(field)).collect(),
            families: families.iter().map(|name| self.families.descriptor(name)).collect(),
            marked,
            ignores_misfits: false,
            presplit: crate::Presplit::At(Vec::new()),
        })
    }

    fn check_parts(&self, syntax: &KeySyntax, parts: &[Segment]) -> Result<(), Problem> {
        let is_salt = |part: &Segment| matches!(part.term, Term::Salt(_) | Term::Random(_));
        let is_unique = |part: &Segment| matches!(part.term, Term::Unique { .. });
        for (i, (expr, part)) in syntax.parts().zip(parts).enumerate() {
            let cell_time =
                part.term.fields().find(|field| self.fields[*field].stored() == Stored::Timestamp);
            let (message, help) = if is_salt(part) && i >= syntax.row.len() {
                (
                    "a salt spreads rows, and this one is in the qualifier",
                    "move it to the front of the key",
                )
            } else if is_salt(part) && syntax.row.len() == 1 {
                (
                    "a salt hashes the rest of the row key, and there is none",
                    "add the fields that identify a row",
                )
            } else if is_salt(part) && parts[..i].iter().any(is_salt) {
                ("a key has at most one salt or random part", "remove this one")
            } else if is_unique(part) && parts[..i].iter().any(is_unique) {
                ("a key has at most one unique()", "remove this one")
            } else if cell_time.is_some() {
                ("the time of a cell cannot be part of a key", "remove `stored` from the field")
            } else {
                continue;
            };
            return Err(Problem::new(message).help(help).within(expr.span.clone()));
        }
        Ok(())
    }

    /// The families in which every record has a marker, and all families, both by name.
    fn families_of(
        &self,
        name: Option<&str>,
        valued: &[usize],
        timed: &[usize],
    ) -> (Vec<String>, Vec<String>) {
        let family = |field: &usize| self.families.places[*field].family.as_str();
        let mut used: BTreeSet<&str> = valued.iter().map(family).collect();
        let existing = self.markers.and_then(|markers| markers.get(name.unwrap_or_default()));
        used.extend(
            timed.iter().filter(|field| self.families.places[**field].explicit).map(family),
        );
        used.extend(existing.into_iter().flatten().map(String::as_str));
        if used.is_empty() {
            used.insert(self.families.fallback());
        }
        let marked = existing
            .cloned()
            .unwrap_or_else(|| used.iter().map(|name| (*name).to_owned()).collect());
        used.extend(self.families.declared().filter(|_| name.is_none()));
        (marked, used.into_iter().map(str::to_owned).collect())
    }

    fn columns(&self, valued: &[usize], marked: &[String], families: &[String]) -> Vec<Column> {
        let column = |family: &str, qualifier: Bytes, field: Option<&Field>| Column {
            family: family.to_owned().into(),
            qualifier,
            field: field.cloned(),
            presence: Presence::WithValue,
        };
        let of_field = |field: &usize| {
            let place = &self.families.places[*field];
            column(&place.family, place.qualifier.clone(), Some(&self.fields[*field]))
        };
        let mut columns: Vec<Column> = valued.iter().map(of_field).collect();
        let first_used =
            valued.first().map_or(&families[0], |field| &self.families.places[*field].family);
        let fallback =
            marked.is_empty().then(|| (first_used, Presence::WhenAlone(valued.to_vec())));
        for (family, presence) in
            marked.iter().map(|family| (family, Presence::Always)).chain(fallback)
        {
            match columns
                .iter_mut()
                .find(|other| other.family == family && other.qualifier.is_empty())
            {
                Some(unnamed) => unnamed.presence = presence,
                None => columns.push(Column { presence, ..column(family, Bytes::new(), None) }),
            }
        }
        columns.sort_by(|a, b| (&a.family, &a.qualifier).cmp(&(&b.family, &b.qualifier)));
        columns
    }

    fn cell_time(&self, field: usize) -> CellTime {
        let place = &self.families.places[field];
        let column =
            place.explicit.then(|| (Bytes::from(place.family.clone()), place.qualifier.clone()));
        CellTime { field, column }
    }
}

fn check_length(row: &Key) -> Result<(), Problem> {
    let least: usize = row.segments().iter().map(|segment| segment.width().unwrap_or(1)).sum();
    if least <= MAX_ROW_BYTES {
        return Ok(());
    }
    let message =
        format!("this key has at least {least} bytes, and a row key may have {MAX_ROW_BYTES}");
    Err(Problem::new(message).help("put md5(…) in the place of the long parts").rule("key-length"))
}
