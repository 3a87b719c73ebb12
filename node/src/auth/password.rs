//! SEAM: to be built.

#[derive(Debug)]
pub(crate) struct Password;

impl Password {
    pub(crate) fn from_clear(_: &str) -> Self {
        Self
    }
    pub(crate) fn from_hash(_: &str) -> Result<Self, String> {
        Err("SEAM".to_owned())
    }
    pub(crate) fn from_rabbitmq(_algorithm: &str, _base64: &str) -> Result<Self, String> {
        Err("SEAM".to_owned())
    }
}
