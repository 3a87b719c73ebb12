//! An entity's settings as a JSON object, with the keys and values that the config file has.

use std::time::Duration;

use amqp10_router::{EntityKind, Overflow, QueueSettings};
use serde_json::{Map, Value, json};
use toml::de::DeTable;

use super::error::likely_key;
use super::{Mistake, Table, queue, stream};

/// `None` stands for a subscription.
type Kind = Option<EntityKind>;

fn read(kind: Kind, table: &mut Table<'_>) -> Result<QueueSettings, Mistake> {
    match kind {
        None | Some(EntityKind::Queue) => queue::read_settings(table),
        Some(EntityKind::Stream) => stream::read_settings(table),
        Some(EntityKind::Topic) => {
            let mut settings = QueueSettings::default();
            queue::read_sending(table, &mut settings).map(|()| settings)
        }
    }
}

/// The field of [`QueueSettings`] that a key sets.
fn field(key: &str) -> &str {
    match key {
        "max_age" => "ttl",
        "compact" | "compact_grace" => "compaction",
        "delete_when_idle" => "idle_limit",
        same => same,
    }
}

/// Changes the settings that `changes` names, and no other. A null stands for the default.
pub(crate) fn apply(
    kind: Kind,
    old: &QueueSettings,
    changes: &Map<String, Value>,
) -> Result<QueueSettings, String> {
    let mut given: Map<_, _> = changes.clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
    if old.compaction.is_some() && changes.contains_key("compact_grace") && !changes.contains_key("compact") {
        given.insert("compact".to_owned(), true.into());
    }
    let text = toml::to_string(&given).map_err(|cause| format!("a setting has no such value: {cause}"))?;
    let document =
        DeTable::parse(&text).map_err(|cause| format!("a setting has no such value: {}", cause.message()))?;
    let mut table = Table::top(document.get_ref());
    let new = read(kind, &mut table).map_err(|mistake| mistake.complaint)?;
    if let Some(key) = changes.keys().find(|key| !table.known().contains(&key.as_str())) {
        return Err(format!(
            "unknown setting `{:.80}`; {}",
            key.escape_debug(),
            likely_key(key, table.known())
        ));
    }
    let fields = |settings| serde_json::to_value(settings).map_err(|cause| cause.to_string());
    let (mut merged, new) = (fields(old)?, fields(&new)?);
    for name in changes.keys().map(|key| field(key)) {
        match (new.get(name), merged.as_object_mut()) {
            (Some(value), Some(merged)) => drop(merged.insert(name.to_owned(), value.clone())),
            (None, Some(merged)) => drop(merged.remove(name)),
            (_, None) => {}
        }
    }
    serde_json::from_value(merged).map_err(|cause| cause.to_string())
}

/// The settings that the kind has, as [`apply`] takes them. Those that are not set are left out.
pub(crate) fn describe(kind: Kind, settings: &QueueSettings) -> Map<String, Value> {
    let time = |duration: Duration| humantime::format_duration(duration).to_string();
    let overflow = if settings.overflow == Overflow::DropOldest { "drop-oldest" } else { "reject" };
    let all = [
        ("max_deliveries", settings.max_deliveries.map_or(json!("unlimited"), Value::from)),
        (
            "retry_delay",
            json!(settings.retry_delay.map(|it| json!({"first": time(it.first), "max": time(it.max)}))),
        ),
        ("lock_timeout", json!(settings.lock_timeout.map(time))),
        ("lock_duration", json!(settings.lock_duration.map(time))),
        ("dead_letter", json!(settings.dead_letter)),
        ("dead_letter_expired", json!(settings.dead_letter_expired)),
        ("dead_letter_dropped", json!(settings.dead_letter_dropped)),
        ("forward_to", json!(settings.forward_to)),
        ("forward_dead_letters_to", json!(settings.forward_dead_letters_to)),
        ("max_length", json!(settings.max_length)),
        ("max_bytes", json!(settings.max_bytes)),
        ("overflow", json!(overflow)),
        ("ttl", json!(settings.ttl.map(time))),
        ("max_age", json!(settings.ttl.map(time))),
        ("dedupe_window", json!(settings.dedupe_window.map(time))),
        ("max_priority", json!(settings.max_priority)),
        ("requires_group", json!(settings.requires_group)),
        ("delete_when_idle", json!(settings.idle_limit.map(|limit| time(limit.after)))),
        ("compact", json!(settings.compaction.is_some())),
        ("compact_grace", json!(settings.compaction.map(time))),
    ];
    let nothing = DeTable::new();
    let mut table = Table::top(&nothing);
    // Reading an empty table cannot fail, and shows which keys the kind has.
    let _ = read(kind, &mut table);
    let has = |(key, value): &(&str, Value)| !value.is_null() && table.known().contains(key);
    all.into_iter().filter(has).map(|(key, value)| (key.to_owned(), value)).collect()
}
