//! JSON as people save it: with comments, trailing commas, keys in any case, and values in needless quotes.
//!
//! An [`Object`] is read key by key. The keys that nobody asked for become warnings.

use std::cell::RefCell;

use jsonc_parser::ast::ObjectProp;
pub(super) use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::error::{Mistake, likely_key};

/// Further ones would only bury the rest of the log.
const MOST_WARNINGS: usize = 100;

pub(super) struct Document<'a> {
    root: Value<'a>,
    warnings: RefCell<Vec<Mistake>>,
}

impl<'a> Document<'a> {
    /// The parser refuses more than 512 levels of nesting.
    pub(super) fn parse(text: &'a str) -> Result<Self, Mistake> {
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let parsed = parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
            Mistake::of_syntax("JSON", &error.kind().to_string(), error.range().start, text)
        })?;
        let root =
            parsed.value.ok_or_else(|| Mistake { offset: 0, complaint: "the file is empty".into() })?;
        Ok(Self { root, warnings: RefCell::default() })
    }

    pub(super) fn top(&self) -> Result<Object<'_>, Mistake> {
        Object::new(&self.root, String::new(), &self.warnings)
            .map_err(|complaint| Mistake { offset: self.root.start(), complaint })
    }

    pub(super) fn into_warnings(self) -> Vec<Mistake> {
        let mut warnings = self.warnings.into_inner();
        warnings.sort_by_key(|warning| warning.offset);
        warnings
    }
}

pub(super) struct Object<'a> {
    entries: &'a [ObjectProp<'a>],
    offset: usize,
    /// What it describes, such as `queue "orders"`. Complaints start with it, and its children inherit it.
    pub(super) subject: String,
    known: Vec<&'static str>,
    warnings: &'a RefCell<Vec<Mistake>>,
}

impl<'a> Object<'a> {
    fn new(
        value: &'a Value<'a>,
        subject: String,
        warnings: &'a RefCell<Vec<Mistake>>,
    ) -> Result<Self, String> {
        let entries = &value.as_object().ok_or_else(|| misshapen("an object in { }", value))?.properties;
        Ok(Self { entries, offset: value.start(), subject, known: Vec::new(), warnings })
    }

