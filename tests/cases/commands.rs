//! `amqp10 send` and `amqp10 receive`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use amqp10_tests::{Client, Finished, Node, amqp10, run, send_accepted, wait_until};
use fe2o3_amqp::types::messaging::Message;
use fe2o3_amqp::types::primitives::Binary;
use rustix::process::{Pid, Signal, kill_process};

fn attempt(node: &Node, words: &[&str], input: &str) -> Finished {
    run(amqp10().args(words).args(["--url", &node.url()]), input)
}

/// The standard output of a command that must succeed.
fn output(node: &Node, words: &[&str], input: &str) -> String {
    let done = attempt(node, words, input);
    assert!(done.status.success(), "{done:?}");
    done.stdout
}

/// Starts a command with a pipe on each of its streams. It ends with the node, at the latest.
fn start(node: &Node, words: &[&str]) -> Child {
    let mut command = amqp10();
    command.args(words).env("AMQP10_URL", node.url());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("start a command")
}

fn exit_code(command: &mut Child) -> Option<i32> {
    wait_until("the command to exit", || command.try_wait().expect("poll a child")).code()
}

fn assert_is_empty(node: &Node, queue: &str) {
    output(node, &["send", queue, "the end"], "");
    assert_eq!(output(node, &["receive", queue, "--count", "1"], ""), "the end\n");
}

#[test]
fn sent_message_is_received_after_a_crash() {
    let mut node = Node::start();
    output(&node, &["send", "orders", "grüße, world"], "");
    node.crash_and_restart();
    assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "grüße, world\n");
}

#[test]
fn each_line_of_input_is_one_message() {
    let node = Node::start();
    let lines: String = (0..5000).map(|number| format!("line {number}\n")).collect();
    output(&node, &["send", "orders"], &lines);
    assert_eq!(output(&node, &["receive", "orders", "--count", "5000"], ""), lines);
}

#[test]
fn receive_takes_its_count_and_leaves_the_rest() {
    let node = Node::start();
    output(&node, &["send", "orders"], "one\ntwo\nno line end");
    assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "one\n");
    assert_eq!(output(&node, &["receive", "orders", "--count", "2"], ""), "two\nno line end\n");
}

#[tokio::test]
async fn receive_prints_the_string_and_data_bodies_of_other_clients() {
    let node = Node::start();
    let mut client = Client::connect(&node).await;
    let mut sender = client.sender("orders").await;
    send_accepted(&mut sender, "string").await;
    send_accepted(&mut sender, Message::builder().data(Binary::from("data")).build()).await;
    assert_eq!(output(&node, &["receive", "orders", "--count", "2"], ""), "string\ndata\n");
}

#[test]
fn refusals_fail_the_command_and_name_the_condition() {
    let node = Node::with_config("auto_create = false\n[[queue]]\nname = 'full'\nmax_length = 1");
    output(&node, &["send", "full", "fits"], "");
    for (words, condition) in [
        (&["send", "full", "does not fit"][..], "amqp:resource-limit-exceeded"),
        (&["send", "absent", "body"], "amqp:not-found"),
        (&["receive", "absent"], "amqp:not-found"),
        (&["send", "", "body"], "<ADDRESS>"),
    ] {
        let done = attempt(&node, words, "");
        assert!(!done.status.success() && done.stderr.contains(condition), "{words:?}: {done:?}");
    }
}

#[test]
fn message_of_many_frames_arrives_whole() {
    let node = Node::start();
    let line = (0..700_000).map(|number| format!("{number} ")).collect::<String>() + "\n";
    output(&node, &["send", "orders"], &line.repeat(2));
    // Not `assert_eq!`, which would print both.
    assert!(output(&node, &["receive", "orders", "--count", "2"], "") == line.repeat(2));
}

#[test]
fn send_that_fails_part_way_says_how_many_were_accepted() {
    let node = Node::with_config("max_message_size = 100\n[[queue]]\nname = 'short'\nmax_length = 2");
    for (address, third, complaint) in [
        ("short", 1, "message 3 was rejected"),
        ("orders", 100, "message 3 has"),
        ("orders", 5000, "line 3 is longer than the limit of 100 bytes"),
    ] {
        let done = attempt(&node, &["send", address], &format!("a\nb\n{}\n", "c".repeat(third)));
        assert_eq!(done.status.code(), Some(1), "{done:?}");
        assert!(
            done.stderr.contains(complaint) && done.stderr.contains("2 messages were accepted"),
            "{done:?}"
        );
    }
}

