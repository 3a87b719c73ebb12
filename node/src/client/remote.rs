//! The node that a command dials, and the way to it.

use std::path::Path;

use crate::transport::{Dialler, TrustError, Url};

pub(crate) struct Remote {
    pub(super) url: Url,
    pub(super) dialler: Dialler,
}

impl Remote {
    /// With no `ca`, the system's roots are trusted.
    pub(crate) fn new(url: Url, ca: Option<&Path>) -> Result<Self, TrustError> {
        Ok(Self { dialler: Dialler::new(url.is_tls(), ca, None, "--ca")?, url })
    }
}
