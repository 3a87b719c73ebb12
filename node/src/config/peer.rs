//! `[[peer]]`, `[[direct]]` and the node's own `name`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use amqp10_router::Address;
use toml::de::DeValue;

use super::queue::new_name;
use super::user::{name, patterns};
use super::value::string;
use super::{Entity, Mistake, Table, secret};
use crate::peer::{Direction, Mesh, Move, PeerSettings, Sas};
use crate::transport::{Dialler, Url};

/// The tables are those of `[[peer]]` and `[[direct]]`.
pub(super) fn read(
    own_name: Option<String>,
    [peers, directs]: [Vec<Table<'_>>; 2],
    entities: &[Entity],
    folder: &Path,
) -> Result<Mesh, Mistake> {
    let mut mesh =
        Mesh { name: own_name, own: entities.iter().map(|it| it.name.clone()).collect(), ..Mesh::default() };
    let mut taken = HashSet::new();
    for mut table in directs {
        let name = table.get("name", |it| match new_name("direct address", it, &mut taken)? {
            name if mesh.own.contains(name) => Err(format!("{name:?} is a queue, topic or stream too")),
            name => Ok(name),
        })?;
        table.refuse_other_keys()?;
        mesh.directs.push(name.ok_or_else(|| table.lacks("name"))?.to_owned());
    }
    for mut table in peers {
        let peer = read_peer(&mut table, &mesh.directs, folder)?;
        if mesh.peers.iter().any(|other| other.name == peer.name) {
            return Err(mistake(&table, "name", &format!("the peer {:?} is declared twice", peer.name)));
        }
        let is_push = |it: &&Move| it.direction == Direction::Push;
        let mut earlier = mesh.peers.iter().flat_map(|other| &other.moves).filter(is_push);
        if let Some(twice) =
            earlier.find(|old| peer.moves.iter().filter(is_push).any(|it| it.from == old.from))
        {
            return Err(mistake(&table, "push", &shared_source(&twice.from)));
        }
        for local in peer.moves.iter().map(|it| Address::parse(it.local())) {
            mesh.own.insert(local.group().map_or(local.name, |(stream, _)| stream).to_owned());
        }
        mesh.peers.push(Arc::new(peer));
    }
    Ok(mesh)
}

fn mistake(table: &Table<'_>, key: &str, complaint: &str) -> Mistake {
    Mistake { offset: table.offset_of(key), complaint: format!("`{key}`: {complaint}") }
}

fn read_peer(table: &mut Table<'_>, directs: &[String], folder: &Path) -> Result<PeerSettings, Mistake> {
    let own_name = table.get("name", |it| name(string(it)?))?;
    let mut urls = table.get("url", urls)?.unwrap_or_default();
    let user = table.get("user", |it| name(string(it)?))?;
    let [password, sas_key, sas_token] =
        ["password", "sas_key", "sas_token"].map(|key| table.get(key, |it| secret::read(it, folder)));
    let (password, sas_key, sas_token) = (password?, sas_key?, sas_token?);
    let virtual_host = table.get("virtual_host", string)?.map(str::to_owned);
    let (tls, pushes, pulls) = (table.table("tls")?, table.tables("push")?, table.tables("pull")?);
    let (route, expose) = (table.get("route", patterns)?.unwrap_or_default(), table.get("expose", patterns)?);
    table.refuse_other_keys()?;
    let name = own_name.ok_or_else(|| table.lacks("name"))?;

    let for_dialling = [
        ("password", password.is_some()),
        ("sas_key", sas_key.is_some()),
        ("sas_token", sas_token.is_some()),
        ("virtual_host", virtual_host.is_some()),
        ("tls", tls.is_some()),
        ("expose", expose.is_some()),
    ];
    if let Some((key, _)) = for_dialling.iter().find(|(_, is_given)| *is_given && urls.is_empty()) {
        return Err(mistake(
            table,
            key,
            "it has no effect without `url`: a peer that dials this node has the rights of its user",
        ));
    }
    let sas = match (password, sas_key, sas_token, &user) {
        (None, Some(key), None, Some(user)) => Some(Sas::Key { name: user.clone(), key }),
        (None, Some(_), None, None) => {
            return Err(mistake(table, "sas_key", "it needs `user`, the key's name"));
        }
        (None, None, Some(token), None) => Some(Sas::Token(token)),
        (password, None, None, user) => {
            let logins = urls.iter_mut().try_for_each(|url| {
                url.provide_login(user.as_deref(), password.as_ref().map(|it| it.expose()))
            });
            logins.map_err(|complaint| mistake(table, "url", complaint))?;
            None
        }
        (_, _, token, _) => {
            return Err(mistake(
                table,
                if token.is_some() { "sas_token" } else { "sas_key" },
                "give `user` with `password`, `user` with `sas_key`, or `sas_token` alone",
            ));
        }
    };
    if tls.is_some() && !urls.iter().any(Url::is_tls) {
        return Err(mistake(table, "tls", "the URL does not ask for TLS: begin it with amqps:// or wss://"));
    }
    let dialler = read_dialler(tls, &urls, folder)
        .map_err(|it| it.unwrap_or_else(|complaint| mistake(table, "tls", &complaint)))?;
    let mut moves = Vec::new();
    for (direction, tables) in [(Direction::Push, pushes), (Direction::Pull, pulls)] {
        tables.into_iter().try_for_each(|table| read_move(table, direction, directs, &mut moves))?;
    }
    let (user, expose) = (user.unwrap_or_else(|| name.clone()), expose.unwrap_or_default());
    Ok(PeerSettings { name, urls, dialler, sas, virtual_host, user, moves, route, expose })
}

/// One, or a list to try in turn.
fn urls(value: &DeValue<'_>) -> Result<Vec<Url>, String> {
    // The usual complaint would quote the value, and so a password.
    let read = |value: &DeValue<'_>| {
        value
            .as_str()
            .ok_or("expected a URL in quotes, or a list of them")?
            .trim()
            .parse::<Url>()
            .map_err(|it| it.to_string())
    };
    match value.as_array() {
        Some(list) if list.is_empty() => {
            Err("the list is empty: for a peer that dials this node, leave `url` out".to_owned())
        }
        Some(list) => list.iter().map(|item| read(item.get_ref())).collect(),
        None => read(value).map(|url| vec![url]),
    }
}

