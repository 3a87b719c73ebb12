//! How a message leaves a queue other than by being consumed. Each exit is counted.

use std::sync::Arc;

use super::Effects;
use super::ledger::Ledger;
use super::note::Note;
use super::segment::{Segment, State};
use crate::QueueSettings;
use crate::store::chunk::Chunk;

/// A consumer's description is cut to this many bytes.
const DESCRIPTION_BYTES: usize = 4096;

/// Why a message was dead-lettered.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum DeathReason {
    /// A consumer asked for it.
    Rejected,
    /// It failed as often as the queue allows.
    DeliveryLimit,
    /// Its time ran out.
    Expired,
    /// It made room for a newer message.
    LengthLimit,
    /// It was forwarded too many times.
    HopLimit,
    /// The entity that it was to be forwarded to refused it.
    Undeliverable,
    /// It has no group, and its queue requires one.
    NoGroup,
    /// A subscription's filter could not be evaluated on it.
    FilterError,
    /// A rule's action could not be applied to it.
    ActionError,
}

impl DeathReason {
    /// A position in this list is stored, so new reasons go at the end.
    pub const ALL: [Self; 9] = [
        Self::Rejected,
        Self::DeliveryLimit,
        Self::Expired,
        Self::LengthLimit,
        Self::HopLimit,
        Self::Undeliverable,
        Self::NoGroup,
        Self::FilterError,
        Self::ActionError,
    ];

    /// The word that the dead letter carries.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::DeliveryLimit => "delivery-limit",
            Self::Expired => "expired",
            Self::LengthLimit => "length-limit",
            Self::HopLimit => "hop-limit",
            Self::Undeliverable => "undeliverable",
            Self::NoGroup => "no-group",
            Self::FilterError => "filter-error",
            Self::ActionError => "action-error",
        }
    }
}

/// Why a message was dead-lettered, with words for a person.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Death {
    pub(crate) reason: DeathReason,
    pub(crate) description: String,
}

impl Death {
    /// A long description is cut short.
    pub fn new(reason: DeathReason, description: &str) -> Self {
        let description = description[..description.floor_char_boundary(DESCRIPTION_BYTES)].to_owned();
        Self { reason, description }
    }

    pub(super) fn expired() -> Self {
        Self::new(DeathReason::Expired, "its time to live ran out")
    }
}

/// A message that has left its queue, and must join another within the same hold of the lock.
#[derive(Debug)]
pub(crate) struct DeadLetter {
    pub(crate) chunk: Arc<Chunk>,
    pub(crate) index: usize,
    pub(crate) note: Note,
    pub(crate) death: Death,
}

impl Ledger {
    pub(super) fn bury(
        &mut self,
        segment: &mut Segment,
        sequence: u64,
        death: Death,
        settings: &QueueSettings,
        effects: &mut Effects,
    ) {
        let exits = if !settings.keeps_dead_letter(death.reason) {
            match death.reason {
                DeathReason::Expired => &mut self.counts.expired,
                DeathReason::LengthLimit => &mut self.counts.dropped,
                _ => &mut self.counts.discarded,
            }
        } else if let Some(chunk) = segment.chunk.clone() {
            let note = segment.note(sequence).cloned().unwrap_or_default();
            effects.dead.push(DeadLetter { chunk, index: segment.index(sequence), note, death });
            &mut self.counts.dead_lettered
        } else {
            // The verdict is stored now, and the alarm reads the chunk back to carry it out.
            segment.amend(sequence, |note| note.doom = Some(Box::new(death)));
            self.shift(segment, sequence, State::Parked);
            self.set_alarm(segment, effects.now);
            effects.urgent = true;
            return;
        };
        *exits += 1;
        self.shift(segment, sequence, State::Settled);
    }
}
