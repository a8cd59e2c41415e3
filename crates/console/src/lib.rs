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
use rowhouse_service::{Service, User};
use state::State;

/// The console of one server.
pub struct Console(State);

impl Console {
    /// How often [`tick`](Self::tick) is to be called.
    pub const TICK: std::time::Duration = history::STEP;

    /// With `takes_writes`, the query page takes `INSERT` and `DELETE`. `has_heat` says whether
    /// the engine samples its rows.
    pub fn new(source: Source, service: Arc<Service>, takes_writes: bool, has_heat: bool) -> Self {
        let history = History::new(&source).into();
        let has_heat = has_heat && !source.is_front();
        Self(State { source, service, takes_writes, has_heat, history, last_sample: None.into() })
    }

    /// Takes note of the request rates.
    pub fn tick(&self) {
        self.0.history.lock().step(&self.0.source);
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
    pub fn answer(&self, request: &Parts, user: &User) -> Response {
        match (request.method.as_str(), request.uri.path()) {
            ("GET", "/metrics") => match metrics::all(&self.0) {
                Ok(metrics) => respond(200, metrics::TYPE, metrics),
                Err(error) => text(500, error),
            },
            ("GET", "/healthz") => match self.0.source.check_health() {
                Ok(()) => text(200, "ok"),
                Err(error) => text(503, error),
            },
            _ => pages::answer(&self.0, request, user),
        }
    }
}
