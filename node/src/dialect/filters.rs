//! The filters of a source. They are known by their descriptors, since clients choose the keys.

use std::time::Duration;

use amqp10_codec::{AmqpError, Source, Value};
use amqp10_router::{Filter, FilterSpec, Start, Timestamp};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

use crate::protocol::error;

/// The filter that says where in a stream a reader starts.
pub(crate) const START_FILTER: &str = "rabbitmq:stream-offset-spec";

#[derive(Clone, Copy, Eq, PartialEq)]
enum Kind {
    Selector,
    NoLocal,
    Start,
}

/// Each descriptor as a number and as a symbol, and the key that is usual for it.
const KNOWN: [(Kind, Option<u64>, &str, &str); 3] = [
    (Kind::Selector, Some(0x0000_468C_0000_0004), "apache.org:selector-filter:string", "jms-selector"),
    (Kind::NoLocal, Some(0x0000_468C_0000_0003), "apache.org:no-local-filter:list", "no-local"),
    (Kind::Start, None, START_FILTER, START_FILTER),
];

/// What a consumer's filters ask for.
#[derive(Default)]
pub(crate) struct Selection {
    pub(crate) filter: Option<Filter>,
    /// It wants none of its own messages.
    pub(crate) is_no_local: bool,
    pub(crate) start: Option<Start>,
}

/// Some clients leave the descriptor out, and let the key stand for it.
fn recognise<'a>(key: &str, entry: &'a Value) -> Option<(Kind, &'a Value)> {
    KNOWN.iter().find_map(|&(kind, code, symbol, usual_key)| match entry.as_described() {
        Some(it) => (code.is_some_and(|code| it.descriptor == Value::Ulong(code))
            || it.descriptor.as_str() == Some(symbol))
        .then_some((kind, &it.value)),
        None => (key == symbol || key == usual_key).then_some((kind, entry)),
    })
}

/// An age as RabbitMQ writes it, such as `7D`.
pub(crate) fn parse_age(text: &str) -> Option<Duration> {
    const DAY: u64 = 24 * 3600;
    let units = [('Y', 365 * DAY), ('M', 31 * DAY), ('D', DAY), ('h', 3600), ('m', 60), ('s', 1)];
    let (count, seconds) =
        units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)))?;
    count.parse::<u64>().ok()?.checked_mul(seconds).map(Duration::from_secs)
}

fn read_start(value: &Value) -> Result<Start, AmqpError> {
    let ago = |age: Duration| {
        Start::Time(Timestamp(Timestamp::now().0.saturating_sub(age.as_secs().saturating_mul(1000))))
    };
    let start = match (value, value.as_str()) {
        (_, Some("first")) => Some(Start::First),
        (_, Some("last")) => Some(Start::Last),
        (_, Some("next")) => Some(Start::Next),
        (_, Some(age)) => parse_age(age).map(ago),
        (Value::Timestamp(time), _) => Some(Start::Time(Timestamp::from_amqp(*time))),
        (offset, _) => offset.as_u64().map(Start::Offset),
    };
    start.ok_or_else(|| {
        error(
            InvalidField,
            format!("{START_FILTER} must be first, last, next, an offset, a timestamp or an age such as 7D"),
        )
    })
}

impl Selection {
    /// Leaves in `source` only the filters that it has read.
    pub(crate) fn read(source: &mut Source) -> Result<Self, AmqpError> {
        let (mut specs, mut is_no_local, mut start) = (Vec::new(), false, None);
        for (key, entry) in std::mem::take(&mut source.filter) {
            match recognise(&key, &entry) {
                Some((Kind::NoLocal, _)) => is_no_local = true,
                Some((Kind::Start, value)) => start = Some(read_start(value)?),
                Some((Kind::Selector, value)) => {
                    let text =
                        value.as_str().ok_or_else(|| error(InvalidField, "a selector must be a string"))?;
                    specs.extend((!text.trim().is_empty()).then(|| FilterSpec::Selector(text.to_owned())));
                }
                None => {
                    tracing::warn!(filter = ?key, "a consumer's filter is not known, and is not applied");
                    continue;
                }
            }
            source.filter.insert(key, entry);
        }
        let spec = if specs.len() > 1 { Some(FilterSpec::All(specs)) } else { specs.pop() };
        let filter = spec
            .map(Filter::new)
            .transpose()
            .map_err(|cause| error(InvalidField, format!("the filter is not valid {cause}")))?;
        Ok(Self { filter, is_no_local, start })
    }

    /// Takes out of `source` the filters that are not in force on its kind of entity.
    pub(crate) fn withdraw_unused(source: &mut Source, is_topic: bool, takes_start: bool) {
        let is_kept = |(key, entry): &(String, Value)| match recognise(key, entry) {
            Some((Kind::NoLocal, _)) => is_topic,
            Some((Kind::Start, _)) if !takes_start => {
                tracing::warn!(source = ?source.address, "a consumer's offset is not applied: its source is not a stream, nor a new group");
                false
            }
            _ => true,
        };
        source.filter = std::mem::take(&mut source.filter).into_iter().filter(is_kept).collect();
    }

    /// Spells itself as a source's filters.
    pub(super) fn write(&self, source: &mut Source) {
        for (kind, code, _, key) in KNOWN {
            let text = match (kind, self.filter.as_ref().map(Filter::spec)) {
                (Kind::Selector, Some(FilterSpec::Selector(text))) => text,
                (Kind::NoLocal, _) if self.is_no_local => "NoLocalFilter{}",
                _ => continue,
            };
            source.filter.insert(key, Value::described(Value::from(code), text));
        }
    }
}
