use amqp10_codec::Value;

use super::*;
use crate::config::{Config, Files};

fn load(files: &[&str]) -> Result<Definitions, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..files.len()).map(|index| folder.path().join(format!("{index}.json"))).collect();
    paths.iter().zip(files).for_each(|(path, text)| std::fs::write(path, text).unwrap());
    let config = Config::load(Files { rabbitmq: &paths, ..Files::default() });
    config.map(|config| config.rabbitmq).map_err(|error| error.to_string())
}

#[test]
fn a_queue_has_its_own_type_or_that_of_its_vhost() {
    let file = r#"{"vhosts": [{"name": "v", "limits": [], "metadata": {"default_queue_type": "quorum"}}],
        "queues": [{"vhost": "v", "name": "plain"}, {"vhost": "v", "name": "old", "type": "rabbit_stream_queue"},
            {"vhost": "v", "name": "own", "arguments": {"x-queue-type": "classic"}}]}"#;
    let definitions = load(&[file]).unwrap();
    for (name, kind) in [("plain", "quorum"), ("old", "stream"), ("own", "classic")] {
        let (queue, _) = &definitions.hosts["v"].queues[name];
        assert_eq!(queue.arguments.get("x-queue-type"), Some(&Value::from(kind)));
    }
}

#[test]
fn the_export_of_one_vhost_goes_to_that_vhost() {
    let entries = r#""queues": [{"name": "q", "arguments": []}],
        "policies": [{"name": "p", "pattern": "", "definition": {"max-length": 1}}]"#;
    let named = format!(r#"{{"original_vhost_name": "shop", "limits": {{}}, {entries}}}"#);
    for (file, name) in [(named, "shop"), (format!("{{{entries}}}"), "/")] {
        let host = &load(&[&file]).unwrap().hosts[name];
        assert!(host.is_declared && host.queues.contains_key("q") && host.policies.contains_key("p"));
    }
}

#[test]
fn files_may_repeat_an_entry_but_not_contradict_it() {
    let queue =
        |arguments| format!("{{\"queues\": [\n{{\"name\": \"q\", \"arguments\": {{{arguments}}}}}]}}");
    let first = queue(r#""x-max-length": 1, "x-expires": 9"#);
    assert!(load(&[&first, &queue(r#""x-expires": 9, "x-max-length": 1"#)]).is_ok());
    let said = load(&[&first, &queue(r#""x-max-length": 2"#)]).err().unwrap();
    assert!(said.contains("1.json:2: ") && said.ends_with("0.json:2"), "{said}");
}

#[test]
fn a_bad_entry_gets_its_line_and_the_cause() {
    let long_key = format!(
        r#""source": "x", "destination": "q", "destination_type": "queue", "routing_key": "{}""#,
        "k".repeat(2000)
    );
    let cases = [
        ("queues", r#""name": "q" "durable": true"#, "not valid JSON"),
        ("queues", r#""durable": true"#, "`name` is missing"),
        ("queues", r#""name": "$q""#, "reserved"),
        ("queues", r#""name": "q", "durable": "maybe""#, "expected true or false"),
        ("queues", r#""name": "q", "type": "lazy""#, "classic, quorum or stream"),
        (
            "queues",
            r#""name": "q", "type": "stream", "arguments": {"x-queue-type": "quorum"}"#,
            "but x-queue",
        ),
        ("queues", r#""name": "q", "arguments": {"x-message-ttl": -1}"#, "x-message-ttl"),
        ("queues", r#""name": "q", "arguments": {"a": 1, "a": 2}"#, "given twice"),
        ("queues", r#""name": "q", "arguments": {"a": [[[[[[[[1]]]]]]]]}"#, "levels"),
        ("queues", r#""name": "q", "arguments": [1]"#, "expected an object"),
        ("exchanges", r#""name": "x""#, "`type` is missing"),
        ("exchanges", r#""name": "x", "type": "x-delayed-message""#, "x-delayed-message"),
        ("bindings", r#""destination": "q", "destination_type": "queue""#, "`source` is missing"),
        ("bindings", r#""source": "x", "destination": "q", "destination_type": "q""#, "queue or exchange"),
        ("bindings", &long_key, "bytes"),
        ("policies", r#""name": "p", "definition": {"max-length": 1}"#, "`pattern` is missing"),
        ("policies", r#""name": "p", "pattern": "(", "definition": {"max-length": 1}"#, "pattern"),
        ("policies", r#""name": "p", "pattern": "a", "definition": {"max-length": "x"}"#, "max-length"),
        ("policies", r#""name": "p", "pattern": "a""#, "`definition` is missing"),
        ("vhosts", r#""name": "v", "default_queue_type": "fast""#, "classic, quorum or stream"),
    ];
    for (section, entry, words) in cases {
        let said = load(&[&format!("{{\"{section}\": [\n\n{{{entry}}}]}}")]).err().expect(entry);
        assert!(said.contains("0.json:3: ") && said.contains(words), "{said}");
    }
}

#[test]
fn other_json_is_not_taken_for_definitions() {
    let said = load(&[r#"{"error": "not_authorised"}"#]).err().unwrap();
    assert!(said.contains("not RabbitMQ's definitions"), "{said}");
}
