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
        let id = self.arguments.required("session-id", "a string", Value::as_str)?;
        let holds = |it: &&Consumer| {
            *it.source() == self.entity && it.group() == Some(id) && it.claimed_until().is_ok()
        };
        self.context.claimants.iter().copied().find(holds).ok_or_else(|| refused(Refusal::GroupLost))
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
        let state = self.arguments.optional("session-state", "binary", Value::as_bytes)?.map(<[u8]>::to_vec);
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
