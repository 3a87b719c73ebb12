//! Both versions of RabbitMQ's addresses.

use std::borrow::Cow;

use amqp10_codec::AmqpError;
use amqp10_router::EntityKind;
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::dialect::{Dialect, Named, RoutingKey};
use crate::protocol::error;

pub(in crate::dialect) const QUEUE_BY_SUBJECT: &str = "/queue";
const PREFIXES: [&str; 6] = ["/queues/", "/exchanges/", "/exchange/", "/topic/", "/amq/queue/", "/queue/"];
/// What clients expect the name of a queue for direct replies to start with, and what it does in the router.
const REPLY_PREFIXES: (&str, &str) = ("amq.rabbitmq.reply-to.", "$temp/");
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(in crate::dialect) fn has_own_form(address: &str) -> bool {
    address.starts_with('/')
        && (address == QUEUE_BY_SUBJECT || PREFIXES.iter().any(|prefix| address.starts_with(prefix)))
}

/// A segment of a version 2 address, or of a management path. `None` if it is not UTF-8.
pub(super) fn decode(segment: &str) -> Option<Cow<'_, str>> {
    percent_decode_str(segment).decode_utf8().ok()
}

pub(super) fn encode(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, RESERVED)
}

/// The router's path for the name that a client gives a queue.
pub(super) fn queue_path(name: Cow<'_, str>) -> Cow<'_, str> {
    name.strip_prefix(REPLY_PREFIXES.0)
        .map(|rest| Cow::Owned(format!("{}{rest}", REPLY_PREFIXES.1)))
        .unwrap_or(name)
}

/// The name that a client knows the queue with this path by.
pub(super) fn queue_name(path: &str) -> Cow<'_, str> {
    path.strip_prefix(REPLY_PREFIXES.1)
        .map_or(path.into(), |rest| format!("{}{rest}", REPLY_PREFIXES.0).into())
}

pub(crate) fn dynamic_address(path: &str) -> String {
    format!("/queues/{}", encode(&queue_name(path)))
}

/// An address that does not start with a slash is a queue's name, as in version 1.
pub(in crate::dialect) fn named(address: &str) -> Result<Named<'_>, AmqpError> {
    read(address).ok_or_else(|| {
        let address: String = address.chars().take(200).collect();
        error(InvalidField, format!("{address:?} is not /queues/QUEUE, /exchanges/EXCHANGE or /exchanges/EXCHANGE/KEY, with each part percent-encoded"))
    })
}

fn read<'a>(address: &'a str) -> Option<Named<'a>> {
    let entity = |kind, path: Cow<'a, str>, must_exist, key| {
        (!path.is_empty()).then_some(Named {
            path,
            kind: Some(kind),
            dialect: Dialect::RabbitMq,
            must_exist,
            key,
        })
    };
    let queue = |name, must_exist| entity(EntityKind::Queue, queue_path(name), must_exist, None);
    let exchange = |name, key| entity(EntityKind::Topic, name, true, Some(key));
    let fixed = |key: Cow<'_, str>| RoutingKey::Fixed(key.into_owned());
    // Version 1 escapes nothing but the slash.
    let old = |segment: &'a str| {
        if segment.contains("%2F") { segment.replace("%2F", "/").into() } else { Cow::from(segment) }
    };
    let Some(path) = address.strip_prefix('/') else {
        return queue(address.into(), false);
    };
    match path.splitn(4, '/').collect::<Vec<_>>()[..] {
        ["queues", name] => queue(decode(name)?, true),
        ["exchanges", "amq.default", ..] => None,
        ["exchanges", name] => exchange(decode(name)?, fixed("".into())),
        ["exchanges", name, key] => exchange(decode(name)?, fixed(decode(key)?)),
        ["exchange", "" | "amq.default", name] | ["amq", "queue", name] => queue(old(name), true),
        ["exchange", name] => exchange(old(name), RoutingKey::Subject),
        ["exchange", name, key] => exchange(old(name), fixed(old(key))),
        ["topic", key] => exchange("amq.topic".into(), fixed(old(key))),
        ["queue", name] => queue(old(name), false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_names_its_entity_and_key() {
        let fixed = |key: &str| Some(RoutingKey::Fixed(key.to_owned()));
        for (address, path, key, must_exist) in [
            ("/queues/a%2Fb+%C3%A9é", "a/b+éé", None, true),
            ("/queues/amq.rabbitmq.reply-to.1", "$temp/1", None, true),
            ("/exchanges/x", "x", fixed(""), true),
            ("/exchanges/x/a%20b", "x", fixed("a b"), true),
            ("/exchange/x", "x", Some(RoutingKey::Subject), true),
            ("/exchange/x/a%2Fb%20", "x", fixed("a/b%20"), true),
            ("/topic/a.b", "amq.topic", fixed("a.b"), true),
            ("/amq/queue/q", "q", None, true),
            ("/queue/q", "q", None, false),
        ] {
            let named = read(address).unwrap();
            assert_eq!((&*named.path, named.key, named.must_exist), (path, key, must_exist), "{address}");
        }
        for address in
            ["/queues/", "/queues/a/b", "/queues/%ff", "/exchanges//k", "/exchanges/amq.default/q", "/queue"]
        {
            assert!(read(address).is_none(), "{address}");
        }
    }
}
