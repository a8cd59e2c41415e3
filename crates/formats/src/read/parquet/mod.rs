//! Apache Parquet. Flat columns are read a page at a time; lists, maps and structs are assembled
//! by the `parquet` crate and given as JSON text.

mod flat;
mod meaning;
mod nested;

use std::fs::File;

use flat::FlatColumn;
use meaning::Meaning;
use parquet::basic::Repetition;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::decoder_thread::{DecoderThread, Decoding, Outlet};
use super::open::Feed;
use super::part::Grammar;
use super::source::Source;
use crate::error::ErrorExt;
use crate::{Column, Declared, Error, Format, Part, Result};

pub(crate) fn open(file: File, source: &Source) -> Result<(Part, Feed)> {
    let opened = DecoderThread::spawn(&source.name, move |outlet| decode(file, outlet))?;
    let (part, thread) = opened.ok_or_else(|| Error::content(&source.name, "it has no schema"))?;
    Ok((part, Feed::Decoded(thread)))
}

fn decode(file: File, outlet: &mut Outlet) -> Decoding {
    let file = SerializedFileReader::new(file).map_err(unreadable)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let leaves = flat_leaves(schema);
    let column = |(field, leaf): (&std::sync::Arc<Type>, &Option<usize>)| Column {
        name: field.name().to_owned(),
        declared: leaf
            .map_or(Some(Declared::Text), |at| Meaning::of(&schema.column(at)).declared()),
    };
    let columns = schema.root_schema().get_fields().iter().zip(&leaves).map(column).collect();
    outlet.start(Part::new(Format::Parquet, Grammar::Decoded, columns))?;
    let mut number = 0;
    for group in 0..file.num_row_groups() {
        let group = file.get_row_group(group).map_err(unreadable)?;
        decode_group(&*group, schema, &leaves, &mut number, outlet)?;
    }
    Ok(())
}

/// For each top-level field, its leaf column if it is flat.
fn flat_leaves(schema: &SchemaDescriptor) -> Vec<Option<usize>> {
    let mut leaves = vec![None; schema.root_schema().get_fields().len()];
    for leaf in 0..schema.num_columns() {
        let root = schema.get_column_root(leaf);
        if root.is_primitive() && root.get_basic_info().repetition() != Repetition::REPEATED {
            leaves[schema.get_column_root_idx(leaf)] = Some(leaf);
        }
    }
    leaves
}

fn decode_group(
    group: &dyn RowGroupReader,
    schema: &SchemaDescriptor,
    leaves: &[Option<usize>],
    number: &mut u64,
    outlet: &mut Outlet,
) -> Decoding {
    let open = |leaf| Ok(FlatColumn::new(group.get_column_reader(leaf)?, &schema.column(leaf)));
    let flat = leaves.iter().map(|leaf| leaf.map(open).transpose());
    let mut flat = flat.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
    let fields = schema.root_schema().get_fields().iter().zip(leaves);
    let nested: Vec<_> = fields.filter(|(_, leaf)| leaf.is_none()).map(|f| f.0.clone()).collect();
    let mut nested_rows = None;
    if !nested.is_empty() {
        let projection = Type::group_type_builder(schema.name()).with_fields(nested).build();
        let rows = projection.and_then(|projection| group.get_row_iter(Some(projection)));
        nested_rows = Some(rows.map_err(unreadable)?);
    }
    for _ in 0..group.metadata().num_rows() {
        let row = nested_rows.as_mut().and_then(Iterator::next).transpose().map_err(unreadable)?;
        let mut nested = row.iter().flat_map(|row| row.get_column_iter());
        for column in &mut flat {
            outlet.field(
                column.as_ref().is_some_and(FlatColumn::is_typed),
                |out| match column {
                    Some(column) => column.write_next(out),
                    None => nested::write(nested.next().ok_or(ENDS_EARLY)?.1, out),
                },
            )?;
        }
        *number += 1;
        outlet.end_row(*number)?;
    }
    Ok(())
}

const ENDS_EARLY: &str = "a column has fewer values than the file has rows; export it again";

fn unreadable(error: ParquetError) -> String {
    format!("it cannot be read ({error}); export it again, plain or with Snappy, gzip, LZ4 or zstd")
}
