//! A result's numbers over its time column.

use std::collections::BTreeMap;

use maud::{Markup, html};
use rowhouse_advisor::words::{utc, whole};
use rowhouse_sql::ResultColumn;
use rowhouse_types::{Type, Value, clipped};

use super::result::is_number;

/// The style sheet has a colour for each.
const MOST_LINES: usize = 6;

/// A line for each column of numbers, and for each value of the first column of text.
pub(super) struct Chart<'a> {
    columns: &'a [ResultColumn],
    time: usize,
    group: Option<usize>,
    lines: BTreeMap<String, Vec<(i64, f64)>>,
    has_more: bool,
}

impl<'a> Chart<'a> {
    pub(super) fn of(columns: &'a [ResultColumn]) -> Option<Self> {
        let time = columns.iter().position(|column| column.ty.is_some_and(|ty| ty.is_time()))?;
        let group = columns.iter().position(|column| column.ty == Some(Type::Text));
        Some(Self { columns, time, group, lines: BTreeMap::new(), has_more: false })
    }

    pub(super) fn add(&mut self, row: &[Value<'_>]) {
        let time = match &row[self.time] {
            Value::Date(days) => i64::from(*days) * 86_400_000,
            Value::DateTime(millis) => *millis,
            Value::FineDateTime(time) => time.millis(),
            _ => return,
        };
        let text = |at: usize| row[at].display(&self.columns[at].zone).to_string();
        let group =
            self.group.map(|at| format!(" of {}", clipped(&text(at), 40))).unwrap_or_default();
        // A column with no declared type, such as a sum, may hold numbers too.
        let may_count = |&at: &usize| is_number(&self.columns[at]) || self.columns[at].ty.is_none();
        for at in (0..row.len()).filter(may_count) {
            let Some(number) = text(at).parse().ok().filter(|it: &f64| it.is_finite()) else {
                continue;
            };
            let name = format!("{}{group}", self.columns[at].name);
            match self.lines.len() < MOST_LINES || self.lines.contains_key(&name) {
                true => self.lines.entry(name).or_default().push((time, number)),
                false => self.has_more = true,
            }
        }
    }

    /// `None` if there is no line to draw.
    pub(super) fn draw(mut self) -> Option<Markup> {
        self.lines.values_mut().for_each(|line| line.sort_by_key(|point| point.0));
        let points = || self.lines.values().flatten();
        let first = points().map(|point| point.0).min()?;
        let last = points().map(|point| point.0).max().filter(|&last| last > first)?;
        let low = points().map(|point| point.1).fold(0.0, f64::min);
        let high = points().map(|point| point.1).fold(0.0, f64::max);
        let place = |&(time, number): &(i64, f64)| {
            let x = (time as f64 - first as f64) / (last as f64 - first as f64);
            format!(
                "{:.1},{:.1} ",
                1000.0 * x,
                100.0 * (high - number) / (high - low).max(f64::MIN_POSITIVE)
            )
        };
        let label = |number: f64| {
            if number >= 100.0 { whole(number) } else { ((number * 1e3).round() / 1e3).to_string() }
        };
        Some(html! {
            figure.card {
                div.axis { span { (label(high)) } span { (label(low)) } }
                svg viewBox="0 -2 1000 104" preserveAspectRatio="none" role="img" aria-label={ "The numbers by " (self.columns[self.time].name) } {
                    @for line in self.lines.values() { polyline points=(String::from_iter(line.iter().map(place))) {} }
                }
                figcaption { span { (utc(first)) } span { (utc(last)) " UTC" } }
                p.keys { @for name in self.lines.keys() { span { (name) } } @if self.has_more { "and more, which are not drawn" } }
            }
        })
    }
}
