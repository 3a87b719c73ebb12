//! The one place where permissions are checked. Every route to an entity asks its connection's guard.

use std::collections::HashMap;
use std::sync::Arc;

use amqp10_codec::MessageView;
use amqp10_router::{Address, Destination, EntityKind, Host, Refusal, Timestamp};

use super::tokens::{self, Token};
use super::{Access, Grant, Identity, Pattern, Right, User};
use crate::shared::DEFAULT_HOST;

/// On one connection. An Azure SDK puts one for each entity that it uses.
const MOST_TOKENS: usize = 4096;

#[derive(Clone)]
pub(crate) struct Guard {
    access: Arc<Access>,
    identity: Identity,
    /// Those that came after the login.
    tokens: Vec<Token>,
    host: String,
    /// The temporary entities that it has made, by name.
    temporaries: HashMap<String, Destination>,
    /// A token has replaced another, so its links must be checked again.
    has_changed: bool,
}

/// An entity's real path, which may differ in case from the one asked for, and those of its parents.
struct Lineage {
    /// The top one first.
    paths: Vec<String>,
    is_topic: bool,
}

impl Lineage {
    fn of(host: &Host, address: Address<'_>) -> Self {
        let find = |address| host.resolve(address, None).ok();
        let queue = Address { dead_letters: false, ..address };
        let top = find(Address { subscription: None, ..queue });
        // A name that merely looks like a group's is a queue of its own.
        let stream = address.group().filter(|_| top.as_ref().is_none_or(|top| top.kind().is_none()));
        let stream =
            stream.and_then(|(name, _)| find(Address { name, kind: Some(EntityKind::Stream), ..queue }));
        let mut paths = Vec::from_iter(stream.map(|stream| stream.name().to_owned()));
        let name = top.as_ref().map_or(address.name, Destination::name);
        paths.push(name.to_owned());
        if address.subscription.is_some() {
            paths.push(
                find(queue).map_or_else(|| Address { name, ..queue }.to_string(), |it| it.name().to_owned()),
            );
        }
        if let Some(name) = paths.last().filter(|_| address.dead_letters) {
            paths.push(Address { name, dead_letters: true, ..Address::default() }.to_string());
        }
        Self { paths, is_topic: top.map_or(address.kind, |top| top.kind()) == Some(EntityKind::Topic) }
    }

    fn path(&self) -> &str {
        self.paths.last().map_or("", String::as_str)
    }

    /// Some SDKs sign a path in lower case, so case is ignored unless it tells two entities apart.
    fn is_within(&self, host: &Host, scope: &str) -> bool {
        let Some((start, rest)) = self.path().split_at_checked(scope.len()) else { return false };
        let is_another = || host.resolve(Address::parse(scope), None).is_ok_and(|it| it.name() != start);
        let is_same = start == scope || start.eq_ignore_ascii_case(scope) && !is_another();
        scope.is_empty() || is_same && (rest.is_empty() || rest.starts_with('/'))
    }

    fn is_granted(&self, grant: &Grant, right: Right) -> bool {
        let is_wildcard = self.is_topic && Address::of(EntityKind::Topic, &self.paths[0]).is_wildcard();
        let by_default_exchange = grant.is_rabbitmq && right == Right::Send && !self.is_topic;
        grant.patterns(right).iter().any(|pattern| match is_wildcard {
            true => {
                pattern.covers(&self.paths[0]) || self.paths[1..].iter().any(|path| pattern.is_exactly(path))
            }
            false => pattern.reaches(&self.paths) || by_default_exchange && pattern.matches("amq.default"),
        })
    }
}