    /// The value of `key`, unless it is absent, null or an empty string. `read` gives its complaint
    /// without naming the key.
    pub(super) fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Value<'a>) -> Result<T, String>,
    ) -> Result<Option<T>, Mistake> {
        self.known.push(key);
        let mut entries = self.entries_of(key);
        let value = entries.next().map(|entry| &entry.value).filter(|value| !is_unset(value));
        if let Some(second) = entries.next() {
            return Err(self.mistake_at(second.start(), &format!("`{key}` is given twice")));
        }
        value.map(read).transpose().map_err(|complaint| self.mistake(key, &complaint))
    }

    /// The object under `key`, or else an empty one.
    pub(super) fn object(&mut self, key: &'static str) -> Result<Self, Mistake> {
        let (subject, warnings) = (self.subject.clone(), self.warnings);
        let object = self.get(key, |value| Self::new(value, subject.clone(), warnings))?;
        Ok(object.unwrap_or_else(|| self.empty()))
    }

    /// As [`Self::object`], but it also takes `[]`, which is how Erlang writes an empty map.
    pub(super) fn map(&mut self, key: &'static str) -> Result<Self, Mistake> {
        let is_empty_list =
            |entry: &ObjectProp| entry.value.as_array().is_some_and(|it| it.elements.is_empty());
        if !self.entries_of(key).all(is_empty_list) {
            return self.object(key);
        }
        self.ignore(key);
        Ok(self.empty())
    }

    fn empty(&self) -> Self {
        Self { entries: &[], subject: self.subject.clone(), known: Vec::new(), ..*self }
    }

    /// Each object in the list under `key`.
    pub(super) fn objects(&mut self, key: &'static str) -> Result<Vec<Self>, Mistake> {
        let list =
            self.get(key, |value| value.as_array().ok_or_else(|| misshapen("a list in [ ]", value)))?;
        let objects = list.into_iter().flat_map(|list| &list.elements).map(|item| {
            Self::new(item, self.subject.clone(), self.warnings)
                .map_err(|complaint| self.mistake_at(item.start(), &format!("`{key}`: {complaint}")))
        });
        objects.collect()
    }

    /// Reads an object whose keys are the user's own.
    pub(super) fn pairs<T>(
        &self,
        read: impl Fn(&'a Value<'a>) -> Result<T, String>,
    ) -> Result<Vec<(String, T)>, Mistake> {
        let pairs = self.entries.iter().map(|ObjectProp { name, value, .. }| match read(value) {
            Ok(read) => Ok((name.as_str().to_owned(), read)),
            Err(complaint) => {
                Err(self.mistake_at(value.start(), &format!("{:?}: {complaint}", name.as_str())))
            }
        });
        pairs.collect()
    }

    pub(super) fn ignore(&mut self, key: &'static str) {
        self.known.push(key);
    }

    pub(super) fn is_empty_string(&self, key: &str) -> bool {
        self.entries_of(key).any(|entry| text(&entry.value) == Ok(""))
    }

    /// Whether it has any of the keys that were asked for so far.
    pub(super) fn has_known_key(&self) -> bool {
        self.known.iter().any(|key| self.entries_of(key).next().is_some())
    }

    /// Call it after reading every key, and before [`Self::lacks`]: a missing key is often a mistyped one.
    pub(super) fn warn_of_other_keys(&self) {
        let mut warnings = self.warnings.borrow_mut();
        let is_unknown = |entry: &&ObjectProp| !self.known.iter().any(|key| is_under(entry, key));
        for entry in self.entries.iter().filter(is_unknown).take(MOST_WARNINGS - warnings.len()) {
            let key = entry.name.as_str();
            let advice = likely_key(key, &self.known);
            let complaint = format!("the unknown key `{}` is ignored; {advice}", key.escape_debug());
            warnings.push(self.mistake_at(entry.start(), &complaint));
        }
    }

    /// Where the value of `key` is, or else where the object starts.
    pub(super) fn offset_of(&self, key: &str) -> usize {
        self.entries_of(key).next().map_or(self.offset, |entry| entry.value.start())
    }

    pub(super) fn lacks(&self, key: &str) -> Mistake {
        self.mistake_at(self.offset_of(key), &format!("`{key}` is missing or empty"))
    }

    pub(super) fn mistake(&self, key: &str, complaint: &str) -> Mistake {
        self.mistake_at(self.offset_of(key), &format!("`{key}`: {complaint}"))
    }

    /// A complaint about the whole object.
    pub(super) fn refuse(&self, complaint: &str) -> Mistake {
        self.mistake_at(self.offset, complaint)
    }

    fn mistake_at(&self, offset: usize, complaint: &str) -> Mistake {
        let separator = if self.subject.is_empty() { "" } else { ": " };
        Mistake { offset, complaint: format!("{}{separator}{complaint}", self.subject) }
    }

    fn entries_of(&self, key: &str) -> impl Iterator<Item = &'a ObjectProp<'a>> {
        self.entries.iter().filter(move |entry| is_under(entry, key))
    }
}

fn is_under(entry: &ObjectProp<'_>, key: &str) -> bool {
    entry.name.as_str().trim().eq_ignore_ascii_case(key)
}

fn is_unset(value: &Value<'_>) -> bool {
    value.as_null_keyword().is_some() || text(value) == Ok("")
}

/// A string, or a number as it is written.
pub(super) fn text<'a>(value: &'a Value<'_>) -> Result<&'a str, String> {
    match value {
        Value::StringLit(string) => Ok(&string.value),
        Value::NumberLit(number) => Ok(number.value),
        _ => Err(expected("a string in quotes", value)),
    }
}

pub(super) fn switch(value: &Value<'_>) -> Result<bool, String> {
    let quoted = || text(value).ok()?.trim().to_ascii_lowercase().parse().ok();
    value.as_boolean_lit().map(|it| it.value).or_else(quoted).ok_or_else(|| expected("true or false", value))
}

pub(super) fn positive_number(value: &Value<'_>) -> Result<u32, String> {
    let digits = text(value).unwrap_or_default().trim();
    let number = digits.strip_suffix(".0").unwrap_or(digits).parse().ok().filter(|number| *number > 0);
    number.ok_or_else(|| expected(&format!("a whole number from 1 to {}", u32::MAX), value))
}

/// A string or number in the place of a whole entry is not quoted, since it may hold a secret.
fn misshapen(wanted: &str, value: &Value<'_>) -> String {
    match value {
        Value::StringLit(_) => format!("expected {wanted}, found a string"),
        Value::NumberLit(_) => format!("expected {wanted}, found a number"),
        _ => expected(wanted, value),
    }
}

pub(super) fn expected(wanted: &str, value: &Value<'_>) -> String {
    let found = match value {
        Value::StringLit(string) => format!("{:?}", string.value),
        Value::NumberLit(number) => number.value.to_owned(),
        Value::BooleanLit(switch) => switch.value.to_string(),
        Value::Object(_) => "an object".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::NullKeyword(_) => "null".to_owned(),
    };
    format!("expected {wanted}, found {found}")
}
