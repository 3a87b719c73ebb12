//! The filter languages. An input is a filter, and then perhaps a message to show it besides the sample.

use std::fmt::Debug;
use std::sync::LazyLock;

use amqp10_codec::{Array, Body, Limits, Message, MessageView, Properties, Value, ValueRef};
use amqp10_router::fuzzing::{apply, is_candidate, matches};
use amqp10_router::{Action, ActionSpec, Correlation, Filter, FilterError, FilterSpec, Literal};

use crate::{own_text, rows, written};

/// It is in no UTF-8.
const END_OF_TEXT: u8 = 0xff;
/// An error goes back to the peer, in a frame that may be this small.
const MOST_ERROR_BYTES: usize = 512;

/// A value of each kind, at its edge, under a name that is easy to hit on.
fn sample_values() -> Vec<(String, Literal)> {
    let values = [
        ("a", Value::Int(3)),
        ("b", Value::Bool(true)),
        ("c", Value::Char('é')),
        ("d", Value::Double(f64::MAX)),
        ("e", Value::Byte(i8::MIN)),
        ("f", Value::Float(f32::NAN)),
        ("g", Value::Uuid([7; 16])),
        ("i", Value::Int(i32::MIN)),
        ("l", Value::Long(i64::MIN)),
        ("n", Value::Null),
        ("s", Value::String("xé%_😀".into())),
        ("t", Value::Timestamp(i64::MAX)),
        ("u", Value::Ulong(u64::MAX)),
        ("w", Value::described(Value::symbol("com.microsoft:timespan"), Value::Long(i64::MAX))),
        ("x", Value::Binary(vec![0, 0xff])),
        ("y", Value::symbol("12")),
        ("z", Value::Uint(0)),
    ];
    values.map(|(name, value)| (name.to_owned(), Literal(value))).into()
}

pub(crate) fn sample_message() -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut message = Message::from(Body::data("body"));
        message.header.ttl = Some(u32::MAX);
        message.message_annotations.insert("x-stream-filter-value", "red");
        message.message_annotations.insert("x-opt-partition-key", "key");
        message.message_annotations.insert("x-opt-delivery-time", Value::Timestamp(-1));
        message.properties = Properties {
            message_id: Some(Value::Uuid([1; 16])),
            correlation_id: Some("ID:AMQP_ULONG:1".into()),
            user_id: Some(vec![0xff]),
            subject: Some("order".into()),
            content_type: Some("text/plain".into()),
            creation_time: Some(i64::MIN),
            group_id: Some("g".into()),
            group_sequence: Some(u32::MAX),
            ..Properties::default()
        };
        for (name, Literal(value)) in sample_values() {
            message.application_properties.insert(name, value);
        }
        message.application_properties.insert("k", Value::Array(Array::symbols(["x"])));
        message.application_properties.insert("m", Value::Decimal64([0x31; 8]));
        message.to_vec()
    });
    &BYTES
}

fn messages(given: &[u8]) -> impl Iterator<Item = MessageView<'_>> {
    [sample_message(), given].into_iter().filter_map(|bytes| MessageView::parse(bytes).ok())
}

fn split(input: &[u8]) -> (String, &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == END_OF_TEXT);
    (String::from_utf8_lossy(parts.next().unwrap_or_default()).into(), parts.next().unwrap_or_default())
}

fn check_error(error: &FilterError, text: &str) {
    assert!((1..=text.chars().count() + 1).contains(&error.position()), "{error}");
    let shown = error.to_string();
    assert!(shown.len() <= MOST_ERROR_BYTES && !shown.contains(char::is_control), "{shown:?}");
}

/// What is accepted gets stored, and the node could not start if it did not read back.
fn check_stored<T: Debug + PartialEq>(compiled: &T, read_back: serde_json::Result<T>) {
    assert_eq!(&read_back.expect("the stored form"), compiled);
}

fn check_filter(spec: FilterSpec, text: &str, message: &[u8]) -> bool {
    let Ok(filter) = Filter::new(spec).inspect_err(|error| check_error(error, text)) else { return false };
    check_stored(&filter, serde_json::to_value(&filter).and_then(serde_json::from_value));
    for message in messages(message) {
        assert!(!matches(&filter, message) || is_candidate(&filter, message), "the index would lose a match");
    }
    true
}

