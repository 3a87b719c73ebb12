//! Nodes inside the test's own process.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use amqp10_node::{Builder, Error, Node};
use amqp10_tests::{Client, soon, text};
use fe2o3_amqp::types::definitions::ConnectionError;
use fe2o3_amqp::{Connection, Session};

async fn connect(node: &Node) -> Client {
    let mut connection = soon("open", Connection::open("test", node.url())).await.expect("open");
    let session = soon("begin", Session::begin(&mut connection)).await.expect("begin");
    Client { session, connection }
}

fn host_port(url: &str) -> &str {
    url.split_once("://").expect("a URL").1
}

fn get(node: &Node, path: &str) -> String {
    let address = host_port(node.http_url().expect("HTTP is on"));
    let (mut socket, mut response) = (TcpStream::connect(address).expect("connect"), String::new());
    write!(socket, "GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").expect("write");
    socket.read_to_string(&mut response).expect("read");
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    response
}

fn refusal(builder: Builder) -> String {
    builder.start().expect_err("it must not start").to_string()
}

#[test]
fn default_node_needs_no_runtime_and_has_no_http() {
    let node = Node::start().expect("start");
    assert!(node.url().starts_with("amqp://127.0.0.1:"), "{}", node.url());
    assert_eq!(node.http_url(), None);
    let mut socket = TcpStream::connect(host_port(node.url())).expect("connect");
    let mut header = *b"AMQP\0\x01\0\0";
    socket.write_all(&header).expect("write");
    socket.read_exact(&mut header).expect("read");
    assert_eq!(&header, b"AMQP\0\x01\0\0");
    drop(socket);
    node.stop().expect("stop");
}

#[tokio::test(flavor = "multi_thread")]
async fn one_node_pushes_to_another() {
    let office = Node::start().expect("start");
    let peer =
        format!("name = 'hq'\nurl = '{}'\npush = [{{ from = 'outbox', to = 'orders' }}]", office.url());
    let shop = Node::builder().config(format!("name = 'shop'\n[[peer]]\n{peer}")).start().expect("start");
    connect(&shop).await.fill("outbox", &["one", "two", "three"]).await;
    let taken = connect(&office).await.take("orders", 3).await;
    assert_eq!(taken.iter().map(text).collect::<Vec<_>>(), ["one", "two", "three"]);
    office.stop().expect("stop");
    shop.stop().expect("stop");
}

#[tokio::test]
async fn dropped_node_says_farewell_and_restarts_with_its_messages() {
    let folder = tempfile::tempdir().expect("a folder");
    let builder = Node::builder().data_dir(folder.path().join("data"));
    let node = builder.clone().start().expect("start");
    assert_eq!(node.data_dir(), folder.path().join("data"));
    let mut client = connect(&node).await;
    client.fill("orders", &["kept"]).await;
    let complaint = refusal(builder.clone());
    assert!(complaint.contains("in use"), "{complaint}");
    drop(node);
    assert_eq!(client.close_error().await.condition, ConnectionError::ConnectionForced.into());

    let node = builder.start().expect("restart");
    assert_eq!(connect(&node).await.take_all("orders").await, ["kept"]);
}

#[tokio::test]
async fn each_node_counts_its_own_traffic() {
    let [busy, idle] = [(); 2].map(|()| Node::builder().http("127.0.0.1:0").start().expect("start"));
    connect(&busy).await.fill("orders", &["one", "two"]).await;
    for (node, count) in [(&busy, 2), (&idle, 0)] {
        let metrics = get(node, "/metrics");
        assert!(metrics.contains(&format!("\namqp10_node_published_total {count}\n")), "{metrics}");
    }
}

#[test]
fn bad_config_names_its_line() {
    let toml = "[[queue]]\nname = 'orders'\nmax_lenght = 3";
    let complaint = refusal(Node::builder().config(toml));
    assert!(complaint.starts_with("<config>:3: ") && complaint.contains("max_lenght"), "{complaint}");

    let file = tempfile::NamedTempFile::new().expect("a file");
    fs::write(&file, toml).expect("write");
    let complaint = refusal(Node::builder().config_file(file.path()));
    assert!(complaint.starts_with(&format!("{}:3: ", file.path().display())), "{complaint}");
}

#[test]
fn bad_address_is_named() {
    let holder = TcpListener::bind("127.0.0.1:0").expect("bind");
    let taken = holder.local_addr().expect("its address").to_string();
    for (builder, want) in [
        (Node::builder().listen("5672"), "AMQP: \"5672\" lacks a host".to_owned()),
        (Node::builder().listen(&taken), format!("AMQP on {taken}")),
        (Node::builder().http(&taken), format!("HTTP on {taken}")),
        (Node::builder().config(format!("[[listener]]\naddress = '{taken}'")), format!("AMQP on {taken}")),
        (Node::builder().listen("0.0.0.0:0"), "add a [[user]] to the config".to_owned()),
    ] {
        let complaint = refusal(builder);
        assert!(complaint.contains(&want), "{complaint}");
    }
}

#[test]
fn stop_reports_a_directory_that_it_cannot_remove() {
    let node = Node::start().expect("start");
    let folder = tempfile::tempdir().expect("a folder");
    fs::rename(node.data_dir(), folder.path().join("moved")).expect("move");
    let complaint = node.stop().expect_err("the directory has gone").to_string();
    assert!(complaint.contains("amqp10-"), "{complaint}");
}

#[test]
fn types_cross_threads_and_print_no_secret() {
    fn printed<T: std::fmt::Debug + Send + Sync + 'static>(value: T) -> String {
        format!("{value:?}")
    }
    let builder = Node::builder().config("[[user]]\nname = 'ann'\npassword = 'open sesame'");
    assert!(!printed(builder.clone()).contains("sesame"));
    let node: Result<Node, Error> = builder.start();
    let node = printed(node);
    assert!(node.starts_with("Ok(") && !node.contains("sesame"), "{node}");
}
