//! The design page: what another key would do with the table's own rows. It changes nothing.

use std::sync::Arc;
use std::time::Instant;

use maud::{Markup, html};
use rowhouse_advisor::{
    Cluster, KeyLabels, Level, Requirements, Review, TableSample, advise_table, check_table, draw,
    read_queries, workload_of,
};
use rowhouse_design::{Design, DesignExt, WeightedQuery};
use rowhouse_service::Database;
use rowhouse_table::{Error, Result, TableErrorExt};

use super::parts::{file, job_buttons, link};
use super::{Visit, frame};
use crate::state::KeptSample;

const MAX_QUERIES: usize = 20;

pub(super) fn page(visit: Visit<'_>) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let labels = KeyLabels::of(visit.state.service.db.as_ref(), &name)?;
    let draft = labels.order().map(|(design, _)| design.draft());
    let script = |query: &WeightedQuery| match query.weight {
        1.0 => format!("{};\n", query.sql),
        weight => format!("-- weight: {weight}\n{};\n", query.sql),
    };
    let content = html! {
        form #job action="/design" autocomplete="off" data-prompt data-eager {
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
                    p.grow.soft { "This table is judged by its keys and their timestamps. Describe works out a design from its rows." }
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
            (job_buttons("Forecast", html! {
                @if draft.is_none() { button type="button" data-action="/describe" { "Describe" } }
                button type="button" data-action="/advise" { "Advise" }
            }))
        }
        div #outcome {}
    };
    Ok(frame::of_table(visit, &name, &labels, content))
}

fn cluster(visit: Visit<'_>) -> Result<Cluster> {
    let mut cluster = Cluster::default();
    cluster.servers =
        visit.number("servers", 1..=1000)?.map_or(cluster.servers, |servers| servers as usize);
    Ok(cluster)
}

fn queries(visit: Visit<'_>) -> Result<Vec<WeightedQuery>> {
    let queries = read_queries(&visit.parameter("queries"))?;
    if queries.len() > MAX_QUERIES {
        let message = format!("the console judges by at most {MAX_QUERIES} queries");
        return Err(Error::refused(message, "`rowhouse check` takes any number"));
    }
    Ok(queries)
}

pub(super) fn description(visit: Visit<'_>, db: &Database) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let found = rowhouse_describe::describe(db.as_ref(), name.as_str())?;
    Ok(html! {
        p { "Give this file to " code { "rowhouse apply" } ", and the table can be queried, and tried under other keys." }
        (file(&format!("{name}.toml"), &found.to_string(), html! {}))
    })
}

/// For the queries of the form, or else for the reads that the server has seen.
pub(super) fn advice(visit: Visit<'_>, db: &Database) -> Result<Markup> {
    let (name, catalog) = (visit.table()?.descriptor.name, db.as_ref());
    let labels = KeyLabels::of(catalog, &name)?;
    let design =
        rowhouse_describe::describe(catalog, super::cure::owner(&name, &labels).as_str())?.design;
    let mut requirements = Requirements::new(queries(visit)?);
    if requirements.queries.is_empty() {
        requirements.queries = workload_of(catalog, &design, &catalog.seen().of(design.table()))?;
    }
    if requirements.queries.is_empty() {
        let message = format!("the server has seen no read of `{name}` by its key or by SQL");
        return Err(Error::refused(
            message,
            "give its queries, or ask again once programs have used it",
        ));
    }
    requirements.cluster = cluster(visit)?;
    requirements.time_field = Some(visit.parameter("time")).filter(|time| !time.is_empty());
    let advice = advise_table(catalog, &design, &requirements)?;
    Ok(html! {
        div.card { pre { (advice) } }
        @if advice.keeps_design { p { "The table does about as well under the key that it has." } } @else {
            (offer(&advice.winner().design, labels.order().is_some()))
        }
    })
}

fn offer(design: &Design, can_rekey: bool) -> Markup {
    let (name, text) = (design.table().as_str(), design.draft().to_toml());
    let form = link("", &[("design", &text)]).replacen('?', "#", 1);
    let dry_run = link("/cure", &[("table", name), ("own", "1")]) + &form;
    html! {
        h2 { "To make it so" }
        p { "Give this file to " code { "rowhouse rekey" } @if can_rekey { ", or go on here" } "." }
        (file(&format!("{name}.toml"), &text, html! { @if can_rekey { a.button href=(dry_run) { "Dry run…" } } }))
    }
}

pub(super) fn forecast(visit: Visit<'_>, db: &Database) -> Result<Markup> {
    let name = visit.table()?.descriptor.name;
    let cluster = cluster(visit)?;
    let labels = KeyLabels::of(db.as_ref(), &name)?;
    let Some((stored, _)) = labels.order() else {
        let review = check_table(db.as_ref(), name.as_str(), &cluster, None)?;
        return Ok(html! { div.cards { (outlook("As it is", "", &review)) } (findings(&review)) });
    };
    let mut draft = stored.draft().clone();
    draft.queries = queries(visit)?;
    let now = draft.build()?;
    let edit = (visit.parameter("key"), visit.number("regions", 1..=10_000)?);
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
        @if review.iter().flat_map(|it| &it.findings).any(|it| it.level == Level::Error) {
            p.bad { "This key cannot be applied until the errors above are mended." }
        } @else if let Some(design) = &edited {
            (offer(design, true))
        } @else {
            details { summary { "The design's file" } (file(&format!("{}.toml", now.table()), &now.draft().to_toml(), html! {})) }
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
