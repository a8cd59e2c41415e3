//! From the search's leaders to advice: full forecasts, the baselines, and the reasons.

use rowhouse_design::ranges::Access;
use rowhouse_design::{Design, DesignExpiry, DesignExt};
use rowhouse_table::{Error, Result, TableErrorExt};

use super::{Advice, Ranked};
use crate::aging::Aging;
use crate::check::{Finding, Level, review};
use crate::forecast::Bench;
use crate::search::{Form, Search, Sketch, Space, Spread};
use crate::words::{about, roughly, whole};
use crate::workload::Demand;

/// A design that costs over this many times as much as the winner is not worth showing.
const MAX_RANKED_COST: f64 = 4.0;
pub(crate) const PLACES: [&str; 3] = ["Advised", "Second choice", "Third choice"];

pub(crate) struct Ranker<'a> {
    pub space: &'a Space<'a>,
    pub whole: &'a Bench<'a>,
    pub search: Search<'a>,
}

impl Ranker<'_> {
    pub(crate) fn advice(mut self, leaders: Vec<(Vec<Sketch>, f64)>) -> Result<Advice> {
        let no_key = || {
            Error::refused(
                "no key can hold these records",
                "check that no queried value is longer than a row key may be",
            )
        };
        // A design that `check --strict` would fail is advised only if every one would.
        let (mut passing, mut failing) = (Vec::new(), None);
        for (sketches, score) in &leaders {
            let Some(ranked) = self.ranked("", sketches, *score) else { continue };
            let warnings = self.warnings(&ranked.design)?;
            if !warnings.is_empty() {
                failing.get_or_insert((ranked, sketches, warnings));
            } else if passing.iter().all(|(old, own): &(Ranked, &Vec<Sketch>)| {
                // A better design with one more copy is no other choice.
                old.design.draft() != ranked.design.draft()
                    && !own.iter().all(|it| sketches.contains(it))
            }) {
                passing.push((ranked, sketches));
            }
            if passing.len() == PLACES.len() {
                break;
            }
        }
        let mut warnings = Vec::new();
        if let Some((ranked, sketches, own)) = failing.filter(|_| passing.is_empty()) {
            (passing, warnings) = (vec![(ranked, sketches)], own);
        }
        let (best, winner) = passing
            .first()
            .map(|(it, sketches)| (it.cost.ln(), (*sketches).clone()))
            .ok_or_else(no_key)?;
        let ranking = passing.into_iter().zip(PLACES).map(|((it, _), title)| Ranked {
            title,
            cost: it.cost / best.exp(),
            ..it
        });
        let ranking = Vec::from_iter(ranking.filter(|it| it.cost <= MAX_RANKED_COST));
        let mut trade_offs = self.trade_offs(&ranking[0], &winner);
        trade_offs.extend(warnings.iter().map(|it| {
            format!(
                "Every design that was tried gets a warning. This one's is {}: {}.",
                it.rule, it.message
            )
        }));
        let merits = winner.iter().filter_map(|sketch| self.merit(sketch)).collect();
        let parts: Vec<_> =
            self.space.sample.time_field.map(|time| (time, Form::Plain)).into_iter().collect();
        let mut baselines = Vec::new();
        for (title, spread) in [
            (if parts.is_empty() { "Unsalted" } else { "Time first" }, Spread::None),
            ("Salt everything", Spread::Salt(1)),
        ] {
            let sketch = Sketch { parts: parts.clone(), spread, ..Sketch::default() };
            self.search.try_all(vec![sketch.clone()], true);
            let score = self.search.trial(&sketch).map(|trial| self.search.score(&[trial]));
            baselines.extend(score.and_then(|score| self.ranked(title, &[sketch], score - best)));
        }
        let profile = self.space.sample.profile.clone();
        let records = self.space.sample.total;
        Ok(Advice {
            ranking,
            baselines,
            queries: self.space.base.queries.clone(),
            identity: String::new(),
            keeps_design: false,
            merits,
            trade_offs,
            notes: Vec::new(),
            profile,
            records,
            servers: self.whole.cluster.servers,
        })
    }

    fn ranked(&self, title: &'static str, sketches: &[Sketch], excess: f64) -> Option<Ranked> {
        let mut draft = self.space.draft(&sketches.iter().collect::<Vec<_>>())?;
        let forecast = self.whole.forecast(&draft.build().ok()?);
        // What it gives up is among the trade-offs, and nothing for `check` to find again.
        let mut costs = forecast.queries.iter();
        draft.queries.retain(|_| {
            costs.next().is_some_and(|cost| cost.is_served() && cost.access != Access::Full)
        });
        Some(Ranked { title, forecast, design: draft.build().ok()?, cost: excess.exp() })
    }

    fn warnings(&self, design: &Design) -> Result<Vec<Finding>> {
        let demands = Demand::all(&design.draft().queries, design)?;
        let mut findings =
            review(design, &demands, Some(self.space.sample), self.space.cluster, None).findings;
        findings.retain(|finding| finding.level > Level::Note);
        Ok(findings)
    }

    /// Compares a key with the plain order of its fields, if it is anything more than that.
    fn merit(&mut self, sketch: &Sketch) -> Option<String> {
        let mut plain = Sketch { spread: Spread::None, ..sketch.clone() };
        for (_, form) in
            plain.parts.iter_mut().filter(|(_, form)| matches!(form, Form::Reversed | Form::Digest))
        {
            *form = Form::Plain;
        }
        self.search.try_all(vec![plain.clone()], true);
        let own = &self.search.trial(sketch)?.table;
        let other = &self.search.trial(&plain)?.table;
        let mut costs = (1..).zip(own.queries.iter().zip(&other.queries));
        let outcome = match costs.find(|(_, (own, other))| own.is_served() && !other.is_served()) {
            _ if plain == *sketch => return None,
            Some((number, (_, other))) => format!("query {number} would read {}", roughly(other.rows_read, "row")),
            None if other.writes.peak() > own.writes.peak() + 0.2 => format!(
                "the busiest server would take {:.1} times its share of the writes, and not {:.1}",
                other.writes.peak(),
                own.writes.peak()
            ),
            None if plain.spread != sketch.spread => "the writes would be as even for now, but only for as long as new keys fall like the sample's".to_owned(),
            None => "it would do nearly as well".to_owned(),
        };
        let key = |sketch| Some(self.space.parts(sketch)?.join(", ")).filter(|key| !key.is_empty());
        Some(format!(
            "Under the plainer `{}` in the place of `{}`, {outcome}.",
            key(&plain)?,
            key(sketch)?
        ))
    }

    fn trade_offs(&mut self, winner: &Ranked, sketches: &[Sketch]) -> Vec<String> {
        let forecast = &winner.forecast;
        let mut said = Vec::new();
        if !sketches
            .iter()
            .all(|sketch| self.search.trial(sketch).is_some_and(|trial| trial.is_fit()))
        {
            said.push(
                "No key that was tried spreads these records evenly; this one comes nearest."
                    .to_owned(),
            );
        }
        let aging = Aging { design: &winner.design, sample: Some(self.space.sample) };
        let dies = winner.design.orders().iter().any(|order| aging.leaves_dead_regions(order));
        said.extend(winner.design.ttl_ms().filter(|_| dies).map(|ttl_ms| {
            format!(
                "The TTL will empty regions of this key for good. To avoid that, {}.",
                aging.cure_for_dead_regions(ttl_ms)
            )
        }));
        for (copy, table) in winner.design.copies().iter().zip(&forecast.tables[1..]) {
            let name = copy.name().unwrap_or_default();
            let bytes = whole(table.record_bytes);
            said.push(format!("No one key serves all the queries. The copy `{name}` costs one more write and {bytes} bytes for each record."));
        }
        for (query, cost) in
            forecast.queries.iter().enumerate().filter(|(_, cost)| !cost.is_served())
        {
            let number = query + 1;
            let read = roughly(cost.rows_read, "row");
            let mut text = format!(
                "It gives up query {number}, which reads {read} where {} would do.",
                about(cost.rows_needed)
            );
            let best = self.search.best_for(query).map(|trial| trial.sketch.clone());
            self.search.try_all(best.iter().cloned().collect(), true);
            let better = best
                .and_then(|sketch| self.search.trial(&sketch))
                .filter(|trial| 2.0 * trial.table.queries[query].work < cost.work);
            match better
                .and_then(|trial| Some((self.space.parts(&trial.sketch)?.join(", "), &trial.table)))
            {
                Some((key, table)) => {
                    let read = about(table.queries[query].rows_read);
                    let bytes = whole(table.record_bytes);
                    text += &format!(
                        " A copy under `{key}` would read {read}, for one more write and {bytes} bytes for each record."
                    );
                }
                None => text += " No key that was tried does much better.",
            }
            said.push(text);
        }
        said
    }
}
