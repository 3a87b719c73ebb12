//! The SASL mechanisms: which ones a connection is offered, and what each makes of the client's messages.
//!
//! With no users configured, every well-formed login gets in.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;

use amqp10_router::Timestamp;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use sasl::server::mechanisms::Plain;
use sasl::server::{Mechanism, Validator, ValidatorError};

use super::keys::Hash;
use super::password::{is_printable_ascii, keys_or_decoy, off_thread, random};
use super::scram::{Challenged, Greeting};
use super::{Access, Identity, User, tokens, verify_password};

const PLAIN: &str = "PLAIN";
const EXTERNAL: &str = "EXTERNAL";
const ANONYMOUS: &str = "ANONYMOUS";
/// Azure's: it stands for a token that follows over AMQP.
const MSSBCBS: &str = "MSSBCBS";

pub(super) const WRONG_PASSWORD: &str = "the user name or the password is wrong";
pub(super) const OTHER_IDENTITY: &str = "the authorization identity is not that of the login";

/// What comes of one message from the client.
pub(crate) enum Step {
    Challenge(Vec<u8>, Exchange),
    Check(Check),
    Done(Verdict),
}

/// Slow work, which ends the exchange.
pub(crate) type Check = Pin<Box<dyn Future<Output = Verdict> + Send>>;
pub(crate) type Verdict = Result<Success, Failure>;

pub(crate) struct Success {
    pub(crate) identity: Identity,
    /// The mechanism's last message, for the `additional-data` of the outcome (§5.3.3.5).
    pub(crate) last_message: Option<Vec<u8>>,
}

/// It is for the log. The client learns only that it failed.
pub(crate) struct Failure {
    pub(crate) cause: String,
    /// Only a configured name: any other may be a password that was typed in the wrong place.
    pub(crate) user: Option<String>,
}

/// A login that waits for the client's next message.
pub(crate) struct Exchange(Expect);

enum Expect {
    Plain,
    ScramGreeting(Hash),
    ScramProof(Box<Challenged>, Option<Arc<User>>),
}

/// What a connection is offered, best first. Qpid JMS tries one and never falls back, so each must be
/// able to succeed for whoever picks it.
pub(crate) fn mechanisms(access: &Access, certificate_names: &[String]) -> Vec<&'static str> {
    let mut offered = Vec::new();
    if certificate_names.iter().any(|name| access.users.contains_key(name)) {
        offered.push(EXTERNAL);
    }
    if suits_scram(access) {
        offered.extend(Hash::ALL.map(Hash::mechanism).iter().rev());
    }
    offered.extend([PLAIN, ANONYMOUS, MSSBCBS]);
    offered
}

fn suits_scram(access: &Access) -> bool {
    let mut logins =
        access.users.values().filter_map(|user| Some((&user.name, user.password.as_ref()?))).peekable();
    access.oauth.is_none()
        && logins.peek().is_some()
        && logins.all(|(name, password)| is_printable_ascii(name) && password.suits_scram())
}

/// Whether a client could guess at a secret with this mechanism.
pub(crate) fn is_guessable(mechanism: &str) -> bool {
    !matches!(mechanism, EXTERNAL | ANONYMOUS | MSSBCBS)
}

/// Answers `sasl-init`.
pub(crate) fn start(
    access: &Arc<Access>,
    certificate_names: &[String],
    mechanism: &str,
    initial_response: Option<&[u8]>,
) -> Step {
    let exchange = Exchange(match mechanism {
        ANONYMOUS | MSSBCBS => return Step::Done(succeed(Identity::Nobody)),
        EXTERNAL => return Step::Done(external(access, certificate_names, initial_response.unwrap_or(&[]))),
        PLAIN => Expect::Plain,
        _ => match Hash::ALL.into_iter().find(|hash| hash.mechanism() == mechanism) {
            Some(hash) => Expect::ScramGreeting(hash),
            None => return Step::Done(fail("the mechanism is not offered", None)),
        },
    });
    match initial_response {
        Some(message) => exchange.respond(access, message),
        // RFC 4422 §5: a client that held its first message back is asked for it.
        None => Step::Challenge(Vec::new(), exchange),
    }
}

