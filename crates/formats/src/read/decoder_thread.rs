//! Runs the decoder of a binary format on a thread of its own.
//!
//! Those decoders borrow from their files and drive the loop themselves. A short channel turns
//! that into batches on request, and a decoder's panic on a damaged file into an error.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use super::record::Fields;
use crate::error::ErrorExt;
use crate::limits::{BATCH_BYTES, RECORD_BYTES};
use crate::{Error, Malformed, Part, Record, Result};

/// Rows that are cut into fields already.
#[derive(Default)]
pub(crate) struct Rows {
    text: String,
    /// Where each field ends, and whether it is typed.
    field_ends: Vec<(usize, bool)>,
    /// Each row's number, and how many fields there are up to its end.
    rows: Vec<(u64, usize)>,
}

impl Rows {
    pub(crate) fn for_each<E>(
        &self,
        part: &Part,
        visit: &mut impl FnMut(Result<Record<'_>, Malformed>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut fields = Fields::default();
        let mut first = 0;
        let mut start = 0;
        let text = &self.text;
        for &(number, last) in &self.rows {
            fields.clear();
            for &(end, typed) in &self.field_ends[std::mem::replace(&mut first, last)..last] {
                fields.push_range(std::mem::replace(&mut start, end), end);
                fields.set_typed(fields.len() - 1, typed);
            }
            if fields.len() > part.width() {
                let problem = format!("column {} has a value but no name; name it", fields.len());
                let row = fields.iter(text).collect::<Vec<_>>().join("\t");
                visit(Err(Malformed::new(part, number, problem, &row)))?;
                continue;
            }
            fields.resize(part.width());
            part.partition.iter().for_each(|value| fields.push_with(|out| *out += value));
            visit(Ok(Record { part, number, text, fields: &fields }))?;
        }
        Ok(())
    }
}

enum Message {
    Start(Box<Part>),
    Rows(Rows),
}

/// Where a decoder puts what it reads: first the part, then the rows.
pub(crate) struct Outlet {
    sender: SyncSender<Message>,
    rows: Rows,
}

/// A decoder's error is the problem in words.
pub(crate) type Decoding = Result<(), String>;

impl Outlet {
    pub(crate) fn start(&mut self, part: Part) -> Decoding {
        self.send(Message::Start(Box::new(part)))
    }

    /// Adds the field that `write` appends to the string it is given. For `typed`, see
    /// [`Record::is_typed`].
    pub(crate) fn field(
        &mut self,
        typed: bool,
        write: impl FnOnce(&mut String) -> Decoding,
    ) -> Decoding {
        write(&mut self.rows.text)?;
        self.rows.field_ends.push((self.rows.text.len(), typed));
        match self.rows.text.len() > BATCH_BYTES + RECORD_BYTES {
            true => Err(format!("a record is longer than {} MiB", RECORD_BYTES >> 20)),
            false => Ok(()),
        }
    }

    pub(crate) fn end_row(&mut self, number: u64) -> Decoding {
        self.rows.rows.push((number, self.rows.field_ends.len()));
        let size = self.rows.text.len() + self.rows.field_ends.len() + self.rows.rows.len();
        if size >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Decoding {
        let rows = std::mem::take(&mut self.rows);
        if rows.rows.is_empty() { Ok(()) } else { self.send(Message::Rows(rows)) }
    }

    fn send(&self, message: Message) -> Decoding {
        self.sender.send(message).map_err(|_| "the reader has gone".to_owned())
    }
}

pub(crate) struct DecoderThread {
    file: String,
    receiver: Receiver<Message>,
    thread: Option<JoinHandle<Decoding>>,
}

impl DecoderThread {
    /// `None` if the decoder ends without starting a part, as for an empty workbook.
    pub(crate) fn spawn(
        file: &str,
        decode: impl FnOnce(&mut Outlet) -> Decoding + Send + 'static,
    ) -> Result<Option<(Part, Self)>> {
        let (sender, receiver) = sync_channel(1);
        let run = move || {
            let mut outlet = Outlet { sender, rows: Rows::default() };
            decode(&mut outlet).and_then(|()| outlet.flush())
        };
        let thread = std::thread::Builder::new().name(crate::DECODER_THREAD.to_owned()).spawn(run);
        let thread = Some(thread.map_err(|cause| Error::io(file, cause))?);
        let mut decoder = Self { file: file.to_owned(), receiver, thread };
        Ok(match decoder.receive()? {
            Some(Message::Start(part)) => Some((*part, decoder)),
            _ => None,
        })
    }

    pub(crate) fn next_rows(&mut self) -> Result<Option<Rows>> {
        Ok(match self.receive()? {
            Some(Message::Rows(rows)) => Some(rows),
            _ => None,
        })
    }

    fn receive(&mut self) -> Result<Option<Message>> {
        if let Ok(message) = self.receiver.recv() {
            return Ok(Some(message));
        }
        match self.thread.take().map(JoinHandle::join) {
            None | Some(Ok(Ok(()))) => Ok(None),
            Some(Ok(Err(problem))) => Err(Error::content(&self.file, problem)),
            Some(Err(_)) => Err(Error::content(&self.file, "the file is damaged; export it again")),
        }
    }
}
