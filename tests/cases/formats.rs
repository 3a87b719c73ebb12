//! Data directories of every format so far, which must always open. `interop/write_format_fixture.py` wrote them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use amqp10_tests::{
    Client, Node, call_api, check_store, files_under, lone_member, receive, run, send_accepted, soon, text,
};
use fe2o3_amqp::Receiver;
use fe2o3_amqp::types::messaging::{AmqpValue, ApplicationProperties, Body, Message, Properties, Source};
use fe2o3_amqp::types::primitives::{OrderedMap, Value as Amqp};
use serde_json::{Value, json};
use tempfile::TempDir;

/// The archives of that name, the oldest format first.
fn archives(name: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("formats");
    let archives = files_under(&folder).into_iter().filter(|file| file.ends_with(format!("{name}.tar.gz")));
    let archives: Vec<_> = archives.map(|file| folder.join(file)).collect();
    assert!(!archives.is_empty());
    archives
}

fn unpack(archive: &Path) -> TempDir {
    let folder = tempfile::tempdir().expect("a folder");
    let done = run(Command::new("tar").arg("-xzf").arg(archive).current_dir(folder.path()), "");
    assert!(done.status.success(), "{done:?}");
    folder
}

fn sound_report(folder: &Path) -> Value {
    let checked = check_store(&folder.join("data"));
    assert!(checked.status.success(), "{checked:?}");
    serde_json::from_str(&checked.stdout).expect("a report")
}

fn get(node: &Node, route: &str) -> Value {
    call_api(&node.http_address(), "GET", route).expect("an answer")
}

/// A later API may have more fields.
fn assert_holds(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(key, it)| assert_holds(&found[key], it, &format!("{place} {key}")));
        }
        (Value::Array(found), Value::Array(items)) if found.len() == items.len() => {
            for (at, (found, item)) in found.iter().zip(items).enumerate() {
                assert_holds(found, item, &format!("{place} {at}"));
            }
        }
        _ => assert_eq!(found, expected, "in {place}"),
    }
}

async fn session_state(client: &mut Client, session: &str) -> Amqp {
    const ADDRESS: &str = "sessions/$management";
    let source = Source::builder().address("sessions");
    let source = source.add_to_filter_using_legacy_format("com.microsoft:session-filter", session).build();
    let claim = Receiver::builder().name(format!("claim of {session}")).source(source);
    let _claim = soon("attach", claim.attach(&mut client.session)).await.expect("attach");
    let mut requests = client.sender(ADDRESS).await;
    let replies = Receiver::builder().name(session).source(ADDRESS).target(session);
    let mut replies = soon("attach", replies.attach(&mut client.session)).await.expect("attach");
    let operation = ApplicationProperties::builder().insert("operation", "com.microsoft:get-session-state");
    let request = Message::builder()
        .properties(Properties::builder().message_id(1).reply_to(session).build())
        .application_properties(operation.build())
        .value(OrderedMap::from_iter([("session-id", session)]));
    send_accepted(&mut requests, request.build()).await;
    match receive(&mut replies).await.body() {
        Body::Value(AmqpValue(Amqp::Map(reply))) => reply.get(&Amqp::from("session-state")).cloned(),
        _ => None,
    }
    .expect("a state")
}

/// What the API does not show.
async fn assert_behaviour(node: &Node) {
    let send = |words: &[&str]| assert!(node.command(&[&["send"], words].concat(), "").status.success());
    let mut client = Client::connect(node).await;
    for tag in ["table", "log"] {
        send(&["orders", "a duplicate", "--message-id", &format!("{tag}-4")]);
        let state = session_state(&mut client, tag).await;
        assert_eq!(state, Amqp::Binary(format!("{tag} state").into_bytes().into()));
        assert!(text(&client.take("large", 1).await[0]) == format!("{tag} {}", "large ".repeat(50_000)));
    }
    let by_priority =
        ["table 9", "log 9", "table 8", "log 8", "table 4", "table forwarded", "log 4", "log forwarded"];
    assert_eq!(client.take_all("orders").await, by_priority);
    assert_eq!(client.take("orders", 2).await.iter().map(text).collect::<Vec<_>>(), ["table 1", "log 1"]);

    send(&["/exchanges/to-all/eu.rome", "by pattern"]);
    let unroutable = node.command(&["send", "/exchanges/to-all/us.reno", "by nothing"], "");
    assert!(!unroutable.status.success());
    send(&["/exchanges/by-header", "by header", "--property", "colour=red"]);
    assert_eq!(client.take_all("limited").await, ["table routed", "log routed", "by pattern", "by header"]);
    assert_eq!(get(node, "/queues/capped-later")["settings"]["max_length"], 3, "the stored policy applies");
}

async fn assert_opens(archive: &Path, config: &str) {
    let folder = unpack(archive);
    sound_report(folder.path());
    let expected = fs::read(folder.path().join("contents.json")).expect("read the contents");
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&expected).expect("JSON");
    let start = |variables| {
        let node = Node::on(&folder.path().join("data"), config, variables).expect("start");
        node.await_service();
        assert!(!node.log().contains("WARN"), "{}", node.log());
        node
    };
    let node = start(&[]);
    expected.iter().for_each(|(path, answer)| assert_holds(&get(&node, path), answer, path));
    drop(node);

    let definitions = folder.path().join("definitions.json");
    fs::write(&definitions, json!({"queues": [{"name": "capped-later"}]}).to_string()).expect("write a file");
    let variables = [("AMQP10_RABBITMQ_DEFINITIONS", definitions.into())];
    assert_behaviour(&start(&variables)).await;
    sound_report(folder.path());
}

#[tokio::test]
async fn lone_nodes_directory_of_every_format_opens_with_all_that_it_held() {
    for archive in archives("lone") {
        assert_opens(&archive, "").await;
    }
}

#[tokio::test]
async fn members_directory_of_every_format_opens_with_all_that_it_held() {
    for archive in archives("member") {
        assert_opens(&archive, &lone_member()).await;
    }
}

#[test]
fn newest_fixtures_have_todays_format_and_every_kind_of_record() {
    let [lone, member] = ["lone", "member"].map(|name| unpack(&archives(name).pop().unwrap()));
    let format_of = |data_dir: PathBuf| fs::read_to_string(data_dir.join("format")).unwrap();
    assert_eq!(format_of(lone.path().join("data")), format_of(Node::start().data_dir()));
    let [lone, member] = [lone, member].map(|folder| sound_report(folder.path())["kinds"].take());
    for (kind, count) in lone.as_object().unwrap() {
        let count = if kind == "Bookmark" { &member[kind] } else { count };
        assert!(count.as_u64().unwrap() > 0, "no fixture has a record of the kind {kind}");
    }
}
