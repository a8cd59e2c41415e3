//! Advice as text: for the terminal, and as the comments of a design file.

use std::fmt;

use rowhouse_design::DesignExt;
use rowhouse_types::clipped;

use crate::advice::{Advice, Ranked};
use crate::labels::purpose;
use crate::words::{about, counted, percent, roughly, whole};

impl Advice {
    /// The winner as a design file, with comments that say why.
    pub fn to_toml(&self) -> String {
        let winner = self.winner();
        let comment = |text: &str| format!("# {}\n", clipped(text, 400));
        let mut toml = comment(&format!(
            "Advised from {} for {}.",
            counted(self.records as f64, "record"),
            counted(self.servers as f64, "server")
        ));
        toml.extend(
            reasons(winner)
                .iter()
                .chain([&self.identity])
                .chain(&self.merits)
                .chain(&self.trade_offs)
                .chain(&self.notes)
                .map(|text| comment(text)),
        );
        toml.push('\n');
        for line in winner.design.draft().to_toml().lines() {
            if line.starts_with("key = ") && !toml.contains("\n[fields]") {
                let order = winner.design.main();
                toml.extend(
                    order.segments().map(|segment| {
                        comment(&format!("{}: {}", segment.label, purpose(segment)))
                    }),
                );
            }
            toml.extend([line, "\n"]);
        }
        toml
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} on {}.",
            counted(self.records as f64, "record"),
            counted(self.servers as f64, "server")
        )?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        for (number, query) in (1..).zip(&self.queries) {
            writeln!(f, "Query {number}, weight {}: {}", query.weight, clipped(&query.sql, 200))?;
        }
        for (place, ranked) in self.ranking.iter().chain(&self.baselines).enumerate() {
            writeln!(f, "\n{}: {}", ranked.title, ranked.design.draft().key)?;
            ranked
                .design
                .draft()
                .table_per
                .iter()
                .try_for_each(|period| writeln!(f, "   a table for each {period}"))?;
            ranked
                .design
                .draft()
                .copies
                .iter()
                .try_for_each(|copy| writeln!(f, "   copy {}: {}", copy.name, copy.key))?;
            reasons(ranked).iter().try_for_each(|reason| writeln!(f, "   {reason}"))?;
            if place == 0 {
                writeln!(f, "   {}", self.identity)?;
                self.merits
                    .iter()
                    .chain(&self.trade_offs)
                    .try_for_each(|text| writeln!(f, "   {text}"))?;
            } else if place < self.ranking.len() {
                writeln!(f, "   In all it costs {:.2} times as much as the first.", ranked.cost)?;
            }
            if place == 0 || place == self.ranking.len() {
                write!(f, "\n{}", ranked.forecast.tables[0].heat)?;
            }
        }
        Ok(())
    }
}

fn reasons(ranked: &Ranked) -> Vec<String> {
    let forecast = &ranked.forecast;
    let verdict = match forecast.has_hot_spot() {
        true if forecast.is_calm => "uneven, which does no harm at this rate",
        true => "a hot spot",
        false => "no hot spot",
    };
    let largest = forecast.tables.iter().map(|table| table.largest_region()).fold(0.0, f64::max);
    let mut reasons = vec![format!(
        "Writes: {verdict}. The busiest server takes {:.1} times its share, and the largest region holds {}.",
        forecast.peak(),
        percent(largest)
    )];
    for (number, cost) in (1..).zip(&forecast.queries) {
        let read = roughly(cost.rows_read, "row");
        let needed = about(cost.rows_needed);
        reasons.push(format!(
            "Query {number}: reads {read} for {needed} wanted, by {} of {}.",
            cost.way(),
            cost.table
        ));
    }
    let key_bytes = whole(forecast.tables[0].key_bytes);
    reasons.push(format!(
        "Storage: {} bytes a record before compression, with a key of {key_bytes}.",
        whole(forecast.record_bytes())
    ));
    reasons
}
