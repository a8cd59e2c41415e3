//! HTTP/1.1 for REST, Thrift and the console: hyper, driven on the connection's own thread.
//!
//! | Limit | Past it |
//! |---|---|
//! | A request's URL: 64 KiB | 414 |
//! | Its line and headers: 256 KiB, 100 headers | 431 |
//! | Its body, after any gzip is undone: 64 MiB, or less on a small server | 413 |
//! | The server's memory for calls | 503 |
//! | The time for its line and headers, and for each further byte: [`TIMEOUT`] | 408 |

mod authorization;
mod origin;
mod request;
mod response;
#[cfg(test)]
mod tests;
mod transport;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
pub(crate) use origin::OriginCheck;
pub(crate) use request::{Request, percent_decode};
pub(crate) use response::Response;
use rowhouse_service::{Caller, Denial, NoMemory, User};
use transport::{Io, Transport, Woken};

use crate::net::Stop;

/// The read timeout to give a connection's socket. One that is idle for this long is closed.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HEAD_BYTES: usize = 256 << 10;
/// For a client that has yet to show who it is.
const MAX_FIRST_HEAD_BYTES: usize = 32 << 10;

/// For a connection that is not taken.
pub(crate) fn farewell(why: &io::Error) -> Vec<u8> {
    let head = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: text/plain";
    let body = format!("{why}\r\n");
    format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

pub(crate) fn status_of(why: NoMemory) -> u16 {
    if why == NoMemory::Now { 503 } else { 413 }
}

/// Answers the requests of one connection. Both functions see `HEAD` as `GET`.
pub(crate) struct Handler<'a> {
    pub(crate) origins: &'a OriginCheck,
    pub(crate) caller: &'a Caller,
    /// May answer the head of a request from a client that is no user.
    pub(crate) public: &'a dyn Fn(&Request) -> Option<Response>,
    /// Sees only the requests of a known user that `origins` admits.
    pub(crate) answer: &'a dyn Fn(Request, User) -> Response,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Head,
    Body,
    Answered,
    /// Before the body was read.
    Refused,
}

impl Handler<'_> {
    /// Answers requests until the client leaves or its session pauses.
    pub(crate) fn serve(&self, stream: impl Read + Write) -> io::Result<Stop> {
        let transport = RefCell::new(Transport::new(stream));
        loop {
            if !transport.borrow_mut().wait_for_request()? {
                return Ok(Stop::Ended);
            }
            let stop = self.exchange(&transport);
            self.caller.permit().release();
            match stop? {
                Some(stop) => return Ok(stop),
                None if transport.borrow().is_empty() && self.caller.session().pause() => {
                    return Ok(Stop::Paused);
                }
                None => {}
            }
        }
    }

    /// Answers the request that has begun to arrive. Returns `None` if the connection goes on.
    ///
    /// Only reads are ever pending. So when hyper has nothing to do, it has sent all that it had.
    fn exchange<S: Read + Write>(
        &self,
        transport: &RefCell<Transport<S>>,
    ) -> io::Result<Option<Stop>> {
        let stage = &Cell::new(Stage::Head);
        let service = service_fn(|request| {
            Box::pin(async move {
                stage.set(Stage::Body);
                let version = request.version();
                let outcome = self.respond(request).await;
                stage.set(if outcome.is_ok() { Stage::Answered } else { Stage::Refused });
                let response =
                    outcome.unwrap_or_else(|refusal| refusal.header("Connection", "close"));
                let mut response = response.into_hyper();
                // Or hyper would add `keep-alive` to the `close` for a client of HTTP/1.0.
                if response.headers().contains_key("Connection") {
                    *response.version_mut() = version;
                }
                Ok::<_, Infallible>(response)
            })
        });
        let is_known = !self.caller.session().is_unauthenticated();
        let mut connection = http1::Builder::new()
            .half_close(true)
            .title_case_headers(true)
            .auto_date_header(false)
            .max_buf_size(if is_known { MAX_HEAD_BYTES } else { MAX_FIRST_HEAD_BYTES })
            .serve_connection(Io(transport), service);
        let woken = Arc::new(Woken::default());
        let waker = Waker::from(woken.clone());
        let started = Instant::now();
        let mut head_bytes = 0;
        loop {
            match connection.poll_without_shutdown(&mut Context::from_waker(&waker)) {
                Poll::Ready(Ok(())) if stage.get() != Stage::Refused => {
                    return Ok(Some(Stop::Ended));
                }
                Poll::Ready(outcome) => {
                    outcome.unwrap_or_else(|error| tracing::debug!("HTTP: {error}"));
                    return Ok(Some(Stop::Refused));
                }
                Poll::Pending if woken.take() => continue,
                Poll::Pending if stage.get() == Stage::Answered => {
                    transport.borrow_mut().put_back(&connection.into_parts().read_buf);
                    return Ok(None);
                }
                Poll::Pending => {}
            }
            let transport = &mut *transport.borrow_mut();
            let is_in_time = |_: &usize| stage.get() != Stage::Head || started.elapsed() < TIMEOUT;
            let Some(received) = transport.receive()?.filter(is_in_time) else {
                let why = format!("the request did not arrive within {TIMEOUT:?}");
                return transport.refuse(408, why);
            };
            if is_known && stage.get() == Stage::Head {
                head_bytes += received;
                if let Err(busy) = self.caller.permit().hold_request(head_bytes) {
                    return transport.refuse(status_of(busy), busy);
                }
            }
        }
    }

    /// An error is a response after which the connection ends.
    async fn respond(&self, request: hyper::Request<Incoming>) -> Result<Response, Response> {
        self.caller.permit().release();
        let (head, body) = request.into_parts();
        let takes_chunks = head.version > hyper::Version::HTTP_10;
        let mut request = Request::new(head);
        // No body is taken into memory before its sender is known.
        let user = authorization::user(self.caller, &request).map_err(|denial| {
            let response = match denial {
                Denial::Unnamed | Denial::Unlisted(_) => {
                    self.origins.refusal(&request).or_else(|| (self.public)(&request))
                }
                Denial::Unencrypted | Denial::WrongToken => None,
            };
            response.unwrap_or_else(|| authorization::refusal(&denial))
        })?;
        request.read_body(body, self.caller).await?;
        let response =
            self.origins.refusal(&request).unwrap_or_else(|| (self.answer)(request, user));
        self.caller.permit().resize(response.held_bytes());
        let ends_by_closing = response.is_streamed() && !takes_chunks;
        Ok(if ends_by_closing { response.header("Connection", "close") } else { response })
    }
}
