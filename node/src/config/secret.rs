//! A secret is a string, `{ file = "..." }` or `{ env = "NAME" }`. No complaint quotes it.

use std::env::{self, VarError};
use std::path::Path;

use toml::de::DeValue;

use super::{ConfigError, text};
use crate::auth::Secret;

const FORMS: &str = r#"expected a string in quotes, { file = "PATH" } or { env = "NAME" }"#;

/// A path is relative to `folder`, where the config file is.
pub(super) fn read(value: &DeValue<'_>, folder: &Path) -> Result<Secret, String> {
    let (secret, place) = match (value.as_str(), reference(value)) {
        (Some(secret), _) => (secret.to_owned(), "it".to_owned()),
        (_, Some(("file", path))) => {
            let path = folder.join(path);
            (without_line_end(&file_text(&path)?).to_owned(), format!("the file {}", path.display()))
        }
        (_, Some(("env", name))) => (variable(name)?, format!("the variable {name:?}")),
        _ => return Err(FORMS.to_owned()),
    };
    if secret.is_empty() { Err(format!("{place} is empty")) } else { Ok(Secret(secret)) }
}

/// The text of a file that the config file names.
pub(super) fn file_text(path: &Path) -> Result<String, String> {
    text::read(path).map_err(|error| match error {
        ConfigError::Unreadable { cause, .. } => format!("cannot read {}: {cause}", path.display()),
        other => other.to_string(),
    })
}

/// The key and string of a table that has nothing else.
fn reference<'a>(value: &'a DeValue<'_>) -> Option<(&'a str, &'a str)> {
    let (key, target) = value.as_table().filter(|table| table.len() == 1)?.iter().next()?;
    Some((key.get_ref(), target.get_ref().as_str()?))
}

fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(text)
}

fn variable(name: &str) -> Result<String, String> {
    // A template may have put the variable's value where its name belongs.
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err("`env` takes a variable's name, of letters, digits and `_`, with no `$`".to_owned());
    }
    env::var(name).map_err(|error| match error {
        VarError::NotPresent => format!("the variable {name:?} is not set"),
        VarError::NotUnicode(_) => format!("the variable {name:?} is not UTF-8"),
    })
}
