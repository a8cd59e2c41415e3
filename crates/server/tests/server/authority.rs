//! Certificates, and a server that asks for them.

use std::ops::Deref;
use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rowhouse_engine::{Engine, Options};
use rowhouse_hbase_client::ConnectorExt;
use rowhouse_hbase_client::tls::Connector;
use rowhouse_server::{Config, Tls};
use tempfile::TempDir;

use crate::Served;
use crate::client::{Client, socket};

pub(crate) const WRITER_TOKEN: &str = "0123456789abcdef";
pub(crate) const READER_TOKEN: &str = "fedcba9876543210";

/// `ca` has signed all but `forged`, which is from another authority of the same name. That one,
/// `expired` and `early` are in the writer's name.
pub(crate) struct Certificates(TempDir);

impl Certificates {
    pub(crate) fn new() -> Self {
        let named = |name: &str| {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::OrganizationName, "writer");
            params.distinguished_name.push(DnType::CommonName, name);
            params
        };
        let [ca, other] = [(); 2].map(|()| {
            let mut params = named("ca");
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
        });
        let mut expired = named("writer");
        expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
        let mut misused = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        misused.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth];
        let mut early = named("writer");
        early.not_before = rcgen::date_time_ymd(3001, 1, 1);
        let all = Self(tempfile::tempdir().unwrap());
        for (file, params, issuer) in [
            ("server", CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), &ca),
            ("writer", named("writer"), &ca),
            ("reader", named("reader"), &ca),
            ("guest", named("guest"), &ca),
            ("unlisted", named("unlisted"), &ca),
            ("expired", expired, &ca),
            ("early", early, &ca),
            ("misused", misused, &ca),
            ("forged", named("writer"), &other),
        ] {
            let key = KeyPair::generate().unwrap();
            let pem = params.signed_by(&key, issuer).unwrap().pem() + &key.serialize_pem();
            std::fs::write(all.path(file), pem).unwrap();
        }
        std::fs::write(all.path("ca"), ca.pem()).unwrap();
        std::fs::write(all.path("other-ca"), other.pem()).unwrap();
        all
    }

    /// A certificate and its key are in one file.
    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub(crate) fn of_server(&self, ca: Option<&str>) -> Tls {
        let own = self.path("server");
        let ca = ca.map(|ca| self.path(ca));
        Tls::new(&own, &own, ca.as_deref()).unwrap()
    }

    /// With no certificate if `who` is empty.
    pub(crate) fn of_client(&self, who: &str) -> Connector {
        let own = self.path(who);
        Connector::new(&self.path("ca"), (!who.is_empty()).then_some((&own, &own))).unwrap()
    }
}

/// A server whose users are `writer`, `reader`, and `guest`, who has only what is granted.
pub(crate) struct Secured {
    served: Served,
    pub(crate) config: Config,
    pub(crate) certificates: Certificates,
}

impl Secured {
    pub(crate) fn new() -> Self {
        Self::with(|_, _| {})
    }

    pub(crate) fn with(change: impl FnOnce(&mut Config, &Certificates)) -> Self {
        let certificates = Certificates::new();
        let mut config = Config::on_free_ports();
        let users = format!("writer write {WRITER_TOKEN}\nreader read {READER_TOKEN}\nguest none");
        config.users = Some(users.parse().unwrap());
        config.tls = Some(certificates.of_server(Some("ca")));
        config.console_writes = true;
        change(&mut config, &certificates);
        let served = Served::with(Engine::in_memory(Options::default()).unwrap(), &config);
        Self { served, config, certificates }
    }

    pub(crate) fn as_user(&self, who: &str, protocol: &str) -> Client {
        let socket = socket(self.server.address(protocol).unwrap());
        Client(self.certificates.of_client(who).connect(socket.into(), "127.0.0.1").unwrap())
    }
}

impl Deref for Secured {
    type Target = Served;

    fn deref(&self) -> &Served {
        &self.served
    }
}
