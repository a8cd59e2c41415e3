//! The design page: what another key would do with the table's own rows. It changes nothing.

use std::sync::Arc;
use std::time::Instant;

use maud::{Markup, html};
use rowhouse_advisor::{Cluster, KeyLabels, Review, TableSample, check_table, draw, read_queries};
use rowhouse_design::{Design, DesignExt};
use rowhouse_service::Database;
use rowhouse_table::{Error, Result, TableErrorExt};

use super::parts::job_buttons;
use super::{Visit, frame};
use crate::state::KeptSample;

const MAX_QUERIES: usize = 20;

pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let labels = KeyLabels::of(visit.state.service.db.as_ref(), &name)?;
    let draft = labels.order().map(|(design, _)| design.draft());
    let script = |query: &rowhouse_design::WeightedQuery| match query.weight {
        1.0 => format!("{};\n", query.sql),
        weight => format!("-- weight: {weight}\n{};\n", query.sql),
    };
    let content = html! {
        form #job action="/design" data-eager {
            input type="hidden" name="table" value=(name);
            div.inline {
                @if let Some(draft) = draft {
                    label.grow { "Edit the key of " (draft.table) ", and the forecast follows. Nothing is changed" input name="key" value=(draft.key) required spellcheck="false"; }
                    label {
                        "Written in the order of"
                        select name="time" {
                            option value="" { "(a guess)" }
                            @for field in labels.order().iter().flat_map(|(design, _)| design.fields()) {
                                @if field.ty().is_time() || field.ty().is_integer() { option value=(field.name()) { (field.name()) } }
                            }
                        }
                    }
                    label { "Regions" input name="regions" type="number" min="1" max="10000" value=[draft.regions]; }
                } @else {
                    p.grow.soft { "This table is judged by its keys and their timestamps. To try other keys, describe it in a design file and " code { "rowhouse apply" } " that." }
                }
                label { "Servers" input name="servers" type="number" min="1" max="1000" required value=(Cluster::default().servers); }
            }
            @if let Some(draft) = draft {
                label {
                    "The queries to judge it by. Their values are only examples"
                    textarea name="queries" rows="3" spellcheck="false" { @for query in &draft.queries { (script(query)) } }
                }
                p.soft.small { "Fields: " @for field in &draft.fields { code { (field.name) } " " } }
            }
            (job_buttons("Forecast"))
        }
        div #outcome {}
    };
    Ok(frame::of_table(visit, &name, &labels, content))
}

/// `None` if the parameter is empty.
fn number(visit: Visit<'_>, name: &str, most: u32) -> Result<Option<u32>> {
    let text = visit.parameter(name);
    match text.parse() {
        _ if text.is_empty() => Ok(None),
        Ok(number) if (1..=most).contains(&number) => Ok(Some(number)),
        _ => Err(Error::refused(
            format!("`{text}` is no number of {name}"),
            format!("give one from 1 to {most}"),
        )),
    }
}

pub(super) fn forecast(visit: Visit<'_>, db: &Database) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let mut cluster = Cluster::default();
    cluster.servers =
        number(visit, "servers", 1000)?.map_or(cluster.servers, |servers| servers as usize);
    let labels = KeyLabels::of(db.as_ref(), &name)?;
    let Some((stored, _)) = labels.order() else {
        let review = check_table(db.as_ref(), name.as_str(), &cluster, None)?;
        return Ok(html! { div.cards { (outlook("As it is", "", &review)) } (findings(&review)) });
    };
    let mut draft = stored.draft().clone();
    draft.queries = read_queries(&visit.parameter("queries"))?;
    if draft.queries.len() > MAX_QUERIES {
        let message = format!("the console judges by at most {MAX_QUERIES} queries");
        return Err(Error::refused(message, "`rowhouse check` takes any number"));
    }
    let now = draft.build()?;
    let edit = (visit.parameter("key"), number(visit, "regions", 10_000)?);
    let is_edited = (edit.0.trim(), edit.1) != (draft.key.trim(), draft.regions);
    if is_edited {
        draft.set_key(edit.0);
        draft.regions = edit.1;
        draft.splits = None;
        // A slip of the keyboard is told at once, before any row is read.
        draft.build()?;
    }
    let sample = sample(visit, db, stored)?;
    let as_it_is = sample.review(&now, &cluster)?;
    db.resources().check_stop()?;
    let edited = is_edited.then(|| sample.build(draft)).transpose()?;
    let review = edited.as_ref().map(|design| sample.review(design, &cluster)).transpose()?;
    Ok(html! {
        div.cards {
            (outlook("As it is", now.main().key_text(), &as_it_is))
            @if let Some((design, review)) = edited.as_ref().zip(review.as_ref()) { (outlook("With your key", design.main().key_text(), review)) }
        }
        (findings(review.as_ref().unwrap_or(&as_it_is)))
        h2 { "The bytes of the key" }
        (draw::key_layout(edited.as_ref().unwrap_or(&now).main()))
        @if let Some(design) = &edited {
            h2 { "To make it so" }
            p { "Save this as a file, and give it to " code { "rowhouse rekey" } "." }
            div.card { pre { (design.draft().to_toml()) } }
        }
    })
}

fn sample(visit: Visit<'_>, db: &Database, stored: &Design) -> Result<Arc<TableSample>> {
    let kept = visit.state.last_sample.lock().clone();
    let time = visit.parameter("time");
    let own = format!("{} {time}", visit.parameter("job"));
    if let Some(kept) =
        kept.filter(|kept| kept.visit == own && kept.sample.design().draft() == stored.draft())
    {
        return Ok(kept.sample);
    }
    let sample = Arc::new(TableSample::take(
        db.as_ref(),
        stored.table().as_str(),
        Some(&*time).filter(|time| !time.is_empty()),
    )?);
    *visit.state.last_sample.lock() =
        Some(KeptSample { visit: own, taken: Instant::now(), sample: sample.clone() });
    Ok(sample)
}

fn outlook(title: &str, key: &str, review: &Review) -> Markup {
    let title = format!(
        "{title}{}",
        if review.is_shuffled() { ", if written in random order" } else { "" }
    );
    html! { @if let Some((writes, heat)) = &review.spread { (draw::outlook(&title, html! { code { (key) } }, (writes, heat), &review.queries)) } }
}

fn findings(review: &Review) -> Markup {
    html! {
        @if review.spread.is_some() { (draw::legend()) }
        h2 { "Findings" }
        @if review.findings.is_empty() { p { "None." } }
        (draw::findings(&review.findings))
        @for note in &review.notes { p.soft.small { (draw::prose(note.split("; --").next().unwrap_or_default())) } }
    }
}
