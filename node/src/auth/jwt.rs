//! OAuth 2 access tokens in the form of a signed JWT (RFC 7519), checked against keys that the operator gave.
//!
//! A token never brings its own key, and only the key decides which algorithms are possible.

mod keys;
mod scopes;
#[cfg(test)]
mod tests;

use std::time::Duration;

use amqp10_router::Timestamp;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

pub(crate) use self::keys::Keys;
use super::Secret;
use super::tokens::{Token, check_expiry};

/// How far the issuer's clock may be ahead of ours. Without it, a token fresh from the issuer could fail.
const CLOCK_SKEW: Duration = Duration::from_secs(60);
const MOST_NAME_BYTES: usize = 1024;

/// Whose tokens are taken.
#[derive(Debug)]
pub(crate) struct Oauth {
    pub(crate) issuer: String,
    pub(crate) audience: String,
    pub(crate) keys: Keys,
}

type Object = Map<String, Value>;

impl Oauth {
    pub(super) fn verify(&self, text: &str, now: Timestamp) -> Result<Token, String> {
        let claims = self.signed_claims(text).map_err(str::to_owned)?;
        if string(&claims, "iss") != Some(&self.issuer) {
            return Err("the token's `iss` is not the configured issuer".to_owned());
        }
        if !strings(&claims, "aud").any(|audience| audience == self.audience) {
            return Err("the token's `aud` does not name the configured audience".to_owned());
        }
        let expires = time(&claims, "exp")?.ok_or("the token has no `exp`")?;
        check_expiry(expires, now)?;
        if time(&claims, "nbf")?.is_some_and(|start| start > now + CLOCK_SKEW) {
            return Err("the token is not valid yet, by its `nbf`".to_owned());
        }
        let name = string(&claims, "sub").ok_or("the token has no `sub`")?;
        if !(1..=MOST_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            return Err(format!(
                "the token's `sub` needs 1 to {MOST_NAME_BYTES} bytes and no control character"
            ));
        }
        let scopes = strings(&claims, "scope").flat_map(str::split_ascii_whitespace);
        let grants = scopes::grants(scopes, &self.audience);
        Ok(Token { name: name.to_owned(), grants, scope: None, expires, text: Secret(text.to_owned()) })
    }

    /// The claims are not parsed until the signature holds.
    fn signed_claims(&self, text: &str) -> Result<Object, &'static str> {
        const MALFORMED: &str = "the token is neither a signed JWT nor a shared access signature";
        let (signed, signature) = text.rsplit_once('.').ok_or(MALFORMED)?;
        let (header, claims) = signed.split_once('.').ok_or(MALFORMED)?;
        let header = object(header).ok_or(MALFORMED)?;
        // RFC 7515 §4.1.11: an extension marked critical must be understood, and we know none.
        if header.contains_key("crit") {
            return Err("the token's header has a critical extension");
        }
        self.keys.verify(
            string(&header, "alg").ok_or(MALFORMED)?,
            string(&header, "kid"),
            signed,
            signature,
        )?;
        object(claims).ok_or(MALFORMED)
    }
}

/// The parser refuses more than 128 levels of nesting.
fn object(encoded: &str) -> Option<Object> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}

fn string<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str()
}

/// A member that is one string or a list of them.
fn strings<'a>(object: &'a Object, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let values = match object.get(key) {
        Some(Value::Array(list)) => list.as_slice(),
        other => other.map_or(&[][..], std::slice::from_ref),
    };
    values.iter().filter_map(Value::as_str)
}

/// RFC 7519 §2: seconds, which may have a fraction.
fn time(claims: &Object, key: &str) -> Result<Option<Timestamp>, String> {
    let Some(value) = claims.get(key) else { return Ok(None) };
    let since_epoch = value.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let since_epoch = since_epoch.ok_or_else(|| format!("the token's `{key}` is not a number of seconds"))?;
    Ok(Some(Timestamp(u64::try_from(since_epoch.as_millis()).unwrap_or(u64::MAX))))
}
