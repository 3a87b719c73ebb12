//! Reads a description into an entity's settings.
//!
//! A description is whole: a field that it leaves out takes Azure's default, which is how an SDK clears
//! one. A setting that has no field stays as it was.

use std::time::Duration;

use amqp10_router::{Address, Host, IdleLimit, QueueSettings};

use super::Failure;
use super::description::{DEFAULT_DEDUPE_WINDOW, STATUSES, Shape, UNLIMITED_DELIVERIES};
use super::values::parse_boolean;
use super::xml::Element;
use crate::auth::{Guard, Right};
use crate::dialect::azure::{default_settings, format_duration, parse_duration, path};

const MOST_METADATA_CHARACTERS: usize = 1024;

/// What an entity is to become.
pub(super) struct Wish<'a> {
    pub(super) host: &'a Host,
    pub(super) guard: &'a Guard,
    pub(super) address: Address<'a>,
    pub(super) shape: Shape,
    pub(super) description: &'a Element,
}

impl Wish<'_> {
    /// `old` is what the entity has, if it exists.
    pub(super) fn settings(&self, old: Option<&QueueSettings>) -> Result<QueueSettings, Failure> {
        let mut settings = old.cloned().unwrap_or_else(default_settings);
        for name in self.shape.fields() {
            self.apply(name, &mut settings)?;
        }
        if old.is_some_and(|old| old.requires_group != settings.requires_group) {
            return Err(Failure::bad("RequiresSession cannot be changed once an entity exists"));
        }
        if settings.requires_group && settings.forward_to.is_some() {
            return Err(Failure::bad("an entity with RequiresSession cannot have ForwardTo"));
        }
        self.warn_of_the_rest();
        Ok(settings)
    }

    fn apply(&self, name: &str, settings: &mut QueueSettings) -> Result<(), Failure> {
        let defaults = default_settings();
        let mut label = None;
        match name {
            "LockDuration" => {
                let lease = self.duration(name)?.unwrap_or(defaults.lease());
                if lease != settings.lease() {
                    settings.lock_duration = Some(lease);
                }
            }
            "DefaultMessageTimeToLive" => settings.ttl = self.duration(name)?,
            "AutoDeleteOnIdle" => {
                let counts_sends =
                    settings.idle_limit.map_or(self.shape != Shape::Subscription, |old| old.counts_sends);
                settings.idle_limit = self.duration(name)?.map(|after| IdleLimit { after, counts_sends });
            }
            "RequiresSession" => {
                settings.requires_group = self.flag(name)?.unwrap_or(settings.requires_group)
            }
            "DuplicateDetectionHistoryTimeWindow" => {
                let (window, is_used) = (self.duration(name)?, self.flag("RequiresDuplicateDetection")?);
                settings.dedupe_window =
                    (is_used == Some(true)).then(|| window.unwrap_or(DEFAULT_DEDUPE_WINDOW));
                label = window.filter(|_| is_used != Some(true)).map(|unused| format_duration(Some(unused)));
            }
            "DeadLetteringOnMessageExpiration" => {
                settings.dead_letter_expired = self.flag(name)?.unwrap_or(false)
            }
            "DeadLetteringOnFilterEvaluationExceptions" => {
                settings.dead_letter_rule_errors = self.flag(name)?.unwrap_or(true);
            }
            "MaxDeliveryCount" => {
                let most = self.count(name)?.or(defaults.max_deliveries);
                settings.max_deliveries = most.filter(|most| *most < UNLIMITED_DELIVERIES);
            }
            "ForwardTo" => self.forward(name, &mut settings.forward_to)?,
            "ForwardDeadLetteredMessagesTo" => self.forward(name, &mut settings.forward_dead_letters_to)?,
            "Status" => {
                let known = |text: &str| STATUSES.iter().find(|it| it.0 == text).map(|it| it.1);
                let disabled = self.read(name, "Active, Disabled, SendDisabled or ReceiveDisabled", known)?;
                (settings.is_send_disabled, settings.is_receive_disabled) = disabled.unwrap_or_default();
            }
            "MaxSizeInMegabytes" | "MaxMessageSizeInKilobytes" => {
                label = self.count(name)?.map(|it| it.to_string());
            }
            "EnableBatchedOperations" | "SupportOrdering" | "EnablePartitioning" | "EnableExpress" => {
                label = self.flag(name)?.map(|it| it.to_string());
            }
            "UserMetadata" => {
                label = self.description.field(name).map(str::to_owned);
                if label.as_ref().is_some_and(|text| text.chars().count() > MOST_METADATA_CHARACTERS) {
                    return Err(Failure::bad(format!(
                        "{name} may have {MOST_METADATA_CHARACTERS} characters"
                    )));
                }
            }
            // Counts and times, which an SDK sends back as it got them.
            _ => {}
        }
        match label {
            Some(text) => settings.labels.insert(name.to_owned(), text),
            None => settings.labels.remove(name),
        };
        Ok(())
    }

    fn read<T>(
        &self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let refuse = |text| Failure::bad(format!("{name} must be {wanted}, not '{text:.80}'"));
        self.description.field(name).map(|text| parse(text.trim()).ok_or_else(|| refuse(text))).transpose()
    }

    fn flag(&self, name: &str) -> Result<Option<bool>, Failure> {
        self.read(name, "true or false", parse_boolean)
    }

    fn count(&self, name: &str) -> Result<Option<u32>, Failure> {
        let parse = |text: &str| text.parse::<i32>().ok().filter(|it| *it > 0).map(i32::cast_unsigned);
        self.read(name, "a whole number from 1 to 2147483647", parse)
    }

    /// `None` if it is missing or unlimited.
    fn duration(&self, name: &str) -> Result<Option<Duration>, Failure> {
        let parse =
            |text: &str| parse_duration(text).ok().filter(|it| it.is_none_or(|it| it.as_millis() > 0));
        self.read(name, "a positive ISO 8601 duration such as PT30S", parse).map(Option::flatten)
    }

    fn forward(&self, name: &str, setting: &mut Option<String>) -> Result<(), Failure> {
        let wanted = self.description.field(name).map(|uri| path(uri.trim())).filter(|path| !path.is_empty());
        // A target that has been deleted since does not stand in the way of other changes.
        if wanted.as_deref() == setting.as_deref() {
            return Ok(());
        }
        let find = |path: &str| {
            let refuse = |why| Failure::bad(format!("{name} names '{path:.200}', which {why}"));
            if path.eq_ignore_ascii_case(&self.address.to_string()) {
                return Err(refuse("is the entity itself"));
            }
            let address = Address { name: path, ..Address::default() }.in_any_case();
            self.guard.check(self.host, Right::Send, address)?;
            let target = self.host.describe(address);
            target.map(|it| it.path.to_string()).map_err(|_| refuse("is not an existing queue or topic"))
        };
        *setting = wanted.as_deref().map(find).transpose()?;
        Ok(())
    }

    /// SDKs send several fields that say nothing, such as an empty `AuthorizationRules`.
    fn warn_of_the_rest(&self) {
        let is_known = |name| name == "DefaultRuleDescription" || self.shape.fields().any(|it| it == name);
        let says_something =
            |it: &Element| !it.children.is_empty() || !matches!(it.text.trim(), "" | "false");
        let rest = self.description.children.iter().filter(|it| says_something(it) && !is_known(&it.name));
        let names: Vec<String> = rest.take(8).map(|it| format!("{:.80}", it.name)).collect();
        if !names.is_empty() {
            let entity = format!("{:.200}", self.address.to_string());
            tracing::warn!(?entity, fields = ?names, "an Azure admin request has fields that are not applied");
        }
    }
}
