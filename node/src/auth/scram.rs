//! The server's side of SCRAM (RFC 5802), without channel binding. It needs stored keys only, and
//! does nothing slow.

use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

use super::keys::Keys;

/// The challenge repeats the client's nonce, and a SASL frame may have only 512 bytes (§5.3.1).
const MAX_NONCE_SIZE: usize = 256;
const MAX_MESSAGE_SIZE: usize = 2048;

const MALFORMED: &str = "the SCRAM message is malformed";

/// The client's first message.
pub(super) struct Greeting<'a> {
    pub(super) name: String,
    header: &'a str,
    bare: &'a str,
    nonce: &'a str,
}

/// An exchange that waits for the client's proof.
pub(super) struct Challenged {
    keys: Keys,
    /// How the client's final message has to begin: with its header and both nonces.
    echo: String,
    /// The first two parts of RFC 5802's `AuthMessage`.
    transcript: String,
}

impl<'a> Greeting<'a> {
    pub(super) fn parse(message: &'a [u8]) -> Result<Self, &'static str> {
        let message = as_text(message)?;
        let (binding, rest) = message.split_once(',').ok_or(MALFORMED)?;
        let (authzid, bare) = rest.split_once(',').ok_or(MALFORMED)?;
        if !matches!(binding, "n" | "y") {
            return Err(if binding.starts_with("p=") { "channel binding is not offered" } else { MALFORMED });
        }
        // A mandatory extension would come first, and so is refused.
        let mut attributes = bare.split(',');
        let mut next = |key| attributes.next().and_then(|it| it.strip_prefix(key)).ok_or(MALFORMED);
        let (name, nonce) = (next("n=")?, next("r=")?);
        if !(1..=MAX_NONCE_SIZE).contains(&nonce.len()) || !nonce.bytes().all(|it| it.is_ascii_graphic()) {
            return Err("the SCRAM nonce is not 1 to 256 printable characters");
        }
        if !authzid.is_empty() && authzid.strip_prefix("a=") != Some(name) {
            return Err(super::login::OTHER_IDENTITY);
        }
        let header = &message[..message.len() - bare.len()];
        Ok(Self { name: unescape(name).ok_or(MALFORMED)?, header, bare, nonce })
    }

    /// Gives the server's first message. `our_nonce` must be new, and hold no comma.
    pub(super) fn challenge(&self, keys: Keys, our_nonce: &str) -> (Vec<u8>, Challenged) {
        let nonces = format!("r={}{our_nonce}", self.nonce);
        let challenge = format!("{nonces},s={},i={}", BASE64_STANDARD.encode(&keys.salt), keys.iterations);
        let echo = format!("c={},{nonces},", BASE64_STANDARD.encode(self.header));
        let transcript = format!("{},{challenge}", self.bare);
        (challenge.into_bytes(), Challenged { keys, echo, transcript })
    }
}

impl Challenged {
    /// Checks the client's final message, and gives the server's.
    pub(super) fn finish(self, message: &[u8]) -> Result<Vec<u8>, &'static str> {
        let Keys { hash, stored_key, server_key, .. } = self.keys;
        let message = as_text(message)?;
        let (signed, proof) = message.rsplit_once(",p=").ok_or(MALFORMED)?;
        let proof =
            BASE64_STANDARD.decode(proof).ok().filter(|it| it.len() == hash.size()).ok_or(MALFORMED)?;
        if !message.starts_with(&self.echo) {
            return Err("the SCRAM proof belongs to another exchange");
        }
        let transcript = format!("{},{signed}", self.transcript);
        let signature = hash.hmac(&stored_key, transcript.as_bytes());
        let client_key: Vec<u8> = proof.iter().zip(signature).map(|(left, right)| left ^ right).collect();
        if !bool::from(hash.digest(&client_key).ct_eq(&stored_key)) {
            return Err(super::login::WRONG_PASSWORD);
        }
        let verifier = hash.hmac(&server_key, transcript.as_bytes());
        Ok(format!("v={}", BASE64_STANDARD.encode(verifier)).into_bytes())
    }
}

fn as_text(message: &[u8]) -> Result<&str, &'static str> {
    if message.len() > MAX_MESSAGE_SIZE {
        return Err("the SCRAM message is over 2048 bytes");
    }
    str::from_utf8(message).map_err(|_| MALFORMED)
}

