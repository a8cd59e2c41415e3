//! The advisor's report: one page with no script, which loads nothing.

mod text;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rowhouse_design::DesignExt;
use rowhouse_types::clipped;

use crate::advice::{Advice, Ranked};
use crate::draw::{self, prose};
use crate::words::{counted, percent, whole};

impl Advice {
    /// The report: one HTML page that needs no network.
    pub fn to_html(&self) -> String {
        let title = format!("A row key for {}", self.winner().design.table());
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (title) }
                    style { (PreEscaped(draw::STYLE)) }
                }
                body { main { h1 { (title) } (answer(self)) (comparison(self)) (details(self)) } }
            }
        };
        page.into_string()
    }
}

fn answer(advice: &Advice) -> Markup {
    let design = &advice.winner().design;
    html! {
        p.soft {
            "Rowhouse replayed " (counted(advice.records as f64, "record")) " on "
            (counted(advice.servers as f64, "simulated server")) ", and advises this key:"
        }
        (draw::key_layout(design.main()))
        @if let Some(period) = &design.draft().table_per { p { "There is a table for each " code { (period) } "." } }
        @for copy in design.copies() {
            p { "A copy, " code { (copy.table()) } ", holds the same records under " code { (copy.key_text()) } "." }
        }
    }
}

/// The winner between the two keys that come to mind first.
fn comparison(advice: &Advice) -> Markup {
    let (before, after) = advice.baselines.split_at(advice.baselines.len().min(1));
    html! {
        h2 { "What it does, beside the obvious keys" }
        p {
            "A table is sorted by its key and cut into ranges, each on one server. If keys that are written "
            "together also sort together, one server does all the work: a " em { "hot spot" } ". A computed "
            "number in front, a " em { "salt" } " or " em { "bucket" } ", deals them out, but a query is only "
            "cheap if its rows lie together. In each map, time runs to the right and the key ranges run down."
        }
        (draw::legend())
        div.cards { @for ranked in before.iter().chain([advice.winner()]).chain(after) { (outlook(ranked)) } }
        h2 { "The queries" }
        p.soft { "Each figure above is the mean of the rows read by queries like these, with values drawn from the sample." }
        div.card.scroll { table {
            tr { th { "Query" } th { "Statement" } th.number { "Weight" } th { "Reads" } }
            @let winner = advice.winner();
            @for ((number, query), cost) in (1..).zip(&winner.design.draft().queries).zip(&winner.forecast.queries) {
                tr { td { (number) } td { code { (query.sql) } } td.number { (query.weight) } td { (cost.table) } }
            }
        } }
    }
}

fn outlook(ranked: &Ranked) -> Markup {
    let design = &ranked.design;
    let tables = &ranked.forecast.tables;
    let keys = html! {
        code { (design.draft().key) }
        @if let Some(period) = &design.draft().table_per { p.soft.small { "A table for each " code { (period) } } }
        @for (copy, table) in design.draft().copies.iter().zip(&tables[1..]) {
            p.soft.small { "With a copy under " code { (copy.key) } (format!(", at {:.1}×", table.writes.peak())) }
        }
    };
    draw::outlook(
        ranked.title,
        keys,
        (&tables[0].writes, &tables[0].heat),
        &ranked.forecast.queries,
    )
}

fn details(advice: &Advice) -> Markup {
    let winner = advice.winner();
    let others = &advice.ranking[1..];
    html! {
        h2 { "Why this key" }
        ul {
            li {
                "Of all the keys tried, it has the lowest cost in rows read, uneven writes and bytes together. A record takes "
                (whole(winner.forecast.record_bytes())) " bytes before compression, and a key " (whole(winner.forecast.tables[0].key_bytes)) "."
            }
            @for reason in advice.merits.iter().chain(&advice.trade_offs) { li { (prose(reason)) } }
        }
        @for (copy, table) in winner.design.copies().iter().zip(&winner.forecast.tables[1..]) {
            h2 { "The copy " (copy.table()) }
            (draw::key_layout(copy))
            div.cards { (draw::outlook("Its writes", html! { code { (copy.key_text()) } }, (&table.writes, &table.heat), &[])) }
        }
        @if !others.is_empty() {
            h2 { "The next best" }
            div.cards { @for ranked in others { (outlook(ranked)) } }
        }
        h2 { "The sample" }
        ul { @for note in &advice.notes { li { (prose(note)) } } }
        (profile(advice))
        h2 { "The design file" }
        div.card { pre { (advice.to_toml()) } }
    }
}

fn profile(advice: &Advice) -> Markup {
    html! {
        div.card.scroll { table {
            tr {
                th { "Field" } th { "Type" } th.number { "Distinct values" } th.number { "Missing" }
                th { "Commonest value" } th { "Rises with time" } th { "Shared prefix" }
            }
            @for (field, own) in advice.winner().design.fields().iter().zip(&advice.profile) {
                @let (value, share) = &own.heaviest;
                tr {
                    td { (field.name()) }
                    td { (field.ty()) }
                    td.number { (if own.distinct < crate::profile::LOWEST_HASHES as u64 { whole } else { crate::words::about }(own.distinct as f64)) }
                    td.number { (percent(own.missing)) }
                    td {
                        @if value.is_empty() { "(missing)" } @else { code { (clipped(value, 30)) } }
                        span.soft { " " (percent(*share)) }
                    }
                    td { @if own.rises { "yes" } }
                    td { code { (clipped(&own.shared_prefix, 30)) } }
                }
            }
        } }
    }
}
