//! The `[oauth]` table.

use std::path::Path;

use toml::de::DeValue;

use super::{Mistake, Table, secret, value};
use crate::auth::tokens::{Keys, Oauth};

pub(super) fn read(mut table: Table<'_>, folder: &Path) -> Result<Oauth, Mistake> {
    let (issuer, audience) = (table.get("issuer", word)?, table.get("audience", word)?);
    let pem = table.get("key_file", |it| keys(it, folder, Keys::from_pem))?;
    let jwks = table.get("jwks_file", |it| keys(it, folder, Keys::from_jwks))?;
    table.refuse_other_keys()?;
    if pem.is_some() && jwks.is_some() {
        let complaint = "give `key_file` or `jwks_file`, not both".to_owned();
        return Err(Mistake { offset: table.offset_of("jwks_file"), complaint });
    }
    Ok(Oauth {
        issuer: issuer.ok_or_else(|| table.lacks("issuer"))?,
        audience: audience.ok_or_else(|| table.lacks("audience"))?,
        keys: pem.or(jwks).ok_or_else(|| table.lacks("key_file` or `jwks_file"))?,
    })
}

fn word(value: &DeValue<'_>) -> Result<String, String> {
    match value::string(value)? {
        "" => Err("it is empty".to_owned()),
        word if word.trim() != word => Err("it starts or ends with a space".to_owned()),
        word => Ok(word.to_owned()),
    }
}

fn keys(value: &DeValue<'_>, folder: &Path, parse: fn(&str) -> Result<Keys, String>) -> Result<Keys, String> {
    let name = value::string(value)?;
    // What is pasted here may be a private key, which the complaint of a missing file would quote.
    if name.contains(['\n', '{']) || name.contains("-----") {
        return Err("expected the path of a file, not its text".to_owned());
    }
    if name.contains("://") {
        return Err(
            "expected the path of a file; the node fetches nothing, so save the keys in one".to_owned()
        );
    }
    let path = folder.join(name);
    parse(&secret::file_text(&path)?).map_err(|cause| format!("cannot use {}: {cause}", path.display()))
}
