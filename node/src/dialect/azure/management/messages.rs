//! The operations on messages: by lock token, by sequence number, and scheduling.

use amqp10_codec::{AmqpError, Body, ElementType, Value};
use amqp10_router::{
    Assembly, Delivery, Envelope, Host, Lock, Peek, Publication, Refusal, Selection, Standing, Timestamp,
    Verb,
};

use super::{Answer, Answering, Call, array, map, refused};
use crate::dialect::Dialect;
use crate::dialect::azure::Origin;
use crate::dialect::azure::arguments::Arguments;
use crate::dialect::azure::errors::bad_argument;
use crate::dialect::azure::outcome::{DESCRIPTION, REASON, with_properties};

/// A peek stops at whichever of these it reaches first.
const PEEK_MESSAGES: usize = 1000;
const PEEK_BYTES: usize = 1 << 20;
/// A reply is built in memory, so a peek leaves out a body over this size.
const PEEK_BODY_BYTES: u64 = 16 << 20;
/// The most messages that one `batch-delete-messages` removes, as in Azure.
const MOST_DELETED: usize = 4000;

/// The whole message, or with an empty body in place of its own.
async fn encode(host: &Host, origin: Origin, message: &Delivery, is_locked: bool, has_body: bool) -> Value {
    let mut bytes = Vec::new();
    let rest = origin.encode(message, is_locked, Timestamp::now(), &mut bytes);
    let layout = message.message().original().layout();
    let body_length = (layout.end - layout.body) as usize;
    bytes.extend_from_slice(rest);
    let body_start = bytes.len() - body_length;
    if !(has_body && host.append_body(message, &mut bytes).await) {
        bytes.truncate(body_start);
        Body::data([]).encode(&mut bytes);
    }
    Value::Binary(bytes)
}

fn locks_of(messages: &[Delivery]) -> Vec<Lock> {
    messages.iter().map(Delivery::lock).collect()
}

impl Call<'_, '_> {
    fn locks(&self) -> Result<Vec<Lock>, AmqpError> {
        let tokens = self.arguments.items("lock-tokens", "uuids", |it| {
            if let Value::Uuid(token) = it { Some(*token) } else { None }
        })?;
        tokens
            .into_iter()
            .map(|token| self.origin.lock(token).ok_or_else(|| refused(Refusal::LockLost)))
            .collect()
    }

    fn sequences(&self) -> Result<Vec<u64>, AmqpError> {
        let mut sequences = self
            .arguments
            .items("sequence-numbers", "numbers", |it| it.as_i64().map(|it| it.max(0).cast_unsigned()))?;
        let mut seen = std::collections::HashSet::new();
        sequences.retain(|sequence| seen.insert(*sequence));
        Ok(sequences)
    }

    /// The session that the request names, which a link of this connection must hold.
    fn held_session(&self) -> Result<Option<String>, AmqpError> {
        if self.session_id()?.is_none() {
            return Ok(None);
        }
        Ok(self.claimant()?.group().map(str::to_owned))
    }

    pub(super) fn renew_locks(self) -> Result<Answer, AmqpError> {
        let locks = self.locks()?;
        let until = Value::Timestamp(self.entity.renew(&locks).map_err(refused)?.to_amqp());
        Ok(Answer::of([("expirations", array(ElementType::Timestamp, vec![until; locks.len()]))]))
    }

    pub(super) fn settle(self) -> Result<Answer, AmqpError> {
        self.held_session()?;
        let (locks, mut properties) = (self.locks()?, self.arguments.fields("properties-to-modify")?);
        let verdict = match self.arguments.required("disposition-status", "a string", Value::as_str)? {
            "completed" => Verb::Complete.into(),
            "abandoned" => with_properties(Verb::Fail, properties),
            "defered" | "deferred" => with_properties(Verb::Defer, properties),
            "suspended" => {
                for (argument, property) in
                    [("deadletter-reason", REASON), ("deadletter-description", DESCRIPTION)]
                {
                    properties.extend(self.arguments.text(argument)?.map(|text| (property, text)));
                }
                self.origin.dead_letter(properties)?
            }
            _ => {
                return Err(bad_argument(
                    "'disposition-status' must be completed, abandoned, defered or suspended",
                ));
            }
        };
        if verdict.edits.size() * locks.len() > PEEK_BODY_BYTES as usize {
            return Err(bad_argument(format!(
                "the properties add up to over {PEEK_BODY_BYTES} bytes, over all the messages"
            )));
        }
        let ticket = match self.context.transaction {
            Some(work) => match work.retire_leased(&self.entity, &locks, verdict, true).lost.is_empty() {
                true => Ok(Default::default()),
                false => Err(Refusal::LockLost),
            },
            None => self.entity.settle(&locks, &verdict),
        };
        Ok(Answer::default().after(ticket.map_err(refused)?))
    }

    pub(super) fn peek(self) -> Result<Answering, AmqpError> {
        let group = self.session_id()?.map(str::to_owned);
        let Self { entity, origin, arguments, context, .. } = self;
        let peek = Peek {
            from: arguments
                .required("from-sequence-number", "a number", Value::as_i64)?
                .max(0)
                .cast_unsigned(),
            messages: arguments.count("message-count")?.unwrap_or(1).min(PEEK_MESSAGES),
            bytes: PEEK_BYTES,
            group,
        };
        let omits_bodies =
            arguments.optional("omit-message-body", "a boolean", Value::as_bool)? == Some(true);
        let host = context.host.clone();
        Ok(Box::pin(async move {
            let mut shown = Vec::new();
            for message in entity.peek(peek).await.map_err(refused)? {
                let has_body =
                    !omits_bodies && message.external_size().is_none_or(|size| size <= PEEK_BODY_BYTES);
                shown.push(map([("message", encode(&host, origin, &message, false, has_body).await)]));
            }
            Ok(if shown.is_empty() {
                Answer::empty()
            } else {
                Answer::of([("messages", Value::List(shown))])
            })
        }))
    }

