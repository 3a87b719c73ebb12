//! Exchanges. One is a topic that remembers its type, which decides what a binding's key means.

use amqp10_router::{Key, QueueSettings, Rule};

/// The label that holds the type.
const TYPE: &str = "rabbitmq.type";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ExchangeType {
    Direct,
    Fanout,
    Topic,
    Headers,
}

pub(super) const BUILT_IN: [(&str, ExchangeType); 5] = [
    ("amq.direct", ExchangeType::Direct),
    ("amq.fanout", ExchangeType::Fanout),
    ("amq.topic", ExchangeType::Topic),
    ("amq.headers", ExchangeType::Headers),
    ("amq.match", ExchangeType::Headers),
];

impl ExchangeType {
    const NAMES: [(&str, Self); 4] = [
        ("direct", Self::Direct),
        ("fanout", Self::Fanout),
        ("topic", Self::Topic),
        ("headers", Self::Headers),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find_map(|(other, kind)| (other == name).then_some(kind))
    }

    /// A topic that was made in another dialect matches keys as a topic exchange does.
    pub(crate) fn of(settings: &QueueSettings) -> Self {
        settings.labels.get(TYPE).and_then(|name| Self::named(name)).unwrap_or(Self::Topic)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES.into_iter().find_map(|(name, kind)| (kind == self).then_some(name)).unwrap_or_default()
    }

    pub(crate) fn settings(self) -> QueueSettings {
        QueueSettings {
            labels: [(TYPE.to_owned(), self.name().to_owned())].into(),
            ..QueueSettings::default()
        }
    }

    pub(crate) fn key(self, binding_key: &str) -> Option<Key> {
        match self {
            Self::Direct => Some(Key::Exact(binding_key.to_owned())),
            Self::Topic => Some(Key::Pattern(binding_key.to_owned())),
            Self::Fanout | Self::Headers => None,
        }
    }
}

/// The rule of the private queue that a receiver gets on an exchange's address.
pub(crate) fn subscription_rule(exchange: &QueueSettings, binding_key: &str, rule: Rule) -> Rule {
    Rule { key: ExchangeType::of(exchange).key(binding_key), ..rule }
}

/// Whether a topic was made as an exchange, so that its consumers expect each message's route.
pub(crate) fn is_exchange(topic: &QueueSettings) -> bool {
    topic.labels.contains_key(TYPE)
}
