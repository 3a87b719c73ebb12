//! How a span ends.

use amqp10_codec::{AmqpError, DeliveryState};

use crate::protocol::Ending;

#[derive(Clone, Copy)]
pub(crate) struct Outcome<'a> {
    pub(super) name: &'static str,
    /// What kind of failure it is, if it is one. Never an error's description, which may quote a body.
    pub(super) error: Option<&'a str>,
    /// It holds only if its transaction commits.
    pub(super) is_provisional: bool,
}

impl<'a> Outcome<'a> {
    /// It went out, and no outcome is awaited.
    pub(crate) const SENT: Self = Self::success("sent");
    /// The message was deleted while it was going out.
    pub(crate) const ABORTED: Self = Self::failure("aborted");
    pub(super) const LOCK_LOST: Self = Self::failure("lock_lost");
    /// The connection went before the message was known to be on disk.
    pub(super) const UNCONFIRMED: Self = Self::success("unconfirmed");

    const fn success(name: &'static str) -> Self {
        Self { name, error: None, is_provisional: false }
    }

    const fn failure(name: &'static str) -> Self {
        Self { name, error: Some(name), is_provisional: false }
    }

    pub(crate) fn of(state: &'a DeliveryState) -> Self {
        match state {
            DeliveryState::Accepted => Self::success("accepted"),
            DeliveryState::Released => Self::success("released"),
            DeliveryState::Rejected { error: Some(error) } => Self::refusal(error),
            DeliveryState::Rejected { error: None } => Self::failure("rejected"),
            DeliveryState::Modified { delivery_failed: true, .. } => {
                Self { error: Some("delivery_failed"), ..Self::success("modified") }
            }
            DeliveryState::Modified { .. } => Self::success("modified"),
            DeliveryState::Transactional { outcome: Some(outcome), .. } => {
                Self::of(outcome).provisional_if(true)
            }
            _ => Self::failure("unknown"),
        }
    }

    pub(crate) fn refusal(error: &'a AmqpError) -> Self {
        Self { error: Some(&error.condition), ..Self::failure("rejected") }
    }

    /// A consumer that leaves in order has often only prefetched what it holds, which is no failure.
    pub(super) fn of_ending(how: &Ending) -> Self {
        let is_orderly = how.is_clean_departure() || matches!(how, Ending::Local { .. });
        if is_orderly { Self::success("link_closed") } else { Self::failure("link_lost") }
    }

    pub(crate) fn provisional_if(self, is_provisional: bool) -> Self {
        Self { is_provisional, ..self }
    }
}
