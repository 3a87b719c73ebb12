//! The filters of a source. They are known by their descriptors, since clients choose the keys.

use std::time::Duration;

use amqp10_codec::{AmqpError, Source, Value};
use amqp10_router::{Filter, FilterSpec, Start, Timestamp};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

use super::rabbitmq::filters::{read_entries, read_stream_values, write_entries};
use crate::protocol::error;

/// The filter that says where in a stream a reader starts.
pub(crate) const START_FILTER: &str = "rabbitmq:stream-offset-spec";

#[derive(Clone, Copy, Eq, PartialEq)]
enum Kind {
    Selector,
    NoLocal,
    Start,
    Sql,
    Properties,
    ApplicationProperties,
    StreamValues,
    MatchUnfiltered,
}

/// Each descriptor as a number and as a symbol, and the key that is usual for it.
const KNOWN: [(Kind, Option<u64>, &str, &str); 8] = [
    (Kind::Selector, Some(0x0000_468C_0000_0004), "apache.org:selector-filter:string", "jms-selector"),
    (Kind::NoLocal, Some(0x0000_468C_0000_0003), "apache.org:no-local-filter:list", "no-local"),
    (Kind::Start, None, START_FILTER, START_FILTER),
    (Kind::Sql, Some(0x120), "amqp:sql-filter", "sql-filter"),
    (Kind::Properties, Some(0x173), "amqp:properties-filter", "properties-filter"),
    (
        Kind::ApplicationProperties,
        Some(0x174),
        "amqp:application-properties-filter",
        "application-properties-filter",
    ),
    (Kind::StreamValues, None, "rabbitmq:stream-filter", "rabbitmq:stream-filter"),
    (Kind::MatchUnfiltered, None, "rabbitmq:stream-match-unfiltered", "rabbitmq:stream-match-unfiltered"),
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
        let (mut wanted_values, mut match_unfiltered) = (Vec::new(), false);
        for (key, entry) in std::mem::take(&mut source.filter) {
            match recognise(&key, &entry) {
                Some((Kind::NoLocal, _)) => is_no_local = true,
                Some((Kind::Start, value)) => start = Some(read_start(value)?),
                Some((Kind::Selector, value)) => {
                    let text =
                        value.as_str().ok_or_else(|| error(InvalidField, "a selector must be a string"))?;
                    specs.extend((!text.trim().is_empty()).then(|| FilterSpec::Selector(text.to_owned())));
                }
                Some((Kind::Sql, value)) => {
                    let text = value
                        .as_str()
                        .ok_or_else(|| error(InvalidField, "an SQL filter must be a string"))?;
                    specs.push(FilterSpec::RabbitMqSql(text.to_owned()));
                }
                Some((Kind::Properties, value)) => {
                    specs.push(FilterSpec::Properties(read_entries("a properties filter", value)?))
                }
                Some((Kind::ApplicationProperties, value)) => {
                    let entries = read_entries("an application-properties filter", value)?;
                    specs.push(FilterSpec::ApplicationProperties(entries));
                }
                Some((Kind::StreamValues, value)) => wanted_values.push(read_stream_values(value)?),
                Some((Kind::MatchUnfiltered, value)) => {
                    let invalid =
                        || error(InvalidField, "rabbitmq:stream-match-unfiltered must be a boolean");
                    match_unfiltered = value.as_bool().ok_or_else(invalid)?;
                }
                None => {
                    tracing::warn!(filter = ?key, "a consumer's filter is not known, and is not applied");
                    continue;
                }
            }
            source.filter.insert(key, entry);
        }
        specs.extend(
            wanted_values.into_iter().map(|values| FilterSpec::StreamValues { values, match_unfiltered }),
        );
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
        let specs = match self.filter.as_ref().map(Filter::spec) {
            Some(FilterSpec::All(specs)) => specs.as_slice(),
            Some(spec) => std::slice::from_ref(spec),
            None => &[],
        };
        for (kind, code, symbol, key) in KNOWN {
            let value = match kind {
                Kind::NoLocal => self.is_no_local.then(|| "NoLocalFilter{}".into()),
                _ => specs.iter().find_map(|spec| spelled(kind, spec)),
            };
            if let Some(value) = value {
                let descriptor = code.map_or_else(|| Value::symbol(symbol), Value::Ulong);
                source.filter.insert(key, Value::described(descriptor, value));
            }
        }
    }
}

