//! Excel workbooks. Cells are streamed; only the shared strings are held in memory.

mod cell;
mod package;
mod workbook;

use std::fmt::Write;
use std::fs::File;

use calamine::{SheetType, SheetVisible};
use workbook::{Merges, Workbook};

use super::decoder_thread::{DecoderThread, Decoding, Outlet};
use super::header;
use super::header::{Header, Row};
use super::open::Feed;
use super::part::Grammar;
use super::source::Source;
use crate::limits::{RECORD_BYTES, TITLE_ROWS};
use crate::{Format, Options, Part, Result};

/// How much of a cell helps to find the header. Excel's own cells end near here.
const SAMPLED_BYTES: usize = 32 << 10;

pub(crate) fn open(file: File, source: &Source, options: &Options) -> Result<Option<(Part, Feed)>> {
    let options = options.clone();
    let opened = DecoderThread::spawn(&source.name, move |outlet| decode(file, &options, outlet))?;
    Ok(opened.map(|(part, thread)| (part, Feed::Decoded(thread))))
}

fn decode(file: File, options: &Options, outlet: &mut Outlet) -> Decoding {
    let mut workbook = Workbook::open(file, options.lender.as_deref())?;
    let Some((mut sheet, choice)) = choose_sheet(&mut workbook, options)? else { return Ok(()) };
    let mut merges = workbook.merges(&sheet.name)?;
    if !merges.is_empty() {
        sheet = sample_sheet(&mut workbook, &sheet.name, &merges, options)?.unwrap_or(sheet);
        // A title or a column's name is no record's value.
        merges.retain(|&(row, _), _| row >= sheet.first_record);
    }
    let mut part = Part::new(Format::Xlsx, Grammar::Decoded, sheet.header.columns);
    part.notes = sheet.header.notes.into_iter().chain(choice).collect();
    outlet.start(part)?;
    let header_row = sheet.first_record - 1;
    workbook.for_each_row(&sheet.name, &merges, header_row, |mut row, typed| {
        if row.number >= sheet.first_record {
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
    /// The row from which on there are records.
    first_record: u64,
    /// The empty columns left of the table.
    margin: usize,
}

/// The sheet that the user named, or else the first with the most expected columns, and a note
/// if there were others.
fn choose_sheet(
    workbook: &mut Workbook,
    options: &Options,
) -> Result<Option<(Sheet, Option<String>)>, String> {
    let all = workbook.sheets();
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
        sheets.extend(sample_sheet(workbook, &sheet.name, &Merges::new(), options)?);
    }
    let best = (0..sheets.len()).rev().max_by_key(|&at| sheets[at].header.matches);
    let Some(chosen) = best.map(|at| sheets.remove(at)) else { return Ok(None) };
    let others: Vec<_> = sheets.iter().map(|sheet| &sheet.name).collect();
    let note = format!("read sheet {:?} and not {others:?}; choose with --sheet", chosen.name);
    Ok(Some((chosen, (!others.is_empty()).then_some(note))))
}

fn sample_sheet(
    workbook: &mut Workbook,
    name: &str,
    merges: &Merges,
    options: &Options,
) -> Result<Option<Sheet>, String> {
    let mut rows = Vec::new();
    let mut bytes = 0;
    workbook.for_each_row(name, merges, u64::MAX, |mut row, _| {
        for cell in row.cells.iter_mut().filter(|cell| cell.len() > SAMPLED_BYTES) {
            *cell = cell[..cell.floor_char_boundary(SAMPLED_BYTES)].to_owned();
        }
        bytes += row.cells.iter().map(String::len).sum::<usize>();
        rows.push(row);
        Ok(rows.len() < 2 * TITLE_ROWS && bytes < RECORD_BYTES)
    })?;
    let indent = |row: &Row| row.cells.iter().take_while(|cell| cell.is_empty()).count();
    let margin = rows.iter().map(indent).min().unwrap_or(0);
    let width = rows.iter().map(Row::used).max().unwrap_or(0);
    for row in &mut rows {
        row.cells.resize(width, String::new());
        row.cells.drain(..margin);
    }
    let Some(mut header) = header::find(&rows, options, true) else { return Ok(None) };
    if let Some(top) = header.row {
        // A header whose cells are merged downwards has tiers, and the lowest names the columns.
        let ends = merges.iter().filter(|((row, _), _)| *row == rows[top].number);
        let end = ends.map(|(_, &end)| end).max().unwrap_or(0);
        let lowest = rows.partition_point(|row| row.number <= end).saturating_sub(1);
        if lowest > top {
            rows.drain(..lowest);
            header = header::find(&rows, options, true).unwrap_or(header);
        }
    }
    let first_record = header.row.map_or(rows[0].number, |at| rows[at].number + 1);
    Ok(Some(Sheet { name: name.to_owned(), header, first_record, margin }))
}
