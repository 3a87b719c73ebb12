//! Where names find their values.

use amqp10_codec::{MapWriter, Message, MessageView, Value, ValueRef};

use super::{Facts, Filter, Subject, selects, with_properties};
use crate::Edited;

#[test]
fn absent_headers_have_their_jms_defaults() {
    let selector = "JMSPriority = 4 AND JMSDeliveryMode = 'NON_PERSISTENT' AND JMSTimestamp = 0 \
        AND JMSExpiration = 0 AND JMSDeliveryTime = 0 AND JMSXDeliveryCount = 1 AND NOT JMSRedelivered \
        AND JMSMessageID IS NULL AND JMSXGroupID IS NULL AND JMSXGroupSeq IS NULL AND JMSXUserID IS NULL";
    assert!(selects(selector, &Message::default()));
}

#[test]
fn headers_come_from_their_amqp_fields() {
    let mut message = with_properties([("JMSPriority", Value::Int(1)), ("JMSXAppID", Value::Int(2))]);
    message.header.priority = 200;
    message.properties.creation_time = Some(10);
    message.properties.absolute_expiry_time = Some(20);
    message.properties.group_sequence = Some(3);
    message.properties.user_id = Some(b"ann".to_vec());
    let selector = "JMSPriority = 9 AND JMSTimestamp = 10 AND JMSDeliveryTime = 10 AND JMSExpiration = 20 \
        AND JMSXGroupSeq = 3 AND JMSXUserID = 'ann' AND JMSXAppID = 2 AND jmspriority IS NULL";
    assert!(selects(selector, &message));
}

#[test]
fn ids_are_spelled_as_the_client_spells_them() {
    let text = |text: &str| Value::String(text.into());
    let uuid = Value::Uuid(0x00112233_4455_6677_8899_aabbccddeeff_u128.to_be_bytes());
    for (id, as_message_id, as_correlation_id) in [
        (text("ID:a"), "ID:a", None),
        (text("ID:AMQP_OTHER:a"), "ID:AMQP_OTHER:a", None),
        (text("ID:AMQP_ULONG:1"), "ID:AMQP_STRING:ID:AMQP_ULONG:1", None),
        (text("a"), "ID:AMQP_NO_PREFIX:a", Some("a")),
        (Value::Ulong(42), "ID:AMQP_ULONG:42", None),
        (Value::Binary(vec![0x0a, 0xf1]), "ID:AMQP_BINARY:0AF1", None),
        (uuid, "ID:AMQP_UUID:00112233-4455-6677-8899-aabbccddeeff", None),
    ] {
        let mut message = Message::default();
        message.properties.message_id = Some(id.clone());
        message.properties.correlation_id = Some(id);
        let as_correlation_id = as_correlation_id.unwrap_or(as_message_id);
        let selector =
            format!("JMSMessageID = '{as_message_id}' AND JMSCorrelationID = '{as_correlation_id}'");
        assert!(selects(&selector, &message), "{selector}");
    }
}

#[test]
fn delivery_count_is_the_nodes_and_not_the_senders() {
    let mut message = Message::default();
    message.header.delivery_count = 40;
    let bytes = message.to_vec();
    let subject = Subject::new(
        Edited::new(MessageView::parse(&bytes).unwrap(), Default::default()),
        Facts { failures: 2, ..Facts::default() },
    );
    assert!(Filter::selector("JMSXDeliveryCount = 3 AND JMSRedelivered").unwrap().matches(&subject));
}

#[test]
fn later_edits_win_over_earlier_ones_and_the_message() {
    let mut message = with_properties(["a", "b", "c", "d"].map(|name| (name, Value::Int(0))));
    message.properties.creation_time = Some(1);
    let (bytes, mut earlier, mut later) = (message.to_vec(), Vec::new(), Vec::new());
    MapWriter::new(&mut earlier).symbol_entry("x-opt-delivery-time", 9_i64);
    MapWriter::new(&mut earlier).entry("b", 1).entry("c", 1);
    MapWriter::new(&mut later).finish();
    MapWriter::new(&mut later).entry("c", 2).entry("d", ValueRef::Null);
    let subject =
        Subject::new(Edited::new(MessageView::parse(&bytes).unwrap(), [&earlier, &later]), Facts::default());
    let selector = "a = 0 AND b = 1 AND c = 2 AND d IS NULL AND JMSDeliveryTime = 9";
    assert!(Filter::selector(selector).unwrap().matches(&subject));
}
