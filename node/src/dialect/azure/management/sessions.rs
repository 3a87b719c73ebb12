//! The operations on sessions.

use amqp10_codec::{AmqpError, ElementType, Value};
use amqp10_router::{Consumer, Refusal, Timestamp, Transaction};

use super::{Answer, Answering, Call, array, refused};

/// A time this late, the end of the year 9999, asks for every session.
const EVERY_SESSION: i64 = 253_402_300_799_000;
const MOST_LISTED: usize = 1000;

impl<'c> Call<'_, 'c> {
    /// The link of this connection that holds the session which the request names.
    pub(super) fn claimant(&self) -> Result<&'c Consumer, AmqpError> {
        let id = match self.session_id()? {
            Some(id) => id,
            None => self.arguments.required("session-id", "a string", Value::as_str)?,
        };
        let holds = |it: &&Consumer| {
            *it.source() == self.entity && it.group() == Some(id) && it.claimed_until().is_ok()
        };
        self.context
            .claimants
            .iter()
            .map(|(_, it)| *it)
            .find(holds)
            .ok_or_else(|| refused(Refusal::GroupLost))
    }

    /// The session that the request names, or else that of the link which it names: Go gives only the link.
    pub(super) fn session_id(&self) -> Result<Option<&str>, AmqpError> {
        let of_link = || {
            let mut claimants = self.context.claimants.iter();
            claimants
                .find(|(name, it)| Some(*name) == self.link_name && *it.source() == self.entity)?
                .1
                .group()
        };
        // Some SDKs send an empty id when there is no session.
        Ok(self
            .arguments
            .text("session-id")?
            .or_else(of_link)
            .filter(|_| self.entity.settings().requires_group))
    }

    pub(super) fn renew_session(self) -> Result<Answer, AmqpError> {
        let until = self.claimant()?.renew_claim().map_err(refused)?;
        Ok(Answer::of([("expiration", Value::Timestamp(until.to_amqp()))]))
    }

    pub(super) fn session_state(self) -> Result<Answering, AmqpError> {
        let id = self.claimant()?.group().unwrap_or_default().to_owned();
        let entity = self.entity;
        Ok(Box::pin(async move {
            Ok(Answer::of([(
                "session-state",
                entity.group_state(id).await.map_or(Value::Null, Value::Binary),
            )]))
        }))
    }

    pub(super) fn set_session_state(self) -> Result<Answer, AmqpError> {
        let state = self.arguments.optional("session-state", "binary", Value::as_bytes)?;
        // Go clears it with an empty binary.
        let state = state.filter(|bytes| !bytes.is_empty()).map(<[u8]>::to_vec);
        let claimant = self.claimant()?;
        if let Some(work) = self.context.transaction {
            return work.set_group_state(claimant, state).map(|()| Answer::default()).map_err(refused);
        }
        let mut work = Transaction::new(self.context.host);
        let ticket = work.set_group_state(claimant, state).and_then(|()| work.commit()).map_err(refused)?;
        Ok(Answer::default().after(ticket))
    }

    pub(super) fn list_sessions(self) -> Result<Answering, AmqpError> {
        let since = self
            .arguments
            .time("last-updated-time")?
            .filter(|time| *time < EVERY_SESSION)
            .map(Timestamp::from_amqp);
        let (skip, top) =
            (self.arguments.count("skip")?.unwrap_or(0), self.arguments.count("top")?.unwrap_or(100));
        let entity = self.entity;
        Ok(Box::pin(async move {
            let ids = entity.groups(since, skip, top.min(MOST_LISTED)).await;
            if ids.is_empty() {
                return Ok(Answer::empty());
            }
            let next = Value::Int((skip + ids.len()).try_into().unwrap_or(i32::MAX));
            Ok(Answer::of([
                ("skip", next),
                ("sessions-ids", array(ElementType::String, ids.into_iter().map(Value::String))),
            ]))
        }))
    }
}
