//! The sections of one file, and the virtual host that each entry goes to.

use std::path::Path;
use std::sync::Arc;

use super::entries::{self, QUEUE_TYPE};
use super::{Definitions, Origin, VirtualHost, add, skipped};
use crate::config::Mistake;
use crate::config::json::{Document, Object, text};
use crate::dialect::rabbitmq::{Failure, is_built_in_exchange};
use crate::shared::DEFAULT_HOST;

/// RabbitMQ's prefix for what it names itself, such as a server-named queue or its trace exchange.
const RESERVED: &str = "amq.";
const MOST_POLICIES: usize = 4096;
const VHOST_NAME_BYTES: usize = 255;

/// What an export says about itself.
const PREAMBLE: [&str; 6] = [
    "rabbitmq_version",
    "product_name",
    "product_version",
    "rabbitmq_definition_format",
    "original_cluster_name",
    "explanation",
];

pub(in crate::config) fn read(
    document: &Document<'_>,
    path: &Path,
    source: &str,
    definitions: &mut Definitions,
) -> Result<(), Mistake> {
    let mut top = document.top()?;
    let file = File { path: path.into(), line_ends: source.match_indices('\n').map(|(at, _)| at).collect() };
    PREAMBLE.into_iter().for_each(|key| top.ignore(key));
    skipped::warn(&mut top, &file)?;
    let (hosts, policies) = (top.objects("vhosts")?, top.objects("policies")?);
    let (exchanges, queues) = (top.objects("exchanges")?, top.objects("queues")?);
    let bindings = top.objects("bindings")?;

    // The export of one virtual host describes it at the top, and leaves `vhost` out of its entries.
    let only_host = top.get("original_vhost_name", text)?;
    let mut reader = Reader { file, home: only_host.unwrap_or(DEFAULT_HOST), definitions };
    if let Some(name) = only_host {
        reader.host(&mut top, "original_vhost_name", name)?;
    }
    reader.definitions.users.read(&mut top, &reader.file, reader.home)?;
    top.warn_of_other_keys();
    if !top.has_known_key() {
        return Err(top.refuse("these are not RabbitMQ's definitions: there is no `queues` or other section"));
    }
    for mut host in hosts {
        let name = host.get("name", text)?.ok_or_else(|| host.lacks("name"))?;
        reader.host(&mut host, "name", name)?;
        host.warn_of_other_keys();
    }
    policies.into_iter().try_for_each(|object| reader.policy(object))?;
    exchanges.into_iter().try_for_each(|object| reader.exchange(object))?;
    queues.into_iter().try_for_each(|object| reader.queue(object))?;
    bindings.into_iter().try_for_each(|object| reader.binding(object))
}

pub(super) struct File {
    path: Arc<Path>,
    line_ends: Vec<usize>,
}

impl File {
    pub(super) fn origin(&self, object: &Object<'_>, key: &str) -> Origin {
        let offset = object.offset_of(key);
        let line = self.line_ends.partition_point(|&end| end < offset) + 1;
        Origin { path: Arc::clone(&self.path), line, subject: object.subject.clone() }
    }
}

struct Reader<'a> {
    file: File,
    /// The virtual host of an entry that names none.
    home: &'a str,
    definitions: &'a mut Definitions,
}

