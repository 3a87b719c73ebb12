//! What the URL of a request names.

use amqp10_router::{Address, EntityKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// JS takes names from URLs without decoding them, so all that Azure allows in a name stays as it is.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'$').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Target<'a> {
    Namespace,
    Entities(EntityKind),
    /// A queue, a topic or a subscription.
    Entity(Address<'a>),
    Subscriptions(Address<'a>),
    Rules(Address<'a>),
    Rule(Address<'a>, &'a str),
}

impl<'a> Target<'a> {
    /// `path` is decoded, and has no slash at either end.
    pub(super) fn parse(path: &'a str) -> Self {
        let fixed = [
            ("$namespaceinfo", Self::Namespace),
            ("$Resources/queues", Self::Entities(EntityKind::Queue)),
            ("$Resources/topics", Self::Entities(EntityKind::Topic)),
        ];
        if let Some((_, target)) = fixed.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(path)) {
            return target;
        }
        let Some((topic, rest)) = split_at_segment(path, "Subscriptions") else {
            return Self::Entity(Address { name: path, ..Address::default() }.in_any_case());
        };
        let topic = Address::of(EntityKind::Topic, topic).in_any_case();
        let subscription = |name| Address { subscription: Some(name), ..topic };
        match split_at_segment(rest, "Rules") {
            None if rest.is_empty() => Self::Subscriptions(topic),
            None => Self::Entity(subscription(rest)),
            Some((name, "")) => Self::Rules(subscription(name)),
            Some((name, rule)) => Self::Rule(subscription(name), rule),
        }
    }

    /// The entity that it is, or belongs to. The namespace and its lists have none.
    pub(super) fn entity(self) -> Option<Address<'a>> {
        match self {
            Self::Namespace | Self::Entities(_) => None,
            Self::Entity(it) | Self::Subscriptions(it) | Self::Rules(it) | Self::Rule(it, _) => Some(it),
        }
    }
}

/// Splits around the first segment that is `word` in any case. The path's own first is always a name.
fn split_at_segment<'a>(path: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    path.match_indices('/').find_map(|(at, _)| {
        let rest = &path[at + 1..];
        let (segment, rest) = rest.split_once('/').unwrap_or((rest, ""));
        segment.eq_ignore_ascii_case(word).then_some((&path[..at], rest))
    })
}

pub(super) fn url(scheme: &str, authority: &str, path: &str) -> String {
    format!("{scheme}://{authority}/{}", utf8_percent_encode(path, ESCAPED))
}

/// The value of one parameter of a query. Clients differ in whether they escape the `$` of a name.
pub(crate) fn parameter<'a>(query: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs
        .find(|(key, _)| percent_decode_str(key).decode_utf8_lossy().eq_ignore_ascii_case(name))
        .map(|it| it.1)
}
