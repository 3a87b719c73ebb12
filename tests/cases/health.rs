//! The HTTP probes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use amqp10_tests::Node;

fn status_of(node: &Node, path: &str) -> String {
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
fn node_that_listens_is_healthy_and_ready() {
    let node = Node::start();
    for (path, status) in [("/healthz", "200"), ("/readyz", "200"), ("/no-such-page", "404")] {
        assert_eq!(status_of(&node, path), status, "{path}");
    }
}
