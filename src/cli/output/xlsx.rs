//! A workbook of one sheet. Text is stored as text, so nothing in it runs as a formula.

use std::io::{self, BufWriter, Write};

use rowhouse::Value;
use zip::ZipWriter;
use zip::write::{SimpleFileOptions, StreamWriter};

use super::{Column, Destination, RowWriter};

const MOST_ROWS: u32 = 1 << 20;
const LONGEST_TEXT: usize = 32_767;

/// Spreadsheets keep this many digits of a number. One with more is stored as text.
const NUMBER_DIGITS: usize = 15;

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const MEDIA: &str = "application/vnd.openxmlformats";

pub(super) struct XlsxWriter {
    sheet: BufWriter<ZipWriter<StreamWriter<FailsOnce>>>,
    columns: Vec<Column>,
    rows: u32,
    text: Vec<u8>,
}

/// Swallows what is written after a failure. A `ZipWriter` that is dropped tries to finish, and
/// would print the same failure again.
struct FailsOnce {
    out: Destination,
    failed: bool,
}

impl Write for FailsOnce {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.failed {
            self.out.write_all(bytes).inspect_err(|_| self.failed = true)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl XlsxWriter {
    pub(super) fn new(out: Destination, columns: Vec<Column>) -> io::Result<Self> {
        let mut zip = ZipWriter::new_stream(FailsOnce { out, failed: false });
        for (name, content) in fixed_parts() {
            zip.start_file(name, SimpleFileOptions::default())?;
            write!(zip, r#"<?xml version="1.0" encoding="UTF-8"?>{content}"#)?;
        }
        let names: Vec<_> = columns.iter().map(|column| Value::from(column.name.clone())).collect();
        let mut writer = Self { sheet: BufWriter::new(zip), columns, rows: 0, text: Vec::new() };
        writer.row(&names)?;
        Ok(writer)
    }
}

/// The parts of the package. The last is the sheet, left open for its rows.
fn fixed_parts() -> [(&'static str, String); 5] {
    let relations = format!("{SCHEMAS}/officeDocument/2006/relationships");
    let relation = |kind: &str, target: &str| {
        format!(
            r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships"><Relationship Id="r1" Type="{relations}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let part = |name: &str, kind: &str| {
        format!(
            r#"<Override PartName="/xl/{name}.xml" ContentType="{MEDIA}-officedocument.spreadsheetml.{kind}+xml"/>"#
        )
    };
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="{MEDIA}-package.relationships+xml"/>{}{}</Types>"#,
        part("workbook", "sheet.main"),
        part("worksheets/sheet1", "worksheet"),
    );
    let main = format!(r#"xmlns="{SCHEMAS}/spreadsheetml/2006/main""#);
    let workbook = format!(
        r#"<workbook {main} xmlns:r="{relations}"><sheets><sheet name="Result" sheetId="1" r:id="r1"/></sheets></workbook>"#
    );
    [
        ("[Content_Types].xml", types),
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", workbook),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml")),
        ("xl/worksheets/sheet1.xml", format!("<worksheet {main}><sheetData>")),
    ]
}

impl RowWriter for XlsxWriter {
    fn row(&mut self, values: &[Value<'_>]) -> io::Result<()> {
        self.rows += 1;
        let refuse = |what| Err(io::Error::other(format!("{what}; use --format csv or parquet")));
        if self.rows > MOST_ROWS {
            return refuse(format!("a sheet holds at most {MOST_ROWS} rows"));
        }
        write!(self.sheet, r#"<row r="{}">"#, self.rows)?;
        for (column, value) in self.columns.iter().zip(values) {
            let text = column.print(value, &mut self.text);
            let short = || text.bytes().filter(u8::is_ascii_digit).count() <= NUMBER_DIGITS;
            match value {
                Value::Missing => write!(self.sheet, "<c/>")?,
                Value::Bool(flag) => {
                    write!(self.sheet, r#"<c t="b"><v>{}</v></c>"#, u8::from(*flag))?
                }
                Value::Float(x) if x.is_finite() => write!(self.sheet, "<c><v>{text}</v></c>")?,
                Value::Int(_) | Value::Decimal(_) if short() => {
                    write!(self.sheet, "<c><v>{text}</v></c>")?;
                }
                _ if text.encode_utf16().count() > LONGEST_TEXT => {
                    return refuse(format!("a cell holds at most {LONGEST_TEXT} characters"));
                }
                _ => write_text(text, &mut self.sheet)?,
            }
        }
        write!(self.sheet, "</row>")
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        write!(self.sheet, "</sheetData></worksheet>")?;
        self.sheet
            .into_inner()
            .map_err(|error| error.into_error())?
            .finish()?
            .into_inner()
            .out
            .finish()
    }
}

fn write_text(text: &str, out: &mut impl Write) -> io::Result<()> {
    write!(out, r#"<c t="inlineStr"><is><t xml:space="preserve">"#)?;
    for (at, c) in text.char_indices() {
        let like_escape =
            c == '_' && matches!(text.as_bytes()[at..], [_, b'x', _, _, _, _, b'_', ..]);
        match c {
            '<' | '>' | '&' | '\r' | '\n' | '\t' => write!(out, "&#{};", u32::from(c))?,
            // XML has no way to hold these, so the format has an escape of its own.
            '\0'..='\x1F' | '\u{FFFE}' | '\u{FFFF}' => write!(out, "_x{:04X}_", u32::from(c))?,
            _ if like_escape => write!(out, "_x005F_")?,
            _ => write!(out, "{c}")?,
        }
    }
    write!(out, "</t></is></c>")
}
