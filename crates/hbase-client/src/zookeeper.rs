//! Reads one node from ZooKeeper, in a session of its own. That is needed only at the start, and
//! when the master or `hbase:meta` has moved.

use std::io::{self, ErrorKind, Write};

use rowhouse_hbase_proto::frame;
use rowhouse_hbase_proto::zookeeper::client::{self, Answer};

use crate::Options;
use crate::address::Endpoint;
use crate::fault::{Cause, Try, USE_KERBEROS};
use crate::kerberos::Kerberos;
use crate::rpc::{Pool, dial};

const LARGEST_NODE: usize = 1 << 20;
const SESSION_TIMEOUT_MS: i32 = 10_000;

/// What the node holds, if it is there, according to the first server that answers.
pub(crate) fn read(quorum: &[Endpoint], path: &str, pool: &Pool) -> Try<Option<Vec<u8>>> {
    let Pool { options, kerberos, .. } = pool;
    let mut failures = Vec::new();
    for server in quorum {
        // Most secure clusters let anyone read these nodes, and not all have a principal for ZooKeeper.
        let reply = ask(server, path, options, None).and_then(|reply| {
            match (client::answer(1, &reply), kerberos) {
                (Some(Answer::Forbidden), Some(kerberos)) => {
                    ask(server, path, options, Some(kerberos))
                }
                _ => Ok(reply),
            }
        });
        let problem = match reply {
            Ok(reply) => match client::answer(1, &reply) {
                Some(Answer::Data(data)) => return Ok(Some(data.to_vec())),
                Some(Answer::NoNode) => return Ok(None),
                Some(Answer::Forbidden) => {
                    return Err(Cause::Final.because(match kerberos {
                        Some(_) => format!("ZooKeeper at {server} does not let this principal read {path}"),
                        None => format!("ZooKeeper at {server} demands authentication to read {path}: {USE_KERBEROS}"),
                    }));
                }
                Some(Answer::Failed(code)) => format!("reading {path} failed with the code {code}"),
                None => NO_ZOOKEEPER.to_owned(),
            },
            Err(error) => describe(&error, options),
        };
        failures.push(format!("{server}: {problem}"));
    }
    Err(Cause::Unreachable.because(format!("cannot reach ZooKeeper at {}", failures.join("; "))))
}

const NO_ZOOKEEPER: &str = "what listens there does not answer as ZooKeeper does (its port is \
                            most often 2181; for a port of HBase itself, write hbase+rpc://)";

fn ask(
    server: &Endpoint,
    path: &str,
    options: &Options,
    kerberos: Option<&Kerberos>,
) -> io::Result<Vec<u8>> {
    let timeout = options.connect_timeout;
    let mut stream = match dial(server, options.tls.as_ref(), timeout) {
        // Many clusters with TLS have a ZooKeeper without. It is told nothing secret, and the
        // servers that it names must still prove who they are.
        Err(error) if error.kind() == ErrorKind::Unsupported => dial(server, None, timeout),
        stream => stream,
    }?;
    stream.socket().set_read_timeout(Some(timeout))?;
    stream.write_all(&client::open_session(SESSION_TIMEOUT_MS))?;
    if !client::grants_session(&frame::read(&mut stream, LARGEST_NODE)?) {
        return Err(ErrorKind::InvalidData.into());
    }
    if let Some(kerberos) = kerberos {
        kerberos.start_zookeeper(&server.host, |token| {
            stream.write_all(&client::sasl(1, token))?;
            match client::answer(1, &frame::read(&mut stream, LARGEST_NODE)?) {
                Some(Answer::Data(token)) => Ok(token.to_vec()),
                _ => Err(io::Error::other("it refused the ticket of Kerberos")),
            }
        })?;
    }
    stream.write_all(&client::get_data(1, path))?;
    let reply = frame::read(&mut stream, LARGEST_NODE)?;
    // A session that is not closed runs out by itself.
    let closed = stream.write_all(&client::close_session(2));
    drop(closed.and_then(|()| frame::read(&mut stream, LARGEST_NODE)));
    Ok(reply)
}

fn describe(error: &io::Error, options: &Options) -> String {
    let timeout = options.connect_timeout;
    match error.kind() {
        ErrorKind::InvalidData => NO_ZOOKEEPER.to_owned(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
            let wanted = match options.tls {
                Some(_) => "the certificate of one of its users (--tls-cert)",
                None => "TLS (--tls-ca and --tls-cert)",
            };
            format!("it hung up. Either it wants {wanted}, or {NO_ZOOKEEPER}")
        }
        ErrorKind::WouldBlock | ErrorKind::TimedOut => format!("no answer in {timeout:?}"),
        _ => error.to_string(),
    }
}
