//! Where a cluster is found.

use std::fmt;
use std::sync::Arc;

use rowhouse_hbase_proto::proto::ServerName;
use rowhouse_model::{Error, Result};

use crate::site::Site;

const ZOOKEEPER_PORT: u16 = 2181;
const REGION_SERVER_PORT: u16 = 16020;

/// A host and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    pub host: Arc<str>,
    pub port: u16,
}

/// Who knows where the master and `hbase:meta` are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    ZooKeeper { quorum: Vec<Endpoint>, znode: String },
    Rpc(Vec<Endpoint>),
}

impl Endpoint {
    fn parse(text: &str, default_port: u16) -> Result<Self, String> {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => {
                let number = port.parse().ok().filter(|&port| port != 0);
                (host, number.ok_or_else(|| format!("{port:?} is not a port"))?)
            }
            None => (text, default_port),
        };
        let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let allowed = |c: char| c.is_alphanumeric() || "-._".contains(c);
        if host.is_empty() || bare.is_none() && !host.chars().all(allowed) {
            return Err(format!("{host:?} is not a host"));
        }
        Ok(Self { host: bare.unwrap_or(host).into(), port })
    }

    /// Reads `host:port`, as `hbase:meta` has it.
    pub(crate) fn from_meta(text: &[u8]) -> Option<Self> {
        let (host, port) = str::from_utf8(text).ok()?.rsplit_once(':')?;
        Some(Self { host: host.trim_matches(['[', ']']).into(), port: port.parse().ok()? })
    }

    pub(crate) fn of(server: &ServerName) -> Option<Self> {
        let port = server.port.try_into().ok().filter(|_| !server.host.is_empty())?;
        Some(Self { host: server.host.as_str().into(), port })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl Address {
    /// An address with no hosts has those of `site`.
    pub(crate) fn parse(text: &str, site: &Site) -> Result<Self> {
        parse(text, site).map_err(|problem| {
            Error::invalid(format!(
                "{text} is not the address of a cluster: {problem}. Write \
                 hbase://HOST:PORT[,HOST:PORT][/ZNODE] for its ZooKeeper, or \
                 hbase+rpc://HOST:PORT[,HOST:PORT] for some of its servers. With HBASE_CONF_DIR \
                 set, hbase:// alone is the cluster of its hbase-site.xml"
            ))
        })
    }
}

fn parse(text: &str, site: &Site) -> Result<Address, String> {
    if let ("hbase://", Some(quorum)) = (text, site.get("hbase.zookeeper.quorum")) {
        let port =
            site.get("hbase.zookeeper.property.clientPort").unwrap_or(ZOOKEEPER_PORT.to_string());
        let port = port.parse().map_err(|_| format!("{port:?} in hbase-site.xml is not a port"))?;
        return Ok(Address::ZooKeeper {
            quorum: quorum
                .split(',')
                .map(|host| Endpoint::parse(host.trim(), port))
                .collect::<Result<_, _>>()?,
            znode: site.get("zookeeper.znode.parent").unwrap_or("/hbase".to_owned()),
        });
    }
    let (scheme, rest) = text.split_once("://").ok_or("it has no scheme")?;
    let (hosts, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let endpoints = |port| hosts.split(',').map(move |host| Endpoint::parse(host.trim(), port));
    match (&*scheme.to_ascii_lowercase(), path.trim_end_matches('/')) {
        (_, path) if path.contains(['?', '#']) => Err("it takes no parameters".to_owned()),
        ("hbase" | "hbase+zk", path) => Ok(Address::ZooKeeper {
            quorum: endpoints(ZOOKEEPER_PORT).collect::<Result<_, _>>()?,
            znode: if path.is_empty() { "/hbase" } else { path }.to_owned(),
        }),
        ("hbase+rpc", "") => {
            endpoints(REGION_SERVER_PORT).collect::<Result<_, _>>().map(Address::Rpc)
        }
        ("hbase+rpc", _) => Err("only ZooKeeper has znodes".to_owned()),
        _ => Err(format!("the scheme {scheme:?} is unknown")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Result<Address> {
        Address::parse(text, &Site::default())
    }

    #[test]
    fn ports_and_the_znode_have_defaults() {
        let Ok(Address::ZooKeeper { quorum, znode }) = address("hbase://a,b:1,[::1]/") else {
            panic!()
        };
        let quorum: Vec<_> = quorum.iter().map(Endpoint::to_string).collect();
        assert_eq!((quorum.join(" "), &*znode), ("a:2181 b:1 [::1]:2181".into(), "/hbase"));
        assert!(
            matches!(address("hbase://a/x/y"), Ok(Address::ZooKeeper { znode, .. }) if znode == "/x/y")
        );
    }

    #[test]
    fn a_wrong_address_is_told_its_fault() {
        for (text, fault) in [
            ("hbase://", "\"\" is not a host"),
            ("hbase://a:b", "\"b\" is not a port"),
            ("hbase://a:70000", "not a port"),
            ("hbase://u@a", "not a host"),
            ("hbase://a/hbase?x=1", "no parameters"),
            ("hbase+rpc://a/hbase", "znodes"),
            ("http://a", "scheme"),
        ] {
            let message = address(text).unwrap_err().to_string();
            assert!(message.contains(text) && message.contains(fault), "{message}");
        }
    }
}
