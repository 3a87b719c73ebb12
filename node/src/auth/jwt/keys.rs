//! The issuer's public keys, from PEM or from a JWK set (RFC 7517). No complaint quotes the file.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::Algorithm::{self, ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512};
use jsonwebtoken::{DecodingKey, crypto};
use serde_json::Value;
use x509_parser::oid_registry::{OID_EC_P256, OID_NIST_EC_P384, OID_SIG_ED25519};
use x509_parser::pem::Pem;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};
use x509_parser::public_key::{PublicKey, RSAPublicKey};

use super::{Object, string, strings};

/// A token with no `kid` is tried against each.
const MOST_KEYS: usize = 64;
const RSA: &[Algorithm] = &[RS256, RS384, RS512, PS256, PS384, PS512];
const KINDS: &str = "RSA of 2048 to 8192 bits, P-256, P-384 or Ed25519";

pub(crate) struct Keys(Vec<Key>);

struct Key {
    id: Option<String>,
    /// Never an HMAC, which would take the public key for a shared secret.
    algorithms: Vec<Algorithm>,
    public: DecodingKey,
}

impl Keys {
    /// Public keys or certificates, one or more. Only a certificate's key is looked at.
    pub(crate) fn from_pem(text: &str) -> Result<Self, String> {
        let keys = Pem::iter_from_buffer(text.as_bytes()).map(|block| match block {
            Ok(_) if text.contains("PRIVATE KEY-----") => {
                Err("it holds a private key; give the public one (`openssl pkey -pubout`)".to_owned())
            }
            Ok(block) => Key::from_der(&block.contents)
                .ok_or_else(|| format!("it holds something other than a public key that is {KINDS}")),
            Err(_) => Err("it is not valid PEM".to_owned()),
        });
        Self::new(keys.collect::<Result<_, _>>()?, "it has no line -----BEGIN PUBLIC KEY-----")
    }

    /// RFC 7517 §5: keys of other kinds, or for other uses, are passed over.
    pub(crate) fn from_jwks(text: &str) -> Result<Self, String> {
        let set: Value =
            serde_json::from_str(text).map_err(|error| format!("line {} is not valid JSON", error.line()))?;
        let keys = set.get("keys").and_then(Value::as_array).ok_or("it has no list under \"keys\"")?;
        let keys = keys.iter().filter_map(Value::as_object).filter_map(Key::from_jwk).collect();
        Self::new(keys, &format!("it has no key for signatures that is {KINDS}"))
    }

    fn new(keys: Vec<Key>, if_none: &str) -> Result<Self, String> {
        match keys.len() {
            0 => Err(if_none.to_owned()),
            1..=MOST_KEYS => Ok(Self(keys)),
            _ => Err(format!("it has more than {MOST_KEYS} keys")),
        }
    }

    pub(super) fn verify(
        &self,
        algorithm: &str,
        id: Option<&str>,
        signed: &str,
        signature: &str,
    ) -> Result<(), &'static str> {
        const UNSUITED: &str = "no configured key suits the token's `alg` and `kid`";
        let algorithm = algorithm.parse().map_err(|_| UNSUITED)?;
        let is_named = |key: &&Key| id.zip(key.id.as_deref()).is_none_or(|(wanted, own)| wanted == own);
        let mut keys =
            self.0.iter().filter(is_named).filter(|key| key.algorithms.contains(&algorithm)).peekable();
        keys.peek().ok_or(UNSUITED)?;
        let is_signer =
            |key: &Key| crypto::verify(signature, signed.as_bytes(), &key.public, algorithm) == Ok(true);
        if keys.any(is_signer) { Ok(()) } else { Err("the token's signature is wrong") }
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.iter().map(|key| (&key.id, &key.algorithms))).finish()
    }
}

impl Key {
    fn from_der(der: &[u8]) -> Option<Self> {
        if let Ok((_, certificate)) = x509_parser::parse_x509_certificate(der) {
            return Self::from_info(certificate.public_key());
        }
        if let Ok((_, info)) = SubjectPublicKeyInfo::from_der(der) {
            return Self::from_info(&info);
        }
        let (_, key) = RSAPublicKey::from_der(der).ok()?;
        Self::rsa(key.modulus, key.exponent)
    }

    fn from_info(info: &SubjectPublicKeyInfo<'_>) -> Option<Self> {
        let curve = info.algorithm.parameters.as_ref().and_then(|parameters| parameters.as_oid().ok());
        let point = &info.subject_public_key.data;
        match info.parsed().ok()? {
            PublicKey::RSA(key) => Self::rsa(key.modulus, key.exponent),
            PublicKey::EC(_) if curve == Some(OID_EC_P256) => Self::on_curve("P-256", point),
            PublicKey::EC(_) if curve == Some(OID_NIST_EC_P384) => Self::on_curve("P-384", point),
            _ if info.algorithm.algorithm == OID_SIG_ED25519 => Self::on_curve("Ed25519", point),
            _ => None,
        }
    }

    fn from_jwk(jwk: &Object) -> Option<Self> {
        let may_verify = !jwk.contains_key("key_ops") || strings(jwk, "key_ops").any(|it| it == "verify");
        if !may_verify || string(jwk, "use").is_some_and(|purpose| purpose != "sig") {
            return None;
        }
        let bytes = |member| URL_SAFE_NO_PAD.decode(string(jwk, member)?.trim_end_matches('=')).ok();
        let mut key = match string(jwk, "kty")? {
            "RSA" => Self::rsa(&bytes("n")?, &bytes("e")?),
            "EC" => Self::on_curve(string(jwk, "crv")?, &[vec![4], bytes("x")?, bytes("y")?].concat()),
            "OKP" => Self::on_curve(string(jwk, "crv")?, &bytes("x")?),
            _ => None,
        }?;
        key.id = string(jwk, "kid").map(str::to_owned);
        if let Some(only) = string(jwk, "alg") {
            let only: Algorithm = only.parse().ok().filter(|it| key.algorithms.contains(it))?;
            key.algorithms = vec![only];
        }
        Some(key)
    }

    fn rsa(modulus: &[u8], exponent: &[u8]) -> Option<Self> {
        // DER, and some JWK writers, put a zero in front to keep the number positive.
        let modulus = modulus.strip_prefix(&[0]).unwrap_or(modulus);
        let public = DecodingKey::from_rsa_raw_components(modulus, exponent);
        (2048..=8192).contains(&(modulus.len() * 8)).then(|| Self {
            id: None,
            algorithms: RSA.to_vec(),
            public,
        })
    }

    /// A point of a NIST curve is uncompressed: a 4, then x and y.
    fn on_curve(curve: &str, point: &[u8]) -> Option<Self> {
        let (algorithm, public) = match (curve, point.len()) {
            ("P-256", 65) => (ES256, DecodingKey::from_ec_der(point)),
            ("P-384", 97) => (ES384, DecodingKey::from_ec_der(point)),
            ("Ed25519", 32) => (EdDSA, DecodingKey::from_ed_der(point)),
            _ => return None,
        };
        Some(Self { id: None, algorithms: vec![algorithm], public })
    }
}
