//! Users and their permissions. What cannot be enforced takes rights away, and never adds any.

use std::collections::{BTreeMap, HashMap};

use super::reader::File;
use super::{ByName, Origin, add};
use crate::auth::{Grant, Password, Pattern, Secret, User};
use crate::config::json::{Object, Value, expected, text};
use crate::config::user::{self, Draft, Drafts};
use crate::config::{ConfigError, Mistake};

/// Every RabbitMQ starts with this user and a password that everyone knows, and confines it to loopback.
const GUEST: &str = "guest";
const IMPERSONATOR: &str = "impersonator";
const MONITORS: [&str; 2] = ["monitoring", "administrator"];
const MAX_CONNECTIONS: &str = "max-connections";
const RIGHTS: [&str; 3] = ["configure", "write", "read"];
/// The usual ways to allow every routing key.
const EVERYTHING: [&str; 4] = [".*", "^.*", ".*$", "^.*$"];
/// Before 3.6, every hash was MD5, and an export did not say so.
const MD5_VERSIONS: [&str; 6] = ["3.0.", "3.1.", "3.2.", "3.3.", "3.4.", "3.5."];

/// A user's entries may be spread over the files.
#[derive(Default)]
pub(super) struct Users {
    accounts: ByName<Account>,
    /// By user, then by virtual host: an expression for each of [`RIGHTS`].
    permissions: BTreeMap<String, ByName<[String; 3]>>,
    /// The users and virtual hosts that have topic permissions which rule some keys out.
    restricted: BTreeMap<(String, String), Origin>,
}

#[derive(PartialEq)]
struct Account {
    password: Option<Secret>,
    hash: Option<Secret>,
    algorithm: String,
    may_impersonate: bool,
    may_monitor: bool,
    max_connections: Option<usize>,
}

impl Users {
    /// `home` is the virtual host of an entry that names none.
    pub(super) fn read(&mut self, top: &mut Object<'_>, file: &File, home: &str) -> Result<(), Mistake> {
        let version = top.get("rabbit_version", text)?.unwrap_or_default();
        let digest = if MD5_VERSIONS.iter().any(|old| version.starts_with(old)) { "md5" } else { "sha256" };
        for object in top.objects("users")? {
            self.account(object, file, &format!("rabbit_password_hashing_{digest}"))?;
        }
        for mut object in top.objects("permissions")? {
            let (user, host) = begin(&mut object, "permissions", home)?;
            let [configure, write, read] = RIGHTS.map(|key| expression(&mut object, key));
            let expressions = [configure?, write?, read?];
            object.warn_of_other_keys();
            let hosts = self.permissions.entry(user).or_default();
            add(hosts, &host, expressions, file.origin(&object, "user")).map_err(|it| object.refuse(&it))?;
        }
        for mut object in top.objects("topic_permissions")? {
            let place = begin(&mut object, "topic permissions", home)?;
            let exchange = object.get("exchange", text)?.unwrap_or_default();
            object.subject.push_str(&format!(", exchange {exchange:?}"));
            let expressions = [expression(&mut object, "write")?, expression(&mut object, "read")?];
            object.warn_of_other_keys();
            if !expressions.iter().all(|it| EVERYTHING.contains(&it.as_str())) {
                self.restricted.entry(place).or_insert_with(|| file.origin(&object, "user"));
            }
        }
        Ok(())
    }

    fn account(&mut self, mut object: Object<'_>, file: &File, usual_algorithm: &str) -> Result<(), Mistake> {
        let name = object.get("name", |it| user::name(text(it)?))?.ok_or_else(|| object.lacks("name"))?;
        object.subject = format!("user {name:?}");
        let origin = file.origin(&object, "name");
        let (password, hash) = (object.get("password", secret)?, object.get("password_hash", secret)?);
        let algorithm = object.get("hashing_algorithm", text)?.unwrap_or(usual_algorithm).to_owned();
        let tags = object.get("tags", tags)?.unwrap_or_default();
        let max_connections = connection_limit(&mut object, &origin)?;
        object.warn_of_other_keys();
        match (&password, &hash) {
            (Some(_), Some(_)) => return Err(object.refuse("give `password` or `password_hash`, not both")),
            (None, None) if name == "anonymous" => {
                return Err(object.refuse("with no password, that name would give its rights to everyone"));
            }
            _ => {}
        }
        for tag in tags.iter().filter(|tag| **tag != IMPERSONATOR && !MONITORS.contains(tag)) {
            origin.warn(format_args!("the tag {tag:?} has no effect"));
        }
        let may_impersonate = tags.contains(&IMPERSONATOR);
        let may_monitor = tags.iter().any(|tag| MONITORS.contains(tag));
        let account = Account { password, hash, algorithm, may_impersonate, may_monitor, max_connections };
        add(&mut self.accounts, &name, account, origin).map_err(|complaint| object.refuse(&complaint))
    }

