//! ZooKeeper's frames, as the server and as the client read them. An input is one, without its length.

use rowhouse_hbase_proto::proto::{MetaServer, Text};
use rowhouse_hbase_proto::zookeeper;
use rowhouse_hbase_proto::zookeeper::{Node, Question, client};

use crate::Target;

pub(crate) const TARGET: Target = Target { name: "zookeeper", seeds, run };

const XID: i32 = 7;

fn node() -> Node {
    Node { data: zookeeper::node_data(&MetaServer::default()), children: vec!["rs".to_owned()] }
}

fn seeds() -> Vec<Vec<u8>> {
    let node = node();
    let hello = client::open_session(5000);
    let frames = [
        zookeeper::connect(&hello[4..], 1).unwrap().0,
        hello,
        client::get_data(XID, "/hbase"),
        zookeeper::answer(XID, Question::Data("/hbase"), |_| Some(node.clone())),
        client::close_session(XID),
    ];
    frames.iter().map(|frame| frame[4..].to_vec()).collect()
}

fn run(frame: &[u8]) {
    if let Some((reply, _)) = zookeeper::connect(frame, 1) {
        assert!(client::grants_session(&reply[4..]));
    }
    if let Some((xid, question)) = zookeeper::parse(frame) {
        let node = node();
        let reply =
            zookeeper::answer(xid, question, |path| path.starts_with('/').then(|| node.clone()));
        assert_eq!(reply[..4], (reply.len() as u32 - 4).to_be_bytes());
        if matches!(question, Question::Data(path) if path.starts_with('/')) {
            assert_eq!(client::answer(xid, &reply[4..]), Some(client::Answer::Data(&node.data)));
        }
    }
    client::grants_session(frame);
    if let Some(client::Answer::Data(data)) = client::answer(XID, frame) {
        client::stored_message::<MetaServer>(data);
        client::stored_message::<Text>(data);
    }
}
