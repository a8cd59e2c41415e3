//! Opens a file as if its leaves had only physical types.
//!
//! Inside lists, maps and structs, the `parquet` crate cuts an INT96 to milliseconds and panics on
//! an INTERVAL. With this schema it hands over each value as it is stored.

use std::fs::File;

use parquet::basic::Type as Physical;
use parquet::errors::Result;
use parquet::file::serialized_reader::{ReadOptionsBuilder, SerializedFileReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

pub(super) fn open(file: File, schema: &SchemaDescriptor) -> Result<SerializedFileReader<File>> {
    let schema = SchemaDescriptor::new(bare(schema.root_schema())?);
    let options = ReadOptionsBuilder::new().with_parquet_schema(schema.into()).build();
    SerializedFileReader::new_with_options(file, options)
}

fn bare(ty: &Type) -> Result<TypePtr> {
    let bare = match ty {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(|field| bare(field)).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info, physical_type, type_length, .. } => {
            let (physical, length) = match *physical_type {
                Physical::INT96 => (Physical::FIXED_LEN_BYTE_ARRAY, 12),
                other => (other, *type_length),
            };
            let leaf = Type::primitive_type_builder(ty.name(), physical);
            leaf.with_repetition(basic_info.repetition()).with_length(length).build()?
        }
    };
    Ok(bare.into())
}
