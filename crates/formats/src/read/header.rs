//! Finds the header among the first rows of a table.

use std::collections::{HashMap, HashSet};

use rowhouse_types::means_missing;

use super::part::loose;
use crate::error::excerpt;
use crate::limits::TITLE_ROWS;
use crate::spelling::{DateOrder, DecimalMark};
use crate::{Column, Options, spelling};

/// A row that is not blank.
pub(crate) struct Row {
    pub number: u64,
    pub cells: Vec<String>,
}

impl Row {
    /// The number of cells up to the last that holds something.
    pub(crate) fn used(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }
}

pub(crate) struct Header {
    /// Which of the rows it is. `None` if the records start at once.
    pub row: Option<usize>,
    pub columns: Vec<Column>,
    /// How many cells the header, or else the first row, has.
    pub width: usize,
    /// How many of the expected names it has.
    pub matches: usize,
    pub notes: Vec<String>,
}

/// `None` if there are no rows. `is_usual` says whether such files have a header, which decides
/// where nothing in the rows does.
pub(crate) fn find(rows: &[Row], options: &Options, is_usual: bool) -> Option<Header> {
    let first = rows.first()?;
    let is_own = !options.own_header.is_empty() && first.cells.starts_with(&options.own_header);
    if let Some(names) = options.columns.as_ref().filter(|_| !is_own) {
        return Some(given(first, names));
    }
    let expected: HashSet<String> = options.expected.iter().map(|name| loose(name)).collect();
    let matches = |row: &Row| {
        row.cells
            .iter()
            .map(|cell| loose(cell))
            .collect::<HashSet<_>>()
            .intersection(&expected)
            .count()
    };
    let top = &rows[..rows.len().min(TITLE_ROWS + 1)];
    let by_shape = below_title(top, usual_width(rows));
    // Of rows that match as well, the nearest to where the table starts; but a record that holds
    // a column's name by chance is no header.
    let by_name = (0..top.len())
        .filter(|&at| at <= by_shape || !top[at].cells.iter().any(|cell| is_value(cell)))
        .map(|at| (matches(&top[at]), std::cmp::Reverse(at.abs_diff(by_shape)), at))
        .filter(|&(matches, _, at)| matches > usize::from(at > by_shape + 3))
        .max();
    Some(match by_name {
        Some((matches, _, at)) => named(rows, at, matches),
        None if is_record(&rows[by_shape..]) => numbered(first),
        None if has_values(&rows[by_shape..]) => named(rows, by_shape, 0),
        None if !is_usual => numbered(first),
        None => {
            let mut header = named(rows, by_shape, 0);
            header.notes.push(format!(
                "line {} is taken for the header; if it is a record, name the columns with --columns",
                rows[by_shape].number
            ));
            header
        }
    })
}

/// The user named the columns. A first row with mostly those names is a header to replace.
fn given(first: &Row, names: &[String]) -> Header {
    let same = first.cells.iter().zip(names).filter(|(cell, name)| loose(cell) == loose(name));
    Header {
        row: (2 * same.count() >= names.len()).then_some(0),
        columns: names.iter().map(Column::named).collect(),
        width: first.cells.len().min(first.used().max(names.len())),
        matches: usize::from((first.used()..=first.cells.len()).contains(&names.len())),
        notes: Vec::new(),
    }
}

fn named(rows: &[Row], at: usize, matches: usize) -> Header {
    let header = &rows[at];
    let width = rows[at..].iter().map(Row::used).filter(|&used| used <= header.cells.len()).max();
    let width = width.unwrap_or(0);
    let column = |(index, cell): (usize, &String)| match cell.trim_matches(is_padding) {
        "" => unnamed(index),
        name => Column::named(name),
    };
    let title = (at > 0).then(|| {
        let first = excerpt(rows[0].cells[..rows[0].used()].join(" ").trim());
        format!("the header is on line {}; skipped {first} and all else above it", header.number)
    });
    let columns = header.cells[..width].iter().enumerate().map(column).collect();
    Header { row: Some(at), columns, width, matches, notes: title.into_iter().collect() }
}

pub(crate) fn numbered(first: &Row) -> Header {
    let width = first.cells.len();
    let note = format!(
        "the first line is taken for a record, not a header, so the columns are called column1 to \
         column{width}; name them with --columns"
    );
    let columns = (0..width).map(unnamed).collect();
    Header { row: None, columns, width, matches: 0, notes: vec![note] }
}

fn unnamed(index: usize) -> Column {
    Column::named(format!("column{}", index + 1))
}

fn is_padding(c: char) -> bool {
    c.is_whitespace() || c == '\u{FEFF}' || c == '\u{200B}'
}

/// The commonest number of cells in use, and the greatest of those that are as common.
fn usual_width(rows: &[Row]) -> usize {
    let mut counts = HashMap::new();
    rows.iter().for_each(|row| *counts.entry(row.used()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, width)).map_or(0, |(width, _)| width)
}

/// The first row that fills most of the table's width, as a title or a row of groups does not.
fn below_title(rows: &[Row], width: usize) -> usize {
    let wide = |row: &Row| 2 * row.filled() > width && row.cells.len() >= width;
    let at = rows.iter().position(wide).unwrap_or(0);
    // A header may be sparse too, such as one with an unnamed index column.
    if at > 0 && rows[at - 1].used() >= width && is_record(&rows[at..]) { at - 1 } else { at }
}

/// Whether the first of `rows` is like those below: it has a number or a date wherever they do.
fn is_record(rows: &[Row]) -> bool {
    let mut cells = columns_of_values(rows).map(|column| &rows[0].cells[column]);
    cells.clone().any(|cell| is_value(cell))
        && cells.all(|cell| is_value(cell) || means_missing(cell))
}

/// Whether some column has only numbers or dates below the first of `rows`.
pub(crate) fn has_values(rows: &[Row]) -> bool {
    !rows.is_empty() && columns_of_values(rows).next().is_some()
}

fn columns_of_values(rows: &[Row]) -> impl Iterator<Item = usize> + Clone {
    (0..rows[0].cells.len()).filter(|&column| {
        let cells = rows.iter().skip(1).take(20).filter_map(|row| row.cells.get(column));
        let mut present = cells.filter(|cell| !means_missing(cell)).peekable();
        match rows.len() {
            1 => is_value(&rows[0].cells[column]),
            _ => present.peek().is_some() && present.all(|cell| is_value(cell)),
        }
    })
}

/// Whether `cell` is a number, an amount or a time.
pub(crate) fn is_value(cell: &str) -> bool {
    let amount = spelling::split_currency(cell);
    let cell = amount.as_ref().map_or(cell, |(_, number)| number);
    let number = |mark| spelling::read_number(cell, mark, &mut String::new());
    let time = |order| spelling::read_time(cell, order).is_some();
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(number)
        || [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().any(time)
        || spelling::is_infinity(cell)
}