#[test]
fn line_is_sent_at_once_and_a_waiting_send_fails_when_the_node_stops() {
    let node = Node::start();
    let mut send = start(&node, &["send", "orders"]);
    send.stdin.as_ref().unwrap().write_all(b"first\nunfinis").unwrap();
    assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "first\n");
    node.terminate();
    assert_eq!(exit_code(&mut send), Some(1));
    let mut said = String::new();
    send.stderr.unwrap().read_to_string(&mut said).unwrap();
    assert!(said.contains("amqp:connection:forced"), "{said}");
}

#[test]
fn signal_ends_receive_with_what_it_printed_accepted() {
    let node = Node::start();
    for signal in [Signal::INT, Signal::TERM] {
        output(&node, &["send", "orders", "printed"], "");
        let mut receive = start(&node, &["receive", "orders"]);
        let mut lines = BufReader::new(receive.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "printed");
        kill_process(Pid::from_child(&receive), signal).unwrap();
        assert_eq!(exit_code(&mut receive), Some(0));
        output(&node, &["send", "orders", "later"], "");
        assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "later\n");
    }
}

#[test]
fn message_that_cannot_be_printed_stays_in_its_queue() {
    let node = Node::start();
    let mut receive = start(&node, &["receive", "orders"]);
    drop(receive.stdout.take());
    output(&node, &["send", "orders", "kept"], "");
    assert_eq!(exit_code(&mut receive), Some(0));
    assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "kept\n");
}

#[test]
fn declared_stream_is_fed_once_by_topics_and_forwards_across_restarts() {
    let mut node = Node::with_config(
        r#"
        queue = [{ name = "inbox", forward_to = "log" }]
        topic = [{ name = "events" }, { name = "unwanted" }]

        [[stream]]
        name = "log"
        from = [{ topic = "events" }, { topic = "prices.*" }, { topic = "unwanted", selector = "a = 1" }]
        "#,
    );
    output(&node, &["send", "log", "direct"], "");
    node.crash_and_restart();
    for address in ["events", "unwanted", "topic://prices.gold", "inbox"] {
        output(&node, &["send", address, address], "");
    }
    let replayed = output(&node, &["receive", "log", "--from", "first", "--count", "4"], "");
    assert_eq!(replayed, "direct\nevents\ntopic://prices.gold\ninbox\n");
}

#[test]
fn receive_replays_a_stream_from_a_place() {
    let node = Node::start();
    output(&node, &["send", "stream://log"], "zero\none\ntwo\n");
    for (from, first) in [
        ("first", "zero\n"),
        ("last", "two\n"),
        ("0", "zero\n"),
        ("1", "one\n"),
        ("2001-01-31T09:00:00+02:00", "zero\n"),
        ("1h 30m", "zero\n"),
        ("100years", "zero\n"),
    ] {
        assert_eq!(output(&node, &["receive", "log", "--from", from, "--count", "1"], ""), first, "{from}");
    }
}

#[test]
fn receive_from_the_end_of_a_stream_prints_only_what_comes_later() {
    let node = Node::start();
    for from in ["next", "1000000", "2999-01-31T09:00:00Z", "0s"] {
        output(&node, &["send", "stream://log", "earlier"], "");
        let mut receive = start(&node, &["receive", "log", "--from", from, "--count", "1"]);
        wait_until("a message to follow the attach", || {
            output(&node, &["send", "log", from], "");
            receive.try_wait().unwrap()
        });
        assert_eq!(receive.wait_with_output().unwrap().stdout, format!("{from}\n").as_bytes());
    }
}

#[test]
fn receive_from_a_bad_place_or_from_a_queue_fails_and_takes_nothing() {
    let node = Node::start();
    output(&node, &["send", "orders", "kept"], "");
    for (from, code, complaint) in [
        ("first", 1, "--from needs a stream"),
        ("oldest", 2, "expected first, last, next"),
        ("2026-01-31T09:00:00", 2, "a time such as"),
        ("10M", 2, "minutes"),
    ] {
        let done = attempt(&node, &["receive", "orders", "--from", from], "");
        assert!(done.status.code() == Some(code) && done.stderr.contains(complaint), "{from}: {done:?}");
    }
    assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "kept\n");
}

