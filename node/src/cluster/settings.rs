//! What the config file says of a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::auth::Secret;
use crate::config::{HostPort, TlsFiles};
use crate::transport::Dialler;

/// The most members. Each asks each other how it is, several times a second.
pub(crate) const MOST_MEMBERS: usize = 9;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) name: String,
    pub(crate) secret: Secret,
    /// The founders, and where this member reaches each.
    pub(crate) members: BTreeMap<String, HostPort>,
    pub(crate) listen: HostPort,
    pub(crate) tls: Option<TlsFiles>,
    pub(crate) dialler: Arc<Dialler>,
    /// Where clients reach this member, if that is not where it listens.
    pub(crate) advertise: Vec<Door>,
    /// The log is trimmed when it is larger.
    pub(crate) log_size: u64,
}

/// A place where a member takes AMQP connections.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Door {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) is_tls: bool,
}

pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain && name.len() <= 64 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(format!(
        "{name:.80?} cannot name a member: use up to 64 letters, digits, '-', '_' and '.', with a letter or \
         digit first"
    ))
}
