//! The messages in HFiles and snapshots, and those of a bulk load.

use bytes::Bytes;

use super::{Empty, Pair, RegionInfo, RegionSpecifier, TableSchema};

messages! {
    /// `data_end` is where the blocks start that HBase loads on opening.
    FileTrailer { 2 data_end: u64, 7 cells: u64, 12 codec: Option<u32>, 13 encryption_key: Option<Bytes>, }
    FileInfo { 1 entries: Vec<Pair>, }

    Manifest { 1 schema: TableSchema, 2 regions: Vec<RegionFiles>, }
    RegionFiles { 2 region: RegionInfo, 3 families: Vec<FamilyFiles>, }
    FamilyFiles { 1 family: Bytes, 2 files: Vec<StoreFile>, }
    /// A reference stands for half of a file of the region's parent. `bytes` are those of the whole.
    StoreFile { 1 name: String, 2 reference: Option<Empty>, 3 bytes: Option<u64>, }

    FamilyPath { 1 family: Bytes, 2 path: String, }
    BulkLoad { 1 region: RegionSpecifier, 2 files: Vec<FamilyPath>, 5 token: Option<String>, }
}
