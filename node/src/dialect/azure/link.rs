//! What the SDKs ask of a link: sessions, batches and limits.

use std::time::Duration;

use amqp10_codec::{AmqpError, Attach, BodySection, Fields, MessageView, Value};
use amqp10_router::Timestamp;

use super::errors::{TIMEOUT, bad_argument};

/// The message format in which each data section is a whole message.
pub(crate) const BATCH_FORMAT: u32 = 0x8001_3700;
/// Python grants a reply link this much once, and expects replies for ever.
pub(crate) const UNCOUNTED_REPLY_CREDIT: u32 = 10_000;
/// A link whose session lock has run out is ended this much later. Until then its calls get that error.
pub(crate) const SESSION_GRACE: Duration = Duration::from_secs(5);

const BATCH_BYTES: u64 = 1 << 20;
const SESSION_FILTER: &str = "com.microsoft:session-filter";
const DEFAULT_SESSION_WAIT: Duration = Duration::from_secs(60);
/// .NET counts tenths of microseconds from the year 1.
const TICKS_AT_UNIX_EPOCH: i64 = 621_355_968_000_000_000;

/// For our `attach`, on a link that takes messages of up to `max_message_size`.
pub(crate) fn link_properties(max_message_size: u64) -> Fields {
    [("com.microsoft:max-message-batch-size", BATCH_BYTES.min(max_message_size))].into_iter().collect()
}

/// The encoded messages of a batch.
pub(crate) fn batch_members<'a>(
    batch: &MessageView<'a>,
) -> impl Iterator<Item = Result<&'a [u8], AmqpError>> {
    batch.body().map(|section| match section {
        BodySection::Data(message) => Ok(message),
        _ => Err(bad_argument("a batch must consist of data sections")),
    })
}

/// A receiver's wish for one session.
pub(crate) struct SessionRequest {
    /// With none, the next that is available.
    pub(crate) id: Option<String>,
    /// How long it waits for one.
    pub(crate) patience: Duration,
    /// Go's filter has one, and it cannot decode an answer without. The others want the bare id.
    descriptor: Option<Value>,
}

impl SessionRequest {
    pub(in crate::dialect) fn is_in(attach: &Attach) -> bool {
        attach.source.as_ref().is_some_and(|source| source.filter.get(SESSION_FILTER).is_some())
    }

    /// Takes it out of the source's filters.
    pub(crate) fn take(attach: &mut Attach) -> Result<Option<Self>, AmqpError> {
        let Some(filter) = attach.source.as_mut().and_then(|source| source.filter.remove(SESSION_FILTER))
        else {
            return Ok(None);
        };
        let id = match filter.as_described().map_or(&filter, |described| &described.value) {
            Value::Null => None,
            id => Some(id.as_str().ok_or_else(|| bad_argument("a session id must be a string"))?.to_owned()),
        };
        let millis = attach.properties.get(TIMEOUT).and_then(Value::as_u64).filter(|millis| *millis > 0);
        let patience =
            millis.map_or(DEFAULT_SESSION_WAIT, |millis| Duration::from_millis(millis.min(u32::MAX.into())));
        let descriptor = filter.as_described().map(|described| described.descriptor.clone());
        Ok(Some(Self { id, patience, descriptor }))
    }

    /// Has our `attach` say that the link holds the session.
    pub(crate) fn grant(self, answer: &mut Attach, id: &str, until: Timestamp) {
        let filter = self.descriptor.map_or_else(|| id.into(), |descriptor| Value::described(descriptor, id));
        answer.source.get_or_insert_default().filter.insert(SESSION_FILTER, filter);
        let ticks = until.to_amqp().saturating_mul(10_000).saturating_add(TICKS_AT_UNIX_EPOCH);
        answer.properties.insert("com.microsoft:locked-until-utc", ticks);
    }

    pub(crate) fn timed_out() -> AmqpError {
        AmqpError::new(TIMEOUT, "no session with a message became available in time")
    }
}
