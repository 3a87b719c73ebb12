//! What RabbitMQ's clients ask of a link, need in a delivery, and mean by their outcomes.

use amqp10_codec::{Attach, AttachTarget, DeliveryState, Role, Value, ValueRef};
use amqp10_router::{Death, DeathReason, Delivery, Edits, Stamp, Timestamp, Verb, Verdict, route};

use crate::dialect::Client;
use crate::dialect::terms::stream_offset;

pub(crate) const STREAM_CAPABILITIES: [&str; 2] = ["AMQP_FILTEX_PROP_V1_0", "AMQP_FILTEX_SQL_V1_0"];

/// Whether the link asks for a temporary queue, and expects its address in RabbitMQ's form.
pub(crate) fn is_dynamic_link(attach: &Attach, client: &Client) -> bool {
    let capabilities = match attach.role {
        Role::Sender => attach
            .target
            .as_ref()
            .and_then(AttachTarget::as_target)
            .filter(|it| it.dynamic)
            .map(|it| &it.capabilities),
        Role::Receiver => attach.source.as_ref().filter(|it| it.dynamic).map(|it| &it.capabilities),
    };
    capabilities.is_some_and(|all| {
        let has = |prefix| all.iter().any(|capability| capability.starts_with(prefix));
        has("rabbitmq:") || client.virtual_host.is_some() && !has("temporary-topic")
    })
}

pub(crate) fn consumer_rank(attach: &Attach) -> i32 {
    let priority = attach.properties.get("rabbitmq:priority").and_then(Value::as_i64).unwrap_or(0);
    priority.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// Every delivery says how it was routed. One that was sent straight to `queue` names that as its key.
pub(in crate::dialect) fn encode<'a>(
    delivery: &'a Delivery,
    queue: &str,
    now: Timestamp,
    head: &mut Vec<u8>,
) -> &'a [u8] {
    let message = delivery.message();
    let direct = [(route::TOPIC, ValueRef::String("")), (route::KEY, ValueRef::String(queue))];
    let mut annotations = Vec::from_iter(stream_offset(delivery));
    annotations.extend(direct.into_iter().filter(|_| message.added_annotation(route::KEY).is_none()));
    message.encode(
        &delivery.header(&message, now),
        &Stamp { annotations: &annotations, ..Stamp::default() },
        head,
    )
}

/// The verdict for a `modified`, which is the one outcome that differs from the standard's.
pub(in crate::dialect) fn verdict(outcome: &DeliveryState) -> Option<Verdict> {
    let DeliveryState::Modified { delivery_failed, undeliverable_here, message_annotations } = outcome else {
        return None;
    };
    let verb = match (undeliverable_here, delivery_failed) {
        (true, _) => Verb::DeadLetter(Death::new(DeathReason::Rejected, "a consumer discarded it")),
        (false, true) => Verb::Fail,
        (false, false) => Verb::Release,
    };
    let retry_at =
        message_annotations.get("x-opt-delivery-time").and_then(|time| time.as_timestamp().or(time.as_i64()));
    let annotations = message_annotations
        .iter()
        .filter(|(key, _)| key.starts_with("x-"))
        .map(|(key, value)| (key, value.clone()));
    Some(Verdict {
        verb,
        edits: Edits { annotations: annotations.collect(), ..Edits::default() },
        retry_at: retry_at.map(Timestamp::from_amqp),
    })
}