impl Guard {
    pub(crate) fn new(access: Arc<Access>, identity: Identity) -> Self {
        Self {
            access,
            identity,
            tokens: Vec::new(),
            host: DEFAULT_HOST.to_owned(),
            temporaries: HashMap::new(),
            has_changed: false,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.access.is_open()
    }

    pub(crate) fn user(&self) -> Option<&Arc<User>> {
        match &self.identity {
            Identity::Nobody => self.access.anonymous(),
            Identity::User(user) => Some(user),
            Identity::Token(_) => None,
        }
    }

    fn tokens(&self) -> impl Iterator<Item = &Token> {
        (if let Identity::Token(token) = &self.identity { Some(token) } else { None })
            .into_iter()
            .chain(&self.tokens)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.user()
            .map(|user| user.name.as_str())
            .into_iter()
            .chain(self.tokens().map(|token| token.name.as_str()))
    }

    /// The name of its virtual host.
    pub(crate) fn host(&self) -> &str {
        &self.host
    }

    /// Who it is, if that is known.
    pub(crate) fn name(&self) -> Option<&str> {
        self.names().next()
    }

    /// Whether it has shown who it is, or need not.
    pub(crate) fn is_known(&self) -> bool {
        self.is_open() || self.name().is_some()
    }

    /// Its grants in its virtual host, each with the path that it is confined to.
    fn grants(&self) -> impl Iterator<Item = (&Grant, &str)> {
        let own = self.user().into_iter().flat_map(|user| &user.grants).map(|grant| (grant, ""));
        let by_token = self.tokens().flat_map(|token| {
            token.grants.iter().map(|grant| (grant, token.scope.as_deref().unwrap_or_default()))
        });
        own.chain(by_token).filter(|(grant, _)| grant.holds_in(&self.host))
    }

    fn denial(&self, what: std::fmt::Arguments<'_>) -> Refusal {
        Refusal::Denied(match self.name() {
            Some(name) => format!("the user {name:?} may not {what}"),
            None => format!("a connection with no login or token may not {what}"),
        })
    }

    /// Chooses its virtual host. One that has no login may have rights there later, by a token.
    pub(crate) fn enter(&mut self, host: &str) -> Result<(), Refusal> {
        host.clone_into(&mut self.host);
        self.check_host()
    }

    /// Whether it may stay in the virtual host that it has entered.
    pub(crate) fn check_host(&self) -> Result<(), Refusal> {
        if self.is_open() || matches!(self.identity, Identity::Nobody) {
            Ok(())
        } else {
            self.check_welcome()
        }
    }

    /// Allows what needs no right to any name, such as a temporary queue or a transaction.
    pub(crate) fn check_welcome(&self) -> Result<(), Refusal> {
        let host: String = self.host.chars().take(200).collect();
        if self.is_open() || self.grants().next().is_some() {
            Ok(())
        } else {
            Err(self.denial(format_args!("use the virtual host {host:?}")))
        }
    }

    /// Allows what needs a right to every name in its virtual host.
    pub(crate) fn check_all(&self, right: Right) -> Result<(), Refusal> {
        let covers = |(grant, scope): (&Grant, &str)| {
            scope.is_empty() && grant.patterns(right).iter().any(Pattern::covers_all)
        };
        if self.is_open() || self.grants().any(covers) {
            return Ok(());
        }
        Err(self.denial(format_args!("{right} every entity of the virtual host {:?}", self.host)))
    }

    /// Whether it may see the counts of every entity in its virtual host, and every connection.
    pub(crate) fn may_monitor(&self) -> bool {
        self.check_all(Right::Manage).is_ok()
            || self.user().is_some_and(|user| user.may_monitor) && self.check_welcome().is_ok()
    }

    /// The answer is the same whether or not the entity exists.
    pub(crate) fn check(&self, host: &Host, right: Right, address: Address<'_>) -> Result<(), Refusal> {
        self.check_any(host, &[right], address)
    }

    /// The same, where any one of the rights will do.
    pub(crate) fn check_any(
        &self,
        host: &Host,
        rights: &[Right],
        address: Address<'_>,
    ) -> Result<(), Refusal> {
        if self.is_open() {
            return Ok(());
        }
        let lineage = Lineage::of(host, address);
        // A temporary name cannot be guessed, so whoever knows it was asked to reply there.
        let is_allowed = address.is_temporary()
            && (rights.contains(&Right::Send) || self.temporaries.contains_key(&lineage.paths[0]))
            && self.check_welcome().is_ok()
            || self.grants().any(|(grant, scope)| {
                lineage.is_within(host, scope) && rights.iter().any(|right| lineage.is_granted(grant, *right))
            });
        if is_allowed {
            return Ok(());
        }
        let (right, path) = (
            rights.first().copied().unwrap_or(Right::Manage),
            address.to_string().chars().take(200).collect::<String>(),
        );
        Err(self.denial(format_args!("{right} {path:?}")))
    }

    pub(crate) fn check_entity(
        &self,
        host: &Host,
        right: Right,
        entity: &Destination,
    ) -> Result<(), Refusal> {
        self.check(
            host,
            right,
            entity
                .kind()
                .map_or_else(|| Address::parse(entity.name()), |kind| Address::of(kind, entity.name())),
        )
    }

    /// Whether its messages may carry any `user-id`.
    pub(crate) fn may_impersonate(&self) -> bool {
        self.is_open() || self.user().is_some_and(|user| user.may_impersonate)
    }

    /// Refuses a message that claims to be from another user.
    pub(crate) fn check_sender(&self, message: &MessageView<'_>) -> Result<(), Refusal> {
        if self.may_impersonate() {
            return Ok(());
        }
        match message.properties().user_id.filter(|claimed| !claimed.is_empty()) {
            Some(claimed) if self.names().all(|name| name.as_bytes() != claimed) => {
                Err(self.denial(format_args!("send a message with the user-id of another")))
            }
            _ => Ok(()),
        }
    }

    /// It may receive from a temporary entity that it has made.
    pub(crate) fn note_temporary(&mut self, entity: &Destination) {
        if self.temporaries.len() == self.temporaries.capacity() {
            self.temporaries.retain(|_, entity| !entity.is_deleted());
        }
        self.temporaries.insert(entity.name().to_owned(), entity.clone());
    }

    /// Adds a token's rights. It replaces an earlier one of the same name and scope.
    pub(crate) fn put_token(&mut self, text: &str, now: Timestamp) -> Result<(), Refusal> {
        if self.is_open() {
            return Ok(());
        }
        let token = tokens::verify(&self.access, text, now).map_err(Refusal::Denied)?;
        match &mut self.identity {
            Identity::Token(login) if login.name == token.name && token.scope.is_none() => *login = token,
            _ => {
                self.tokens.retain(|old| (&old.name, &old.scope) != (&token.name, &token.scope));
                if self.tokens.len() >= MOST_TOKENS {
                    return Err(Refusal::OverLimit(format!("a connection may have {MOST_TOKENS} tokens")));
                }
                self.tokens.push(token);
            }
        }
        self.has_changed = true;
        Ok(())
    }

    /// Replaces the token that it logged in with, if it did so.
    pub(crate) fn refresh_login(&mut self, text: &str, now: Timestamp) -> Result<(), Refusal> {
        let Identity::Token(login) = &mut self.identity else { return Ok(()) };
        let token = tokens::verify(&self.access, text, now).map_err(Refusal::Denied)?;
        if token.name != login.name {
            return Err(Refusal::Denied("the new token is for another user".to_owned()));
        }
        (*login, self.has_changed) = (token, true);
        Ok(())
    }

    pub(crate) fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub(crate) fn next_expiry(&self) -> Option<Timestamp> {
        self.tokens().map(|token| token.expires).min()
    }

    /// Takes on the current users and keys, and drops lapsed tokens. An error means that its login is void.
    pub(crate) fn review(&mut self, access: Arc<Access>, now: Timestamp) -> Result<(), Refusal> {
        let is_new = !Arc::ptr_eq(&std::mem::replace(&mut self.access, access), &self.access);
        let renew = |token: Token| match is_new {
            true => tokens::verify(&self.access, token.text.expose(), now).ok(),
            false => (token.expires > now).then_some(token),
        };
        self.tokens = std::mem::take(&mut self.tokens).into_iter().filter_map(renew).collect();
        let identity = match std::mem::take(&mut self.identity) {
            _ if self.access.is_open() => Ok(Identity::Nobody),
            Identity::Nobody => Ok(Identity::Nobody),
            Identity::User(user) => self
                .access
                .users
                .get(&user.name)
                .cloned()
                .map(Identity::User)
                .ok_or("its user has been removed"),
            Identity::Token(token) => {
                renew(token).map(Identity::Token).ok_or("its token has expired, or is no longer valid")
            }
        };
        self.identity =
            identity.map_err(|why| Refusal::Denied(format!("the connection's login has ended: {why}")))?;
        Ok(())
    }

    /// Keeps the link names and client ids of one user, in one virtual host, apart from all others.
    pub(crate) fn scoped(&self, container: &str) -> Arc<str> {
        format!("{}\0{}\0{container}", self.host, self.name().unwrap_or_default()).into()
    }
}
