//! The console's pages, and the way to each.

mod chart;
mod cure;
mod design;
mod frame;
mod heat;
mod overview;
mod parts;
mod query;
mod result;
mod row;
mod rows;
mod running;

use http::request::Parts as Request;
use maud::Markup;
use rowhouse_advisor::draw;
use rowhouse_model::{ErrorKind, Rights, TableInfo, TableName};
use rowhouse_service::jobs::Subject;
use rowhouse_service::{Database, UserStore, block_in_place};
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
    /// A form, whose fields count as the URL's do.
    body: &'a [u8],
    user: &'a UserStore,
}

impl Visit<'_> {
    /// Empty if it is not given.
    fn parameter(&self, name: &str) -> String {
        let query = self.request.uri.query().unwrap_or_default().as_bytes();
        let mut pairs = form_urlencoded::parse(query).chain(form_urlencoded::parse(self.body));
        pairs.find(|(found, _)| found == name).unwrap_or_default().1.into_owned()
    }

    /// Every page of a table tells of its keys.
    fn table(&self) -> Result<TableInfo> {
        let name = TableName::new(&self.parameter("table"))?;
        self.user.with_rights(&name, Rights::READ)?;
        Ok(self.state.source.table(&name)?)
    }

    /// `None` if the parameter is empty.
    fn number(&self, name: &str, range: std::ops::RangeInclusive<u32>) -> Result<Option<u32>> {
        let text = self.parameter(name);
        match text.parse() {
            _ if text.is_empty() => Ok(None),
            Ok(number) if range.contains(&number) => Ok(Some(number)),
            _ => Err(Error::refused(
                format!("`{text}` is no number of {name}"),
                format!("give one from {} to {}", range.start(), range.end()),
            )),
        }
    }

    /// Runs `work` as a query that can be stopped.
    fn run<T>(self, work: fn(Self, &Database) -> Result<T>) -> Result<T> {
        let service = &self.state.service;
        let (table, sql) = (self.parameter("table"), self.parameter("sql"));
        let what =
            if sql.is_empty() { format!("{} {table}", &self.request.uri.path()[1..]) } else { sql };
        let (subject, db) = (Subject::new(table, &what), service.database(self.user));
        block_in_place(|| {
            service
                .jobs
                .run(self.parameter("job"), self.user.user(), subject, &db, |db| work(self, db))
        })
    }

    fn page(self, make: fn(Self) -> Result<Markup>) -> Response {
        match make(self) {
            Ok(page) => html(200, page),
            Err(error) => html(status(&error), frame::failed(self, &error)),
        }
    }
}

/// Only a `POST` can change anything.
pub(crate) fn answer(
    state: &State,
    route: Option<&str>,
    request: &Request,
    body: &[u8],
    user: &UserStore,
) -> Response {
    let visit = Visit { state, request, body, user };
    match route.unwrap_or_default() {
        "GET /" => visit.page(overview::page),
        "GET /heat" => visit.page(heat::page),
        "GET /rows" => visit.page(rows::page),
        "GET /design" => visit.page(design::page),
        "GET /query" => visit.page(query::page),
        "GET /cure" => visit.page(cure::page),
        "POST /design" => part(visit.run(design::forecast)),
        "POST /advise" => part(visit.run(design::advice)),
        "POST /describe" => part(visit.run(design::description)),
        "POST /query" => part(visit.run(query::run)),
        "POST /csv" => match visit.run(query::csv) {
            Ok(text) => respond(200, "text/csv; charset=utf-8", text),
            Err(error) => part(Err(error)),
        },
        "POST /dry-run" => part(cure::dry_run(visit)),
        "POST /rekey" => part(cure::rekey(visit)),
        "POST /cancel" => {
            running::cancel(visit);
            text(204, "")
        }
        "GET /console.css" => {
            respond(200, "text/css; charset=utf-8", [draw::STYLE, STYLE].concat())
        }
        "GET /console.js" => respond(200, "text/javascript; charset=utf-8", SCRIPT),
        "GET /icon.svg" => respond(200, "image/svg+xml", ICON),
        _ if request.method == "GET" => {
            let path = request.uri.path();
            let error =
                Error::refused(format!("there is no page at `{path}`"), "start from the tables");
            html(404, frame::failed(visit, &error))
        }
        _ => text(405, format!("the console takes no {} here", request.method)),
    }
}

/// What a script puts into its page.
fn part(made: Result<Markup>) -> Response {
    made.map_or_else(|error| html(status(&error), parts::failure(&error)), |part| html(200, part))
}

fn html(status: u16, markup: Markup) -> Response {
    respond(status, "text/html; charset=utf-8", markup.into_string())
}

fn status(error: &Error) -> u16 {
    match error {
        Error::Store(error) if error.kind() == ErrorKind::TableNotFound => 404,
        Error::Store(error) if error.kind() == ErrorKind::Denied => 403,
        Error::Store(error) if error.kind() == ErrorKind::NoMemory => 503,
        Error::Store(error) if error.kind() == ErrorKind::Io => 500,
        _ => 400,
    }
}
