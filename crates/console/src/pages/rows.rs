//! The row browser: cells as they are stored, with their versions.

use maud::{Markup, html};
use rowhouse_advisor::KeyLabels;
use rowhouse_advisor::words::{size, utc};
use rowhouse_model::{
    Budget, Cell, Escaped, KeyRange, RowSink, Scan, Selection, Timestamp, unescape,
};
use rowhouse_table::Result;
use rowhouse_types::clipped;

use super::parts::rows_link;
use super::{Visit, frame};

const ROWS: usize = 20;
/// For each row and family.
const MAX_CELLS: u32 = 120;
const MAX_VERSIONS: u32 = 10;
const MAX_CHARACTERS: usize = 200;

/// Keeps only what is shown, however large the cells are.
struct Shown<'a> {
    labels: &'a KeyLabels,
    rows: Vec<(Vec<u8>, Vec<Column>)>,
    current: Vec<Column>,
    /// The family and qualifier of the last cell.
    column: (Vec<u8>, Vec<u8>),
}

struct Column {
    name: String,
    /// Newest first.
    versions: Vec<(Timestamp, String)>,
}

impl RowSink for Shown<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        let (name, value) = match self.labels.cell(cell) {
            Some((name, value)) => (as_text(name.as_bytes()), as_text(value.as_bytes())),
            None => (
                format!("{}:{}", Escaped(cell.family), as_text(cell.qualifier)),
                guessed(cell.value),
            ),
        };
        let version = (cell.timestamp, value);
        let is_same = self.column.0 == cell.family && self.column.1 == cell.qualifier;
        self.column = (cell.family.to_vec(), cell.qualifier.to_vec());
        match self.current.last_mut().filter(|_| is_same) {
            Some(column) => column.versions.push(version),
            None => self.current.push(Column { name, versions: vec![version] }),
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        self.rows.push((row.to_vec(), std::mem::take(&mut self.current)));
    }
}

/// Control characters, and those that reorder the text around them.
fn is_unseen(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Text as it is, and other bytes in `\xNN` notation.
fn as_text(bytes: &[u8]) -> String {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(is_unseen));
    let length = text.map_or(bytes.len(), |text| text.chars().take(MAX_CHARACTERS + 1).count());
    let text = match text {
        Some(text) => text.chars().take(MAX_CHARACTERS).collect(),
        None => Escaped(&bytes[..length.min(MAX_CHARACTERS)]).to_string(),
    };
    if length > MAX_CHARACTERS { format!("{text}… ({})", size(bytes.len() as u64)) } else { text }
}

/// Eight bytes that start with a zero are likely to be a counter.
fn guessed(value: &[u8]) -> String {
    match <[u8; 8]>::try_from(value) {
        Ok(long @ [0, ..]) => format!("{} (long {})", Escaped(value), i64::from_be_bytes(long)),
        _ => as_text(value),
    }
}

pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let start = visit.parameter("start");
    let labels = KeyLabels::of(visit.state.service.db.as_ref(), &name)?;
    let mut selection = Selection::all().versions(MAX_VERSIONS);
    selection.limit = Some(MAX_CELLS);
    let scan = Scan::new(KeyRange::new(unescape(&start), ""), selection);
    let mut scanner = visit.state.source.scan(&name, scan)?;
    let mut shown = Shown {
        labels: &labels,
        rows: Vec::new(),
        current: Vec::new(),
        column: Default::default(),
    };
    let left = |shown: &Shown<'_>| Budget::rows((ROWS + 1 - shown.rows.len()) as u64);
    while shown.rows.len() <= ROWS && !scanner.next(left(&shown), &mut shown)?.is_finished() {}
    let content = html! {
        form.inline action="/rows" {
            input type="hidden" name="table" value=(name);
            label.grow { "Start at the key" input name="start" value=(start) placeholder=r"Text, with \xNN for any other byte" spellcheck="false"; }
            button.primary { "Show" }
        }
        @if shown.rows.is_empty() {
            div.card.empty { h3 { @if start.is_empty() { "The table has no rows" } @else { "There is no row from that key on" } } }
        } @else {
            div.card.rows { @for (key, columns) in shown.rows.iter().take(ROWS) { (row(key, columns, &labels)) } }
        }
        p {
            @if let Some((next, _)) = shown.rows.get(ROWS) { a rel="next" href=(rows_link(name.as_str(), next)) { "Next rows" } " " }
            span.soft.small { "Times are in UTC. Up to " (MAX_VERSIONS) " versions of a column are shown, and " (MAX_CELLS) " cells of a family." }
        }
    };
    Ok(frame::of_table(visit, &name, &labels, content))
}

/// A version shows its time unless it is the only one, and as new as the row.
fn row(key: &[u8], columns: &[Column], labels: &KeyLabels) -> Markup {
    let newest = columns.iter().map(|column| column.versions[0].0).max().unwrap_or(0);
    let time =
        |timestamp: Timestamp| html! { span.soft.time title=(timestamp) { (utc(timestamp)) } };
    html! {
        article.row {
            header {
                code { strong { @if labels.order().is_some() { (clipped(&labels.label(key), MAX_CHARACTERS)) } @else { (as_text(key)) } } }
                @if labels.order().is_some() { code.soft { (as_text(key)) } }
                (time(newest))
                @if columns.iter().map(|column| column.versions.len()).sum::<usize>() >= MAX_CELLS as usize {
                    span.bad.small { "It may have more cells than are shown" }
                }
            }
            dl {
                @for Column { name, versions } in columns {
                    div {
                        dt { (name) }
                        @for (timestamp, value) in versions {
                            dd { code { (value) } @if versions.len() > 1 || *timestamp != newest { " " (time(*timestamp)) } }
                        }
                    }
                }
            }
        }
    }
}
