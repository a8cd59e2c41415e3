//! Puts the items of a `FROM` in an order in which each is looked up by what came before, and tests
//! each condition as soon as its slots are filled.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::plan::{Expr, Op, Plan, Scan, Slot, Slots, Step};

/// Items that may be joined in any order that gives each what it reads.
#[derive(Default)]
pub(super) struct Join {
    items: Vec<Item>,
    conditions: Vec<Condition>,
}

struct Item {
    kind: Kind,
    fills: Slots,
    reads: Slots,
}

enum Kind {
    Scan(Slot, Arc<Plan>),
    /// The side of an outer join that may be missing, with the join's conditions.
    Optional(Join),
}

struct Condition {
    expr: Expr,
    reads: Slots,
    /// What each side reads, if it is an equation.
    sides: Option<[Slots; 2]>,
}

impl Join {
    pub(super) fn of(slot: Slot, source: Arc<Plan>) -> Join {
        let reads = source.reads.clone();
        let item = Item { kind: Kind::Scan(slot, source), fills: [slot].into(), reads };
        Join { items: vec![item], conditions: Vec::new() }
    }

    pub(super) fn extend(&mut self, other: Join) {
        self.items.extend(other.items);
        self.conditions.extend(other.conditions);
    }

    pub(super) fn require(&mut self, expr: Expr) {
        let sides = match (&expr.op, &*expr.args) {
            (Op::And, all) => return all.iter().for_each(|it| self.require(it.clone())),
            (Op::Call(it), [a, b]) if it.signature.name == "=" => Some([a.reads(), b.reads()]),
            _ => None,
        };
        self.conditions.push(Condition { reads: expr.reads(), expr, sides });
    }

    pub(super) fn optional(self) -> Join {
        let fills: Slots = self.items.iter().flat_map(|item| &item.fills).copied().collect();
        let reads = self.items.iter().map(|it| &it.reads);
        let reads = reads.chain(self.conditions.iter().map(|it| &it.reads));
        let reads = reads.flat_map(|reads| reads - &fills).collect();
        Join {
            items: vec![Item { kind: Kind::Optional(self), fills, reads }],
            conditions: Vec::new(),
        }
    }
}

pub(super) fn order(join: Join, scope: usize) -> Vec<Step> {
    Progress { scope, filled: Slots::new() }.order(join)
}

#[derive(Clone)]
struct Progress {
    scope: usize,
    filled: Slots,
}

impl Progress {
    fn order(mut self, Join { mut items, mut conditions }: Join) -> Vec<Step> {
        let mut steps = Vec::new();
        loop {
            steps.extend(self.take_ready(&mut conditions).map(|it| Step::Filter(it.expr)));
            let ranks = items.iter().map(|item| self.rank(item, &conditions)).zip(0..);
            let Some((_, best)) = ranks.max_by_key(|(rank, at)| (*rank, Reverse(*at))) else {
                return steps;
            };
            let item = items.remove(best);
            let before = self.clone();
            self.filled.extend(item.fills);
            steps.push(match item.kind {
                Kind::Optional(join) => Step::Optional(before.order(join)),
                Kind::Scan(slot, source) => {
                    Step::Scan(before.scan(slot, source, self.take_ready(&mut conditions)))
                }
            });
        }
    }

    fn has(&self, reads: &Slots) -> bool {
        reads.iter().all(|slot| slot.scope != self.scope || self.filled.contains(slot))
    }

    fn take_ready(&self, conditions: &mut Vec<Condition>) -> impl Iterator<Item = Condition> {
        conditions.extract_if(.., |condition| self.has(&condition.reads))
    }

    /// The side of an equation by which the rows of `slot` can be looked up.
    fn key_side(&self, condition: &Condition, slot: Slot) -> Option<usize> {
        let sides = condition.sides.as_ref()?;
        (0..2).find(|at| sides[*at].iter().eq([&slot]) && self.has(&sides[1 - at]))
    }

    /// Higher for an item that is likely to leave fewer tuples.
    fn rank(&self, item: &Item, conditions: &[Condition]) -> u8 {
        let slot = match &item.kind {
            _ if !self.has(&item.reads) => return 0,
            Kind::Optional(_) => return 3,
            Kind::Scan(slot, _) => *slot,
        };
        let keys = conditions.iter().filter(|it| self.key_side(it, slot).is_some());
        keys.map(|it| if it.reads.len() > 1 { 4 } else { 2 }).max().unwrap_or(1)
    }

    fn scan(
        &self,
        slot: Slot,
        source: Arc<Plan>,
        conditions: impl Iterator<Item = Condition>,
    ) -> Scan {
        let mut scan = Scan { slot, source, keys: vec![], probes: vec![], filters: vec![] };
        for condition in conditions {
            // An index lasts for the run, so its rows must too.
            match self.key_side(&condition, slot).filter(|_| scan.source.reads.is_empty()) {
                Some(side) => {
                    scan.keys.push(condition.expr.args[side].clone());
                    scan.probes.push(condition.expr.args[1 - side].clone());
                }
                None => scan.filters.push(condition.expr),
            }
        }
        scan
    }
}
