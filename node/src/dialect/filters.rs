//! The filters of a source. They are known by their descriptors, since clients choose the keys.

use amqp10_codec::{AmqpError, Source, Value};
use amqp10_router::{Filter, FilterSpec};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

use crate::protocol::error;

#[derive(Clone, Copy, Eq, PartialEq)]
enum Kind {
    Selector,
    NoLocal,
}

/// Each descriptor as a number and as a symbol, and the key that is usual for it.
const KNOWN: [(Kind, u64, &str, &str); 2] = [
    (Kind::Selector, 0x0000_468C_0000_0004, "apache.org:selector-filter:string", "jms-selector"),
    (Kind::NoLocal, 0x0000_468C_0000_0003, "apache.org:no-local-filter:list", "no-local"),
];

/// What a consumer's filters ask for.
#[derive(Default)]
pub(crate) struct Selection {
    pub(crate) filter: Option<Filter>,
    /// It wants none of its own messages.
    pub(crate) is_no_local: bool,
}

/// Some clients leave the descriptor out, and let the key stand for it.
fn recognise<'a>(key: &str, entry: &'a Value) -> Option<(Kind, &'a Value)> {
    KNOWN.iter().find_map(|&(kind, code, symbol, usual_key)| match entry.as_described() {
        Some(it) => (it.descriptor == Value::Ulong(code) || it.descriptor.as_str() == Some(symbol))
            .then_some((kind, &it.value)),
        None => (key == symbol || key == usual_key).then_some((kind, entry)),
    })
}

impl Selection {
    /// Leaves in `source` only the filters that it has read.
    pub(crate) fn read(source: &mut Source) -> Result<Self, AmqpError> {
        let (mut specs, mut is_no_local) = (Vec::new(), false);
        for (key, entry) in std::mem::take(&mut source.filter) {
            match recognise(&key, &entry) {
                Some((Kind::NoLocal, _)) => is_no_local = true,
                Some((Kind::Selector, value)) => {
                    let text =
                        value.as_str().ok_or_else(|| error(InvalidField, "a selector must be a string"))?;
                    specs.extend((!text.trim().is_empty()).then(|| FilterSpec::Selector(text.to_owned())));
                }
                None => {
                    tracing::warn!(filter = ?key, "a consumer's filter is not known, and is not applied");
                    continue;
                }
            }
            source.filter.insert(key, entry);
        }
        let spec = if specs.len() > 1 { Some(FilterSpec::All(specs)) } else { specs.pop() };
        let filter = spec
            .map(Filter::new)
            .transpose()
            .map_err(|cause| error(InvalidField, format!("the filter is not valid {cause}")))?;
        Ok(Self { filter, is_no_local })
    }

    /// The source is not a topic, so no-local is not in force.
    pub(crate) fn withdraw_no_local(source: &mut Source) {
        let is_kept = |(key, entry): &(String, Value)| {
            recognise(key, entry).is_none_or(|(kind, _)| kind != Kind::NoLocal)
        };
        source.filter = std::mem::take(&mut source.filter).into_iter().filter(is_kept).collect();
    }

    /// Spells itself as a source's filters.
    pub(super) fn write(&self, source: &mut Source) {
        for (kind, code, _, key) in KNOWN {
            let text = match (kind, self.filter.as_ref().map(Filter::spec)) {
                (Kind::Selector, Some(FilterSpec::Selector(text))) => text,
                (Kind::NoLocal, _) if self.is_no_local => "NoLocalFilter{}",
                _ => continue,
            };
            source.filter.insert(key, Value::described(code, text));
        }
    }
}
