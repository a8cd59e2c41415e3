//! The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), with no channel binding.

use std::num::NonZero;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};

use super::{Failure, Result};

pub(super) const MECHANISM: &str = "SCRAM-SHA-256";
const ITERATIONS: NonZero<u32> = NonZero::new(4096).unwrap();

pub(super) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| Failure::new("58000", "the system gives no random bytes"))
}

pub(super) struct Exchange {
    /// What the client's last message must start with: its first one's header, and both nonces.
    echo: String,
    greeting: String,
    salt: [u8; 16],
    pub challenge: String,
}

pub(super) struct Proof {
    salt: [u8; 16],
    transcript: String,
    given: Vec<u8>,
}

fn malformed() -> Failure {
    Failure::violation("a message of SCRAM is malformed")
}

impl Exchange {
    pub(super) fn new(first: &str) -> Result<Self> {
        Self::with(first, &BASE64.encode(random::<18>()?), random()?)
    }

    fn with(first: &str, own_nonce: &str, salt: [u8; 16]) -> Result<Self> {
        let (header @ ("n,," | "y,,"), greeting) =
            first.split_at_checked(3).ok_or_else(malformed)?
        else {
            return Err(Failure::unsupported("channel binding, or a second name, in SCRAM"));
        };
        let theirs = greeting
            .split(',')
            .nth(1)
            .and_then(|it| it.strip_prefix("r="))
            .ok_or_else(malformed)?;
        Ok(Self {
            echo: format!("c={},r={theirs}{own_nonce}", BASE64.encode(header)),
            challenge: format!("r={theirs}{own_nonce},s={},i={ITERATIONS}", BASE64.encode(salt)),
            greeting: greeting.to_owned(),
            salt,
        })
    }

    pub(super) fn proof(&self, last: &str) -> Result<Proof> {
        let (echo, given) =
            last.rsplit_once(",p=").filter(|it| it.0 == self.echo).ok_or_else(malformed)?;
        let given = BASE64.decode(given).ok().filter(|it| it.len() == 32).ok_or_else(malformed)?;
        Ok(Proof {
            salt: self.salt,
            transcript: format!("{},{},{echo}", self.greeting, self.challenge),
            given,
        })
    }
}

impl Proof {
    /// The server's last message, if the proof was made with this password.
    pub(super) fn check(&self, password: &[u8]) -> Option<String> {
        let key = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        let mut salted = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, &self.salt, password, &mut salted);
        let salted = key(&salted);
        let stored = digest::digest(&digest::SHA256, hmac::sign(&salted, b"Client Key").as_ref());
        let signature = hmac::sign(&key(stored.as_ref()), self.transcript.as_bytes());
        let shown = Vec::from_iter(self.given.iter().zip(signature.as_ref()).map(|(a, b)| a ^ b));
        hmac::verify(&salted, b"Client Key", &shown).ok()?;
        let own = hmac::sign(
            &key(hmac::sign(&salted, b"Server Key").as_ref()),
            self.transcript.as_bytes(),
        );
        Some(format!("v={}", BASE64.encode(own)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_7677_passes_with_its_password_alone() {
        let salt = BASE64.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap().try_into().unwrap();
        let nonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
        let exchange = Exchange::with("n,,n=user,r=rOprNGfwEbeRWgbNEkqO", nonce, salt).unwrap();
        let last = format!(
            "c=biws,r=rOprNGfwEbeRWgbNEkqO{nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
        );
        let proof = exchange.proof(&last).unwrap();
        assert_eq!(
            proof.check(b"pencil").unwrap(),
            "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
        );
        assert_eq!(proof.check(b"pencils"), None);
        assert!(exchange.proof(&last.replace("k0,", "k1,")).is_err());
    }
}
