//! What an operator's tools see of a server. The pages themselves are tested in `interop/browser`.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::Place;
use super::serving::Server;

/// The status and the body.
fn ask(server: &Server, request: &str, headers: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(server.address("console")).unwrap();
    write!(stream, "{request} HTTP/1.0\r\n{headers}\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[test]
fn metrics_count_calls_and_rows_and_a_slow_call_is_named() {
    let place = Place::with_people();
    let server = Server::with(&place, &["--slow-ms=0", "--log=error"]);
    let cluster = format!("--db=hbase://{}", server.address("zookeeper"));
    place.ok(&["query", &cluster, "SELECT * FROM people"]);
    place.ok(&["query", "INSERT INTO people (id, name) VALUES (3, 'Cy')"]);
    let mut rest = TcpStream::connect(server.address("rest")).unwrap();
    rest.write_all(b"GET /people/nobody HTTP/1.0\r\n\r\n").unwrap();
    rest.read_to_end(&mut Vec::new()).unwrap();

    assert_eq!(ask(&server, "GET /healthz", ""), (200, "ok\r\n".to_owned()));
    let (_, metrics) = ask(&server, "GET /metrics", "");
    let value = |series: &str| -> f64 {
        let line =
            metrics.lines().find_map(|line| line.strip_prefix(&format!("rowhouse_{series} ")));
        line.unwrap_or_else(|| panic!("no {series} in {metrics}")).parse().unwrap()
    };
    assert_eq!(value(r#"table_rows_written_total{table="people"}"#), 1.0);
    assert_eq!(value(r#"call_duration_seconds_bucket{protocol="rest",kind="get",le="+Inf"}"#), 1.0);
    assert!(value(r#"call_duration_seconds_count{protocol="rpc",kind="scan"}"#) > 0.0);
    assert!(value("log_syncs_total") > 0.0 && value("slow_calls_total") > 1.0);
    let (_, page) = ask(&server, "GET /", "");
    assert!(page.contains("GET /people/nobody") && page.contains("Scan in people"), "{page}");
}

#[test]
fn the_console_refuses_other_sites_and_names_and_changes_nothing_unasked() {
    let place = Place::with_people();
    let server = Server::with(&place, &["--console-writes"]);
    let delete = "/query?sql=DELETE+FROM+people";
    let own = format!("Host: {}\r\n", server.address("console"));
    for (request, headers, status) in [
        (format!("POST {delete}"), format!("{own}Origin: http://other.invalid\r\n"), 403),
        ("GET /metrics".to_owned(), "Host: other.invalid\r\n".to_owned(), 403),
        (format!("GET {delete}"), own.clone(), 200),
        (format!("PUT {delete}"), own.clone(), 405),
        (
            "POST /query?sql=SELECT+*+FROM+people+ORDER+BY+name+OFFSET+1".to_owned(),
            own.clone(),
            200,
        ),
        ("POST /query?sql=SELECT+*+FROM+people+ORDER+BY+name+LIMIT+1".to_owned(), own.clone(), 200),
        (
            "POST /query?sql=SELECT+name+FROM+people+GROUP+BY+name+ORDER+BY+name".to_owned(),
            own.clone(),
            200,
        ),
        (
            "POST /query?sql=SELECT+DISTINCT+name+FROM+people+ORDER+BY+name".to_owned(),
            own.clone(),
            200,
        ),
        ("POST /query?sql=SELECT+max(id)+FROM+people".to_owned(), own.clone(), 200),
        ("GET /heat?table=nobody".to_owned(), own.clone(), 404),
        ("GET /rows?table=%3C%FF".to_owned(), own.clone(), 400),
        ("POST /design?table=people&key=id&servers=0".to_owned(), own.clone(), 400),
    ] {
        assert_eq!(ask(&server, &request, &headers).0, status, "{request}");
    }
    assert_eq!(place.csv("SELECT count(*) AS n FROM people"), "n\n2\n");
}

#[test]
fn top_shows_the_hottest_row_and_each_region_of_a_cluster() {
    let place = Place::with_people();
    place.fails(1, &["top"], &["no server holds"]);
    let server = Server::with(&place, &[]);
    place.ok(&["query", &"SELECT * FROM people WHERE id = 2;".repeat(9)]);
    let screen = place.ok(&["top", "--once", "--interval=0.1"]).out;
    let hottest = screen.lines().find(|line| line.contains("100% of the reads"));
    assert!(hottest.is_some_and(|line| line.ends_with(", 2")), "{screen}");

    let cluster = format!("--db=hbase://{}", server.address("zookeeper"));
    let mut top = place
        .command(&["top", "people", &cluster, "--interval=2", "--format=csv"])
        .spawn()
        .unwrap();
    while top.try_wait().unwrap().is_none() {
        ask(&server, "POST /query?sql=SELECT+*+FROM+people+WHERE+id=2", "");
    }
    let csv = String::from_utf8(top.wait_with_output().unwrap().stdout).unwrap();
    let idle = csv.lines().filter(|line| line.starts_with("people,0,0,")).count();
    assert_eq!((csv.lines().count(), idle), (5, 3), "{csv}");
    place.fails(1, &["top", "nobody"], &["nobody"]);
}

#[test]
fn the_pages_say_what_they_cannot_know() {
    let place = Place::with_people();
    let more: String = (3..700).map(|id| format!("{id},n{id}\n")).collect();
    place
        .write("more.csv", format!("id,name\n{more}"))
        .ok(&["load", "more.csv", "--table", "people"]);
    let server = Server::with(&place, &["--no-heat"]);
    assert!(ask(&server, "GET /heat?table=people", "").1.contains("Heat sampling is off"));
    let forecast =
        |time| ask(&server, &format!("POST /design?table=people&key=id&time={time}"), "").1;
    assert!(forecast("").contains("With your key, if written in random order"));
    assert!(forecast("id").contains("since id in front rises"));
}
