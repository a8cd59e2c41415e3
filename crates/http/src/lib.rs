//! A small blocking HTTP/1.1 server over any byte stream. It opens no socket and starts no thread.
//!
//! | Limit | Past it |
//! |---|---|
//! | A request's line and headers: 256 KiB, 100 headers | 431 |
//! | Its body, after any gzip is undone: 64 MiB | 413 |
//! | The time for its line and headers, and for each further byte: [`TIMEOUT`] | 408 |

mod guard;
mod receive;
mod request;
mod response;

use std::io::{self, BufReader, Read, Write};
use std::time::Duration;

pub use guard::Guard;
use receive::Failure;
pub use request::{Request, percent_decode};
pub use response::Response;

/// The read timeout to give a connection's socket. One that is idle for this long is closed.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// How much of a refused request is read, so that closing does not reset the connection and lose
/// the reply.
const DRAIN_BYTES: u64 = 256 << 20;

/// Answers requests until the client leaves. `answer` sees only those that `guard` admits, and
/// sees `HEAD` as `GET`.
pub fn serve<'a>(
    stream: impl Read + Write,
    guard: &Guard,
    mut answer: impl FnMut(Request) -> Response<'a>,
) -> io::Result<()> {
    let mut stream = BufReader::with_capacity(16 << 10, stream);
    loop {
        let (mut request, mut manner) = match receive::next(&mut stream) {
            Ok(Some(received)) => received,
            Ok(None) => return Ok(()),
            Err(Failure::Lost(error)) => return Err(error),
            Err(Failure::Refused { status, why, unread }) => {
                Response::text(status, why).send(stream.get_mut(), Default::default())?;
                return io::copy(&mut stream.take(unread.min(DRAIN_BYTES)), &mut io::sink())
                    .map(drop);
            }
        };
        if manner.head_only {
            request.method = "GET".to_owned();
        }
        let response = match guard.check(&request) {
            Ok(()) => answer(request),
            Err(why) => Response::text(403, why),
        };
        manner.keep_alive &= manner.takes_chunks || !response.is_streamed();
        response.send(stream.get_mut(), manner)?;
        if !manner.keep_alive {
            return Ok(());
        }
    }
}