    pub(super) fn receive_deferred(self) -> Result<Answering, AmqpError> {
        let (session, sequences) = (self.held_session()?, self.sequences()?);
        let adopter =
            session.as_ref().map(|_| self.claimant()).transpose()?.map(|claimant| claimant.adopter());
        let is_locked = self.arguments.count("receiver-settle-mode")? != Some(0);
        let (entity, origin, host) = (self.entity, self.origin, self.context.host.clone());
        Ok(Box::pin(async move {
            let messages = entity.lock_aside(&sequences, Standing::Deferred).await.map_err(refused)?;
            let is_foreign =
                |it: &&Delivery| session.as_deref().is_some_and(|id| it.message().group_id() != Some(id));
            if let Some(foreign) = messages.iter().find(is_foreign) {
                entity.settle(&locks_of(&messages), &Verb::Restore.into()).map_err(refused)?;
                return Err(refused(Refusal::NoMessage {
                    standing: "deferred",
                    sequence: foreign.lock().sequence,
                }));
            }
            adopter.into_iter().for_each(|adopt| adopt(&locks_of(&messages)));
            let mut received = Vec::new();
            for message in &messages {
                let bytes = ("message", encode(&host, origin, message, is_locked, true).await);
                let token = ("lock-token", Value::Uuid(origin.token(message.lock())));
                received.push(if is_locked { map([bytes, token]) } else { map([bytes]) });
            }
            let answer = Answer::of([("messages", Value::List(received))]);
            if is_locked {
                return Ok(answer);
            }
            Ok(answer.after(entity.settle(&locks_of(&messages), &Verb::Complete.into()).map_err(refused)?))
        }))
    }

    pub(super) fn schedule(self) -> Result<Answer, AmqpError> {
        let Self { entity, arguments, mut context, .. } = self;
        entity.check_publishable().map_err(refused)?;
        let entries = arguments.items("messages", "maps", |it| it.as_map().map(|_| Arguments(it)))?;
        let (mut publication, envelope) =
            (Publication::new(context.host), Envelope::new(context.publisher, Timestamp::now()));
        for entry in &entries {
            let pushed = Assembly::with_message(
                context.host,
                entry.required("message", "binary", Value::as_bytes)?,
                |message| {
                    context.guard.check_sender(message.view())?;
                    let envelope = Dialect::Azure.address_envelope(envelope, message.view())?;
                    match &mut context.transaction {
                        Some(work) => work.push(&entity, message, &envelope),
                        None => publication.push(&entity, message, &envelope).map(drop),
                    }
                },
            );
            pushed.flatten().map_err(refused)?;
        }
        // In a transaction they get their numbers only at the commit.
        let (ticket, mut numbers) = context.host.publish_numbered(publication).map_err(refused)?;
        numbers.resize(entries.len(), 0);
        let numbers = numbers.into_iter().map(|number| Value::Long(number.cast_signed()));
        Ok(Answer::of([("sequence-numbers", array(ElementType::Long, numbers))]).after(ticket))
    }

    pub(super) fn cancel_scheduled(self) -> Result<Answering, AmqpError> {
        let (mut sequences, is_in_transaction, entity) =
            (self.sequences()?, self.context.transaction.is_some(), self.entity);
        // Zero is what scheduling answers for a duplicate, which was never stored.
        sequences.retain(|sequence| *sequence != 0);
        Ok(Box::pin(async move {
            let locks = locks_of(&entity.lock_aside(&sequences, Standing::Scheduled).await.map_err(refused)?);
            if !is_in_transaction {
                return Ok(
                    Answer::default().after(entity.settle(&locks, &Verb::Purge.into()).map_err(refused)?)
                );
            }
            let enlist = move |work: &mut _| {
                _ = amqp10_router::Transaction::retire_leased(
                    work,
                    &entity,
                    &locks,
                    Verb::Purge.into(),
                    false,
                )
            };
            Ok(Answer { enlistment: Some(Box::new(enlist)), ..Answer::default() })
        }))
    }

    pub(super) fn delete_batch(self) -> Result<Answering, AmqpError> {
        let most = self.arguments.count("message-count")?.unwrap_or(1).min(MOST_DELETED);
        let before =
            self.arguments.time("enqueued-time-utc")?.map_or(Timestamp(u64::MAX), Timestamp::from_amqp);
        let (session, entity) = (self.held_session()?, self.entity);
        Ok(Box::pin(async move {
            let is_meant = |it: &Delivery| {
                it.standing() == Standing::Active
                    && it.enqueued() <= before
                    && session.as_deref().is_none_or(|id| it.message().group_id() == Some(id))
            };
            let count = entity
                .purge(Selection { most: most as u64, ..Selection::of(is_meant) })
                .await
                .result()
                .map_err(refused)?;
            let answer = Answer::of([("message-count", Value::Int(count as i32))]);
            Ok(Answer { is_empty: count == 0, ..answer })
        }))
    }
}
