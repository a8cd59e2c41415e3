//! Searches the keys for the best table and copies.
//!
//! Each key is tried once, by itself, on a small part of the sample; a table with copies is scored
//! from the trials of its keys. The search climbs from the keys that are made for each query, once
//! for all queries and once for each group that a copy might serve. The keys of the leading designs
//! are then tried on the whole sample, until all the leaders have been.

mod score;
mod sketch;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rowhouse_design::DesignExt;
use score::Scale;
pub(crate) use score::Trial;
pub(crate) use sketch::{Form, Reuse, Sketch, Space, Spread, asked_fields, copy_name, spell};

use crate::aging::Aging;
use crate::forecast::{Bench, threads};

/// The most keys that are tried on a part of the sample, and on all of it.
const MAX_TRIALS: usize = 700;
const MAX_THOROUGH: usize = 48;
/// How many of the best keys for each group of queries are tried as tables and copies together.
const POOL: usize = 12;
/// How many of the heaviest queries get a climb of their own.
const MAX_GROUPS: usize = 6;

pub(crate) struct Search<'a> {
    space: &'a Space<'a>,
    quick: &'a Bench<'a>,
    whole: &'a Bench<'a>,
    max_copies: usize,
    /// `None` for a sketch that is no valid design.
    trials: BTreeMap<Sketch, Option<Trial>>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        space: &'a Space<'a>,
        quick: &'a Bench<'a>,
        whole: &'a Bench<'a>,
        max_copies: usize,
    ) -> Self {
        Search { space, quick, whole, max_copies, trials: BTreeMap::new() }
    }

    /// Finds the best `count` designs, each as its table's sketch and then its copies', with their
    /// scores.
    pub(crate) fn run(&mut self, count: usize) -> Vec<(Vec<Sketch>, f64)> {
        self.try_all(self.space.seeds(), false);
        for (index, scale) in self.scales().iter().enumerate() {
            let starts: Vec<Sketch> = self
                .best(scale, if index == 0 { 3 } else { 1 })
                .iter()
                .map(|trial| trial.sketch.clone())
                .collect();
            starts.into_iter().for_each(|start| self.climb(start, scale, false));
        }
        let scale = self.scale(|_| true);
        let starts =
            Vec::from_iter(self.best_to_lead(&scale, 2).iter().map(|it| it.sketch.clone()));
        starts.into_iter().for_each(|start| self.climb(start, &scale, true));
        loop {
            let leaders = self.leaders(count);
            let unproved =
                |sketch: &&Sketch| self.trial(sketch).is_some_and(|trial| !trial.thorough);
            let unproved: Vec<Sketch> = leaders
                .iter()
                .flat_map(|(sketches, _)| sketches)
                .filter(unproved)
                .cloned()
                .collect();
            if unproved.is_empty() {
                return leaders;
            }
            self.try_all(unproved, true);
            if self.tried().filter(|trial| trial.thorough).count() >= MAX_THOROUGH {
                self.settle();
            }
        }
    }

    /// Gives up on the keys that are not yet proved, after salting the seeds as a last resort.
    fn settle(&mut self) {
        self.try_all(
            self.space
                .seeds()
                .into_iter()
                .filter(|seed| matches!(seed.spread, Spread::Salt(_)))
                .collect(),
            true,
        );
        self.trials.retain(|_, trial| trial.as_ref().is_some_and(|trial| trial.thorough));
    }

    pub(crate) fn trial(&self, sketch: &Sketch) -> Option<&Trial> {
        self.trials.get(sketch)?.as_ref()
    }

    pub(crate) fn tried(&self) -> impl Iterator<Item = &Trial> {
        self.trials.values().flatten()
    }

    /// The score of a table and its copies.
    pub(crate) fn score(&self, trials: &[&Trial]) -> f64 {
        self.scales()[0].score(trials)
    }

    /// The best key for one query alone.
    pub(crate) fn best_for(&self, query: usize) -> Option<&Trial> {
        self.best(&self.scale(|other| other == query), 1).pop()
    }

    fn scale(&self, counts: impl Fn(usize) -> bool) -> Scale {
        let weights = self
            .space
            .demands
            .iter()
            .enumerate()
            .map(|(query, demand)| demand.weight * f64::from(counts(query)));
        let record_bytes = self
            .space
            .sample
            .profile
            .iter()
            .map(|field| field.mean_bytes * (1.0 - field.missing))
            .sum();
        let are_narrow =
            self.space.demands.iter().map(|it| it.pattern.uses().next().is_some()).collect();
        Scale { weights: weights.collect(), are_narrow, record_bytes }
    }

    /// For all queries; then for each of the heaviest alone, and for all but that one.
    fn scales(&self) -> Vec<Scale> {
        let demands = self.space.demands;
        let mut heaviest: Vec<usize> = (0..demands.len()).filter(|_| demands.len() > 1).collect();
        heaviest.sort_by(|a, b| demands[*b].weight.total_cmp(&demands[*a].weight));
        heaviest.truncate(MAX_GROUPS);
        let alone = heaviest.iter().map(|query| self.scale(|other| other == *query));
        let others = heaviest
            .iter()
            .filter(|_| demands.len() > 2 && self.max_copies > 0)
            .map(|query| self.scale(|other| other != *query));
        std::iter::once(self.scale(|_| true)).chain(others).chain(alone).collect()
    }

    fn best(&self, scale: &Scale, count: usize) -> Vec<&Trial> {
        let mut scored: Vec<(f64, &Trial)> =
            self.tried().map(|trial| (scale.score(&[trial]), trial)).collect();
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        scored.into_iter().take(count).map(|(_, trial)| trial).collect()
    }

    fn best_to_lead(&self, scale: &Scale, count: usize) -> Vec<&Trial> {
        self.best(scale, usize::MAX)
            .into_iter()
            .filter(|it| self.space.may_lead(&it.sketch))
            .take(count)
            .collect()
    }

    /// If it `leads`, it keeps to the keys that the table itself may have, and so gets trials of its own.
    fn climb(&mut self, mut at: Sketch, scale: &Scale, leads: bool) {
        while self.trials.len() < MAX_TRIALS * (1 + usize::from(leads)) {
            let mut neighbours = self.space.neighbours(&at);
            neighbours.retain(|sketch| !leads || self.space.may_lead(sketch));
            self.try_all(neighbours.clone(), false);
            let score = |sketch: &Sketch| {
                self.trial(sketch).map_or(f64::INFINITY, |trial| scale.score(&[trial]))
            };
            match neighbours.into_iter().min_by(|a, b| score(a).total_cmp(&score(b))) {
                Some(better) if score(&better) < score(&at) => at = better,
                _ => return,
            }
        }
    }

    /// Tries the sketches that have not been tried so thoroughly yet, on every core.
    pub(crate) fn try_all(&mut self, mut sketches: Vec<Sketch>, thorough: bool) {
        sketches.sort();
        sketches.dedup();
        sketches.retain(|sketch| {
            self.trials
                .get(sketch)
                .is_none_or(|trial| trial.as_ref().is_some_and(|trial| thorough && !trial.thorough))
        });
        let next = AtomicUsize::new(0);
        let work = || {
            let mine = std::iter::from_fn(|| sketches.get(next.fetch_add(1, Ordering::Relaxed)));
            mine.map(|sketch| (sketch.clone(), self.try_one(sketch, thorough))).collect::<Vec<_>>()
        };
        let done: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads()).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .flat_map(|worker| {
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        });
        self.trials.extend(done);
    }

    fn try_one(&self, sketch: &Sketch, thorough: bool) -> Option<Trial> {
        let design = self.space.draft(&[sketch])?.build().ok()?;
        let bench = if thorough { self.whole } else { self.quick };
        let keyed = crate::keyed::Keyed::new(&design, design.main(), bench.records);
        let table = keyed
            .refusals
            .is_empty()
            .then(|| bench.trial_of(&design, 0, &keyed, design.main().presplit()))?;
        let dies = Aging { design: &design, sample: Some(self.space.sample) }
            .leaves_dead_regions(design.main());
        Some(Trial::new(sketch.clone(), table, self.space.cluster, dies, thorough))
    }

    /// The best designs among the keys that are good for some group of queries.
    fn leaders(&self, count: usize) -> Vec<(Vec<Sketch>, f64)> {
        let scales = self.scales();
        let mut pool: Vec<&Trial> =
            scales.iter().flat_map(|scale| self.best(scale, POOL)).collect();
        pool.extend(scales.iter().flat_map(|scale| self.best_to_lead(scale, POOL / 4)));
        pool.sort_by(|a, b| a.sketch.cmp(&b.sketch));
        pool.dedup_by(|a, b| a.sketch == b.sketch);
        let mut designs: Vec<(Vec<&Trial>, f64)> = pool
            .iter()
            .filter(|main| self.space.may_lead(&main.sketch))
            .flat_map(|main| self.with_copies(main, &pool, &scales[0]))
            .collect();
        // Of two designs with the same keys, the one whose table is better alone comes first.
        let rank =
            |(trials, score): &(Vec<&Trial>, f64)| score + 1e-6 * scales[0].score(&trials[..1]);
        designs.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        let mut shapes = Vec::new();
        designs.retain(|(trials, _)| {
            let mut shape: Vec<_> = trials.iter().map(|trial| shape(&trial.sketch)).collect();
            shape.sort();
            let is_new = !shapes.contains(&shape);
            shapes.extend(is_new.then_some(shape));
            is_new
        });
        let sketches =
            |trials: Vec<&Trial>| trials.into_iter().map(|trial| trial.sketch.clone()).collect();
        designs.into_iter().take(count).map(|(trials, score)| (sketches(trials), score)).collect()
    }

    /// A table alone, and then with one more copy at a time for as long as that helps.
    fn with_copies<'t>(
        &self,
        main: &'t Trial,
        pool: &[&'t Trial],
        scale: &Scale,
    ) -> Vec<(Vec<&'t Trial>, f64)> {
        let mut designs = vec![(vec![main], scale.score(&[main]))];
        while let Some((trials, score)) =
            designs.last().filter(|(trials, _)| trials.len() <= self.max_copies)
        {
            let copies = pool.iter().filter(|copy| {
                copy.sketch.reuse != Reuse::PeriodTables && !copy.sketch.parts.is_empty()
            });
            let extended = copies
                .map(|copy| [&trials[..], &[*copy]].concat())
                .map(|trials| (scale.score(&trials), trials));
            match extended.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((better, trials)) if better < *score => designs.push((trials, better)),
                _ => break,
            }
        }
        designs
    }
}

/// What makes a key worth a place of its own in a ranking: its first field and its kind of spread.
fn shape(sketch: &Sketch) -> (Option<usize>, u8) {
    let spread = match sketch.spread {
        Spread::None => 0,
        Spread::Salt(_) => 1,
        Spread::Bucket(..) | Spread::BucketByDay(..) => 2,
    };
    (sketch.parts.first().map(|(field, _)| *field), spread)
}
