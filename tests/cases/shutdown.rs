//! SIGTERM is an orderly stop.

use amqp10_tests::{Client, Node, receive, text};
use fe2o3_amqp::types::definitions::ConnectionError;

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_forces_connections_closed_and_exits_with_zero() {
    let mut node = Node::start();
    let mut clients = [Client::connect(&node).await, Client::connect(&node).await];
    let _receiver = clients[0].receiver("orders", 1).await;
    node.terminate();
    for client in &mut clients {
        assert_eq!(client.close_error().await.condition, ConnectionError::ConnectionForced.into());
    }
    assert_eq!(node.exit_status().code(), Some(0));
}

#[test]
fn sigterm_does_not_wait_for_a_peer_that_says_nothing() {
    let mut node = Node::start();
    let _silent = std::net::TcpStream::connect(node.address()).unwrap();
    node.terminate();
    assert_eq!(node.exit_status().code(), Some(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_keeps_messages_and_settlements_and_counts_no_failed_delivery() {
    let mut node = Node::start();
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["settled", "unsettled", "waiting"]).await;
    client.take("orders", 1).await;
    let mut receiver = client.receiver("orders", 1).await;
    receive(&mut receiver).await;
    node.terminate();
    assert_eq!(node.exit_status().code(), Some(0));

    node.crash_and_restart();
    let mut client = Client::connect(&node).await;
    let left = client.take("orders", 2).await;
    assert_eq!(left.iter().map(text).collect::<Vec<_>>(), ["unsettled", "waiting"]);
    for delivery in &left {
        assert_eq!(delivery.message().header.as_ref().map_or(0, |header| header.delivery_count), 0);
    }
}
