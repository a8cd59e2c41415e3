//! Tells a delimited file's dialect and header from its first rows.
//!
//! The header settles the delimiter: the one that makes it show the most expected names wins.
//! Without such names, the one that cuts the header and most rows into the same number of fields.

use std::cmp::Reverse;

use super::backslashes::{Backslashes, Verdict};
use super::dialect::{CTRL_A, Dialect, Separator};
use crate::error::ErrorExt;
use crate::limits::SAMPLE_ROWS;
use crate::read::chunker::{after_line_end, count_lines, line_end};
use crate::read::header;
use crate::read::header::{Header, Row};
use crate::read::part::Grammar;
use crate::read::record::{Fields, Outcome};
use crate::{Error, Format, Options, Part, Quotes, Result};

/// How to read the records, and how many lines come before them.
pub(crate) struct Start {
    pub lines: u64,
    pub dialect: Dialect,
}

/// Whether the file's backslashes must be looked at to tell how it is written.
pub(crate) fn may_be_dump(head: &str, options: &Options) -> bool {
    let is_tab = |name| Separator::by_name(name).is_ok_and(|named| named == Separator::Byte(b'\t'));
    let has_tabs = head.split_once('\n').is_some_and(|(first, _)| first.contains('\t'));
    let has_null = head.starts_with("\\N\n") || head.contains("\n\\N\n");
    options.escapes.is_none()
        && options.quotes.is_none_or(|quotes| quotes == Quotes::None)
        && options
            .delimiter
            .as_deref()
            .map_or(has_tabs || has_null || head.contains("\\\n"), is_tab)
}

/// `head` is the start of the file, and `whole` says that it is all of it.
pub(crate) fn detect(
    name: &str,
    head: &str,
    whole: bool,
    backslashes: Backslashes,
    options: &Options,
) -> Result<(Part, Start)> {
    let (hinted, from) = separator_hint(head);
    let named = options.delimiter.as_deref().map(Separator::by_name).transpose()?.or(hinted);
    let read = |separator| Reading::best_quoting(separator, head, from, whole, options);
    let reading = match (own_file(head, whole, options), named) {
        (Some(reading), _) => reading,
        (None, named) => {
            let plain = named.map_or_else(|| choose(&read), read);
            plain.or_dump(backslashes.verdict(), head, whole, options)
        }
    };
    let Reading { dialect, rows, lines, header, .. } = reading;
    let Some(header) = header else {
        let problem = "no header was found; check the first lines for an unclosed quote";
        return Err(Error::content(name, problem));
    };
    let header_row = header.row.map(|row| &lines[row]);
    if let Some(broken) = header_row.and_then(|line| line.problem.as_ref()) {
        let number = header.row.map_or(1, |row| rows[row].number);
        return Err(Error::content(format!("{name} line {number}"), broken));
    }
    let start = header_row.map_or(from, |line| after_line_end(head.as_bytes(), line.end));
    let repeated = header_row.filter(|_| header.columns.len() > 1);
    let grammar = Grammar::Delimited {
        dialect: dialect.clone(),
        header: repeated.map(|line| head[line.start..line.end].to_owned()),
        trailing_separators: has_trailing_separators(&rows, &header),
    };
    let mut part = Part::new(Format::Delimited, grammar, header.columns);
    part.notes = header.notes;
    Ok((part, Start { lines: count_lines(&head.as_bytes()[..start]), dialect }))
}

/// The reading of a file that starts with the caller's own header, if a setting would change it.
fn own_file(head: &str, whole: bool, options: &Options) -> Option<Reading> {
    let Options { delimiter, columns, quotes, escapes, own_header, expected, .. } = options;
    let changes_text = quotes.is_some() || *escapes == Some(true);
    if own_header.is_empty() || (delimiter.is_none() && columns.is_none() && !changes_text) {
        return None;
    }
    let plain = Options { expected: own_header.clone(), ..Options::default() };
    [b',', b'\t'].into_iter().find_map(|byte| {
        let reading = Reading::best_quoting(Separator::Byte(byte), head, 0, whole, &plain);
        let names = &reading.rows.first()?.cells;
        // Another program's file may have the same names, and quotes of its own.
        let may_be_foreign = changes_text && expected.iter().all(|name| names.contains(name));
        let is_own = names.starts_with(own_header) && !may_be_foreign;
        is_own.then_some(reading)
    })
}

/// The separator of a first line such as `sep=;`, which is meant for Excel, and what follows it.
fn separator_hint(head: &str) -> (Option<Separator>, usize) {
    let end = line_end(head.as_bytes(), 0);
    match head[..end].trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', separator] if *separator != b'"' => {
            (Some(Separator::Byte(*separator)), after_line_end(head.as_bytes(), end))
        }
        _ => (None, 0),
    }
}

