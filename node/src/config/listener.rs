//! How the node is reached: `[[listener]]`, `[http]` and `allowed_origins`.

use std::path::Path;

use axum::http::uri::Authority;
use toml::de::DeValue;

use super::{HostPort, Mistake, Table, TlsFiles, value};

#[derive(Clone, Debug)]
pub(crate) struct Listener {
    pub(crate) address: HostPort,
    pub(crate) tls: Option<TlsFiles>,
}

impl From<HostPort> for Listener {
    fn from(address: HostPort) -> Self {
        Self { address, tls: None }
    }
}

pub(super) fn read(mut table: Table<'_>, folder: &Path) -> Result<Listener, Mistake> {
    let tls = TlsFiles::read(&mut table, folder)?;
    let address = table.get("address", |it| value::string(it)?.parse())?;
    table.refuse_other_keys()?;
    Ok(Listener { address: address.ok_or_else(|| table.lacks("address"))?, tls })
}

pub(super) fn read_http(table: Option<Table<'_>>, folder: &Path) -> Result<Option<TlsFiles>, Mistake> {
    let Some(mut table) = table else { return Ok(None) };
    let tls = TlsFiles::read(&mut table, folder)?;
    table.refuse_other_keys()?;
    Ok(tls)
}

pub(super) fn origins(value: &DeValue<'_>) -> Result<Vec<String>, String> {
    let items = value.as_array().ok_or(r#"expected a list, such as ["https://app.example"]"#)?;
    items.iter().map(|item| origin(value::string(item.get_ref())?)).collect()
}

/// Spells it as a browser does.
fn origin(text: &str) -> Result<String, String> {
    if text == "*" {
        return Ok(text.to_owned());
    }
    let origin = text.trim_end_matches('/').to_ascii_lowercase();
    let is_host = |host: &str| !host.contains(['*', '@']) && host.parse::<Authority>().is_ok();
    let Some((scheme, _)) = origin.split_once("://").filter(|(_, host)| is_host(host)) else {
        return Err(format!(
            r#"expected "*", or a scheme and a host such as "https://app.example", found {text:?}"#
        ));
    };
    let default_port = if scheme == "https" { ":443" } else { ":80" };
    Ok(origin.strip_suffix(default_port).unwrap_or(&origin).to_owned())
}
