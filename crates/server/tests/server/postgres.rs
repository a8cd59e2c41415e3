//! PostgreSQL's protocol where drivers do not go. `interop/postgres` has those.

use std::io::{Read, Write};

use super::*;

pub(crate) struct Session {
    client: Client,
    /// The bodies of the last replies.
    pub(crate) said: Vec<u8>,
}

impl Session {
    fn new(served: &Served) -> Self {
        Self::of(served.port("postgres"), "u")
    }

    pub(crate) fn of(mut client: Client, user: &str) -> Self {
        let greeting = format!("\0\x03\0\0user\0{user}\0\0");
        client
            .0
            .write_all(&[&(greeting.len() as u32 + 4).to_be_bytes(), greeting.as_bytes()].concat())
            .unwrap();
        let mut session = Self { client, said: Vec::new() };
        assert!(session.replies().starts_with("RK"));
        session
    }

    /// The tags of the replies up to the next ReadyForQuery, with each error's code and the status.
    pub(crate) fn replies(&mut self) -> String {
        self.said.clear();
        let mut said = String::new();
        let mut head = [0; 5];
        while self.client.0.read_exact(&mut head).is_ok() {
            let mut body = vec![0; u32::from_be_bytes(head[1..].try_into().unwrap()) as usize - 4];
            self.client.0.read_exact(&mut body).unwrap();
            self.said.extend(&body);
            let text = String::from_utf8_lossy(&body);
            match head[0] {
                b'E' => said += &format!("({})", &text.split_once("\0C").unwrap().1[..5]),
                b'Z' => return said + " " + &text,
                b'S' => {}
                tag => said.push(tag.into()),
            }
        }
        said + " closed"
    }

    /// Each is a tag and a body.
    pub(crate) fn send(&mut self, messages: &[&[u8]]) {
        let framed =
            |it: &&[u8]| [&it[..1], &(it.len() as u32 + 3).to_be_bytes(), &it[1..]].concat();
        self.client.0.write_all(&Vec::from_iter(messages.iter().flat_map(framed))).unwrap();
    }

    pub(crate) fn ask(&mut self, messages: &[&[u8]]) -> String {
        self.send(messages);
        self.replies()
    }

    pub(crate) fn query(&mut self, sql: &str) -> String {
        self.ask(&[format!("Q{sql}\0").as_bytes()])
    }
}

const BIND: &[u8] = b"B\0\0\0\0\0\0\0\0";
const EXECUTE: &[u8] = b"E\0\0\0\0\0";

#[test]
fn a_wrong_message_gets_an_error_and_only_a_lost_frame_ends_the_connection() {
    let served = Served::new();
    let mut session = Session::new(&served);
    for (messages, expected) in [
        (&[&b"QSELECT '\xff'\0"[..]][..], "(22021) I"),
        (&[b"QSELECT 1"], "(08P01) I"),
        (&[b"P\0SELECT $1\0\0\0", BIND, EXECUTE, b"S"], "1(08P01) I"),
        (&[b"B\0\0\x7f\xff", b"S"], "(08P01) I"),
        (&[b"B\0none\0\0\0\0\0\0\0", b"S"], "(26000) I"),
        (&[b"Enone\0\0\0\0\0", b"S"], "(34000) I"),
        (
            &[b"P\0SELECT $1\0\0\x01\0\0\0\x14", b"B\0\0\0\x01\0\x01\0\x01\0\0\0\x01x\0\0", b"S"],
            "1(22P03) I",
        ),
        (&[b"d1\n", b"c", b"QSELECT 1\0"], "TDC I"),
    ] {
        assert_eq!(session.ask(messages), expected);
    }
    session.client.0.write_all(b"Q\x7f\0\0\0").unwrap();
    assert_eq!(session.replies(), "(08P01) closed");
}

#[test]
fn a_long_chain_fits_the_stack_of_a_connection() {
    let served = Served::new();
    let mut session = Session::new(&served);
    session.query("CREATE TABLE n (a int); INSERT INTO n VALUES (0)");
    let parse = format!("P\0SELECT a FROM n WHERE a = 0{}\0\0\0", " OR a = $1".repeat(1900));
    assert_eq!(session.ask(&[parse.as_bytes(), b"DS\0", b"S"]), "1tT I");
    let [or, union] = [" OR a = a".repeat(1900), " UNION ALL SELECT 1, 2".repeat(999)];
    for (sql, expected) in [
        (format!("SELECT (a = 0{or}) = ANY(ARRAY[true]) FROM n"), "TDC I"),
        (format!("UPDATE n SET a = a WHERE a = 0{or} RETURNING a, a = 0{or}"), "TDC I"),
        (format!("SELECT a{} FROM n", "::int".repeat(195)), "TDC I"),
        (format!("SELECT a{} FROM n", "::int".repeat(1900)), "(42601) I"),
        (format!("SELECT abs(a){} FROM n", " + a".repeat(1900)), "(42601) I"),
        (format!("SELECT count(*) FROM (SELECT 1, 2{union}) AS u"), "TDC I"),
        (format!("SELECT 1, 2{union}{union}"), "(42601) I"),
    ] {
        assert_eq!(session.query(&sql), expected, "{sql:.40}");
    }
}

