//! What a node leaves in its process. The test has a process to itself, so that it can count.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpStream;

use amqp10_node::Node;
use amqp10_tests::wait_until;

/// RocksDB's own are one pool for the whole process, and stay.
fn threads() -> usize {
    let tasks = fs::read_dir("/proc/self/task").expect("list threads").flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|name| !name.starts_with("rocksdb")).count()
}

fn open_files() -> usize {
    fs::read_dir("/proc/self/fd").expect("list files").count()
}

/// The standard signals that have handlers. The C library keeps some later ones for its threads.
fn caught_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("read the status");
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).expect("the mask");
    u64::from_str_radix(mask.trim(), 16).expect("hexadecimal") & 0x7fff_ffff
}

#[test]
fn node_leaves_nothing_behind() {
    let signals = caught_signals();
    let first_threads = threads();
    // Tokio and RocksDB each set up a little for the process, once.
    drop(Node::start().expect("start"));
    let files = open_files();
    let endings: [fn(Node); 2] = [drop, |node| node.stop().expect("stop")];
    for end in endings {
        let node = Node::builder().http("127.0.0.1:0").start().expect("start");
        let addresses = [node.url(), node.http_url().expect("HTTP is on")]
            .map(|url| url.split_once("://").expect("a URL").1.to_owned());
        let clients = addresses.each_ref().map(|address| TcpStream::connect(address).expect("connect"));
        let data_dir = node.data_dir().to_owned();
        assert!(data_dir.is_dir() && threads() > first_threads);
        assert_eq!(caught_signals(), signals);
        assert!(!tracing::dispatcher::has_been_set());

        end(node);
        drop(clients);
        assert!(!data_dir.exists());
        assert_eq!(open_files(), files, "a port or a file is still open");
        // The kernel lists a thread for a moment after it has been joined.
        wait_until("the threads to end", || (threads() == first_threads).then_some(()));
    }
}
