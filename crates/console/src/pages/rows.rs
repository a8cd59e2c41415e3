//! The row browser: from a key on, or the rows of the records that have some values.

use std::ops::ControlFlow;

use maud::{Markup, html};
use rowhouse_advisor::KeyLabels;
use rowhouse_advisor::words::readable_key;
use rowhouse_design::{Design, Field, FieldExt};
use rowhouse_model::{
    Budget, Bytes, Filter, KeyRange, Scan, Selection, Store, TableName, unescape,
};
use rowhouse_service::Database;
use rowhouse_sql::{QueryExt, Statement, literal, quoted};
use rowhouse_table::{Demand, Error, Result, TableErrorExt};

use super::parts::{failure, link};
use super::row::{Extent, Rows};
use super::{Visit, frame};

const ROWS: usize = 20;

/// To the records that have these values, by field.
pub(super) fn records_link(table: &str, values: &[(&str, &str)]) -> String {
    let names = Vec::from_iter(values.iter().map(|(field, _)| parameter_of(field)));
    let pairs = names.iter().zip(values).map(|(name, (_, value))| (&**name, *value));
    link("/rows", &Vec::from_iter([("table", table)].into_iter().chain(pairs)))
}

fn parameter_of(field: &str) -> String {
    format!("field.{field}")
}

/// The fields of the key, each with what has been typed for it.
fn typed<'a>(visit: Visit<'_>, labels: &'a KeyLabels) -> Vec<(&'a Field, String)> {
    let fields = labels
        .order()
        .into_iter()
        .flat_map(|(design, order)| order.key_fields().iter().map(|&at| &design.fields()[at]));
    fields.map(|field| (field, visit.parameter(&parameter_of(field.name())))).collect()
}

pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let labels = KeyLabels::of(visit.state.service.db.as_ref(), &name)?;
    let fields = typed(visit, &labels);
    let is_by_values = fields.iter().any(|(_, text)| !text.is_empty());
    let rows = match visit.parameter("whole").is_empty() {
        _ if is_by_values => visit.run(by_values),
        true => by_key(visit, &name, &labels),
        false => visit.run(|visit, db| {
            db.resources().hold(Demand::Rows(Extent::WHOLE_BYTES))?;
            let name = visit.table()?.descriptor.name;
            by_key(visit, &name, &KeyLabels::of(db.as_ref(), &name)?)
        }),
    };
    let key = unescape(&(visit.parameter("key") + &visit.parameter("start")));
    let content = html! {
        form.inline action="/rows" autocomplete="off" {
            input type="hidden" name="table" value=(name);
            @for (field, text) in &fields {
                label.field { (field.name()) input name=(parameter_of(field.name())) value=(text) placeholder=(field.ty()) spellcheck="false"; }
            }
            @if fields.is_empty() {
                label.grow { "Start at the key" input name="key" value=(readable_key(&key)) placeholder=r"Text, with \xNN for any other byte" spellcheck="false"; }
            }
            button.primary { "Show" }
        }
        (rows.unwrap_or_else(|error| failure(&error)))
        p.soft.small { "The times of cells are in UTC." }
    };
    Ok(frame::of_table(visit, &name, &labels, content))
}

fn nothing(why: &str) -> Markup {
    html! { div.card.empty { h3 { (why) } } }
}

