use super::*;
use crate::auth::{Access, hash_password};
use crate::config::{Config, Files};

const JWKS: &str = include_str!("../../auth/jwt/vectors.json");
const OAUTH: &str = "[oauth]\nissuer = 'i'\naudience = 'a'\n";

fn load(toml: &str) -> Result<Access, String> {
    let folder = tempfile::tempdir().unwrap();
    let files = [("unix", " s3cret\n\n"), ("windows", "\u{feff}s3cret\r\n"), ("blank", "\n"), ("keys", JWKS)];
    for (name, text) in files.into_iter().chain([("node.toml", toml)]) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let config = Config::load(Files { toml: Some(&folder.path().join("node.toml")), ..Files::default() });
    config.map(|config| config.access).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(toml: &str, line: usize, words: &str) {
    let said = load(toml).expect_err(toml);
    assert!(said.contains(&format!("node.toml:{line}: ")) && said.contains(words), "{said}");
    assert!(!said.contains("s3cret") && !said.contains("73737"), "{said}");
}

#[test]
fn every_key_reaches_the_user() {
    let access = load(
        r#"[[user]]
        name = "billing"
        password = "p"
        virtual_hosts = ["shop*"]
        send = ["orders", "events.*"]
        receive = ["invoices"]
        manage = ["own"]
        impersonate = true
        max_connections = 3
        [[user]]
        name = "plain""#,
    )
    .unwrap();
    let globs = |lists: [&[&str]; 4]| {
        let [hosts, send, receive, manage] =
            lists.map(|list| list.iter().map(|it| Pattern::glob(it)).collect());
        format!("{:?}", [Grant { hosts, send, receive, manage, is_rabbitmq: false }])
    };
    let (billing, plain) = (&access.users["billing"], &access.users["plain"]);
    assert_eq!(
        format!("{:?}", billing.grants),
        globs([&["shop*"], &["orders", "events.*"], &["invoices"], &["own"]])
    );
    assert!(billing.password.is_some() && billing.may_impersonate && billing.max_connections == Some(3));
    assert_eq!(format!("{:?}", plain.grants), globs([&["/"], &[], &[], &[]]));
    assert!(plain.password.is_none() && !plain.may_impersonate && plain.max_connections.is_none());
}

#[test]
fn a_secret_comes_from_a_string_a_file_or_a_variable() {
    for (form, secret) in [
        ("' a '", " a "),
        ("{ file = 'unix' }", " s3cret\n"),
        ("{ file = 'windows' }", "s3cret"),
        ("{ env = 'PATH' }", &std::env::var("PATH").unwrap()),
    ] {
        let access = load(&format!("[[user]]\nname = 'u'\nsas_key = {form}")).unwrap();
        assert_eq!(access.users["u"].sas_key.as_ref().unwrap().expose(), secret);
    }
}

#[test]
fn a_hash_stands_in_for_a_password_but_not_beside_one() {
    let user = format!("[[user]]\nname = 'u'\npassword_hash = '{}'\n", hash_password("s3cret"));
    assert!(load(&user).unwrap().users["u"].password.is_some());
    assert_refused(&format!("{user}password = 's3cret'"), 3, "not both");
}

#[test]
fn each_of_many_passwords_is_hashed() {
    let toml: String =
        (0..=2 * LEAST_SHARE).map(|it| format!("[[user]]\nname = 'u{it}'\npassword = 'p'\n")).collect();
    let users = load(&toml).unwrap().users;
    assert_eq!(users.values().filter(|user| user.password.is_some()).count(), 2 * LEAST_SHARE + 1);
}

#[test]
fn a_bad_user_gets_its_line_and_the_cause_but_not_its_secret() {
    for (line, words) in [
        ("password = ''", "it is empty"),
        ("password = 73737", "expected a string in quotes"),
        ("password = s3cret", "not valid TOML"),
        ("password = \"s3cret", "not valid TOML"),
        ("password = “s3cret”", "curly quotes"),
        (r#"password = "\s3cret""#, "not valid TOML"),
        ("password = ['s3cret']", "expected a string in quotes"),
        ("password = { s3cret = 's3cret' }", "{ file = "),
        ("password = { file = 'unix', env = 'PATH' }", "{ file = "),
        ("password = { file = 'absent' }", "cannot read"),
        ("password = { file = 'blank' }", "blank is empty"),
        ("password = { env = 'AMQP10_NEVER_SET' }", "\"AMQP10_NEVER_SET\" is not set"),
        ("password = { env = 's3cret!' }", "a variable's name"),
        ("pasword = 's3cret'", "did you mean `password`?"),
        ("password_hash = 's3cret'", "`password_hash`: "),
        ("sas_key = ''", "it is empty"),
        ("send = 'orders'", "a list of patterns"),
        ("receive = ['']", "a pattern is empty"),
        ("max_connections = -1", "0 to "),
    ] {
        assert_refused(&format!("[[user]]\nname = 'u'\n{line}"), 3, words);
    }
    assert_refused("[[user]]\nname = 'u'\n[[user]]\nname = 'u'", 4, "declared twice");
    assert_refused("\n[[user]]\npassword = 's3cret'", 2, "has no `name`");
    assert_refused("[[user]]\nname = ''", 2, "1 to 255 bytes");
    assert_refused("user = ['u:s3cret']", 1, "[[user]]");
}

#[test]
fn oauth_alone_closes_the_node() {
    assert!(load("").unwrap().is_open());
    assert!(!load(&format!("{OAUTH}jwks_file = 'keys'")).unwrap().is_open());
}

#[test]
fn bad_oauth_gets_its_line_and_the_cause() {
    for (rest, line, words) in [
        ("", 1, "has no `key_file` or `jwks_file`"),
        ("key_file = 'absent'", 4, "cannot read"),
        ("key_file = 'unix'", 4, "BEGIN PUBLIC KEY"),
        ("key_file = '-----BEGIN PRIVATE KEY----- s3cret'", 4, "not its text"),
        ("jwks_file = 'unix'", 4, "not valid JSON"),
        ("jwks_file = 'https://id.example/keys'", 4, "fetches nothing"),
        ("jwk_file = 'keys'", 4, "in [oauth]; did you mean `jwks_file`?"),
    ] {
        assert_refused(&format!("{OAUTH}{rest}"), line, words);
    }
    assert_refused("[oauth]\njwks_file = 'keys'\nissuer = 'i'", 1, "has no `audience`");
}
