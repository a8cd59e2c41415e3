//! Parquet, with a typed, optional column for each of the result's, in row groups of bounded size.

use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, Int32Type,
    Int64Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Schema;
use rowhouse_types::{Decimal, Type, Value};

use super::{Column, Destination, RowWriter};

const GROUP_BYTES: usize = 64 << 20;

pub(super) struct ParquetWriter {
    /// Until the first row group, whose values may have to tell the types.
    out: Option<Destination>,
    file: Option<SerializedFileWriter<Destination>>,
    columns: Vec<Column>,
    group: Vec<Vec<Value<'static>>>,
    group_bytes: usize,
}

impl ParquetWriter {
    pub(super) fn new(out: Destination, columns: Vec<Column>) -> Self {
        let group = vec![Vec::new(); columns.len()];
        Self { out: Some(out), file: None, columns, group, group_bytes: 0 }
    }

    fn write_group(&mut self) -> Result<()> {
        if let Some(out) = self.out.take() {
            for (column, values) in self.columns.iter_mut().zip(&self.group) {
                column.ty = column.ty.or_else(|| type_of(values));
            }
            let fields = self.columns.iter().map(field).collect::<Result<_>>()?;
            let schema = Schema::group_type_builder("result").with_fields(fields).build()?;
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
            self.file =
                Some(SerializedFileWriter::new(out, schema.into(), properties.build().into())?);
        }
        let Some(file) = self.file.as_mut().filter(|_| self.group_bytes > 0) else { return Ok(()) };
        let mut group = file.next_row_group()?;
        for (column, values) in self.columns.iter().zip(&mut self.group) {
            let mut writer = group.next_column()?.expect("the schema has every column");
            write_column(column, values, &mut writer)?;
            writer.close()?;
            values.clear();
        }
        self.group_bytes = 0;
        group.close().map(drop)
    }
}

impl RowWriter for ParquetWriter {
    fn row(&mut self, values: &[Value<'_>]) -> io::Result<()> {
        for (column, value) in self.group.iter_mut().zip(values) {
            self.group_bytes += size_of::<Value<'_>>() + value.as_bytes().map_or(0, <[u8]>::len);
            column.push(value.clone().into_owned());
        }
        if self.group_bytes < GROUP_BYTES { Ok(()) } else { self.write_group().map_err(to_io) }
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.write_group().map_err(to_io)?;
        self.file.map_or(Ok(()), |file| file.into_inner().map_err(to_io)?.finish())
    }
}

/// Keeps a closed pipe recognisable.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        other => io::Error::other(other),
    }
}

/// The type of a computed column. Its numbers may be of several kinds, and take the widest.
fn type_of(values: &[Value<'_>]) -> Option<Type> {
    let ranked = values.iter().filter_map(|value| match value {
        Value::Bool(_) => Some((0, Type::Bool)),
        Value::Int(_) => Some((1, Type::Int)),
        Value::Decimal(number) => Some((2 + number.scale(), Type::Decimal(number.scale()))),
        Value::Float(_) => Some((u8::MAX, Type::Float)),
        Value::Date(_) => Some((0, Type::Date)),
        Value::DateTime(_) => Some((0, Type::DateTime)),
        Value::FineDateTime(time) => Some((time.digits(), Type::FineDateTime(time.digits()))),
        Value::Bytes(_) => Some((0, Type::Bytes)),
        _ => None,
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, ty)| ty)
}

fn field(column: &Column) -> Result<Arc<Schema>> {
    let builder = |physical, logical| {
        let builder = Schema::primitive_type_builder(&column.name, physical);
        builder.with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let builder = match column.ty.unwrap_or(Type::Text) {
        Type::Bool => builder(Physical::BOOLEAN, None),
        Type::Int => builder(Physical::INT64, None),
        Type::Int32 | Type::Int16 => builder(Physical::INT32, None),
        Type::Float => builder(Physical::DOUBLE, None),
        Type::Date => builder(Physical::INT32, Some(LogicalType::Date)),
        ty if let Some(digits) = ty.second_digits() => {
            let unit = match digits {
                3 => TimeUnit::MILLIS,
                6 => TimeUnit::MICROS,
                _ => TimeUnit::NANOS,
            };
            builder(Physical::INT64, Some(LogicalType::timestamp(true, unit)))
        }
        Type::Decimal(scale) => {
            let logical = Some(LogicalType::decimal(scale.into(), 38));
            let builder = builder(Physical::FIXED_LEN_BYTE_ARRAY, logical);
            builder.with_length(16).with_precision(38).with_scale(scale.into())
        }
        Type::Bytes => builder(Physical::BYTE_ARRAY, None),
        _ => builder(Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    builder.build().map(Arc::new)
}

fn write_column(
    column: &Column,
    values: &[Value<'_>],
    writer: &mut SerializedColumnWriter<'_>,
) -> Result<()> {
    let whole = |value: &Value<'_>| match *value {
        Value::Int(number) | Value::DateTime(number) => Some(number),
        Value::Date(days) => Some(days.into()),
        Value::FineDateTime(time) => time.units().try_into().ok(),
        Value::Bool(flag) => Some(flag.into()),
        _ => None,
    };
    let exact = |value: &Value<'_>| match value {
        Value::Decimal(number) => Some(*number),
        other => whole(other).map(Decimal::from),
    };
    match column.ty.unwrap_or(Type::Text) {
        Type::Bool => write::<BoolType>(column, values, writer, |value| Some(whole(value)? != 0)),
        Type::Int | Type::DateTime | Type::FineDateTime(_) => {
            write::<Int64Type>(column, values, writer, whole)
        }
        Type::Int32 | Type::Int16 | Type::Date => {
            write::<Int32Type>(column, values, writer, |value| whole(value)?.try_into().ok())
        }
        Type::Float => write::<DoubleType>(column, values, writer, |value| match value {
            Value::Float(number) => Some(*number),
            other => exact(other).map(Decimal::to_f64),
        }),
        Type::Decimal(scale) => write::<FixedLenByteArrayType>(column, values, writer, |value| {
            Some(exact(value)?.rescale(scale)?.units().to_be_bytes().to_vec().into())
        }),
        _ => write::<ByteArrayType>(column, values, writer, |value| {
            let printed = || value.display(&column.zone).to_string().into_bytes();
            Some(ByteArray::from(value.as_bytes().map_or_else(printed, <[u8]>::to_vec)))
        }),
    }
}

fn write<T: DataType>(
    column: &Column,
    values: &[Value<'_>],
    writer: &mut SerializedColumnWriter<'_>,
    convert: impl Fn(&Value<'_>) -> Option<T::T>,
) -> Result<()> {
    let levels: Vec<i16> = values.iter().map(|value| (!value.is_missing()).into()).collect();
    let present = values.iter().filter(|value| !value.is_missing()).map(|value| {
        convert(value).ok_or_else(|| {
            let value = value.display(&column.zone);
            let name = &column.name;
            ParquetError::General(match column.ty {
                Some(Type::FineDateTime(9)) => format!(
                    "column {name:?} has {value}, and Parquet's nanoseconds hold only the years \
                     1678 to 2261; use --format csv"
                ),
                _ => format!("{value} is not of the type of column {name:?}"),
            })
        })
    });
    let present = present.collect::<Result<Vec<_>>>()?;
    writer.typed::<T>().write_batch(&present, Some(&levels), None).map(drop)
}
