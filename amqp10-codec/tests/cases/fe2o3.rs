//! Conversions to fe2o3's types and back lose nothing, or say what they would lose.

use std::fmt::Debug;

use amqp10_codec::fe2o3::types::definitions::{self, ErrorCondition};
use amqp10_codec::fe2o3::types::{messaging, performatives, primitives, transaction};
use amqp10_codec::fe2o3::{ConversionError, Storage};
use amqp10_codec::*;

use crate::generate::{Reach, for_seeds};

fn assert_comes_back<Theirs, Ours>(ours: Ours)
where
    Ours: Clone + Debug + PartialEq + TryFrom<Theirs, Error: Debug> + TryInto<Theirs, Error: Debug>,
{
    assert_eq!(Ours::try_from(ours.clone().try_into().unwrap()).unwrap(), ours);
}

#[test]
fn everything_that_fe2o3_can_hold_comes_back() {
    for_seeds(2_000, |generator| {
        generator.reach = Reach::Fe2o3Types;
        assert_comes_back::<primitives::Value, _>(generator.value());
        assert_comes_back::<messaging::DeliveryState, _>(generator.state());
        assert_comes_back::<messaging::Message<messaging::Body<primitives::Value>>, _>(generator.message());
        generator.with_performative(|_, ours| {
            let theirs = performatives::Performative::try_from(ours.clone()).unwrap();
            assert_eq!(Performative::from_fe2o3(theirs, &mut Storage::default()).unwrap(), ours);
        });
    });
}

fn refusal<Theirs>(ours: impl TryInto<Theirs, Error = ConversionError>) -> String {
    ours.try_into().map(drop).unwrap_err().to_string()
}

#[test]
fn what_the_other_side_cannot_hold_is_named() {
    let value = |value: Value| refusal::<primitives::Value>(value);
    let nulls = Array::new(ElementType::Null, vec![Value::Null]).unwrap();
    let unknown = Box::new(Described { descriptor: 1_u64.into(), value: Value::Null });
    let mixed = primitives::Value::Array(vec![primitives::Value::Null, true.into()].into());
    let received = DeliveryState::Received { section_number: 0, section_offset: 0 };
    let list_property = Fields::from_iter([("k", Value::List(Vec::new()))]);
    for (error, what) in [
        (value(Value::Map(vec![(Value::Null, Value::Null); 2])), "a map with a repeated key"),
        (value(Value::described("text", 1)), "a descriptor that is neither a ulong nor a symbol"),
        (
            value(nulls.clone().with_descriptors([1_u64.into(), 2_u64.into()]).into()),
            "an array with several descriptors",
        ),
        (
            value(nulls.with_descriptors([Value::symbol("d".repeat(256))]).into()),
            "an array whose descriptor is longer than 255 bytes",
        ),
        (refusal::<Value>(mixed), "an array whose elements differ in type"),
        (refusal::<messaging::Outcome>(received), "a delivery state that is not an outcome"),
        (
            refusal::<messaging::DeliveryState>(DeliveryState::Unknown(unknown.clone())),
            "a delivery state outside the standard",
        ),
        (
            refusal::<messaging::TargetArchetype>(AttachTarget::Unknown(unknown)),
            "a target outside the standard",
        ),
        (
            refusal::<messaging::Source>(Source { expiry_policy: "x".into(), ..Source::default() }),
            "an expiry policy outside the standard",
        ),
        (
            refusal::<transaction::Coordinator>(Coordinator { capabilities: vec!["x".into()] }),
            "a transaction capability outside the standard",
        ),
        (
            refusal::<messaging::ApplicationProperties>(list_property),
            "an application property that is a list, map or array",
        ),
        (
            refusal::<messaging::Properties>(Properties {
                message_id: Some(1.into()),
                ..Properties::default()
            }),
            "a message id that is not a ulong, uuid, binary or string",
        ),
    ] {
        assert_eq!(error, format!("cannot convert {what}"));
    }
}

#[test]
fn both_crates_spell_every_condition_alike() {
    use amqp10_codec::condition::*;
    use definitions::{AmqpError as Amqp, ConnectionError, LinkError, SessionError};
    use transaction::TransactionError;
    for (symbol, condition) in [
        (INTERNAL_ERROR, ErrorCondition::from(Amqp::InternalError)),
        (NOT_FOUND, Amqp::NotFound.into()),
        (UNAUTHORIZED_ACCESS, Amqp::UnauthorizedAccess.into()),
        (DECODE_ERROR, Amqp::DecodeError.into()),
        (RESOURCE_LIMIT_EXCEEDED, Amqp::ResourceLimitExceeded.into()),
        (NOT_ALLOWED, Amqp::NotAllowed.into()),
        (INVALID_FIELD, Amqp::InvalidField.into()),
        (NOT_IMPLEMENTED, Amqp::NotImplemented.into()),
        (RESOURCE_LOCKED, Amqp::ResourceLocked.into()),
        (PRECONDITION_FAILED, Amqp::PreconditionFailed.into()),
        (RESOURCE_DELETED, Amqp::ResourceDeleted.into()),
        (ILLEGAL_STATE, Amqp::IllegalState.into()),
        (FRAME_SIZE_TOO_SMALL, Amqp::FrameSizeTooSmall.into()),
        (CONNECTION_FORCED, ConnectionError::ConnectionForced.into()),
        (FRAMING_ERROR, ConnectionError::FramingError.into()),
        (CONNECTION_REDIRECT, ConnectionError::Redirect.into()),
        (WINDOW_VIOLATION, SessionError::WindowViolation.into()),
        (ERRANT_LINK, SessionError::ErrantLink.into()),
        (HANDLE_IN_USE, SessionError::HandleInUse.into()),
        (UNATTACHED_HANDLE, SessionError::UnattachedHandle.into()),
        (DETACH_FORCED, LinkError::DetachForced.into()),
        (TRANSFER_LIMIT_EXCEEDED, LinkError::TransferLimitExceeded.into()),
        (MESSAGE_SIZE_EXCEEDED, LinkError::MessageSizeExceeded.into()),
        (LINK_REDIRECT, LinkError::Redirect.into()),
        (STOLEN, LinkError::Stolen.into()),
        (TRANSACTION_UNKNOWN_ID, ErrorCondition::TransactionError(TransactionError::UnknownId)),
        (TRANSACTION_ROLLBACK, ErrorCondition::TransactionError(TransactionError::Rollback)),
        (TRANSACTION_TIMEOUT, ErrorCondition::TransactionError(TransactionError::Timeout)),
        ("com.example:custom", ErrorCondition::Custom("com.example:custom".into())),
    ] {
        let error = AmqpError::standard(condition.clone(), "why");
        assert_eq!(error, AmqpError::new(symbol, "why"));
        assert_eq!(error.fe2o3_condition(), condition);
    }
}
