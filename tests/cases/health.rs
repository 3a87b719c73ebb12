//! The HTTP probes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use amqp10_tests::{Client, Node, SyncFaults, wait_until};

pub(crate) fn await_readiness(node: &Node) {
    wait_until("the node to serve", || (status_of(node, "/readyz") == "200").then_some(()));
}

pub(crate) fn status_of(node: &Node, path: &str) -> String {
    let address = node.http_address();
    let mut socket = TcpStream::connect(&address).expect("connect");
    socket.set_read_timeout(Some(Duration::from_secs(60))).expect("set a time-out");
    let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).expect("send the request");
    let mut response = String::new();
    socket.read_to_string(&mut response).expect("read the response");
    response.split(' ').nth(1).expect("a status line").to_owned()
}

#[test]
fn idle_connections_cannot_keep_the_probes_out_or_pile_up() {
    let node = Node::start();
    let address = node.http_address();
    let mut idle: Vec<_> = (0..300).map(|_| TcpStream::connect(&address).unwrap()).collect();
    assert_eq!(status_of(&node, "/healthz"), "200");
    idle.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
    wait_until("the oldest to be closed", || {
        idle.retain_mut(|socket| socket.read(&mut [0]).is_err());
        (idle.len() <= 128).then_some(())
    });
    assert!(!idle.is_empty(), "they were closed by their time-out, not by their number");
}

#[tokio::test(flavor = "multi_thread")]
async fn node_that_is_stopping_is_healthy_but_not_ready() {
    let faults = SyncFaults::compile();
    let mut node = Node::with_faults(&faults);
    let mut client = Client::connect(&node).await;
    let mut sender = client.sender("orders").await;
    // The node cannot finish stopping while this message's sync is held.
    faults.hold();
    tokio::spawn(async move { sender.send("held").await });
    faults.held_file();
    node.terminate();
    wait_until("/readyz to fail", || (status_of(&node, "/readyz") == "503").then_some(()));
    assert_eq!(status_of(&node, "/healthz"), "200");
    faults.release();
    assert_eq!(node.exit_status().code(), Some(0));
}

#[test]
fn node_that_listens_is_healthy_and_ready() {
    let node = Node::start();
    for (path, status) in [("/healthz", "200"), ("/readyz", "200"), ("/no-such-page", "404")] {
        assert_eq!(status_of(&node, path), status, "{path}");
    }
}
