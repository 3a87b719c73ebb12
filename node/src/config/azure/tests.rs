use std::time::Duration;

use amqp10_router::{Correlation, FilterSpec, Literal, QueueSettings};

use super::*;
use crate::config::{Config, Files};
use crate::dialect::azure::default_settings;

fn load_both(json: impl AsRef<[u8]>, toml: &str) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let (json_path, toml_path) = (folder.path().join("Config.json"), folder.path().join("node.toml"));
    std::fs::write(&json_path, json).unwrap();
    std::fs::write(&toml_path, toml).unwrap();
    Config::load(Files { toml: Some(&toml_path), azure: Some(&json_path), rabbitmq: &[] })
        .map_err(|error| error.to_string())
}

fn load(json: impl AsRef<[u8]>) -> Vec<Entity> {
    load_both(json, "").unwrap().entities
}

/// `entities` starts on the second line.
fn namespace(entities: &str) -> String {
    format!("{{\"UserConfig\": {{\"Namespaces\": [{{\"Name\": \"ns\",\n{entities}}}]}}}}")
}

fn queue(properties: &str) -> String {
    namespace(&format!(r#""Queues": [{{"Name": "q", "Properties": {{{properties}}}}}]"#))
}

fn rules(rules: &str) -> String {
    namespace(&format!(
        r#""Topics": [{{"Name": "t", "Subscriptions": [{{"Name": "s", "Rules": [{rules}]}}]}}]"#
    ))
}

fn rule(properties: &str) -> String {
    rules(&format!(r#"{{"Name": "r", "Properties": {{{properties}}}}}"#))
}

#[track_caller]
fn assert_refused(json: &str, line: usize, words: &str) {
    let Err(said) = load_both(json, "") else { panic!("no complaint of {words:?}") };
    assert!(said.contains(&format!("Config.json:{line}: ")) && said.contains(words), "{said}");
    assert_eq!(said.lines().count(), 1, "{said}");
}

#[test]
fn every_property_reaches_its_setting() {
    let config = load_both(
        queue(
            r#""LockDuration": "PT5S", "MaxDeliveryCount": 2000, "RequiresSession": true,
            "DefaultMessageTimeToLive": "P14D", "DeadLetteringOnMessageExpiration": true,
            "ForwardTo": "Next", "ForwardDeadLetteredMessagesTo": "sb://ns.example/next",
            "RequiresDuplicateDetection": true, "DuplicateDetectionHistoryTimeWindow": "PT10M""#,
        ),
        "[[topic]]\nname = 'next'",
    )
    .unwrap();
    let settings = QueueSettings {
        lock_duration: Some(Duration::from_secs(5)),
        max_deliveries: Some(2000),
        requires_group: true,
        ttl: Some(Duration::from_secs(14 * 86_400)),
        dead_letter_expired: true,
        forward_to: Some("Next".into()),
        forward_dead_letters_to: Some("next".into()),
        dedupe_window: Some(Duration::from_secs(600)),
        ..default_settings()
    };
    assert_eq!(config.entities[1].settings, settings);
    assert!(!config.policy.auto_create);
}

#[test]
fn unset_properties_have_the_emulators_defaults() {
    let defaults = QueueSettings { max_deliveries: Some(3), ..default_settings() };
    for properties in [
        "",
        r#""ForwardTo": "", "LockDuration": null, "DuplicateDetectionHistoryTimeWindow": "PT1M""#,
        r#""DefaultMessageTimeToLive": "P10675199DT2H48M5.4775807S""#,
    ] {
        assert_eq!(load(queue(properties))[0].settings, defaults, "{properties}");
    }
    let detecting = load(queue(r#""RequiresDuplicateDetection": true"#));
    assert_eq!(detecting[0].settings.dedupe_window, Some(Duration::from_secs(20)));
}

#[test]
fn files_are_read_as_people_save_them() {
    let text = "\u{feff}// dev\r\n{\"userconfig\": {\"NAMESPACES\": [{ /* one */\r\n\"queues\": [{\"name\": \"a//é\",\
        \"properties\": {\"maxDeliveryCount\": \"7\", \"requiresSession\": \"True\",},},],},],},}\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let [Entity { name, settings, .. }] = &load(bytes)[..] else { panic!("expected one queue") };
        assert_eq!(
            (name.as_str(), settings.max_deliveries, settings.requires_group),
            ("a//é", Some(7), true)
        );
    }
}

#[test]
fn rules_keep_their_fields_and_types() {
    let entities = load(rules(
        r#"{"Name": "$default", "Properties": {"FilterType": "sql", "SqlFilter": {"SqlExpression": "a = 1"},
            "Action": {"SqlExpression": "SET b = 2"}}},
        {"Name": "r", "Properties": {"FilterType": "Correlation", "Action": null, "CorrelationFilter": {
            "CorrelationId": "1", "MessageId": 2, "To": "3", "ReplyTo": "4", "Label": "5", "SessionId": "6",
            "ReplyToSessionId": "7", "ContentType": "8", "Properties": {"s": "1", "n": 1, "f": 0.5, "b": true}}}}"#,
    ));
    let [sql, correlation] = &entities[1].rules[..] else { panic!("expected two rules") };
    let spec = FilterSpec::AzureSql { text: "a = 1".into(), parameters: Vec::new() };
    assert_eq!((sql.name.as_str(), sql.filter.as_ref().unwrap().spec()), ("", &spec));
    assert_eq!(sql.action.as_ref().unwrap().spec().text, "SET b = 2");
    let properties = [("s", "1".into()), ("n", 1_i64.into()), ("f", 0.5_f64.into()), ("b", true.into())];
    let fields = Correlation {
        correlation_id: Some("1".into()),
        message_id: Some("2".into()),
        to: Some("3".into()),
        reply_to: Some("4".into()),
        subject: Some("5".into()),
        group_id: Some("6".into()),
        reply_to_group_id: Some("7".into()),
        content_type: Some("8".into()),
        properties: properties.map(|(name, value)| (name.to_owned(), Literal(value))).into(),
    };
    assert_eq!(correlation.filter.as_ref().unwrap().spec(), &FilterSpec::Correlation(Box::new(fields)));
    assert_eq!(correlation.action, None);
}

#[test]
fn mistakes_in_the_layout_are_named() {
    for (json, line, words) in [
        ("// nothing".to_owned(), 1, "the file is empty"),
        ("[]".to_owned(), 1, "expected an object"),
        ("[".repeat(100_000), 1, "nesting"),
        (r#"{"Namespaces": []}"#.to_owned(), 1, "expected one, under `UserConfig`, found 0"),
        (namespace("}, {"), 1, "found 2"),
        (namespace(r#""Queues": [] "Topics": []"#), 2, "not valid JSON"),
        (namespace("“Queues”: []"), 2, "curly quotes"),
        (namespace(r#""Queues": {}"#), 2, "`Queues`: expected a list"),
        (namespace("\"Queues\": [\n\"q\"]"), 3, "`Queues`: expected an object"),
        (namespace("\"Queues\": [],\n\"queues\": []"), 3, "`Queues` is given twice"),
        (namespace(r#""Queues": [{}]"#), 2, "`Name` is missing"),
        (namespace(r#""Queues": [{"Name": "$q"}]"#), 2, "reserved"),
        (namespace("\"Queues\": [{\"Name\": \"q\"}],\n\"Topics\": [{\"Name\": \"Q\"}]"), 3, "declared twice"),
    ] {
        assert_refused(&json, line, words);
    }
}

#[test]
fn bad_properties_are_named_with_their_entity() {
    for (property, words) in [
        (r#""LockDuration": "00:01:00""#, "`LockDuration`: expected an ISO 8601 duration"),
        (r#""LockDuration": "PT0S""#, "`LockDuration`: expected at least a millisecond"),
        (r#""MaxDeliveryCount": 0"#, "`MaxDeliveryCount`: expected a whole number from 1"),
        (r#""RequiresSession": "yes""#, "`RequiresSession`: expected true or false, found \"yes\""),
        (r#""ForwardTo": "gone""#, "it forwards to \"gone\", which is not a declared"),
        (r#""ForwardDeadLetteredMessagesTo": "gone""#, "it forwards to \"gone\""),
        (r#""ForwardTo": "Q""#, "it forwards to itself"),
    ] {
        assert_refused(&queue(&format!("\n{property}")), 3, &format!("queue \"q\": {words}"));
    }
}

#[test]
fn no_bad_rule_comes_to_match_everything() {
    for (properties, words) in [
        ("", "`FilterType` is missing"),
        (r#""FilterType": "SqlFilter""#, "`FilterType`: expected \"Sql\" or \"Correlation\""),
        (r#""FilterType": "Sql", "CorrelationFilter": {"To": "a"}"#, "`SqlExpression` is missing"),
        (r#""FilterType": "Sql", "SqlFilter": "a = 1""#, "`SqlFilter`: expected an object"),
        (
            r#""FilterType": "Correlation", "CorrelationFilter": {"Lable": "a"}"#,
            "`CorrelationFilter` is missing",
        ),
        (r#""FilterType": "Correlation", "CorrelationFilter": {"Properties": {"a": []}}"#, "\"a\": expected"),
        (
            r#""FilterType": "Sql", "SqlFilter": {"SqlExpression": "a = = 1"}"#,
            "`SqlExpression`: at position 5",
        ),
        (
            r#""FilterType": "Sql", "SqlFilter": {"SqlExpression": "1=1"}, "Action": {"SqlExpression": "PUT a"}"#,
            "`SqlExpression`: at position 1",
        ),
    ] {
        assert_refused(
            &rule(properties),
            2,
            &format!(r#"rule "r" of subscription "s" of topic "t": {words}"#),
        );
    }
}

#[test]
fn unknown_keys_are_warned_of() {
    let text = queue(r#""LockDurration": "PT5S", "Colour": 1"#);
    let document = Document::parse(&text).unwrap();
    assert_eq!(read(&document).unwrap()[0].settings.lock_duration, None);
    let [slip, other] = &document.into_warnings()[..] else { panic!("expected two warnings") };
    let advice = "queue \"q\": the unknown key `LockDurration` is ignored; did you mean `LockDuration`?";
    assert_eq!((slip.complaint.as_str(), Some(slip.offset)), (advice, text.find("\"LockDurration")));
    assert!(other.complaint.contains("`Colour` is ignored; the keys are "), "{other:?}");
}

#[test]
fn the_two_files_share_targets_but_no_entity() {
    assert!(load_both(queue(""), "[[queue]]\nname = 'a'\nforward_to = 'q'").is_ok());
    let said = load_both(queue(""), "[[queue]]\nname = 'Q'").err().unwrap();
    assert!(said.ends_with("Config.json:2: queue \"q\": it is declared in the --config file too"), "{said}");
}

#[test]
fn example_in_the_manual_is_valid() {
    let (_, rest) = include_str!("../../../../docs/configuration.md").split_once("```jsonc").unwrap();
    let document = Document::parse(rest.split_once("```").unwrap().0).unwrap();
    assert_eq!(read(&document).unwrap().len(), 3);
    assert!(document.into_warnings().is_empty());
}
