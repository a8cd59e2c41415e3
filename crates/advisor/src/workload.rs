//! The queries that a design is judged by, each with others of its shape drawn from the sample.

use fastrand::Rng;
use rowhouse_design::{Design, WeightedQuery};
use rowhouse_sql::{Pattern, Probe, Statement, StatementExt};
use rowhouse_table::{Error, Result, TableErrorExt};
use rowhouse_types::Value;

use crate::sample::{Sample, Timeline};

/// How often a draw is tried before lone bounds are moved too, and before it is given up.
const TRIES: usize = 200;
const LIST_VALUES: usize = 32;

/// Reads statements with semicolons between them. A comment `-- weight: N` before a statement, or
/// at the end of one of its lines, says how much it counts.
///
/// # Errors
/// If a weight is not a number above 0, or belongs to no statement.
pub fn read_queries(script: &str) -> Result<Vec<WeightedQuery>> {
    let offset = |piece: &str| piece.as_ptr().addr() - script.as_ptr().addr();
    let pieces = Statement::split(script);
    let is_comment = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with("--");
    let sql = |piece: &str| piece.lines().skip_while(is_comment).collect::<Vec<_>>().join("\n");
    let mut queries: Vec<_> =
        pieces.iter().map(|piece| WeightedQuery { sql: sql(piece), weight: 1.0 }).collect();
    for line in script.lines() {
        let Some((code, comment)) = line.rsplit_once("--").or(line.rsplit_once("/*")) else {
            continue;
        };
        let lower = comment.trim().trim_end_matches("*/").to_lowercase();
        let Some(rest) = lower.strip_prefix("weight") else { continue };
        let text = rest.trim().trim_start_matches([':', '=']).trim();
        // Any other comment may start with that word too.
        if !rest.trim_start().starts_with([':', '=']) && text.parse::<f64>().is_err() {
            continue;
        }
        let owner = pieces.iter().position(|piece| {
            offset(piece) + piece.len()
                > offset(line) + code.trim_end_matches([' ', ';']).len().saturating_sub(1)
        });
        let weight = text.parse::<f64>().ok().filter(|weight| weight.is_finite() && *weight > 0.0);
        let Some((owner, weight)) = owner.zip(weight) else {
            return Err(Error::refused(
                format!("cannot use the comment `{}`", comment.trim()),
                "put `-- weight: N`, with N above 0, before a query",
            ));
        };
        queries[owner].weight = weight;
    }
    Ok(queries)
}

pub(crate) struct Demand {
    pub sql: String,
    pub weight: f64,
    pub pattern: Pattern,
    /// The query as it was written.
    pub example: Probe,
    /// The fields that it sets.
    pub changes: Vec<String>,
}

impl Demand {
    pub(crate) fn all(queries: &[WeightedQuery], design: &Design) -> Result<Vec<Demand>> {
        let demand = |query: &WeightedQuery| {
            let statement = Statement::parse(&query.sql)?;
            statement.check_table(design)?;
            let pattern = Pattern::new(&statement, design)?;
            let example = Probe::new(&statement, design)?;
            Ok(Demand {
                sql: query.sql.clone(),
                weight: query.weight,
                pattern,
                example,
                changes: statement.assigned(design),
            })
        };
        queries.iter().map(demand).collect()
    }
}

/// One query that is played against a sample.
pub(crate) struct Draw {
    pub sql: String,
    pub probe: Probe,
    /// The record that its literals came from. That one matches for certain, so unlike the others
    /// it stands only for itself.
    pub anchor: Option<u32>,
    /// The records that match.
    pub matching: Vec<u32>,
}

impl Draw {
    /// How many records of the input these many of the sample stand for, the anchor among them.
    pub(crate) fn scaled(&self, records: usize, weight: f64) -> f64 {
        let anchor = usize::from(self.anchor.is_some() && records > 0);
        (records - anchor) as f64 * weight + anchor as f64
    }
}

/// Up to `count` queries like `demand` about the records that are `alive`; failing that, itself.
pub(crate) fn draws(
    demand: &Demand,
    sample: &Sample,
    timeline: &Timeline,
    ttl_ms: Option<i64>,
    count: usize,
) -> Vec<Draw> {
    let expired = timeline.expired_up_to(ttl_ms);
    let alive: Vec<u32> = (0..timeline.len() as u32)
        .filter(|record| timeline.times[*record as usize] > expired || expired == i64::MIN)
        .collect();
    let record = |index: u32| &sample.records[index as usize][..];
    let played = |sql, probe, anchor| Draw { sql, probe, anchor, matching: Vec::new() };
    let mut rng = Rng::with_seed(2);
    let mut found = Vec::new();
    for attempt in (0..2 * TRIES * count).take_while(|_| !alive.is_empty()) {
        let move_bounds = attempt >= TRIES * count;
        if found.len() == count || attempt == TRIES * count && !found.is_empty() {
            break;
        }
        let picked: Vec<u32> = (0..LIST_VALUES).map(|_| alive[rng.usize(..alive.len())]).collect();
        let records: Vec<&[Value<'_>]> = picked.iter().map(|index| record(*index)).collect();
        let Some(sql) = demand.pattern.drawn(&records, rng.f64(), move_bounds) else { continue };
        if sql == demand.sql && demand.pattern.uses().next().is_none() {
            break;
        }
        let probe =
            Statement::parse(&sql).and_then(|statement| Probe::new(&statement, &sample.design));
        found.extend(
            probe
                .ok()
                .filter(|probe| probe.matches(records[0]))
                .map(|probe| played(sql, probe, Some(picked[0]))),
        );
    }
    if found.is_empty() {
        found.push(played(demand.sql.clone(), demand.example.clone(), None));
    }
    // Each record is fetched from memory once, for all the draws.
    for &index in &alive {
        let matched = found.iter_mut().filter(|draw| draw.probe.matches(record(index)));
        matched.for_each(|draw| draw.matching.push(index));
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_weight_belongs_to_the_query_below_it_or_on_its_line() {
        let queries = super::read_queries(
            "-- weight: 5\nSELECT 1; \nSELECT 2; -- Weight: 0.5\n\n-- note\nSELECT 3\n",
        )
        .unwrap();
        let read: Vec<_> = queries.iter().map(|query| (query.sql.as_str(), query.weight)).collect();
        assert_eq!(read, [("SELECT 1", 5.0), ("SELECT 2", 0.5), ("SELECT 3", 1.0)]);
        let loosely = super::read_queries(
            "-- weight 9\nSELECT 1;\n/* weight: 7 */\nSELECT 2;\n-- weight by day\nSELECT 3",
        );
        assert_eq!(
            Vec::from_iter(loosely.unwrap().iter().map(|query| query.weight)),
            [9.0, 7.0, 1.0]
        );
        assert!(super::read_queries("-- weight: lots\nSELECT 1").is_err());
        assert!(super::read_queries("SELECT 1;\n-- weight: 2").is_err());
    }
}
