//! The console's pages, and the way to each.

mod design;
mod frame;
mod heat;
mod overview;
mod parts;
mod query;
mod rows;

pub(crate) use design::KeptSample;
use maud::Markup;
use rowhouse_admission::User;
use rowhouse_advisor::draw;
use rowhouse_http::{Request, Response};
use rowhouse_model::{Admin, ErrorKind, TableInfo, TableName};
use rowhouse_service::Database;
use rowhouse_table::{Error, Result};

use crate::State;

/// Should a user's text ever pass for markup, it could still run nothing and send nothing away.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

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
        String::from_utf8_lossy(&self.request.parameter(name).unwrap_or_default()).into_owned()
    }

    fn table(&self) -> Result<TableInfo> {
        Ok(self.state.engine.table(&TableName::new(&self.parameter("table"))?)?)
    }

    /// With the user's name, so that no one can cancel another's.
    fn job_id(&self) -> String {
        format!("{:?} {}", self.user.name(), self.parameter("job"))
    }

    /// The part of a page that `work` makes, as a job.
    fn job(self, work: fn(Self, &Database) -> Result<Markup>) -> Response<'static> {
        match self.state.jobs.run(self.job_id(), &self.state.db, |db| work(self, db)) {
            Ok(part) => html(200, part),
            Err(error) => html(status(&error), parts::failure(&error)),
        }
    }

    fn page(self, make: fn(Self) -> Result<Markup>) -> Response<'static> {
        match make(self) {
            Ok(page) => html(200, page),
            Err(error) => html(status(&error), frame::failed(self, &error)),
        }
    }
}

/// Only a `POST` can change anything, and any that is not named here counts as a write.
fn only_reads(visit: Visit<'_>) -> bool {
    match (&*visit.request.method, &*visit.request.path) {
        ("GET", _) | ("POST", "/design" | "/cancel") => true,
        ("POST", "/query") => !query::would_write(visit),
        _ => false,
    }
}

pub(crate) fn answer(state: &State, request: &Request, user: &User) -> Response<'static> {
    let visit = Visit { state, request, user };
    if let Err(why) = user.check("this request", || only_reads(visit)) {
        return html(403, parts::failure(&Error::refused(why, "ask for the right to write")));
    }
    match (&*request.method, &*request.path) {
        ("GET", "/") => visit.page(overview::page),
        ("GET", "/heat") => visit.page(heat::page),
        ("GET", "/rows") => visit.page(rows::page),
        ("GET", "/design") => visit.page(design::page),
        ("GET", "/query") => visit.page(query::page),
        ("POST", "/design") => visit.job(design::forecast),
        ("POST", "/query") => visit.job(query::run),
        ("POST", "/cancel") => {
            state.jobs.cancel(&visit.job_id());
            Response::empty(204)
        }
        ("GET", "/console.css") => {
            Response::new(200, "text/css; charset=utf-8", [draw::STYLE, STYLE].concat())
        }
        ("GET", "/console.js") => Response::new(200, "text/javascript; charset=utf-8", SCRIPT),
        ("GET", "/icon.svg") => Response::new(200, "image/svg+xml", ICON),
        ("GET", path) => {
            let error =
                Error::refused(format!("there is no page at `{path}`"), "start from the tables");
            html(404, frame::failed(visit, &error))
        }
        (method, _) => Response::text(405, format!("the console takes no {method} here"))
            .header("Allow", "GET, HEAD"),
    }
}

fn html(status: u16, markup: Markup) -> Response<'static> {
    Response::new(status, "text/html; charset=utf-8", markup.into_string())
        .header("Content-Security-Policy", POLICY)
}

fn status(error: &Error) -> u16 {
    match error {
        Error::Store(error) if error.kind() == ErrorKind::TableNotFound => 404,
        Error::Store(error) if error.kind() == ErrorKind::Io => 500,
        _ => 400,
    }
}