fn unescape(name: &str) -> Option<String> {
    let mut pieces = name.split('=');
    let mut plain = pieces.next()?.to_owned();
    for piece in pieces {
        match piece.split_at_checked(2)? {
            ("2C", rest) => plain.extend([",", rest]),
            ("3D", rest) => plain.extend(["=", rest]),
            _ => return None,
        }
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::super::keys::Hash;
    use super::super::login::{OTHER_IDENTITY, WRONG_PASSWORD};
    use super::*;

    struct Example {
        hash: Hash,
        nonces: [&'static str; 2],
        salt: &'static str,
        proof: &'static str,
        verifier: &'static str,
    }

    const RFC_5802: Example = Example {
        hash: Hash::Sha1,
        nonces: ["fyko+d2lbbFgONRv9qkxdawL", "3rfcNHYJY1ZVvWVs7j"],
        salt: "QSXCR+Q6sek8bf92",
        proof: "v0X8v3Bz2T0CJGbJQyF0X+HI4Ts=",
        verifier: "rmF9pqV8S7suAoZWja4dJRkFsKQ=",
    };
    const RFC_7677: Example = Example {
        hash: Hash::Sha256,
        nonces: ["rOprNGfwEbeRWgbNEkqO", "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"],
        salt: "W22ZaJ0SNY7soEsUEjb6gQ==",
        proof: "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=",
        verifier: "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=",
    };
    /// No RFC has one for SHA-512. This is RFC 7677's, worked out with Python's `hashlib`.
    const SHA_512: Example = Example {
        hash: Hash::Sha512,
        proof: "gMGXRcevScNtxZ6/8lQYpGtnsNAc3mGcmNomv+xnoOMw+3R2xNJdMNnzMlTN8PPC6wdp6dybEmDYXYTxwnYPJQ==",
        verifier: "ZQnYEgWQMFmmsM8aQMF0nDDCy/AgCzkwk8CmMZYcMg0vSVlKDanekLtifDSeVGT4+5ZxXnJq199RVG2rR7N7Zw==",
        ..RFC_7677
    };

    impl Example {
        fn run(&self, header: &str, password: &str, our_nonce: &str) -> Result<Vec<u8>, &'static str> {
            let Self { hash, nonces: [theirs, ours], salt, proof, .. } = self;
            let iterations = NonZeroU32::new(4096).unwrap();
            let keys = Keys::derive(*hash, password, &BASE64_STANDARD.decode(salt).unwrap(), iterations);
            let first = format!("{header}n=user,r={theirs}");
            let (challenge, exchange) = Greeting::parse(first.as_bytes())?.challenge(keys, our_nonce);
            assert_eq!(challenge, format!("r={theirs}{our_nonce},s={salt},i=4096").as_bytes());
            exchange.finish(format!("c=biws,r={theirs}{ours},p={proof}").as_bytes())
        }
    }

    #[test]
    fn examples_pass_only_with_their_password_nonce_and_header() {
        for example in [RFC_5802, RFC_7677, SHA_512] {
            let nonce = example.nonces[1];
            assert_eq!(example.run("n,,", "pencil", nonce), Ok(format!("v={}", example.verifier).into()));
            assert_eq!(example.run("n,,", "pen", nonce), Err(WRONG_PASSWORD));
            for (header, nonce) in [("n,,", "another"), ("y,,", nonce)] {
                assert!(example.run(header, "pencil", nonce).unwrap_err().contains("another exchange"));
            }
        }
    }

    #[test]
    fn first_messages() {
        for (message, want) in [
            ("y,a=ann,n=ann,r=x,extension=1", Ok("ann")),
            ("n,,n=a=2Cb=3D2C,r=x", Ok("a,b=2C")),
            ("n,a=bob,n=ann,r=x", Err(OTHER_IDENTITY)),
            ("p=tls-unique,,n=ann,r=x", Err("channel binding is not offered")),
            ("n,,m=must,n=ann,r=x", Err(MALFORMED)),
            ("n,,n=a=2é,r=x", Err(MALFORMED)),
            ("n,,n=ann", Err(MALFORMED)),
            ("n,,n=ann,r=", Err("the SCRAM nonce is not 1 to 256 printable characters")),
            ("", Err(MALFORMED)),
        ] {
            let name = Greeting::parse(message.as_bytes()).map(|greeting| greeting.name);
            assert_eq!(name, want.map(str::to_owned), "{message}");
        }
    }
}
