//! From a hot spot to its cure: the advice, a dry run, and the rekey itself, above the table's live heat.

use maud::{Markup, html};
use rowhouse_advisor::draw::prose;
use rowhouse_advisor::words::{counted, size};
use rowhouse_advisor::{Cluster, KeyLabels};
use rowhouse_design::{Design, MAX_BUCKETS};
use rowhouse_model::{Rights, TableName};
use rowhouse_service::block_in_place;
use rowhouse_service::jobs::{Job, Rekey, Requester, Salt};
use rowhouse_table::{Applied, Consent, Error, Preview, RekeyOptions, Result, TableErrorExt};

use super::parts::{duration, job_buttons, link};
use super::{Visit, heat};

/// With the parameter `own`, it takes a design in the place of a salt.
pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let panel = html! {
        section.card.cure {
            form #job action="/dry-run" autocomplete="off" data-prompt {
                input type="hidden" name="table" value=(name);
                @if visit.parameter("own").is_empty() {
                    h2 { "Put a salt in front of the key" }
                    p {
                        "A salt deals the rows evenly over its buckets, so the writes spread. Programs keep their keys, and notice nothing. "
                        "A get costs what it did, and a scan reads a range in each bucket. "
                        a href=(link("/design", &[("table", name.as_str())])) { "Another key" } " may serve the queries better."
                    }
                    label {
                        "Buckets: twice the servers that the table may come to have"
                        input name="buckets" type="number" min="0" max=(MAX_BUCKETS) required value=(Cluster::default().enough_regions());
                    }
                } @else {
                    h2 { "Rewrite the table under a new design" }
                    label { "The design" textarea name="design" rows="8" required spellcheck="false" {} }
                }
                (job_buttons("Dry run", html! {}))
            }
            div #outcome {}
        }
    };
    heat::page_under(visit, panel)
}

/// The table whose design a period follows, or else the table itself.
pub(super) fn owner(table: &TableName, labels: &KeyLabels) -> TableName {
    labels.order().map_or(table, |(design, _)| design.table()).clone()
}

fn run(visit: Visit<'_>, consent: Consent) -> Result<Preview> {
    let service = &visit.state.service;
    let name = visit.table()?.descriptor.name;
    let table = owner(&name, &KeyLabels::of(service.db.as_ref(), &name)?);
    visit.user.with_rights(&table, Rights::SCHEMA)?;
    let mut options = RekeyOptions::default();
    options.consent = consent;
    if let Some(buckets) = visit.number("buckets", 0..=MAX_BUCKETS)? {
        return perform(visit, consent, &Salt { table: table.to_string(), buckets, options });
    }
    let design = Design::parse(&visit.parameter("design"))?;
    if *design.table() != table {
        return Err(Error::refused(
            format!("the design is that of `{}`", design.table()),
            format!("name `{table}` in it"),
        ));
    }
    perform(visit, consent, &Rekey { design, options })
}

/// A dry run ends when its page is left, and a rekey goes on.
fn perform<J: Job>(visit: Visit<'_>, consent: Consent, job: &J) -> Result<J::Output> {
    let service = &visit.state.service;
    let db = service.database_for_job(visit.user.clone());
    let page = (consent == Consent::DryRun).then(|| visit.parameter("job"));
    let mut subject = job.subject();
    subject.what.extend(page.iter().map(|_| " --dry-run"));
    let listed = service.jobs.add(page, visit.user.user(), subject, &db);
    block_in_place(|| {
        job.run(&db, &mut Requester { watch: Some(listed.watcher()), ..Requester::default() })
    })
}

pub(super) fn dry_run(visit: Visit<'_>) -> Result<Markup> {
    let preview = run(visit, Consent::DryRun)?;
    let Applied::Changed(changes) = &preview.applied else {
        return Ok(html! { p { "The table is so already." } });
    };
    let needs_consent = preview.breaks_clients || !preview.losses.is_empty();
    Ok(html! {
        ul {
            @for change in changes { li { (prose(change)) } }
            @for loss in &preview.losses { li.bad { "it deletes " (prose(loss)) } }
            @if preview.breaks_clients { li.bad { "HBase clients use the table, and must change the keys that they write" } }
        }
        p {
            "It rewrites " (counted(preview.counts.added as f64, "row")) ", which takes at least " (duration(preview.time))
            " and about " (size(preview.bytes)) " of disk. Reads and writes go on. Nothing has been changed yet."
        }
        @if !visit.state.takes_writes {
            p.soft { "The console only reads. Use " code { "rowhouse rekey" } ", or start the server with " code { "--console-writes" } "." }
        } @else if needs_consent {
            button.primary type="button" data-action="/rekey?yes=1" { "Start the rekey anyway" }
        } @else {
            button.primary type="button" data-action="/rekey" { "Start the rekey" }
        }
    })
}

pub(super) fn rekey(visit: Visit<'_>) -> Result<Markup> {
    visit.state.check_takes_writes()?;
    let preview = run(
        visit,
        if visit.parameter("yes").is_empty() { Consent::Withheld } else { Consent::Given },
    )?;
    Ok(html! {
        p role="status" {
            strong { "The rekey is done. " } "It rewrote " (counted(preview.counts.added as f64, "row")) " in " (duration(preview.time))
            ". The heat below is that of the new key."
        }
    })
}