impl Exchange {
    pub(crate) fn respond(self, access: &Arc<Access>, message: &[u8]) -> Step {
        match self.0 {
            Expect::Plain => match PlainMessage::parse(message) {
                None => Step::Done(fail("the PLAIN message is malformed", None)),
                Some(_) if access.is_open() => Step::Done(succeed(Identity::Nobody)),
                Some(plain) if access.oauth.is_some() && looks_like_jwt(&plain.password) => {
                    Step::Check(Box::pin(plain.check_token(Arc::clone(access))))
                }
                Some(plain) => Step::Check(Box::pin(plain.check_password(Arc::clone(access)))),
            },
            Expect::ScramGreeting(hash) => match Greeting::parse(message) {
                Ok(greeting) => {
                    let keys = keys_or_decoy(access, &greeting.name, hash);
                    let (challenge, next) =
                        greeting.challenge(keys, &BASE64_STANDARD_NO_PAD.encode(random()));
                    let user = access.users.get(&greeting.name).cloned();
                    Step::Challenge(challenge, Self(Expect::ScramProof(Box::new(next), user)))
                }
                Err(cause) => Step::Done(fail(cause, None)),
            },
            Expect::ScramProof(challenged, user) => Step::Done(match (challenged.finish(message), user) {
                (Ok(last), Some(user)) => {
                    Ok(Success { identity: Identity::User(user), last_message: Some(last) })
                }
                (result, user) => fail(result.err().unwrap_or(WRONG_PASSWORD), user.as_ref()),
            }),
        }
    }
}

/// The first name of the certificate that is a user, or the one of them that the client asks for.
fn external(access: &Access, certificate_names: &[String], authzid: &[u8]) -> Verdict {
    let mut names = certificate_names.iter().filter(|name| authzid.is_empty() || name.as_bytes() == authzid);
    match names.find_map(|name| access.users.get(name)) {
        Some(user) => succeed(Identity::User(Arc::clone(user))),
        None => fail("the client certificate does not name the user", None),
    }
}

/// RFC 4616 §2.
struct PlainMessage {
    authzid: Vec<u8>,
    name: String,
    password: String,
}

/// Takes the name and password out of `sasl`'s PLAIN server, which cannot wait for a check.
struct Collector<'a>(&'a Cell<Option<(String, String)>>);

impl Validator<sasl::secret::Plain> for Collector<'_> {
    fn validate(
        &self,
        identity: &sasl::common::Identity,
        password: &sasl::secret::Plain,
    ) -> Result<(), ValidatorError> {
        if let sasl::common::Identity::Username(name) = identity {
            self.0.set(Some((name.clone(), password.0.clone())));
        }
        Ok(())
    }
}

impl PlainMessage {
    fn parse(message: &[u8]) -> Option<Self> {
        // `sasl` passes over the authorization identity, and anything after the password.
        let [authzid, _, _] = message.splitn(4, |&byte| byte == 0).collect::<Vec<_>>()[..] else {
            return None;
        };
        let collected = Cell::new(None);
        Plain::new(Collector(&collected)).respond(message).ok()?;
        let (name, password) = collected.take()?;
        Some(Self { authzid: authzid.to_vec(), name, password })
    }

    fn acts_as(&self, name: &str) -> bool {
        self.authzid.is_empty() || self.authzid == name.as_bytes()
    }

    async fn check_password(self, access: Arc<Access>) -> Verdict {
        let named = access.users.get(&self.name);
        if !self.acts_as(&self.name) {
            return fail(OTHER_IDENTITY, named);
        }
        match verify_password(Arc::clone(&access), &self.name, &self.password).await {
            Some(user) => succeed(Identity::User(user)),
            None => fail(WRONG_PASSWORD, named),
        }
    }

    /// Beside a token the user name means nothing, and some clients repeat it as the authorization identity.
    async fn check_token(self, access: Arc<Access>) -> Verdict {
        let check = move || match tokens::verify(&access, &self.password, Timestamp::now()) {
            Ok(token) if self.acts_as(&token.name) || self.acts_as(&self.name) => {
                succeed(Identity::Token(token))
            }
            Ok(_) => fail(OTHER_IDENTITY, None),
            Err(cause) => fail(&cause, None),
        };
        off_thread(check).await.unwrap_or_else(|| fail("the node is stopping", None))
    }
}

/// Three parts, of which the first is a JSON object in base64.
fn looks_like_jwt(password: &str) -> bool {
    let mut parts = password.split('.');
    let header = parts.next().and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    header.is_some_and(|json| json.trim_ascii().starts_with(b"{")) && parts.count() == 2
}

fn succeed(identity: Identity) -> Verdict {
    Ok(Success { identity, last_message: None })
}

fn fail(cause: &str, user: Option<&Arc<User>>) -> Verdict {
    Err(Failure { cause: cause.to_owned(), user: user.map(|user| user.name.clone()) })
}

#[cfg(test)]
mod tests;
