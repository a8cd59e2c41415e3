//! The query box: a statement's plan, where it reads, what that costs, and its rows.

use maud::{Markup, html};
use rowhouse_advisor::KeyLabels;
use rowhouse_advisor::draw::figure;
use rowhouse_advisor::traffic::shares_before;
use rowhouse_advisor::words::{counted, whole};
use rowhouse_model::{Bytes, KeyRange};
use rowhouse_service::Database;
use rowhouse_sql::{Explanation, Kind, Statement};
use rowhouse_table::{Error, Result, TableErrorExt};

use super::parts::job_buttons;
use super::{Visit, frame, result};

const MAX_RANGES_DRAWN: usize = 512;
const MAX_REGIONS_DRAWN: usize = 64;

pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    let form = |table: Option<String>| {
        let sql = Some(visit.parameter("sql")).filter(|sql| !sql.is_empty());
        let example = table
            .map(|table| format!("SELECT * FROM {} LIMIT 20", rowhouse_design::quote_name(&table)));
        html! {
            form #job action="/query" autocomplete="off" {
                label {
                    "SQL, on a table with a design. Ctrl+Enter runs it"
                    textarea name="sql" rows="3" required autofocus spellcheck="false"
                        placeholder="SELECT * FROM calls WHERE caller = 42 ORDER BY time DESC LIMIT 10" { (sql.or(example).unwrap_or_default()) }
                }
                (job_buttons("Run", html! {}))
            }
            div #outcome {}
        }
    };
    if visit.parameter("table").is_empty() {
        return Ok(frame::page(visit, "Query", html! { h1 { "Query" } (form(None)) }));
    }
    let name = visit.table()?.descriptor.name;
    let labels = KeyLabels::of(visit.state.service.db.as_ref(), &name)?;
    let table = labels.order().map(|(design, _)| design.table().to_string());
    Ok(frame::of_table(visit, &name, &labels, form(table)))
}

fn writes(statement: &Statement) -> bool {
    statement.kind() != Kind::Select && !statement.is_explain()
}

fn statement(visit: Visit<'_>) -> Result<Statement> {
    let script = visit.parameter("sql");
    let [sql] = Statement::split(&script)[..] else {
        let help = "`rowhouse query --file` runs several";
        return Err(Error::refused("the box takes exactly one statement", help));
    };
    Ok(Statement::parse(sql.trim())?)
}

pub(super) fn run(visit: Visit<'_>, db: &Database) -> Result<Markup> {
    let mut statement = statement(visit)?;
    if writes(&statement) {
        return write(visit, db, &statement);
    }
    // This parses only if there was no LIMIT. The last row tells that there are more.
    let limited =
        Statement::parse(&format!("{}\nLIMIT {}", statement.text(), result::MAX_ROWS + 1));
    if let Some(limited) = limited.ok().filter(|_| !statement.is_explain()) {
        // A fault is shown in the text as it was typed.
        db.query(&statement)?;
        statement = limited;
    }
    let query = db.query(&statement)?;
    let plan = query.explain()?;
    let plan =
        html! { (key_space(db, &plan)?) section.card { h3 { "The plan" } pre.plan { (plan) } } };
    if statement.is_explain() { Ok(plan) } else { Ok(html! { (result::table(&query)?) (plan) }) }
}

/// All rows, however many the page shows.
pub(super) fn csv(visit: Visit<'_>, db: &Database) -> Result<String> {
    result::csv(&db.query(&statement(visit)?)?, db.resources())
}

fn write(visit: Visit<'_>, db: &Database, statement: &Statement) -> Result<Markup> {
    visit.state.check_takes_writes()?;
    // Neither a reload nor a link may write.
    if !visit.parameter("unasked").is_empty() {
        return Ok(
            html! { p.soft { "This statement writes, so it runs only when you press Run." } },
        );
    }
    if statement.returns_rows() {
        return Err(Error::refused(
            "the console shows no RETURNING",
            "leave it out, or use `rowhouse query`",
        ));
    }
    let counts = db.execute(statement)?;
    let figures = [
        ("Added", counts.added),
        ("Replaced", counts.replaced),
        ("Unchanged", counts.unchanged),
        ("Already expired", counts.expired),
        ("Deleted", counts.deleted),
    ];
    Ok(
        html! { div.figures { @for (name, count) in figures { (figure(name, &whole(count as f64), "")) } } },
    )
}

/// The ranges of the plan's first table, on a line along which that table's rows lie evenly.
fn key_space(db: &Database, plan: &Explanation) -> Result<Markup> {
    let Some((table, _)) = plan.ranges.first() else { return Ok(html! {}) };
    let ranges: Vec<&KeyRange> =
        plan.ranges.iter().filter(|(own, _)| own == table).map(|(_, range)| range).collect();
    let drawn: Vec<&KeyRange> =
        ranges.iter().copied().step_by(ranges.len().div_ceil(MAX_RANGES_DRAWN)).collect();
    let regions = db.store().regions(table)?;
    let starts = regions.iter().skip(1).map(|region| &region.range.start);
    let borders = starts.filter(|_| regions.len() <= MAX_REGIONS_DRAWN);
    let ends = drawn.iter().flat_map(|range| [&range.start, &range.stop]);
    let mut keys: Vec<Bytes> = ends.chain(borders.clone()).cloned().collect();
    keys.sort_unstable();
    keys.dedup();
    let shares = shares_before(&**db.store(), table, &keys)?;
    let place = |key: &Bytes| keys.binary_search(key).map_or(0.0, |index| 1000.0 * shares[index]);
    let span = |range: &KeyRange| {
        (place(&range.start), if range.stop.is_empty() { 1000.0 } else { place(&range.stop) })
    };
    Ok(html! {
        section.card {
            h3 { "Where it reads " (table) }
            svg.space viewBox="-2 0 1004 10" preserveAspectRatio="none" role="img" aria-label="The ranges in the key space" {
                rect.few y="2" width="1000" height="6" {}
                @for border in borders { path d=(format!("M{:.1} 2v6", place(border))) {} }
                @for (from, to) in drawn.iter().map(|range| span(range)) {
                    rect.range x=(format!("{from:.1}")) width=(format!("{:.1}", (to - from).max(1.5))) height="10" {}
                }
            }
            p.soft.small {
                "From the table's first row to its last, over " (counted(regions.len() as f64, "region")) ". The marks are "
                @if drawn.len() < ranges.len() { "some of " } "the " (counted(ranges.len() as f64, "range")) " of the plan."
            }
        }
    })
}
