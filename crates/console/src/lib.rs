//! What an operator sees of a running server: the web console, `/metrics` and `/healthz`.
//!
//! Pages are made here, by templates that escape all text, with the advisor's drawing code. A short
//! script fetches them again to keep them live. Only a `POST` starts work that may take long or
//! change anything, and it runs as a job that can be stopped.

mod history;
mod metrics;
mod pages;
mod response;
mod state;

use std::sync::Arc;

use history::History;
use http::request::Parts;
use response::{Response, respond, text};
use rowhouse_front::Source;
use rowhouse_service::{Service, UserStore};
use state::State;

/// The console of one server.
pub struct Console(State);

impl Console {
    /// How often [`tick`](Self::tick) is to be called.
    pub const TICK: std::time::Duration = history::STEP;

    /// Each method and path that it answers. No other is.
    #[rustfmt::skip]
    pub const ROUTES: &[&str] = &[
        "GET /", "GET /heat", "GET /rows", "GET /design", "GET /query", "GET /cure", "POST /design",
        "POST /advise", "POST /describe", "POST /query", "POST /csv", "POST /dry-run", "POST /rekey",
        "POST /cancel", "GET /console.css", "GET /console.js", "GET /icon.svg", "GET /metrics", "GET /healthz",
    ];

    /// With `takes_writes`, it can write and rekey. `has_heat` says whether
    /// the engine samples its rows.
    pub fn new(source: Source, service: Arc<Service>, takes_writes: bool, has_heat: bool) -> Self {
        let history = History::new(&source).into();
        let has_heat = has_heat && !source.is_front();
        Self(State { source, service, takes_writes, has_heat, history, last_sample: None.into() })
    }

    /// Takes note of the request rates.
    pub fn tick(&self) {
        let mut history = self.0.history.lock();
        history.step(&self.0.source);
        self.0.service.calls.keep_tables(|table| history.has(table));
        self.0.last_sample.lock().take_if(|sample| sample.is_stale());
    }

    /// Answers a client that is no user, if anyone may ask this. A load balancer has no identity,
    /// and needs no reason.
    pub fn answer_anyone(&self, request: &Parts) -> Option<Response> {
        (request.method == "GET" && request.uri.path() == "/healthz").then(|| {
            let health = self.0.source.check_health();
            health.map_or_else(|_| text(503, "writes are refused"), |()| text(200, "ok"))
        })
    }

    /// Answers a user.
    pub fn answer(&self, request: &Parts, body: &[u8], user: &UserStore) -> Response {
        let asked = format!("{} {}", request.method, request.uri.path());
        match Self::ROUTES.iter().copied().find(|route| *route == asked) {
            Some("GET /metrics") => match metrics::all(&self.0, user) {
                Ok(metrics) => respond(200, metrics::TYPE, metrics),
                Err(error) => text(500, error),
            },
            Some("GET /healthz") => match self.0.source.check_health() {
                Ok(()) => text(200, "ok"),
                Err(error) => text(503, error),
            },
            route => pages::answer(&self.0, route, request, body, user),
        }
    }
}
