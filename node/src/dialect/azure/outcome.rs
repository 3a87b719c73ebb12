//! What the SDKs mean by their outcomes: complete, abandon, defer and dead-letter.

use amqp10_codec::{AmqpError, DeliveryState, Fields, Value};
use amqp10_router::{Death, DeathReason, Edits, Refusal, Verb, Verdict};

use super::Origin;
use crate::dialect::Dialect;

pub(super) const REASON: &str = "DeadLetterReason";
pub(super) const DESCRIPTION: &str = "DeadLetterErrorDescription";

pub(in crate::dialect) fn lock_lost(is_in_session: bool) -> DeliveryState {
    let refusal = if is_in_session { Refusal::GroupLost } else { Refusal::LockLost };
    DeliveryState::Rejected { error: Some(Dialect::Azure.refusal(refusal)) }
}

/// The SDKs mean their annotations and error details as application properties.
pub(super) fn with_properties(verb: Verb, properties: Fields) -> Verdict {
    Verdict { verb, edits: Edits { properties, ..Edits::default() }, retry_at: None }
}

impl Origin {
    pub(super) fn dead_letter(&self, details: Fields) -> Result<Verdict, AmqpError> {
        if self.is_dead_letters {
            let why = "a message in a dead-letter queue cannot be dead-lettered again".to_owned();
            return Err(Dialect::Azure.refusal(Refusal::NotAllowed(why)));
        }
        let words: Vec<_> =
            [REASON, DESCRIPTION].iter().filter_map(|key| details.get(key).and_then(Value::as_str)).collect();
        let death = Death::new(DeathReason::Rejected, &words.join(": "));
        Ok(with_properties(
            Verb::DeadLetter(death),
            details.into_iter().filter(|(_, value)| !value.is_null()).collect(),
        ))
    }

    /// The answer is the same kind of outcome, and bare: an echoed error would read as a failure.
    pub(in crate::dialect) fn verdict(
        &self,
        outcome: Option<DeliveryState>,
    ) -> Result<(Verdict, DeliveryState), AmqpError> {
        Ok(match outcome {
            Some(DeliveryState::Accepted) => (Verb::Complete.into(), DeliveryState::Accepted),
            Some(DeliveryState::Modified { delivery_failed, undeliverable_here, message_annotations }) => (
                with_properties(
                    if undeliverable_here { Verb::Defer } else { Verb::Fail },
                    message_annotations,
                ),
                DeliveryState::Modified {
                    delivery_failed,
                    undeliverable_here,
                    message_annotations: Fields::new(),
                },
            ),
            Some(DeliveryState::Rejected { error }) => (
                self.dead_letter(error.map(|error| error.info).unwrap_or_default())?,
                DeliveryState::Rejected { error: None },
            ),
            _ => (Verb::Release.into(), DeliveryState::Released),
        })
    }
}