/// `key` is as clients know it, and `start` as it is stored: behind any salt that they do not see.
fn by_key(visit: Visit<'_>, table: &TableName, labels: &KeyLabels) -> Result<Markup> {
    let is_typed = labels.order().is_none() && !visit.parameter("key").is_empty();
    let (key_name, store): (_, &dyn Store) = match is_typed {
        true => ("key", visit.user),
        false => ("start", &**visit.state.service.db.as_ref().store()),
    };
    let typed = visit.parameter(key_name);
    let start = unescape(&typed);
    let read = |scan: Scan, count: usize, extent| -> Result<Rows<'_>> {
        let mut rows = Rows::new(table.as_str(), labels, extent);
        rows.key_name = key_name;
        let mut scanner = store.scan(table, scan)?;
        while rows.all.len() < count
            && !scanner
                .next(Budget::rows((count - rows.all.len()) as u64), &mut rows)?
                .is_finished()
        {}
        Ok(rows)
    };
    if !visit.parameter("whole").is_empty() {
        let only = KeyRange::new(start.clone(), KeyRange::key_after(&start));
        let row = read(Scan::new(only, Extent::WHOLE.selection()), 1, Extent::WHOLE)?;
        return Ok(
            html! { div.card.rows { (row.draw()) } p { a href=(row.link(&start)) { "Rows from here on" } } },
        );
    }
    let mut rows = read(
        Scan::new(KeyRange::new(start.clone(), ""), Extent::BRIEF.selection()),
        ROWS + 1,
        Extent::BRIEF,
    )?;
    let next = (rows.all.len() > ROWS).then(|| rows.all.pop()).flatten();
    let before = Scan::new(
        KeyRange::new("", start.clone()),
        Selection::all().filtered(Filter::FirstKeyOnly),
    );
    let previous =
        read(before.reversed(true), if start.is_empty() { 0 } else { ROWS }, Extent::BRIEF)?
            .all
            .pop();
    let is_missed = is_typed && rows.all.first().is_none_or(|row| !row.key.starts_with(&start));
    Ok(html! {
        @if is_missed {
            p.bad { "No key starts with that. " @if let Ok(number) = typed.parse::<i64>() {
                "Try it as a Java " a href=(rows.link(&number.to_be_bytes())) { "long" }
                @if let Ok(small) = i32::try_from(number) { " or " a href=(rows.link(&small.to_be_bytes())) { "int" } } "."
            } }
        }
        @if !rows.all.is_empty() { div.card.rows { (rows.draw()) } }
        @else if start.is_empty() { (nothing("The table has no rows")) }
        @else { (nothing("There is no row from that key on")) }
        p.actions {
            @if let Some(row) = previous { a rel="prev" href=(rows.link(&row.key)) { "Previous rows" } }
            @if let Some(row) = next { a rel="next" href=(rows.link(&row.key)) { "Next rows" } }
        }
    })
}

fn select(design: &Design, fields: &[(&Field, String)]) -> Result<String> {
    let condition = |(field, text): &(&Field, String)| {
        let value = field.parse(text).map_err(|why| {
            Error::refused(format!("`{}` cannot be `{text}`", field.name()), why.to_string())
        })?;
        Ok(format!("{} = {}", quoted(field.name()), literal(field, &value)))
    };
    let conditions = fields
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(condition)
        .collect::<Result<Vec<_>>>()?;
    Ok(format!(
        "SELECT * FROM {} WHERE {}",
        quoted(design.table().as_str()),
        conditions.join(" AND ")
    ))
}

/// The planner finds them, so a row may be that of a period or of a copy.
fn by_values(visit: Visit<'_>, db: &Database) -> Result<Markup> {
    let labels = KeyLabels::of(db.as_ref(), &visit.table()?.descriptor.name)?;
    let Some((design, _)) = labels.order() else { return Ok(html! {}) };
    let sql = select(design, &typed(visit, &labels))?;
    let mut found: Vec<(TableName, Vec<u8>, Bytes)> = Vec::new();
    db.query(&Statement::parse(&sql)?)?.records(|table, record| {
        found.push((table.clone(), record.row.to_vec(), Bytes::copy_from_slice(record.column)));
        if found.len() > ROWS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let draw = |(table, row, column): &(TableName, Vec<u8>, Bytes)| -> Result<Markup> {
        let labels = KeyLabels::of(db.as_ref(), table)?;
        let mut rows = Rows::new(table.as_str(), &labels, Extent::BRIEF);
        let selection =
            Extent::BRIEF.selection().filtered(Filter::ColumnPrefixes([column.clone()].into()));
        db.as_ref().store().read_rows(table, &[row], &selection, &mut rows)?;
        Ok(rows.draw())
    };
    let query = link("/query", &[("table", design.table().as_str())])
        + &link("", &[("sql", &sql)]).replacen('?', "#", 1);
    Ok(html! {
        @if found.is_empty() { (nothing("No record has those values")) } @else {
            div.card.rows { @for place in found.iter().take(ROWS) { (draw(place)?) } }
            p { @if found.len() > ROWS { "These are the first " (ROWS) ". " } a href=(query) { "See them all as a query" } }
        }
    })
}
