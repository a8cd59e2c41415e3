//! Reads a column that is neither nested nor repeated.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescriptor;

use super::meaning::{Meaning, push, write_float};
use super::{ENDS_EARLY, unreadable};
use crate::read::decoder_thread::Decoding;

const ROWS_AT_A_TIME: usize = 1024;

type WriteNext = Box<dyn FnMut(&mut String) -> Decoding>;

pub(super) struct FlatColumn {
    meaning: Meaning,
    write_next: WriteNext,
}

impl FlatColumn {
    pub(super) fn new(reader: ColumnReader, column: &ColumnDescriptor, meaning: Meaning) -> Self {
        use ColumnReader::*;
        let optional = column.max_def_level() > 0;
        let write_next = match reader {
            BoolColumnReader(reader) => values(reader, optional, |v, out| push(out, v)),
            Int32ColumnReader(reader) => {
                values(reader, optional, move |&v, out| meaning.write_integer(v.into(), out))
            }
            Int64ColumnReader(reader) => {
                values(reader, optional, move |&v, out| meaning.write_integer(v, out))
            }
            Int96ColumnReader(_) => unreachable!("the bare schema has bytes in its place"),
            FloatColumnReader(reader) => values(reader, optional, |&v, out| write_float(v, out)),
            DoubleColumnReader(reader) => values(reader, optional, |&v, out| write_float(v, out)),
            ByteArrayColumnReader(reader) => {
                values(reader, optional, move |v, out| meaning.write_bytes(v.data(), out))
            }
            FixedLenByteArrayColumnReader(reader) => {
                values(reader, optional, move |v, out| meaning.write_bytes(v.data(), out))
            }
        };
        Self { meaning, write_next }
    }

    pub(super) fn is_typed(&self) -> bool {
        !matches!(self.meaning, Meaning::Text | Meaning::Binary)
    }

    /// Appends the next row's value, or nothing for a null.
    pub(super) fn write_next(&mut self, out: &mut String) -> Decoding {
        (self.write_next)(out)
    }
}

fn values<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    optional: bool,
    write: impl Fn(&T::T, &mut String) -> Decoding + 'static,
) -> WriteNext {
    let mut levels = Vec::new();
    let mut values = Vec::new();
    let mut rows = 0;
    let mut row = 0;
    let mut value = 0;
    Box::new(move |out| {
        if row == rows {
            levels.clear();
            values.clear();
            let read = reader.read_records(ROWS_AT_A_TIME, Some(&mut levels), None, &mut values);
            rows = read.map_err(unreadable)?.0;
            row = 0;
            value = 0;
        }
        row += 1;
        if optional && *levels.get(row - 1).ok_or(ENDS_EARLY)? == 0 {
            return Ok(());
        }
        value += 1;
        write(values.get(value - 1).ok_or(ENDS_EARLY)?, out)
    })
}
