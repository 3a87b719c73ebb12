mod azure;
mod fields;
mod generated;
mod language;
mod rabbitmq;
mod refusals;
mod terms;

use amqp10_codec::{Message, MessageView, Value};

use super::{Facts, Filter, FilterSpec, Literal, Subject};
use crate::Edited;

fn with_properties<const N: usize>(properties: [(&str, Value); N]) -> Message {
    let mut message = Message::default();
    for (name, value) in properties {
        message.application_properties.insert(name, value);
    }
    message
}

fn entries<const N: usize>(entries: [(&str, Value); N]) -> Vec<(String, Literal)> {
    entries.map(|(name, value)| (name.to_owned(), Literal(value))).into()
}

fn matches(filter: &Filter, message: &Message) -> bool {
    filter.matches(&Subject::new(
        Edited::new(MessageView::parse(&message.to_vec()).unwrap(), Default::default()),
        Facts::default(),
    ))
}

fn selects(selector: &str, message: &Message) -> bool {
    matches(&Filter::selector(selector).unwrap_or_else(|error| panic!("{selector}: {error}")), message)
}

#[test]
fn filter_is_stored_as_its_spec_and_compiled_when_read() {
    let stored = r#"{"all":[{"selector":"a > 1"},{"selector":"a < 3"},{"selector":" "},{"all":[]}]}"#;
    let filter: Filter = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_string(&filter).unwrap(), stored);
    assert_eq!(filter, Filter::new(serde_json::from_str::<FilterSpec>(stored).unwrap()).unwrap());
    assert_ne!(Filter::selector("a=1"), Filter::selector("a = 1"));
    let verdicts = [1, 2, 3].map(|a| matches(&filter, &with_properties([("a", Value::Int(a))])));
    assert_eq!(verdicts, [false, true, false]);
    let error = serde_json::from_str::<Filter>(r#"{"selector":"a ="}"#).unwrap_err();
    assert!(error.to_string().contains("at position 4"), "{error}");
}
