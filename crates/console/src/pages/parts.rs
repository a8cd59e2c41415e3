//! Small things that several pages show.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use maud::{Markup, html};
use rowhouse_advisor::Finding;
use rowhouse_advisor::draw::{prose, verdict};
use rowhouse_advisor::traffic::Rate;
use rowhouse_advisor::words::whole;
use rowhouse_model::{Escaped, Region};
use rowhouse_service::Latencies;
use rowhouse_table::Error;

use crate::history::STEPS;
use crate::state::State;

pub(super) fn link(path: &str, parameters: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    format!("{path}?{query}")
}

/// To the row browser, from this key on.
pub(super) fn rows_link(table: &str, start: &[u8]) -> String {
    link("/rows", &[("table", table), ("start", &Escaped(start).to_string())])
}

/// What went wrong, where, and how to mend it.
pub(super) fn failure(error: &Error) -> Markup {
    let other = error.to_string();
    let (message, help, place) = match error {
        Error::Sql(error) => (error.message(), error.help(), marked(error.text(), error.span())),
        Error::Design(error) => (error.message(), error.help(), marked(error.text(), error.span())),
        Error::Refused(refusal) => (refusal.message(), Some(refusal.help()), None),
        _ => (&*other, None, None),
    };
    html! {
        div.finding.serious role="alert" {
            p { strong { "Error: " } (prose(message)) }
            @if let Some(place) = place { (place) }
            @if let Some(help) = help { p.soft { "Help: " (prose(help)) } }
        }
    }
}

/// The lines of `text` that hold `span`, with that marked.
fn marked(text: &str, span: Option<Range<usize>>) -> Option<Markup> {
    let span = span?;
    let before = text.get(..span.start)?.rsplit('\n').next()?;
    let after = text.get(span.end..)?.split('\n').next()?;
    Some(html! { pre { (before) mark { (text.get(span)?) } (after) } })
}

/// The judgement on a table's traffic.
pub(super) fn health(state: &State, findings: Option<&[Finding]>, is_enabled: bool) -> Markup {
    match findings {
        _ if !is_enabled => html! { span.verdict.quiet { "Disabled" } },
        _ if !state.has_heat => html! { span.verdict.quiet { "Not sampled" } },
        None => html! { span.verdict.quiet { "Too few writes to judge" } },
        Some([]) => verdict(true, "No hot spot"),
        Some(_) => verdict(false, "Hot spot"),
    }
}

pub(super) fn region_bytes(region: &Region) -> u64 {
    region.file_bytes + region.memory_bytes
}

/// `0.5`, `1,200`
pub(super) fn per_second(rate: f64) -> String {
    if rate < 10.0 { ((rate * 10.0).round() / 10.0 + 0.0).to_string() } else { whole(rate) }
}

pub(super) fn latencies(all: &[Latencies]) -> Markup {
    html! {
        section.card.latencies {
            h3 { "Calls since the start" }
            @if all.is_empty() { p.soft { "No client has called yet." } } @else {
                div.scroll { table {
                    tr { th { "Kind" } th.number { "Calls" } th.number { "Half within" } th.number { "99% within" } }
                    @for calls in all {
                        tr {
                            td { (calls.name) }
                            td.number { (whole(calls.count() as f64)) }
                            @for share in [0.5, 0.99] { td.number { (calls.bound_of(share).map_or("longer".to_owned(), duration)) } }
                        }
                    }
                } }
            }
        }
    }
}

/// A text, and a button that saves it under this name.
pub(super) fn file(name: &str, text: &str, more_buttons: Markup) -> Markup {
    html! {
        div.card.file {
            pre { (text) }
            div.actions { button type="button" data-save=(name.replace(':', "_")) { "Download" } (more_buttons) }
        }
    }
}

pub(super) fn duration(time: Duration) -> String {
    match time.as_micros() {
        micros @ ..1000 => format!("{micros} µs"),
        micros @ ..100_000 => format!("{} ms", (micros / 100) as f64 / 10.0),
        micros @ ..1_000_000 => format!("{} ms", micros / 1000),
        _ => format!("{:.1} s", time.as_secs_f64()),
    }
}

/// Reads and writes together over the last few minutes.
pub(super) fn sparkline(steps: &VecDeque<Rate>) -> Markup {
    let top = steps.iter().map(|rate| rate.total()).fold(1.0, f64::max);
    let point = |(x, rate): (usize, &Rate)| format!("{x},{:.3} ", 1.0 - rate.total() / top);
    let first = STEPS - steps.len();
    let last = STEPS - 1;
    let points: String = (first..).zip(steps).map(point).collect();
    html! {
        svg.spark viewBox={ "0 -0.1 " (last) " 1.2" } preserveAspectRatio="none" aria-hidden="true" {
            polygon points={ (first) ",1 " (points) (last) ",1" } {}
            polyline points=(points) {}
        }
    }
}

/// A bar as long as `share`.
pub(super) fn bar(share: f64) -> Markup {
    html! {
        svg.share viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true" {
            rect.more width=(format!("{share:.3}")) height="1" {}
        }
    }
}

/// The buttons of a form that starts a job.
pub(super) fn job_buttons(action: &str, others: Markup) -> Markup {
    html! {
        div.actions {
            button.primary { (action) }
            (others)
            button #cancel type="button" hidden { "Cancel" }
            span #progress.soft role="status" {}
        }
        noscript { p.bad { "This form needs JavaScript." } }
    }
}
