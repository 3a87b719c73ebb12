//! Each codec reads what the other writes. fe2o3's decoder is given only small, well-formed input.

use std::fmt::Debug;

use amqp10_codec::fe2o3::Storage;
use amqp10_codec::fe2o3::types::messaging::message::__private::{Deserializable, Serializable};
use amqp10_codec::fe2o3::types::{messaging, performatives, primitives, sasl, transaction};
use amqp10_codec::*;
use serde_amqp::serde::Serialize;
use serde_amqp::serde::de::DeserializeOwned;
use serde_amqp::{from_slice, to_vec};

use crate::generate::{Generator, Reach, for_seeds};
use crate::{performative, written};

fn for_shared_ground(check: impl Fn(&mut Generator)) {
    for_seeds(3_000, |generator| {
        generator.reach = Reach::Fe2o3Wire;
        check(generator);
    });
}

/// Checks that fe2o3 reads `our_bytes` as `ours`, and returns what fe2o3 writes for it.
fn exchange<Theirs, Ours>(ours: &Ours, our_bytes: &[u8]) -> Vec<u8>
where
    Theirs: DeserializeOwned + Serialize,
    Ours: Clone + Debug + PartialEq + TryFrom<Theirs, Error: Debug> + TryInto<Theirs, Error: Debug>,
{
    assert_eq!(Ours::try_from(from_slice::<Theirs>(our_bytes).unwrap()).unwrap(), *ours);
    to_vec::<Theirs>(&ours.clone().try_into().unwrap()).unwrap()
}

#[test]
fn values_agree() {
    for_shared_ground(|generator| {
        let value = generator.value();
        let theirs = exchange::<primitives::Value, _>(&value, &written(|out| value.encode(out)));
        assert_eq!(Value::decode(&theirs), Ok(value), "{theirs:02x?}");
    });
}

#[test]
fn performatives_agree() {
    for_shared_ground(|generator| {
        generator.with_performative(|_, ours| {
            let read = from_slice(&written(|out| ours.encode(out))).unwrap();
            assert_eq!(Performative::from_fe2o3(read, &mut Storage::default()).unwrap(), ours);
            let theirs = to_vec(&performatives::Performative::try_from(ours.clone()).unwrap()).unwrap();
            assert_eq!(performative(&theirs), ours);
        });
    });
}

#[test]
fn sasl_frames_agree() {
    for_shared_ground(|generator| {
        let frame = generator.sasl();
        let ours = written(|out| frame.encode(out));
        let theirs = match &frame {
            SaslFrame::Mechanisms(body) => exchange::<sasl::SaslMechanisms, _>(body, &ours),
            SaslFrame::Init(body) => exchange::<sasl::SaslInit, _>(body, &ours),
            SaslFrame::Challenge(body) => exchange::<sasl::SaslChallenge, _>(body, &ours),
            SaslFrame::Response(body) => exchange::<sasl::SaslResponse, _>(body, &ours),
            SaslFrame::Outcome(body) => exchange::<sasl::SaslOutcome, _>(body, &ours),
        };
        assert_eq!(SaslFrame::decode(&theirs), Ok(frame));
    });
}

#[test]
fn transaction_requests_agree() {
    for_shared_ground(|generator| {
        let request = generator.transaction_request();
        let theirs = match &request {
            TransactionRequest::Declare(body) => {
                exchange::<transaction::Declare, _>(body, &written(|out| body.encode(out)))
            }
            TransactionRequest::Discharge(body) => {
                exchange::<transaction::Discharge, _>(body, &written(|out| body.encode(out)))
            }
        };
        assert_eq!(TransactionRequest::decode(&theirs), Ok(request));
    });
}

#[test]
fn messages_agree() {
    type Theirs = messaging::Message<messaging::Body<primitives::Value>>;
    for_shared_ground(|generator| {
        let message = generator.message();
        let Deserializable::<Theirs>(read) = from_slice(&message.to_vec()).unwrap();
        assert_eq!(Message::try_from(read).unwrap(), message);
        let theirs = to_vec(&Serializable(Theirs::try_from(message.clone()).unwrap())).unwrap();
        assert_eq!(Message::decode(&theirs), Ok(message));
    });
}
