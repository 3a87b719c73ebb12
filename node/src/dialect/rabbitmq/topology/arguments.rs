//! The queue arguments that RabbitMQ knows: their values, their queue types, and how a policy bears on them.

use amqp10_codec::{Fields, Value};
use amqp10_router::{EntityInfo, EntityKind};

use self::QueueType::{Classic, Quorum, Stream};
use super::{Failure, declared_arguments};
use crate::dialect::filters::parse_age;

pub(in crate::dialect::rabbitmq) const QUEUE_TYPE: &str = "x-queue-type";
/// What the Python and the JS client call `x-delivery-limit`.
const DELIVERY_LIMIT_ALIASES: [&str; 2] = ["x-deliver-limit", "x-max-delivery-limit"];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::dialect::rabbitmq) enum QueueType {
    Classic,
    Quorum,
    Stream,
}

impl QueueType {
    pub(in crate::dialect::rabbitmq) fn name(self) -> &'static str {
        match self {
            Classic => "classic",
            Quorum => "quorum",
            Stream => "stream",
        }
    }

    pub(super) fn asked_for(arguments: &Fields) -> Result<Self, Failure> {
        let Some(value) = arguments.get(QUEUE_TYPE) else { return Ok(Classic) };
        [Classic, Quorum, Stream].into_iter().find(|it| value.as_str() == Some(it.name())).ok_or_else(|| {
            Failure::conflict(format!("invalid arg '{QUEUE_TYPE}': it must be classic, quorum or stream"))
        })
    }

    /// A queue that was made in another dialect counts as a classic one.
    pub(in crate::dialect::rabbitmq) fn of(queue: &EntityInfo) -> Self {
        if queue.kind == Some(EntityKind::Stream) {
            return Stream;
        }
        declared_arguments(&queue.settings).and_then(|it| Self::asked_for(&it).ok()).unwrap_or(Classic)
    }
}

#[derive(Clone, Copy)]
enum Shape {
    Between(i64, i64),
    Flag,
    Text,
    OneOf(&'static [&'static str]),
    Age,
}

/// Which value counts when both the queue and its policy have one.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Winner {
    /// A policy cannot set it.
    OnlyArgument,
    Argument,
    /// A negative number means no limit.
    Lower,
}

pub(super) struct Argument {
    pub(super) name: &'static str,
    shape: Shape,
    types: &'static [QueueType],
    winner: Winner,
}

const NOT_NEGATIVE: Shape = Shape::Between(0, i64::MAX);
const POSITIVE: Shape = Shape::Between(1, i64::MAX);
const OVERFLOWS: Shape = Shape::OneOf(&["drop-head", "reject-publish", "reject-publish-dlx"]);
const STRATEGIES: Shape = Shape::OneOf(&["at-most-once", "at-least-once"]);
const RETRIES: Shape = Shape::OneOf(&["disabled", "all", "failed", "returned"]);
const QUEUES: &[QueueType] = &[Classic, Quorum];

const fn known(name: &'static str, shape: Shape, types: &'static [QueueType], winner: Winner) -> Argument {
    Argument { name, shape, types, winner }
}

/// Those that have an effect, apart from the type.
pub(super) static KNOWN: [Argument; 16] = [
    known("x-message-ttl", NOT_NEGATIVE, QUEUES, Winner::Lower),
    known("x-expires", POSITIVE, QUEUES, Winner::Lower),
    known("x-max-length", NOT_NEGATIVE, QUEUES, Winner::Lower),
    known("x-max-length-bytes", NOT_NEGATIVE, &[Classic, Quorum, Stream], Winner::Lower),
    known("x-overflow", OVERFLOWS, QUEUES, Winner::Argument),
    known("x-dead-letter-exchange", Shape::Text, QUEUES, Winner::Argument),
    known("x-dead-letter-routing-key", Shape::Text, QUEUES, Winner::Argument),
    known("x-dead-letter-strategy", STRATEGIES, &[Quorum], Winner::Argument),
    known("x-delivery-limit", Shape::Between(i64::MIN, i64::MAX), &[Quorum], Winner::Lower),
    known("x-max-priority", Shape::Between(0, 255), &[Classic], Winner::OnlyArgument),
    known("x-single-active-consumer", Shape::Flag, QUEUES, Winner::OnlyArgument),
    known("x-max-age", Shape::Age, &[Stream], Winner::Argument),
    known("x-consumer-timeout", POSITIVE, QUEUES, Winner::Lower),
    known("x-delayed-retry-type", RETRIES, QUEUES, Winner::Argument),
    known("x-delayed-retry-min", NOT_NEGATIVE, QUEUES, Winner::Argument),
    known("x-delayed-retry-max", NOT_NEGATIVE, QUEUES, Winner::Argument),
];

