//! Declaring and deleting exchanges.

use std::task::Waker;

use amqp10_codec::{Fields, Value};
use amqp10_router::{Address, EntityInfo, EntityKind, Host, Lifetime, QueueSettings, Refusal};

use super::policy::Policies;
use super::{
    ARGUMENTS, Failure, RESERVED_PREFIX, check_new_name, check_same, check_same_flag, check_size,
    declared_arguments, quoted, stored,
};
use crate::dialect::rabbitmq::exchange::{BUILT_IN, ExchangeType};

/// The one argument that has an effect. A policy has it under the same name.
pub(super) const ALTERNATE: &str = "alternate-exchange";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ExchangeSpec {
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) durable: bool,
    pub(crate) auto_delete: bool,
    pub(crate) internal: bool,
    pub(crate) arguments: Fields,
}

pub(super) fn exchange_address(name: &str) -> Address<'_> {
    Address::of(EntityKind::Topic, name)
}

fn built_in(name: &str) -> Option<ExchangeType> {
    BUILT_IN.into_iter().find_map(|(other, kind)| (other == name).then_some(kind))
}

/// The built-in exchanges are made at their first use, so that a node with no such clients does not list them.
pub(in crate::dialect) fn provide_exchange(host: &Host, name: &str) {
    let address = exchange_address(name);
    if let Some(kind) = built_in(name).filter(|_| host.resolve(address, None).is_err()) {
        let settings = exchange_settings(&Policies::of(host), name, kind, &Fields::new());
        // It fails if it exists, or if the host has no room for it.
        if let Ok(exchange) = host.create(address, settings, Vec::new()) {
            provide_alternate(host, &exchange.settings);
        }
    }
}

pub(crate) fn provide_built_in_exchanges(host: &Host) {
    BUILT_IN.iter().for_each(|(name, _)| provide_exchange(host, name));
}

fn provide_alternate(host: &Host, settings: &QueueSettings) {
    settings.alternate.iter().for_each(|name| provide_exchange(host, name));
}

pub(super) fn refuse_default(name: &str) -> Result<(), Failure> {
    if matches!(name, "" | "amq.default") {
        return Err(Failure::forbidden("operation not permitted on the default exchange"));
    }
    Ok(())
}

pub(super) fn check_alternate(value: &Value) -> Result<(), Failure> {
    let invalid = || Failure::conflict(format!("invalid arg '{ALTERNATE}': it must be a string"));
    value.as_str().map(drop).ok_or_else(invalid)
}

pub(in crate::dialect::rabbitmq) fn delete_exchange(host: &Host, name: &str) -> Result<(), Failure> {
    refuse_default(name)?;
    if name.starts_with(RESERVED_PREFIX) {
        return Err(Failure::forbidden(format!("exchange {} is reserved, and stays", quoted(name))));
    }
    match host.remove(exchange_address(name)) {
        Ok(_) | Err(Refusal::NotFound(_)) => Ok(()),
        Err(refusal) => Err(refusal.into()),
    }
}

impl ExchangeSpec {
    /// Returns the arguments that are stored, but have no effect.
    pub(crate) fn validate(&self) -> Result<Vec<String>, Failure> {
        refuse_default(&self.name)?;
        if built_in(&self.name).is_none() {
            check_new_name("exchange", &self.name)?;
        }
        if exchange_address(&self.name).is_wildcard() {
            return Err(Failure::bad_request(format!(
                "{} is not a valid name: a word '*' or '#' makes it a wildcard",
                quoted(&self.name)
            )));
        }
        self.exchange_type()?;
        check_size(&self.arguments)?;
        self.arguments.get(ALTERNATE).map(check_alternate).transpose()?;
        Ok(self.arguments.iter().map(|(key, _)| key.to_owned()).filter(|key| key != ALTERNATE).collect())
    }

    /// Whether an equivalent exchange exists. One that differs is a failure. It changes nothing.
    pub(crate) fn check(&self, host: &Host) -> Result<bool, Failure> {
        let (held, lifetime) = match (host.describe(exchange_address(&self.name)), built_in(&self.name)) {
            (Ok(exchange), _) => (exchange.settings, exchange.lifetime),
            (Err(_), Some(kind)) => (kind.settings().into(), Lifetime::Durable),
            (Err(_), None) => return Ok(false),
        };
        let entity = format!("exchange {} in vhost {}", quoted(&self.name), quoted(&host.name()));
        let [asked, kind] = [self.exchange_type()?, ExchangeType::of(&held)].map(|it| Value::from(it.name()));
        check_same(&entity, "type", Some(&asked), Some(&kind))?;
        check_same_flag(&entity, "durable", self.durable, lifetime == Lifetime::Durable)?;
        check_same_flag(&entity, "auto_delete", self.auto_delete, held.auto_delete)?;
        check_same_flag(&entity, "internal", self.internal, held.is_internal)?;
        let declared = declared_arguments(&held).unwrap_or_default();
        check_same(&entity, ALTERNATE, self.arguments.get(ALTERNATE), declared.get(ALTERNATE))?;
        Ok(true)
    }

    /// Creates it, unless an equivalent one exists.
    pub(crate) fn declare(&self, host: &Host) -> Result<(), Failure> {
        self.validate()?;
        if self.check(host)? {
            provide_exchange(host, &self.name);
            return Ok(());
        }
        let settings = QueueSettings {
            auto_delete: self.auto_delete,
            is_internal: self.internal,
            ..exchange_settings(&Policies::of(host), &self.name, self.exchange_type()?, &self.arguments)
        };
        provide_alternate(host, &settings);
        let address = exchange_address(&self.name);
        let created = if self.durable {
            host.create(address, settings, Vec::new()).map(drop)
        } else {
            host.attach_new(address, Lifetime::Restart, settings, Waker::noop()).map(drop)
        };
        match created {
            // Another connection has just declared it.
            Err(Refusal::Exists(_)) if self.check(host)? => Ok(()),
            created => Ok(created?),
        }
    }

    fn exchange_type(&self) -> Result<ExchangeType, Failure> {
        ExchangeType::named(&self.kind).ok_or_else(|| {
            Failure::bad_request(format!(
                "unknown exchange type {}: it must be direct, fanout, topic or headers",
                quoted(&self.kind)
            ))
        })
    }
}

fn exchange_settings(
    policies: &Policies,
    name: &str,
    kind: ExchangeType,
    declared: &Fields,
) -> QueueSettings {
    let alternate = declared.get(ALTERNATE).or(policies.for_exchange(name).get(ALTERNATE));
    let mut settings = kind.settings();
    settings.alternate = alternate.and_then(Value::as_str).map(str::to_owned);
    settings.labels.insert(ARGUMENTS.to_owned(), stored(declared));
    settings
}

/// Its settings under these policies, unless it was made in another dialect.
pub(super) fn settings_under(host: &Host, policies: &Policies, topic: &EntityInfo) -> Option<QueueSettings> {
    let (kind, declared) = (ExchangeType::of(&topic.settings), declared_arguments(&topic.settings)?);
    let alternate = exchange_settings(policies, &topic.path, kind, &declared).alternate;
    let settings = QueueSettings { alternate, ..QueueSettings::clone(&topic.settings) };
    provide_alternate(host, &settings);
    Some(settings)
}
