//! The first page: every table, and whether it is healthy.

use std::time::{Duration, UNIX_EPOCH};

use maud::{Markup, html};
use rowhouse_advisor::Finding;
use rowhouse_advisor::draw::{figure, prose};
use rowhouse_advisor::traffic::{Rate, Traffic};
use rowhouse_advisor::words::{percent, size, utc, whole};
use rowhouse_engine::{Counters, EngineExt, TableOutline};
use rowhouse_model::TableName;
use rowhouse_service::{Calls, UserStore};
use rowhouse_table::Result;

use super::parts::{duration, health, latencies, link, per_second, region_bytes, sparkline};
use super::{Visit, frame, running};
use crate::history::TableHistory;
use crate::state::State;

struct Line {
    outline: TableOutline,
    history: TableHistory,
    /// A table that cannot be read does not hide the others.
    facts: Result<Facts>,
}

struct Facts {
    key: Option<String>,
    bytes: u64,
    findings: Option<Vec<Finding>>,
}

fn facts(state: &State, table: &TableName) -> Result<Facts> {
    let traffic = Traffic::of(state.service.db.as_ref(), table)?;
    Ok(Facts {
        key: match traffic.labels().order() {
            Some((_, order)) => Some(order.key_text().to_owned()),
            None => state.service.db.as_ref().salt_without_design(table)?,
        },
        bytes: state.source.regions(table)?.iter().map(region_bytes).sum(),
        findings: traffic.findings()?,
    })
}

pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    let state = visit.state;
    let line = |outline: TableOutline| {
        let name = &outline.info.descriptor.name;
        let history = state.history.lock().of(name);
        Line { history, facts: facts(state, name), outline }
    };
    let lines: Vec<Line> = state.outline_for(visit.user).into_iter().map(line).collect();
    let content = html! {
        h1 { "Tables" }
        div #live {
            @if let Err(error) = state.source.check_health() {
                div.finding.serious { p { strong { "Writes are refused" } } p { (error) } }
            }
            (figures(state, &lines))
            (running::list(visit, None))
            @if lines.is_empty() { (welcome()) } @else { (tables(state, &lines)) }
            div.cards { (latencies(&state.service.calls.latencies())) (slow_calls(&state.service.calls, visit.user)) }
        }
    };
    Ok(frame::page(visit, "Tables", content))
}

fn figures(state: &State, lines: &[Line]) -> Markup {
    let rate = lines.iter().map(|line| line.history.rate()).sum::<Rate>();
    let hits = |own: &Counters| match own.cache_hits + own.cache_misses {
        0 => "no block has been read yet".to_owned(),
        all => {
            format!("has had {} of the blocks", percent(own.cache_hits as f64 / all as f64))
        }
    };
    html! {
        div.figures {
            (figure("Writes", &per_second(rate.writes), "rows a second"))
            (figure("Reads", &per_second(rate.reads), "rows a second"))
            @if let Some(own) = state.source.engine().map(EngineExt::counters) {
            (figure("In files", &size(own.file_bytes), &format!("and {} in memtables", size(own.memtable_bytes))))
            (figure("Cache", &size(own.cache_bytes), &hits(&own)))
            (figure("Write stalls", &whole(own.stalls as f64), &format!("{} in all", duration(Duration::from_micros(own.stalled_micros)))))
            }
        }
    }
}

fn tables(state: &State, lines: &[Line]) -> Markup {
    html! {
        div.card.scroll { table.tables {
            tr {
                th { "Table and key" } th { "Health" } th { "Last three minutes" } th.number { "Writes/s" }
                th.number { "Reads/s" } th.number { "Regions" } th.number { "Size" }
            }
            @for Line { outline, history, facts } in lines {
                @let name = outline.info.descriptor.name.as_str();
                tr {
                    td {
                        a href=(link("/heat", &[("table", name)])) { strong { (name) } }
                        br;
                        @match facts {
                            Ok(Facts { key: Some(key), .. }) => code.soft { (key) },
                            Ok(_) => span.soft { "No design" },
                            Err(error) => span.bad { (prose(&error.to_string())) },
                        }
                    }
                    td { @if let Ok(facts) = facts { (health(state, facts.findings.as_deref(), outline.info.enabled)) } }
                    td { (sparkline(&history.steps)) }
                    td.number { (per_second(history.rate().writes)) }
                    td.number { (per_second(history.rate().reads)) }
                    td.number { (whole(outline.regions.len() as f64)) }
                    td.number { @if let Ok(facts) = facts { (size(facts.bytes)) } }
                }
            }
        } }
    }
}

fn welcome() -> Markup {
    html! {
        div.card.empty {
            h3 { "There are no tables yet" }
            p.soft { "Create one with any HBase client, or load a file into the server's folder. It shows here at once." }
            pre { "rowhouse load calls.csv --key 'bucket(16, caller), caller, desc(time)'" }
        }
    }
}

fn slow_calls(calls: &Calls, user: &UserStore) -> Markup {
    let slow = calls.slow_for(user);
    html! {
        section.card {
            h3 { "The last slow calls" }
            @if slow.is_empty() { p.soft { "None has taken " (duration(calls.slow_from)) " or more." } } @else {
                div.scroll { table {
                    tr { th { "Ended, UTC" } th.number { "Took" } th { "Call" } }
                    @for call in slow {
                        @let seconds = call.ended.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                        tr { td.time { (utc(seconds as i64 * 1000)) } td.number { (duration(call.took)) } td { (call.protocol) " " code { (call.what) } } }
                    }
                } }
            }
        }
    }
}
