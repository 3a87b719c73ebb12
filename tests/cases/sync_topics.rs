//! A commit and a durable subscription are confirmed only once they are on disk.

use std::time::Duration;

use amqp10_tests::{Client, Node, SyncFaults, receive, soon, text};
use fe2o3_amqp::transaction::{
    Controller, Transaction, TransactionDischarge, TransactionPosting, TransactionRetirement,
};
use fe2o3_amqp::types::messaging::{Source, TerminusDurability, TerminusExpiryPolicy};
use fe2o3_amqp::types::primitives::Value;
use fe2o3_amqp::{Receiver, Session};
use tokio::time::timeout;

/// How long to watch for something that must not happen.
const QUIET: Duration = Duration::from_millis(500);
const FOR_QUEUE: &str = "posted to the queue";
const FOR_TOPIC: &str = "posted to the topic";

/// Waits until a sync is held, which must be that of a file with all of `texts`.
fn assert_held_sync_covers(faults: &SyncFaults, texts: &[&str]) {
    let file = faults.held_file();
    for text in texts {
        assert!(
            file.windows(text.len()).any(|bytes| bytes == text.as_bytes()),
            "{text:?} is not in the sync"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn commit_is_answered_and_seen_only_after_one_sync_of_all_its_messages() {
    let faults = SyncFaults::compile();
    let node = Node::with_faults(&faults);
    let (mut client, mut watcher) = (Client::connect(&node).await, Client::connect(&node).await);
    let mut receivers = [
        (watcher.receiver("orders", 1).await, FOR_QUEUE),
        (watcher.receiver("events/Subscriptions/audit", 1).await, FOR_TOPIC),
    ];
    let (mut queue, mut topic) = (client.sender("orders").await, client.sender("topic://events").await);
    let controller =
        soon("attach", Controller::attach(&mut client.session, "control")).await.expect("attach");
    let transaction = soon("declare", Transaction::declare(&controller, None)).await.expect("declare");
    soon("post", transaction.post(&mut queue, FOR_QUEUE)).await.expect("post");
    soon("post", transaction.post(&mut topic, FOR_TOPIC)).await.expect("post");
    // Once this is accepted all earlier work is synced, so the next sync is the commit's.
    client.fill("earlier", &["accepted earlier"]).await;

    faults.hold();
    let mut commit = Box::pin(transaction.commit());
    let early = timeout(QUIET, &mut commit).await;
    assert!(early.is_err(), "before the sync, the commit got {early:?}");
    assert_held_sync_covers(&faults, &[FOR_QUEUE, FOR_TOPIC]);
    for (receiver, _) in &mut receivers {
        let early = timeout(QUIET, receiver.recv::<Value>()).await;
        assert!(early.is_err(), "before the sync, a consumer got {early:?}");
    }
    let early = timeout(Duration::ZERO, &mut commit).await;
    assert!(early.is_err(), "during the sync, the commit got {early:?}");

    faults.release();
    soon("the commit's answer", commit).await.expect("commit");
    for (receiver, body) in &mut receivers {
        assert_eq!(text(&receive(receiver).await), *body);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn commit_that_only_retires_waits_for_the_sync_too() {
    let faults = SyncFaults::compile();
    let mut node = Node::with_faults(&faults);
    let mut client = Client::connect(&node).await;
    client.fill("orders", &["retired", "kept"]).await;
    let mut receiver = client.receiver("orders", 1).await;
    let delivery = receive(&mut receiver).await;
    let controller =
        soon("attach", Controller::attach(&mut client.session, "control")).await.expect("attach");
    let transaction = soon("declare", Transaction::declare(&controller, None)).await.expect("declare");
    transaction.accept(&mut receiver, &delivery).await.expect("accept");
    client.fill("earlier", &["accepted earlier"]).await;

    faults.hold();
    let mut commit = Box::pin(transaction.commit());
    let early = timeout(QUIET, &mut commit).await;
    assert!(early.is_err(), "before the sync, the commit got {early:?}");
    faults.held_file();
    let early = timeout(QUIET, &mut commit).await;
    assert!(early.is_err(), "during the sync, the commit got {early:?}");

    faults.release();
    soon("the commit's answer", commit).await.expect("commit");
    node.crash_and_restart();
    assert_eq!(Client::connect(&node).await.take_all("orders").await, ["kept"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn durable_subscription_is_attached_only_after_its_sync() {
    const NAME: &str = "the subscription whose sync is held";
    let faults = SyncFaults::compile();
    let node = Node::with_faults(&faults);
    let mut client = Client::connect(&node).await;
    // The topic is on disk already, so only the subscription can hold the attach back.
    client.fill("topic://events", &["for nobody"]).await;
    let mut session = soon("begin", Session::begin(&mut client.connection)).await.expect("begin");

    faults.hold();
    let source = Source::builder()
        .address("topic://events")
        .durable(TerminusDurability::UnsettledState)
        .expiry_policy(TerminusExpiryPolicy::Never)
        .build();
    let attach = tokio::spawn(async move {
        (Receiver::builder().name(NAME).source(source).attach(&mut session).await, session)
    });
    assert_held_sync_covers(&faults, &[NAME]);
    tokio::time::sleep(QUIET).await;
    assert!(!attach.is_finished(), "the attach was answered before the sync");

    faults.release();
    let (receiver, _session) = soon("the attach", attach).await.expect("the attaching task");
    client.fill("topic://events", &[FOR_TOPIC]).await;
    assert_eq!(text(&receive(&mut receiver.expect("attach")).await), FOR_TOPIC);
}
