//! What was acknowledged stays until someone asks for it to go, and what has gone never comes back.

mod design_changes;
mod faults;
mod history;
mod model;
mod races;
mod timestamps;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::Place;

/// A design of the table `t`, whose rows are as other programs would write them.
fn design(key: &str, more: &str) -> String {
    format!(
        "table = 't'\nkey = '{key}'\nlayout = 'text'\n\
         fields = {{ user = 'text', n = 'int', v = 'text' }}\n{more}"
    )
}

const PLAIN: &str = "user, n";
const SALTED: &str = "salt(4), user, n";
const BY_V: &str = "copies.by_v = 'v'";

impl Place {
    /// With `t` under [`PLAIN`], and the designs `plain`, `salted` and `copied`.
    fn with_records(count: usize) -> Self {
        let place = Self::new();
        place.write("plain.toml", design(PLAIN, ""));
        place.write("salted.toml", design(SALTED, ""));
        place.write("copied.toml", design(PLAIN, BY_V));
        let records: String = (0..count).map(|n| format!("old,{n},x\n")).collect();
        place.write("t.csv", format!("user,n,v\n{records}"));
        place.ok(&["load", "t.csv", "--design", "plain.toml"]);
        place
    }

    #[track_caller]
    fn count(&self, from: &str) -> usize {
        self.csv(&format!("SELECT count(*) FROM {from}")).lines().nth(1).unwrap().parse().unwrap()
    }
}

/// Sets its flag when dropped, so that threads which wait for it end after a panic too.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Repeats `step` with 0, 1, 2 and so on, for as long as `work` takes.
fn beside<T: Send>(work: impl FnOnce(), step: impl FnMut(usize) -> T + Send) -> Vec<T> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let numbers = (0..).take_while(|_| !is_done.load(Ordering::Relaxed));
        let steps = scope.spawn(|| numbers.map(step).collect());
        {
            let _done = SetOnDrop(&is_done);
            work();
        }
        steps.join().unwrap()
    })
}
