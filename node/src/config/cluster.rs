//! `[cluster]`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use toml::de::DeValue;

use super::value::{self, string};
use super::{HostPort, Mistake, Table, TlsFiles, secret};
use crate::cluster::{Door, MOST_MEMBERS, Settings, check_name};
use crate::transport::{Dialler, Url};

const DEFAULT_LOG_SIZE: u64 = 128 << 20;
const LEAST_LOG_SIZE: u64 = 1 << 20;

pub(super) fn read(mut table: Table<'_>, folder: &Path) -> Result<Settings, Mistake> {
    let name =
        table.get("name", |it| string(it).and_then(|name| check_name(name).map(|()| name.to_owned())))?;
    let secret = table.get("secret", |it| secret::read(it, folder))?;
    let members = table.get("members", members)?;
    let listen = table.get("listen", address)?;
    let advertise = table.get("advertise", doors)?.unwrap_or_default();
    let log_size = table.get("log_size", |it| value::size(it, LEAST_LOG_SIZE))?.unwrap_or(DEFAULT_LOG_SIZE);
    let tls = table.table("tls")?;
    table.refuse_other_keys()?;
    let name = name.ok_or_else(|| table.lacks("name"))?;
    let secret = secret.ok_or_else(|| table.lacks("secret"))?;
    let members = members.ok_or_else(|| table.lacks("members"))?;
    let mistake = |key, complaint: String| Mistake {
        offset: table.offset_of(key),
        complaint: format!("`{key}`: {complaint}"),
    };
    let own =
        members.get(&name).ok_or_else(|| mistake("name", format!("{name:?} is not among `members`")))?;
    let (mut files, mut ca) = (None, None);
    if let Some(mut tls) = tls {
        let mut path = |key| tls.get(key, |it| string(it).map(|path| folder.join(path)));
        let (certificate, key) = (path("certificate")?, path("key")?);
        ca = path("ca")?;
        tls.refuse_other_keys()?;
        let certificate = certificate.ok_or_else(|| tls.lacks("certificate"))?;
        files = Some(TlsFiles { certificate, key: key.ok_or_else(|| tls.lacks("key"))?, client_ca: None });
    }
    let dialler = Dialler::new(files.is_some(), ca.as_deref(), None, "`ca` in cluster.tls");
    let dialler = Arc::new(dialler.map_err(|cause| mistake("tls", cause.to_string()))?);
    let listen = listen.unwrap_or_else(|| own.clone());
    Ok(Settings { name, secret, members, listen, tls: files, dialler, advertise, log_size })
}

fn address(value: &DeValue<'_>) -> Result<HostPort, String> {
    let address: HostPort = string(value)?.parse()?;
    if address.to_string().ends_with(":0") {
        return Err(format!("other members cannot find port 0 in \"{address}\""));
    }
    Ok(address)
}

fn members(value: &DeValue<'_>) -> Result<BTreeMap<String, HostPort>, String> {
    let table =
        value.as_table().ok_or(r#"expected names and addresses, such as { a = "a.example:7672" }"#)?;
    if table.len() > MOST_MEMBERS {
        return Err(format!("a cluster has at most {MOST_MEMBERS} members"));
    }
    let mut taken = HashSet::new();
    let members = table.iter().map(|(name, value)| {
        let name = name.get_ref().to_string();
        check_name(&name)?;
        let address = address(value.get_ref()).map_err(|complaint| format!("{name}: {complaint}"))?;
        if !taken.insert(address.to_string()) {
            return Err(format!("two members have the address {address}"));
        }
        Ok((name, address))
    });
    members.collect()
}

/// One URL, or a list.
fn doors(value: &DeValue<'_>) -> Result<Vec<Door>, String> {
    let door = |value: &DeValue<'_>| {
        let text = value.as_str().ok_or("expected a URL in quotes, or a list of them")?;
        let url: Url = text.parse::<Url>().map_err(|it| it.to_string())?;
        Ok(Door { host: url.hostname().to_owned(), port: url.port(), is_tls: url.is_tls() })
    };
    match value.as_array() {
        Some(list) => list.iter().map(|item| door(item.get_ref())).collect(),
        None => door(value).map(|door| vec![door]),
    }
}
