//! A node that cannot start says why, once, and exits with a failure.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use amqp10_tests::{Client, Node, amqp10, run};

/// Runs `serve` in `folder`, with `flags` in place of the harmless defaults that they name.
#[track_caller]
fn assert_refused(folder: &Path, flags: &[&str], must_mention: &[&str]) {
    let mut serve = amqp10();
    serve.current_dir(folder).arg("serve").args(flags);
    for (flag, default) in [("--data-dir", "data"), ("--listen", "127.0.0.1:0"), ("--http", "off")] {
        if !flags.contains(&flag) {
            serve.args([flag, default]);
        }
    }
    let done = run(&mut serve, "");
    let said = done.stderr;
    assert!(done.status.code().is_some_and(|code| code != 0), "{}: {said}", done.status);
    assert!(!said.contains("panicked"), "{said}");
    let errors: Vec<_> = said.lines().filter(|line| line.to_lowercase().contains("error")).collect();
    assert_eq!(errors.len(), 1, "expected one error: {said}");
    for words in must_mention {
        assert!(errors[0].contains(words), "{words:?} is not mentioned: {said}");
    }
}

#[test]
fn bad_flags_are_named() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused(folder.path(), &["--data-dri", "data"], &["--data-dri"]);
    assert_refused(folder.path(), &["--listen", "127.0.0.1:99999"], &["127.0.0.1:99999"]);
    assert_refused(folder.path(), &["--config", "absent.toml"], &["absent.toml"]);
}

#[test]
fn config_mistakes_are_named_with_their_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    for (third_line, named) in [
        ("max_deliverys = 5", "max_deliverys"),
        ("overflow = \"drop-newest\"", "drop-newest"),
        ("ttl = \"soon\"", "soon"),
    ] {
        fs::write(folder.path().join("node.toml"), format!("[[queue]]\nname = \"orders\"\n{third_line}\n"))
            .unwrap();
        assert_refused(folder.path(), &["--config", "node.toml"], &["node.toml:3", named]);
    }
}

#[test]
fn port_in_use_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--http"] {
        assert_refused(folder.path(), &[flag, &address], &[&address, "in use"]);
    }
}

#[test]
fn unusable_data_directory_is_named() {
    // A file in the way stops root too, which permissions would not.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plain-file"), "").unwrap();
    for path in ["plain-file", "plain-file/data"] {
        assert_refused(folder.path(), &["--data-dir", path], &[path]);
    }
}

#[test]
fn listening_beyond_loopback_without_users_needs_allow_anonymous() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused(folder.path(), &["--listen", "0.0.0.0:0"], &["0.0.0.0", "--allow-anonymous"]);
}

#[tokio::test]
async fn second_node_on_a_data_directory_is_refused_and_the_first_goes_on() {
    let first = Node::start();
    let mut client = Client::connect(&first).await;
    client.fill("orders", &["before"]).await;
    let folder = tempfile::tempdir().unwrap();
    let data_dir = first.data_dir();
    let data_dir = data_dir.to_str().unwrap();
    assert_refused(folder.path(), &["--data-dir", data_dir], &[data_dir, "another"]);
    assert_eq!(client.take_all("orders").await, ["before"]);
}
