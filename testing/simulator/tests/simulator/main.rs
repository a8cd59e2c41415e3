//! Seeded programs on a disk that fails: power cuts and kills at any call, torn and reordered
//! writes, failed syncs, refused calls and a full disk, all in recovery too, and flipped bits.
//!
//! After each fault, what was acknowledged must be there, and what was not must be there whole or
//! not at all.

mod designed;
mod online;
mod raw;
mod world;

use designed::Designed;
use raw::Raw;
use rowhouse_simulator::{Bug, seeds};
use world::{Model, World};

const RAW_SEEDS: u64 = 100;

fn simulate<M: Model>(usual_seeds: u64) {
    let crashes: u64 = seeds(0..usual_seeds).map(|seed| World::<M>::run(seed, None).crashes).sum();
    println!("{crashes} crashes under {}", std::any::type_name::<M>());
    assert!(crashes > 0);
}

#[test]
fn raw_tables_lose_nothing_and_show_nothing_half_done() {
    simulate::<Raw>(RAW_SEEDS);
}

#[test]
fn nor_do_designed_tables_and_their_copies_agree() {
    simulate::<Designed>(40);
}

#[test]
fn a_seed_replays() {
    fn twice<M: Model>(seed: u64) {
        let [one, other] = [(); 2].map(|()| World::<M>::run(seed, None));
        assert_eq!((one.crashes, one.folder().sizes()), (other.crashes, other.folder().sizes()));
    }
    (0..3).for_each(twice::<Raw>);
    (0..3).for_each(twice::<Designed>);
}

/// With seeds that pass without it.
#[test]
fn each_planted_bug_is_caught() {
    for bug in [
        Bug::NoFileSync(".log"),
        Bug::NoFileSync(".data"),
        Bug::NoFileSync("MANIFEST.next"),
        Bug::NoFolderSync("MANIFEST.next"),
        Bug::NoFolderSync("MANIFEST"),
        Bug::SyncErrorIgnored,
        Bug::WriteErrorIgnored,
        Bug::RemoveBeforeRename,
    ] {
        let fails = |&seed: &u64| {
            std::panic::catch_unwind(|| drop(World::<Raw>::run(seed, Some(bug)))).is_err()
        };
        let seed = (0..RAW_SEEDS).find(fails).unwrap_or_else(|| panic!("{bug:?} was missed"));
        println!("{bug:?} was caught by seed {seed}");
    }
}
