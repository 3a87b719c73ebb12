//! A token's scopes as rights: `[AUDIENCE.]RIGHT:[HOST/]PATTERN`. Any other scope gives nothing.

use percent_encoding::percent_decode_str;

use crate::auth::{Grant, Pattern};
use crate::shared::DEFAULT_HOST;

pub(super) fn grants<'a>(scopes: impl Iterator<Item = &'a str>, audience: &str) -> Vec<Grant> {
    let unprefixed = |scope: &'a str| scope.strip_prefix(audience)?.strip_prefix('.');
    scopes.filter_map(|scope| grant(unprefixed(scope).unwrap_or(scope))).collect()
}

fn grant(scope: &str) -> Option<Grant> {
    let (right, target) = scope.split_once(':')?;
    let (host, mut name) = target.split_once('/').unwrap_or((DEFAULT_HOST, target));
    // RabbitMQ's third part is a pattern of routing keys. We check none, so it must allow them all.
    if let ("write" | "read" | "configure", Some((entity, keys))) = (right, name.split_once('/')) {
        name = (keys == "*").then_some(entity)?;
    }
    let mut grant = Grant { hosts: vec![pattern(host)?], ..Grant::default() };
    let patterns = match right {
        "send" | "write" => &mut grant.send,
        "receive" | "read" => &mut grant.receive,
        "manage" | "configure" => &mut grant.manage,
        _ => return None,
    };
    patterns.push(pattern(name)?);
    Some(grant)
}

/// An encoded `*` stands for itself, which a pattern cannot say. It must not turn into a wildcard.
fn pattern(encoded: &str) -> Option<Pattern> {
    let text = percent_decode_str(encoded).decode_utf8().ok()?;
    (text.matches('*').count() == encoded.matches('*').count()).then(|| Pattern::glob(&text))
}
