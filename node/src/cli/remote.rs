//! The flags that say which node to dial, and as whom.

use std::env::{self, VarError};
use std::error::Error;
use std::path::PathBuf;

use crate::client::Remote;
use crate::transport::Url;

/// It has no flag, since other users of the machine can read a command line.
pub(super) const PASSWORD_VARIABLE: &str = "AMQP10_PASSWORD";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The node, as `amqp[s]://[USER[:PASSWORD]@]HOST[:PORT]`. A password that is left out is taken
    /// from AMQP10_PASSWORD
    #[arg(long, env = "AMQP10_URL", hide_env_values = true, default_value = "amqp://127.0.0.1:5672")]
    url: String,
    /// The PEM certificates to trust for an amqps URL, in place of the system's
    #[arg(long, env = "AMQP10_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
}

impl Args {
    pub(super) fn remote(&self) -> Result<Remote, Box<dyn Error>> {
        let mut url: Url = self.url.parse()?;
        if let Some(password) = secret(PASSWORD_VARIABLE)? {
            url.provide_password(password)?;
        }
        Ok(Remote::new(url, self.ca.as_deref())?)
    }
}

/// A variable that is empty counts as unset.
pub(super) fn secret(variable: &str) -> Result<Option<String>, String> {
    match env::var(variable) {
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(format!("{variable} is not UTF-8")),
    }
}