/// The inner error is a complaint about the table as a whole.
fn read_dialler(
    table: Option<Table<'_>>,
    urls: &[Url],
    folder: &Path,
) -> Result<Dialler, Result<Mistake, String>> {
    let mut files = [None, None, None];
    if let Some(mut table) = table {
        for (file, key) in files.iter_mut().zip(["ca", "certificate", "key"]) {
            *file = table.get(key, |it| string(it).map(|path| folder.join(path))).map_err(Ok)?;
        }
        table.refuse_other_keys().map_err(Ok)?;
    }
    let [ca, certificate, key] = files.each_ref().map(Option::as_deref);
    if certificate.is_some() != key.is_some() {
        return Err(Err("`certificate` and `key` go together".to_owned()));
    }
    Dialler::new(urls.iter().any(Url::is_tls), ca, certificate.zip(key), "`tls.ca`")
        .map_err(|cause| Err(cause.to_string()))
}

/// Each would get a part of the messages, and one could take what the other has in doubt.
fn shared_source(from: &str) -> String {
    format!(
        "{from:?} is moved twice: to copy messages, send them to a topic, and move a subscription for each copy"
    )
}

fn read_move(
    mut table: Table<'_>,
    direction: Direction,
    directs: &[String],
    moves: &mut Vec<Move>,
) -> Result<(), Mistake> {
    let address = |value: &DeValue<'_>| match string(value)? {
        text if (1..=1024).contains(&text.len()) && !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => Err("an address has 1 to 1024 bytes, and no control character".to_owned()),
    };
    let (from, to) = (table.get("from", address)?, table.get("to", address)?);
    table.refuse_other_keys()?;
    let new = Move {
        direction,
        from: from.ok_or_else(|| table.lacks("from"))?,
        to: to.ok_or_else(|| table.lacks("to"))?,
    };
    let local_key = if direction == Direction::Push { "from" } else { "to" };
    if directs.iter().any(|name| name == new.local()) {
        return Err(mistake(
            &table,
            local_key,
            "a direct address stores nothing: reach it from the peer by a route",
        ));
    } else if moves.contains(&new) {
        return Err(mistake(&table, local_key, &format!("this {} is declared twice", direction.as_str())));
    } else if moves.iter().any(|old| old.direction == direction && old.from == new.from) {
        return Err(mistake(&table, "from", &shared_source(&new.from)));
    } else if moves
        .iter()
        .any(|old| old.direction != direction && (&old.from, &old.to) == (&new.to, &new.from))
    {
        return Err(mistake(
            &table,
            "to",
            "a push and a pull would send each message back and forth for ever",
        ));
    }
    moves.push(new);
    Ok(())
}
