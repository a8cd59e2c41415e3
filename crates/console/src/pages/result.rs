//! A query's rows: on the page, and as a file.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use maud::{Markup, html};
use parking_lot::Mutex;
use rowhouse_advisor::draw::figure;
use rowhouse_advisor::words::{counted, whole};
use rowhouse_design::{Design, DesignExt};
use rowhouse_formats::write::{Column, Destination, Format};
use rowhouse_sql::{Query, ResultColumn};
use rowhouse_table::{Demand, Error, Resources, Result, TableErrorExt};
use rowhouse_types::{Type, Value};

use super::chart::Chart;
use super::parts::duration;
use super::rows::records_link;

pub(super) const MAX_ROWS: usize = 10_000;
const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_CHARACTERS: usize = 2000;
const MAX_FILE_BYTES: usize = 32 << 20;

pub(super) fn is_number(column: &ResultColumn) -> bool {
    column.ty.is_some_and(|ty| ty.is_integer() || matches!(ty, Type::Float | Type::Decimal(_)))
}

pub(super) fn table(query: &Query<'_>) -> Result<Markup> {
    let columns = query.columns();
    let key = key_columns(query.design(), columns);
    let mut chart = Chart::of(columns);
    let mut rows = String::new();
    let mut count = 0;
    let mut is_cut = false;
    let started = Instant::now();
    let stats = query.run(|row| {
        is_cut = count == MAX_ROWS || rows.len() > MAX_PAGE_BYTES;
        if is_cut {
            return ControlFlow::Break(());
        }
        let texts =
            Vec::from_iter(row.iter().zip(columns).map(|(value, column)| text(value, column)));
        let values = |key: &Vec<usize>| {
            Vec::from_iter(key.iter().map(|&at| (&*columns[at].name, &*texts[at])))
        };
        let link =
            key.as_ref().map(|key| records_link(query.design().table().as_str(), &values(key)));
        rows += &html! {
            tr { @for (at, (text, column)) in texts.iter().zip(columns).enumerate() {
                td.number[is_number(column)] { @match link.as_ref().filter(|_| at == 0) {
                    Some(link) => a href=(link) title="Show its stored row" { (text) },
                    None => (text),
                } }
            } }
        }
        .0;
        chart.iter_mut().for_each(|chart| chart.add(row));
        count += 1;
        ControlFlow::Continue(())
    })?;
    let ratio = match count {
        0 => String::new(),
        _ => format!("{:.1} for each one returned", stats.rows_read as f64 / count as f64),
    };
    Ok(html! {
        div.actions {
            strong { @if is_cut { "The first " } (counted(count as f64, "row")) }
            button type="button" data-csv="save" { @if is_cut { "Download all as CSV" } @else { "Download CSV" } }
            button type="button" data-csv="copy" { "Copy" }
        }
        @if let Some(chart) = chart.and_then(Chart::draw) { details.chart { summary { "Chart" } (chart) } }
        div.card.scroll.result tabindex="0" role="region" aria-label="The result" { table {
            tr { @for column in columns { th.number[is_number(column)] { (column.name) } } }
            (maud::PreEscaped(rows))
        } }
        div.figures {
            (figure("Rows read", &whole(stats.rows_read as f64), &ratio))
            (figure("Rows returned", &whole(count as f64), ""))
            (figure("Ranges", &whole(stats.ranges as f64), &format!("{} read", counted(stats.blocks_read as f64, "block"))))
            (figure("Time", &duration(started.elapsed()), ""))
        }
    })
}

fn text(value: &Value<'_>, column: &ResultColumn) -> String {
    let text = value.display(&column.zone).to_string();
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Where a result has the fields of the table's key, if it has them all.
fn key_columns(design: &Design, columns: &[ResultColumn]) -> Option<Vec<usize>> {
    let fields = design.main().key_fields().iter().map(|&at| &design.fields()[at]);
    let places = fields.map(|field| {
        columns.iter().position(|it| it.name == field.name() && it.ty == Some(field.ty()))
    });
    places.collect::<Option<Vec<_>>>().filter(|places| !places.is_empty())
}

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// As a spreadsheet takes it, so that no text runs as a formula.
pub(super) fn csv(query: &Query<'_>, resources: &Resources) -> Result<String> {
    let buffer = Buffer::default();
    let column = |it: &ResultColumn| Column {
        ty: it.ty,
        zone: it.zone.clone(),
        ..Column::new(&it.name, Type::Text)
    };
    let columns = query.columns().iter().map(column).collect();
    let failed = |error| Error::io("the download", error);
    let mut writer =
        Format::SpreadsheetCsv.open(Destination::of(buffer.clone()), columns).map_err(failed)?;
    let mut add = |row: &[Value<'_>]| {
        writer.row(row).map_err(failed)?;
        match buffer.0.lock().len() {
            bytes @ ..=MAX_FILE_BYTES => Ok(resources.hold(Demand::Rows(2 * bytes))?),
            _ => Err(Error::refused(
                format!("the console downloads at most {} MiB", MAX_FILE_BYTES >> 20),
                "use `rowhouse query --output FILE`",
            )),
        }
    };
    let mut outcome = Ok(());
    query.run(|row| {
        outcome = add(row);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome.and_then(|()| writer.finish().map_err(failed))?;
    Ok(String::from_utf8_lossy(&buffer.0.lock()).into_owned())
}
