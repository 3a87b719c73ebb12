//! Starts a node in this process, and sends a message through it: `cargo run --example embedded`.

use amqp10_node::Node;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let node = Node::start()?;
    println!("serving {} from {}", node.url(), node.data_dir().display());

    let mut connection = Connection::open("example", node.url()).await?;
    let mut session = Session::begin(&mut connection).await?;

    let mut sender = Sender::attach(&mut session, "sender", "orders").await?;
    sender.send("hello").await?.accepted_or("the message was not accepted")?;
    sender.close().await?;

    let mut receiver = Receiver::attach(&mut session, "receiver", "orders").await?;
    let delivery = receiver.recv::<String>().await?;
    receiver.accept(&delivery).await?;
    println!("received {}", delivery.body());
    receiver.close().await?;

    session.end().await?;
    connection.close().await?;
    Ok(node.stop()?)
}
