//! Works out a design from the rows of a table that others built.
//!
//! Phoenix's catalog, or else the bytes of a [sample], suggest some designs, the most telling first.
//! The answer is the first that passes the [proof]. The last takes the key as bytes, and so always does.

mod columns;
mod hashes;
mod key;
mod ordered;
mod phoenix;
mod proof;
mod proposal;
mod sample;

use std::fmt;

use proposal::Proposal;
use rowhouse_design::{Design, DesignClients, DesignExt};
use rowhouse_table::{Catalog, Error, Result, Role, RoleExt, TableErrorExt};
use sample::Sample;

/// What is known of a table. It displays as a design file with comments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// It gives the key of every sampled row, and reads its cells.
    pub design: Design,
    /// How many rows that are. 0 if the table has this design stored.
    pub rows: usize,
    /// Whether they are all that the table has.
    pub is_whole: bool,
    /// What each part of the key is, in words.
    pub parts: Vec<String>,
    /// What has not been explained.
    pub doubts: Vec<String>,
}

/// Describes a table, and changes nothing.
///
/// # Errors
/// If there is no such table, it has no rows, or it cannot be read.
pub fn describe(catalog: &Catalog, table: &str) -> Result<Description> {
    let descriptor = catalog.existing(table)?;
    if let Role::Designed(design) = Role::of(&descriptor)? {
        let (parts, doubts) = Default::default();
        return Ok(Description { design, rows: 0, is_whole: false, parts, doubts });
    }
    let sample = Sample::take(catalog, descriptor)?;
    let Proposal { draft, parts, doubts } = match phoenix::propose(catalog, &sample)? {
        Some(proposal) => proposal,
        None if sample.rows.is_empty() => {
            return Err(Error::refused(
                format!("`{table}` has no rows, so there is nothing to work a design out from"),
                "write a design file, or describe it once it has some",
            ));
        }
        None => ordered::propose(&sample).unwrap_or_else(|| proposal::by_hand(&sample)),
    };
    let mut design = draft.build()?;
    proof::records(&design, &sample.rows).map_err(|why| {
        Error::refused(format!("`{table}` cannot be described: {why}"), "write its design by hand")
    })?;
    if let Some(buckets) = sample.salt {
        design = design.salted(buckets)?.draft().build()?;
    }
    Ok(Description { design, rows: sample.rows.len(), is_whole: sample.is_whole, parts, doubts })
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { design, rows, is_whole, parts, doubts } = self;
        match (rows, is_whole) {
            (0, false) => writeln!(f, "# The design that is stored in {}.", design.table())?,
            (_, true) => writeln!(
                f,
                "# Proved: this gives the key of each of the {rows} rows, and reads their cells."
            )?,
            _ => writeln!(
                f,
                "# Proved on a sample: this gives the keys of {rows} rows, and reads their cells."
            )?,
        }
        let lines = parts.iter().map(|part| format!("  {part}"));
        let lines = lines.chain(doubts.iter().map(|doubt| format!("Not explained: {doubt}")));
        for line in lines {
            writeln!(f, "# {}", line.replace(char::is_control, " "))?;
        }
        write!(f, "\n{}", design.draft().to_toml())
    }
}
