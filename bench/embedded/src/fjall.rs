//! fjall, with a key for each row.

use std::path::Path;
use std::time::Duration;

use fjall::CompressionType;
use fjall::Database;
use fjall::Keyspace;
use fjall::KeyspaceCreateOptions;
use fjall::config::BlockSizePolicy;
use fjall::config::CompressionPolicy;
use fjall::config::HashRatioPolicy;
use fjall::config::PinningPolicy;

use crate::Peer;
use crate::Result;
use crate::Sizes;
use crate::rows::Digest;
use crate::rows::Key;
use crate::rows::Values;
use crate::rows::pack;

struct Fjall {
    rows: Keyspace,
    database: Database,
}

pub fn open(folder: &Path, Sizes { cache_bytes, block_bytes }: Sizes) -> Result<Box<dyn Peer>> {
    let database = Database::builder(folder)
        .cache_size(cache_bytes as u64)
        .journal_compression(CompressionType::None)
        .open()?;
    let rows = database.keyspace("rows", || {
        KeyspaceCreateOptions::default()
            .max_memtable_size((cache_bytes / 2).min(128 << 20) as u64)
            .data_block_size_policy(BlockSizePolicy::all(block_bytes as u32))
            .data_block_hash_ratio_policy(HashRatioPolicy::all(1.33))
            .filter_block_pinning_policy(PinningPolicy::all(true))
            .index_block_pinning_policy(PinningPolicy::all(true))
            .expect_point_read_hits(true)
            .data_block_compression_policy(CompressionPolicy::disabled())
    })?;
    Ok(Box::new(Fjall { rows, database }))
}

impl Peer for Fjall {
    fn put(&self, key: &Key, values: Values) -> Result {
        Ok(self.rows.insert(key, pack(values))?)
    }

    /// fjall has no call that waits for compactions, so this looks until it finds none at work.
    fn settle(&self) -> Result {
        self.rows.rotate_memtable_and_wait()?;
        loop {
            std::thread::sleep(Duration::from_millis(5));
            if self.database.outstanding_flushes() + self.database.active_compactions() == 0 {
                return Ok(());
            }
        }
    }

    fn get(&self, key: &Key, digest: &mut Digest) -> Result {
        self.rows.get(key)?.inspect(|packed| digest.add_packed(key, packed));
        Ok(())
    }

    fn scan(&self, from: &Key, rows: usize, digest: &mut Digest) -> Result {
        for row in self.rows.range(&from[..]..).take(rows) {
            let (key, packed) = row.into_inner()?;
            digest.add_packed(&key, &packed);
        }
        Ok(())
    }
}
