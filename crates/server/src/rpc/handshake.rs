//! The start of a connection: its preamble and its header.

use std::io::{self, BufRead, BufReader, Read};

use rowhouse_hbase_client::tls::Stream;
use rowhouse_hbase_proto::compression::Compressor;
use rowhouse_hbase_proto::exception::{
    BAD_AUTH, FATAL, SECURITY_NOT_ENABLED, UNSUPPORTED_CODEC, UNSUPPORTED_COMPRESSION,
};
use rowhouse_hbase_proto::proto::{ConnectionHeader, Text};
use rowhouse_hbase_proto::rpc::{CONNECTION_CALL_ID, Preamble};
use rowhouse_hbase_proto::{Exception, Message, Result, cells, frame, rpc};
use rowhouse_model::Escaped;
use rowhouse_service::{Caller, Denial, User};

use super::outbox::Outbox;
use crate::net::malformed;
use crate::node::{Node, View};

const MAX_HEADER_BYTES: usize = 64 << 10;
/// What a client said of itself.
pub(crate) struct Peer {
    /// That of the user in its certificate, whatever name its header gives.
    pub(crate) view: View,
    pub(super) service: Service,
    /// Whether it takes cells in a block, or only within messages.
    pub(crate) takes_blocks: bool,
    pub(crate) takes_tags: bool,
    pub(super) compressor: Option<Compressor>,
    /// Of its HBase library, or (0, 0) if it gave none.
    pub(crate) version: (u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    Client,
    Master,
    RegionAdmin,
    Registry,
}

impl Service {
    pub(super) const NAMED: [(&str, Self); 4] = [
        ("ClientService", Self::Client),
        ("MasterService", Self::Master),
        ("AdminService", Self::RegionAdmin),
        ("ClientMetaService", Self::Registry),
    ];
}

/// For a connection that is not taken.
pub(crate) fn farewell(why: &io::Error) -> Vec<u8> {
    let mut frame = Vec::new();
    rpc::put_exception(&mut frame, CONNECTION_CALL_ID, &FATAL.because(why.to_string()));
    frame
}

/// Returns `None` if the client wanted no more than an answer to its preamble.
pub(super) fn greet(
    node: &std::sync::Arc<Node>,
    caller: &Caller,
    input: &mut BufReader<Stream>,
    outbox: &Outbox,
) -> io::Result<Option<Peer>> {
    let tell = |exception: &Exception| {
        let mut frame = Vec::new();
        rpc::put_exception(&mut frame, CONNECTION_CALL_ID, exception);
        outbox.write(&frame)
    };
    let refuse = |exception: Exception| {
        // The refusal is logged even if the client has left.
        drop(tell(&exception));
        Err(malformed(exception))
    };
    let user = match caller.user() {
        Ok(user) => user.clone(),
        Err(denial) => {
            let remedy = match denial {
                Denial::Unencrypted => ": set hbase.client.netty.tls.enabled, or give --tls-ca",
                _ => "",
            };
            return refuse(BAD_AUTH.because(format!("{denial}{remedy}")));
        }
    };
    let mut preamble = [0; 6];
    loop {
        if input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        input.read_exact(&mut preamble)?;
        match Preamble::parse(&preamble) {
            Some(Preamble::Simple) => break,
            Some(Preamble::Principal) => {
                tell(&SECURITY_NOT_ENABLED.because("Rowhouse does not support Kerberos"))?
            }
            Some(Preamble::ClusterId) => {
                let id = Text { value: node.cluster_id() }.encode_length_delimited_to_vec();
                let mut frame = Vec::new();
                rpc::put_response(&mut frame, CONNECTION_CALL_ID, &id, &[]);
                return outbox.write(&frame).map(|()| None);
            }
            Some(Preamble::Authenticated) => {
                // This is how a server without security says so. The client goes on only if it is
                // allowed to fall back, and its first SASL message is of no use.
                tracing::warn!(
                    "refused authentication: Rowhouse does not support Kerberos or tokens"
                );
                outbox.write([0i32, -88].map(i32::to_be_bytes).as_flattened())?;
                if frame::read_if_any(input, MAX_HEADER_BYTES)?.is_none() {
                    return Ok(None);
                }
                break;
            }
            None => {
                let message = format!(
                    "Expected HEADER=HBas but received {}: this port takes HBase's RPC{}",
                    Escaped(&preamble),
                    if caller.is_encrypted() { "" } else { ", without TLS" }
                );
                return refuse(FATAL.because(message));
            }
        }
    }
    let Some(header) = frame::read_if_any(input, MAX_HEADER_BYTES)? else { return Ok(None) };
    input.get_ref().socket().set_read_timeout(None)?;
    let header =
        ConnectionHeader::decode(&header[..]).map_err(|error| FATAL.because(error.to_string()));
    header
        .and_then(|header| Peer::of(node, header, user))
        .map_or_else(refuse, |peer| Ok(Some(peer)))
}

impl Peer {
    fn of(node: &std::sync::Arc<Node>, header: ConnectionHeader, user: User) -> Result<Self> {
        let Some(&(_, service)) = Service::NAMED.iter().find(|it| it.0 == header.service) else {
            let why = format!("Rowhouse does not support the service {:?}", header.service);
            return Err(FATAL.because(why));
        };
        if header.cipher.is_some() {
            return Err(BAD_AUTH.because("Rowhouse does not support SASL encryption"));
        }
        let [codec, compressor] = [&header.codec, &header.compressor]
            .map(|class| class.as_deref().filter(|class| !class.is_empty()));
        if let Some(other) =
            codec.filter(|codec| ![cells::CODEC, cells::CODEC_WITH_TAGS].contains(codec))
        {
            return Err(UNSUPPORTED_CODEC
                .because(format!("Rowhouse does not support {other:?}: use {}", cells::CODEC)));
        }
        let unknown = |class| {
            UNSUPPORTED_COMPRESSION.because(format!(
                "Rowhouse does not support {class:?}: use Gzip, Default, Snappy or Lz4"
            ))
        };
        let compressor = compressor
            .map(|class| Compressor::of_class(class).ok_or_else(|| unknown(class)))
            .transpose()?;
        let keeps_designs = header.version.as_ref().is_some_and(|it| it.url == rpc::KEEPS_DESIGNS);
        let [login, version] =
            [header.user.map(|user| user.value), header.version.map(|version| version.text)]
                .map(Option::unwrap_or_default);
        tracing::info!(?login, client = ?version, "connected to {}", header.service);
        let mut numbers = version.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
        let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        Ok(Self {
            view: View::new(node, user, keeps_designs),
            service,
            takes_blocks: codec.is_some(),
            takes_tags: codec == Some(cells::CODEC_WITH_TAGS),
            compressor,
            version,
        })
    }
}
