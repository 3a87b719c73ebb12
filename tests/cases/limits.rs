//! Which queues may exist, how much they hold, and how large a message may be.

use amqp10_tests::{Client, Node, send_accepted, soon, text};
use fe2o3_amqp::link::{ReceiverAttachError, SenderAttachError};
use fe2o3_amqp::types::definitions::AmqpError;
use fe2o3_amqp::types::messaging::{Body, Message, Outcome, Rejected};
use fe2o3_amqp::types::primitives::Binary;
use fe2o3_amqp::{Receiver, Sender};

/// Each admits two of the `bodies`, whatever a message's overhead counts for, and not three.
const LIMITS: [&str; 2] = ["max_length = 2", "max_bytes = 25000"];

fn bodies() -> [String; 4] {
    ["a", "b", "c", "d"].map(|letter| letter.repeat(10_000))
}

fn limited_node(limit: &str, overflow: &str) -> Node {
    Node::with_config(&format!("[[queue]]\nname = 'orders'\n{limit}\noverflow = '{overflow}'"))
}

/// Takes `count` of the `bodies`, and returns their letters.
async fn take_letters(client: &mut Client, count: u32) -> String {
    client.take("orders", count).await.iter().map(|delivery| &text(delivery)[..1]).collect()
}

async fn assert_full(client: &mut Client, body: &str) {
    let mut sender = client.sender("orders").await;
    match soon("an outcome", sender.send(body)).await {
        Ok(Outcome::Rejected(Rejected { error: Some(error) })) => {
            assert_eq!(error.condition, AmqpError::ResourceLimitExceeded.into());
        }
        other => panic!("expected a rejection, got {other:?}"),
    }
    sender.close().await.expect("the link outlives a rejection");
}

#[tokio::test]
async fn full_queue_rejects_until_there_is_room_even_after_a_crash() {
    let [a, b, c, d] = &bodies();
    for limit in LIMITS {
        let mut node = limited_node(limit, "reject");
        let mut client = Client::connect(&node).await;
        client.fill("orders", &[a, b]).await;
        assert_full(&mut client, c).await;

        node.crash_and_restart();
        let mut client = Client::connect(&node).await;
        assert_full(&mut client, c).await;
        assert_eq!(take_letters(&mut client, 1).await, "a", "{limit}");
        client.fill("orders", &[d]).await;
        assert_eq!(take_letters(&mut client, 2).await, "bd", "{limit}");
    }
}

#[tokio::test]
async fn full_queue_drops_its_oldest_for_good() {
    for limit in LIMITS {
        let mut node = limited_node(limit, "drop-oldest");
        Client::connect(&node).await.fill("orders", &bodies()).await;
        node.crash_and_restart();
        let mut client = Client::connect(&node).await;
        assert_eq!(take_letters(&mut client, 2).await, "cd", "{limit}");
        assert!(client.take_all("orders").await.is_empty(), "{limit}");
    }
}

#[tokio::test]
async fn without_auto_create_only_declared_queues_are_found() {
    let node = Node::with_config("auto_create = false\n[[queue]]\nname = 'orders'");
    let mut client = Client::connect(&node).await;
    let not_found = AmqpError::NotFound.into();
    match soon("attach", Sender::attach(&mut client.session, "out", "absent")).await {
        Err(SenderAttachError::RemoteClosedWithError(error)) => assert_eq!(error.condition, not_found),
        other => panic!("expected a refusal, got {other:?}"),
    }
    // fe2o3-amqp detaches a refused link twice, and the second time can hit the session's next link.
    let mut client = Client::connect(&node).await;
    match soon("attach", Receiver::attach(&mut client.session, "in", "absent")).await {
        Err(ReceiverAttachError::RemoteClosedWithError(error)) => assert_eq!(error.condition, not_found),
        other => panic!("expected a refusal, got {other:?}"),
    }
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["declared"]).await;
    assert_eq!(client.take_all("orders").await, ["declared"]);
}

#[tokio::test]
async fn message_of_100_mb_is_intact_after_a_crash() {
    // No two words are alike, so a lost, repeated or swapped piece shows.
    let body: Vec<u8> =
        (0..12_500_000u64).flat_map(|word| word.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes()).collect();
    let mut node = Node::start();
    let mut client = Client::connect(&node).await;
    let mut sender = client.sender("orders").await;
    send_accepted(&mut sender, Message::builder().data(Binary::from(body.clone())).build()).await;
    send_accepted(&mut sender, "behind it").await;

    node.crash_and_restart();
    let taken = Client::connect(&node).await.take("orders", 2).await;
    // Not `assert_eq!`, which would print both.
    assert!(matches!(taken[0].body(), Body::Data(data) if data.len() == 1 && data[0].0 == body));
    assert_eq!(text(&taken[1]), "behind it");
}
