use std::sync::Arc;

use serde_json::json;

use crate::auth::{Access, Right};
use crate::config::{Config, Files};

/// A SHA-256 hash of "test12", with its salt.
const HASH: &str = "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR";

fn load(toml: &str, files: &[String]) -> Result<Access, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: String, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    };
    let paths: Vec<_> =
        files.iter().enumerate().map(|(at, text)| write(format!("{at}.json"), text)).collect();
    let toml = write("node.toml".to_owned(), toml);
    let config = Config::load(Files { toml: Some(&toml), rabbitmq: &paths, ..Files::default() });
    config.map(|config| config.access).map_err(|error| error.to_string())
}

#[test]
fn a_user_brings_its_password_tag_and_limit() {
    let file = json!({"users": [
        {"name": "guest", "password": "guest", "tags": ["administrator"], "limits": []},
        {"name": "relay", "password_hash": HASH, "tags": "management, impersonator", "limits": {"max-connections": 0}},
        {"name": "device", "password_hash": "", "tags": "", "limits": {"max-connections": -1}},
    ]});
    let users = load("", &[file.to_string(), file.to_string()]).unwrap().users;
    let facts = users.values().map(Arc::as_ref).map(|it| {
        (it.name.as_str(), it.password.is_some(), it.may_impersonate, it.max_connections, it.is_loopback_only)
    });
    assert_eq!(
        Vec::from_iter(facts),
        [
            ("device", false, false, None, false),
            ("guest", true, false, None, true),
            ("relay", true, true, Some(0), false)
        ]
    );
}

#[test]
fn permissions_allow_no_more_than_in_rabbitmq() {
    let all = |host| json!({"user": "u", "vhost": host, "configure": ".*", "write": ".*", "read": ".*"});
    let topic =
        |host, read| json!({"user": "u", "vhost": host, "exchange": "x", "write": ".*", "read": read});
    let first = json!({"topic_permissions": [topic("keyed", "^eu"), topic("free", "^.*$")]});
    let second = json!({"users": [{"name": "u"}], "permissions": [
        {"user": "u", "vhost": "/", "configure": "", "write": "^(?!amq\\.).*", "read": "der"},
        {"user": "u", "vhost": "broken", "configure": "(", "write": ".*"},
        all("keyed"), all("free"), all("a*"),
    ]});
    let access = load("", &[first.to_string(), second.to_string()]).unwrap();
    for (host, right, name, is_given) in [
        ("/", Right::Manage, "orders", false),
        ("/", Right::Send, "orders", true),
        ("/", Right::Send, "amq.topic", false),
        ("/", Right::Receive, "orders", true),
        ("/", Right::Receive, "invoices", false),
        ("broken", Right::Manage, "(", false),
        ("broken", Right::Send, "q", true),
        ("broken", Right::Receive, "q", false),
        ("keyed", Right::Manage, "q", true),
        ("keyed", Right::Send, "q", false),
        ("keyed", Right::Receive, "q", false),
        ("free", Right::Receive, "q", true),
        ("a*", Right::Send, "q", true),
        ("ab", Right::Send, "q", false),
    ] {
        let grants = access.users["u"].grants.iter().filter(|grant| grant.holds_in(host));
        let mut patterns = grants.flat_map(|grant| grant.patterns(right));
        assert_eq!(patterns.any(|it| it.matches(name)), is_given, "{host} {right} {name}");
    }
}

#[test]
fn a_bad_user_gets_its_line_and_the_cause_but_not_its_secret() {
    for (entry, words) in [
        (r#"{"name": "both"}"#, "--config declares it too"),
        (r#"{"name": "u"}, {"name": "u", "password": "s3cret"}"#, "declared differently"),
        (r#"{"name": "u", "password": "s3cret", "password_hash": "s3cret"}"#, "not both"),
        (r#"{"name": "u", "password_hash": "s3cret"}"#, "`password_hash`: "),
        (r#"{"name": "u", "password": ["s3cret"]}"#, "expected a string"),
        (r#"{"name": "u", "password": s3cret}"#, "not valid JSON"),
        (r#"{"name": "u", "limits": {"max-connections": "many"}}"#, "a whole number"),
        (r#"{"name": "anonymous"}"#, "to everyone"),
        (r#"{"password": "s3cret"}"#, "`name` is missing"),
        (r#""u:s3cret""#, "expected an object"),
    ] {
        let said =
            load("[[user]]\nname = 'both'", &[format!("{{\"users\": [\n\n{entry}]}}")]).expect_err(entry);
        assert!(said.contains("0.json:3: ") && said.contains(words) && !said.contains("s3cret"), "{said}");
    }
}
