//! Policies: arguments for every queue or exchange whose name matches a pattern.
//!
//! They apply only to what was made in this dialect.

use std::cmp::Reverse;
use std::sync::Arc;

use amqp10_codec::{Fields, Value};
use amqp10_router::{Address, EntityKind, Host, Literal};
use parking_lot::Mutex;

use super::QueueType::{Classic, Quorum, Stream};
use super::arguments::Argument;
use super::exchange::{ALTERNATE, check_alternate};
use super::{Failure, QueueType, check_size, exchange, queue, quoted, restored, stored};
use crate::pcre::Regex;

/// The host's document that holds them.
const DOCUMENT: &str = "rabbitmq.policies";
const TARGETS: [&str; 6] = ["all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"];
/// Every declaration is shown to each policy of its host.
const MOST_POLICIES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Policy {
    pub(crate) name: String,
    pub(crate) pattern: String,
    pub(crate) apply_to: String,
    pub(crate) priority: i64,
    pub(crate) definition: Fields,
}

impl Policy {
    /// Returns the keys of its definition that are stored, but have no effect.
    pub(crate) fn validate(&self) -> Result<Vec<String>, Failure> {
        self.compile()?;
        if !TARGETS.contains(&self.apply_to.as_str()) {
            let (found, known) = (quoted(&self.apply_to), TARGETS.join(", "));
            return Err(Failure::bad_request(format!("apply-to is {found}, and must be one of {known}")));
        }
        check_size(&self.definition)?;
        let mut unused = Vec::new();
        for (key, value) in self.definition.iter() {
            match Argument::of_policy(key) {
                Some(argument) => argument.check(key, value)?,
                None if key == ALTERNATE => check_alternate(value)?,
                None => unused.push(key.to_owned()),
            }
        }
        Ok(unused)
    }

    fn compile(&self) -> Result<Regex, Failure> {
        Regex::new(&self.pattern).map_err(|cause| {
            Failure::bad_request(format!("the pattern {} cannot be used: {cause}", quoted(&self.pattern)))
        })
    }

    /// RabbitMQ passes over the whole of a policy that has a key meant for another type of queue.
    fn suits(&self, kind: QueueType) -> bool {
        let target = match kind {
            Classic => "classic_queues",
            Quorum => "quorum_queues",
            Stream => "streams",
        };
        ["all", "queues", target].contains(&self.apply_to.as_str())
            && self.definition.iter().all(|(key, _)| is_meant_for(key, kind))
    }

    fn to_line(&self) -> String {
        let texts = [&self.name, &self.pattern, &self.apply_to, &stored(&self.definition)];
        let values = texts.into_iter().map(|text| Value::from(text.as_str()));
        Literal(Value::List(values.chain([Value::Long(self.priority)]).collect())).into()
    }

    fn from_line(line: &str) -> Option<Self> {
        let Literal(list) = Literal::try_from(line.to_owned()).ok()?;
        let [name, pattern, apply_to, definition, priority] = list.as_slice()? else { return None };
        Some(Self {
            name: name.as_str()?.to_owned(),
            pattern: pattern.as_str()?.to_owned(),
            apply_to: apply_to.as_str()?.to_owned(),
            priority: priority.as_i64()?,
            definition: restored(definition.as_str()?),
        })
    }
}

fn is_meant_for(key: &str, kind: QueueType) -> bool {
    match key {
        "max-priority" | "queue-mode" | "queue-master-locator" => kind == Classic,
        _ if key.starts_with("ha-") => kind == Classic,
        "delivery-limit" | "dead-letter-strategy" | "target-group-size" => kind == Quorum,
        "max-in-memory-length" | "max-in-memory-bytes" => kind == Quorum,
        "max-age" | "stream-max-segment-size-bytes" | "initial-cluster-size" => kind == Stream,
        "expires" | "message-ttl" | "max-length" | "overflow" => kind != Stream,
        "dead-letter-exchange" | "dead-letter-routing-key" => kind != Stream,
        _ => true,
    }
}

/// A host's policies, the highest priority first.
#[derive(Default)]
pub(super) struct Policies {
    all: Vec<(Policy, Regex)>,
    /// The definition for what none matches.
    none: Fields,
}

impl Policies {
    pub(super) fn of(host: &Host) -> Arc<Self> {
        /// Declarations come in runs, and compiling patterns costs far more than one of them does.
        static LAST: Mutex<Option<(Arc<str>, Arc<Policies>)>> = Mutex::new(None);
        let Some(document) = host.document(DOCUMENT) else { return Arc::default() };
        if let Some((_, policies)) = LAST.lock().as_ref().filter(|(text, _)| Arc::ptr_eq(text, &document)) {
            return Arc::clone(policies);
        }
        let compiled = |policy: Policy| policy.compile().ok().map(|pattern| (policy, pattern));
        let all = document.lines().filter_map(Policy::from_line).filter_map(compiled).collect();
        let policies = Arc::new(Self { all, none: Fields::new() });
        *LAST.lock() = Some((document, Arc::clone(&policies)));
        policies
    }

    pub(super) fn for_queue(&self, name: &str, kind: QueueType) -> &Fields {
        self.definition(name, |policy| policy.suits(kind))
    }

    pub(super) fn for_exchange(&self, name: &str) -> &Fields {
        self.definition(name, |policy| matches!(policy.apply_to.as_str(), "all" | "exchanges"))
    }

    fn definition(&self, name: &str, suits: impl Fn(&Policy) -> bool) -> &Fields {
        let found = self.all.iter().find(|(policy, pattern)| suits(policy) && pattern.is_match(name));
        found.map_or(&self.none, |(policy, _)| &policy.definition)
    }
}

/// Adds policies, each in the place of any of its name, and applies the result to what exists.
pub(crate) fn set_policies(host: &Host, policies: &[Policy]) -> Result<(), Failure> {
    if policies.is_empty() {
        return Ok(());
    }
    let mut merged: Vec<_> = Policies::of(host).all.iter().map(|(policy, _)| policy.clone()).collect();
    for policy in policies {
        policy.validate()?;
        merged.retain(|other| other.name != policy.name);
        merged.push(policy.clone());
        if merged.len() > MOST_POLICIES {
            return Err(Failure::bad_request(format!("a virtual host may have {MOST_POLICIES} policies")));
        }
    }
    // RabbitMQ leaves a tie undefined. By name, it is at least the same after every import.
    merged.sort_by_cached_key(|policy| (Reverse(policy.priority), policy.name.clone()));
    let lines: Vec<_> = merged.iter().map(Policy::to_line).collect();
    host.set_document(DOCUMENT, Some(&lines.join("\n")));
    apply(host);
    Ok(())
}

fn apply(host: &Host) {
    let policies = Policies::of(host);
    for kind in EntityKind::ALL {
        let derive = if kind == EntityKind::Topic { exchange::settings_under } else { queue::settings_under };
        for entity in host.list(kind, 0, usize::MAX) {
            if let Some(settings) = derive(host, &policies, &entity) {
                // It fails only if the entity has been deleted since.
                let _ = host.update(Address::of(kind, &entity.path), settings);
            }
        }
    }
}
