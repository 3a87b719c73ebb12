//! How a consumer is sent its messages, what its outcomes mean, and what happens when it gives none.

use std::sync::Arc;

use amqp10_codec::{AmqpError, DeliveryState, Fields, Header, Source, ValueRef};
use amqp10_router::{
    Consumer, Death, DeathReason, Delivery, Departure, Edits, Lock, Stamp, Timestamp, Verb, Verdict,
};

use super::{Client, Dialect, azure, rabbitmq};
use crate::protocol::Ending;

/// What our `attach` promised a consumer.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub(crate) dialect: Dialect,
    pub(crate) is_presettled: bool,
    /// A message that was promised to survive a crash says so in its header, for the next broker to heed.
    pub(crate) states_durability: bool,
    origin: azure::Origin,
    /// The queue's name, if deliveries have to carry it.
    queue: Option<Arc<str>>,
    /// Whether the default-outcome counts a failure, if one was promised.
    default_fails: Option<bool>,
    /// Qpid JMS settles all that the application saw before it leaves, so the rest was only prefetched.
    leaves_only_prefetch: bool,
}

impl Client {
    /// Changes a consumer's source into the one that we answer with.
    pub(crate) fn agree_terms(
        &self,
        dialect: Dialect,
        source: &mut Source,
        consumer: &Consumer,
        is_presettled: bool,
    ) -> Terms {
        // A default of accepted or rejected would lose messages with a connection, so it is not promised.
        let default_fails = match source.default_outcome {
            Some(DeliveryState::Modified { delivery_failed, .. }) => Some(delivery_failed),
            Some(_) => Some(false),
            None => None,
        };
        source.default_outcome = default_fails.map(returned);
        Terms {
            dialect,
            is_presettled,
            states_durability: false,
            origin: azure::Origin::of(consumer.source()),
            queue: (dialect == Dialect::RabbitMq).then(|| consumer.source().name().into()),
            default_fails,
            leaves_only_prefetch: self.is_qpid_jms,
        }
    }
}

impl Terms {
    /// The delivery's tag, which is also its lock token for Azure's SDKs.
    pub(crate) fn tag(&self, lock: Lock) -> [u8; 16] {
        self.origin.tag(lock)
    }

    /// The message as it goes out: what this adds to `head`, then what it returns. Given the same
    /// time, it gives the same bytes.
    pub(crate) fn encode<'a>(&self, delivery: &'a Delivery, now: Timestamp, head: &mut Vec<u8>) -> &'a [u8] {
        match self.dialect {
            Dialect::Standard if self.states_durability => {
                let message = delivery.message();
                let header = Header { durable: delivery.is_durable(), ..delivery.header(&message, now) };
                message.encode(&header, &Stamp::default(), head)
            }
            Dialect::Standard => {
                let Some(offset) = stream_offset(delivery) else { return delivery.encode(now, head) };
                let message = delivery.message();
                message.encode(
                    &delivery.header(&message, now),
                    &Stamp { annotations: &[offset], ..Stamp::default() },
                    head,
                )
            }
            Dialect::RabbitMq => {
                rabbitmq::encode(delivery, self.queue.as_deref().unwrap_or_default(), now, head)
            }
            Dialect::Azure => self.origin.encode(delivery, !self.is_presettled, now, head),
        }
    }

    /// Whether an outcome in a transaction is confirmed at once, and its lock outlasts a rollback.
    pub(crate) fn confirms_provisionally(&self) -> bool {
        self.dialect == Dialect::Azure
    }

    /// The state that settles a delivery whose lock had run out before its outcome came.
    pub(crate) fn lock_lost(&self, consumer: &Consumer) -> DeliveryState {
        match self.dialect {
            Dialect::Standard | Dialect::RabbitMq => returned(true),
            Dialect::Azure => azure::lock_lost(consumer.group().is_some()),
        }
    }

    /// The verdict for an outcome, and the state to settle it with. An error leaves the message as it is.
    pub(crate) fn verdict(
        &self,
        outcome: Option<DeliveryState>,
    ) -> Result<(Verdict, DeliveryState), AmqpError> {
        match self.dialect {
            Dialect::Standard => Ok(self.standard_verdict(outcome)),
            Dialect::RabbitMq => {
                let (verdict, outcome) = self.standard_verdict(outcome);
                Ok((rabbitmq::verdict(&outcome).unwrap_or(verdict), outcome))
            }
            Dialect::Azure => self.origin.verdict(outcome),
        }
    }

    fn standard_verdict(&self, outcome: Option<DeliveryState>) -> (Verdict, DeliveryState) {
        let outcome = outcome.unwrap_or_else(|| returned(self.default_fails == Some(true)));
        let verdict = match &outcome {
            DeliveryState::Accepted => Verb::Complete.into(),
            DeliveryState::Released => Verb::Release.into(),
            DeliveryState::Rejected { error } => {
                let why = error.as_ref().map_or("a consumer rejected it".to_owned(), AmqpError::to_string);
                Verb::DeadLetter(Death::new(DeathReason::Rejected, &why)).into()
            }
            &DeliveryState::Modified { delivery_failed, undeliverable_here, ref message_annotations } => {
                let verb = match (undeliverable_here, delivery_failed) {
                    (true, failed) => Verb::Skip { failed },
                    (false, true) => Verb::Fail,
                    (false, false) => Verb::Release,
                };
                Verdict {
                    verb,
                    edits: Edits { annotations: message_annotations.clone(), ..Edits::default() },
                    retry_at: None,
                }
            }
            // Counted, so that a consumer that keeps saying this cannot keep a message circling.
            _ => return (Verb::Fail.into(), returned(true)),
        };
        (verdict, outcome)
    }

    pub(crate) fn departure(&self, how: &Ending, consumer: &Consumer) -> Departure {
        match self.default_fails {
            _ if self.dialect == Dialect::Azure => {
                if self.is_presettled || consumer.group().is_some() {
                    Departure::Release
                } else {
                    Departure::Keep
                }
            }
            // The node ended the link, so the consumer is not to blame.
            _ if matches!(how, Ending::Local { .. }) => Departure::Release,
            Some(false) => Departure::Release,
            _ if !how.is_clean_departure() => Departure::Lost,
            Some(true) if !self.leaves_only_prefetch => Departure::Fail,
            Some(true) | None => Departure::Release,
        }
    }
}

/// The annotation that each delivery from a stream has.
pub(super) fn stream_offset(delivery: &Delivery) -> Option<(&'static str, ValueRef<'static>)> {
    Some(("x-stream-offset", ValueRef::Long(delivery.offset()?.cast_signed())))
}

fn returned(has_failed: bool) -> DeliveryState {
    if !has_failed {
        return DeliveryState::Released;
    }
    DeliveryState::Modified {
        delivery_failed: true,
        undeliverable_here: false,
        message_annotations: Fields::new(),
    }
}
