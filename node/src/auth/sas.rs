//! Azure's shared access signatures. The key's name is a user's, whose rights the token has within its path.

use amqp10_router::Timestamp;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::hmac;

use super::tokens::{Token, check_expiry};
use super::{Access, Secret};

pub(super) const PREFIX: &str = "SharedAccessSignature ";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MANAGEMENT: &str = "$management";

/// `fields` is what follows the prefix in `text`.
pub(super) fn verify(access: &Access, text: &str, fields: &str, now: Timestamp) -> Result<Token, String> {
    let (resource, expiry) = (field(fields, "sr")?, field(fields, "se")?);
    let signature: Vec<u8> = percent_decode_str(field(fields, "sig")?).collect();
    let signature = STANDARD.decode(signature).map_err(|_| "the token's `sig` is not base64")?;
    let seconds: u64 = expiry.parse().map_err(|_| "the token's `se` is not a number of seconds")?;
    let user = access.users.get(&decode_form(field(fields, "skn")?)?);
    let key = user.and_then(|user| user.sas_key.as_ref());

    // An unknown name costs the same work, and gets the same answer, as a wrong key.
    let signer = hmac::Key::new(hmac::HMAC_SHA256, key.map_or("", Secret::expose).as_bytes());
    let is_signed = hmac::verify(&signer, format!("{resource}\n{expiry}").as_bytes(), &signature).is_ok();
    let Some(user) = user.filter(|_| is_signed && key.is_some()) else {
        return Err("the token's signature or key name is wrong".to_owned());
    };
    let expires = Timestamp(seconds.saturating_mul(1000));
    check_expiry(expires, now)?;
    Ok(Token {
        name: user.name.clone(),
        grants: user.grants.clone(),
        scope: Some(scope(&decode_form(resource)?)?),
        expires,
        text: Secret(text.to_owned()),
    })
}

/// A token for a resource, as Azure's SDKs make it.
pub(crate) fn sign(uri: &str, key_name: &str, key: &Secret, expires: Timestamp) -> String {
    let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let (resource, expiry) = (escape(uri), expires.0 / 1000);
    let signer = hmac::Key::new(hmac::HMAC_SHA256, key.expose().as_bytes());
    let signature = STANDARD.encode(hmac::sign(&signer, format!("{resource}\n{expiry}").as_bytes()));
    format!("{PREFIX}sr={resource}&sig={}&se={expiry}&skn={}", escape(&signature), escape(key_name))
}

/// The value of `name`, still encoded.
fn field<'a>(fields: &'a str, name: &str) -> Result<&'a str, String> {
    let mut values = fields.split('&').filter_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='));
    match (values.next(), values.next()) {
        (Some(value), None) => Ok(value),
        (Some(_), Some(_)) => Err(format!("the token has `{name}` twice")),
        (None, _) => Err(format!("the token has no `{name}`")),
    }
}

/// The path of a URI, without the slashes around it. The scheme is optional, and admin clients sign a query too.
fn scope(uri: &str) -> Result<String, String> {
    let uri = uri.split_once('?').map_or(uri, |(before, _)| before);
    let rest =
        uri.split_once("://").filter(|(scheme, _)| !scheme.contains('/')).map_or(uri, |(_, rest)| rest);
    let path = decode(rest.split_once('/').map_or("", |(_, path)| path))?;
    let path = path.trim_matches('/');
    Ok(match path.rsplit_once('/') {
        Some((entity, last)) if last.eq_ignore_ascii_case(MANAGEMENT) => entity.to_owned(),
        _ => path.to_owned(),
    })
}

/// Most SDKs write a space as `+`.
fn decode_form(text: &str) -> Result<String, String> {
    decode(&text.replace('+', " "))
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| "the token's `sr` or `skn` is not UTF-8".to_owned())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::auth::{User, tokens};

    const RESOURCE: &str = "sr=sb%3A%2F%2F127.0.0.1%3A33541%2Fq";
    const SIGNATURE: &str = "sig=54QilWFLqa5jojOmunmue7QIABwD0CLGmsBl9P2I430%3D";
    const EXPIRES: Timestamp = Timestamp(1_798_175_433_000);

    fn verify_at(fields: &str, now: Timestamp) -> Result<Token, String> {
        let users = [("my app", Some(Secret("SAS_KEY_VALUE".to_owned()))), ("keyless", None)].map(
            |(name, sas_key)| {
                (name.to_owned(), Arc::new(User { name: name.to_owned(), sas_key, ..User::default() }))
            },
        );
        let access = Access { users: users.into(), ..Access::default() };
        tokens::verify(&access, &format!("{PREFIX}{fields}"), now)
    }

    fn refusal(fields: &str) -> String {
        verify_at(fields, Timestamp(0)).expect_err(fields)
    }

    #[test]
    fn the_python_sdks_token_holds_in_any_order_until_it_expires() {
        for fields in [
            format!("{RESOURCE}&{SIGNATURE}&se=1798175433&skn=my+app"),
            format!("skn=my%20app&se=1798175433&{}&{RESOURCE}", SIGNATURE.replace("%3D", "=")),
        ] {
            let token = verify_at(&fields, Timestamp(EXPIRES.0 - 1)).unwrap();
            assert_eq!((&*token.name, token.scope.as_deref(), token.expires), ("my app", Some("q"), EXPIRES));
            assert!(verify_at(&fields, EXPIRES).err().unwrap().contains("expired"));
        }
    }

    #[test]
    fn a_wrong_name_key_path_or_expiry_gets_one_answer() {
        let empty_key = hmac::Key::new(hmac::HMAC_SHA256, b"");
        let by_no_key = STANDARD.encode(hmac::sign(&empty_key, b"host\n1798175433"));
        for fields in [
            format!("{RESOURCE}&{SIGNATURE}&se=1798175433&skn=nobody"),
            format!("{RESOURCE}&{SIGNATURE}&se=1798175434&skn=my+app"),
            format!("{RESOURCE}2&{SIGNATURE}&se=1798175433&skn=my+app"),
            format!("{RESOURCE}&sig=&se=1798175433&skn=my+app"),
            format!("sr=host&sig={by_no_key}&se=1798175433&skn=keyless"),
            format!("sr=host&sig={by_no_key}&se=1798175433&skn=nobody"),
        ] {
            assert_eq!(refusal(&fields), "the token's signature or key name is wrong");
        }
    }

    #[test]
    fn a_malformed_token_is_told_why() {
        for (fields, words) in [
            ("sig=&se=1&skn=k", "no `sr`"),
            ("sr=a&sr=b&sig=&se=1&skn=k", "`sr` twice"),
            ("sr=a&sig=!&se=1&skn=k", "not base64"),
            ("sr=a&sig=&se=-1&skn=k", "not a number"),
            ("sr=a&sig=&se=1&skn=%ff", "not UTF-8"),
        ] {
            assert!(refusal(fields).contains(words), "{fields}");
        }
    }

    #[test]
    fn the_scope_is_the_entitys_path() {
        for (uri, path) in [
            ("sb://host", ""),
            ("host:5671/", ""),
            ("host/a/b/", "a/b"),
            ("amqps://host/a%20b/%24Management", "a b"),
            ("sb://host/t/Subscriptions/s/$management", "t/Subscriptions/s"),
            ("sb://host/$management", "$management"),
            ("https://host/q?api-version=2021-05", "q"),
        ] {
            assert_eq!(scope(uri).unwrap(), path, "{uri}");
        }
    }
}