impl Argument {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let name = if DELIVERY_LIMIT_ALIASES.contains(&name) { "x-delivery-limit" } else { name };
        KNOWN.iter().find(|it| it.name == name)
    }

    /// The one that this key of a policy's definition sets.
    pub(super) fn of_policy(key: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|it| it.policy_key() == Some(key))
    }

    fn policy_key(&self) -> Option<&'static str> {
        self.name.strip_prefix("x-").filter(|_| self.winner != Winner::OnlyArgument)
    }

    pub(super) fn suits(&self, kind: QueueType) -> bool {
        self.types.contains(&kind)
    }

    /// Its value, under any of its names.
    pub(super) fn among<'a>(&self, arguments: &'a Fields) -> Option<&'a Value> {
        let aliases = DELIVERY_LIMIT_ALIASES.into_iter().filter(|_| self.name == "x-delivery-limit");
        [self.name].into_iter().chain(aliases).find_map(|name| arguments.get(name))
    }

    /// `key` is what the user called it.
    pub(super) fn check(&self, key: &str, value: &Value) -> Result<(), Failure> {
        let (number, text) = (value.as_i64(), value.as_str());
        let wanted = match self.shape {
            Shape::Between(least, most) if number.is_none_or(|it| it < least || it > most) => {
                match (least, most) {
                    (i64::MIN, _) => "an integer".to_owned(),
                    (_, i64::MAX) => format!("an integer of {least} or more"),
                    _ => format!("an integer from {least} to {most}"),
                }
            }
            Shape::Flag if value.as_bool().is_none() => "true or false".to_owned(),
            Shape::Text if text.is_none_or(|it| it.len() > 1024) => "a string of up to 1024 bytes".to_owned(),
            Shape::OneOf(words) if text.is_none_or(|it| !words.contains(&it)) => {
                format!("one of {}", words.join(", "))
            }
            Shape::Age if text.and_then(parse_age).is_none_or(|age| age.is_zero()) => {
                "a number above 0 followed by Y, M, D, h, m or s".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Failure::conflict(format!("invalid arg '{key}': it must be {wanted}")))
    }

    fn resolve<'a>(&self, kind: QueueType, own: &'a Value, policy: &'a Value) -> &'a Value {
        let limit = |value: &Value| value.as_u64().unwrap_or(u64::MAX);
        let policy_wins = kind == Stream
            || kind == Quorum && self.name == "x-overflow"
            || self.winner == Winner::Lower && limit(policy) < limit(own);
        if policy_wins { policy } else { own }
    }
}

/// The known arguments that are in force on a queue, given the definition of its policy.
pub(super) fn in_force(kind: QueueType, declared: &Fields, policy: &Fields) -> Fields {
    let value = |argument: &Argument| match (
        argument.among(declared),
        argument.policy_key().and_then(|key| policy.get(key)),
    ) {
        (Some(own), Some(policy)) => Some(argument.resolve(kind, own, policy).clone()),
        (own, policy) => own.or(policy).cloned(),
    };
    KNOWN.iter().filter(|it| it.suits(kind)).filter_map(|it| Some((it.name, value(it)?))).collect()
}