/// The value of the filter of this kind, if `spec` was read from one.
fn spelled(kind: Kind, spec: &FilterSpec) -> Option<Value> {
    Some(match (kind, spec) {
        (Kind::Selector, FilterSpec::Selector(text)) | (Kind::Sql, FilterSpec::RabbitMqSql(text)) => {
            text.as_str().into()
        }
        (Kind::Properties, FilterSpec::Properties(fields)) => write_entries(fields, Value::Symbol),
        (Kind::ApplicationProperties, FilterSpec::ApplicationProperties(entries)) => {
            write_entries(entries, Value::String)
        }
        (Kind::StreamValues, FilterSpec::StreamValues { values, .. }) => {
            Value::List(values.iter().cloned().map(Value::String).collect())
        }
        (Kind::MatchUnfiltered, FilterSpec::StreamValues { match_unfiltered: true, .. }) => true.into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use amqp10_router::Literal;

    use super::*;

    fn source<const N: usize>(filters: [(&str, Value); N]) -> Source {
        let mut source = Source::new("orders");
        for (key, value) in filters {
            source.filter.insert(key, value);
        }
        source
    }

    fn map(key: Value, value: &str) -> Value {
        vec![(key, Value::from(value))].into()
    }

    #[test]
    fn rabbitmq_filters_are_known_by_descriptor_or_key_and_echoed() {
        let asked = source([
            ("one", Value::described(Value::Ulong(0x120), "a = 1")),
            ("two", Value::described(Value::symbol("amqp:properties-filter"), map(Value::symbol("to"), "x"))),
            ("three", Value::described(Value::Ulong(0x174), map("to".into(), "x"))),
            ("rabbitmq:stream-match-unfiltered", true.into()),
            ("rabbitmq:stream-filter", "eu".into()),
        ]);
        let entries = vec![("to".to_owned(), Literal("x".into()))];
        let want = Filter::new(FilterSpec::All(vec![
            FilterSpec::RabbitMqSql("a = 1".into()),
            FilterSpec::Properties(entries.clone()),
            FilterSpec::ApplicationProperties(entries),
            FilterSpec::StreamValues { values: vec!["eu".into()], match_unfiltered: true },
        ]))
        .unwrap();
        let (mut echoed, mut written) = (asked.clone(), source([]));
        let selection = Selection::read(&mut echoed).unwrap();
        Selection::withdraw_unused(&mut echoed, false, false);
        assert_eq!((selection.filter.as_ref(), echoed), (Some(&want), asked));
        selection.write(&mut written);
        assert_eq!(Selection::read(&mut written).unwrap().filter, Some(want));
    }

    #[test]
    fn bad_rabbitmq_filters_are_invalid_fields() {
        for (key, value, cause) in [
            ("sql-filter", "a = 1 AND".into(), "at position 10"),
            ("sql-filter", Value::Int(1), "must be a string"),
            ("amqp:properties-filter", map(Value::symbol("colour"), "x"), "`colour` is not a field"),
            ("amqp:application-properties-filter", map(Value::Int(1), "x"), "must be a map"),
            ("rabbitmq:stream-filter", Value::List(vec![Value::Int(1)]), "a list of strings"),
            ("rabbitmq:stream-match-unfiltered", "yes".into(), "must be a boolean"),
        ] {
            let refusal = Selection::read(&mut source([(key, value)])).err().unwrap();
            assert_eq!(refusal.condition, error(InvalidField, "").condition);
            assert!(refusal.description.as_ref().unwrap().contains(cause), "{refusal:?}");
        }
    }
}
