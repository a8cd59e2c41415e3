//! TLS 1.2 and 1.3 from PEM files. Rowhouse's server builds on the same pieces.
//!
//! A fault of TLS itself, such as a certificate that is not trusted, is an error of the kind
//! `PermissionDenied`. It is `Unsupported` if the other end does not speak TLS.

mod fault;
pub mod pem;
mod stream;

use std::io;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use easy_ext::ext;
pub use fault::explain;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ClientConnection};
pub use stream::{Socket, Stream};
use webpki::KeyUsage;

/// Whom a client trusts, and its own certificate if it has one.
#[derive(Clone, Debug)]
pub struct Connector(Arc<ClientConfig>);

/// The ciphers.
#[expect(deprecated, reason = "the provider with post-quantum key exchange is a far larger build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Connector {
    /// Trusts the servers that `ca` has signed for. `identity` is a certificate and its key. All
    /// three are PEM files.
    pub fn new(ca: &Path, identity: Option<(&Path, &Path)>) -> io::Result<Self> {
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(pem::roots(ca)?);
        Ok(Self(Arc::new(match identity {
            Some((certificate, key)) => {
                let identity = pem::identity(certificate, key, KeyUsage::client_auth())?;
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => config.with_no_client_auth(),
        })))
    }
}

/// For Rowhouse's own crates.
#[ext(ConnectorExt)]
pub impl Connector {
    /// Shakes hands with a server whose certificate must name `host`.
    fn connect(&self, socket: Arc<TcpStream>, host: &str) -> io::Result<Stream> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connection = ClientConnection::new(self.0.clone(), name).map_err(explain)?;
        Stream::encrypted(socket, connection.into())
    }
}
