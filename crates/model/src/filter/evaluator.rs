//! Runs a filter over the rows of one region.
//!
//! A store calls, for each row: `start_row`; for each family `start_family` and then `cell` until
//! `is_done`; and, if the filter judges whole rows, `retains` on each kept cell and then
//! `refuses_row`, unless no cell is left. Filters count, so the order and number of these calls are
//! part of the answer, and they are HBase's.

use bytes::Bytes;

use super::Filter;
use super::leaf::Leaf;
use crate::{Cell, Result};

/// What to do with a row, given its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowVerdict {
    /// Read its cells.
    Enter,
    /// Go to the next row.
    Skip,
    /// Go on at or above this key; in a reversed scan, below it.
    Seek(Bytes),
}

/// Where the next cell that a filter may keep is. Later variants are further away.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Next {
    /// Anywhere.
    Cell,
    /// In a later column.
    Column,
    /// In this column or a later one.
    Qualifier(Bytes),
    /// In a later family.
    Family,
}

/// What to do with a cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellVerdict {
    /// Whether to return it.
    pub keep: bool,
    /// Where to go on.
    pub next: Next,
    /// Return no value, or if `Some(true)` the value's length in its place.
    pub key_only: Option<bool>,
}

impl CellVerdict {
    /// Keep the cell as it is, and show me the next.
    pub const KEEP: Self = Self { keep: true, next: Next::Cell, key_only: None };

    pub(super) fn refuse(next: Next) -> Self {
        Self { keep: false, next, key_only: None }
    }

    fn is_plain_keep(&self) -> bool {
        self.keep && self.next == Next::Cell
    }
}

/// A filter and its state.
#[derive(Debug)]
pub struct Evaluator {
    node: Node,
    reversed: bool,
}

#[derive(Debug)]
enum Node {
    Leaf(Leaf),
    All(Vec<Evaluator>),
    Any(Vec<Branch>),
    Skip { inner: Box<Evaluator>, refused: bool },
    While { inner: Box<Evaluator>, done: bool },
}

/// A member of an `Any` list. It is not shown the cells that it asked to skip.
#[derive(Debug)]
struct Branch {
    filter: Evaluator,
    skipping_to: Next,
    last_qualifier: Vec<u8>,
}

impl Evaluator {
    /// A filter with fresh state. `seed` decides which rows a random filter picks.
    pub fn new(filter: &Filter, reversed: bool, seed: u64) -> Self {
        Self::build(filter, reversed, &mut fastrand::Rng::with_seed(seed), false)
    }

    fn build(filter: &Filter, reversed: bool, rng: &mut fastrand::Rng, in_skip: bool) -> Self {
        let mut build = |filter, in_skip| Self::build(filter, reversed, rng, in_skip);
        let node = match filter {
            Filter::Any(filters) if !filters.is_empty() => Node::Any(
                filters.iter().map(|filter| Branch::new(build(filter, in_skip))).collect(),
            ),
            Filter::All(filters) | Filter::Any(filters) => {
                Node::All(filters.iter().map(|filter| build(filter, in_skip)).collect())
            }
            Filter::Skip(inner) => Node::Skip { inner: build(inner, true).into(), refused: false },
            Filter::While(inner) => {
                Node::While { inner: build(inner, in_skip).into(), done: false }
            }
            // HBase's SkipFilter shows no row keys to its filter, so these keep their first state.
            Filter::Row(_) | Filter::InclusiveStop(_) | Filter::RandomRow(_) if in_skip => {
                Node::All(Vec::new())
            }
            Filter::Prefix(_) if in_skip => Node::Leaf(Leaf::new(&Filter::Nothing, rng.fork())),
            leaf => Node::Leaf(Leaf::new(leaf, rng.fork())),
        };
        Self { node, reversed }
    }

    /// Whether nothing further can pass.
    pub fn is_done(&self) -> bool {
        match &self.node {
            Node::Leaf(leaf) => leaf.is_done(),
            Node::All(filters) => filters.iter().any(Self::is_done),
            Node::Any(branches) => branches.iter().all(|branch| branch.filter.is_done()),
            Node::Skip { .. } => false,
            Node::While { inner, done } => *done || inner.is_done(),
        }
    }

