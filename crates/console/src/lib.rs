//! What an operator sees of a running server: the web console, `/metrics`, `/healthz` and the log
//! of slow calls. It opens no socket.
//!
//! Pages are made here, by templates that escape all text, with the advisor's drawing code. A short
//! script fetches them again to keep them live. Only a `POST` starts work that may take long or
//! change anything, and it runs as a [job](jobs) that can be stopped.

mod calls;
mod history;
mod jobs;
mod metrics;
mod pages;

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};

pub use calls::Calls;
use history::History;
use jobs::Jobs;
use parking_lot::Mutex;
use rowhouse_admission::{Caller, Room, Stop, User};
use rowhouse_engine::Engine;
use rowhouse_http::{Guard, Request, Response};
use rowhouse_service::Database;

/// The console of one engine.
pub struct Console {
    state: Arc<State>,
    /// The thread ends when the sender is dropped.
    ticker: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

struct State {
    engine: Arc<Engine>,
    db: Database,
    calls: Arc<Calls>,
    room: Arc<Room>,
    takes_writes: bool,
    has_heat: bool,
    history: Mutex<History>,
    jobs: Jobs,
    last_sample: Mutex<Option<pages::KeptSample>>,
}

impl Console {
    /// Starts to watch the engine. With `takes_writes`, the query page takes `INSERT` and `DELETE`.
    /// `has_heat` says whether the engine samples its rows.
    pub fn start(
        engine: Arc<Engine>,
        db: Database,
        calls: Arc<Calls>,
        room: Arc<Room>,
        takes_writes: bool,
        has_heat: bool,
    ) -> io::Result<Self> {
        let state = Arc::new(State {
            db,
            history: History::new(&engine).into(),
            engine,
            calls,
            room,
            takes_writes,
            has_heat,
            jobs: Jobs::default(),
            last_sample: Mutex::default(),
        });
        let ((stop, stopped), own) = (mpsc::channel(), state.clone());
        let tick = move || {
            while stopped.recv_timeout(history::STEP) == Err(RecvTimeoutError::Timeout) {
                own.history.lock().step(&own.engine);
                own.jobs.stop_overdue();
                own.last_sample.lock().take_if(|sample| sample.is_stale());
            }
        };
        let ticker = thread::Builder::new().name("rates".into()).spawn(tick)?;
        Ok(Self { state, ticker: Some((stop, ticker)) })
    }

    /// Answers one connection until it ends or pauses.
    pub fn serve(
        &self,
        stream: impl Read + Write,
        guard: &Guard,
        caller: &Caller,
    ) -> io::Result<Stop> {
        // A load balancer has no identity, and needs no reason.
        let health = |request: &Request| {
            (request.method == "GET" && request.path == "/healthz").then(|| {
                match self.state.engine.check_health() {
                    Ok(()) => Response::text(200, "ok"),
                    Err(_) => Response::text(503, "writes are refused"),
                }
            })
        };
        let answer = |request: Request, user| self.answer(&request, user);
        rowhouse_http::serve_with_public(stream, guard, caller, health, answer)
    }

    fn answer(&self, request: &Request, user: &User) -> Response<'static> {
        let state = &*self.state;
        let response = match (&*request.method, &*request.path) {
            ("GET", "/metrics") => Response::new(200, metrics::TYPE, metrics::all(state)),
            ("GET", "/healthz") => match state.engine.check_health() {
                Ok(()) => Response::text(200, "ok"),
                Err(error) => Response::text(503, error),
            },
            _ => pages::answer(state, request, user),
        };
        response.header("Cache-Control", "no-store")
    }

    /// Stops the queries in progress and takes no more, so that a server need not wait for them.
    pub fn close(&self) {
        self.state.jobs.close();
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.ticker.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
