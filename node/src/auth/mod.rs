//! Who a connection is, and what it may do.

mod access;
mod guard;
mod jwt;
mod keys;
pub(crate) mod login;
mod password;
mod rights;
pub(crate) mod sas;
mod scram;
mod throttle;
pub(crate) mod tokens;

pub(crate) use self::access::{Access, Identity, Secret, User};
pub(crate) use self::guard::Guard;
pub(crate) use self::password::{Password, hash_password, verify_password};
pub(crate) use self::rights::{Grant, Pattern, Right};
pub(crate) use self::throttle::{Attempts, Throttle};
