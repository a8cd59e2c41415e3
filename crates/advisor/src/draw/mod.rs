//! The pictures that the report and the console share, as HTML with inline SVG.
//!
//! They need [`STYLE`] and no script. Templates escape all text, so a user's stays text.

mod charts;

pub(crate) use charts::server_load;
pub use charts::{heat_map, legend};
use maud::{Markup, html};
use rowhouse_design::KeyOrder;
use rowhouse_design::parts::Segment;

use crate::labels::purpose;
use crate::words::{counted, whole};
use crate::{Finding, HeatMap, Level, QueryCost, Writes};

/// The style sheet, for light and dark screens.
pub const STYLE: &str = include_str!("style.css");

/// Sentences in which backquotes mark code.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

/// A short judgement, whose sign tells as much as its colour.
pub fn verdict(is_good: bool, text: &str) -> Markup {
    html! { span.verdict.good[is_good].bad[!is_good] { (text) } }
}

/// A figure with its name, and a remark on it.
pub fn figure(name: &str, value: &str, remark: &str) -> Markup {
    html! { div.figure { span.soft { (name) } strong { (value) } span.soft { (remark) } } }
}

/// What one key does to the writes and to each query.
pub fn outlook(
    title: &str,
    key: Markup,
    (writes, heat): (&Writes, &HeatMap),
    queries: &[QueryCost],
) -> Markup {
    let is_even = writes.hot_spot.is_none();
    html! {
        article.card.outlook {
            header { h3 { (title) } (verdict(is_even, if is_even { "No hot spot" } else { "Hot spot" })) }
            div { (key) }
            (heat_map(heat, "Writes"))
            (server_load(writes))
            div {
                @for (number, cost) in (1..).zip(queries) {
                    p.cost {
                        span.soft { "Query " (number) }
                        (verdict(cost.is_served(), &format!("reads {}", counted(cost.rows_read, "row"))))
                        span.soft { "for " (whole(cost.rows_needed)) " wanted, by " (cost.way()) }
                    }
                }
            }
        }
    }
}

/// The parts of a key side by side, each with its length and what it is for.
pub fn key_layout(order: &KeyOrder) -> Markup {
    let size = |segment: &Segment| match segment.width() {
        Some(width) => counted(width as f64, "byte"),
        None => "varying length".to_owned(),
    };
    html! {
        ol.layout {
            @for segment in order.segments() {
                li {
                    code { (segment.label) }
                    span.bytes {
                        @for _ in 0..segment.width().unwrap_or(3).min(16) { i {} }
                        @if segment.width().is_none_or(|width| width > 16) { "… " }
                        span { (size(segment)) }
                    }
                    span.soft { (purpose(segment)) }
                }
            }
        }
    }
}

/// Findings, each with its remedy.
pub fn findings(findings: &[Finding]) -> Markup {
    html! {
        @for finding in findings {
            div.finding.serious[finding.level > Level::Note] {
                p { strong { (finding.rule) } span.soft { " " (finding.level) " in " (finding.table) ": " } (prose(&finding.message)) "." }
                p { span.soft { "Remedy: " } (prose(&finding.remedy)) }
            }
        }
    }
}
