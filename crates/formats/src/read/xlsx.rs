//! Excel workbooks. Cells are streamed; only the shared strings are held in memory.

use std::fmt::Write;
use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::decoder_thread::{DecoderThread, Decoding, Outlet};
use super::header;
use super::header::{Header, Row};
use super::open::Feed;
use super::part::Grammar;
use super::source::Source;
use crate::limits::{COLUMNS, TITLE_ROWS};
use crate::{Format, Options, Part, Result};

type Workbook = Xlsx<BufReader<File>>;

pub(crate) fn open(file: File, source: &Source, options: &Options) -> Result<Option<(Part, Feed)>> {
    let options = options.clone();
    let opened = DecoderThread::spawn(&source.name, move |outlet| decode(file, &options, outlet))?;
    Ok(opened.map(|(part, thread)| (part, Feed::Decoded(thread))))
}

fn decode(file: File, options: &Options, outlet: &mut Outlet) -> Decoding {
    let mut workbook = Workbook::new(BufReader::new(file)).map_err(|error| {
        format!("it is a zip archive but no readable xlsx workbook ({error}); unpack it, or save it as xlsx")
    })?;
    let Some(sheet) = choose_sheet(&mut workbook, options)? else { return Ok(()) };
    let mut part = Part::new(Format::Xlsx, Grammar::Decoded, sheet.header.columns);
    part.notes = sheet.header.notes;
    outlet.start(part)?;
    for_each_row(&mut workbook, &sheet.name, |mut row, typed| {
        if row.number > sheet.header_number {
            // A value left of the table has no column. At the end, it gets the row refused.
            let margin: Vec<_> = row.cells.drain(..sheet.margin.min(row.cells.len())).collect();
            for stray in margin.into_iter().filter(|cell| !cell.is_empty()) {
                row.cells.resize(row.cells.len().max(sheet.header.width), String::new());
                row.cells.push(stray);
            }
            for (at, cell) in row.cells[..row.used()].iter().enumerate() {
                let typed = typed.get(sheet.margin + at) == Some(&true);
                outlet
                    .field(typed, |out| out.write_str(cell).map_err(|error| error.to_string()))?;
            }
            outlet.end_row(row.number)?;
        }
        Ok(true)
    })
}

struct Sheet {
    name: String,
    header: Header,
    /// The header's row, or 0.
    header_number: u64,
    /// The empty columns left of the table.
    margin: usize,
}

/// The sheet that the user named, or else the first with the most expected columns.
fn choose_sheet(workbook: &mut Workbook, options: &Options) -> Result<Option<Sheet>, String> {
    let all = workbook.sheets_metadata().to_vec();
    let wanted = all.iter().filter(|sheet| match &options.sheet {
        Some(name) => sheet.name.trim().eq_ignore_ascii_case(name.trim()),
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    });
    if let Some(name) = options.sheet.as_ref().filter(|_| wanted.clone().next().is_none()) {
        let names: Vec<_> = all.iter().map(|sheet| &sheet.name).collect();
        return Err(format!("it has no sheet {name:?}; its sheets are {names:?}"));
    }
    let mut sheets = Vec::new();
    for sheet in wanted {
        sheets.extend(sample_sheet(workbook, &sheet.name, options)?);
    }
    let best = (0..sheets.len()).rev().max_by_key(|&at| sheets[at].header.matches);
    let Some(mut chosen) = best.map(|at| sheets.remove(at)) else { return Ok(None) };
    if !sheets.is_empty() {
        let others: Vec<_> = sheets.iter().map(|sheet| &sheet.name).collect();
        let note = format!("read sheet {:?} and not {others:?}; choose with --sheet", chosen.name);
        chosen.header.notes.push(note);
    }
    Ok(Some(chosen))
}

fn sample_sheet(
    workbook: &mut Workbook,
    name: &str,
    options: &Options,
) -> Result<Option<Sheet>, String> {
    let mut rows = Vec::new();
    for_each_row(workbook, name, |row, _| {
        rows.push(row);
        Ok(rows.len() < 2 * TITLE_ROWS)
    })?;
    let indent = |row: &Row| row.cells.iter().take_while(|cell| cell.is_empty()).count();
    let margin = rows.iter().map(indent).min().unwrap_or(0);
    let width = rows.iter().map(Row::used).max().unwrap_or(0);
    for row in &mut rows {
        row.cells.resize(width, String::new());
        row.cells.drain(..margin);
    }
    Ok(header::find(&rows, options, true).map(|header| {
        let header_number = header.row.map_or(0, |at| rows[at].number);
        Sheet { name: name.to_owned(), header, header_number, margin }
    }))
}

/// Hands `visit` the rows that are not blank, and which cells are typed, while it returns true.
fn for_each_row(
    workbook: &mut Workbook,
    sheet: &str,
    mut visit: impl FnMut(Row, &[bool]) -> Result<bool, String>,
) -> Decoding {
    let damaged = |error: XlsxError| format!("sheet {sheet:?} is damaged ({error}); save it again");
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut row = Row { number: 0, cells: Vec::new() };
    let mut typed = Vec::new();
    loop {
        let cell = cells.next_cell().map_err(damaged)?;
        let number = cell.as_ref().map_or(0, |cell| u64::from(cell.get_position().0) + 1);
        if number != row.number {
            let done = std::mem::replace(&mut row, Row { number, cells: Vec::new() });
            if done.used() > 0 && !visit(done, &typed)? {
                return Ok(());
            }
            typed.clear();
        }
        let Some(cell) = cell else { return Ok(()) };
        let column = cell.get_position().1 as usize;
        if column >= COLUMNS {
            return Err(format!("row {number} has more than {COLUMNS} columns"));
        }
        if *cell.get_value() != DataRef::Empty {
            row.cells.resize(row.cells.len().max(column + 1), String::new());
            row.cells[column] = text(cell.get_value());
            typed.resize(row.cells.len(), false);
            typed[column] =
                !matches!(cell.get_value(), DataRef::String(_) | DataRef::SharedString(_));
        }
    }
}

fn text(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::DateTime(time) => time_text(time),
        DataRef::Error(error) => error.to_string(),
    }
}

fn time_text(time: &ExcelDateTime) -> String {
    let clock = |hours: u64, minutes: u64, seconds: u64, millis: u64| match millis {
        0 => format!("{hours:02}:{minutes:02}:{seconds:02}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}.{millis:03}"),
    };
    // Days are floats, so 15:02:00 may be stored as a hair less.
    let millis = (time.as_f64() * 86_400_000.0).round();
    if time.is_duration() || time.as_f64() < 1.0 {
        let sign = if millis < 0.0 { "-" } else { "" };
        let ms = millis.abs() as u64;
        return sign.to_owned()
            + &clock(ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60, ms % 1000);
    }
    let (year, month, day, hours, minutes, seconds, millis) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hours, minutes, seconds, millis) {
        (0, 0, 0, 0) => date,
        _ => {
            format!("{date} {}", clock(hours.into(), minutes.into(), seconds.into(), millis.into()))
        }
    }
}
