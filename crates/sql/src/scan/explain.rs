//! A plan in words, and as JSON.

use std::fmt;

use easy_ext::ext;
use rowhouse_design::parts::{Segment, Term};
use rowhouse_design::ranges::{Access, Handling};
use rowhouse_design::{Design, DesignExpiry, DesignExt, KeyOrder};
use rowhouse_model::{Escaped, KeyRange, TableName};
use rowhouse_table::Catalog;
use serde_json::json;

use super::Result;
use super::choice::MAX_TRIAL;
use super::estimate::{records_a_row, share_sampled};
use super::plan::Plan;
use super::reader::Reader;
use super::trial::{Outcome, try_plan};
use crate::statement::{Expr, Select};

/// How many ranges the words list. The JSON has them all.
const RANGES_SHOWN: usize = 6;

/// What a query would read, and why. It displays as plain words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The table that is read; if several period tables are, the name that they share.
    pub table: TableName,
    /// How its rows are reached.
    pub access: Access,
    /// The ranges, by table and in key order.
    pub ranges: Vec<(TableName, KeyRange)>,
    /// About how many rows would be read, if the store can tell.
    pub estimated_rows: Option<u64>,
    /// Each part of the key, with what the query makes of it.
    pub parts: Vec<(String, String)>,
    /// Sentences on period tables, columns, order, expiry and copies.
    pub notes: Vec<String>,
    /// The same for each further read, if the query has several.
    pub others: Vec<Explanation>,
}

impl Explanation {
    pub(crate) fn new(
        catalog: &Catalog,
        design: &Design,
        select: &Select,
        plan: &Plan,
    ) -> Result<Self> {
        let order = &design.orders()[plan.order];
        let tables = plan.ranges(design);
        let table =
            tables.keys().next().filter(|_| tables.len() == 1).unwrap_or(order.table()).clone();
        let mut notes = Vec::from_iter(periods(design, plan, &tables.keys().collect::<Vec<_>>()));
        let reader = Reader::new(catalog.view(), design, select, plan);
        notes.push(columns(&reader));
        notes.extend(
            reader.is_filtered.then(|| "The servers leave out rows that cannot match.".to_owned()),
        );
        notes.extend(plan.has_stale_copies.then(|| {
            "The copies are not used, since a write has not finished. If it was interrupted, run it \
             again, or run `rowhouse verify --repair`."
                .to_owned()
        }));
        notes.extend(
            plan.looks_up.then(|| {
                format!("Each record found is then fetched whole from {}.", design.table())
            }),
        );
        notes.extend(ordering(select, plan));
        notes.extend(design.ttl_ms().map(|ms| {
            format!("Records older than {} are left out.", rowhouse_types::format_duration(ms))
        }));
        for other in &plan.rejected {
            let rows = estimate(catalog, design, select, other)?
                .map_or(String::new(), |rows| format!(", about {}", count(rows, "row")));
            let lookups = if other.looks_up { ", and a look-up for each record" } else { "" };
            let name = design.orders()[other.order].table();
            let how = how(other.route.access, other.route.range_count());
            notes.push(format!("{name} would cost no less: {how}{rows}{lookups}."));
        }
        let ranges = tables
            .iter()
            .flat_map(|(table, ranges)| ranges.iter().map(|range| (table.clone(), range.clone())));
        let ranges: Vec<_> = ranges.collect();
        let parts = if ranges.is_empty() { Vec::new() } else { parts(order, select, plan) };
        Ok(Explanation {
            table,
            access: plan.route.access,
            ranges,
            estimated_rows: estimate(catalog, design, select, plan)?,
            parts,
            notes,
            others: Vec::new(),
        })
    }

    /// Of a query that makes these reads. `table` stands for the first if it makes none.
    pub(crate) fn of_all(mut reads: Vec<Explanation>, table: &TableName) -> Explanation {
        if reads.is_empty() {
            let (ranges, parts, notes, others) = Default::default();
            let (table, access) = (table.clone(), Access::Ranges);
            return Explanation {
                table,
                access,
                ranges,
                estimated_rows: Some(0),
                parts,
                notes,
                others,
            };
        }
        let others = reads.split_off(1);
        Explanation { others, ..reads.remove(0) }
    }
}

