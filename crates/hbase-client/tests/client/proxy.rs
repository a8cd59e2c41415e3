//! A proxy for HBase's RPC that drops connections at chosen calls.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::spawn;

use rowhouse_hbase_proto::rpc::{Request, Response};

/// What happens to a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Answered,
    /// The connection ends before the server has it.
    Dropped,
    /// The server does its work, and the connection ends before the reply.
    Unanswered,
}

type Judge = Box<dyn FnMut(&str) -> Fate + Send>;

pub(crate) struct Proxy {
    pub address: SocketAddr,
    server: Arc<OnceLock<SocketAddr>>,
    judge: Arc<Mutex<Judge>>,
}

impl Proxy {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            server: Arc::default(),
            judge: Arc::new(Mutex::new(Box::new(|_| Fate::Answered))),
        };
        let server = proxy.server.clone();
        let judge = proxy.judge.clone();
        spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(server.wait());
                let judge = judge.clone();
                spawn(move || relay(client, server.ok()?, &judge));
            }
        });
        proxy
    }

    pub(crate) fn lead_to(&self, server: SocketAddr) {
        self.server.set(server).unwrap();
    }

    /// From now on `judge` is given the method of each call.
    pub(crate) fn judge(&self, judge: impl FnMut(&str) -> Fate + Send + 'static) {
        *self.judge.lock().unwrap() = Box::new(judge);
    }

    /// Every so many calls of this method meet this fate.
    pub(crate) fn fail_every(&self, period: usize, method: &'static str, fate: Fate) {
        let mut calls = 0;
        self.judge(move |called| {
            calls += usize::from(called == method);
            if called == method && calls % period == 0 { fate } else { Fate::Answered }
        });
    }
}

fn relay(mut client: TcpStream, mut server: TcpStream, judge: &Mutex<Judge>) -> Option<()> {
    [&client, &server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
    let mut preamble = [0; 6];
    client.read_exact(&mut preamble).ok()?;
    server.write_all(&[&preamble[..], &frame(&mut client)?].concat()).ok()?;
    let unanswered = Arc::new(Mutex::new(Vec::new()));
    let mut replies = server.try_clone().ok()?;
    let mut back = client.try_clone().ok()?;
    let lost = unanswered.clone();
    spawn(move || {
        while let Some(reply) = frame(&mut replies) {
            let id = Response::parse(reply[4..].to_vec().into()).unwrap().header.call_id;
            if lost.lock().unwrap().contains(&id) || back.write_all(&reply).is_err() {
                break;
            }
        }
        drop(back.shutdown(Shutdown::Both));
    });
    while let Some(request) = frame(&mut client) {
        let header = Request::parse(request[4..].to_vec().into()).unwrap().header;
        match judge.lock().unwrap()(str::from_utf8(&header.method).unwrap()) {
            Fate::Answered => {}
            Fate::Dropped => break,
            Fate::Unanswered => unanswered.lock().unwrap().push(header.call_id),
        }
        server.write_all(&request).ok()?;
    }
    server.shutdown(Shutdown::Both).ok()
}

/// A frame with its length.
pub(crate) fn frame(input: &mut TcpStream) -> Option<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length).ok()?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    input.read_exact(&mut body).ok()?;
    Some([&length[..], &body].concat())
}
