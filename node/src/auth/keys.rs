//! The salted keys of RFC 5802 §3, for each hash function that SCRAM is offered with.

use std::num::NonZeroU32;

use ring::{digest, hmac, pbkdf2};
use sasl::common::Password;
use sasl::common::scram::{ScramProvider, Sha1, Sha256};

const ANY_LENGTH: &str = "HMAC takes a key of any length";

/// `sasl` provides the first two, and `ring` the third.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Hash {
    Sha1,
    Sha256,
    Sha512,
}

impl Hash {
    pub(super) const ALL: [Self; 3] = [Self::Sha1, Self::Sha256, Self::Sha512];

    pub(super) fn mechanism(self) -> &'static str {
        match self {
            Self::Sha1 => "SCRAM-SHA-1",
            Self::Sha256 => "SCRAM-SHA-256",
            Self::Sha512 => "SCRAM-SHA-512",
        }
    }

    /// The bytes in a digest, and so in each key.
    pub(super) fn size(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
            Self::Sha512 => 64,
        }
    }

    pub(super) fn digest(self, data: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha1 => Sha1::hash(data),
            Self::Sha256 => Sha256::hash(data),
            Self::Sha512 => digest::digest(&digest::SHA512, data).as_ref().to_vec(),
        }
    }

    pub(super) fn hmac(self, key: &[u8], data: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha1 => Sha1::hmac(data, key).expect(ANY_LENGTH),
            Self::Sha256 => Sha256::hmac(data, key).expect(ANY_LENGTH),
            Self::Sha512 => hmac::sign(&hmac::Key::new(hmac::HMAC_SHA512, key), data).as_ref().to_vec(),
        }
    }

    /// RFC 5802's `SaltedPassword`. It is slow on purpose.
    pub(super) fn stretch(self, password: &str, salt: &[u8], iterations: NonZeroU32) -> Vec<u8> {
        let plain = || Password::Plain(password.to_owned());
        match self {
            Self::Sha1 => Sha1::derive(&plain(), salt, iterations.get()).expect(ANY_LENGTH),
            Self::Sha256 => Sha256::derive(&plain(), salt, iterations.get()).expect(ANY_LENGTH),
            Self::Sha512 => {
                let mut salted = vec![0; self.size()];
                pbkdf2::derive(
                    pbkdf2::PBKDF2_HMAC_SHA512,
                    iterations,
                    salt,
                    password.as_bytes(),
                    &mut salted,
                );
                salted
            }
        }
    }
}

/// Enough to check a login, and not enough to make one.
#[derive(Clone)]
pub(super) struct Keys {
    pub(super) hash: Hash,
    pub(super) salt: Vec<u8>,
    pub(super) iterations: NonZeroU32,
    pub(super) stored_key: Vec<u8>,
    pub(super) server_key: Vec<u8>,
}

impl Keys {
    pub(super) fn derive(hash: Hash, password: &str, salt: &[u8], iterations: NonZeroU32) -> Self {
        let salted = hash.stretch(password, salt, iterations);
        Self {
            hash,
            salt: salt.to_vec(),
            iterations,
            stored_key: hash.digest(&hash.hmac(&salted, b"Client Key")),
            server_key: hash.hmac(&salted, b"Server Key"),
        }
    }
}
