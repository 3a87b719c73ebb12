//! An fe2o3-amqp connection and session, with the steps that most tests take.

use std::sync::atomic::{AtomicU32, Ordering};

use fe2o3_amqp::connection::{self, ConnectionHandle};
use fe2o3_amqp::link::delivery::Delivery;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::definitions;
use fe2o3_amqp::types::messaging::{AmqpValue, Body, SerializableBody};
use fe2o3_amqp::types::primitives::Value;
use fe2o3_amqp::{Connection, Receiver, Sendable, Sender, Session};

use crate::{Node, soon};

/// A delivery with a body of any kind.
pub type Received = Delivery<Body<Value>>;

/// One connection, with one session.
pub struct Client {
    /// The session on which the links are attached.
    pub session: SessionHandle<()>,
    /// The connection.
    pub connection: ConnectionHandle<()>,
}

impl Client {
    /// Connects, asking for no heartbeats.
    pub async fn connect(node: &Node) -> Self {
        Self::with_idle_time_out(node, 0).await
    }

    /// Connects, and gives the connection up if the node is ever silent for this long.
    pub async fn with_idle_time_out(node: &Node, milliseconds: u32) -> Self {
        let url = node.url();
        let mut builder =
            Connection::builder().container_id(unique_name()).sasl_profile(SaslProfile::Anonymous);
        if milliseconds > 0 {
            builder = builder.idle_time_out(milliseconds);
        }
        let mut connection = soon("open", builder.open(url.as_str())).await.expect("open");
        let session = soon("begin", Session::begin(&mut connection)).await.expect("begin");
        Self { session, connection }
    }

    /// Attaches a sender.
    pub async fn sender(&mut self, address: &str) -> Sender {
        soon("attach", Sender::attach(&mut self.session, unique_name(), address)).await.expect("attach")
    }

    /// Attaches a receiver that neither renews its credit nor settles by itself.
    pub async fn receiver(&mut self, address: &str, credit: u32) -> Receiver {
        let builder = Receiver::builder().name(unique_name()).source(address).credit_mode(CreditMode::Manual);
        let mut receiver = soon("attach", builder.attach(&mut self.session)).await.expect("attach");
        receiver.set_credit(credit).await.expect("grant credit");
        receiver
    }

    /// Sends strings, each of which must be accepted.
    pub async fn fill(&mut self, address: &str, bodies: &[impl AsRef<str>]) {
        let mut sender = self.sender(address).await;
        for body in bodies {
            send_accepted(&mut sender, body.as_ref()).await;
        }
        soon("detach", sender.close()).await.expect("detach");
    }

    /// Accepts the next `count` messages of an address.
    pub async fn take(&mut self, address: &str, count: u32) -> Vec<Received> {
        let mut receiver = self.receiver(address, count).await;
        let mut taken = Vec::new();
        for _ in 0..count {
            let delivery = receive(&mut receiver).await;
            receiver.accept(&delivery).await.expect("accept");
            taken.push(delivery);
        }
        soon("detach", receiver.close()).await.expect("detach");
        taken
    }

    /// Accepts all the strings in a queue. A marker sent behind them shows where they end.
    pub async fn take_all(&mut self, address: &str) -> Vec<String> {
        let marker = unique_name();
        self.fill(address, &[&marker]).await;
        let mut receiver = self.receiver(address, 1 << 20).await;
        let mut bodies = Vec::new();
        loop {
            let delivery = receive(&mut receiver).await;
            receiver.accept(&delivery).await.expect("accept");
            if text(&delivery) == marker {
                soon("detach", receiver.close()).await.expect("detach");
                return bodies;
            }
            bodies.push(text(&delivery).to_owned());
        }
    }

    /// Waits for the node to close the connection, and returns the error that it gave.
    pub async fn close_error(&mut self) -> definitions::Error {
        match soon("the node's close", self.connection.on_close()).await {
            Err(connection::Error::RemoteClosedWithError(error)) => error,
            other => panic!("expected a close with an error, got {other:?}"),
        }
    }
}

/// Sends a message that must be accepted.
pub async fn send_accepted<T: SerializableBody>(sender: &mut Sender, message: impl Into<Sendable<T>>) {
    let outcome = soon("an outcome", sender.send(message)).await.expect("send");
    assert!(outcome.is_accepted(), "got {outcome:?}");
}

/// The next delivery, unsettled.
pub async fn receive(receiver: &mut Receiver) -> Received {
    soon("a delivery", receiver.recv()).await.expect("receive")
}

/// The body of a message that holds a string.
pub fn text(delivery: &Received) -> &str {
    match delivery.body() {
        Body::Value(AmqpValue(Value::String(text))) => text,
        other => panic!("expected a string, got {other:?}"),
    }
}

/// Equal names would make one client steal another's links.
fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("test-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
