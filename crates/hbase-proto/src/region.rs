//! The names of regions, and the order of `hbase:meta`.

use std::cmp::Ordering;

use bytes::Bytes;
use md5::{Digest, Md5};
use rowhouse_model::TableName;

/// The one region of `hbase:meta` has a name of the old form, with no digest.
pub const META_NAME: &str = "hbase:meta,,1";
/// Its encoded name.
pub(crate) const META_ENCODED_NAME: &str = "1588230740";

/// `table,start,id.digest.`
pub fn name(table: &TableName, start: &[u8], id: u64) -> Bytes {
    if table.as_str() == "hbase:meta" {
        return META_NAME.into();
    }
    let mut name = [table.as_str().as_bytes(), start, id.to_string().as_bytes()].join(&b',');
    let digest = u128::from_be_bytes(Md5::digest(&name).into());
    name.extend(format!(".{digest:032x}.").bytes());
    name.into()
}

/// The digest in a region's name. A name that is encoded already is returned as it is.
pub fn encoded_name(name: &[u8]) -> &[u8] {
    match name.last_chunk::<34>() {
        Some([b'.', digest @ .., b'.']) => digest,
        _ if name == META_NAME.as_bytes() => META_ENCODED_NAME.as_bytes(),
        _ => name,
    }
}

/// Orders rows of `hbase:meta` by table, then start key, then id. In byte order the commas would
/// sort among the keys' own bytes.
pub fn compare_meta_rows(a: &[u8], b: &[u8]) -> Ordering {
    meta_parts(a).cmp(&meta_parts(b))
}

/// The table, the start key and the id in a region's name or a row of `hbase:meta`.
pub fn meta_parts(row: &[u8]) -> (&[u8], Option<&[u8]>, Option<&[u8]>) {
    let Some(first) = row.iter().position(|&byte| byte == b',') else { return (row, None, None) };
    let table = &row[..first];
    let rest = &row[first + 1..];
    match rest.iter().rposition(|&byte| byte == b',') {
        Some(last) => (table, Some(&rest[..last]), Some(&rest[last + 1..])),
        None => (table, Some(rest), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_the_digest_that_hbase_gave_it() {
        let name = name(&"reads".parse().unwrap(), b"", 1_798_177_112_942);
        assert_eq!(name, "reads,,1798177112942.513f92d51827529d5fe9f73637c3a544.");
        assert_eq!(encoded_name(&name), b"513f92d51827529d5fe9f73637c3a544");
    }

    #[test]
    fn meta_rows_sort_by_their_parts() {
        let rows = [
            "t", "t,", "t,,", "t,,5", "t,\0,5", "t,a,5", "t,a,99", "t,a!,5", "t,a,b,5", "t ,,",
            "t-2,,5",
        ];
        assert!(rows.is_sorted_by(|a, b| compare_meta_rows(a.as_bytes(), b.as_bytes()).is_lt()));
    }
}
