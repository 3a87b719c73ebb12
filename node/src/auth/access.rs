//! The users and keys that the node has been configured with.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::tokens::{Oauth, Token};
use super::{Grant, Password};

/// The user whose rights a connection has when it gives no login.
const ANONYMOUS: &str = "anonymous";

/// Text that must not reach a log or an error.
#[derive(Clone, Eq, PartialEq)]
pub(crate) struct Secret(pub(crate) String);

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(secret)")
    }
}

#[derive(Debug, Default)]
pub(crate) struct User {
    pub(crate) name: String,
    pub(crate) password: Option<Password>,
    pub(crate) sas_key: Option<Secret>,
    pub(crate) grants: Vec<Grant>,
    /// It may send messages whose `user-id` is another's.
    pub(crate) may_impersonate: bool,
    /// It sees every entity's counts and every connection of its virtual hosts, but no message.
    pub(crate) may_monitor: bool,
    pub(crate) max_connections: Option<usize>,
    /// It may log in only from the node's own machine.
    pub(crate) is_loopback_only: bool,
}

/// A reload replaces it as a whole.
#[derive(Debug, Default)]
pub(crate) struct Access {
    pub(crate) users: BTreeMap<String, Arc<User>>,
    pub(crate) oauth: Option<Oauth>,
}

impl Access {
    /// Whether anyone may do anything.
    pub(crate) fn is_open(&self) -> bool {
        self.users.is_empty() && self.oauth.is_none()
    }

    /// A user of that name who has a password is reached only by it.
    pub(super) fn anonymous(&self) -> Option<&Arc<User>> {
        self.users.get(ANONYMOUS).filter(|user| user.password.is_none())
    }
}

/// Who has logged in.
#[derive(Clone, Debug, Default)]
pub(crate) enum Identity {
    /// It has the rights of the user `anonymous` if there is one, and otherwise none.
    #[default]
    Nobody,
    User(Arc<User>),
    Token(Token),
}
