//! The rules on the workload: `full-scan` and `field-order`.

use rowhouse_design::parts::Term;
use rowhouse_design::ranges::Access;
use rowhouse_design::{CopyDraft, Design, DesignExt, toml_string};
use rowhouse_types::clipped;

use super::{Finding, Level};
use crate::aging::Aging;
use crate::cluster::Cluster;
use crate::cost::QueryCost;
use crate::forecast::{Bench, TableForecast, cheapest};
use crate::search::{Form, asked_fields, copy_name, spell};
use crate::words::{about, roughly};
use crate::workload::Demand;

/// Another order is worth a finding if it leaves at most this share of the work or of the ranges.
const WORTHWHILE: f64 = 0.7;
const MAX_ORDERS: usize = 24;

type Tried<'a> = Option<(&'a Bench<'a>, &'a [TableForecast])>;

pub(super) fn findings(
    design: &Design,
    demands: &[Demand],
    tried: Tried<'_>,
    cluster: &Cluster,
) -> Vec<Finding> {
    let aging = Aging { design, sample: tried.map(|(bench, _)| bench.sample) };
    let by_order: Vec<Vec<QueryCost>> = match tried {
        Some((_, tables)) => tables.iter().map(|table| table.queries.clone()).collect(),
        None => (0..design.orders().len()).map(|order| guessed(design, order, demands)).collect(),
    };
    let costs = cheapest(by_order.iter().map(Vec::as_slice));
    let costed = demands.iter().zip(&costs);
    let scans = costed.filter_map(|(demand, cost)| full_scan(aging, demand, cost, cluster));
    scans.chain(field_order(design, demands, &by_order, tried)).collect()
}

fn guessed(design: &Design, order: usize, demands: &[Demand]) -> Vec<QueryCost> {
    demands.iter().map(|demand| QueryCost::guessed(design, order, &demand.example)).collect()
}

fn full_scan(
    aging: Aging<'_>,
    demand: &Demand,
    cost: &QueryCost,
    cluster: &Cluster,
) -> Option<Finding> {
    let records = aging.sample.map(|sample| sample.total as f64);
    let enough = demand.example.enough();
    let stops_early = enough.is_some_and(|rows| cost.rows_read <= 2.0 * rows as f64 + cost.ranges);
    let reads_all =
        cost.rows_read >= 0.9 * records.unwrap_or(crate::cost::ASSUMED_ROWS) && !cost.is_served();
    if stops_early || cost.access != Access::Full && !reads_all {
        return None;
    }
    let figure = match records {
        Some(_) => {
            format!("reads {} for {}", roughly(cost.rows_read, "row"), about(cost.rows_needed))
        }
        None => "reads every row".to_owned(),
    };
    let remedy = match copy_for(aging, demand, cluster) {
        Some(CopyDraft { name, key, .. }) => format!("under `[copies]`, add `{name} = {}`", toml_string(&key)),
        None => "no one key can narrow it: that takes a field that is compared with a literal, on every side of any OR".to_owned(),
    };
    let is_narrow = demand.example.has_condition() || enough.is_some();
    let level = if is_narrow { Level::Warning } else { Level::Note };
    let message = format!("`{}` {figure}", clipped(&demand.sql, 120));
    Some(Finding::new("full-scan", level, message, remedy))
}

/// A copy that is made for the query, if the planner could do anything with one.
fn copy_for(aging: Aging<'_>, demand: &Demand, cluster: &Cluster) -> Option<CopyDraft> {
    let fields = aging.design.fields();
    let (fixed, rest) = asked_fields(demand);
    let parts: Vec<(usize, Form)> =
        fixed.into_iter().map(|field| (field, Form::Plain)).chain(rest).collect();
    let (lead, _) = *parts.first()?;
    let is_heavy = aging
        .sample
        .is_some_and(|sample| sample.profile[lead].heaviest.1 > 1.0 / cluster.servers as f64);
    let salt = (!cluster.is_calm() && (aging.field_rises(lead) || is_heavy))
        .then(|| format!("salt({})", cluster.enough_regions()));
    let spelled = parts.iter().map(|(field, form)| spell(&fields[*field], *form));
    let key: Vec<String> = salt.into_iter().chain(spelled).collect();
    let copy = CopyDraft::new(copy_name(&fields[lead].name().to_lowercase()), key.join(", "));
    let mut draft = aging.design.draft().clone();
    draft.copies = vec![copy.clone()];
    let cost = QueryCost::guessed(&draft.build().ok()?, 1, &demand.example);
    let is_new = aging.design.draft().copies.iter().all(|own| own.key != copy.key);
    (is_new && matches!(cost.access, Access::Get | Access::Ranges)).then_some(copy)
}

