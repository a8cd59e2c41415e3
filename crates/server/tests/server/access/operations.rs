//! Every operation of every protocol, as every kind of user. `operations.txt` says who may do each.

use std::collections::BTreeSet;

use rowhouse_hbase_proto::{Message, proto, region};
use rowhouse_model::{Admin, Backend, Rights, Scan, Store};

use super::notation;
use super::vault::{KEY, SECRET, TABLES};
use crate::authority::Secured;
use crate::thrift::{call, has};

#[derive(Clone, Copy)]
struct Entry {
    protocol: &'static str,
    /// For RPC.
    service: &'static str,
    name: &'static str,
    needs: &'static str,
    request: &'static str,
    error: Option<&'static str>,
}

fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for section in include_str!("operations.txt").split("\n== ").skip(1) {
        let (title, lines) = section.split_once('\n').unwrap();
        let (protocol, service) = title.split_once(' ').unwrap_or((title, ""));
        for parts in lines.lines().map(|line| Vec::from_iter(line.split('|').map(str::trim))) {
            let (needs, request, error) = (parts[0], parts[2], parts.get(3).copied());
            entries.extend(parts[1].split(", ").map(|name| Entry {
                protocol,
                service,
                name,
                needs,
                request,
                error,
            }));
        }
    }
    entries
}

/// A user, and their rights on the tables, on their namespace, and on everything.
#[derive(Clone, Copy, Debug)]
struct Kind(&'static str, [&'static str; 3]);

const KINDS: [Kind; 12] = [
    Kind("writer", ["", "", "RWCA"]),
    Kind("reader", ["", "", "R"]),
    Kind("guest", ["", "", ""]),
    Kind("guest", ["R", "", ""]),
    Kind("guest", ["W", "", ""]),
    Kind("guest", ["C", "", ""]),
    Kind("guest", ["RW", "", ""]),
    Kind("guest", ["RWCA", "", ""]),
    Kind("guest", ["", "R", ""]),
    Kind("guest", ["", "W", ""]),
    Kind("guest", ["", "C", ""]),
    Kind("guest", ["", "RWCA", ""]),
];

impl Kind {
    fn has(self, needs: &str) -> bool {
        let Self(_, held) = self;
        let holds = |from: usize, letters: &str| {
            letters.chars().all(|it| held[from..].concat().contains(it))
        };
        needs.split(", ").all(|need| match need.split_once(' ') {
            Some(("ns", letters)) => holds(1, letters),
            Some((_, letters)) => holds(2, letters),
            None if need == "any" => held != [""; 3],
            None if need == "listed" => holds(0, "R") || holds(0, "C"),
            None => need == "-" || holds(0, need),
        })
    }

    fn server(self) -> Secured {
        let secured = Secured::with_vault();
        secured.grant_all("t", Rights::ALL);
        TABLES.iter().for_each(|table| secured.grant_all(table, self.1[0].parse().unwrap()));
        secured.grant_all("@ns", self.1[1].parse().unwrap());
        secured
    }
}

impl Secured {
    /// All that an operation could change.
    fn contents(&self) -> String {
        let rows = ["ns:vault", "ns:vault_sql"]
            .map(|it| self.engine.scan_all(&it.parse().unwrap(), Scan::default()).ok());
        format!("{} {:?} {rows:?}", self.engine.catalog_version(), self.engine.snapshots().unwrap())
    }

