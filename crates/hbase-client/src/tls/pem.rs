//! Certificates and keys in files. No message quotes a file, which may hold a key.

use std::fmt::Display;
use std::io;
use std::path::Path;

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::CertifiedKey;
use webpki::{EndEntityCert, KeyUsage};

/// The authorities in a file.
pub fn roots(path: &Path) -> io::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots.add(certificate).map_err(|error| unfit(path, error))?;
    }
    Ok(roots)
}

/// A certificate with its key, if it is good for that use.
pub fn identity(certificate: &Path, key: &Path, usage: KeyUsage) -> io::Result<CertifiedKey> {
    let chain = certificates(certificate)?;
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| unfit(key, "it holds no private key in PEM, or one with a password"))?;
    match CertifiedKey::from_der(chain, secret, &crate::tls::provider()) {
        Ok(pair) => flaw(&pair.cert[0], usage).map_or(Ok(pair), |why| Err(unfit(certificate, why))),
        Err(rustls::Error::InconsistentKeys(_)) => {
            Err(unfit(key, format!("it is not the key of {}", certificate.display())))
        }
        Err(error @ rustls::Error::InvalidCertificate(_)) => Err(unfit(
            certificate,
            format!("{error}. It must be of X.509 version 3, as one with any extension is"),
        )),
        Err(error) => Err(unfit(key, error)),
    }
}

/// What no other end would accept, whomever it trusts.
fn flaw(certificate: &CertificateDer<'_>, usage: KeyUsage) -> Option<&'static str> {
    let certificate = EndEntityCert::try_from(certificate).ok()?;
    match certificate.verify_for_usage(&[], &[], &[], UnixTime::now(), usage, None, None).err()? {
        webpki::Error::CertExpired { .. } => Some("it has expired"),
        webpki::Error::RequiredEkuNotFoundContext(_) => Some(
            "its extendedKeyUsage does not fit: a server needs serverAuth, and a client clientAuth",
        ),
        webpki::Error::CaUsedAsEndEntity => {
            Some("it is an authority's: make one with basicConstraints=CA:false")
        }
        _ => None,
    }
}

fn certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
        unfit(path, "it holds no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----")
    })
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| unfit(path, error))
}

fn unfit(path: &Path, why: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, format!("cannot use {}: {why}", path.display()))
}
