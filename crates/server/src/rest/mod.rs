//! HBase's REST gateway.
//!
//! Paths are matched before their escapes are undone, so `%73chema` is a row and not the schema.

mod cell_set;
mod cluster;
mod filter;
mod media;
mod namespaces;
mod node;
mod read;
mod refusal;
mod row_path;
mod scan;
mod schema;
mod tree;
mod write;
mod xml;

use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use refusal::{Refusal, Result};
use rowhouse_model::{Bytes, Escaped};
use rowhouse_service::CallKind;

use crate::gateway::arguments::table_name;
use crate::gateway::context::Context;
use crate::http::{Handler, Request, Response, percent_decode};
use crate::net::Serve;
use crate::node::{Node, View};

/// Each path and its methods. The first that matches counts, and no other request is answered. `_` is any
/// segment, or as the third all that is left.
const RESOURCES: [(&str, &str); 18] = [
    ("", "GET"),
    ("version", "GET"),
    ("version/rest", "GET"),
    ("version/cluster", "GET"),
    ("status/cluster", "GET"),
    ("namespaces", "GET"),
    ("namespaces/_", "GET, PUT, POST, DELETE"),
    ("namespaces/_/tables", "GET"),
    ("_/schema", "GET, PUT, POST, DELETE"),
    ("_/regions", "GET"),
    ("_/exists", "GET"),
    ("_/scanner", "POST, PUT"),
    ("_/scanner/_", "GET, DELETE"),
    ("_/multiget", "GET"),
    ("_/multiget/_", "GET"),
    ("_/_*", "GET"),
    ("_/_", "GET, PUT, POST, DELETE"),
    ("_/_/_", "GET, PUT, POST, DELETE"),
];

pub(crate) fn operations() -> impl Iterator<Item = String> {
    RESOURCES.iter().flat_map(|(path, methods)| {
        methods.split(", ").map(move |method| format!("{method} /{path}"))
    })
}

/// A request, and the server that it came to.
struct Exchange<'a> {
    context: Context<'a>,
    request: Request,
    body: Bytes,
}

type Answer = Result<Response>;

pub(crate) fn protocol(node: Arc<Node>) -> Serve {
    Box::new(move |stream, caller| {
        let answer = &|request, user| {
            answer(Context { node: &View::new(&node, user, false), caller }, request)
        };
        Handler { origins: &node.origins, caller, public: &|_| None, answer }.serve(stream)
    })
}

fn answer(context: Context<'_>, mut request: Request) -> Response {
    let started = Instant::now();
    let body = std::mem::take(&mut request.body).into();
    let exchange = Exchange { context, request, body };
    let answer = route(&exchange);
    let method = exchange.request.method();
    let path = exchange.request.path();
    let calls = &context.node.service.calls;
    let first = percent_decode(path.trim_start_matches('/').split('/').next().unwrap_or_default());
    calls.observe("rest", kind_of(method, path), &first, started.elapsed(), || {
        let table = table_name(&first).ok().filter(|it| context.node.layout().table(it).is_ok());
        (format!("{method} {path}"), table.into_iter().collect())
    });
    answer.unwrap_or_else(Refusal::into_response).header("Cache-Control", "no-cache")
}

fn kind_of(method: &str, path: &str) -> CallKind {
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    match (segments.next(), segments.next()) {
        (Some("version" | "status" | "namespaces"), _) => CallKind::Admin,
        (_, None | Some("schema" | "regions" | "exists")) => CallKind::Admin,
        (_, Some(row)) if row == "scanner" || row.ends_with('*') => CallKind::Scan,
        _ if method == "GET" => CallKind::Get,
        _ => CallKind::Write,
    }
}

fn matches(pattern: &str, segments: &[&str]) -> bool {
    let fits = |(part, segment): (&str, &&str)| match part.strip_prefix('_') {
        Some(end) => segment.ends_with(end),
        None => part == *segment,
    };
    pattern.split('/').count() == segments.len() && pattern.split('/').zip(segments).all(fits)
}

