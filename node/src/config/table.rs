//! One TOML table, read key by key. The keys that were asked for are the ones that it may have.

use toml::de::{DeTable, DeValue};

use super::error::{Mistake, likely_key};

pub(super) struct Table<'a> {
    entries: &'a DeTable<'a>,
    /// The line that opens it, such as `[[queue]]`. The top of the file has none.
    heading: Option<String>,
    offset: usize,
    known: Vec<&'static str>,
    /// The keys of the table around it. TOML makes it easy to put one here by mistake.
    outer: Vec<&'static str>,
}

impl<'a> Table<'a> {
    pub(super) fn top(entries: &'a DeTable<'a>) -> Self {
        Self { entries, heading: None, offset: 0, known: Vec::new(), outer: Vec::new() }
    }

    /// The keys that have been asked for.
    pub(super) fn known(&self) -> &[&'static str] {
        &self.known
    }

    /// The value of `key`, if it is there. `read` gives its complaint without naming the key.
    pub(super) fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a DeValue<'a>) -> Result<T, String>,
    ) -> Result<Option<T>, Mistake> {
        self.known.push(key);
        let Some(value) = self.entries.get(key) else { return Ok(None) };
        read(value.get_ref()).map(Some).map_err(|complaint| Mistake {
            offset: value.span().start,
            complaint: format!("`{key}`: {complaint}"),
        })
    }

    /// Replaces the default in `setting`, if `key` is there.
    pub(super) fn set<T>(
        &mut self,
        key: &'static str,
        setting: &mut T,
        read: impl FnOnce(&'a DeValue<'a>) -> Result<T, String>,
    ) -> Result<(), Mistake> {
        if let Some(value) = self.get(key, read)? {
            *setting = value;
        }
        Ok(())
    }

    /// The `[key]`, if it is there.
    pub(super) fn table(&mut self, key: &'static str) -> Result<Option<Self>, Mistake> {
        let (outer, offset, heading) = (self.known.clone(), self.offset_of(key), format!("[{key}]"));
        self.get(key, |value| {
            let entries =
                value.as_table().ok_or_else(|| format!("expected a table, under a line {heading}"))?;
            Ok(Self { entries, heading: Some(heading), offset, known: Vec::new(), outer })
        })
    }

    /// Each `[[key]]`, in order.
    pub(super) fn tables(&mut self, key: &'static str) -> Result<Vec<Self>, Mistake> {
        let outer = self.known.clone();
        let tables = self.get(key, |value| {
            let complaint = || format!("expected tables, each under a line [[{key}]] with double brackets");
            let items = value.as_array().ok_or_else(complaint)?.iter().map(|item| {
                let (entries, offset) = (item.get_ref().as_table().ok_or_else(complaint)?, item.span().start);
                Ok(Self {
                    entries,
                    heading: Some(format!("[[{key}]]")),
                    offset,
                    known: Vec::new(),
                    outer: outer.clone(),
                })
            });
            items.collect()
        })?;
        Ok(tables.unwrap_or_default())
    }

    /// Call it after reading every key, and before [`Self::lacks`]: a missing key is often a mistyped one.
    pub(super) fn refuse_other_keys(&self) -> Result<(), Mistake> {
        let unknown = self.entries.keys().filter(|key| !self.known.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
        let place = self.heading.as_ref().map(|heading| format!(" in {heading}")).unwrap_or_default();
        let (offset, key) = (key.span().start, key.get_ref());
        let complaint = format!("unknown key `{}`{place}; {}", key.escape_debug(), self.advice(key));
        Err(Mistake { offset, complaint })
    }

    /// Where the value of `key` is, or else where the table starts.
    pub(super) fn offset_of(&self, key: &str) -> usize {
        self.entries.get(key).map_or(self.offset, |value| value.span().start)
    }

    pub(super) fn lacks(&self, key: &str) -> Mistake {
        let complaint = format!("this {} has no `{key}`", self.heading.as_deref().unwrap_or_default());
        Mistake { offset: self.offset, complaint }
    }

    fn advice(&self, key: &str) -> String {
        if self.outer.contains(&key) {
            return "move it above the first table".to_owned();
        }
        likely_key(key, &self.known)
    }
}
