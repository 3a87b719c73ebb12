//! Messages that fail, are rejected or expire go to the dead-letter queue, which records why.

use amqp10_tests::{Client, Node, Received, receive, send_accepted, text};
use fe2o3_amqp::types::definitions::{AmqpError, Error};
use fe2o3_amqp::types::messaging::annotations::OwnedKey;
use fe2o3_amqp::types::messaging::{Header, Message, Modified};
use fe2o3_amqp::types::primitives::Value;

const DEAD_LETTERS: &str = "orders/$DeadLetterQueue";
const FAILED: Modified =
    Modified { delivery_failed: Some(true), undeliverable_here: None, message_annotations: None };

fn annotation<'a>(delivery: &'a Received, key: &str) -> &'a str {
    let annotations = delivery.message().message_annotations.as_ref().expect("message annotations");
    match annotations.get(&OwnedKey::from(key)) {
        Some(Value::String(text)) => text,
        other => panic!("{key} is {other:?}"),
    }
}

/// Takes the next dead letter, and returns its description.
async fn assert_dead_letter(client: &mut Client, body: &str, reason: &str) -> String {
    let letter = &client.take(DEAD_LETTERS, 1).await[0];
    assert_eq!(text(letter), body);
    assert_eq!(annotation(letter, "x-opt-dead-letter-reason"), reason);
    let description = annotation(letter, "x-opt-dead-letter-description");
    assert!(!description.is_empty());
    description.to_owned()
}

#[tokio::test]
async fn message_is_dead_lettered_after_max_deliveries_failures() {
    let node = Node::with_config("[[queue]]\nname = 'orders'\nmax_deliveries = 3");
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["poison"]).await;
    let mut receiver = client.receiver("orders", 3).await;
    for failures in 0..3 {
        let delivery = receive(&mut receiver).await;
        assert_eq!(delivery.message().header.as_ref().map_or(0, |header| header.delivery_count), failures);
        receiver.modify(&delivery, FAILED).await.unwrap();
    }
    assert_dead_letter(&mut client, "poison", "delivery-limit").await;
    assert!(client.take_all("orders").await.is_empty());
}

#[tokio::test]
async fn releases_do_not_count_towards_max_deliveries() {
    let node = Node::with_config("[[queue]]\nname = 'orders'\nmax_deliveries = 1");
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["patient"]).await;
    let mut receiver = client.receiver("orders", 3).await;
    for _ in 0..3 {
        let delivery = receive(&mut receiver).await;
        receiver.release(&delivery).await.unwrap();
    }
    assert_eq!(text(&client.take("orders", 1).await[0]), "patient");
}

#[tokio::test]
async fn rejected_message_keeps_the_consumers_description_across_a_crash() {
    let mut node = Node::start();
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["malformed"]).await;
    let mut receiver = client.receiver("orders", 1).await;
    let delivery = receive(&mut receiver).await;
    let error = Error::new(AmqpError::DecodeError, Some("no customer id".to_owned()), None);
    receiver.reject(&delivery, error).await.unwrap();
    // The node answers a close only once the settlements before it are synced.
    receiver.close().await.unwrap();
    client.session.end().await.unwrap();
    client.connection.close().await.unwrap();

    node.crash_and_restart();
    let mut client = Client::connect(&node).await;
    let description = assert_dead_letter(&mut client, "malformed", "rejected").await;
    assert!(description.contains("no customer id"), "{description}");
    assert!(client.take_all("orders").await.is_empty());
}

#[tokio::test]
async fn queues_ttl_dead_letters_a_message_that_nobody_asks_for() {
    let node = Node::with_config("[[queue]]\nname = 'orders'\nttl = '1s'\ndead_letter_expired = true");
    let mut client = Client::connect(&node).await;
    let sent = std::time::Instant::now();
    client.fill("orders", &["stale"]).await;
    assert_dead_letter(&mut client, "stale", "expired").await;
    assert!(sent.elapsed().as_millis() >= 990, "expired after {:?}", sent.elapsed());
}

#[tokio::test]
async fn expired_message_is_dropped_unless_dead_letter_expired_is_set() {
    let node = Node::start();
    let mut client = Client::connect(&node).await;
    let mut sender = client.sender("orders").await;
    let header = Header { ttl: Some(1), ..Header::default() };
    send_accepted(&mut sender, Message::builder().header(header).value("stale").build()).await;
    tokio::time::sleep(std::time::Duration::from_millis(20)).await; // outlives the ttl

    // Had it been dead-lettered, it would be ahead of this one.
    client.fill("orders", &["fresh"]).await;
    let mut receiver = client.receiver("orders", 1).await;
    let delivery = receive(&mut receiver).await;
    assert_eq!(text(&delivery), "fresh");
    receiver.reject(&delivery, None).await.unwrap();
    assert_eq!(text(&client.take(DEAD_LETTERS, 1).await[0]), "fresh");
}
