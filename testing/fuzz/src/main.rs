//! Every fuzz target in one program, of which `FUZZ_TARGET` picks one. `fuzz/run` starts it.

#![no_main]

mod block;
mod connection;
mod filter;
mod folder;
mod hfile;
mod keys;
mod notation;
mod postgres;
mod rest;
mod rpc;
mod sample;
mod shell;
mod storage;
mod thrift;
mod zookeeper;

use std::sync::LazyLock;
use std::{env, fs};

struct Target {
    name: &'static str,
    /// Inputs that reach deep code as they are.
    seeds: fn() -> Vec<Vec<u8>>,
    /// May refuse any input, and panics only at a fault of Rowhouse's.
    run: fn(&[u8]),
}

const TARGETS: &[Target] = &[
    block::TARGET,
    filter::TARGET,
    folder::TARGET,
    hfile::TARGET,
    keys::TARGET,
    postgres::TARGET,
    rest::TARGET,
    rpc::TARGET,
    shell::TARGET,
    thrift::TARGET,
    zookeeper::TARGET,
];

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| (CHOSEN.run)(input));

/// Writes the seeds into the folder `FUZZ_CORPUS`, before libFuzzer reads it.
fn sow() {
    let Ok(corpus) = env::var("FUZZ_CORPUS") else { return };
    for (number, seed) in (CHOSEN.seeds)().iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).expect("the corpus can be written");
    }
}

/// The seeds in a file of `seeds/`, which has a blank line between any two.
fn paragraphs(text: &str) -> Vec<Vec<u8>> {
    text.trim_end().split("\n\n").map(Vec::from).collect()
}
