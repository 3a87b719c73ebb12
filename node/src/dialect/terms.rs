//! What a consumer's outcomes mean, and what happens to deliveries that it gives none.

use amqp10_codec::{AmqpError, DeliveryState, Fields, Source};
use amqp10_router::{Death, DeathReason, Departure, Edits, Verb, Verdict};

use super::Client;
use crate::protocol::Ending;

/// What our `attach` promised a consumer.
#[derive(Debug)]
pub(crate) struct Terms {
    /// Whether the default-outcome counts a failure, if one was promised.
    default_fails: Option<bool>,
    /// Qpid JMS settles all that the application saw before it leaves, so the rest was only prefetched.
    leaves_only_prefetch: bool,
}

impl Client {
    /// Changes a consumer's source into the one that we answer with.
    pub(crate) fn agree_terms(&self, source: &mut Source) -> Terms {
        // A default of accepted or rejected would lose messages with a connection, so it is not promised.
        let default_fails = match source.default_outcome {
            Some(DeliveryState::Modified { delivery_failed, .. }) => Some(delivery_failed),
            Some(_) => Some(false),
            None => None,
        };
        source.default_outcome = default_fails.map(returned);
        Terms { default_fails, leaves_only_prefetch: self.is_qpid_jms }
    }
}

impl Terms {
    /// The verdict for an outcome, and the state to settle it with.
    pub(crate) fn verdict(&self, outcome: Option<DeliveryState>) -> (Verdict, DeliveryState) {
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
                }
            }
            // Counted, so that a consumer that keeps saying this cannot keep a message circling.
            _ => return (Verb::Fail.into(), returned(true)),
        };
        (verdict, outcome)
    }

    pub(crate) fn departure(&self, how: &Ending) -> Departure {
        match self.default_fails {
            // The node ended the link, so the consumer is not to blame.
            _ if matches!(how, Ending::Local { .. }) => Departure::Release,
            Some(false) => Departure::Release,
            _ if !how.is_clean_departure() => Departure::Lost,
            Some(true) if !self.leaves_only_prefetch => Departure::Fail,
            Some(true) | None => Departure::Release,
        }
    }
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