fn route(exchange: &Exchange<'_>) -> Answer {
    let path = exchange.request.path().trim_start_matches('/');
    let segments: Vec<_> = path.strip_suffix('/').unwrap_or(path).splitn(3, '/').collect();
    let first = segments[0];
    let Some(&(pattern, methods)) = RESOURCES.iter().find(|it| matches(it.0, &segments)) else {
        return Err(Refusal::new(404, format!("try /{first}/schema, /{first}/ROW or /{first}/*")));
    };
    let method = exchange.request.method();
    if !methods.split(", ").any(|allowed| allowed == method) {
        return Err(Refusal::method(methods));
    }
    let namespace = || String::from_utf8_lossy(&percent_decode(segments[1])).into_owned();
    let table = || table_name(&percent_decode(first));
    let rest = || &path[first.len() + 1..];
    match (pattern, method) {
        ("", _) => cluster::tables(exchange),
        ("version" | "version/rest", _) => cluster::version(exchange),
        ("version/cluster", _) => cluster::short_version(exchange),
        ("status/cluster", _) => cluster::status(exchange),
        ("namespaces", _) => namespaces::list(exchange),
        ("namespaces/_", _) => namespaces::serve(exchange, &namespace()),
        ("namespaces/_/tables", _) => namespaces::tables(exchange, &namespace()),
        ("_/schema", _) => schema::serve(exchange, &table()?),
        ("_/regions", _) => cluster::regions(exchange, &table()?),
        ("_/exists", _) => {
            Ok(exchange.context.node.table(&table()?).map(|_| Response::empty(200))?)
        }
        ("_/scanner", _) => scan::open(exchange, &table()?),
        ("_/scanner/_", _) => scan::serve_open(exchange, segments[2]),
        ("_/multiget" | "_/multiget/_", _) => {
            read::many(exchange, &table()?, segments.get(2).unwrap_or(&""))
        }
        ("_/_*", _) => scan::at_once(
            exchange,
            &table()?,
            percent_decode(&segments[1][..segments[1].len() - 1]),
        ),
        (_, "GET") => read::rows(exchange, &table()?, rest()),
        (_, "DELETE") => write::delete(exchange, &table()?, rest()),
        _ => write::put(exchange, &table()?, rest()),
    }
}

impl Exchange<'_> {
    /// Refuses a parameter that would have no effect. Those about HBase's cache never have one,
    /// and `_` is how browsers get around theirs.
    fn takes(&self, known: &[&str]) -> Result<()> {
        let is_known =
            |name: &str| known.contains(&name) || ["nocache", "cacheblocks", "_"].contains(&name);
        let unknown = self.request.parameters().find(|(name, _)| !is_known(name));
        let Some((name, _)) = unknown else { return Ok(()) };
        let known = known.join(", ");
        Err(Refusal::bad(format!("there is no parameter {name:?} here; there are: {known}")))
    }

    fn parameter<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.request.parameter(name).map(|value| parse(name, &value)).transpose()
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = Vec<u8>> {
        self.request.parameters().filter(move |(found, _)| found == name).map(|(_, value)| value)
    }

    /// A 201 for the request's URL and then `suffix`.
    fn created(&self, suffix: &str) -> Response {
        let scheme = if self.context.caller.is_encrypted() { "https" } else { "http" };
        let site = self.request.host().map(|host| format!("{scheme}://{host}"));
        let site = site.unwrap_or_default();
        let path = self.request.path().trim_end_matches('/');
        Response::empty(201).header("Location", format!("{site}{path}{suffix}"))
    }
}

/// A number or a truth.
fn parse<T: FromStr>(what: &str, text: &[u8]) -> Result<T> {
    let parsed = str::from_utf8(text).ok().and_then(|text| text.trim().to_lowercase().parse().ok());
    parsed.ok_or_else(|| {
        let kind = if std::any::type_name::<T>() == "bool" { "true or false" } else { "a number" };
        Refusal::bad(format!("{what} is {:?}, and must be {kind}", Escaped(text)))
    })
}
