//! Just enough of a client of each protocol to write and read the column `d:v`.

use std::io;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rowhouse::store::{Cluster, ClusterOptions, Mutation, Selection, Store};

/// What the server said, or why it could not be reached.
pub(crate) type Reply<T> = Result<T, String>;

pub(crate) trait Client {
    /// Puts a value, or with none deletes the row.
    fn put(&mut self, table: &str, row: &str, value: Option<&str>) -> Reply<()>;

    fn read(&mut self, table: &str, row: &str) -> Reply<Option<String>>;
}

/// It tries no call twice.
pub(crate) fn rpc(zookeeper: &str) -> Reply<Cluster> {
    patient_rpc(zookeeper, Duration::ZERO)
}

/// It follows regions that have moved, as HBase's own client does.
pub(crate) fn patient_rpc(zookeeper: &str, patience: Duration) -> Reply<Cluster> {
    let mut options = ClusterOptions::default();
    options.patience = patience;
    Cluster::connect_with(&format!("hbase://{zookeeper}"), options).map_err(|e| e.to_string())
}

impl Client for Cluster {
    fn put(&mut self, table: &str, row: &str, value: Option<&str>) -> Reply<()> {
        let mutation = match value {
            Some(value) => Mutation::new(row).put("d", "v", value),
            None => Mutation::new(row).delete_row(),
        };
        self.mutate(&table.parse().unwrap(), mutation).map(drop).map_err(|e| e.to_string())
    }

    fn read(&mut self, table: &str, row: &str) -> Reply<Option<String>> {
        let found = self.get(&table.parse().unwrap(), row.as_bytes(), &Selection::all());
        let found = found.map_err(|error| error.to_string())?;
        Ok(found.and_then(|row| Some(text(row.value("d", "v")?))))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Holds the server's address.
pub(crate) struct Rest(pub String);

impl Rest {
    /// Returns the status and the body.
    pub(crate) fn call(&self, request: &str, media: &str, body: &str) -> Reply<(u16, String)> {
        let exchange = || -> io::Result<Vec<u8>> {
            let mut socket = TcpStream::connect(&self.0)?;
            let message = format!(
                "{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nAccept: {media}\r\n\
                 Content-Type: {media}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
            socket.write_all(message.as_bytes())?;
            let mut reply = Vec::new();
            socket.read_to_end(&mut reply)?;
            Ok(reply)
        };
        let reply = text(&exchange().map_err(|error| error.to_string())?);
        let (head, body) = reply.split_once("\r\n\r\n").ok_or("no reply")?;
        Ok((head[9..12].parse().unwrap(), body.to_owned()))
    }
}

const BYTES: &str = "application/octet-stream";

impl Client for Rest {
    fn put(&mut self, table: &str, row: &str, value: Option<&str>) -> Reply<()> {
        let reply = match value {
            Some(value) => self.call(&format!("PUT /{table}/{row}/d:v"), BYTES, value),
            None => self.call(&format!("DELETE /{table}/{row}"), BYTES, ""),
        };
        match reply? {
            (200, _) => Ok(()),
            (status, why) => Err(format!("{status} {why}")),
        }
    }

    fn read(&mut self, table: &str, row: &str) -> Reply<Option<String>> {
        match self.call(&format!("GET /{table}/{row}/d:v"), BYTES, "")? {
            (200, value) => Ok(Some(value)),
            (404, why) if !why.contains("table") => Ok(None),
            (status, why) => Err(format!("{status} {why}")),
        }
    }
}

/// The binary protocol, in frames.
pub(crate) struct Thrift {
    socket: TcpStream,
    is_thrift2: bool,
}

const STOP: &[u8] = b"\0";

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn string(id: u8, value: &str) -> Vec<u8> {
    [vec![11, 0, id], sized(value.as_bytes())].concat()
}

fn record(id: u8, fields: &[Vec<u8>]) -> Vec<u8> {
    [&[12, 0, id], &fields.concat()[..], STOP].concat()
}

fn list_of_one(id: u8, fields: &[Vec<u8>]) -> Vec<u8> {
    [&[15, 0, id, 12, 0, 0, 0, 1], &fields.concat()[..], STOP].concat()
}

impl Thrift {
    pub(crate) fn connect(address: &str, is_thrift2: bool) -> Reply<Self> {
        let socket = TcpStream::connect(address).map_err(|error| error.to_string())?;
        Ok(Self { socket, is_thrift2 })
    }

    /// Returns the fields of the result.
    fn call(&mut self, method: &str, arguments: &[Vec<u8>]) -> Reply<Vec<u8>> {
        let head = [&b"\x80\x01\0\x01"[..], &sized(method.as_bytes()), &[0; 4]].concat();
        let mut exchange = || -> io::Result<Vec<u8>> {
            self.socket.write_all(&sized(&[&head[..], &arguments.concat(), STOP].concat()))?;
            let mut length = [0; 4];
            self.socket.read_exact(&mut length)?;
            let mut reply = vec![0; u32::from_be_bytes(length) as usize];
            self.socket.read_exact(&mut reply)?;
            Ok(reply)
        };
        let reply = exchange().map_err(|error| error.to_string())?;
        let result = &reply[head.len()..];
        let is_success = reply[3] == 2 && (result == STOP || result[1..3] == [0, 0]);
        if is_success { Ok(result.to_vec()) } else { Err(text(result)) }
    }
}

impl Client for Thrift {
    fn put(&mut self, table: &str, row: &str, value: Option<&str>) -> Reply<()> {
        let table = string(1, table);
        let reply = match (self.is_thrift2, value) {
            (false, Some(value)) => {
                let mutations = list_of_one(3, &[string(2, "d:v"), string(3, value)]);
                self.call("mutateRow", &[table, string(2, row), mutations])
            }
            (false, None) => self.call("deleteAllRow", &[table, string(2, row)]),
            (true, Some(value)) => {
                let cells = list_of_one(2, &[string(1, "d"), string(2, "v"), string(3, value)]);
                self.call("put", &[table, record(2, &[string(1, row), cells])])
            }
            (true, None) => self.call("deleteSingle", &[table, record(2, &[string(1, row)])]),
        };
        reply.map(drop)
    }

    fn read(&mut self, table: &str, row: &str) -> Reply<Option<String>> {
        let table = string(1, table);
        let (result, before_value) = if self.is_thrift2 {
            let result = self.call("get", &[table, record(2, &[string(1, row)])])?;
            (result, [&string(2, "v")[..], &[11, 0, 3]].concat())
        } else {
            (self.call("get", &[table, string(2, row), string(3, "d:v")])?, vec![11, 0, 1])
        };
        let found = result.windows(before_value.len()).position(|bytes| bytes == before_value);
        Ok(found.map(|at| {
            let (length, rest) = result[at + before_value.len()..].split_first_chunk().unwrap();
            text(&rest[..u32::from_be_bytes(*length) as usize])
        }))
    }
}
