//! Changes that are stored beside a message, and applied as it goes out.

use std::sync::Arc;

use amqp10_codec::{Fields, Limits, MapRef, MapWriter, ValueRef};

/// Edits that add up to more than this start afresh from the newest, which one frame bounds.
const MOST_BYTES: usize = 64 * 1024;

/// What a consumer or a rule has asked to set on a message. A later value replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    /// Message annotations.
    pub annotations: Fields,
    /// Application properties.
    pub properties: Fields,
}

/// Edits, read in place: two maps, one after the other.
#[derive(Clone, Copy, Default)]
pub(super) struct StoredEdits<'a> {
    pub(super) annotations: Option<MapRef<'a>>,
    pub(super) properties: Option<MapRef<'a>>,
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
        Self { annotations: next(), properties: next() }
    }
}

/// Writes the entries of all the maps. Where they share a key, the last map's value stands.
pub(super) fn merge(mut out: MapWriter, maps: &[Option<MapRef>]) {
    let mut entries: Vec<_> = maps.iter().flatten().flat_map(MapRef::iter).collect();
    let mut seen = std::collections::HashSet::new();
    entries.reverse();
    entries.retain(|(key, _)| key.as_str().is_none_or(|key| seen.insert(key)));
    for (key, value) in entries.into_iter().rev() {
        out.entry(key, value);
    }
}

/// Both edits as one, in the stored form.
pub(super) fn combine(earlier: &[u8], later: &[u8]) -> Vec<u8> {
    let (earlier, later) = (StoredEdits::read(earlier), StoredEdits::read(later));
    let mut out = Vec::new();
    if earlier.annotations.or(earlier.properties).or(later.annotations).or(later.properties).is_some() {
        merge(MapWriter::new(&mut out), &[earlier.annotations, later.annotations]);
        merge(MapWriter::new(&mut out), &[earlier.properties, later.properties]);
    }
    out
}

impl Edits {
    /// Whether they change nothing.
    pub fn is_empty(&self) -> bool {
        self.annotations.is_empty() && self.properties.is_empty()
    }

    /// How many bytes they add to each message that they are applied to.
    pub fn size(&self) -> usize {
        if self.is_empty() { 0 } else { self.encode().len() }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut annotations = MapWriter::new(&mut out);
        for (key, value) in self.annotations.iter() {
            annotations.symbol_entry(key, value);
        }
        annotations.finish();
        let mut properties = MapWriter::new(&mut out);
        for (key, value) in self.properties.iter() {
            properties.entry(key, value);
        }
        properties.finish();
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
