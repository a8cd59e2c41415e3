//! A machine whose disk fails as a seed says, for the tests of the engine and of what is built on it.

mod disk;
mod machine;

use std::ops::Range;

pub use disk::Bug;
pub use machine::Machine;

/// The seeds that a test runs: these, or those of `ROWHOUSE_SEEDS`, such as `5..6`. Each is printed
/// as it is taken, so a failure names its own.
pub fn seeds(usual: Range<u64>) -> impl Iterator<Item = u64> + Send {
    let parse = |text: &str| {
        let (from, to) = text.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    };
    let chosen = std::env::var("ROWHOUSE_SEEDS").ok();
    let seeds = chosen.map_or(Some(usual), |text| parse(&text));
    seeds.expect("ROWHOUSE_SEEDS is a range such as 0..100").inspect(|seed| println!("seed {seed}"))
}