/// For Rowhouse's own crates.
#[ext(ExplanationExt)]
pub impl Explanation {
    /// The same as JSON, with keys in `\xNN` notation. An empty `stop` means no end.
    fn to_json(&self) -> serde_json::Value {
        let range = |(table, range): &(TableName, KeyRange)| json!({ "table": table.as_str(), "start": Escaped(&range.start).to_string(), "stop": Escaped(&range.stop).to_string() });
        let mut tables: Vec<&str> = self.ranges.iter().map(|(table, _)| table.as_str()).collect();
        tables.dedup();
        json!({
            "table": self.table.as_str(),
            "tables": tables,
            "access": self.access.name(),
            "ranges": self.ranges.iter().map(range).collect::<Vec<_>>(),
            "estimated_rows": self.estimated_rows,
            "parts": self.parts.iter().map(|(part, why)| json!({ "part": part, "handling": why })).collect::<Vec<_>>(),
            "notes": self.notes,
            "others": self.others.iter().map(|other| other.to_json()).collect::<Vec<_>>(),
        })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe(f)?;
        self.others.iter().try_for_each(|other| write!(f, "\n{other}"))
    }
}

impl Explanation {
    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.notes.is_empty() {
            return writeln!(f, "No table is read.");
        }
        write!(f, "Read {}: {}", self.table, how(self.access, self.ranges.len()))?;
        match self.estimated_rows {
            // Many short ranges are estimated by whole blocks, and may all fall within one.
            Some(0) if self.ranges.len() > 1 => write!(f, ", few rows")?,
            Some(rows) => write!(f, ", about {}", count(rows, "row"))?,
            None => {}
        }
        writeln!(f, ".")?;
        let width = self.parts.iter().map(|(part, _)| part.chars().count()).max().unwrap_or(0);
        self.parts.iter().try_for_each(|(part, why)| writeln!(f, "  {part:width$}  {why}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        if self.access == Access::Full || self.ranges.is_empty() {
            return Ok(());
        }
        writeln!(f, "{}:", if self.access == Access::Get { "Rows" } else { "Ranges" })?;
        for (table, range) in self.ranges.iter().take(RANGES_SHOWN) {
            let table = if *table == self.table { String::new() } else { format!("{table}  ") };
            let end = |key: &[u8], open: &str| {
                if key.is_empty() { open.to_owned() } else { Escaped(key).to_string() }
            };
            match self.access {
                Access::Get => writeln!(f, "  {table}{}", Escaped(&range.start))?,
                _ => writeln!(
                    f,
                    "  {table}{}  to  {}",
                    end(&range.start, "(the start)"),
                    end(&range.stop, "(the end)")
                )?,
            }
        }
        match self.ranges.len().saturating_sub(RANGES_SHOWN) {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more"),
        }
    }
}

