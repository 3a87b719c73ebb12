//! What has happened to one message since it was stored. Most messages never need a note.

use std::sync::Arc;

use crate::store::encoding::{Put, Reader};
use crate::{Death, DeathReason, StoreError, Timestamp};

#[derive(Clone, Debug, Default)]
pub(crate) struct Note {
    /// Failed deliveries, as the header reports them.
    pub(crate) failures: u32,
    /// The failures that are taken to be this message's fault, and count towards its limit.
    pub(super) strikes: u32,
    /// How often a consumer's connection was lost while it held the message.
    pub(super) losses: u32,
    /// It is not tried again before this.
    pub(super) retry_at: Option<Timestamp>,
    /// Encoded [`Edits`](crate::Edits).
    pub(crate) edits: Option<Arc<[u8]>>,
    /// It goes to the dead-letter queue as soon as its chunk has been read back.
    pub(super) doom: Option<Box<Death>>,
    /// It has changed since it was last collected into a batch.
    pub(super) dirty: bool,
}

impl Note {
    pub(super) fn memory(&self) -> usize {
        2 * size_of::<Self>() + self.edits.as_ref().map_or(0, |edits| edits.len())
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        [self.failures, self.strikes, self.losses].into_iter().for_each(|count| out.put(count.into()));
        out.put_option(self.retry_at.map(|time| time.0));
        out.put_bytes(self.edits.as_deref().unwrap_or_default());
        let reason = |death: &Death| DeathReason::ALL.iter().position(|reason| *reason == death.reason);
        out.put_option(self.doom.as_deref().and_then(reason).map(|code| code as u64));
        if let Some(death) = &self.doom {
            out.put_bytes(death.description.as_bytes());
        }
        out
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        let mut reader = Reader::new(bytes, "note");
        let mut note = Self {
            failures: reader.number()?,
            strikes: reader.number()?,
            losses: reader.number()?,
            retry_at: reader.option()?.map(Timestamp),
            edits: Some(reader.bytes()?).filter(|edits| !edits.is_empty()).map(Arc::from),
            ..Self::default()
        };
        if let Some(code) = reader.option()? {
            let reason = *DeathReason::ALL.get(code as usize).ok_or_else(|| reader.damaged())?;
            note.doom = Some(Box::new(Death::new(reason, reader.text()?)));
        }
        Ok(note)
    }
}
