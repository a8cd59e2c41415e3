//! The jobs and statements that are under way.

use std::time::Duration;

use maud::{Markup, html};
use rowhouse_advisor::words::{percent, whole};
use rowhouse_model::TableName;
use rowhouse_table::{Progress, Stage};

use super::Visit;
use super::parts::{bar, duration};

/// A statement that is younger would be gone before it could be read.
const YOUNGEST: Duration = Duration::from_millis(200);
const MOST_SHOWN: usize = 50;

/// Those of one table, or of all.
pub(super) fn list(visit: Visit<'_>, table: Option<&TableName>) -> Markup {
    let mut jobs = visit.state.service.running_for(visit.user);
    jobs.retain(|job| {
        job.started.elapsed() > YOUNGEST
            && table.is_none_or(|table| job.subject.table == table.as_str())
    });
    html! {
        @if !jobs.is_empty() {
            section.card.scroll.running { h3 { "Running" } table {
                @for job in jobs.iter().take(MOST_SHOWN) {
                    @let progress = *job.progress.lock();
                    tr {
                        td { code { (job.subject.what) } " " span.soft { (job.user.name()) } }
                        td { @if let Some(progress) = progress { (gauge(progress)) } }
                        td.number { (duration(job.started.elapsed())) }
                        td { button type="button" data-cancel=(job.id) { "Cancel" } }
                    }
                }
            } }
        }
    }
}

fn gauge(Progress { stage, done, total, .. }: Progress) -> Markup {
    let verb = match stage {
        Stage::Surveying | Stage::Reading | Stage::Scanning => "Reading",
        Stage::Checking | Stage::Comparing => "Checking",
        Stage::CatchingUp => "Catching up",
        _ => "Writing",
    };
    let share = total.map(|total| (done as f64 / total.max(1) as f64).min(1.0));
    html! { (verb) ", " @match share { Some(share) => { (percent(share)) (bar(share)) }, None => (whole(done as f64)) } }
}

/// The one from the list with that `id`, or the `job` that a page waits for.
pub(super) fn cancel(visit: Visit<'_>) {
    let service = &visit.state.service;
    let id = visit.parameter("id");
    match id.is_empty() {
        true => service.jobs.cancel(&visit.parameter("job"), visit.user.user()),
        false => service
            .running_for(visit.user)
            .iter()
            .filter(|job| job.id == id)
            .for_each(|job| job.cancel()),
    }
}
