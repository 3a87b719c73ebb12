//! SEAM: to be built.

use amqp10_codec::AmqpError;
use amqp10_router::{Destination, Host};

use super::arguments::Arguments;
use super::management::Answer;

pub(super) fn add(_: &Host, _: &Destination, _: Arguments<'_>) -> Result<Answer, AmqpError> {
    Ok(Answer::default())
}
pub(super) fn remove(_: &Host, _: &Destination, _: Arguments<'_>) -> Result<Answer, AmqpError> {
    Ok(Answer::default())
}
pub(super) fn enumerate(_: &Host, _: &Destination, _: Arguments<'_>) -> Result<Answer, AmqpError> {
    Ok(Answer::default())
}
