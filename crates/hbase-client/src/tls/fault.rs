//! What went wrong in TLS, in words that say at which end and what mends it.

use std::io::{self, ErrorKind};

use rustls::{AlertDescription as Alert, CertificateError as Flaw, Error, InvalidMessage};

/// The error for the user.
pub fn explain(error: Error) -> io::Error {
    let why = match &error {
        Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            let why = "it does not speak TLS: leave out --tls-ca";
            return io::Error::new(ErrorKind::Unsupported, why);
        }
        Error::InvalidCertificate(Flaw::UnknownIssuer | Flaw::BadSignature) => {
            "the other end's certificate is not from the authority of --tls-ca"
        }
        Error::InvalidCertificate(_) => "the other end's certificate is of no use",
        Error::AlertReceived(Alert::CertificateExpired) => {
            "this end's certificate is past or before its dates"
        }
        Error::AlertReceived(
            Alert::UnknownCA
            | Alert::DecryptError
            | Alert::BadCertificate
            | Alert::CertificateUnknown
            | Alert::CertificateRequired
            | Alert::UnsupportedCertificate,
        ) => "the other end does not trust this end's certificate (--tls-cert), or got none",
        _ => "TLS failed",
    };
    io::Error::new(ErrorKind::PermissionDenied, format!("{why}: {error}"))
}