fn choose(read: &dyn Fn(Separator) -> Reading) -> Reading {
    let usual = [CTRL_A, b'\t', b';', b',', b'|'].map(|byte| read(Separator::Byte(byte)));
    let best = usual.into_iter().min_by_key(|reading| Reverse(reading.rank()));
    let best = best.expect("there are candidates");
    if best.width() <= 1 {
        let full_width = read(Separator::Text("，".to_owned()));
        if full_width.width() > 1
            && full_width.first() == 0
            && full_width.matches() >= best.matches()
        {
            return full_width;
        }
        return choose_spaces(read(Separator::Spaces), read(Separator::Byte(b',')));
    }
    // A space after every separator, in the header too, is part of the separator.
    if let Separator::Byte(byte) = best.dialect.separator {
        let padded = read(Separator::Text(format!("{} ", char::from(byte))));
        let same_header = (padded.first(), padded.width()) == (best.first(), best.width());
        // Where a quote follows the separator at once, the space must not cut inside it.
        let opening = format!("{}\"", char::from(byte));
        let cuts_quotes =
            padded.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.contains(&opening));
        if same_header && padded.misfits() + usize::from(cuts_quotes) <= best.misfits() {
            return padded;
        }
    }
    best
}

/// Decides between columns with spaces between them, and one column of several words.
fn choose_spaces(mut spaced: Reading, mut single: Reading) -> Reading {
    let fits = spaced.width() > 1 && spaced.rows.len() > 1 && spaced.misfits() == 0;
    if spaced.matches() > single.matches() {
        return spaced;
    } else if single.matches() > 0 || !fits {
        return single;
    }
    let mut lines = single.rows.iter().filter_map(|row| row.cells.first());
    if lines.any(|line| line.trim().contains("  ")) {
        return spaced;
    }
    let has_values = |reading: &Reading| header::has_values(&reading.rows[reading.first()..]);
    if has_values(&spaced) && !has_values(&single) {
        spaced.note("its spaces are taken to separate columns; if not, give --delimiter comma");
        return spaced;
    }
    single.note("it is read as one column; if spaces separate several, give --delimiter spaces");
    single
}

/// The sample as one dialect reads it.
struct Reading {
    dialect: Dialect,
    rows: Vec<Row>,
    lines: Vec<Line>,
    header: Option<Header>,
}

struct Line {
    start: usize,
    end: usize,
    problem: Option<String>,
}

impl Reading {
    fn best_quoting(
        separator: Separator,
        head: &str,
        from: usize,
        whole: bool,
        options: &Options,
    ) -> Self {
        let escapes = options.escapes == Some(true);
        let read = |quotes| {
            let is_stated = options.quotes.is_some();
            let dialect = Dialect { separator: separator.clone(), quotes, is_stated, escapes };
            Self::new(dialect, head, from, whole, options)
        };
        if let Some(quotes) = options.quotes {
            return read(quotes);
        }
        let standard = read(Quotes::Double);
        if escapes {
            let bare = read(Quotes::None);
            let is_enclosed = bare.quotes_all_text() || standard.misfits() < bare.misfits();
            return if is_enclosed { standard } else { bare };
        }
        let other = match () {
            _ if standard.misfits() == 0 => return standard,
            _ if head.contains("\\\"") => read(Quotes::Backslash),
            _ if separator.tolerates_quotes() && !head.starts_with('"') => read(Quotes::None),
            _ => return standard,
        };
        if other.misfits() == 0 { other } else { standard }
    }

    /// The reading as a database's dump, if the backslashes speak for it and the rows fit as well.
    fn or_dump(mut self, verdict: Verdict, head: &str, whole: bool, options: &Options) -> Self {
        if verdict == Verdict::Plain {
            return self;
        }
        let options = Options { escapes: Some(true), ..options.clone() };
        let mut dump = Self::best_quoting(Separator::Byte(b'\t'), head, 0, whole, &options);
        let is_tabbed = self.dialect.separates_by(b'\t');
        let is_one_column = verdict == Verdict::Escaped && self.width() == 1;
        let fits =
            dump.misfits() <= self.misfits() && (is_tabbed || dump.width() > 1 || is_one_column);
        if !fits || dump.matches() < self.matches() {
            return self;
        }
        // A dump has no header, unless it is asked for.
        let is_headed = dump.is_headed() || is_tabbed && self.is_headed() && self.misfits() == 0;
        let is_open = verdict == Verdict::Open && dump.misfits() == self.misfits();
        if verdict == Verdict::LikelyPlain || is_open && is_headed {
            self.note(
                "its backslashes are read as plain text; if they are escapes, give --escapes",
            );
            return self;
        }
        if is_open {
            dump.note(
                "its backslashes are read as escapes; if they are plain, give --escapes=false",
            );
        }
        if dump.dialect.quotes != Quotes::None && options.quotes.is_none() {
            dump.note(
                "its quotes are read as enclosing values; if they are text, give --quotes none",
            );
        }
        dump
    }

