//! Turns the reads that a server has seen into the queries of a workload.

use std::collections::BTreeMap;

use rowhouse_design::{Design, DesignClients, DesignExt, Field, Record, WeightedQuery};
use rowhouse_model::{Budget, KeyRange, Row, Scan, Selection};
use rowhouse_sql::{literal, quoted};
use rowhouse_table::raw::RawTable;
use rowhouse_table::seen::Read;
use rowhouse_table::{Catalog, Result};

/// The heaviest so many shapes are the workload.
const MOST_QUERIES: usize = 12;
/// The rows of a scan that show how far it goes.
const MOST_ROWS: u64 = 10_000;
/// A scan with no end is taken to be stopped after so many.
const ASSUMED_LIMIT: u64 = 100;

/// `design` describes the table. A get or a scan becomes the query that reads the same rows.
///
/// # Errors
/// If the table cannot be read.
pub fn workload_of(
    db: &Catalog,
    design: &Design,
    reads: &[(u64, Read)],
) -> Result<Vec<WeightedQuery>> {
    let mut shapes = BTreeMap::<String, WeightedQuery>::new();
    for (count, read) in reads {
        let sql = match read {
            Read::Sql(sql) => Some(sql.clone()),
            Read::Filtered => None,
            Read::Get => query(db, design, None, false)?,
            Read::Scan(range, reversed) => query(db, design, Some(range), *reversed)?,
        };
        let Some(sql) = sql else { continue };
        let shape =
            sql.split('\'').step_by(2).flat_map(str::chars).filter(|it| !it.is_ascii_digit());
        shapes.entry(shape.collect()).or_insert(WeightedQuery { sql, weight: 0.0 }).weight +=
            *count as f64;
    }
    let mut queries = Vec::from_iter(shapes.into_values());
    queries.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    queries.truncate(MOST_QUERIES);
    Ok(queries)
}

/// With no `range`, that of a get. `None` if no row shows what it asks for.
fn query(
    db: &Catalog,
    design: &Design,
    range: Option<&KeyRange>,
    reversed: bool,
) -> Result<Option<String>> {
    let store = db.store();
    let scan = Scan::new(
        range.cloned().unwrap_or_default(),
        Selection::all().filtered(rowhouse_model::Filter::FirstKeyOnly),
    );
    let mut rows = Vec::<Row>::new();
    RawTable::read(&**store, design.table())?
        .scan(store, scan)?
        .next(Budget::rows(range.map_or(1, |_| MOST_ROWS)), &mut rows)?;
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return Ok(None) };
    let stored = |row: &Row| {
        [design.salt().map_or(&[][..], |salt| salt.prefix_of(&row.key)), &row.key].concat()
    };
    let key = stored(first);
    let [Ok(first), Ok(last)] = [&key, &stored(last)].map(|key| design.main().decode_row_key(key))
    else {
        return Ok(None);
    };

    // What both ends of the range start with is fixed.
    let hidden = design.salt().map_or(0, |salt| salt.width());
    let fixed = range.map_or(key.len(), |KeyRange { start, stop }| {
        let shared = start.iter().zip(stop).take_while(|(a, b)| a == b).count();
        hidden
            + if !start.is_empty() && *stop == KeyRange::prefix(start).stop {
                start.len()
            } else {
                shared
            }
    });
    let test = |field: &Field, sign: &str, record: &Record| {
        format!("{} {sign} {}", quoted(field.name()), literal(field, &record[field.index()]))
    };
    let (mut tests, mut tail) = (Vec::new(), String::new());
    for (segment, place) in design.main().row_key().cut(&key) {
        let Some(field) = segment.term.whole_field().map(|at| &design.fields()[at]) else {
            continue;
        };
        if place.end - segment.trailer.len() <= fixed {
            tests.push(test(field, "=", &first));
            continue;
        }
        let KeyRange { start, stop } = range.expect("a get fixes every part");
        let falls = first[field.index()].compare(&last[field.index()]).is_gt();
        let [low, high] = if falls { [&last, &first] } else { [&first, &last] };
        let is_bounded = |end: &[u8]| hidden + end.len() > place.start;
        if is_bounded(start) && is_bounded(stop) {
            tests.extend([test(field, ">=", low), test(field, "<=", high)]);
        } else if !start.is_empty() && stop.is_empty() {
            tests.push(test(field, if falls { "<=" } else { ">=" }, &first));
            tail = format!(" LIMIT {ASSUMED_LIMIT}");
        }
        if !tests.is_empty() {
            tail = format!(
                " ORDER BY {}{}{tail}",
                quoted(field.name()),
                if falls != reversed { " DESC" } else { "" }
            );
        }
        break;
    }
    let condition =
        if tests.is_empty() { String::new() } else { format!(" WHERE {}", tests.join(" AND ")) };
    Ok(Some(format!("SELECT * FROM {}{condition}{tail}", quoted(design.table().as_str()))))
}
