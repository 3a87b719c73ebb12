//! AMQP 1.0 codec.