fn count(n: u64, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

fn how(access: Access, ranges: usize) -> String {
    match access {
        _ if ranges == 0 => "nothing, since no stored record can match".to_owned(),
        Access::Get => count(ranges as u64, "get"),
        Access::Ranges => count(ranges as u64, "range"),
        Access::Skip => format!("a skip scan of {}", count(ranges as u64, "range")),
        Access::Full => "a full scan".to_owned(),
    }
}

fn estimate(
    catalog: &Catalog,
    design: &Design,
    select: &Select,
    plan: &Plan,
) -> Result<Option<u64>> {
    let store = catalog.view();
    let Some(mut rows) = plan.rows_in_ranges(store, design)? else { return Ok(None) };
    // Counts of rows do not tell what these read.
    let is_in_doubt = plan.route.skip_filter.is_some() || design.orders()[plan.order].is_wide();
    if is_in_doubt && !store.is_remote() {
        if let Outcome::Ended(stats) = try_plan(catalog, design, select, plan, MAX_TRIAL as u64) {
            return Ok(Some(stats.rows_read));
        }
        let share = share_sampled(store, design, plan)?.unwrap_or(1.0);
        rows = (rows as f64 * share * records_a_row(store, design, plan)?).max(MAX_TRIAL) as u64;
    }
    let merged =
        plan.route.stages.first().map_or(0, |streams| streams.len().saturating_sub(1) as u64);
    // If the key leaves part of the condition to be tested, there is no telling when a LIMIT is met.
    let parts = || design.orders()[plan.order].segments().zip(&plan.route.handling);
    let narrowed = |field| {
        parts().any(|(part, how)| {
            *how <= Handling::Sought && part.term.fields().any(|own| own == field)
        })
    };
    let tests_more = |filter: &Expr| {
        filter.any(&mut |part| matches!(part, Expr::Column(field) if !narrowed(*field)))
    };
    let enough = plan.enough.filter(|_| !select.filter.as_ref().is_some_and(tests_more));
    Ok(Some(enough.map_or(rows, |enough| rows.min(enough.saturating_add(merged)))))
}

fn parts(order: &KeyOrder, select: &Select, plan: &Plan) -> Vec<(String, String)> {
    let is_asked = |field| {
        select.filter.iter().any(|filter| filter.any(&mut |part| *part == Expr::Column(field)))
    };
    let row_parts = order.row_key().segments().len();
    let mut loose: Option<&str> = None;
    let mut parts = Vec::new();
    for (index, (segment, handling)) in order.segments().zip(&plan.route.handling).enumerate() {
        let bar = if index == row_parts { "| " } else { "" };
        loose = loose.filter(|_| index != row_parts);
        let why = match (handling, loose, segment.term.fields().any(is_asked)) {
            (Handling::Open, Some(earlier), true) => {
                format!("tested on each row, since {earlier} before it is not fixed")
            }
            (Handling::Open, None, true) => "cannot be narrowed by this condition".to_owned(),
            _ => part(segment, *handling),
        };
        loose = loose.or((*handling >= Handling::Bounded).then_some(&segment.label));
        parts.push((format!("{bar}{}", segment.label), why));
    }
    parts
}

fn part(segment: &Segment, handling: Handling) -> String {
    let hashed =
        segment.term.buckets().is_some() || matches!(segment.term.innermost(), Term::Digest(..));
    match handling {
        _ if matches!(segment.term, Term::Literal(_)) => "the same in every key".to_owned(),
        Handling::Fixed(0 | 1) if hashed => "computed from the condition".to_owned(),
        Handling::Fixed(0 | 1) => "fixed to one value".to_owned(),
        Handling::Fixed(n) if hashed => format!("computed for each of {n} cases of the condition"),
        Handling::Fixed(n) => format!("fixed to each of {n} values in turn"),
        Handling::Enumerated(n) if hashed => format!("not known, so each of {n} is read"),
        Handling::Enumerated(n) => format!("not given, so each of its {n} values is tried"),
        Handling::Bounded => "limited to a range by the condition".to_owned(),
        Handling::Sought => "limited by the condition: the scan seeks to it".to_owned(),
        Handling::Skipped => {
            "not given: the scan seeks from each of its values to the next".to_owned()
        }
        Handling::Open => "any value".to_owned(),
    }
}

fn periods(design: &Design, plan: &Plan, tables: &[&TableName]) -> Option<String> {
    design.table_per()?;
    let which = match tables {
        [] | [_] => String::new(),
        [first, .., last] => format!(", from {first} to {last}"),
    };
    Some(format!("Period tables: {} of {}{which}.", tables.len(), plan.periods))
}

fn columns(reader: &Reader<'_>) -> String {
    let selected = &reader.selection.columns;
    let families = selected.keys().map(|family| Escaped(family).to_string());
    let all = reader.order.families().len();
    let named = selected.iter().flat_map(|(family, qualifiers)| {
        qualifiers
            .iter()
            .filter(|name| !name.is_empty())
            .map(move |name| format!("{}:{}", Escaped(family), String::from_utf8_lossy(name)))
    });
    let named: Vec<String> = named.collect();
    match (reader.order.is_wide(), selected.len()) {
        (_, 0) => "Columns: all, since other programs write to this table.".to_owned(),
        (true, read) => {
            format!("Families: {} ({read} of {all}).", families.collect::<Vec<_>>().join(", "))
        }
        (false, _) if named.is_empty() => {
            "Columns: none, since the key holds all that is needed.".to_owned()
        }
        (false, read) if all > 1 => {
            format!("Columns: {} ({read} of {all} families).", named.join(", "))
        }
        (false, _) => format!("Columns: {}.", named.join(", ")),
    }
}

fn ordering(select: &Select, plan: &Plan) -> Option<String> {
    let Some(sorted) = &plan.route.sorted else {
        let what = if select.grouping.is_some() { "groups" } else { "rows" };
        return (!select.order.is_empty()).then(|| {
            format!("Order: not the key's, so the {what} are sorted after all are read.")
        });
    };
    let streams = plan.route.stages.iter().map(Vec::len).max().unwrap_or(0);
    let mut steps = vec!["from the key".to_owned()];
    steps.extend(sorted.reversed.then(|| "read backwards".to_owned()));
    steps.extend((streams > 1).then(|| format!("merging {streams} streams")));
    steps.extend((!sorted.complete).then(|| match sorted.unmet_period() {
        Some(period) => format!("sorting within each {}", period.name()),
        None => "sorting the rows that it ties".to_owned(),
    }));
    steps
        .extend(plan.enough.map(|enough| format!("stopping at {}", count(enough, "matching row"))));
    Some(format!("Order: {}.", steps.join(", ")))
}
