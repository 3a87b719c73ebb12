//! A durable AMQP 1.0 messaging node.

mod protocol;
