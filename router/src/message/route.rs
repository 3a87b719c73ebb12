//! The topic and the routing key that a message was sent with, kept beside it as annotations.

use amqp10_codec::ValueRef;

use crate::{Edited, Edits};

/// A string: the topic that it was last published to.
pub const TOPIC: &str = "x-exchange";
/// A string: its routing key there.
pub const KEY: &str = "x-routing-key";
/// A list of further routing keys.
pub(super) const MORE_KEYS: &str = "x-cc";

/// No more of them than this count, and a longer key has only this many bytes matched.
const MOST_KEYS: usize = 256;
/// The longest routing key, in bytes.
pub const KEY_BYTES: usize = 1024;

/// A topic's name and a routing key, ready to be stored with many messages.
#[derive(Clone, Debug)]
pub struct Route(pub(super) Vec<u8>);

impl Route {
    /// The two as given.
    pub fn new(topic: &str, key: &str) -> Self {
        Self(
            Edits { annotations: [(TOPIC, topic), (KEY, key)].into_iter().collect(), ..Edits::default() }
                .encode(),
        )
    }
}

impl<'a> Edited<'a> {
    /// The key of its route, or else its subject; and then any further keys.
    pub(crate) fn routing_keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let key = self.added_annotation(KEY).and_then(ValueRef::as_str).or_else(|| self.fields().subject);
        [key.unwrap_or_default()]
            .into_iter()
            .chain(self.further_keys())
            .map(|key| &key[..key.floor_char_boundary(KEY_BYTES)])
    }

    pub(super) fn further_keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        items(self.annotation(MORE_KEYS)).take(MOST_KEYS).filter_map(ValueRef::as_str)
    }
}

/// The elements of a list or an array.
pub(super) fn items(value: Option<ValueRef<'_>>) -> impl Iterator<Item = ValueRef<'_>> {
    let elements = match value {
        Some(ValueRef::List(list)) => Some(list.iter()),
        Some(ValueRef::Array(array)) => Some(array.iter()),
        _ => None,
    };
    elements.into_iter().flatten()
}
