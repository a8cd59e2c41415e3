//! Many calls in flight from one thread, for a load generator.
//!
//! A [`Cluster`] costs a thread and two wake-ups for each call that waits. Here one thread owns its
//! connections: it takes every reply that a read brought, and sends the calls that follow them in
//! one write. Every call may be repeated, so whatever fails in a way that may pass is sent again.

mod call;
mod line;

use std::collections::VecDeque;
use std::sync::Arc;

pub use call::Call;
use call::{Job, Request};
use line::Line;
use rowhouse_hbase_proto::rpc::Response;
use rowhouse_model::{Bytes, Error, Result, RowSink, TableName};

use crate::Cluster;
use crate::fault::{Cause, Fault, Try};
use crate::multi::cells_of;
use crate::retry::Retry;
use crate::session::Session;

/// Calls to one table, each with a tag that comes back with its answer. It has a connection of its
/// own to each server.
pub struct Pipeline<T> {
    session: Arc<Session>,
    table: TableName,
    /// Replies are awaited from the first, which then goes to the back.
    lines: VecDeque<Line<Job<T>>>,
    failed: Vec<(Job<T>, Fault)>,
    /// The back-off since the last call that was answered.
    retry: Option<Retry>,
    retries: u64,
    refused: Vec<(T, Error)>,
}

/// The rows that a call read.
pub struct Rows(Vec<Bytes>);

impl Rows {
    /// Pushes their cells into `sink`.
    pub fn feed(&self, sink: &mut impl RowSink) {
        for row in &self.0 {
            let mut key = None;
            for cell in cells_of(row) {
                sink.cell(&cell);
                key = Some(cell.row);
            }
            key.into_iter().for_each(|key| sink.end_row(key));
        }
    }
}

impl<T> Pipeline<T> {
    /// Connects to nothing yet.
    pub fn new(cluster: &Cluster, table: TableName) -> Self {
        Self {
            session: cluster.session.clone(),
            table,
            lines: VecDeque::new(),
            failed: Vec::new(),
            retry: None,
            retries: 0,
            refused: Vec::new(),
        }
    }

    /// Queues a call, which goes out when [`receive`](Self::receive) has to wait. Nothing is read
    /// while it is written, so keep to a few hundred calls in flight.
    pub fn send(&mut self, call: Call, tag: T) {
        self.queue(Job::new(call, tag));
    }

    /// The next call to end, or `None` if none is in flight.
    pub fn receive(&mut self) -> Option<(T, Result<Rows>)> {
        loop {
            if let Some((tag, error)) = self.refused.pop() {
                return Some((tag, Err(error)));
            }
            if !self.lines.front().is_some_and(Line::has_reply) {
                if !self.failed.is_empty() {
                    self.try_again();
                    continue;
                }
                self.lines.iter_mut().for_each(Line::flush);
                let count = self.lines.len();
                let next = (1..=count).find(|step| !self.lines[step % count].is_idle())?;
                self.lines.rotate_left(next % count);
            }
            match self.lines[0].receive() {
                Ok((job, reply)) => {
                    if let Some(done) = self.advance(job, reply) {
                        return Some((done.tag, Ok(Rows(done.rows))));
                    }
                }
                Err(fault) => {
                    let jobs = self.lines.pop_front().into_iter().flat_map(Line::abandon);
                    self.failed.extend(jobs.map(|job| (job, fault.clone())));
                }
            }
        }
    }

    /// How often a call has been sent again.
    pub fn retries(&self) -> u64 {
        self.retries
    }

    fn queue(&mut self, mut job: Job<T>) {
        let request = job.request(&self.session, &self.table);
        match request.and_then(|request| Ok((self.line(&request)?, request))) {
            Ok((line, request)) => self.lines[line].queue(&request, job),
            Err(fault) => self.failed.push((job, fault)),
        }
    }

    fn line(&mut self, request: &Request) -> Try<usize> {
        if let Some(known) = self.lines.iter().position(|line| line.server == request.server) {
            return Ok(known);
        }
        self.lines.push_back(Line::open(&self.session.pool, &request.server)?);
        Ok(self.lines.len() - 1)
    }

    /// Returns the job if this reply was its last.
    fn advance(&mut self, mut job: Job<T>, reply: Try<Response>) -> Option<Job<T>> {
        match reply.and_then(|reply| job.take(reply)) {
            Ok(true) => {
                self.retry = None;
                return Some(job);
            }
            Ok(false) => self.queue(job),
            Err(fault) => self.failed.push((job, fault)),
        }
        None
    }

    /// One pause serves all the calls that failed together.
    fn try_again(&mut self) {
        let mut paused = None;
        for (job, fault) in std::mem::take(&mut self.failed) {
            job.regions
                .iter()
                .for_each(|region| self.session.invalidate(&self.table, region, &fault));
            let verdict = match fault.cause {
                Cause::Final => Err(fault.error),
                _ => {
                    let retry = self.retry.get_or_insert_with(|| self.session.retry());
                    paused.get_or_insert_with(|| retry.wait(fault)).clone()
                }
            };
            match verdict {
                Ok(()) => {
                    self.retries += 1;
                    self.queue(job);
                }
                Err(error) => self.refused.push((job.tag, error)),
            }
        }
        if matches!(paused, Some(Err(_))) {
            self.retry = None;
        }
    }
}