#[test]
fn a_batch_with_no_begin_runs_again_after_a_conflict() {
    let served = Served::new();
    let [mut batch, mut other] = [(); 2].map(|()| Session::new(&served));
    other.query("CREATE TABLE n (id int PRIMARY KEY, v int); INSERT INTO n VALUES (1, 0)");
    for (meanwhile, expected) in [("UPDATE n SET v = v + 10", " I"), ("DELETE FROM n", "(40001) I")]
    {
        batch.send(&[b"P\0UPDATE n SET v = v + 1\0\0\0", BIND, EXECUTE, b"H"]);
        let mut told = [0; 24];
        batch.client.0.read_exact(&mut told).unwrap();
        assert!(told.ends_with(b"UPDATE 1\0"));
        other.query(meanwhile);
        assert_eq!(batch.ask(&[b"S"]), expected);
        assert_eq!(
            other.query("SELECT * FROM n WHERE v = 11"),
            if expected == " I" { "TDC I" } else { "TC I" }
        );
    }
}

#[test]
fn records_that_are_selected_for_update_must_stay_as_they_are() {
    let served = Served::new();
    let [mut own, mut other] = [(); 2].map(|()| Session::new(&served));
    other.query("CREATE TABLE n (id int PRIMARY KEY, v int); INSERT INTO n VALUES (1, 0), (2, 0)");
    for (id, expected) in [(2, "C I"), (1, "(40001) I")] {
        let script = format!(
            "BEGIN; SELECT v FROM n ORDER BY id LIMIT 1 FOR UPDATE; INSERT INTO n VALUES (1{id}, 0)"
        );
        assert_eq!(own.query(&script), "CTDCC T");
        other.query(&format!("UPDATE n SET v = 1 WHERE id = {id}"));
        assert_eq!(own.query("COMMIT"), expected);
    }
}

#[test]
fn prepared_statements_count_against_one_limit_until_they_are_closed() {
    let mut config = Config::on_free_ports();
    config.work_memory = 1 << 20;
    let served = Served::with(Engine::in_memory(Options::default()).unwrap(), &config);
    let [mut first, mut second] = [(); 2].map(|()| Session::new(&served));
    let prepare = |session: &mut Session, n| {
        session.ask(&[format!("Ps{n}\0SELECT 1\0\0\0").as_bytes(), b"S"])
    };
    let count = (0..1000).take_while(|&n| prepare(&mut first, n) == "1 I").count();
    assert!((100..200).contains(&count), "{count}");
    assert_eq!(prepare(&mut second, 1000), "(53200) I");
    first.query("DEALLOCATE ALL");
    assert_eq!(prepare(&mut second, 1000), "1 I");
}

#[test]
fn the_rows_that_a_window_holds_count_against_the_limit() {
    let mut config = Config::on_free_ports();
    config.work_memory = 64 << 20;
    let served = Served::with(Engine::in_memory(Options::default()).unwrap(), &config);
    let mut session = Session::new(&served);
    let mut last = |window: &str, rows: u32| {
        let all = format!("SELECT {window} AS n FROM generate_series(1, {rows})");
        session.query(&format!("SELECT max(n) FROM ({all}) s"))
    };
    assert_eq!(last("count(*) OVER () + value", 100_000), "TDC I");
    assert!(last("count(*) OVER () + value", 5_000_000).ends_with("(54000) I"));
    // This one holds few rows at a time.
    assert_eq!(last("row_number() OVER () + value", 5_000_000), "TDC I");
    let joined = |window| format!("length(string_agg(md5(value::text), ',') OVER ({window}))");
    for whole in ["", "ORDER BY value"] {
        assert!(last(&joined(whole), 5000).ends_with("(54000) I"));
    }
    for parts in ["PARTITION BY value / 10", "PARTITION BY value / 10 ORDER BY value"] {
        assert_eq!(last(&joined(parts), 5000), "TDC I");
    }
    assert_eq!(last("string_agg(NULL, NULL) OVER ()", 10), "TDC I");
}

