//! One call: its arguments, and its result or exception.

use std::time::Instant;

use rowhouse_hbase_proto::Exception;
use rowhouse_hbase_proto::exception::QUEUE_FULL;
use rowhouse_model::{Bytes, TableName};
use rowhouse_service::CallKind;

use super::incoming::HEAD_BYTES;
use super::reader::{Head, Malformed};
use super::{COMPACT, Decoder, Field, Kind, Value, Writer};
use crate::gateway::arguments::table_name;
use crate::gateway::cells::Piece;
use crate::gateway::context::Context;
use crate::gateway::cursor::Cursor;
use crate::gateway::fault::{Fault, Result};

const CALL: u8 = 1;
const REPLY: u8 = 2;
const EXCEPTION: u8 = 3;

const UNKNOWN_METHOD: i32 = 1;
const INTERNAL_ERROR: i32 = 6;
const PROTOCOL_ERROR: i32 = 7;

/// About what an element of a list takes once it is decoded, and again as part of a mutation.
const ELEMENT_BYTES: usize = 320;
/// A scanner's reply has fewer rows than were asked for once it is this long.
const MAX_REPLY_BYTES: usize = 256 << 20;

pub(crate) struct Service {
    /// As metrics name it.
    pub(crate) protocol: &'static str,
    pub(crate) name: &'static str,
    /// Each returns `None` if the method is not among its own.
    pub(crate) topics: &'static [Topic],
    /// No other is answered.
    pub(crate) methods: &'static [&'static str],
}

type Topic = fn(&mut Call<'_>, &str) -> Option<Result<(), Thrown>>;

/// Both services number a method's exceptions alike.
pub(crate) enum Thrown {
    /// `IOError`, the first.
    Io(Exception),
    /// `IllegalArgument`, the second, which only some methods have.
    IllegalArgument(String),
    /// `AlreadyExists`, the third of Thrift 1's `createTable`.
    AlreadyExists(String),
    /// Thrift's own `TApplicationException`, with its type.
    Application(i32, String),
}

impl<F: Into<Fault>> From<F> for Thrown {
    fn from(fault: F) -> Self {
        match fault.into() {
            Fault::Failed(exception) => Self::Io(exception),
            Fault::Illegal(why) => Self::Application(INTERNAL_ERROR, why),
        }
    }
}

impl Thrown {
    pub(super) fn malformed(Malformed(why): &Malformed) -> Self {
        Self::Application(PROTOCOL_ERROR, why.to_string())
    }

    /// For a method that has `IllegalArgument` and uses it.
    pub(crate) fn declared(fault: Fault) -> Self {
        match fault {
            Fault::Illegal(why) => Self::IllegalArgument(why),
            failed => failed.into(),
        }
    }
}

pub(crate) struct Call<'a> {
    pub(crate) context: Context<'a>,
    /// Each with its id, and a decoder that stands at its value.
    arguments: Vec<(i16, Kind, Decoder<'a>)>,
    last_read: i16,
    /// The one that it names, for the log of slow calls.
    table: Option<TableName>,
    out: Writer<'a>,
}

impl<'a> Call<'a> {
    /// The argument whose id is one above that of the last one read.
    pub(crate) fn next<F: Field>(&mut self) -> Result<F> {
        self.last_read += 1;
        let id = self.last_read;
        let sent = self.arguments.iter_mut().find(|argument| argument.0 == id);
        let value = sent.map(|(_, kind, input)| F::Value::decode_sent(input, *kind)).transpose();
        match value.map(F::from_sent) {
            Ok(Some(field)) => Ok(field),
            Ok(None) => Err(Fault::illegal(format!("argument {id} is missing"))),
            Err(Fault::Illegal(why)) => Err(Fault::illegal(format!("argument {id}: {why}"))),
            Err(failed) => Err(failed),
        }
    }

    /// The next argument, which names a table.
    pub(crate) fn table(&mut self) -> Result<TableName> {
        let table = table_name(&self.next::<Bytes>()?)?;
        Ok(self.table.insert(table).clone())
    }

    pub(crate) fn reply<T: Value>(&mut self, value: T) -> Result {
        self.out.field(0, &value);
        Ok(())
    }

    /// The result, of that kind, must be written next.
    pub(crate) fn begin_reply(&mut self, kind: Kind) -> &mut Writer<'a> {
        self.out.begin_field(0, kind)
    }

    /// Replies with a list of the next `count` pieces of a scan.
    pub(crate) fn reply_from(
        &mut self,
        cursor: &mut Cursor,
        count: i32,
        write: impl Fn(&mut Writer<'_>, Piece<'_>),
    ) -> Result {
        let count = usize::try_from(count)
            .map_err(|_| Fault::illegal(format!("{count} is not a number of rows")))?;
        self.context.before_scanning()?;
        let caller = self.context.caller;
        self.begin_reply(Kind::List).records(|out| {
            let mut written = 0;
            while written < count
                && out.bytes.len() < MAX_REPLY_BYTES
                && let Some(piece) = cursor.next(usize::MAX)?
            {
                let before = out.bytes.len();
                write(out, piece);
                // A reply that is cut short would pass for the scan's end with some clients.
                let added = caller.permit().add_reply((out.bytes.len() - before) / 2 * 3);
                added.map_err(|why| cursor.spoil(why))?;
                written += 1;
            }
            Ok(written)
        })
    }
}

