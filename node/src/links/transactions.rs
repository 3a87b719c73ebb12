//! A connection's open transactions. An id holds on all of its sessions, and on no other connection.

use std::collections::BTreeMap;

use amqp10_codec::{AmqpError, DeliveryState, DeliveryStateRef};
use amqp10_router::{Host, Lock, Refusal, Transaction};
use fe2o3_amqp_types::definitions::AmqpError::ResourceLimitExceeded;
use fe2o3_amqp_types::transaction::TransactionError::UnknownId;

use crate::protocol::{DeliveryId, LinkId, error};

/// On one connection: two for each session that it may have.
const MOST_OPEN: usize = 8192;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct TransactionId(u64);

impl TransactionId {
    /// Bytes that cannot be ours become an id that no transaction has.
    pub(super) fn parse(bytes: &[u8]) -> Self {
        Self(bytes.try_into().map_or(0, u64::from_be_bytes))
    }

    pub(super) fn of(state: DeliveryStateRef<'_>) -> Option<Self> {
        match state {
            DeliveryStateRef::Transactional { txn_id, .. } => Some(Self::parse(txn_id)),
            _ => None,
        }
    }

    pub(super) fn to_vec(self) -> Vec<u8> {
        self.0.to_be_bytes().into()
    }

    /// An outcome that applies if this transaction commits.
    pub(super) fn around(self, outcome: DeliveryState) -> DeliveryState {
        DeliveryState::Transactional { txn_id: self.to_vec(), outcome: Some(Box::new(outcome)) }
    }
}

/// Deliveries that were given one outcome in a transaction, and were left unsettled.
pub(super) struct Provisional {
    pub(super) link: LinkId,
    pub(super) outcome: DeliveryState,
    pub(super) deliveries: Vec<(DeliveryId, Lock)>,
}

pub(super) struct Open {
    pub(super) work: Transaction,
    /// The answer to each of its sends.
    pub(super) accepted: DeliveryState,
    pub(super) provisional: Vec<Provisional>,
    /// Its sends of which only a part has come.
    pub(super) unfinished: u32,
    coordinator: LinkId,
}

#[derive(Default)]
pub(super) struct Transactions(BTreeMap<TransactionId, Box<Open>>);

fn unknown() -> AmqpError {
    error(UnknownId, "this connection has no open transaction of that id")
}

impl Transactions {
    pub(super) fn declare(&mut self, host: &Host, coordinator: LinkId) -> Result<TransactionId, AmqpError> {
        if self.0.len() >= MOST_OPEN {
            return Err(error(
                ResourceLimitExceeded,
                format!("a connection may have {MOST_OPEN} open transactions"),
            ));
        }
        let work = Transaction::new(host);
        let id = TransactionId(work.id());
        let accepted = id.around(DeliveryState::Accepted);
        self.0.insert(
            id,
            Box::new(Open { work, accepted, provisional: Vec::new(), unfinished: 0, coordinator }),
        );
        Ok(id)
    }

    pub(super) fn get(&mut self, id: TransactionId) -> Result<&mut Open, AmqpError> {
        self.0.get_mut(&id).map(Box::as_mut).ok_or_else(unknown)
    }

    pub(super) fn remove(&mut self, id: TransactionId) -> Result<Open, AmqpError> {
        self.0.remove(&id).map(|open| *open).ok_or_else(unknown)
    }

    /// Removes those that `link` declared, or with no link, all.
    pub(super) fn remove_declared_by(&mut self, link: Option<LinkId>) -> Vec<Open> {
        let ended = self.0.extract_if(.., |_, open| link.is_none_or(|link| link == open.coordinator));
        ended.map(|(_, open)| *open).collect()
    }

    pub(super) fn count_unfinished(&mut self, id: TransactionId, has_begun: bool) {
        if let Some(open) = self.0.get_mut(&id) {
            open.unfinished = open.unfinished.saturating_add_signed(if has_begun { 1 } else { -1 });
        }
    }

    pub(super) fn doom_all(&mut self, why: &str) {
        self.0.values_mut().for_each(|open| open.work.doom(Refusal::Denied(why.to_owned())));
    }

    /// Its sender does not wait for each outcome, so the commit has to fail. Returns whether it exists.
    pub(super) fn doom(&mut self, id: TransactionId, why: &str) -> bool {
        self.0.get_mut(&id).map(|open| open.work.doom(Refusal::NotAllowed(why.to_owned()))).is_some()
    }
}
