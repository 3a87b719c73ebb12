//! Declaring queues and streams.

use std::task::Waker;

use amqp10_codec::{Fields, Value};
use amqp10_router::{Address, Attachment, EntityInfo, EntityKind, Host, Lifetime, QueueSettings, Refusal};

use super::arguments::{Argument, KNOWN, QUEUE_TYPE};
use super::policy::Policies;
use super::settings::queue_settings;
use super::{
    Failure, QueueType, check_new_name, check_same, check_same_flag, check_size, declared_arguments,
    provide_exchange, quoted,
};
use crate::dialect::rabbitmq::address::{queue_name, queue_path};

/// A queue or a stream, by the `x-queue-type` among its arguments.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QueueSpec {
    pub(crate) name: String,
    pub(crate) durable: bool,
    pub(crate) auto_delete: bool,
    pub(crate) arguments: Fields,
}

/// Calls `operation` with the address of the queue or stream that a client knows by this name.
pub(in crate::dialect::rabbitmq) fn find_queue<T>(name: &str, operation: impl FnOnce(Address<'_>) -> T) -> T {
    operation(Address::parse(&queue_path(name.into())).or_kind(Some(EntityKind::Queue)))
}

/// Refuses a queue that is exclusive to another connection.
pub(in crate::dialect::rabbitmq) fn check_owner(
    queue: &EntityInfo,
    asker: Option<u64>,
) -> Result<(), Failure> {
    if queue.settings.owner.is_some_and(|owner| Some(owner) != asker) {
        let name = quoted(&queue_name(&queue.path));
        return Err(Failure::bad_request(format!(
            "cannot obtain exclusive access to locked queue {name}: another connection owns it"
        )));
    }
    Ok(())
}

impl QueueSpec {
    /// Returns the arguments that are stored, but have no effect.
    pub(crate) fn validate(&self) -> Result<Vec<String>, Failure> {
        check_new_name("queue", &self.name)?;
        check_size(&self.arguments)?;
        let kind = QueueType::asked_for(&self.arguments)?;
        if kind != QueueType::Classic && (self.auto_delete || !self.durable) {
            let kind = kind.name();
            return Err(Failure::bad_request(format!("a {kind} queue must be durable, and not auto-delete")));
        }
        let has = |key| self.arguments.contains_key(key);
        let mut unused = Vec::new();
        for (key, value) in self.arguments.iter().filter(|(key, _)| *key != QUEUE_TYPE) {
            let Some(argument) = Argument::named(key) else {
                unused.push(key.to_owned());
                continue;
            };
            if !argument.suits(kind) {
                return Err(Failure::conflict(format!("invalid arg '{key}' for a {} queue", kind.name())));
            }
            argument.check(key, value)?;
            let is_unused = match (key, value.as_str()) {
                ("x-overflow", Some("reject-publish-dlx")) => kind == QueueType::Quorum,
                ("x-delayed-retry-type", Some(when)) => when != "disabled" && !has("x-delayed-retry-min"),
                _ => false,
            };
            unused.extend(is_unused.then(|| key.to_owned()));
        }
        if has("x-dead-letter-routing-key") && !has("x-dead-letter-exchange") {
            return Err(Failure::conflict(
                "invalid arg 'x-dead-letter-routing-key': it needs 'x-dead-letter-exchange'",
            ));
        }
        Ok(unused)
    }

    /// Whether an equivalent queue exists. One that differs is a failure. It changes nothing.
    pub(crate) fn check(&self, host: &Host) -> Result<bool, Failure> {
        self.check_for(host, None, false)
    }

    /// Creates it, unless an equivalent one exists.
    pub(crate) fn declare(&self, host: &Host) -> Result<(), Failure> {
        self.declare_for(host, None, None).map(drop)
    }

    /// The same for a connection, and says whether the queue is new. With `owned` it is exclusive, and
    /// lives for as long as the attachment that is put there.
    pub(in crate::dialect::rabbitmq) fn declare_for(
        &self,
        host: &Host,
        connection: Option<u64>,
        owned: Option<&mut Vec<Attachment>>,
    ) -> Result<bool, Failure> {
        self.validate()?;
        let (kind, is_exclusive) = (QueueType::asked_for(&self.arguments)?, owned.is_some());
        if is_exclusive && kind != QueueType::Classic {
            return Err(Failure::bad_request(format!("a {} queue cannot be exclusive", kind.name())));
        }
        if self.check_for(host, connection, is_exclusive)? {
            find_queue(&self.name, |address| host.touch(address));
            return Ok(false);
        }
        let settings = QueueSettings {
            auto_delete: self.auto_delete,
            owner: connection.filter(|_| is_exclusive),
            ..derive_settings(host, &Policies::of(host), &self.name, kind, &self.arguments)
        };
        let entity = if kind == QueueType::Stream { EntityKind::Stream } else { EntityKind::Queue };
        let address = Address::of(entity, &self.name);
        let created = match owned {
            Some(owned) => {
                host.attach_new(address, Lifetime::Creator, settings, Waker::noop()).map(|it| owned.push(it))
            }
            None if self.durable => host.create(address, settings, Vec::new()).map(drop),
            None => host.attach_new(address, Lifetime::Restart, settings, Waker::noop()).map(drop),
        };
        match created {
            // Another connection has just declared it.
            Err(Refusal::Exists(_)) if self.check_for(host, connection, is_exclusive)? => Ok(false),
            created => Ok(created.map(|()| true)?),
        }
    }

    fn check_for(&self, host: &Host, connection: Option<u64>, is_exclusive: bool) -> Result<bool, Failure> {
        let Ok(queue) = find_queue(&self.name, |address| host.describe(address)) else { return Ok(false) };
        check_owner(&queue, connection)?;
        let entity = format!("queue {} in vhost {}", quoted(&self.name), quoted(&host.name()));
        check_same_flag(&entity, "exclusive", is_exclusive, queue.settings.owner.is_some())?;
        check_same_flag(
            &entity,
            "durable",
            self.durable && !is_exclusive,
            queue.lifetime == Lifetime::Durable,
        )?;
        check_same_flag(&entity, "auto_delete", self.auto_delete, queue.settings.auto_delete)?;
        let (asked, held) = (QueueType::asked_for(&self.arguments)?, QueueType::of(&queue));
        let declared = declared_arguments(&queue.settings);
        // A queue of another dialect has no type to differ in, other than being a stream or not.
        let will_do = declared.is_none()
            && (!self.arguments.contains_key(QUEUE_TYPE)
                || (asked == QueueType::Stream) == (held == QueueType::Stream));
        if !will_do {
            let [asked, held] = [asked, held].map(|kind| Value::from(kind.name()));
            check_same(&entity, QUEUE_TYPE, Some(&asked), Some(&held))?;
        }
        let declared = declared.unwrap_or_default();
        for argument in &KNOWN {
            check_same(&entity, argument.name, argument.among(&self.arguments), argument.among(&declared))?;
        }
        Ok(true)
    }
}

fn derive_settings(
    host: &Host,
    policies: &Policies,
    name: &str,
    kind: QueueType,
    arguments: &Fields,
) -> QueueSettings {
    let settings = queue_settings(kind, arguments, policies.for_queue(name, kind));
    settings.republish_dead_letters.iter().for_each(|it| provide_exchange(host, &it.topic));
    settings
}

/// Its settings under these policies, unless it was made in another dialect.
pub(super) fn settings_under(host: &Host, policies: &Policies, queue: &EntityInfo) -> Option<QueueSettings> {
    let arguments = declared_arguments(&queue.settings)?;
    Some(QueueSettings {
        auto_delete: queue.settings.auto_delete,
        owner: queue.settings.owner,
        ..derive_settings(host, policies, &queue_name(&queue.path), QueueType::of(queue), &arguments)
    })
}
