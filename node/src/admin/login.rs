//! Who an HTTP request is from: the step from its headers to a [`Guard`].

use std::sync::Arc;

use amqp10_router::{Address, Host, Refusal, Timestamp};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use crate::auth::{Access, Attempts, Guard, Identity, tokens, verify_password};

/// Azure's clients put the tokens for the targets of forwards here.
const FORWARD_HEADERS: [&str; 2] =
    ["servicebussupplementaryauthorization", "servicebusdlqsupplementaryauthorization"];

/// A closed node needs a SAS token or a JWT in `Authorization`. The rights of the user `anonymous` are
/// not given over HTTP, where any web page could use them.
pub(super) fn guard(
    access: &Arc<Access>,
    host: Option<&Host>,
    request: &Parts,
    attempts: Attempts<'_>,
) -> Result<Guard, Refusal> {
    if access.is_open() {
        return Ok(Guard::new(Arc::clone(access), Identity::Nobody));
    }
    let text = request.headers.get(header::AUTHORIZATION).and_then(token_in).ok_or_else(|| {
        Refusal::Denied("the request needs an Authorization header, with a SAS token or a Bearer JWT".into())
    })?;
    let mut token =
        attempts.try_token(|| tokens::verify(access, text, Timestamp::now()).map_err(Refusal::Denied))?;
    // Azure's JS client signs the URL of each request, and that of a list or a rule is no entity's path.
    let path = percent_decode_str(request.uri.path()).decode_utf8_lossy();
    // A scope that names an entity is left to the guard, which knows when case tells two apart.
    // With no router, any scope might name one.
    token.scope.take_if(|scope| {
        scope.eq_ignore_ascii_case(path.trim_matches('/'))
            && host.is_some_and(|host| host.resolve(Address::parse(scope), None).is_err())
    });
    Ok(Guard::new(Arc::clone(access), Identity::Token(token)))
}

/// The same, or else a user's name and password by the Basic scheme (RFC 7617).
pub(super) async fn any_guard(
    access: &Arc<Access>,
    host: Option<&Host>,
    request: &Parts,
    attempts: Attempts<'_>,
) -> Result<Guard, Refusal> {
    let header = request.headers.get(header::AUTHORIZATION);
    if access.is_open() || header.is_some_and(|it| after_scheme(it, "Basic").is_none()) {
        return guard(access, host, request, attempts);
    }
    let encoded = header.and_then(|it| after_scheme(it, "Basic")).ok_or_else(|| {
        Refusal::Denied("the node has users: log in with a name and password, a SAS token or a JWT".into())
    })?;
    attempts.check()?;
    let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let (name, password) = text.as_deref().and_then(|it| it.split_once(':')).unwrap_or_default();
    let user = verify_password(Arc::clone(access), name, password).await;
    let user =
        attempts.try_token(|| user.ok_or_else(|| Refusal::Denied("the name or password is wrong".into())))?;
    if user.is_loopback_only && !attempts.address.to_canonical().is_loopback() {
        return Err(Refusal::Denied("this user may connect only from the node's own machine".into()));
    }
    Ok(Guard::new(Arc::clone(access), Identity::User(user)))
}

/// For the entities that a request names in its body. Each token counts only within its own scope.
pub(super) fn forward_guard(access: &Arc<Access>, request: &Parts) -> Result<Guard, Refusal> {
    let mut texts = [header::AUTHORIZATION.as_str()]
        .into_iter()
        .chain(FORWARD_HEADERS)
        .filter_map(|name| token_in(request.headers.get(name)?))
        .filter(|_| !access.is_open());
    let now = Timestamp::now();
    let first =
        texts.next().map(|text| tokens::verify(access, text, now)).transpose().map_err(Refusal::Denied)?;
    let mut guard = Guard::new(Arc::clone(access), first.map_or(Identity::Nobody, Identity::Token));
    texts.try_for_each(|text| guard.put_token(text, now))?;
    Ok(guard)
}

/// Some clients put `Bearer` before a SAS token too.
fn token_in(value: &HeaderValue) -> Option<&str> {
    after_scheme(value, "Bearer").or(value.to_str().ok())
}

fn after_scheme<'a>(value: &'a HeaderValue, scheme: &str) -> Option<&'a str> {
    let (first, rest) = value.to_str().ok()?.split_once(' ')?;
    first.eq_ignore_ascii_case(scheme).then(|| rest.trim_start())
}
