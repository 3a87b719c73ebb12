//! The `[[user]]` tables, and the users of all files together.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use toml::de::DeValue;

use super::{Mistake, Table, secret, value};
use crate::auth::{Grant, Password, Pattern, Secret, User};
use crate::shared::DEFAULT_HOST;

/// The most that RFC 4616 has every server take.
const MOST_NAME_BYTES: usize = 255;
/// Fewer passwords than this are not worth a thread.
const LEAST_SHARE: usize = 8;

/// A user whose password may yet need hashing. That is slow, so it waits until every file is found good.
pub(super) struct Draft {
    pub(super) user: User,
    pub(super) clear_password: Option<Secret>,
}

pub(super) type Drafts = BTreeMap<String, Draft>;

pub(super) fn read_all(tables: Vec<Table<'_>>, folder: &Path) -> Result<Drafts, Mistake> {
    let mut drafts = Drafts::new();
    for mut table in tables {
        let draft = read(&mut table, folder)?;
        if let Some(first) = drafts.insert(draft.user.name.clone(), draft) {
            let complaint = format!("the user {:?} is declared twice", first.user.name);
            return Err(Mistake { offset: table.offset_of("name"), complaint });
        }
    }
    Ok(drafts)
}

fn read(table: &mut Table<'_>, folder: &Path) -> Result<Draft, Mistake> {
    let name = table.get("name", |it| name(value::string(it)?))?;
    let clear_password = table.get("password", |it| secret::read(it, folder))?;
    let password =
        table.get("password_hash", |it| Password::from_hash(secret::read(it, folder)?.expose()))?;
    let sas_key = table.get("sas_key", |it| secret::read(it, folder))?;
    let mut grant = Grant { hosts: vec![Pattern::glob(DEFAULT_HOST)], ..Grant::default() };
    table.set("virtual_hosts", &mut grant.hosts, patterns)?;
    table.set("send", &mut grant.send, patterns)?;
    table.set("receive", &mut grant.receive, patterns)?;
    table.set("manage", &mut grant.manage, patterns)?;
    let may_impersonate = table.get("impersonate", value::switch)?.unwrap_or(false);
    let may_monitor = table.get("monitor", value::switch)?.unwrap_or(false);
    let max_connections = table.get("max_connections", |it| value::number(it, 0..=u32::MAX as usize))?;
    table.refuse_other_keys()?;
    if clear_password.is_some() && password.is_some() {
        let complaint = "give `password` or `password_hash`, not both".to_owned();
        return Err(Mistake { offset: table.offset_of("password_hash"), complaint });
    }
    let name = name.ok_or_else(|| table.lacks("name"))?;
    let grants = vec![grant];
    let user = User {
        name,
        password,
        sas_key,
        grants,
        may_impersonate,
        may_monitor,
        max_connections,
        ..User::default()
    };
    Ok(Draft { user, clear_password })
}

pub(super) fn name(text: &str) -> Result<String, String> {
    if !(1..=MOST_NAME_BYTES).contains(&text.len()) || text.contains(char::is_control) {
        return Err(format!("a user's name has 1 to {MOST_NAME_BYTES} bytes, and no control character"));
    }
    Ok(text.to_owned())
}

pub(super) fn patterns(list: &DeValue<'_>) -> Result<Vec<Pattern>, String> {
    let list = list.as_array().ok_or(r#"expected a list of patterns, such as ["orders", "events.*"]"#)?;
    let patterns = list.iter().map(|item| match value::string(item.get_ref())? {
        "" => Err(r#"a pattern is empty; "*" allows every name, and [] none"#.to_owned()),
        text if text.contains(char::is_control) => Err(format!("{text:?} has a control character")),
        text => Ok(Pattern::glob(text)),
    });
    patterns.collect()
}

/// Hashes the clear passwords, on every core if there are many.
pub(super) fn finish(mut drafts: Drafts) -> BTreeMap<String, Arc<User>> {
    let mut unhashed: Vec<_> = drafts.values_mut().filter(|draft| draft.clear_password.is_some()).collect();
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let share = unhashed.len().div_ceil(cores).max(LEAST_SHARE);
    thread::scope(|scope| {
        let mut shares = unhashed.chunks_mut(share);
        let own = shares.next().unwrap_or_default();
        for other in shares {
            scope.spawn(|| hash(other));
        }
        hash(own);
    });
    drafts.into_iter().map(|(name, draft)| (name, Arc::new(draft.user))).collect()
}

fn hash(drafts: &mut [&mut Draft]) {
    for draft in drafts {
        draft.user.password = draft.clear_password.take().map(|clear| Password::from_clear(clear.expose()));
    }
}

#[cfg(test)]
mod tests;
