//! HBase's REST gateway.
//!
//! Paths are matched before their escapes are undone, so `%73chema` is a row and not the schema.

mod cell_set;
mod cluster;
mod filter;
mod media;
mod namespaces;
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
use crate::node::Node;

/// A request, and the server that it came to.
struct Exchange<'a> {
    context: Context<'a>,
    request: Request,
    body: Bytes,
}

type Answer = Result<Response>;

pub(crate) fn protocol(node: Arc<Node>) -> Serve {
    Box::new(move |stream, caller| {
        let answer = &|request, user| answer(Context { node: &node, caller, user }, request);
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
    calls.observe("rest", kind_of(method, path), started.elapsed(), || format!("{method} {path}"));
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

/// Any request that is not named here counts as a write.
fn only_reads(method: &str, segments: &[&str]) -> bool {
    match (method, segments) {
        ("GET", _) => true,
        // This is a namespace of that name.
        (_, ["namespaces", "scanner"]) => false,
        ("POST" | "PUT", [_, "scanner"]) | ("DELETE", [_, "scanner", _]) => true,
        _ => false,
    }
}

fn route(exchange: &Exchange<'_>) -> Answer {
    let path = exchange.request.path().trim_start_matches('/');
    let segments: Vec<_> = path.strip_suffix('/').unwrap_or(path).splitn(3, '/').collect();
    let method = exchange.request.method();
    let context = exchange.context;
    context.authorize(format_args!("a {method} here"), || only_reads(method, &segments))?;
    let text = |segment| String::from_utf8_lossy(&percent_decode(segment)).into_owned();
    let only_get = || exchange.allow("GET");
    let (table, rest) = match segments[..] {
        [""] => return only_get().and_then(|_| cluster::tables(exchange)),
        ["version"] | ["version", "rest"] => {
            return only_get().and_then(|_| cluster::version(exchange));
        }
        ["version", "cluster"] => return only_get().and_then(|_| cluster::short_version(exchange)),
        ["status", "cluster"] => return only_get().and_then(|_| cluster::status(exchange)),
        ["namespaces"] => return only_get().and_then(|_| namespaces::list(exchange)),
        ["namespaces", name] => return namespaces::serve(exchange, &text(name)),
        ["namespaces", name, "tables"] => {
            return only_get().and_then(|_| namespaces::tables(exchange, &text(name)));
        }
        [table, _, ..] => (table_name(&percent_decode(table))?, &path[table.len() + 1..]),
        _ => {
            let table = segments[0];
            let why = format!("try /{table}/schema, /{table}/ROW or /{table}/*");
            return Err(Refusal::new(404, why));
        }
    };
    match segments[1..] {
        ["schema"] => schema::serve(exchange, &table),
        ["regions"] => only_get().and_then(|_| cluster::regions(exchange, &table)),
        ["exists"] => {
            only_get()?;
            exchange.context.node.table(&table)?;
            Ok(Response::empty(200))
        }
        ["scanner"] => exchange.allow("POST, PUT").and_then(|_| scan::open(exchange, &table)),
        ["scanner", id] => scan::serve_open(exchange, id),
        ["multiget", ..] => {
            only_get().and_then(|_| read::many(exchange, &table, segments.get(2).unwrap_or(&"")))
        }
        [prefix] if prefix.ends_with('*') => only_get().and_then(|_| {
            scan::at_once(exchange, &table, percent_decode(&prefix[..prefix.len() - 1]))
        }),
        _ => match exchange.allow("GET, PUT, POST, DELETE")? {
            "GET" => read::rows(exchange, &table, rest),
            "DELETE" => write::delete(exchange, &table, rest),
            _ => write::put(exchange, &table, rest),
        },
    }
}

impl Exchange<'_> {
    /// The method, if it is among these.
    fn allow(&self, methods: &'static str) -> Result<&'static str> {
        let method = methods.split(", ").find(|method| *method == self.request.method());
        method.ok_or_else(|| Refusal::method(methods))
    }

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
