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
use rowhouse_advisor::draw;
use rowhouse_http::{Request, Response};
use rowhouse_model::{Admin, ErrorKind, TableInfo, TableName};
use rowhouse_records::{Database, Error, Result};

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
}

impl Visit<'_> {
    /// Empty if it is not given.
    fn parameter(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.request.parameter(name).unwrap_or_default()).into_owned()
    }

    fn table(&self) -> Result<TableInfo> {
        Ok(self.state.engine.table(&TableName::new(&self.parameter("table"))?)?)
    }

    /// The part of a page that `work` makes, as a job.
    fn job(self, work: fn(Self, &Database) -> Result<Markup>) -> Response<'static> {
        match self.state.jobs.run(self.parameter("job"), &self.state.db, |db| work(self, db)) {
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

pub(crate) fn answer(state: &State, request: &Request) -> Response<'static> {
    let visit = Visit { state, request };
    match (&*request.method, &*request.path) {
        ("GET", "/") => visit.page(overview::page),
        ("GET", "/heat") => visit.page(heat::page),
        ("GET", "/rows") => visit.page(rows::page),
        ("GET", "/design") => visit.page(design::page),
        ("GET", "/query") => visit.page(query::page),
        ("POST", "/design") => visit.job(design::forecast),
        ("POST", "/query") => visit.job(query::run),
        ("POST", "/cancel") => {
            state.jobs.cancel(&visit.parameter("job"));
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
