//! A server's end of TLS.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rowhouse_hbase_client::tls::{Socket, Stream, explain, pem, provider};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use webpki::{EndEntityCert, KeyUsage};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Tag, Tagged};

/// The type of the record with which a handshake starts.
const HANDSHAKE: u8 = 22;
const TEXT_TAGS: [Tag; 3] = [Tag::Utf8String, Tag::PrintableString, Tag::Ia5String];

/// A server's certificate, and whom it trusts.
#[derive(Clone, Debug)]
pub struct Acceptor {
    config: Arc<ServerConfig>,
    certificate: CertificateDer<'static>,
    /// Those whose clients it takes.
    authorities: Option<Arc<RootCertStore>>,
}

impl Acceptor {
    /// With `ca`, clients are asked for a certificate that it has signed. Another one ends the
    /// handshake. None at all does not, so that the client can send a token or be told why not.
    pub fn new(certificate: &Path, key: &Path, ca: Option<&Path>) -> io::Result<Self> {
        let authorities = ca.map(pem::roots).transpose()?.map(Arc::new);
        let verifier = match authorities.clone() {
            Some(roots) => WebPkiClientVerifier::builder_with_provider(roots, provider())
                .allow_unauthenticated()
                .build()
                .map_err(io::Error::other)?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let identity = pem::identity(certificate, key, KeyUsage::server_auth())?;
        let certificate = identity.cert[0].clone();
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        // A session that is resumed would outlive its client's certificate.
        config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Self { config: config.into(), certificate, authorities })
    }

    /// Whether a client that calls `host` finds it in the certificate.
    pub(crate) fn is_for(&self, host: &str) -> bool {
        let pair =
            EndEntityCert::try_from(&self.certificate).ok().zip(ServerName::try_from(host).ok());
        pair.is_some_and(|(own, host)| own.verify_is_valid_for_subject_name(&host).is_ok())
    }

    /// Whether clients are asked for a certificate.
    pub(crate) fn takes_certificates(&self) -> bool {
        self.authorities.is_some()
    }

    /// Whether it takes every client that `earlier` did.
    pub(crate) fn trusts_all_of(&self, earlier: &Self) -> bool {
        let mut roots = earlier.authorities.iter().flat_map(|it| &it.roots);
        roots.all(|root| self.authorities.iter().any(|own| own.roots.contains(root)))
    }

    /// Shakes hands. If the client starts with anything else the stream is plain, so that the client
    /// can be told so in its own protocol.
    pub(crate) fn accept(&self, socket: Arc<impl Socket>) -> io::Result<Stream> {
        let mut first = [0];
        if socket.tcp().peek(&mut first)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if first != [HANDSHAKE] {
            return Ok(Stream::plain(socket));
        }
        let connection = ServerConnection::new(self.config.clone()).map_err(explain)?;
        Stream::encrypted(socket, connection.into())
    }
}

/// The name in the client's certificate, if it showed one: its one common name, or if it has none
/// its first DNS name.
pub(crate) fn peer_name(stream: &Stream) -> Option<String> {
    name_in(&stream.peer_certificate()?)
}

fn name_in(der: &CertificateDer<'_>) -> Option<String> {
    let certificate = Certificate::from_der(der).ok()?;
    let subject = certificate.tbs_certificate().subject();
    let mut names = subject.iter().filter(|attribute| attribute.oid == COMMON_NAME);
    match (names.next(), names.next()) {
        (None, _) => EndEntityCert::try_from(der).ok()?.valid_dns_names().next().map(str::to_owned),
        (Some(name), None) if TEXT_TAGS.contains(&name.value.tag()) => {
            String::from_utf8(name.value.value().to_vec()).ok()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

    use super::*;

    fn name(common_names: &[&str], dns_names: &[&str]) -> Option<String> {
        let dns_names = Vec::from_iter(dns_names.iter().map(|name| name.to_string()));
        let mut params = CertificateParams::new(dns_names).unwrap();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::OrganizationName, "not the user");
        let kinds = [DnType::CommonName, DnType::CustomDnType(vec![2, 5, 4, 3])];
        for (kind, name) in kinds.into_iter().zip(common_names) {
            params.distinguished_name.push(kind, *name);
        }
        name_in(params.self_signed(&KeyPair::generate().unwrap()).unwrap().der())
    }

    #[test]
    fn a_certificate_names_one_user_or_none() {
        assert_eq!(name(&["Zoë"], &["host"]).as_deref(), Some("Zoë"));
        assert_eq!(name(&[&"x".repeat(300)], &[]), Some("x".repeat(300)));
        assert_eq!(name(&[], &["first", "second"]).as_deref(), Some("first"));
        assert_eq!(name(&["ann", "admin"], &["host"]), None);
        assert_eq!(name(&[], &[]), None);
        assert_eq!(name_in(&b"0\x82\xff\xff".to_vec().into()), None);
    }
}