    /// Adds them to the users of the `--config` file.
    pub(super) fn add_to(mut self, drafts: &mut Drafts) -> Result<(), ConfigError> {
        let mut compiled = Compiled::default();
        for origin in self.restricted.values() {
            origin.warn("routing keys cannot be checked, so the user may not send or receive in that vhost");
        }
        for (name, (account, origin)) in self.accounts {
            if drafts.contains_key(&name) {
                return Err(origin.refuse("--config declares it too"));
            }
            let hash = account.hash.map(|hash| Password::from_rabbitmq(&account.algorithm, hash.expose()));
            let password =
                hash.transpose().map_err(|cause| origin.refuse(format_args!("`password_hash`: {cause}")))?;
            let grants =
                self.permissions.remove(&name).into_iter().flatten().map(|(host, (expressions, origin))| {
                    let [manage, mut send, mut receive] =
                        expressions.map(|it| compiled.patterns(it, &origin));
                    if self.restricted.contains_key(&(name.clone(), host.clone())) {
                        (send, receive) = (Vec::new(), Vec::new());
                    }
                    Grant { hosts: compiled.host(&host, &origin), send, receive, manage, is_rabbitmq: true }
                });
            let user = User {
                grants: grants.collect(),
                name: name.clone(),
                password,
                sas_key: None,
                may_impersonate: account.may_impersonate,
                may_monitor: account.may_monitor,
                max_connections: account.max_connections,
                is_loopback_only: name == GUEST,
            };
            if user.is_loopback_only {
                origin.warn("it may log in only over loopback, as in RabbitMQ");
            }
            drafts.insert(name, Draft { user, clear_password: account.password });
        }
        for (_, origin) in self.permissions.values().flat_map(BTreeMap::values) {
            origin.warn("skipped, since the user is not in `users`");
        }
        Ok(())
    }
}

/// Most users share a few expressions, so each is compiled once.
#[derive(Default)]
struct Compiled(HashMap<String, Result<Pattern, String>>);

impl Compiled {
    fn patterns(&mut self, expression: String, origin: &Origin) -> Vec<Pattern> {
        if expression.is_empty() {
            return Vec::new();
        }
        let pattern = self.0.entry(expression.clone()).or_insert_with_key(|it| Pattern::regex(it));
        if let Err(cause) = pattern {
            origin.warn(format_args!("{expression:?} allows nothing, since it cannot be used: {cause}"));
        }
        pattern.iter().cloned().collect()
    }

    /// A `*` in a virtual host's name is no wildcard.
    fn host(&mut self, name: &str, origin: &Origin) -> Vec<Pattern> {
        if name.contains('*') {
            return self.patterns(format!("^{}$", fancy_regex::escape(name)), origin);
        }
        vec![Pattern::glob(name)]
    }
}

/// Reads the user and virtual host that an entry is for.
fn begin(object: &mut Object<'_>, noun: &str, home: &str) -> Result<(String, String), Mistake> {
    let host = object.get("vhost", text)?.unwrap_or(home);
    let user = object.get("user", text)?.ok_or_else(|| object.lacks("user"))?;
    object.subject = format!("{noun} of {user:?} in vhost {host:?}");
    Ok((user.to_owned(), host.to_owned()))
}

/// An empty or absent one allows nothing.
fn expression(object: &mut Object<'_>, key: &'static str) -> Result<String, Mistake> {
    Ok(object.get(key, text)?.unwrap_or_default().to_owned())
}

fn secret(value: &Value<'_>) -> Result<Secret, String> {
    text(value).map(|it| Secret(it.to_owned())).map_err(|_| "expected a string in quotes".to_owned())
}

/// A list, or before RabbitMQ 3.9 one string with commas.
fn tags<'a>(value: &'a Value<'_>) -> Result<Vec<&'a str>, String> {
    match value.as_array() {
        Some(list) => list.elements.iter().map(text).filter(|tag| *tag != Ok("")).collect(),
        None => Ok(text(value)?.split(',').map(str::trim).filter(|tag| !tag.is_empty()).collect()),
    }
}

/// A negative one is no limit.
fn connection_limit(user: &mut Object<'_>, origin: &Origin) -> Result<Option<usize>, Mistake> {
    let mut limits = user.map("limits")?;
    for (limit, ()) in limits.pairs(|_| Ok(()))? {
        if !limit.trim().eq_ignore_ascii_case(MAX_CONNECTIONS) {
            origin.warn(format_args!("the limit {limit:?} is skipped"));
        }
    }
    let limit = limits.get(MAX_CONNECTIONS, |value| {
        let number = text(value).ok().and_then(|it| it.trim().parse::<i64>().ok());
        number.ok_or_else(|| expected("a whole number", value))
    })?;
    Ok(limit.and_then(|limit| usize::try_from(limit).ok()))
}

#[cfg(test)]
mod tests;
