//! Answers as a ZooKeeper, so that clients find this server, and 1.x clients the states of its tables.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use rowhouse_hbase_client::tls::Stream;
use rowhouse_hbase_proto::proto::{MetaServer, OneServer, TableState, Text};
use rowhouse_hbase_proto::zookeeper::{Question, node_data};
use rowhouse_hbase_proto::{frame, zookeeper};
use rowhouse_service::Session;

use crate::net::{Serve, Stop, malformed};
use crate::node::{Node, View};

const MAX_FRAME_BYTES: usize = 16 << 10;
const REGION_OPEN: i32 = 3;
const TABLES: &str = "/hbase/table";

static NEXT_SESSION: AtomicI64 = AtomicI64::new(1);

pub(crate) fn protocol(node: std::sync::Arc<Node>) -> Serve {
    let mut has_session = false;
    Box::new(move |stream, caller| {
        // The protocol has no way to say why.
        let node = View::new(&node, caller.user()?.clone(), false);
        let mut input = BufReader::new(stream);
        if !std::mem::replace(&mut has_session, true) {
            if !open_session(&mut input)? {
                return Ok(Stop::Ended);
            } else if input.buffer().is_empty() && caller.session().pause() {
                return Ok(Stop::Paused);
            }
        }
        answer_requests(&node, &mut input, caller.session())
    })
}

/// Says whether the client wanted one.
fn open_session(input: &mut BufReader<Stream>) -> io::Result<bool> {
    let mut output = input.get_ref().clone();
    // The word with which health checks ask whether ZooKeeper is up.
    if input.fill_buf()?.starts_with(b"ruok") {
        return output.write_all(b"imok").map(|()| false);
    }
    // A ZooKeeper client starts with a small length.
    if input.buffer().first().is_some_and(|&byte| byte != 0) {
        return Err(malformed("this is the ZooKeeper port, and the client speaks something else"));
    }
    let Some(request) = frame::read_if_any(input, MAX_FRAME_BYTES)? else { return Ok(false) };
    let session = NEXT_SESSION.fetch_add(1, Ordering::Relaxed);
    let (reply, timeout_ms) = zookeeper::connect(&request, session)
        .ok_or_else(|| malformed("this is not a ZooKeeper client"))?;
    output.write_all(&reply)?;
    output.socket().set_read_timeout(Some(2 * Duration::from_millis(timeout_ms.into())))?;
    Ok(true)
}

fn answer_requests(
    node: &View,
    input: &mut BufReader<Stream>,
    session: &Session,
) -> io::Result<Stop> {
    let nodes = nodes(node);
    let mut output = input.get_ref().clone();
    while let Some(request) = frame::read_if_any(input, MAX_FRAME_BYTES)? {
        let (xid, question) = zookeeper::parse(&request)
            .ok_or_else(|| malformed("a ZooKeeper request is cut short"))?;
        match question {
            Question::Other(code) => {
                tracing::warn!("refused ZooKeeper operation {code}: nodes can only be read")
            }
            Question::Data(path) | Question::Children { path, .. }
                if !path.starts_with("/hbase") && path != "/" =>
            {
                tracing::warn!(
                    "there is no node {path:?}: set the client's zookeeper.znode.parent to /hbase"
                );
            }
            _ => {}
        }
        let find = |path: &str| {
            let path = under_hbase(path);
            table_node(node, &path).or_else(|| nodes.get(&path).cloned())
        };
        output.write_all(&zookeeper::answer(xid, question, find))?;
        if question == Question::Close {
            break;
        } else if input.buffer().is_empty() && session.pause() {
            return Ok(Stop::Paused);
        }
    }
    Ok(Stop::Ended)
}

/// Distributions call the parent node `/hbase-unsecure` and the like.
fn under_hbase(path: &str) -> String {
    match path.strip_prefix("/hbase") {
        Some(rest) => format!("/hbase{}", rest.trim_start_matches(|c| c != '/')),
        None => path.to_owned(),
    }
}

/// `/hbase/table`, or one under it.
fn table_node(node: &View, path: &str) -> Option<zookeeper::Node> {
    let name = path.strip_prefix(TABLES)?;
    let layout = node.layout();
    if name.is_empty() {
        return Some(zookeeper::Node {
            data: Vec::new(),
            children: layout.listed().map(|it| it.table.name().to_string()).collect(),
        });
    }
    let table = &layout.tables.get(&name.strip_prefix('/')?.parse().ok()?)?.table;
    Some(zookeeper::Node {
        data: node_data(&TableState { state: i32::from(!table.enabled) }),
        children: Vec::new(),
    })
}

fn nodes(node: &Node) -> HashMap<String, zookeeper::Node> {
    let server = &node.name;
    let paths_and_data = [
        ("/".to_owned(), Vec::new()),
        ("/hbase".to_owned(), Vec::new()),
        ("/hbase/hbaseid".to_owned(), node_data(&Text { value: node.cluster_id() })),
        ("/hbase/master".to_owned(), node_data(&OneServer { server: server.clone() })),
        (
            "/hbase/meta-region-server".to_owned(),
            node_data(&MetaServer { server: server.clone(), state: REGION_OPEN }),
        ),
        ("/hbase/backup-masters".to_owned(), Vec::new()),
        (TABLES.to_owned(), Vec::new()),
        ("/hbase/rs".to_owned(), Vec::new()),
        (format!("/hbase/rs/{},{},{}", server.host, server.port, server.start_code), Vec::new()),
    ];
    let mut nodes = HashMap::<String, zookeeper::Node>::new();
    for (path, data) in paths_and_data {
        if let Some((parent, name)) = path.rsplit_once('/').filter(|(_, name)| !name.is_empty()) {
            let parent = if parent.is_empty() { "/" } else { parent };
            nodes.entry(parent.to_owned()).or_default().children.push(name.to_owned());
        }
        nodes.entry(path).or_default().data = data;
    }
    nodes
}
