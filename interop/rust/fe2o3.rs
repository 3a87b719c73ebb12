//! Round trips with the fe2o3-amqp client.

use amqp10_tests::{Client, Node, Received, receive, send_accepted, soon, text};
use fe2o3_amqp::types::messaging::{
    AmqpSequence, AmqpValue, ApplicationProperties, Batch, Body, Data, Footer, Header, Message,
    MessageAnnotations, Modified, Priority, Properties, Source, Target,
};
use fe2o3_amqp::types::primitives::{Array, Binary, OrderedMap, Symbol, Timestamp, Uuid, Value};
use fe2o3_amqp::{Receiver, Sender};

fn delivery_count(delivery: &Received) -> u32 {
    delivery.message().header.as_ref().map_or(0, |header| header.delivery_count)
}

fn data(sections: impl IntoIterator<Item = Vec<u8>>) -> Body<Value> {
    Body::Data(Batch::new(sections.into_iter().map(|bytes| Data(Binary::from(bytes))).collect::<Vec<_>>()))
}

async fn round_trip(client: &mut Client, message: Message<Body<Value>>) -> Message<Body<Value>> {
    let mut sender = client.sender("orders").await;
    send_accepted(&mut sender, message).await;
    sender.close().await.expect("detach");
    client.take("orders", 1).await.remove(0).into_message()
}

#[tokio::test]
async fn accepted_messages_survive_a_crash_in_order() {
    let mut node = Node::start();
    let mut client = Client::connect(&node).await;
    let mut sender = client.sender("orders").await;
    let bodies: Vec<_> = (0..1000).map(|number| format!("order {number}")).collect();
    let mut outcomes = Vec::new();
    for body in &bodies {
        outcomes.push(soon("credit", sender.send_batchable(body.clone())).await.unwrap());
    }
    for outcome in outcomes {
        assert!(soon("an outcome", outcome).await.unwrap().is_accepted());
    }
    node.crash_and_restart();
    assert_eq!(Client::connect(&node).await.take_all("orders").await, bodies);
}

#[tokio::test]
async fn properties_are_intact() {
    let node = Node::start();
    let properties = Properties::builder()
        .message_id(Uuid::from([7; 16]))
        .to("orders")
        .subject("created")
        .reply_to("replies")
        .correlation_id(42u64)
        .content_type("text/plain")
        .content_encoding("identity")
        .creation_time(Timestamp::from_milliseconds(1_700_000_000_123))
        .group_id("customer-7".to_owned())
        .group_sequence(3)
        .build();
    let application_properties = ApplicationProperties::builder()
        .insert("string", "grüße")
        .insert("byte", -8i8)
        .insert("ulong", u64::MAX)
        .insert("double", 2.5f64)
        .insert("boolean", true)
        .build();
    let sent = Message::builder()
        .header(Header { durable: true, priority: Priority(7), ..Header::default() })
        .message_annotations(MessageAnnotations::builder().insert("x-origin", "test").build())
        .properties(properties)
        .application_properties(application_properties)
        .body(Body::Value(AmqpValue(Value::from("body"))))
        .footer(Footer::builder().insert("x-checksum", 9u32).build())
        .build();

    let got = round_trip(&mut Client::connect(&node).await, sent.clone()).await;
    let header = got.header.unwrap();
    assert_eq!((header.durable, header.priority), (true, Priority(7)));
    assert_eq!(got.properties, sent.properties);
    assert_eq!(got.application_properties, sent.application_properties);
    assert_eq!(got.footer, sent.footer);
    let annotations = got.message_annotations.unwrap();
    for (key, value) in sent.message_annotations.unwrap().iter() {
        assert_eq!(annotations.get(key), Some(value));
    }
}