/// The keys that have one of the row's parts in another place. Hashes and literals stay put.
fn reordered(design: &Design) -> Vec<String> {
    let order = design.main();
    let labels: Vec<&str> =
        order.row_key().segments().iter().map(|segment| segment.label.as_str()).collect();
    let Some(rest) = order.key_text().strip_prefix(&labels.join(", ")) else { return Vec::new() };
    let moves = |place: &usize| {
        let term = &order.row_key().segments()[*place].term;
        term.buckets().is_none() && !matches!(term, Term::Literal(_) | Term::Unique { .. })
    };
    let places: Vec<usize> = (0..labels.len()).filter(moves).collect();
    // Moving a part one place back is the same as moving its neighbour forward.
    let pairs = places
        .iter()
        .flat_map(|from| places.iter().map(move |to| (*from, *to)))
        .filter(|(from, to)| to < from || *to > from + 1);
    let moved = |(from, to)| {
        let mut labels = labels.clone();
        let part = labels.remove(from);
        labels.insert(to, part);
        labels.join(", ") + rest
    };
    pairs.map(moved).take(MAX_ORDERS).collect()
}

fn field_order(
    design: &Design,
    demands: &[Demand],
    by_order: &[Vec<QueryCost>],
    tried: Tried<'_>,
) -> Option<Finding> {
    let weight: f64 = demands.iter().map(|demand| demand.weight).sum();
    let means = |main: &[QueryCost]| {
        let costs = cheapest(std::iter::once(main).chain(by_order[1..].iter().map(Vec::as_slice)));
        let mean = |figure: fn(&QueryCost) -> f64| {
            let costed = demands.iter().zip(&costs);
            costed.map(|(demand, cost)| demand.weight * figure(cost)).sum::<f64>() / weight
        };
        (mean(|cost| cost.work), mean(|cost| cost.rows_read), mean(|cost| cost.ranges))
    };
    let (work, rows, ranges) = means(&by_order[0]);
    // A walk through the whole table takes one range, and is no gain for that.
    let is_gain = |main: &[QueryCost]| {
        let walks = |costs: &[QueryCost]| {
            costs.iter().filter(|it| matches!(it.access, Access::Skip | Access::Full)).count()
        };
        let (other_work, _, other_ranges) = means(main);
        other_work <= WORTHWHILE * work
            || other_ranges <= WORTHWHILE * ranges
                && other_work <= work
                && walks(main) <= walks(&by_order[0])
    };
    let candidate = |key: String| {
        let mut draft = design.draft().clone();
        draft.set_key(&key);
        draft.splits = None;
        let other = draft.build().ok()?;
        let Some((bench, tables)) = tried else {
            let leads_with_time = |design: &Design| {
                let lead = design.main().row_key().lead();
                lead.is_some_and(|(_, lead)| Aging { design, sample: None }.moves(lead))
            };
            let costs = guessed(&other, 0, demands);
            let spreads = leads_with_time(design) || !leads_with_time(&other);
            return (spreads && is_gain(&costs)).then(|| (means(&costs), key));
        };
        let keyed = crate::keyed::Keyed::new(&other, other.main(), bench.records);
        if !keyed.refusals.is_empty() {
            return None;
        }
        let table = bench.trial_of(&other, 0, &keyed, other.main().presplit());
        let spreads = tables[0].writes.hot_spot.is_some() || table.writes.hot_spot.is_none();
        (spreads && is_gain(&table.queries)).then(|| (means(&table.queries), key))
    };
    let keys = reordered(design).into_iter().filter(|_| !demands.is_empty());
    let candidates = keys.filter_map(candidate);
    let ((other_work, other_rows, other_ranges), key) =
        candidates.min_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
    let figure = match tried {
        Some(_) => format!(
            "read {} in {other_ranges:.1} ranges, not {} in {ranges:.1}",
            roughly(other_rows, "row"),
            about(rows)
        ),
        None if other_work <= WORTHWHILE * work && other_rows < rows => {
            format!("read an estimated {:.0} times fewer rows", rows / other_rows.max(1.0))
        }
        None => format!("take {other_ranges:.1} ranges, not {ranges:.1}"),
    };
    let message = format!("with the parts in another order, the mean query would {figure}");
    Some(Finding::new(
        "field-order",
        Level::Warning,
        message,
        format!("key = {}", toml_string(&key)),
    ))
}
