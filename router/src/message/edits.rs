//! Changes that are stored beside a message, and applied as it goes out.

use std::sync::Arc;

use amqp10_codec::{Fields, Limits, MapRef, MapWriter, Value, ValueRef};

/// Edits that add up to more than this start afresh from the newest, which one frame bounds.
const MOST_BYTES: usize = 64 * 1024;
/// The descriptor of the value that stands for "no such entry".
const REMOVED: &str = "amqp10:removed";

/// What a consumer or a rule has asked to set on a message. A later value replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    /// Message annotations.
    pub annotations: Fields,
    /// Application properties.
    pub properties: Fields,
    /// The ids and strings of the properties section, by the standard's names, such as `subject`.
    pub fields: Fields,
}

/// Edits, read in place: three maps, one after the other.
#[derive(Clone, Copy, Default)]
pub(super) struct StoredEdits<'a> {
    pub(super) annotations: Option<MapRef<'a>>,
    pub(super) properties: Option<MapRef<'a>>,
    pub(super) fields: Option<MapRef<'a>>,
}

impl<'a> StoredEdits<'a> {
    pub(super) fn read(mut bytes: &'a [u8]) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        let mut next = || {
            let (value, rest) = ValueRef::decode_prefix(bytes, &Limits::default()).ok()?;
            bytes = rest;
            value.as_map().filter(|map| !map.is_empty())
        };
        Self { annotations: next(), properties: next(), fields: next() }
    }
}

pub(super) fn is_removal(value: ValueRef<'_>) -> bool {
    value.as_described().is_some_and(|it| it.descriptor() == ValueRef::Symbol(REMOVED))
}

/// The entries of all the maps. Where they share a key, the last map's value stands.
pub(super) fn merged<'a>(
    maps: &[Option<MapRef<'a>>],
    last: impl IntoIterator<Item = (ValueRef<'a>, ValueRef<'a>)>,
) -> impl Iterator<Item = (ValueRef<'a>, ValueRef<'a>)> {
    let mut entries: Vec<_> = maps.iter().flatten().flat_map(MapRef::iter).chain(last).collect();
    let mut seen = std::collections::HashSet::with_capacity(entries.len());
    entries.reverse();
    entries.retain(|(key, _)| key.as_str().is_none_or(|key| seen.insert(key)));
    entries.into_iter().rev()
}

/// Both edits as one, in the stored form.
pub(super) fn combine(earlier: &[u8], later: &[u8]) -> Vec<u8> {
    if earlier.is_empty() || later.is_empty() {
        return [earlier, later].concat();
    }
    let (old, new, mut out) = (StoredEdits::read(earlier), StoredEdits::read(later), Vec::new());
    for maps in
        [[old.annotations, new.annotations], [old.properties, new.properties], [old.fields, new.fields]]
    {
        let mut map = MapWriter::new(&mut out);
        merged(&maps, []).for_each(|(key, value)| _ = map.entry(key, value));
    }
    out
}

impl Edits {
    /// The value that removes an annotation or an application property.
    pub fn removal() -> Value {
        Value::described(Value::symbol(REMOVED), Value::Null)
    }

    /// Whether they change nothing.
    pub fn is_empty(&self) -> bool {
        self.annotations.is_empty() && self.properties.is_empty() && self.fields.is_empty()
    }

    /// How many bytes they add to each message that they are applied to.
    pub fn size(&self) -> usize {
        self.encode().len()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if self.is_empty() {
            return out;
        }
        for (fields, has_symbols) in
            [(&self.annotations, true), (&self.properties, false), (&self.fields, true)]
        {
            let mut map = MapWriter::new(&mut out);
            for (key, value) in fields.iter() {
                map.entry(if has_symbols { ValueRef::Symbol(key) } else { ValueRef::String(key) }, value);
            }
        }
        out
    }

    /// The stored form of these edits on top of `earlier` ones.
    pub(crate) fn after(&self, earlier: Option<Arc<[u8]>>) -> Option<Arc<[u8]>> {
        if self.is_empty() {
            return earlier;
        }
        let newest = self.encode();
        let all = combine(earlier.as_deref().unwrap_or_default(), &newest);
        if all.len() > MOST_BYTES.max(newest.len()) {
            tracing::warn!(
                limit = MOST_BYTES,
                "consumers' edits to a message are over the limit: kept the newest"
            );
            return Some(newest.into());
        }
        Some(all.into())
    }
}
