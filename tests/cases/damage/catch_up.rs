//! Damage in the part of a leader's log that only another member needs.

use std::fs;
use std::net::TcpListener;
use std::ops::Range;
use std::path::{Path, PathBuf};

use amqp10_tests::{Node, files_under, free_port, member_config, wait_until};

use super::harm::Harm;
use crate::health::status_of;

/// Also holds the third member's port, so that no other test gets the calls for it.
fn configs() -> ([String; 3], TcpListener) {
    let ports = [(); 3].map(|()| free_port());
    let configs = [0, 1, 2].map(|index| member_config(index, &ports));
    let [_, _, third] = ports;
    (configs, third)
}

fn start(folder: &Path, configs: &[String; 3], members: Range<usize>) -> Vec<Node> {
    members
        .map(|index| Node::on(&folder.join(index.to_string()), &configs[index], &[]).expect("start"))
        .collect()
}

fn await_service(nodes: &[Node]) {
    wait_until("all to serve", || nodes.iter().all(|node| status_of(node, "/readyz") == "200").then_some(()));
}

fn stop(nodes: Vec<Node>) {
    nodes.iter().for_each(Node::terminate);
    nodes.into_iter().for_each(|mut node| assert!(node.exit_status().success()));
}

/// Returns the table.
fn flip_in_the_log(data_dir: &Path, texts: [&str; 2]) -> PathBuf {
    let files = files_under(&data_dir.join("raft")).into_iter().map(|name| data_dir.join("raft").join(name));
    let find = |file: &Path, text: &str| {
        fs::read(file).ok()?.windows(text.len()).position(|it| it == text.as_bytes())
    };
    let mut tables = files.filter(|file| file.extension().is_some_and(|it| it == "sst"));
    let table = tables.find(|table| find(table, texts[0]).is_some()).expect("a table with the first");
    texts.iter().for_each(|text| Harm::Flip(8 * find(&table, text).expect("both")).apply(&table));
    table
}

#[test]
fn leader_names_a_damaged_table_that_a_follower_needs() {
    const MISSED: [&str; 2] = ["the first that the third member missed", "the last that it missed"];
    let folder = tempfile::tempdir().expect("a folder");
    let founding = configs().0;
    let nodes = start(folder.path(), &founding, 0..3);
    await_service(&nodes);
    stop(nodes);

    let (without_third, _silent_port) = configs();
    let nodes = start(folder.path(), &without_third, 0..2);
    await_service(&nodes);
    // A leader reads one page of 2 MiB ahead, perhaps before the damage. That cannot hold both.
    for body in [MISSED[0], &"-".repeat(2_200_000), MISSED[1]] {
        wait_until("a send", || nodes[0].command(&["send", "orders"], body).status.success().then_some(()));
    }
    stop(nodes);

    // This start moves the entries to a table. It would find damage that came before it.
    let (configs, silent_port) = configs();
    let mut nodes = start(folder.path(), &configs, 0..2);
    await_service(&nodes);
    let tables = ["0", "1"].map(|member| flip_in_the_log(&folder.path().join(member), MISSED));
    drop(silent_port);
    let follower = start(folder.path(), &configs, 2..3);
    let leader = wait_until("an error that names the table", || {
        let names_it =
            |line: &str, table: &Path| line.starts_with("error") && line.contains(&*table.to_string_lossy());
        (0..2).find(|index| nodes[*index].log().lines().any(|line| names_it(line, &tables[*index])))
    });
    assert_eq!(nodes[leader].exit_status().code(), Some(1));
    assert!(!nodes[leader].log().contains("panicked"));

    stop(follower);
    for file in files_under(&folder.path().join("2")) {
        let bytes = fs::read(folder.path().join("2").join(&file)).expect("read");
        let has_flipped =
            |text: &[u8]| bytes.windows(text.len()).any(|it| it[1..] == text[1..] && it[0] != text[0]);
        assert!(!MISSED.iter().any(|text| has_flipped(text.as_bytes())), "{file:?} took the damage");
    }
}