/// With the shares that `serve --memory 128M` gives.
fn with_64_mib_for_work() -> Served {
    let mut config = Config::on_free_ports();
    (config.work_memory, config.sort_memory) = (64 << 20, 10 << 20);
    Served::with(Engine::in_memory(Options::default()).unwrap(), &config)
}

#[test]
fn a_statement_that_is_alone_is_never_told_to_try_again() {
    let served = with_64_mib_for_work();
    let mut session = Session::new(&served);
    session.query("CREATE TABLE f (id bigint PRIMARY KEY, v text)");
    let values = Vec::from_iter((5_000_000..5_025_000).map(|id| format!("({id},'name {id}')")));
    assert_eq!(session.query(&format!("INSERT INTO f VALUES {}", values.join(","))), "C I");
    let again = format!(
        "INSERT INTO f VALUES {} ON CONFLICT DO NOTHING RETURNING id + 1",
        values.join(",")
    );
    assert_eq!(session.query(&again), "TC I");
    let list = vec!["1"; 100_000].join(",");
    for sql in [
        "SELECT length(repeat('x', 500000000))",
        "SELECT length(lpad(v, 500000000, v)) FROM f",
        &format!("SELECT count(*) FROM f WHERE id IN ({list})"),
        "BEGIN; INSERT INTO f SELECT n, 'x' FROM generate_series(1, 300000) AS s(n)",
    ] {
        let said = session.query(sql);
        assert!(said.contains("(54000)"), "{said}: {sql:.60}");
    }
}

#[test]
fn wide_rows_are_made_sorted_grouped_and_joined_in_little_memory() {
    let served = with_64_mib_for_work();
    let mut session = Session::new(&served);
    session.query("CREATE TABLE d (id bigint PRIMARY KEY, body text)");
    let made = "SELECT n, repeat(md5((n % 500)::text), 1000) FROM generate_series(1, 1000) AS s(n)";
    assert_eq!(session.query(&format!("INSERT INTO d {made}")), "C I");
    for (sql, rows) in [
        ("SELECT * FROM d ORDER BY body", 1000),
        (
            "SELECT md5(body || n) FROM d, generate_series(1, 900) AS s(n) WHERE id = 1 ORDER BY body || n",
            900,
        ),
        ("SELECT DISTINCT body FROM d", 500),
        ("SELECT id % 700, max(body) FROM d GROUP BY 1", 700),
        ("SELECT a.id FROM d a JOIN d b ON a.body = b.body", 2000),
    ] {
        let said = session.query(sql);
        assert!(said == format!("T{}C I", "D".repeat(rows)), "{sql}: {}", said.replace('D', ""));
    }
}

#[test]
fn a_transaction_and_a_statement_end_when_they_have_had_their_time() {
    let served = Served::new();
    let mut session = Session::new(&served);
    session.query("SET statement_timeout = 1; SET idle_in_transaction_session_timeout = '50ms'");
    assert!(
        session
            .query("SELECT sum(value % 7) FROM generate_series(1, 1000000000000)")
            .ends_with("(57014) I")
    );
    assert_eq!(session.query("BEGIN"), "C T");
    assert_eq!(session.replies(), "(25P03) closed");
}

#[test]
fn no_session_can_raise_the_time_limit_of_the_server() {
    let mut config = Config::on_free_ports();
    config.statement_timeout = Some(std::time::Duration::from_millis(50));
    let served = Served::with(Engine::in_memory(Options::default()).unwrap(), &config);
    let endless = "SELECT sum(value * 7) FROM generate_series(1, 1000000000000)";
    for setting in ["0", "'1h'"] {
        let said =
            Session::new(&served).query(&format!("SET statement_timeout = {setting}; {endless}"));
        assert!(said.ends_with("(57014) I"), "{said}");
    }
    let said = served.port("console").http(
        &format!("POST /query?sql={}", endless.replace(' ', "+")),
        "",
        b"",
    );
    assert!(said.1.contains("stopped after 50ms"), "{said:?}");
}

#[test]
fn a_taken_port_stops_the_server_only_if_it_was_asked_for() {
    let taken = Served::new();
    let mut config = Config::on_free_ports();
    config.pg_port = taken.server.address("postgres").map(|it| it.port());
    let start = |config| Server::start(Engine::in_memory(Options::default()).unwrap(), config);
    assert_eq!(start(&config).unwrap().address("postgres"), None);
    let mut asked = config.clone();
    asked.pg_port_is_optional = false;
    assert!(start(&asked).err().unwrap().to_string().contains("--pg-port"));
}