#[test]
fn group_needs_its_stream_and_is_placed_only_when_new() {
    let node = Node::start();
    let early = attempt(&node, &["receive", "stream://log/groups/audit", "--count", "1"], "");
    assert!(early.status.code() == Some(1) && early.stderr.contains("amqp:not-found"), "{early:?}");
    output(&node, &["send", "stream://log"], "zero\none\n");
    let receive = ["receive", "log/groups/audit", "--from", "last", "--count", "1"];
    assert_eq!(output(&node, &receive, ""), "one\n");
    let again = attempt(&node, &receive, "");
    assert!(again.status.code() == Some(1) && again.stderr.contains("group rewind"), "{again:?}");
}

#[test]
fn bad_json_line_is_named_and_those_before_it_are_counted() {
    let node = Node::start();
    for (bad, complaint) in [
        ("hello", "line 3: expected value at column 1"),
        (r#"{"body": 1} 2"#, "line 3: trailing characters"),
        (r#"{"priority": 300}"#, "line 3: priority: invalid value"),
        (r#"{"id": 1}"#, "unknown field `id`"),
        (r#"{"properties": {"n": {"$int": 1.5}}}"#, "line 3: properties.n: 1.5 is not a valid int"),
    ] {
        let done =
            attempt(&node, &["send", "orders", "--json"], &format!("{{\"body\": [1]}}\n\n{bad}\n{{}}\n"));
        assert_eq!(done.status.code(), Some(1), "{done:?}");
        assert!(
            done.stderr.contains(complaint) && done.stderr.contains("(1 message was accepted)"),
            "{done:?}"
        );
    }
    assert_eq!(output(&node, &["receive", "orders", "--count", "5"], ""), "[1]\n".repeat(5));
    assert_is_empty(&node, "orders");
}

#[test]
fn flags_win_over_the_fields_of_a_json_line() {
    let node = Node::start();
    let line = r#"{"subject": "old", "group_id": "kept", "properties": {"a": 1, "b": 2}}"#;
    output(&node, &["send", "orders", "--json", "--subject", "new", "--property", "b:int=3"], line);
    assert_eq!(
        output(&node, &["receive", "orders", "--json", "--count", "1"], "").trim_end(),
        r#"{"subject":"new","group_id":"kept","durable":true,"properties":{"a":1,"b":{"$int":3}}}"#
    );
}

#[test]
fn bad_flag_or_file_fails_before_anything_is_sent() {
    let node = Node::with_config("max_message_size = 100");
    let folder = tempfile::tempdir().unwrap();
    let [small, large, absent, here] =
        ["small", "large", "absent", "."].map(|name| folder.path().join(name).display().to_string());
    fs::write(&small, "fits").and_then(|()| fs::write(&large, [0; 100])).unwrap();
    for (flags, complaint) in [
        (&["--property", "a"][..], "expected KEY=VALUE"),
        (&["--property", "=a"], "the key is empty"),
        (&["--property", "n:int=five"], "not a valid int"),
        (&["--annotation", "n:itn=5"], "not an AMQP type"),
        (&["--ttl", "50days"], "at most 49 days"),
        (&["--delay", "5"], "a duration such as"),
        (&["body", "--json"], "cannot be used with"),
        (&["--file", &small, &absent], "absent: No such file"),
        (&["--file", &small, &here], "is a directory"),
        (&["--file", &small, &large], "large: it is larger than"),
        (&["--file", "-"], "standard input: it is larger than"),
        (&["--file", "-", "-"], "only once"),
    ] {
        let done = attempt(&node, &[&["send", "orders"], flags].concat(), &"line\n".repeat(50));
        assert!(!done.status.success() && done.stderr.contains(complaint), "{flags:?}: {done:?}");
    }
    assert_is_empty(&node, "orders");
}

#[test]
fn output_directory_gets_a_new_numbered_file_for_each_message() {
    let node = Node::start();
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("new/out");
    let receive = ["receive", "orders", "--output-dir", out.to_str().unwrap(), "--count"];
    let lines = r#"{"message_id": "../escaped", "body": "text"}
        {"body_type": "base64", "body": "/wAK"}
        {"body": "whole"}"#;
    output(&node, &["send", "orders", "--json"], lines);
    assert_eq!(output(&node, &[&receive[..], &["2"]].concat(), ""), "");
    output(&node, &[&receive[..], &["1", "--json"]].concat(), "");

    // A file that appears while the command runs is passed over too.
    let mut running = start(&node, &[&receive[..], &["2"]].concat());
    output(&node, &["send", "orders", "fourth"], "");
    wait_until("the fourth file", || out.join("00000004").exists().then_some(()));
    fs::write(out.join("00000005"), "not ours").unwrap();
    output(&node, &["send", "orders", "sixth"], "");
    assert_eq!(exit_code(&mut running), Some(0));

    let want = [
        ("00000001", &b"text"[..]),
        ("00000002", b"\xff\0\n"),
        ("00000003.json", b"{\"durable\":true,\"body_type\":\"text\",\"body\":\"whole\"}\n"),
        ("00000004", b"fourth"),
        ("00000005", b"not ours"),
        ("00000006", b"sixth"),
    ];
    for (name, contents) in want {
        assert_eq!(fs::read(out.join(name)).unwrap(), contents, "{name}");
    }
    assert_eq!(fs::read_dir(&out).unwrap().count(), want.len());
    assert_is_empty(&node, "orders");
}

#[test]
fn message_that_cannot_be_written_to_a_file_stays_in_its_queue() {
    let node = Node::start();
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let mut receive = start(&node, &["receive", "orders", "--output-dir", out.to_str().unwrap()]);
    output(&node, &["send", "orders", "written"], "");
    wait_until("the first file", || out.join("00000001").exists().then_some(()));
    fs::rename(&out, folder.path().join("elsewhere")).unwrap();
    output(&node, &["send", "orders", "kept"], "");
    assert_eq!(exit_code(&mut receive), Some(1));
    assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "kept\n");
}

#[test]
fn selector_takes_what_matches_and_leaves_the_rest() {
    let node = Node::start();
    for total in ["5", "500"] {
        output(&node, &["send", "orders", total, "--property", &format!("total:int={total}")], "");
    }
    for (selector, complaint) in [("total >", "amqp:invalid-field"), (" ", "it is empty")] {
        let done = attempt(&node, &["receive", "orders", "--selector", selector], "");
        assert!(!done.status.success() && done.stderr.contains(complaint), "{done:?}");
    }
    assert_eq!(
        output(&node, &["receive", "orders", "--selector", "total > 100", "--count", "1"], ""),
        "500\n"
    );
    assert_eq!(output(&node, &["receive", "orders", "--count", "1"], ""), "5\n");
}

#[test]
fn timeout_ends_receive_once_nothing_more_comes() {
    let node = Node::start();
    let lines = "line\n".repeat(1000);
    output(&node, &["send", "orders"], &lines);
    assert_eq!(output(&node, &["receive", "orders", "--timeout", "2s"], ""), lines);
    assert_eq!(output(&node, &["receive", "orders", "--timeout", "1ms", "--count", "1"], ""), "");
}

#[test]
fn url_may_hold_a_password_which_is_never_printed() {
    let node = Node::start();
    let url = format!("amqp://ann:secret@{}", node.address());
    let sent = run(amqp10().args(["send", "orders", "body", "--url", &url]), "");
    assert!(sent.status.success(), "{sent:?}");
    assert!(!node.log().contains("secret"));
    let help = run(amqp10().args(["send", "--help"]).env("AMQP10_URL", &url), "");
    assert!(help.status.success() && !help.stdout.contains("secret"), "{help:?}");
}

#[test]
fn help_names_each_commands_flags() {
    for (command, flags) in [
        (
            "serve",
            &["--data-dir", "--listen", "--http", "--config", "--allow-anonymous", "AMQP10_DATA_DIR"][..],
        ),
        ("send", &["ADDRESS", "BODY", "--url"]),
        ("receive", &["ADDRESS", "--count", "--from", "--url"]),
    ] {
        let done = run(amqp10().args([command, "--help"]), "");
        assert!(done.status.success() && flags.iter().all(|flag| done.stdout.contains(flag)), "{done:?}");
    }
}
