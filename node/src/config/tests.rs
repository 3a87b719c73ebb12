use std::time::Duration;

use amqp10_router::{EntityKind, Filter, IdleLimit, Overflow, QueueSettings, RetryDelay, Rule};

use super::*;

fn load(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("node.toml");
    std::fs::write(&path, bytes).unwrap();
    Config::load(Files { toml: Some(&path), ..Files::default() }).map_err(|error| error.to_string())
}

fn paths_and_settings(config: &Config) -> Vec<(String, QueueSettings)> {
    config.entities.iter().map(|it| (it.address().to_string(), it.settings.clone())).collect()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, line: usize, words: &str) {
    let Err(said) = load(bytes) else { panic!("no complaint of {words:?}") };
    assert!(said.contains(&format!("node.toml:{line}: ")) && said.contains(words), "{said}");
    assert_eq!(said.lines().count(), 1, "{said}");
}

#[test]
fn every_key_reaches_its_setting() {
    let config = load(
        r#"
        auto_create = false
        memory_limit = "1.5 GiB"
        min_free_disk = 0
        max_message_size = "1MB"
        listener = [{ address = "localhost:1" }, { address = "[::1]:0" }]

        [[queue]]
        name = "orders"
        max_deliveries = "unlimited"
        max_length = 100_000
        max_bytes = 4096
        overflow = "drop-oldest"
        ttl = "1h 30m"
        max_priority = 0
        dead_letter = false
        dead_letter_expired = true
        dead_letter_dropped = true
        dedupe_window = "10m"
        lock_timeout = "5m"
        lock_duration = "30s"
        retry_delay = { first = "1s", max = "1m" }
        requires_group = true
        forward_to = "plain"
        forward_dead_letters_to = "events"
        delete_when_idle = "1h"

        [[queue]]
        name = "plain"

        [[topic]]
        name = "events"
        ttl = "2s"
        dedupe_window = "3s"
        "#,
    )
    .unwrap();
    assert_eq!((config.policy.auto_create, config.policy.max_message_size), (false, 1_000_000));
    assert_eq!((config.router.memory_limit, config.router.min_free_disk), (1536 << 20, 0));
    assert_eq!(
        config.listeners.iter().map(|it| it.address.to_string()).collect::<Vec<_>>(),
        ["localhost:1", "[::1]:0"]
    );
    let seconds = |count| Some(Duration::from_secs(count));
    let settings = QueueSettings {
        max_deliveries: None,
        max_length: Some(100_000),
        max_bytes: Some(4096),
        overflow: Overflow::DropOldest,
        ttl: Some(Duration::from_secs(5400)),
        max_priority: 0,
        dead_letter: false,
        dead_letter_expired: true,
        dead_letter_dropped: true,
        dedupe_window: seconds(600),
        lock_timeout: seconds(300),
        lock_duration: seconds(30),
        retry_delay: Some(RetryDelay::doubling(Duration::from_secs(1), Duration::from_secs(60))),
        requires_group: true,
        forward_to: Some("plain".into()),
        forward_dead_letters_to: Some("events".into()),
        idle_limit: Some(IdleLimit { after: Duration::from_secs(3600), counts_sends: true }),
        ..QueueSettings::default()
    };
    let topic = QueueSettings { ttl: seconds(2), dedupe_window: seconds(3), ..QueueSettings::default() };
    assert_eq!(
        paths_and_settings(&config),
        [("orders".into(), settings), ("plain".into(), QueueSettings::default()), ("events".into(), topic)]
    );
}

#[test]
fn one_duration_is_a_retry_delay_that_does_not_grow() {
    let (config, first) =
        (load("[[queue]]\nname = 'a'\nretry_delay = '2s'").unwrap(), Duration::from_secs(2));
    assert_eq!(config.entities[0].settings.retry_delay, Some(RetryDelay::doubling(first, first)));
}

#[test]
fn example_in_the_manual_is_valid() {
    let (_, rest) = include_str!("../../../docs/configuration.md").split_once("```toml").unwrap();
    let config = load(rest.split_once("```").unwrap().0).unwrap();
    assert_eq!(config.entities.len(), 6);
}

#[test]
fn mistakes_in_the_layout_are_named() {
    for (text, line, words) in [
        ("\n[[queues]]\nname = 'a'", 2, "unknown key `queues`; did you mean `queue`?"),
        ("colour = 1", 1, "the keys are auto_create, "),
        ("\n[queue]\nname = 'a'", 2, "[[queue]] with double brackets"),
        ("queue = ['a']", 1, "[[queue]] with double brackets"),
        ("[[queue]]\nname = 'a'\n\n[[queue]]\nttl = '1s'", 4, "this [[queue]] has no `name`"),
        ("[[queue]]\nName = 'a'", 2, "did you mean `name`?"),
        ("[[queue]]\nname = 'a'\n[[queue]]\nname = 'a'", 4, "\"a\" is declared twice"),
        ("[[queue]]\nname = 'a'\nname = 'b'", 3, "duplicate key"),
        ("[[queue]]\nname = 'a'\nauto_create = false", 3, "move it above the first table"),
        ("[[queue]]\nname = '$temp/a'", 2, "reserved"),
        ("[[queue]]\nname = orders", 2, "not valid TOML"),
        ("[[queue]]\nname = “orders”", 2, "curly quotes"),
        ("auto_create\u{a0}= true", 1, "U+00A0"),
        ("\n[[listener]]", 2, "has no `address`"),
    ] {
        assert_refused(text, line, words);
    }
}

