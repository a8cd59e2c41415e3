//! SQL's names for the types of fields.

use rowhouse_types::Type;
use sqlparser::ast::{DataType, ExactNumberInfo};

/// `None` if no field can have it. A `numeric` that gives no scale gets `usual_scale`.
pub(crate) fn field_type(sql: &DataType, usual_scale: u8) -> Option<Type> {
    use DataType::*;
    Some(match sql {
        Text | Varchar(_) | Char(_) | Character(_) | CharacterVarying(_) | CharVarying(_)
        | String(None) => Type::Text,
        Bytea | Blob(None) | Bytes(None) | Binary(_) | Varbinary(_) => Type::Bytes,
        BigInt(_) | Int8(_) | Int64 => Type::Int,
        Int(_) | Integer(_) | Int4(_) | Int32 => Type::Int32,
        SmallInt(_) | Int2(_) | Int16 => Type::Int16,
        Float(_) | Real | Float4 | Float8 | Double(_) | DoublePrecision => Type::Float,
        Bool | Boolean => Type::Bool,
        Date => Type::Date,
        Timestamp(digits, _) | Datetime(digits) => match digits {
            None | Some(4..=6) => Type::FineDateTime(6),
            Some(0..=3) => Type::DateTime,
            Some(7..=9) => Type::FineDateTime(9),
            Some(_) => return None,
        },
        Numeric(digits) | Decimal(digits) | Dec(digits) => Type::Decimal(match *digits {
            ExactNumberInfo::None => usual_scale,
            ExactNumberInfo::Precision(0..=38) => 0,
            ExactNumberInfo::PrecisionAndScale(0..=38, scale @ 0..=38) => scale as u8,
            _ => return None,
        }),
        Custom(..) => return sql.to_string().to_lowercase().parse().ok(),
        _ => return None,
    })
}
