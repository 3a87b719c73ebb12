//! `amqp10 send` and `amqp10 receive`.

use amqp10_tests::{Client, Finished, Node, amqp10, run, send_accepted};
use fe2o3_amqp::types::messaging::Message;
use fe2o3_amqp::types::primitives::Binary;

fn attempt(node: &Node, words: &[&str], input: &str) -> Finished {
    run(amqp10().args(words).args(["--url", &node.url()]), input)
}

/// The standard output of a command that must succeed.
fn output(node: &Node, words: &[&str], input: &str) -> String {
    let done = attempt(node, words, input);
    assert!(done.status.success(), "{done:?}");
    done.stdout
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
    ] {
        let done = attempt(&node, words, "");
        assert!(!done.status.success() && done.stderr.contains(condition), "{words:?}: {done:?}");
    }
}

#[test]
fn help_names_each_commands_flags() {
    for (command, flags) in [
        (
            "serve",
            &["--data-dir", "--listen", "--http", "--config", "--allow-anonymous", "AMQP10_DATA_DIR"][..],
        ),
        ("send", &["ADDRESS", "BODY", "--url"]),
        ("receive", &["ADDRESS", "--count", "--url"]),
    ] {
        let done = run(amqp10().args([command, "--help"]), "");
        assert!(done.status.success() && flags.iter().all(|flag| done.stdout.contains(flag)), "{done:?}");
    }
}
