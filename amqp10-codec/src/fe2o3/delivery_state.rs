//! Delivery states and outcomes, and the requests that begin and end a transaction.

use fe2o3_amqp_types::messaging::{self as theirs, DeliveryState as State, Outcome};
use fe2o3_amqp_types::primitives::Binary;
use fe2o3_amqp_types::transaction;

use super::ConversionError;
use super::convert::{conversions, public_conversions, same_fields};
use crate::{Declare, DeliveryState, DeliveryStateRef, Discharge, Value};

public_conversions! {
    DeliveryState => State, |state| match state {
        DeliveryState::Received { section_number, section_offset } => {
            State::Received(theirs::Received { section_number, section_offset })
        }
        DeliveryState::Accepted => State::Accepted(theirs::Accepted {}),
        DeliveryState::Rejected { error } => State::Rejected(theirs::Rejected { error: error.convert()? }),
        DeliveryState::Released => State::Released(theirs::Released {}),
        DeliveryState::Modified { delivery_failed, undeliverable_here, message_annotations } => {
            State::Modified(theirs::Modified {
                delivery_failed: Some(delivery_failed),
                undeliverable_here: Some(undeliverable_here),
                message_annotations: message_annotations.convert()?,
            })
        }
        DeliveryState::Declared { txn_id } => State::Declared(transaction::Declared { txn_id: txn_id.into() }),
        DeliveryState::Transactional { txn_id, outcome } => {
            let outcome = outcome.map(|outcome| *outcome).convert()?;
            State::TransactionalState(transaction::TransactionalState { txn_id: txn_id.into(), outcome })
        }
        DeliveryState::Unknown(_) => return Err(ConversionError("a delivery state outside the standard")),
    };
    State => DeliveryState, |state| match state {
        State::Received(theirs::Received { section_number, section_offset }) => {
            DeliveryState::Received { section_number, section_offset }
        }
        State::Accepted(_) => DeliveryState::Accepted,
        State::Rejected(rejected) => DeliveryState::Rejected { error: rejected.error.convert()? },
        State::Released(_) => DeliveryState::Released,
        State::Modified(modified) => DeliveryState::Modified {
            delivery_failed: modified.delivery_failed.convert()?,
            undeliverable_here: modified.undeliverable_here.convert()?,
            message_annotations: modified.message_annotations.convert()?,
        },
        State::Declared(declared) => DeliveryState::Declared { txn_id: declared.txn_id.into_vec() },
        State::TransactionalState(state) => DeliveryState::Transactional {
            txn_id: state.txn_id.into_vec(),
            outcome: state.outcome.map(|outcome| outcome.convert().map(Box::new)).transpose()?,
        },
    };
    DeliveryStateRef<'_> => State, |state| state.to_owned().convert()?;
    DeliveryState => Outcome, |state| match state.convert()? {
        State::Accepted(accepted) => Outcome::Accepted(accepted),
        State::Rejected(rejected) => Outcome::Rejected(rejected),
        State::Released(released) => Outcome::Released(released),
        State::Modified(modified) => Outcome::Modified(modified),
        State::Declared(declared) => Outcome::Declared(declared),
        State::Received(_) | State::TransactionalState(_) => {
            return Err(ConversionError("a delivery state that is not an outcome"));
        }
    };
    Outcome => DeliveryState, |outcome| State::from(outcome).convert()?;
}

same_fields!(Declare <=> transaction::Declare: global_id);
same_fields!(Discharge <=> transaction::Discharge: txn_id, fail);

conversions! {
    Value => Binary, |global_id| match global_id {
        Value::Binary(bytes) => bytes.into(),
        _ => return Err(ConversionError("a global-id that is not a binary")),
    };
    Binary => Value, |global_id| Value::Binary(global_id.into_vec());
}
