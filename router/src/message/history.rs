//! Publishing a dead letter again, with the history of its deaths in RabbitMQ's annotations.

use amqp10_codec::{Array, ElementType, Fields, Value, ValueRef};

use super::dead_letter::{REASON, SOURCE};
use super::route::{KEY, MORE_KEYS, TOPIC, items};
use crate::{DeathReason, Delivery, Edits, Republish, Timestamp};

const DEATHS: &str = "x-opt-deaths";
/// The history keeps this many pairs of a queue and a reason.
const MOST_DEATHS: usize = 64;

/// A dead letter's next journey.
pub(crate) struct Republication {
    pub(crate) edits: Edits,
    pub(crate) key: String,
    /// The queues that it has died in since a consumer last rejected it. To enter one would be to circle for ever.
    pub(crate) avoided: Vec<String>,
    /// A consumer has just rejected it, so it is not circling by itself.
    pub(crate) is_rejected: bool,
}

fn array(element_type: ElementType, items: Vec<Value>) -> Value {
    Value::Array(Array::new(element_type, items).expect("each caller gives items of its type"))
}

impl Republish {
    pub(crate) fn prepare(&self, dead: &Delivery, now: Timestamp) -> Republication {
        let message = dead.message();
        let added = |name| message.added_annotation(name).and_then(ValueRef::as_str);
        let (queue, topic) = (added(SOURCE).unwrap_or_default(), added(TOPIC).unwrap_or_default());
        let (old_key, reason) = (added(KEY).unwrap_or(queue), added(REASON).unwrap_or_default());
        let cause = DeathReason::ALL.into_iter().find(|it| it.as_str() == reason);
        let reason = match cause {
            Some(DeathReason::Expired) => "expired",
            Some(DeathReason::LengthLimit) => "maxlen",
            Some(DeathReason::DeliveryLimit) => "delivery_limit",
            _ => "rejected",
        };

        let text = |death: &Value, name: &str| {
            death.get(name).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        // A history that the publisher sent along would make a first visit look like a circle.
        let earlier = items(message.added_annotation(DEATHS))
            .filter(|death| death.as_map().is_some())
            .take(MOST_DEATHS - 1);
        let mut deaths: Vec<Value> = earlier.map(ValueRef::to_owned).collect();
        let same =
            deaths.iter().position(|death| text(death, "queue") == queue && text(death, "reason") == reason);
        let same = same.map(|at| deaths.remove(at)).unwrap_or_default();
        let keys = [old_key].into_iter().chain(message.further_keys()).map(Value::from).collect();
        let mut death: Fields = [
            ("queue", Value::from(queue)),
            ("reason", Value::symbol(reason)),
            ("count", Value::Ulong(same.get("count").and_then(Value::as_u64).unwrap_or(0).saturating_add(1))),
            (
                "first-time",
                Value::Timestamp(
                    same.get("first-time").and_then(Value::as_timestamp).unwrap_or(now.to_amqp()),
                ),
            ),
            ("last-time", Value::Timestamp(now.to_amqp())),
            ("exchange", Value::from(topic)),
            ("routing-keys", array(ElementType::String, keys)),
        ]
        .into_iter()
        .collect();
        // It lost its time to live with its first death.
        let ttl = message
            .original()
            .header()
            .ttl
            .filter(|_| message.added_annotation(DEATHS).is_none())
            .map(Value::Uint);
        death.extend(ttl.or(same.get("ttl").cloned()).map(|ttl| ("ttl", ttl)));
        deaths.insert(0, death.into());
        let avoided = deaths
            .iter()
            .take_while(|death| text(death, "reason") != "rejected")
            .map(|death| text(death, "queue"))
            .collect();

        let key = self.key.as_deref().unwrap_or(old_key);
        let mut annotations: Fields = [(TOPIC, &*self.topic), (KEY, key)].into_iter().collect();
        for (name, value) in [("queue", queue), ("exchange", topic), ("reason", reason)] {
            annotations.insert(format!("x-last-death-{name}"), value);
            let first = format!("x-first-death-{name}");
            annotations.extend(message.added_annotation(&first).is_none().then_some((first, value)));
        }
        annotations.insert(DEATHS, array(ElementType::Map, deaths));
        annotations.extend(self.key.as_ref().map(|_| (MORE_KEYS, Edits::removal())));
        Republication {
            edits: Edits { annotations, ..Edits::default() },
            key: key.to_owned(),
            avoided,
            is_rejected: cause == Some(DeathReason::Rejected),
        }
    }
}
