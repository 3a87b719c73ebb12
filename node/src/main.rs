//! The `amqp10` binary.

fn main() {}
