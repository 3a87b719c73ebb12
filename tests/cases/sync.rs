//! Accepted means on disk. `kill -9` cannot show this, because the page cache survives it.

use std::time::Duration;

use amqp10_tests::{Client, Node, SyncFaults, receive, soon, text};
use fe2o3_amqp::link::SendError;
use fe2o3_amqp::types::messaging::{Header, Message, Outcome};
use fe2o3_amqp::types::primitives::Value;
use fe2o3_amqp::{Receiver, Session};
use tokio::task::JoinHandle;
use tokio::time::timeout;

const BODY: &str = "the message whose sync is held";
const IDLE_TIME_OUT_MS: u32 = 2000;

/// A message for `orders` that is written but not synced, with a consumer waiting for it.
struct HeldSend {
    outcome: JoinHandle<Result<Outcome, SendError>>,
    receiver: Receiver,
    producer: Client,
    consumer: Client,
    node: Node,
    faults: SyncFaults,
}

impl HeldSend {
    async fn start(durable: bool) -> Self {
        let faults = SyncFaults::compile();
        let node = Node::with_faults(&faults);
        let mut producer = Client::with_idle_time_out(&node, IDLE_TIME_OUT_MS).await;
        let mut consumer = Client::with_idle_time_out(&node, IDLE_TIME_OUT_MS).await;
        let mut sender = producer.sender("orders").await;
        let receiver = consumer.receiver("orders", 1).await;
        // Once this is accepted all earlier work is synced, so the next sync is the message's.
        producer.fill("earlier", &["accepted earlier"]).await;

        faults.hold();
        let message = Message::builder().header(Header { durable, ..Header::default() }).value(BODY).build();
        let outcome = tokio::spawn(async move { sender.send(message).await });
        let file = faults.held_file();
        assert!(
            file.windows(BODY.len()).any(|bytes| bytes == BODY.as_bytes()),
            "the sync is not the message's"
        );
        Self { outcome, receiver, producer, consumer, node, faults }
    }
}

async fn assert_nothing_happens_until_the_sync(durable: bool) {
    let mut held = HeldSend::start(durable).await;

    // Longer than the idle time-out, so that without heartbeats both connections would end.
    let quiet = Duration::from_millis(u64::from(IDLE_TIME_OUT_MS) * 2);
    let early = timeout(quiet, held.receiver.recv::<Value>()).await;
    assert!(early.is_err(), "before the sync, the consumer got {early:?}");
    assert!(!held.outcome.is_finished(), "before the sync, the producer got {:?}", held.outcome.await);
    for client in [&mut held.producer, &mut held.consumer] {
        soon("begin", Session::begin(&mut client.connection)).await.expect("the connection still answers");
    }

    held.faults.release();
    let outcome = soon("the outcome", held.outcome).await.expect("the sending task");
    assert!(matches!(outcome, Ok(Outcome::Accepted(_))), "got {outcome:?}");
    assert_eq!(text(&receive(&mut held.receiver).await), BODY);
}

#[tokio::test(flavor = "multi_thread")]
async fn acceptance_and_delivery_wait_for_the_sync_while_heartbeats_go_on() {
    assert_nothing_happens_until_the_sync(true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn message_that_is_not_marked_durable_waits_for_the_sync_too() {
    assert_nothing_happens_until_the_sync(false).await;
}

async fn assert_failure_stops_the_node(fail: fn(&SyncFaults)) {
    let mut held = HeldSend::start(true).await;
    fail(&held.faults);
    held.faults.release();

    let delivery = soon("the link to end", held.receiver.recv::<Value>()).await;
    assert!(delivery.is_err(), "after a failed sync, the consumer got {delivery:?}");
    for client in [&mut held.producer, &mut held.consumer] {
        assert!(client.close_error().await.description.is_some());
    }
    let status = held.node.exit_status();
    assert!(status.code().is_some_and(|code| code != 0), "{status}");
    // The message may or may not be on disk, so any outcome could be a lie. fe2o3-amqp may wait for one
    // for ever, but it has read the close, and so everything before it.
    let outcome = timeout(Duration::from_millis(200), held.outcome).await;
    assert!(!matches!(outcome, Ok(Ok(Ok(_)))), "after a failed sync, the producer got {outcome:?}");
    let log = held.node.log();
    assert!(log.contains("Input/output error") && !log.contains("panicked"), "the cause is not named");

    held.faults.mend();
    held.node.crash_and_restart();
    assert_eq!(Client::connect(&held.node).await.take_all("earlier").await, ["accepted earlier"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn failed_sync_gives_no_outcome_and_stops_the_node() {
    assert_failure_stops_the_node(SyncFaults::fail_all).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn failed_sync_is_not_made_good_by_a_later_one_that_passes() {
    assert_failure_stops_the_node(SyncFaults::fail_once).await;
}