    fn expand(&self, kind: Kind, request: &str) -> String {
        let table = "ns:vault".parse().unwrap();
        let mut regions = self.engine.regions(&table).unwrap();
        // One who may not read the table is shown it as a single region.
        if kind.has("any") && !kind.has("R") {
            regions[0].id = 1;
        }
        let [first, second] = [0, 1].map(|at| {
            let name = region::name(&table, &regions[at].range.start, regions[at].id);
            format!("{{1:1 2:'{}'}}", String::from_utf8_lossy(&name))
        });
        let scanner = request.contains("$SCANNER").then(|| {
            let headers = "Content-Type: application/json\r\nHost: localhost\r\n";
            let said = self.as_user("writer", "rest").http("POST /t/scanner", headers, b"{}").1;
            said.split_once("/t/scanner/").unwrap().1.lines().next().unwrap().to_owned()
        });
        let words = [
            ("$REGION", &*first),
            ("$SECOND", &second),
            ("$ID", &regions[0].id.to_string()),
            ("$SCANNER", &scanner.unwrap_or_default()),
            ("$TABLE", "{1:'ns' 2:'vault'}"),
            ("$OFF", "{1:'ns' 2:'vault_off'}"),
            ("$ROW", "1:'ns:vault' 2:'r1'"),
            ("$PUT", "{1:'r1' 2[{1:'f' 2:'q' 3:'v'}]}"),
            ("$LATE", "9000000000000L"),
            ("$COMPARATOR", "{1:'org.apache.hadoop.hbase.filter.BinaryComparator' 2{1{1:'v'}}}"),
            ("$CELLS", r#"{"Row":[{"key":"cjE=","Cell":[{"column":"Zjpx","$":"MQ=="}]}]}"#),
        ];
        words.iter().fold(request.to_owned(), |request, (word, text)| request.replace(word, text))
    }

    /// Whether it failed, and all that was said. As in HBase, a gateway's scanner fails at its first read.
    fn attempt(&self, who: &str, entry: Entry, request: &str) -> (bool, String) {
        let Entry { protocol, service, name, .. } = entry;
        let (has_failed, said) = match protocol {
            "rpc" => {
                let header = proto::RequestHeader {
                    method: name.into(),
                    has_parameter: true,
                    ..Default::default()
                };
                let mut client = self.as_user(who, protocol).greet(service);
                client.send(
                    &[header.encode_length_delimited_to_vec(), notation::parse(request).protobuf()]
                        .concat(),
                );
                let said = client.receive().unwrap();
                (has(&said, "Exception"), said)
            }
            "thrift" | "thrift2" => {
                let arguments = notation::parse(request).thrift().1;
                let mut client = self.as_user(who, protocol);
                client.send(&call(name, &[&arguments[..arguments.len() - 1]]));
                let said = client.receive().unwrap();
                // A result is field 0 of a reply.
                let result = &said[name.len() + 12..];
                let has_failed = said[3] != 2 || result.get(2).is_some_and(|&id| id != 0);
                if !has_failed && (name.starts_with("scannerOpen") || name == "openScanner") {
                    let id = i32::from_be_bytes(result[3..7].try_into().unwrap());
                    let name = if protocol == "thrift" { "scannerGet" } else { "getScannerRows" };
                    return self.attempt(who, Entry { name, ..entry }, &format!("1:{id}"));
                }
                (has_failed, said)
            }
            "postgres" => {
                let mut session = self.sql_as(who);
                session.send(&[format!("Q{request}\0").as_bytes(), b"d2\tv\n", b"c"]);
                (session.replies().contains('('), session.said)
            }
            _ => {
                let (path, body) = request.split_once(' ').unwrap_or((request, ""));
                let method = name.split(' ').next().unwrap();
                let headers = "Content-Type: application/json\r\nAccept: application/json\r\nHost: localhost\r\n";
                let (status, said) = self.as_user(who, protocol).http(
                    &format!("{method} {path}"),
                    headers,
                    body.as_bytes(),
                );
                if let Some((_, id)) = said.split_once("/scanner/").filter(|_| status == 201) {
                    let path = format!("{path}/{}", id.lines().next().unwrap());
                    return self.attempt(who, Entry { name: "GET", ..entry }, &path);
                }
                (
                    status >= 400,
                    said.lines()
                        .filter(|line| !line.starts_with("Date:"))
                        .collect::<String>()
                        .into(),
                )
            }
        };
        (has_failed, String::from_utf8_lossy(&said).into_owned())
    }
}

#[test]
fn every_operation_has_an_entry() {
    let named = |it: Entry| (it.protocol, format!("{} {}", it.service, it.name).trim().to_owned());
    let tried = BTreeSet::from_iter(entries().into_iter().map(named));
    let all = BTreeSet::from_iter(rowhouse_server::operations());
    assert_eq!(Vec::from_iter(all.symmetric_difference(&tried)), [] as [&(&str, String); 0]);
}

fn faults_of(kind: Kind) -> Vec<String> {
    let mut faults = Vec::new();
    let mut secured = kind.server();
    for entry in entries() {
        let before = secured.contents();
        let request = secured.expand(kind, entry.request);
        let (has_failed, said) = secured.attempt(kind.0, entry, &request);
        let has_changed = secured.contents() != before;
        let has_worked = entry.error.map_or(!has_failed, |error| said.contains(error));
        let tells =
            |what: &[&str]| what.iter().any(|it| said.contains(it) && !request.contains(it));
        let is_as_if_absent = || {
            let other = secured.attempt(kind.0, entry, &request.replace("vault", "vacat")).1;
            !request.contains("vault") || other.replace("vacat", "vault") == said
        };
        let fault = match kind.has(entry.needs) {
            true if !has_worked => "it failed",
            false if has_worked => "it was not refused",
            false if has_changed => "it changed something",
            _ if !kind.has("R") && tells(&[SECRET, KEY].concat()) => "it tells what is stored",
            _ if !kind.has("any") && (tells(&["vault"]) || !is_as_if_absent()) => {
                "it tells of the table"
            }
            _ => "",
        };
        if !fault.is_empty() {
            faults.push(format!(
                "{kind:?}, {} {} {}: {fault}: {said:.600?}",
                entry.protocol, entry.name, entry.request
            ));
        }
        if has_changed {
            secured = kind.server();
        }
    }
    faults
}

#[test]
fn each_operation_works_for_those_with_its_rights_and_tells_no_one_else_anything() {
    let faults = std::thread::scope(|scope| {
        KINDS
            .map(|kind| scope.spawn(move || faults_of(kind)))
            .map(|thread| thread.join().unwrap())
            .concat()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
