//! The jobs that are running, so that users can see and stop them.
//!
//! Few of the console's queries run at once, each on one thread and for a limited time, so that the
//! server's clients keep most of the machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowhouse_table::{Error, Progress, Result, TableErrorExt};

use crate::jobs::Subject;
use crate::{Database, User};

const MAX_JOBS: usize = 2;
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// One server's.
pub struct RunningJobs {
    time_limit: Duration,
    running: Mutex<Vec<Arc<RunningJob>>>,
    last_number: AtomicU64,
    is_closed: AtomicBool,
}

/// A job or a statement that is under way.
pub struct RunningJob {
    /// Tells it from all others.
    pub id: String,
    /// Whose it is.
    pub user: User,
    /// What it does.
    pub subject: Subject,
    /// When it began.
    pub started: Instant,
    /// How far it has got, if it says so.
    pub progress: Mutex<Option<Progress>>,
    /// What the console's page that waits for it calls it.
    pub(super) page: Option<String>,
    /// Whether it is one of the console's queries.
    pub(super) is_limited: bool,
    pub(super) stop: Arc<AtomicBool>,
}

/// Takes a job off the list, however it ends.
pub struct Listed<'a>(&'a RunningJobs, Arc<RunningJob>);

impl RunningJob {
    /// Makes it fail soon.
    pub fn cancel(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

impl Listed<'_> {
    /// Takes the job's progress.
    pub fn watcher(&self) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let job = self.1.clone();
        Arc::new(move |progress| *job.progress.lock() = Some(progress))
    }
}

impl RunningJobs {
    /// With the server's limit on the time of a statement, if it has one.
    pub fn new(time_limit: Option<Duration>) -> Self {
        let time_limit = time_limit.map_or(TIME_LIMIT, |limit| limit.min(TIME_LIMIT));
        Self {
            time_limit,
            running: Mutex::default(),
            last_number: 0.into(),
            is_closed: false.into(),
        }
    }

    /// Lists a job that runs on `db`. A `page` of the console may wait for it.
    pub fn add(
        &self,
        page: Option<String>,
        user: &User,
        subject: Subject,
        db: &Database,
    ) -> Listed<'_> {
        self.list(page, false, user, subject, db)
    }

    fn list(
        &self,
        page: Option<String>,
        is_limited: bool,
        user: &User,
        subject: Subject,
        db: &Database,
    ) -> Listed<'_> {
        let job = Arc::new(RunningJob {
            is_limited,
            id: format!("job-{}", self.last_number.fetch_add(1, Ordering::Relaxed)),
            user: user.clone(),
            subject,
            started: Instant::now(),
            progress: Mutex::default(),
            page,
            stop: db.resources().stop.clone(),
        });
        self.running.lock().push(job.clone());
        self.is_closed.load(Ordering::Relaxed).then(|| job.cancel());
        Listed(self, job)
    }

    pub(super) fn all(&self) -> Vec<Arc<RunningJob>> {
        self.running.lock().clone()
    }

    /// Runs a query of the console's `page`.
    pub fn run<T>(
        &self,
        page: String,
        user: &User,
        subject: Subject,
        db: &Database,
        work: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        let mut resources = db.resources().clone();
        let started = Instant::now();
        resources.threads = 1;
        resources.group_bytes = resources.sort_bytes.min(64 << 20);
        resources.stop = Arc::default();
        let db = db.clone().with_resources(resources);
        let _listed = self.list(Some(page), true, user, subject, &db);
        if self.running.lock().iter().filter(|job| job.is_limited).count() > MAX_JOBS {
            let message = format!("the console is running {MAX_JOBS} queries already");
            return Err(Error::refused(message, "cancel one, or try again when it has ended"));
        }
        work(&db).map_err(|error| match started.elapsed() {
            time if time < self.time_limit => error,
            _ => Error::refused(
                format!("it was stopped after {:?}", self.time_limit),
                "`rowhouse query` and `rowhouse check` have no time limit",
            ),
        })
    }

    /// Stops a user's query of that page.
    pub fn cancel(&self, page: &str, user: &User) {
        self.stop(|job| job.page.as_deref() == Some(page) && job.user.name() == user.name());
    }

    /// Stops the console's queries that have had their time.
    pub fn stop_overdue(&self) {
        self.stop(|job| job.is_limited && job.started.elapsed() >= self.time_limit);
    }

    /// Stops all, and takes no more, so that a server need not wait for them.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.stop(|_| true);
    }

    /// Stops the jobs of some users.
    pub fn stop_of(&self, is_meant: impl Fn(&User) -> bool) {
        self.stop(|job| is_meant(&job.user));
    }

    fn stop(&self, is_chosen: impl Fn(&RunningJob) -> bool) {
        self.running.lock().iter().filter(|job| is_chosen(job)).for_each(|job| job.cancel());
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.running.lock().retain(|job| !Arc::ptr_eq(job, &self.1));
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use rowhouse_design::Design;
    use rowhouse_engine::{Engine, Options};
    use rowhouse_sql::Statement;

    use super::*;

    impl RunningJobs {
        fn query<T>(
            &self,
            page: &str,
            db: &Database,
            work: impl FnOnce(&Database) -> Result<T>,
        ) -> Result<T> {
            self.run(page.to_owned(), &User::default(), Subject::default(), db, work)
        }
    }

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
                RunningJobs::new(None).query("", &db, run)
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
        let jobs = RunningJobs::new(None);
        let all = Statement::parse("SELECT * FROM t").unwrap();
        let read = |own: &str, cancelled: &str| {
            jobs.query(own, &db, |db| {
                let stats = db.query(&all)?.run(|_| {
                    jobs.cancel(cancelled, &User::default());
                    ControlFlow::Continue(())
                });
                Ok(stats?.rows_returned)
            })
        };
        assert!(read("a", "a").unwrap_err().to_string().contains("was stopped"));
        assert_eq!(read("a", "b").unwrap(), 10_000);
        let third = jobs.query("x", &db, |db| jobs.query("y", db, |_| read("z", "")));
        assert!(third.unwrap_err().to_string().contains("2 queries already"));
        jobs.close();
        assert!(read("a", "b").is_err());
    }
}
