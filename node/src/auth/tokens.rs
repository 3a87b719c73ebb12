//! SEAM: to be built.

use amqp10_router::Timestamp;

use super::{Access, Grant, Secret};

#[derive(Debug)]
pub(crate) struct Oauth;

/// What a token that has been verified allows.
#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub(crate) name: String,
    pub(crate) grants: Vec<Grant>,
    /// The path that a SAS token is for, with all that is below it.
    pub(crate) scope: Option<String>,
    pub(crate) expires: Timestamp,
    /// It is verified again when the keys or the users change.
    pub(crate) text: Secret,
}

pub(crate) fn verify(_: &Access, _text: &str, _now: Timestamp) -> Result<Token, String> {
    Err("SEAM".to_owned())
}
