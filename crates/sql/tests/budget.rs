//! The work of planning grows no faster than the condition. It is measured in bytes allocated, which
//! bound the memory, follow the steps taken, and are the same on every run.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rowhouse_design::Design;
use rowhouse_sql::{Probe, Statement};

const MAX_RANGES: usize = 1 << 17;
/// What planning may allocate in all, freed or not: a fixed sum, and more for each byte of SQL.
const FIXED_BYTES: usize = 512 << 20;
const BYTES_PER_BYTE: usize = 1024;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: Every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size(), Relaxed);
        // SAFETY: The caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: The caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn joined(count: usize, joint: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(|n| item(n * 37))).join(joint)
}

fn conditions() -> Vec<(&'static str, String)> {
    let list = |count| joined(count, ",", |n| n.to_string());
    let long = list(20_000);
    let short = list(300);
    let pairs = joined(900, " OR ", |n| format!("(b = {n} AND c = {n})"));
    let unequal = joined(1500, " AND ", |n| format!("a <> {}", n + 1));
    let spans = joined(700, " OR ", |n| format!("(a = {n} AND b BETWEEN 0 AND 999)"));
    let choices = joined(200, " AND ", |n| format!("(a > {n} OR b > {n} OR c > {n})"));
    vec![
        ("a list", format!("a IN ({long})")),
        ("a negated list", format!("a NOT IN ({long})")),
        ("a range with holes", format!("a NOT IN ({long}) AND a > 5")),
        ("long lists", format!("a IN ({long}) AND b IN ({long}) AND c IN ({long})")),
        ("short lists", format!("a IN ({short}) AND b IN ({short}) AND c IN ({short})")),
        ("a chain of ORs", spans),
        ("a list and ORs", format!("a IN ({long}) AND ({pairs})")),
        ("a list and ANDs", format!("a IN ({long}) AND {unequal}")),
        ("ANDs of ORs", choices),
    ]
}

#[test]
fn planning_keeps_to_its_budget() {
    let conditions = conditions();
    let periods = Vec::from_iter(17_000..17_400);
    for (key, settings) in [
        ("bucket(500, a, day(time)), a, desc(minute(time)), b", ""),
        ("salt(16), reverse(a), b, c, unique()", ""),
        ("bucket(64, a, b), a, b, c, time", "table_per = 'day(time)'"),
        ("md5(a), c | b", ""),
    ] {
        let fields = "a = 'digits(11)', b = 'int', c = 'int', time = 'datetime'";
        let text = format!("table = 't'\nkey = '{key}'\nfields = {{ {fields} }}\n{settings}");
        let design = Design::parse(&text).unwrap();
        for (shape, filter) in &conditions {
            let sql = format!("SELECT * FROM t WHERE {filter} ORDER BY b LIMIT 5");
            let statement = Statement::parse(&sql).unwrap();
            let before = ALLOCATED.load(Relaxed);
            let outline = Probe::new(&statement, &design).unwrap().outline(&design, 0, &periods, 0);
            let bytes = ALLOCATED.load(Relaxed) - before;
            let ranges = outline.route.range_count();
            println!("{key}: {shape}: {ranges} ranges, {} MiB", bytes >> 20);
            assert!(ranges <= MAX_RANGES, "{key}: {shape}");
            assert!(bytes <= FIXED_BYTES + BYTES_PER_BYTE * sql.len(), "{key}: {shape}");
        }
    }
}