#[tokio::test]
async fn bodies_keep_their_types() {
    let node = Node::start();
    let mut client = Client::connect(&node).await;
    let values = [
        Value::Long(i64::MIN),
        Value::Ubyte(200),
        Value::from("grüße"),
        Value::Symbol(Symbol::from("symbol")),
        Value::Timestamp(Timestamp::from_milliseconds(1_700_000_000_123)),
        Value::List(vec![Value::Bool(true), Value::Null]),
        Value::Array(Array::from(vec![Value::Int(1), Value::Int(70_000)])),
        Value::Map(OrderedMap::from_iter([(Value::from("key"), Value::Uint(1))])),
    ];
    let sections = [
        data([vec![0, 1, 255], vec![2]]),
        Body::Sequence(Batch::new(vec![AmqpSequence(vec![Value::Int(1), Value::from("two")])])),
    ];
    for body in values.into_iter().map(|value| Body::Value(AmqpValue(value))).chain(sections) {
        assert_eq!(round_trip(&mut client, Message::builder().body(body.clone()).build()).await.body, body);
    }
}

#[tokio::test]
async fn message_of_many_frames_is_intact() {
    let node = Node::start();
    let body = data([(0..1u32 << 20).flat_map(u32::to_be_bytes).collect()]);
    let got =
        round_trip(&mut Client::connect(&node).await, Message::builder().body(body.clone()).build()).await;
    assert!(got.body == body);
}

#[tokio::test]
async fn each_outcome_has_its_effect() {
    let node = Node::start();
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["retried"]).await;
    let mut receiver = client.receiver("orders", 10).await;

    let first = receive(&mut receiver).await;
    receiver.release(&first).await.unwrap();
    let released = receive(&mut receiver).await;
    assert_eq!((text(&released), delivery_count(&released)), ("retried", 0));

    let failed =
        Modified { delivery_failed: Some(true), undeliverable_here: None, message_annotations: None };
    receiver.modify(&released, failed).await.unwrap();
    let modified = receive(&mut receiver).await;
    assert_eq!((text(&modified), delivery_count(&modified)), ("retried", 1));
    receiver.accept(&modified).await.unwrap();

    client.fill("orders", &["refused"]).await;
    let refused = receive(&mut receiver).await;
    receiver.reject(&refused, None).await.unwrap();
    receiver.close().await.unwrap();
    assert_eq!(text(&client.take("orders/$DeadLetterQueue", 1).await[0]), "refused");
    assert!(client.take_all("orders").await.is_empty());
}

#[tokio::test]
async fn drain_brings_what_is_waiting_and_uses_up_the_credit() {
    let node = Node::start();
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["one", "two"]).await;
    let mut receiver = client.receiver("orders", 10).await;
    receiver.drain().await.unwrap();
    for body in ["one", "two"] {
        assert_eq!(text(&receive(&mut receiver).await), body);
    }
    // This client does not report the end of a drain; credit left over would take this message.
    client.fill("orders", &["for another receiver"]).await;
    assert_eq!(text(&client.take("orders", 1).await[0]), "for another receiver");
}

#[tokio::test]
async fn reply_reaches_a_dynamic_queue_through_the_anonymous_relay() {
    let node = Node::start();
    let mut requester = Client::connect(&node).await;
    let dynamic = Receiver::builder().name("replies").source(Source::builder().dynamic(true).build());
    let mut replies = soon("attach", dynamic.attach(&mut requester.session)).await.unwrap();
    let address = replies.source().clone().unwrap().address.unwrap();
    let request =
        Message::builder().properties(Properties::builder().reply_to(address).build()).value("ping");
    let mut requests = requester.sender("requests").await;
    send_accepted(&mut requests, request.build()).await;

    let mut responder = Client::connect(&node).await;
    let request = responder.take("requests", 1).await.remove(0).into_message();
    let anonymous = Sender::builder().name("relay").target(Target::builder().build());
    let mut relay = soon("attach", anonymous.attach(&mut responder.session)).await.unwrap();
    let to = Properties::builder().to(request.properties.unwrap().reply_to.unwrap()).build();
    send_accepted(&mut relay, Message::builder().properties(to).value("pong").build()).await;

    assert_eq!(text(&receive(&mut replies).await), "pong");
}