#[test]
fn bad_values_are_named() {
    for (line, words) in [
        ("auto_create = 'no'", "`auto_create`: expected true or false, without quotes, found \"no\""),
        ("memory_limit = 256", "expected at least 64 MiB, found 256"),
        ("memory_limit = '1,5GiB'", "a size such as"),
        ("min_free_disk = -1", "found -1"),
        ("min_free_disk = '99EiB'", "a smaller size"),
        ("max_message_size = 0", "at least 1 B"),
        ("listener = [{ address = 'a:1', tls = true }]", "expected { certificate"),
        ("http = { tls = { certificate = 'a.pem' } }", "has no `key`"),
        ("allowed_origins = ['app.example']", "a scheme and a host"),
        ("allowed_origins = ['https://app.example/page']", "a scheme and a host"),
        ("allowed_origins = ['https://*.example']", "a scheme and a host"),
        ("listener = [{ address = 5672 }]", "a string"),
        ("listener = [{ address = '5672' }]", "lacks a host or a port"),
        ("listener = [{ address = ':5672' }]", "no valid host"),
        ("listener = [{ address = '::1:5672' }]", "no valid host"),
        ("listener = [{ address = 'localhost:65536' }]", "no port"),
        ("listener = [{ address = 'amqp://localhost:5672' }]", "is a URL"),
    ] {
        assert_refused(line, 1, words);
    }
    for (line, words) in [
        ("max_deliveries = 0", "expected 1 to 4294967295, found 0 (\"unlimited\" sets no limit)"),
        ("max_deliveries = '5'", "without quotes"),
        ("max_length = 1e5", "a whole number, found 1e5"),
        ("max_priority = 256", "0 to 255"),
        ("overflow = 'drop'", "expected \"reject\" or \"drop-oldest\", found \"drop\""),
        ("ttl = 60", "with its unit"),
        ("ttl = '60'", "with its unit"),
        ("ttl = '0s'", "at least 1ms"),
        ("ttl = '10M'", "minutes"),
        ("dedupe_window = true", "with its unit"),
        ("retry_delay = { first = '1s' }", "the keys `first` and `max`"),
        ("retry_delay = { first = '1s', max = '2s', factor = 3 }", "the keys `first` and `max`"),
        ("retry_delay = { first = '2s', max = '1s' }", "`first` is longer than `max`"),
        (
            "forward_to = 'b'",
            "queue \"a\": it forwards to \"b\", which is not a declared queue, stream or topic",
        ),
        ("forward_dead_letters_to = 'b'", "it forwards to \"b\""),
        ("forward_to = 'a'", "it forwards to itself"),
    ] {
        assert_refused(format!("[[queue]]\nname = 'a'\n{line}"), 3, words);
    }
}

#[test]
fn files_are_read_as_editors_save_them() {
    for mark in ["", "\u{feff}"] {
        let encodings = |text: String| {
            let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
            [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), text.clone().into_bytes()]
        };
        for bytes in encodings(format!("{mark}[[queue]]\r\nname = 'grüße 📦'\r\n")) {
            assert_eq!(load(bytes).unwrap().entities[0].name, "grüße 📦");
        }
        for bytes in encodings(format!("{mark}# é\r\n\r\nauto_create = 1\r\n")) {
            assert_refused(bytes, 3, "auto_create");
        }
    }
}

#[test]
fn other_encodings_are_refused_instead_of_guessed() {
    assert_refused(b"[[queue]]\nname = 'gr\xfc\xdfe'", 2, "save the file as UTF-8");
    assert_refused(b"\xff\xfe\n\x00#", 2, "save the file as UTF-8");
    assert_refused(b"\xff\xfe\x00\x00#\x00\x00\x00", 1, "save the file as UTF-8");
}

#[test]
fn subscriptions_are_read_inline_or_as_tables() {
    let inline =
        r#"subscription = [{ name = "eu", selector = "region = 'eu'", max_length = 5 }, { name = "all" }]"#;
    let tables = r#"
        [[topic.subscription]]
        name = "eu"
        selector = "region = 'eu'"
        max_length = 5

        [[topic.subscription]]
        name = "all"
        "#;
    for spelling in [inline, tables] {
        let config =
            load(format!("[[queue]]\nname = 'events'\n[[topic]]\nname = 'events'\n{spelling}")).unwrap();
        let short = QueueSettings { max_length: Some(5), ..QueueSettings::default() };
        assert_eq!(
            paths_and_settings(&config)[2..],
            [
                ("events/Subscriptions/eu".into(), short),
                ("events/Subscriptions/all".into(), QueueSettings::default())
            ]
        );
        let filter = Some(Filter::selector("region = 'eu'").unwrap());
        assert_eq!(config.entities[2].rules, [Rule { filter, ..Rule::default() }]);
        assert_eq!(config.entities[3].rules, [Rule::default()]);
    }
}

