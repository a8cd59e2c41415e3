//! Apache Parquet. Flat columns are read a page at a time; lists, maps and structs are assembled
//! by the `parquet` crate and given as JSON text.

mod bare;
mod flat;
mod meaning;
mod memory;
mod nested;

use std::fs::File;

use flat::FlatColumn;
use meaning::Meaning;
use nested::Json;
use parquet::basic::Repetition;
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaDataReader};
use parquet::file::reader::{FileReader, RowGroupReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::decoder_thread::{DecoderThread, Decoding, Outlet};
use super::open::Feed;
use super::part::Grammar;
use super::source::Source;
use crate::error::ErrorExt;
use crate::{Column, Declared, Error, Format, Lender, Options, Part, Result};

pub(crate) fn open(file: File, source: &Source, options: &Options) -> Result<(Part, Feed)> {
    let lender = options.lender.clone();
    let decode = move |outlet: &mut _| decode(file, lender.as_deref(), outlet);
    let opened = DecoderThread::spawn(&source.name, decode)?;
    let (part, thread) = opened.ok_or_else(|| Error::content(&source.name, "it has no schema"))?;
    Ok((part, Feed::Decoded(thread)))
}

/// A top-level field.
struct Field {
    ty: TypePtr,
    /// Its leaf column, if it is neither nested nor repeated.
    flat: Option<(usize, Meaning)>,
}

fn decode(file: File, lender: Option<&dyn Lender>, outlet: &mut Outlet) -> Decoding {
    let footer_bytes = memory::of_footer(&file);
    lender.map_or(Ok(()), |lender| lender.lend(footer_bytes))?;
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).map_err(unreadable)?;
    let schema = metadata.file_metadata().schema_descr();
    // Hive and Spark turn an INT96 to UTC. Impala stores the wall clock's time.
    let writer = metadata.file_metadata().created_by().unwrap_or_default();
    let int96_is_utc = !writer.starts_with("impala");
    let fields = fields(schema, int96_is_utc);
    let column = |field: &Field| Column {
        name: field.ty.name().to_owned(),
        declared: field.flat.map_or(Some(Declared::Text), |(_, meaning)| meaning.declared()),
    };
    let mut part =
        Part::new(Format::Parquet, Grammar::Decoded, fields.iter().map(column).collect());
    part.notes = duration_notes(metadata.file_metadata()).unwrap_or_default();
    outlet.start(part)?;
    let file = bare::open(file, schema).map_err(unreadable)?;
    let mut number = 0;
    for group in 0..file.num_row_groups() {
        let group = file.get_row_group(group).map_err(unreadable)?;
        if let Some(lender) = lender {
            lender.lend(
                footer_bytes.saturating_add(memory::of_group(&*group).map_err(unreadable)?),
            )?;
        }
        decode_group(&*group, &fields, Json { int96_is_utc }, &mut number, outlet)?;
    }
    Ok(())
}

/// Parquet has no type for pandas' durations. They are integers, and only pandas' notes say of what.
fn duration_notes(file: &FileMetaData) -> Option<Vec<String>> {
    let pandas = file.key_value_metadata()?.iter().find(|pair| pair.key == "pandas")?;
    let pandas: serde_json::Value = serde_json::from_str(pandas.value.as_ref()?).ok()?;
    let note = |column: &serde_json::Value| {
        let unit =
            column["numpy_type"].as_str()?.strip_prefix("timedelta64[")?.strip_suffix(']')?;
        Some(format!("column {} is a duration, read as a number of {unit}", column["field_name"]))
    };
    Some(pandas["columns"].as_array()?.iter().filter_map(note).collect())
}

fn fields(schema: &SchemaDescriptor, int96_is_utc: bool) -> Vec<Field> {
    let types = schema.root_schema().get_fields();
    let mut fields: Vec<_> = types.iter().map(|ty| Field { ty: ty.clone(), flat: None }).collect();
    for leaf in 0..schema.num_columns() {
        let root = schema.get_column_root(leaf);
        if root.is_primitive() && root.get_basic_info().repetition() != Repetition::REPEATED {
            let meaning = Meaning::of(root, int96_is_utc);
            fields[schema.get_column_root_idx(leaf)].flat = Some((leaf, meaning));
        }
    }
    fields
}

fn decode_group(
    group: &dyn RowGroupReader,
    fields: &[Field],
    json: Json,
    number: &mut u64,
    outlet: &mut Outlet,
) -> Decoding {
    let schema = group.metadata().schema_descr();
    let open = |(leaf, meaning)| {
        Ok(FlatColumn::new(group.get_column_reader(leaf)?, &schema.column(leaf), meaning))
    };
    let flat = fields.iter().map(|field| field.flat.map(open).transpose());
    let mut flat = flat.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
    let types = schema.root_schema().get_fields().iter().zip(fields);
    let nested: Vec<_> = types.filter(|(_, f)| f.flat.is_none()).map(|f| f.0.clone()).collect();
    let mut nested_rows = None;
    if !nested.is_empty() {
        let projection = Type::group_type_builder(schema.name()).with_fields(nested).build();
        let rows = projection.and_then(|projection| group.get_row_iter(Some(projection)));
        nested_rows = Some(rows.map_err(unreadable)?);
    }
    for _ in 0..group.metadata().num_rows() {
        *number += 1;
        let row = nested_rows.as_mut().and_then(Iterator::next).transpose().map_err(unreadable)?;
        let mut nested = row.iter().flat_map(|row| row.get_column_iter());
        for (column, field) in flat.iter_mut().zip(fields) {
            let typed = column.as_ref().is_some_and(FlatColumn::is_typed);
            let written = outlet.field(typed, |out| match column {
                Some(column) => column.write_next(out),
                None => json.write(nested.next().ok_or(ENDS_EARLY)?.1, &field.ty, out),
            });
            written.map_err(|why| format!("row {number}, column {:?}: {why}", field.ty.name()))?;
        }
        outlet.end_row(*number)?;
    }
    Ok(())
}

const ENDS_EARLY: &str = "a column has fewer values than the file has rows; export it again";

fn unreadable(error: ParquetError) -> String {
    format!("it cannot be read ({error}); export it again, plain or with Snappy, gzip, LZ4 or zstd")
}
