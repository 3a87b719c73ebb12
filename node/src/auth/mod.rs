//! Who a connection is, and what it may do.

mod access;
mod guard;
mod jwt;
pub(crate) mod login;
mod password;
mod rights;
mod sas;
pub(crate) mod tokens;

pub(crate) use self::access::{Access, Identity, Secret, User};
pub(crate) use self::guard::Guard;
pub(crate) use self::password::Password;
pub(crate) use self::rights::{Grant, Pattern, Right};
