//! Maps with text keys: the standard's `fields`, filter sets and application properties.

use std::fmt;

use crate::composite::Decode;
use crate::decoder::Decoder;
use crate::error::Result;
use crate::{Encode, MapRef, MapWriter, Value, code};

/// An ordered map with text keys (§2.8.13). It reads symbol or string keys, and writes symbols.
///
/// As a field of a performative, an empty map and null are the same.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(Vec<(String, Value)>);

impl Fields {
    /// An empty map.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// The value for `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Whether there is an entry for `key`, even a null one.
    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Sets the value for `key`, and returns the one that it replaces. A new key goes last.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Into<Value>) -> Option<Value> {
        let (key, value) = (key.into(), value.into());
        if let Some((_, held)) = self.0.iter_mut().find(|(name, _)| *name == key) {
            return Some(std::mem::replace(held, value));
        }
        self.0.push((key, value));
        None
    }

    /// Takes out the entry for `key`.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(index).1)
    }

    /// The entries, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn or_null(&self) -> Option<&Self> {
        (!self.is_empty()).then_some(self)
    }

    /// For entries that come from a map, and so need no search for repeated keys.
    #[cfg(feature = "fe2o3")]
    pub(crate) fn from_distinct(entries: Vec<(String, Value)>) -> Self {
        Self(entries)
    }

    /// Does not look for repeated keys, which would take a peer's map quadratic time.
    pub(crate) fn from_map(map: MapRef<'_>) -> Self {
        Self(map.iter().filter_map(|(key, value)| Some((key.as_str()?.into(), value.into()))).collect())
    }
}

impl<K: Into<String>, V: Into<Value>> Extend<(K, V)> for Fields {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Fields {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut fields = Self::new();
        fields.extend(entries);
        fields
    }
}

impl IntoIterator for Fields {
    type Item = (String, Value);
    type IntoIter = std::vec::IntoIter<(String, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::Map(fields.into_iter().map(|(key, value)| (Self::Symbol(key), value)).collect())
    }
}

impl Encode for Fields {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut map = MapWriter::new(out);
        for (key, value) in self.iter() {
            map.symbol_entry(key, value);
        }
    }
}

impl Decode<'_> for Fields {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        FieldsRef::read(decoder, code).map(FieldsRef::to_owned)
    }
}

/// Borrowed [`Fields`]: a view of a decoded frame, or, through `From`, of an owned map that is to be
/// written. The default is empty.
#[derive(Clone, Copy)]
pub struct FieldsRef<'a>(Borrowed<'a>);

#[derive(Clone, Copy)]
enum Borrowed<'a> {
    Encoded(MapRef<'a>),
    Owned(&'a Fields),
}

impl FieldsRef<'_> {
    /// A copy of the value for `key`.
    pub fn get(&self, key: &str) -> Option<Value> {
        match self.0 {
            Borrowed::Encoded(map) => map.get(key).map(Value::from),
            Borrowed::Owned(fields) => fields.get(key).cloned(),
        }
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        match self.0 {
            Borrowed::Encoded(map) => map.is_empty(),
            Borrowed::Owned(fields) => fields.is_empty(),
        }
    }

    /// Copies the entries.
    pub fn to_owned(self) -> Fields {
        match self.0 {
            Borrowed::Encoded(map) => Fields::from_map(map),
            Borrowed::Owned(fields) => fields.clone(),
        }
    }

    #[inline]
    pub(crate) fn or_null(&self) -> Option<&Self> {
        (!self.is_empty()).then_some(self)
    }
}

impl Default for FieldsRef<'_> {
    #[inline]
    fn default() -> Self {
        Self(Borrowed::Encoded(MapRef::default()))
    }
}

impl<'a> From<&'a Fields> for FieldsRef<'a> {
    fn from(fields: &'a Fields) -> Self {
        Self(Borrowed::Owned(fields))
    }
}

impl fmt::Debug for FieldsRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Self::to_owned(*self).fmt(f)
    }
}

impl PartialEq for FieldsRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        Self::to_owned(*self) == Self::to_owned(*other)
    }
}

impl Encode for FieldsRef<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.0 {
            Borrowed::Owned(fields) => fields.encode(out),
            Borrowed::Encoded(entries) => {
                let mut map = MapWriter::new(out);
                for (key, value) in entries {
                    map.symbol_entry(key.as_str().unwrap_or_default(), value);
                }
            }
        }
    }
}

impl<'a> Decode<'a> for FieldsRef<'a> {
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self> {
        let map = decoder.keyed_map(code, code::is_text, "a symbol or string as a key")?;
        Ok(Self(Borrowed::Encoded(map)))
    }
}
