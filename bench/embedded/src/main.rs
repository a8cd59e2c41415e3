//! Puts, gets and scans the same rows in each embedded store, and prints a JSON object a figure.
//!
//! Every store gets the same memory, a Bloom filter, no compression, and a log that reaches the
//! operating system with each put. The peers run with two sizes of block, and the better figure
//! counts. An untimed scan must return every byte that was put, in order. Timed reads digest a few
//! bytes of each cell, and the stores' digests must agree.

mod fjall;
mod rocks;
mod rowhouse;
mod rows;

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

use clap::Parser;
use rows::Digest;
use rows::Key;
use rows::Rows;
use rows::Values;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each with what its rate counts.
const WORKS: [(&str, &str); 4] =
    [("put", "rows"), ("get", "rows"), ("short scan", "scans"), ("full scan", "rows")];
/// As in YCSB's workload E, on average.
const SHORT_SCAN_ROWS: usize = 50;

trait Peer {
    fn put(&self, key: &Key, values: Values) -> Result;
    /// Flushes, and waits for the compactions that the store itself thinks due.
    fn settle(&self) -> Result;
    fn get(&self, key: &Key, digest: &mut Digest) -> Result;
    fn scan(&self, from: &Key, rows: usize, digest: &mut Digest) -> Result;
}

#[derive(Clone, Copy)]
struct Sizes {
    /// For the block cache, and as much again for the memtables.
    cache_bytes: usize,
    block_bytes: usize,
}

type Open = fn(&Path, Sizes) -> Result<Box<dyn Peer>>;

/// Each with the sizes of block to try, in KiB. The first is its default.
const PEERS: [(&str, Open, &[usize]); 4] = [
    ("Rowhouse", rowhouse::open, &[16]),
    ("RocksDB, a key a cell", rocks::open_by_cell, &[4, 16]),
    ("RocksDB, a key a row", rocks::open_by_row, &[4, 16]),
    ("fjall, a key a row", fjall::open, &[4, 16]),
];

#[derive(Parser)]
struct Settings {
    #[arg(long, default_value_t = 300_000)]
    rows: u64,
    #[arg(long, default_value_t = 3)]
    rounds: u32,
    /// The size of each of a row's ten values.
    #[arg(long, default_value_t = 40)]
    value_bytes: usize,
    /// Runs only the stores whose names hold this.
    #[arg(long, default_value = "")]
    only: String,
}

fn main() -> Result {
    let settings = Settings::parse();
    let rows = Rows::new(settings.rows, settings.value_bytes);
    let mut agreed = HashMap::new();
    let mut peers = Vec::from_iter(PEERS.iter().filter(|(name, ..)| name.contains(&settings.only)));
    for round in 0..settings.rounds {
        for (regime, cache_bytes) in [("cached", 2 * rows.bytes()), ("cold", rows.bytes() / 10)] {
            for (engine, open, block_sizes) in &peers {
                let mut best = [0.0; WORKS.len()];
                for block_bytes in block_sizes.iter().map(|kib| kib << 10) {
                    let folder = tempfile::tempdir()?;
                    let peer = open(folder.path(), Sizes { cache_bytes, block_bytes })?;
                    for (work, (rate, digest)) in race(&*peer, &rows)?.into_iter().enumerate() {
                        if *agreed.entry(work).or_insert(digest) != digest {
                            return Err(format!("{engine} differs on {}", WORKS[work].0).into());
                        }
                        best[work] = rate.max(best[work]);
                    }
                }
                for ((work, unit), rate) in WORKS.iter().zip(best) {
                    println!(
                        r#"{{"work":"{work}, {regime}","engine":"{engine}","round":{round},"value":{rate:.0},"unit":"{unit}/s"}}"#
                    );
                }
            }
        }
        peers.reverse();
    }
    Ok(())
}

/// The rate and the digest of each of the [`WORKS`].
fn race(peer: &dyn Peer, rows: &Rows) -> Result<[(f64, u64); WORKS.len()]> {
    let gets = rows.count.min(150_000);
    let scans = (rows.count / 20).clamp(1, 15_000);
    // The time of the puts includes the work that they leave behind.
    let put = time(rows.count, |_| {
        (0..rows.count).try_for_each(|row| peer.put(&rows.key(row), rows.values(row)))?;
        peer.settle()
    })?;
    let mut warm_up = Digest::thorough();
    peer.scan(&Key::default(), usize::MAX, &mut warm_up)?;
    if warm_up.sum != rows.thorough_sum {
        return Err("a scan did not return what was put".into());
    }
    rows.draw(gets / 2, 0).try_for_each(|key| peer.get(&key, &mut Digest::default()))?;
    let get = time(gets, |digest| rows.draw(gets, 1).try_for_each(|key| peer.get(&key, digest)))?;
    let short_scan = time(scans, |digest| {
        rows.draw(scans, 2).try_for_each(|key| peer.scan(&key, SHORT_SCAN_ROWS, digest))
    })?;
    let full_scan = time(2 * rows.count, |digest| {
        (0..2).try_for_each(|_| peer.scan(&Key::default(), usize::MAX, digest))
    })?;
    Ok([put, get, short_scan, full_scan])
}

fn time(count: u64, run: impl FnOnce(&mut Digest) -> Result) -> Result<(f64, u64)> {
    let mut digest = Digest::default();
    let start = Instant::now();
    run(&mut digest)?;
    Ok((count as f64 / start.elapsed().as_secs_f64(), digest.sum))
}