/// Adds the reply to `reply`. It fails only if the message has no head to echo.
pub(super) fn answer(
    context: Context<'_>,
    service: &Service,
    message: Bytes,
    reply: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let mut input = Decoder::of(&message);
    let start = reply.len();
    let started = Instant::now();
    let head = input.head()?;
    let out = Writer::new(reply, message[0] == COMPACT);
    let mut call = Call { context, arguments: Vec::new(), last_read: 0, table: None, out };
    call.out.head(&head, REPLY);
    let outcome = match read_arguments(input, &mut call) {
        Err(why) => Err(Thrown::malformed(&why)),
        Ok(_) if head.kind != CALL => {
            Err(Thrown::Application(PROTOCOL_ERROR, "the message is not a call".to_owned()))
        }
        Ok(elements) => {
            let held = context.caller.permit().hold_write(elements * ELEMENT_BYTES);
            held.map_err(Thrown::from).and_then(|()| dispatch(service, &mut call, &head.method))
        }
    };
    let calls = &context.node.service.calls;
    let table = call.table.as_ref().map_or("", |table| table.as_str()).as_bytes();
    calls.observe(service.protocol, kind_of(&head.method), table, started.elapsed(), || {
        (head.method.to_string(), call.table.clone().into_iter().collect())
    });
    match outcome {
        Ok(()) => call.out.bytes.push(0),
        Err(thrown) => {
            call.out.bytes.truncate(start);
            throw(&mut call.out, &head, thrown);
        }
    }
    Ok(())
}

/// Says why a message that begins with `start` could not be read, if there is a head to echo.
pub(super) fn refuse(start: &[u8], thrown: Thrown, reply: &mut Vec<u8>) {
    let start = Bytes::copy_from_slice(&start[..start.len().min(HEAD_BYTES)]);
    if let Ok(head) = Decoder::of(&start).head() {
        throw(&mut Writer::new(reply, start[0] == COMPACT), &head, thrown);
    }
}

/// Returns how many elements their lists and maps have.
fn read_arguments<'a>(mut input: Decoder<'a>, call: &mut Call<'a>) -> Result<usize, Malformed> {
    let mut id = 0;
    while let Some(kind) = input.field(&mut id)? {
        // No method has more, and the others are skipped as Thrift skips all that it does not know.
        if (1..=8).contains(&id) {
            call.arguments.retain(|earlier| earlier.0 != id);
            call.arguments.push((id, kind, input.clone()));
        }
        input.skip(kind)?;
    }
    Ok(input.elements())
}

fn dispatch(service: &Service, call: &mut Call<'_>, method: &str) -> Result<(), Thrown> {
    let topics = if service.methods.contains(&method) { service.topics } else { &[] };
    topics.iter().find_map(|topic| topic(call, method)).unwrap_or_else(|| {
        let why = format!("Invalid method name: '{method}'. This port speaks {}", service.name);
        Err(Thrown::Application(UNKNOWN_METHOD, why))
    })
}

fn throw(out: &mut Writer<'_>, head: &Head, thrown: Thrown) {
    let can_retry = matches!(&thrown, Thrown::Io(exception) if exception.class() == QUEUE_FULL);
    let (id, message) = match thrown {
        Thrown::Io(exception) => (1, exception.to_string()),
        Thrown::IllegalArgument(why) => (2, why),
        Thrown::AlreadyExists(why) => (3, why),
        Thrown::Application(kind, why) => {
            out.head(head, EXCEPTION);
            return out.record(|out| {
                out.field(1, &format!("{}: {why}", head.method));
                out.field(2, &kind);
            });
        }
    };
    out.head(head, REPLY);
    out.record(|out| {
        out.begin_field(id, Kind::Struct).record(|out| {
            out.field(1, &message);
            if id == 1 {
                out.field(2, &can_retry);
            }
        });
    });
}

fn kind_of(method: &str) -> CallKind {
    let starts = |words: &[&str]| words.iter().any(|word| method.starts_with(word));
    match method {
        "get" | "getMultiple" => CallKind::Get,
        _ if starts(&["getRow", "getVer", "exists"]) => CallKind::Get,
        _ if starts(&["scanner", "openScanner", "getScanner", "closeScanner"]) => CallKind::Scan,
        _ if starts(&["mutateRows", "putMultiple", "deleteMultiple", "incrementRows"]) => {
            CallKind::Batch
        }
        _ if starts(&["mutate", "put", "deleteAll", "deleteSingle", "checkAnd"]) => CallKind::Write,
        "append" | "increment" | "atomicIncrement" => CallKind::Write,
        _ => CallKind::Admin,
    }
}
