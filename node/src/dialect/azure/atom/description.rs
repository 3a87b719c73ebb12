//! What the description of a queue, a topic or a subscription holds, and how it is written.

use std::time::Duration;

use amqp10_router::{EntityInfo, EntityKind};

use super::target::url;
use super::values::time;
use super::xml::Element;
use crate::dialect::azure::format_duration;

/// Stands for no limit on deliveries.
pub(super) const UNLIMITED_DELIVERIES: u32 = i32::MAX.cast_unsigned();
pub(super) const DEFAULT_DEDUPE_WINDOW: Duration = Duration::from_secs(600);
/// Each `Status`, with whether it disables sending, and receiving.
pub(super) const STATUSES: [(&str, (bool, bool)); 4] = [
    ("Active", (false, false)),
    ("Disabled", (true, true)),
    ("SendDisabled", (true, false)),
    ("ReceiveDisabled", (false, true)),
];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Shape {
    Queue,
    Topic,
    Subscription,
}

impl Shape {
    pub(super) fn of(entity: &EntityInfo) -> Self {
        match entity.kind {
            Some(EntityKind::Queue | EntityKind::Stream) => Self::Queue,
            Some(EntityKind::Topic) => Self::Topic,
            None => Self::Subscription,
        }
    }

    pub(super) fn element(self) -> &'static str {
        match self {
            Self::Queue => "QueueDescription",
            Self::Topic => "TopicDescription",
            Self::Subscription => "SubscriptionDescription",
        }
    }

    /// In Azure's order, which clients that use .NET's data contracts rely on.
    pub(super) fn fields(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Self::Queue => {
                "LockDuration MaxSizeInMegabytes RequiresDuplicateDetection RequiresSession \
                 DefaultMessageTimeToLive DeadLetteringOnMessageExpiration DuplicateDetectionHistoryTimeWindow \
                 MaxDeliveryCount EnableBatchedOperations SizeInBytes MessageCount Status ForwardTo UserMetadata \
                 CreatedAt UpdatedAt AccessedAt SupportOrdering CountDetails AutoDeleteOnIdle EnablePartitioning \
                 EntityAvailabilityStatus ForwardDeadLetteredMessagesTo EnableExpress MaxMessageSizeInKilobytes"
            }
            Self::Topic => {
                "DefaultMessageTimeToLive MaxSizeInMegabytes RequiresDuplicateDetection \
                 DuplicateDetectionHistoryTimeWindow EnableBatchedOperations SizeInBytes Status UserMetadata \
                 CreatedAt UpdatedAt AccessedAt SupportOrdering CountDetails SubscriptionCount AutoDeleteOnIdle \
                 EnablePartitioning EntityAvailabilityStatus EnableExpress MaxMessageSizeInKilobytes"
            }
            Self::Subscription => {
                "LockDuration RequiresSession DefaultMessageTimeToLive DeadLetteringOnMessageExpiration \
                 DeadLetteringOnFilterEvaluationExceptions MessageCount MaxDeliveryCount EnableBatchedOperations \
                 Status ForwardTo UserMetadata CreatedAt UpdatedAt AccessedAt CountDetails \
                 ForwardDeadLetteredMessagesTo AutoDeleteOnIdle EntityAvailabilityStatus"
            }
        };
        names.split(' ')
    }
}

/// `authority` is the host and port by which the client knows the node.
pub(super) fn write(entity: &EntityInfo, authority: &str) -> Element {
    let shape = Shape::of(entity);
    Element::new(shape.element()).with(shape.fields().filter_map(|name| field(name, entity, authority)))
}

fn field(name: &str, entity: &EntityInfo, authority: &str) -> Option<Element> {
    let settings = &entity.settings;
    let label = settings.labels.get(name).cloned();
    let text = match name {
        "LockDuration" => format_duration(Some(settings.lease())),
        "DefaultMessageTimeToLive" => format_duration(settings.ttl),
        "AutoDeleteOnIdle" => format_duration(settings.idle_limit.map(|limit| limit.after)),
        "RequiresSession" => settings.requires_group.to_string(),
        "RequiresDuplicateDetection" => settings.dedupe_window.is_some().to_string(),
        "DuplicateDetectionHistoryTimeWindow" => match (settings.dedupe_window, label) {
            (None, Some(unused)) => unused,
            (window, _) => format_duration(window.or(Some(DEFAULT_DEDUPE_WINDOW))),
        },
        "DeadLetteringOnMessageExpiration" => settings.dead_letter_expired.to_string(),
        "DeadLetteringOnFilterEvaluationExceptions" => settings.dead_letter_rule_errors.to_string(),
        "MaxDeliveryCount" => {
            settings.max_deliveries.unwrap_or(u32::MAX).min(UNLIMITED_DELIVERIES).to_string()
        }
        "ForwardTo" => url("sb", authority, settings.forward_to.as_ref()?),
        "ForwardDeadLetteredMessagesTo" => url("sb", authority, settings.forward_dead_letters_to.as_ref()?),
        "Status" => {
            let disabled = (settings.is_send_disabled, settings.is_receive_disabled);
            STATUSES.iter().find(|status| status.1 == disabled)?.0.to_owned()
        }
        "EntityAvailabilityStatus" => "Available".to_owned(),
        "SizeInBytes" => entity.counts.bytes.to_string(),
        "MessageCount" => (entity.counts.messages + entity.dead_letters).to_string(),
        "SubscriptionCount" => entity.subscriptions.to_string(),
        "CountDetails" => return Some(count_details(entity)),
        "CreatedAt" => return Some(time(name, entity.created)),
        "UpdatedAt" => return Some(time(name, entity.updated)),
        "AccessedAt" => return Some(time(name, entity.used)),
        "MaxSizeInMegabytes" => label.unwrap_or_else(|| "1024".to_owned()),
        "EnableBatchedOperations" | "SupportOrdering" => label.unwrap_or_else(|| true.to_string()),
        "EnablePartitioning" | "EnableExpress" => label.unwrap_or_else(|| false.to_string()),
        _ => label?,
    };
    Some(Element::leaf(name, text))
}

fn count_details(EntityInfo { counts, dead_letters, .. }: &EntityInfo) -> Element {
    Element::new("CountDetails")
        .attribute("xmlns:d2p1", "http://schemas.microsoft.com/netservices/2011/06/servicebus")
        .with([
            Element::leaf("d2p1:ActiveMessageCount", counts.messages.saturating_sub(counts.delayed)),
            Element::leaf("d2p1:DeadLetterMessageCount", dead_letters),
            Element::leaf("d2p1:ScheduledMessageCount", counts.delayed),
            Element::leaf("d2p1:TransferMessageCount", 0),
            Element::leaf("d2p1:TransferDeadLetterMessageCount", 0),
        ])
}