fn check_action(spec: ActionSpec, text: &str, message: &[u8]) -> bool {
    let Ok(action) = Action::new(spec).inspect_err(|error| check_error(error, text)) else { return false };
    check_stored(&action, serde_json::to_value(&action).and_then(serde_json::from_value));
    for message in messages(message) {
        if let Some(copy) = apply(&action, message) {
            let copy = MessageView::parse(&copy).expect("the copy that an action made");
            assert_eq!(copy.body().count(), message.body().count());
        }
    }
    true
}

pub(crate) fn jms_selector(input: &[u8]) -> bool {
    let (text, message) = split(input);
    check_filter(FilterSpec::Selector(text.clone()), &text, message)
}

/// The text is tried as a filter and as an action.
pub(crate) fn azure_sql(input: &[u8]) -> bool {
    let (text, message) = split(input);
    let parameters = if text.contains('@') { sample_values() } else { Vec::new() };
    let action = ActionSpec { text: text.clone(), parameters: parameters.clone(), rule_name: "rule".into() };
    check_filter(FilterSpec::AzureSql { text: text.clone(), parameters }, &text, message)
        | check_action(action, &text, message)
}

pub(crate) fn rabbitmq_sql(input: &[u8]) -> bool {
    let (text, message) = split(input);
    check_filter(FilterSpec::RabbitMqSql(text.clone()), &text, message)
}

/// The filter is an AMQP map. It is tried as each of RabbitMQ's, and as a correlation filter.
pub(crate) fn maps(input: &[u8]) -> bool {
    let Ok((ValueRef::Map(map), message)) = ValueRef::decode_prefix(input, &Limits::DEFAULT) else {
        return false;
    };
    let entries: Vec<_> = map
        .iter()
        .filter_map(|(key, value)| Some((key.as_str()?.to_owned(), Literal(value.to_owned()))))
        .collect();
    let subject = map.get("subject").and_then(|it| it.as_str()).map(str::to_owned);
    let specs = [
        FilterSpec::StreamValues {
            values: entries.iter().map(|(name, _)| name.clone()).collect(),
            match_unfiltered: subject.is_some(),
        },
        FilterSpec::Correlation(Box::new(Correlation {
            subject,
            properties: entries.clone(),
            ..Correlation::default()
        })),
        FilterSpec::Properties(entries.clone()),
        FilterSpec::ApplicationProperties(entries.clone()),
        FilterSpec::Headers { arguments: entries },
    ];
    specs.map(|spec| check_filter(spec, "", message)).contains(&true)
}

/// Each text alone, and the first with a message too.
fn with_message<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<Vec<u8>> {
    let mut seeds: Vec<_> = texts.map(Vec::from).collect();
    seeds.push([&seeds[0], &[END_OF_TEXT][..], sample_message()].concat());
    seeds
}

pub(crate) fn seeds(file: &str) -> Vec<Vec<u8>> {
    with_message(rows(&own_text(&format!("seeds/{file}"))))
}

pub(crate) fn jms_seeds() -> Vec<Vec<u8>> {
    let table = own_text("../../interop/selectors.tsv");
    let valid = rows(&table).filter(|row| !row.ends_with("invalid")).filter_map(|row| row.split('\t').next());
    seeds("jms_selector.txt").into_iter().chain(valid.map(Vec::from)).collect()
}

pub(crate) fn map_seeds() -> Vec<Vec<u8>> {
    let texts =
        [("subject", "&p:or"), ("group-id", "&s:g"), ("s", "&&"), ("x-match", "any-with-x"), ("red", "")];
    let texts = texts.map(|(name, text)| (name.to_owned(), Literal(text.into())));
    let maps = sample_values().into_iter().chain(texts).map(|(name, Literal(value))| {
        written(|out| Value::Map(vec![(Value::String(name), value)]).encode(out))
    });
    maps.flat_map(|map| [[&map, sample_message()].concat(), map]).collect()
}
