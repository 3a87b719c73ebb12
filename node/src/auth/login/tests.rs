use sasl::client::Mechanism as _;
use sasl::client::mechanisms::Scram;
use sasl::common::ChannelBinding;
use sasl::common::scram::Sha256;

use super::*;
use crate::auth::{Password, hash_password};

/// The password `test12`, as in RabbitMQ's guide to passwords.
const RABBITMQ_SHA256: &str = "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR";

fn access<const N: usize>(users: [(&str, Option<Password>); N]) -> Arc<Access> {
    let users = users.map(|(name, password)| {
        let user = User { name: name.to_owned(), password, ..User::default() };
        (name.to_owned(), Arc::new(user))
    });
    Arc::new(Access { users: users.into(), oauth: None })
}

fn hashed(password: &str) -> Option<Password> {
    Some(Password::from_hash(&hash_password(password)).unwrap())
}

/// The name that was let in, or the cause of the refusal.
async fn conclude(step: Step) -> Result<String, String> {
    let verdict = match step {
        Step::Challenge(..) => panic!("the exchange goes on"),
        Step::Check(check) => check.await,
        Step::Done(verdict) => verdict,
    };
    Ok(match verdict.map_err(|failure| failure.cause)?.identity {
        Identity::Nobody => String::new(),
        Identity::User(user) => user.name.clone(),
        Identity::Token(token) => token.name,
    })
}

#[tokio::test]
async fn logins_of_one_message() {
    let rabbitmq = |algorithm, hash| Some(Password::from_rabbitmq(algorithm, hash).unwrap());
    let access = access([
        ("ann", hashed("sésame")),
        ("bob", Some(Password::from_clear("builder"))),
        ("device", None),
        ("sha256", rabbitmq("rabbit_password_hashing_sha256", RABBITMQ_SHA256)),
        (
            "sha512",
            rabbitmq(
                "rabbit_password_hashing_sha512",
                "kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=",
            ),
        ),
        ("md5", rabbitmq("rabbit_password_hashing_md5", "kI3GChNpte2FApYFXScl+0dIluk=")),
    ]);
    let certificate = ["stranger", "device", "bob"].map(str::to_owned);
    for (mechanism, message, want) in [
        (PLAIN, "\0ann\0sésame", Ok("ann")),
        (PLAIN, "bob\0bob\0builder", Ok("bob")),
        (PLAIN, "\0sha256\0test12", Ok("sha256")),
        (PLAIN, "\0sha512\0test12", Ok("sha512")),
        (PLAIN, "\0md5\0test12", Ok("md5")),
        (PLAIN, "\0md5\0test13", Err(WRONG_PASSWORD)),
        (PLAIN, "\0ann\0builder", Err(WRONG_PASSWORD)),
        (PLAIN, "\0unknown\0sésame", Err(WRONG_PASSWORD)),
        (PLAIN, "\0device\0", Err(WRONG_PASSWORD)),
        (PLAIN, "ann\0bob\0builder", Err(OTHER_IDENTITY)),
        (PLAIN, "\0bob\0builder\0more", Err("the PLAIN message is malformed")),
        (EXTERNAL, "", Ok("device")),
        (EXTERNAL, "bob", Ok("bob")),
        (EXTERNAL, "ann", Err("the client certificate does not name the user")),
        (ANONYMOUS, "ann", Ok("")),
        (MSSBCBS, "", Ok("")),
    ] {
        let got = conclude(start(&access, &certificate, mechanism, Some(message.as_bytes()))).await;
        assert_eq!(got.as_deref().map_err(String::as_str), want, "{mechanism} {message:?}");
    }
}

#[tokio::test]
async fn scram_lets_in_only_a_known_user_with_the_password() {
    let access = access([("ann", hashed("secret")), ("device", None)]);
    for (name, password, is_right) in
        [("ann", "secret", true), ("ann", "guess", false), ("bob", "secret", false), ("device", "", false)]
    {
        let mut client = Scram::<Sha256>::new(name, password, ChannelBinding::None).unwrap();
        let Step::Challenge(_, exchange) = start(&access, &[], "SCRAM-SHA-256", None) else { panic!() };
        let Step::Challenge(challenge, exchange) = exchange.respond(&access, &client.initial()) else {
            panic!()
        };
        match exchange.respond(&access, &client.response(&challenge).unwrap()) {
            Step::Done(Ok(success)) if is_right => client.success(&success.last_message.unwrap()).unwrap(),
            step => assert_eq!((conclude(step).await, is_right), (Err(WRONG_PASSWORD.to_owned()), false)),
        }
    }
}

#[test]
fn an_unknown_name_keeps_its_own_salt_across_restarts() {
    let hash = hash_password("secret");
    let salt_and_count = |name: &str| {
        let access = access([("ann", Password::from_hash(&hash).ok())]);
        let greeting = format!("n,,n={name},r=x");
        let Step::Challenge(challenge, _) = start(&access, &[], "SCRAM-SHA-1", Some(greeting.as_bytes()))
        else {
            panic!()
        };
        String::from_utf8(challenge).unwrap().split_once(',').unwrap().1.to_owned()
    };
    assert_eq!(salt_and_count("bob"), salt_and_count("bob"));
    assert_ne!(salt_and_count("bob"), salt_and_count("eve"));
    assert_eq!(salt_and_count("bob").len(), salt_and_count("ann").len());
}

#[test]
fn only_what_can_succeed_is_offered() {
    let ann = || ("ann", hashed("secret"));
    let rabbitmq = Password::from_rabbitmq("SHA256", RABBITMQ_SHA256).ok();
    for (access, want) in [
        (access([]), ""),
        (access([ann()]), "SCRAM-SHA-512 SCRAM-SHA-256 SCRAM-SHA-1 "),
        (access([ann(), ("device", None)]), "EXTERNAL SCRAM-SHA-512 SCRAM-SHA-256 SCRAM-SHA-1 "),
        (access([("device", None)]), "EXTERNAL "),
        (access([ann(), ("bob", rabbitmq)]), ""),
        (access([ann(), ("bob", hashed("sésame"))]), ""),
        (access([ann(), ("zoë", hashed("secret"))]), ""),
    ] {
        let offered = mechanisms(&access, &["device".to_owned()]).join(" ");
        assert_eq!(offered, format!("{want}PLAIN ANONYMOUS MSSBCBS"));
    }
}

#[test]
fn a_damaged_hash_is_refused_without_being_repeated() {
    let good = hash_password("secret");
    for (text, cause) in [
        ("hunter2", "should have the form"),
        (&good.replace(":10000:", ":1:"), "count of iterations"),
        (&good[..good.len() - 1], "cut short"),
        (&good[..good.len() - 4], "261 bytes instead of 264"),
    ] {
        let error = Password::from_hash(text).unwrap_err();
        assert!(error.contains(cause) && !error.contains(text), "{error}");
    }
    assert!(Password::from_rabbitmq("SHA512", RABBITMQ_SHA256).unwrap_err().contains("36 bytes"));
    assert!(Password::from_rabbitmq("bcrypt", RABBITMQ_SHA256).unwrap_err().contains("\"bcrypt\""));
}
