//! Rows as they are stored, with their versions.

use maud::{Markup, html};
use rowhouse_advisor::KeyLabels;
use rowhouse_advisor::words::{readable, size, utc};
use rowhouse_model::{Cell, Escaped, RowSink, Selection, Timestamp};
use rowhouse_types::clipped;

use super::parts::link;

/// How much of a row is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Extent {
    /// For each family.
    cells: u32,
    versions: u32,
    value_bytes: usize,
}

impl Extent {
    pub(super) const BRIEF: Self = Self { cells: 120, versions: 10, value_bytes: 200 };
    pub(super) const WHOLE: Self = Self { cells: 10_000, versions: 1000, value_bytes: 2 << 20 };
    /// What the page of such a row may take while it is made.
    pub(super) const WHOLE_BYTES: usize = 32 << 20;

    pub(super) fn selection(self) -> Selection {
        let mut selection = Selection::all().versions(self.versions);
        selection.limit = Some(self.cells);
        selection
    }
}

/// Keeps only what is shown, however large the cells are.
pub(super) struct Rows<'a> {
    table: &'a str,
    labels: &'a KeyLabels,
    extent: Extent,
    /// The parameter of the page that takes these keys.
    pub(super) key_name: &'static str,
    pub(super) all: Vec<Row>,
    current: Row,
    /// The family and qualifier of the last cell.
    column: (Vec<u8>, Vec<u8>),
}

#[derive(Default)]
pub(super) struct Row {
    pub(super) key: Vec<u8>,
    columns: Vec<Column>,
    newest: Timestamp,
    cells: u32,
    bytes: usize,
    is_cut: bool,
}

struct Column {
    name: String,
    /// Newest first.
    versions: Vec<(Timestamp, String)>,
}

impl RowSink for Rows<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        let row = &mut self.current;
        row.newest = row.newest.max(cell.timestamp);
        row.cells += 1;
        row.is_cut |= row.cells >= self.extent.cells;
        if self.labels.is_marker(cell) {
            return;
        }
        let decoded = self.labels.cell(cell);
        let value = decoded.as_ref().map_or(cell.value, |(_, value)| value.as_bytes());
        let room = self.extent.value_bytes.saturating_sub(row.bytes).max(Extent::BRIEF.value_bytes);
        let text = match <[u8; 8]>::try_from(value) {
            // It is likely to be a counter.
            Ok(long @ [0, ..]) => format!("{} (long {})", Escaped(value), i64::from_be_bytes(long)),
            _ => shortened(value, room),
        };
        row.is_cut |= value.len() > room;
        row.bytes += text.len();
        let is_same = self.column.0 == cell.family && self.column.1 == cell.qualifier;
        self.column = (cell.family.to_vec(), cell.qualifier.to_vec());
        if !is_same || row.columns.is_empty() {
            let name = decoded.map_or_else(
                || [cell.family, b":", cell.qualifier].concat(),
                |(name, _)| name.into(),
            );
            row.columns.push(Column {
                name: shortened(&name, Extent::BRIEF.value_bytes),
                versions: Vec::new(),
            });
        }
        row.columns
            .last_mut()
            .expect("it has just been made")
            .versions
            .push((cell.timestamp, text));
    }

    fn end_row(&mut self, row: &[u8]) {
        self.all.push(Row { key: row.to_vec(), ..std::mem::take(&mut self.current) });
    }
}

/// No character is cut in two.
fn shortened(bytes: &[u8], most: usize) -> String {
    let is_start = |&at: &usize| bytes[at] & 0xC0 != 0x80;
    match bytes.len() > most {
        true => format!(
            "{}… ({})",
            readable(&bytes[..(most - 3..most).rfind(is_start).unwrap_or(most)]),
            size(bytes.len() as u64)
        ),
        false => readable(bytes),
    }
}

impl<'a> Rows<'a> {
    pub(super) fn new(table: &'a str, labels: &'a KeyLabels, extent: Extent) -> Self {
        let (all, current, column) = Default::default();
        Self { table, labels, extent, key_name: "start", all, current, column }
    }

    /// To the page that starts at this key.
    pub(super) fn link(&self, key: &[u8]) -> String {
        link("/rows", &[("table", self.table), (self.key_name, &Escaped(key).to_string())])
    }

    /// A version shows its time unless it is the only one, and as new as the row.
    pub(super) fn draw(&self) -> Markup {
        let time =
            |timestamp: Timestamp| html! { span.soft.time title=(timestamp) { (utc(timestamp)) } };
        html! { @for Row { key, columns, newest, is_cut, .. } in &self.all {
            @let bytes = shortened(key, self.extent.value_bytes);
            article.row {
                header {
                    @if self.labels.order().is_some() {
                        code { strong { (clipped(&self.labels.label(key), self.extent.value_bytes)) } }
                        code.soft { (bytes) }
                    } @else {
                        code { strong { (bytes) } }
                    }
                    (time(*newest))
                    @if *is_cut && self.extent == Extent::WHOLE {
                        span.bad.small { "It has more than a page shows. The shell's " code { "get" } " gives all." }
                    } @else if *is_cut {
                        a.small href={ (self.link(key)) "&whole=1" } { "Show the whole row" }
                    }
                }
                @if columns.is_empty() { p.soft { "All its values are in its key." } }
                dl { @for Column { name, versions } in columns { div {
                    dt { (name) }
                    @for (timestamp, value) in versions {
                        dd { code { (value) } @if versions.len() > 1 || timestamp != newest { " " (time(*timestamp)) } }
                    }
                } } }
            }
        } }
    }
}
