//! Tokens: Azure's shared access signatures, and OAuth 2's JWTs. No refusal quotes any part of one.

use amqp10_router::Timestamp;

pub(crate) use super::jwt::{Keys, Oauth};
use super::{Access, Grant, Secret, sas};

/// It also bounds the number of a token's scopes.
const MOST_TOKEN_BYTES: usize = 32 << 10;

/// What a token that has been verified allows.
#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub(crate) name: String,
    pub(crate) grants: Vec<Grant>,
    /// The path that a SAS token is for, with all that is below it.
    pub(crate) scope: Option<String>,
    pub(crate) expires: Timestamp,
    /// It is verified again when the keys or the users change.
    pub(crate) text: Secret,
}

/// The text tells the kind, since Azure's Python SDK labels its signatures `jwt`.
pub(crate) fn verify(access: &Access, text: &str, now: Timestamp) -> Result<Token, String> {
    if text.len() > MOST_TOKEN_BYTES {
        return Err(format!("a token may have {MOST_TOKEN_BYTES} bytes"));
    }
    let text = text.trim();
    match (text.strip_prefix(sas::PREFIX), &access.oauth) {
        (Some(fields), _) => sas::verify(access, text, fields, now),
        (None, Some(oauth)) => oauth.verify(text, now),
        (None, None) => {
            Err("the token is not a shared access signature, and the node has no [oauth]".to_owned())
        }
    }
}

pub(super) fn check_expiry(expires: Timestamp, now: Timestamp) -> Result<(), String> {
    if expires > now {
        return Ok(());
    }
    Err(format!("the token expired {} s ago, by the node's clock", now.since(expires).as_secs()))
}
