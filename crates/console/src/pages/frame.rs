//! What surrounds every page.

use maud::{DOCTYPE, Markup, html};
use rowhouse_advisor::KeyLabels;
use rowhouse_model::TableName;
use rowhouse_table::Error;

use super::Visit;
use super::parts::{failure, link};

/// A page with the id `live` in it is fetched again every few seconds.
pub(super) fn page(visit: Visit<'_>, title: &str, content: Markup) -> Markup {
    let is_query = visit.request.uri.path() == "/query" && visit.parameter("table").is_empty();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Rowhouse" }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
                script src="/console.js" defer {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header.bar { nav aria-label="Console" {
                    span.brand { img src="/icon.svg" alt="" width="22" height="22"; "Rowhouse" }
                    a href="/" aria-current=[(!is_query).then_some("page")] { "Tables" }
                    a href="/query" aria-current=[is_query.then_some("page")] { "Query" }
                    a href="/metrics" { "Metrics" }
                    span.soft.mode { @if visit.state.takes_writes { "Writes allowed" } @else { "Read only" } }
                    button #pause type="button" aria-pressed="false" hidden { "Pause" }
                } }
                div #lost role="status" hidden { "The server does not answer. What you see is old." }
                main #content { (content) }
            }
        }
    }
}

/// A page about one table, under the tabs that lead to its others.
pub(super) fn of_table(
    visit: Visit<'_>,
    table: &TableName,
    labels: &KeyLabels,
    content: Markup,
) -> Markup {
    let tabs = [("/heat", "Heat"), ("/rows", "Rows"), ("/query", "Query"), ("/design", "Design")];
    let heading = html! {
        div.title {
            h1 { (table) }
            @match labels.order() {
                Some((_, order)) => code.soft { (order.key_text()) },
                None => span.soft {
                    "No design: its keys are shown as bytes"
                    @if let Ok(Some(key)) = visit.state.service.db.as_ref().salt_without_design(table) { ". They are " code { (key) } }
                },
            }
        }
        nav.tabs aria-label="Table" {
            @for (path, name) in tabs {
                a href=(link(path, &[("table", table.as_str())])) aria-current=[(visit.request.uri.path() == path).then_some("page")] { (name) }
            }
        }
    };
    page(visit, table.as_str(), html! { (heading) (content) })
}

pub(super) fn failed(visit: Visit<'_>, error: &Error) -> Markup {
    page(
        visit,
        "Not shown",
        html! { h1 { "This cannot be shown" } (failure(error)) p { a href="/" { "All tables" } } },
    )
}
