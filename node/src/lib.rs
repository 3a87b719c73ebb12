//! The amqp10 node: a durable AMQP 1.0 broker.

mod client;
mod protocol;
