//! RocksDB, with a key for each cell or for each row.

use std::path::Path;

use rocksdb::BlockBasedOptions;
use rocksdb::Cache;
use rocksdb::DB;
use rocksdb::DBCompressionType;
use rocksdb::DataBlockIndexType;
use rocksdb::Options;
use rocksdb::ReadOptions;
use rocksdb::SliceTransform;
use rocksdb::WaitForCompactOptions;
use rocksdb::WriteBatch;

use crate::Peer;
use crate::Result;
use crate::Sizes;
use crate::rows::COLUMNS;
use crate::rows::Digest;
use crate::rows::Key;
use crate::rows::Values;
use crate::rows::pack;

const KEY_BYTES: usize = size_of::<Key>();

struct ByCell(DB);
struct ByRow(DB);

/// A get is a seek, so the filter holds the row part of each key.
pub fn open_by_cell(folder: &Path, sizes: Sizes) -> Result<Box<dyn Peer>> {
    let mut options = options(sizes, false);
    options.set_prefix_extractor(SliceTransform::create_fixed_prefix(KEY_BYTES));
    Ok(Box::new(ByCell(DB::open(&options, folder)?)))
}

pub fn open_by_row(folder: &Path, sizes: Sizes) -> Result<Box<dyn Peer>> {
    Ok(Box::new(ByRow(DB::open(&options(sizes, true), folder)?)))
}

fn options(Sizes { cache_bytes, block_bytes }: Sizes, filters_whole_keys: bool) -> Options {
    let mut table = BlockBasedOptions::default();
    table.set_block_size(block_bytes);
    if filters_whole_keys {
        table.set_data_block_index_type(DataBlockIndexType::BinaryAndHash);
    }
    table.set_block_cache(&Cache::new_hyper_clock_cache(cache_bytes, 0));
    table.set_bloom_filter(10.0, false);
    table.set_whole_key_filtering(filters_whole_keys);
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&table);
    options.set_compression_type(DBCompressionType::None);
    // The first levels are sized to suit the memtables.
    let memtable_bytes = (cache_bytes / 2).min(128 << 20);
    options.set_write_buffer_size(memtable_bytes);
    options.set_max_bytes_for_level_base(4 * memtable_bytes as u64);
    options.set_target_file_size_base(memtable_bytes as u64);
    options.increase_parallelism(2);
    options
}

fn settle(db: &DB) -> Result {
    db.flush()?;
    Ok(db.wait_for_compact(&WaitForCompactOptions::default())?)
}

fn walk(
    db: &DB,
    options: ReadOptions,
    from: &Key,
    keys: usize,
    mut visit: impl FnMut(&[u8], &[u8]),
) -> Result {
    let mut cursor = db.raw_iterator_opt(options);
    cursor.seek(from);
    for taken in 1..=keys {
        let Some((key, value)) = cursor.item() else { break };
        visit(key, value);
        if taken < keys {
            cursor.next();
        }
    }
    Ok(cursor.status()?)
}

impl ByCell {
    fn read(&self, options: ReadOptions, from: &Key, rows: usize, digest: &mut Digest) -> Result {
        walk(&self.0, options, from, rows.saturating_mul(COLUMNS.len()), |key, value| {
            let (row, column) = key.split_at(KEY_BYTES);
            digest.add(row, column, value);
        })
    }
}

impl Peer for ByCell {
    fn put(&self, key: &Key, values: Values) -> Result {
        let mut batch = WriteBatch::with_capacity_bytes(2048);
        let mut cell_key = key.to_vec();
        for (column, value) in COLUMNS.into_iter().zip(values) {
            cell_key.truncate(KEY_BYTES);
            cell_key.extend(column);
            batch.put(&cell_key, value);
        }
        Ok(self.0.write(batch)?)
    }

    fn settle(&self) -> Result {
        settle(&self.0)
    }

    fn get(&self, key: &Key, digest: &mut Digest) -> Result {
        let mut options = ReadOptions::default();
        options.set_prefix_same_as_start(true);
        self.read(options, key, 1, digest)
    }

    fn scan(&self, from: &Key, rows: usize, digest: &mut Digest) -> Result {
        let mut options = ReadOptions::default();
        options.set_total_order_seek(true);
        self.read(options, from, rows, digest)
    }
}

impl Peer for ByRow {
    fn put(&self, key: &Key, values: Values) -> Result {
        Ok(self.0.put(key, pack(values))?)
    }

    fn settle(&self) -> Result {
        settle(&self.0)
    }

    fn get(&self, key: &Key, digest: &mut Digest) -> Result {
        self.0.get_pinned(key)?.inspect(|packed| digest.add_packed(key, packed));
        Ok(())
    }

    fn scan(&self, from: &Key, rows: usize, digest: &mut Digest) -> Result {
        walk(&self.0, ReadOptions::default(), from, rows, |key, row| digest.add_packed(key, row))
    }
}
