//! The cells of a record that a rewrite carries over as they are: its older versions, its own TTLs
//! and the columns that no field names. These bytes never outlive the process.
//!
//! ```text
//! cell = timestamp: i64 | expiry: i64 | three lengths: u32 | family | name | value
//! ```

use rowhouse_model::Timestamp;

#[derive(Clone, Copy)]
pub(crate) struct Version<'a> {
    pub family: &'a [u8],
    /// The qualifier, without the record's key in a wide row.
    pub name: &'a [u8],
    pub timestamp: Timestamp,
    /// By a TTL of its own, or else `Timestamp::MAX`.
    pub expiry: Timestamp,
    pub value: &'a [u8],
}

impl Version<'_> {
    #[inline]
    pub(crate) fn pack(&self, out: &mut Vec<u8>) {
        let parts = [self.family, self.name, self.value];
        out.extend_from_slice([self.timestamp, self.expiry].map(i64::to_le_bytes).as_flattened());
        out.extend_from_slice(parts.map(|part| (part.len() as u32).to_le_bytes()).as_flattened());
        parts.iter().for_each(|part| out.extend_from_slice(part));
    }

    pub(crate) fn is_of(&self, family: &[u8], name: &[u8]) -> bool {
        self.name == name && self.family == family
    }
}

#[inline]
pub(crate) fn versions(mut packed: &[u8]) -> impl Iterator<Item = Version<'_>> + Clone {
    std::iter::from_fn(move || {
        let [timestamp, expiry] =
            [0, 1].map(|at| Some(i64::from_le_bytes(*packed.get(8 * at..)?.first_chunk()?)));
        let lengths = packed.split_off(..28)?[16..].as_chunks().0;
        let [family, name, value] =
            [0, 1, 2].map(|at| packed.split_off(..u32::from_le_bytes(lengths[at]) as usize));
        Some(Version {
            family: family?,
            name: name?,
            timestamp: timestamp?,
            expiry: expiry?,
            value: value?,
        })
    })
}
