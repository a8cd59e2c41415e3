//! The words for what a write did.

use rowhouse::{Applied, Counts, Design};
use rowhouse_design::DesignExt;

use super::terminal::tell;

/// `1,234,567`
pub(super) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 record`, `2 records`
pub(super) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `2 added, 1 replaced`, and whichever other counts are not zero.
pub(super) fn outcome(counts: &Counts) -> String {
    let others = [
        (counts.unchanged, "unchanged"),
        (counts.expired, "already expired"),
        (
            counts.duplicates,
            if counts.duplicates == 1 { "duplicate dropped" } else { "duplicates dropped" },
        ),
        (counts.rejected, "rejected"),
    ];
    let always = [(counts.added, "added"), (counts.replaced, "replaced")];
    let shown = always.into_iter().chain(others.into_iter().filter(|(count, _)| *count > 0));
    shown.map(|(count, what)| format!("{} {what}", grouped(count))).collect::<Vec<_>>().join(", ")
}

/// Says how a table changes, a line for each difference.
pub(super) fn tell_changes(table: &str, applied: &Applied) {
    if let Applied::Changed(changes) = applied {
        changes.iter().for_each(|change| tell(format_args!("In {table}, {change}")));
    }
}

/// Says what became of a design, unless nothing did.
pub(super) fn tell_applied(design: &Design, applied: &Applied) {
    let table = design.table();
    let key = design.main().key_text();
    match applied {
        Applied::Created => tell(format_args!("Created the table {table}, keyed by {key}")),
        Applied::Adopted(sampled) => tell(format_args!(
            "Stored the design in {table}: it gives the keys of {}",
            counted(*sampled, "sampled record")
        )),
        Applied::Changed(changes) if !changes.is_empty() => {
            tell(format_args!("Changed the design of {table}: {}", changes.join("; ")));
        }
        _ => {}
    }
}
