//! SEAM: to be built.

use amqp10_codec::Message;

use crate::dialect::{Context, Replying};

pub(in crate::dialect) fn manage(_: Message, _: Context<'_>) -> Replying {
    Box::pin(std::future::pending())
}
