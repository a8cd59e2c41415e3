//! HBase's formulas for the split points of a new table.

use bytes::Bytes;

use crate::{Error, Result};

/// `HexStringSplit`: for keys that start with eight lower-case hex digits.
///
/// ```
/// assert_eq!(rowhouse_model::splits::hex(3), ["55555555", "aaaaaaaa"]);
/// ```
pub fn hex(regions: u32) -> Vec<Bytes> {
    evenly(1 << 32, regions).map(|point| format!("{point:08x}").into()).collect()
}

/// `DecimalStringSplit`: for keys that start with eight decimal digits.
///
/// ```
/// assert_eq!(rowhouse_model::splits::decimal(3), ["33333333", "66666666"]);
/// ```
pub fn decimal(regions: u32) -> Vec<Bytes> {
    evenly(100_000_000, regions).map(|point| format!("{point:08}").into()).collect()
}

/// `UniformSplit`: for keys that start with eight random bytes.
///
/// ```
/// assert_eq!(rowhouse_model::splits::uniform(2), [&b"\x80\0\0\0\0\0\0\0"[..]]);
/// ```
pub fn uniform(regions: u32) -> Vec<Bytes> {
    evenly(1 << 64, regions).map(|point| (point as u64).to_be_bytes().to_vec().into()).collect()
}

fn evenly(keys: u128, regions: u32) -> impl Iterator<Item = u128> {
    (1..regions).map(move |index| keys / u128::from(regions) * u128::from(index))
}

/// Sorts split points, and refuses one that is empty, too long or repeated.
pub fn checked(splits: &[Bytes]) -> Result<Vec<Bytes>> {
    let mut splits = splits.to_vec();
    splits.sort();
    splits.iter().try_for_each(|split| crate::check_row(split).map_err(|e| e.at("split point")))?;
    let Some(pair) = splits.windows(2).find(|pair| pair[0] == pair[1]) else { return Ok(splits) };
    let point = crate::Escaped(&pair[0]);
    Err(Error::invalid(format!("the split point {point:?} is given twice: all must differ")))
}
