//! The page on key design shows what the commands print.

use crate::Place;
use crate::examples::file;

const PAGE: &str = include_str!("../../docs/key-design.md");

/// Estimates depend on where the blocks of a file happen to end.
fn without_estimates(text: &str) -> String {
    let pieces =
        text.split("about ").map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
    pieces.collect::<Vec<_>>().join("about ")
}

#[test]
fn the_plans_in_the_manual_are_real() {
    let place = Place::new();
    for example in ["calls", "cdn", "ranking", "orders", "sensors"] {
        let data = place.ok(&["demo", "--data", example]).out;
        place.pipe(&data, &["load", "-", "--design", &file(example, "design.toml")]);
    }
    let blocks: Vec<&str> = PAGE.split("$ rowhouse explain \"").skip(1).collect();
    assert!(blocks.len() >= 8);
    for block in blocks {
        let (sql, shown) = block.split_once("```").unwrap().0.split_once("\"\n").unwrap();
        let printed = without_estimates(&place.ok(&["explain", sql]).out);
        assert!(printed.starts_with(&without_estimates(shown)), "{sql} prints:\n{printed}");
    }
}