#[test]
fn mistakes_in_a_topic_are_named() {
    for (rest, line, words) in [
        ("[[topic]]\nname = 't'", 4, "the topic \"t\" is declared twice"),
        ("[[topic]]", 3, "this [[topic]] has no `name`"),
        ("[[topic]]\nname = 'a/Subscriptions/b'", 4, "reserved"),
        ("subscriptions = []", 3, "did you mean `subscription`?"),
        ("max_length = 5", 3, "unknown key `max_length` in [[topic]]"),
        ("subscription = ['a']", 3, "expected tables"),
        ("subscription = [{ name = 'a' }, { name = 'a' }]", 3, "the subscription \"a\" is declared twice"),
        ("subscription = [{ selector = 'a' }]", 3, "has no `name`"),
        ("subscription = [{ name = 'a', selecter = 'a' }]", 3, "did you mean `selector`?"),
        ("subscription = [{ name = 'a', selector = 1 }]", 3, "a string"),
        ("[[topic.subscription]]\nname = 'a'\nselector = 'a = = 1'", 5, "position 5"),
        ("[[topic.subscription]]\nname = 'a'\nttl = 60", 5, "with its unit"),
    ] {
        assert_refused(format!("[[topic]]\nname = 't'\n{rest}"), line, words);
    }
}

#[test]
fn every_key_of_a_stream_reaches_its_setting() {
    let config = load(
        r#"
        queue = [{ name = "inbox", forward_to = "clicks" }, { name = "failed" }]
        topic = [{ name = "events" }]

        [[stream]]
        name = "clicks"
        max_age = "7s"
        max_bytes = "1KiB"
        max_length = 9
        compact = true
        compact_grace = "2s"
        dedupe_window = "3s"
        max_deliveries = 4
        retry_delay = "1s"
        lock_timeout = "5s"
        dead_letter = false
        forward_dead_letters_to = "failed"
        from = [{ topic = "events", selector = "a = 1" }, { topic = "prices.#" }]
        "#,
    )
    .unwrap();
    let seconds = |count| Some(Duration::from_secs(count));
    let settings = QueueSettings {
        ttl: seconds(7),
        max_bytes: Some(1024),
        max_length: Some(9),
        compaction: seconds(2),
        dedupe_window: seconds(3),
        max_deliveries: Some(4),
        retry_delay: seconds(1).map(|first| RetryDelay::doubling(first, first)),
        lock_timeout: seconds(5),
        dead_letter: false,
        forward_dead_letters_to: Some("failed".into()),
        ..QueueSettings::default()
    };
    let stream = &config.entities[3];
    assert_eq!((stream.kind, &stream.settings), (EntityKind::Stream, &settings));
    let feeds: Vec<_> = stream.feeds.iter().map(|it| (it.topic.as_str(), it.rule.filter.clone())).collect();
    assert_eq!(feeds, [("events", Some(Filter::selector("a = 1").unwrap())), ("prices.#", None)]);
}

#[test]
fn compaction_is_off_unless_asked_for_and_has_a_day_of_grace() {
    for (keys, grace) in [
        ("", None),
        ("compact = false\ncompact_grace = '1h'", None),
        ("compact = true", Some(Duration::from_secs(24 * 3600))),
    ] {
        let config = load(format!("[[stream]]\nname = 's'\n{keys}")).unwrap();
        assert_eq!(config.entities[0].settings.compaction, grace, "{keys}");
    }
}

#[test]
fn mistakes_in_a_stream_are_named() {
    for (rest, line, words) in [
        ("[[stream]]\nname = 's'", 4, "the stream \"s\" is declared twice"),
        ("ttl = '1s'", 3, "unknown key `ttl` in [[stream]]"),
        ("forward_to = 's'", 3, "unknown key `forward_to` in [[stream]]"),
        ("max_age = 7", 3, "with its unit"),
        ("compact_grace = '1h'", 3, "no effect without `compact = true`"),
        ("forward_dead_letters_to = 'b'", 3, "stream \"s\": it forwards to \"b\""),
        ("from = ['t']", 3, "expected tables"),
        ("from = [{ selector = 'a' }]", 3, "has no `topic`"),
        ("from = [{ topic = 't' }]", 3, "it takes from \"t\", which is not a declared topic"),
        ("from = [{ topic = 's' }]", 3, "it takes from \"s\", which is not a declared topic"),
        ("from = [{ topic = '#' }, { topic = '#' }]", 3, "the topic \"#\" is declared twice"),
        ("from = [{ topic = '#', selecter = 'a' }]", 3, "did you mean `selector`?"),
        ("from = [{ topic = '#', selector = 'a = = 1' }]", 3, "position 5"),
    ] {
        assert_refused(format!("[[stream]]\nname = 's'\n{rest}"), line, words);
    }
}
