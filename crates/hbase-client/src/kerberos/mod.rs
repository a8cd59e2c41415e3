//! Kerberos, as SASL's mechanism GSSAPI (RFC 4752), for HBase's RPC and for ZooKeeper.
//!
//! Each connection gets its ticket when it is made, and outlives that.

mod gssapi;
mod protected;

use std::ffi::CString;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use gssapi::{Context, Keytab};
use parking_lot::Mutex;
use protected::Protected;
use rowhouse_hbase_proto::frame;
use rowhouse_hbase_proto::rpc::Preamble;
use rowhouse_model::{Error, Result};

use crate::rpc::Service;
use crate::site::Site;
use crate::tls::Stream;

const LARGEST_TOKEN: usize = 1 << 20;
/// In the place of a token's length, a server says that it has no security.
const NO_SECURITY: i32 = -88;

/// By their bits in SASL's offer, the strongest first.
const PROTECTIONS: [(u8, &str); 3] =
    [(PRIVACY, "privacy"), (2, "integrity"), (AUTHENTICATION, "authentication")];
const PRIVACY: u8 = 4;
const AUTHENTICATION: u8 = 1;

pub(crate) struct Kerberos {
    master: String,
    region_server: String,
    /// Those that will do, as bits.
    protections: u8,
    may_go_without: bool,
    keytab: Option<Keytab>,
    /// Held while a ticket is fetched, since threads that fill one cache at once spoil it.
    fetching: Mutex<()>,
    has_had_ticket: AtomicBool,
}

/// What has been agreed with a server.
pub(crate) struct Agreement {
    context: Context,
    protection: u8,
    /// The largest token that the server takes.
    largest: usize,
    /// The client's last word, which has yet to be sent.
    pub token: Vec<u8>,
}

impl Kerberos {
    /// `None` unless the cluster's settings ask for it.
    pub(crate) fn of(site: &Site) -> Result<Option<Self>> {
        if !site.is("hbase.security.authentication", "kerberos") {
            return Ok(None);
        }
        let principal = |server| {
            site.get(&format!("hbase.{server}.kerberos.principal"))
                .unwrap_or("hbase/_HOST".to_owned())
        };
        let mut protections = 0;
        for name in site
            .get("hbase.rpc.protection")
            .unwrap_or("authentication,integrity,privacy".to_owned())
            .split(',')
        {
            let known =
                PROTECTIONS.iter().find(|(_, known)| name.trim().eq_ignore_ascii_case(known));
            let why = || {
                format!(
                    "hbase.rpc.protection in hbase-site.xml has {name:?}: write authentication, integrity or privacy"
                )
            };
            protections |= known.ok_or_else(|| Error::invalid(why()))?.0;
        }
        Ok(Some(Self {
            master: principal("master"),
            region_server: principal("regionserver"),
            protections,
            may_go_without: site.is("hbase.ipc.client.fallback-to-simple-auth-allowed", "true"),
            keytab: keytab(site)?,
            fetching: Mutex::default(),
            has_had_ticket: AtomicBool::default(),
        }))
    }

