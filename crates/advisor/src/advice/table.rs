//! Advice for a table that exists.

use rowhouse_design::{Design, DesignExpiry, DesignExt, Draft, Field, FieldExt, Stored};
use rowhouse_ingest::Skipped;
use rowhouse_table::{Catalog, Result};
use rowhouse_types::{Type, format_duration};

use super::{Advice, Ranked, Requirements, search};
use crate::check::TableSample;
use crate::forecast::{Bench, DRAWS};
use crate::identity::unique_in_sample;
use crate::workload::Demand;

/// A design is worth a rewrite if it saves more than this share of what some query costs.
const WORTHWHILE: f64 = 0.3;

/// Finds the best design for the records of the table that `design` describes, stored or not.
///
/// # Errors
/// If the table cannot be read or is too small to judge, or a query does not fit it.
pub fn advise_table(db: &Catalog, design: &Design, requirements: &Requirements) -> Result<Advice> {
    let mut requirements = requirements.clone();
    requirements.ttl_ms = requirements.ttl_ms.or(design.ttl_ms());
    let demands = Demand::all(&requirements.queries, design)?;
    let TableSample { sample, .. } =
        &TableSample::through(db, design, design, requirements.time_field.as_deref())?;
    let identify = |given: Option<Vec<usize>>, preferred: &[usize], changes: &[usize]| {
        let own = design.main().key_fields();
        let is_own_fit = !design.has_unique() && own.iter().all(|field| !changes.contains(field));
        // Only the whole table could show that fewer fields will do.
        let is_whole = sample.total == sample.records.len() as u64;
        let found = || {
            is_whole
                .then(|| unique_in_sample(sample, preferred, changes).into_iter().next())
                .flatten()
        };
        Ok(given.or(is_own_fit.then(|| own.to_vec())).or_else(found))
    };
    let base = base(design, &requirements, |field| sample.profile[field].missing > 0.0);
    let mut advice = search(sample, &demands, &requirements, (base, Skipped::default()), identify)?;

    let mut grown = design.draft().clone();
    grown.regions =
        grown.regions.or(grown.splits.is_none().then_some(requirements.cluster.servers as u32));
    let forecast =
        Bench::new(sample, &requirements.cluster, &demands, design.ttl_ms(), usize::MAX, DRAWS)
            .forecast(&grown.build()?);
    let mut costs = forecast.queries.iter().zip(&advice.winner().forecast.queries);
    let is_as_fast = costs.all(|(own, best)| best.work >= (1.0 - WORTHWHILE) * own.work);
    let changes = requirements.changes.iter().chain(demands.iter().flat_map(|it| &it.changes));
    let holds_no_change = changes
        .filter_map(|name| design.field(name))
        .all(|it| !design.main().key_fields().contains(&it.index()));
    advice.keeps_design =
        is_as_fast && holds_no_change && (forecast.is_calm || !forecast.has_hot_spot());
    advice.baselines = vec![Ranked {
        title: "Its own key, pre-split",
        design: design.clone(),
        forecast,
        cost: f64::NAN,
    }];
    Ok(advice)
}

/// Its keys are binary, and its cells stay as they are.
fn base(
    design: &Design,
    requirements: &Requirements,
    may_be_missing: impl Fn(usize) -> bool,
) -> Draft {
    let old = design.draft();
    let mut draft = Draft::new(&old.table, "");
    (draft.fields, draft.families, draft.missing) =
        (old.fields.clone(), old.families.clone(), old.missing.clone());
    (draft.input, draft.on_conflict, draft.other_rows) =
        (old.input.clone(), old.on_conflict.clone(), old.other_rows.clone());
    (draft.ttl, draft.time_field) =
        (requirements.ttl_ms.map(format_duration), old.time_field.clone());
    draft.queries = requirements.queries.clone();
    for (own, field) in draft.fields.iter_mut().zip(design.fields()) {
        own.precision = None;
        own.stored = stored(field).map(Into::into);
        own.ty.extend((may_be_missing(field.index()) && !field.is_optional()).then_some('?'));
    }
    draft
}

fn stored(field: &Field) -> Option<&'static str> {
    match field.stored() {
        Stored::Timestamp => Some("timestamp"),
        Stored::Text | Stored::Formatted if field.ty() != Type::Text => Some("text"),
        _ => None,
    }
}
