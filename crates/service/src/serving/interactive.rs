//! Work that may read a whole table. Few such jobs run at once, each on one thread and for a limited
//! time, so that the server's clients keep most of the machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowhouse_table::{Error, Resources, Result, TableErrorExt};

use crate::Database;

const MAX_JOBS: usize = 2;
const GROUP_BYTES: usize = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The queries that run for the console.
#[derive(Default)]
pub struct InteractiveJobs {
    running: Mutex<Vec<Job>>,
    is_closed: AtomicBool,
}

struct Job {
    /// Chosen by the page that started it.
    id: String,
    started: Instant,
    stop: Arc<AtomicBool>,
}

/// Takes a job off the list, however it ends.
struct Running<'a>(&'a InteractiveJobs, Arc<AtomicBool>);

impl InteractiveJobs {
    /// Runs `work` on a database whose queries fail once the job is stopped.
    pub fn run<T>(
        &self,
        id: String,
        db: &Database,
        work: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        let mut resources = Resources::default();
        let started = Instant::now();
        resources.threads = 1;
        resources.group_bytes = GROUP_BYTES;
        let mut running = self.running.lock();
        if running.len() >= MAX_JOBS {
            let message = format!("the console is running {MAX_JOBS} queries already");
            return Err(Error::refused(message, "cancel one, or try again when it has ended"));
        }
        resources.stop.store(self.is_closed.load(Ordering::Relaxed), Ordering::Relaxed);
        running.push(Job { id, started, stop: resources.stop.clone() });
        drop(running);
        let _running = Running(self, resources.stop.clone());
        work(&db.clone().with_resources(resources)).map_err(|error| match started.elapsed() {
            time if time < TIME_LIMIT => error,
            _ => Error::refused(
                format!("it was stopped after {} seconds", TIME_LIMIT.as_secs()),
                "`rowhouse query` and `rowhouse check` have no time limit",
            ),
        })
    }

    /// Stops the job with this id.
    pub fn cancel(&self, id: &str) {
        self.stop(|job| job.id == id);
    }

    /// Stops those that have had their time.
    pub fn stop_overdue(&self) {
        self.stop(|job| job.started.elapsed() >= TIME_LIMIT);
    }

    /// Stops all, and takes no more, so that a server need not wait for them.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.stop(|_| true);
    }

    fn stop(&self, is_chosen: impl Fn(&Job) -> bool) {
        for job in self.running.lock().iter().filter(|job| is_chosen(job)) {
            job.stop.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.lock().retain(|job| !Arc::ptr_eq(&job.stop, &self.1));
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use rowhouse_design::Design;
    use rowhouse_engine::{Engine, Options};
    use rowhouse_sql::Statement;

    use super::*;

    #[test]
    fn groups_and_distinct_values_hold_bounded_memory() {
        let db = Database::new(Arc::new(Engine::in_memory(Options::default()).unwrap()));
        let design = "table = 't'\nkey = 'n'\nfields = { n = 'int', text = 'text' }";
        db.apply(&Design::parse(design).unwrap()).unwrap();
        for n in 0..80 {
            let text = format!("{n}{}", "x".repeat(1 << 20));
            let values = [rowhouse_types::Value::Int(n), text.into()];
            db.execute(&Statement::with_values("INSERT INTO t VALUES (?, ?)", &values).unwrap())
                .unwrap();
        }
        for sql in [
            "SELECT count(*) FROM t WHERE n < {} GROUP BY text",
            "SELECT count(DISTINCT text) FROM t WHERE n < {}",
            "SELECT DISTINCT text FROM t WHERE n < {} ORDER BY text LIMIT 1",
        ] {
            let [few, many] = ["10", "80"].map(|rows| {
                let statement = Statement::parse(&sql.replace("{}", rows)).unwrap();
                let run = |db: &Database| db.query(&statement)?.run(|_| ControlFlow::Continue(()));
                InteractiveJobs::default().run(String::new(), &db, run)
            });
            assert!(few.is_ok() && many.unwrap_err().to_string().contains("more memory"), "{sql}");
        }
    }

    #[test]
    fn a_cancelled_query_ends_at_its_next_batch_and_a_third_must_wait() {
        let db = Database::new(Arc::new(Engine::in_memory(Options::default()).unwrap()));
        db.apply(&Design::parse("table = 't'\nkey = 'n'\nfields.n = 'int'").unwrap()).unwrap();
        let values: Vec<String> = (0..10_000).map(|n| format!("({n})")).collect();
        db.execute(
            &Statement::parse(&format!("INSERT INTO t VALUES {}", values.join(","))).unwrap(),
        )
        .unwrap();
        let jobs = InteractiveJobs::default();
        let all = Statement::parse("SELECT * FROM t").unwrap();
        let read = |own: &str, cancelled: &str| {
            jobs.run(own.to_owned(), &db, |db| {
                let stats = db.query(&all)?.run(|_| {
                    jobs.cancel(cancelled);
                    ControlFlow::Continue(())
                });
                Ok(stats?.rows_returned)
            })
        };
        assert!(read("a", "a").unwrap_err().to_string().contains("was stopped"));
        assert_eq!(read("a", "b").unwrap(), 10_000);
        let third = jobs.run("x".into(), &db, |db| jobs.run("y".into(), db, |_| read("z", "")));
        assert!(third.unwrap_err().to_string().contains("2 queries already"));
        jobs.close();
        assert!(read("a", "b").is_err());
    }
}