    /// Forgets the last row, and judges the next by its key.
    pub fn start_row(&mut self, row: &[u8]) -> Result<RowVerdict> {
        let reversed = self.reversed;
        // How far a verdict lets the scan jump.
        let reach = |a: &RowVerdict, b: &RowVerdict| match (a, b) {
            (RowVerdict::Seek(a), RowVerdict::Seek(b)) if reversed => b.cmp(a),
            (RowVerdict::Seek(a), RowVerdict::Seek(b)) => a.cmp(b),
            _ => a.rank().cmp(&b.rank()),
        };
        Ok(match &mut self.node {
            Node::Leaf(leaf) => leaf.start_row(row, reversed)?,
            Node::All(filters) => {
                let mut verdict = RowVerdict::Enter;
                for filter in filters {
                    verdict = std::cmp::max_by(verdict, filter.start_row(row)?, reach);
                }
                verdict
            }
            Node::Any(branches) => {
                let mut nearest = None;
                for Branch { filter, .. } in branches {
                    let verdict = filter.start_row(row)?;
                    if !filter.is_done() {
                        nearest = nearest.into_iter().chain([verdict]).min_by(reach);
                    }
                }
                nearest.unwrap_or(RowVerdict::Skip)
            }
            Node::Skip { inner, refused } => {
                *refused = false;
                inner.start_row(row)?;
                RowVerdict::Enter
            }
            Node::While { inner, done } => {
                *done |= inner.start_row(row)? == RowVerdict::Skip;
                if *done { RowVerdict::Skip } else { RowVerdict::Enter }
            }
        })
    }

    /// Announces that the next cell is the first of its family.
    pub fn start_family(&mut self) {
        match &mut self.node {
            Node::Leaf(_) => {}
            Node::All(filters) => filters.iter_mut().for_each(Self::start_family),
            Node::Any(branches) => branches.iter_mut().for_each(|branch| {
                branch.skipping_to = Next::Cell;
                branch.filter.start_family();
            }),
            Node::Skip { inner, .. } | Node::While { inner, .. } => inner.start_family(),
        }
    }

    /// Judges a cell of the current row.
    pub fn cell(&mut self, cell: &Cell<'_>) -> Result<CellVerdict> {
        match &mut self.node {
            Node::Leaf(leaf) => leaf.cell(cell),
            Node::All(filters) => {
                let mut all = CellVerdict::KEEP;
                for filter in filters {
                    let CellVerdict { keep, next, key_only } = filter.cell(cell)?;
                    all = CellVerdict {
                        keep,
                        next: all.next.max(next),
                        key_only: key_only.or(all.key_only),
                    };
                    if !keep {
                        break;
                    }
                }
                Ok(all)
            }
            Node::Any(branches) => {
                let mut any = CellVerdict::refuse(Next::Family);
                for branch in branches.iter_mut().filter(|branch| !branch.filter.is_done()) {
                    let CellVerdict { keep, next, key_only } = branch.cell(cell)?;
                    any.keep |= keep;
                    any.next = any.next.min(next);
                    any.key_only = key_only.filter(|_| keep).or(any.key_only);
                }
                Ok(any)
            }
            Node::Skip { inner, refused: stop } | Node::While { inner, done: stop } => {
                let verdict = inner.cell(cell)?;
                *stop |= !verdict.is_plain_keep();
                Ok(verdict)
            }
        }
    }

    /// Whether a cell that was kept stays, now that the whole row has been seen.
    pub fn retains(&self, cell: &Cell<'_>) -> bool {
        match &self.node {
            Node::Leaf(leaf) => leaf.retains(cell),
            Node::All(filters) => filters.iter().all(|filter| filter.retains(cell)),
            Node::Any(branches) => branches.iter().all(|branch| branch.filter.retains(cell)),
            Node::Skip { .. } | Node::While { .. } => true,
        }
    }

    /// Whether the row is dropped after all.
    pub fn refuses_row(&mut self) -> bool {
        match &mut self.node {
            Node::Leaf(leaf) => leaf.refuses_row(),
            Node::All(filters) => filters.iter_mut().any(Self::refuses_row),
            Node::Any(branches) => branches.iter_mut().all(|branch| branch.filter.refuses_row()),
            Node::Skip { refused, .. } => *refused,
            Node::While { inner, done } => {
                let refused = inner.refuses_row();
                *done |= refused;
                refused
            }
        }
    }
}

impl RowVerdict {
    fn rank(&self) -> u8 {
        match self {
            Self::Enter => 0,
            Self::Skip => 1,
            Self::Seek(_) => 2,
        }
    }
}

impl Branch {
    fn new(filter: Evaluator) -> Self {
        Self { filter, skipping_to: Next::Cell, last_qualifier: Vec::new() }
    }

    fn cell(&mut self, cell: &Cell<'_>) -> Result<CellVerdict> {
        let skipping = match &self.skipping_to {
            Next::Cell => false,
            Next::Column => cell.qualifier == self.last_qualifier,
            Next::Qualifier(target) => *cell.qualifier < **target,
            Next::Family => true,
        };
        if skipping {
            return Ok(CellVerdict::refuse(self.skipping_to.clone()));
        }
        let verdict = self.filter.cell(cell)?;
        self.skipping_to = verdict.next.clone();
        cell.qualifier.clone_into(&mut self.last_qualifier);
        Ok(verdict)
    }
}
