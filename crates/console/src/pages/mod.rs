//! The console's pages, and the way to each.

mod design;
mod frame;
mod heat;
mod overview;
mod parts;
mod query;
mod rows;

use http::request::Parts as Request;
use maud::Markup;
use rowhouse_advisor::draw;
use rowhouse_model::{ErrorKind, TableInfo, TableName};
use rowhouse_service::{Database, User};
use rowhouse_table::{Error, Result, TableErrorExt};

use crate::response::{Response, respond, text};
use crate::state::State;

const STYLE: &str = include_str!("../../assets/console.css");
const SCRIPT: &str = include_str!("../../assets/console.js");
const ICON: &str = include_str!("../../assets/icon.svg");

/// What a page is made from.
#[derive(Clone, Copy)]
struct Visit<'a> {
    state: &'a State,
    request: &'a Request,
    user: &'a User,
}

impl Visit<'_> {
    /// Empty if it is not given.
    fn parameter(&self, name: &str) -> String {
        let mut pairs =
            form_urlencoded::parse(self.request.uri.query().unwrap_or_default().as_bytes());
        pairs.find(|(found, _)| found == name).unwrap_or_default().1.into_owned()
    }

    fn table(&self) -> Result<TableInfo> {
        Ok(self.state.source.table(&TableName::new(&self.parameter("table"))?)?)
    }

    /// With the user's name, so that no one can cancel another's.
    fn job_id(&self) -> String {
        format!("{:?} {}", self.user.name(), self.parameter("job"))
    }

    /// The part of a page that `work` makes, as a job.
    fn job(self, work: fn(Self, &Database) -> Result<Markup>) -> Response {
        match self
            .state
            .service
            .jobs
            .run(self.job_id(), &self.state.service.db, |db| work(self, db))
        {
            Ok(part) => html(200, part),
            Err(error) => html(status(&error), parts::failure(&error)),
        }
    }

    fn page(self, make: fn(Self) -> Result<Markup>) -> Response {
        match make(self) {
            Ok(page) => html(200, page),
            Err(error) => html(status(&error), frame::failed(self, &error)),
        }
    }
}

/// Only a `POST` can change anything, and any that is not named here counts as a write.
fn only_reads(visit: Visit<'_>) -> bool {
    match (visit.request.method.as_str(), visit.request.uri.path()) {
        ("GET", _) | ("POST", "/design" | "/cancel") => true,
        ("POST", "/query") => !query::would_write(visit),
        _ => false,
    }
}

pub(crate) fn answer(state: &State, request: &Request, user: &User) -> Response {
    let visit = Visit { state, request, user };
    if let Err(why) = user.authorize("this request", || only_reads(visit)) {
        return html(403, parts::failure(&Error::refused(why, "ask for the right to write")));
    }
    match (request.method.as_str(), request.uri.path()) {
        ("GET", "/") => visit.page(overview::page),
        ("GET", "/heat") => visit.page(heat::page),
        ("GET", "/rows") => visit.page(rows::page),
        ("GET", "/design") => visit.page(design::page),
        ("GET", "/query") => visit.page(query::page),
        ("POST", "/design") => visit.job(design::forecast),
        ("POST", "/query") => visit.job(query::run),
        ("POST", "/cancel") => {
            state.service.jobs.cancel(&visit.job_id());
            text(204, "")
        }
        ("GET", "/console.css") => {
            respond(200, "text/css; charset=utf-8", [draw::STYLE, STYLE].concat())
        }
        ("GET", "/console.js") => respond(200, "text/javascript; charset=utf-8", SCRIPT),
        ("GET", "/icon.svg") => respond(200, "image/svg+xml", ICON),
        ("GET", path) => {
            let error =
                Error::refused(format!("there is no page at `{path}`"), "start from the tables");
            html(404, frame::failed(visit, &error))
        }
        (method, _) => text(405, format!("the console takes no {method} here")),
    }
}

fn html(status: u16, markup: Markup) -> Response {
    respond(status, "text/html; charset=utf-8", markup.into_string())
}

fn status(error: &Error) -> u16 {
    match error {
        Error::Store(error) if error.kind() == ErrorKind::TableNotFound => 404,
        Error::Store(error) if error.kind() == ErrorKind::Io => 500,
        _ => 400,
    }
}
