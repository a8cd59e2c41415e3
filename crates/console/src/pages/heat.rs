//! A table's live heat, its hottest rows, and its regions and families.

use maud::{Markup, html};
use rowhouse_advisor::draw::figure;
use rowhouse_advisor::traffic::{Flow, Traffic};
use rowhouse_advisor::words::{counted, percent, size, whole};
use rowhouse_advisor::{HeatMap, KeyLabels, draw};
use rowhouse_model::{Escaped, FamilyDescriptorExt, Region, Rights, TableDescriptor};
use rowhouse_table::Result;
use rowhouse_table::grants::Authority;
use rowhouse_types::{clipped, format_duration};

use super::parts::{bar, health, latencies, link, per_second, region_bytes, rows_link};
use super::{Visit, cure, frame, running};
use crate::history::TableHistory;

/// Of more regions than this, only the busiest are listed.
const REGIONS_SHOWN: usize = 50;

pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    page_under(visit, html! {})
}

pub(super) fn page_under(visit: Visit<'_>, panel: Markup) -> Result<Markup> {
    let state = visit.state;
    let table = visit.table()?;
    let name = &table.descriptor.name;
    let traffic = Traffic::of(state.service.db.as_ref(), name)?;
    let regions = state.source.regions(name)?;
    let findings = traffic.findings()?;
    let maps = traffic.heat_maps()?;
    let history = state.history.lock().of(name);
    let design = link("/design", &[("table", name.as_str())]);
    let bytes = size(regions.iter().map(region_bytes).sum());
    let owner = cure::owner(name, traffic.labels());
    let is_copy = traffic.labels().order().is_some_and(|(_, order)| order.name().is_some());
    let offers_cure = panel.0.is_empty()
        && !is_copy
        && findings.iter().flatten().any(|finding| finding.salt_cures)
        && visit.user.rights_on(&owner).contains(Rights::SCHEMA);
    let content = html! {
        (panel)
        div #live {
            (running::list(visit, Some(&owner)))
            div.figures {
                div.figure { span.soft { "Health" } strong { (health(state, findings.as_deref(), table.enabled)) } span.soft { "in the last ten minutes" } }
                (figure("Writes", &per_second(history.rate().writes), "rows a second"))
                (figure("Reads", &per_second(history.rate().reads), "rows a second"))
                (figure("Size", &bytes, &format!("in {}", counted(regions.len() as f64, "region"))))
            }
            (draw::findings(findings.as_deref().unwrap_or_default()))
            @if offers_cure { p { a.button href=(link("/cure", &[("table", name.as_str())])) { "Cure the hot spot…" } } }
            @if state.source.is_front() {
                p.soft { "A front samples no rows. The regions below show where the cluster's reads and writes go." }
            } @else if !state.has_heat {
                div.card.empty { h3 { "Heat sampling is off" } p.soft { "The server was started with " code { "--no-heat" } "." } }
            } @else if maps.iter().all(Option::is_none) {
                div.card.empty {
                    h3 { "No reads or writes in the last ten minutes" }
                    p.soft { "They are drawn here as clients make them. Bulk loads are not." }
                    p { a href=(design) { "See how the stored rows would fall on a cluster" } }
                }
            } @else {
                div.cards { @for (flow, map) in Flow::ALL.into_iter().zip(&maps) { (flow_card(name.as_str(), &traffic, flow, map.as_ref())) } }
                (draw::legend())
                p.soft.small {
                    "Keys run down, in bands of about equally many rows, and time runs to the right. "
                    "Hot spots are judged as if the regions were on up to ten servers. " a href=(design) { "Review the key" } "."
                }
            }
            div.cards { (latencies(&state.service.calls.latencies_of(if is_copy { name } else { &owner }))) }
            h2 { "Regions" }
            (region_table(name.as_str(), &regions, &history, traffic.labels()))
            h2 { "Families" }
            (families(&table.descriptor)?)
        }
    };
    Ok(frame::of_table(visit, name, traffic.labels(), content))
}

fn flow_card(table: &str, traffic: &Traffic<'_>, flow: Flow, map: Option<&HeatMap>) -> Markup {
    let hottest = traffic.hottest(flow);
    html! {
        section.card.flow id=(flow.name()) {
            h3 { @if flow == Flow::Writes { "Writes" } @else { "Reads" } }
            @if let Some(map) = map {
                (draw::heat_map(map, flow.name()))
                @if hottest.is_empty() { p.soft.small { "No single row stands out." } } @else {
                    table.hottest {
                        tr { th { "Hottest rows" } th.number colspan="2" { "Share of the " (flow.name()) } }
                        @for row in &hottest {
                            tr {
                                td { a href=(rows_link(table, &row.key)) { code { (clipped(&row.label, 80)) } } }
                                td { (bar(row.share / hottest[0].share.max(0.2))) }
                                td.number { (percent(row.share)) }
                            }
                        }
                    }
                }
            } @else {
                p.soft { "None in the last ten minutes." }
            }
        }
    }
}

fn region_table(
    table: &str,
    regions: &[Region],
    history: &TableHistory,
    labels: &KeyLabels,
) -> Markup {
    let starts: Vec<&[u8]> = regions.iter().map(|region| &region.range.start[..]).collect();
    let mut shown: Vec<_> = regions
        .iter()
        .zip(labels.places(&starts))
        .map(|(region, place)| (region, place, history.rate_of(region)))
        .collect();
    shown.sort_by(|a, b| b.2.total().total_cmp(&a.2.total()));
    shown.truncate(REGIONS_SHOWN);
    shown.sort_by_key(|(region, ..)| &region.range.start);
    let all: f64 = shown.iter().map(|(_, _, rate)| rate.total()).sum();
    html! {
        div.card.scroll { table {
            tr { th { "Starts at" } th.number { "Size" } th.number { "Writes/s" } th.number { "Reads/s" } th { "Share of the traffic" } }
            @for (region, place, rate) in &shown {
                tr {
                    td { a href=(rows_link(table, &region.range.start)) { code { (clipped(place, 80)) } } }
                    td.number { (size(region_bytes(region))) }
                    td.number { (per_second(rate.writes)) }
                    td.number { (per_second(rate.reads)) }
                    td { (bar(rate.total() / all.max(f64::EPSILON))) }
                }
            }
        } }
        @if shown.len() < regions.len() { p.soft.small { "These are the busiest of " (whole(regions.len() as f64)) ". " code { "rowhouse regions" } " lists all." } }
    }
}

fn families(table: &TableDescriptor) -> Result<Markup> {
    Ok(html! {
        div.card.scroll { table {
            tr { th { "Family" } th.number { "Versions" } th { "TTL" } th { "Compression" } th { "Bloom filter" } }
            @for family in table.families() {
                @let settings = family.settings()?;
                tr {
                    td { code { (Escaped(&family.name)) } }
                    td.number { (whole(settings.max_versions.into())) }
                    td { (settings.ttl_ms.map_or("none".to_owned(), format_duration)) }
                    td { (format!("{:?}", settings.compression).to_lowercase()) }
                    td { (format!("{:?}", settings.bloom).to_lowercase()) }
                }
            }
        } }
    })
}