impl Reader<'_> {
    fn host(&mut self, object: &mut Object<'_>, key: &str, name: &str) -> Result<(), Mistake> {
        if name.len() > VHOST_NAME_BYTES || name.contains(char::is_control) {
            let rule = format!("a vhost's name has up to {VHOST_NAME_BYTES} bytes, and no control character");
            return Err(object.mistake(key, &rule));
        }
        object.subject = format!("vhost {name:?}");
        let origin = self.file.origin(object, key);
        for (limit, ()) in object.map("limits").and_then(|it| it.pairs(|_| Ok(())))? {
            origin.warn(format_args!("the limit {limit:?} is skipped"));
        }
        let mut metadata = object.map("metadata")?;
        let host = self.definitions.host(name, &origin);
        host.is_declared = true;
        // Some versions give these beside `metadata`, as well as in it.
        for place in [&mut metadata, object] {
            ["description", "tags"].into_iter().for_each(|key| place.ignore(key));
            let kind = place.get("default_queue_type", |value| match text(value)? {
                "undefined" => Ok(None),
                _ => entries::queue_type(value).map(Some),
            })?;
            if let Some(kind) = kind.flatten()
                && let Some(other) = host.default_queue_type.replace(kind.to_owned())
                && other != kind
            {
                return Err(place.mistake("default_queue_type", &format!("it is also given as {other:?}")));
            }
        }
        if let Some(kind) = host.default_queue_type.as_deref().filter(|kind| *kind != "classic") {
            origin.warn(format_args!("the default type, {kind}, is only for the queues in these files"));
        }
        metadata.warn_of_other_keys();
        Ok(())
    }

    fn policy(&mut self, mut object: Object<'_>) -> Result<(), Mistake> {
        let (host, name, origin) = self.begin(&mut object, "policy", "name")?;
        let policy = entries::policy(&mut object, name)?;
        vet(policy.validate(), &object, "definition", &origin)?;
        if host.policies.len() == MOST_POLICIES && !host.policies.contains_key(name) {
            return Err(object.refuse(&format!("a vhost may have {MOST_POLICIES} policies")));
        }
        add(&mut host.policies, name, policy, origin).map_err(|complaint| object.refuse(&complaint))
    }

    fn exchange(&mut self, mut object: Object<'_>) -> Result<(), Mistake> {
        if object.is_empty_string("name") {
            return Ok(()); // The default exchange, which every virtual host has.
        }
        let (host, name, origin) = self.begin(&mut object, "exchange", "name")?;
        let exchange = entries::exchange(&mut object, name)?;
        if is_reserved(name) {
            origin.warn("skipped, since the name is reserved");
            return Ok(());
        }
        vet(exchange.validate(), &object, "name", &origin)?;
        add(&mut host.exchanges, name, exchange, origin).map_err(|complaint| object.refuse(&complaint))
    }

    fn queue(&mut self, mut object: Object<'_>) -> Result<(), Mistake> {
        let (host, name, origin) = self.begin(&mut object, "queue", "name")?;
        let mut queue = entries::queue(&mut object, name)?;
        if name.starts_with(RESERVED) {
            origin.warn("skipped, since the name is reserved");
            return Ok(());
        }
        if let Some(kind) = host.default_queue_type.as_deref()
            && !queue.arguments.contains_key(QUEUE_TYPE)
            && queue.durable
            && !queue.auto_delete
        {
            queue.arguments.insert(QUEUE_TYPE, kind);
        }
        vet(queue.validate(), &object, "name", &origin)?;
        add(&mut host.queues, name, queue, origin).map_err(|complaint| object.refuse(&complaint))
    }

    fn binding(&mut self, mut object: Object<'_>) -> Result<(), Mistake> {
        let (host, destination, origin) = self.begin(&mut object, "binding to", "destination")?;
        let binding = entries::binding(&mut object, destination)?;
        if binding.source.is_empty() {
            origin.warn("skipped, since the default exchange takes no bindings");
        } else if let Some(end) = [&binding.source, destination].into_iter().find(|end| is_reserved(end)) {
            origin.warn(format_args!("skipped, since {end:?} is not imported"));
        } else {
            vet(binding.validate(), &object, "destination", &origin)?;
            host.bindings.push((binding, origin));
        }
        Ok(())
    }

    /// Reads the entry's virtual host, and the name under `key`.
    fn begin<'o>(
        &mut self,
        object: &mut Object<'o>,
        noun: &str,
        key: &'static str,
    ) -> Result<(&mut VirtualHost, &'o str, Origin), Mistake> {
        let host = object.get("vhost", text)?.unwrap_or(self.home);
        let name = object.get(key, text)?.ok_or_else(|| object.lacks(key))?;
        object.subject = format!("{noun} {name:?} in vhost {host:?}");
        let origin = self.file.origin(object, key);
        Ok((self.definitions.host(host, &origin), name, origin))
    }
}

fn is_reserved(name: &str) -> bool {
    name.starts_with(RESERVED) && !is_built_in_exchange(name)
}

/// Refuses an entry that is not valid, at the line of `key`, and warns of its keys that do nothing.
fn vet(
    verdict: Result<Vec<String>, Failure>,
    object: &Object<'_>,
    key: &str,
    origin: &Origin,
) -> Result<(), Mistake> {
    let idle =
        verdict.map_err(|it| Mistake { offset: object.offset_of(key), ..object.refuse(&it.reason) })?;
    idle.iter().for_each(|key| origin.warn(format_args!("{key:?} has no effect")));
    Ok(())
}
