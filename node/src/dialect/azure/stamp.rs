//! What only Azure's SDKs need in a message. It is added on their links, and is not stored.

use amqp10_codec::{Header, PropertiesRef, ValueRef};
use amqp10_router::{
    Address, DeathReason, Delivery, Destination, Edited, Lock, Stamp, Standing, Timestamp, dead_letter,
};

use super::outcome::{DESCRIPTION, REASON};

/// The queue that messages come from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    serial: u64,
    lock_epoch: u32,
    pub(super) is_dead_letters: bool,
}

impl Origin {
    pub(in crate::dialect) fn of(queue: &Destination) -> Self {
        Self {
            serial: queue.serial(),
            lock_epoch: queue.lock_epoch(),
            is_dead_letters: Address::parse(queue.name()).dead_letters,
        }
    }

    /// A lock token holds the lock itself, so nothing is kept to look it up in.
    pub(super) fn token(&self, lock: Lock) -> [u8; 16] {
        (u128::from(self.lock_epoch) << 96 | u128::from(lock.serial) << 64 | u128::from(lock.sequence))
            .to_be_bytes()
    }

    /// `None` if it is another queue's token, or from before a restart.
    pub(super) fn lock(&self, token: [u8; 16]) -> Option<Lock> {
        let token = u128::from_be_bytes(token);
        ((token >> 96) as u32 == self.lock_epoch)
            .then_some(Lock { serial: (token >> 64) as u32, sequence: token as u64 })
    }

    /// The token in the byte order of a .NET GUID.
    pub(in crate::dialect) fn tag(&self, lock: Lock) -> [u8; 16] {
        let mut tag = self.token(lock);
        [0..4, 4..6, 6..8].into_iter().for_each(|field| tag[field].reverse());
        tag
    }

    pub(in crate::dialect) fn encode<'a>(
        &self,
        delivery: &'a Delivery,
        is_locked: bool,
        now: Timestamp,
        head: &mut Vec<u8>,
    ) -> &'a [u8] {
        let (message, enqueued, lock) = (delivery.message(), delivery.enqueued(), delivery.lock());
        let mut header = delivery.header(&message, now);
        // A scheduled message has no expiry yet, and shows the time to live that it was sent with.
        let scheduled_ttl =
            message.original().header().ttl.filter(|_| delivery.standing() == Standing::Scheduled);
        let life = delivery
            .expires()
            .map(|expires| u32::try_from(expires.since(enqueued).as_millis()).unwrap_or(u32::MAX));
        header = Header { ttl: life.or(scheduled_ttl), ..header };

        let state = match delivery.standing() {
            Standing::Active | Standing::Retrying => 0,
            Standing::Deferred => 1,
            Standing::Scheduled => 2,
        };
        let mut annotations = vec![
            ("x-opt-sequence-number", ValueRef::Long(lock.sequence.cast_signed())),
            ("x-opt-enqueued-time", ValueRef::Timestamp(enqueued.to_amqp())),
            ("x-opt-message-state", ValueRef::Int(state)),
        ];
        annotations.extend(crate::dialect::terms::stream_offset(delivery));
        let locked_until = delivery.locked_until().filter(|_| is_locked);
        annotations
            .extend(locked_until.map(|until| ("x-opt-locked-until", ValueRef::Timestamp(until.to_amqp()))));
        let source = message.added_annotation(dead_letter::SOURCE).filter(|_| !self.is_dead_letters);
        annotations.extend(source.map(|source| ("x-opt-deadletter-source", source)));
        // Some SDKs panic on a time of another type, which a message that was sent again may have.
        for name in [super::SCHEDULED_TIME, "x-opt-locked-until"] {
            if let Some(ValueRef::Long(time)) =
                message.annotation(name).filter(|_| annotations.iter().all(|it| it.0 != name))
            {
                annotations.push((name, ValueRef::Timestamp(time)));
            }
        }

        let sent = message.fields();
        let id = sent.message_id.is_none().then(|| format!("{:016x}{:016x}", self.serial, lock.sequence));
        let expiry = delivery.expires().map(Timestamp::to_amqp);
        let fields = (id.is_some() || expiry != sent.absolute_expiry_time).then(|| PropertiesRef {
            message_id: sent.message_id.or(id.as_deref().map(ValueRef::String)),
            absolute_expiry_time: expiry,
            // .NET takes the time to live from the difference of the two.
            creation_time: expiry.map(|_| enqueued.to_amqp()).or(sent.creation_time),
            ..sent
        });
        let token = [("x-opt-lock-token", ValueRef::Uuid(self.token(lock)))];
        let stamp = Stamp {
            delivery_annotations: if is_locked { &token } else { &[] },
            annotations: &annotations,
            fields,
            properties: &cause_of_death(&message),
        };
        message.encode(&header, &stamp, head)
    }
}

/// The properties that say why it is a dead letter, unless an Azure consumer has said so itself.
fn cause_of_death<'a>(message: &Edited<'a>) -> Vec<(&'static str, ValueRef<'a>)> {
    let word = message.added_annotation(dead_letter::REASON).and_then(ValueRef::as_str);
    let Some(reason) = DeathReason::ALL.into_iter().find(|reason| Some(reason.as_str()) == word) else {
        return Vec::new();
    };
    let description =
        message.added_annotation(dead_letter::DESCRIPTION).and_then(ValueRef::as_str).unwrap_or_default();
    let reason = match reason {
        DeathReason::Rejected
            if description.is_empty()
                || message.property(REASON).or(message.property(DESCRIPTION)).is_some() =>
        {
            return Vec::new();
        }
        DeathReason::Rejected => "Rejected",
        DeathReason::DeliveryLimit => "MaxDeliveryCountExceeded",
        DeathReason::Expired => "TTLExpiredException",
        DeathReason::LengthLimit => "MaxEntitySizeExceeded",
        DeathReason::HopLimit => "MaxTransferHopCountExceeded",
        DeathReason::Undeliverable => "ForwardingFailed",
        DeathReason::NoGroup => "Session id is null.",
        DeathReason::FilterError => "FilterException",
        DeathReason::ActionError => "RuleActionException",
    };
    vec![(REASON, ValueRef::String(reason)), (DESCRIPTION, ValueRef::String(description))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tag_is_the_token_in_guid_order_and_a_foreign_token_names_no_lock() {
        let origin = Origin { serial: 1, lock_epoch: 0x0011_2233, is_dead_letters: false };
        let lock = Lock { serial: 0x4455_6677, sequence: 0x8899_aabb_ccdd_eeff };
        assert_eq!(origin.tag(lock), 0x3322_1100_5544_7766_8899_aabb_ccdd_eeff_u128.to_be_bytes());
        assert_eq!(origin.lock(origin.token(lock)), Some(lock));
        assert_eq!(Origin { lock_epoch: 7, ..origin }.lock(origin.token(lock)), None);
    }
}
