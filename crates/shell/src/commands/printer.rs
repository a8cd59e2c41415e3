//! Cells as lines.

use jiff::tz::TimeZone;
use rowhouse_model::{Bytes, Cell, CellKind, Escaped, RowSink, split_column};

use crate::KeyReader;
use crate::arguments::Options;
use crate::error::Result;
use crate::formatter::{Formatter, check_class, local_time};
use crate::output::Output;

pub(super) struct Style {
    formatter: Formatter,
    /// By family and qualifier.
    of_columns: Vec<((Bytes, Option<Bytes>), Formatter)>,
    max_length: usize,
    zone: TimeZone,
}

impl Style {
    pub(super) fn new(options: &mut Options) -> Result<Self> {
        options.get::<String>("FORMATTER_CLASS")?.as_deref().map(check_class).transpose()?;
        let formatter =
            options.get::<String>("FORMATTER")?.as_deref().map(Formatter::named).transpose()?;
        let max_length = options.get::<i64>("MAXLENGTH")?.and_then(|length| length.try_into().ok());
        Ok(Self {
            formatter: formatter.unwrap_or_default(),
            of_columns: Vec::new(),
            max_length: max_length.unwrap_or(usize::MAX),
            zone: TimeZone::system(),
        })
    }

    /// Notes the formatter at the end of a column's name, and returns the name without it.
    pub(super) fn take_formatter(&mut self, column: &Bytes) -> Result<Bytes> {
        let (name, formatter) = Formatter::split_off(column)?;
        let name = column.slice(..name.len());
        self.of_columns.extend(formatter.map(|formatter| (split_column(name.clone()), formatter)));
        Ok(name)
    }

    /// Its column, and the rest.
    fn show(&self, cell: &Cell<'_>) -> Result<(String, String), String> {
        let column =
            format!("{}:{}", self.formatter.name(cell.family), self.formatter.name(cell.qualifier));
        let own = self.of_columns.iter().find(|((family, qualifier), _)| {
            family == cell.family && qualifier.as_deref() == Some(cell.qualifier)
        });
        let content = match cell.kind {
            CellKind::Put => {
                let value = own.map_or(self.formatter, |own| own.1).value(cell.value);
                let wrong = |why| format!("{column} of row {}: {why}", Escaped(cell.row));
                format!("value={}", value.map_err(wrong)?)
            }
            CellKind::DeleteVersion => "type=Delete".to_owned(),
            tombstone => format!("type={tombstone:?}"),
        };
        let mut rest = format!("timestamp={}, {content}", local_time(cell.timestamp, &self.zone));
        if rest.len() > self.max_length {
            rest = rest.chars().take(self.max_length).collect();
        }
        Ok((column, rest))
    }
}

pub(super) struct Printer {
    style: Style,
    /// Only a scan shows keys.
    keys: Option<KeyReader>,
    key: String,
    /// Shows a key only beside its row's first cell.
    pub(super) keys_once: bool,
    batch: u64,
    cells_in_row: u64,
    pub(super) rows: u64,
    /// As in HBase, each batch of a row's cells counts.
    pub(super) results: u64,
    pending: Vec<Result<(String, String), String>>,
}

impl Printer {
    pub(super) fn new(style: Style, keys: Option<KeyReader>, batch: u64) -> Self {
        Self {
            style,
            keys,
            key: String::new(),
            keys_once: false,
            batch,
            cells_in_row: 0,
            rows: 0,
            results: 0,
            pending: Vec::new(),
        }
    }

    pub(super) fn flush(&mut self, out: &mut Output<'_>) -> Result<()> {
        for line in self.pending.drain(..) {
            let (left, right) = line?;
            out.row(&left, &right)?;
        }
        Ok(out.flush()?)
    }
}

impl RowSink for Printer {
    fn cell(&mut self, cell: &Cell<'_>) {
        if let (0, Some(read)) = (self.cells_in_row, &self.keys) {
            self.key = read(cell.row).unwrap_or_else(|| self.style.formatter.name(cell.row));
        }
        self.results += u64::from(self.cells_in_row.is_multiple_of(self.batch));
        self.cells_in_row += 1;
        self.pending.push(self.style.show(cell).map(|(column, rest)| match self.keys {
            Some(_) if self.keys_once => {
                (std::mem::take(&mut self.key), format!("column={column}, {rest}"))
            }
            Some(_) => (self.key.clone(), format!("column={column}, {rest}")),
            None => (column, rest),
        }));
    }

    fn end_row(&mut self, _: &[u8]) {
        self.rows += 1;
        self.cells_in_row = 0;
    }
}