    /// Starts a connection of HBase's RPC, up to its header. The stream that comes back protects what follows.
    ///
    /// A client's token is a frame. A server's has an `i32` before it, which if not 0 is followed by two
    /// frames of text instead.
    pub(crate) fn start_rpc(
        &self,
        mut stream: Stream,
        host: &str,
        service: Service,
    ) -> io::Result<Stream> {
        let pattern = if service == Service::Master { &self.master } else { &self.region_server };
        let server = pattern.replace("_HOST", &host.to_lowercase());
        let mut preamble = Some(Preamble::KERBEROS.as_slice());
        let agreement = self.negotiate(&server, self.protections, |token| {
            stream.write_all(&[preamble.take().unwrap_or_default(), &framed(token)].concat())?;
            server_token(&mut stream, &server)
        });
        match agreement {
            Err(error) if error.kind() == ErrorKind::Unsupported && self.may_go_without => {
                Ok(stream)
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => Err(denied(error)),
            agreement => {
                let agreement = agreement?;
                stream.write_all(&framed(&agreement.token))?;
                Ok(if agreement.protection == AUTHENTICATION {
                    stream
                } else {
                    Stream::plain(Arc::new(Protected::new(stream, agreement)))
                })
            }
        }
    }

    /// `exchange` sends a token to ZooKeeper, and returns its answer.
    pub(crate) fn start_zookeeper(
        &self,
        host: &str,
        mut exchange: impl FnMut(&[u8]) -> io::Result<Vec<u8>>,
    ) -> io::Result<()> {
        let agreement = self.negotiate(
            &format!("zookeeper/{}", host.to_lowercase()),
            AUTHENTICATION,
            &mut exchange,
        )?;
        exchange(&agreement.token).map(drop)
    }

    fn negotiate(
        &self,
        server: &str,
        acceptable: u8,
        mut exchange: impl FnMut(&[u8]) -> io::Result<Vec<u8>>,
    ) -> io::Result<Agreement> {
        let (mut context, first) = self.ticket_for(server)?;
        let mut answer = exchange(&first)?;
        loop {
            let (token, is_last) = context.step(&answer).map_err(denied)?;
            answer = exchange(&token)?;
            if is_last {
                break;
            }
        }
        let Ok([offered, size @ ..]) =
            <[u8; 4]>::try_from(context.unwrap(&answer, false).map_err(denied)?)
        else {
            return Err(denied("its offer of protection is malformed"));
        };
        let among = |bits: u8| PROTECTIONS.iter().filter(move |(bit, _)| bits & bit != 0);
        let &(protection, _) = among(offered & acceptable).next().ok_or_else(|| {
            let offered = Vec::from_iter(among(offered).map(|(_, name)| *name)).join(" or ");
            denied(format!(
                "it protects calls by {offered}: set hbase.rpc.protection in hbase-site.xml to that"
            ))
        })?;
        let own_size = if protection == AUTHENTICATION { 0 } else { 0xff };
        let token = context.wrap(&[protection, own_size, own_size, own_size], false)?;
        let largest = size.iter().fold(0, |number, &byte| number << 8 | usize::from(byte));
        Ok(Agreement { context, protection, largest, token })
    }

    /// What has worked before is worth more tries: the KDC may be back soon, or the cache renewed.
    fn ticket_for(&self, server: &str) -> io::Result<(Context, Vec<u8>)> {
        let _turn = self.fetching.lock();
        let first = Context::new(server, self.keytab.as_ref())
            .and_then(|mut context| Ok((context.step(&[])?.0, context)));
        let (token, context) = first.map_err(|error| {
            let remedy = match &self.keytab {
                Some(keytab) => format!("The keytab is {}", keytab.path.to_string_lossy()),
                None => "Run kinit, or name a keytab by hbase.client.keytab.file".to_owned(),
            };
            let why = format!("Kerberos gave no ticket for {server}: {error}. {remedy}");
            if self.has_had_ticket.load(Ordering::Relaxed) {
                io::Error::other(why)
            } else {
                denied(why)
            }
        })?;
        self.has_had_ticket.store(true, Ordering::Relaxed);
        Ok((context, token))
    }
}

/// Its tickets go into a cache of their own in memory, and leave the user's alone.
fn keytab(site: &Site) -> Result<Option<Keytab>> {
    static CACHES: AtomicU64 = AtomicU64::new(0);
    let Some(path) = site.get("hbase.client.keytab.file") else { return Ok(None) };
    let unusable = |error| {
        Error::invalid(format!("cannot use the keytab {path} that hbase-site.xml names: {error}"))
    };
    std::fs::File::open(&path).map_err(unusable)?;
    let text = |text: &str| CString::new(text).map_err(|error| unusable(error.into()));
    Ok(Some(Keytab {
        path: text(&path)?,
        cache: text(&format!("MEMORY:rowhouse-{}", CACHES.fetch_add(1, Ordering::Relaxed)))?,
        principal: site
            .get("hbase.client.keytab.principal")
            .or(site.get("hbase.client.kerberos.principal")),
    }))
}

fn server_token(stream: &mut Stream, server: &str) -> io::Result<Vec<u8>> {
    let mut head = [0; 8];
    stream.read_exact(&mut head)?;
    let (status, length) = head.split_at(4);
    if length == NO_SECURITY.to_be_bytes() {
        let why = "it has no Kerberos, and hbase-site.xml asks for that: unset HBASE_CONF_DIR, or set hbase.ipc.client.fallback-to-simple-auth-allowed";
        return Err(io::Error::new(ErrorKind::Unsupported, why));
    }
    let token = frame::read(&mut length.chain(&mut *stream), LARGEST_TOKEN)?;
    if status == [0; 4] {
        return Ok(token);
    }
    let why = frame::read(stream, LARGEST_TOKEN).unwrap_or(token);
    Err(denied(format!(
        "it refused the ticket for {server}: {}. See that hbase-site.xml has its principal, and that the clocks agree",
        String::from_utf8_lossy(&why)
    )))
}

fn framed(token: &[u8]) -> Vec<u8> {
    [&(token.len() as u32).to_be_bytes(), token].concat()
}

/// Another try would end the same way.
fn denied(why: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, why.to_string())
}