    /// Whether every word has quotes around it, as under MySQL's `ENCLOSED BY`.
    fn quotes_all_text(&self) -> bool {
        let is_quoted = |cell: &str| cell.len() > 1 && cell.starts_with('"') && cell.ends_with('"');
        let cells = self.rows.iter().flat_map(|row| &row.cells);
        let mut words = cells.filter(|cell| !cell.is_empty() && !header::is_value(cell)).peekable();
        words.peek().is_some() && words.all(|word| is_quoted(word))
    }

    fn new(dialect: Dialect, head: &str, mut start: usize, whole: bool, options: &Options) -> Self {
        let mut rows = Vec::new();
        let mut lines = Vec::new();
        let mut fields = Fields::default();
        let mut number = 1 + u64::from(start > 0);
        while start < head.len() && rows.len() < SAMPLE_ROWS {
            fields.clear();
            let parsed = dialect.split(head, start, &mut fields);
            if parsed.end == head.len() && !whole {
                break;
            }
            let problem = match parsed.outcome {
                Outcome::Blank => None,
                Outcome::Record => Some(None),
                Outcome::Malformed(problem) => Some(Some(problem)),
            };
            if let Some(problem) = problem {
                rows.push(Row { number, cells: fields.iter(head).map(str::to_owned).collect() });
                lines.push(Line { start, end: parsed.end, problem });
            }
            number += 1 + parsed.inner_lines;
            start = after_line_end(head.as_bytes(), parsed.end);
        }
        let has_null =
            |line: &Line| head[line.start..line.end].split('\t').any(|cell| cell == "\\N");
        let header = match rows.first() {
            Some(first) if dialect.escapes && options.columns.is_none() && has_null(&lines[0]) => {
                Some(header::numbered(first))
            }
            // Hive and databases write no header.
            _ => header::find(&rows, options, !dialect.escapes && !dialect.separates_by(CTRL_A)),
        };
        Self { dialect, rows, lines, header }
    }

    fn note(&mut self, note: &str) {
        self.header.iter_mut().for_each(|header| header.notes.push(note.to_owned()));
    }

    fn is_headed(&self) -> bool {
        self.header.as_ref().is_some_and(|header| header.row.is_some())
    }

    /// The row at which the table starts.
    fn first(&self) -> usize {
        self.header.as_ref().and_then(|header| header.row).unwrap_or(0)
    }

    fn width(&self) -> usize {
        self.header.as_ref().map_or(0, |header| header.width)
    }

    fn matches(&self) -> usize {
        self.header.as_ref().map_or(0, |header| header.matches)
    }

    /// The rows from the header on that are malformed or of another width.
    fn misfits(&self) -> usize {
        let first = self.first();
        let rows = self.rows.iter().zip(&self.lines).skip(first);
        let fits = |row: &Row| row.cells.len() >= self.width() && row.used() <= self.width();
        rows.filter(|(row, line)| line.problem.is_some() || !fits(row)).count()
    }

    /// Greater is better. A tie goes to the earlier candidate, which is the rarer one in text.
    fn rank(&self) -> impl Ord + use<> {
        let first = self.first();
        let fitting = self.rows.len() - first - self.misfits();
        let headed = self.is_headed() || self.dialect.separates_by(CTRL_A);
        let cuts = self.width() > 1;
        let mostly_fits = cuts && 2 * fitting > self.rows.len();
        // Values often have commas, but not the same number of tabs in every row.
        let tabs_fit = cuts && self.dialect.separates_by(b'\t') && fitting == self.rows.len();
        let shape = (mostly_fits, headed, Reverse(first), self.width().min(3), fitting);
        (self.matches(), cuts, tabs_fit, shape)
    }
}

/// Whether an empty field past the last column is just a separator at the end of the line. If it
/// might be the last column's value, pushed along by an unquoted separator, it is not.
fn has_trailing_separators(rows: &[Row], header: &Header) -> bool {
    let width = header.columns.len();
    let from_header = &rows[header.row.unwrap_or(0)..];
    let longer = from_header.iter().filter(|row| row.cells.len() > width && row.used() <= width);
    2 * longer.count() >= from_header.len()
        || from_header.iter().all(|row| row.cells.len() != width || row.used() == width)
}
